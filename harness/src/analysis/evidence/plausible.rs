//! What is plausible for the runs of one status when there is no evidence.

use dwellbench_proto::Span;

use super::mixture;
use super::runs::{Context, Run};
use super::table::ShareTable;

/// Fewer runs show no modes.
const LEAST_RUNS: usize = 20;
/// A run in a burst is as suspect as one that stands alone and is so many times shorter.
const BURST_FACTOR: i64 = 3;

/// The user's own assumption, which replaces that from the modes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lines {
    pub flap_below: Option<Span>,
    pub real_above: Option<Span>,
}

#[derive(Clone, Debug)]
pub struct Plausible {
    lines: Lines,
    /// Bursts would blur the modes, so these come from the other runs.
    alone: ShareTable,
    /// If there are many runs in bursts, these come from all runs together.
    with_bursts: Option<ShareTable>,
    /// The status fills most of the fleet's time.
    is_usual: bool,
}

impl Plausible {
    pub fn of(runs: &[&Run], lines: Lines, is_usual: bool) -> Self {
        let table = |runs: &[&Run]| {
            let lengths: Vec<_> = runs.iter().map(|run| run.length()).collect();
            let modes = (lengths.len() >= LEAST_RUNS).then(|| mixture::modes(&lengths));
            ShareTable::of(&modes.unwrap_or_default())
        };
        let whole =
            runs.iter().copied().filter(|run| run.context != Context::Piece || !run.is_brief());
        let (bursts, alone): (Vec<_>, Vec<_>) =
            whole.partition(|run| run.context == Context::Burst);
        let with_bursts =
            (bursts.len() >= LEAST_RUNS).then(|| table(&[&bursts[..], &alone].concat()));
        Self { lines, alone: table(&alone), with_bursts, is_usual }
    }

    /// Returns the least and the greatest chance that this run is real.
    pub fn chance(&self, run: &Run) -> [f64; 2] {
        let (length, Lines { flap_below, real_above }) = (run.length(), self.lines);
        if flap_below.is_some_and(|line| length < line) {
            return [0.0; 2];
        }
        if real_above.is_some_and(|line| length >= line) {
            return [1.0; 2];
        }
        let [low, high] = match (run.context, self.alone.at(length)) {
            (Context::Alone, shares) => shares,
            (Context::Burst, [low, _]) => {
                let [_, high] = self.alone.at(Span::from_micros(length.micros() / BURST_FACTOR));
                let all = self.with_bursts.as_ref().map_or([1.0; 2], |table| table.at(length));
                [low.min(all[0]), high.min(all[1]).max(low.min(all[0]))]
            }
            // A brief piece may lie between two flaps, or be a flap within a short episode.
            (Context::Piece, _) if run.is_brief() => [0.0, 1.0],
            (Context::Piece, [low, _]) => [if self.is_usual { 1.0 } else { low }, 1.0],
        };
        [
            if real_above.is_some() { 0.0 } else { low },
            if flap_below.is_some() { 1.0 } else { high },
        ]
    }

    /// Says what is assumed, as the rest of a sentence that starts with "FAULT runs".
    pub fn claim(&self) -> String {
        let Lines { flap_below, real_above } = self.lines;
        let at_most = |line: Span| line.min(real_above.unwrap_or(Span::UNLIMITED));
        let below = flap_below.unwrap_or_else(|| at_most(self.alone.flap_below()));
        let in_bursts = self.with_bursts.as_ref().filter(|_| flap_below.is_none()).map(|table| {
            at_most(
                table
                    .flap_below()
                    .max(Span::from_micros(below.micros().saturating_mul(BURST_FACTOR))),
            )
        });
        let mostly = |given: Option<Span>| if given.is_some() { "" } else { "mostly " };
        let flaps = match (below, in_bursts.filter(|line| *line > below)) {
            (Span::ZERO, None) => None,
            (Span::ZERO, Some(line)) => Some(format!("under {line} in bursts")),
            (_, None) => Some(format!("under {below}")),
            (_, Some(line)) => Some(format!("under {below} ({line} in bursts)")),
        };
        let flaps = flaps.map(|which| format!("{which} are {}flaps", mostly(flap_below)));
        let above = real_above.or_else(|| Some(self.alone.real_above()?.max(below)));
        let real = above.map(|above| format!("of {above} or more are {}real", mostly(real_above)));
        match (flaps, real) {
            (Some(flaps), Some(real)) => format!("{flaps} and those {real}"),
            (Some(claim), None) | (None, Some(claim)) => claim,
            (None, None) => "are no less often real when they are longer".to_owned(),
        }
    }
}
