//! Prints what a row costs to generate, as a stream and as histories.
//!
//! `cargo bench -p dwellbench-simulator -- [SCENARIO...]`

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use dwellbench_simulator::{Fleet, History};

#[path = "../tests/it/scenario.rs"]
mod scenario;

/// As in the `dwellbench` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BATCH_ROWS: usize = 4096;

fn main() -> Result<(), Box<dyn Error>> {
    let mut names: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    if names.is_empty() {
        names.push("bench".to_owned());
    }
    for name in names {
        let fleet = scenario::Scenario::shipped(&name)?.fleet()?;
        let (rows, streaming, longest) = stream(&fleet);
        let per_row = |time: Duration| time.as_secs_f64() * 1e9 / rows as f64;
        println!(
            "{name}: {rows} rows, stream {:.1} ns per row, longest batch {longest:.1?}, \
             history {:.1} ns per row",
            per_row(streaming),
            per_row(histories(&fleet)),
        );
    }
    Ok(())
}

/// The rows, the time for all of them, and the longest time for one batch.
fn stream(fleet: &Fleet) -> (usize, Duration, Duration) {
    let started = Instant::now();
    let mut stream = fleet.stream(0..fleet.devices());
    let (mut rows, mut longest) = (0, Duration::ZERO);
    while stream.next_arrival().is_some() {
        let asked = Instant::now();
        rows += black_box(stream.next_batch(fleet.end(), BATCH_ROWS)).len();
        longest = longest.max(asked.elapsed());
    }
    (rows, started.elapsed(), longest)
}

fn histories(fleet: &Fleet) -> Duration {
    let started = Instant::now();
    let mut history = History::default();
    for index in 0..fleet.devices() {
        fleet.history(index, black_box(&mut history));
    }
    started.elapsed()
}
