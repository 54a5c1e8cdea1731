//! `dwellbench label`

use std::path::{Path, PathBuf};

use dwellbench_proto::Pipeline;
use dwellbench_report::terminal::{harmless, wrapped};

use crate::analysis::evidence::{Evidence, EvidenceArgs, Runs, labels};
use crate::analysis::label;
use crate::cli::input::Files;
use crate::error::{Error, Exit, Result};
use crate::out_dir::keep_apart;
use crate::output::{self, format};
use crate::scenario::{Count, RowRuleArgs};

const MAX_COUNT: usize = 1_000_000;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The file to write; one that holds answers is never replaced
    #[arg(long, value_name = "CSV")]
    out: PathBuf,
    /// Draw only runs of this status, which narrows its bounds; may be repeated [default: all]
    #[arg(long, value_name = "S")]
    status: Vec<String>,
    /// How many runs to draw
    #[arg(long, value_name = "N", default_value = "200")]
    count: Count<MAX_COUNT>,
    /// Earlier answers: draw other runs, where these leave the most doubt; may be repeated
    #[arg(long, value_name = "CSV")]
    labels: Vec<PathBuf>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    rules: RowRuleArgs,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        let Self { out, status, count, labels, files, rules } = self;
        files.keep_apart([out.clone()])?;
        labels.iter().try_for_each(|earlier| keep_apart(earlier, &out))?;
        protect_answers(&out)?;
        let (conventions, earlier) =
            (files.conventions(), EvidenceArgs { labels, ..EvidenceArgs::default() });
        let mut pipeline = Pipeline::default();
        rules.apply(&mut pipeline.rules);
        let recording = files.read(None, &pipeline)?;
        let evidence = Evidence::gather(&recording, &pipeline, &earlier, &conventions)?;
        let runs = &evidence.runs;
        let statuses = status.iter().map(|typed| find(runs, typed)).collect::<Result<Vec<_>>>()?;
        let drawn = label::draw(&evidence, &statuses, count.get());
        if drawn.is_empty() {
            return Err(Error::Input(format!(
                "{} has no change of status left to label; its last 15m are too recent to judge",
                recording.name
            )));
        }
        label::write(&out, &recording, runs, &drawn)?;

        let mut counts = vec![0; runs.statuses.len()];
        for (device, run) in &drawn {
            counts[runs.devices[*device].runs[*run].status] += 1;
        }
        let by_status = runs.statuses.iter().zip(counts).filter(|(_, count)| *count > 0);
        let by_status: Vec<_> =
            by_status.map(|(status, count)| format!("{count} {status}")).collect();
        let text = format!(
            "{} holds {}: {}. In the column `real`, write yes if the device really was in that \
             status when the run began, and no if it was not. Leave it empty if you cannot tell.",
            out.display(),
            format::counted(drawn.len() as u64, "run"),
            by_status.join(", "),
        );
        output::print(wrapped(&text, ""));
        let all = earlier.labels.iter().chain([&out]);
        let flags: Vec<_> =
            all.map(|path| format!("--labels {}", harmless(path.display()))).collect();
        output::print(format_args!("\nThen sweep the same export with {}", flags.join(" ")));
        Ok(Exit::Pass)
    }
}

/// A file that cannot be read as labels may hold answers too, so it is kept as well.
fn protect_answers(out: &Path) -> Result<()> {
    let has_content = out.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    if has_content && !labels::is_unanswered(out) {
        let cause = "it exists, and holds answers or something else; choose another name";
        return Err(Error::file("write", out, cause));
    }
    Ok(())
}

fn find(runs: &Runs, typed: &str) -> Result<usize> {
    runs.status(typed).ok_or_else(|| {
        let known = runs.statuses.iter().take(20).cloned().collect::<Vec<_>>().join(", ");
        Error::Input(format!("--status {typed}: the file has no such status; it has {known}"))
    })
}
