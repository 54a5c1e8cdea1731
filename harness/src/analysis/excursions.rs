//! Makes up a truth for a device's runs, given each one's chance of being real.
//!
//! A device has a steady status, from which it makes excursions. Each excursion is real or a flap by
//! its own chance, and a run that returns to the steady status is right.

use dwellbench_proto::{Span, id_hash};

/// A real run sets the steady status if it lasts this long, or is this likely to be real.
const STEADY: Span = Span::from_mins(2);
const NEARLY_SURE: f64 = 0.95;

/// Returns the true status during each run. A run is a status, a length and a chance of being real.
///
/// The same `salt` gives a run the same luck, so a greater chance never makes a real run a flap.
pub fn true_statuses<S: Copy + PartialEq>(
    runs: impl Iterator<Item = (S, Span, f64)>,
    salt: u64,
) -> Vec<S> {
    let mut steady = None;
    let truth = |((shown, length, chance), place): ((S, Span, f64), u64)| {
        let steady = steady.get_or_insert(shown);
        let luck = id_hash(&salt.wrapping_add(place).to_le_bytes()) as f64 / u64::MAX as f64;
        if luck >= chance && chance < 1.0 {
            return *steady;
        }
        if length >= STEADY || chance >= NEARLY_SURE {
            *steady = shown;
        }
        shown
    };
    runs.zip(0..).map(truth).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_return_between_two_flaps_is_no_flap() {
        let (short, long) = (Span::from_secs(3), Span::from_hours(1));
        let runs = [('R', long, 1.0), ('F', short, 0.0), ('R', short, 0.0), ('F', long, 1.0)];
        let runs = runs.into_iter().chain([('R', short, 0.0)]);
        assert_eq!(true_statuses(runs, 1), ['R', 'R', 'R', 'F', 'F']);
    }
}
