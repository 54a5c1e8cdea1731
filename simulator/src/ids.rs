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
    let mut tail = [b'-'; 7];
    tail[1..4].copy_from_slice(&THREE_DIGITS[index as usize / 1000]);
    tail[4..].copy_from_slice(&THREE_DIGITS[index as usize % 1000]);
    text.extend_from_slice(&tail);
}

static THREE_DIGITS: [[u8; 3]; 1000] = {
    let mut table = [[0; 3]; 1000];
    let (digits, mut number) = (b"0123456789", 0);
    while number < table.len() {
        table[number] = [digits[number / 100], digits[number / 10 % 10], digits[number % 10]];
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
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    for (byte, pair) in bytes.iter().zip(digits) {
        *pair = [digit(byte >> 4), digit(byte & 15)];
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
