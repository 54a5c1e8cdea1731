//! `dwellbench replay` and `dwellbench add-view`: the two ways to derive from raw again.

use std::path::PathBuf;

use dwellbench_proto::{Counts, Fate, FleetTime, View, pb};
use dwellbench_report::terminal::Table;

use crate::cli::stored::{ArrivalArgs, StoredArgs, Use};
use crate::error::{Exit, Result};
use crate::output::{self, format};
use crate::scenario::{PipelineArgs, Source};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    arrivals: ArrivalArgs,
    /// Replace the whole pipeline by this scenario's, also its retention, equipment and tables
    ///
    /// --pipeline takes only the rules by which rows are shaped.
    #[arg(long, value_name = "SCENARIO", help_heading = "Pipeline")]
    rules: Option<PathBuf>,
    #[command(flatten)]
    pipeline: PipelineArgs,
    #[command(flatten)]
    stored: StoredArgs,
}

impl Args {
    pub async fn execute(self) -> Result<Exit> {
        let settings = self.rules.as_deref().map(|path| Source::find(path)?.parse()).transpose()?;
        let stored = self.stored.open_for(Use::Changing).await?;
        let mut rules =
            settings.map_or_else(|| stored.pipeline.clone(), |settings| settings.pipeline);
        self.pipeline.apply(&mut rules)?;
        let fixed = (rules != stored.pipeline).then(|| rules.into());
        show(&stored.namespace.replay(self.arrivals.range(), fixed).await?);
        Ok(Exit::Pass)
    }
}

#[derive(Debug, clap::Args)]
pub struct ViewArgs {
    /// current, rollup or changes
    view: View,
    /// Fill it from raw; otherwise it takes the rows whose arrival is later than any so far
    #[arg(long)]
    backfill: bool,
    /// Fill it only with the rows that arrived at this time or later
    #[arg(long, value_name = "TIME", requires = "backfill")]
    from: Option<FleetTime>,
    #[command(flatten)]
    stored: StoredArgs,
}

impl ViewArgs {
    pub async fn execute(self) -> Result<Exit> {
        let tables = self.stored.open_for(Use::Changing).await?.namespace;
        let Self { view, backfill, from, .. } = self;
        let rows = format::counted(tables.add_view(view, backfill, from).await?.rows, "raw row");
        let filled = if backfill { format!("filled from {rows}") } else { "empty".to_owned() };
        output::print(format_args!("Added the view {view}, {filled}"));
        Ok(Exit::Pass)
    }
}

fn show(replayed: &pb::Replayed) {
    let [before, after] =
        [replayed.before, replayed.after].map(|counts| Counts::from(counts.unwrap_or_default()));
    let mut table = Table::new("<>>");
    table.header(["", "before", "after"]);
    for fate in [Fate::PolicyFailed].into_iter().chain(Fate::ALL).rev() {
        if before[fate] > 0 || after[fate] > 0 {
            let [before, after] = [before[fate], after[fate]].map(format::count);
            table.row([fate.name(), &before, &after]);
        }
    }
    output::print(format_args!("Replayed {}\n{table}", format::counted(replayed.rows, "raw row")));
}
