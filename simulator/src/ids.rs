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
    let (first, second) = (to_hex(high >> 32), to_hex(high));
    let (third, fourth) = (to_hex(low >> 32), to_hex(low));
    text.extend_from_slice(&[b'-'; 36]);
    let text = text.last_chunk_mut::<36>().expect("the hyphens were just appended");
    text[..8].copy_from_slice(&first);
    text[9..13].copy_from_slice(&second[..4]);
    text[14..18].copy_from_slice(&second[4..]);
    text[19..23].copy_from_slice(&third[..4]);
    text[24..28].copy_from_slice(&third[4..]);
    text[28..].copy_from_slice(&fourth);
}

/// The digits of the lower half. Each nibble is moved into a byte, and all become digits at once.
#[inline(always)]
fn to_hex(bits: u64) -> [u8; 8] {
    const EACH: u64 = u64::MAX / 0xFF;
    let halves = (bits & 0xFFFF_0000) << 16 | bits & 0xFFFF;
    let bytes = (halves << 8 | halves) & 0x00FF_00FF_00FF_00FF;
    let nibbles = (bytes << 4 | bytes) & (EACH * 0xF);
    let is_letter = (nibbles + EACH * 6) >> 4 & EACH;
    (nibbles + EACH * u64::from(b'0') + is_letter * u64::from(b'a' - b'0' - 10)).to_be_bytes()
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
