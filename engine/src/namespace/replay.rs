//! Deriving a namespace again from its raw rows. That fills new shards, which then take the place
//! of the old, so no row can count twice and a replay that fails changes nothing.

use std::sync::Arc;

use dwellbench_proto::{FleetTime, Pipeline, PipelineError, Span, View, pb};

use super::Namespace;
use super::tables::arrivals;
use crate::Error;
use crate::raw::Log;
use crate::shard::Shard;
use crate::shard::pool::Shards;

/// A checkpoint holds only the hashes of the keys, from which no other key can be made.
const KEY_IS_FIXED: PipelineError = PipelineError {
    key: "rules.dedup_key",
    problem: "cannot be changed once rows have expired from raw",
};

impl Namespace {
    /// Mends failures and applies fixed rules. It blocks, and so does ingest meanwhile.
    pub fn replay(&self, request: pb::ReplayRequest) -> Result<pb::Replayed, Error> {
        let mut log = self.writer.as_ref().ok_or(Error::NoRaw)?.log().lock();
        let old = self.pipeline();
        let rules = request.pipeline.map(Pipeline::try_from).transpose()?;
        let first_gap = old.failures.iter().find(|failure| !failure.transactional);
        let first_gap = first_gap.filter(|_| rules.is_none()).map(|failure| failure.from.0);
        let range = arrivals(request.from_us, request.to_us)?;
        let mut pipeline = Pipeline {
            failures: old.failures.clone(),
            views_from: old.views_from.clone(),
            batching: old.batching,
            materialization: old.materialization,
            ..rules.unwrap_or_else(|| (*old).clone())
        };
        pipeline.mend(range.start, range.end);
        let needed_from = request.from_us.or(first_gap).map_or(FleetTime::MIN, FleetTime);
        self.derive_again(&mut log, pipeline, needed_from)
    }

    /// Adds a view that the pipeline was created without. It blocks, and so does ingest meanwhile.
    pub fn add_view(&self, request: &pb::AddViewRequest) -> Result<pb::Replayed, Error> {
        let view: View = request.view.parse()?;
        let mut log = self.writer.as_ref().map(|writer| writer.log().lock());
        // Without a log, this is what keeps batches and other changes out.
        let no_batches = self.shards.producers.lock();
        if self.require(view).is_ok() {
            return Err(Error::ViewExists(view));
        }
        let mut pipeline = (*self.pipeline()).clone();
        if request.backfill {
            drop(no_batches);
            let from = arrivals(request.from_us, None)?.start;
            pipeline.views_from.insert(view, from);
            return self.derive_again(log.as_mut().ok_or(Error::NoRaw)?, pipeline, from);
        }
        self.shards.flush();
        let latest = self.shards.ask_all(|shard| shard.latest_arrival())?.into_iter().max();
        let from = latest.flatten().map_or(FleetTime::MIN, |latest| latest + Span::from_micros(1));
        pipeline.views_from.insert(view, from);
        log.as_mut().map(|log| log.set_pipeline(&pipeline, false)).transpose()?;
        for thread in &self.shards.threads {
            thread.tell(move |shard| shard.start_view(view, from));
        }
        *self.pipeline.write() = Arc::new(pipeline);
        let counts = Some(self.shards.counts()?.into());
        Ok(pb::Replayed { rows: 0, before: counts, after: counts })
    }

    fn derive_again(
        &self,
        log: &mut Log,
        pipeline: Pipeline,
        needed_from: FleetTime,
    ) -> Result<pb::Replayed, Error> {
        pipeline.validate()?;
        let old = self.pipeline();
        if old.raw_retention(log.snapshot.is_durable()) == Span::ZERO {
            return Err(Error::NoRaw);
        }
        let keys = |of: &Pipeline| of.row_rules().map(|rules| rules.dedup_key).cases();
        match log.snapshot.reaches_back_to() {
            Some(reach) if needed_from < reach => return Err(Error::RawExpired(reach)),
            Some(_) if pipeline.bin != old.bin => return Err(Error::BinIsFixed),
            Some(_) if keys(&pipeline) != keys(&old) => return Err(KEY_IS_FIXED.into()),
            _ => {}
        }
        self.shards.flush();
        let fresh = Shards::start(&pipeline, self.shards())?;
        let rows = log.snapshot.replay(&fresh)?;
        let (before, after) = (self.shards.counts()?, fresh.counts()?);
        let derived = fresh.ask_all(Shard::take)?;
        log.set_pipeline(&pipeline, true)?;

        let mut subscriptions = self.subscriptions.lock();
        subscriptions.start_over();
        for (thread, derived) in self.shards.threads.iter().zip(derived) {
            thread.tell(|shard| shard.replace_with(derived));
        }
        *self.pipeline.write() = Arc::new(pipeline);
        Ok(pb::Replayed { rows, before: Some(before.into()), after: Some(after.into()) })
    }
}
