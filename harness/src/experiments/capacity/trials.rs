//! Runs the fills and trials that the sizing and the search ask for, within the time allowed.

use std::time::Duration;

use dwellbench_checker::{Conformance, Verdict};
use dwellbench_proto::{FleetTime, Span, pb};
use dwellbench_record::{Capacity, Fill, GaveWay, Search, Trial};
use dwellbench_report::terminal;
use dwellbench_targets::{Address, grpc};
use tokio::time::Instant;

use super::Request;
use super::judge::{Seen, judge};
use super::search::{self, Interval, Rates, Step};
use super::sizing::{self, Next, Room};
use super::steady::view_bytes;
use crate::driver::{Coverage, Driver, Scope, TargetSettings, journal};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::output::{self, format};
use crate::scenario::{LoadShape, Shards};
use crate::workers::load::{Pace, Speed};

/// Of each search's time, so much may go to its fill.
const FILL_SHARE: f64 = 0.2;
/// Few enough that the slowest of targets takes them in seconds.
const ROWS_OF_FIRST_FILL: f64 = 5000.0;
/// Starting so far below the fill's rate gives the chart of latency its flat part.
const FIRST_SHARE_OF_FILL: f64 = 0.3;
/// A limit that is broken at this share of the fill's rate is not a matter of load.
const LOWEST_SHARE_OF_FILL: f64 = 0.01;
/// Twice what a p99 needs.
const LEAST_ROWS: f64 = 200.0;
/// Checking so many rows for each second of a trial adds about a fifth to its time.
const ROWS_CHECKED_PER_S: f64 = 1e6;

/// The state of one `capacity`. What it finds goes into `result` at once, to outlast an interrupt.
pub struct Trials<'a> {
    request: &'a Request,
    interrupt: &'a Interrupt,
    result: &'a mut Capacity,
    started: Instant,
    /// It is gone once a trial has broken off, since the target's state is then unknown.
    driver: Option<Driver>,
    /// Which layers of the user's target are judged.
    scope: Scope,
    /// When the next fleet starts, on a target that would take an earlier one for late.
    next_start: Option<FleetTime>,
}

impl<'a> Trials<'a> {
    pub async fn run(
        request: &'a Request,
        interrupt: &'a Interrupt,
        result: &'a mut Capacity,
    ) -> (Scope, Result<()>) {
        let mut trials = Self {
            request,
            interrupt,
            result,
            started: Instant::now(),
            driver: None,
            scope: Scope::default(),
            next_start: None,
        };
        let outcome = trials.go_through().await;
        trials.close().await;
        trials.result.wall_s = trials.started.elapsed().as_secs_f64();
        (trials.scope, outcome)
    }

    async fn go_through(&mut self) -> Result<()> {
        let Request { shards: counts, time, .. } = self.request;
        let mut fill = self.size_fleet(counts[0]).await?;
        if fill.view_bytes.is_some() {
            let growth = self.request.steady.view_bytes_per_device_day(fill.rows)?;
            self.result.growth.view_bytes_per_device_day = Some(growth);
        }
        for (nth, &shards) in counts.iter().enumerate() {
            let left = time.saturating_sub(self.started.elapsed());
            let deadline = Instant::now() + left.div_f64((counts.len() - nth) as f64);
            if nth > 0 {
                fill = self.refill(fill.devices, shards).await?;
            }
            self.search(&fill, shards, deadline).await?;
        }
        Ok(())
    }

    /// Fills ever larger fleets, and leaves the last one's state for the first search.
    async fn size_fleet(&mut self, shards: Option<Shards>) -> Result<Fill> {
        let Request { steady, scenario, .. } = self.request;
        let fill_s = self.request.time_per_search().as_secs_f64() * FILL_SHARE;
        let room =
            Room { devices: scenario.fleet.devices(), bytes: self.request.room_bytes, fill_s };
        let few = ROWS_OF_FIRST_FILL / (steady.rows_per_device_s * steady.fill.as_secs_f64());
        #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
        let mut devices = (few as u32).min(room.devices / 4).max(1);
        loop {
            let fill = self.refill(devices, shards).await?;
            self.result.fills.push(fill);
            let refresh = self.driver.as_ref().expect("it is filled").time_refresh().await?;
            let timed = refresh.map(|time| (devices, time.as_secs_f64() * 1e6));
            self.result.growth.refresh_us.extend(timed);
            match sizing::next(&self.result.fills, room) {
                Next::Fill(more) => devices = more,
                Next::Stay(shortage) => {
                    self.result.shrunk_for = shortage;
                    return Ok(fill);
                }
            }
        }
    }

