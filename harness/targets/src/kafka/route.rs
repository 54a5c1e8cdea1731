//! Kafka in a target file: the user's own JSON goes to one topic, and results come from others.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::time::Duration;

use dwellbench_kafka::producer::Producer;
use dwellbench_kafka::records::partition_of;
use dwellbench_kafka::topic::Topic;
use dwellbench_target::{Error, Result, SendLimits, retrying};
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};

use super::host::FIRST_CONTACT_TIMEOUT;
use super::reader::TopicReader;
use super::writer::SEND_LIMITS;
use super::{checked_brokers, checked_name, failed, fatal};
use crate::file::lanes::{Failure, Lanes, Layout, Server};
use crate::file::place::Place;
use crate::file::route::{Ack, Route};
use crate::file::source::{Following, Sink};
use crate::file::spec::Send;
use crate::file::{Message, Messages};

/// The reader looks this often whether anybody still wants its records.
const POLL: Duration = Duration::from_millis(100);
/// With their headers, they fit the 1 MB that librdkafka puts into one request by default.
const REQUEST_BYTES: usize = 900_000;
const REQUEST_RECORDS: usize = 4096;

pub fn topic(place: &Place, name: &str, group: Option<&str>) -> Result<Topic> {
    let brokers = checked_brokers(&place.authority).map_err(Error::Input)?;
    Topic::new(&brokers, &checked_name("topic", name).map_err(Error::Input)?, group).map_err(fatal)
}

pub struct Inlet {
    topic: Topic,
    create_with: Option<usize>,
    lanes: Lanes<Partitions>,
}

/// Each partition is a lane. An idempotent producer has one request in flight for each, and
/// librdkafka spins while further records wait behind it, so they wait in the lane instead.
struct Partitions {
    producer: Producer,
    /// The greeting finds it.
    count: OnceLock<usize>,
}

impl Inlet {
    pub fn new(send: &Send) -> Result<Self> {
        if super::settings().start.is_some() {
            return Err(Error::input(
                "--kafka-start needs a kafka:// target; start a target file's brokers yourself",
            ));
        }
        let topic = topic(&send.url, send.topic().unwrap_or_default(), None)?;
        let partitions =
            Partitions { producer: Producer::new(&topic).map_err(fatal)?, count: OnceLock::new() };
        let layout =
            Layout { connections: 1, per: None, together: REQUEST_RECORDS, limits: SEND_LIMITS };
        let create_with = send.partitions.map(NonZeroUsize::get);
        Ok(Self { topic, create_with, lanes: Lanes::new(partitions, layout) })
    }
}

impl Partitions {
    fn count(&self) -> usize {
        self.count.get().copied().unwrap_or(1)
    }
}

impl Server for Partitions {
    type Connection = ();

    fn lane_of(&self, device: &str) -> Option<usize> {
        Some(partition_of(device.as_bytes(), self.count()))
    }

    fn connect(&self, _: Option<&Message<'_>>) -> impl Future<Output = Result<(), Failure>> {
        std::future::ready(Ok(()))
    }

    async fn deliver(&self, (): &mut (), messages: &[Message<'_>]) -> Result<(), Failure> {
        let longest = messages.iter().map(|it| it.device.len() + it.json.len()).max();
        for request in messages.chunks((REQUEST_BYTES / longest.unwrap_or(1)).max(1)) {
            let partition = partition_of(request[0].device.as_bytes(), self.count());
            let records = request.iter().map(|message| (message.device.as_bytes(), message.json));
            let write = |delivery: &_| self.producer.send_all(partition, records, delivery);
            self.producer.clone().deliver(write).await.map_err(failed)?;
        }
        Ok(())
    }
}

impl Route for Inlet {
    fn send(&self, messages: Messages) -> Ack {
        self.lanes.send(messages)
    }

    fn greet(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            let count =
                self.topic.prepare(self.create_with, FIRST_CONTACT_TIMEOUT).await.map_err(fatal)?;
            self.lanes.server().count.get_or_init(|| count);
            Ok(())
        })
    }

    /// Each partition needs one request in flight and one ready. More would only go cold in memory.
    fn limits(&self) -> SendLimits {
        let enough = 2 * REQUEST_RECORDS * self.partitions();
        SendLimits::new(SEND_LIMITS.interval, enough.min(SEND_LIMITS.unacked_rows))
    }

    fn partitions(&self) -> usize {
        self.lanes.server().count()
    }

    fn held_up_by(&self) -> Option<String> {
        Some(format!("the brokers at {} have left records without an ack", self.topic.brokers))
    }
}

/// Hands `sink` each record that is written from now on.
pub async fn follow(
    place: &Place,
    name: &str,
    create_with: Option<usize>,
    mut sink: Sink,
) -> Result<Following> {
    let Topic { brokers, name, .. } = topic(place, name, None)?;
    let topic = Topic::output(&brokers, &name).map_err(fatal)?;
    topic.prepare(create_with, FIRST_CONTACT_TIMEOUT).await.map_err(fatal)?;
    let ends = retrying(FIRST_CONTACT_TIMEOUT, || topic.partitions().map_err(failed)).await?;
    let reader = TopicReader::new(&topic, &ends)?;
    let (tell, ended) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let outcome = reader.follow(POLL, || !tell.is_closed(), &mut sink);
        tell.send(outcome.err().map(|error| error.to_string()).unwrap_or_default()).ok();
    });
    Ok(ended.map(Result::unwrap_or_default).boxed())
}
