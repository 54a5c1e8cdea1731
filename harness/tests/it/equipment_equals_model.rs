//! The engine watches equipment as the model does, on nasty streams however they are delivered.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use dwellbench_checker::{Conformance, DeviceModel, EquipmentAnswers, Verdict, Watched, WiderBins};
use dwellbench_engine::{Error, Namespace, Pages};
use dwellbench_proto::{BatchBuilder, Equipment, FleetTime, Pipeline, Row, Span, Windows, pb};
use futures::{FutureExt, TryStreamExt};
use rand::RngExt;

use crate::direct_engine::{differences, rows};
use crate::nasty_stream::NastyStream;

const UNLIMITED: &[i64] = &[i64::MAX];

struct Trial {
    stream: NastyStream,
    pipeline: Pipeline,
    table: HashMap<String, pb::DeviceInfo>,
    engine: Namespace,
    notices: Pages<pb::Notice>,
    /// The batch that each producer is filling.
    batches: Vec<BatchBuilder>,
    batch_rows: usize,
    delivered: BTreeMap<String, Vec<pb::Row>>,
    /// No row arrives at or before this.
    promised: i64,
}

fn settings(stream: &mut NastyStream, pipeline: &Pipeline) -> Equipment {
    let silent_after = stream.span(&[0, 1, 3, 10]);
    let longer = stream.span(&[1, 6, 50, i64::MAX]).micros().max(1);
    let mut settings = Equipment {
        level_window: stream.span(&[0, 2, 5, 70, i64::MAX]),
        grace: stream.span(&[0, 0, 1, 4, i64::MAX]),
        alert_statuses: vec![" fault".to_owned(), "OFF".to_owned()],
        flapping_window: stream.span(&[0, 3, 10, 40, i64::MAX]),
        flapping_above: stream.pick(&[0, 1, 3, 8]),
        silent_after,
        silent_until: Span::from_micros(silent_after.micros().saturating_add(longer)),
        outlier_window: stream.span(&[4, 30, i64::MAX]),
        outlier_above: stream.pick(&[0.5, 1.5, 3.0]),
        digest_every: stream.span(&[1, 4, 25]),
    };
    let whole = Pipeline { equipment: Some(settings.clone()), ..pipeline.clone() };
    if whole.validate().is_err() {
        settings.digest_every = Span::UNLIMITED;
    }
    settings
}

/// Thresholds that the means of a few values often equal. One device in four is not listed.
fn listed(stream: &mut NastyStream, device: usize) -> Option<pb::DeviceInfo> {
    let mut limits = |sensor: &str| {
        let (warning, critical) = ([None, Some(-20.0), Some(0.0)], [None, Some(0.0), Some(30.1)]);
        let limits =
            pb::Thresholds { warning: stream.pick(&warning), critical: stream.pick(&critical) };
        stream.random.random_bool(0.7).then(|| (sensor.to_owned(), limits))
    };
    let thresholds = [limits(""), limits("t")].into_iter().flatten().collect();
    let (device_id, name) = (format!("dév-{device}"), format!("name {device}"));
    let facility = "hall".to_owned();
    (device % 4 != 3).then_some(pb::DeviceInfo { device_id, name, facility, thresholds })
}

impl Trial {
    async fn new(seed: u64, devices: usize, retention_ticks: &[i64]) -> Self {
        let mut stream = NastyStream::new(seed, devices);
        let mut pipeline = stream.pipeline(retention_ticks);
        pipeline.equipment = Some(settings(&mut stream, &pipeline));
        let table: Vec<_> = (0..devices).filter_map(|device| listed(&mut stream, device)).collect();
        let engine =
            Namespace::start(pipeline.clone(), stream.pick(&[1, 2, 5])).expect("an engine");
        let change = pb::SetDevicesRequest { devices: table.clone(), ..Default::default() };
        engine.set_devices(change).await.expect("a sound table");
        let mut trial = Self {
            table: table.into_iter().map(|row| (row.device_id.clone(), row)).collect(),
            notices: engine.follow().expect("a stream"),
            batches: (0..stream.pick(&[1, 3])).map(|_| BatchBuilder::default()).collect(),
            batch_rows: stream.pick(&[1, 3, 16, 4096]),
            delivered: BTreeMap::new(),
            promised: i64::MIN,
            engine,
            pipeline,
            stream,
        };
        // A digest waits only for the producers that the engine has heard of.
        for producer in 0..trial.batches.len() {
            trial.flush(producer, None).await;
        }
        trial
    }

