//! The views of an engine's namespace, as a dashboard reads them.

use dwellbench_proto::pb::{self, views_client::ViewsClient};
use dwellbench_proto::{FleetTime, MaxAge, Span};

use super::grpc::{MAX_REPLY_BYTES, replies};
use super::{Replies, TargetError};
use crate::connect::Connection;

#[derive(Clone, Debug)]
pub struct Views {
    client: ViewsClient<Connection>,
    namespace: String,
}

impl Views {
    pub fn new(channel: Connection, namespace: &str) -> Self {
        let client = ViewsClient::new(channel).max_decoding_message_size(MAX_REPLY_BYTES);
        Self { client, namespace: namespace.to_owned() }
    }

    /// For the whole fleet. Only changes heed the window.
    pub fn read(&self, tile: pb::Tile, reads: MaxAge, window: Span) -> Replies<pb::TilePage> {
        let (mut client, namespace) = (self.client.clone(), self.namespace.clone());
        let request = pb::TileRequest {
            selection: Some(pb::Selection { namespace, devices: Vec::new() }),
            tile: tile.into(),
            max_age_us: Some(reads.0.micros()),
            window_us: Some(window.micros()),
        };
        replies(async move { client.read(request).await }, |page| page)
    }

    pub fn visible(&self, producer: &str) -> Replies<FleetTime> {
        let (mut client, namespace) = (self.client.clone(), self.namespace.clone());
        let request = pb::VisibleRequest { namespace, producer: producer.to_owned() };
        replies(async move { client.visible(request).await }, |seen| FleetTime(seen.clock_us))
    }

    pub async fn flush(&self) -> Result<(), TargetError> {
        let request = pb::NamespaceRequest { namespace: self.namespace.clone() };
        self.client.clone().flush(request).await?;
        Ok(())
    }
}
