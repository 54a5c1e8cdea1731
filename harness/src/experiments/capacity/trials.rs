//! Runs the fills and trials that the sizing and the search ask for, within the time allowed.

use std::time::Duration;

use dwellbench_checker::{Conformance, Verdict};
use dwellbench_proto::{FleetTime, Span};
use dwellbench_record::{Capacity, Fill, GaveWay, Search, Trial};
use dwellbench_report::terminal;
use tokio::time::Instant;

use super::Request;
use super::judge::judge;
use super::rig::{Rig, resident_bytes};
use super::search::{self, Interval, Rates, Step};
use super::sizing::{self, Next, Room};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::output::{self, format};
use crate::scenario::Shards;
use crate::target::Address;
use crate::workers::load::Speed;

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
    rig: Option<Rig>,
    /// When the next fleet starts, on a target that would take an earlier one for late.
    next_start: Option<FleetTime>,
}

impl<'a> Trials<'a> {
    pub async fn run(
        request: &'a Request,
        interrupt: &'a Interrupt,
        result: &'a mut Capacity,
    ) -> Result<()> {
        let mut trials = Self {
            request,
            interrupt,
            result,
            started: Instant::now(),
            rig: None,
            next_start: None,
        };
        let outcome = trials.go_through().await;
        trials.close().await;
        trials.result.wall_s = trials.started.elapsed().as_secs_f64();
        outcome
    }

    async fn go_through(&mut self) -> Result<()> {
        let Request { shards: counts, time, .. } = self.request;
        let mut fill = self.size_fleet(counts[0]).await?;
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
            match sizing::next(&self.result.fills, room) {
                Next::Fill(more) => devices = more,
                Next::Stay(shortage) => {
                    self.result.shrunk_for = shortage;
                    return Ok(fill);
                }
            }
        }
    }

    async fn refill(&mut self, devices: u32, shards: Option<Shards>) -> Result<Fill> {
        let Request { target, steady, .. } = self.request;
        self.open(target, devices, shards).await?;
        let rig = self.rig.as_mut().expect("it was just opened");
        let fill = rig.fill(steady.fill, self.interrupt).await?;
        self.tell(&terminal::capacity::of_fill(&fill));
        Ok(fill)
    }

    async fn open(
        &mut self,
        address: &Address,
        devices: u32,
        shards: Option<Shards>,
    ) -> Result<()> {
        self.close().await;
        let Request { steady, patience, .. } = self.request;
        let opening =
            Box::pin(Rig::open(address, steady.of(devices, self.next_start), shards, *patience));
        self.rig = Some(self.interrupt.guard(opening).await?);
        Ok(())
    }

    async fn close(&mut self) {
        if let Some(rig) = self.rig.take() {
            if self.request.target.has_watermark() {
                self.next_start = Some(rig.sent_until + Span::from_hours(1));
            }
            rig.close().await;
        }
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
        let rig = self.rig.as_ref().expect("it is filled");
        let told = self.interrupt.guard(rig.stats()).await?.shards.len();
        let told = u32::try_from(told).ok().filter(|count| *count > 0);
        self.result
            .searches
            .push(Search { shards: shards.map(u32::from).or(told), ..Search::default() });

        let (short, filled_at) = (self.request.length(false), fill.rows as f64 / fill.wall_s);
        let lowest = (filled_at * LOWEST_SHARE_OF_FILL).max(LEAST_ROWS / short.as_secs_f64());
        let rates = Rates { first: filled_at * FIRST_SHARE_OF_FILL, lowest };
        let mut rows_per_s = rig.rows_per_second();
        while let Some(step) = search::next(&self.current().trials, rates) {
            // The two trials of the target that does nothing are still to come.
            if Instant::now() + self.request.length(step.long) + 2 * short > deadline {
                self.tell("the time for this search is up");
                break;
            }
            let span = speed(step, rows_per_s).fleet(self.request.length(step.long));
            let is_usable = self.rig.as_ref().is_some_and(|rig| rig.has_left(span));
            if !is_usable && span <= self.request.steady.for_trials() {
                self.refill(fill.devices, shards).await?;
            }
            let trial = self.trial(step, rows_per_s).await?;
            rows_per_s = self.rig.as_ref().map_or(rows_per_s, Rig::rows_per_second);
            self.current().trials.push(trial);
            conclude(self.current());
            let line = terminal::capacity::of_last_trial(self.current());
            self.tell(&line);
        }
        self.compare_with_null(fill.devices, rows_per_s).await
    }

    /// Finds the harness's own latency at the last pass, and whether it can offer the first fail.
    async fn compare_with_null(&mut self, devices: u32, rows_per_s: f64) -> Result<()> {
        let Search { last_pass, first_fail, gave_way, .. } = *self.current();
        let about_speed = !matches!(gave_way, Some(GaveWay::Errors | GaveWay::Memory));
        let first_fail = first_fail.filter(|_| about_speed);
        let mut kept_up = true;
        for rate in [last_pass, first_fail].into_iter().flatten() {
            // A second attempt rules out a pause of the machine.
            for _ in 0..2 {
                self.open(&Address::Null, devices, None).await?;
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
        let Some(rig) = self.rig.as_mut().filter(|rig| rig.has_left(speed.fleet(length))) else {
            return Ok(Trial {
                events_per_s: step.rate,
                long: step.long,
                gave_way: Some(GaveWay::Generator),
                reason: Some("so few devices cannot fill a trial; try more --devices".to_owned()),
                ..Trial::default()
            });
        };
        let (mut seen, sent) = rig.send(speed.fleet(length), Some(speed), self.interrupt).await;
        let examine = async {
            sent?;
            let stats = rig.stats().await?;
            seen.resident_bytes = resident_bytes(&stats);
            rig.check(ROWS_CHECKED_PER_S * length.as_secs_f64(), &stats).await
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
