//! Fidelity on lives that are short enough to score by hand.

use dwellbench_checker::{
    Change, Episode, Fidelity, Life, Outcome, RowTruth, Score, Spread, Truth,
};
use dwellbench_proto::{Pipeline, Row, Span};
use serde_json::json;

use crate::support::{DEVICE, at, model, row};

/// A run that ends at 4000, with a score margin of 1000.
struct Device {
    episodes: Vec<(i64, &'static str)>,
    /// Each with its true time.
    rows: Vec<(i64, Row<'static>)>,
}

impl Device {
    fn life(&self) -> Life<'static> {
        let truth = |&(read_at, row): &(i64, Row<'_>)| {
            let (_, status) =
                self.episodes.iter().rfind(|(start, _)| *start <= read_at).expect("an episode");
            RowTruth { true_time: at(read_at), misreported: row.status != *status }
        };
        let episode = |&(start, status)| Episode { start: at(start), status };
        Life {
            episodes: self.episodes.iter().map(episode).collect(),
            rows: self.rows.iter().map(truth).collect(),
        }
    }

    fn with_truth<T>(
        &self,
        pipeline: &Pipeline,
        look: impl FnOnce(&Truth<'_>, &Score<'_>) -> T,
    ) -> T {
        let rows: Vec<_> = self.rows.iter().map(|(_, row)| *row).collect();
        let (model, dwell) = (model(&rows, pipeline), pipeline.min_dwell);
        let truth = Truth::new(&model, self.life(), at(3000));
        let (changes, feed) = (model.changes(at(4000), dwell, None), model.feed(at(4000), dwell));
        look(&truth, &truth.scorer_as_modelled().score(dwell, &changes, Some(&feed)))
    }

    fn scored<T>(&self, dwell: i64, look: impl FnOnce(&Score<'_>) -> T) -> T {
        let pipeline = Pipeline { min_dwell: Span::from_secs(dwell), ..Pipeline::default() };
        self.with_truth(&pipeline, |_, score| look(score))
    }

    fn fidelity(&self, dwell: i64) -> Fidelity {
        self.scored(dwell, fidelity)
    }
}

fn fidelity(score: &Score<'_>) -> Fidelity {
    let mut fidelity = Fidelity::default();
    fidelity.add(DEVICE, "pumps", score);
    fidelity
}

fn punctual(id: &'static str, time: i64, status: &'static str) -> (i64, Row<'static>) {
    (time, row(id, time, time, status))
}

/// Has every outcome, a false change and a phantom one.
fn eventful() -> Device {
    let episodes = vec![
        (0, "ON"),
        (500, "OFF"),
        (1000, "FAULT"),
        (1050, "OFF"),
        (1500, "IDLE"),
        (1510, "ON"),
        (3001, "OFF"),
    ];
    let rows = vec![
        punctual("1", 10, "ON"),
        punctual("2", 520, "OFF"),
        punctual("3", 1010, "FAULT"),
        punctual("4", 1060, "OFF"),
        punctual("5", 1540, "ON"),
        // A flap that outlasts the dwell.
        punctual("6", 2000, "FAULT"),
        punctual("7", 2200, "ON"),
        // A flap whose end comes late.
        punctual("8", 2500, "IDLE"),
        (2510, row("9", 2510, 2700, "ON")),
        // Too recent to be false.
        punctual("10", 3100, "FAULT"),
    ];
    Device { episodes, rows }
}

#[test]
fn every_episode_but_the_first_and_the_too_recent_has_one_outcome() {
    use Outcome::{Absorbed, Missed, True, Unseen};
    let outcomes: Vec<_> =
        eventful().scored(120, |score| score.episodes.iter().map(|e| e.outcome).collect());
    let judged = [True, Missed, Absorbed, Unseen, True].map(Some);
    assert_eq!(outcomes, [&[None], &judged[..], &[None]].concat());
}

#[test]
fn the_figures_are_written_under_their_names() {
    let written = serde_json::to_value(eventful().fidelity(120)).unwrap();
    // Wrong from 500 to 520, 1000 to 1050, 1500 to 1540 and 2000 to 2200.
    let expected = json!({
        "leaked_duplicates": 0, "lost_readings": 0, "true_changes": 2, "absorbed_changes": 1,
        "unseen_changes": 1, "missed_changes": 1, "false_changes": 1, "phantom_changes": 1,
        "retractions": 1, "miss_rate": 0.5, "time_wrong": 310.0 / 3000.0,
        "time_blank": 10.0 / 3000.0, "device_days": 3000.0 / 86400.0,
    });
    for (name, figure) in expected.as_object().unwrap() {
        assert_eq!(&written[name], figure, "{name}");
        assert_eq!(&written["by_group"]["pumps"][name], figure, "{name}");
    }
    assert_eq!(written["timing_error"]["max_s"], 30.0);
    assert_eq!(written["detection_delay"]["max_s"], 150.0);
    assert_eq!(written["detection_delay"]["p95_s"], json!(null));
}

#[test]
fn a_row_counts_under_its_own_status_and_an_episode_under_the_true_one() {
    let by_status = eventful().fidelity(120).fleet.by_status;
    let (fault, idle) = (&by_status["FAULT"], &by_status["IDLE"]);
    assert_eq!((fault.false_changes, fault.missed_changes, fault.time_wrong()), (1, 1, Some(1.0)));
    assert_eq!(
        (idle.phantom_changes, idle.retractions, idle.unseen_changes),
        (Some(1), Some(1), 1)
    );
    assert_eq!(by_status["OFF"].detection_delay.max(), Some(Span::from_secs(140)));
}

#[test]
fn the_worst_false_change_and_the_worst_miss_are_the_longest() {
    let mut fidelity = eventful().fidelity(120);
    fidelity.merge(eventful().fidelity(0));
    let worst = [fidelity.worst_false_change, fidelity.worst_miss].map(Option::unwrap);
    let expected =
        [(2000, 200), (1000, 50)].map(|(start, length)| (at(start), Span::from_secs(length)));
    assert_eq!(worst.map(|example| (example.at, example.length)), expected);
}

#[test]
fn the_worst_flapper_has_no_change_and_the_most_transitions() {
    let flapper = |flaps: usize| {
        let times = [100, 110, 500, 510, 900, 910].into_iter().take(2 * flaps);
        let rows = ["b", "c", "d", "e", "f", "g"].into_iter().zip(times);
        let rows = rows.zip(["FAULT", "RUNNING"].into_iter().cycle());
        let rows = rows.map(|((id, time), status)| punctual(id, time, status));
        let first = punctual("a", 0, "RUNNING");
        Device { episodes: vec![(0, "RUNNING")], rows: [first].into_iter().chain(rows).collect() }
    };
    let mut fleet = Fidelity::default();
    for (id, flaps, dwell) in [("calm", 0, 60), ("twice", 2, 60), ("once", 1, 60), ("shown", 3, 5)]
    {
        flapper(flaps).scored(dwell, |score| fleet.add(id, "pumps", score));
    }
    assert_eq!(fleet.worst_flapper, Some((4, "twice".to_owned())));
    assert_eq!(fleet.most_flaps, fleet.worst_flapper);

    let mut changing = flapper(3);
    changing.rows.push(punctual("h", 2000, "IDLE"));
    fleet.merge(changing.fidelity(60));
    assert_eq!(fleet.worst_flapper, Some((4, "twice".to_owned())));
    assert_eq!(fleet.most_flaps, Some((6, DEVICE.to_owned())));
    assert_eq!(flapper(0).fidelity(60).worst_flapper, None);
}

#[test]
fn fidelity_merges_in_any_order_and_survives_json() {
    let [mut one, mut other] = [0, 120].map(|dwell| eventful().fidelity(dwell));
    one.merge(eventful().fidelity(120));
    other.merge(eventful().fidelity(0));
    assert_eq!(one, other);
    assert_eq!((one.fleet.devices, one.fleet.figures.false_changes), (2, 3));
    assert_eq!(
        serde_json::from_str::<Fidelity>(&serde_json::to_string(&one).unwrap()).unwrap(),
        one
    );
}

#[test]
fn a_device_without_rows_has_only_unseen_changes() {
    let figures = Device { rows: vec![], ..eventful() }.fidelity(120).fleet.figures;
    assert_eq!((figures.unseen_changes, figures.miss_rate()), (5, Some(1.0)));
    assert_eq!((figures.time_wrong(), figures.time_blank()), (None, Some(1.0)));
}

#[test]
fn a_late_resend_leaks_and_a_reused_id_loses_a_reading() {
    let resend = |arrival| (0, row("1", 0, arrival, "ON"));
    let rows = vec![resend(0), resend(50), punctual("1", 60, "ON"), resend(101), resend(202)];
    let pipeline = Pipeline { lookback: Span::from_secs(100), ..Pipeline::default() };
    Device { episodes: vec![(0, "ON")], rows }.with_truth(&pipeline, |truth, score| {
        let faults = |score: &Score<'_>| {
            let figures = fidelity(score).fleet.figures;
            (figures.leaked_duplicates, figures.lost_readings, figures.retractions)
        };
        assert_eq!(faults(score), (2, 1, Some(0)));
        assert_eq!(faults(&truth.scorer(|_| true).score(Span::ZERO, &[], None)), (3, 0, None));
        assert!(truth.resend_gaps().eq([50, 101, 202].map(Span::from_secs)));
    });
}

#[test]
fn a_stuck_clock_does_not_confuse_which_row_began_a_result() {
    let stuck = |id, read_at, status| (read_at, row(id, 0, read_at, status));
    let rows = vec![
        stuck("1", 200, "ON"),
        stuck("2", 400, "OFF"),
        stuck("3", 600, "ON"),
        stuck("4", 800, "OFF"),
        stuck("5", 900, "OFF"),
    ];
    let device = Device { episodes: vec![(0, "ON"), (700, "OFF")], rows };
    let begun_by = |score: &Score<'_>| score.rows.iter().map(|row| row.row).collect::<Vec<_>>();
    assert_eq!(
        (device.scored(0, begun_by), device.scored(120, begun_by)),
        (vec![0, 1, 2, 3], vec![3])
    );
    for (dwell, false_changes, phantoms) in [(0, 1, 0), (120, 0, 1)] {
        let figures = device.fidelity(dwell).fleet.figures;
        assert_eq!(
            (figures.false_changes, figures.phantom_changes),
            (false_changes, Some(phantoms))
        );
        assert_eq!(figures.detection_delay.max(), Some(Span::from_secs(100)));
        assert_eq!(figures.timing_error.max(), Some(Span::from_secs(700)));
    }
}

#[test]
fn a_result_row_that_no_row_began_is_set_aside() {
    let invented = [Change { changed_at: at(11), previous_status: "", status: "ON" }];
    eventful().with_truth(&Pipeline::default(), |truth, _| {
        let scorer = truth.scorer_as_modelled();
        let score = scorer.score(Span::ZERO, &invented, None);
        assert_eq!((score.rows, score.unresolved_changes), (vec![], invented.to_vec()));
    });
}

#[test]
fn a_percentile_is_withheld_until_a_sample_lies_beyond_it() {
    let mut spread = Spread::default();
    (1..100).for_each(|micros| spread.record(Span::from_micros(micros)));
    assert_eq!(spread.quantile(0.99), None);
    spread.record(Span::UNLIMITED);
    assert_eq!(spread.quantile(0.99), Some(Span::from_micros(99)));
    assert_eq!(
        serde_json::from_value::<Spread>(serde_json::to_value(&spread).unwrap()).unwrap(),
        spread
    );
}
