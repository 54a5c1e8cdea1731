//! Fills in what a device's answers leave out, so that they are compared and scored as whole ones.
//!
//! Only what the device's rows bear out is filled in. Any other row stays as it was answered.

use std::cell::LazyCell;

use dwellbench_proto::{Fate, FleetTime};

use super::excuses::{is_mixed, states_after};
use super::{Conformance, DeviceAnswers, KeptRow, Layer, Omissions, Question};
use crate::model::{Candidate, CleanRow, whole_millis};
use crate::{Change, Current, DeviceModel};

/// Where liberties leave a device's first state open, so many are tried.
const MOST_FIRST_STATES: usize = 16;

/// One device's whole answers, and how they compare with a model.
struct Filled<'a> {
    model: &'a DeviceModel<'a>,
    answers: DeviceAnswers<'a>,
    compared: Conformance,
}

impl Conformance {
    /// Compares one device's answers, and hands `score` the model and the whole answers.
    ///
    /// A pipeline that cuts times as rows come in has other ties, and other runs that just reach
    /// the dwell, than one that cuts them in its output. Both are right.
    pub(crate) fn compare_filled<T>(
        &mut self,
        model: &DeviceModel<'_>,
        asked: Question<'_>,
        found: &DeviceAnswers<'_>,
        omissions: Omissions,
        score: impl FnOnce(&DeviceModel<'_>, &DeviceAnswers<'_>) -> T,
    ) -> T {
        if omissions == Omissions::default() {
            self.compare_device(model, asked, found);
            return score(model, found);
        }
        let cut_on_input = LazyCell::new(|| model.cut_to_millis());
        let mut best = Filled::new(model, asked, found, omissions);
        if best.faults() > 0 && omissions.cuts_times() && model.has_finer_times() {
            let mut other = Filled::new(&cut_on_input, asked, found, omissions);
            if other.faults() < best.faults() {
                other.compared.omissions.filled = best.compared.omissions.filled;
                best = other;
            }
        }
        self.merge(best.compared);
        score(best.model, &best.answers)
    }
}

impl<'a> Filled<'a> {
    fn new(
        model: &'a DeviceModel<'a>,
        asked: Question<'_>,
        found: &DeviceAnswers<'a>,
        omissions: Omissions,
    ) -> Self {
        let (mut answers, mut filled) = (found.clone(), Omissions::default());
        let (expected, rows) =
            (model.changes(asked.now, asked.dwell, asked.window), RowsByMillisecond::new(model));
        if let Some(kept) = answers.kept.as_mut().filter(|_| omissions.kept_cut) {
            rows.time_kept(kept);
            filled.kept_cut = answers.kept != found.kept;
        }
        if let Some(current) = answers.current.as_mut().filter(|_| omissions.current_cut) {
            for row in current {
                rows.time_current(row);
            }
            filled.current_cut = answers.current != found.current;
        }
        if let Some(changes) = &mut answers.changes {
            let shown = expected.get(usize::from(omissions.first_states)..).unwrap_or_default();
            rows.time_changes(changes, shown, omissions);
            filled.changes_cut =
                changes.iter().any(|it| whole_millis(it.changed_at) != it.changed_at);
        }
        let beginning_with = |first: Option<Change<'a>>| {
            let (mut answers, mut filled) = (answers.clone(), filled);
            if let Some(changes) = &mut answers.changes {
                changes.splice(..0, first);
                filled.first_states = first.is_some();
                filled.previous_status = omissions.previous_status && changes.len() > 1;
                for place in (1..changes.len()).filter(|_| omissions.previous_status) {
                    changes[place].previous_status = changes[place - 1].status;
                }
            }
            let mut compared = Conformance::of_no_layer();
            compared.compare_device(model, asked, &answers);
            compared.omissions.filled = filled;
            let rows = &mut compared.tally(Layer::Changes).rows;
            *rows = rows.saturating_sub(filled.first_states.into());
            Self { model, answers, compared }
        };
        let first = expected.first().copied().filter(|_| omissions.first_states);
        let usual = beginning_with(first);
        if !omissions.first_states || usual.has_right_changes() {
            return usual;
        }
        let mut others = other_first_states(model, asked).into_iter().map(Some).map(beginning_with);
        others.find(Self::has_right_changes).unwrap_or(usual)
    }

    fn faults(&self) -> u64 {
        self.compared.layers.values().map(|tally| tally.differences).sum()
    }

    fn has_right_changes(&self) -> bool {
        self.compared.layers.get(&Layer::Changes).is_none_or(|tally| tally.differences == 0)
    }
}

