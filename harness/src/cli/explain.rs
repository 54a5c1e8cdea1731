//! `dwellbench explain`

use std::fs;
use std::path::PathBuf;

use dwellbench_proto::FleetTime;
use dwellbench_report::terminal;
use dwellbench_report::terminal::{BOLD, DIM, Table, harmless, paint, prose};
use dwellbench_report::timeline::{Explanation, events, story};

use crate::analysis::timeline::Biography;
use crate::error::{Error, Exit, Result};
use crate::experiments::run::find_device;
use crate::out_dir::keep_apart;
use crate::output;
use crate::scenario::{PipelineArgs, ScenarioArgs};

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
    scenario: ScenarioArgs,
    #[command(flatten)]
    pipeline: PipelineArgs,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        let mut scenario = self.scenario.load()?;
        self.pipeline.apply_to(&mut scenario)?;
        let device = find_device(&scenario, &self.device)?;
        let (start, end) = (scenario.fleet.start(), scenario.fleet.end());
        let (from, to) = (self.from.unwrap_or(start).max(start), self.to.unwrap_or(end).min(end));
        if from >= to {
            let problem = "--from and --to leave nothing to show";
            return Err(Error::Input(format!("{problem}; the fleet runs from {start} to {end}")));
        }
        if let Some(out) = &self.out {
            keep_apart(&self.scenario.scenario, out)?;
        }

        let life = Biography::new(&scenario.as_it_ends(), device);
        let is_whole = (from, to) == (start, end);
        let close_ups = [life.worst_false_change(), life.worst_miss(), life.busiest_flaps()];
        let explanation = Explanation {
            scenario: &scenario.name,
            seed: scenario.settings.fleet.seed,
            transitions: life.transitions,
            whole: &life.window(start, end),
            window: &life.window(from, to),
            close_ups: close_ups.into_iter().flatten().filter(|_| is_whole).collect(),
        };
        if let Some(out) = &self.out {
            fs::write(out, explanation.html()).map_err(|cause| Error::file("write", out, cause))?;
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
