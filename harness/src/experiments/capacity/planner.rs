//! From what was measured to what a fleet needs.

use dwellbench_proto::Span;
use dwellbench_record::{Basis, Capacity, Estimate, Fill, Needed, Question};

use super::nodes::Consumers;
use super::storm::Storm;
use crate::output::format;
use crate::scenario::Settings;

pub(super) const DAY_S: f64 = 86_400.0;
const PARTITION_BYTES_PER_S: f64 = 10e6;
/// One throughput unit of Event Hubs takes in this much, or so many events, whichever comes first.
const UNIT_BYTES_PER_S: f64 = 1e6;
const UNIT_EVENTS_PER_S: f64 = 1000.0;
/// A Standard namespace can have no more.
const UNITS_IN_NAMESPACE: f64 = 40.0;
/// An F8 is said to take 100,000 events a second. Microsoft advises at least F4 for Eventstream.
const FABRIC_UNIT_EVENTS_PER_S: f64 = 12_500.0;
const LEAST_FABRIC_SIZE: f64 = 4.0;
const LARGEST_FABRIC_SIZE: f64 = 2048.0;

/// Returns `None` unless a fill has shown how much a device sends.
pub fn plan(question: Question, measured: &Capacity, settings: &Settings) -> Option<Needed> {
    let fill = measured.fills.last().filter(|fill| fill.rows > 0)?;
    let per_device_s = fill.rows as f64 / fill.duration.as_secs_f64() / f64::from(fill.devices);
    let devices = question.devices as f64;
    let cut_off = devices * question.outage_share;
    let storm = (question.outage > Span::ZERO && cut_off > 0.0)
        .then(|| Storm::after(question.outage, cut_off, per_device_s, &settings.fleet.buffer));
    let steady = devices * per_device_s;
    let peak = steady + storm.map_or(0.0, |storm| storm.surge_per_s);
    let mut planner =
        Planner { question, measured, settings, fill, steady, peak, storm, estimates: Vec::new() };
    planner.rates();
    let memory_bytes = planner.memory();
    let consumers = planner.nodes(memory_bytes).unwrap_or_default();
    planner.storage();
    planner.services(consumers);

    let fleet = format::counted(question.devices, "device");
    let every = format::fleet(Span::from_secs_f64(1.0 / per_device_s));
    let share = format::percent(question.outage_share);
    let outage = storm.map_or("no outage".to_owned(), |_| {
        format!("{share} of them cut off for {}", question.outage)
    });
    let headroom = format::percent(question.headroom);
    let queries = if planner.has_queries() { "" } else { "; queries are left out" };
    let asked = format!("{fleet} with a row every {every}, {outage}, {headroom} headroom{queries}");
    Some(Needed { question, asked, estimates: planner.estimates })
}

pub(super) struct Planner<'a> {
    pub question: Question,
    pub measured: &'a Capacity,
    pub settings: &'a Settings,
    pub fill: &'a Fill,
    /// In rows per second.
    pub steady: f64,
    pub peak: f64,
    pub storm: Option<Storm>,
    estimates: Vec<Estimate>,
}

impl Planner<'_> {
    fn rates(&mut self) {
        let buffer = &self.settings.fleet.buffer;
        let method = format!("rows of {} over {}", self.tried(), self.fill.duration);
        self.add("steady_per_s", "steady rate", self.steady, self.on_this_fleet(), method);
        let Some(storm) = self.storm else {
            let method = "the steady rate; --outage adds a storm".to_owned();
            return self.add("peak_per_s", "peak rate", self.peak, self.on_this_fleet(), method);
        };
        let method = format!(
            "if buffers drain at {} and reconnect within {}",
            format::rate(buffer.drain_rate),
            buffer.max_backoff
        );
        self.add("peak_per_s", "peak rate", self.peak, Basis::Extrapolated, method);
        let rows = format::count(buffer.rows.into());
        let method = format!("if a buffer holds {rows} rows, for {}", buffer.expiry);
        self.add("storm_rows", "rows in the storm", storm.backlog, Basis::Extrapolated, method);
        if storm.dropped > 0.0 {
            let method = "the outage outlasts such buffers; see [fleet.buffer]".to_owned();
            self.add("dropped_rows", "rows lost", storm.dropped, Basis::Extrapolated, method);
        }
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

    fn services(&mut self, Consumers { nodes, shards }: Consumers) {
        let (size, margin) = (self.question.message_bytes as f64, 1.0 + self.question.headroom);
        let (steady, peak, basis) = (self.steady * margin, self.peak * margin, Basis::RuleOfThumb);
        let partitions = (peak * size / PARTITION_BYTES_PER_S).ceil().max(nodes).max(shards);
        let method = "10 MB/s each at the peak, and at least one to a node or shard".to_owned();
        self.add("kafka_partitions", "Kafka partitions", partitions, basis, method);

        let units =
            |rate: f64| (rate * size / UNIT_BYTES_PER_S).max(rate / UNIT_EVENTS_PER_S).ceil();
        let method = "throughput units of 1 MB/s or 1,000 events/s";
        self.add_units("throughput_units", "Event Hubs units", units(steady), method);
        if self.storm.is_some() {
            let (label, method) = ("units to take the peak", "with fewer, the storm is throttled");
            self.add_units("throughput_units_at_peak", label, units(peak), method);
        }

        let fabric =
            (steady / FABRIC_UNIT_EVENTS_PER_S).max(LEAST_FABRIC_SIZE).log2().ceil().exp2();
        if fabric <= LARGEST_FABRIC_SIZE {
            let method = "from an unofficial 100,000 events/s for an F8".to_owned();
            self.add("fabric_size", "Fabric capacity", fabric, basis, method);
        }
    }

    /// Units beyond those of one namespace are shown as so many namespaces of so many each.
    fn add_units(&mut self, name: &str, label: &str, units: f64, method: &str) {
        self.add(name, label, units, Basis::RuleOfThumb, method.to_owned());
        let namespaces = (units / UNITS_IN_NAMESPACE).ceil();
        if let Some(estimate) = self.estimates.last_mut().filter(|_| namespaces > 1.0) {
            let [namespaces, each] = [namespaces, (units / namespaces).ceil()].map(whole);
            estimate.shown = format!("{} × {each}", format::count(namespaces));
            estimate.method = format!(
                "Standard namespaces, which have at most {UNITS_IN_NAMESPACE} each; or Premium or Dedicated"
            );
        }
    }

    pub(super) fn on_this_fleet(&self) -> Basis {
        let is_same = self.question.devices == u64::from(self.fill.devices);
        if is_same { Basis::Measured } else { Basis::Extrapolated }
    }

    pub(super) fn tried(&self) -> String {
        format::counted(self.fill.devices.into(), "device")
    }

    /// The name's ending gives the unit.
    pub(super) fn add(
        &mut self,
        name: &str,
        label: &str,
        value: f64,
        basis: Basis,
        method: String,
    ) {
        let shown = match name {
            "fabric_size" => format!("F{value}"),
            "tile_p99_s" => format::micros(value * 1e6),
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
pub(super) fn whole(value: f64) -> u64 {
    value.round() as u64
}

#[cfg(test)]
#[path = "planner_tests.rs"]
mod tests;
