//! Splits one device's runs of status into real episodes and flaps.

/// So many quick runs in a row, back and forth, are a spell of sustained flapping.
const SPELL_RUNS: usize = 5;

/// As the simulator makes flaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Single,
    Burst,
    Sustained,
}

/// A run, or several that were joined.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub state: usize,
    pub seconds: f64,
    pub readings: u32,
    /// Of its first run, among the device's.
    pub place: usize,
}

/// Says what a short stretch is.
pub trait Judge {
    /// Whether it could be one step of sustained flapping.
    fn is_flip(&self, run: &Stretch) -> bool;

    /// The kind of flap that it is, if any, between two stretches of the state `host`.
    fn excursion(&self, host: usize, stretch: &Stretch) -> Option<Shape>;

    /// The same between two different states, as when a flap meets another or a real change.
    fn passage(&self, stretch: &Stretch) -> Option<Shape>;
}

/// A device's life as it may have been.
#[derive(Debug, Default)]
pub struct Split {
    /// Each with the time of the flaps in it.
    pub episodes: Vec<Stretch>,
    /// With their seconds.
    pub flaps: Vec<(Shape, f64)>,
    /// The seconds of each step of the spells.
    pub flips: Vec<f64>,
}

impl Split {
    pub fn new(runs: &[Stretch], judge: &impl Judge) -> Self {
        let mut split = Self::default();
        for quick in runs.chunk_by(|a, b| judge.is_flip(a) && judge.is_flip(b)) {
            let returns = quick.windows(3).filter(|three| three[0].state == three[2].state).count();
            if quick.len() >= SPELL_RUNS && 4 * returns >= 3 * (quick.len() - 2) {
                let seconds = quick.iter().map(|run| run.seconds).sum();
                split.flaps.push((Shape::Sustained, seconds));
                split.flips.extend(quick.iter().map(|run| run.seconds));
                let state = split.episodes.last().unwrap_or(&quick[0]).state;
                split.push(Stretch { state, seconds, readings: u32::MAX, ..quick[0] });
                continue;
            }
            for run in quick {
                split.push(*run);
                while split.absorb(judge) {}
            }
        }
        split
    }

    fn push(&mut self, stretch: Stretch) {
        match self.episodes.last_mut() {
            Some(last) if last.state == stretch.state => {
                last.seconds += stretch.seconds;
                last.readings = last.readings.saturating_add(stretch.readings);
            }
            _ => self.episodes.push(stretch),
        }
    }

    /// Makes the last stretch but one a part of the one before it, if it is a flap.
    fn absorb(&mut self, judge: &impl Judge) -> bool {
        let [.., before, middle, after] = self.episodes[..] else { return false };
        // If what follows is shorter, that may be the flap. It is looked at again as it grows.
        let stands_out = middle.readings < after.readings.min(before.readings).max(2)
            && judge.is_flip(&middle)
            || middle.seconds <= before.seconds.min(after.seconds);
        let shape = match stands_out {
            true if before.state == after.state => judge.excursion(before.state, &middle),
            true => judge.passage(&middle),
            false => None,
        };
        let Some(shape) = shape else { return false };
        self.flaps.push((shape, middle.seconds));
        self.episodes.truncate(self.episodes.len() - 2);
        self.push(Stretch { state: before.state, ..middle });
        self.push(after);
        true
    }
}