    async fn flush(&mut self, producer: usize, clock_us: Option<i64>) {
        self.promised = self.promised.max(clock_us.unwrap_or(i64::MIN));
        let envelope =
            pb::Envelope { producer: producer.to_string(), clock_us, ..Default::default() };
        let receipt = self.engine.ingest(&envelope, self.batches[producer].finish()).await;
        receipt.expect("a valid batch").ack().await.expect("an ack");
    }

    /// Sends so many rows, and has every producer announce a time after them. With each `turn`,
    /// the devices move on to another producer.
    async fn deliver(&mut self, rows: usize, turn: usize) {
        let mut moved = BTreeSet::new();
        for _ in 0..rows {
            let (device, mut row) = self.stream.row();
            row.arrival_us = row.arrival_us.max(Some(self.promised + 1));
            // Huge values of both signs leave a mean that depends on the order of the sum.
            row.value = row.value.map(|value| if value < -1e6 { 30.1 } else { value });
            let producer = (device + turn) % self.batches.len();
            self.batches[producer].push(&(&row).into());
            // The new producer takes over before the old one announces a later time.
            let is_first = moved.insert(row.device_id.clone());
            self.delivered.entry(row.device_id.clone()).or_default().push(row);
            if is_first || self.batches[producer].len() >= self.batch_rows {
                let time = self.stream.time.0;
                let clock = self.stream.pick(&[None, Some(time - 1), Some(time)]);
                self.flush(producer, clock).await;
            }
        }
        let pause = self.stream.span(&[0, 1, 3, 30]).max(Span::from_micros(1));
        self.stream.time = self.stream.time + pause;
        for producer in 0..self.batches.len() {
            self.flush(producer, Some(self.stream.time.0)).await;
        }
    }

    async fn answers(&self, wider: WiderBins) -> Result<EquipmentAnswers, Error> {
        let (bin_us, window_us) = (Some(wider.width.micros()), Some(wider.window.micros()));
        let bins = pb::BinsRequest { bin_us, window_us, ..Default::default() };
        let engine = &self.engine;
        Ok(EquipmentAnswers {
            levels: rows(engine.levels(pb::WindowRequest::default())?, |page| page.rows).await,
            bins: rows(engine.bins(bins)?, |page| page.rows).await,
            flapping: rows(engine.flapping(pb::FlappingRequest::default())?, |p| p.rows).await,
            silent: rows(engine.silent(pb::SilentRequest::default())?, |page| page.rows).await,
            outliers: rows(engine.outliers(pb::OutliersRequest::default())?, |p| p.rows).await,
            alerts: rows(engine.alerts(pb::AlertsRequest::default())?, |page| page.rows).await,
            digest_lines: rows(engine.digests(pb::AlertsRequest::default())?, |d| d.rows).await,
        })
    }

    /// Asks for hopping windows and sessions of any shape, unless the bin is too wide for one.
    async fn windows(&mut self) -> (Option<Windows>, [Vec<pb::WindowStats>; 2]) {
        let (bin, stream) = (self.pipeline.bin.micros(), &mut self.stream);
        let [size_us, hop_us] =
            [&[1, 2, 6, 25][..], &[1, 2, 7]].map(|it| bin.checked_mul(stream.pick(it)));
        let [gap_us, window_us] =
            [[0, 3, 20], [5, 90, i64::MAX]].map(|it| Some(stream.span(&it).micros()));
        let asked =
            Windows::default().with(pb::WindowSettings { size_us, hop_us, gap_us, window_us });
        let hopping = pb::HoppingRequest { size_us, hop_us, window_us, ..Default::default() };
        let Ok(hopping) = self.engine.hopping(hopping) else { return Default::default() };
        let sessions =
            self.engine.sessions(pb::SessionsRequest { gap_us, window_us, ..Default::default() });
        (
            asked.ok(),
            [rows(hopping, |it| it.rows).await, rows(sessions.unwrap(), |it| it.rows).await],
        )
    }

