//! The fidelity figures of a sweep's cell. There are thousands of sets, so none has histograms.

use dwellbench_checker::{Figures, Spread};
use dwellbench_proto::Span;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A fidelity figure. Times are in seconds, and shares are of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named after the figures of a run")]
pub enum Figure {
    LeakedDuplicates,
    LostReadings,
    TrueChanges,
    AbsorbedChanges,
    UnseenChanges,
    MissedChanges,
    FalseChanges,
    PhantomChanges,
    MissRate,
    TimeWrong,
    FalsePerDeviceDay,
    DelayP50,
    DelayP95,
    DelayP99,
    TimingErrorP50,
    TimingErrorP95,
    DeviceDays,
}

/// Figures by their names. One that the sample cannot carry is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scores(Map<String, Value>);

/// A mean and its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named after themselves")]
pub struct Interval {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Figure {
    /// In the order of the columns of `sweep.csv`.
    pub const ALL: [Self; 17] = [
        Self::LeakedDuplicates,
        Self::LostReadings,
        Self::TrueChanges,
        Self::AbsorbedChanges,
        Self::UnseenChanges,
        Self::MissedChanges,
        Self::FalseChanges,
        Self::PhantomChanges,
        Self::MissRate,
        Self::TimeWrong,
        Self::FalsePerDeviceDay,
        Self::DelayP50,
        Self::DelayP95,
        Self::DelayP99,
        Self::TimingErrorP50,
        Self::TimingErrorP95,
        Self::DeviceDays,
    ];

    /// Its key in `result.json`, and its column in `sweep.csv`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::LeakedDuplicates => "leaked_duplicates",
            Self::LostReadings => "lost_readings",
            Self::TrueChanges => "true_changes",
            Self::AbsorbedChanges => "absorbed_changes",
            Self::UnseenChanges => "unseen_changes",
            Self::MissedChanges => "missed_changes",
            Self::FalseChanges => "false_changes",
            Self::PhantomChanges => "phantom_changes",
            Self::MissRate => "miss_rate",
            Self::TimeWrong => "time_wrong",
            Self::FalsePerDeviceDay => "false_per_device_day",
            Self::DelayP50 => "detection_delay_p50_s",
            Self::DelayP95 => "detection_delay_p95_s",
            Self::DelayP99 => "detection_delay_p99_s",
            Self::TimingErrorP50 => "timing_error_p50_s",
            Self::TimingErrorP95 => "timing_error_p95_s",
            Self::DeviceDays => "device_days",
        }
    }

    fn of(self, figures: &Figures, device_days: f64) -> Value {
        let seconds = |spread: &Spread, share| spread.quantile(share).map(Span::as_secs_f64);
        match self {
            Self::LeakedDuplicates => figures.leaked_duplicates.into(),
            Self::LostReadings => figures.lost_readings.into(),
            Self::TrueChanges => figures.true_changes.into(),
            Self::AbsorbedChanges => figures.absorbed_changes.into(),
            Self::UnseenChanges => figures.unseen_changes.into(),
            Self::MissedChanges => figures.missed_changes.into(),
            Self::FalseChanges => figures.false_changes.into(),
            Self::PhantomChanges => figures.phantom_changes.into(),
            Self::MissRate => figures.miss_rate().into(),
            Self::TimeWrong => figures.time_wrong().into(),
            // Without any device-time this is not a number, which becomes null.
            Self::FalsePerDeviceDay => (figures.false_changes as f64 / device_days).into(),
            Self::DelayP50 => seconds(&figures.detection_delay, 0.5).into(),
            Self::DelayP95 => seconds(&figures.detection_delay, 0.95).into(),
            Self::DelayP99 => seconds(&figures.detection_delay, 0.99).into(),
            Self::TimingErrorP50 => seconds(&figures.timing_error, 0.5).into(),
            Self::TimingErrorP95 => seconds(&figures.timing_error, 0.95).into(),
            Self::DeviceDays => device_days.into(),
        }
    }
}

impl Scores {
    /// The key of the changes that were reported before the score margin.
    #[doc(hidden)]
    pub const REPORTED: &str = "reported_changes";
    /// The key of the time shown less the true time, as a share of device-time.
    #[doc(hidden)]
    pub const TIME_ERROR: &str = "time_in_status_error";

    /// `device_days` are those of the devices, also when the figures are of one status.
    pub fn new(figures: &Figures, device_days: f64) -> Self {
        let named = |figure: Figure| (figure.name().to_owned(), figure.of(figures, device_days));
        Self(Figure::ALL.into_iter().map(named).filter(|(_, value)| !value.is_null()).collect())
    }

    /// The value of one figure.
    pub fn get(&self, figure: Figure) -> Option<f64> {
        self.named(figure.name())
    }

    /// Returns a figure by its key, also one that is no [`Figure`].
    pub fn named(&self, key: &str) -> Option<f64> {
        self.0.get(key)?.as_f64()
    }

    /// Adds a figure, unless it is not a number.
    #[doc(hidden)]
    pub fn insert(&mut self, key: &str, value: impl Into<Value>) {
        let value = Some(value.into()).filter(|value| !value.is_null());
        self.0.extend(value.map(|value| (key.to_owned(), value)));
    }
}
