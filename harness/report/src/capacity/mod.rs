//! The page of `capacity`.

pub mod words;

use dwellbench_record::{Capacity, Needed, Search, Trial};

use crate::{Axis, Bars, Chart, Page, Plot, Section, Table, Tone, Unit, format};
use words::or_dash;

/// The planner's figures that head the page.
const TILES: [&str; 6] =
    ["steady_per_s", "peak_per_s", "nodes", "shards", "memory_bytes", "drain_s"];

pub fn page(result: &Capacity) -> Page {
    let title = format!("capacity {}", result.name);
    let (verdict, finding) = (result.verdict, words::finding(result));
    let mut page = Page::new(&title, verdict.into(), verdict.name(), &finding);
    for line in words::conditions(result) {
        page.line(format!("{line}."));
    }
    for remark in words::remarks(result) {
        page.warning(remark);
    }
    if let Some(needed) = &result.plan {
        page.line(format!("Planned for {}.", needed.asked));
        let estimate = |name: &&str| needed.estimates.iter().find(|it| it.name == *name);
        for tile in TILES.iter().filter_map(estimate) {
            page.tile(&tile.label, &tile.shown, tile.basis.name());
        }
    }
    page.section(rates(result));
    page.section(result.plan.as_ref().map(plan));
    page.section(fills(result));
    page.section(trials(result));
    page
}

fn rates(result: &Capacity) -> Option<Section> {
    let table = Some(words::searches(result)).filter(|table| !table.rows.is_empty())?;
    let mut section = Section::new("Sustainable rate");
    section.chart(latency_against_load(result));
    section.chart(throughput_against_shards(result));
    section.table(table);
    section.note(
        "The highest sustainable rate lies between the last pass and the first fail. p99 is that at \
         the last pass, and the floor is the same for a target that does nothing. Where the \
         generator gave way, the last pass is a lower bound.",
    );
    Some(section)
}

fn latency_against_load(result: &Capacity) -> Option<Chart> {
    let (load, p99) = (Axis::linear("load", Unit::Rate), Axis::log("p99", Unit::Micros));
    let mut plot = Plot::new("Latency against load", load, p99);
    for search in &result.searches {
        plot.line(&name(search), worst_at_each_rate(search.trials.iter(), |trial| trial.p99_us));
        let tiles = worst_at_each_rate(search.trials.iter(), |trial| trial.dashboard_p99_us);
        if !tiles.is_empty() {
            plot.line(&format!("dashboard, {}", name(search)), tiles);
        }
    }
    let null_trials = result.searches.iter().flat_map(|search| &search.null_trials);
    plot.dots("a target that does nothing", worst_at_each_rate(null_trials, |trial| trial.p99_us));
    plot.level("limit", result.p99_limit_us);
    if let Some(at) = result.best().and_then(|best| best.last_pass.zip(best.p99_and_floor_us()[0]))
    {
        plot.ring("last pass", at);
    }
    plot.caption("From when a row was due. Of several trials at one rate, the slowest is drawn.");
    plot.finish()
}

fn worst_at_each_rate<'a>(
    trials: impl Iterator<Item = &'a Trial>,
    p99_us: fn(&Trial) -> Option<f64>,
) -> Vec<(f64, f64)> {
    let mut points: Vec<_> =
        trials.filter_map(|trial| Some((trial.events_per_s, p99_us(trial)?))).collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.total_cmp(&a.1)));
    points.dedup_by_key(|(rate, _)| rate.to_bits());
    points
}

fn throughput_against_shards(result: &Capacity) -> Option<Chart> {
    let mut bars = Bars::new("Throughput against shards", Unit::Rate);
    for search in &result.searches {
        let at_least = if search.is_lower_bound() { ", at least" } else { "" };
        if let Some(rate) = search.last_pass {
            bars.bar(format!("{}{at_least}", name(search)), rate);
        }
    }
    bars.caption("The last pass of each search. --shards 1,2,4 chooses the numbers.");
    bars.finish()
}

fn name(search: &Search) -> String {
    search.shards.map_or("the target".to_owned(), |count| format::counted(count.into(), "shard"))
}

fn plan(needed: &Needed) -> Section {
    let mut section = Section::new("What you need");
    section.text(format!("For {}.", needed.asked));
    section.table(words::estimates(needed));
    section.note(
        "Measured: seen on this very fleet. Extrapolated: worked out from what was seen. Rule of \
         thumb: resting on a figure from elsewhere.",
    );
    section
}

fn fills(result: &Capacity) -> Section {
    let mut table =
        Table::new(">", ["devices", "rows", "took", "target's memory", "of that, state"]);
    for fill in &result.fills {
        table.row([
            format::count(fill.devices.into()),
            format::count(fill.rows),
            format::micros(fill.wall_s * 1e6),
            or_dash(fill.resident_bytes, format::bytes),
            or_dash(fill.state_bytes, format::bytes),
        ]);
    }
    let mut section = Section::new("Filling the lookback");
    section.table(table);
    section
}

fn trials(result: &Capacity) -> Section {
    let header = ["on", "rate", "for", "p50", "p99", "memory", "outcome"];
    let mut table = Table::new("<>>>>><", header);
    for search in &result.searches {
        let own = search.trials.iter().map(|trial| (name(search), trial));
        let null = search.null_trials.iter().map(|trial| ("null".to_owned(), trial));
        for (on, trial) in own.chain(null) {
            let figures = [
                on,
                format::rate(trial.events_per_s),
                format::micros(trial.length_s * 1e6),
                or_dash(trial.p50_us, format::micros),
                or_dash(trial.p99_us, format::micros),
                or_dash(trial.resident_bytes, format::bytes),
            ];
            let outcome =
                trial.reason.as_ref().map_or(Tone::Good.cell("pass"), |why| Tone::Plain.cell(why));
            table.row(figures.map(Into::into).into_iter().chain([outcome]));
        }
    }
    let mut section = Section::new("Every trial");
    section.table(table);
    section
}
