//! With a finite retention, only what it guarantees is compared.

use dwellbench_checker::Layer::{Changes, Feed, Rollup, Transitions};
use dwellbench_checker::{Answers, Layer, Verdict};
use dwellbench_proto::{Pipeline, Retention, Row, Span, pb};

use crate::support::{answers, compare, failed_layers, model, question, row};

fn pipeline() -> Pipeline {
    Pipeline { retention: Retention::of(Span::from_secs(1000)), ..Pipeline::default() }
}

/// At 1610, the first three have expired.
fn rows() -> [Row<'static>; 6] {
    [
        row("1", 0, 0, "A"),
        row("2", 300, 300, "B"),
        row("3", 610, 610, "B"),
        row("4", 620, 620, "B"),
        row("5", 900, 900, "C"),
        row("6", 1200, 1200, "D"),
    ]
}

fn failed(now: i64, expire: impl FnOnce(&mut Answers)) -> Vec<Layer> {
    let mut answers = answers(&rows(), question(now));
    expire(&mut answers);
    failed_layers(&compare(&model(&rows(), &pipeline()), question(now), &answers))
}

#[test]
fn a_bin_with_an_expired_row_may_be_absent_or_partial_but_not_wrong() {
    let without =
        |count| failed(1610, |answers| drop(answers.rollup.as_mut().unwrap().drain(..count)));
    assert_eq!((without(3), without(4)), (vec![], vec![Rollup]));
    let partial = |value| {
        failed(1610, |answers| {
            let bin = &mut answers.rollup.as_mut().unwrap()[2];
            *bin = pb::Bin { count: 1, mean: value, min: value, max: value, ..bin.clone() };
        })
    };
    assert_eq!((partial(620.0), partial(621.0)), (vec![], vec![Rollup]));
}

#[test]
fn changes_may_lose_only_their_expired_beginning_and_never_the_last() {
    let without =
        |now, range| failed(now, |answers| drop(answers.changes.as_mut().unwrap().drain(range)));
    assert_eq!(without(1610, 0..2), []);
    assert_eq!(without(1610, 0..3), [Changes]);
    assert_eq!(without(1610, 1..2), [Changes]);
    assert_eq!(without(9000, 0..3), []);
    assert_eq!(without(9000, 0..4), [Changes]);
}

#[test]
fn transitions_lie_between_the_retained_ones_and_all() {
    let with = |count| {
        failed(1610, |answers| answers.transitions.as_mut().unwrap()[0].transitions = count)
    };
    assert_eq!([0, 1, 3, 4].map(with), [vec![Transitions], vec![], vec![], vec![Transitions]]);
}

#[test]
fn a_row_later_than_the_retention_puts_its_device_beyond_the_guarantee() {
    let beyond = |arrival| {
        let rows = [row("1", 100, 100, "A"), row("2", 50, arrival, "B")];
        let conformance =
            compare(&model(&rows, &pipeline()), question(2000), &answers(&rows, question(2000)));
        (conformance.layers[&Feed].devices_beyond_retention, conformance.verdict())
    };
    assert_eq!(beyond(1099), (0, Verdict::Pass));
    assert_eq!(beyond(1100), (1, Verdict::Inconclusive));
}
