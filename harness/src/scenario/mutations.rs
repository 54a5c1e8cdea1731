//! Whatever the text, a scenario is taken or refused, and one that is taken can be simulated.

use dwellbench_simulator::History;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::{Scenario, Source};

const MUTANTS: u64 = 150;
const PIECES: [&str; 10] = ["\"", "\n", "[", "]", "{", "é", "\u{a0}", "-", "0", "e9"];
const VALUES: [&str; 12] = [
    "0",
    "-1",
    "1",
    "nan",
    "inf",
    "1e308",
    "9223372036854775807",
    "\"\"",
    "\"0s\"",
    "\"unlimited\"",
    "[]",
    "{}",
];

fn mutate(text: &mut String, random: &mut Xoshiro256PlusPlus) {
    let at = text.floor_char_boundary(random.random_range(0..=text.len()));
    let until = |from: usize, ends: &[char]| text[from..].find(ends).map_or(from, |to| from + to);
    let value = text[at..].find("= ").map_or(at, |sign| at + sign + 2);
    let (place, new) = match random.random_range(0..4) {
        0 => (at..at, PIECES[random.random_range(0..PIECES.len())]),
        1 => (at..until(at, &['\n']), ""),
        _ => {
            let end = until(value, &['\n', ',', '}']);
            (value..end, VALUES[random.random_range(0..VALUES.len())])
        }
    };
    text.replace_range(place, new);
}

fn is_taken(text: String) -> bool {
    let source = Source::of_text("mutant", text);
    let Ok(mut settings) = source.parse() else { return false };
    settings.fleet.devices = settings.fleet.devices.min(50);
    settings.fleet.duration = settings.fleet.duration.min(dwellbench_proto::Span::from_mins(10));
    let scenario = Scenario::new("mutant", settings).map_err(|error| source.refuse(&error));
    scenario.map(|scenario| scenario.fleet.history(0, &mut History::default())).is_ok()
}

#[test]
fn mutated_scenarios_never_panic() {
    for source in Source::all_built_in() {
        let taken = (0..MUTANTS).filter(|&seed| {
            let (mut text, mut random) =
                (source.text.to_string(), Xoshiro256PlusPlus::seed_from_u64(seed));
            (0..=seed % 2).for_each(|_| mutate(&mut text, &mut random));
            std::panic::catch_unwind(|| is_taken(text.clone()))
                .unwrap_or_else(|_| panic!("{}, seed {seed}:\n{text}", source.name))
        });
        assert!((1..MUTANTS).contains(&(taken.count() as u64)), "{}", source.name);
    }
}
