//! What judging costs per row, beside generating that row: `cargo bench -p dwellbench-checker`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use dwellbench_checker::{Answers, Checker, DeviceModel, Question, Verdict};
use dwellbench_proto::{Pipeline, Span};
use dwellbench_simulator::{Fleet, History};

/// As many devices of the `bench` scenario as a page of a run holds.
const DEVICES: u32 = 250;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scenario: toml::Table = include_str!("../../../scenarios/bench.toml").parse()?;
    let table = |name: &str| scenario[name].clone();
    let groups: Vec<_> = table("group").try_into()?;
    let fleet = Fleet::new(&table("fleet").try_into()?, &groups, &table("noise").try_into()?)?;
    let (pipeline, now) = (Pipeline::default(), fleet.end());

    let (mut history, mut answers, mut rows) = (History::default(), Answers::default(), 0);
    for index in 0..DEVICES {
        fleet.history(index, &mut history);
        let asked =
            Question { device: history.device_id(), now, dwell: pipeline.min_dwell, window: None };
        answers.add_modelled(&DeviceModel::new(history.rows(), &pipeline, now), asked);
        rows += history.len();
    }

    let checker = Checker::new(&fleet, &pipeline, Span::from_mins(15));
    let mut each_history = |look: &dyn Fn(&History)| {
        let started = Instant::now();
        for index in 0..DEVICES {
            fleet.history(index, &mut history);
            look(black_box(&history));
        }
        started.elapsed()
    };
    let model = |history: &History| {
        let (model, dwell) = (DeviceModel::new(history.rows(), &pipeline, now), pipeline.min_dwell);
        black_box((model.kept_digest(), model.current(), model.rollup()));
        black_box((model.changes(now, dwell, None), model.feed(now, dwell)));
    };
    let check = || {
        let started = Instant::now();
        assert_eq!(checker.check(0..DEVICES, &answers).conformance.verdict(), Verdict::Pass);
        started.elapsed()
    };
    let mut best = [Duration::MAX; 3];
    for _ in 0..5 {
        let round = [each_history(&|_| {}), each_history(&model), check()];
        best = std::array::from_fn(|step| best[step].min(round[step]));
    }
    for (name, time) in ["generate", "and model", "and compare and score"].iter().zip(best) {
        let (per_row, ratio) =
            (time.as_secs_f64() * 1e9 / rows as f64, time.div_duration_f64(best[0]));
        println!("{name:<22} {per_row:5.0} ns a row {ratio:5.1}x");
    }
    Ok(())
}
