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
use crate::file::Messages;
use crate::file::place::Place;
use crate::file::route::{Ack, Route};
use crate::file::source::{Following, Sink};
use crate::file::spec::Send;

/// The reader looks this often whether anybody still wants its records.
const POLL: Duration = Duration::from_millis(100);

pub fn topic(place: &Place, name: &str, group: Option<&str>) -> Result<Topic> {
    let brokers = checked_brokers(&place.authority).map_err(Error::Input)?;
    Topic::new(&brokers, &checked_name("topic", name).map_err(Error::Input)?, group).map_err(fatal)
}

pub struct Inlet {
    topic: Topic,
    producer: Producer,
    create_with: Option<usize>,
    /// The greeting counts them.
    partitions: OnceLock<usize>,
}

impl Inlet {
    pub fn new(send: &Send) -> Result<Self> {
        let topic = topic(&send.url, send.topic().unwrap_or_default(), None)?;
        let (producer, create_with) =
            (Producer::new(&topic).map_err(fatal)?, send.partitions.map(NonZeroUsize::get));
        Ok(Self { topic, producer, create_with, partitions: OnceLock::new() })
    }
}

impl Route for Inlet {
    fn send(&self, messages: Messages) -> Ack {
        let acked = self.producer.clone().deliver(|delivery| {
            for message in messages.iter() {
                let key = message.device.as_bytes();
                let partition = partition_of(key, self.partitions());
                self.producer.send(partition, Some(key), None, &message.json, delivery);
            }
        });
        acked.map_err(failed).boxed()
    }

    fn greet(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            let count =
                self.topic.prepare(self.create_with, FIRST_CONTACT_TIMEOUT).await.map_err(fatal)?;
            self.partitions.get_or_init(|| count);
            Ok(())
        })
    }

    fn limits(&self) -> SendLimits {
        SEND_LIMITS
    }

    fn partitions(&self) -> usize {
        self.partitions.get().copied().unwrap_or(1)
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
