//! The results of `profile` and `fit`: the noise in a file, and the same beside a simulation's.

use dwellbench_checker::Spread;
use dwellbench_proto::{Counts, FleetTime, Span};
use serde::{Deserialize, Serialize};

/// The noise in some rows, as far as the rows themselves tell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Profile {
    /// Of the file.
    pub name: String,
    /// The first arrival, else the first timestamp of a sound clock.
    pub from: FleetTime,
    /// From there to the last.
    pub duration: Span,
    /// Those that have any row.
    pub devices: u64,
    /// Rows by fate, under the default pipeline.
    pub counts: Counts,
    /// Kept rows that have a status.
    pub with_status: u64,
    /// Those of them that have the status of the one before, in reading order.
    pub repeats: u64,
    /// Between a device's readings of its main sensor.
    pub intervals: Spread,
    /// None without an id column.
    pub copies: Option<Copies>,
    /// Rows whose timestamp is a year before their arrival, or a day after.
    pub broken_timestamps: u64,
    /// None without arrivals.
    pub timing: Option<Timing>,
    /// How many distinct statuses there are.
    pub statuses: u64,
    /// Those in which most time is spent, first.
    pub states: Vec<StateProfile>,
    /// By rising dwell.
    pub changes: Vec<ChangesAtDwell>,
    /// The devices with the most transitions, first.
    pub flappers: Vec<DeviceProfile>,
}

/// Telemetry that has the id of an earlier row of its device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Copies {
    /// Rows that repeat a reading, however late.
    pub count: u64,
    /// Those of them that have another timestamp.
    pub restamped: u64,
    /// Other readings under a used id, as after a reboot.
    pub reused_ids: u64,
    /// From the first arrival of a reading to that of each copy. None without arrivals.
    pub gaps: Option<Spread>,
}

/// What arrivals tell. Copies, malformed rows and broken timestamps are left out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    /// Arrival less timestamp, or zero if that is negative.
    pub lateness: Spread,
    /// Rows that came after one of their device with a later timestamp.
    pub out_of_order: u64,
    /// Devices whose clock is more than a second ahead or behind.
    pub clocks_off: u64,
    /// The devices' clock offsets, rising: of each device, or of 101 at even steps.
    pub clock_offsets_s: Vec<f64>,
    /// One sample for each time that a device fell silent and then sent a backlog.
    pub outages: Spread,
    /// The rows of those backlogs.
    pub buffered_rows: u64,
    /// How many devices were offline in each of some equal parts of the duration.
    pub offline: Vec<u64>,
    /// The devices with the greatest p99 of lateness, first.
    pub latest: Vec<DeviceProfile>,
}

/// The runs of one status, flaps among them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateProfile {
    /// As the first layer cleans it.
    pub status: String,
    /// Of the time in which devices have a status.
    pub time_share: f64,
    /// Of whole runs, so not a device's first or last.
    pub lasts: Spread,
}

/// The changes that a dwell leaves.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ChangesAtDwell {
    /// The dwell.
    pub min_dwell: Span,
    /// Result rows, less each device's first.
    pub changes: u64,
}

/// One device's noise: a line of `devices.csv`. What needs arrivals is none without them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceProfile {
    /// Its id.
    pub device_id: String,
    /// Whatever their fate.
    pub rows: u64,
    /// Rows that repeat a reading.
    pub copies: u64,
    /// Runs of equal status, less one.
    pub transitions: u64,
    /// At the default dwell.
    pub changes: u64,
    /// The median of arrival less timestamp.
    pub lateness_p50_s: Option<f64>,
    /// Its 99th percentile.
    pub lateness_p99_s: Option<f64>,
    /// Rows that came after one with a later timestamp.
    pub out_of_order: Option<u64>,
    /// Timestamp less arrival, of its quickest rows. A slow link looks like a slow clock.
    pub clock_offset_s: Option<f64>,
    /// How often it fell silent and then sent a backlog.
    pub outages: Option<u64>,
}

/// The result of `fit`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fit {
    /// What the user's rows show.
    pub file: Likeness,
    /// What those of the fitted scenario show, measured in the same way.
    pub simulation: Likeness,
    /// What was assumed, and what the file could not tell.
    pub caveats: Vec<String>,
    /// The dwells at which the scenario was tuned to the file's changes. Only earlier versions tuned.
    pub tuned_at: Vec<Span>,
}

/// One side of a [`Fit`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Likeness {
    /// Its noise.
    #[serde(flatten)]
    pub profile: Profile,
    /// The runs that were taken for misreports.
    pub flaps: u64,
}

impl Profile {
    /// So many, for each device and hour; none if the rows cover no time.
    pub fn per_device_hour(&self, count: u64) -> Option<f64> {
        let device_hours = self.devices as f64 * self.duration.as_secs_f64() / 3600.0;
        (device_hours > 0.0).then(|| count as f64 / device_hours)
    }
}
