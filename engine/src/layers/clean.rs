//! Layer 1: clean and route.

use std::collections::{HashMap, HashSet};

use dwellbench_proto::{Fate, FleetTime, Pipeline, Span};

/// Decides a row's fate, short of deduplication: [`Fate::Kept`] here means "goes on to layer 2".
///
/// The status, the kind and the rest of a row are judged apart, so that a batch judges each label
/// once. Fates are ordered by precedence, so the row's is the least of the three.
#[derive(Clone, Debug)]
pub struct Cleaner {
    future_limit: Span,
    ignored_statuses: HashSet<String>,
    kinds: HashMap<String, Fate>,
}

pub(crate) fn clean_status(raw: &str) -> String {
    raw.trim().to_uppercase()
}

pub(crate) fn clean_kind(raw: &str) -> String {
    match raw.trim() {
        "" => "telemetry".to_owned(),
        kind => kind.to_lowercase(),
    }
}

impl Cleaner {
    /// Takes the lists and limits from `pipeline`.
    pub fn new(pipeline: &Pipeline) -> Self {
        // Of a kind that is in two lists, the later entry stays: the fate with precedence.
        let routes = [
            (&pipeline.telemetry_kinds, Fate::Kept),
            (&pipeline.alarm_kinds, Fate::Alarm),
            (&pipeline.ignored_kinds, Fate::Ignored),
        ];
        let kinds = routes
            .into_iter()
            .flat_map(|(kinds, fate)| kinds.iter().map(move |kind| (clean_kind(kind), fate)));
        let ignored_statuses =
            pipeline.ignored_statuses.iter().map(|it| clean_status(it)).collect();
        Self { future_limit: pipeline.future_limit, ignored_statuses, kinds: kinds.collect() }
    }

    /// The cleaned status, and the fate that it stands for.
    pub fn status(&self, raw: &str) -> (String, Fate) {
        let status = clean_status(raw);
        let fate = if self.ignored_statuses.contains(&status) { Fate::Ignored } else { Fate::Kept };
        (status, fate)
    }

    /// The fate that a kind stands for.
    pub fn kind(&self, raw: &str) -> Fate {
        self.kinds.get(&clean_kind(raw)).copied().unwrap_or(Fate::Unrecognised)
    }

    /// The fate that a row's ids and times stand for.
    #[inline]
    pub fn form(&self, has_ids: bool, timestamp: Option<FleetTime>, arrival: FleetTime) -> Fate {
        match timestamp {
            Some(timestamp) if has_ids && timestamp.since(arrival) <= self.future_limit => {
                Fate::Kept
            }
            Some(_) if has_ids => Fate::Quarantined,
            _ => Fate::Malformed,
        }
    }
}

/// Rounds to tenths, halves away from zero. NaN stands for a missing value, here and in the result.
#[inline]
pub fn round_value(value: f64) -> f64 {
    round_to(value, 10.0)
}

/// Does the same for the decimals that this power of ten stands for.
#[inline]
pub(super) fn round_to(value: f64, scale: f64) -> f64 {
    /// From here on every `f64` is a whole number.
    const WHOLE: f64 = (1_u64 << 52) as f64;
    /// A full half would carry the `f64` just below it up to one.
    const ALMOST_HALF: f64 = 0.5_f64.next_down();

    let scaled = value * scale;
    if scaled.abs() < WHOLE {
        // On baseline x86-64 `f64::round` is a library call. This gives the same, and no -0.
        #[expect(clippy::cast_possible_truncation, reason = "cutting the fraction is the aim")]
        let rounded = (scaled + ALMOST_HALF.copysign(scaled)) as i64;
        rounded as f64 / scale
    } else if scaled.is_finite() {
        scaled / scale
    } else {
        f64::NAN
    }
}

#[cfg(test)]
mod tests {
    use super::round_value;

    #[test]
    fn rounding_equals_the_formula_at_and_beside_every_half() {
        let halves = (-20_000..20_000).map(|n| f64::from(n) / 20.0);
        let large = [4.5e14, 4.503_599_627_370_495e14, 9e15, 1e300, -1e307];
        for value in halves.chain(large).flat_map(|x| [x.next_down(), x, x.next_up()]) {
            let expected = (value * 10.0).round() / 10.0 + 0.0;
            assert_eq!(round_value(value).to_bits(), expected.to_bits(), "{value}");
        }
    }

    #[test]
    fn a_value_that_rounds_to_no_finite_number_is_missing() {
        for value in [f64::MAX, f64::MIN, f64::INFINITY, f64::NAN] {
            assert!(round_value(value).is_nan(), "{value}");
        }
    }
}
