//! The tables of one namespace of an engine, and its replays.

use dwellbench_proto::pb::{self, tables_client::TablesClient};
use dwellbench_proto::{FleetTime, TableRows, View};
use futures::{StreamExt, TryStreamExt};

use super::grpc::replies;
use super::{Replies, TargetError};
use crate::connect::Connection;

/// Arrivals: from the first time on, and before the second.
pub type Arrivals = (Option<FleetTime>, Option<FleetTime>);

#[derive(Clone, Debug)]
pub struct Tables {
    client: TablesClient<Connection>,
    pub namespace: String,
}

impl Tables {
    pub fn new(channel: Connection, namespace: String) -> Self {
        Self { client: TablesClient::new(channel).max_decoding_message_size(usize::MAX), namespace }
    }

    /// Every namespace of the engine.
    pub async fn namespaces(&self) -> Result<Vec<pb::NamespaceDescription>, TargetError> {
        Ok(self.client.clone().list_namespaces(pb::Empty {}).await?.into_inner().namespaces)
    }

    /// No devices means all.
    pub fn read(
        &self,
        table: &str,
        devices: &[String],
        (from, to): Arrivals,
    ) -> Replies<TableRows> {
        let mut client = self.client.clone();
        let request = pb::ReadRequest {
            selection: Some(pb::Selection {
                namespace: self.namespace.clone(),
                devices: devices.to_vec(),
            }),
            table: table.to_owned(),
            from_us: from.map(|time| time.0),
            to_us: to.map(|time| time.0),
        };
        let unsound =
            |error| TargetError::Refused(format!("a page of a table is unsound: {error}"));
        replies(async move { client.read(request).await }, TableRows::try_from)
            .and_then(move |page| std::future::ready(page.map_err(unsound)))
            .boxed()
    }

    pub async fn replay(
        &self,
        (from, to): Arrivals,
        pipeline: Option<pb::Pipeline>,
    ) -> Result<pb::Replayed, TargetError> {
        let request = pb::ReplayRequest {
            namespace: self.namespace.clone(),
            from_us: from.map(|time| time.0),
            to_us: to.map(|time| time.0),
            pipeline,
        };
        Ok(Box::pin(self.client.clone().replay(request)).await?.into_inner())
    }

    pub async fn add_view(
        &self,
        view: View,
        backfill: bool,
        from: Option<FleetTime>,
    ) -> Result<pb::Replayed, TargetError> {
        let (namespace, view) = (self.namespace.clone(), view.to_string());
        let request =
            pb::AddViewRequest { namespace, view, backfill, from_us: from.map(|time| time.0) };
        Ok(self.client.clone().add_view(request).await?.into_inner())
    }
}
