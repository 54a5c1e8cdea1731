//! Rising times in as few bits as their steps need.
//!
//! A device reports at a steady pace, so its steps differ only by their jitter. Each is stored as
//! what it has over the least, in as many bits as the greatest needs: about 19 instead of 64.

/// The first time, then the least step with the count and the width, then the steps.
#[derive(Debug)]
pub(super) struct PackedTimes(Box<[u64]>);

const HEADER_WORDS: usize = 2;

impl PackedTimes {
    /// Packs the time of each item. There must be at least one item, and fewer than 65,536.
    pub fn new<T>(items: &[T], time: impl Fn(&T) -> i64) -> Self {
        let count = u16::try_from(items.len()).expect("a block is short");
        let steps =
            items.array_windows().map(|[a, b]| time(b).wrapping_sub(time(a)).cast_unsigned());
        let (least, greatest) = steps
            .clone()
            .fold((u32::MAX.into(), 0), |(least, most), step| (step.min(least), step.max(most)));
        let width = u64::BITS - greatest.saturating_sub(least).leading_zeros();

        let bits = steps.len() * width as usize;
        let mut words = Vec::with_capacity(HEADER_WORDS + bits.div_ceil(64));
        words.push(time(&items[0]).cast_unsigned());
        words.push(least << 32 | u64::from(count) << 16 | u64::from(width));
        let (mut pending, mut filled) = (0, 0);
        for excess in steps.map(|step| step - least) {
            pending |= excess << filled;
            filled += width;
            if filled >= 64 {
                words.push(pending);
                filled -= 64;
                pending = excess.unbounded_shr(width - filled);
            }
        }
        words.extend((filled > 0).then_some(pending));
        Self(words.into())
    }

    pub fn first(&self) -> i64 {
        self.0[0].cast_signed()
    }

    pub fn iter(&self) -> impl Iterator<Item = i64> + Clone {
        let (least, count, width) = (self.0[1] >> 32, self.0[1] >> 16 & 0xFFFF, self.0[1] & 0xFFFF);
        let mask = (1_u128 << width) - 1;
        let word = |bit: u64| self.0.get(HEADER_WORDS + (bit / 64) as usize).copied().unwrap_or(0);
        (0..count).scan(self.first(), move |time, nth| {
            let bit = nth * width;
            let around = u128::from(word(bit + 64)) << 64 | u128::from(word(bit));
            #[expect(clippy::cast_possible_truncation, reason = "a step has at most 64 bits")]
            let step = least.wrapping_add((around >> (bit % 64) & mask) as u64);
            Some(std::mem::replace(time, time.wrapping_add_unsigned(step)))
        })
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn times_come_back_at_every_width_and_length() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        for (width, length) in (0..=64).flat_map(|width| [1, 2, 3, 64, 65].map(|it| (width, it))) {
            for least in [0, 5_000_000, 1 << 40] {
                let mut time = random.next_u64().cast_signed();
                let times: Vec<_> = (0..length)
                    .map(|_| {
                        let excess = random.next_u64().unbounded_shr(64 - width);
                        time = time.wrapping_add(least).wrapping_add_unsigned(excess);
                        time
                    })
                    .collect();
                assert_eq!(
                    PackedTimes::new(&times, |time| *time).iter().collect::<Vec<_>>(),
                    times
                );
            }
        }
    }

    #[test]
    fn an_even_pace_takes_no_bits() {
        let times: Vec<_> = (0..500).map(|nth| nth * 5_000_000).collect();
        assert_eq!(PackedTimes::new(&times, |time| *time).heap_bytes(), HEADER_WORDS * 8);
    }
}
