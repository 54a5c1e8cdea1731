//! Times the engine alone, on batches that are already in memory, and prints ratios.
//!
//! `cargo bench --workspace --bench shaping -- [bench] [scale] [hostile]`

use std::error::Error;

use dwellbench_proto::{Pipeline, Retention, Span};

use crate::trial::{Trial, median_trials};
use crate::workload::Workload;

#[path = "../../../simulator/tests/it/scenario.rs"]
mod scenario;
mod trial;
mod workload;

/// As in the `dwellbench` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;
type Part = fn() -> Outcome;

fn main() -> Outcome {
    let asked: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let parts: [(&str, Part); 3] = [("bench", bench), ("scale", scale), ("hostile", hostile)];
    for (name, part) in parts {
        if asked.is_empty() || asked.iter().any(|asked| asked == name) {
            part()?;
        }
    }
    Ok(())
}

fn ratio(what: &str, ratio: f64) {
    println!("{what}: {ratio:.2}x");
}

/// The yardstick, on one shard and on two.
fn bench() -> Outcome {
    let (bench, default) = (Workload::simulated("bench", |_| {})?, Pipeline::default());
    let [one, two] = median_trials([(&bench, &default, 1), (&bench, &default, 2)])?;
    println!("bench, 1 shard: {one}\nbench, 2 shards: {two}");
    ratio("throughput of 2 shards against 1", one.ns_per_row() / two.ns_per_row());
    Ok(())
}

/// More devices, and more time.
fn scale() -> Outcome {
    let default = Pipeline::default();
    let few = Workload::simulated("bench", |_| {})?;
    let many = Workload::simulated("bench", |fleet| {
        (fleet.devices, fleet.duration) = (1_000_000, Span::from_mins(2));
    })?;
    let [few, many] = median_trials([(&few, &default, 2), (&many, &default, 2)])?;
    println!("5,000 devices: {few}\n1,000,000 devices: {many}");
    ratio(
        "time per row with 1,000,000 devices against 5,000",
        many.ns_per_row() / few.ns_per_row(),
    );

    let lasting = |hours| {
        Workload::simulated("bench", |fleet| {
            (fleet.devices, fleet.duration) = (500, Span::from_hours(hours));
        })
    };
    let hour = Span::from_hours(1);
    let expiring = Pipeline { lookback: hour, retention: Retention::of(hour), ..default };
    let [short, long] =
        median_trials([(&lasting(4)?, &expiring, 2), (&lasting(40)?, &expiring, 2)])?;
    println!("4h, keeping 1h: {short}\n40h, keeping 1h: {long}");
    ratio("time per row over 40h against 4h", long.ns_per_row() / short.ns_per_row());
    ratio("state after 40h against 4h", long.state_bytes() as f64 / short.state_bytes() as f64);
    Ok(())
}

/// Streams that would make a careless step quadratic, which shows as a ratio near 10.
fn hostile() -> Outcome {
    let default = Pipeline::default();
    for (name, shape) in workload::HOSTILE {
        let [small, large] = [100_000, 1_000_000].map(|rows| Workload::of_one_device(rows, shape));
        let [small, large]: [Trial; 2] =
            median_trials([(&small, &default, 1), (&large, &default, 1)])?;
        println!("{name}: {large}");
        ratio(
            "time per row with 1,000,000 rows against 100,000",
            large.ns_per_row() / small.ns_per_row(),
        );
    }
    Ok(())
}
