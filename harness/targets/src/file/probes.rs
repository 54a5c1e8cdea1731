//! Tells when rows are visible, by sending probes among them and looking for those in the results.
//!
//! A probe is a new device with just enough rows to show in a table. It is found by its id in the
//! bytes of an answer, so that looking costs little and needs no mapping.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use dwellbench_proto::{Batch, BatchBuilder, FleetTime, Row, Span};
use dwellbench_target::{Layer, Request, TargetError, unique_name};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};
use xxhash_rust::xxh3::xxh3_128;

use super::source::{Asked, Fetch};
use super::spec::Spec;

const EVERY: Span = Span::from_millis(50);
/// A probe's states are long, so that a pipeline with a wrong dwell shows them too.
const SHORTEST_STATE: Span = Span::from_mins(15);
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// What a run's probes look like. An agent is told the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The table in which they are looked for, such as `read.changes`.
    pub key: String,
    every: Span,
    kind: String,
    sensor: String,
    /// Each with how long before the probe's own time it is stamped, its status and its value.
    rows: Vec<(Span, String, f64)>,
}

impl Plan {
    pub fn new(
        key: &str,
        layer: Layer,
        spec: &Spec,
        request: &Request,
        sensors: &[String],
    ) -> Self {
        let pipeline = &request.pipeline;
        let status =
            |nth: usize, or: &str| request.statuses.get(nth).map_or(or, String::as_str).to_owned();
        let (mut first, mut second) = ((status(0, "RUNNING"), 1.0), (status(1, "PROBED"), 1.0));
        let mut sensor = sensors.first().cloned().unwrap_or("probe".to_owned());
        if let Some(rule) = pipeline.row_rules_of("").status_from {
            (first.1, second.1) = (rule.below().1 - 1.0, rule.above().1 + 1.0);
            sensor = rule.sensor().map_or(sensor, str::to_owned);
        }
        let long =
            pipeline.dwell_of("").longest().micros().saturating_mul(2).max(SHORTEST_STATE.micros());
        let before = |states: i64, state: &(String, f64)| {
            (Span::from_micros(long.saturating_mul(states)), state.0.clone(), state.1)
        };
        let rows = match layer {
            Layer::Changes => {
                vec![before(3, &first), before(2, &first), before(1, &second), before(0, &second)]
            }
            _ => vec![before(0, &first)],
        };
        let kind = pipeline.telemetry_kinds.first().cloned().unwrap_or_default();
        Self { key: key.to_owned(), every: spec.visible.every.unwrap_or(EVERY), kind, sensor, rows }
    }

    /// Returns the rows of these devices at one time.
    pub fn rows(&self, devices: impl Iterator<Item = String>, time: FleetTime) -> Batch {
        let mut builder = BatchBuilder::default();
        for device in devices {
            for (before, status, value) in &self.rows {
                let (time, event_id) = (Some(time - *before), &uuid(&format!("{device} {before}")));
                let (kind, sensor, value) = (&self.kind, &self.sensor, Some(*value));
                builder.push(&Row {
                    event_id,
                    device_id: &device,
                    timestamp: time,
                    arrival: time,
                    kind,
                    status,
                    sensor,
                    value,
                });
            }
        }
        builder.finish()
    }
}

