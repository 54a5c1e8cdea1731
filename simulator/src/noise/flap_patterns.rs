//! Flaps that go from one state towards one status, as a group's behaviour describes them.

use dwellbench_proto::{FleetTime, Span};

use super::flaps::Flapper;
use super::{Flaps, On};
use crate::life::{GroupModel, Life};
use crate::random::Random;
use crate::{FlapPattern, Group, NoiseCounts};

/// The patterns of one true state.
#[derive(Debug, Default)]
pub struct StateFlaps {
    /// Each with the state that it shows.
    patterns: Vec<(usize, FlapPattern)>,
    rates: Vec<f64>,
}

impl StateFlaps {
    pub fn by_state(patterns: &[FlapPattern], group: &Group) -> Vec<Self> {
        let state = |name: &str| group.states.keys().position(|own| own == name).unwrap_or(0);
        let mut states: Vec<_> = group.states.keys().map(|_| Self::default()).collect();
        for pattern in patterns.iter().filter(|pattern| pattern.rate > 0.0) {
            let own = &mut states[state(&pattern.during)];
            own.patterns.push((state(&pattern.shows), pattern.clone()));
            own.rates.push(pattern.rate);
        }
        states
    }

    /// The mean time until the next burst, for a variant with this factor.
    fn every(&self, flaps: &Flaps, factor: f64) -> Span {
        let rate = factor * self.rates.iter().sum::<f64>();
        if flaps.every == Span::UNLIMITED || rate <= 0.0 {
            return Span::UNLIMITED;
        }
        Span::from_secs_f64(flaps.every.as_secs_f64() / rate)
    }

    /// At most about how often the status flips in this state.
    pub fn edges_per_second(&self, flaps: &Flaps, factor: f64) -> f64 {
        let wait = self.every(flaps, factor).as_secs_f64();
        let edges = |(_, FlapPattern { lasts, again, gap, .. }): &(usize, FlapPattern)| {
            2.0 / (lasts.mean_secs() + again.0 * gap.mean_secs() + (1.0 - again.0) * wait)
        };
        self.patterns.iter().map(edges).fold(0.0, f64::max)
    }
}

/// One device's flaps. Each lies within one episode, and shows only if a reading falls in it.
#[derive(Debug)]
pub struct PatternFlapper {
    /// When the episode began that the other fields are about.
    episode: FleetTime,
    next_edge: FleetTime,
    /// The pattern of the burst that is under way.
    burst: Option<usize>,
    is_wrong: bool,
    factor: f64,
    random: Random,
}

/// The source of one device's misreports.
#[derive(Debug)]
pub enum Misreporter {
    Shapes(Flapper),
    Patterns(PatternFlapper),
}

impl Misreporter {
    pub(crate) fn new(on: &On<Flaps>, group: &GroupModel, life: &Life, device: u32) -> Self {
        let Some(behaviour) = group.behaviour.as_ref().filter(|own| own.settings.flaps.is_some())
        else {
            return Self::Shapes(Flapper::new(on, device, life.started_at));
        };
        let mut flapper = PatternFlapper {
            episode: life.started_at,
            next_edge: life.started_at,
            burst: None,
            is_wrong: false,
            factor: behaviour.settings.variants[usize::from(life.variant)].flaps,
            random: on.salt.stream(device),
        };
        flapper.begin_episode(&on.settings, group, life);
        Self::Patterns(flapper)
    }

    /// When the reported status next flips, on a device that reports on change.
    #[inline]
    pub fn next_edge(&self) -> FleetTime {
        match self {
            Self::Shapes(flapper) => flapper.next_edge(),
            Self::Patterns(flapper) => flapper.next_edge,
        }
    }

    /// Returns the state that a reading shows, and a time before which no later one is misreported.
    #[inline]
    pub(crate) fn report(
        &mut self,
        on: &On<Flaps>,
        now: FleetTime,
        (group, life): (&GroupModel, &Life),
        counts: &mut NoiseCounts,
    ) -> (usize, FleetTime) {
        match self {
            Self::Shapes(flapper) => {
                let state = flapper.report(on, now, life.state, group.states.len(), counts);
                (state, flapper.steady_until())
            }
            Self::Patterns(flapper) => flapper.report(&on.settings, now, (group, life), counts),
        }
    }
}

impl PatternFlapper {
    fn begin_episode(&mut self, flaps: &Flaps, group: &GroupModel, life: &Life) {
        (self.episode, self.burst, self.is_wrong) = (life.started_at, None, false);
        let every = group.flaps[life.state].every(flaps, self.factor);
        self.next_edge = life.started_at + self.random.wait(every);
    }

    #[cold]
    fn report(
        &mut self,
        flaps: &Flaps,
        now: FleetTime,
        (group, life): (&GroupModel, &Life),
        counts: &mut NoiseCounts,
    ) -> (usize, FleetTime) {
        if self.episode != life.started_at {
            self.begin_episode(flaps, group, life);
        }
        let own = &group.flaps[life.state];
        let week = group.behaviour.as_ref().and_then(|behaviour| behaviour.week.as_ref());
        while self.next_edge <= now {
            let (edge, random) = (self.next_edge, &mut self.random);
            let going_on = self.burst.filter(|_| self.is_wrong).map(|at| &own.patterns[at].1);
            let next_shift = week.and_then(|week| week.rests_until(edge));
            self.next_edge = match going_on {
                Some(pattern) if random.chance(pattern.again) => edge + pattern.gap.draw(random),
                None if next_shift.is_none() => {
                    let burst = *self.burst.get_or_insert_with(|| random.pick(&own.rates));
                    counts.flaps += 1;
                    edge + own.patterns[burst].1.lasts.draw(random)
                }
                _ => {
                    self.burst = None;
                    next_shift.unwrap_or(edge) + random.wait(own.every(flaps, self.factor))
                }
            };
            self.is_wrong = self.burst.is_some() && !self.is_wrong;
        }
        let Some(burst) = self.burst.filter(|_| self.is_wrong) else {
            return (life.state, self.next_edge.min(life.ends_at));
        };
        counts.misreports += 1;
        (own.patterns[burst].0, FleetTime::MIN)
    }
}