    /// Opens the target anew, and sends the fleet's first hours as fast as they go.
    async fn refill(&mut self, devices: u32, shards: Option<Shards>) -> Result<Fill> {
        let Request { target, steady, .. } = self.request;
        self.open(target, devices, shards).await?;
        let fleet = format::counted(devices.into(), "device");
        journal::event(format_args!("The target is filled with the past of {fleet}."));
        self.send(steady.fill, None).await?;
        let driver = self.driver.as_ref().expect("it was just opened");
        self.scope.clone_from(&driver.seen.scope);
        let stats = driver.stats().await?;
        let state_bytes = stats.layers.iter().map(|layer| layer.state_bytes).sum();
        let fill = Fill {
            devices,
            duration: steady.fill,
            rows: driver.rows_acked,
            wall_s: driver.seen.load.throughput.wall_s,
            resident_bytes: resident_bytes(&stats),
            state_bytes: Some(state_bytes).filter(|bytes| *bytes > 0),
            view_bytes: Some(view_bytes(&stats)).filter(|bytes| *bytes > 0),
        };
        self.tell(&terminal::capacity::of_fill(&fill));
        Ok(fill)
    }

    async fn open(
        &mut self,
        target: &TargetSettings,
        devices: u32,
        shards: Option<Shards>,
    ) -> Result<()> {
        self.close().await;
        let mut scenario = self.request.steady.of(devices, self.next_start);
        scenario.settings.load.shards = shards;
        self.driver =
            Some(Driver::open(scenario.into(), target, Coverage::Sample, self.interrupt).await?);
        Ok(())
    }

    /// Sends the next `span` of fleet time.
    async fn send(&mut self, span: Span, speed: Option<Speed>) -> Result<()> {
        let driver = self.driver.as_mut().expect("a target is open");
        let until = driver.clock + span;
        if self.request.target.address.has_watermark() {
            self.next_start = Some(until + Span::from_hours(1));
        }
        let sent = Box::pin(driver.send(until, speed.map(Pace::from))).await;
        driver.seen.stopped_by = sent.clone().err();
        sent
    }

    async fn close(&mut self) {
        let Some(driver) = self.driver.take() else { return };
        let (notes, more) = (&mut self.result.remarks.notes, Box::pin(driver.close()).await.notes);
        // Each opening gives the same notes, with figures of its own.
        let words = |note: &str| note.replace(|c: char| c.is_ascii_digit(), "");
        notes.retain(|earlier| more.iter().all(|note| words(note) != words(earlier)));
        notes.extend(more);
    }

    /// Says whether so much more fleet time can be sent.
    fn has_left(&self, span: Span) -> bool {
        self.driver.as_ref().is_some_and(|it| it.clock + span <= it.source.period().end)
    }

    /// Returns the rows in a second of fleet time, over all that the open target was sent.
    fn rows_per_second(&self) -> Option<f64> {
        let Driver { rows_acked, clock, source, .. } = self.driver.as_ref()?;
        Some(*rows_acked as f64 / clock.since(source.period().start).as_secs_f64())
    }

    async fn search(
        &mut self,
        fill: &Fill,
        shards: Option<Shards>,
        deadline: Instant,
    ) -> Result<()> {
        if fill.rows == 0 {
            return Err(Error::inconclusive("the fleet sends no rows; try more --devices"));
        }
        let told = self.driver.as_ref().expect("it is filled").stats().await?.shards.len();
        let told = u32::try_from(told).ok().filter(|count| *count > 0);
        if shards.is_some() && told.is_none() {
            self.tell("this target has no shards to set, so their number changes nothing");
        }
        let own = told.map(|told| shards.map_or(told, u32::from));
        self.result.searches.push(Search { shards: own, ..Search::default() });

        let (short, filled_at) = (self.request.length(false), fill.rows as f64 / fill.wall_s);
        let lowest = (filled_at * LOWEST_SHARE_OF_FILL).max(LEAST_ROWS / short.as_secs_f64());
        let rates = Rates { first: filled_at * FIRST_SHARE_OF_FILL, lowest };
        let mut rows_per_s = fill.rows as f64 / fill.duration.as_secs_f64();
        while let Some(step) = search::next(&self.current().trials, rates) {
            // The two trials of the target that does nothing are still to come.
            if Instant::now() + self.request.length(step.long) + 2 * short > deadline {
                self.tell("the time for this search is up");
                self.withhold_blame();
                break;
            }
            let span = speed(step, rows_per_s).fleet(self.request.length(step.long));
            if !self.has_left(span) && span <= self.request.steady.for_trials() {
                self.refill(fill.devices, shards).await?;
            }
            let trial = self.trial(step, rows_per_s).await?;
            rows_per_s = self.rows_per_second().unwrap_or(rows_per_s);
            self.current().trials.push(trial);
            conclude(self.current());
            let line = terminal::capacity::of_last_trial(self.current());
            self.tell(&line);
        }
        if lowest > rates.first && self.current().last_pass.is_none() {
            self.tell("a lower rate would send too few rows; give a longer --trial or --time");
            self.withhold_blame();
        }
        self.compare_with_null(fill.devices, rows_per_s).await
    }

