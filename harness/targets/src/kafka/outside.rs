//! The user's own pipeline as a target: events go to the topic that it reads, and answers come from
//! the one that it writes.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_kafka::producer::Producer;
use dwellbench_kafka::records::Form;
use dwellbench_kafka::topic::{PartitionInfo, Topic};
use dwellbench_proto::{Dwell, FleetTime, Span, pb};
use dwellbench_target::{Answers, Batches, Description, Dialect, Liberties, Queries, Replies};
use dwellbench_target::{Result, Target, TargetError, Visibility, async_trait, retrying};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::output::{OutputReader, Results};
use super::url::{Output, Url};
use super::writer::{self, Layout, SEND_LIMITS};
use super::{failed, fatal};

/// Between two looks at the offsets. It is the precision of the latency.
const PAUSE: Duration = Duration::from_millis(20);
/// Without a group to follow, a pipeline that has written nothing for so long is taken to be done.
const QUIET: Duration = Duration::from_secs(10);

pub struct OutsideTarget {
    producer: Producer,
    layout: Layout,
    state: Arc<State>,
}

struct State {
    settings: Output,
    /// With the pipeline's group, if it has one.
    input: Topic,
    /// Where the input ended before the run.
    before: Vec<PartitionInfo>,
    output: Topic,
    reader: Mutex<OutputReader>,
    /// The clock of the last batch that the brokers acked.
    acked: Mutex<FleetTime>,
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
        let output = Topic::new(&url.brokers, &settings.topic, None).map_err(fatal)?;
        output.prepare(url.partitions, timeout).await.map_err(fatal)?;
        let dialect = Dialect::tagged(url.fields.clone());
        let ends = retrying(timeout, || output.partitions().map_err(failed)).await?;
        let state = State {
            settings: settings.clone(),
            before: retrying(timeout, || input.partitions().map_err(failed)).await?,
            reader: Mutex::new(OutputReader::new(&output, &ends, dialect.clone())?),
            input,
            output,
            acked: Mutex::new(FleetTime::MIN),
            last_activity: Mutex::new((0, Instant::now())),
        };
        let layout = Layout { partitions, form: Form::Json, namespace: None, dialect };
        let producer = Producer::new(&state.input).map_err(fatal)?;
        Ok(Self { producer, layout, state: Arc::new(state) })
    }
}

impl State {
    /// Waits for a clock whose rows the group has all committed. `waiting` has earlier clocks, each
    /// with where the input then ended.
    async fn next_done(
        &self,
        waiting: &mut VecDeque<(FleetTime, Vec<PartitionInfo>)>,
    ) -> Result<FleetTime, TargetError> {
        loop {
            sleep(PAUSE).await;
            let clock = *self.acked.lock();
            let partitions = self.input.partitions().await.map_err(failed)?;
            if waiting.back().is_none_or(|(last, _)| *last < clock) {
                waiting.push_back((clock, partitions.clone()));
            }
            // A group has no offset in a partition where it never found a record.
            let is_done = |(_, then): &mut (FleetTime, Vec<PartitionInfo>)| {
                let mut partitions = then.iter().zip(&partitions).zip(&self.before);
                partitions.all(|((then, now), before)| {
                    then.end <= now.committed.unwrap_or(0).max(before.end)
                })
            };
            if let Some((clock, _)) = std::iter::from_fn(|| waiting.pop_front_if(is_done)).last() {
                return Ok(clock);
            }
        }
    }

    async fn results<T: Send + 'static>(
        self: Arc<Self>,
        take: impl FnOnce(&Results) -> T + Send + 'static,
    ) -> Result<T, TargetError> {
        let ends = self.final_ends().await?;
        let reading = tokio::task::spawn_blocking(move || {
            let mut reader = self.reader.lock();
            reader.read_to(&ends)?;
            // Only its group shows that a pipeline which has written nothing is running at all.
            if reader.results.is_empty() && self.settings.group.is_none() {
                let topic = &self.settings.topic;
                let cause = format!(
                    "the pipeline has written nothing about this run to {topic}; is it running?"
                );
                return Err(TargetError::NoAnswer(cause));
            }
            Ok(take(&reader.results))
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
            lookback_edge: Some(Span::from_secs(1)),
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
            *state.acked.lock() = clock;
            state.last_activity.lock().1 = Instant::now();
            sequence
        };
        writer::ingest(&self.producer, self.layout.clone(), producer, batches).map_ok(note).boxed()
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
        let next = |(state, mut waiting): (Arc<State>, _)| async move {
            Ok(Some((state.next_done(&mut waiting).await?, (state, waiting))))
        };
        stream::try_unfold((Arc::clone(&self.state), VecDeque::new()), next).boxed()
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
