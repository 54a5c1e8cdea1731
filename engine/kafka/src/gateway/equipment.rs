//! The gRPC methods about equipment. Every partition holds the whole device table.

use std::future::ready;
use std::sync::Arc;

use dwellbench_engine::methods::{Replies, single};
use dwellbench_engine::queries::{Query, join_device_change};
use dwellbench_engine::{Error, take_digests};
use dwellbench_proto::{FleetTime, MAX_BATCH_BYTES, pb};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use prost::Message;
use tonic::Streaming;

use super::fan_out::incomplete_error;
use super::{Gateway, Result, merge};
use crate::records::{Command, RECORD_BYTES};

/// The limit is lower than that of one engine, since a change is written to each partition.
const MAX_CHANGE_BYTES: usize = MAX_BATCH_BYTES;
/// Only a gateway calls this method, and only on a partition.
pub(super) const ALERT_LOG: &str = "Partition/AlertLog";

/// Cuts a change into parts that each fit in a record.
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

impl Gateway {
    pub(super) async fn set_devices(
        self,
        parts: Streaming<pb::SetDevicesRequest>,
    ) -> Result<Replies<()>> {
        let change = join_device_change(parts, MAX_CHANGE_BYTES).await?;
        // A partition would skip what it must refuse, and the caller would never hear of it.
        change.devices.iter().try_for_each(pb::DeviceInfo::validate).map_err(Error::from)?;
        self.stats(&change.namespace).await?;
        self.broadcast(&cut(change)).await.map(single)
    }

    pub(super) async fn devices(self, request: pb::Selection) -> Result<Replies<pb::DevicesPage>> {
        let mut parts = self.ask("Equipment/Devices", &request).await?;
        parts.truncate(1);
        Ok(merge::any_order(parts))
    }

    /// A digest is whole once every partition has got past its instant.
    pub(super) async fn digests(self, request: pb::AlertsRequest) -> Result<Replies<pb::Digest>> {
        let through = self.stats(request.namespace()).await?.now_us.map(FleetTime);
        let parts = self.ask::<pb::Digest>("Equipment/Digests", &request).await?;
        let incomplete = incomplete_error(&parts).map(Err);
        let digests = stream::select_all(parts.into_iter().map(|part| part.reply));
        let mut lines = digests.map_ok(|digest| digest.rows).try_concat().await?;
        let digests = take_digests(&mut lines, through);
        Ok(stream::iter(digests.into_iter().map(Ok).chain(incomplete)).boxed())
    }

    /// Ends with one cursor that has every partition's position.
    pub(super) async fn alert_log(
        self,
        request: pb::AlertLogRequest,
    ) -> Result<Replies<pb::AlertLogPage>> {
        let pages = merge::any_order(self.ask::<pb::AlertLogPage>(ALERT_LOG, &request).await?);
        let whole = Arc::new(Mutex::new(pb::AlertCursor::default()));
        let seen = Arc::clone(&whole);
        let rows = pages.try_filter(move |page| {
            seen.lock().positions.extend(page.cursor.iter().flat_map(|cursor| &cursor.positions));
            ready(page.cursor.is_none())
        });
        let last = async move {
            Ok(pb::AlertLogPage { rows: Vec::new(), cursor: Some(whole.lock().clone()) })
        };
        Ok(rows.chain(stream::once(last)).boxed())
    }

    /// Streams only alerts, since a partition does not say when it has nothing to add to a digest.
    pub(super) async fn follow(self, request: pb::NamespaceRequest) -> Result<Replies<pb::Notice>> {
        let parts = self.ask::<pb::Notice>("Equipment/Follow", &request).await?;
        let notices = merge::with_least_clock(parts, |_| None)?.map_ok(|(notice, _)| notice);
        let alerts = notices.try_filter(|notice| ready(!notice.alerts.is_empty()));
        Ok(single(pb::Notice::default()).chain(alerts).boxed())
    }
}
