//! How large a fleet to try: each fill predicts the time and memory of a larger one.

use dwellbench_record::{Fill, Shortage};

use crate::driver::memory::RESIDENT_PER_HELD;

/// A prediction is trusted for a fleet this many times larger.
const MOST_GROWTH: f64 = 10.0;
/// Less than this is not worth another fill.
const LEAST_GROWTH: f64 = 2.0;
/// Two fills give a slope only if they are this far apart.
pub const APART: u32 = 3;

/// What the largest fill may take.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub devices: u32,
    pub bytes: u64,
    pub fill_s: f64,
}

/// A target's memory with a full lookback, as a line over the size of the fleet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Memory {
    pub fixed: f64,
    pub per_device: f64,
}

impl Memory {
    /// The line goes through the last fill. None unless the fills show what a device takes.
    pub fn of(fills: &[Fill]) -> Option<Self> {
        let last = fills.last()?;
        let devices = f64::from(last.devices);
        let counted = last.state_bytes.map(|bytes| RESIDENT_PER_HELD * bytes as f64 / devices);
        let Some(resident) = last.resident_bytes.map(|bytes| bytes as f64) else {
            return Some(Self { fixed: 0.0, per_device: counted? });
        };
        let smaller = fills.iter().rfind(|fill| fill.devices * APART <= last.devices);
        let slope = smaller.and_then(|fill| {
            Some((resident - fill.resident_bytes? as f64) / (devices - f64::from(fill.devices)))
        });
        // Between small fills, a process grows mostly by its buffers and its allocator's spare pages.
        let per_device = counted.or(slope).filter(|bytes| *bytes > 0.0)?;
        Some(Self { fixed: resident - per_device * devices, per_device })
    }

    pub fn bytes(self, devices: f64) -> f64 {
        self.fixed + self.per_device * devices
    }
}

/// What follows a fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Fill(u32),
    /// The last fill is the one for the trials.
    Stay(Option<Shortage>),
}

/// `fills` is not empty.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is within a fleet")]
pub fn next(fills: &[Fill], room: Room) -> Next {
    let last = &fills[fills.len() - 1];
    let (devices, wanted) = (f64::from(last.devices), f64::from(room.devices));
    if last.devices >= room.devices {
        return Next::Stay(None);
    }
    let in_time = devices * room.fill_s / last.wall_s;
    let memory = Memory::of(fills);
    let in_memory =
        memory.map_or(f64::MAX, |memory| (room.bytes as f64 - memory.fixed) / memory.per_device);
    let fitting = in_time.min(in_memory);
    if fitting < wanted.min(devices * LEAST_GROWTH) {
        let shortage = if in_memory < in_time { Shortage::Memory } else { Shortage::Time };
        return Next::Stay(Some(shortage));
    }
    let goal = fitting.min(wanted);
    // The fill before the last stays well short of it, to cost little and to give a good slope.
    let reach = devices * MOST_GROWTH;
    Next::Fill(if goal <= reach { goal } else { reach.min(goal / 4.0) } as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A target that takes 20 MB and, for each device, 100 kB and a millisecond.
    fn fill(devices: u32) -> Fill {
        let resident_bytes = Some(20_000_000 + 100_000 * u64::from(devices));
        Fill { devices, wall_s: 0.01 + f64::from(devices) / 1e3, resident_bytes, ..Fill::default() }
    }

    fn grow(room: Room, fill: fn(u32) -> Fill) -> (Fill, Option<Shortage>) {
        let mut fills = vec![fill(1)];
        loop {
            match next(&fills, room) {
                Next::Fill(devices) => fills.push(fill(devices)),
                Next::Stay(shortage) => return (fills[fills.len() - 1], shortage),
            }
            assert!(fills.len() < 12);
        }
    }

    const AMPLE: Room = Room { devices: 500_000, bytes: u64::MAX, fill_s: 1e6 };

    #[test]
    fn a_fleet_that_fits_is_tried_whole() {
        for devices in [1, 2, 11, 5000, 500_000] {
            let (last, shortage) = grow(Room { devices, ..AMPLE }, fill);
            assert_eq!((last.devices, shortage), (devices, None));
        }
    }

    #[test]
    fn a_fleet_that_does_not_fit_is_shrunk_to_most_of_the_room() {
        let (last, shortage) = grow(Room { bytes: 1_000_000_000, ..AMPLE }, fill);
        assert!((500_000_000..=1_000_000_000).contains(&last.resident_bytes.unwrap()));
        assert_eq!(shortage, Some(Shortage::Memory));
        let (last, shortage) = grow(Room { fill_s: 20.0, ..AMPLE }, fill);
        assert!((10.0..=20.1).contains(&last.wall_s));
        assert_eq!(shortage, Some(Shortage::Time));
    }

    #[test]
    fn a_target_that_tells_no_memory_is_bounded_by_time_alone() {
        let silent = |devices| Fill { resident_bytes: None, ..fill(devices) };
        assert_eq!(Memory::of(&[silent(10), silent(100)]), None);
        assert_eq!(grow(Room { bytes: 1, ..AMPLE }, silent).0.devices, AMPLE.devices);
    }

    #[test]
    fn fills_that_show_no_growth_give_no_line() {
        assert_eq!(Memory::of(&[fill(10), fill(20)]), None);
        assert_eq!(Memory::of(&[Fill { devices: 1, ..fill(200) }, fill(100)]), None);
    }

    #[test]
    fn what_a_process_takes_anyway_is_not_multiplied() {
        let memory = Memory::of(&[fill(10), fill(100)]);
        assert_eq!(memory, Some(Memory { fixed: 2e7, per_device: 1e5 }));
    }
}
