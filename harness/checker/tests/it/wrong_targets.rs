//! The checker fails each target that is wrong on purpose, in the layers that the fault reaches.

use dwellbench_checker::Layer::{Changes, Clean, Current, Dedup, Feed, Rollup, Transitions};
use dwellbench_checker::{Answers, Conformance, Layer, Question, Totals, Verdict};
use dwellbench_proto::{Fate, Row, pb};

use crate::support::{RULES, answers, at, compare, failed_layers, model, question, row};

const NOW: i64 = 2000;

/// With a flap, a resend, a change that is taken back, and a late last row.
fn rows() -> Vec<Row<'static>> {
    vec![
        row("1", 0, 0, "ON"),
        row("2", 300, 300, "FAULT"),
        row("3", 320, 320, "ON"),
        row("4", 600, 600, "IDLE"),
        row("3", 320, 610, "ON"),
        row("5", 1000, 1000, "OFF"),
        row("6", 610, 1500, "ON"),
    ]
}

fn judge(answers: &Answers) -> Conformance {
    compare(&model(&rows(), &RULES), question(NOW), answers)
}

/// Judges a right target after `spoil` has had its way with the answers.
fn spoilt(spoil: impl FnOnce(&mut Answers)) -> Conformance {
    let mut answers = answers(&rows(), question(NOW));
    spoil(&mut answers);
    judge(&answers)
}

fn first_difference(conformance: &Conformance, layer: Layer) -> String {
    conformance.layers[&layer].first_differences[0].to_string()
}

#[test]
fn a_right_target_passes() {
    let conformance = spoilt(|_| {});
    assert_eq!(conformance.verdict(), Verdict::Pass);
    assert_eq!(Layer::ALL.map(|layer| conformance.layers[&layer].rows), [7, 7, 1, 4, 2, 1, 6]);
}

#[test]
fn a_layer_that_is_not_answered_never_passes() {
    let conformance = spoilt(|answers| answers.feed = None);
    assert_eq!(conformance.layers[&Changes].verdict(), Verdict::Pass);
    assert_eq!(conformance.verdict(), Verdict::Inconclusive);
    assert_eq!(Conformance::default().verdict(), Verdict::Inconclusive);
}

#[test]
fn a_lost_row_fails() {
    let conformance = judge(&answers(&rows()[..6], question(NOW)));
    assert_eq!(failed_layers(&conformance), [Clean, Dedup, Rollup, Changes, Transitions, Feed]);
    let difference = "device \"pump\": expected 7 telemetry rows, found 6 telemetry rows";
    assert_eq!(first_difference(&conformance, Clean), difference);
}

#[test]
fn a_lost_row_and_a_doubled_one_do_not_cancel() {
    let strays = |conformance: &Conformance| conformance.strays().map(|n| (n.lost, n.unexpected));
    let mut conformance = judge(&answers(&rows()[..5], question(NOW)));
    assert_eq!(strays(&conformance), Some((2, 0)));
    conformance.merge(judge(&answers(&[&rows()[..], &rows()[6..]].concat(), question(NOW))));
    assert_eq!(strays(&conformance), Some((2, 1)));
    assert_eq!(strays(&spoilt(|answers| answers.fates = None)), None);
}

#[test]
fn dedup_per_batch_fails() {
    let mut rows = rows();
    rows[4].event_id = "3 in the next batch";
    assert_eq!(failed_layers(&judge(&answers(&rows, question(NOW)))), [Dedup, Rollup]);
}

#[test]
fn keeping_the_wrong_copy_fails() {
    let mut rows = rows();
    rows[2].arrival = Some(at(321));
    assert_eq!(failed_layers(&judge(&answers(&rows, question(NOW)))), [Dedup]);
}

