//! The episodes of a group that has a `[behaviour]` table, and which devices are which variant.

use dwellbench_proto::{FleetTime, Span};

use crate::random::{self, Random};
use crate::shifts::Week;
use crate::{Behaviour, Group, Lengths, ShortEpisodes, Variant};

/// After so many devices, the order of groups and variants starts again.
const ROSTER_DEVICES: usize = 10_080;

/// A behaviour, with its names turned into positions.
#[derive(Debug)]
pub struct BehaviourModel {
    pub settings: Behaviour,
    pub week: Option<Week>,
    /// The state between shifts.
    rest: Option<usize>,
    /// By state.
    lengths: Vec<(Lengths, Option<ShortEpisodes>)>,
    /// By variant, then by state. There is at least one variant.
    factors: Vec<Vec<f64>>,
}

impl BehaviourModel {
    pub fn new(settings: &Behaviour, group: &Group) -> Self {
        let mut settings = settings.clone();
        if settings.variants.is_empty() {
            settings.variants.push(Variant::default());
        }
        let factors = |variant: &Variant| {
            group
                .states
                .keys()
                .map(|name| variant.lasts.get(name).copied().unwrap_or(1.0))
                .collect()
        };
        let states = group.states.iter();
        let rest = settings.shifts.as_ref().and_then(|shifts| shifts.state.as_ref());
        Self {
            week: settings.shifts.as_ref().map(crate::Shifts::week),
            rest: group.states.keys().position(|name| Some(name) == rest),
            lengths: states
                .map(|(name, state)| (state.lasts, settings.short_episodes.get(name).cloned()))
                .collect(),
            factors: settings.variants.iter().map(factors).collect(),
            settings,
        }
    }

    pub fn variants(&self) -> usize {
        self.factors.len()
    }

    /// What the short episodes and the others each add to the mean length of a state.
    pub fn mean_secs(&self, variant: usize, state: usize) -> [f64; 2] {
        let (lasts, short) = &self.lengths[state];
        let long = self.stretched(variant, state, lasts.mean_secs());
        short.as_ref().map_or([0.0, long], |ShortEpisodes { share, lasts }| {
            [share.0 * lasts.mean_secs(), (1.0 - share.0) * long]
        })
    }

    fn stretched(&self, variant: usize, state: usize, seconds: f64) -> f64 {
        let least = self.lengths[state].0.shortest().as_secs_f64();
        least + (seconds - least) * self.factors[variant][state]
    }

    /// Returns the state that a device must be in, if `now` lies between shifts.
    pub fn rest_at(&self, now: FleetTime) -> Option<usize> {
        self.week.as_ref()?.rests_until(now).and(self.rest)
    }

    /// Returns the start of the next shift, if periodic readings pause at `now`.
    pub fn silent_until(&self, now: FleetTime) -> Option<FleetTime> {
        self.settings.shifts.as_ref().filter(|shifts| shifts.silent)?;
        self.week.as_ref()?.rests_until(now)
    }

    pub fn length(&self, variant: usize, state: usize, random: &mut Random) -> Span {
        match &self.lengths[state] {
            (_, Some(short)) if random.chance(short.share) => short.lasts.draw(random),
            (lasts, _) => Span::from_secs_f64(self.stretched(
                variant,
                state,
                lasts.draw(random).as_secs_f64(),
            )),
        }
    }

    /// What is left of the episode that is under way at the start, which is likely a long one.
    pub fn first_length(&self, variant: usize, state: usize, random: &mut Random) -> Span {
        let whole = match &self.lengths[state] {
            (_, Some(short)) if random.pick(&self.mean_secs(variant, state)) == 0 => {
                short.lasts.draw(random)
            }
            (lasts, _) if lasts.median == Span::UNLIMITED => return Span::UNLIMITED,
            (lasts, _) => {
                let seconds = lasts.draw_by_time(random).as_secs_f64();
                Span::from_secs_f64(self.stretched(variant, state, seconds))
            }
        };
        random::part_of(whole, random.bits()).max(Span::from_millis(1))
    }

    /// When an episode ends. The end of a shift cuts it off, or makes it last until the next.
    pub fn end(&self, state: usize, start: FleetTime, length: Span) -> FleetTime {
        let Some(week) = &self.week else { return start + length };
        match week.at(start) {
            (false, next_shift) => next_shift,
            (true, until) if start + length < until => start + length,
            (true, until) if self.rest.is_some_and(|rest| rest != state) => until,
            (true, _) if length == Span::UNLIMITED => FleetTime::MAX,
            (true, until) => week.at(until).1,
        }
    }
}

/// The group and the variant of each device in turn. One noisy device can make a third of a fleet's
/// flaps, so the shares are kept as exactly as whole devices allow.
pub fn roster(group_shares: &[f64], variant_shares: &[Vec<f64>]) -> Vec<(u8, u8)> {
    let mut groups = Turns::new(group_shares);
    let mut variants: Vec<_> = variant_shares.iter().map(|shares| Turns::new(shares)).collect();
    let place = |_| {
        let group = groups.take();
        (group, variants[usize::from(group)].take())
    };
    (0..ROSTER_DEVICES).map(place).collect()
}

/// Gives each turn to the one that is furthest behind its share.
struct Turns {
    /// Each one's share of 1, and the turns that it is owed.
    claims: Vec<(f64, f64)>,
}

impl Turns {
    fn new(shares: &[f64]) -> Self {
        let all: f64 = shares.iter().sum();
        // Ties go in steps of the golden ratio, so that a few turns sample a sorted list evenly.
        let claim = |(share, at): (&f64, u32)| {
            (share / all, 1e-6 * (0.5 + f64::from(at) * 0.618_033_988_75).fract())
        };
        Self { claims: shares.iter().zip(0..).map(claim).collect() }
    }

    fn take(&mut self) -> u8 {
        for (share, owed) in &mut self.claims {
            *owed += *share;
        }
        let first = self.claims.iter_mut().zip(0..).max_by(|a, b| a.0.1.total_cmp(&b.0.1));
        let ((_, owed), place) = first.expect("there is a group, and it has a variant");
        *owed -= 1.0;
        place
    }
}
