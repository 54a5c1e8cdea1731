//! Reads the raw and the telemetry table. Neither stores a fate: a shard of its own decides them
//! again, for the devices that are asked for.

use std::collections::HashSet;
use std::mem;
use std::ops::Range;
use std::time::Instant;

use dwellbench_proto::{Batch, BatchBuilder, ByPrefix, Fate, FleetTime, Pipeline, Row, TableRows};

use super::Snapshot;
use super::checkpoint::Reader;
use super::derive::Logged;
use super::format::{Checkpoint, HeldRow};
use crate::Error;
use crate::layers::{Label, Labels, Reading, RowRule, clean_kind, clean_status};
use crate::shard::paging::PAGE_BYTES;
use crate::shard::producers::{Admission, Producers};
use crate::shard::{ClassifiedRow, Part, Shard, arrives_in, route};

/// About what a row takes beside its texts.
const ROW_BYTES: usize = 40;

/// Cuts rows into pages.
#[derive(Default)]
pub(crate) struct PageBuilder {
    rows: BatchBuilder,
    fates: Vec<Fate>,
    bytes: usize,
    full: Vec<TableRows>,
}

impl PageBuilder {
    pub fn push(&mut self, row: &Row<'_>, fate: Fate) {
        let texts = [row.event_id, row.device_id, row.kind, row.status, row.sensor];
        self.bytes += ROW_BYTES + texts.iter().map(|text| text.len()).sum::<usize>();
        self.rows.push(row);
        self.fates.push(fate);
        if self.bytes >= PAGE_BYTES {
            self.end_page();
        }
    }

    fn end_page(&mut self) {
        let (batch, fates) = (self.rows.finish(), mem::take(&mut self.fates));
        self.full.push(TableRows { batch, fates, ..TableRows::default() });
        self.bytes = 0;
    }

    pub fn finish(mut self) -> Vec<TableRows> {
        if !self.fates.is_empty() {
            self.end_page();
        }
        self.full
    }
}

/// Which rows to read.
#[derive(Debug)]
pub(crate) struct RowFilter {
    /// If it is empty, every device is read.
    pub devices: HashSet<String>,
    pub arrivals: Range<FleetTime>,
    /// Whether only the telemetry is read, in its cleaned form.
    pub telemetry: bool,
}

impl RowFilter {
    fn names(&self, device_id: &str) -> bool {
        self.devices.is_empty() || self.devices.contains(device_id)
    }

    fn answer(
        &self,
        batch: &Batch,
        classified: &[ClassifiedRow],
        rules: &TelemetryRules,
        pages: &mut PageBuilder,
    ) {
        let classified =
            classified.iter().filter(|classified| arrives_in(&self.arrivals, classified.arrival));
        if !self.telemetry {
            return classified
                .for_each(|classified| pages.push(&classified.row_of(batch), classified.fate));
        }
        let kinds: Vec<_> = batch.kinds.dictionary().iter().map(|raw| clean_kind(raw)).collect();
        let statuses: Vec<_> =
            batch.statuses.dictionary().iter().map(|raw| clean_status(raw)).collect();
        for classified in
            classified.filter(|classified| matches!(classified.fate, Fate::Kept | Fate::Duplicate))
        {
            let at = classified.row as usize;
            let row = Row {
                kind: &kinds[batch.kinds.code(at)],
                status: &statuses[batch.statuses.code(at)],
                ..classified.row_of(batch)
            };
            pages.push(&rules.apply(row), classified.fate);
        }
    }
}

/// Gives a telemetry row the value and the status that the layers took it with.
struct TelemetryRules {
    labels: Labels,
    /// The flag says whether the rule replaces the status.
    rules: ByPrefix<(RowRule, bool)>,
}

impl TelemetryRules {
    fn new(pipeline: &Pipeline) -> Self {
        let mut labels = Labels::default();
        let rules = pipeline.row_rules();
        let rules = rules.map(|own| (RowRule::new(own, &mut labels), own.status_from.is_some()));
        Self { labels, rules }
    }

