//! One device's whole life, and windows on it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dwellbench_checker::{DeviceModel, FeedMessage, Life, RowTruth, Score, Truth};
use dwellbench_proto::{FleetTime, Span};
use dwellbench_record::{Readings, SettledChange, Stretch, Subject, Timeline, TrueEpisode};
use dwellbench_simulator::History;

use super::values::Values;
use crate::scenario::Scenario;

/// A window is cut into so many slots, and each keeps one right reading and one flap at most.
const SLOTS: i64 = 450;
/// A close-up narrows until it has no more episodes, outages, changes and phantoms than this.
const MOST_EVENTS: usize = 60;
/// A close-up shows at least so much time on either side, and at least this many readings.
const LEAST_CONTEXT: Span = Span::from_mins(2);
const CONTEXT_READINGS: i64 = 10;
/// Flapping is shown where most of it falls within this time.
const FLAPPING_WINDOW: Span = Span::from_mins(30);

/// All that happened to one device, and what the layers made of it.
#[derive(Debug)]
pub struct DeviceHistory {
    /// Of the whole run, with no readings yet.
    pub(super) life: Timeline,
    /// The kept rows by true time, each with its status as an index into the readings of `life`.
    pub(super) rows: Vec<(RowTruth, usize)>,
    pub(super) values: Values,
    pub transitions: u64,
    /// When each began, and how long it lasted.
    pub(super) worst_false_change: Option<(FleetTime, Span)>,
    pub(super) worst_miss: Option<(FleetTime, Span)>,
}

impl DeviceHistory {
    pub fn new(scenario: &Scenario, device: u32) -> Self {
        let (fleet, pipeline) = (&scenario.fleet, &scenario.settings.pipeline);
        let (mut history, now) = (History::default(), fleet.end());
        fleet.history(device, &mut history);
        let dwell = pipeline.dwell().of(history.device_id());
        let (model, life) = (DeviceModel::new(history.rows(), pipeline, now), Life::from(&history));
        let mut rows: Vec<_> = model.readings().map(|(row, said)| (life.rows[row], said)).collect();
        rows.sort_by_key(|(truth, _)| truth.true_time);

        let (changes, feed) = (model.changes(now, dwell, None), model.feed(now, dwell));
        let truths = life.rows.clone();
        let truth = Truth::new(&model, life, now - scenario.settings.score.margin);
        let scorer = truth.scorer_as_modelled();
        let score = scorer.score(dwell, &changes, Some(&feed));
        let stamps: Vec<_> = history.rows().map(|row| row.timestamp).collect();
        let stamped = |(row, _): (usize, _)| Some((truths[row].true_time, stamps[row]?));
        let mut stamped: Vec<_> = model.readings().filter_map(stamped).collect();
        stamped.sort_unstable();
        let episodes = episodes(&score, &stamped, now);
        let stretches = episodes.iter().map(|episode| &episode.stretch);
        let statuses = by_time_spent(stretches, rows.iter().map(|(_, status)| *status));
        let place = |status: &str| statuses.iter().position(|known| known == status).unwrap_or(0);
        let rows = rows.into_iter().map(|(truth, status)| (truth, place(status))).collect();
        let no_readings = |status| Readings { status, right_ms: Vec::new(), flaps_ms: Vec::new() };
        let phantom = |told: &FeedMessage<'_>| (told.at, told.change.status.to_owned());
        let life = Timeline {
            device: history.device_id().to_owned(),
            subject: None,
            lookback: pipeline.lookback,
            min_dwell: dwell,
            dwell_varies: !pipeline.dwell_of(history.device_id()).is_plain(),
            from: fleet.start(),
            to: now,
            episodes,
            readings: statuses.into_iter().map(no_readings).collect(),
            outages: history.outages().map(|outage| (outage.start, outage.end)).collect(),
            changes: settled_changes(&score, &feed, now),
            phantoms: score.phantoms.iter().map(phantom).collect(),
        };
        Self {
            life,
            rows,
            values: Values::new(history.rows(), &model, |row| Some(truths[row].true_time)),
            transitions: model.transitions(now, None),
            worst_false_change: score.worst_false_change().map(|row| (row.read_at, row.shown_for)),
            worst_miss: score.worst_miss().map(|missed| (missed.episode.start, missed.judged)),
        }
    }

