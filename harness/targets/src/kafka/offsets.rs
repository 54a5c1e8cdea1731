//! Tells how far a pipeline has come, by the offsets that its consumer group commits.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_kafka::topic::{PartitionInfo, Topic};
use dwellbench_proto::FleetTime;
use dwellbench_target::{Replies, Result, TargetError, retrying};
use futures::{StreamExt, TryFutureExt, stream};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::failed;
use crate::acks::Acked;

/// Between two looks at the offsets. It is the precision of the latency.
pub const PAUSE: Duration = Duration::from_millis(20);

pub struct GroupOffsets {
    /// It names the group.
    topic: Topic,
    group: String,
    /// Where the topic ended before the run.
    before: Vec<PartitionInfo>,
    last: Mutex<Vec<PartitionInfo>>,
}

impl GroupOffsets {
    pub async fn new(topic: Topic, group: &str, timeout: Duration) -> Result<Self> {
        let before = retrying(timeout, || topic.partitions().map_err(failed)).await?;
        Ok(Self { topic, group: group.to_owned(), last: Mutex::new(before.clone()), before })
    }

    /// Returns the clocks whose rows the group has all committed.
    pub fn visible(self: Arc<Self>, acked: Acked) -> Replies<FleetTime> {
        let next = |(offsets, acked, mut waiting): (Arc<Self>, Acked, _)| async move {
            let clock = offsets.next_done(&acked, &mut waiting).await?;
            Ok(Some((clock, (offsets, acked, waiting))))
        };
        stream::try_unfold((self, acked, VecDeque::new()), next).boxed()
    }

    /// Waits until the group has committed all that the topic has now.
    pub async fn catch_up(&self) -> Result<(), TargetError> {
        self.next_done(&Acked::default(), &mut VecDeque::new()).await.map(drop)
    }

    /// `waiting` has earlier clocks, each with where the topic then ended.
    async fn next_done(
        &self,
        acked: &Acked,
        waiting: &mut VecDeque<(FleetTime, Vec<PartitionInfo>)>,
    ) -> Result<FleetTime, TargetError> {
        loop {
            sleep(PAUSE).await;
            let clock = acked.get();
            let partitions = self.topic.partitions().await.map_err(failed)?;
            self.last.lock().clone_from(&partitions);
            if waiting.back().is_none_or(|(last, _)| *last < clock) {
                waiting.push_back((clock, partitions.clone()));
            }
            let is_done = |(_, then): &mut (_, Vec<_>)| self.behind(then, &partitions) == 0;
            if let Some((clock, _)) = std::iter::from_fn(|| waiting.pop_front_if(is_done)).last() {
                return Ok(clock);
            }
        }
    }

    /// Counts the run's records up to `ends` that are not committed `now`. A group has no offset
    /// in a partition where it never found a record.
    fn behind(&self, ends: &[PartitionInfo], now: &[PartitionInfo]) -> i64 {
        let partitions = ends.iter().zip(now).zip(&self.before);
        partitions
            .map(|((ends, now), before)| {
                (ends.end - now.committed.unwrap_or(0).max(before.end)).max(0)
            })
            .sum()
    }

    /// Returns `None` if the group had committed everything at the last look.
    pub fn held_up_by(&self) -> Option<String> {
        let (last, group, topic) = (self.last.lock(), &self.group, &self.topic.name);
        let behind = Some(self.behind(&last, &last)).filter(|behind| *behind > 0)?;
        if last.iter().all(|partition| partition.committed.is_none()) {
            return Some(format!(
                "group {group} has committed nothing on {topic}; is it running, and does it commit offsets?"
            ));
        }
        Some(format!("group {group} has not committed the last {behind} records of {topic}"))
    }
}
