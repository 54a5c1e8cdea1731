//! The worked examples of `cases.toml`, held against the model and against the engine.

use dwellbench_checker::Answers;
use dwellbench_proto::{Counts, Fate, FleetTime, Pipeline, Span, pb};
use serde::Deserialize;

use crate::direct_engine::{DirectEngine, Query, for_each_model};

/// The whole minutes from which the cases count their seconds: 1970, a day in 2026 and one in 1938.
const ORIGINS_S: [i64; 3] = [0, 1_767_254_400, -999_999_960];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    now: i64,
    window: Option<i64>,
    rows: Vec<String>,
    counts: Option<Counts>,
    changes: Option<Vec<String>>,
    current: Option<Vec<String>>,
    transitions: Option<Vec<String>>,
    rollup: Option<Vec<String>>,
}

fn cases() -> impl Iterator<Item = (Case, i64)> {
    let file: toml::Table = include_str!("../cases.toml").parse().expect("it is TOML");
    ORIGINS_S.into_iter().flat_map(move |origin| {
        let cases: Vec<Case> = file["case"].clone().try_into().expect("valid cases");
        cases.into_iter().map(move |case| (case, origin))
    })
}

impl Case {
    fn rows(&self, origin: i64) -> Vec<pb::Row> {
        let time =
            |text: &str| text.parse().ok().map(|seconds: i64| (origin + seconds) * 1_000_000);
        let parse = |line: &String| {
            let fields: Vec<_> = line.split(',').collect();
            pb::Row {
                event_id: fields[0].into(),
                device_id: fields[1].into(),
                timestamp_us: time(fields[2]),
                arrival_us: time(fields[3]),
                kind: fields[4].into(),
                status: fields[5].into(),
                sensor: fields[6].into(),
                value: fields[7].parse().ok(),
            }
        };
        self.rows.iter().map(parse).collect()
    }

    fn query(&self, origin: i64) -> Query {
        Query {
            now: FleetTime((origin + self.now) * 1_000_000),
            dwell: Pipeline::default().dwell(),
            window: self.window.map(Span::from_secs),
        }
    }

    fn assert_answered(&self, origin: i64, counts: Counts, answers: &Answers) {
        let time = |micros: i64| (micros - origin * 1_000_000) as f64 / 1e6;
        assert_eq!(self.counts.unwrap_or(counts), counts, "{}", self.name);
        self.assert_table(self.changes.as_deref(), answers.changes.as_deref(), |row| {
            let pb::Change { device_id, changed_at_us, previous_status, status } = row;
            format!("{device_id},{},{previous_status},{status}", time(*changed_at_us))
        });
        self.assert_table(self.current.as_deref(), answers.current.as_deref(), |row| {
            format!("{},{},{}", row.device_id, time(row.timestamp_us), row.status)
        });
        self.assert_table(self.transitions.as_deref(), answers.transitions.as_deref(), |row| {
            format!("{},{}", row.device_id, row.transitions)
        });
        self.assert_table(self.rollup.as_deref(), answers.rollup.as_deref(), |row| {
            let pb::Bin { device_id, sensor, bin_us, count, mean, min, max } = row;
            let mean = (mean * 1e9).round() / 1e9;
            format!("{device_id},{sensor},{},{count},{mean},{min},{max}", time(*bin_us))
        });
    }

    fn assert_table<T>(
        &self,
        stated: Option<&[String]>,
        found: Option<&[T]>,
        line: impl Fn(&T) -> String,
    ) {
        let Some(stated) = stated else { return };
        let mut lines: Vec<_> = found.expect("an answer").iter().map(line).collect();
        lines.sort_by(|a, b| a.split(',').next().cmp(&b.split(',').next()));
        assert_eq!(lines, stated, "{}", self.name);
    }
}

#[test]
fn the_model_answers_every_worked_case() {
    for (case, origin) in cases() {
        let (mut counts, mut answers) = (Counts::default(), Answers::default());
        let (rows, query) = (case.rows(origin), case.query(origin));
        for_each_model(&rows, &Pipeline::default(), &query, |model, asked| {
            counts += model.counts();
            counts[Fate::Malformed] += model.rows_without_device();
            answers.add_modelled(model, asked);
        });
        case.assert_answered(origin, counts, &answers);
    }
}

#[tokio::test]
async fn the_engine_answers_every_worked_case() {
    for (case, origin) in cases() {
        for (shards, batch_rows) in [(1, usize::MAX), (3, 1)] {
            let engine = DirectEngine::start(&Pipeline::default(), shards);
            for rows in case.rows(origin).chunks(batch_rows) {
                engine.send_rows(rows).await;
            }
            let answers = engine.answers(&case.query(origin)).await;
            case.assert_answered(origin, engine.totals().await.counts, &answers);
        }
    }
}
