//! The user's own pipeline as a target: events go to the topic that it reads, and answers come from
//! the one that it writes.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_kafka::producer::Producer;
use dwellbench_kafka::records::Form;
use dwellbench_kafka::topic::{PartitionInfo, Topic};
use dwellbench_proto::{Dwell, FleetTime, pb};
use dwellbench_target::{Answers, Batches, Description, Dialect, Liberties, Queries, Replies};
use dwellbench_target::{
    Result, RowReader, Target, TargetError, Visibility, async_trait, retrying,
};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::offsets::{GroupOffsets, PAUSE};
use super::output::add_record;
use super::reader::TopicReader;
use super::url::{Output, Url};
use super::writer::{self, Layout, SEND_LIMITS};
use super::{failed, fatal};
use crate::acks::Acked;
use crate::results::Results;

/// Without a group to follow, a pipeline that has written nothing for so long is taken to be done.
const QUIET: Duration = Duration::from_secs(10);

pub struct OutsideTarget {
    producer: Producer,
    layout: Layout,
    state: Arc<State>,
}

struct State {
    settings: Output,
    /// Of the pipeline's group, if it has one.
    offsets: Option<Arc<GroupOffsets>>,
    output: Topic,
    dialect: Dialect,
    reader: Mutex<(TopicReader, Results)>,
    acked: Acked,
    /// Where the output ended, and when either topic last grew.
    last_activity: Mutex<(i64, Instant)>,
}

impl OutsideTarget {
    pub async fn open(
        url: &Url,
        settings: &Output,
        partitions: usize,
        timeout: Duration,
    ) -> Result<Self> {
        let name = url.topic.as_deref().unwrap_or_default();
        let input = Topic::new(&url.brokers, name, settings.group.as_deref()).map_err(fatal)?;
        let output = Topic::output(&url.brokers, &settings.topic).map_err(fatal)?;
        output.prepare(url.partitions, timeout).await.map_err(fatal)?;
        let dialect = Dialect::tagged(url.fields.clone());
        let ends = retrying(timeout, || output.partitions().map_err(failed)).await?;
        let producer = Producer::new(&input).map_err(fatal)?;
        let mut offsets = None;
        if let Some(group) = &settings.group {
            offsets = Some(Arc::new(GroupOffsets::new(input, group, timeout).await?));
        }
        let state = State {
            settings: settings.clone(),
            offsets,
            reader: Mutex::new((TopicReader::new(&output, &ends)?, Results::default())),
            output,
            dialect: dialect.clone(),
            acked: Acked::default(),
            last_activity: Mutex::new((0, Instant::now())),
        };
        let layout = Layout { partitions, form: Form::Json, namespace: None, dialect };
        Ok(Self { producer, layout, state: Arc::new(state) })
    }
}

impl State {
    async fn results<T: Send + 'static>(
        self: Arc<Self>,
        take: impl FnOnce(&Results) -> T + Send + 'static,
    ) -> Result<T, TargetError> {
        let ends = self.final_ends().await?;
        let reading = tokio::task::spawn_blocking(move || {
            let ((reader, results), mut rows) =
                (&mut *self.reader.lock(), RowReader::new(&self.dialect));
            reader.read_to(&ends, |json| add_record(results, &mut rows, json))?;
            // Only its group shows that a pipeline which has written nothing is running at all.
            if results.is_empty() && self.settings.group.is_none() {
                let topic = &self.settings.topic;
                let cause = format!(
                    "the pipeline has written nothing about this run to {topic}; is it running?"
                );
                return Err(TargetError::NoAnswer(cause));
            }
            Ok(take(results))
        });
        reading.await.map_err(|cause| TargetError::Lost(cause.to_string()))?
    }

    async fn final_ends(&self) -> Result<Vec<PartitionInfo>, TargetError> {
        loop {
            let ends = self.output.partitions().await.map_err(failed)?;
            let (total, (before, since)) =
                (ends.iter().map(|info| info.end).sum(), *self.last_activity.lock());
            if self.settings.group.is_some() || total == before && since.elapsed() >= QUIET {
                return Ok(ends);
            }
            if total != before {
                *self.last_activity.lock() = (total, Instant::now());
            }
            sleep(10 * PAUSE).await;
        }
    }
}

impl Target for OutsideTarget {
    fn describe(&self) -> Description {
        let Output { layers, watermark, group, .. } = &self.state.settings;
        let mut description = Description::answering(layers);
        description.liberties = Liberties {
            ties: true,
            open_end: true,
            lookback_edge: Some(Liberties::USUAL_LOOKBACK_EDGE),
            any_copy: true,
            watermark: *watermark,
            ..Liberties::default()
        };
        let note = "throughput and latency are the brokers' alone; add group=G for the pipeline's";
        description.notes.extend(group.is_none().then(|| note.to_owned()));
        (description.pushes_results, description.limits) = (true, SEND_LIMITS);
        description
    }

    fn ingest(&self, producer: &str, batches: Batches) -> Replies<u64> {
        let state = Arc::clone(&self.state);
        let note = move |(sequence, clock)| {
            state.acked.set(clock);
            state.last_activity.lock().1 = Instant::now();
            sequence
        };
        writer::ingest(&self.producer, self.layout.clone(), producer, batches).map_ok(note).boxed()
    }

    fn held_up_by(&self) -> Option<String> {
        self.state.offsets.as_ref()?.held_up_by()
    }

    fn queries(&self) -> Option<&dyn Queries> {
        Some(self)
    }

    fn visibility(&self) -> Option<&dyn Visibility> {
        self.state.settings.group.as_ref().map(|_| self as &dyn Visibility)
    }
}

impl Visibility for OutsideTarget {
    fn visible(&self, _: &str) -> Replies<FleetTime> {
        let offsets = self.state.offsets.clone().expect("only a group makes rows visible");
        offsets.visible(self.state.acked.clone())
    }
}

#[async_trait]
impl Queries for OutsideTarget {
    fn changes(&self, _: FleetTime, _: &Dwell) -> Replies<Vec<pb::Change>> {
        stream::once(Arc::clone(&self.state).results(Results::changes)).boxed()
    }

    async fn answers(&self, devices: &[String], _: FleetTime) -> Result<Answers, TargetError> {
        let (devices, layers) = (devices.to_vec(), self.state.settings.layers.clone());
        Arc::clone(&self.state).results(move |results| results.answers(&devices, &layers)).await
    }
}
