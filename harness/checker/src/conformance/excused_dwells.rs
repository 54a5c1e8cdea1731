//! The dwell that a run needs, where a liberty leaves open how many runs came before it.

use dwellbench_proto::{FleetTime, Span};

use super::Question;
use super::excuses::is_mixed;
use crate::DeviceModel;
use crate::model::{Candidate, elapsed, length};

pub(super) struct Dwells<'a> {
    model: &'a DeviceModel<'a>,
    dwell: Span,
    /// The model's runs begin at these times.
    starts: Vec<FleetTime>,
    /// The rows stamped with these times may be dropped, or read in another order.
    doubts: Vec<FleetTime>,
}

impl<'a> Dwells<'a> {
    /// `states` are the rows with a status that can be kept, in reading order.
    pub fn new(
        model: &'a DeviceModel<'a>,
        asked: Question<'_>,
        states: &[Candidate<'_>],
        ties: bool,
    ) -> Self {
        let starts = model.runs(asked.now, asked.window).iter().map(|run| run.timestamp).collect();
        let mut doubts = Vec::new();
        for tied in states.chunk_by(|a, b| a.row.timestamp == b.row.timestamp) {
            let in_any_order = ties && is_mixed(tied);
            let doubtful = tied.iter().filter(|it| in_any_order || !it.certain);
            doubts.extend(doubtful.map(|it| it.row.timestamp));
        }
        Self { model, dwell: asked.dwell, starts, doubts }
    }

    /// Returns the shortest and the longest dwell that a run can need.
    pub fn of(&self, status: &str, start: FleetTime) -> [Span; 2] {
        let own = self.model.dwell_of_status(status, self.dwell);
        let Some(damping) = self.model.damping() else { return [own; 2] };
        let is_old = |time: &FleetTime| elapsed(*time, start) >= length(damping.window);
        let within =
            |times: &[FleetTime], end: usize| end.saturating_sub(times.partition_point(is_old));
        let runs = within(&self.starts, self.starts.partition_point(|time| *time < start));
        // One row more or less makes a difference of at most two runs.
        let doubt = 2 * within(&self.doubts, self.doubts.partition_point(|time| *time <= start));
        let needed = |runs| if runs > damping.above.into() { own.max(damping.dwell) } else { own };
        [needed(runs.saturating_sub(doubt)), needed(runs + doubt)]
    }
}
