//! Short ways to write rows and to judge answers. Times are seconds.

use std::sync::LazyLock;

use dwellbench_checker::{Answers, Conformance, DeviceModel, Layer, Question, Verdict};
use dwellbench_proto::{FleetTime, Pipeline, Row, Span};

pub const DEVICE: &str = "pump";
pub static RULES: LazyLock<Pipeline> = LazyLock::new(Pipeline::default);

pub fn at(seconds: i64) -> FleetTime {
    FleetTime(seconds * 1_000_000)
}

pub fn seconds(time: FleetTime) -> i64 {
    time.0 / 1_000_000
}

/// A reading whose value is its timestamp.
pub fn row<'a>(event_id: &'a str, timestamp: i64, arrival: i64, status: &'a str) -> Row<'a> {
    let value = Some(timestamp as f64);
    let [timestamp, arrival] = [timestamp, arrival].map(|seconds| Some(at(seconds)));
    Row { event_id, device_id: DEVICE, timestamp, arrival, kind: "", status, sensor: "t", value }
}

pub fn model<'a>(rows: &[Row<'a>], pipeline: &'a Pipeline) -> DeviceModel<'a> {
    DeviceModel::new(rows.iter().copied(), pipeline, FleetTime::MAX)
}

pub fn question(now: i64) -> Question<'static> {
    Question { device: DEVICE, now: at(now), dwell: Span::from_mins(2), window: None }
}

/// What a target answers that applies the rules to `rows`.
pub fn answers(rows: &[Row<'_>], asked: Question<'_>) -> Answers {
    let mut answers = Answers::default();
    answers.add_modelled(&model(rows, &RULES), asked);
    answers
}

pub fn compare(model: &DeviceModel<'_>, asked: Question<'_>, answers: &Answers) -> Conformance {
    let (mut conformance, mut by_device) = (Conformance::default(), answers.by_device());
    conformance.compare(model, asked, &mut by_device);
    conformance.reject_rest(by_device);
    conformance
}

pub fn failed_layers(conformance: &Conformance) -> Vec<Layer> {
    let failed = conformance.layers.iter().filter(|(_, tally)| tally.verdict() == Verdict::Fail);
    failed.map(|(layer, _)| *layer).collect()
}
