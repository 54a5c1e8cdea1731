//! The flags that change a pipeline: its lookback, its dwells and its further rules.

use std::collections::BTreeSet;
use std::mem;
use std::path::PathBuf;

use dwellbench_proto::{Damping, Decimals, DedupKey, Pipeline, Rules, Span, StatusFrom};
use dwellbench_report::rules;

use super::{Scenario, Source};
use crate::error::{Error, Result};
use crate::output;

const FURTHER: &str = "Further rules";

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
    #[command(flatten)]
    pub rules: RuleArgs,
}

/// The further rules.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[group(skip)]
pub struct RuleArgs {
    /// The dwell of one status, such as FAULT=0s; may be repeated
    #[arg(long, value_name = "STATUS=D", help_heading = FURTHER, value_parser = status_dwell)]
    status_dwell: Vec<(String, Span)>,
    /// Damp a run if more than so many runs of its device began in the window before it
    #[arg(long, value_name = "N", help_heading = FURTHER)]
    #[arg(requires_all = ["damp_window", "damp_dwell"])]
    #[arg(value_parser = clap::value_parser!(u16).range(..=i64::from(Damping::MAX_ABOVE)))]
    damp_above: Option<u16>,
    /// The window in which damping counts runs
    #[arg(long, value_name = "D", help_heading = FURTHER, requires = "damp_above")]
    damp_window: Option<Span>,
    /// A damped run must last at least this long
    #[arg(long, value_name = "D", help_heading = FURTHER, requires = "damp_above")]
    damp_dwell: Option<Span>,
    #[command(flatten)]
    pub rows: RowRuleArgs,
    /// Start from the lookback, dwells and rules of this scenario, such as a sweep's pick.toml
    #[arg(long = "pipeline", value_name = "SCENARIO", help_heading = FURTHER)]
    pub pipeline_file: Option<PathBuf>,
}

/// The further rules that decide which runs there are.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[group(skip)]
pub struct RowRuleArgs {
    /// Take the status from the value, such as 'HOT>200,OK<198'; SENSOR: before it names a sensor
    #[arg(long, value_name = "RULE", help_heading = FURTHER)]
    status_from: Option<StatusFrom>,
    /// What copies have in common: id, id+timestamp, or timestamp (with the sensor) [default: id]
    #[arg(long, value_name = "KEY", help_heading = FURTHER)]
    pub dedup_key: Option<DedupKey>,
    /// Round values to so many decimals [default: 1]
    #[arg(long, value_name = "N|none", help_heading = FURTHER)]
    decimals: Option<Decimals>,
}

fn named_dwell(text: &str, advice: &str) -> Result<(String, Span), String> {
    match text.rsplit_once('=').map(|(name, dwell)| (name.trim(), dwell)) {
        None | Some(("", _)) => Err(advice.to_owned()),
        Some((name, dwell)) => {
            Ok((name.to_owned(), dwell.parse::<Span>().map_err(|error| error.to_string())?))
        }
    }
}

fn group_dwell(text: &str) -> Result<(String, Span), String> {
    named_dwell(text, "write a group and its dwell, like pump=5m")
}

fn status_dwell(text: &str) -> Result<(String, Span), String> {
    let advice = "write one status and its dwell, like FAULT=0s, and repeat the flag for another";
    named_dwell(text, advice).and_then(|named| {
        let is_list = named.0.contains('=') && named.0.contains(',');
        if is_list { Err(advice.to_owned()) } else { Ok(named) }
    })
}

impl PipelineArgs {
    /// Devices that have a dwell of their own keep it.
    pub fn apply(&self, pipeline: &mut Pipeline) -> Result<()> {
        self.apply_by(pipeline, |group| Ok(format!("{group}-")))
    }

    /// Does the same for a scenario, which knows its groups and their prefixes.
    pub fn apply_to(&self, scenario: &mut Scenario) -> Result<()> {
        let mut pipeline = scenario.settings.pipeline.clone();
        self.apply_by(&mut pipeline, |group| scenario.prefix_of(group))?;
        scenario.take_pipeline(pipeline, &self.rules);
        Ok(())
    }

    fn apply_by(
        &self,
        pipeline: &mut Pipeline,
        prefix_of: impl Fn(&str) -> Result<String, String>,
    ) -> Result<()> {
        self.rules.apply(pipeline)?;
        pipeline.lookback = self.lookback.unwrap_or(pipeline.lookback);
        pipeline.min_dwell = self.min_dwell.unwrap_or(pipeline.min_dwell);
        for (group, dwell) in &self.group_dwell {
            let refuse = |problem| Error::Input(format!("--group-dwell: {problem}"));
            pipeline.min_dwell_by_prefix.insert(prefix_of(group).map_err(refuse)?, *dwell);
        }
        rules::further(pipeline).iter().for_each(output::note);
        Ok(())
    }
}

impl Scenario {
    /// Takes the pipeline that the flags have made of its own.
    pub fn take_pipeline(&mut self, pipeline: Pipeline, flags: &RuleArgs) {
        self.settings.pipeline = pipeline;
        self.pipeline_file.clone_from(&flags.pipeline_file);
        // A scenario without groups may stand for a fleet that it does not describe.
        if !self.settings.group.is_empty() {
            warn_of_absent_statuses(&self.settings.pipeline, || self.statuses());
        }
    }
}

