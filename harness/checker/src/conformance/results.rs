//! A pipeline's result tables, for one that is not asked through the protocol.

use dwellbench_proto::FleetTime;

use super::outputs::RetainedBin;
use super::{Conformance, DeviceAnswers, Layer, Omissions, Question, excuses};
use crate::{Bin, Change, Current, DeviceModel};

/// A row that deduplication kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "named after the fields of a row")]
pub struct KeptRow<'a> {
    pub timestamp: FleetTime,
    pub event_id: &'a str,
}

/// One device's rows in a pipeline's result tables. A table that is `None` is not checked.
#[derive(Clone, Debug, Default)]
pub struct Results<'a> {
    /// Sorted.
    pub kept: Option<Vec<KeptRow<'a>>>,
    /// At most one row, if it is right.
    pub current: Option<Vec<Current<'a>>>,
    /// By sensor and then by time.
    pub rollup: Option<Vec<Bin<'a>>>,
    /// In reading order.
    pub changes: Option<Vec<Change<'a>>>,
}

impl Results<'_> {
    /// The layer of each table.
    pub const LAYERS: [Layer; 4] = [Layer::Dedup, Layer::Current, Layer::Rollup, Layer::Changes];
}

impl Conformance {
    /// Holds one device's results against its model.
    pub fn compare_results<'a>(
        &mut self,
        model: &DeviceModel<'a>,
        asked: Question<'_>,
        found: Results<'a>,
    ) {
        self.compare_results_with(model, asked, found, Omissions::default(), |_, _| ());
    }

    /// Does the same for tables with these omissions. If there are changes, `score` is handed them
    /// with the omissions filled in, beside the model that they were held against.
    pub fn compare_results_with<'a>(
        &mut self,
        model: &DeviceModel<'a>,
        asked: Question<'_>,
        Results { kept, current, rollup, changes }: Results<'a>,
        omissions: Omissions,
        score: impl FnOnce(&DeviceModel<'_>, &[Change<'_>]),
    ) {
        let found = DeviceAnswers { kept, current, rollup, changes, ..DeviceAnswers::default() };
        self.compare_filled(model, asked, &found, omissions, |model, whole| {
            if let Some(changes) = &whole.changes {
                score(model, changes);
            }
        });
    }

    pub(super) fn compare_kept(
        &mut self,
        model: &DeviceModel<'_>,
        device: &str,
        found: Option<&[KeptRow<'_>]>,
    ) {
        let Some((tally, found)) = self.answered(Layer::Dedup, found) else { return };
        let kept =
            model.kept().map(|row| KeptRow { timestamp: row.timestamp, event_id: row.event_id });
        let mut expected: Vec<_> = kept.collect();
        expected.sort();
        tally.compare_unless(device, &expected, found, &|key, found| {
            excuses::kept_row(model, key, found)
        });
    }

    /// Holds one pipeline's results against another's, in the tables that both have.
    pub fn contrast<'a>(&mut self, device: &str, expected: &Results<'a>, found: &Results<'a>) {
        if let (Some(expected), Some(found)) = (&expected.kept, &found.kept) {
            self.tally(Layer::Dedup).compare(device, expected, found);
        }
        if let (Some(expected), Some(found)) = (&expected.current, &found.current) {
            self.tally(Layer::Current).compare(device, expected, found);
        }
        if let (Some(expected), Some(found)) = (&expected.rollup, &found.rollup) {
            let [expected, found]: [Vec<_>; 2] = [expected, found]
                .map(|bins| bins.iter().copied().map(RetainedBin::whole).collect());
            self.tally(Layer::Rollup).compare(device, &expected, &found);
        }
        if let (Some(expected), Some(found)) = (&expected.changes, &found.changes) {
            self.tally(Layer::Changes).compare(device, expected, found);
        }
    }
}
