//! The mistaken pipelines that are tried on wrong rows, and what is said of each.

use dwellbench_checker::{Layer, Results};
use dwellbench_proto::{Pipeline, Span};

use crate::analysis::variants::{Mistake, Recipe, Retiming, Slip};

/// These are the dwells, lookbacks and limits on lateness that people pick.
const ROUND_DWELLS_S: [i64; 10] = [0, 5, 10, 30, 60, 120, 180, 300, 600, 900];
const ROUND_LOOKBACKS_MIN: [i64; 4] = [10, 60, 360, 1440];
const ROUND_LATENESS_S: [i64; 10] = [5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600];
const MILLISECOND: Span = Span::from_micros(1000);
const SECOND: Span = Span::from_secs(1);
const MINUTE: Span = Span::from_mins(1);
/// Every time zone is a multiple of this away from UTC, and no further than the next.
const ZONE_STEP: Span = Span::from_mins(15);
const FURTHEST_ZONE: Span = Span::from_mins(14 * 60);

const CHANGES: &[Layer] = &[Layer::Changes];
const WITH_TIMESTAMPS: &[Layer] = &[Layer::Dedup, Layer::Current, Layer::Changes];

pub struct Suspect {
    pub recipe: Recipe,
    /// It completes "these match a pipeline".
    pub described: String,
    pub fix: String,
    layers: &'static [Layer],
    /// Its changes lack each device's first state.
    pub drops_first: bool,
}

impl Suspect {
    fn new(recipe: Recipe, described: &str, fix: &str, layers: &'static [Layer]) -> Self {
        let (described, fix) = (described.to_owned(), fix.to_owned());
        Self { recipe, described, fix, layers, drops_first: false }
    }
}

/// Returns the suspects for one table, the likelier ones first. Its times seem to be off by
/// `offset` microseconds.
pub fn of_table(sound: &Recipe, layer: Layer, offset: i64) -> Vec<Suspect> {
    let mut all = misconfigured(sound);
    let mut add = |slips: &[Slip], described: &str, fix: &str, layers| {
        let recipes = slips.iter().map(|slip| Recipe { slip: Some(*slip), ..sound.clone() });
        all.extend(recipes.map(|recipe| Suspect::new(recipe, described, fix, layers)));
    };
    add_slips_in_passes(&mut add);
    add_wrong_times(&mut add, offset);
    add_late_rows(&mut add);
    all.retain(|suspect| suspect.layers.contains(&layer));
    all
}

