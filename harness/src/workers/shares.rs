//! Which worker has which devices.

use std::ops::Range;

use crate::source::LoadSource;

/// Consecutive ranges of devices, as even as can be, and none of them empty.
#[derive(Clone, Debug)]
pub struct Shares {
    source: LoadSource,
    ranges: Vec<Range<u32>>,
}

impl Shares {
    /// With more workers than devices, the last workers get none.
    pub(super) fn new(source: &LoadSource, workers: usize) -> Self {
        Self { source: source.clone(), ranges: divide(&source.devices(), workers) }
    }

    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<u32>> {
        self.ranges.iter().cloned()
    }

    /// Returns the share that has a device, and the device's place in it. A device that was never sent is
    /// put with the very first, where its rows are found extra.
    pub fn locate(&self, device_id: &str) -> (usize, u32) {
        let found = self.source.index_of(device_id).and_then(|index| {
            let share = self.ranges.partition_point(|range| range.end <= index);
            Some((share, index.checked_sub(self.ranges.get(share)?.start)?))
        });
        found.unwrap_or_default()
    }
}

fn divide(devices: &Range<u32>, workers: usize) -> Vec<Range<u32>> {
    let shares = workers.min(devices.len()) as u64;
    let edge = |share: u64| {
        let before = share * devices.len() as u64 / shares;
        devices.start + u32::try_from(before).expect("it is within the devices")
    };
    (0..shares).map(|share| edge(share)..edge(share + 1)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_device_is_in_one_share_and_no_share_is_empty() {
        assert_eq!(divide(&(0..10), 3), [0..3, 3..6, 6..10]);
        assert_eq!(divide(&(7..9), 3), [7..8, 8..9]);
        assert_eq!(divide(&(0..u32::MAX), 2), [0..u32::MAX / 2, u32::MAX / 2..u32::MAX]);
    }
}
