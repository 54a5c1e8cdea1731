//! A target file's pipeline while it is open.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_files::Field;
use dwellbench_proto::{Dwell, FleetTime, Span, pb};
use dwellbench_target::{
    Answers, Batches, Description, KeptEvent, Layer, Liberties, Queries, Replies, Request,
};
use dwellbench_target::{Target, TargetError, Ticket, Visibility, async_trait};
use futures::{StreamExt, stream};

use super::answers::{Output, read_settled};
use super::connector::{Joined, TargetFile};
use super::opening::Share;
use super::probes::Plan;
use super::processes::Meter;
use super::sender::Sender;
use super::source::Asked;
use crate::results::Results;

/// With so many devices for each partition, the odds that one gets none are some in a million.
const PUSHED_PER_PARTITION: usize = 20;

#[derive(Clone)]
pub struct FileTarget {
    description: Description,
    sender: Arc<Sender>,
    /// An agent only sends.
    reader: Option<Arc<Reader>>,
    meter: Option<Meter>,
}

pub struct Reader {
    pub outputs: Vec<Output>,
    pub asked: Asked,
    /// How long the results must stand still, if the senders saw their last rows and if they did not.
    pub settle: Duration,
    pub quiet: Duration,
    pub timeout: Duration,
    pub is_watched_by_agents: bool,
    /// Rows with this time bring the pipeline's watermark to the fleet's end.
    pub push: Option<(Plan, FleetTime)>,
    pub read_as_of: tokio::sync::Mutex<Option<FleetTime>>,
}

impl FileTarget {
    pub(super) fn new(
        file: &TargetFile,
        request: &Request,
        sender: Sender,
        reader: Reader,
        meter: Option<Meter>,
        share: &Share,
        mut notes: Vec<String>,
    ) -> Self {
        let mut layers: Vec<_> = reader.outputs.iter().map(|output| output.layer).collect();
        if request.is_in_parts && reader.push.is_some() {
            layers.clear();
            notes.push("results that wait for a watermark cannot be judged between trials; `run` judges them".to_owned());
        }
        let mut description = Description::answering(&layers);
        description.liberties = Liberties {
            ties: true,
            open_end: true,
            lookback_edge: Some(Liberties::USUAL_LOOKBACK_EDGE),
            longer_lookback: !file.template.has(Field::Arrival),
            any_copy: true,
            watermark: file.spec.liberties.watermark,
        };
        (description.notes, description.ticket) = (notes, Some(Ticket::new(&Joined, share)));
        (description.pushes_results, description.limits) = (true, sender.route.limits());
        Self { description, sender: Arc::new(sender), reader: Some(Arc::new(reader)), meter }
    }

    pub(super) fn sending(sender: Sender) -> Self {
        let mut description = Description::default();
        (description.pushes_results, description.limits) = (true, sender.route.limits());
        Self { description, sender: Arc::new(sender), reader: None, meter: None }
    }

    /// Says whether those who sent the rows, here or on agents, have seen the last of them.
    fn is_watched(&self) -> bool {
        let has_agents = self.sender.acked.get() == FleetTime::MIN;
        let agents_watch = self.reader.as_ref().is_some_and(|reader| reader.is_watched_by_agents);
        self.sender.is_watching() && (!has_agents || agents_watch)
    }

    /// Takes something from one table as of `now`, or returns `None` if that table is not read.
    async fn table<T>(
        &self,
        layer: Layer,
        now: Option<FleetTime>,
        take: impl FnOnce(&Results) -> T,
    ) -> Result<Option<T>, TargetError> {
        let Some(reader) = &self.reader else { return Ok(None) };
        let Some(output) = reader.outputs.iter().find(|output| output.layer == layer) else {
            return Ok(None);
        };
        let mut read_as_of = reader.read_as_of.lock().await;
        if let Some(now) = now.filter(|now| *read_as_of != Some(*now)) {
            self.read(reader, now).await?;
            *read_as_of = Some(now);
        }
        Ok(Some(output.with(take)))
    }

    async fn read(&self, reader: &Reader, now: FleetTime) -> Result<(), TargetError> {
        let mut settle = if self.is_watched() { reader.settle } else { reader.quiet };
        if let Some((plan, time)) = &reader.push {
            let count = PUSHED_PER_PARTITION * self.sender.route.partitions();
            let devices = (0..count).map(|nth| format!("{}-end-{nth}", reader.asked.probe));
            self.sender.send_probes(&plan.rows(devices, *time)).await?;
            if !self.sender.wait_for_group().await? {
                settle = reader.quiet;
            }
        }
        read_settled(
            &reader.outputs,
            &Asked { now, ..reader.asked.clone() },
            settle,
            reader.timeout,
        )
        .await?;
        // Only a probe or an offset shows that a pipeline which has written nothing is running at all.
        if !self.is_watched() && reader.outputs.iter().all(|output| output.with(Results::is_empty))
        {
            let cause =
                "nothing that was read is about this run's devices; is the pipeline running?";
            return Err(TargetError::NoAnswer(cause.to_owned()));
        }
        Ok(())
    }
}

#[async_trait]
impl Target for FileTarget {
    fn describe(&self) -> Description {
        let mut description = self.description.clone();
        description.notes.extend(self.sender.notes());
        if let Some(reader) = self.reader.as_ref().filter(|_| !self.is_watched()) {
            let quiet = Span::from_secs_f64(reader.quiet.as_secs_f64());
            let done = format!(", and results were judged once they had stood still for {quiet}");
            let done = if reader.outputs.is_empty() { "" } else { &done };
            description
                .notes
                .push(format!("throughput and latency are those of the acks alone{done}"));
        }
        description
    }

    fn ingest(&self, _: &str, batches: Batches) -> Replies<u64> {
        self.sender.ingest(batches)
    }

    async fn flush(&self) -> Result<(), TargetError> {
        self.sender.flush().await
    }

    async fn stats(&self) -> Result<pb::NamespaceStats, TargetError> {
        let meter = self.meter.clone();
        let process = tokio::task::spawn_blocking(move || Some(meter?.stats())).await;
        Ok(pb::NamespaceStats { process: process.unwrap_or_default(), ..Default::default() })
    }

    fn held_up_by(&self) -> Option<String> {
        self.sender.held_up_by()
    }

    fn queries(&self) -> Option<&dyn Queries> {
        (!self.description.layers.is_empty()).then_some(self)
    }

    fn visibility(&self) -> Option<&dyn Visibility> {
        self.sender.is_watching().then_some(&*self.sender)
    }
}

#[async_trait]
impl Queries for FileTarget {
    fn changes(&self, now: FleetTime, _: &Dwell) -> Replies<Vec<pb::Change>> {
        let target = self.clone();
        let changes =
            async move { target.table(Layer::Changes, Some(now), Results::changes).await };
        stream::once(async { changes.await.map(Option::unwrap_or_default) }).boxed()
    }

    async fn answers(&self, devices: &[String], now: FleetTime) -> Result<Answers, TargetError> {
        let of =
            |layer| self.table(layer, Some(now), move |results| results.answers(devices, &[layer]));
        // `kept` is given no time, so its table is read now too.
        self.table(Layer::Dedup, Some(now), |_| ()).await?;
        Ok(Answers {
            current: of(Layer::Current).await?.and_then(|answers| answers.current),
            rollup: of(Layer::Rollup).await?.and_then(|answers| answers.rollup),
            ..Answers::default()
        })
    }

    async fn kept(&self, devices: &[String]) -> Result<Option<Vec<KeptEvent>>, TargetError> {
        self.table(Layer::Dedup, None, |results| results.kept(devices)).await
    }
}
