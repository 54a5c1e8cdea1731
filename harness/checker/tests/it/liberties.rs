//! What a liberty explains is counted under its name, and everything else still fails.

use dwellbench_checker::Layer::{Changes, Current, Dedup, Rollup, Transitions};
use dwellbench_checker::{
    Answers, Checker, Conformance, DeviceModel, Layer, Liberties, Liberty, Question,
};
use dwellbench_proto::{FleetTime, Pipeline, Row, Span};
use dwellbench_simulator::{Fleet, History};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::support::{RULES, answers, compare, failed_layers, model, question, row};

const NONE: Liberties = Liberties {
    ties: false,
    open_end: false,
    lookback_edge: None,
    longer_lookback: false,
    any_copy: false,
    watermark: None,
};
const TIES: Liberties = Liberties { ties: true, ..NONE };
const WATERMARK: Liberties = Liberties { watermark: Some(Span::from_mins(10)), ..NONE };

/// Judges a target that was sent `sent`, and answers as if it had been sent `used`.
fn judge(sent: &[Row<'_>], used: &[Row<'_>], liberties: Liberties, now: i64) -> Conformance {
    let found = Answers { fates: None, feed: None, ..answers(used, question(now)) };
    compare(&model(sent, &RULES).allowing(liberties, Span::ZERO), question(now), &found)
}

fn excused(conformance: &Conformance) -> Vec<(Layer, Liberty, u64)> {
    let layers = conformance.layers.iter();
    let each = layers.flat_map(|(layer, tally)| {
        tally.excused.iter().map(|(liberty, excused)| (*layer, *liberty, excused.differences))
    });
    each.collect()
}

#[test]
fn another_order_of_ties_is_a_fault_only_if_it_was_not_declared() {
    let sent = [row("1", 0, 0, "ON"), row("2", 300, 300, "IDLE"), row("3", 300, 301, "OFF")];
    let used = [sent[0], sent[2], sent[1]];
    assert_eq!(failed_layers(&judge(&sent, &used, WATERMARK, 900)), [Current, Changes]);
    let conformance = judge(&sent, &used, TIES, 900);
    assert_eq!(failed_layers(&conformance), []);
    assert_eq!(excused(&conformance), [(Current, Liberty::Ties, 1), (Changes, Liberty::Ties, 1)]);
}

#[test]
fn a_watermark_excuses_a_late_row_and_not_a_punctual_one_of_the_same_device() {
    let sent = [
        row("1", 0, 0, "ON"),
        row("3", 600, 600, "ON"),
        row("2", 300, 901, "FAULT"),
        row("4", 1200, 1200, "IDLE"),
        row("5", 1500, 1500, "OFF"),
        row("6", 1800, 1800, "OFF"),
    ];
    let without = |ids: &[&str]| -> Vec<_> {
        sent.into_iter().filter(|row| !ids.contains(&row.event_id)).collect()
    };
    let late = judge(&sent, &without(&["2"]), WATERMARK, 2000);
    assert_eq!(failed_layers(&late), []);
    let named = [(Rollup, 1), (Changes, 2), (Transitions, 1)];
    assert_eq!(excused(&late), named.map(|(layer, count)| (layer, Liberty::Watermark, count)));

    let both = judge(&sent, &without(&["2", "5"]), WATERMARK, 2000);
    assert_eq!(excused(&both), excused(&late));
    assert_eq!([Rollup, Changes].map(|layer| both.layers[&layer].differences), [1, 2]);

    let longer = Liberties { watermark: Some(Span::from_secs(601)), ..NONE };
    let in_time = judge(&sent, &without(&["2"]), longer, 2000);
    assert_eq!(failed_layers(&in_time), [Rollup, Changes, Transitions]);
}

#[test]
fn an_open_end_excuses_only_a_change_that_no_reading_confirms() {
    let open_end = Liberties { open_end: true, ..NONE };
    for (last, differences) in [(419, 0), (420, 1)] {
        let sent = [row("1", 0, 0, "ON"), row("2", 300, 300, "OFF"), row("3", last, last, "OFF")];
        let changes = &judge(&sent, &sent[..1], open_end, 900).layers[&Changes];
        assert_eq!(changes.differences, differences);
        assert_eq!(changes.excused_differences(), 1 - differences);
    }
}

#[test]
fn a_longer_lookback_may_drop_a_late_copy_and_not_keep_an_early_one() {
    let longer = Liberties { longer_lookback: true, ..NONE };
    let late = [row("1", 0, 0, "ON"), row("1", 0, 7 * 3600, "ON")];
    assert_eq!(failed_layers(&judge(&late, &late[..1], longer, 30_000)), []);
    assert_eq!(failed_layers(&judge(&late, &late[..1], TIES, 30_000)), [Rollup]);
    let (early, kept) = ([late[0], row("1", 0, 60, "ON")], [late[0], row("2", 0, 60, "ON")]);
    assert_eq!(failed_layers(&judge(&early, &kept, longer, 30_000)), [Rollup]);
}

#[test]
fn a_copy_may_leak_at_the_edge_of_the_lookback_and_not_before() {
    let edge = Liberties { lookback_edge: Some(Span::ZERO), ..NONE };
    let shorter = Pipeline { lookback: Span::from_hours(5), ..Pipeline::default() };
    for (gap, failed, count) in [(6 * 3600, vec![], 2), (6 * 3600 - 1, vec![Dedup, Rollup], 0)] {
        let (sent, asked) = ([row("1", 0, 0, "ON"), row("1", 0, gap, "ON")], question(30_000));
        let mut found = Answers::default();
        found.add_modelled(&model(&sent, &shorter), asked);
        let judged = compare(&model(&sent, &RULES).allowing(edge, Span::ZERO), asked, &found);
        assert_eq!((failed_layers(&judged), excused(&judged).len()), (failed, count));
    }
}

