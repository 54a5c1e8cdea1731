//! A list that grows without moving, in small blocks of one size.
//!
//! Devices that report alike begin their blocks at about the same time, so the allocator puts the
//! ends of their lists side by side. Appending to each in turn then touches few pages, which
//! matters most on a virtual machine, where finding a page costs more than reading it.

use std::{mem, ops, slice};

use super::prefetch;

/// How many items a block holds.
pub(super) const BLOCK: usize = 32;
/// The room that a list starts with.
const LEAST_ITEMS: usize = 12;
/// How far ahead a walk over the list asks for a block.
const BLOCKS_AHEAD: usize = 3;

#[derive(Debug)]
pub(super) struct Blocks<T> {
    full: Vec<Box<[T; BLOCK]>>,
    /// Empty only if all is.
    last: Vec<T>,
}

impl<T> Default for Blocks<T> {
    fn default() -> Self {
        Self { full: Vec::new(), last: Vec::new() }
    }
}

impl<T> Blocks<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.full.len() * BLOCK + self.last.len()
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        if self.last.len() == self.last.capacity() {
            self.make_room();
        }
        self.last.push(item);
    }

    #[cold]
    fn make_room(&mut self) {
        match mem::take(&mut self.last).try_into() {
            Ok(block) => self.full.push(block),
            Err(short) => self.last = short,
        }
        let room = if self.len() == 0 { LEAST_ITEMS } else { BLOCK };
        self.last.reserve_exact(room - self.last.len());
    }

    /// All of a list that is no longer than a block.
    #[inline]
    pub fn last_block(&self) -> &[T] {
        &self.last
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let full = self.full.iter().enumerate().flat_map(|(place, block)| {
            // The blocks lie far apart, so the processor cannot guess the next.
            if let Some(ahead) = self.full.get(place + BLOCKS_AHEAD) {
                prefetch::element(slice::from_ref(&**ahead), 0);
            }
            block.iter()
        });
        full.chain(&self.last)
    }

    /// Starts to load what [`push`](Self::push) will touch.
    #[inline]
    pub fn prefetch(&self) {
        prefetch::line(self.last.as_ptr().wrapping_add(self.last.len() + 1));
    }

    pub fn heap_bytes(&self) -> usize {
        (self.full.len() * BLOCK + self.last.capacity()) * size_of::<T>()
            + self.full.capacity() * size_of::<usize>()
    }
}

impl<T> ops::Index<usize> for Blocks<T> {
    type Output = T;

    #[inline]
    fn index(&self, position: usize) -> &T {
        match self.full.get(position / BLOCK) {
            Some(block) => &block[position % BLOCK],
            None => &self.last[position - self.full.len() * BLOCK],
        }
    }
}

impl<T> FromIterator<T> for Blocks<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut blocks = Self::default();
        items.into_iter().for_each(|item| blocks.push(item));
        blocks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_equals_a_plain_list_at_every_length() {
        for length in 0..=3 * BLOCK + 1 {
            let blocks: Blocks<usize> = (0..length).collect();
            assert_eq!(blocks.len(), length);
            assert!(blocks.iter().copied().eq(0..length));
            assert!((0..length).all(|position| blocks[position] == position));
            assert_eq!(blocks.last_block().len() == length, length <= BLOCK);
        }
    }
}
