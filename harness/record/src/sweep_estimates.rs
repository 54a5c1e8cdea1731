//! The figures of a sweep by status, each with the range in which it lies.

use dwellbench_proto::Span;
use serde::{Deserialize, Serialize};

use crate::{Cell, Figure, Scores};

/// What a sweep of a file can tell about false and missed changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Estimates {
    /// The evidence in a word: `truth`, `labels`, `incidents` or `no evidence`.
    pub evidence: String,
    /// These sentences say what the figures rest on.
    pub basis: Vec<String>,
    /// This says whether labels would help, and how to get them.
    pub next_step: Option<String>,
    /// About so many more labels should settle the goals. It is 0 if more would not change the
    /// answer, and `None` if that cannot be told.
    pub labels_needed: Option<u64>,
    /// Whether the recommendation's lookback was chosen by a goal. If not, it is no advice.
    pub advises_lookback: bool,
    /// The part of the file on which a pick is confirmed, such as "the even days".
    pub held_back: Option<String>,
    /// The device-time that was judged.
    pub device_days: f64,
    /// These are by dwell and then by status, at the lookback in focus.
    pub by_dwell: Vec<StatusEstimate>,
    /// This is empty unless the file has ids and arrivals.
    pub by_lookback: Vec<LookbackCost>,
    /// These are by status and then by length.
    pub real_shares: Vec<RealShareByLength>,
}

/// A figure that may be known only within a range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bounded {
    /// The figure is at least this.
    pub low: f64,
    /// There is none if the range rests on an assumption.
    pub estimate: Option<f64>,
    /// The figure is at most this.
    pub high: f64,
}

/// One status under one dwell. A figure is `None` if there is nothing to judge.
#[doc(hidden)]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StatusEstimate {
    pub min_dwell: Span,
    pub status: String,
    /// So many changes to the status are in the output.
    pub reported: u64,
    pub reported_per_device_day: Option<f64>,
    pub false_per_device_day: Option<Bounded>,
    pub missed_per_device_day: Option<Bounded>,
    pub miss_rate: Option<Bounded>,
    pub miss_rate_over_5m: Option<Bounded>,
    /// This is the time shown less the true time, as a share of device-time.
    pub time_in_status_error: Option<Bounded>,
    pub basis: String,
}

/// What deduplication gets wrong under one lookback.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LookbackCost {
    pub lookback: Span,
    pub leaked_duplicates: u64,
    pub lost_readings: u64,
}

/// The runs of one status from one length up to the next.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RealShareByLength {
    pub status: String,
    pub from: Span,
    pub to: Option<Span>,
    pub runs: u64,
    /// The evidence speaks of so many of the runs themselves.
    pub known: u64,
    pub real: Bounded,
}

impl Bounded {
    /// Makes a range, with an estimate in it if there is one.
    pub fn new(low: f64, estimate: Option<f64>, high: f64) -> Self {
        Self { low, estimate, high }
    }

    /// Makes a figure that is known exactly.
    pub fn exact(value: f64) -> Self {
        Self::new(value, Some(value), value)
    }

    /// Returns the same in another unit.
    #[must_use]
    pub fn times(self, factor: f64) -> Self {
        Self::new(self.low * factor, self.estimate.map(|x| x * factor), self.high * factor)
    }
}

impl StatusEstimate {
    /// Returns the figures of a cell that was scored against a truth.
    pub fn of_cell(cell: &Cell) -> Vec<Self> {
        let line = |(status, scores): (&String, &Scores)| {
            let days = scores.get(Figure::DeviceDays).filter(|days| *days > 0.0);
            let daily = |count: Option<f64>| Some(count? / days?);
            let missed = scores.get(Figure::MissedChanges).zip(scores.get(Figure::UnseenChanges));
            let reported = scores.named(Scores::REPORTED);
            #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a count")]
            Self {
                min_dwell: cell.min_dwell,
                status: status.clone(),
                reported: reported.unwrap_or(0.0) as u64,
                reported_per_device_day: daily(reported),
                false_per_device_day: scores.get(Figure::FalsePerDeviceDay).map(Bounded::exact),
                missed_per_device_day: daily(missed.map(|(a, b)| a + b)).map(Bounded::exact),
                miss_rate: scores.get(Figure::MissRate).map(Bounded::exact),
                miss_rate_over_5m: scores.named("miss_rate_over_5m").map(Bounded::exact),
                time_in_status_error: scores.named(Scores::TIME_ERROR).map(Bounded::exact),
                basis: "truth".to_owned(),
            }
        };
        cell.fidelity.by_status.iter().map(line).collect()
    }
}
