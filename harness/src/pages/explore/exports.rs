//! The chosen setting as a command line, a scenario, a script or a report.

use dwellbench_proto::Pipeline;
use dwellbench_record::{Command, Record};
use dwellbench_sql::Dialect;
use serde::Deserialize;
use serde_json::{Value, json};

use super::setting::Flags;
use super::{Explorer, Fleet};
use crate::analysis::sweep::{KQL_FILE, PICK_FILE, pick_text};
use crate::error::{Error, Result};
use crate::{machine, output};

const SQL_FILE: &str = "pipeline.sql";
const SQL_PREFIX: &str = "dwellbench_";

/// How `explore` was called, so that other commands can be given the same input.
#[derive(Debug, Default)]
pub struct Invocation {
    /// The scenario or the files, with the flags on how to read them.
    pub input: Vec<String>,
    /// The flags that only a sweep takes.
    pub evidence: Vec<String>,
    /// The page starts with these.
    pub setting: Flags,
}

#[derive(Deserialize)]
pub struct ExportRequest {
    flags: Flags,
    kind: Kind,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Command,
    Scenario,
    Kql,
    DuckDb,
    PostgreSql,
    ClickHouse,
    Report,
}

impl Explorer {
    pub(super) fn export(&self, request: &ExportRequest) -> Result<Value> {
        let pipeline = self.setting(&request.flags)?.pipeline;
        let (scenario, has_ids) = match &self.fleet {
            Fleet::Simulated(scenario) => (Some(&**scenario), true),
            Fleet::Recorded(file) => (None, file.recording.delivered.notes.has_ids),
        };
        let sql = |dialect| {
            let mut deployment =
                dwellbench_sql::Deployment::new(dialect, SQL_PREFIX).map_err(Error::input)?;
            deployment.rows_lack_ids = !has_ids;
            Ok::<_, Error>((SQL_FILE, deployment.script(&pipeline)))
        };
        let (file, text) = match request.kind {
            Kind::Command => ("commands.sh", self.commands(&request.flags, &pipeline)?),
            Kind::Scenario => (PICK_FILE, pick_text(scenario, &pipeline)?),
            Kind::Kql => {
                let mut deployment = dwellbench_kql::Deployment::default();
                deployment.rows_lack_ids = !has_ids;
                (KQL_FILE, deployment.script(&pipeline))
            }
            Kind::DuckDb => sql(Dialect::DuckDb)?,
            Kind::PostgreSql => sql(Dialect::PostgreSql)?,
            Kind::ClickHouse => sql(Dialect::ClickHouse)?,
            Kind::Report => (dwellbench_report::REPORT_FILE, self.report(&pipeline)?),
        };
        Ok(json!({ "file": file, "text": text }))
    }

    fn commands(&self, flags: &Flags, pipeline: &Pipeline) -> Result<String> {
        let words = |wanted: fn(&str) -> bool| {
            let own = flags.iter().filter(move |(name, _)| wanted(name));
            own.map(|(name, value)| format!("--{name}={value}"))
        };
        let mut setting = vec![
            format!("--lookback={}", pipeline.lookback),
            format!("--min-dwell={}", pipeline.min_dwell),
        ];
        setting.extend(words(|name| !matches!(name, "lookback" | "min-dwell" | "goal")));
        let mut evidence = self.invocation.evidence.clone();
        evidence.extend(words(|name| name == "goal"));
        let (purpose, command) = match &self.fleet {
            Fleet::Simulated(_) => ("Send the fleet through the engine", "run"),
            Fleet::Recorded(file) => {
                let labels = file.evidence_so_far().labels;
                evidence.extend(labels.iter().map(|path| format!("--labels={}", path.display())));
                ("Clean, deduplicate and debounce the rows", "shape --out shaped")
            }
        };
        let line = |more: &[String]| {
            let words = self.invocation.input.iter().chain(&setting).chain(more);
            words.map(|word| quoted(word)).collect::<Result<Vec<_>>>().map(|all| all.join(" "))
        };
        Ok(format!(
            "# {purpose} with this setting.\ndwellbench {command} {}\n\n\
             # Work out this page's figures again.\ndwellbench sweep {}\n",
            line(&[])?,
            line(&evidence)?
        ))
    }

    /// It has no goals, since a report is about the recommended setting if there is one.
    fn report(&self, pipeline: &Pipeline) -> Result<String> {
        let (_, axes) = self.along_stops(pipeline);
        let (sweep, estimates) =
            output::catching_warnings(|| self.sweep(pipeline, Some(&axes), None)).0?;
        let mut record = Record::new(machine::describe(), Command::Sweep(Box::new(sweep)));
        (record.estimates, record.plan_devices) = (estimates, self.plan_devices);
        record.further_rules = dwellbench_report::rules::further(pipeline);
        Ok(dwellbench_report::html(&record).unwrap_or_default())
    }
}

/// Quotes a word for a shell. Of a flag, only the value needs that.
fn quoted(word: &str) -> Result<String> {
    let is_flag = |name: &str| name.chars().all(|it| it == '-' || it.is_ascii_lowercase());
    let split = word.split_once('=').filter(|(name, _)| name.starts_with("--") && is_flag(name));
    let (flag, value) = split.map_or((String::new(), word), |(name, it)| (format!("{name}="), it));
    Ok(flag + &shlex::try_quote(value).map_err(Error::input)?)
}
