//! What `compare` and `suite` share.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use clap::parser::ValueSource;
use clap::{Args, FromArgMatches};
use dwellbench_report::gate::{Report, junit, markdown, terminal};

use super::run;
use crate::error::{Error, Exit, Result};
use crate::experiments::compare::stored::Results;
use crate::experiments::run::Experiment;
use crate::out_dir::OutDir;
use crate::output;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Markdown,
    Junit,
    Json,
}

const FILES: [(&str, Format); 3] =
    [("gate.md", Format::Markdown), ("junit.xml", Format::Junit), ("gate.json", Format::Json)];

pub fn file_names() -> [&'static str; 3] {
    FILES.map(|(name, _)| name)
}

/// Reads the arguments of `run`, but for the flags in `taken`, which the command decides itself,
/// and those that show a single run.
pub fn experiment(scenario: &OsStr, flags: &[OsString], taken: &[&str]) -> Result<Experiment> {
    let command =
        clap::Command::new("-- ").no_binary_name(true).override_usage("-- [FLAGS OF RUN]");
    let arguments = [scenario].into_iter().chain(flags.iter().map(OsString::as_os_str));
    let matches = run::Args::augment_args(command).get_matches_from(arguments);
    let is_given = |id: &&&str| matches.value_source(id) == Some(ValueSource::CommandLine);
    if let Some(id) = taken.iter().chain(&["preview", "live", "details"]).find(is_given) {
        return Err(Error::Input(format!("--{} cannot stand after `--`", id.replace('_', "-"))));
    }
    run::Args::from_arg_matches(&matches).map_err(Error::input)?.experiment()
}

fn render(report: &Report, format: Format) -> String {
    match format {
        Format::Table => terminal::render(report),
        Format::Markdown => markdown::render(report),
        Format::Junit => junit::render(report),
        Format::Json => serde_json::to_string_pretty(report).expect("every key is text"),
    }
}

/// Prints the report, and writes its other forms.
pub fn publish(report: &Report, format: Format, out: Option<&OutDir>) -> Result<()> {
    output::print(render(report, format));
    let Some(out) = out else { return Ok(()) };
    for (name, format) in FILES {
        out.write(name, &(render(report, format) + "\n"))?;
    }
    output::note(format_args!("Saved in {}", out.path().display()));
    Ok(())
}

/// Ends a comparison of stored results. Those of the candidate lie in `from`.
pub fn conclude(
    report: &Report,
    candidate: &Results,
    [baseline, from]: [&Path; 2],
    accept: bool,
) -> Result<Exit> {
    if accept {
        return Ok(candidate.accept(from, baseline)?.into());
    }
    if report.has_other_inputs() {
        return Err(Error::input(
            "the inputs are different; run the same scenario, seed and fleet, or make this the \
             baseline with --accept",
        ));
    }
    if report.differs_from_baseline() {
        output::note("If the change is meant, add --accept to make it the baseline.");
    }
    Ok(report.verdict.into())
}
