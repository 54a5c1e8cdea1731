//! The equipment of an engine's namespace, reached over gRPC.

use dwellbench_proto::pb::{self, equipment_client::EquipmentClient};
use futures::stream;
use prost::Message;
use tonic::{Response, Status, Streaming};

use super::grpc::{MAX_REPLY_BYTES, replies};
use super::{Replies, TargetError};
use crate::connect::Connection;

/// A change of the device table is sent in messages of about this size.
const PART_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct EquipmentTarget {
    client: EquipmentClient<Connection>,
    namespace: String,
}

impl EquipmentTarget {
    pub fn new(channel: Connection, namespace: &str) -> Self {
        let client = EquipmentClient::new(channel).max_decoding_message_size(MAX_REPLY_BYTES);
        Self { client, namespace: namespace.to_owned() }
    }

    /// No devices means all.
    pub fn selection(&self, devices: &[String]) -> pb::Selection {
        pb::Selection { namespace: self.namespace.clone(), devices: devices.to_vec() }
    }

    /// The pages of one call.
    pub fn ask<Page: Send + 'static, Call>(
        &self,
        call: impl FnOnce(EquipmentClient<Connection>) -> Call,
    ) -> Replies<Page>
    where
        Call: Future<Output = Result<Response<Streaming<Page>>, Status>> + Send + 'static,
    {
        replies(call(self.client.clone()), |page| page)
    }

    /// The first notice is empty, and says that the stream stands.
    pub fn follow(&self) -> Replies<pb::Notice> {
        let request = pb::NamespaceRequest { namespace: self.namespace.clone() };
        self.ask(|mut client| async move { client.follow(request).await })
    }

    /// Applies all of the change, or none. Its namespace is this one.
    pub async fn set_devices(&self, change: &pb::SetDevicesRequest) -> Result<(), TargetError> {
        let (namespace, replace) = (self.namespace.clone(), change.replace);
        let mut parts = vec![pb::SetDevicesRequest {
            namespace,
            replace,
            remove: change.remove.clone(),
            devices: Vec::new(),
        }];
        let (mut part, mut bytes) = (pb::SetDevicesRequest::default(), 0);
        for device in &change.devices {
            bytes += device.encoded_len();
            part.devices.push(device.clone());
            if bytes >= PART_BYTES {
                parts.push(std::mem::take(&mut part));
                bytes = 0;
            }
        }
        parts.push(part);
        self.client.clone().set_devices(stream::iter(parts)).await?;
        Ok(())
    }
}
