//! The kinds, statuses and sensor names that a fleet can send, by code.

use std::collections::BTreeSet;

use dwellbench_proto::Dictionaries;

use crate::Group;

/// The code of the empty status and of the empty sensor name.
pub const NONE: u16 = 0;
pub const HEARTBEAT: u16 = 1;

pub const TELEMETRY: u16 = 0;
pub const ALARM: u16 = 1;
pub const CALIBRATION: u16 = 2;
pub const UNKNOWN_KIND: u16 = 3;

/// The clean labels of these groups.
pub fn dictionaries(groups: &[Group]) -> Dictionaries {
    let list = |fixed: &[&str], named: BTreeSet<&String>| {
        let named = named.into_iter().map(String::as_str).filter(|name| !fixed.contains(name));
        fixed.iter().copied().chain(named).map(str::to_owned).collect()
    };
    Dictionaries {
        kinds: list(&["telemetry", "alarm", "calibration", "diagnostic"], BTreeSet::new()),
        statuses: list(&["", "HEARTBEAT"], groups.iter().flat_map(|g| g.states.keys()).collect()),
        sensors: list(&[""], groups.iter().flat_map(|g| g.sensors.keys()).collect()),
    }
}

pub fn code(dictionary: &[String], label: &str) -> u16 {
    let position = dictionary.iter().position(|known| known == label);
    position.and_then(|code| code.try_into().ok()).expect("the dictionaries hold every label")
}
