//! The arguments that commands share.

use std::path::{Path, PathBuf};

use dwellbench_files::DeviceLine;
use dwellbench_proto::Span;
use dwellbench_simulator::{Segment, SettingError, Start};

use super::{PipelineArgs, Scenario, Source, read_device_table};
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
        let folder = self.scenario.parent().unwrap_or(Path::new(""));
        let device_file = settings.device_table.take().map(|file| folder.join(file));
        if let Some(file) = &device_file {
            let listed = read_device_table(file)?;
            settings.device.extend(listed.iter().flat_map(DeviceLine::all_of).map(Into::into));
        }
        let fleet = &mut settings.fleet;
        fleet.seed = self.seed.unwrap_or(fleet.seed);
        fleet.devices = self.devices.unwrap_or(fleet.devices);
        fleet.duration = self.duration.unwrap_or(fleet.duration);
        fleet.start = self.start.unwrap_or(fleet.start);
        let refuse = |error| match self.flag_behind(&error) {
            Some(flag) => Error::Input(format!("--{flag}: {}", error.message)),
            None => source.refuse(&error),
        };
        let own_file = self.scenario.is_file().then(|| self.scenario.clone());
        let files = own_file.into_iter().chain(device_file).collect();
        Ok(Scenario { files, ..Scenario::new(&source.name, settings).map_err(refuse)? })
    }

    /// Loads the scenario, and applies the flags about its pipeline too.
    pub fn load_with(&self, pipeline: &PipelineArgs) -> Result<Scenario> {
        let mut scenario = self.load()?;
        pipeline.apply_to(&mut scenario)?;
        Ok(scenario)
    }

    /// The name of a flag that was given, if any was.
    pub fn any_given(&self) -> Option<&'static str> {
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

/// Reads a duration by which time is divided up, such as the width of a bin.
pub fn stretch(text: &str) -> Result<Span, String> {
    match text.parse::<Span>().map_err(|error| error.to_string())? {
        Span::ZERO | Span::UNLIMITED => Err("write a length above 0, such as 1m".to_owned()),
        span => Ok(span),
    }
}
