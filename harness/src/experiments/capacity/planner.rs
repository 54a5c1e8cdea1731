//! From what was measured to what a fleet needs.

use dwellbench_proto::Span;
use dwellbench_record::{Basis, Capacity, Estimate, Fill, Needed, Question, Search};
use dwellbench_simulator::BufferSettings;

use super::sizing::Memory;
use super::storm::Storm;
use crate::output::format;

const DAY_S: f64 = 86_400.0;
const PARTITION_BYTES_PER_S: f64 = 10e6;
/// One throughput unit of Event Hubs takes in this much, or so many events, whichever comes first.
const UNIT_BYTES_PER_S: f64 = 1e6;
const UNIT_EVENTS_PER_S: f64 = 1000.0;
/// An F8 is said to take 100,000 events a second. Microsoft advises at least F4 for Eventstream.
const FABRIC_UNIT_EVENTS_PER_S: f64 = 12_500.0;
const LEAST_FABRIC_SIZE: f64 = 4.0;
const LARGEST_FABRIC_SIZE: f64 = 2048.0;

/// Returns `None` unless a fill has shown how much a device sends. The views of the fills kept
/// their rows for `held`.
pub fn plan(
    question: Question,
    measured: &Capacity,
    buffer: &BufferSettings,
    held: Span,
) -> Option<Needed> {
    let fill = measured.fills.last().filter(|fill| fill.rows > 0)?;
    let per_device_s = fill.rows as f64 / fill.duration.as_secs_f64() / f64::from(fill.devices);
    let devices = question.devices as f64;
    let cut_off = devices * question.outage_share;
    let storm = (question.outage > Span::ZERO && cut_off > 0.0)
        .then(|| Storm::after(question.outage, cut_off, per_device_s, buffer));
    let steady = devices * per_device_s;
    let peak = steady + storm.map_or(0.0, |storm| storm.surge_per_s);
    let mut planner =
        Planner { question, measured, fill, steady, peak, storm, estimates: Vec::new() };
    planner.rates(buffer);
    let memory_bytes = planner.memory(held);
    let shards = planner.nodes(memory_bytes);
    planner.storage();
    planner.services(shards);

    let fleet = format::counted(question.devices, "device");
    let every = format::fleet(Span::from_secs_f64(1.0 / per_device_s));
    let share = format::percent(question.outage_share);
    let outage = storm.map_or("no outage".to_owned(), |_| {
        format!("{share} of them cut off for {}", question.outage)
    });
    let headroom = format::percent(question.headroom);
    let asked = format!("{fleet} with a row every {every}, {outage}, {headroom} headroom");
    Some(Needed { question, asked, estimates: planner.estimates })
}

struct Planner<'a> {
    question: Question,
    measured: &'a Capacity,
    fill: &'a Fill,
    /// In rows per second.
    steady: f64,
    peak: f64,
    storm: Option<Storm>,
    estimates: Vec<Estimate>,
}

