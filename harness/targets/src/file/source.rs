//! Where a pipeline's results are read: somewhere that is asked, or a topic that is followed.

use std::num::NonZeroUsize;
use std::time::Duration;

use bytes::Bytes;
use dwellbench_proto::FleetTime;
use dwellbench_target::{Error, Result, TargetError, async_trait};
use futures::future::BoxFuture;

use super::command::Program;
use super::place::{Place, System};
use super::spec::{Read, Send as SendSpec, Side};
use crate::{http, kusto, mqtt, postgres};

/// Some ten million changes.
pub const MAX_ANSWER_BYTES: usize = 1 << 30;

/// The values of a read's placeholders.
#[derive(Clone, Debug)]
pub struct Asked {
    pub now: FleetTime,
    /// It ends the id of each of the run's devices.
    pub run: String,
    /// It begins the id of each of the run's probes.
    pub probe: String,
}

impl Asked {
    pub const NAMES: [&str; 3] = ["now", "run", "probe"];

    pub fn text_of(&self, name: &str) -> Option<String> {
        match name {
            "now" => Some(self.now.to_string()),
            "run" => Some(self.run.clone()),
            "probe" => Some(self.probe.clone()),
            _ => None,
        }
    }
}

#[async_trait]
pub trait Fetch: Send + Sync {
    /// Returns all the rows that there are now, as CSV or JSON.
    async fn fetch(&self, asked: &Asked) -> Result<Bytes, TargetError>;
}

/// Takes each record of a topic.
pub type Sink = Box<dyn FnMut(&[u8]) + Send>;
/// Runs until a topic can no longer be followed, and then says why.
pub type Following = BoxFuture<'static, String>;

pub enum Source {
    Asked(Box<dyn Fetch>),
    Topic(Box<Topic>),
}

pub struct Topic {
    /// With what it inherits from `[send]`.
    read: Read,
    place: Place,
    name: String,
    #[cfg_attr(not(feature = "kafka"), expect(dead_code, reason = "only Kafka creates topics"))]
    partitions: Option<usize>,
    side: Side,
}

impl Source {
    /// Nothing is connected yet. On the server of `[send]`, a read signs in as the sender does.
    pub fn new(read: &Read, send: &SendSpec, side: &Side, timeout: Duration) -> Result<Self> {
        let (mut read, place) = (read.clone(), read.url.as_ref().unwrap_or(&send.url));
        if place.is_same_server(&send.url) {
            read.headers = read.headers.or(send.headers.clone());
            read.user = read.user.or(send.user.clone());
            read.password = read.password.or(send.password.clone());
        }
        let (user, password) = (read.user.as_deref(), read.password.as_ref());
        Ok(Self::Asked(match (&read.command, &read.query, place.system) {
            (Some(command), ..) => Box::new(Program::new(command, side)?),
            (_, Some(text), System::Kusto) => {
                Box::new(kusto::route::Query::new(place, text, timeout)?)
            }
            (_, Some(text), _) => Box::new(postgres::Query::new(
                postgres::Database::new(place, user, password, side)?,
                text,
            )),
            (.., System::Http) => Box::new(http::Page::new(place, read.headers.as_ref(), side)?),
            _ => {
                let name = read.topic.as_deref().or(place.path()).unwrap_or_default().to_owned();
                let (place, partitions) = (place.clone(), send.partitions.map(NonZeroUsize::get));
                return Ok(Self::Topic(
                    Topic { read, place, name, partitions, side: side.clone() }.into(),
                ));
            }
        }))
    }
}

impl Topic {
    /// Returns once every later record will reach `sink`.
    pub async fn follow(&self, sink: Sink) -> Result<Following> {
        let Self { read, place, name, side, .. } = self;
        match place.system {
            System::Mqtt => {
                let broker =
                    mqtt::Broker::new(place, read.user.as_deref(), read.password.as_ref(), side)?;
                mqtt::follow(&broker, name, sink).await
            }
            #[cfg(feature = "kafka")]
            System::Kafka => crate::kafka::route::follow(place, name, self.partitions, sink).await,
            _ => Err(Error::input(crate::NO_KAFKA)),
        }
    }
}