    /// Returns the start and the end of its run or file.
    pub fn period(&self) -> [FleetTime; 2] {
        [self.life.from, self.life.to]
    }

    /// Returns each sensor with its values between two times, at milliseconds after the first.
    pub fn values(&self, from: FleetTime, to: FleetTime) -> Vec<(&str, Vec<(i64, f64)>)> {
        self.values.window(from, to)
    }

    /// From the start to the end of its run or file.
    pub fn whole(&self) -> Timeline {
        self.window(self.life.from, self.life.to)
    }

    /// The part of its life that lies between two times.
    pub fn window(&self, from: FleetTime, to: FleetTime) -> Timeline {
        let mut window = self.life.clone();
        let (from, to) = (from.max(window.from), to.min(window.to));
        (window.from, window.to) = (from, to);
        let reaches_in = |stretch: &Stretch| stretch.from <= to && stretch.to > from;
        window.episodes.retain(|episode| reaches_in(&episode.stretch));
        window.changes.retain(|change| reaches_in(&change.stretch));
        window.outages.retain(|(down, back)| *down <= to && *back > from);
        window.phantoms.retain(|(at, _)| (from..=to).contains(at));

        let slot_us = to.since(from).micros() / SLOTS + 1;
        let mut last_slots = [None; 2];
        for (truth, status) in &self.rows {
            let offset_us = truth.true_time.since(from).micros();
            let (last, slot) =
                (&mut last_slots[usize::from(truth.misreported)], offset_us / slot_us);
            if (from..=to).contains(&truth.true_time) && last.replace(slot) != Some(slot) {
                let Readings { right_ms, flaps_ms, .. } = &mut window.readings[*status];
                if truth.misreported { flaps_ms } else { right_ms }.push(offset_us / 1000);
            }
        }
        window
    }

    pub fn worst_false_change(&self) -> Option<Timeline> {
        let (at, length) = self.worst_false_change?;
        Some(self.close_up(Subject::FalseChange { at }, at, length))
    }

    pub fn worst_miss(&self) -> Option<Timeline> {
        let (at, length) = self.worst_miss?;
        Some(self.close_up(Subject::Miss { at }, at, length))
    }

    /// Where its readings flap most, if they ever do. A file does not say which readings are flaps,
    /// so there every transition counts.
    pub fn busiest_flaps(&self) -> Option<Timeline> {
        let counts = |truth: RowTruth| truth.misreported || self.life.is_recorded();
        let begins = self.rows.array_windows().filter(|[a, b]| counts(b.0) && a.1 != b.1);
        let flaps: Vec<_> = begins.map(|[_, (flap, _)]| flap.true_time).collect();
        let followers = |first: usize| {
            let rest = &flaps[first..];
            &rest[..rest.partition_point(|flap| *flap <= rest[0] + FLAPPING_WINDOW)]
        };
        let busiest = (0..flaps.len()).map(followers).max_by_key(|flaps| flaps.len())?;
        let subject = Subject::Flapper { transitions: self.transitions, changes: self.changes() };
        Some(self.close_up(subject, busiest[0], busiest[busiest.len() - 1].since(busiest[0])))
    }

    /// Its result rows, less the first.
    pub fn changes(&self) -> u64 {
        self.life.changes.len().saturating_sub(1) as u64
    }

