//! The SCENARIO|FILE argument: a simulated fleet, or the user's own rows.

use std::path::{Path, PathBuf};

use dwellbench_files::{Delivered, Delivery};
use dwellbench_proto::{Batch, FleetTime, Pipeline};

use crate::analysis::evidence::Conventions;
use crate::cli::file_args::{self, FileArgs};
use crate::error::{Error, Result};
use crate::out_dir::keep_all_apart;
use crate::recording::{Recorder, Recording};
use crate::scenario::{
    PipelineArgs, ScenarioArgs, Source, warn_of_absent_prefixes, warn_of_absent_statuses,
};

const EITHER_HELP: &str = "A scenario (a .toml file or a built-in name), or a file of events";

/// The arguments of a command that takes either.
#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
#[command(mut_args(name_both))]
pub struct InputArgs {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Further files of events, which are read with the first as one
    #[arg(value_name = "FILE")]
    more: Vec<PathBuf>,
    #[command(flatten)]
    reading: FileArgs,
}

fn name_both(arg: clap::Arg) -> clap::Arg {
    if arg.get_id() == "scenario" { arg.value_name("SCENARIO|FILE").help(EITHER_HELP) } else { arg }
}

#[derive(Debug)]
pub enum Input {
    Scenario(ScenarioArgs),
    Files(Files),
}

/// Files of events, and how to read them.
#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Files {
    /// CSV, JSON, Parquet, Excel, Avro or line protocol, also packed or as a folder; - is standard input
    #[arg(value_name = "FILE", required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    reading: FileArgs,
}

impl InputArgs {
    /// Resolves the input of a command whose file options may describe a table, and returns those.
    pub fn resolve_for_table(mut self, has_table: bool) -> Result<(Input, FileArgs)> {
        let reading = self.reading.clone();
        match reading.any_given() {
            Some(flag) if !has_table => {
                return Err(Error::Input(format!(
                    "--{flag} describes a table; name it with --source"
                )));
            }
            _ => self.reading = FileArgs::default(),
        }
        Ok((self.resolve()?, reading))
    }

    /// Refuses a flag that belongs to the other kind of input, since it would do nothing.
    pub fn resolve(self) -> Result<Input> {
        let Self { scenario, more, reading } = self;
        let first = &scenario.scenario;
        if more.is_empty() && !holds_events(first) {
            let Some(flag) = reading.any_given() else { return Ok(Input::Scenario(scenario)) };
            Source::find(first)?;
            let name = first.display();
            return Err(Error::Input(format!("--{flag} is for a file, and {name} is a scenario")));
        }
        if let Some(flag) = scenario.any_given() {
            let name = first.display();
            return Err(Error::Input(format!(
                "--{flag} is for a scenario, and {name} is read as a file of events; \
                 `dwellbench fit` makes a scenario of it"
            )));
        }
        Ok(Input::Files(Files { paths: [vec![scenario.scenario], more].concat(), reading }))
    }
}

/// A pipe cannot be looked into without using it up, so only `-` is one of events. A folder that
/// is named like a built-in scenario must be written as a path.
fn holds_events(path: &Path) -> bool {
    let is_folder = path.is_dir() && Source::built_in(&path.to_string_lossy()).is_err();
    path == Path::new("-") || is_folder || (path.is_file() && !Source::is_at(path))
}

impl Files {
    /// The first file's, up to its first dot.
    pub fn name(&self) -> String {
        match self.paths[0].file_prefix().map(|name| name.to_string_lossy()) {
            Some(name) if name != "-" => name.into_owned(),
            _ => "stdin".to_owned(),
        }
    }

    /// Returns the file options that hold for files of evidence too.
    pub fn conventions(&self) -> Conventions {
        self.reading.conventions()
    }

    /// Refuses to go on if writing these would replace one of the files.
    pub fn keep_apart(&self, outputs: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        keep_all_apart(self.paths.iter(), outputs)
    }

    /// Reads them, and returns the pipeline that the flags ask for beside them.
    pub fn read_with(
        self,
        now: Option<FleetTime>,
        flags: &PipelineArgs,
    ) -> Result<(Recording, Pipeline)> {
        let mut pipeline = Pipeline::default();
        flags.apply(&mut pipeline)?;
        let recording = self.read(now, &pipeline)?;
        warn_of_absent_statuses(&pipeline, || recording.statuses(&pipeline));
        Ok((recording, pipeline))
    }

    /// Reads them, and tells the user how they were understood and what is doubtful under `pipeline`.
    pub fn read(self, now: Option<FleetTime>, pipeline: &Pipeline) -> Result<Recording> {
        let (recorder, delivered) =
            self.read_into(now, pipeline, |it: &mut Recorder, batch| it.add(&batch))?;
        let recording = recorder.finish(self.name(), delivered)?;
        warn_of_absent_prefixes(pipeline, || recording.devices.iter().map(|it| &it.id).collect());
        Ok(recording)
    }

    /// Does the same, and returns what `add` has made of the batches.
    pub fn read_into<T: Default>(
        &self,
        now: Option<FleetTime>,
        pipeline: &Pipeline,
        add: impl Fn(&mut T, Batch) -> Result<()>,
    ) -> Result<(T, Delivered)> {
        let mut made = T::default();
        let delivered = self.reading.open(&self.paths)?.deliver(now, |step| {
            match step {
                Delivery::Rows(batch) => add(&mut made, batch)?,
                Delivery::StartOver => made = T::default(),
            }
            Ok::<_, Error>(())
        })?;
        file_args::explain(&delivered, pipeline);
        Ok((made, delivered))
    }
}