#[test]
fn a_restamped_copy_may_win_where_any_copy_may() {
    let sent = [row("1", 0, 0, "ON"), row("2", 300, 300, "OFF"), row("2", 400, 400, "OFF")];
    let used = [sent[0], sent[2]];
    assert_eq!(failed_layers(&judge(&sent, &used, TIES, 900)), [Current, Rollup, Changes]);
    let conformance = judge(&sent, &used, Liberties { any_copy: true, ..TIES }, 900);
    assert_eq!(failed_layers(&conformance), []);
    assert!(excused(&conformance).iter().all(|(_, liberty, _)| *liberty == Liberty::AnyCopy));
}

#[test]
fn a_fleet_passes_with_the_watermark_that_its_target_has_and_fails_with_a_longer_one() {
    let fleet = toml::from_str("devices = 20\nduration = '3h'").unwrap();
    let noise = "flaps = {}\nresends = {}\nstorms = { lasts = '1h' }\n\
                 clocks = { unsynchronised = 1, max_ahead = '4m' }";
    let fleet = Fleet::new(&fleet, &[], &toml::from_str(noise).unwrap()).unwrap();
    let (pipeline, now) = (Pipeline::default(), fleet.end());
    let mut histories: Vec<_> = (0..20).map(|_| History::default()).collect();
    (0..).zip(&mut histories).for_each(|(index, history)| fleet.history(index, history));
    let mut rows: Vec<_> = histories.iter().flat_map(History::rows).collect();
    rows.sort_by_key(|row| row.arrival);
    let mut newest = FleetTime::MIN;
    rows.retain(|row| {
        newest = newest.max(row.timestamp.unwrap());
        row.timestamp >= Some(newest - Span::from_mins(10))
    });
    let mut found = Answers::default();
    for device in histories.iter().map(History::device_id) {
        let own = rows.iter().copied().filter(|row| row.device_id == device);
        let asked = Question { device, now, ..question(0) };
        found.add_modelled(&DeviceModel::new(own, &pipeline, now), asked);
    }
    let found = Answers { fates: None, feed: None, ..found };
    let [own, longer] = [10, 30].map(|minutes| {
        let liberties = Liberties { watermark: Some(Span::from_mins(minutes)), ..NONE };
        let checker = Checker::new(&fleet, &pipeline, Span::from_mins(15)).allowing(liberties);
        checker.check(0..20, &found).conformance
    });
    assert_eq!(failed_layers(&own), []);
    // Each device loses the bins of about 50 of the storm's 60 minutes.
    assert!((20 * 45..20 * 58).contains(&own.layers[&Rollup].excused_differences()));
    assert!(failed_layers(&longer).contains(&Rollup));
}

/// Holds the search against trying every subset of the late rows in every order.
#[test]
fn changes_are_excused_exactly_if_some_choice_gives_them() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut verdicts = [0; 2];
    for round in 0..1500 {
        let mut stream = || {
            let mut rows = ["1", "2", "3", "4", "5"].map(|id| {
                let (timestamp, late) = (rng.random_range(0..5) * 100, rng.random_bool(0.3));
                let arrival = if late { 2000 } else { timestamp };
                row(id, timestamp, arrival, ["A", "B", "C"][rng.random_range(0..3)])
            });
            rows.sort_by_key(|row| row.arrival);
            rows
        };
        let (sent, other) = (stream(), stream());
        let mut used = sent.to_vec();
        used[0].status = other[0].status;
        used.shuffle(&mut rng);
        used.truncate(rng.random_range(4..6));
        let asked = Question { dwell: Span::from_secs([0, 50, 150][round % 3]), ..question(2000) };
        let found = Answers { changes: answers(&used, asked).changes, ..Answers::default() };

        let possible = some_order(&mut Vec::new(), &sent, &|rows| {
            let has = |sent: &Row<'_>| rows.contains(sent) || sent.arrival != sent.timestamp;
            sent.iter().all(has) && answers(rows, asked).changes == found.changes
        });
        let liberties = Liberties { ties: true, ..WATERMARK };
        let judged = compare(&model(&sent, &RULES).allowing(liberties, Span::ZERO), asked, &found);
        assert_eq!(failed_layers(&judged).is_empty(), possible, "{asked:?} {sent:#?} {found:#?}");
        verdicts[usize::from(possible)] += u32::from(excused(&judged).is_empty() != possible);
    }
    assert!(verdicts.iter().all(|count| *count > 100), "{verdicts:?}");
}

/// Whether some of the `rest`, in some reading order after those `chosen`, are as `wanted`.
fn some_order<'a>(
    chosen: &mut Vec<Row<'a>>,
    rest: &[Row<'a>],
    wanted: &dyn Fn(&[Row<'a>]) -> bool,
) -> bool {
    wanted(chosen)
        || rest.iter().any(|next| {
            let may_follow = |row: &&Row<'_>| *row != next && row.timestamp >= next.timestamp;
            let rest: Vec<_> = rest.iter().filter(may_follow).copied().collect();
            chosen.push(*next);
            let found = some_order(chosen, &rest, wanted);
            chosen.pop();
            found
        })
}
