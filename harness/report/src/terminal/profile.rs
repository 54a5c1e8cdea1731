//! The run lengths of a file, in characters.

use std::fmt::Write;

use dwellbench_record::Profile;

use crate::run_lengths::{BANDS_PER_MARK, MARKS_S, bands};
use crate::{Exhibit, Table, Unit};

const HEIGHTS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A line of bars for each status that has a whole run.
pub fn run_lengths(profile: &Profile) -> Option<Exhibit> {
    let (mut axis, width) = (String::new(), usize::from(BANDS_PER_MARK));
    for mark in MARKS_S {
        write!(axis, "{:<width$}", Unit::Seconds.show(mark)).ok();
    }
    let mut table = Table::new("<", ["status", axis.trim_end()]);
    for state in profile.states.iter().filter(|state| state.lasts.count() > 0) {
        let bands = bands(&state.lasts);
        let most = bands.iter().map(|(_, runs)| *runs).max().unwrap_or(1);
        let height = |runs: u64| usize::try_from((8 * runs).div_ceil(most)).unwrap_or(0);
        let bars = bands.iter().map(|(_, runs)| HEIGHTS[height(*runs)]);
        table.row([state.status.clone(), bars.collect()]);
    }
    let aside = "how many runs have each length";
    (!table.rows.is_empty()).then(|| Exhibit::new("Run lengths", aside, table))
}
