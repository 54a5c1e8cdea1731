//! Whether some choice of kept rows, and of the order of ties, gives the changes that were answered.
//!
//! The timeline is cut at each change that is beyond doubt and that both sides have, so a fault in
//! one stretch does not keep a liberty from explaining another. Within a stretch all choices are
//! followed at once. Those that cannot differ in their future are merged, so few are ever open.

use dwellbench_proto::{FleetTime, Span};

use super::Question;
use super::excused_dwells::Dwells;
use super::excuses::{is_mixed, states_after};
use crate::model::{Candidate, elapsed, length};
use crate::{Change, DeviceModel, Liberty};

/// A device's timeline, in stretches.
pub(super) struct Excuses(Vec<(FleetTime, Option<Liberty>)>);

impl Excuses {
    pub fn new(
        model: &DeviceModel<'_>,
        asked: Question<'_>,
        expected: &[Change<'_>],
        found: &[Change<'_>],
    ) -> Self {
        let Some(widest) = model.permitted().last().filter(|_| found.is_sorted_by_key(time)) else {
            return Self(Vec::new());
        };
        let is_pin = |place: &usize| {
            let Change { changed_at, status, .. } = found[*place];
            let rows = widest.stamped(changed_at, changed_at);
            let mut statuses = rows.iter().map(|it| (&model.statuses()[it.row.status], it.certain));
            at(found, changed_at).len() == 1
                && matches!(at(expected, changed_at), [only] if only.status == status)
                && statuses.clone().all(|(other, _)| other == status || other.is_empty())
                && statuses.any(|(other, certain)| certain && other == status)
        };
        let pins: Vec<_> = (0..found.len()).filter(is_pin).map(Some).collect();
        let bounds = [&[None], &pins[..], &[None]].concat();
        let until = |pin: Option<usize>| pin.map_or(FleetTime::MAX, |pin| found[pin].changed_at);
        let mut stretches: Vec<_> = bounds[1..].iter().map(|pin| (until(*pin), None)).collect();

        for permitted in model.permitted() {
            let states = states_after(permitted, asked.window_edge());
            let dwells = Dwells::new(model, asked, &states, permitted.ties);
            let up_to = |time| states.partition_point(|it| it.row.timestamp <= time);
            for (&[from, to], (end, liberty)) in bounds.array_windows().zip(&mut stretches) {
                let search = Search {
                    statuses: model.statuses(),
                    found: &found[..to.map_or(found.len(), |pin| pin + 1)],
                    dwells: &dwells,
                    ties: permitted.ties,
                    open_end: permitted.open_end,
                };
                let rows = &states[from.map_or(0, |pin| up_to(found[pin].changed_at))..up_to(*end)];
                if liberty.is_none()
                    && search.succeeds(from, rows, to.is_none().then_some(asked.now))
                {
                    *liberty = Some(permitted.liberty);
                }
            }
        }
        Self(stretches)
    }

    /// What explains a difference at this time.
    pub fn excuse(&self, time: FleetTime) -> Option<Liberty> {
        self.0.get(self.0.partition_point(|(end, _)| *end < time))?.1
    }
}

fn time(change: &Change<'_>) -> FleetTime {
    change.changed_at
}

fn at<'c, 'a>(changes: &'c [Change<'a>], changed_at: FleetTime) -> &'c [Change<'a>] {
    let later = &changes[changes.partition_point(|change| time(change) < changed_at)..];
    &later[..later.partition_point(|change| time(change) == changed_at)]
}

/// Where one series of choices has led.
#[derive(Clone, Copy, Debug, Default)]
struct Path<'a> {
    /// How many of the answered rows it has given.
    given: usize,
    /// The status of the last of them.
    shown: &'a str,
    /// The status of the open run; empty before the first row.
    status: &'a str,
    start: FleetTime,
}

struct Search<'a> {
    statuses: &'a [String],
    /// The answer, up to the end of the stretch.
    found: &'a [Change<'a>],
    dwells: &'a Dwells<'a>,
    ties: bool,
    open_end: bool,
}

