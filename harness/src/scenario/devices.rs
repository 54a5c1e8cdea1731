//! The `[[device]]` tables of a scenario, and the device table that they make.

use std::collections::BTreeMap;
use std::path::Path;

use dwellbench_files::{DeviceFile, DeviceLine};
use dwellbench_proto::pb;
use dwellbench_simulator::{Fleet, Segment, SettingError};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::output;

/// What the device table has for one device, or for each of a group.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DeviceSettings {
    /// The device that this line is for.
    #[serde(skip_serializing_if = "String::is_empty")]
    id: String,
    /// In place of an id, it stands for every device of this group.
    #[serde(skip_serializing_if = "String::is_empty")]
    group: String,
    /// The name that answers show.
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    /// Where the device stands.
    #[serde(skip_serializing_if = "String::is_empty")]
    facility: String,
    /// Without it, the thresholds are for every sensor that has none of its own.
    #[serde(skip_serializing_if = "String::is_empty")]
    sensor: String,
    /// A mean above this is at the level WARNING.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<f64>,
    /// A mean above this is at the level CRITICAL.
    #[serde(skip_serializing_if = "Option::is_none")]
    critical: Option<f64>,
}

impl From<DeviceLine> for DeviceSettings {
    fn from(
        DeviceLine { device_id, name, facility, sensor, warning, critical }: DeviceLine,
    ) -> Self {
        Self { id: device_id, group: String::new(), name, facility, sensor, warning, critical }
    }
}

impl From<DeviceSettings> for DeviceLine {
    fn from(
        DeviceSettings { id, name, facility, sensor, warning, critical, .. }: DeviceSettings,
    ) -> Self {
        Self { device_id: id, name, facility, sensor, warning, critical }
    }
}

/// Reads a device table, and tells the user what it leaves out, since that may be a misspelling.
pub fn read_device_table(path: &Path) -> Result<Vec<pb::DeviceInfo>> {
    let DeviceFile { devices, unread_columns } = DeviceFile::read(path)?;
    if !unread_columns.is_empty() {
        output::warn(format_args!(
            "{}: only device_id, name, facility, sensor, warning and critical are read, and not \
             {unread_columns}",
            path.display()
        ));
    }
    Ok(devices)
}

/// A later entry overrides what an earlier one has said. The result is ordered by id.
pub(super) fn device_table(
    entries: &[DeviceSettings],
    fleet: &Fleet,
) -> Result<Vec<pb::DeviceInfo>, SettingError> {
    let refuse = |place, message| SettingError {
        path: vec![Segment::Key("device".to_owned()), Segment::Index(place)],
        message,
    };
    // With the place of the last entry that bore on each.
    let mut table = BTreeMap::<String, (usize, pb::DeviceInfo)>::new();
    for (place, entry) in entries.iter().enumerate() {
        let line = DeviceLine::from(entry.clone());
        for device_id in entry.ids(fleet).map_err(|problem| refuse(place, problem))? {
            let blank = pb::DeviceInfo { device_id: device_id.clone(), ..Default::default() };
            let (last, device) = table.entry(device_id).or_insert((place, blank));
            line.apply(device);
            *last = place;
        }
    }
    let checked = table.into_values().map(|(place, device)| {
        device.validate().map(|()| device).map_err(|error| refuse(place, error.to_string()))
    });
    checked.collect()
}

impl DeviceSettings {
    fn ids(&self, fleet: &Fleet) -> Result<Vec<String>, String> {
        if self.id.is_empty() == self.group.is_empty() {
            return Err("write either id or group".to_owned());
        }
        if self.group.is_empty() {
            return Ok(vec![self.id.clone()]);
        }
        let group = fleet.group_names().position(|name| name == self.group).ok_or_else(|| {
            let known = fleet.group_names().collect::<Vec<_>>().join(", ");
            format!("the scenario has no group {:?}; it has {known}", self.group)
        })?;
        let members = (0..fleet.devices()).filter(|index| fleet.group_of(*index) == group);
        Ok(members.map(|index| fleet.device_id(index)).collect())
    }
}
