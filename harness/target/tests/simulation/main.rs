//! The real engine and the real sender on a simulated disk, network and wall clock.
//!
//! A seed decides a whole schedule of rows and faults. `SCHEDULES=10000` runs more of them, and
//! `SEED=7` runs one again.

#![allow(clippy::unwrap_used, reason = "a helper's panic fails its test")]

mod fleet;
mod judge;
mod schedule;
mod world;

use std::env;
use std::num::NonZero;
use std::panic::AssertUnwindSafe;

use futures::{FutureExt, StreamExt, stream};

use crate::schedule::{Outcome, Schedule};

/// The sender pauses after a cut, and other schedules run meanwhile.
const SCHEDULES_AT_ONCE: usize = 24;

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().expect("a number"))
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(work)
}

#[test]
fn no_schedule_loses_an_acked_row_changes_an_answer_or_grows_without_bound() {
    let (count, only) = (setting("SCHEDULES").unwrap_or(200), setting("SEED"));
    let seeds: Vec<_> = only.map_or_else(|| (0..count).collect(), |seed| vec![seed]);
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
    let run = |seeds: &[u64]| {
        let one = |seed| AssertUnwindSafe(Schedule::new(seed).run(70)).catch_unwind();
        let outcomes = stream::iter(seeds).map(|seed| one(*seed).map(|it| it.map_err(|_| *seed)));
        block_on(outcomes.buffer_unordered(SCHEDULES_AT_ONCE).collect::<Vec<_>>())
    };
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let parts = seeds.chunks(seeds.len().div_ceil(threads));
        let parts: Vec<_> = parts.map(|seeds| scope.spawn(|| run(seeds))).collect();
        parts.into_iter().flat_map(|part| part.join().unwrap()).collect()
    });
    let failed: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    assert!(failed.is_empty(), "{} of {} failed, as SEED={}", failed.len(), seeds.len(), failed[0]);

    let mut all = world::Happened::new();
    for (what, count) in outcomes.iter().flatten().flat_map(|outcome| &outcome.happened) {
        *all.entry(what).or_default() += count;
    }
    println!("{} schedules: {all:#?}", seeds.len());
    assert!(only.is_some() || all.len() == world::KINDS_OF_EVENT, "{all:#?}");
}

#[test]
fn a_seed_gives_the_same_schedule_again() {
    let [first, second] = [3, 3].map(|seed| block_on(Schedule::new(seed).run(70)));
    assert_eq!(first, second);
}

/// A device that has gone leaves its counts, its current state and its last change.
#[test]
fn in_a_fleet_year_memory_grows_only_by_what_each_device_leaves() {
    let Outcome { sizes, .. } = block_on(Schedule::with_a_new_device_in_each_batch(1).run(365));
    let (spring, winter) = (sizes[sizes.len() / 4], sizes[sizes.len() - 1]);
    let (devices, bytes) = (winter.devices - spring.devices, winter.bytes - spring.bytes);
    println!("{spring:?} to {winter:?}: {} bytes for each new device", bytes / devices);
    assert!(devices > 1000 && bytes / devices < 1000, "{spring:?} to {winter:?}");
    assert!(sizes.iter().all(|size| size.ids < 200), "{spring:?} to {winter:?}");
}
