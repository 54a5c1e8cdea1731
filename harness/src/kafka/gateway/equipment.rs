//! The gRPC methods about equipment. Every partition holds the whole device table.

use dwellbench_engine::{Error, take_digests};
use dwellbench_proto::pb::equipment_client::EquipmentClient;
use dwellbench_proto::pb::{self, equipment_server::Equipment};
use dwellbench_proto::{FleetTime, MAX_BATCH_BYTES};
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::{Gateway, Reply, ask, by_device, namespace_of};
use crate::kafka::fan_out::{Pages, Part, flaw_of};
use crate::kafka::merge;
use crate::kafka::records::{Command, RECORD_BYTES};

/// It is written once for each partition.
const MAX_CHANGE_BYTES: usize = MAX_BATCH_BYTES;

/// The same change, in parts that each fit in a record.
fn cut(change: pb::SetDevicesRequest) -> Vec<Command> {
    let pb::SetDevicesRequest { namespace, replace, remove, devices } = change;
    let blank = pb::SetDevicesRequest { namespace, ..Default::default() };
    let (mut parts, mut part, mut bytes) =
        (Vec::new(), pb::SetDevicesRequest { replace, ..blank.clone() }, 0);
    let mut grown = |part: &mut _, by: usize| {
        // A tag and a length come before each.
        bytes += by + 4;
        if bytes >= RECORD_BYTES {
            bytes = 0;
            parts.push(std::mem::replace(part, blank.clone()));
        }
    };
    for id in remove {
        let size = part.remove.push_mut(id).len();
        grown(&mut part, size);
    }
    for device in devices {
        let size = part.devices.push_mut(device).encoded_len();
        grown(&mut part, size);
    }
    parts.into_iter().chain([part]).map(Command::SetDevices).collect()
}

#[tonic::async_trait]
impl Equipment for Gateway {
    type DevicesStream = Pages<pb::DevicesPage>;
    type LevelsStream = Pages<pb::LevelsPage>;
    type BinsStream = Pages<pb::RollupPage>;
    type FlappingStream = Pages<pb::TransitionsPage>;
    type SilentStream = Pages<pb::SilentPage>;
    type OutliersStream = Pages<pb::OutliersPage>;
    type AlertsStream = Pages<pb::AlertsPage>;
    type DigestsStream = Pages<pb::Digest>;
    type FollowStream = Pages<pb::Notice>;

    async fn set_devices(
        &self,
        request: Request<Streaming<pb::SetDevicesRequest>>,
    ) -> Reply<pb::Empty> {
        let mut parts = request.into_inner();
        let mut change = parts.message().await?.unwrap_or_default();
        let mut bytes = change.encoded_len();
        while let Some(part) = parts.message().await? {
            bytes += part.encoded_len();
            if bytes > MAX_CHANGE_BYTES {
                let what = "bytes in a change of the device table on Kafka";
                return Err(Error::Limit { what, limit: MAX_CHANGE_BYTES }.into());
            }
            change.remove.extend(part.remove);
            change.devices.extend(part.devices);
        }
        // A partition would skip what it must refuse, and the caller would never hear of it.
        change.devices.iter().try_for_each(pb::DeviceInfo::validate).map_err(Error::from)?;
        self.whole_stats(&change.namespace).await?;
        self.broadcast(&cut(change)).await?;
        Ok(Response::new(pb::Empty {}))
    }

    async fn devices(&self, request: Request<pb::Selection>) -> Reply<Self::DevicesStream> {
        let request = request.into_inner();
        let mut parts = ask!(self, EquipmentClient.devices, &request.namespace, &request);
        parts.truncate(1);
        Ok(Response::new(merge::any_order(parts)))
    }

    async fn levels(&self, request: Request<pb::WindowRequest>) -> Reply<Self::LevelsStream> {
        by_device!(self, EquipmentClient.levels, request, at_one_time)
    }

    async fn bins(&self, request: Request<pb::BinsRequest>) -> Reply<Self::BinsStream> {
        by_device!(self, EquipmentClient.bins, request, at_one_time)
    }

    async fn flapping(&self, request: Request<pb::FlappingRequest>) -> Reply<Self::FlappingStream> {
        by_device!(self, EquipmentClient.flapping, request, at_one_time)
    }

    async fn silent(&self, request: Request<pb::SilentRequest>) -> Reply<Self::SilentStream> {
        by_device!(self, EquipmentClient.silent, request, at_one_time)
    }

    async fn outliers(&self, request: Request<pb::OutliersRequest>) -> Reply<Self::OutliersStream> {
        by_device!(self, EquipmentClient.outliers, request, at_one_time)
    }

    async fn alerts(&self, request: Request<pb::AlertsRequest>) -> Reply<Self::AlertsStream> {
        let request = request.into_inner();
        let parts =
            ask!(self, EquipmentClient.alerts, namespace_of(request.selection.as_ref()), &request);
        Ok(Response::new(merge::by_device(parts)))
    }

    /// A digest is whole once every partition has got past its instant.
    async fn digests(&self, request: Request<pb::AlertsRequest>) -> Reply<Self::DigestsStream> {
        let request = request.into_inner();
        let namespace = namespace_of(request.selection.as_ref());
        let through = self.whole_stats(namespace).await?.now_us.map(FleetTime);
        let parts = ask!(self, EquipmentClient.digests, namespace, &request);
        let flaw = flaw_of(&parts).map(Err);
        let digests = stream::select_all(parts.into_iter().map(Part::pages));
        let mut lines = digests.map_ok(|digest| digest.rows).try_concat().await?;
        let digests = take_digests(&mut lines, through);
        Ok(Response::new(stream::iter(digests.into_iter().map(Ok).chain(flaw)).boxed()))
    }

    /// Alerts only, since a partition does not tell when it has nothing to add to a digest.
    async fn follow(&self, request: Request<pb::NamespaceRequest>) -> Reply<Self::FollowStream> {
        let request = request.into_inner();
        let parts = ask!(self, EquipmentClient.follow, &request.namespace, &request);
        let alerts = merge::with_least_clock(parts, |_| None)?.try_filter_map(|(notice, _)| {
            std::future::ready(Ok::<_, Status>((!notice.alerts.is_empty()).then_some(notice)))
        });
        Ok(Response::new(stream::iter([Ok(pb::Notice::default())]).chain(alerts).boxed()))
    }
}
