//! Scores the dwells under many accounts of what really happened.
//!
//! An account decides for every run whether it is real, in keeping with the evidence. The real runs
//! give the episodes, and the rules of fidelity give the figures. Their spread over the accounts is
//! the doubt that the evidence leaves.

use dwellbench_proto::{FleetTime, Span};

use super::counts::{Aim, Judged, Parts};
use super::shown::Shown;
use super::split::Split;
use crate::analysis::evidence::{BANDS, Belief, DeviceRuns, Evidence, Random};
use crate::analysis::sweep::goal::Flaw;

/// So many accounts give 95% bounds. Without a sample, fewer find the ends of what is plausible.
const SAMPLED_ACCOUNTS: u64 = 400;
const ASSUMED_ACCOUNTS: u64 = 24;
/// A real episode that one poll saw has siblings that fell between two polls. If the lengths of
/// short episodes are evenly spread, it has half of one in the mean.
const UNSEEN_PER_ONE_POLL: f64 = 0.6;

pub struct Accounts<'a> {
    evidence: &'a Evidence,
    aims: &'a [Aim<'a>],
    shown: &'a [Shown],
    split: Split,
    /// Each run of each device has what is believed of it, and its part of the file.
    beliefs: Vec<Vec<(Belief, usize)>>,
    pub is_sampled: bool,
}

/// The choices that hold for every device in one account.
struct Account {
    random: Random,
    curves: Vec<[f64; BANDS]>,
    /// Each status takes the least (0) or the greatest (1) plausible chance that a run is real.
    ends: Vec<usize>,
    /// So many unseen episodes go with each that is doubted, in the mean.
    unseen: f64,
}

/// An episode is given by the indexes of its first and its last real run.
type Episode = (usize, usize);

/// An episode that is judged.
struct RealChange {
    first: usize,
    last: usize,
    part: usize,
    /// This is its outcome if it is missed.
    missed: Judged,
}

