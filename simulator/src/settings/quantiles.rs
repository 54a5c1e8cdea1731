//! Lengths of any distribution, such as one with two humps.

use dwellbench_proto::Span;
use serde::{Deserialize, Serialize};

use super::{Place, SettingError};
use crate::random::{self, Random};

const MAX_POINTS: usize = 200;
const LONGEST: Span = Span::from_hours(3650 * 24);

/// Pairs of a share and the length that this share does not exceed, from share 0 to share 1.
/// Between two pairs, lengths are spread evenly on a logarithmic scale.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct LengthQuantiles(Vec<(f64, Span)>);

impl LengthQuantiles {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.at_most(self.0.len(), MAX_POINTS, "pairs")?;
        place.require(
            matches!(self.0[..], [(0.0, _), .., (1.0, _)]),
            "the shares must run from 0 to 1; write pairs like [[0, \"2s\"], [0.9, \"10s\"], [1, \"1m\"]]",
        )?;
        for (at, (_, length)) in self.0.iter().enumerate() {
            place.index(at).within(*length, Span::from_millis(1)..=LONGEST)?;
        }
        for (at, [before, own]) in self.0.array_windows().enumerate() {
            place.index(at + 1).require(
                before.0 <= own.0 && before.1 <= own.1,
                "neither a share nor a length can be below the one before it",
            )?;
        }
        Ok(())
    }

    pub(crate) fn draw(&self, random: &mut Random) -> Span {
        let share = random::fraction(random.bits());
        let above = self.0.partition_point(|(below, _)| *below <= share);
        let ((from, shortest), (to, longest)) = (self.0[above - 1], self.0[above]);
        let ratio = longest.as_secs_f64() / shortest.as_secs_f64();
        Span::from_secs_f64(shortest.as_secs_f64() * ratio.powf((share - from) / (to - from)))
    }

    pub(crate) fn mean_secs(&self) -> f64 {
        let part = |[(from, shortest), (to, longest)]: &[(f64, Span); 2]| {
            let [low, high] = [shortest, longest].map(|length| length.as_secs_f64());
            (to - from) * if shortest == longest { low } else { (high - low) / (high / low).ln() }
        };
        self.0.array_windows().map(part).sum()
    }
}
