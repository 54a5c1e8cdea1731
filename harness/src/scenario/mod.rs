//! A scenario: the fleet, the pipeline, the load and the scoring of one experiment.

mod args;
mod assumed;
mod dashboard;
mod devices;
mod diagnostic;
mod faults;
pub mod limits;
mod load;
mod lookalike;
#[cfg(test)]
mod mutations;
mod pipeline_args;
mod plan;
mod policies;
mod source;
mod stages;
mod wire;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use dwellbench_engine::layers::Cleaner;
use dwellbench_proto::{Carried, Fate, Pipeline, Span, pb};
use dwellbench_simulator::{Behaviour, Fleet, FleetSettings, Group, Noise};
use dwellbench_simulator::{Segment, SettingError, Start};
use serde::{Deserialize, Serialize};

pub use args::{ScenarioArgs, stretch};
pub use assumed::{Assumed, FITTED, Reading};
pub use dashboard::DashboardSettings;
use devices::DeviceSettings;
pub use devices::read_device_table;
pub use diagnostic::{closest, in_plain_words};
pub use faults::FaultSettings;
pub use load::{BatchRows, Count, LoadSettings, LoadShape, Rate, Shards, Times};
pub use pipeline_args::{PipelineArgs, RowRuleArgs, RuleArgs};
pub use pipeline_args::{statuses_from_values, warn_of_absent_prefixes, warn_of_absent_statuses};
pub use plan::{Devices, PlanSettings};
pub use source::Source;
pub use stages::Stages;

use self::policies::{FailureSettings, ReplaySettings};
use crate::output;

/// Rises only when a key changes its meaning or goes away.
const FORMAT: u32 = 1;

/// What a scenario file says.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "A dwellbench scenario")]
pub struct Settings {
    /// The version of this file's format, which is 1.
    format: u32,
    /// A line that says what the scenario is for.
    pub description: String,
    /// A file beside the scenario. When that is loaded, its lines join `device`.
    #[serde(skip_serializing_if = "Option::is_none")]
    device_table: Option<PathBuf>,
    pub fleet: FleetSettings,
    pub group: Vec<Group>,
    /// By the name of a group.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    behaviour: BTreeMap<String, Behaviour>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assumed: Option<Assumed>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    device: Vec<DeviceSettings>,
    pub noise: Noise,
    pub pipeline: Pipeline,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failure: Vec<FailureSettings>,
    #[serde(skip_serializing_if = "ReplaySettings::is_default")]
    pub replay: ReplaySettings,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fault: Vec<FaultSettings>,
    pub load: LoadSettings,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dashboard: Option<DashboardSettings>,
    #[serde(skip_serializing_if = "PlanSettings::is_default")]
    pub plan: PlanSettings,
    pub score: ScoreSettings,
    pub goals: GoalSettings,
    /// Its keys name figures of the result, so [`limits`] reads it.
    #[serde(skip_serializing_if = "toml::Table::is_empty")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub limits: toml::Table,
}

/// The `[score]` table.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScoreSettings {
    /// So much of the end of a run is too recent to judge.
    pub margin: Span,
}

/// The `[goals]` table: what a sweep's recommendation must meet.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GoalSettings {
    /// What a sweep must meet, as in "at most 1 false FAULT per machine per day".
    pub meet: Vec<String>,
    /// Each device group gets a dwell of its own.
    pub per_group: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            format: FORMAT,
            description: String::new(),
            fleet: FleetSettings::default(),
            group: Vec::new(),
            behaviour: BTreeMap::new(),
            assumed: None,
            device_table: None,
            device: Vec::new(),
            noise: Noise::default(),
            pipeline: Pipeline::default(),
            failure: Vec::new(),
            replay: ReplaySettings::default(),
            fault: Vec::new(),
            load: LoadSettings::default(),
            dashboard: None,
            plan: PlanSettings::default(),
            score: ScoreSettings::default(),
            goals: GoalSettings::default(),
            limits: toml::Table::new(),
        }
    }
}

impl Settings {
    /// As a result holds them.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("every key is text")
    }
}

impl Default for ScoreSettings {
    fn default() -> Self {
        Self { margin: Span::from_mins(15) }
    }
}