    /// Ends a search in which a lower rate may yet pass, so that nothing is held against the target.
    fn withhold_blame(&mut self) {
        let search = self.current();
        if search.last_pass.is_none()
            && matches!(search.gave_way, Some(GaveWay::Latency | GaveWay::Backlog))
        {
            search.reason = None;
        }
    }

    /// Finds the harness's own latency at the last pass, and whether it can offer the first fail.
    async fn compare_with_null(&mut self, devices: u32, rows_per_s: f64) -> Result<()> {
        let Search { last_pass, first_fail, gave_way, .. } = *self.current();
        let about_speed = !matches!(gave_way, Some(GaveWay::Errors | GaveWay::Memory));
        let first_fail = first_fail.filter(|_| about_speed);
        let address = Address::new(grpc::Child::Null(None));
        let (null, mut kept_up) = (TargetSettings { address, ..self.request.target.clone() }, true);
        for rate in [last_pass, first_fail].into_iter().flatten() {
            // A second attempt rules out a pause of the machine.
            for _ in 0..2 {
                self.open(&null, devices, None).await?;
                let trial = self.trial(Step { rate, long: false }, rows_per_s).await?;
                kept_up = trial.gave_way.is_none();
                self.current().null_trials.push(trial);
                if kept_up {
                    break;
                }
            }
        }
        if first_fail.is_some() && !kept_up {
            let search = self.current();
            search.gave_way = Some(GaveWay::Generator);
            search.reason = Some("a target that does nothing fails at that rate too".to_owned());
        }
        Ok(())
    }

    /// Only an interrupt is an error. Whatever the target does wrong fails the trial.
    async fn trial(&mut self, step: Step, rows_per_s: f64) -> Result<Trial> {
        let (length, speed) = (self.request.length(step.long), speed(step, rows_per_s));
        if !self.has_left(speed.fleet(length)) {
            let (events_per_s, long, gave_way) = (step.rate, step.long, Some(GaveWay::Generator));
            let reason = Some("so few devices cannot fill a trial; try more --devices".to_owned());
            return Ok(Trial { events_per_s, long, gave_way, reason, ..Trial::default() });
        }
        journal::event(format_args!("A trial at {} begins.", format::rate(step.rate)));
        journal::expect(LoadShape::Mean(step.rate));
        let sent = self.send(speed.fleet(length), Some(speed)).await;
        let driver = self.driver.as_mut().expect("it has just sent");
        let tiles = driver.seen.dashboard.take().map(|board| board.tiles).unwrap_or_default();
        let mut seen =
            Seen { load: std::mem::take(&mut driver.seen.load), tiles, ..Seen::default() };
        let examine = async {
            sent?;
            let found =
                Box::pin(driver.verify_sample(ROWS_CHECKED_PER_S * length.as_secs_f64())).await?;
            seen.resident_bytes = driver.seen.after_load.target.as_ref().and_then(resident_bytes);
            Ok(found)
        };
        let spoilt = match self.interrupt.guard(Box::pin(examine)).await {
            Ok(found) => {
                let wrong = first_difference(&found);
                self.result.conformance.merge(found);
                wrong
            }
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => Some(error.to_string()),
        };
        if spoilt.is_some() {
            seen.error = spoilt;
            self.close().await;
        }
        Ok(judge(step, length, &seen, self.request.limits))
    }

    fn current(&mut self) -> &mut Search {
        self.result.searches.last_mut().expect("a search has begun")
    }

    fn tell(&self, news: &str) {
        let [spent, allowed] = [self.started.elapsed(), self.request.time].map(|t| t.as_secs());
        output::note(format_args!("[{spent:>3} of {} s] {news}", format::count(allowed)));
    }
}

fn resident_bytes(stats: &pb::NamespaceStats) -> Option<u64> {
    stats.process.map(|process| process.resident_bytes).filter(|bytes| *bytes > 0)
}

fn speed(step: Step, rows_per_s: f64) -> Speed {
    // A year's rows, since the rows of a second may be less than one.
    let year = Duration::from_hours(365 * 24).as_secs_f64();
    Speed::for_rate(step.rate, rows_per_s * year, Span::from_secs_f64(year))
}

/// Brings a search's answer up to date with its trials.
fn conclude(search: &mut Search) {
    let Interval { last_pass, first_fail, confirmed } = search::interval(&search.trials);
    let failed =
        |trial: &&Trial| Some(trial.events_per_s) == first_fail && trial.gave_way.is_some();
    let failure = search.trials.iter().rfind(failed);
    search.gave_way = failure.and_then(|trial| trial.gave_way);
    search.reason = failure.and_then(|trial| trial.reason.clone());
    (search.last_pass, search.first_fail, search.confirmed) = (last_pass, first_fail, confirmed);
}

pub fn first_difference(found: &Conformance) -> Option<String> {
    let (layer, tally) = found.layers.iter().find(|(_, tally)| tally.verdict() == Verdict::Fail)?;
    Some(format!("a wrong answer in {}, for {}", layer.name(), tally.first_differences.first()?))
}