impl Planner<'_> {
    fn rates(&mut self, buffer: &BufferSettings) {
        let method = format!("rows of {} over {}", self.tried(), self.fill.duration);
        self.add("steady_per_s", "steady rate", self.steady, self.on_this_fleet(), method);
        let Some(storm) = self.storm else {
            let method = "the steady rate; --outage adds a storm".to_owned();
            return self.add("peak_per_s", "peak rate", self.peak, self.on_this_fleet(), method);
        };
        let method = format!("buffers drain at {} a device", format::rate(buffer.drain_rate));
        self.add("peak_per_s", "peak rate", self.peak, Basis::Extrapolated, method);
        let rows = format::count(buffer.rows.into());
        let method = format!("a buffer holds {rows} rows, for {}", buffer.expiry);
        self.add("storm_rows", "rows in the storm", storm.backlog, Basis::Extrapolated, method);
        if storm.dropped > 0.0 {
            let method = "the outage outlasts the buffers".to_owned();
            self.add("dropped_rows", "rows lost", storm.dropped, Basis::Extrapolated, method);
        }
    }

    /// Gives the memory for the lookback, if the target tells any.
    fn memory(&mut self, held: Span) -> Option<f64> {
        let (memory, devices) = (Memory::of(&self.measured.fills)?, self.question.devices as f64);
        let Capacity { target, lookback, .. } = self.measured;
        let bytes = memory.bytes(devices).max(memory.per_device * devices);
        let each = format::bytes(whole(memory.per_device));
        let method = format!("{each} a device for {lookback}, on {target}");
        self.add("memory_bytes", "memory for the lookback", bytes, self.on_this_fleet(), method);
        if let Some(views) = self.fill.view_bytes {
            let per_day = views as f64 / f64::from(self.fill.devices) * DAY_S / held.as_secs_f64();
            let method = format!("to keep rollups and changes beyond {held}, on {target}");
            let label = "memory per further day";
            self.add("memory_per_day_bytes", label, per_day * devices, Basis::Extrapolated, method);
        }
        Some(bytes)
    }

    /// Gives the shards in all, if a rate passed and the target has shards.
    fn nodes(&mut self, memory_bytes: Option<f64>) -> Option<f64> {
        let (measured, margin) = (self.measured, 1.0 + self.question.headroom);
        let for_memory = memory_bytes.zip(self.question.node_bytes);
        let for_memory = for_memory.map_or(1.0, |(need, has)| (need * margin / has as f64).ceil());
        let best = measured.best()?;
        let nodes = (self.steady * margin / best.last_pass?).ceil().max(for_memory);
        // Where memory sets the nodes, or one is ample, each may do with fewer shards.
        let suffices = |search: &&Search| search.last_pass >= Some(self.steady * margin / nodes);
        let chosen = measured.searches.iter().find(suffices).unwrap_or(best);
        let rate = chosen.last_pass?;

        let is_seen = nodes < 2.0 && chosen.confirmed;
        let basis = if is_seen { self.on_this_fleet() } else { Basis::Extrapolated };
        let on = format!("on {} with {}", measured.target, self.tried());
        let takes = |search: &Search, rate| {
            let at_least = if search.is_lower_bound() { "at least " } else { "" };
            format!("each takes {at_least}{}, {on}", format::rate(rate))
        };
        let method = match self.question.node_bytes {
            Some(has) if nodes > 1.0 && nodes <= for_memory => {
                format!("set by memory, at {} each, {on}", format::bytes(has))
            }
            _ => takes(chosen, rate),
        };
        self.add("nodes", "nodes", nodes, basis, method);
        let shards = chosen.shards.map(|each| nodes * f64::from(each));
        if let Some((each, all)) = chosen.shards.zip(shards) {
            self.add("shards", "shards", all, basis, format!("{each} to a node, {on}"));
        }

        let Some(storm) = self.storm else { return shards };
        let on_nodes = storm.backlog / (nodes * rate - self.steady);
        if let Some(on_devices) = storm.drain_s.filter(|_| on_nodes.is_finite()) {
            let slower = if on_nodes > on_devices {
                "these nodes' spare rate"
            } else {
                "the buffers' drain rate"
            };
            let (label, drain_s) = ("time to drain the storm", on_nodes.max(on_devices));
            self.add("drain_s", label, drain_s, Basis::Extrapolated, format!("set by {slower}"));
        }
        let at_peak = (self.peak * margin / best.last_pass?).ceil().max(nodes);
        let method = takes(best, best.last_pass?);
        self.add("nodes_at_peak", "nodes to take the peak", at_peak, Basis::Extrapolated, method);
        shards
    }

    fn storage(&mut self) {
        let Question { message_bytes, hot, retention, .. } = self.question;
        let day_bytes = self.steady * message_bytes as f64 * DAY_S;
        let method = format!("{} a row, uncompressed", format::bytes(message_bytes));
        self.add("day_bytes", "bytes per day", day_bytes, Basis::Extrapolated, method);
        for (name, label, kept) in
            [("hot_bytes", "hot retention", hot), ("total_bytes", "total retention", retention)]
        {
            let bytes = self.steady * message_bytes as f64 * kept.as_secs_f64();
            self.add(name, label, bytes, Basis::Extrapolated, format!("{kept} of those"));
        }
    }

    fn services(&mut self, shards: Option<f64>) {
        let (size, margin) = (self.question.message_bytes as f64, 1.0 + self.question.headroom);
        let (steady, peak, basis) = (self.steady * margin, self.peak * margin, Basis::RuleOfThumb);
        let partitions = (peak * size / PARTITION_BYTES_PER_S).ceil().max(shards.unwrap_or(1.0));
        let method = "10 MB/s each at the peak, and at least one to a shard".to_owned();
        self.add("kafka_partitions", "Kafka partitions", partitions, basis, method);

        let units =
            |rate: f64| (rate * size / UNIT_BYTES_PER_S).max(rate / UNIT_EVENTS_PER_S).ceil();
        let method = "throughput units of 1 MB/s or 1,000 events/s".to_owned();
        self.add("throughput_units", "Event Hubs units", units(steady), basis, method);
        if self.storm.is_some() {
            let (label, method) = ("units to take the peak", "with fewer, the storm is throttled");
            self.add("throughput_units_at_peak", label, units(peak), basis, method.to_owned());
        }

        let fabric =
            (steady / FABRIC_UNIT_EVENTS_PER_S).max(LEAST_FABRIC_SIZE).log2().ceil().exp2();
        if fabric <= LARGEST_FABRIC_SIZE {
            let method = "from an unofficial 100,000 events/s for an F8".to_owned();
            self.add("fabric_size", "Fabric capacity", fabric, basis, method);
        }
    }

    fn on_this_fleet(&self) -> Basis {
        let is_same = self.question.devices == u64::from(self.fill.devices);
        if is_same { Basis::Measured } else { Basis::Extrapolated }
    }

    fn tried(&self) -> String {
        format::counted(self.fill.devices.into(), "device")
    }

    /// The name's ending gives the unit.
    fn add(&mut self, name: &str, label: &str, value: f64, basis: Basis, method: String) {
        let shown = match name {
            "fabric_size" => format!("F{value}"),
            _ if name.ends_with("_per_s") => format::rate(value),
            _ if name.ends_with("_bytes") => format::bytes(whole(value)),
            _ if name.ends_with("_s") => format::fleet(Span::from_secs_f64(value)),
            _ => format::count(whole(value)),
        };
        let (name, label) = (name.to_owned(), label.to_owned());
        self.estimates.push(Estimate { name, value, label, shown, basis, method });
    }
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
fn whole(value: f64) -> u64 {
    value.round() as u64
}

#[cfg(test)]
#[path = "planner_tests.rs"]
mod tests;
