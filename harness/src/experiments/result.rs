//! Turns what the driver has seen into the result of a run.

use std::collections::BTreeMap;

use dwellbench_checker::{Conformance, Digest, Findings, Layer, Tally, Verdict};
use dwellbench_proto::{Span, histogram, pb};
use dwellbench_record::{
    Agent, Cause, Distribution, LayerResult, LayerWork, Remarks, Resources, Run, Setup, Shard,
    Usage,
};

use super::freshness;
use crate::analysis::check::{self, Given, Handed};
use crate::driver::{Evidence, Observed, Snapshot, TargetSettings, faults};
use crate::error::Error;
use crate::source::LoadSource;

/// What came of a run.
#[derive(Debug)]
pub struct Outcome {
    pub run: Run,
    /// What the target answered, if it got that far.
    pub changes: Option<Vec<pb::Change>>,
    /// What ended the run early.
    pub stopped_by: Option<Error>,
    /// The place among the scenario's limits of one that did.
    pub(super) broken_limit: Option<usize>,
}

impl Outcome {
    pub(super) fn new(source: &LoadSource, target: &TargetSettings, mut seen: Observed) -> Self {
        let sent = seen.sent.take();
        let source = sent.as_ref().unwrap_or(source);
        let (settings, causes) = (source.settings(), likely_causes(source, &seen));
        // A load that was cut short has only its last figures.
        let loaded = if seen.after_load.target.is_some() { &seen.after_load } else { &seen.at_end };
        let stats = loaded.target.clone().unwrap_or_default();
        let resources = resources(&stats, [&seen.before_load, loaded, &seen.at_end], &seen.agents);
        let Observed {
            load, noise, feed, queries, policies, findings, changes, stopped_by, ..
        } = seen;
        let Findings { mut conformance, fidelity } = findings.unwrap_or_default();
        let faults = seen.faults.map(|made| faults::conclude(made, &load, &conformance));
        let problems = stopped_by.iter().map(ToString::to_string);
        let mut problems: Vec<_> = problems.chain(seen.problems).collect();
        let incomplete = stats.incomplete.iter();
        problems.extend(incomplete.map(|why| format!("the answers are incomplete: {why}")));
        let undisturbed = if problems.is_empty() { Verdict::Pass } else { Verdict::Inconclusive };
        freshness::add_layers(&mut conformance, settings, &stats, seen.dashboard.as_ref());
        // What was wrong during the load was wrong, even if it is right by the end.
        let mut earlier = Conformance::default();
        earlier.layers = seen.spot_checks.wrong;
        earlier.layers.retain(|layer, _| {
            conformance.layers.get(layer).is_none_or(|last| last.differences == 0)
        });
        conformance.merge(earlier);
        seen.scope.narrow(&mut conformance);
        let mut remarks = Remarks::new(seen.notes, seen.scope.not_judged(&conformance), causes);
        remarks.checked_during_load = Some(seen.spot_checks.devices).filter(|count| *count > 0);
        let run = Run {
            verdict: seen.scope.verdict(&conformance).max(undisturbed),
            problems,
            remarks,
            reproduce: None,
            now: source.period().end,
            seed: settings.fleet.seed,
            setup: setup(source, target, seen.asked_per_s),
            counts: stats.counts.unwrap_or_default().into(),
            load,
            until_visible: seen.until_visible,
            stages: seen.stages,
            feed,
            queries,
            fidelity: (fidelity.fleet.devices > 0).then_some(fidelity),
            timelines: Vec::new(),
            policies,
            faults,
            equipment: seen.equipment,
            freshness: freshness::record(&stats),
            dashboard: seen.dashboard,
            digests: digests(&conformance),
            layers: conformance.layers.into_iter().map(|checked| layer(checked, &stats)).collect(),
            noise,
            resources,
            limits: Vec::new(),
            samples: Vec::new(),
            scenario: settings.to_json(),
        };
        Self { run, changes, stopped_by, broken_limit: seen.broken_limit }
    }
}