/// A dwell for a misspelt status would do nothing, and no figure would show it.
pub fn warn_of_absent_statuses(pipeline: &Pipeline, sent: impl FnOnce() -> BTreeSet<String>) {
    let dwells = pipeline.dwells();
    let named: BTreeSet<_> = dwells.iter().flat_map(|(_, own)| own.by_status.keys()).collect();
    let Some(present) = (!named.is_empty()).then(sent) else { return };
    let derived = statuses_from_values(pipeline);
    for status in named.into_iter().filter(|it| !present.contains(*it) && !derived.contains(*it)) {
        output::warn(format_args!("no row has the status {status}, so its dwell does nothing"));
    }
}

/// The same goes for a prefix with which no id of a file begins.
pub fn warn_of_absent_prefixes<Id: AsRef<str>>(pipeline: &Pipeline, ids: impl FnOnce() -> Vec<Id>) {
    let named: BTreeSet<_> =
        pipeline.min_dwell_by_prefix.keys().chain(pipeline.rules_by_prefix.keys()).collect();
    let Some(ids) = (!named.is_empty()).then(ids) else { return };
    for prefix in named.into_iter().filter(|it| !ids.iter().any(|id| id.as_ref().starts_with(*it)))
    {
        output::warn(format_args!(
            "no device's id begins with {prefix:?}, so its own rule does nothing"
        ));
    }
}

/// Returns the statuses that the pipeline takes from values.
pub fn statuses_from_values(pipeline: &Pipeline) -> BTreeSet<String> {
    let rules = pipeline.row_rules();
    let limits = rules.iter().filter_map(|(_, own)| own.status_from.as_ref());
    limits.flat_map(|rule| [rule.above().0, rule.below().0].map(str::to_owned)).collect()
}

impl RuleArgs {
    /// Groups that have a rule of their own keep it.
    pub fn apply(&self, pipeline: &mut Pipeline) -> Result<()> {
        if let Some(file) = &self.pipeline_file {
            // How rows are held, and for how long, is no rule by which they are shaped.
            let Pipeline { retention, equipment, windows, batching, materialization, .. } =
                pipeline.clone();
            *pipeline = Pipeline {
                retention,
                equipment,
                windows,
                batching,
                materialization,
                tables: mem::take(&mut pipeline.tables),
                failures: mem::take(&mut pipeline.failures),
                views_from: mem::take(&mut pipeline.views_from),
                ..Source::find(file)?.parse()?.pipeline
            };
        }
        let rules = &mut pipeline.rules;
        for (status, dwell) in &self.status_dwell {
            rules.set_status_dwell(status, *dwell);
        }
        if let Self { damp_above: Some(n), damp_window: Some(w), damp_dwell: Some(d), .. } = *self {
            rules.damping = Some(Damping::new(n, w, d));
        }
        self.rows.apply(rules);
        pipeline.validate().map_err(|error| Error::Input(format!("the pipeline's {error}")))
    }

    /// Applies the flags to a query on rows that were shaped already.
    pub fn apply_to_query(&self, pipeline: &mut Pipeline) -> Result<()> {
        let before = pipeline.clone();
        self.apply(pipeline)?;
        if pipeline.row_rules() != before.row_rules() {
            return Err(Error::input(
                "the dedup key, the decimals and a status from a value are applied as rows come in, \
                 so a query cannot change them; `dwellbench replay` takes them",
            ));
        }
        let lists = |it: &Pipeline| {
            [&it.ignored_statuses, &it.ignored_kinds, &it.alarm_kinds, &it.telemetry_kinds]
                .map(Vec::clone)
        };
        let settled = [
            ("lookback", pipeline.lookback != before.lookback),
            ("bin", pipeline.bin != before.bin),
            ("future_limit", pipeline.future_limit != before.future_limit),
            ("lists of kinds and statuses", lists(pipeline) != lists(&before)),
        ];
        for (name, _) in settled.iter().filter(|(_, differs)| *differs) {
            output::warn(format_args!(
                "the answer keeps the namespace's {name}, and not the file's, since the rows were \
                 shaped as they came in; `dwellbench replay` shapes them again"
            ));
        }
        Ok(())
    }

    /// Returns the flags that set these rules, each with its value.
    pub fn flags(rules: &Rules) -> Vec<(&'static str, String)> {
        let dwells = rules.status_dwell.iter();
        let mut flags: Vec<_> =
            dwells.map(|(status, dwell)| ("status-dwell", format!("{status}={dwell}"))).collect();
        if let Some(Damping { above, window, dwell, .. }) = rules.damping {
            let values = [above.to_string(), window.to_string(), dwell.to_string()];
            flags.extend(["damp-above", "damp-window", "damp-dwell"].into_iter().zip(values));
        }
        flags.extend(rules.status_from.as_ref().map(|rule| ("status-from", rule.to_string())));
        flags.extend(rules.dedup_key.map(|key| ("dedup-key", key.to_string())));
        flags.extend(rules.decimals.map(|decimals| ("decimals", decimals.to_string())));
        flags
    }
}

impl RowRuleArgs {
    pub fn apply(&self, rules: &mut Rules) {
        rules.status_from = self.status_from.clone().or(rules.status_from.take());
        rules.dedup_key = self.dedup_key.or(rules.dedup_key);
        rules.decimals = self.decimals.or(rules.decimals);
    }
}
