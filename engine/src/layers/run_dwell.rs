//! How long a run must last: the dwell of its status, or longer if it is damped.

use std::sync::Arc;

use dwellbench_proto::{Damping, DeviceDwell, FleetTime, Span, id_hash};

use super::{Label, window_edge};

/// The dwells of one device, with its statuses as labels. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct RunDwell {
    min_dwell: Span,
    further: Option<Arc<FurtherRules>>,
}

#[derive(Debug)]
struct FurtherRules {
    /// These are ordered by label.
    by_status: Vec<(Label, Span)>,
    damping: Option<Damping>,
    fingerprint: u64,
}

impl From<Span> for RunDwell {
    fn from(min_dwell: Span) -> Self {
        Self { min_dwell, further: None }
    }
}

impl RunDwell {
    /// `label` may return `None` for a status that no run has or will have.
    pub fn new(dwell: &DeviceDwell, mut label: impl FnMut(&str) -> Option<Label>) -> Self {
        let further = (!dwell.is_plain()).then(|| {
            let own = dwell.by_status.iter();
            let mut by_status: Vec<_> =
                own.filter_map(|(status, dwell)| Some((label(status)?, *dwell))).collect();
            by_status.sort_unstable();
            let (damping, fingerprint) = (dwell.damping, fingerprint(dwell));
            Arc::new(FurtherRules { by_status, damping, fingerprint })
        });
        Self { min_dwell: dwell.min_dwell, further }
    }

    /// Returns the dwell of a run. `earlier` has the starts of the runs before it, the latest first.
    #[inline]
    pub fn of_run(
        &self,
        start: FleetTime,
        status: Label,
        mut earlier: impl Iterator<Item = FleetTime>,
    ) -> Span {
        let Some(further) = &self.further else { return self.min_dwell };
        let place = further.by_status.binary_search_by_key(&status, |(label, _)| *label);
        let own = place.map_or(self.min_dwell, |place| further.by_status[place].1);
        let mut is_damped = |damping: Damping| {
            let one_too_many = earlier.nth(damping.above.into());
            one_too_many.is_some_and(|began| began > window_edge(start, damping.window))
        };
        match further.damping {
            Some(damping) if damping.dwell > own && is_damped(damping) => damping.dwell,
            _ => own,
        }
    }

    /// Returns the dwell, if every run needs the same.
    #[inline]
    pub(super) fn plain(&self) -> Option<Span> {
        self.further.is_none().then_some(self.min_dwell)
    }

    /// Returns how many of the runs before it bear on a run's dwell.
    #[inline]
    pub(super) fn reach(&self) -> usize {
        let damping = self.further.as_ref().and_then(|further| further.damping);
        damping.map_or(0, |damping| usize::from(damping.above) + 1)
    }

    /// Returns a hash of the rules, unless the dwell is plain.
    pub(super) fn fingerprint(&self) -> Option<u64> {
        self.further.as_ref().map(|further| further.fingerprint)
    }
}

/// Checkpoints store it, so it must be the same in every release.
fn fingerprint(dwell: &DeviceDwell) -> u64 {
    let damping = dwell.damping.map(|it| [it.above.into(), it.window.micros(), it.dwell.micros()]);
    let by_status = dwell.by_status.iter();
    let by_status = by_status
        .flat_map(|(status, own)| [id_hash(status.as_bytes()).cast_signed(), own.micros()]);
    let words = [dwell.min_dwell.micros()].into_iter().chain(damping.unwrap_or([-1; 3]));
    id_hash(&words.chain(by_status).flat_map(i64::to_le_bytes).collect::<Vec<_>>())
}
