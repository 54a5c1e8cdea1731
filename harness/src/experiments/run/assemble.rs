//! From what a run has seen to its result.

use std::collections::BTreeMap;

use dwellbench_checker::{Conformance, Digest, Findings, Layer, Tally, Verdict};
use dwellbench_proto::{FleetTime, histogram, pb};
use dwellbench_record::{
    Agent, Distribution, LayerResult, LayerWork, Resources, Run, Setup, Shard, Usage,
};

use super::observe::{Observed, Snapshot};
use super::{Experiment, Outcome, reproduce};
use crate::driver::faults;
use crate::scenario::{Scenario, Settings};

pub fn outcome(experiment: &Experiment, seen: Observed) -> Outcome {
    let Scenario { fleet, settings, .. } = &experiment.scenario;
    let reproduce = |found: &Conformance| reproduce::first_difference(experiment, found);
    assemble(setup(experiment), fleet.end(), settings, seen, reproduce)
}

/// `reproduce` gives the command that shows the first difference.
pub fn assemble(
    setup: Setup,
    now: FleetTime,
    settings: &Settings,
    seen: Observed,
    reproduce: impl FnOnce(&Conformance) -> Option<String>,
) -> Outcome {
    // A load that was cut short has only its last figures.
    let loaded = if seen.after_load.target.is_some() { &seen.after_load } else { &seen.at_end };
    let stats = loaded.target.clone().unwrap_or_default();
    let resources = resources(&stats, [&seen.before_load, loaded, &seen.at_end], &seen.agents);
    let Observed { load, noise, feed, queries, policies, findings, changes, stopped_by, .. } = seen;
    let Findings { mut conformance, fidelity } = findings.unwrap_or_default();
    let faults = seen.faults.map(|made| faults::conclude(made, &load, &conformance));
    let mut problems = seen.problems;
    problems.extend(stopped_by.as_ref().map(ToString::to_string));
    problems
        .extend(stats.incomplete.iter().map(|why| format!("the answers are incomplete: {why}")));
    let undisturbed = if problems.is_empty() { Verdict::Pass } else { Verdict::Inconclusive };
    super::freshness::add_layers(&mut conformance, settings, &stats, seen.dashboard.as_ref());
    let run = Run {
        verdict: conformance.verdict().max(undisturbed),
        problems,
        reproduce: reproduce(&conformance),
        now,
        seed: settings.fleet.seed,
        setup,
        counts: stats.counts.unwrap_or_default().into(),
        load,
        feed,
        queries,
        fidelity: (fidelity.fleet.devices > 0).then_some(fidelity),
        timelines: Vec::new(),
        policies,
        faults,
        equipment: seen.equipment,
        freshness: super::freshness::record(&stats),
        dashboard: seen.dashboard,
        digests: digests(&conformance),
        layers: conformance.layers.into_iter().map(|checked| layer(checked, &stats)).collect(),
        noise,
        resources,
        limits: Vec::new(),
        samples: Vec::new(),
        scenario: settings.to_json(),
    };
    Outcome { run, changes, stopped_by }
}

fn setup(experiment: &Experiment) -> Setup {
    let Experiment { scenario, device, target, .. } = experiment;
    let (settings, devices) = (&scenario.settings, experiment.devices());
    Setup {
        scenario: scenario.name.clone(),
        target: target.to_string(),
        devices: devices.end - devices.start,
        device: device.map(|index| scenario.fleet.device_id(index)),
        from_file: false,
        duration: settings.fleet.duration,
        lookback: settings.pipeline.lookback,
        min_dwell: settings.pipeline.min_dwell,
        events_per_s: settings.load.rate.per_second(),
        batch_rows: settings.load.batch_rows.get(),
    }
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

fn distribution(encoded: &[u8]) -> Option<Distribution> {
    histogram::decode(encoded).ok().map(Distribution::from)
}