/// A pipeline may hold event ids in a column of that type.
fn uuid(seed: &str) -> String {
    let hex = format!("{:032x}", xxh3_128(seed.as_bytes()));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// The highest number among one sender's probes that has been seen.
#[derive(Clone)]
pub struct Sighting {
    /// A probe's id is this and its number.
    stem: Arc<str>,
    highest: Arc<AtomicU64>,
}

impl Sighting {
    pub fn new(prefix: &str) -> Self {
        Self { stem: format!("{}-", unique_name(prefix)).into(), highest: Arc::default() }
    }

    pub fn look_in(&self, answer: &[u8]) {
        let answer = String::from_utf8_lossy(answer);
        let number = |after: &str| after.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        let highest = answer.split(&*self.stem).skip(1).filter_map(number).max();
        self.highest.fetch_max(highest.unwrap_or(0), Ordering::Relaxed);
    }
}

pub struct Probes {
    pub plan: Plan,
    sighting: Sighting,
    /// Without one, whoever follows a topic reports to the sighting.
    fetch: Option<Box<dyn Fetch>>,
    asked: Asked,
    state: Mutex<State>,
}

struct State {
    /// Each with its number, which counts from 1.
    unseen: VecDeque<(u64, FleetTime)>,
    last_sent: (u64, FleetTime, Instant),
    seen_through: FleetTime,
    reads: (u32, Duration),
    last_failure: Option<String>,
}

impl Probes {
    pub fn new(
        plan: Plan,
        sighting: Sighting,
        fetch: Option<Box<dyn Fetch>>,
        asked: Asked,
    ) -> Self {
        let state = State {
            unseen: VecDeque::new(),
            last_sent: (0, FleetTime::MIN, Instant::now()),
            seen_through: FleetTime::MIN,
            reads: (0, Duration::ZERO),
            last_failure: None,
        };
        Self { plan, sighting, fetch, asked, state: Mutex::new(state) }
    }

    /// Returns a probe to send behind the rows up to `clock`, if one is due or those are the last.
    pub fn next(&self, clock: FleetTime, is_last: bool) -> Option<Batch> {
        let mut state = self.state.lock();
        let (number, last_clock, at) = state.last_sent;
        if clock <= last_clock || !is_last && at.elapsed() < self.plan.every.as_wall() {
            return None;
        }
        state.last_sent = (number + 1, clock, Instant::now());
        state.unseen.push_back((number + 1, clock));
        let id = format!("{}{}", self.sighting.stem, number + 1);
        Some(self.plan.rows([id].into_iter(), clock))
    }

    /// Looks once, and returns the clock of the latest probe that has been seen. It first pauses
    /// for as long as a read takes, which leaves the pipeline at least half of its time.
    pub async fn look(&self) -> Result<FleetTime, TargetError> {
        sleep(self.mean_read().unwrap_or_default().clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        let now = self.state.lock().unseen.back().map(|(_, clock)| *clock);
        if let Some((fetch, now)) = self.fetch.as_ref().zip(now) {
            let began = Instant::now();
            let answer = fetch.fetch(&Asked { now, ..self.asked.clone() }).await;
            let mut state = self.state.lock();
            state.reads = (state.reads.0 + 1, state.reads.1 + began.elapsed());
            state.last_failure = answer.as_ref().err().map(ToString::to_string);
            match answer {
                Ok(answer) => self.sighting.look_in(&answer),
                Err(TargetError::Lost(_)) => {}
                Err(refusal) => {
                    return Err(TargetError::NoAnswer(format!("[{}]: {refusal}", self.plan.key)));
                }
            }
        }
        let (mut state, highest) =
            (self.state.lock(), self.sighting.highest.load(Ordering::Relaxed));
        while let Some((_, clock)) = state.unseen.pop_front_if(|(number, _)| *number <= highest) {
            state.seen_through = clock;
        }
        Ok(state.seen_through)
    }

    fn mean_read(&self) -> Option<Duration> {
        let (count, total) = self.state.lock().reads;
        total.checked_div(count)
    }

    pub fn held_up_by(&self) -> String {
        let (state, key) = (self.state.lock(), &self.plan.key);
        match &state.last_failure {
            Some(cause) => format!("[{key}]: {cause}"),
            None => format!("the last rows have not shown in [{key}]"),
        }
    }

    pub fn note(&self) -> String {
        let Plan { key, every, .. } = &self.plan;
        let read = self
            .mean_read()
            .map(|time| format!(", and by a read, which took {time:.0?} on average"));
        format!(
            "latency until visible is that of probes in [{key}]; it may be too long by the {every} between two{}",
            read.unwrap_or_default()
        )
    }
}
