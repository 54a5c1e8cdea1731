//! A fleet reduced to its runs and its real episodes, on which a rule is scored in microseconds.
//!
//! These scores only steer the search. Every figure that is shown comes from the checker's scorer.

use dwellbench_checker::{DeviceModel, Life};
use dwellbench_proto::{Damping, FleetTime, Pipeline, Row, Span};

use crate::analysis::sweep::goal::{Flaw, Goal, Limit};

/// The search takes as many devices as have about so many runs in all.
pub const ENOUGH_RUNS: usize = 300_000;
const SECONDS_PER_DAY: f64 = 86_400.0;

/// The devices that a search sees.
pub struct Outlines {
    /// Runs and episodes name their status by an index into these.
    pub statuses: Vec<String>,
    pub devices: Vec<Outline>,
    /// A goal that is a plain count is for so many seconds of device-time.
    pub whole_s: f64,
}

/// What is known of a device beside its rows.
pub struct Frame<'a> {
    pub id: &'a str,
    pub group: &'a str,
    pub now: FleetTime,
    /// This says whether the search may count what happened at a time.
    pub counts: &'a dyn Fn(FleetTime) -> bool,
    /// The device has so many seconds of such time.
    pub seconds: f64,
}

pub struct Outline {
    id: String,
    group: String,
    seconds: f64,
    runs: Vec<Run>,
    episodes: Vec<Episode>,
}

struct Run {
    start: FleetTime,
    end: FleetTime,
    status: usize,
    read_at: FleetTime,
    /// It was read during the episode with this index.
    episode: usize,
    counts: bool,
}

struct Episode {
    start: FleetTime,
    end: FleetTime,
    status: usize,
    counts: bool,
}

/// What a rule made of one episode.
#[derive(Clone, Copy, Default)]
struct Outcome {
    /// It was reported after this time, if at all.
    delay: Option<Span>,
    /// The last result row that was read during it has this status.
    last_shown: Option<usize>,
    is_missed: bool,
}

/// Returns the dwell of a run whose status needs `own`. `earlier` gives the start of the run that
/// lies so many runs back.
#[inline]
pub fn damped(
    own: Span,
    damping: Option<Damping>,
    start: FleetTime,
    earlier: impl FnOnce(usize) -> Option<FleetTime>,
) -> Span {
    let Some(Damping { above, window, dwell, .. }) = damping else { return own };
    let one_too_many = earlier(usize::from(above) + 1);
    if one_too_many.is_some_and(|began| began > start - window) { own.max(dwell) } else { own }
}

impl Outline {
    /// Each run has its start, its status and the time at which it was read. Each episode has its
    /// start and its status.
    pub fn new(
        frame: &Frame<'_>,
        runs: &[(FleetTime, usize, FleetTime)],
        episodes: &[(FleetTime, usize)],
    ) -> Self {
        let run = |(at, &(start, status, read_at)): (usize, &(FleetTime, usize, FleetTime))| Run {
            start,
            end: runs.get(at + 1).map_or(frame.now, |next| next.0),
            status,
            read_at,
            episode: episodes.partition_point(|(start, _)| *start <= read_at).saturating_sub(1),
            counts: (frame.counts)(read_at),
        };
        let episode = |(at, &(start, status)): (usize, &(FleetTime, usize))| Episode {
            start,
            end: episodes.get(at + 1).map_or(frame.now, |next| next.0),
            status,
            counts: (frame.counts)(start),
        };
        Self {
            id: frame.id.to_owned(),
            group: frame.group.to_owned(),
            seconds: frame.seconds,
            runs: runs.iter().enumerate().filter(|_| !episodes.is_empty()).map(run).collect(),
            episodes: episodes.iter().enumerate().map(episode).collect(),
        }
    }

