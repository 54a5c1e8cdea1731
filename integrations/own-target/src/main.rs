//! A `dwellbench` that also knows `--target memory://`: a small pipeline inside this process.
//! With `memory://?dwell=30s` it ignores the dwell that it is asked for, as a misconfigured one does.
//! With `brief=true` it also answers its kept rows, and leaves out all that a pipeline may.

mod pipeline;

use std::fmt;
use std::process::ExitCode;
use std::str::FromStr;
use std::sync::Arc;

use dwellbench_target::proto::{Dwell, FleetTime, Span, pb};
use dwellbench_target::{
    Batches, Connector, Description, KeptEvent, Layer, Opened, Options, Queries,
};
use dwellbench_target::{
    Replies, Request, Result, Scheme, SequencedBatch, Target, TargetError, async_trait,
};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use pipeline::Pipeline;

fn main() -> ExitCode {
    dwellbench::main_with(&[Scheme::new::<Url>(&["memory://"])])
}

#[derive(Debug)]
struct Url(Options);

impl FromStr for Url {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let options =
            Options::parse(text.split_once('?').unwrap_or_default().1, &["dwell", "brief"])?;
        options.get::<bool>("brief")?;
        options.get::<Span>("dwell").map(|_| Self(options))
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "memory://{}", self.0)
    }
}

#[async_trait]
impl Connector for Url {
    async fn open(&self, request: &Request) -> Result<Opened> {
        let pipeline = Arc::new(Mutex::new(Pipeline::new(request.pipeline.lookback)));
        let (dwell, is_brief) =
            (self.0.get("dwell").ok().flatten(), self.0.get("brief") == Ok(Some(true)));
        Ok(Opened::new(Memory { pipeline, dwell, is_brief }))
    }
}

struct Memory {
    pipeline: Arc<Mutex<Pipeline>>,
    dwell: Option<Span>,
    is_brief: bool,
}

impl Target for Memory {
    fn describe(&self) -> Description {
        let mut description = Description::answering(&[Layer::Changes]);
        description.layers.extend(self.is_brief.then_some(Layer::Dedup));
        description.notes.push("no row crosses a network".to_owned());
        description
    }

    fn ingest(&self, _producer: &str, batches: Batches) -> Replies<u64> {
        let pipeline = Arc::clone(&self.pipeline);
        // Work on the caller's thread would hold up the sender, and be blamed on the generator.
        let apply = move |batch: SequencedBatch| {
            let pipeline = Arc::clone(&pipeline);
            tokio::task::spawn_blocking(move || {
                batch.rows.rows().for_each(|row| pipeline.lock().add(&row));
                batch.sequence
            })
        };
        batches.then(apply).map_err(|cause| TargetError::Refused(cause.to_string())).boxed()
    }

    fn queries(&self) -> Option<&dyn Queries> {
        Some(self)
    }
}

#[async_trait]
impl Queries for Memory {
    fn changes(&self, now: FleetTime, dwell: &Dwell) -> Replies<Vec<pb::Change>> {
        let mut changes =
            self.pipeline.lock().changes(now, |id| self.dwell.unwrap_or(dwell.of(id)));
        if self.is_brief {
            changes.retain_mut(|change| {
                change.changed_at_us -= change.changed_at_us % 1000;
                !std::mem::take(&mut change.previous_status).is_empty()
            });
        }
        stream::iter([Ok(changes)]).boxed()
    }

    async fn kept(&self, devices: &[String]) -> Result<Option<Vec<KeptEvent>>, TargetError> {
        let mut rows = self.pipeline.lock().kept_rows(devices);
        for row in &mut rows {
            row.timestamp.0 -= row.timestamp.0 % 1000;
        }
        Ok(Some(rows))
    }
}
