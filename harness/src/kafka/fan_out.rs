//! Asks every partition once, at the node that has it.
//!
//! A call names its partition, and the offset at which that ended when the query began. A node
//! answers only for that partition, and only once it has read so far. So no partition can be
//! missed or counted twice, and a node that has lost one without knowing gives no stale answer.

use std::collections::HashMap;
use std::error::Error as _;
use std::time::Duration;

use futures::future::try_join_all;
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use prost::Message;
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::{Request, Response, Status, Streaming};

use super::topic::{Claim, Topic};
use crate::connect::{Connection, Peer, root_cause};
use crate::target::TargetError;

/// A node that has gone silent is given up in half of this, which is less than Kafka takes.
const PATIENCE: Duration = Duration::from_secs(10);
const NOTE: &str = "dwellbench-partition-bin";

/// What a gateway and a node say of a partition, in the metadata of a call and of its reply.
#[derive(Clone, Message)]
pub struct Note {
    #[prost(string, tag = "1")]
    pub topic: String,
    #[prost(int32, tag = "2")]
    pub partition: i32,
    /// The answer must have every record before this offset.
    #[prost(int64, tag = "3")]
    pub end: i64,
    #[prost(string, tag = "4")]
    pub namespace: String,
    /// In a reply: why the answer is incomplete.
    #[prost(string, optional, tag = "5")]
    pub flaw: Option<String>,
    /// In a reply: how many records were skipped.
    #[prost(uint64, tag = "6")]
    pub unreadable: u64,
}

impl Note {
    pub fn from(metadata: &MetadataMap) -> Option<Self> {
        Self::decode(metadata.get_bin(NOTE)?.to_bytes().ok()?).ok()
    }

    pub fn add_to(&self, metadata: &mut MetadataMap) {
        metadata.insert_bin(NOTE, MetadataValue::from_bytes(&self.encode_to_vec()));
    }
}

/// One partition's reply.
pub struct Part<T> {
    pub reply: T,
    pub note: Note,
    pub owner: String,
}

pub type Pages<T> = BoxStream<'static, Result<T, Status>>;

impl<T: Send + 'static> Part<Streaming<T>> {
    pub fn pages(self) -> Pages<T> {
        let Self { reply, note, owner } = self;
        reply.map_err(move |status| blame(&status, note.partition, &owner)).boxed()
    }
}

/// The error that an answer made of these parts must end in, if any.
pub fn flaw_of<T>(parts: &[Part<T>]) -> Option<Status> {
    parts.iter().find_map(|part| part.note.flaw.as_deref()).map(incomplete)
}

fn incomplete(flaw: &str) -> Status {
    Status::data_loss(format!("the answer is incomplete: {flaw}"))
}

/// A node that cannot be reached is no fault of the request, and asking again may help.
fn blame(status: &Status, partition: i32, owner: &str) -> Status {
    if let Some(cause) = status.source().map(root_cause) {
        return Status::unavailable(format!("{owner}, which had partition {partition}: {cause}"));
    }
    // A namespace that is not found may have been cut off the topic.
    let flaw = Note::from(status.metadata()).and_then(|note| note.flaw);
    match flaw.filter(|_| status.code() == tonic::Code::NotFound) {
        Some(flaw) => incomplete(&flaw),
        None => Status::new(status.code(), status.message()),
    }
}

pub fn to_status(error: TargetError) -> Status {
    match error {
        TargetError::Lost(cause) => Status::unavailable(cause),
        TargetError::Refused(cause) => Status::failed_precondition(cause),
    }
}

pub struct FanOut {
    pub topic: Topic,
    /// By the address that a node has committed.
    connections: Mutex<HashMap<String, Connection>>,
}

impl FanOut {
    pub fn new(topic: Topic) -> Self {
        Self { topic, connections: Mutex::default() }
    }

    /// Every partition's reply, in order, or an error.
    pub async fn ask<Ask: Clone, Reply, Call>(
        &self,
        namespace: &str,
        request: &Ask,
        call: impl Fn(Connection, Request<Ask>) -> Call,
    ) -> Result<Vec<Part<Reply>>, Status>
    where
        Call: Future<Output = Result<Response<Reply>, Status>>,
    {
        let claims = self.topic.claims().await.map_err(to_status)?;
        self.connections.lock().retain(|owner, _| claims.iter().any(|claim| claim.owner == *owner));
        let mut calls = Vec::new();
        for Claim { partition, end, owner, .. } in claims {
            let mut request = Request::new(request.clone());
            let (topic, namespace) = (self.topic.name.to_string(), namespace.to_owned());
            Note { topic, partition, end, namespace, ..Note::default() }
                .add_to(request.metadata_mut());
            let replied = call(self.connect(partition, &owner)?, request);
            calls.push(async move {
                let reply = replied.await.map_err(|status| blame(&status, partition, &owner))?;
                // An engine that is no node would answer for all that it has.
                let note = Note::from(reply.metadata()).ok_or_else(|| {
                    Status::unavailable(format!(
                        "{owner}, which had partition {partition}, is no node"
                    ))
                })?;
                Ok::<_, Status>(Part { reply: reply.into_inner(), note, owner })
            });
        }
        try_join_all(calls).await
    }

    fn connect(&self, partition: i32, owner: &str) -> Result<Connection, Status> {
        let mut connections = self.connections.lock();
        if let Some(connection) = connections.get(owner) {
            return Ok(connection.clone());
        }
        let peer: Peer = owner.parse().map_err(|_| {
            let topic = &self.topic.name;
            Status::unavailable(format!(
                "no engine node of the group has partition {partition} of {topic}"
            ))
        })?;
        let connection = peer
            .channel(PATIENCE)
            .map_err(|error| Status::failed_precondition(error.to_string()))?;
        connections.insert(owner.to_owned(), connection.clone());
        Ok(connection)
    }
}
