//! The `[pipeline.windows]` table.

use serde::{Deserialize, Serialize};

use crate::{PipelineError, Span, pb};

/// One bin is in at most so many hopping windows, which bounds the rows of an answer.
const MAX_HOPS: i64 = 10_000;

/// The hopping and session windows that tiles show, and that a query gets by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Windows {
    /// The length of a hopping window.
    pub size: Span,
    /// A hopping window starts at each multiple of this.
    pub hop: Span,
    /// A session ends when the next bin starts more than this after its last.
    pub gap: Span,
    /// How far back to look.
    pub window: Span,
}

impl Default for Windows {
    fn default() -> Self {
        let [size, hop, gap, window] = [15, 5, 5, 60].map(Span::from_mins);
        Self { size, hop, gap, window }
    }
}

impl Windows {
    /// Refuses hopping windows that would cut bins of this width, or that overlap too much.
    pub fn check_hopping(&self, bin: Span) -> Result<(), PipelineError> {
        for (key, span) in [("windows.size", self.size), ("windows.hop", self.hop)] {
            if span < bin || span == Span::UNLIMITED || span.micros() % bin.micros() != 0 {
                return Err(PipelineError { key, problem: "must be a multiple of the bin" });
            }
        }
        if self.size.micros() > self.hop.micros().saturating_mul(MAX_HOPS) {
            let problem = "must be at most 10,000 hops; lengthen the hop";
            return Err(PipelineError { key: "windows.size", problem });
        }
        Ok(())
    }

    /// Returns these settings, with those that are given in their place.
    pub fn with(self, given: pb::WindowSettings) -> Result<Self, PipelineError> {
        Ok(Self {
            size: self.size.or_wire("windows.size", given.size_us)?,
            hop: self.hop.or_wire("windows.hop", given.hop_us)?,
            gap: self.gap.or_wire("windows.gap", given.gap_us)?,
            window: self.window.or_wire("windows.window", given.window_us)?,
        })
    }
}

impl From<Windows> for pb::WindowSettings {
    fn from(Windows { size, hop, gap, window }: Windows) -> Self {
        let [size_us, hop_us, gap_us, window_us] =
            [size, hop, gap, window].map(|span| Some(span.micros()));
        Self { size_us, hop_us, gap_us, window_us }
    }
}
