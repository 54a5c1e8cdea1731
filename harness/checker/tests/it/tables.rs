//! The checks of the tables and of a folded feed find what is wrong, and nothing else.

use dwellbench_checker::{Layer, Listing, TableChecker, Tally, Verdict};
use dwellbench_proto::{BatchBuilder, Fate, Pipeline, Row, Span, TableRows, pb};
use dwellbench_simulator::{Fleet, FleetSettings, History, Noise};

use crate::support::failed_layers;

type Listed<'a> = Vec<(Row<'a>, Fate)>;

/// Without noise, raw has every row of a device as kept, and the side tables are empty.
fn failures(table: &str, spoil: impl Fn(&mut Listed<'_>)) -> Vec<Layer> {
    let settings =
        FleetSettings { devices: 2, duration: Span::from_mins(10), ..Default::default() };
    let fleet = Fleet::new(&settings, &[], &Noise::default()).expect("a fleet");
    let (pipeline, mut history) = (Pipeline::default(), History::default());
    fleet.history(0, &mut history);
    let mut listed =
        history.rows().filter(|_| table == "raw").map(|row| (row, Fate::Kept)).collect();
    spoil(&mut listed);

    let mut batch = BatchBuilder::default();
    let fates = listed.iter().inspect(|(row, _)| batch.push(row)).map(|(_, fate)| *fate).collect();
    let mut listings = Listing::of_each_table(&pipeline, true, fleet.end());
    listings.retain(|listing| listing.table() == table);
    listings[0].add(&TableRows { batch: batch.finish(), fates, ..TableRows::default() });
    let checker = TableChecker { fleet: &fleet, pipeline: &pipeline, listings: &listings };
    failed_layers(&checker.conclude(&(0..1), vec![checker.check(0..1)]))
}

#[test]
fn a_table_fails_for_any_row_that_is_lost_added_moved_or_altered() {
    assert_eq!(failures("raw", |_| {}), []);
    let faults: [fn(&mut Listed<'_>); 7] = [
        |rows| rows.truncate(rows.len() - 1),
        |rows| rows.push(rows[0]),
        |rows| rows.swap(0, 1),
        |rows| rows[2].1 = Fate::Duplicate,
        |rows| rows[2].0.status = "running",
        |rows| rows.push((Row { device_id: "stranger", ..rows[0].0 }, Fate::Kept)),
        |rows| rows.push((Row::default(), Fate::Malformed)),
    ];
    for (number, fault) in faults.into_iter().enumerate() {
        assert_eq!(failures("raw", fault), [Layer::Raw], "fault {number}");
    }
    assert_eq!(failures("errors", |_| {}), []);
    let stray = |rows: &mut Listed<'_>| rows.push((Row::default(), Fate::Malformed));
    assert_eq!(failures("errors", stray), [Layer::Tables]);
}

#[test]
fn a_feed_that_started_over_must_fold_to_the_changes() {
    let change = |at: i64| pb::Change { changed_at_us: at.abs(), ..pb::Change::default() };
    // A negative time stands for a retraction.
    let verdict = |feed: &[i64], may_expire| {
        let message =
            |&at| pb::FeedMessage { retracted: at < 0, at_us: 0, change: Some(change(at)) };
        let messages: Vec<_> = feed.iter().map(message).collect();
        Tally::of_folded_feed(&messages, &[change(2), change(4)], 1, may_expire).verdict()
    };
    assert_eq!(verdict(&[4, 3, 2, -3], false), Verdict::Pass);
    assert_eq!(verdict(&[1, 2, 4], true), Verdict::Pass);
    assert_eq!(verdict(&[2, 4, 5], true), Verdict::Fail);
    for wrong in [&[2][..], &[1, 2, 4], &[2, 4, -3], &[2, 4, 4]] {
        assert_eq!(verdict(wrong, false), Verdict::Fail, "{wrong:?}");
    }
}
