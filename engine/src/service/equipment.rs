//! The gRPC methods about equipment.

use dwellbench_proto::pb::{self, equipment_server::Equipment};
use prost::Message;
use tonic::{Request, Response, Streaming};

use super::{Replies, Reply, Service, stream};
use crate::Error;

/// Room for a million devices, each with thresholds for several sensors.
const MAX_CHANGE_BYTES: usize = 256 << 20;

#[tonic::async_trait]
impl Equipment for Service {
    type DevicesStream = Replies<pb::DevicesPage>;
    type LevelsStream = Replies<pb::LevelsPage>;
    type BinsStream = Replies<pb::RollupPage>;
    type FlappingStream = Replies<pb::TransitionsPage>;
    type SilentStream = Replies<pb::SilentPage>;
    type OutliersStream = Replies<pb::OutliersPage>;
    type AlertsStream = Replies<pb::AlertsPage>;
    type DigestsStream = Replies<pb::Digest>;
    type FollowStream = Replies<pb::Notice>;

    async fn set_devices(
        &self,
        request: Request<Streaming<pb::SetDevicesRequest>>,
    ) -> Reply<pb::Empty> {
        let mut parts = request.into_inner();
        let mut change = parts.message().await?.unwrap_or_default();
        let namespace = self.namespace(&change.namespace)?;
        let mut bytes = change.encoded_len();
        while let Some(part) = parts.message().await? {
            bytes += part.encoded_len();
            Error::check_limit(bytes, MAX_CHANGE_BYTES, "bytes in a change of the device table")?;
            change.remove.extend(part.remove);
            change.devices.extend(part.devices);
        }
        namespace.set_devices(change).await?;
        Ok(Response::new(pb::Empty {}))
    }

    async fn devices(&self, request: Request<pb::Selection>) -> Reply<Self::DevicesStream> {
        Ok(stream(self.namespace(&request.get_ref().namespace)?.devices(request.into_inner())))
    }

    async fn levels(&self, request: Request<pb::WindowRequest>) -> Reply<Self::LevelsStream> {
        let request = request.into_inner();
        Ok(stream(self.selected(request.selection.as_ref())?.levels(request)?))
    }

    async fn bins(&self, request: Request<pb::BinsRequest>) -> Reply<Self::BinsStream> {
        let request = request.into_inner();
        Ok(stream(self.selected(request.selection.as_ref())?.bins(request)?))
    }

    async fn flapping(&self, request: Request<pb::FlappingRequest>) -> Reply<Self::FlappingStream> {
        let request = request.into_inner();
        Ok(stream(self.selected(request.selection.as_ref())?.flapping(request)?))
    }

    async fn silent(&self, request: Request<pb::SilentRequest>) -> Reply<Self::SilentStream> {
        let request = request.into_inner();
        Ok(stream(self.selected(request.selection.as_ref())?.silent(request)?))
    }

    async fn outliers(&self, request: Request<pb::OutliersRequest>) -> Reply<Self::OutliersStream> {
        let request = request.into_inner();
        Ok(stream(self.selected(request.selection.as_ref())?.outliers(request)?))
    }

    async fn alerts(&self, request: Request<pb::AlertsRequest>) -> Reply<Self::AlertsStream> {
        let request = request.into_inner();
        Ok(stream(self.selected(request.selection.as_ref())?.alerts(request)?))
    }

    async fn digests(&self, request: Request<pb::AlertsRequest>) -> Reply<Self::DigestsStream> {
        let request = request.into_inner();
        Ok(stream(self.selected(request.selection.as_ref())?.digests(request)?))
    }

    async fn follow(&self, request: Request<pb::NamespaceRequest>) -> Reply<Self::FollowStream> {
        Ok(self.until_closed(self.namespace(&request.get_ref().namespace)?.follow()?))
    }
}