/// Settings that were found sound, and the fleet that they describe.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// The built-in name, or the file's without its extension.
    pub name: String,
    /// With a fixed start, so that they give the same fleet again.
    pub settings: Settings,
    pub fleet: Fleet,
    /// Ordered by id.
    pub device_table: Vec<pb::DeviceInfo>,
    /// It was read from these files.
    files: Vec<PathBuf>,
    /// `--pipeline` named this file.
    pub pipeline_file: Option<PathBuf>,
}

impl Scenario {
    pub fn new(name: &str, mut settings: Settings) -> Result<Self, SettingError> {
        settings.pipeline.validate().map_err(|error| SettingError {
            path: format!("pipeline.{}", error.key)
                .split('.')
                .map(|key| Segment::Key(key.to_owned()))
                .collect(),
            message: error.problem.to_owned(),
        })?;
        settings.fleet.start = Start::At(settings.fleet.start.resolve());
        settings.noise.behaviour.clone_from(&settings.behaviour);
        settings.assumed.as_ref().map_or(Ok(()), Assumed::validate)?;
        let fleet = Fleet::new(&settings.fleet, &settings.group, &settings.noise)?;
        let device_table = devices::device_table(&settings.device, &fleet)?;
        let (name, files) = (name.to_owned(), Vec::new());
        let scenario = Self { name, settings, fleet, device_table, files, pipeline_file: None };
        scenario.validate_policies()?;
        scenario.validate_faults()?;
        stages::validate(&scenario.settings.load)?;
        limits::validate(&scenario)?;
        scenario.validate_dashboard()?;
        Ok(scenario)
    }

    /// From now on, a device's history has no more of a row than the target's messages carry.
    pub fn carry(&mut self, carried: Carried) {
        if carried != self.settings.noise.carried {
            self.settings.noise.carried = carried;
            let Settings { fleet, group, noise, .. } = &self.settings;
            self.fleet = Fleet::new(fleet, group, noise).expect("these settings were accepted");
        }
    }

    /// Returns the files that it was read from, which no command may write over.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().chain(&self.pipeline_file)
    }

    /// The change that gives a target this scenario's device table.
    pub fn whole_device_table(&self) -> pb::SetDevicesRequest {
        let devices = self.device_table.clone();
        pb::SetDevicesRequest { devices, replace: true, ..Default::default() }
    }

    /// Those that its kept rows can have.
    pub fn statuses(&self) -> BTreeSet<String> {
        let cleaner = Cleaner::new(&self.settings.pipeline);
        let routed = self.fleet.dictionaries().statuses.iter().map(|raw| cleaner.status(raw));
        let states = routed.filter(|(status, fate)| *fate == Fate::Kept && !status.is_empty());
        states
            .map(|(status, _)| status)
            .chain(statuses_from_values(&self.settings.pipeline))
            .collect()
    }

    /// Returns how the ids of a group start, or why a setting for that group alone cannot be made.
    pub fn prefix_of(&self, group: &str) -> Result<String, String> {
        let prefixes: Vec<_> = self.fleet.group_prefixes().collect();
        let Some(at) = self.fleet.group_names().position(|name| name == group) else {
            let known = self.fleet.group_names().collect::<Vec<_>>().join(", ");
            return Err(format!("the scenario has no group {group:?}; it has {known}"));
        };
        if prefixes[at].is_empty()
            || prefixes.iter().filter(|own| **own == prefixes[at]).count() > 1
        {
            return Err(format!(
                "no prefix of the device ids tells the group {group} from the others, so it cannot \
                 have a dwell of its own; set behaviour.{group}.prefix if there is one"
            ));
        }
        Ok(prefixes[at].clone())
    }

    /// Of any device.
    pub fn longest_dwell(&self) -> Span {
        let dwells = self.settings.pipeline.dwells();
        dwells.iter().map(|(_, own)| own.longest()).max().unwrap_or_default()
    }

    /// Warns if fidelity cannot be scored fairly with a dwell this long.
    pub fn warn_about_margin(&self, dwell: Span) {
        let (margin, duration) = (self.settings.score.margin, self.settings.fleet.duration);
        if duration <= margin {
            output::warn(format_args!(
                "the run lasts {duration} and its last {margin} are too recent to judge, so no \
                 change is scored; try a longer --duration"
            ));
        } else if dwell > margin {
            output::warn(format_args!(
                "the dwell {dwell} exceeds the score margin {margin}, so changes near the end \
                 count as missed before they could settle; raise margin in the [score] table"
            ));
        }
    }
}
