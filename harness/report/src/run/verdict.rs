//! Whether the pipeline was right, and where it was not.

use dwellbench_checker::{Tally, Verdict};
use dwellbench_proto::Fate;
use dwellbench_record::{LayerResult, Run};

use super::speed::purpose;
use crate::{Cell, Exhibit, Table, Tone, format};

/// The verdict in words.
pub fn finding(run: &Run) -> String {
    if let Some(finding) = super::limits::finding(run) {
        return finding;
    }
    let [right, unchecked, wrong] =
        [Verdict::Pass, Verdict::Inconclusive, Verdict::Fail].map(|verdict| {
            let layers = run.judged_layers().filter(|layer| layer.verdict == verdict);
            layers.map(|layer| layer.name.as_str()).collect::<Vec<_>>().join(", ")
        });
    match run.verdict {
        Verdict::Pass if run.remarks.not_judged.is_empty() => {
            "the pipeline follows its rules for every device".to_owned()
        }
        Verdict::Pass => format!("the pipeline follows its rules in {right}"),
        Verdict::Fail if wrong.is_empty() => "the answers cannot be trusted".to_owned(),
        Verdict::Fail => format!("wrong answers in {wrong}"),
        Verdict::Inconclusive if right.is_empty() => "nothing was checked".to_owned(),
        Verdict::Inconclusive if unchecked.is_empty() => {
            "no answer was wrong, but the run had a problem".to_owned()
        }
        Verdict::Inconclusive => format!("not checked: {unchecked}"),
    }
}

/// The verdict on each layer that the run judges.
pub fn steps(run: &Run) -> Option<Exhibit> {
    run.judged_layers().next().filter(|_| !run.digests.is_empty())?;
    let mut table = Table::bare("<<<");
    for layer in run.judged_layers() {
        let name = layer.name.as_str();
        table.row([name.into(), Tone::Dim.cell(purpose(name)), of_layer(layer)]);
    }
    let aside = "each step, against what the rules make of the same rows";
    Some(Exhibit::new("Does the pipeline follow its rules?", aside, table))
}

/// Like [`of_layer`], but it knows which layers the run does not judge.
pub(super) fn in_run(run: &Run, layer: &LayerResult) -> Cell {
    if run.remarks.judges(&layer.name) { of_layer(layer) } else { Tone::Dim.cell("not judged") }
}

/// A layer's cell in the column that says whether it was right.
pub fn of_layer(layer: &LayerResult) -> Cell {
    of_tally(&layer.check)
}

pub(super) fn of_tally(check: &Tally) -> Cell {
    let words = match check.verdict() {
        Verdict::Pass if check.devices_beyond_retention > 0 => "right, as retained".to_owned(),
        Verdict::Pass if !check.excused.is_empty() => {
            format!("right, but for {}", format::count(check.excused_differences()))
        }
        Verdict::Pass => "right".to_owned(),
        Verdict::Inconclusive => "not checked".to_owned(),
        Verdict::Fail => format!("{} wrong", format::count(check.differences)),
    };
    Tone::from(check.verdict()).cell(words)
}

/// The first few of each layer.
pub fn differences(run: &Run) -> Vec<String> {
    let mut lines = Vec::new();
    for layer in &run.layers {
        let shown = layer.check.first_differences.iter().take(3);
        lines.extend(shown.map(|difference| format!("{}: {difference}", layer.name)));
    }
    lines
}

/// What was sent, and where to.
pub fn fleet(run: &Run) -> String {
    let setup = &run.setup;
    let devices = format::counted(setup.devices.into(), "device");
    let devices = setup.device.clone().unwrap_or(devices);
    let rows = format::counted(run.load.delivery.rows_sent, "row");
    let target = match setup.target.as_str() {
        "engine" => "the engine over gRPC".to_owned(),
        "null" => "a gRPC server that discards them".to_owned(),
        other => other.to_owned(),
    };
    if setup.from_file {
        return format!("{devices} over {} sent {rows} to {target}", format::fleet(setup.duration));
    }
    format!("{devices} over {} (seed {}) sent {rows} to {target}", setup.duration, run.seed)
}

/// How fast it went.
pub fn throughput(run: &Run) -> String {
    let Run { load, setup, samples, .. } = run;
    let rate = format::rate(load.throughput.events_per_s).replace("/s", " rows/s");
    let wall = format::micros(load.throughput.wall_s * 1e6);
    let pace = match setup.events_per_s {
        Some(asked) => format!("paced for a mean of {}", format::rate(asked)),
        None if !run.stages.is_empty() => "in stages".to_owned(),
        None => "as fast as they would go".to_owned(),
    };
    let mut line = format!("Throughput {rate} for {wall}, {pace}");
    if samples.len() > 1 {
        let rates = || samples.iter().map(|sample| sample.throughput.events_per_s);
        let [least, most] = [rates().fold(f64::MAX, f64::min), rates().fold(0.0, f64::max)];
        let (runs, least, most) = (samples.len(), format::rate(least), format::rate(most));
        line = format!("{line}; {runs} runs gave {least} to {most}");
    }
    line
}

/// What a reader must know before trusting the figures.
pub fn remarks(run: &Run) -> Vec<String> {
    let delivery = &run.load.delivery;
    let first_lines = run.problems.iter().filter_map(|problem| problem.lines().next());
    let mut remarks: Vec<_> = first_lines.map(str::to_owned).collect();
    remarks.extend(run.layers.iter().flat_map(|layer| excused(&layer.name, &layer.check)));
    if delivery.rows_unanswered > 0 {
        let rows = format::counted(delivery.rows_unanswered, "row");
        remarks.push(format!("no ack came for {rows}"));
    }
    if delivery.connections_lost > 0 {
        let times = format::counted(delivery.connections_lost, "time");
        remarks.push(format!("the connection was lost {times}; unacked batches were sent again"));
    }
    if let Some(feed) = run.feed.as_ref().filter(|feed| feed.started_over > 0) {
        remarks.push(format!(
            "the feed started over {}, so only its fold is checked; its latency, the detection delay \
             and phantom changes are withheld",
            format::counted(feed.started_over, "time")
        ));
    }
    let gap = run.policies.as_ref().and_then(|policies| policies.gap.as_ref());
    if let Some(gap) = gap.filter(|gap| !gap.mended) {
        let rows = format::counted(gap.counts[Fate::PolicyFailed], "row");
        remarks.push(format!(
            "a failed policy left {rows} out of the views, until a replay mends that"
        ));
    }
    remarks.extend(super::dashboard::missed(run));
    if delivery.generator_limited {
        remarks
            .push("the generator set the pace, so the target may be able to do better".to_owned());
    }
    remarks
}

/// For each liberty that a layer took, how many differences are due to it.
pub fn excused(layer: &str, tally: &Tally) -> impl Iterator<Item = String> {
    tally.excused.iter().map(move |(liberty, excused)| {
        let (count, cause) = (format::counted(excused.differences, "difference"), liberty.cause());
        format!("{layer}: {count} due to {cause} (no fault)")
    })
}
