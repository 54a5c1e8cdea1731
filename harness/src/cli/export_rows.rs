//! `dwellbench export parquet` and `dwellbench export delta`

use std::path::{Path, PathBuf};

use dwellbench_files::{Chunk, DELTA_LOG, ParquetWriter, write_delta_log};
use dwellbench_proto::{FleetTime, Span, View, pb, table};
use dwellbench_report::terminal::harmless;
use dwellbench_target::{Replies, pages};
use futures::{StreamExt, TryStreamExt};

use crate::cli::stored::{Stored, StoredArgs};
use crate::error::{Error, Exit, Result};
use crate::out_dir::OutDir;
use crate::output::{self, format};
use crate::scenario::RuleArgs;

const RAW: &str = "raw";
const CHANGES: &str = "changes";
const ROLLUP: &str = "rollup";
/// The one file of a Delta table.
const PART: &str = "part-00000.parquet";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each table is a file.
    Parquet,
    /// Each table is a folder.
    Delta,
}

impl Layout {
    fn name(self, table: &str) -> String {
        if self == Self::Parquet { format!("{table}.parquet") } else { table.to_owned() }
    }

    /// A Delta table may have commits of others, so none is replaced.
    fn prepare(self, out: &Path) -> Result<OutDir> {
        let names = [RAW, CHANGES, ROLLUP].map(|table| self.name(table));
        if self == Self::Parquet {
            return OutDir::prepare(out, &names.each_ref().map(String::as_str));
        }
        match names.iter().map(|name| out.join(name)).find(|it| it.join(DELTA_LOG).exists()) {
            Some(table) => {
                Err(Error::file("write", &table, "it is a Delta table already; give another --out"))
            }
            None => OutDir::prepare(out, &[]),
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for the tables raw, changes and rollup
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The dwell of the changes. A group or status that has its own keeps it [default: the pipeline's]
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
    pub async fn execute(self, layout: Layout) -> Result<Exit> {
        let stored = self.stored.open().await?;
        let mut asked = stored.pipeline.clone();
        self.rules.apply_to_query(&mut asked)?;
        asked.min_dwell = self.min_dwell.unwrap_or(asked.min_dwell);
        let dwell = Some(asked.asking(asked.dwell()));
        let out = (layout, &layout.prepare(&self.out)?);
        let Stored { namespace, pipeline, durable, .. } = &stored;
        let has = |view| pipeline.view_from(view) != FleetTime::MAX;
        let all = || namespace.selection(&[]);

        stored.warn_if_raw_expired((None, None));
        let raw = namespace.read(table::RAW, &[], (None, None));
        write_if(pipeline.raw_retention(*durable) > Span::ZERO, out, RAW, raw).await?;

        let now_us = self.now.map(|now| now.0);
        let request = pb::ChangesRequest { selection: Some(all()), now_us, window_us: None, dwell };
        let changes = pages!(namespace.engine(), changes, request).map_ok(|page| page.rows).boxed();
        write_if(has(View::Changes), out, CHANGES, changes).await?;

        let bins = pages!(namespace.engine(), rollup, all()).map_ok(|page| page.rows).boxed();
        write_if(has(View::Rollup), out, ROLLUP, bins).await?;
        Ok(Exit::Pass)
    }
}

async fn write_if<C: Chunk>(
    held: bool,
    (layout, out): (Layout, &OutDir),
    table: &str,
    pages: Replies<C>,
) -> Result<()> {
    let name = layout.name(table);
    if !held {
        output::warn(format_args!("{name} is left out, as the namespace does not hold its rows"));
        return if layout == Layout::Parquet { out.remove_stale(&name) } else { Ok(()) };
    }
    let path = out.file(&name);
    let rows = if layout == Layout::Parquet {
        write(&path, pages).await?
    } else {
        let rows = write(&OutDir::prepare(&path, &[PART])?.file(PART), pages).await?;
        write_delta_log::<C>(&path, PART, rows)?;
        rows
    };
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
