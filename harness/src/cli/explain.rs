//! `dwellbench explain`

use std::path::PathBuf;

use dwellbench_proto::FleetTime;
use dwellbench_report::terminal;
use dwellbench_report::terminal::{BOLD, DIM, Table, harmless, paint, prose};
use dwellbench_report::timeline::{Explanation, events, story};

use crate::analysis::timeline::DeviceHistory;
use crate::cli::input::{Files, Input, InputArgs};
use crate::error::{Error, Exit, Result};
use crate::experiments::run::find_device;
use crate::out_dir::{keep_all_apart, write_file};
use crate::output;
use crate::scenario::{PipelineArgs, ScenarioArgs, closest};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The device's id, such as pump-000007
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    device: String,
    /// Show only what comes after this time, such as 2026-01-01T08:00:00Z
    #[arg(long, value_name = "TIME")]
    from: Option<FleetTime>,
    /// Show only what comes before this time
    #[arg(long, value_name = "TIME")]
    to: Option<FleetTime>,
    /// Also write the timeline as an HTML file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    pipeline: PipelineArgs,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        match self.input.clone().resolve()? {
            Input::Scenario(scenario) => self.of_scenario(&scenario),
            Input::Files(files) => self.of_files(files),
        }
    }

    fn of_scenario(&self, given: &ScenarioArgs) -> Result<Exit> {
        let mut scenario = given.load()?;
        self.pipeline.apply_to(&mut scenario)?;
        let device = find_device(&scenario, &self.device)?;
        keep_all_apart(scenario.inputs(), self.out.clone())?;
        let history = DeviceHistory::new(&scenario.as_it_ends(), device);
        self.show(&history, &scenario.name, scenario.settings.fleet.seed)
    }

    fn of_files(&self, files: Files) -> Result<Exit> {
        keep_all_apart(
            files.paths.iter().chain(&self.pipeline.rules.pipeline_file),
            self.out.clone(),
        )?;
        let (recording, pipeline) = files.read_with(None, &self.pipeline)?;
        recording.period()?;
        let Some(device) = recording.devices.iter().find(|device| device.id == self.device) else {
            let ids: Vec<_> = recording.devices.iter().map(|device| device.id.as_str()).collect();
            let lower: Vec<_> = ids.iter().map(|id| id.to_lowercase()).collect();
            let meant =
                closest(&self.device, &lower.iter().map(String::as_str).collect::<Vec<_>>());
            let advice = match lower.iter().position(|id| Some(id.as_str()) == meant) {
                Some(at) => format!("did you mean {}?", ids[at]),
                None => format!("its ids run from {} to {}", ids[0], ids[ids.len() - 1]),
            };
            let (name, id) = (&recording.name, &self.device);
            return Err(Error::Input(format!("--device: {name} has no device {id:?}; {advice}")));
        };
        self.show(&DeviceHistory::of_recorded(&recording, device, &pipeline)?, &recording.name, 0)
    }

    fn show(&self, history: &DeviceHistory, name: &str, seed: u64) -> Result<Exit> {
        let whole = history.whole();
        let (start, end) = (whole.from, whole.to);
        let (from, to) = (self.from.unwrap_or(start).max(start), self.to.unwrap_or(end).min(end));
        let is_whole = (from, to) == (start, end);
        if from >= to && !is_whole {
            let problem = "--from and --to leave nothing to show";
            let input = if whole.is_recorded() { "file" } else { "fleet" };
            return Err(Error::Input(format!("{problem}; the {input} runs from {start} to {end}")));
        }
        let close_ups =
            [history.worst_false_change(), history.worst_miss(), history.busiest_flaps()];
        let explanation = Explanation {
            scenario: name,
            seed,
            transitions: history.transitions,
            whole: &whole,
            window: &history.window(from, to),
            close_ups: close_ups.into_iter().flatten().filter(|_| is_whole).collect(),
        };
        if let Some(out) = &self.out {
            write_file(out, explanation.html())?;
        }
        output::print(summary(&explanation));
        if let Some(out) = &self.out {
            output::print(format_args!("\nSaved as {}", harmless(out.display())));
        }
        Ok(Exit::Pass)
    }
}

fn summary(explanation: &Explanation<'_>) -> String {
    let [headline, setting] = [(BOLD, explanation.headline()), (DIM, explanation.setting())]
        .map(|(style, text)| prose(style, &text));
    let mut blocks = vec![
        format!("{headline}\n{setting}"),
        terminal::timeline::drawing(explanation.window),
        Table::from(&events(explanation.window)).to_string(),
    ];
    for close_up in &explanation.close_ups {
        let (title, told) = story(close_up);
        let flags = format!("--from {} --to {}", close_up.from, close_up.to);
        let (title, told) = (paint(BOLD, title), prose(anstyle::Style::new(), &told));
        blocks.push(format!("{title} {}\n{told}", paint(DIM, format_args!("({flags})"))));
    }
    blocks.join("\n\n")
}