#[test]
fn no_third_pass_fails() {
    let conformance = spoilt(|answers| {
        let changes = answers.changes.as_mut().unwrap();
        let (changed_at_us, previous_status) = (at(320).0, "ON".into());
        changes.insert(1, pb::Change { changed_at_us, previous_status, ..changes[0].clone() });
    });
    assert_eq!(failed_layers(&conformance), [Changes]);
    let difference = r#"device "pump": extra change "ON" to "ON" at 1970-01-01T00:05:20Z"#;
    assert_eq!(first_difference(&conformance, Changes), difference);
}

#[test]
fn current_state_by_arrival_fails() {
    let last_to_arrive = answers(&rows()[6..], question(NOW)).current;
    assert_eq!(failed_layers(&spoilt(|answers| answers.current = last_to_arrive)), [Current]);
}

#[test]
fn a_mean_may_be_off_in_its_last_digits_only() {
    let off_by =
        |error: f64| spoilt(|answers| answers.rollup.as_mut().unwrap()[1].mean *= 1.0 + error);
    assert_eq!(off_by(1e-10), off_by(0.0), "neither verdict nor digest sees it");
    for error in [1e-8, f64::NAN, f64::INFINITY] {
        assert_eq!(failed_layers(&off_by(error)), [Rollup]);
    }
}

#[test]
fn a_feed_that_is_late_silent_repetitive_or_out_of_order_fails() {
    let faults: [fn(&mut Vec<pb::FeedMessage>); 5] = [
        |feed| feed[0].at_us += 1,
        |feed| feed.retain(|message| !message.retracted),
        |feed| feed.insert(0, feed[0].clone()),
        |feed| feed.swap(4, 5),
        |feed| feed[0].change = None,
    ];
    for fault in faults {
        assert_eq!(failed_layers(&spoilt(|answers| fault(answers.feed.as_mut().unwrap()))), [Feed]);
    }
}

#[test]
fn the_retractions_of_one_instant_may_come_in_any_order() {
    assert_eq!(spoilt(|answers| answers.feed.as_mut().unwrap().swap(3, 4)), spoilt(|_| {}));
}

#[test]
fn a_device_that_does_not_exist_fails_every_layer() {
    let ghost = Question { device: "ghost", ..question(NOW) };
    let conformance = spoilt(|answers| answers.add_modelled(&model(&rows(), &RULES), ghost));
    assert_eq!(failed_layers(&conformance), Layer::ALL);
    assert_eq!(conformance.layers[&Feed].devices, 1);
}

#[test]
fn totals_show_what_no_query_by_device_does() {
    let right = Totals { counts: spoilt(|_| {}).counts, devices: 1, ..Totals::default() };
    let failed = |spoil: fn(&mut Totals)| {
        let (mut conformance, mut totals) = (spoilt(|_| {}), right);
        spoil(&mut totals);
        conformance.compare_totals(&totals);
        failed_layers(&conformance)
    };
    assert_eq!(failed(|_| {}), []);
    assert_eq!(failed(|totals| totals.devices += 1), [Clean]);
    assert_eq!(failed(|totals| totals.without_device[Fate::Malformed] += 1), [Clean]);
    assert_eq!(failed(|totals| totals.counts[Fate::Kept] += 1), [Clean, Dedup]);
}

#[test]
fn findings_merge_in_any_order_and_survive_json() {
    let silent = answers(&[], question(NOW));
    let parts = ["c", "a", "b"].map(|device| {
        compare(&model(&rows(), &RULES), Question { device, ..question(NOW) }, &silent)
    });
    let merged = |order: [usize; 3]| {
        let mut whole = Conformance::default();
        for part in order {
            whole.merge(parts[part].clone());
        }
        whole
    };
    let whole = merged([0, 1, 2]);
    assert_eq!(whole, merged([2, 1, 0]));
    let rollup = &whole.layers[&Rollup];
    let shown: Vec<_> =
        rollup.first_differences.iter().filter_map(|d| d.device.as_deref()).collect();
    assert_eq!((rollup.differences, shown), (12, vec!["a", "a", "a", "a", "b"]));
    let json = serde_json::to_string(&whole).unwrap();
    assert_eq!(serde_json::from_str::<Conformance>(&json).unwrap(), whole);
}
