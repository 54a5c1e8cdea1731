//! Finds a device's place in a shard's arrays by its id.

#![expect(clippy::inline_always, reason = "a look-up would otherwise make calls for each row")]

use smallvec::SmallVec;

use crate::layers::prefetch;

/// A device's place in each of its shard's arrays.
pub(crate) type Slot = u32;

const FREE: Slot = Slot::MAX;
const FIRST_ENTRIES: usize = 64;

/// Holds a short id itself, so that a look-up reads one cache line.
#[derive(Clone, Debug)]
#[repr(align(32))]
struct Entry {
    hash: u32,
    slot: Slot,
    id: SmallVec<[u8; 16]>,
}

/// A hash table with linear probing, at most half full. Unlike the standard one, it can prefetch.
#[derive(Debug)]
pub(crate) struct Directory {
    entries: Vec<Entry>,
    ids: Vec<Box<str>>,
}

/// Most ids have 8 to 16 bytes, and two words of each compare in less time than a call takes.
#[inline(always)]
fn same_id(a: &[u8], b: &[u8]) -> bool {
    if a.len() == b.len() && (8..=16).contains(&a.len()) {
        (a.first_chunk::<8>(), a.last_chunk::<8>()) == (b.first_chunk(), b.last_chunk())
    } else {
        a == b
    }
}

fn free_entries(count: usize) -> Vec<Entry> {
    vec![Entry { hash: 0, slot: FREE, id: SmallVec::new() }; count]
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
        Some(self.entries[self.place(hash, id)].slot).filter(|slot| *slot != FREE)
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
        self.insert(Entry { hash, slot, id: SmallVec::from_slice(id.as_bytes()) });
        self.ids.push(id.into());
        slot
    }

    pub fn bytes(&self) -> usize {
        let ids: usize = self.ids.iter().map(|id| size_of::<Box<str>>() + id.len()).sum();
        size_of_val(&*self.entries) + ids
    }

    fn insert(&mut self, entry: Entry) {
        let place = self.place(entry.hash, &entry.id);
        self.entries[place] = entry;
    }

    /// Where the id is, or else the free entry where it belongs.
    #[inline(always)]
    fn place(&self, hash: u32, id: &[u8]) -> usize {
        let mask = self.entries.len() - 1;
        let mut place = hash as usize & mask;
        loop {
            let entry = &self.entries[place];
            if entry.hash == hash && same_id(&entry.id, id) || entry.slot == FREE {
                return place;
            }
            place = (place + 1) & mask;
        }
    }
}
