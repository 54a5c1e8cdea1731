//! The mistakes as the terminal shows them, in words that need no manual.

use dwellbench_checker::{Figures, Results};
use dwellbench_record::{Cost, FleetSort, Mistake, MistakeResult, Mistakes};

use super::{BAD, BOLD, DIM, Table, harmless, paint, section};
use crate::format;

pub fn summary(result: &Mistakes) -> String {
    let each = || Mistake::ALL.into_iter().zip(&result.mistakes);
    let showing = result.mistakes.iter().filter(|found| shows(found)).count();
    let Mistakes { name, duration, seed, lookback, min_dwell, .. } = result;
    let (name, all) = (paint(BOLD, harmless(name)), result.mistakes.len());
    let devices = format::counted(result.devices.into(), "device");
    let rows = format::counted(result.rows, "row");
    let headline = format!(
        "{name}: {showing} of {all} mistakes show\n  {devices} over {duration} (seed {seed}) sent \
         {rows}; lookback {lookback}, dwell {min_dwell}"
    );

    let mut costs = Table::new("<<>>");
    costs.header(["mistake", "what is counted", "sound", "mistaken"]);
    for (mistake, found) in each() {
        let Cost { sound, mistaken, .. } = found.cost;
        let mistaken = paint(if mistaken > sound { BAD } else { DIM }, format::count(mistaken));
        let (counted, sound) = (counted(mistake, result), format::count(sound));
        costs.row([title(mistake).into(), counted, sound, mistaken]);
    }

    let mut spread = Table::new("<>>>>>>");
    spread.header(["", "kept rows", "current", "bins", "changes", "false", "missed"]);
    let sizes = Results::LAYERS.map(|layer| format::count(result.sound_rows[&layer]));
    let sound = ["sound: all its rows".to_owned()].into_iter().chain(sizes);
    spread.row(sound.chain(against_truth(Some(&result.sound_fidelity))));
    for (mistake, found) in each().filter(|(mistake, _)| !mistake.layers().is_empty()) {
        let wrong = Results::LAYERS.map(|layer| match found.wrong_rows[&layer] {
            _ if !mistake.layers().contains(&layer) => paint(DIM, "-"),
            rows => format::count(rows),
        });
        let cells = [title(mistake).to_owned()].into_iter().chain(wrong);
        spread.row(cells.chain(against_truth(found.fidelity.as_ref())));
    }

    let mut reasons = vec![paint(BOLD, "Why, and what to do")];
    for (mistake, found) in each() {
        let why = if shows(found) { why(mistake, result) } else { why_not(mistake).to_owned() };
        reasons.push(format!("  {}\n    {why}", title(mistake)));
        reasons.push(format!("    {}", paint(DIM, mistake.fix())));
    }
    let aside = "beside the sound pipeline, on the same rows";
    let costs = section("What each mistake costs", aside, &costs);
    let aside = "missing, extra or different; false and missed changes are against the truth";
    let spread = section("Rows that go wrong", aside, &spread);
    [headline, costs, spread, reasons.join("\n")].join("\n\n")
}

fn shows(found: &MistakeResult) -> bool {
    found.cost.mistaken > found.cost.sound
}

fn against_truth(figures: Option<&Figures>) -> [String; 2] {
    figures.map_or_else(
        || ["-"; 2].map(|none| paint(DIM, none)),
        |all| [all.false_changes, all.missed_changes + all.unseen_changes].map(format::count),
    )
}

const fn title(mistake: Mistake) -> &'static str {
    match mistake {
        Mistake::DedupPerBatch => "dedup inside each batch",
        Mistake::ChangesPerBatch => "changes inside each batch",
        Mistake::DedupOnIdAlone => "dedup on event_id alone",
        Mistake::NoThirdPass => "no third pass",
        Mistake::RollupBeforeDedup => "rollup before dedup",
        Mistake::BinByArrival => "binning by arrival",
        Mistake::MeanOfMeans => "a mean of means",
        Mistake::AlertEveryEvaluation => "an alert on every evaluation",
        Mistake::FleetSort => "one sort of the whole fleet",
    }
}

fn counted(mistake: Mistake, result: &Mistakes) -> String {
    match mistake {
        Mistake::DedupPerBatch => "resends kept as new readings".into(),
        Mistake::ChangesPerBatch | Mistake::NoThirdPass => "changes from a status to itself".into(),
        Mistake::DedupOnIdAlone => "readings thrown away as copies".into(),
        Mistake::RollupBeforeDedup => "duplicates counted in the bins".into(),
        Mistake::BinByArrival => "values in the wrong bin".into(),
        Mistake::MeanOfMeans => {
            format!("{} means off by more than {}", result.wide_bin, Mistake::VISIBLE_ERROR)
        }
        Mistake::AlertEveryEvaluation => {
            format!("messages about {}", harmless(result.alert_statuses.join(", ")))
        }
        Mistake::FleetSort => "rows read by one changes query".into(),
    }
}

fn why(mistake: Mistake, result: &Mistakes) -> String {
    let Mistakes { batch, evaluate_every, fleet_sort, .. } = result;
    match mistake {
        Mistake::DedupPerBatch => format!(
            "A policy sees one batch ({batch} of arrivals), so a copy in a later batch looks new."
        ),
        Mistake::ChangesPerBatch => {
            "A device's first row in each batch looks like a change, and no dwell hides a flap."
                .into()
        }
        Mistake::DedupOnIdAlone => {
            "Devices that count their messages use the same ids, and only the first is heard."
                .into()
        }
        Mistake::NoThirdPass => {
            "When a flap is dropped, the return to the old status is still there.".into()
        }
        Mistake::RollupBeforeDedup => "Every resend adds to its bin's count and mean.".into(),
        Mistake::BinByArrival => {
            "An outage leaves its bins empty, and its backlog piles up in later ones.".into()
        }
        Mistake::MeanOfMeans => "A bin with one value weighs as much as a full one.".into(),
        Mistake::AlertEveryEvaluation => {
            format!("The rule runs every {evaluate_every}, and tells of the same fault each time.")
        }
        Mistake::FleetSort => {
            let FleetSort { per_device_s, sorted_s, sorted_bytes } = *fleet_sort;
            let [with, without] = [sorted_s, per_device_s].map(|s| format::micros(s * 1e6));
            let sorted = format::bytes(sorted_bytes);
            format!("The same answer takes {with} in place of {without}, and sorts {sorted}.")
        }
    }
}

const fn why_not(mistake: Mistake) -> &'static str {
    match mistake {
        Mistake::DedupPerBatch => "Not here: it takes resends that come in a later batch.",
        Mistake::ChangesPerBatch => "Not here: it takes a status that outlasts a batch.",
        Mistake::DedupOnIdAlone => "Not here: it takes devices that share ids, as counters do.",
        Mistake::NoThirdPass => "Not here: it takes flaps that are shorter than the dwell.",
        Mistake::RollupBeforeDedup => "Not here: it takes resends with a value.",
        Mistake::BinByArrival => "Not here: it takes late rows or wrong clocks.",
        Mistake::MeanOfMeans => "Not here: it takes bins whose counts and means both differ.",
        Mistake::AlertEveryEvaluation => "Not here: it takes a fault that outlasts an evaluation.",
        Mistake::FleetSort => "Not here: it takes readings that repeat a status.",
    }
}
