//! The points on which a sound pipeline may answer otherwise than the rules.

use dwellbench_proto::Span;
use serde::{Deserialize, Serialize};

/// What a pipeline leaves open. The default is nothing: it follows the rules to the letter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "each is taken or not, whatever the others are")]
pub struct Liberties {
    /// A device's rows with one timestamp may be read in any order.
    pub ties: bool,
    /// A device's time may stand still at its last reading, so that no dwell ends after that.
    pub open_end: bool,
    /// A copy that arrives within this of the lookback's end may be kept or dropped.
    pub lookback_edge: Option<Span>,
    /// A copy that arrives after the lookback's end may still be dropped.
    pub longer_lookback: bool,
    /// Of copies that differ, any may be the one that is kept.
    pub any_copy: bool,
    /// A row stamped more than this behind the fleet's newest timestamp may be dropped, and the id
    /// of a row that has become so old may be forgotten.
    pub watermark: Option<Span>,
}

/// One of the [`Liberties`]. A difference is named after the first that, with those before it,
/// explains it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "named after the fields of `Liberties`")]
pub enum Liberty {
    Ties,
    OpenEnd,
    LookbackEdge,
    LongerLookback,
    AnyCopy,
    Watermark,
}

impl Liberties {
    /// Whether the lookback includes its last instant, or counts whole seconds, is a pipeline's choice.
    pub const USUAL_LOOKBACK_EDGE: Span = Span::from_secs(1);

    /// Those that are taken, in order.
    pub(crate) fn taken(&self) -> impl Iterator<Item = Liberty> + use<> {
        let all = [
            (Liberty::Ties, self.ties),
            (Liberty::OpenEnd, self.open_end),
            (Liberty::LookbackEdge, self.lookback_edge.is_some()),
            (Liberty::LongerLookback, self.longer_lookback),
            (Liberty::AnyCopy, self.any_copy),
            (Liberty::Watermark, self.watermark.is_some()),
        ];
        all.into_iter().filter_map(|(liberty, taken)| taken.then_some(liberty))
    }
}

impl Liberty {
    /// What a difference is due to, as every output says it.
    pub const fn cause(self) -> &'static str {
        match self {
            Self::Ties => "tied timestamps",
            Self::LookbackEdge => "the lookback's edge",
            Self::OpenEnd => "a dwell that ends after the device's last reading",
            Self::LongerLookback => "copies later than the lookback",
            Self::AnyCopy => "which copy is kept",
            Self::Watermark => "rows later than the watermark",
        }
    }
}