    /// What begins `at` and lasts for `length`, with some of what came before and after.
    fn close_up(&self, subject: Subject, at: FleetTime, length: Span) -> Timeline {
        let readings = i64::try_from(self.rows.len()).unwrap_or(i64::MAX);
        let between_readings = self.life.to.since(self.life.from).micros() / readings.max(1);
        let mut before = (length.micros() / 3)
            .max(self.life.min_dwell.micros().saturating_mul(2))
            .max(between_readings.saturating_mul(CONTEXT_READINGS))
            .max(LEAST_CONTEXT.micros());
        let mut after = before.saturating_add(length.micros());
        loop {
            let window = self.window(at - Span::from_micros(before), at + Span::from_micros(after));
            let Timeline { episodes, outages, changes, phantoms, .. } = &window;
            let events = episodes.len() + outages.len() + changes.len() + phantoms.len();
            if events <= MOST_EVENTS || after == 0 {
                return Timeline { subject: Some(subject), ..window };
            }
            (before, after) = (before / 2, after / 2);
        }
    }
}

/// `stamped` has when each reading was taken and the time that it bears, in order.
fn episodes(
    score: &Score<'_>,
    stamped: &[(FleetTime, FleetTime)],
    now: FleetTime,
) -> Vec<TrueEpisode> {
    let ends = score.episodes.iter().skip(1).map(|next| next.episode.start).chain([now]);
    let episodes = score.episodes.iter().zip(ends).map(|(scored, to)| {
        let from = scored.episode.start;
        let [first, end] = [from, to].map(|at| stamped.partition_point(|(taken, _)| *taken < at));
        let length = to.since(from);
        let is_off = |(taken, stamp): &&(FleetTime, FleetTime)| {
            *stamp < *taken - length || *stamp > *taken + length
        };
        // A later reading that bears an earlier time can start the run that this episode is part of.
        let shown = score.rows.iter().filter(|row| row.change.changed_at <= from);
        let shown = shown.max_by_key(|row| row.change.changed_at);
        let is_forestalled = shown
            .is_some_and(|row| row.change.status == scored.episode.status && row.read_at >= to);
        TrueEpisode {
            stretch: Stretch { from, to, status: scored.episode.status.into() },
            outcome: scored.outcome,
            detection_delay: scored.detection_delay,
            clock_was_off: is_forestalled
                || 2 * stamped[first..end].iter().filter(is_off).count() > end - first,
        }
    });
    episodes.collect()
}

/// When the feed first announced each row, by the row's time and status.
pub(super) fn first_settled<'a>(
    feed: &[FeedMessage<'a>],
) -> BTreeMap<(FleetTime, &'a str), FleetTime> {
    let mut first = BTreeMap::new();
    for FeedMessage { at, change, .. } in feed.iter().filter(|message| !message.retracted) {
        first.entry((change.changed_at, change.status)).or_insert(*at);
    }
    first
}

fn settled_changes(
    score: &Score<'_>,
    feed: &[FeedMessage<'_>],
    now: FleetTime,
) -> Vec<SettledChange> {
    let first_settled = first_settled(feed);
    let mut rows = score.rows.clone();
    rows.sort_by_key(|row| row.read_at);
    let ends = rows.iter().skip(1).map(|next| next.read_at).chain([now]);
    let changes = rows.iter().zip(ends).map(|(row, to)| SettledChange {
        stretch: Stretch { from: row.read_at, to, status: row.change.status.into() },
        changed_at: row.change.changed_at,
        settled_at: first_settled.get(&(row.change.changed_at, row.change.status)).copied(),
        is_false: row.is_false,
    });
    changes.collect()
}

/// Every status of the stretches or that was `reported`, the one that held for longest first.
pub(super) fn by_time_spent<'a>(
    stretches: impl Iterator<Item = &'a Stretch>,
    reported: impl Iterator<Item = &'a str>,
) -> Vec<String> {
    let mut spent: BTreeMap<_, i64> = BTreeMap::new();
    for status in reported {
        spent.entry(status).or_default();
    }
    for stretch in stretches {
        *spent.entry(&stretch.status).or_default() += stretch.length().micros();
    }
    let mut statuses: Vec<_> = spent.keys().map(|status| (*status).to_owned()).collect();
    statuses.sort_by_key(|status| Reverse(spent[status.as_str()]));
    statuses
}
