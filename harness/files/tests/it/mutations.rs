//! Whatever the bytes, a reader gives sound batches or an error.

use dwellbench_files::EventOptions;
use dwellbench_proto::{Batch, pb};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::round_trip::{awkward_rows, event_file};
use crate::support::collect;

const MUTANTS: u64 = 200;
const PIECES: [&str; 14] = [
    "\"",
    ",",
    ";",
    "\n",
    "\r",
    "{",
    "]",
    "é",
    "\u{feff}",
    "\0",
    "-",
    "e9",
    "99999999999999999999",
    "/",
];

fn mutate(bytes: &mut Vec<u8>, random: &mut Xoshiro256PlusPlus) {
    let at = random.random_range(0..bytes.len());
    match random.random_range(0..8) {
        0 => bytes.truncate(at + 1),
        1 => drop(bytes.drain(at + 1..bytes.len().min(at + 9))),
        2..5 => bytes[at] ^= 1 << random.random_range(0..7),
        _ => drop(bytes.splice(at..at, PIECES[random.random_range(0..PIECES.len())].bytes())),
    }
}

#[test]
fn mutated_files_never_panic() {
    let mut originals = ["e.csv", "e.jsonl", "e.csv.gz", "e.parquet"]
        .map(|name| event_file(name, &awkward_rows()))
        .to_vec();
    originals.push(b"device_id;timestamp;value\nd;25/01/2026 2:30 PM;1.234,5\nd;1.7e9;1\nd;9999-12-31 23:59:59-23:59;\n".into());
    for (index, original) in originals.iter().enumerate() {
        let mut refused = 0;
        for seed in 0..MUTANTS {
            let (mut bytes, mut random) =
                (original.clone(), Xoshiro256PlusPlus::seed_from_u64(seed));
            (0..=seed % 3).for_each(|_| mutate(&mut bytes, &mut random));
            let outcome =
                std::panic::catch_unwind(|| collect(&[&bytes], EventOptions::default(), None));
            match outcome.unwrap_or_else(|_| panic!("file {index}, seed {seed}")) {
                Ok((batches, _)) => {
                    for batch in batches {
                        Batch::try_from(pb::Columns::from(batch))
                            .expect("the engine takes the batch");
                    }
                }
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 0, "no mutant of file {index} was damaged");
    }
}