    async fn check(&mut self, seed: u64) -> (Conformance, EquipmentAnswers) {
        let width = self.pipeline.bin.micros().checked_mul(self.stream.pick(&[1, 2, 7]));
        let width = width.map_or(self.pipeline.bin, Span::from_micros);
        let wider = WiderBins { width, window: self.stream.span(&[5, 90, i64::MAX]) };
        let answers = self.answers(wider).await.expect("valid queries");
        let (asked, windows) = self.windows().await;
        let (mut by_device, now) = (answers.clone().by_device(), self.stream.time);
        let settings = self.pipeline.equipment.as_ref().expect("it is on");
        let mut conformance = Conformance::of_equipment();
        conformance.merge(Conformance::of_windows());
        for (id, rows) in &self.delivered {
            let model = &DeviceModel::new(rows.iter().map(Row::from), &self.pipeline, now);
            let device = Watched { id, model, listed: self.table.get(id), settings, now };
            let found = by_device.remove(id).unwrap_or_default();
            conformance.compare_equipment(&device, wider, &found);
            let own = windows.each_ref().map(|rows| -> Vec<_> {
                rows.iter().filter(|row| row.device_id == *id).cloned().collect()
            });
            if let Some(asked) = asked {
                conformance.compare_windows(&device, asked, own.each_ref().map(Vec::as_slice));
            }
        }
        let (failed, pipeline) = (conformance.verdict() == Verdict::Fail, &self.pipeline);
        assert!(!failed, "seed {seed}, {wider:?}, {pipeline:?}\n{}", differences(&conformance));
        assert!(by_device.is_empty());
        (conformance, answers)
    }

    /// The alerts and the lines of digests that were pushed. An ack comes after them.
    fn followed(&mut self) -> [Vec<pb::Alert>; 2] {
        let [mut alerts, mut lines] = [Vec::new(), Vec::new()];
        while let Some(notice) = tokio::task::unconstrained(self.notices.try_next()).now_or_never()
        {
            let notice = notice.expect("no error").expect("no end");
            alerts.extend(notice.alerts);
            lines.extend(notice.digest.into_iter().flat_map(|digest| digest.rows));
        }
        [alerts, lines]
    }
}

fn sorted(mut alerts: Vec<pb::Alert>) -> Vec<pb::Alert> {
    alerts.sort_by_key(|a| (a.at_us, a.device_id.clone(), a.kind, a.subject.clone(), a.since_us));
    alerts
}

/// Checks each stream three times on its way, and asserts that everything had rows to compare.
async fn run_trials(seeds: Range<u64>, devices: usize, rows: usize, retention_ticks: &[i64]) {
    let (mut all, mut kinds) = (Conformance::of_equipment(), BTreeSet::new());
    for seed in seeds {
        let mut trial = Trial::new(seed, devices, retention_ticks).await;
        trial.batch_rows = trial.batch_rows.max(rows / 100);
        let mut last = EquipmentAnswers::default();
        for turn in 0..3 {
            let part = trial.stream.random.random_range(0..rows * 2 / 3);
            trial.deliver(part, turn).await;
            let conformance;
            (conformance, last) = trial.check(seed).await;
            all.merge(conformance);
        }
        kinds.extend(last.alerts.iter().map(|alert| alert.kind));
        if retention_ticks == UNLIMITED {
            let [alerts, lines] = trial.followed();
            assert_eq!(sorted(alerts), sorted(last.alerts), "seed {seed}");
            assert_eq!(lines, last.digest_lines, "seed {seed}");
        }
        // The end of time fires whatever is still due, and must come to an end.
        trial.flush(0, Some(FleetTime::MAX.0)).await;
    }
    assert_eq!((all.verdict(), kinds.len()), (Verdict::Pass, 4));
    assert!(all.layers.values().all(|tally| tally.rows > 0), "{all:?}");
}

#[tokio::test]
async fn one_device_is_watched_as_the_model_does() {
    run_trials(0..300, 1, 60, UNLIMITED).await;
}

#[tokio::test]
async fn many_devices_are_watched_as_the_model_does() {
    run_trials(1000..1060, 12, 900, UNLIMITED).await;
}

#[tokio::test]
async fn expiry_changes_no_alert_that_retention_guarantees() {
    run_trials(2000..2080, 3, 800, &[0, 5, 20, 100, 450]).await;
}
