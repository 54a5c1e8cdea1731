//! How fast and how right the equipment was watched, and what the alerts were worth.

use dwellbench_checker::AlertScores;
use dwellbench_record::{Outliers, Run};

use super::speed::{WITHHELD, percentiles, purpose};
use super::verdict;
use crate::{Cell, Exhibit, Table, Tone, format};

/// The queries about equipment, each with its speed and verdict.
pub fn queries(run: &Run) -> Option<Exhibit> {
    let equipment = run.equipment.as_ref()?;
    let mut table =
        Table::new("<<>>>>><", ["", "", "rows", "devices", "p50", "p99", "max", "answers"]);
    for layer in &run.layers {
        if let Some(query) = equipment.queries.get(&layer.name) {
            let [p50, p99, max] = percentiles(&query.latency_us);
            let (rows, rate) = (format::count(query.rows), format::rate(query.devices_per_s));
            let names = [layer.name.as_str().into(), Tone::Dim.cell(purpose(&layer.name))];
            let figures = [rows, rate, p50, p99, max].map(Cell::from);
            table.row(names.into_iter().chain(figures).chain([verdict::in_run(run, layer)]));
        }
    }
    let aside = "each is a query over the whole fleet, at the end";
    let after = Some(outliers(equipment.outliers));
    Some(Exhibit { after, ..Exhibit::new("Equipment", aside, table) })
}

/// Those that were found, beside those that chance would give.
pub fn outliers(Outliers { tested, found, expected_by_chance }: Outliers) -> String {
    let (found, tested) = (format::counted(found, "outlier"), format::count(tested));
    format!("{found} among {tested} series; pure noise would give {expected_by_chance:.1}")
}

/// The alerts against the real incidents.
pub fn scores(run: &Run) -> Option<Exhibit> {
    let equipment = run.equipment.as_ref()?;
    let header = ["", "incidents", "missed", "messages each", "false alerts", "delay p50", "p95"];
    let mut table = Table::new("<>", header);
    let AlertScores { status, overheating, deaths, flapping } = &equipment.scores;
    let scores = [("named status", status), ("overheating", overheating), ("death", deaths)];
    for (name, score) in scores.into_iter().chain(flapping.iter().map(|it| ("flapping", it))) {
        let delay = |share| score.delay.quantile(share).map_or(WITHHELD.to_owned(), format::fleet);
        table.row([
            name.to_owned(),
            format::count(score.incidents),
            format::count(score.missed_incidents),
            score.messages_per_incident.map_or(WITHHELD.to_owned(), |each| format!("{each:.2}")),
            format::count(score.false_alerts),
            delay(0.5),
            delay(0.95),
        ]);
    }
    let fired = equipment.alerts.iter();
    let fired = fired.map(|(kind, count)| format::counted(*count, &format!("{kind} alert")));
    let sent: Vec<_> = fired.chain([format::counted(equipment.digests, "digest")]).collect();
    let aside = "against what really happened, in fleet time";
    let after = Some(format!("Sent: {}", sent.join(", ")));
    Some(Exhibit { after, ..Exhibit::new("Alerts", aside, table) })
}
