//! The text of ids.

use std::io::Write;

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

static THREE_DIGITS: [[u8; 3]; 1000] = {
    let digits = b"0123456789";
    let mut table = [[0; 3]; 1000];
    let mut number = 0;
    while number < 1000 {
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
    let (second, third) = (hex(high), hex(low >> 32));
    text.extend_from_slice(&[b'-'; 36]);
    let text = text.last_chunk_mut::<36>().expect("the hyphens were just appended");
    text[..8].copy_from_slice(&hex(high >> 32));
    text[9..13].copy_from_slice(&second[..4]);
    text[14..18].copy_from_slice(&second[4..]);
    text[19..23].copy_from_slice(&third[..4]);
    text[24..28].copy_from_slice(&third[4..]);
    text[28..].copy_from_slice(&hex(low));
}

/// The low 32 bits in hexadecimal, all eight digits at once.
#[inline]
fn hex(bits: u64) -> [u8; 8] {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let mut digits = bits & 0xFFFF_FFFF;
    digits = (digits | (digits << 16)) & 0x0000_FFFF_0000_FFFF;
    digits = (digits | (digits << 8)) & 0x00FF_00FF_00FF_00FF;
    digits = (digits | (digits << 4)) & (0x0F * ONES);
    let letters = ((digits + 6 * ONES) >> 4) & ONES;
    (digits + u64::from(b'0') * ONES + letters * u64::from(b'a' - b'9' - 1)).to_be_bytes()
}

/// Many short texts in one allocation.
#[derive(Debug, Default)]
pub struct Texts {
    joined: String,
    ends: Vec<usize>,
}

impl Texts {
    /// Replaces the texts by one for each item, which `write` appends as UTF-8.
    pub fn refill<T>(&mut self, items: impl Iterator<Item = T>, write: impl Fn(T, &mut Vec<u8>)) {
        let mut bytes = std::mem::take(&mut self.joined).into_bytes();
        bytes.clear();
        self.ends.clear();
        self.ends.push(0);
        self.ends.extend(items.map(|item| {
            write(item, &mut bytes);
            bytes.len()
        }));
        self.joined = String::from_utf8(bytes).expect("ids are made of text");
    }

    #[inline]
    pub fn bytes(&self, index: usize) -> &[u8] {
        &self.joined.as_bytes()[self.ends[index]..self.ends[index + 1]]
    }

    #[inline]
    pub fn get(&self, index: usize) -> &str {
        &self.joined[self.ends[index]..self.ends[index + 1]]
    }
}
