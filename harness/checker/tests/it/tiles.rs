//! Answers that were given during a load, right and wrong.

use dwellbench_checker::{Answers, DeviceModel, Question, TileAnswer, TileChecker, Verdict};
use dwellbench_proto::{Batching, FleetTime, Materialization, MaxAge, Pipeline, Span, pb};
use dwellbench_simulator::{Fleet, FleetSettings, History, Noise};

use crate::support::question;

/// Judges a read of the current state at minute 30. It claims the rows through the minute
/// `claimed`, has those through `shown`, and is then `spoilt`.
fn judge(reads: MaxAge, claimed: i64, shown: i64, spoil: fn(&mut TileAnswer)) -> Verdict {
    let settings = FleetSettings { devices: 1, ..FleetSettings::default() };
    let fleet = &Fleet::new(&settings, &[], &Noise::default()).expect("sound settings");
    let pipeline = &Pipeline {
        batching: Some(Batching { time: Span::from_mins(2), ..Batching::default() }),
        materialization: Some(Materialization { every: Span::from_mins(10), reads }),
        ..Pipeline::default()
    };
    let minute = |minute| fleet.start() + Span::from_mins(minute);
    let mut history = History::default();
    fleet.history(0, &mut history);
    let rows = history.rows().filter(|row| row.arrival <= Some(minute(shown)));
    let model = DeviceModel::new(rows, pipeline, FleetTime::MAX);
    let mut answers = Answers::default();
    answers.add_modelled(&model, Question { device: history.device_id(), ..question(0) });
    let current = answers.current.expect("it is answered");
    let [now_us, through_us, greatest_clock_us] = [30, claimed, 32].map(|at| Some(minute(at).0));
    let source = Some(pb::ReadSource { now_us, through_us, greatest_clock_us, slow_path: false });
    let page = pb::TilePage { current, source, ..pb::TilePage::default() };
    let mut answer =
        TileAnswer { tile: pb::Tile::Current, reads, acked: minute(30), devices: vec![0], page };
    spoil(&mut answer);
    TileChecker { fleet, pipeline, table: &[], changes_window: Span::ZERO }.check(&answer).verdict()
}

#[test]
fn an_answer_has_the_rows_that_it_claims_and_none_that_were_not_sent() {
    let verdicts = [27, 29, 32, 34].map(|shown| judge(MaxAge::FRESH, 29, shown, |_| ()));
    assert_eq!(verdicts, [Verdict::Fail, Verdict::Pass, Verdict::Pass, Verdict::Fail]);
}

#[test]
fn an_answer_is_no_staler_than_its_way_of_reading_allows() {
    let ways = [(MaxAge::FRESH, 28), (MaxAge(Span::from_mins(3)), 25), (MaxAge::MATERIALIZED, 18)];
    for (reads, oldest) in ways {
        assert_eq!(judge(reads, oldest, oldest, |_| ()), Verdict::Pass, "{reads}");
        assert_eq!(judge(reads, oldest - 1, oldest - 1, |_| ()), Verdict::Fail, "{reads}");
    }
}

#[test]
fn a_wrong_missing_or_made_up_row_fails() {
    let faults: [fn(&mut TileAnswer); 4] = [
        |answer| answer.page.current[0].status.push('!'),
        |answer| answer.page.current.clear(),
        |answer| answer.page.current.push(pb::CurrentState::default()),
        |answer| answer.acked.0 += 1,
    ];
    for spoil in faults {
        assert_eq!(judge(MaxAge::FRESH, 30, 30, spoil), Verdict::Fail);
    }
}
