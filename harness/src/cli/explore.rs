//! `dwellbench explore`

use std::path::PathBuf;
use std::sync::Arc;

use clap::parser::ValueSource;
use dwellbench_proto::Pipeline;

use super::input::{Files, Input, InputArgs};
use super::listen;
use crate::analysis::evidence::EvidenceArgs;
use crate::error::{Exit, Result};
use crate::out_dir::keep_all_apart;
use crate::pages::explore::{Explorer, Fleet, Invocation, PAGE_FLAGS, Recorded, SettingArgs};
use crate::scenario::{Devices, RuleArgs};
use crate::{output, runtime};

const MORE_HELP: &str = "\
Answers that are given on the page are saved at once to the last CSV file of --labels, which need
not exist yet, or else to NAME-labels.csv in this folder. Ctrl-C ends the command.";

#[derive(Debug, clap::Args)]
#[command(after_help = MORE_HELP)]
pub struct Args {
    /// Where to serve the page; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: String,
    /// The size of the fleet for totals, and for goals per hour, shift or day [default: as it is]
    #[arg(long, value_name = "N")]
    plan_devices: Option<Devices>,
    #[command(flatten)]
    setting: SettingArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    evidence: EvidenceArgs,
}

impl Args {
    /// `cli` describes the whole command line.
    pub fn execute(self, cli: clap::Command) -> Result<Exit> {
        let (explorer, warnings) = output::catching_warnings(|| self.explorer(invocation(cli)));
        warnings.iter().for_each(output::warn);
        let explorer = Arc::new(Explorer { warnings, ..explorer? });
        explorer.admit()?;
        runtime::on_this_thread(listen::serve_page_until_stopped(&self.listen, explorer))
    }

    fn explorer(&self, invocation: Invocation) -> Result<Explorer> {
        let mut from_file = RuleArgs::default();
        from_file.pipeline_file.clone_from(&self.setting.rules.pipeline_file);
        let mut base = Pipeline::default();
        let fleet = match self.input.clone().resolve()? {
            Input::Scenario(given) => {
                self.evidence.refuse_for_scenario()?;
                let scenario = given.load()?;
                base.clone_from(&scenario.settings.pipeline);
                Fleet::Simulated(Box::new(scenario))
            }
            Input::Files(files) => Fleet::Recorded(Box::new(self.recorded(files)?)),
        };
        from_file.apply(&mut base)?;
        let plan_devices = self.plan_devices.map(|devices| devices.0);
        let (warnings, memos) = Default::default();
        Ok(Explorer { fleet, base, plan_devices, invocation, warnings, memos })
    }

    fn recorded(&self, files: Files) -> Result<Recorded> {
        let mut evidence = self.evidence.clone();
        let is_csv =
            |path: &mut PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("csv"));
        let own = || format!("{}-labels.csv", files.name()).into();
        let given = evidence.labels.pop_if(is_csv);
        let answers = evidence.truth.is_none().then(|| given.unwrap_or_else(own));
        keep_all_apart(files.paths.iter().chain(evidence.paths()), answers.clone())?;
        let (conventions, mut pipeline) = (files.conventions(), Pipeline::default());
        self.setting.apply(&mut pipeline)?;
        let recording = files.read(None, &pipeline)?;
        if let Some(path) = answers.as_ref().filter(|path| path.exists()) {
            output::note(format_args!("Going on with the answers in {}", path.display()));
        }
        Ok(Recorded { recording, conventions, evidence, answers })
    }
}

/// Sorts the arguments that were typed by the commands that take them too.
fn invocation(mut cli: clap::Command) -> Invocation {
    let (matches, mut sorted) = (cli.get_matches_mut(), Invocation::default());
    let Some((name, matches)) = matches.subcommand() else { return sorted };
    let evidence = <EvidenceArgs as clap::Args>::augment_args(clap::Command::new("evidence"));
    let args = cli.find_subcommand(name).into_iter().flat_map(clap::Command::get_arguments);
    for arg in args.filter(|arg| !arg.is_global_set()) {
        let id = arg.get_id().as_str();
        if !matches.try_contains_id(id).unwrap_or(false)
            || matches.value_source(id) != Some(ValueSource::CommandLine)
        {
            continue;
        }
        let is_evidence = evidence.get_arguments().any(|own| own.get_id() == id);
        for value in matches.get_raw(id).into_iter().flatten().map(|it| it.to_string_lossy()) {
            match arg.get_long() {
                None => sorted.input.push(value.into_owned()),
                Some("listen" | "labels") => {}
                Some(flag) if PAGE_FLAGS.contains(&flag) => {
                    sorted.setting.push((flag.to_owned(), value.into_owned()));
                }
                Some(flag) if is_evidence || flag == "plan-devices" => {
                    sorted.evidence.push(format!("--{flag}={value}"));
                }
                Some(flag) if arg.get_action().takes_values() => {
                    sorted.input.push(format!("--{flag}={value}"));
                }
                Some(flag) => sorted.input.push(format!("--{flag}")),
            }
        }
    }
    sorted
}
