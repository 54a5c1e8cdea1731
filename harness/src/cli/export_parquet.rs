//! `dwellbench export parquet`

use std::path::{Path, PathBuf};

use dwellbench_files::{Chunk, ParquetWriter};
use dwellbench_proto::{FleetTime, Span, View, pb, table};
use dwellbench_report::terminal::harmless;
use dwellbench_target::{Replies, pages};
use futures::{StreamExt, TryStreamExt};

use crate::cli::stored::{Stored, StoredArgs};
use crate::error::{Exit, Result};
use crate::out_dir::OutDir;
use crate::output::{self, format};
use crate::scenario::RuleArgs;

const RAW: &str = "raw.parquet";
const CHANGES: &str = "changes.parquet";
const ROLLUP: &str = "rollup.parquet";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for raw.parquet, changes.parquet and rollup.parquet
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The dwell of the changes [default: the pipeline's]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    min_dwell: Option<Span>,
    /// When the last run of each device ends [default: the least clock of the producers]
    #[arg(long, value_name = "TIME")]
    now: Option<FleetTime>,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    stored: StoredArgs,
}

impl Args {
    pub async fn execute(self) -> Result<Exit> {
        let stored = self.stored.open().await?;
        let mut asked = stored.pipeline.clone();
        self.rules.apply_to_query(&mut asked)?;
        asked.min_dwell = self.min_dwell.unwrap_or(asked.min_dwell);
        let dwell = Some(asked.asking(asked.dwell()));
        let out = OutDir::prepare(&self.out, &[RAW, CHANGES, ROLLUP])?;
        let Stored { namespace, pipeline, durable, .. } = &stored;
        let has = |view| pipeline.view_from(view) != FleetTime::MAX;
        let all = || namespace.selection(&[]);

        stored.warn_if_raw_expired((None, None));
        let raw = namespace.read(table::RAW, &[], (None, None));
        write_if(pipeline.raw_retention(*durable) > Span::ZERO, &out, RAW, raw).await?;

        let now_us = self.now.map(|now| now.0);
        let request = pb::ChangesRequest { selection: Some(all()), now_us, window_us: None, dwell };
        let changes = pages!(namespace.engine(), changes, request).map_ok(|page| page.rows).boxed();
        write_if(has(View::Changes), &out, CHANGES, changes).await?;

        let bins = pages!(namespace.engine(), rollup, all()).map_ok(|page| page.rows).boxed();
        write_if(has(View::Rollup), &out, ROLLUP, bins).await?;
        Ok(Exit::Pass)
    }
}

async fn write_if<C: Chunk>(held: bool, out: &OutDir, name: &str, pages: Replies<C>) -> Result<()> {
    if !held {
        output::warn(format_args!("{name} is left out, as the namespace does not hold its rows"));
        return out.remove_stale(name);
    }
    let path = out.file(name);
    // Half a Parquet file cannot be read at all.
    let rows = write(&path, pages).await.inspect_err(|_| drop(out.remove_stale(name)))?;
    output::print(format_args!("{}: {}", harmless(path.display()), format::counted(rows, "row")));
    Ok(())
}

async fn write<C: Chunk>(path: &Path, mut pages: Replies<C>) -> Result<u64> {
    let (mut file, mut rows) = (ParquetWriter::create(path)?, 0);
    while let Some(page) = pages.try_next().await? {
        rows += page.rows() as u64;
        file.write(page)?;
    }
    file.finish()?;
    Ok(rows)
}
