//! The `[assumed]` table: what a fitted scenario could not know about its file.

use std::collections::BTreeMap;

use dwellbench_proto::Span;
use dwellbench_simulator::{Probability, Segment, SettingError};
use serde::{Deserialize, Serialize};

use super::Settings;

/// The description that `fit` gives a scenario starts so, and did before it wrote `[assumed]`.
pub const FITTED: &str = "A fleet that resembles ";

/// Which runs of the file that a scenario was fitted to may have been real.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Assumed {
    /// By how much the fit may be off: 0.15 for 15%. Without it, the fit counts as untested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fit_error: Option<f64>,
    /// The file had no ids or no arrivals, so the scenario says nothing about a lookback.
    pub copies_unknown: bool,
    /// By status. All runs of any other status are real.
    pub status: BTreeMap<String, AssumedStatus>,
    /// What a sweep takes for the truth. It tries each in turn, whatever stands here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reading: Option<Reading>,
}

/// What is assumed of the runs of one status.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AssumedStatus {
    /// It says so in words, as the rest of a sentence that starts with "Assuming that".
    pub that: String,
    /// By rising length.
    pub real: Vec<RealShare>,
}

/// The least and the greatest share of real runs, from one length up to the next.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RealShare {
    /// The shortest run that it covers.
    pub from: Span,
    /// The least share.
    pub low: Probability,
    /// The greatest share.
    pub high: Probability,
}

/// One end of the range of plausible truths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    FewestReal,
    MostReal,
}

impl Assumed {
    /// The share of such runs that a reading takes for real.
    pub fn share(&self, reading: Reading, status: &str, length: Span) -> f64 {
        let band = self
            .status
            .get(status)
            .and_then(|own| own.real.iter().rfind(|band| band.from <= length));
        band.map_or(1.0, |band| {
            if reading == Reading::FewestReal { band.low } else { band.high }.into()
        })
    }

    pub(super) fn validate(&self) -> Result<(), SettingError> {
        let refuse = |keys: &[&str], message: &str| {
            let path = ["assumed"].iter().chain(keys).map(|key| Segment::Key((*key).to_owned()));
            Err(SettingError { path: path.collect(), message: message.to_owned() })
        };
        if self.fit_error.is_some_and(|error| !(0.0..=1e6).contains(&error)) {
            return refuse(&["fit_error"], "write a number from 0 to 1000000, like 0.15");
        }
        for (status, AssumedStatus { real: bands, .. }) in &self.status {
            let problem = if *status != status.trim().to_uppercase() {
                "the pipeline trims and upper-cases a status; write it so"
            } else if bands.first().is_none_or(|first| first.from != Span::ZERO)
                || !bands.is_sorted_by(|a, b| a.from < b.from)
            {
                "the lengths must start at \"0s\" and rise"
            } else if bands.iter().any(|band| f64::from(band.low) > f64::from(band.high)) {
                "low cannot be above high"
            } else {
                continue;
            };
            return refuse(&["status", status], problem);
        }
        Ok(())
    }
}

impl Settings {
    /// Returns the `[assumed]` table. Earlier versions of `fit` wrote none and tested nothing, so
    /// their scenarios get that of an untested fit.
    pub fn assumed_or_untested(&self) -> Option<Assumed> {
        let untested = || Assumed {
            copies_unknown: self.noise.resends.is_none() || self.noise.delay.is_none(),
            ..Assumed::default()
        };
        self.assumed.clone().or_else(|| self.description.starts_with(FITTED).then(untested))
    }
}
