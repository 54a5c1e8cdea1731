//! How much of each kind of noise there was.

use std::iter::Sum;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! noise_counts {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// How much of each kind of noise the devices made, whether or not it was delivered.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct NoiseCounts {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl NoiseCounts {
            /// Every count with its name, zeros too.
            pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                [$((stringify!($name), self.$name),)*].into_iter()
            }
        }

        impl AddAssign for NoiseCounts {
            fn add_assign(&mut self, other: Self) {
                $(self.$name = self.$name.saturating_add(other.$name);)*
            }
        }
    };
}

noise_counts! {
    /// Rows that say a status again under a new id.
    repeats,
    /// Heartbeat rows.
    heartbeats,
    /// Calibration rows.
    calibrations,
    /// Alarm rows.
    alarms,
    /// Rows of a kind that the default pipeline does not know.
    unknown_kinds,
    /// Rows with odd case or padding, an empty id or no timestamp.
    dirty_rows,
    /// Copies of rows, sent after a lost ack.
    resends,
    /// Copies of rows, sent after a reconnect.
    reconnect_resends,
    /// Single misreports, bursts and spells of sustained flapping.
    flaps,
    /// Readings with a status that was not the true one.
    misreports,
    /// Resyncs of a drifting clock.
    clock_steps,
    /// Messages stamped by a clock that was a little off.
    skewed_timestamps,
    /// Messages stamped in 1970 or the far future.
    broken_timestamps,
    /// Outages of a gateway, once for each of its devices.
    outages,
    /// Storms, once for each device that they cut off.
    storms,
    /// Rows that waited in a device's buffer.
    buffered_rows,
    /// Rows pushed out of a full buffer.
    overflowed_rows,
    /// Rows that were too old when their turn came to leave the buffer.
    expired_rows,
    /// Rows that took time to cross the network.
    delayed_rows,
    /// Rows held back so that later ones could overtake them.
    reordered_rows,
    /// Rows that the network lost.
    lost_rows,
    /// Restarts of a counter id.
    reboots,
}

impl NoiseCounts {
    /// The count of this name, if there is one.
    pub fn get(&self, name: &str) -> Option<u64> {
        self.iter().find_map(|(known, count)| (known == name).then_some(count))
    }
}

impl Sum for NoiseCounts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}
