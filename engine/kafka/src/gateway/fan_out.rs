//! Asks every partition once, at the node that has it.
//!
//! A call names its partition, and the offset at which that ended when the query began. A node
//! answers only for that partition, and only once it has read so far. So no partition can be
//! missed or counted twice, and a node that has lost one without knowing gives no stale answer.

use std::collections::HashMap;
use std::error::Error as _;
use std::time::Duration;

use dwellbench_engine::client::{Connection, Peer, root_cause};
use dwellbench_engine::methods::{Replies, path};
use futures::future::try_join_all;
use futures::{FutureExt, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use prost::Message;
use tonic::client::Grpc;
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use crate::topic::{PartitionInfo, Topic};

/// A silent node is given up after half of this, which is sooner than Kafka gives it up.
const TIMEOUT: Duration = Duration::from_secs(10);
const HEADER_KEY: &str = "dwellbench-partition-bin";

/// What a gateway and a node say of a partition, in the metadata of a call and of its reply.
#[derive(Clone, Message)]
pub struct PartitionHeader {
    #[prost(string, tag = "1")]
    pub topic: String,
    #[prost(int32, tag = "2")]
    pub partition: i32,
    /// The answer must have every record before this offset.
    #[prost(int64, tag = "3")]
    pub end: i64,
    #[prost(string, tag = "4")]
    pub namespace: String,
    /// In a reply, this says why the answer is incomplete.
    #[prost(string, optional, tag = "5")]
    pub incomplete: Option<String>,
    /// In a reply, this counts the records that were skipped.
    #[prost(uint64, tag = "6")]
    pub unreadable: u64,
}

impl PartitionHeader {
    pub fn from(metadata: &MetadataMap) -> Option<Self> {
        Self::decode(metadata.get_bin(HEADER_KEY)?.to_bytes().ok()?).ok()
    }

    pub fn add_to(&self, metadata: &mut MetadataMap) {
        metadata.insert_bin(HEADER_KEY, MetadataValue::from_bytes(&self.encode_to_vec()));
    }
}

/// One partition's reply.
pub struct Part<T> {
    pub reply: T,
    pub header: PartitionHeader,
    pub owner: String,
}

/// Returns the error that must end an answer if one of its parts lacks rows.
pub fn incomplete_error<T>(parts: &[Part<T>]) -> Option<Status> {
    parts.iter().find_map(|part| part.header.incomplete.as_deref()).map(incomplete)
}

fn incomplete(reason: &str) -> Status {
    Status::data_loss(format!("the answer is incomplete: {reason}"))
}

/// A node that cannot be reached is no fault of the request, and asking again may help.
fn explain(status: &Status, partition: i32, owner: &str) -> Status {
    if let Some(cause) = status.source().map(root_cause) {
        return Status::unavailable(format!("{owner}, which had partition {partition}: {cause}"));
    }
    // A namespace that is not found may have been cut off the topic.
    let reason = PartitionHeader::from(status.metadata()).and_then(|header| header.incomplete);
    match reason.filter(|_| status.code() == tonic::Code::NotFound) {
        Some(reason) => incomplete(&reason),
        None => Status::new(status.code(), status.message()),
    }
}

pub struct FanOut {
    pub topic: Topic,
    /// The key is the address that a node has committed.
    connections: Mutex<HashMap<String, Connection>>,
}

impl FanOut {
    pub fn new(topic: Topic) -> Self {
        Self { topic, connections: Mutex::default() }
    }

    /// Asks the brokers where each partition ends now, and which node has it.
    pub async fn locate(&self, namespace: &str) -> Result<Partitions, Status> {
        let partitions = self.topic.partitions().await?;
        self.connections.lock().retain(|owner, _| partitions.iter().any(|it| it.owner == *owner));
        let locate = |PartitionInfo { partition, end, owner, .. }| {
            let (topic, namespace) = (self.topic.name.to_string(), namespace.to_owned());
            let header = PartitionHeader { topic, partition, end, namespace, ..Default::default() };
            Ok(Location { connection: self.connect(partition, &owner)?, header, owner })
        };
        partitions.into_iter().map(locate).collect::<Result<_, _>>().map(Partitions)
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
            .channel(TIMEOUT)
            .map_err(|error| Status::failed_precondition(error.to_string()))?;
        connections.insert(owner.to_owned(), connection.clone());
        Ok(connection)
    }
}

/// Every partition of the topic, in order, as one query found them.
pub struct Partitions(Vec<Location>);

#[derive(Clone)]
struct Location {
    connection: Connection,
    header: PartitionHeader,
    owner: String,
}

impl Partitions {
    /// Calls a method that streams its reply, on every partition.
    pub async fn stream<Out: Message + Default + 'static>(
        &self,
        method: &str,
        request: &(impl Message + Clone + 'static),
    ) -> Result<Vec<Part<Replies<Out>>>, Status> {
        try_join_all(self.0.iter().map(|at| at.clone().call(method, request.clone()).boxed())).await
    }

    /// Calls a method that replies with one message, on every partition.
    pub async fn unary<Out: Message + Default + 'static>(
        &self,
        method: &str,
        request: &(impl Message + Clone + 'static),
    ) -> Result<Vec<Part<Out>>, Status> {
        try_join_all(self.stream(method, request).await?.into_iter().map(Part::last)).await
    }
}

impl<T: Default> Part<Replies<T>> {
    /// Reads the replies to their end, and keeps the last.
    async fn last(self) -> Result<Part<T>, Status> {
        let Self { reply, header, owner } = self;
        let reply = reply.try_collect::<Vec<_>>().await?.pop().unwrap_or_default();
        Ok(Part { reply, header, owner })
    }
}

impl Location {
    async fn call<In: Message + 'static, Out: Message + Default + 'static>(
        self,
        method: &str,
        request: In,
    ) -> Result<Part<Replies<Out>>, Status> {
        let Self { connection, header, owner } = self;
        let (partition, mut request) = (header.partition, Request::new(request));
        header.add_to(request.metadata_mut());
        let node = owner.clone();
        let failed = move |status| explain(&status, partition, &node);
        let mut client = Grpc::new(connection).max_decoding_message_size(usize::MAX);
        client.ready().await.map_err(|cause| failed(Status::from_error(cause.into())))?;
        let path = path(method).try_into().expect("the name of a method is ASCII");
        let reply = client.server_streaming(request, path, ProstCodec::default()).await;
        let reply = reply.map_err(&failed)?;
        // An engine that is no node would answer for all that it has.
        let header = PartitionHeader::from(reply.metadata()).ok_or_else(|| {
            Status::unavailable(format!("{owner}, which had partition {partition}, is no node"))
        })?;
        Ok(Part { reply: reply.into_inner().map_err(failed).boxed(), header, owner })
    }
}
