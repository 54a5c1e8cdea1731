//! The model's change feed, by hand and against its definition.

use dwellbench_checker::{Change, FeedMessage};
use dwellbench_proto::{Row, Span};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::support::{RULES, at, model, row, seconds};

/// Each message as `at ±previous>status@changed_at`.
fn feed(rows: &[Row<'_>], dwell: i64, now: i64) -> Vec<String> {
    let describe = |FeedMessage { at, retracted, change }| {
        let Change { changed_at, previous_status, status } = change;
        let sign = if retracted { '-' } else { '+' };
        format!("{} {sign}{previous_status}>{status}@{}", seconds(at), seconds(changed_at))
    };
    model(rows, &RULES).feed(at(now), Span::from_secs(dwell)).into_iter().map(describe).collect()
}

#[test]
fn a_change_settles_in_silence_and_a_late_row_takes_it_back() {
    let rows = [row("1", 0, 0, "ON"), row("2", 300, 300, "FAULT"), row("3", 305, 800, "ON")];
    assert_eq!(feed(&rows, 120, 900), ["120 +>ON@0", "420 +ON>FAULT@300", "800 -ON>FAULT@300"]);
    assert_eq!(feed(&rows, 120, 419), ["120 +>ON@0"]);
}

#[test]
fn a_row_that_arrives_as_the_dwell_ends_comes_first() {
    let rows = [row("1", 0, 0, "ON"), row("2", 300, 300, "FAULT"), row("3", 419, 420, "ON")];
    assert_eq!(feed(&rows, 120, 900), ["120 +>ON@0"]);
}

#[test]
fn a_new_previous_status_is_a_retraction_and_a_settlement() {
    let rows = [row("1", 0, 0, "ON"), row("2", 600, 600, "OFF"), row("3", 300, 800, "IDLE")];
    let late = ["800 -ON>OFF@600", "800 +ON>IDLE@300", "800 +IDLE>OFF@600"];
    assert_eq!(feed(&rows, 120, 900)[2..], late);
}

#[test]
fn a_slow_clock_settles_at_once_and_a_fast_one_late() {
    assert_eq!(feed(&[row("1", 0, 500, "ON")], 120, 900), ["500 +>ON@0"]);
    assert_eq!(feed(&[row("1", 200, 0, "ON")], 0, 900), ["200 +>ON@200"]);
}

/// Asks the query afresh at every second, of the rows delivered by then.
#[test]
fn the_feed_is_how_the_query_differs_from_one_instant_to_the_next() {
    let ids: Vec<_> = (0..14).map(|id| id.to_string()).collect();
    for seed in 0..500 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (dwell, mut arrival) = (Span::from_secs(random.random_range(0..5)), 0);
        let mut rows = Vec::new();
        for id in &ids {
            arrival += random.random_range(0..3);
            let status = ["A", "B", "C", ""][random.random_range(0..4)];
            rows.push(row(id, (arrival + random.random_range(-8..4)) & !1, arrival, status));
        }
        let delivered = |now| rows.partition_point(|row| row.arrival <= Some(at(now)));
        let models: Vec<_> = (0..40).map(|now| model(&rows[..delivered(now)], &RULES)).collect();
        let (mut expected, mut before) = (Vec::new(), Vec::new());
        for (now, model) in (0..).map(at).zip(&models) {
            let mut answer = model.changes(now, dwell, None);
            answer.sort();
            let mut new = answer.clone();
            before.retain(|old| {
                new.iter().position(|row| row == old).map(|i| new.remove(i)).is_none()
            });
            for (retracted, rows) in [(true, before), (false, new)] {
                let message = |change| FeedMessage { at: now, retracted, change };
                expected.extend(rows.into_iter().map(message));
            }
            before = answer;
        }
        assert_eq!(model(&rows, &RULES).feed(at(39), dwell), expected, "seed {seed}");
    }
}
