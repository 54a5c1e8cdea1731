//! One timer to a device, in fleet time, under the clock of the device's own producer.

use std::collections::BTreeSet;

use dwellbench_proto::FleetTime;

use super::Slot;
use super::producers::ProducerId;

/// The device has something due when this producer's clock reaches this time.
type Timer = (ProducerId, FleetTime, Slot);

#[derive(Debug, Default)]
pub(super) struct Timers {
    by_slot: Vec<Option<Timer>>,
    pending: BTreeSet<Timer>,
}

impl Timers {
    /// Moves a device's timer, or clears it.
    #[inline]
    pub fn set(&mut self, slot: Slot, producer: ProducerId, due: Option<FleetTime>) {
        if self.by_slot.len() <= slot as usize {
            self.by_slot.resize(slot as usize + 1, None);
        }
        let (timer, next) = (&mut self.by_slot[slot as usize], due.map(|at| (producer, at, slot)));
        if next != *timer {
            if let Some(old) = std::mem::replace(timer, next) {
                self.pending.remove(&old);
            }
            self.pending.extend(next);
        }
    }

    /// A device that is due. It stays so until its timer is [`set`](Self::set) again.
    pub fn first_due(&self, producer: ProducerId, clock: FleetTime) -> Option<Slot> {
        let mut due =
            self.pending.range((producer, FleetTime::MIN, 0)..=(producer, clock, Slot::MAX));
        due.next().map(|(_, _, slot)| *slot)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.by_slot) + self.pending.len() * size_of::<Timer>()
    }
}
