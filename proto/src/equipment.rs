//! The `[pipeline.equipment]` table, and what the device table accepts.

use serde::{Deserialize, Serialize};

use crate::{MAX_TEXT_BYTES, Pipeline, PipelineError, Span, pb};

/// One value is in at most so many digests, which bounds the work that a row can cause.
const MAX_DIGESTS_PER_VALUE: i64 = 1000;

/// How equipment is watched. A pipeline without it has no alerts, digests, silent devices or
/// outliers, and spends nothing on them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Equipment {
    /// A level is the mean of the bins that start within this.
    pub level_window: Span,
    /// How long a bin waits for late rows before its mean is judged.
    pub grace: Span,
    /// A settled change to one of these is an alert.
    pub alert_statuses: Vec<String>,
    /// Transitions are counted over this.
    pub flapping_window: Span,
    /// A device with more transitions than this is flapping.
    pub flapping_above: u64,
    /// A device is silent when its newest timestamp is older than this.
    pub silent_after: Span,
    /// From this age on it is no longer listed.
    pub silent_until: Span,
    /// Outliers are sought in the bins that start within this.
    pub outlier_window: Span,
    /// A value more than so many standard deviations above the mean is an outlier.
    pub outlier_above: f64,
    /// The time between digests; unlimited for none.
    pub digest_every: Span,
}

/// The one number that could differ from itself is refused by [`Pipeline::validate`].
impl Eq for Equipment {}

impl Default for Equipment {
    fn default() -> Self {
        Self {
            level_window: Span::from_mins(5),
            grace: Span::from_secs(30),
            alert_statuses: Vec::new(),
            flapping_window: Span::from_mins(10),
            flapping_above: 10,
            silent_after: Span::from_mins(10),
            silent_until: Span::from_hours(2),
            outlier_window: Span::from_hours(1),
            outlier_above: 3.0,
            digest_every: Span::from_mins(15),
        }
    }
}

fn require(holds: bool, key: &'static str, problem: &'static str) -> Result<(), PipelineError> {
    if holds { Ok(()) } else { Err(PipelineError { key, problem }) }
}

impl Equipment {
    pub(crate) fn validate(&self, pipeline: &Pipeline) -> Result<(), PipelineError> {
        Self::check_silence(self.silent_after, self.silent_until)?;
        Self::check_outlier_limit(self.outlier_above)?;
        let reach = self.level_window.micros().saturating_add(pipeline.future_limit.micros());
        require(
            self.digest_every == Span::UNLIMITED
                || self.digest_every.micros() >= (reach / MAX_DIGESTS_PER_VALUE).max(1),
            "equipment.digest_every",
            "must be at least a thousandth of level_window plus future_limit; lengthen it, or \
             write \"unlimited\" for no digests",
        )
    }

    /// Refuses ages between which no device can be silent.
    pub fn check_silence(after: Span, until: Span) -> Result<(), PipelineError> {
        require(after < until, "equipment.silent_until", "must be longer than silent_after")
    }

    /// Refuses what is no number of standard deviations.
    pub fn check_outlier_limit(above: f64) -> Result<(), PipelineError> {
        let sound = above.is_finite() && above > 0.0;
        require(sound, "equipment.outlier_above", "must be a number above 0; try 3")
    }
}

impl TryFrom<pb::EquipmentSettings> for Equipment {
    type Error = PipelineError;

    fn try_from(given: pb::EquipmentSettings) -> Result<Self, PipelineError> {
        let mut settings = Self { alert_statuses: given.alert_statuses, ..Self::default() };
        for (key, micros, span) in [
            ("equipment.level_window", given.level_window_us, &mut settings.level_window),
            ("equipment.grace", given.grace_us, &mut settings.grace),
            ("equipment.flapping_window", given.flapping_window_us, &mut settings.flapping_window),
            ("equipment.silent_after", given.silent_after_us, &mut settings.silent_after),
            ("equipment.silent_until", given.silent_until_us, &mut settings.silent_until),
            ("equipment.outlier_window", given.outlier_window_us, &mut settings.outlier_window),
            ("equipment.digest_every", given.digest_every_us, &mut settings.digest_every),
        ] {
            *span = span.or_wire(key, micros)?;
        }
        settings.flapping_above = given.flapping_above.unwrap_or(settings.flapping_above);
        settings.outlier_above = given.outlier_above.unwrap_or(settings.outlier_above);
        Ok(settings)
    }
}

impl From<Equipment> for pb::EquipmentSettings {
    fn from(settings: Equipment) -> Self {
        Self {
            level_window_us: Some(settings.level_window.micros()),
            grace_us: Some(settings.grace.micros()),
            alert_statuses: settings.alert_statuses,
            flapping_window_us: Some(settings.flapping_window.micros()),
            flapping_above: Some(settings.flapping_above),
            silent_after_us: Some(settings.silent_after.micros()),
            silent_until_us: Some(settings.silent_until.micros()),
            outlier_window_us: Some(settings.outlier_window.micros()),
            outlier_above: Some(settings.outlier_above),
            digest_every_us: Some(settings.digest_every.micros()),
        }
    }
}

/// Why the device table cannot take a device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DeviceInfoError(String);

/// So many sensors of one device can have thresholds of their own.
const MAX_SENSORS: usize = 256;

impl pb::DeviceInfo {
    /// Refuses what the device table cannot take.
    pub fn validate(&self) -> Result<(), DeviceInfoError> {
        let id: String = self.device_id.chars().take(100).collect();
        let refuse = |problem: String| Err(DeviceInfoError(format!("the device {id:?} {problem}")));
        let texts = [&self.device_id, &self.name, &self.facility];
        if id.is_empty() {
            return Err(DeviceInfoError("a device has no id".to_owned()));
        }
        if texts.into_iter().chain(self.thresholds.keys()).any(|text| text.len() > MAX_TEXT_BYTES) {
            return refuse(format!("has a text of more than {MAX_TEXT_BYTES} bytes"));
        }
        if self.thresholds.len() > MAX_SENSORS {
            return refuse(format!("has thresholds for more than {MAX_SENSORS} sensors"));
        }
        for &pb::Thresholds { warning, critical } in self.thresholds.values() {
            if warning.into_iter().chain(critical).any(|limit| !limit.is_finite()) {
                return refuse("has a threshold that is not a finite number".to_owned());
            }
            if let Some((warning, critical)) = warning.zip(critical).filter(|(w, c)| w > c) {
                return refuse(format!(
                    "has a warning threshold of {warning}, above the critical one of {critical}"
                ));
            }
        }
        Ok(())
    }
}

impl pb::Level {
    /// As it is written in every output.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Unconfigured => "unconfigured",
            Self::Normal => "normal",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

impl pb::AlertKind {
    /// As it is written in every output.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Unspecified => "unspecified",
            Self::Status => "status",
            Self::Critical => "critical",
            Self::Flapping => "flapping",
            Self::Silent => "silent",
            Self::Digest => "digest",
        }
    }
}
