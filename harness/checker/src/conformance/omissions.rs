//! What a pipeline's tables leave out throughout, without being wrong.
//!
//! Omissions are found once for a whole fleet and then hold for every row. So a pipeline that loses
//! only some first states, or gives only some previous statuses, is wrong.

use dwellbench_proto::FleetTime;
use serde::{Deserialize, Serialize};

use super::{Conformance, Layer, Results, Tally};
use crate::model::whole_millis;
use crate::{Change, Liberty};

/// What a pipeline's tables leave out. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "each is left out or not, whatever the rest are")]
pub struct Omissions {
    pub(super) first_states: bool,
    pub(super) previous_status: bool,
    /// The times of the changes are whole milliseconds. The next two say so of their tables.
    pub(super) changes_cut: bool,
    pub(super) current_cut: bool,
    pub(super) kept_cut: bool,
    /// The changes have no row, so they do not show what they leave out.
    no_changes: bool,
}

/// What the comparisons have seen that bears on omissions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct OmissionCounts {
    /// The devices whose answer begins at their first state, less those whose answer begins after it.
    first_state_votes: i64,
    /// The model's result rows that are not first states.
    changes_expected: u64,
    /// What had to be filled in for any row.
    pub filled: Omissions,
    /// Any row may be left out, since a clock is further ahead than the watermark allows for.
    pub outruns_watermark: bool,
}

impl OmissionCounts {
    /// Statuses decide the vote, so that wrong times do not sway it.
    pub fn observe(&mut self, expected: &[Change<'_>], found: &[Change<'_>]) {
        let [first, second, begins] =
            [expected.first(), expected.get(1), found.first()].map(|row| Some(row?.status));
        if first.is_some() {
            self.first_state_votes += i64::from(begins == first) - i64::from(begins == second);
        }
        self.changes_expected += expected.len().saturating_sub(1) as u64;
    }

    pub fn merge(&mut self, other: Self) {
        self.first_state_votes += other.first_state_votes;
        self.changes_expected += other.changes_expected;
        self.outruns_watermark |= other.outruns_watermark;
        self.filled.first_states |= other.filled.first_states;
        self.filled.previous_status |= other.filled.previous_status;
        self.filled.changes_cut |= other.filled.changes_cut;
        self.filled.current_cut |= other.filled.current_cut;
        self.filled.kept_cut |= other.filled.kept_cut;
    }
}

impl Omissions {
    /// So many devices show whether the changes have first states, and how fine the times are.
    pub const SAMPLE_DEVICES: u32 = 32;

    /// Finds what a fleet's tables leave out, from its changes and the times in two other tables.
    ///
    /// Rows alone do not show whether a device's earliest is its first state. So `sample` is what
    /// was found for some of the devices, compared with no omission.
    pub fn find<'a>(
        changes: impl IntoIterator<Item = Change<'a>>,
        current: impl IntoIterator<Item = FleetTime>,
        kept: impl IntoIterator<Item = FleetTime>,
        sample: &Conformance,
    ) -> Self {
        let is_cut = |time: FleetTime| whole_millis(time) == time;
        let (mut with_previous, mut without_previous, mut changes_cut) = (false, false, true);
        for change in changes {
            with_previous |= !change.previous_status.is_empty();
            without_previous |= change.previous_status.is_empty();
            changes_cut &= is_cut(change.changed_at);
        }
        let votes = sample.omissions.first_state_votes;
        Self {
            first_states: if with_previous {
                !without_previous && votes <= 0
            } else {
                without_previous && votes < 0
            },
            previous_status: without_previous && !with_previous,
            changes_cut: changes_cut && (with_previous || without_previous),
            current_cut: current.into_iter().map(is_cut).min() == Some(true),
            kept_cut: kept.into_iter().map(is_cut).min() == Some(true),
            no_changes: !with_previous && !without_previous,
        }
    }

    /// Makes of one device's whole results what a pipeline with these omissions would give.
    pub fn apply(self, Results { kept, current, changes, .. }: &mut Results<'_>) {
        if let Some(changes) = changes {
            changes.retain(|change| !self.first_states || !change.previous_status.is_empty());
            for change in changes {
                if self.previous_status {
                    change.previous_status = "";
                }
                if self.changes_cut {
                    change.changed_at = whole_millis(change.changed_at);
                }
            }
        }
        for row in current.iter_mut().flatten().filter(|_| self.current_cut) {
            row.timestamp = whole_millis(row.timestamp);
        }
        if let Some(kept) = kept.as_mut().filter(|_| self.kept_cut) {
            for row in &mut *kept {
                row.timestamp = whole_millis(row.timestamp);
            }
            kept.sort();
        }
    }

    pub(super) fn cuts_times(self) -> bool {
        self.changes_cut || self.current_cut || self.kept_cut
    }

    fn notes(self) -> Vec<String> {
        let tables =
            [(self.kept_cut, "kept"), (self.current_cut, "current"), (self.changes_cut, "changes")];
        let cut: Vec<_> = tables.iter().filter(|(cut, _)| *cut).map(|(_, name)| *name).collect();
        let cut = format!(
            "Times were compared to the millisecond, since none is finer in: {}.",
            cut.join(", ")
        );
        let notes = [
            (
                self.first_states,
                "The changes leave out each device's first state, which is permitted.",
            ),
            (self.previous_status, "The changes give no previous_status, so it was not checked."),
            (self.cuts_times(), &cut),
        ];
        notes.iter().filter(|(holds, _)| *holds).map(|(_, note)| (*note).to_owned()).collect()
    }
}

impl Conformance {
    /// Follows the last device that was compared with these omissions. Returns a note on each one
    /// that made a difference.
    ///
    /// Changes without a row are neither right nor wrong if the model has only first states.
    pub fn conclude_omissions(&mut self, omissions: Omissions) -> Vec<String> {
        let OmissionCounts { changes_expected, filled, outruns_watermark, .. } = self.omissions;
        let mut notes = filled.notes();
        let tally = self.tally(Layer::Changes);
        if omissions.no_changes && changes_expected == 0 && tally.devices > 0 {
            *tally = Tally { devices_not_checked: tally.devices, ..Tally::default() };
            notes.push(
                "The changes have no row, and no device has changed its state yet. That is right \
                 only if the pipeline leaves out first states, so judge it on a longer time."
                    .to_owned(),
            );
        }
        let is_void =
            |it: &&mut Tally| outruns_watermark && it.excused.contains_key(&Liberty::Watermark);
        let void: Vec<_> = self.layers.values_mut().filter(is_void).collect();
        if !void.is_empty() {
            notes.push(
                "A row is stamped further ahead of its arrival than the watermark is long. The \
                 watermark may then drop any row, so the missing ones cannot be judged. Use a \
                 watermark above the future limit, or a fleet with better clocks."
                    .to_owned(),
            );
        }
        for tally in void {
            tally.devices_not_checked = tally.devices;
        }
        notes
    }
}