    /// Finds the runs that a pipeline makes of rows whose truth is known.
    pub fn of_rows(
        frame: &Frame<'_>,
        (rows, life): (&[Row<'_>], &Life<'_>),
        pipeline: &Pipeline,
        statuses: &[String],
    ) -> Self {
        let number = |status: &str| statuses.iter().position(|known| known == status);
        let model = DeviceModel::new(rows.iter().copied(), pipeline, frame.now);
        let mut firsts: Vec<_> = model.readings().collect();
        firsts.dedup_by_key(|(_, status)| *status);
        let run = |&(row, status): &(usize, &str)| {
            Some((rows[row].timestamp?, number(status)?, life.rows[row].true_time))
        };
        let runs: Vec<_> = firsts.iter().filter_map(run).collect();
        let episodes = life.episodes.iter().filter_map(|it| Some((it.start, number(it.status)?)));
        Self::new(frame, &runs, &episodes.collect::<Vec<_>>())
    }

    pub fn runs(&self) -> usize {
        self.runs.len()
    }

    /// Finds the runs that begin the result rows, and each episode's outcome.
    fn debounce(
        &self,
        (by_status, damping): &(Vec<Span>, Option<Damping>),
        results: &mut Vec<usize>,
        outcomes: &mut Vec<Outcome>,
    ) {
        results.clear();
        outcomes.clear();
        outcomes.resize(self.episodes.len(), Outcome::default());
        let mut shown = None;
        for (at, run) in self.runs.iter().enumerate() {
            let own = by_status[run.status];
            if shown == Some(run.status) || run.end < run.start + own {
                continue;
            }
            let earlier = |back| at.checked_sub(back).map(|earlier| self.runs[earlier].start);
            let needed = damped(own, *damping, run.start, earlier);
            if run.end >= run.start + needed {
                let (episode, outcome) = (&self.episodes[run.episode], &mut outcomes[run.episode]);
                shown = Some(run.status);
                outcome.last_shown = shown;
                if episode.status == run.status {
                    outcome.delay.get_or_insert((run.read_at + needed).since(episode.start));
                }
                results.push(at);
            }
        }
        let mut shown = None;
        for (episode, outcome) in self.episodes.iter().zip(outcomes) {
            outcome.is_missed = outcome.delay.is_none() && shown != Some(episode.status);
            shown = outcome.last_shown.or(shown);
        }
    }

    /// Returns what counts against a goal, and what a share of it would be of.
    fn tally(
        &self,
        goal: &Goal,
        concerns: impl Fn(usize) -> bool,
        results: &[usize],
        outcomes: &[Outcome],
    ) -> [f64; 2] {
        let changes = results.iter().skip(1).map(|at| &self.runs[*at]);
        let changes = changes.filter(|run| run.counts && concerns(run.status));
        let judged = self.episodes.iter().zip(outcomes).skip(1);
        let judged = judged.filter(|(episode, _)| episode.counts && concerns(episode.status));
        match goal.flaw {
            Flaw::Reported => share(changes.map(|_| true)),
            Flaw::False => {
                share(changes.map(|run| self.episodes[run.episode].status != run.status))
            }
            Flaw::Missed => {
                let least = goal.at_least.unwrap_or_default();
                let long = judged.filter(|(episode, _)| episode.end.since(episode.start) >= least);
                let decided = long.filter(|(_, it)| it.is_missed || it.delay.is_some());
                share(decided.map(|(_, outcome)| outcome.is_missed))
            }
            Flaw::Late(limit) => share(judged.filter_map(|(_, it)| Some(it.delay? > limit))),
            Flaw::TimeWrong => {
                self.time(results, |real, shown| f64::from(concerns(real) && real != shown))
            }
            Flaw::TimeInStatus => self.time(results, |real, shown| {
                f64::from(concerns(shown)) - f64::from(concerns(real))
            }),
            // These depend on arrivals, clocks or copies. Only the confirmation judges them.
            Flaw::Leaked | Flaw::Lost | Flaw::Phantom | Flaw::Retracted | Flaw::Mistimed(_) => {
                [0.0; 2]
            }
        }
    }

    /// Sums the seconds for which one status was real and another shown, each pair with its weight.
    fn time(&self, results: &[usize], weight: impl Fn(usize, usize) -> f64) -> [f64; 2] {
        let mut sum = 0.0;
        for (turn, run) in results.iter().map(|at| &self.runs[*at]).enumerate() {
            let until = results.get(turn + 1).map_or(FleetTime::MAX, |at| self.runs[*at].read_at);
            let overlapped = self.episodes[run.episode..].iter().take_while(|it| it.start < until);
            for episode in overlapped.filter(|episode| episode.counts) {
                let both = until.min(episode.end).since(run.read_at.max(episode.start));
                sum += both.as_secs_f64() * weight(episode.status, run.status);
            }
        }
        let counted = self.episodes.iter().filter(|episode| episode.counts);
        [sum, counted.map(|episode| episode.end.since(episode.start).as_secs_f64()).sum()]
    }
}

fn share(each: impl Iterator<Item = bool>) -> [f64; 2] {
    let (hits, all) =
        each.fold((0_u32, 0_u32), |(hits, all), hit| (hits + u32::from(hit), all + 1));
    [hits.into(), all.into()]
}

impl Outlines {
    /// Returns the statuses that have runs, the most frequent first.
    pub fn busiest_statuses(&self) -> Vec<&str> {
        let mut counts = vec![0_usize; self.statuses.len()];
        self.devices.iter().flat_map(|device| &device.runs).for_each(|run| counts[run.status] += 1);
        let mut order: Vec<_> = (0..counts.len()).filter(|at| counts[*at] > 0).collect();
        order.sort_by_key(|at| std::cmp::Reverse(counts[*at]));
        order.into_iter().map(|at| self.statuses[at].as_str()).collect()
    }

    /// Returns each goal's figure under the dwells of a pipeline, in the goal's own unit.
    pub fn score(&self, pipeline: &Pipeline, goals: &[Goal]) -> Vec<f64> {
        let dwells = pipeline.dwells().map(|own| {
            (self.statuses.iter().map(|status| own.of_status(status)).collect(), own.damping)
        });
        let number = |goal: &Goal| {
            let position = |status| self.statuses.iter().position(|known| known == status);
            goal.status.as_ref().map(position)
        };
        let numbers: Vec<_> = goals.iter().map(number).collect();
        let (mut results, mut outcomes) = (Vec::new(), Vec::new());
        let (mut sums, mut all_s) = (vec![[0.0; 3]; goals.len()], 0.0);
        for device in &self.devices {
            device.debounce(dwells.get(&device.id), &mut results, &mut outcomes);
            all_s += device.seconds;
            for ((goal, wanted), sum) in goals.iter().zip(&numbers).zip(&mut sums) {
                if goal.group.as_ref().is_none_or(|group| *group == device.group) {
                    let concerns = |status| wanted.is_none_or(|wanted| wanted == Some(status));
                    let [events, base] = device.tally(goal, concerns, &results, &outcomes);
                    *sum = [sum[0] + events, sum[1] + base, sum[2] + device.seconds];
                }
            }
        }
        let figure = |(goal, [events, base, seconds]): (&Goal, [f64; 3])| {
            let per_unit = match goal.limit {
                Limit::Percent(_) => base,
                Limit::Rate { device_days, .. } => seconds / SECONDS_PER_DAY / device_days,
                Limit::Count(_) => all_s / self.whole_s,
            };
            if per_unit > 0.0 { events.abs() / per_unit } else { 0.0 }
        };
        goals.iter().zip(sums).map(figure).collect()
    }
}
