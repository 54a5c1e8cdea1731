//! Kafka in a target file: the user's own JSON goes to one topic, and results come from others.

use std::num::NonZeroUsize;
use std::time::Duration;

use dwellbench_kafka::topic::Topic;
use dwellbench_target::{Error, Result, SendLimits, retrying};
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};

use super::host::FIRST_CONTACT_TIMEOUT;
use super::partitions::{Partitions, REQUEST_RECORDS};
use super::reader::TopicReader;
use super::writer::SEND_LIMITS;
use super::{checked_brokers, checked_name, failed, fatal};
use crate::file::Messages;
use crate::file::lanes::{Lanes, Layout};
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
    create_with: Option<usize>,
    lanes: Lanes<Partitions>,
}

impl Inlet {
    pub fn new(send: &Send) -> Result<Self> {
        if super::settings().start.is_some() {
            return Err(Error::input(
                "--kafka-start needs a kafka:// target; start a target file's brokers yourself",
            ));
        }
        let topic = topic(&send.url, send.topic().unwrap_or_default(), None)?;
        let layout =
            Layout { connections: 1, per: None, together: REQUEST_RECORDS, limits: SEND_LIMITS };
        let create_with = send.partitions.map(NonZeroUsize::get);
        Ok(Self { topic, create_with, lanes: Lanes::new(Partitions::default(), layout) })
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
            self.lanes.server().open(&self.topic, count).await.map_err(fatal)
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
        let silent =
            format!("the brokers at {} have left records without an ack", self.topic.brokers);
        Some(match self.lanes.server().last_failure() {
            Some(cause) => format!("{silent}; the last error was: {cause}"),
            None => silent,
        })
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