/// Takes the forms that one slip has, its description, its fix and the tables that it alters.
type Add<'a> = &'a mut dyn FnMut(&[Slip], &str, &str, &'static [Layer]);

fn add_slips_in_passes(add: Add<'_>) {
    let fix = "A device's last run has no next one: let it end at the time of the query.";
    add(&[Slip::LastRunDropped], "that drops each device's last run", fix, CHANGES);
    add(&[Slip::LastRunAlwaysKept], "that keeps a last run however short it is", fix, CHANGES);
    add(&[Slip::LastRunEndsAtLastRow], "that ends the last run at its last row", fix, CHANGES);
    add(
        &[Slip::PassesByDay, Slip::JobByDay, Slip::RunsByDay],
        "that looks at each day apart",
        "Partition by device alone, or carry each device's open run over midnight.",
        CHANGES,
    );
    for (unit, name) in [(MINUTE, "minute"), (SECOND, "second")] {
        add(
            &[Slip::CountsBoundaries(unit)],
            &format!("that measures a run by the {name} boundaries that it crosses"),
            "date_diff counts boundaries. Compare the run's end with its start plus the dwell.",
            CHANGES,
        );
    }
    add(
        &[Slip::DwellExclusive],
        "that drops a run which lasts exactly the dwell",
        "Compare with >=, not with >.",
        CHANGES,
    );
    add(
        &[Slip::PassesByArrival, Slip::RunsByArrival],
        "that orders rows by arrival",
        "Order by timestamp, and by arrival only among equal timestamps.",
        &[Layer::Current, Layer::Changes],
    );
    add(
        &[true, false].map(|third_pass| Slip::PreviousOfAnyRun { third_pass }),
        "that takes previous_status before it drops short runs",
        "Take it from the runs that last, and drop those in which it equals the status.",
        CHANGES,
    );
}

fn add_wrong_times(add: Add<'_>, offset: i64) {
    let both = |retiming| [Slip::TimesOut(retiming), Slip::TimesIn(retiming)];
    let fix = "Give the timestamp of the run's first row.";
    let confirmed = [Slip::StampedAtDwell, Slip::StampedAtConfirmingRow];
    add(&confirmed, "that stamps a change with the time of its confirmation", fix, CHANGES);
    add(&[Slip::ArrivalAsTime], "that takes the arrival for the timestamp", fix, CHANGES);
    let fix = "Keep the timestamps as they are. They may be cut to milliseconds, but not rounded.";
    for (retiming, described) in [
        (Retiming::Round(MILLISECOND), "that rounds times to the nearest millisecond"),
        (Retiming::Cut(SECOND), "that cuts times to whole seconds"),
        (Retiming::Round(SECOND), "that rounds times to the nearest second"),
        (Retiming::Cut(MINUTE), "that cuts times to whole minutes"),
        (Retiming::Round(MINUTE), "that rounds times to the nearest minute"),
    ] {
        add(&both(retiming), described, fix, WITH_TIMESTAMPS);
    }
    if offset != 0 {
        let size = Span::from_micros(offset.saturating_abs());
        let fix = if offset % ZONE_STEP.micros() == 0 && size <= FURTHEST_ZONE {
            "That looks like a time zone. Give times in UTC, or with their offset."
        } else {
            "Look for a constant that is added to the times."
        };
        let described =
            format!("whose times are {size} {}", if offset > 0 { "late" } else { "early" });
        add(&both(Retiming::Shift(offset)), &described, fix, &Results::LAYERS);
    }
}

/// Several limits may drop the same rows, so none is said to be the pipeline's own.
fn add_late_rows(add: Add<'_>) {
    let fix = "Let a late row amend the results. If dropping it is meant, state the watermark.";
    let described = "that drops late rows (any that a newer one has overtaken)";
    add(&[Slip::DropsOvertaken(Span::ZERO)], described, fix, &Results::LAYERS);
    for limit in ROUND_LATENESS_S.map(Span::from_secs) {
        let slips = [Slip::DropsDelayed(limit), Slip::DropsOvertaken(limit)];
        add(
            &slips,
            &format!("that drops late rows (a limit of {limit} fits)"),
            fix,
            &Results::LAYERS,
        );
    }
}

/// Returns the usual mistakes, and pipelines with other settings.
fn misconfigured(sound: &Recipe) -> Vec<Suspect> {
    let set = |pipeline| Recipe { pipeline, ..sound.clone() };
    let with_lookback = |lookback| set(Pipeline { lookback, ..sound.pipeline.clone() });
    let mistaken = |mistake: Mistake| {
        let described = match mistake {
            Mistake::DedupPerBatch => "that deduplicates inside each 5m batch",
            Mistake::ChangesPerBatch => "that looks for changes inside each 5m batch",
            Mistake::DedupOnIdAlone => "that deduplicates on event_id alone",
            Mistake::NoThirdPass => "without the third pass",
            Mistake::RollupBeforeDedup => "that rolls up before it deduplicates",
            Mistake::BinByArrival => "that bins by arrival",
            Mistake::MeanOfMeans | Mistake::AlertEveryEvaluation | Mistake::FleetSort => {
                return None;
            }
        };
        Some(Suspect::new(sound.with(mistake), described, mistake.fix(), mistake.layers()))
    };
    let mut all: Vec<_> = Mistake::ALL.into_iter().filter_map(mistaken).collect();
    let described = "that leaves out each device's first state";
    let fix = "Keep that row, with an empty previous_status.";
    all.push(Suspect { drops_first: true, ..Suspect::new(sound.clone(), described, fix, CHANGES) });
    let of_dedup = Mistake::DedupPerBatch.layers();
    let fix = Mistake::DedupPerBatch.fix();
    all.push(Suspect::new(with_lookback(Span::ZERO), "that does not deduplicate", fix, of_dedup));
    for lookback in [Span::UNLIMITED].into_iter().chain(ROUND_LOOKBACKS_MIN.map(Span::from_mins)) {
        let fix = format!("If that is meant, give --lookback {lookback}.");
        let described = format!("whose lookback is {lookback}");
        all.push(Suspect::new(with_lookback(lookback), &described, &fix, of_dedup));
    }
    let (mut undamped, mut one_dwell) = (sound.pipeline.clone(), sound.pipeline.clone());
    undamped.rules.damping = None;
    one_dwell.rules.status_dwell.clear();
    for (pipeline, described, fix) in [
        (undamped, "without damping", "Count the earlier runs before any is dropped."),
        (one_dwell, "with one dwell for every status", "Look up the dwell by each run's status."),
    ] {
        all.push(Suspect::new(set(pipeline), described, fix, CHANGES));
    }
    for min_dwell in ROUND_DWELLS_S.map(Span::from_secs) {
        let recipe = set(Pipeline { min_dwell, ..sound.pipeline.clone() });
        let fix = format!(
            "If that is meant, give --min-dwell {min_dwell}, or the dwell near it that you use."
        );
        all.push(Suspect::new(recipe, &format!("whose dwell is {min_dwell}"), &fix, CHANGES));
    }
    all
}
