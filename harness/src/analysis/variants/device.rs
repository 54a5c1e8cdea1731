//! One device's rows through one variant.

use std::collections::BTreeMap;

use dwellbench_checker::{Bin, Change, Current, KeptRow, Layer, Results};
use dwellbench_engine::layers::{self, Label, Labels, Reading, Rollup, Runs, SeenIds};
use dwellbench_proto::{DeviceDwell, FleetTime, Row, Span};

use super::{Mistake, Recipe, Slip, floor};
use crate::analysis::sweep::{Replayer, Telemetry};

/// One device, deduplicated as a recipe says.
#[derive(Debug)]
pub struct Variant<'a> {
    recipe: &'a Recipe,
    rows: &'a [Row<'a>],
    cleaned: &'a Replayer,
    dwell: DeviceDwell,
    /// For each row in order of delivery.
    is_kept: Vec<bool>,
}

impl<'a> Variant<'a> {
    /// `cleaned` has loaded `rows`. Only [`Mistake::DedupOnIdAlone`] asks what the fleet's ids keep.
    pub fn new(
        recipe: &'a Recipe,
        device: &str,
        rows: &'a [Row<'a>],
        cleaned: &'a Replayer,
        fleet_keeps: impl Fn(usize) -> bool,
    ) -> Self {
        let (mut seen, mut open_batch) = (SeenIds::default(), None);
        let (mut is_kept, mut newest) = (vec![false; rows.len()], FleetTime::MIN);
        for (place, row) in cleaned.telemetry().iter().enumerate() {
            if recipe.makes(Mistake::DedupPerBatch) {
                let batch = floor(row.arrival, recipe.batch);
                if open_batch.replace(batch) != Some(batch) {
                    seen = SeenIds::default();
                }
            }
            is_kept[row.row] = if recipe.makes(Mistake::DedupOnIdAlone) {
                fleet_keeps(place)
            } else {
                seen.admit(row.key_hash, row.arrival, recipe.pipeline.lookback)
            };
            if let Some(slip) = recipe.slip.filter(|_| is_kept[row.row]) {
                newest = newest.max(row.timestamp);
                is_kept[row.row] = !slip.drops(row, newest);
            }
        }
        Self { recipe, rows, cleaned, dwell: recipe.pipeline.dwell_of(device), is_kept }
    }

    /// Whether the row at this place in the order of delivery is kept.
    pub fn keeps(&self, row: usize) -> bool {
        self.is_kept[row]
    }

    pub fn kept(&self) -> impl Iterator<Item = &'a Telemetry> {
        self.cleaned.telemetry().iter().filter(|row| self.keeps(row.row))
    }

    /// The tables of these layers.
    pub fn results(&self, layers: &[Layer]) -> Results<'a> {
        let mut results = Results {
            kept: layers.contains(&Layer::Dedup).then(|| self.kept_rows()),
            current: layers.contains(&Layer::Current).then(|| self.current()),
            rollup: layers.contains(&Layer::Rollup).then(|| self.rollup()),
            changes: layers.contains(&Layer::Changes).then(|| self.changes()),
        };
        if let Some(Slip::TimesOut(retiming)) = self.recipe.slip {
            retiming.apply(&mut results);
        }
        results
    }

    fn kept_rows(&self) -> Vec<KeptRow<'a>> {
        let name = |row: &Telemetry| KeptRow {
            timestamp: row.timestamp,
            event_id: self.rows[row.row].event_id,
        };
        let mut kept: Vec<_> = self.kept().map(name).collect();
        kept.sort();
        kept
    }

    fn reading(&self, row: &Telemetry, sensors: &mut Sensors<'a>) -> Reading {
        let sent = &self.rows[row.row];
        let (sensor, value) = (sensors.label(sent.sensor), self.cleaned.value(sent, row));
        Reading { timestamp: row.timestamp, status: row.status, sensor, value }
    }

    fn current(&self) -> Vec<Current<'a>> {
        let (mut current, mut sensors) = (layers::Current::default(), Sensors::default());
        let is_by_arrival = self.recipe.slip == Some(Slip::PassesByArrival);
        let passed_over = if is_by_arrival { self.kept().count().saturating_sub(1) } else { 0 };
        self.kept().skip(passed_over).for_each(|row| current.add(&self.reading(row, &mut sensors)));
        let name = |&Reading { timestamp, status, sensor, value }| Current {
            timestamp,
            status: self.cleaned.status(status),
            sensor: sensors.names[&sensor],
            value: Some(value).filter(|value| !value.is_nan()),
        };
        current.get().map(name).into_iter().collect()
    }

    fn rollup(&self) -> Vec<Bin<'a>> {
        let Recipe { pipeline, narrow_bin, .. } = self.recipe;
        if !self.recipe.makes(Mistake::MeanOfMeans) {
            return self.bins(pipeline.bin);
        }
        let widen = |bin: Bin<'a>| Bin { start: floor(bin.start, pipeline.bin), ..bin };
        let narrow: Vec<_> = self.bins(*narrow_bin).into_iter().map(widen).collect();
        let merge = |parts: &[Bin<'a>]| Bin {
            count: parts.iter().map(|part| part.count).sum(),
            mean: parts.iter().map(|part| part.mean / parts.len() as f64).sum(),
            min: parts.iter().map(|part| part.min).fold(f64::INFINITY, f64::min),
            max: parts.iter().map(|part| part.max).fold(f64::NEG_INFINITY, f64::max),
            ..parts[0]
        };
        narrow.chunk_by(|a, b| (a.sensor, a.start) == (b.sensor, b.start)).map(merge).collect()
    }

    fn bins(&self, width: Span) -> Vec<Bin<'a>> {
        let (mut rollup, mut sensors) = (Rollup::default(), Sensors::default());
        let takes_copies = self.recipe.makes(Mistake::RollupBeforeDedup);
        let by_arrival = self.recipe.makes(Mistake::BinByArrival);
        for row in self.cleaned.telemetry().iter().filter(|row| takes_copies || self.keeps(row.row))
        {
            let timestamp = if by_arrival { row.arrival } else { row.timestamp };
            let reading = Reading { timestamp, ..self.reading(row, &mut sensors) };
            rollup.add(&reading, row.arrival, width);
        }
        let mut bins = Vec::new();
        for (sensor, series) in rollup.sensors(width) {
            let sensor = sensors.names[&sensor];
            bins.extend(series.map(|(start, stats)| {
                let (count, mean) = (stats.count, stats.mean());
                Bin { sensor, start, count, mean, min: stats.min, max: stats.max }
            }));
        }
        bins.sort_by_key(|bin| bin.sensor);
        bins
    }

    fn changes(&self) -> Vec<Change<'a>> {
        if let Some(slip) = self.recipe.slip {
            let dwell = self.cleaned.run_dwell(&self.dwell);
            return slip.changes(self.kept(), self.recipe, &dwell, self.cleaned);
        }
        let no_dwell = DeviceDwell::default();
        let mut starts = if self.recipe.makes(Mistake::ChangesPerBatch) {
            // A batch cannot tell how long its last status will last, so there is no dwell.
            let kept: Vec<_> = self.kept().collect();
            let batch = |row: &Telemetry| floor(row.arrival, self.recipe.batch);
            let batches = kept.chunk_by(|a, b| batch(a) == batch(b));
            batches.flat_map(|rows| self.settled(rows.iter().copied(), &no_dwell)).collect()
        } else if self.recipe.makes(Mistake::NoThirdPass) {
            let runs = self.settled(self.kept(), &no_dwell);
            let dwell = self.cleaned.run_dwell(&self.dwell);
            let lasts = |at: &usize| {
                let ((start, status), earlier) = (runs[*at], runs[..*at].iter().rev());
                let end = runs.get(at + 1).map_or(self.recipe.now, |(next, _)| *next);
                start + dwell.of_run(start, status, earlier.map(|(start, _)| *start)) <= end
            };
            (0..runs.len()).filter(lasts).map(|at| runs[at]).collect()
        } else {
            self.settled(self.kept(), &self.dwell)
        };
        starts.sort_by_key(|(start, _)| *start);
        let mut shown = "";
        let describe = |(changed_at, status)| {
            let status = self.cleaned.status(status);
            Change { changed_at, previous_status: std::mem::replace(&mut shown, status), status }
        };
        starts.into_iter().map(describe).collect()
    }

    /// The start and status of each result row that the engine's layer 3 finds in these rows.
    fn settled(
        &self,
        rows: impl Iterator<Item = &'a Telemetry>,
        dwell: &DeviceDwell,
    ) -> Vec<(FleetTime, Label)> {
        let (mut runs, mut starts) = (Runs::default(), Vec::new());
        rows.for_each(|row| runs.add(row.timestamp, row.status, row.arrival, |_| {}));
        let Recipe { now, window, .. } = *self.recipe;
        let dwell = self.cleaned.run_dwell(dwell);
        runs.changes_by(now, &dwell, window, |change| {
            starts.push((change.changed_at, change.status));
        });
        starts
    }
}

/// Labels for sensors, whose names outlive them.
#[derive(Default)]
struct Sensors<'a> {
    labels: Labels,
    names: BTreeMap<Label, &'a str>,
    last: Option<(&'a str, Label)>,
}

impl<'a> Sensors<'a> {
    fn label(&mut self, name: &'a str) -> Label {
        if let Some((_, label)) = self.last.filter(|(last, _)| *last == name) {
            return label;
        }
        let label = self.labels.label(name);
        self.names.insert(label, name);
        self.last = Some((name, label));
        label
    }
}
