//! The engine answers as the model does, on random nasty streams however they are delivered.

use std::ops::Range;

use dwellbench_checker::{Answers, Checker, Conformance, Findings, Layer, Verdict};
use dwellbench_proto::{BatchBuilder, FleetTime, Pipeline, Retention, Rules, Span, pb};
use dwellbench_simulator::{Fleet, FleetSettings, Noise};
use rand::RngExt;

use crate::direct_engine::{DirectEngine, Query, compare, differences};
use crate::nasty_stream::NastyStream;

const UNLIMITED: &[i64] = &[i64::MAX];

struct Producer {
    envelope: pb::Envelope,
    batch: BatchBuilder,
    promised: FleetTime,
}

/// One stream on its way into one engine.
struct Trial {
    seed: u64,
    stream: NastyStream,
    pipeline: Pipeline,
    engine: DirectEngine,
    producers: Vec<Producer>,
    batch_rows: usize,
    /// With the arrivals that broke a promise raised past it.
    delivered: Vec<pb::Row>,
}

impl Trial {
    fn new(seed: u64, devices: usize, retention_ticks: &[i64]) -> Self {
        let mut stream = NastyStream::new(seed, devices);
        let pipeline = stream.pipeline(retention_ticks);
        let producer = |number| Producer {
            envelope: pb::Envelope { producer: format!("agent {number}"), ..Default::default() },
            batch: BatchBuilder::default(),
            promised: FleetTime::MIN,
        };
        Self {
            seed,
            engine: DirectEngine::start(&pipeline, stream.pick(&[1, 2, 5])),
            producers: (0..stream.pick(&[1, 1, 3])).map(producer).collect(),
            batch_rows: stream.pick(&[1, 3, 16, 4096]),
            delivered: Vec::new(),
            pipeline,
            stream,
        }
    }

    /// Sends so many rows, and has every producer announce a time after them.
    async fn deliver(&mut self, rows: usize) {
        for _ in 0..rows {
            let (device, mut row) = self.stream.row();
            let number = device % self.producers.len();
            let producer = &mut self.producers[number];
            producer.batch.push(&(&row).into());
            row.arrival_us = row.arrival_us.max(Some(producer.promised.0 + 1));
            self.delivered.push(row);
            if producer.batch.len() >= self.batch_rows {
                let time = self.stream.time.0;
                let clock = self.stream.pick(&[None, Some(time - 1), Some(time - 1), Some(time)]);
                self.flush(number, clock).await;
            }
        }
        self.stream.time =
            self.stream.time + self.stream.span(&[0, 1, 3, 30]).max(Span::from_micros(1));
        for number in 0..self.producers.len() {
            self.flush(number, Some(self.stream.time.0)).await;
        }
    }

    async fn flush(&mut self, number: usize, clock_us: Option<i64>) {
        let Producer { envelope, batch, promised } = &mut self.producers[number];
        (envelope.sequence, envelope.clock_us) = (envelope.sequence + 1, clock_us);
        *promised = clock_us.map_or(*promised, FleetTime).max(*promised);
        let batch = batch.finish();
        assert!(!self.engine.send(envelope, batch.clone()).await.repeat);
        if self.stream.random.random_bool(0.1) {
            assert!(self.engine.send(envelope, batch).await.repeat);
        }
    }

    /// Every layer, as of the time last announced.
    async fn check(&mut self) -> Conformance {
        let query = Query { now: self.stream.time, dwell: self.pipeline.dwell(), window: None };
        let feed = self.engine.feed_through(query.now).await;
        let answers = Answers { feed: Some(feed), ..self.engine.answers(&query).await };
        if self.pipeline.retention == Retention::default() {
            self.assert_feed_folds_to_the_query(&answers);
        }
        self.compare(&self.pipeline, &query, &answers).await
    }

    /// Layer 3 with arguments that ingest knew nothing of.
    async fn check_another_query(&mut self) {
        let (time, stream) = (self.stream.time, &mut self.stream);
        let nows = [time, time - stream.span(&[1, 9, 60]), time + stream.span(&[2, i64::MAX])];
        let window =
            stream.random.random_bool(0.7).then(|| stream.span(&[0, 1, 5, 30, 200, i64::MAX]));
        let query = Query { now: stream.pick(&nows), dwell: stream.dwell().into(), window };
        let (bits, mut asked) = (stream.random.random(), self.pipeline.clone());
        let Rules { status_dwell, damping, .. } = stream.rules(bits);
        (asked.rules.status_dwell, asked.rules.damping) = (status_dwell, damping);
        asked.min_dwell_by_prefix.clear();
        self.compare(&asked, &query, &self.engine.answers_under(&query, &asked).await).await;
    }

