//! The test of a fit on days that it did not see.

use dwellbench_proto::{FleetTime, Span};
use serde::{Deserialize, Serialize};

/// The changes on some days of a file, beside those of a fleet that was fitted to its other days.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldOut {
    /// How the fit did.
    pub verdict: FitVerdict,
    /// The start and the end of each period that was held out.
    pub periods: Vec<(FleetTime, FleetTime)>,
    /// The devices that the counts are of.
    pub devices: u64,
    /// By rising dwell.
    pub changes: Vec<HeldOutChanges>,
}

/// How a fit did on days that it did not see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FitVerdict {
    /// It is within the tolerance at every dwell that has enough changes to judge.
    Close,
    /// It is further off at some dwell.
    Missed,
    /// No dwell has enough changes to judge.
    Untested,
}

/// The changes that one dwell leaves on the days that were held out.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldOutChanges {
    /// The dwell.
    pub min_dwell: Span,
    /// In the file.
    pub file: u64,
    /// In the simulation, for as many devices.
    pub simulation: f64,
}

impl HeldOut {
    /// A fit is close if its changes are within this share of the file's.
    pub const TOLERANCE: f64 = 0.15;

    /// Judges the changes of the file and of the simulation at each dwell.
    #[doc(hidden)]
    pub fn new(
        periods: Vec<(FleetTime, FleetTime)>,
        devices: u64,
        changes: impl Iterator<Item = (Span, u64, f64)>,
    ) -> Self {
        let changes = changes.map(|(min_dwell, file, simulation)| HeldOutChanges {
            min_dwell,
            file,
            simulation,
        });
        let mut test =
            Self { verdict: FitVerdict::Untested, periods, devices, changes: changes.collect() };
        if let Some((_, off)) = test.worst() {
            test.verdict =
                if off.abs() > Self::TOLERANCE { FitVerdict::Missed } else { FitVerdict::Close };
        }
        test
    }

    /// The dwell at which the simulation is furthest off, and by how much.
    pub fn worst(&self) -> Option<(&HeldOutChanges, f64)> {
        let judged = self.changes.iter().filter_map(|own| Some((own, own.off()?)));
        judged.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))
    }
}

impl HeldOutChanges {
    /// By which share the simulation has more changes than the file. There is none if both have
    /// fewer than ten, which is too few to judge.
    pub fn off(&self) -> Option<f64> {
        let file = self.file as f64;
        (file.max(self.simulation) >= 10.0).then(|| self.simulation / file.max(1.0) - 1.0)
    }
}
