//! Splits the runs of each device into real episodes and flaps: the fit's best guess.
//!
//! Where the [`Assumption`] gives only a share of real runs, it does not say which ones they are. Runs
//! that come in chatter are then the first to be taken for flaps.

use std::collections::HashMap;

use dwellbench_proto::{Span, id_hash};

use super::assumption::{Assumption, Chance};
use super::groups::{Group, is_restless};
use crate::analysis::excursions::true_statuses;
use crate::analysis::profile::{Device, Run};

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
    // By status and octave of length: the runs that stand alone, and those in chatter.
    let mut counts = HashMap::<_, [f64; 2]>::new();
    for group in groups {
        for (run, in_chatter) in group.devices.iter().flat_map(|device| runs(group, device)) {
            counts.entry(kind(group, &run)).or_default()[usize::from(in_chatter)] += 1.0;
        }
    }
    let of_device = |group: &Group<'_>, device: &Device| -> Vec<_> {
        let (runs, is_restless) = (runs(group, device), is_restless(device));
        let chance = |&(run, in_chatter): &(Run, bool)| {
            let is_lone =
                !group.cadence.on_change && run.readings == 1 && run.length < LONE_READING;
            let chance = match assumption.chance(&device.id, group.statuses[run.status], &run) {
                Chance::Known(is_real) => f64::from(is_real),
                Chance::Estimated(share) => {
                    let [alone, chatter] = counts[&kind(group, &run)];
                    let real = share * (alone + chatter);
                    if in_chatter { (real - alone) / chatter } else { real / alone }
                }
                Chance::Between([_, high]) if is_restless && group.cadence.on_change => high,
                Chance::Between([low, _]) if in_chatter || is_lone => low,
                Chance::Between([low, high]) => f64::midpoint(low, high),
            };
            (run.status, run.length, chance)
        };
        let truths = true_statuses(runs.iter().map(chance), id_hash(device.id.as_bytes()));
        runs.into_iter().zip(truths).map(|((run, _), truth)| Judged { run, truth }).collect()
    };
    let of_group =
        |group: &Group<'_>| group.devices.iter().map(|own| of_device(group, own)).collect();
    groups.iter().map(of_group).collect()
}

fn kind<'a>(group: &Group<'a>, run: &Run) -> (&'a str, Option<u32>) {
    (group.statuses[run.status], run.length.micros().checked_ilog2())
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