/// Returns the earliest rows that can begin a run, if a liberty leaves anything open among them.
fn other_first_states<'a>(model: &'a DeviceModel<'a>, asked: Question<'_>) -> Vec<Change<'a>> {
    let Some(widest) = model.permitted().last() else { return Vec::new() };
    let rows = states_after(widest, asked.window_edge());
    // If the rows so far surely end in one status, a further row with it begins no run.
    let (mut starts, mut sure_status, mut is_open) = (Vec::new(), None, false);
    for tied in rows.chunk_by(|a, b| a.row.timestamp == b.row.timestamp) {
        let status = Some(tied[0].row.status).filter(|_| !is_mixed(tied));
        if status.is_some() && status == sure_status {
            continue;
        }
        starts.extend(tied.iter().map(|Candidate { row, .. }| Change {
            changed_at: row.timestamp,
            previous_status: "",
            status: &model.statuses()[row.status],
        }));
        sure_status = status.filter(|_| tied.iter().any(|it| it.certain));
        is_open |= sure_status.is_none();
        if starts.len() >= MOST_FIRST_STATES {
            break;
        }
    }
    starts.truncate(if is_open { MOST_FIRST_STATES } else { 0 });
    starts
}

/// A device's telemetry rows, in which a time that was cut finds its row again.
struct RowsByMillisecond<'a> {
    model: &'a DeviceModel<'a>,
    /// Within a millisecond, the rows that the rules keep come first.
    rows: Vec<&'a CleanRow<'a>>,
}

impl<'a> RowsByMillisecond<'a> {
    fn new(model: &'a DeviceModel<'a>) -> Self {
        let all = model.rows().iter().zip(model.fates());
        let mut rows: Vec<_> = all.filter(|(row, _)| row.routed.is_none()).collect();
        rows.sort_by_key(|(row, fate)| (whole_millis(row.timestamp), **fate != Fate::Kept));
        Self { model, rows: rows.into_iter().map(|(row, _)| row).collect() }
    }

    fn at(&self, time: FleetTime) -> impl Iterator<Item = &'a CleanRow<'a>> {
        let first = self.rows.partition_point(|row| whole_millis(row.timestamp) < time);
        self.rows[first..]
            .iter()
            .copied()
            .take_while(move |row| whole_millis(row.timestamp) == time)
    }

    fn time_kept(&self, kept: &mut [KeptRow<'_>]) {
        for copies in kept.chunk_by_mut(|a, b| a == b) {
            let KeptRow { timestamp, event_id } = copies[0];
            let rows = self.at(timestamp).filter(|row| row.event_id == event_id);
            copies.iter_mut().zip(rows).for_each(|(copy, row)| copy.timestamp = row.timestamp);
        }
        kept.sort();
    }

    fn time_current(&self, found: &mut Current<'_>) {
        let states = self.at(found.timestamp).map(|row| self.model.state_after(row));
        let fits = |state: &Current<'_>| {
            Current { timestamp: whole_millis(state.timestamp), ..*state } == *found
        };
        if let Some(state) = self.model.current().into_iter().chain(states).find(fits) {
            found.timestamp = state.timestamp;
        }
    }

    /// A table has no order for changes at one time, so those take the order of `expected`.
    fn time_changes(&self, found: &mut [Change<'_>], expected: &[Change<'_>], omitted: Omissions) {
        if !omitted.changes_cut && !omitted.previous_status {
            return;
        }
        let shown = |time| if omitted.changes_cut { whole_millis(time) } else { time };
        for tied in found.chunk_by_mut(|a, b| a.changed_at == b.changed_at) {
            let (time, mut placed) = (tied[0].changed_at, 0);
            let from = expected.partition_point(|row| shown(row.changed_at) < time);
            for wanted in expected[from..].iter().take_while(|row| shown(row.changed_at) == time) {
                let fits = |row: &Change<'_>| {
                    row.status == wanted.status
                        && (omitted.previous_status
                            || row.previous_status == wanted.previous_status)
                };
                if let Some(ahead) = tied[placed..].iter().position(fits) {
                    tied[placed..=placed + ahead].rotate_right(1);
                    tied[placed].changed_at = wanted.changed_at;
                    placed += 1;
                }
            }
            for change in tied[placed..].iter_mut().filter(|_| omitted.changes_cut) {
                let fits = |row: &&CleanRow<'_>| self.model.statuses()[row.status] == change.status;
                change.changed_at = self.at(time).find(fits).map_or(time, |row| row.timestamp);
            }
            tied.sort_by_key(|change| change.changed_at);
        }
    }
}
