//! For each layer's rows: which are the same row, when they agree, and how they read in words.

use std::fmt::{self, Display, Formatter};

use dwellbench_proto::{Counts, Fate, FleetTime};

use super::KeptRow;
use super::diff::Output;
use crate::digest::{mix, text_hash};
use crate::{Bin, Change, Current, FeedMessage};

/// Two means agree when they are this close, relative or absolute.
const MEAN_TOLERANCE: f64 = 1e-9;

/// Rows by the fate that layer 1 gives them. Telemetry counts as one, kept or not.
#[derive(PartialEq)]
pub(super) struct Routed(Counts);

impl Routed {
    pub fn new(mut counts: Counts) -> Self {
        let duplicates = std::mem::take(&mut counts[Fate::Duplicate]);
        counts[Fate::Kept] = counts[Fate::Kept].saturating_add(duplicates);
        Self(counts)
    }
}

impl Output for Routed {
    type Key = ();

    fn key(&self) {}

    fn hash(&self) -> u64 {
        mix(Fate::ALL.map(|fate| self.0[fate]))
    }
}

impl Display for Routed {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} telemetry rows", self.0[Fate::Kept])?;
        let others = self.0.iter().filter(|(fate, rows)| *fate != Fate::Kept && *rows > 0);
        others.into_iter().try_for_each(|(fate, rows)| write!(f, " + {rows} {}", fate.name()))
    }
}

/// What layer 2 made of the telemetry.
#[derive(PartialEq)]
pub(super) struct Deduplicated {
    pub kept: u64,
    pub duplicates: u64,
    kept_digest: u64,
}

impl Deduplicated {
    pub fn new(counts: Counts, kept_digest: u64) -> Self {
        Self { kept: counts[Fate::Kept], duplicates: counts[Fate::Duplicate], kept_digest }
    }
}

impl Output for Deduplicated {
    type Key = ();

    fn key(&self) {}

    fn hash(&self) -> u64 {
        mix([self.kept, self.duplicates, self.kept_digest])
    }
}

impl Display for Deduplicated {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { kept, duplicates, kept_digest } = self;
        write!(f, "{kept} kept (digest {kept_digest:016x}) + {duplicates} duplicates")
    }
}

impl Output for KeptRow<'_> {
    type Key = Self;

    fn key(&self) -> Self {
        *self
    }

    fn hash(&self) -> u64 {
        mix([time_word(self.timestamp), text_hash(self.event_id)])
    }
}

impl Display for KeptRow<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "row {:?} stamped {}", self.event_id, self.timestamp)
    }
}

impl Output for Current<'_> {
    type Key = ();

    fn key(&self) {}

    fn hash(&self) -> u64 {
        let value = self.value.map_or(u64::MAX, value_word);
        mix([time_word(self.timestamp), text_hash(self.status), text_hash(self.sensor), value])
    }
}

impl Display for Current<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "status {:?} at {}, sensor {:?} ", self.status, self.timestamp, self.sensor)?;
        match self.value {
            Some(value) => write!(f, "reading {value:?}"),
            None => f.write_str("without a value"),
        }
    }
}

/// A bin, and whether retention has let go of none of its rows.
#[derive(PartialEq)]
pub(super) struct RetainedBin<'a> {
    pub bin: Bin<'a>,
    pub whole: bool,
}

impl<'a> RetainedBin<'a> {
    pub fn whole(bin: Bin<'a>) -> Self {
        Self { bin, whole: true }
    }
}

impl<'a> Output for RetainedBin<'a> {
    type Key = (&'a str, FleetTime);

    fn key(&self) -> Self::Key {
        (self.bin.sensor, self.bin.start)
    }

    fn hash(&self) -> u64 {
        let Bin { sensor, start, count, min, max, .. } = self.bin;
        mix([text_hash(sensor), time_word(start), count, value_word(min), value_word(max)])
    }

    fn accepts(&self, found: &Self) -> bool {
        let (all, part) = (&self.bin, &found.bin);
        if self.whole || part.count == all.count {
            return Bin { mean: all.mean, ..*part } == *all && means_agree(all.mean, part.mean);
        }
        self.key() == found.key()
            && (1..all.count).contains(&part.count)
            && [all.min, part.min, part.max, all.max].is_sorted()
            && means_agree(part.mean, part.mean.clamp(part.min, part.max))
    }

    fn may_be_absent(&self) -> bool {
        !self.whole
    }
}

impl Display for RetainedBin<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Bin { sensor, start, count, mean, min, max } = self.bin;
        let part = if self.whole { "" } else { "all or part of " };
        write!(f, "{part}bin {start} of {sensor:?} ")?;
        write!(f, "(count {count}, mean {mean:?}, min {min:?}, max {max:?})")
    }
}

pub(super) fn means_agree(a: f64, b: f64) -> bool {
    let scale = a.abs().max(b.abs()).max(1.0);
    scale.is_finite() && (a - b).abs() <= MEAN_TOLERANCE * scale
}

impl Output for Change<'_> {
    type Key = FleetTime;

    fn key(&self) -> FleetTime {
        self.changed_at
    }

    fn hash(&self) -> u64 {
        mix([time_word(self.changed_at), text_hash(self.previous_status), text_hash(self.status)])
    }
}

impl Display for Change<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { changed_at, previous_status, status } = self;
        match *previous_status {
            "" => write!(f, "first state {status:?} at {changed_at}"),
            previous => write!(f, "change {previous:?} to {status:?} at {changed_at}"),
        }
    }
}

/// A number of transitions, of which retention may have let go of all but `least`.
#[derive(PartialEq)]
pub(super) struct Transitions {
    pub least: u64,
    pub most: u64,
}

impl Output for Transitions {
    type Key = ();

    fn key(&self) {}

    fn hash(&self) -> u64 {
        self.most
    }

    fn accepts(&self, found: &Self) -> bool {
        (self.least..=self.most).contains(&found.most)
    }

    fn may_be_absent(&self) -> bool {
        self.least == 0
    }
}

impl Display for Transitions {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.least < self.most {
            write!(f, "{} to ", self.least)?;
        }
        write!(f, "{} transitions", self.most)
    }
}

impl Output for FeedMessage<'_> {
    type Key = (FleetTime, bool, FleetTime);

    fn key(&self) -> Self::Key {
        (self.at, !self.retracted, self.change.changed_at)
    }

    fn hash(&self) -> u64 {
        mix([time_word(self.at), self.retracted.into(), self.change.hash()])
    }

    fn may_precede(&self, next: &Self) -> bool {
        (self.at, !self.retracted) <= (next.at, !next.retracted)
    }
}

impl Display for FeedMessage<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let verb = if self.retracted { "retracted" } else { "settled" };
        write!(f, "{} ({verb} at {})", self.change, self.at)
    }
}

fn time_word(time: FleetTime) -> u64 {
    time.0.cast_unsigned()
}

/// The two zeros are one value.
fn value_word(value: f64) -> u64 {
    (value + 0.0).to_bits()
}
