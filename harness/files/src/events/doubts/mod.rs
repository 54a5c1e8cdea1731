//! Signs that an answer cannot be right. Each warning names the cause and the option.

mod columns;
mod ids;
mod labels;
mod lookalikes;
mod signals;
mod times;

use std::collections::BTreeMap;
use std::fmt;

use dwellbench_proto::{Batch, BatchBuilder, Ends, Pipeline, Row};
use rustc_hash::FxHashMap;

pub(super) use self::columns::of_columns;
pub use self::ids::is_copy;
use self::times::Months;
use super::Notes;

/// A wrong column shows early, so only so many rows are looked at closely.
const SAMPLE_ROWS: usize = 1 << 16;
/// A counter may wrap much later, so a few devices are followed further.
const FOLLOWED_DEVICES: usize = 4;
const FOLLOWED_ROWS: usize = 1 << 17;
const MAX_KINDS: usize = 100;

/// What all rows show at little cost, and a sample of them.
#[derive(Default)]
pub(super) struct Watch {
    pub(super) rows: u64,
    pub(super) months: Months,
    /// How many rows each of the first kinds has.
    kinds: BTreeMap<String, u64>,
    has_status: bool,
    has_value: bool,
    /// It has the first rows, and then those of the followed devices.
    sample: Vec<Batch>,
    sampled: usize,
    followed: Vec<Vec<u8>>,
}

/// The sampled rows of each device that have a timestamp, in file order.
type Devices<'a> = [Vec<Row<'a>>];

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("rows", &self.rows).finish_non_exhaustive()
    }
}

impl Watch {
    pub(super) fn see(&mut self, batch: &Batch) {
        let rows = || 0..batch.len();
        self.rows += batch.len() as u64;
        rows().filter_map(|row| batch.timestamp(row)).for_each(|time| self.months.add(time));
        self.has_status |= batch.statuses.dictionary().iter().any(|status| !status.is_empty());
        self.has_value = self.has_value || rows().any(|row| !batch.value(row).is_nan());
        let mut counts = vec![0; batch.kinds.dictionary().len()];
        rows().for_each(|row| counts[batch.kinds.code(row)] += 1);
        for (kind, count) in batch.kinds.dictionary().iter().zip(counts).filter(|it| it.1 > 0) {
            if self.kinds.len() < MAX_KINDS || self.kinds.contains_key(kind) {
                *self.kinds.entry(kind.clone()).or_default() += count;
            }
        }
        if self.sampled < SAMPLE_ROWS + FOLLOWED_ROWS {
            self.take_sample(batch);
        }
    }

    fn take_sample(&mut self, batch: &Batch) {
        let ids = batch.device_ids.reader(batch.len());
        if self.sampled < SAMPLE_ROWS {
            for id in (0..batch.len()).map(ids).filter(|id| !id.is_empty()) {
                if self.followed.len() < FOLLOWED_DEVICES && self.followed.iter().all(|it| it != id)
                {
                    self.followed.push(id.to_owned());
                }
            }
            self.sampled += batch.len();
            return self.sample.push(batch.clone());
        }
        let mut builder = BatchBuilder::default();
        let ends: Vec<_> = self.followed.iter().map(|id| Ends::of(id)).collect();
        let is_followed =
            |id: &[u8]| ends.contains(&Ends::of(id)) && self.followed.iter().any(|it| it == id);
        (0..batch.len())
            .filter(|row| is_followed(ids(*row)))
            .for_each(|row| builder.push(&batch.row(row)));
        self.sampled += builder.len();
        self.sample.extend((!builder.is_empty()).then(|| builder.finish()));
    }

    pub(super) fn doubts(&self, notes: &Notes, pipeline: &Pipeline) -> Vec<String> {
        let (mut places, mut devices) = (FxHashMap::default(), Vec::<Vec<Row<'_>>>::new());
        let telemetry: Vec<_> =
            self.kinds.keys().filter(|kind| labels::is_telemetry(kind, pipeline)).collect();
        let counts = |row: &Row<'_>| {
            row.timestamp.is_some()
                && !row.device_id.is_empty()
                && telemetry.iter().any(|it| *it == row.kind)
        };
        for row in self.sample.iter().flat_map(Batch::rows).filter(counts) {
            let place = *places.entry(row.device_id).or_insert(devices.len());
            devices.resize_with(devices.len().max(place + 1), Vec::new);
            devices[place].push(row);
        }
        let doubts = [
            (self.rows == 0 && notes.left_out > 0).then(|| "--where left out every row".to_owned()),
            times::absurd(&self.months, notes.first_time.as_deref()),
            times::strays(&self.months),
            times::ahead_of_arrivals(&devices, pipeline),
            labels::unknown_kinds(self, pipeline),
            labels::missing_statuses(self, notes, &devices, pipeline),
            labels::measured_statuses(&devices),
            labels::rounded_to_zero(&devices, pipeline),
            ids::rounded(&devices),
            ids::respelled_devices(&devices),
            lookalikes::devices(&devices),
            lookalikes::statuses(&devices),
            signals::merged_statuses(&devices, pipeline),
            signals::shared_times(&devices),
        ];
        doubts.into_iter().chain(ids::reused(&devices, pipeline)).flatten().collect()
    }
}

fn rows_in(devices: &Devices<'_>) -> usize {
    devices.iter().map(Vec::len).sum()
}
