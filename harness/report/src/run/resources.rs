//! What a run was made of, and what it took.

use dwellbench_record::{Agent, Resources, Run, Usage};
use dwellbench_simulator::NoiseCounts;

use crate::format;

/// Labels, each with its phrases. A label has none if the run cannot tell.
pub fn details(run: &Run) -> [(&'static str, Vec<String>); 6] {
    let noise = run.noise.iter().flat_map(NoiseCounts::iter);
    [
        ("Noise", counts(noise)),
        ("Kafka", counts([("unreadable_records", run.resources.unreadable_records)].into_iter())),
        ("Shards", shards(&run.resources)),
        ("Agents", run.resources.agents.iter().map(agent).collect()),
        ("Memory", per_process(run, "at peak", |usage| format::bytes(usage.peak_resident_bytes))),
        ("CPU", per_process(run, "while sending", |usage| format::micros(usage.cpu_s * 1e6))),
    ]
}

/// Such as `12 lost readings`, for each count above zero.
pub fn counts<'a>(named: impl Iterator<Item = (&'a str, u64)>) -> Vec<String> {
    let phrase = |(name, count): (&str, u64)| {
        let name = if count == 1 { name.trim_end_matches('s') } else { name };
        (count > 0).then(|| format!("{} {}", format::count(count), name.replace('_', " ")))
    };
    named.filter_map(phrase).collect()
}

fn shards(resources: &Resources) -> Vec<String> {
    let rows = || resources.shards.iter().map(|shard| shard.rows);
    let (count, total) = (resources.shards.len(), rows().sum::<u64>());
    let Some(busiest) = rows().max().filter(|_| total > 0) else { return Vec::new() };
    let mut phrases = vec![count.to_string()];
    if count > 1 {
        let [share, even] =
            [busiest as f64 / total as f64, 1.0 / count as f64].map(format::percent);
        phrases.push(format!("the busiest with {share} of the rows (even would be {even})"));
    }
    phrases
}

fn agent(agent: &Agent) -> String {
    let devices = format::counted(agent.devices.into(), "device");
    let state =
        if agent.lost { "lost".to_owned() } else { format::counted(agent.rows_acked, "row") };
    format!("{} ({devices}, {state})", agent.address)
}

fn per_process(run: &Run, when: &str, show: fn(&Usage) -> String) -> Vec<String> {
    let Resources { target, harness, agents, .. } = &run.resources;
    let target = target.iter().map(|usage| format!("target {}", show(usage)));
    let agents =
        (1..).zip(agents).map(|(nth, agent)| format!("agent {nth} {}", show(&agent.usage)));
    target.chain(agents).chain([format!("harness {} {when}", show(harness))]).collect()
}
