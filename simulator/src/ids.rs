//! The text of ids.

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
        write_digits("", row.counter, text);
    }
    if row.id_names_sensor {
        text.push(b'/');
        text.extend_from_slice(sensors[usize::from(row.sensor)].as_bytes());
    }
}

/// What the ids of a group's devices start with.
#[derive(Debug)]
pub struct Stem {
    /// It is padded to whole blocks, since a copy of a fixed length needs no call.
    blocks: Vec<[u8; 16]>,
    length: usize,
}

impl Stem {
    pub fn new(text: &str) -> Self {
        let mut padded = text.as_bytes().to_vec();
        padded.resize(text.len().next_multiple_of(16), 0);
        Self { blocks: padded.as_chunks().0.to_vec(), length: text.len() }
    }
}

/// Appends the id of a device, such as `pump-000007`.
#[inline(always)]
pub fn write_device_id(stem: &Stem, index: u32, text: &mut Vec<u8>) {
    let end = text.len() + stem.length;
    stem.blocks.iter().for_each(|block| text.extend_from_slice(block));
    text.truncate(end);
    if index >= 1_000_000 {
        return write_digits("-", index, text);
    }
    let [high, low] = [index / 1000, index % 1000].map(|part| THREE_DIGITS[part as usize]);
    text.extend_from_slice(
        &(u64::from(b'-') | u64::from(high) << 8 | u64::from(low) << 32).to_le_bytes(),
    );
    text.truncate(end + 7);
}

#[inline(always)]
fn write_digits(before: &str, number: u32, text: &mut Vec<u8>) {
    text.extend_from_slice(before.as_bytes());
    text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// The first digit is in the lowest byte.
static THREE_DIGITS: [u32; 1000] = {
    let mut table = [0; 1000];
    let (digits, mut number) = (b"0123456789", 0);
    while number < table.len() {
        table[number] = u32::from_le_bytes([
            digits[number / 100],
            digits[number / 10 % 10],
            digits[number % 10],
            0,
        ]);
        number += 1;
    }
    table
};

/// Appends a version 4 UUID.
#[inline(always)]
fn write_uuid(key: u64, text: &mut Vec<u8>) {
    let high = (key & !0xF000) | 0x4000;
    let low = (mix(key) >> 2) | (1 << 63);
    let mut digits = [[0; 2]; 16];
    to_hex(&(u128::from(high) << 64 | u128::from(low)).to_be_bytes(), &mut digits);
    let digits = digits.as_flattened();
    text.extend_from_slice(&[b'-'; 36]);
    let text = text.last_chunk_mut::<36>().expect("the hyphens were just appended");
    text[..8].copy_from_slice(&digits[..8]);
    text[9..13].copy_from_slice(&digits[8..12]);
    text[14..18].copy_from_slice(&digits[12..16]);
    text[19..23].copy_from_slice(&digits[16..20]);
    text[24..].copy_from_slice(&digits[20..]);
}

/// On its own it compiles to a few vector instructions; inlined, it is taken apart byte by byte.
#[inline(never)]
fn to_hex(bytes: &[u8; 16], digits: &mut [[u8; 2]; 16]) {
    for (byte, pair) in bytes.iter().zip(digits) {
        let nibbles = u16::from(*byte) >> 4 | (u16::from(*byte) & 15) << 8;
        let letters = (nibbles + 0x0606) >> 4 & 0x0101;
        *pair = (nibbles + 0x3030 + letters * u16::from(b'a' - b'9' - 1)).to_le_bytes();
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