    fn apply<'a>(&'a self, row: Row<'a>) -> Row<'a> {
        let (rule, replaces_status) = self.rules.get(row.device_id);
        let (timestamp, value) = (FleetTime::MIN, row.value.unwrap_or(f64::NAN));
        let sent = Reading { timestamp, status: Label::NONE, sensor: Label::NONE, value };
        let Reading { status, value, .. } = rule.apply(sent, row.sensor);
        let status = if *replaces_status { self.labels.text(status) } else { row.status };
        Row { status, value: Some(value), ..row }
    }
}

struct Tracer<'a> {
    filter: &'a RowFilter,
    rules: TelemetryRules,
    producers: Producers,
    shard: Shard,
    pages: PageBuilder,
}

impl Tracer<'_> {
    fn restore(&mut self, mut checkpoint: Reader) -> Result<(), Error> {
        while let Some(device) = checkpoint.next_device()? {
            if self.filter.names(&device.id) {
                self.shard.restore_intake(&device);
            }
        }
        for HeldRow { producer, row } in checkpoint.held {
            if self.filter.names(&row.device_id) {
                self.shard.restore_held(producer, row);
            }
        }
        self.shard.restore_clocks(checkpoint.producers.clocks());
        self.producers = checkpoint.producers;
        Ok(())
    }

    fn take(&mut self, Logged { envelope, mut batch, wall, ticked, devices, resting }: Logged) {
        let ticks = ticked.map(|wall| self.producers.tick(wall).collect::<Vec<_>>());
        for admission in ticks.into_iter().flatten() {
            self.classify(&Batch::default(), admission);
        }
        if devices.is_some() || !resting.is_empty() {
            return;
        }
        let admitted = self.producers.admit(&envelope, &mut batch, wall);
        if let Some(admission) = admitted.ok().filter(|admission| !admission.repeat) {
            self.classify(&batch, admission);
        }
    }

    fn classify(&mut self, batch: &Batch, Admission { producer, clock, position, .. }: Admission) {
        let mut rows = route(batch, 1).swap_remove(0);
        if !self.filter.devices.is_empty() {
            rows.retain(|routed| self.filter.names(batch.device_ids.text(routed.row as usize)));
        }
        let part = Part { batch, rows: &rows, producer, clock, position, queued: Instant::now() };
        self.shard.trace(&part, |batch, classified| {
            self.filter.answer(batch, classified, &self.rules, &mut self.pages);
        });
    }
}

impl Snapshot {
    /// Hands each page to `send`, and stops at its first error.
    pub fn trace(
        &self,
        filter: &RowFilter,
        mut send: impl FnMut(TableRows) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (pipeline, manifest) = (self.pipeline()?, &self.manifest);
        let is_earlier = |checkpoint: &&Checkpoint| checkpoint.latest_us < filter.arrivals.start.0;
        let start = manifest.checkpoints.iter().rfind(is_earlier).copied().or(manifest.base());
        let mut segments = manifest.segments_after(start);
        // Rows that a failure holds back land with whichever batch ends their wait.
        if !pipeline.failures.iter().any(|failure| failure.transactional) {
            let until = FleetTime::MIN..filter.arrivals.end;
            let last = segments.iter().rposition(|segment| {
                segment.earliest_us.is_some_and(|earliest| arrives_in(&until, FleetTime(earliest)))
            });
            segments = &segments[..last.map_or(0, |last| last + 1)];
        }
        let rules = TelemetryRules::new(&pipeline);
        let (shard, producers) =
            (Shard::new(Pipeline { equipment: None, ..pipeline }), Producers::default());
        let mut tracer = Tracer { filter, rules, producers, shard, pages: PageBuilder::default() };
        if let Some(checkpoint) = start {
            tracer.restore(Reader::open(self, checkpoint)?)?;
        }
        for segment in segments {
            self.read(segment, |logged| {
                tracer.take(logged);
                tracer.pages.full.drain(..).try_for_each(&mut send)
            })?;
        }
        tracer.pages.finish().into_iter().try_for_each(send)
    }
}
