//! A shard's part of the device table. It may name devices that have sent no row.

use std::collections::HashMap;

use dwellbench_proto::pb;

use super::Shard;

#[derive(Debug, Default)]
pub(super) struct DeviceTable(HashMap<String, pb::DeviceInfo>);

impl DeviceTable {
    pub fn get(&self, device_id: &str) -> Option<&pb::DeviceInfo> {
        self.0.get(device_id)
    }

    /// Empty for a device that is not listed.
    pub fn name_and_facility(&self, device_id: &str) -> (String, String) {
        self.get(device_id).map(|row| (row.name.clone(), row.facility.clone())).unwrap_or_default()
    }
}

impl Shard {
    /// Takes a change whose devices are sound and belong to this shard.
    pub fn set_devices(&mut self, change: pb::SetDevicesRequest) {
        let table = &mut self.table.0;
        if change.replace {
            *table = HashMap::new();
        }
        for id in &change.remove {
            table.remove(id);
        }
        table.extend(change.devices.into_iter().map(|row| (row.device_id.clone(), row)));
    }

    /// What the table has of these devices, or of all if that is empty.
    pub fn listed_devices(&self, devices: &[String]) -> Vec<pb::DeviceInfo> {
        if devices.is_empty() {
            return self.table.0.values().cloned().collect();
        }
        devices.iter().filter_map(|id| self.table.get(id)).cloned().collect()
    }
}
