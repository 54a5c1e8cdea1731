//! A namespace of an engine, reached over gRPC.

use std::error::Error as _;
use std::time::Duration;

use dwellbench_checker::{Answers, Layer};
use dwellbench_proto::pb::engine_client::EngineClient;
use dwellbench_proto::{Dwell, FleetTime, Pipeline, pb};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Response, Status, Streaming};

use super::{EquipmentTarget, Parcel, Replies, Tables, Target, TargetError, Ticket, Views};
use crate::connect::{Connection, Peer, root_cause};
use crate::error::Result;
use crate::scenario::Shards;

/// A page holds whole devices, and one device's bins can pass gRPC's default of 4 MiB.
pub(super) const MAX_REPLY_BYTES: usize = 1 << 30;

#[derive(Debug)]
pub struct GrpcTarget {
    /// Connects again by itself at the first call after a cut.
    client: EngineClient<Connection>,
    tables: Tables,
    views: Views,
    /// For further connections.
    dial: (Peer, Duration),
    namespace: String,
    pub(super) layers: &'static [Layer],
    pub pipeline: Pipeline,
    pub equipment: EquipmentTarget,
}

impl GrpcTarget {
    /// Names a namespace that no other run has. Nothing is sent yet.
    pub fn new(
        peer: &Peer,
        layers: &'static [Layer],
        pipeline: &Pipeline,
        patience: Duration,
    ) -> Result<Self> {
        let namespace = super::unique_name("run");
        Ok(Self { layers, pipeline: pipeline.clone(), ..Self::named(peer, namespace, patience)? })
    }

    /// For a namespace that the user names.
    pub fn named(peer: &Peer, namespace: String, patience: Duration) -> Result<Self> {
        let channel = peer.channel(patience)?;
        Ok(Self {
            tables: Tables::new(channel.clone(), namespace.clone()),
            views: Views::new(channel.clone(), &namespace),
            dial: (peer.clone(), patience),
            equipment: EquipmentTarget::new(channel.clone(), &namespace),
            client: EngineClient::new(channel).max_decoding_message_size(MAX_REPLY_BYTES),
            namespace,
            layers: &Layer::ALL,
            pipeline: Pipeline::default(),
        })
    }

    /// The pages of one call.
    pub fn ask<Page: Send + 'static, Call>(
        &self,
        call: impl FnOnce(EngineClient<Connection>) -> Call,
    ) -> Replies<Page>
    where
        Call: Future<Output = Result<Response<Streaming<Page>>, Status>> + Send + 'static,
    {
        replies(call(self.client.clone()), |page| page)
    }

    pub async fn create(&self, shards: Option<Shards>) -> Result<(), TargetError> {
        let request = pb::CreateNamespaceRequest {
            namespace: self.namespace.clone(),
            pipeline: Some(self.pipeline.clone().into()),
            shards: shards.map_or(0, u32::from),
        };
        Box::pin(self.client.clone().create_namespace(request)).await?;
        Ok(())
    }

    /// The clocks up to which queries see a producer's rows.
    pub fn visible_through(&self, producer: &str) -> Replies<FleetTime> {
        self.views.visible(producer)
    }

    fn selection(&self, devices: &[String]) -> pb::Selection {
        pb::Selection { namespace: self.namespace.clone(), devices: devices.to_vec() }
    }

    fn request(&self) -> pb::NamespaceRequest {
        pb::NamespaceRequest { namespace: self.namespace.clone() }
    }
}

#[tonic::async_trait]
impl Target for GrpcTarget {
    fn layers(&self) -> &[Layer] {
        self.layers
    }

    fn ingest(&self, producer: &str, parcels: UnboundedReceiver<Parcel>) -> Replies<u64> {
        let mut client = self.client.clone();
        let (namespace, producer) = (self.namespace.clone(), producer.to_owned());
        let batches = UnboundedReceiverStream::new(parcels).map(move |parcel| pb::Batch {
            envelope: Some(pb::Envelope {
                namespace: namespace.clone(),
                producer: producer.clone(),
                sequence: parcel.sequence,
                clock_us: Some(parcel.clock.0),
            }),
            columns: Some(parcel.batch.into()),
        });
        replies(async move { client.ingest(batches).await }, |ack| ack.sequence)
    }

    fn visible(&self, producer: &str) -> Option<Replies<FleetTime>> {
        let batches = self.pipeline.batching.is_some() && !self.layers.is_empty();
        batches.then(|| self.visible_through(producer))
    }

