//! Misreports of the status: single ones, bursts and sustained flapping.

use dwellbench_proto::{FleetTime, Span};

use super::{On, Table};
use crate::random::Random;
use crate::settings::Place;
use crate::{Lengths, NoiseCounts, Probability, SettingError};

noise_table! {
    /// Misreports of the status. The times between them are means over the whole fleet.
    Flaps {
        /// The time between a device's single misreports.
        every: Span = Span::from_hours(1),
        /// The time between its bursts, in which it holds on to a wrong status.
        burst_every: Span = Span::from_hours(6),
        /// How long a burst is.
        burst_lasts: Lengths = Lengths::new(Span::from_secs(20), Span::from_mins(4)),
        /// The time between its spells of sustained flapping, in which every other reading is wrong.
        sustained_every: Span = Span::from_hours(48),
        /// How long such a spell is.
        sustained_lasts: Lengths = Lengths::new(Span::from_mins(5), Span::from_hours(1)),
        /// How long each flip lasts on a device that reports on change.
        flip_lasts: Lengths = Lengths::new(Span::from_secs(2), Span::from_secs(8)),
        /// The share of devices that are noisy.
        noisy_devices: Probability = Probability(0.1),
        /// The share of all flaps that the noisy devices make.
        noisy_share: Probability = Probability(0.84),
    }
}

impl Flaps {
    /// About how often the status flips on a device that reports on change.
    pub(super) fn edges_per_second(&self) -> f64 {
        let [single, burst, sustained] = self.rates();
        let time_flapping = (sustained * self.sustained_lasts.mean_secs()).min(1.0);
        2.0 * (single + burst) + time_flapping / self.flip_lasts.mean_secs()
    }

    /// Flaps per second, in the order of [`SHAPES`].
    fn rates(&self) -> [f64; 3] {
        [self.every, self.burst_every, self.sustained_every]
            .map(|every| if every == Span::UNLIMITED { 0.0 } else { 1.0 / every.as_secs_f64() })
    }
}

impl Table for Flaps {
    fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("every").period(self.every)?;
        place.key("burst_every").period(self.burst_every)?;
        place.key("sustained_every").period(self.sustained_every)?;
        self.burst_lasts.check(&place.key("burst_lasts"))?;
        self.sustained_lasts.check(&place.key("sustained_lasts"))?;
        self.flip_lasts.check(&place.key("flip_lasts"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Single,
    Burst,
    Sustained,
}

const SHAPES: [Shape; 3] = [Shape::Single, Shape::Burst, Shape::Sustained];

#[derive(Clone, Copy, Debug)]
struct Flap {
    shape: Shape,
    ends_at: FleetTime,
    /// Chooses the wrong status.
    choice: usize,
    is_wrong: bool,
}

/// One device's flaps. A flap takes hold at the first reading after it is due.
#[derive(Debug)]
pub struct Flapper {
    next_edge: FleetTime,
    flap: Option<Flap>,
    next_flap: FleetTime,
    every: Span,
    random: Random,
}

impl Flapper {
    pub(crate) fn new(on: &On<Flaps>, device: u32, start: FleetTime) -> Self {
        let mut random = on.salt.stream(device);
        let (devices, share) = (on.settings.noisy_devices.0, on.settings.noisy_share.0);
        let proneness = match random.chance(on.settings.noisy_devices) {
            _ if devices <= 0.0 || devices >= 1.0 => 1.0,
            true => share / devices,
            false => (1.0 - share) / (1.0 - devices),
        };
        let every =
            Span::from_secs_f64(1.0 / (proneness * on.settings.rates().iter().sum::<f64>()));
        let next_flap = start + random.wait(every);
        Self { next_edge: next_flap, flap: None, next_flap, every, random }
    }

    /// When the reported status next flips, on a device that reports on change.
    #[inline]
    pub fn next_edge(&self) -> FleetTime {
        self.next_edge
    }

    /// No reading before this is misreported.
    #[inline]
    pub fn steady_until(&self) -> FleetTime {
        if self.flap.is_some() { FleetTime::MIN } else { self.next_flap }
    }

    /// The state that a reading shows, out of `states`.
    #[inline]
    pub(crate) fn report(
        &mut self,
        on: &On<Flaps>,
        now: FleetTime,
        true_state: usize,
        states: usize,
        counts: &mut NoiseCounts,
    ) -> usize {
        if now < self.steady_until() {
            return true_state;
        }
        self.advance(&on.settings, now, counts);
        let Some(flap) = self.flap.filter(|flap| flap.is_wrong) else { return true_state };
        counts.misreports += 1;
        (true_state + 1 + flap.choice % (states - 1)) % states
    }

    #[cold]
    fn advance(&mut self, settings: &Flaps, now: FleetTime, counts: &mut NoiseCounts) {
        self.flap = match self.flap {
            None => {
                counts.flaps += 1;
                Some(self.begin(settings, now))
            }
            Some(flap) if now >= flap.ends_at || flap.shape == Shape::Single => None,
            Some(flap) => {
                Some(Flap { is_wrong: flap.shape == Shape::Burst || !flap.is_wrong, ..flap })
            }
        };
        self.next_edge = match self.flap {
            None => self.next_flap.max(now + settings.flip_lasts.shortest()),
            Some(flap) if flap.shape == Shape::Sustained => {
                flap.ends_at.min(now + settings.flip_lasts.draw(&mut self.random))
            }
            Some(flap) => flap.ends_at,
        };
    }

    fn begin(&mut self, settings: &Flaps, now: FleetTime) -> Flap {
        let shape = SHAPES[self.random.pick(&settings.rates())];
        let lasts = match shape {
            Shape::Single => &settings.flip_lasts,
            Shape::Burst => &settings.burst_lasts,
            Shape::Sustained => &settings.sustained_lasts,
        };
        let length = lasts.draw(&mut self.random);
        self.next_flap = self.next_flap + length + self.random.wait(self.every);
        Flap {
            shape,
            ends_at: now + length,
            choice: (self.random.bits() >> 48) as usize,
            is_wrong: true,
        }
    }
}