impl<'a> Accounts<'a> {
    pub fn new(evidence: &'a Evidence, aims: &'a [Aim<'a>], shown: &'a [Shown]) -> Self {
        let split = Split::of(&evidence.runs);
        let of_device = |(index, device): (usize, &DeviceRuns)| {
            let runs = device.runs.iter();
            runs.map(|run| (evidence.belief(run), split.part(index, run.start))).collect()
        };
        let beliefs: Vec<Vec<_>> =
            evidence.runs.devices.iter().enumerate().map(of_device).collect();
        let is_sampled =
            beliefs.iter().flatten().any(|(belief, _)| matches!(belief, Belief::Sampled { .. }));
        Self { evidence, aims, shown, split, beliefs, is_sampled }
    }

    pub fn count(&self) -> u64 {
        if self.is_sampled { SAMPLED_ACCOUNTS } else { ASSUMED_ACCOUNTS }
    }

    /// Returns the counts of each dwell under the account with this number.
    pub fn score(&self, number: u64) -> Vec<Parts> {
        let mut account = self.account(number);
        let mut by_dwell: Vec<_> = self.shown.iter().map(|shown| shown.counts.clone()).collect();
        for device in 0..self.beliefs.len() {
            self.add_device(&mut by_dwell, device, &mut account);
        }
        // A polled fleet can lack an episode even if no poll saw another as short.
        if self.evidence.runs.devices.iter().any(|device| device.is_polled) {
            for status in 0..self.evidence.runs.statuses.len() {
                let part = usize::from(account.random.uniform() < 0.5);
                self.add_unseen(&mut by_dwell, status, part, &mut account);
            }
        }
        for incident in self.evidence.log.iter().flat_map(|log| &log.unmatched) {
            if account.random.uniform() < account.unseen {
                let missed = Judged::missed(incident.status, incident.end.since(incident.start));
                let part = self.split.part(incident.device, incident.start);
                for parts in &mut *by_dwell {
                    parts[part].add_episode(self.aims, &missed);
                }
            }
        }
        by_dwell
    }

    /// A third of the accounts take the fewest runs for real, a third the most, and a third decide
    /// that for each status by itself.
    fn account(&self, number: u64) -> Account {
        let mut random = Random::new(number);
        let curves = self.evidence.draw(&mut random);
        let mut end = || if number % 3 == 2 { random.uniform() < 0.5 } else { number % 3 == 1 };
        let ends = self.evidence.runs.statuses.iter().map(|_| usize::from(end())).collect();
        let unseen = if self.is_sampled {
            -UNSEEN_PER_ONE_POLL * (1.0 - random.uniform()).ln()
        } else {
            f64::from(!number.is_multiple_of(3))
        };
        Account { random, curves, ends, unseen }
    }

    /// Returns one device's real episodes under the account with this number, each with its start
    /// and status. An episode that no row saw is given no length, so that it is always missed.
    pub fn episodes(&self, number: u64, index: usize) -> Vec<(FleetTime, usize)> {
        let mut account = self.account(number);
        account.random = Random::new(number << 32 | index as u64);
        let (runs, mut episodes) = (&self.evidence.runs.devices[index].runs, Vec::new());
        for (first, last) in self.decide(index, &mut account).1 {
            let run = &runs[first];
            let before = episodes.last().map(|&(_, status)| status);
            let is_doubted = first == last && run.is_one_poll;
            if let Some(before) =
                before.filter(|_| is_doubted && account.random.uniform() < account.unseen)
            {
                episodes.extend([(run.start, run.status), (run.start, before)]);
            }
            episodes.push((run.start, run.status));
        }
        episodes
    }

    /// Decides for each run of a device whether it is real, and joins the real ones to episodes.
    fn decide(&self, index: usize, account: &mut Account) -> (Vec<bool>, Vec<Episode>) {
        let (runs, beliefs) =
            (&self.evidence.runs.devices[index].runs[..], &self.beliefs[index][..]);
        let (mut is_real, mut episodes) = (vec![false; runs.len()], Vec::<Episode>::new());
        for at in 0..runs.len() {
            is_real[at] = match beliefs[at].0 {
                Belief::Known(is_real) => is_real,
                Belief::Sampled { curve, band } => {
                    account.random.uniform() < account.curves[curve][band]
                }
                Belief::Assumed(chances) => {
                    account.random.uniform() < chances[account.ends[runs[at].status]]
                }
            };
            match episodes.last_mut() {
                _ if !is_real[at] => {}
                Some((first, last)) if runs[*first].status == runs[at].status => *last = at,
                _ => episodes.push((at, at)),
            }
        }
        (is_real, episodes)
    }

    fn add_device(&self, by_dwell: &mut [Parts], index: usize, account: &mut Account) {
        let (runs, beliefs) =
            (&self.evidence.runs.devices[index].runs[..], &self.beliefs[index][..]);
        let (is_real, episodes) = self.decide(index, account);
        self.add_true_time(by_dwell, index, &episodes);
        let until = self.evidence.runs.judged.end;
        let judged = runs.partition_point(|run| run.start <= until);
        let change = |&(first, last): &Episode| {
            let missed =
                Judged::missed(runs[first].status, runs[last].end.since(runs[first].start));
            RealChange { first, last, part: beliefs[first].1, missed }
        };
        let changes = episodes.iter().skip(1).take_while(|(first, _)| *first < judged);
        let changes: Vec<_> = changes.map(change).collect();
        for seen in changes.iter().filter(|it| it.first == it.last && runs[it.first].is_one_poll) {
            self.add_unseen(by_dwell, seen.missed.status, seen.part, account);
        }
        let is_real = &is_real[..];
        let needs_time_wrong = self.aims.iter().any(|(goal, _)| goal.flaw == Flaw::TimeWrong);
        for (parts, shown) in by_dwell.iter_mut().zip(self.shown) {
            for &at in shown.results[index].get(1..).unwrap_or_default() {
                if !is_real[at] && at < judged {
                    parts[beliefs[at].1].by_status[runs[at].status].false_changes += 1.0;
                }
            }
            self.judge(parts, shown, index, &changes);
            if needs_time_wrong {
                self.add_time_wrong(parts, &shown.results[index], index, &episodes);
            }
        }
    }

    fn add_unseen(
        &self,
        by_dwell: &mut [Parts],
        status: usize,
        part: usize,
        account: &mut Account,
    ) {
        let (missed, mut unseen) =
            (Judged::missed(status, Span::ZERO), account.unseen + account.random.uniform());
        while unseen >= 1.0 {
            for parts in &mut *by_dwell {
                parts[part].add_episode(self.aims, &missed);
            }
            unseen -= 1.0;
        }
    }

    /// The first episode is taken to begin with the device's first run.
    fn add_true_time(&self, by_dwell: &mut [Parts], index: usize, episodes: &[Episode]) {
        let runs = &self.evidence.runs.devices[index].runs;
        let mut times = Vec::<(usize, [f64; 2])>::new();
        for (turn, (first, _)) in episodes.iter().enumerate() {
            let from = runs[if turn == 0 { 0 } else { *first }].start;
            let to = episodes.get(turn + 1).map_or(FleetTime::MAX, |(next, _)| runs[*next].start);
            let (status, seconds) = (runs[*first].status, self.split.divide(index, from, to));
            match times.iter_mut().find(|(known, _)| *known == status) {
                Some((_, sums)) => *sums = [sums[0] + seconds[0], sums[1] + seconds[1]],
                None => times.push((status, seconds)),
            }
        }
        for [first, second] in by_dwell {
            for (status, seconds) in &times {
                first.by_status[*status].shown_less_true -= seconds[0];
                second.by_status[*status].shown_less_true -= seconds[1];
            }
        }
    }

    /// Gives each real change its outcome. One that the output showed already has none.
    fn judge(&self, parts: &mut Parts, shown: &Shown, index: usize, changes: &[RealChange]) {
        let (device, results) = (&self.evidence.runs.devices[index], &shown.results[index][..]);
        let (runs, settled) = (&device.runs[..], shown.settled.get(index));
        let (mut turn, count) = (0, results.len());
        for &RealChange { first, last, part, missed } in changes {
            while turn < count && results[turn] < first {
                turn += 1;
            }
            let is_absorbed = turn > 0 && runs[results[turn - 1]].status == missed.status;
            while turn < count
                && results[turn] <= last
                && runs[results[turn]].status != missed.status
            {
                turn += 1;
            }
            if turn < count && results[turn] <= last {
                let mut found = Judged { is_missed: false, ..missed };
                if let Some(settled) = settled {
                    found.delay = settled[turn].map(|at| at.since(earliest_start(device, first)));
                }
                parts[part].add_episode(self.aims, &found);
            } else if !is_absorbed {
                parts[part].add_episode(self.aims, &missed);
            }
        }
    }

    fn add_time_wrong(
        &self,
        parts: &mut Parts,
        results: &[usize],
        index: usize,
        episodes: &[Episode],
    ) {
        let runs = &self.evidence.runs.devices[index].runs;
        let (mut results, mut firsts) = (results.iter().peekable(), episodes.iter().peekable());
        let (mut shown, mut real) = (None, episodes.first().map(|(first, _)| runs[*first].status));
        for (at, run) in runs.iter().enumerate() {
            shown = results.next_if_eq(&&at).map(|_| run.status).or(shown);
            real = firsts.next_if(|(first, _)| *first == at).map(|_| run.status).or(real);
            if let Some(status) = real.filter(|real| shown.is_some_and(|shown| shown != *real)) {
                for (counts, seconds) in
                    parts.iter_mut().zip(self.split.divide(index, run.start, run.end))
                {
                    counts.by_status[status].wrong += seconds;
                }
            }
        }
    }
}

/// Returns the earliest true time at which the episode of this run can have begun. A clock that
/// seems slow may be right, on a slow link.
fn earliest_start(device: &DeviceRuns, first: usize) -> FleetTime {
    let run = &device.runs[first];
    let stamped = if device.is_polled { run.previous_reading } else { run.start };
    stamped - Span::from_micros(device.clock_ahead_us)
}
