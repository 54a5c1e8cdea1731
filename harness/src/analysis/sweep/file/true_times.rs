//! Works out when each row of a device was really read, which a file does not say.

use std::collections::{HashMap, VecDeque};

use dwellbench_checker::RowTruth;
use dwellbench_proto::{FleetTime, Row, Span};

use super::copies::originals;
use crate::analysis::evidence::TrueLife;
use crate::analysis::sweep::replay::{Replayer, Telemetry};

/// A reading cannot be taken later than this after its arrival, nor so long before the file begins.
/// If it seems to be, its clock was broken, and its arrival is the better time.
const LATEST: Span = Span::from_secs(1);
const EARLIEST: Span = Span::from_hours(30 * 24);
/// The quickest of the rows that arrive within this time of a row shows how its clock stands.
const NEIGHBOURHOOD: Span = Span::from_secs(30);

/// Returns the truth of each of the `rows`, which `replayer` has loaded. If they have arrivals,
/// those begin at `arrivals_from`. A row that is no telemetry plays no part in a score, and gets
/// the latest time.
pub fn row_truths(
    rows: &[Row<'_>],
    replayer: &Replayer,
    (life, numbers): (&TrueLife, &HashMap<&str, usize>),
    arrivals_from: Option<FleetTime>,
) -> Vec<RowTruth> {
    let (telemetry, originals) = (replayer.telemetry(), originals(rows, replayer.telemetry()));
    let status = |row: &Telemetry| numbers.get(replayer.status(row.status)).copied();
    let truths = |times: &[FleetTime]| {
        let mut truths =
            vec![RowTruth { true_time: FleetTime::MAX, misreported: false }; rows.len()];
        // A copy was read when its original was, also if it bears a later timestamp.
        for (row, &original) in telemetry.iter().zip(&originals) {
            let (time, arrival) = (times[original], telemetry[original].arrival);
            let is_possible =
                |from: FleetTime| (from - EARLIEST..=arrival + LATEST).contains(&time);
            let true_time = if arrivals_from.is_none_or(is_possible) { time } else { arrival };
            let misreported = status(row).is_some_and(|own| life.status_at(true_time) != Some(own));
            truths[row.row] = RowTruth { true_time, misreported };
        }
        truths
    };
    let aligned = telemetry.iter().map(|row| life.true_time(row.timestamp, status(row)));
    let aligned = truths(&aligned.collect::<Vec<_>>());
    if arrivals_from.is_none() {
        return aligned;
    }
    // A clock that wanders between two true changes shows only in the arrivals.
    let arrived = telemetry.iter().zip(by_arrivals(telemetry));
    let arrived = arrived.map(|(row, time)| life.placed(time, status(row), LATEST));
    let arrived = truths(&arrived.collect::<Vec<_>>());
    let misfits = |truths: &[RowTruth]| truths.iter().filter(|truth| truth.misreported).count();
    // One row can fit better by chance, and that must not replace an exact clock.
    if misfits(&arrived) + usize::from(life.has_exact_clock()) < misfits(&aligned) {
        arrived
    } else {
        aligned
    }
}

/// Corrects each timestamp so that the quickest row around it took no time to arrive. A backlog
/// keeps its spacing, since its newest row is quick.
fn by_arrivals(telemetry: &[Telemetry]) -> Vec<FleetTime> {
    let lead = |row: &Telemetry| row.timestamp.0.saturating_sub(row.arrival.0);
    let (mut coming, mut quickest) = (telemetry.iter().peekable(), VecDeque::<&Telemetry>::new());
    let corrected = |row: &Telemetry| {
        while let Some(next) = coming.next_if(|next| next.arrival <= row.arrival + NEIGHBOURHOOD) {
            while quickest.pop_back_if(|slower| lead(slower) <= lead(next)).is_some() {}
            quickest.push_back(next);
        }
        while quickest.pop_front_if(|old| old.arrival < row.arrival - NEIGHBOURHOOD).is_some() {}
        FleetTime(row.timestamp.0.saturating_sub(lead(quickest.front().unwrap_or(&row))))
    };
    telemetry.iter().map(corrected).collect()
}
