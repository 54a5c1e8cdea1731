//! Finds a device's place in a shard's arrays by its id.

#![expect(clippy::inline_always, reason = "a look-up would otherwise make calls for each row")]

use dwellbench_proto::{Ends, prefetch};

/// A device's place in each of its shard's arrays.
pub(crate) type Slot = u32;

const FREE: Slot = Slot::MAX;
const FIRST_ENTRIES: usize = 64;

/// The look-up of a short id reads one cache line.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
struct Entry {
    hash: u32,
    slot: Slot,
    ends: Ends,
}

/// A hash table with linear probing, at most half full. Unlike the standard one, it can prefetch.
#[derive(Debug)]
pub(crate) struct Directory {
    entries: Vec<Entry>,
    ids: Vec<Box<str>>,
}

fn free_entries(count: usize) -> Vec<Entry> {
    vec![Entry { hash: 0, slot: FREE, ends: Ends::default() }; count]
}

impl Default for Directory {
    fn default() -> Self {
        Self { entries: free_entries(FIRST_ENTRIES), ids: Vec::new() }
    }
}

impl Directory {
    /// Every slot in use.
    pub fn slots(&self) -> std::ops::Range<Slot> {
        0..Slot::try_from(self.ids.len()).expect("memory ends before slots do")
    }

    pub fn id(&self, slot: Slot) -> &str {
        &self.ids[slot as usize]
    }

    #[inline]
    pub fn prefetch(&self, hash: u32) {
        prefetch::line(
            self.entries.as_ptr().wrapping_add(hash as usize & (self.entries.len() - 1)),
        );
    }

    #[inline(always)]
    pub fn find(&self, hash: u32, id: &[u8]) -> Option<Slot> {
        let (ends, mut place) = (Ends::of(id), hash as usize);
        loop {
            let entry = &self.entries[place & (self.entries.len() - 1)];
            if entry.slot == FREE {
                return None;
            }
            if entry.ends == ends
                && (ends.are_whole() || entry.hash == hash && self.id(entry.slot).as_bytes() == id)
            {
                return Some(entry.slot);
            }
            place = place.wrapping_add(1);
        }
    }

    /// Gives a new device the next slot.
    pub fn add(&mut self, hash: u32, id: &str) -> Slot {
        if self.ids.len() * 2 >= self.entries.len() {
            let larger = free_entries(self.entries.len() * 2);
            for entry in std::mem::replace(&mut self.entries, larger) {
                if entry.slot != FREE {
                    self.insert(entry);
                }
            }
        }
        let slot = self.slots().end;
        self.insert(Entry { hash, slot, ends: Ends::of(id.as_bytes()) });
        self.ids.push(id.into());
        slot
    }

    pub fn bytes(&self) -> usize {
        let ids: usize = self.ids.iter().map(|id| size_of::<Box<str>>() + id.len()).sum();
        size_of_val(&*self.entries) + ids
    }

    fn insert(&mut self, entry: Entry) {
        let mask = self.entries.len() - 1;
        let mut place = entry.hash as usize & mask;
        while self.entries[place].slot != FREE {
            place = (place + 1) & mask;
        }
        self.entries[place] = entry;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_that_differ_in_any_byte_are_told_apart_under_one_hash() {
        let with_odd_byte =
            |length, odd| (0..length).map(|at| if at == odd { 'x' } else { '\0' }).collect();
        let ids: Vec<String> = (0..20)
            .flat_map(|length| (0..=length).map(move |odd| with_odd_byte(length, odd)))
            .collect();
        let mut directory = Directory::default();
        for id in &ids {
            assert_eq!(directory.find(7, id.as_bytes()), None, "{id:?}");
            directory.add(7, id);
        }
        for (id, slot) in ids.iter().zip(0..) {
            assert_eq!(directory.find(7, id.as_bytes()), Some(slot));
        }
    }
}
