//! The rows that the user's pipeline was given, one device at a time.

use std::sync::Arc;

use dwellbench_checker::Life;
use dwellbench_files::StoredRows;
use dwellbench_proto::{FleetTime, Row};
use dwellbench_simulator::{Fleet, History};

use crate::recording::Recording;

#[derive(Debug)]
pub enum Given {
    Simulated(Fleet),
    Recorded(Arc<Recording>),
}

/// One device's rows, in order of delivery.
pub struct Device<'a> {
    pub id: &'a str,
    pub rows: Vec<Row<'a>>,
    /// Its group and what really happened, if it is simulated.
    pub truth: Option<(&'a str, Life<'a>)>,
}

/// The memory in which one device is simulated or read.
#[derive(Default)]
pub struct Room {
    history: History,
    stored: StoredRows,
}

impl Given {
    pub fn devices(&self) -> u32 {
        match self {
            Self::Simulated(fleet) => fleet.devices(),
            Self::Recorded(recording) => recording.devices.len().try_into().unwrap_or(u32::MAX),
        }
    }

    pub fn index_of(&self, id: &str) -> Option<u32> {
        match self {
            Self::Simulated(fleet) => fleet.index_of(id),
            Self::Recorded(recording) => recording.index_of(id)?.try_into().ok(),
        }
    }

    /// Rows that arrive after `now` are left out.
    pub fn device<'a>(
        &'a self,
        index: u32,
        now: FleetTime,
        Room { history, stored }: &'a mut Room,
    ) -> Device<'a> {
        match self {
            Self::Simulated(fleet) => {
                fleet.history(index, history);
                let history = &*history;
                let group = fleet.group_names().nth(fleet.group_of(index)).unwrap_or_default();
                Device {
                    id: history.device_id(),
                    rows: history.rows().take_while(|row| row.arrival <= Some(now)).collect(),
                    truth: (now == fleet.end()).then(|| (group, Life::from(history))),
                }
            }
            Self::Recorded(recording) => {
                let device = &recording.devices[index as usize];
                *stored = recording.load(device);
                Device { id: &device.id, rows: StoredRows::rows(stored).collect(), truth: None }
            }
        }
    }

    /// The rows without a device id that no [`device`](Self::device) has.
    pub fn strays(&self) -> u64 {
        match self {
            Self::Simulated(_) => 0,
            Self::Recorded(recording) => recording.without_device(),
        }
    }
}