impl<'a> Search<'a> {
    /// The stretch begins at the answered row `from`. It ends at `now`, or else at its last row.
    fn succeeds(
        &self,
        from: Option<usize>,
        rows: &[Candidate<'_>],
        now: Option<FleetTime>,
    ) -> bool {
        let begun = |given: usize| {
            let Change { changed_at, previous_status, status } = self.found[given];
            Path { given, shown: previous_status, status, start: changed_at }
        };
        let mut paths = vec![from.map(begun).unwrap_or_default()];
        for tied in rows.chunk_by(|a, b| a.row.timestamp == b.row.timestamp) {
            let time = tied[0].row.timestamp;
            if self.ties && is_mixed(tied) {
                let orders = self.orders(tied);
                self.follow(&mut paths, time, orders.iter().map(Vec::as_slice));
            } else {
                for it in tied {
                    let choices = [&[self.status(it)][..], &[]];
                    let choices = choices.into_iter().take(2 - usize::from(it.certain));
                    self.follow(&mut paths, time, choices);
                }
            }
        }
        let is_all =
            |path, end| self.close(path, end).is_some_and(|it| it.given == self.found.len());
        let last_reading =
            rows.iter().rfind(|it| it.certain).map_or(FleetTime::MIN, |it| it.row.timestamp);
        paths.into_iter().any(|path| match now {
            Some(now) => {
                is_all(path, now) || self.open_end && is_all(path, last_reading.max(path.start))
            }
            None => path.given + 1 == self.found.len() && self.is_awaited(path),
        })
    }

    fn status(&self, it: &Candidate<'_>) -> &'a str {
        &self.statuses[it.row.status]
    }

    /// The series of statuses that rows with one timestamp can make, as far as they differ in effect.
    fn orders(&self, tied: &[Candidate<'_>]) -> Vec<Vec<&'a str>> {
        let distinct = |only_certain: bool| {
            let rows = tied.iter().filter(|it| it.certain || !only_certain);
            let mut statuses: Vec<_> = rows.map(|it| self.status(it)).collect();
            statuses.sort_unstable();
            statuses.dedup();
            statuses
        };
        let (all, certain) = (distinct(false), distinct(true));
        let mut orders = Vec::new();
        let is_at_once =
            |status: &str| self.dwells.of(status, tied[0].row.timestamp)[0] == Span::ZERO;
        if all.iter().any(|status| is_at_once(status)) {
            // Each run without a dwell is a result row, so the answer tells their order. A first row
            // may repeat the status before it, and a last one may not outlast its dwell.
            let answered = at(self.found, tied[0].row.timestamp).iter().map(|row| row.status);
            let lasts = all.iter().copied().filter(|status| !is_at_once(status)).map(Some);
            for last in lasts.chain([None]) {
                let firsts = all.iter().copied().map(Some).chain([None]);
                let order =
                    |first: Option<_>| first.into_iter().chain(answered.clone()).chain(last);
                orders.extend(firsts.map(|first| order(first).collect()));
            }
            let rows_with = |status| tied.iter().filter(|it| self.status(it) == status).count();
            orders.retain(|order: &Vec<_>| {
                let uses = |status| order.iter().filter(|used| **used == status).count();
                order.len() <= tied.len()
                    && certain.iter().all(|status| {
                        order.contains(status) || order.len() > 1 && !is_at_once(status)
                    })
                    && all.iter().all(|status| uses(*status) <= rows_with(*status))
                    && order.iter().all(|status| all.contains(status))
            });
            return orders;
        }
        // Only the last run can outlast a dwell. What matters besides is whether another precedes it.
        for &last in &all {
            orders.push(vec![if last == all[0] { all[1] } else { all[0] }, last]);
            if certain.iter().all(|status| *status == last) {
                orders.push(vec![last]);
            }
        }
        orders.extend(certain.is_empty().then(Vec::new));
        orders
    }

    /// Takes each path through each choice of statuses, all stamped `time`.
    fn follow<'c>(
        &self,
        paths: &mut Vec<Path<'a>>,
        time: FleetTime,
        choices: impl Iterator<Item = &'c [&'a str]>,
    ) where
        'a: 'c,
    {
        let read = |path: Path<'a>, &status: &&'a str| {
            if status == path.status {
                return Some(path);
            }
            Some(Path { status, start: time, ..self.close(path, time)? })
        };
        let is_alive = |path: &Path<'a>| {
            self.is_awaited(*path)
                || self.found.get(path.given).is_none_or(|row| row.changed_at >= time)
        };
        let follow = |choice: &'c [&'a str]| {
            paths.iter().filter_map(move |path| choice.iter().try_fold(*path, read))
        };
        let mut next: Vec<_> = choices.flat_map(follow).filter(is_alive).collect();
        // A run that is not awaited must not last, so the one that began latest stands for all.
        let kind = |path: &Path<'a>| (path.given, path.status, self.is_awaited(*path));
        next.sort_unstable_by_key(|path| (kind(path), std::cmp::Reverse(path.start)));
        next.dedup_by_key(|path| kind(path));
        *paths = next;
    }

    /// Whether the open run, if it lasts, gives the next answered row.
    fn is_awaited(&self, Path { given, shown, status, start }: Path<'_>) -> bool {
        let row = Change { changed_at: start, previous_status: shown, status };
        status != shown && self.found.get(given) == Some(&row)
    }

    /// Ends the open run. None if that gives a row which was not answered.
    fn close(&self, path: Path<'a>, end: FleetTime) -> Option<Path<'a>> {
        let lasts = |dwell| path.status != path.shown && elapsed(path.start, end) >= length(dwell);
        let [may_last, must_last] = self.dwells.of(path.status, path.start).map(lasts);
        if may_last && self.is_awaited(path) {
            return Some(Path { given: path.given + 1, shown: path.status, ..path });
        }
        (!must_last).then_some(path)
    }
}
