//! Splits the runs of each device into real episodes and flaps: the fit's best guess.
//!
//! Where the [`Assumption`] leaves a range, the guess lies within it: at the low end for chatter, at the
//! high end for long runs, and otherwise halfway. A restless device has no state to flap from, so its
//! runs are real unless the user says otherwise.

use dwellbench_proto::{Span, id_hash};

use super::assumption::{Assumption, Chance};
use super::groups::{Group, is_restless};
use crate::analysis::excursions::true_statuses;
use crate::analysis::profile::{Device, Run};

/// Shorter episodes keep their measured distribution, since a dwell cuts through it. Of longer
/// ones the mean matters most, and only evidence makes a flap of such a run.
pub const LONG: Span = Span::from_mins(15);
/// So many runs in a row are chatter, if each is shorter than the longest gap of a burst.
const CHATTER_RUNS: usize = 7;
pub const LONGEST_GAP: Span = Span::from_mins(5);
/// Without evidence, a polled device's lone reading is a flap up to this length, if it can be.
const LONE_READING: Span = Span::from_mins(2);

/// A run whose status is an index into those of the group, and the state that was true during it.
#[derive(Clone, Copy, Debug)]
pub struct Judged {
    pub run: Run,
    pub truth: usize,
}

/// By group, then by device.
pub fn split(groups: &[Group<'_>], assumption: &Assumption<'_>) -> Vec<Vec<Vec<Judged>>> {
    let of_device = |group: &Group<'_>, device: &Device| -> Vec<_> {
        let (runs, is_restless) =
            (runs(group, device), group.cadence.on_change && is_restless(device));
        let chance = |(at, &(run, in_chatter)): (usize, &(Run, bool))| {
            let is_lone =
                !group.cadence.on_change && run.readings == 1 && run.length < LONE_READING;
            // A simulated flap returns to the status that it left, so other runs fit better as real.
            let around = runs.get(at.wrapping_sub(1)).zip(runs.get(at + 1));
            let returns = around.is_some_and(|(before, after)| before.0.status == after.0.status);
            let chance = match assumption.chance(&device.id, group.statuses[run.status], &run) {
                Chance::Estimated(share) => share,
                Chance::Between([low, _]) if is_lone => low,
                Chance::Between(_) if is_restless && run.length >= assumption.flap_below => 1.0,
                Chance::Between([_, high]) if run.length >= LONG || !returns => high,
                Chance::Between([low, _]) if in_chatter => low,
                Chance::Between([low, high]) => f64::midpoint(low, high),
            };
            (run.status, run.length, chance)
        };
        let truths =
            true_statuses(runs.iter().enumerate().map(chance), id_hash(device.id.as_bytes()));
        runs.into_iter().zip(truths).map(|((run, _), truth)| Judged { run, truth }).collect()
    };
    let of_group =
        |group: &Group<'_>| group.devices.iter().map(|own| of_device(group, own)).collect();
    groups.iter().map(of_group).collect()
}

/// Returns the runs that have one of the group's statuses, and whether each is in chatter.
fn runs(group: &Group<'_>, device: &Device) -> Vec<(Run, bool)> {
    let (states, mut runs) = (group.states_of(device), Vec::new());
    for quick in device.readings.runs.chunk_by(|a, b| a.length.max(b.length) < LONGEST_GAP) {
        let known =
            quick.iter().filter_map(|run| Some(Run { status: states[run.status]?, ..*run }));
        runs.extend(known.map(|run| (run, quick.len() >= CHATTER_RUNS)));
    }
    runs
}
