//! The model at the edges of the rules. The ordinary cases are in `harness/tests/cases.toml`.

use dwellbench_proto::{Fate, FleetTime, Pipeline, Row, Span};

use crate::support::{RULES, at, model, row};

#[test]
fn an_arrival_is_raised_to_the_latest_of_its_device() {
    let malformed = Row { timestamp: None, ..row("1", 0, 1000, "OK") };
    let model = model(&[malformed, row("2", 1300, 0, "OK")], &RULES);
    assert_eq!(model.fates(), [Fate::Malformed, Fate::Kept]);
}

#[test]
fn a_row_without_a_device_id_raises_no_arrival_and_is_counted_apart() {
    let nameless = Row { device_id: "", ..row("1", 0, 1000, "OK") };
    let model = model(&[nameless, row("2", 1300, 0, "OK")], &RULES);
    assert_eq!(model.fates(), [Fate::Malformed, Fate::Quarantined]);
    assert_eq!((model.counts().rows(), model.rows_without_device()), (1, 1));
}

#[test]
fn names_in_the_settings_match_whatever_their_case_and_padding() {
    let pipeline = Pipeline {
        ignored_statuses: vec![" straße ".into()],
        alarm_kinds: vec!["\u{a0}ALERT".into()],
        ..Pipeline::default()
    };
    let alert = Row { kind: "Alert\u{2003}", ..row("2", 0, 0, "OK") };
    let model = model(&[row("1", 0, 0, "Strasse"), alert, row("3", 0, 0, "HEARTBEAT")], &pipeline);
    assert_eq!(model.fates(), [Fate::Ignored, Fate::Alarm, Fate::Kept]);
}

#[test]
fn the_mean_of_huge_values_is_finite_and_one_too_huge_to_round_is_missing() {
    let ids: Vec<_> = (0..100).map(|id| id.to_string()).collect();
    let mut rows: Vec<_> =
        ids.iter().map(|id| Row { value: Some(1e307), ..row(id, 0, 0, "") }).collect();
    rows[0].value = Some(f64::MAX);
    let bin = model(&rows, &RULES).rollup()[0];
    assert_eq!(bin.count, 99);
    assert!((bin.mean / 1e307 - 1.0).abs() < 1e-12);
}

#[test]
fn the_earliest_timestamp_has_a_bin_and_is_outside_every_window_but_none() {
    let earliest = Row { timestamp: Some(FleetTime(i64::MIN + 1)), ..row("1", 0, 0, "OK") };
    let model = model(&[earliest], &RULES);
    assert_eq!(model.rollup()[0].start, FleetTime::MIN);
    assert_eq!(model.changes(FleetTime::MAX, Span::ZERO, None).len(), 1);
    assert_eq!(model.changes(at(0), Span::ZERO, Some(Span::from_hours(1 << 30))), []);
}
