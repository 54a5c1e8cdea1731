//! A client of one namespace of dwellbench's own engine.

#![allow(missing_docs, reason = "it serves dwellbench alone, and mirrors the protocol")]

use std::time::Duration;

use dwellbench_engine::client::{Connection, Peer};
use dwellbench_proto::pb::windows_client::WindowsClient;
use dwellbench_proto::pb::{self, engine_client::EngineClient, tables_client::TablesClient};
use dwellbench_proto::pb::{alert_log_client::AlertLogClient, operations_client::OperationsClient};
use dwellbench_proto::pb::{equipment_client::EquipmentClient, views_client::ViewsClient};
use dwellbench_proto::{FleetTime, Pipeline, TableRows, View};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use prost::Message;
use tonic::{Response, Status, Streaming};

use crate::{Error, Replies, Result, TargetError};

/// A page holds whole devices, and one device's bins can pass gRPC's default of 4 MiB.
const MAX_REPLY_BYTES: usize = 1 << 30;
/// A change of the device table is sent in messages of about this size.
const PART_BYTES: usize = 1 << 20;

/// Rows that arrived at the first time or later, and before the second.
pub type Arrivals = (Option<FleetTime>, Option<FleetTime>);

/// Calls a streaming method of a generated client when it is first polled, and gives its pages.
#[doc(hidden)]
#[macro_export]
macro_rules! pages {
    ($client:expr, $method:ident, $request:expr) => {{
        let (mut client, request) = ($client, $request);
        $crate::replies(async move { client.$method(request).await })
    }};
}

/// Like [`pages`], but waits for all pages and joins their rows.
#[doc(hidden)]
#[macro_export]
macro_rules! rows {
    ($($call:tt)*) => {
        $crate::pages!($($call)*).map_ok(|page| page.rows).try_concat()
    };
}

pub fn replies<Page: Send + 'static>(
    call: impl Future<Output = Result<Response<Streaming<Page>>, Status>> + Send + 'static,
) -> Replies<Page> {
    stream::once(call.map_ok(Response::into_inner)).try_flatten().err_into().boxed()
}

/// It connects at the first call, and again at the first call after a cut.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EngineNamespace {
    pub name: String,
    pub peer: Peer,
    timeout: Duration,
    channel: Connection,
}

impl EngineNamespace {
    pub fn new(peer: &Peer, name: &str, timeout: Duration) -> Result<Self> {
        let channel = peer.channel(timeout).map_err(Error::input)?;
        Ok(Self { name: name.to_owned(), peer: peer.clone(), timeout, channel })
    }

    /// Returns the same namespace on a new connection, which the calling runtime serves.
    pub fn reconnect(&self) -> Result<Self> {
        Self::new(&self.peer, &self.name, self.timeout)
    }

    pub fn engine(&self) -> EngineClient<Connection> {
        EngineClient::new(self.channel.clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    pub fn equipment(&self) -> EquipmentClient<Connection> {
        EquipmentClient::new(self.channel.clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    pub fn views(&self) -> ViewsClient<Connection> {
        ViewsClient::new(self.channel.clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    pub fn windows(&self) -> WindowsClient<Connection> {
        WindowsClient::new(self.channel.clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    pub fn alert_log(&self) -> AlertLogClient<Connection> {
        AlertLogClient::new(self.channel.clone())
    }

    pub fn operations(&self) -> OperationsClient<Connection> {
        OperationsClient::new(self.channel.clone()).max_decoding_message_size(MAX_REPLY_BYTES)
    }

    fn tables(&self) -> TablesClient<Connection> {
        TablesClient::new(self.channel.clone()).max_decoding_message_size(usize::MAX)
    }

    /// An empty list selects every device.
    pub fn selection(&self, devices: &[String]) -> pb::Selection {
        pb::Selection { namespace: self.name.clone(), devices: devices.to_vec() }
    }

    pub fn request(&self) -> pb::NamespaceRequest {
        pb::NamespaceRequest { namespace: self.name.clone() }
    }

    pub async fn create(&self, rules: &Pipeline, shards: Option<u32>) -> Result<(), TargetError> {
        let (namespace, pipeline) = (self.name.clone(), Some(rules.clone().into()));
        let request =
            pb::CreateNamespaceRequest { namespace, pipeline, shards: shards.unwrap_or(0) };
        Box::pin(self.engine().create_namespace(request)).await?;
        Ok(())
    }

    /// Lists every namespace of the engine.
    pub async fn namespaces(&self) -> Result<Vec<pb::NamespaceDescription>, TargetError> {
        Ok(self.tables().list_namespaces(pb::Empty {}).await?.into_inner().namespaces)
    }

    pub fn read(&self, table: &str, devices: &[String], arrivals: Arrivals) -> Replies<TableRows> {
        let [from_us, to_us] = [arrivals.0, arrivals.1].map(|time| Some(time?.0));
        let (selection, table) = (Some(self.selection(devices)), table.to_owned());
        let unsound =
            |error| TargetError::Refused(format!("a page of a table is unsound: {error}"));
        pages!(self.tables(), read, pb::ReadRequest { selection, table, from_us, to_us })
            .map(move |page| TableRows::try_from(page?).map_err(unsound))
            .boxed()
    }

    pub async fn replay(
        &self,
        arrivals: Arrivals,
        pipeline: Option<pb::Pipeline>,
    ) -> Result<pb::Replayed, TargetError> {
        let [from_us, to_us] = [arrivals.0, arrivals.1].map(|time| Some(time?.0));
        let request = pb::ReplayRequest { namespace: self.name.clone(), from_us, to_us, pipeline };
        Ok(Box::pin(self.tables().replay(request)).await?.into_inner())
    }

    pub async fn add_view(
        &self,
        view: View,
        backfill: bool,
        from: Option<FleetTime>,
    ) -> Result<pb::Replayed, TargetError> {
        let (namespace, view, from_us) = (self.name.clone(), view.to_string(), from.map(|at| at.0));
        let request = pb::AddViewRequest { namespace, view, backfill, from_us };
        Ok(self.tables().add_view(request).await?.into_inner())
    }

    /// Follows the alerts. The first notice is empty, and says that the stream is open.
    pub fn follow(&self) -> Replies<pb::Notice> {
        pages!(self.equipment(), follow, self.request())
    }

    /// Applies all of the change to this namespace, or none of it.
    pub async fn set_devices(&self, change: &pb::SetDevicesRequest) -> Result<(), TargetError> {
        let (namespace, remove) = (self.name.clone(), change.remove.clone());
        let mut parts =
            vec![pb::SetDevicesRequest { namespace, remove, devices: Vec::new(), ..*change }];
        let mut bytes = 0;
        for device in &change.devices {
            bytes += device.encoded_len();
            parts.resize_with(bytes / PART_BYTES + 2, Default::default);
            parts[bytes / PART_BYTES + 1].devices.push(device.clone());
        }
        self.equipment().set_devices(stream::iter(parts)).await?;
        Ok(())
    }
}
