//! Alerts by the place in the input at which they fired, which makes a cursor that misses none.

use std::future::ready;

use dwellbench_proto::pb;
use futures::future::try_join_all;
use futures::stream::{self, StreamExt, TryStreamExt};
use prost::Message;
use xxhash_rust::xxh3::xxh3_64;

use super::Namespace;
use crate::layers::Position;
use crate::shard::paging::Scope;
use crate::shard::{Shard, Unread};
use crate::{Error, Pages};

impl Namespace {
    /// Streams what has fired since the cursor, and then the next cursor. On Kafka, each
    /// `partition` has a place of its own in that.
    pub(crate) async fn alert_log(
        &self,
        cursor: Option<pb::AlertCursor>,
        partition: i32,
    ) -> Result<Pages<pb::AlertLogPage>, Error> {
        self.equipment()?;
        // What is not yet materialized has fired nothing for the devices without a row in it.
        let positions =
            self.shards.threads.iter().map(|it| it.ask(|shard| shard.derived_through()));
        let through = try_join_all(positions).await?.into_iter().min().unwrap_or_default();
        // No alert depends on which views there are.
        let mut pipeline = pb::Pipeline::from((*self.pipeline()).clone());
        pipeline.views_from_us.clear();
        let pipeline_hash = xxh3_64(&pipeline.encode_to_vec());
        let mut known = cursor.into_iter().flat_map(|cursor| cursor.positions);
        let known = known.find(|known| known.partition == partition);
        let after = known.map(|known| self.place_of(known, pipeline_hash)).transpose()?;

        let answer = move |shard: &Shard, slot, rows: &mut _| {
            shard.fired_between(slot, after, through, rows);
        };
        let materialized = Scope { fresh: false, ..self.scope(None) };
        let pages = materialized.pages(answer, |rows: Vec<Unread>| rows).and_then(|rows| {
            let rows = rows.into_iter().map(|row| row.alert).collect::<Option<_>>();
            ready(
                rows.map(|rows| pb::AlertLogPage { rows, cursor: None })
                    .ok_or(Error::AlertsExpired),
            )
        });
        let Position { ingested, step } = through.max(after.unwrap_or_default());
        let (created_us, instance) = (self.origin.created.map(|time| time.0), self.instance);
        let positions = vec![pb::AlertPosition {
            partition,
            created_us,
            instance,
            ingested,
            step,
            pipeline_hash,
        }];
        let last =
            pb::AlertLogPage { rows: Vec::new(), cursor: Some(pb::AlertCursor { positions }) };
        Ok(pages.chain(stream::iter([Ok(last)])).boxed())
    }

    /// Steps are not stored, so after a restart a cursor goes back to its last batch.
    fn place_of(&self, known: pb::AlertPosition, pipeline_hash: u64) -> Result<Position, Error> {
        let pb::AlertPosition { created_us, instance, ingested, step, .. } = known;
        let latest = self.shards.producers.lock().position;
        if created_us != self.origin.created.map(|time| time.0) || ingested > latest.ingested {
            return Err(Error::ForeignCursor);
        }
        if known.pipeline_hash != pipeline_hash {
            return Err(Error::ReplayedSinceCursor);
        }
        Ok(Position { ingested, step: if instance == self.instance { step } else { 0 } })
    }
}
