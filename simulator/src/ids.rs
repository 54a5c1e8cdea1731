//! The text of ids.

use std::io::Write;
use std::ops::Range;

use crate::random::mix;
use crate::row::SimRow;

/// Appends the row's event id.
#[inline(always)]
pub fn write_event_id(row: &SimRow, sensors: &[String], text: &mut Vec<u8>) {
    if row.lacks_event_id {
        return;
    }
    if row.counter == 0 {
        write_uuid(row.key, text);
    } else {
        write!(text, "{}", row.counter).expect("memory takes every write");
    }
    if row.id_names_sensor {
        text.push(b'/');
        text.extend_from_slice(sensors[usize::from(row.sensor)].as_bytes());
    }
}

/// Appends the id of a device, such as `pump-000007`.
#[inline(always)]
pub fn write_device_id(group: &str, index: u32, text: &mut Vec<u8>) {
    text.extend_from_slice(group.as_bytes());
    if index >= 1_000_000 {
        return write!(text, "-{index}").expect("memory takes every write");
    }
    text.push(b'-');
    text.extend_from_slice(&THREE_DIGITS[index as usize / 1000]);
    text.extend_from_slice(&THREE_DIGITS[index as usize % 1000]);
}

static THREE_DIGITS: [[u8; 3]; 1000] = numerals(10);
static HEX_DIGITS: [[u8; 2]; 256] = numerals(16);
/// Where each byte's digits stand in a UUID.
const UUID_PLACES: [usize; 16] = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];

/// The first `COUNT` numbers, each in `WIDTH` digits.
const fn numerals<const WIDTH: usize, const COUNT: usize>(radix: usize) -> [[u8; WIDTH]; COUNT] {
    let mut table = [[0; WIDTH]; COUNT];
    let mut number = 0;
    while number < COUNT {
        let (mut rest, mut place) = (number, WIDTH);
        while place > 0 {
            place -= 1;
            table[number][place] = b"0123456789abcdef"[rest % radix];
            rest /= radix;
        }
        number += 1;
    }
    table
}

/// Appends a version 4 UUID.
#[inline(always)]
fn write_uuid(key: u64, text: &mut Vec<u8>) {
    let high = (key & !0xF000) | 0x4000;
    let low = (mix(key) >> 2) | (1 << 63);
    let bytes = (u128::from(high) << 64 | u128::from(low)).to_be_bytes();
    text.extend_from_slice(&[b'-'; 36]);
    let text = text.last_chunk_mut::<36>().expect("the hyphens were just appended");
    for (byte, at) in bytes.into_iter().zip(UUID_PLACES) {
        text[at..at + 2].copy_from_slice(&HEX_DIGITS[usize::from(byte)]);
    }
}

/// Many short texts in one allocation.
#[derive(Debug, Default)]
pub struct Texts {
    pub joined: Vec<u8>,
    ends: Vec<usize>,
}

impl Texts {
    /// Replaces the texts by one for each item, which `write` appends.
    #[inline]
    pub fn refill<T>(&mut self, items: impl Iterator<Item = T>, write: impl Fn(T, &mut Vec<u8>)) {
        let mut joined = std::mem::take(&mut self.joined);
        joined.clear();
        self.ends.clear();
        self.ends.push(0);
        for item in items {
            write(item, &mut joined);
            self.ends.push(joined.len());
        }
        self.joined = joined;
    }

    /// Where a text is in `joined`.
    #[inline]
    pub fn range(&self, index: usize) -> Range<usize> {
        self.ends[index]..self.ends[index + 1]
    }

    #[inline]
    pub fn bytes(&self, index: usize) -> &[u8] {
        &self.joined[self.range(index)]
    }
}
