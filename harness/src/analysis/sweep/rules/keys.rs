//! Chooses the dedup key and its lookback.

use dwellbench_proto::{DedupKey, Pipeline, Span};
use dwellbench_record::{KeyCost, Standing};

/// A key is no choice if more than one row in so many lacks the id that it needs.
const ROWS_PER_MISSING_ID: u64 = 100;
/// Two counts of rows that differ by no more than this are alike.
const ALIKE: u64 = 10;

/// One key under one lookback.
pub struct KeyTrial {
    pub key: DedupKey,
    pub lookback: Span,
    pub leaked: u64,
    pub lost: u64,
    /// So many rows passed layer 1.
    pub telemetry: u64,
    /// This is how it stands against the goals on copies.
    pub standing: Standing,
}

/// Gives the pipeline the best key and lookback, and returns what each key costs. The trials of a
/// key stand together, with rising lookbacks, and the shortest that meets the goals is taken.
pub fn choose(trials: &[KeyTrial], pipeline: &mut Pipeline) -> Vec<KeyCost> {
    let rows = trials.iter().map(|trial| trial.telemetry).max().unwrap_or(0);
    let of_key = |own: &[KeyTrial]| {
        let doubt = |it: &&KeyTrial| {
            (it.standing, (it.standing != Standing::Met).then_some(it.leaked + it.lost))
        };
        let best = own.iter().min_by_key(doubt)?;
        let cost = KeyCost {
            key: best.key,
            lookback: best.lookback,
            leaked_duplicates: best.leaked,
            lost_readings: best.lost,
            rows_without_id: rows - best.telemetry,
        };
        Some((best.standing, cost))
    };
    let costs: Vec<_> = trials.chunk_by(|a, b| a.key == b.key).filter_map(of_key).collect();
    let own_key = pipeline.rules.dedup_key.unwrap_or_default();
    let mistakes = |it: &KeyCost| [it.leaked_duplicates, it.lost_readings + it.rows_without_id];
    let own = costs.iter().find(|(_, cost)| cost.key == own_key).map(|(_, cost)| mistakes(cost));
    // To trade leaks for losses is the user's choice, which a goal states.
    let is_better = |[leaked, lost]: [u64; 2]| {
        own.is_some_and(|[own_leaked, own_lost]| {
            let is_no_worse = leaked <= own_leaked + ALIKE && lost <= own_lost + ALIKE;
            is_no_worse && 2 * (leaked + lost) + ALIKE < own_leaked + own_lost
        })
    };
    let rank = |(standing, cost): &&(Standing, KeyCost)| {
        let lacks_ids = cost.rows_without_id * ROWS_PER_MISSING_ID > rows;
        let (mistakes, is_other) = (mistakes(cost), cost.key != own_key);
        (lacks_ids, *standing, !is_better(mistakes), is_other, mistakes[0] + mistakes[1])
    };
    if let Some((_, best)) = costs.iter().min_by_key(rank) {
        pipeline.lookback = best.lookback;
        pipeline.rules.dedup_key = (best.key != DedupKey::Id).then_some(best.key);
    }
    costs.into_iter().map(|(_, cost)| cost).collect()
}
