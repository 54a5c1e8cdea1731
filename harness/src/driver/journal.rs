//! What this process's loads have done so far, for the live view. Nothing is kept unless that is on.

use std::fmt::Display;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use dwellbench_engine::client::Peer;
use dwellbench_proto::pb;
use dwellbench_target::Target;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::sleep;

use crate::output::format;
use crate::scenario::LoadShape;
use crate::workers::load::{Latencies, Reached};

/// Past so many points, neighbours are joined and later ones cover twice the time.
const MOST_POINTS: usize = 600;
const FIRST_STEP: Duration = Duration::from_millis(250);
const MOST_EVENTS: usize = 200;
/// A large fleet's figures take a while, so the pause between two questions grows with that time.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
const PAUSES_PER_QUESTION: u32 = 100;

static JOURNAL: OnceLock<Mutex<Journal>> = OnceLock::new();

#[derive(Clone, Serialize)]
pub struct Journal {
    activity: &'static str,
    /// The share of the current load that was sent.
    done: f64,
    rows_acked: u64,
    errors: u64,
    points: Vec<Point>,
    /// Each has its second, and says what happened.
    events: Vec<(f64, String)>,
    layers: Vec<[String; 5]>,
    agents: Vec<[String; 3]>,
    #[serde(skip)]
    opened: Instant,
    #[serde(skip)]
    step: Duration,
    #[serde(skip)]
    next_shape: Option<LoadShape>,
}

/// The time since the point before. Times are in seconds, and a point without a rate is a pause.
#[derive(Clone, Copy, Default, Serialize)]
struct Point {
    at: f64,
    rate: Option<f64>,
    asked: Option<f64>,
    ack: Option<f64>,
    visible: Option<f64>,
    backlog: Option<f64>,
}

pub fn open() {
    JOURNAL.get_or_init(|| {
        Mutex::new(Journal {
            activity: "Getting ready",
            done: 0.0,
            rows_acked: 0,
            errors: 0,
            points: Vec::new(),
            events: Vec::new(),
            layers: Vec::new(),
            agents: Vec::new(),
            opened: Instant::now(),
            step: FIRST_STEP,
            next_shape: None,
        })
    });
}

pub fn read() -> Option<Journal> {
    write(|journal| journal.clone())
}

fn write<T>(change: impl FnOnce(&mut Journal) -> T) -> Option<T> {
    JOURNAL.get().map(|journal| change(&mut journal.lock()))
}

pub fn event(text: impl Display) {
    write(|journal| {
        journal.events.drain(..(journal.events.len() + 1).saturating_sub(MOST_EVENTS));
        journal.events.push((journal.opened.elapsed().as_secs_f64(), text.to_string()));
    });
}

/// Says which rate the next load is to have.
pub fn expect(shape: LoadShape) {
    write(|journal| journal.next_shape = Some(shape));
}

pub fn layers(stats: &pb::NamespaceStats) {
    let cells = |layer: &pb::LayerStats| {
        let pb::LayerStats { rows_in, rows_out, busy_ns, state_bytes, .. } = *layer;
        let speed = (busy_ns > 0).then(|| format::rate(rows_in as f64 * 1e9 / busy_ns as f64));
        let [rows_in, rows_out] = [rows_in, rows_out].map(format::count);
        let speed = speed.unwrap_or("-".to_owned());
        [layer.name.clone(), rows_in, rows_out, speed, format::bytes(state_bytes)]
    };
    write(|journal| journal.layers = stats.layers.iter().map(cells).collect());
}

/// Asks dwellbench's engine for its layers now and then. It returns at once if there is no need.
pub(super) async fn follow_layers(target: &dyn Target) {
    let mut pause = LEAST_PAUSE;
    while JOURNAL.get().is_some() && target.engine().is_some() {
        sleep(pause).await;
        let asked = Instant::now();
        // A target that is away shows in the load's own figures.
        pause = target.stats().await.map_or(LEAST_PAUSE, |stats| {
            layers(&stats);
            LEAST_PAUSE.max(PAUSES_PER_QUESTION * asked.elapsed().min(LEAST_PAUSE / 10))
        });
    }
}

/// Notes one load in the journal while it runs.
pub(super) struct Entry {
    shape: Option<LoadShape>,
    agents: Vec<String>,
    stage: Option<usize>,
    noted: Reached,
    /// The rows and the errors of the loads before.
    earlier: (u64, u64),
}

