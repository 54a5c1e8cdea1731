//! The charts of a run.

use dwellbench_record::{Distribution, Point, Run};

use crate::{Axis, Bars, Chart, Plot, Unit, rows};

/// The steps of a chart by percentile. Each needs a sample beyond it.
const PERCENTILES: [(&str, f64); 7] = [
    ("p50", 0.5),
    ("p75", 0.75),
    ("p90", 0.9),
    ("p95", 0.95),
    ("p99", 0.99),
    ("p99.9", 0.999),
    ("max", 1.0),
];

pub fn funnel(run: &Run) -> Option<Chart> {
    let mut bars = rows::funnel(&run.counts);
    let work = |name: &str| run.layers.iter().find(|layer| layer.name == name)?.work.as_ref();
    if let Some(changes) = work("changes") {
        bars.bar("runs of one status", changes.rows_out as f64);
    }
    let asked = run.queries.iter().find(|query| query.min_dwell == run.setup.min_dwell);
    if let Some(query) = asked {
        bars.bar("after the dwell", query.rows as f64);
        bars.caption("What is left after the dwell is each device's first state and its changes.");
    }
    bars.finish().filter(|_| run.counts.rows() > 0)
}

pub fn time_per_layer(run: &Run) -> Option<Chart> {
    let mut bars = Bars::new("Time per layer, for each row that reaches it", Unit::Micros);
    for layer in &run.layers {
        if let Some(nanos) = layer.work.as_ref().and_then(|work| work.busy_ns_per_row) {
            bars.bar(&layer.name, nanos / 1e3);
        }
    }
    bars.finish()
}

fn over_time(run: &Run, title: &str, y: Axis) -> Plot {
    let mut plot = Plot::new(title, Axis::linear("time since the first row", Unit::Micros), y);
    for fault in run.faults.iter().flat_map(|faults| &faults.made) {
        plot.moment(fault.kind.to_string(), fault.began_s * 1e6);
    }
    if run.samples.len() > 1 {
        plot.caption(format!("One of {} repeats.", run.samples.len()));
    }
    plot
}

fn series(points: &[Point], of: fn(&Point) -> Option<f64>) -> impl Iterator<Item = (f64, f64)> {
    points.iter().filter_map(move |point| Some((point.until_s * 1e6, of(point)?)))
}

pub fn throughput(run: &Run) -> Option<Chart> {
    let mut plot = over_time(run, "Throughput over time", Axis::linear("rows", Unit::Rate));
    plot.line("rows acked", series(&run.load.series, |point| Some(point.events_per_s)));
    if let Some(rate) = run.setup.events_per_s {
        plot.level("asked for", rate);
    }
    plot.finish()
}

pub fn latency_over_time(run: &Run) -> Option<Chart> {
    let title = if run.visible_us().is_some() { "Latency of the ack" } else { "Latency" };
    latencies(run, &format!("{title} over time"), "row to ack", &run.load.series)
}

pub fn visible_over_time(run: &Run) -> Option<Chart> {
    latencies(run, "Latency until visible over time", "row to visible", &run.until_visible.series)
}

fn latencies(run: &Run, title: &str, axis: &str, points: &[Point]) -> Option<Chart> {
    let mut plot = over_time(run, title, Axis::log(axis, Unit::Micros));
    plot.line("median", series(points, |point| point.p50_us));
    plot.line("p99", series(points, |point| point.p99_us));
    plot.finish()
}

fn by_percentile(title: &str, y: Axis) -> Plot {
    Plot::new(title, Axis::steps("percentile", PERCENTILES.map(|(name, _)| name)), y)
}

fn percentiles(at: impl Fn(f64) -> Option<f64>) -> impl Iterator<Item = (f64, f64)> {
    let steps = (0..).map(f64::from).zip(PERCENTILES);
    steps.filter_map(move |(step, (_, share))| Some((step, at(share)?)))
}

pub fn latency_by_percentile(run: &Run) -> Option<Chart> {
    let mut plot = by_percentile("Latency by percentile", Axis::log("wall time", Unit::Micros));
    let mut line = |name, times: &Distribution| {
        plot.line(name, percentiles(|share| times.at(share)));
    };
    line("row to ack", &run.load.latency.ack_us);
    if let Some(visible) = &run.load.latency.visible_us {
        line("row to visible", visible);
    }
    if let Some(feed) = &run.feed {
        line("change to feed", &feed.latency_us);
    }
    if let Some(equipment) = &run.equipment {
        line("alert to reader", &equipment.alert_latency_us);
    }
    plot.caption("p99 is the time within which 99 of 100 were done.");
    plot.finish()
}

pub fn detection_delay(run: &Run) -> Option<Chart> {
    let title = "How soon real changes were announced";
    let mut plot = by_percentile(title, Axis::log("detection delay", Unit::Seconds));
    let delay = &run.fidelity.as_ref()?.fleet.figures.detection_delay;
    let at = |share: f64| if share < 1.0 { delay.quantile(share) } else { delay.max() };
    plot.line("", percentiles(|share| Some(at(share)?.as_secs_f64())));
    if !run.setup.min_dwell.as_wall().is_zero() {
        plot.level("", run.setup.min_dwell.as_secs_f64());
        plot.caption("The dashed line is the dwell. Outages and flaps add to it.");
    }
    plot.finish()
}

pub fn outcomes(run: &Run) -> Option<Chart> {
    let figures = &run.fidelity.as_ref()?.fleet.figures;
    let mut bars = Bars::new("Changes of state", Unit::Number);
    bars.bar("real, and reported", figures.true_changes as f64);
    bars.bar("real, but missed", figures.missed_changes as f64);
    bars.bar("real, but unseen", figures.unseen_changes as f64);
    bars.bar("real, and shown already", figures.absorbed_changes as f64);
    bars.bar("reported, but false", figures.false_changes as f64);
    bars.caption(
        "A change is shown already when the one before it was missed: the end of a missed fault, say.",
    );
    bars.finish()
}