    async fn flush(&self) -> Result<(), TargetError> {
        let holds_rows = self.pipeline.holds_rows_back() && !self.layers.is_empty();
        if holds_rows { self.views.flush().await } else { Ok(()) }
    }

    fn feed(&self, resume: Option<pb::FeedCursor>) -> Replies<pb::FeedPage> {
        let mut client = self.client.clone();
        let request = pb::SubscribeRequest {
            namespace: self.namespace.clone(),
            dwell: Some(self.pipeline.dwell().into()),
            resume,
            ..pb::SubscribeRequest::default()
        };
        replies(async move { client.subscribe(request).await }, |page| page)
    }

    fn changes(&self, now: FleetTime, dwell: &Dwell) -> Replies<Vec<pb::Change>> {
        let mut client = self.client.clone();
        let request = pb::ChangesRequest {
            selection: Some(self.selection(&[])),
            now_us: Some(now.0),
            window_us: None,
            dwell: Some(dwell.clone().into()),
        };
        replies(async move { client.changes(request).await }, |page| page.rows)
    }

    async fn answers(&self, devices: &[String], now: FleetTime) -> Result<Answers, TargetError> {
        let asking = || (self.client.clone(), self.selection(devices));
        let (mut client, selection) = asking();
        let fates = replies(async move { client.fates(selection).await }, |page| page.rows);
        let (mut client, selection) = asking();
        let current = replies(async move { client.current(selection).await }, |page| page.rows);
        let (mut client, selection) = asking();
        let rollup = replies(async move { client.rollup(selection).await }, |page| page.rows);
        let (mut client, selection) = asking();
        let request = pb::TransitionsRequest {
            selection: Some(selection),
            now_us: Some(now.0),
            ..pb::TransitionsRequest::default()
        };
        let transitions = replies(async move { client.transitions(request).await }, |p| p.rows);
        let (fates, current, rollup, transitions) = tokio::try_join!(
            fates.try_concat(),
            current.try_concat(),
            rollup.try_concat(),
            transitions.try_concat(),
        )?;
        Ok(Answers {
            fates: Some(fates),
            current: Some(current),
            rollup: Some(rollup),
            transitions: Some(transitions),
            ..Answers::default()
        })
    }

    fn tables(&self) -> Option<Tables> {
        Some(self.tables.clone())
    }

    fn equipment(&self) -> Option<&EquipmentTarget> {
        (!self.layers.is_empty()).then_some(&self.equipment)
    }

    fn views(&self) -> Result<Option<Views>> {
        let (peer, patience) = &self.dial;
        let connect = || Ok(Views::new(peer.channel(*patience)?, &self.namespace));
        (!self.layers.is_empty()).then(connect).transpose()
    }

    fn ticket(&self) -> Option<Ticket> {
        Some(Ticket::Grpc {
            peer: self.dial.0.to_string(),
            namespace: self.namespace.clone(),
            pipeline: Box::new(self.pipeline.clone()),
            answers: !self.layers.is_empty(),
        })
    }

    async fn stats(&self) -> Result<pb::NamespaceStats, TargetError> {
        Ok(self.client.clone().stats(self.request()).await?.into_inner())
    }

    async fn close(&self) -> Result<(), TargetError> {
        match self.client.clone().drop_namespace(self.request()).await {
            // It is gone if an earlier attempt lost only its reply.
            Err(status) if status.code() != Code::NotFound => Err(status.into()),
            _ => Ok(()),
        }
    }
}

/// Makes the call when first polled, and takes what is wanted from each of its messages.
pub fn replies<Message: Send + 'static, T: 'static>(
    call: impl Future<Output = Result<Response<Streaming<Message>>, Status>> + Send + 'static,
    wanted: fn(Message) -> T,
) -> Replies<T> {
    stream::once(call.map_ok(Response::into_inner)).try_flatten().map_ok(wanted).err_into().boxed()
}

impl From<Status> for TargetError {
    fn from(status: Status) -> Self {
        // Only a status that was made on this side, from a broken connection, has a cause.
        match (status.source().map(root_cause), status.code()) {
            (Some(cause), _) => Self::Lost(cause.to_string()),
            (None, Code::Unavailable | Code::Unknown | Code::Cancelled | Code::Aborted) => {
                Self::Lost(status.message().to_owned())
            }
            (None, code) if status.message().is_empty() => Self::Refused(code.to_string()),
            (None, _) => Self::Refused(status.message().to_owned()),
        }
    }
}