impl Entry {
    /// Returns `None` unless the journal is open.
    pub fn start(agents: &[Peer]) -> Option<Self> {
        write(|journal| {
            (journal.activity, journal.done) = ("Sending rows", 0.0);
            Self {
                shape: journal.next_shape.take(),
                agents: agents.iter().map(ToString::to_string).collect(),
                stage: None,
                noted: Reached::default(),
                earlier: (journal.rows_acked, journal.errors),
            }
        })
    }

    pub fn update(&mut self, reached: &Reached, done: f64) {
        let agent = |(name, (rows, backlog)): (&String, &(u64, Duration))| {
            [name.clone(), format::count(*rows), format::wall(*backlog)]
        };
        let step = write(|journal| {
            journal.done = done;
            journal.agents = self.agents.iter().zip(&reached.shares).map(agent).collect();
            journal.rows_acked = self.earlier.0 + reached.rows_acked;
            journal.errors = self.earlier.1 + reached.connections_lost;
            journal.step
        });
        let wall = reached.elapsed.saturating_sub(self.noted.elapsed);
        // However short a load is, it gets a point when its last row is acked.
        let has_just_ended = done >= 1.0 && reached.rows_acked > self.noted.rows_acked;
        if Some(wall) < step && (!has_just_ended || wall.is_zero()) {
            return;
        }
        let asked = self.asked(self.noted.elapsed + wall / 2);
        let before = std::mem::replace(&mut self.noted, reached.clone());
        let p99 = |now: &Latencies, before: &Latencies| now.since(before).p99_s();
        let seen = before.visible.unwrap_or_default();
        write(|journal| {
            journal.add(Point {
                at: journal.opened.elapsed().as_secs_f64(),
                rate: Some((reached.rows_acked - before.rows_acked) as f64 / wall.as_secs_f64()),
                asked,
                ack: p99(&reached.ack, &before.ack),
                visible: reached.visible.as_ref().and_then(|now| p99(now, &seen)),
                backlog: Some(reached.backlog.as_secs_f64()),
            });
        });
    }

    /// Returns the rate that is asked for so far into the load, and notes a stage that has begun.
    fn asked(&mut self, wall: Duration) -> Option<f64> {
        let stages = match self.shape.as_ref()? {
            LoadShape::Mean(rate) => return Some(*rate),
            LoadShape::Stages(stages) => stages,
            LoadShape::Max | LoadShape::Speed(_) => return None,
        };
        let mut left_s = wall.as_secs_f64();
        let step = stages.steps().find(|step| {
            left_s -= step.wall_s;
            left_s < 0.0
        })?;
        if self.stage.replace(step.stage) != Some(step.stage) {
            event(format_args!("Stage {} begins.", stages.names().nth(step.stage)?.0));
        }
        Some(step.per_s)
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        write(|journal| {
            journal.activity = "Checking the answers";
            journal.add(Point { at: journal.opened.elapsed().as_secs_f64(), ..Point::default() });
        });
    }
}

impl Journal {
    fn add(&mut self, point: Point) {
        self.points.push(point);
        if self.points.len() >= MOST_POINTS {
            self.points = self.points.chunks(2).map(Point::joined).collect();
            self.step *= 2;
        }
    }
}

impl Point {
    /// It has the mean of their rates, and the worst of their times.
    fn joined(points: &[Self]) -> Self {
        let with = |join: fn(f64, f64) -> f64, figure: fn(&Self) -> Option<f64>| {
            points.iter().filter_map(figure).reduce(join)
        };
        Self {
            at: points[points.len() - 1].at,
            rate: with(f64::midpoint, |point| point.rate),
            asked: with(f64::midpoint, |point| point.asked),
            ack: with(f64::max, |point| point.ack),
            visible: with(f64::max, |point| point.visible),
            backlog: with(f64::max, |point| point.backlog),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_load_keeps_few_points_and_its_worst_moment() {
        open();
        let mut journal = read().unwrap();
        for second in 0..5000 {
            let ack = Some(if second == 7 { 9.0 } else { 0.1 });
            journal.add(Point { at: second.into(), rate: Some(50.0), ack, ..Point::default() });
        }
        assert!(journal.points.len() < MOST_POINTS);
        assert_eq!(journal.points.iter().filter(|point| point.ack == Some(9.0)).count(), 1);
        assert!(journal.points.iter().all(|point| point.rate == Some(50.0)));
    }
}