    async fn compare(&self, pipeline: &Pipeline, query: &Query, answers: &Answers) -> Conformance {
        let mut conformance = compare(&self.delivered, pipeline, query, answers);
        conformance.compare_totals(&self.engine.totals().await);
        let seed = self.seed;
        let failed = conformance.verdict() == Verdict::Fail;
        assert!(!failed, "seed {seed}, {query:?}, {pipeline:?}\n{}", differences(&conformance));
        conformance
    }

    fn assert_feed_folds_to_the_query(&self, answers: &Answers) {
        let mut folded = Vec::new();
        for message in answers.feed.iter().flatten() {
            let change = message.change.as_ref().expect("a row");
            if message.retracted {
                let place = folded.iter().rposition(|row| *row == change);
                folded.swap_remove(place.expect("only a settled row is retracted"));
            } else {
                folded.push(change);
            }
        }
        let mut queried: Vec<_> = answers.changes.iter().flatten().collect();
        for rows in [&mut folded, &mut queried] {
            rows.sort_by_key(|row| {
                (&row.device_id, row.changed_at_us, &row.previous_status, &row.status)
            });
        }
        assert_eq!(folded, queried, "seed {}", self.seed);
    }
}

/// Checks each stream three times on its way, and asserts that every layer had rows to compare.
async fn run_trials(seeds: Range<u64>, devices: usize, rows: usize, retention_ticks: &[i64]) {
    let mut all = Conformance::default();
    for seed in seeds {
        let mut trial = Trial::new(seed, devices, retention_ticks);
        trial.batch_rows = trial.batch_rows.max(rows / 100);
        for _ in 0..3 {
            let part = trial.stream.random.random_range(0..rows * 2 / 3);
            trial.deliver(part).await;
            all.merge(trial.check().await);
            if retention_ticks == UNLIMITED {
                trial.check_another_query().await;
            }
        }
    }
    assert_eq!(all.verdict(), Verdict::Pass);
    assert!(all.layers.values().all(|tally| tally.rows > 0), "{all:?}");
}

#[tokio::test]
async fn short_streams_of_one_device_are_answered_as_the_model_does() {
    run_trials(0..300, 1, 30, UNLIMITED).await;
}

#[tokio::test]
async fn streams_of_many_devices_are_answered_as_the_model_does() {
    run_trials(1000..1060, 12, 600, UNLIMITED).await;
}

/// Every odd seed has the next of the 32 combinations of further rules, and its groups have others.
#[tokio::test]
async fn every_combination_of_further_rules_is_answered_as_the_model_does() {
    run_trials(6400..6400 + 64 * 6, 3, 200, UNLIMITED).await;
    run_trials(12_800..12_800 + 64 * 2, 3, 600, &[5, 20, 100]).await;
}

#[tokio::test]
async fn tables_grow_and_ids_expire_without_changing_an_answer() {
    run_trials(2000..2012, 2, 12_000, UNLIMITED).await;
}

#[tokio::test]
async fn a_finite_retention_keeps_what_it_guarantees() {
    run_trials(3000..3100, 4, 800, &[0, 5, 20, 100, 450]).await;
    run_trials(4000..4006, 2, 12_000, &[450, 2000]).await;
}

#[tokio::test]
async fn a_simulated_fleet_passes_and_is_scored() {
    let settings =
        FleetSettings { devices: 20, duration: Span::from_hours(3), ..Default::default() };
    let factory: toml::Table = include_str!("../../../scenarios/factory.toml").parse().unwrap();
    let groups: Vec<_> = factory["group"].clone().try_into().unwrap();
    let noise: Noise = factory["noise"].clone().try_into().unwrap();
    let (fleet, pipeline) = (Fleet::new(&settings, &groups, &noise).unwrap(), Pipeline::default());

    let (mut engine, mut stream) = (DirectEngine::start(&pipeline, 2), fleet.stream(0..20));
    while stream.clock() < fleet.end() {
        let batch = stream.next_batch(fleet.end(), 4096);
        let envelope = pb::Envelope { clock_us: Some(stream.clock().0), ..Default::default() };
        engine.send(&envelope, batch).await;
    }
    let query = Query { now: fleet.end(), dwell: pipeline.dwell(), window: None };
    let feed = Some(engine.feed_through(fleet.end()).await);
    let answers = Answers { feed, ..engine.answers(&query).await };

    let checker = Checker::new(&fleet, &pipeline, Span::from_mins(15));
    let Findings { mut conformance, fidelity } = checker.check(0..20, &answers);
    conformance.compare_totals(&engine.totals().await);
    assert_eq!(conformance.verdict(), Verdict::Pass, "{}", differences(&conformance));
    let figures = fidelity.fleet.figures;
    assert!(figures.true_changes > 0);
    assert_eq!(figures.detection_delay.count(), figures.true_changes);
    assert_eq!(Span::from_micros(figures.judged_us.cast_signed()), Span::from_mins(20 * 165));

    let one_too_many = checker.check(0..19, &answers).conformance;
    assert_eq!(one_too_many.layers[&Layer::Clean].differences, 1);
}
