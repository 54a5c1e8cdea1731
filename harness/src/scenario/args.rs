//! The arguments that commands share.

use std::path::{Path, PathBuf};

use dwellbench_files::DeviceLine;
use dwellbench_proto::{Pipeline, Span};
use dwellbench_simulator::{Segment, SettingError, Start};

use super::{Scenario, Source, read_device_table};
use crate::error::{Error, Result};

/// A scenario, and what the command line changes about its fleet.
#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct ScenarioArgs {
    /// A TOML file, or a built-in name (`dwellbench scenarios` lists them)
    pub scenario: PathBuf,
    /// The same seed gives the same rows
    #[arg(long, value_name = "N", help_heading = "Fleet")]
    seed: Option<u64>,
    /// How many devices there are
    #[arg(long, value_name = "N", help_heading = "Fleet")]
    devices: Option<u32>,
    /// How much fleet time passes, such as 90m or 1d
    #[arg(long, value_name = "D", help_heading = "Fleet", allow_hyphen_values = true)]
    duration: Option<Span>,
    /// When it begins: a time such as 2026-01-01T08:00:00Z, or now
    #[arg(long, value_name = "TIME", help_heading = "Fleet")]
    start: Option<Start>,
}

impl ScenarioArgs {
    pub fn load(&self) -> Result<Scenario> {
        let source = Source::find(&self.scenario)?;
        let mut settings = source.parse()?;
        if let Some(file) = settings.device_table.take() {
            let folder = self.scenario.parent().unwrap_or(Path::new(""));
            let listed = read_device_table(&folder.join(file))?;
            settings.device.extend(listed.iter().flat_map(DeviceLine::all_of).map(Into::into));
        }
        let fleet = &mut settings.fleet;
        fleet.seed = self.seed.unwrap_or(fleet.seed);
        fleet.devices = self.devices.unwrap_or(fleet.devices);
        fleet.duration = self.duration.unwrap_or(fleet.duration);
        fleet.start = self.start.unwrap_or(fleet.start);
        Scenario::new(&source.name, settings).map_err(|error| match self.flag_behind(&error) {
            Some(flag) => Error::Input(format!("--{flag}: {}", error.message)),
            None => source.refuse(&error),
        })
    }

    /// Loads the scenario, and applies the flags about its pipeline too.
    pub fn load_with(&self, pipeline: &PipelineArgs) -> Result<Scenario> {
        let mut scenario = self.load()?;
        pipeline.apply_to(&mut scenario)?;
        Ok(scenario)
    }

    /// The name of a flag that was given, if any was.
    pub fn first_given(&self) -> Option<&'static str> {
        let flags = [
            ("seed", self.seed.is_some()),
            ("devices", self.devices.is_some()),
            ("duration", self.duration.is_some()),
            ("start", self.start.is_some()),
        ];
        flags.into_iter().find_map(|(flag, given)| given.then_some(flag))
    }

    /// The flag that set the refused value, if the file did not.
    fn flag_behind<'e>(&self, error: &'e SettingError) -> Option<&'e str> {
        let [Segment::Key(table), Segment::Key(key)] = &error.path[..] else { return None };
        let given = match (table.as_str(), key.as_str()) {
            ("fleet", "devices") => self.devices.is_some(),
            ("fleet", "duration") => self.duration.is_some(),
            ("fleet", "start") => self.start.is_some(),
            _ => false,
        };
        given.then_some(key)
    }
}

/// What the command line changes about a pipeline.
#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct PipelineArgs {
    /// How long after a kept row a copy of it is a duplicate [default: that of the scenario or
    /// namespace, else 6h]
    #[arg(long, value_name = "D", help_heading = "Pipeline", allow_hyphen_values = true)]
    lookback: Option<Span>,
    /// How long a status must last to be reported [default: that of the scenario or namespace,
    /// else 2m]
    #[arg(long, value_name = "D", help_heading = "Pipeline", allow_hyphen_values = true)]
    min_dwell: Option<Span>,
    /// The dwell of the devices whose ids start with "GROUP-", such as pump=5m; may be repeated
    #[arg(long, value_name = "GROUP=D", help_heading = "Pipeline", value_parser = group_dwell)]
    group_dwell: Vec<(String, Span)>,
}

fn group_dwell(text: &str) -> Result<(String, Span), String> {
    match text.rsplit_once('=').map(|(group, dwell)| (group.trim(), dwell)) {
        None | Some(("", _)) => Err("write a group and its dwell, like pump=5m".to_owned()),
        Some((group, dwell)) => {
            Ok((group.to_owned(), dwell.parse::<Span>().map_err(|error| error.to_string())?))
        }
    }
}

impl PipelineArgs {
    /// Devices that have a dwell of their own keep it.
    pub fn apply(&self, pipeline: &mut Pipeline) {
        pipeline.lookback = self.lookback.unwrap_or(pipeline.lookback);
        pipeline.min_dwell = self.min_dwell.unwrap_or(pipeline.min_dwell);
        let by_prefix = self.group_dwell.iter().map(|(group, dwell)| (format!("{group}-"), *dwell));
        pipeline.min_dwell_by_prefix.extend(by_prefix);
    }

    /// As [`Self::apply`], but a scenario knows its groups and their prefixes.
    pub fn apply_to(&self, scenario: &mut Scenario) -> Result<()> {
        Self { group_dwell: Vec::new(), ..*self }.apply(&mut scenario.settings.pipeline);
        for (group, dwell) in &self.group_dwell {
            let refuse = |problem| Error::Input(format!("--group-dwell: {problem}"));
            let prefix = scenario.prefix_of(group).map_err(refuse)?;
            scenario.settings.pipeline.min_dwell_by_prefix.insert(prefix, *dwell);
        }
        Ok(())
    }
}

/// Reads a duration by which time is divided up, such as the width of a bin.
pub fn stretch(text: &str) -> Result<Span, String> {
    match text.parse::<Span>().map_err(|error| error.to_string())? {
        Span::ZERO | Span::UNLIMITED => Err("write a length above 0, such as 1m".to_owned()),
        span => Ok(span),
    }
}