fn setup(source: &LoadSource, target: &TargetSettings, events_per_s: Option<f64>) -> Setup {
    let (settings, devices, period) = (source.settings(), source.devices(), source.period());
    Setup {
        scenario: match source {
            LoadSource::Simulated(scenario, _) => scenario.name.clone(),
            LoadSource::Recorded(load) => load.recording.name.clone(),
        },
        target: target.address.to_string(),
        devices: devices.end - devices.start,
        device: None,
        from_file: source.scenario().is_none(),
        duration: period.end.since(period.start),
        lookback: settings.pipeline.lookback,
        min_dwell: settings.pipeline.min_dwell,
        events_per_s,
        batch_rows: settings.load.batch_rows.get(),
    }
}

/// Looks for a mistaken pipeline that gives the same wrong answers, as `check` does.
fn likely_causes(source: &LoadSource, seen: &Observed) -> Vec<Cause> {
    let Some(Evidence { ids, answers, kept }) = &seen.evidence else { return Vec::new() };
    let (given, pipeline) = match source {
        LoadSource::Simulated(scenario, _) => {
            (Given::Simulated(scenario.fleet.clone()), scenario.as_it_ends().settings.pipeline)
        }
        LoadSource::Recorded(load) => {
            (Given::Recorded(load.recording.clone()), load.settings.pipeline.clone())
        }
    };
    let request = check::Request {
        name: String::new(),
        given,
        pipeline,
        now: source.period().end,
        window: Span::UNLIMITED,
        liberties: seen.liberties,
        score_margin: source.settings().score.margin,
    };
    request.likely_causes(ids, &Handed::answered(answers, kept.as_deref(), seen.omissions))
}

fn digests(conformance: &Conformance) -> BTreeMap<String, Digest> {
    let checked = conformance.layers.iter().filter(|(_, tally)| tally.devices > 0);
    let mut digests: BTreeMap<_, _> =
        checked.map(|(layer, tally)| (layer.name().to_owned(), tally.digest)).collect();
    if !digests.is_empty() {
        digests.insert("input".to_owned(), conformance.input_digest);
    }
    digests
}

fn layer((layer, check): (Layer, Tally), stats: &pb::NamespaceStats) -> LayerResult {
    let work = stats.layers.iter().find(|timed| timed.name == layer.name()).map(|timed| {
        let (rows, busy_ns) = (timed.rows_in as f64, timed.busy_ns as f64);
        let did_work = timed.rows_in > 0 && timed.busy_ns > 0;
        LayerWork {
            rows_in: timed.rows_in,
            rows_out: timed.rows_out,
            busy_s: busy_ns / 1e9,
            busy_ns_per_row: did_work.then(|| busy_ns / rows),
            events_per_s: did_work.then(|| 1e9 * rows / busy_ns),
            service_us: distribution(&timed.service_ns).unwrap_or_default(),
            state_bytes: timed.state_bytes,
        }
    });
    LayerResult { name: layer.name().to_owned(), verdict: check.verdict(), work, check }
}

/// The moments are before the load, after it, and at the end.
fn resources(stats: &pb::NamespaceStats, moments: [&Snapshot; 3], agents: &[Agent]) -> Resources {
    let usage = |[before, after, end]: [pb::ProcessStats; 3]| Usage {
        cpu_s: after.cpu_ms.saturating_sub(before.cpu_ms) as f64 / 1e3,
        peak_resident_bytes: after.peak_resident_bytes.max(end.peak_resident_bytes),
    };
    let of_target = |moment: &Snapshot| moment.target.as_ref()?.process;
    let shard = |shard: &pb::ShardStats| Shard {
        rows: shard.rows,
        devices: shard.devices,
        busy_s: shard.busy_ns as f64 / 1e9,
    };
    Resources {
        target: stats.process.map(|_| usage(moments.map(|at| of_target(at).unwrap_or_default()))),
        harness: usage(moments.map(|moment| moment.harness)),
        agents: agents.to_vec(),
        shards: stats.shards.iter().map(shard).collect(),
        queue_wait_us: distribution(&stats.queue_wait_ns),
        ids_held: stats.ids_held,
        unreadable_records: stats.unreadable_records,
    }
}

pub(super) fn distribution(encoded: &[u8]) -> Option<Distribution> {
    histogram::decode(encoded).ok().map(Distribution::from)
}
