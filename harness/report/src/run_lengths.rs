//! How long the runs of a status last. Blips and real episodes show as separate humps.

use dwellbench_checker::Spread;
use dwellbench_record::StateProfile;

use crate::{Axis, Chart, Plot, Unit};

/// Round lengths in seconds, which are about as far apart as decades are.
pub const MARKS_S: [f64; 8] = [0.1, 1.0, 10.0, 60.0, 600.0, 3600.0, 21_600.0, 172_800.0];
/// So many bands lie between two marks.
pub const BANDS_PER_MARK: u8 = 6;

/// The middle of each band in seconds, and its runs. The outer bands also hold what lies beyond.
pub fn bands(lasts: &Spread) -> Vec<(f64, u64)> {
    let at =
        |[from, to]: [f64; 2], band: f64| from * (to / from).powf(band / f64::from(BANDS_PER_MARK));
    let steps = |marks: &[f64; 2]| {
        let marks = *marks;
        (0..BANDS_PER_MARK).map(f64::from).map(move |band| (at(marks, band), at(marks, band + 0.5)))
    };
    let (starts, mut bands): (Vec<_>, Vec<_>) =
        MARKS_S.array_windows().flat_map(steps).map(|(start, middle)| (start, (middle, 0))).unzip();
    for bucket in lasts.histogram().iter_recorded() {
        let seconds = bucket.value_iterated_to() as f64 / 1e6;
        let band = starts.partition_point(|start| *start <= seconds).saturating_sub(1);
        bands[band].1 += bucket.count_at_value();
    }
    bands
}

/// Returns `None` for a status that has no whole run.
pub fn chart(state: &StateProfile) -> Option<Chart> {
    let bands = bands(&state.lasts);
    let first = bands.iter().position(|(_, runs)| *runs > 0)?.saturating_sub(1);
    let end = bands.iter().rposition(|(_, runs)| *runs > 0)? + 2;
    let (x, y) = (Axis::log("length", Unit::Seconds), Axis::linear("runs", Unit::Number));
    let mut plot = Plot::new(format!("Run lengths of {}", state.status), x, y);
    plot.colour_by_status();
    plot.line(
        &state.status,
        bands.iter().take(end).skip(first).map(|&(seconds, runs)| (seconds, runs as f64)),
    );
    plot.caption(
        "A hump of short runs may be flaps or real short episodes. A file does not say which.",
    );
    plot.finish()
}
