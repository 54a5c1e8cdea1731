//! Random draws that depend only on the seed, a name and a device.
//!
//! What unfolds in time draws from a [`Random`] stream of its own. What befalls a single message is
//! decided by a [`Salt`] and the message's key, which needs no state and leaves a message's luck
//! the same whatever other messages there are.

use std::sync::LazyLock;

use dwellbench_proto::Span;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use rand_distr::{Distribution, Exp1};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Probability;

/// The seed and the name of one use of randomness.
#[derive(Clone, Copy, Debug)]
pub struct Salt(u64);

impl Salt {
    pub fn new(seed: u64, name: &str) -> Self {
        Self(xxh3_64_with_seed(name.as_bytes(), seed))
    }

    /// The random bits that belong to a key. A key is random already, so one product is enough.
    #[inline]
    pub fn bits(self, key: u64) -> u64 {
        (self.0 ^ key).wrapping_mul(0xD134_2543_DE82_EF95)
    }

    /// The stream that belongs to a device, a gateway or a message.
    pub fn stream(self, owner: impl Into<u64>) -> Random {
        let seed = xxh3_64_with_seed(&owner.into().to_le_bytes(), self.0);
        Random(Xoshiro256PlusPlus::seed_from_u64(seed))
    }
}

/// The last step of `SplitMix64`. It maps different inputs to different outputs.
#[inline]
pub fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ (bits >> 31)
}

/// Uniform from 0 up to 1, and exact on every platform.
#[inline]
pub fn fraction(bits: u64) -> f64 {
    (bits >> 11).cast_signed() as f64 / (1_u64 << 53) as f64
}

/// Uniform from 0 up to `span`.
#[inline]
pub fn part_of(span: Span, bits: u64) -> Span {
    let scaled = (u128::from(bits) * u128::from(span.micros().cast_unsigned())) >> 64;
    Span::from_micros(i64::try_from(scaled).unwrap_or(i64::MAX))
}

/// Drops the fraction, which is much quicker than rounding it.
#[inline]
#[expect(clippy::cast_possible_truncation, reason = "the cast saturates, as times do")]
pub fn whole(number: f64) -> i64 {
    number as i64
}

/// A stream of draws.
#[derive(Clone, Debug)]
pub struct Random(pub Xoshiro256PlusPlus);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    pub fn chance(&mut self, probability: Probability) -> bool {
        probability.hits(self.bits())
    }

    /// Uniform from -1 up to 1.
    pub fn signed(&mut self) -> f64 {
        2.0 * fraction(self.bits()) - 1.0
    }

    /// The wait for something that strikes at random, on average once in `every`.
    pub fn wait(&mut self, every: Span) -> Span {
        if every == Span::UNLIMITED {
            return every;
        }
        let factor: f64 = Exp1.sample(&mut self.0);
        Span::from_micros(whole(factor * every.micros() as f64).max(1))
    }

    /// A position in `weights`, of which at least one is above 0.
    pub fn pick(&mut self, weights: &[f64]) -> usize {
        pick(weights, self.bits())
    }
}

/// The position in `weights` on which `bits` fall when the weights are laid end to end.
pub fn pick(weights: &[f64], bits: u64) -> usize {
    let mut rest = fraction(bits) * weights.iter().sum::<f64>();
    let found = weights.iter().position(|weight| {
        rest -= weight;
        rest < 0.0
    });
    found.or_else(|| weights.iter().rposition(|weight| *weight > 0.0)).unwrap_or(0)
}

const STEP_BITS: u32 = 10;
const STEPS: usize = 1 << STEP_BITS;

/// A distribution as its quantiles at even steps, for draws that are made for every row.
pub type Quantiles<T = f64> = [T; STEPS + 1];

#[inline]
pub fn draw_span(quantiles: &Quantiles<Span>, bits: u64) -> Span {
    let step = (bits >> (64 - STEP_BITS)) as usize;
    let (low, high) = (quantiles[step].micros(), quantiles[step + 1].micros());
    Span::from_micros(low + part_of(Span::from_micros(high - low), bits << STEP_BITS).micros())
}

#[inline]
pub fn draw(quantiles: &Quantiles, bits: u64) -> f64 {
    let step = (bits >> (64 - STEP_BITS)) as usize;
    quantiles[step] + (quantiles[step + 1] - quantiles[step]) * fraction(bits << STEP_BITS)
}

/// The standard normal distribution, cut off at 4 deviations.
pub fn normal_quantiles() -> &'static Quantiles {
    static QUANTILES: LazyLock<Quantiles> = LazyLock::new(|| {
        const STRIDE: f64 = 1.0 / 2048.0;
        let mut quantiles = [0.0; STEPS + 1];
        let (mut deviations, mut area) = (0.0_f64, 0.0);
        for step in 1..=STEPS / 2 {
            while area < step as f64 / STEPS as f64 && deviations < 4.0 {
                let density = (-(deviations + STRIDE / 2.0).powi(2) / 2.0).exp();
                area += STRIDE * density / std::f64::consts::TAU.sqrt();
                deviations += STRIDE;
            }
            quantiles[STEPS / 2 + step] = deviations;
            quantiles[STEPS / 2 - step] = -deviations;
        }
        quantiles
    });
    &QUANTILES
}
