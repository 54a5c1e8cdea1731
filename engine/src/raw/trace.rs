//! Reads the raw and the telemetry table. Neither stores a fate: a shard of its own decides them
//! again, for the devices that are asked for.

use std::collections::HashSet;
use std::mem;
use std::ops::Range;
use std::time::Instant;

use dwellbench_proto::{Batch, BatchBuilder, Fate, FleetTime, Pipeline, Row, TableRows};

use super::Snapshot;
use super::checkpoint::Reader;
use super::derive::Logged;
use super::format::{Checkpoint, HeldRow};
use crate::Error;
use crate::layers::{clean_kind, clean_status, round_value};
use crate::shard::paging::PAGE_BYTES;
use crate::shard::producers::{Admission, Producers};
use crate::shard::{Judged, Part, Shard, arrives_in, route};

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
pub(crate) struct Question {
    /// None means every device.
    pub devices: HashSet<String>,
    pub arrivals: Range<FleetTime>,
    /// Only the telemetry, cleaned.
    pub telemetry: bool,
}

impl Question {
    fn names(&self, device_id: &str) -> bool {
        self.devices.is_empty() || self.devices.contains(device_id)
    }

    fn answer(&self, batch: &Batch, judged: &[Judged], pages: &mut PageBuilder) {
        let judged = judged.iter().filter(|judged| arrives_in(&self.arrivals, judged.arrival));
        if !self.telemetry {
            return judged.for_each(|judged| pages.push(&judged.row_of(batch), judged.fate));
        }
        let kinds: Vec<_> = batch.kinds.dictionary().iter().map(|raw| clean_kind(raw)).collect();
        let statuses: Vec<_> =
            batch.statuses.dictionary().iter().map(|raw| clean_status(raw)).collect();
        for judged in judged.filter(|judged| matches!(judged.fate, Fate::Kept | Fate::Duplicate)) {
            let at = judged.row as usize;
            let row = Row {
                kind: &kinds[batch.kinds.code(at)],
                status: &statuses[batch.statuses.code(at)],
                value: Some(round_value(batch.value(at))),
                ..judged.row_of(batch)
            };
            pages.push(&row, judged.fate);
        }
    }
}

struct Tracer<'a> {
    question: &'a Question,
    producers: Producers,
    shard: Shard,
    pages: PageBuilder,
}

impl Tracer<'_> {
    fn restore(&mut self, mut checkpoint: Reader) -> Result<(), Error> {
        while let Some(device) = checkpoint.next_device()? {
            if self.question.names(&device.id) {
                self.shard.restore_intake(&device);
            }
        }
        for HeldRow { producer, row } in checkpoint.held {
            if self.question.names(&row.device_id) {
                self.shard.restore_held(producer, row);
            }
        }
        self.shard.restore_clocks(checkpoint.clocks);
        self.producers = checkpoint.producers;
        Ok(())
    }

    fn take(&mut self, Logged { envelope, mut batch, wall, ticked, devices }: Logged) {
        let ticks = ticked.map(|wall| self.producers.tick(wall).collect::<Vec<_>>());
        for admission in ticks.into_iter().flatten() {
            self.judge(&Batch::default(), admission);
        }
        if devices.is_some() {
            return;
        }
        let admitted = self.producers.admit(&envelope, &mut batch, wall);
        if let Some(admission) = admitted.ok().filter(|admission| !admission.repeat) {
            self.judge(&batch, admission);
        }
    }

    fn judge(&mut self, batch: &Batch, Admission { producer, clock, .. }: Admission) {
        let mut rows = route(batch, 1).swap_remove(0);
        if !self.question.devices.is_empty() {
            rows.retain(|routed| self.question.names(batch.device_ids.text(routed.row as usize)));
        }
        let part = Part { batch, rows: &rows, producer, clock, queued: Instant::now() };
        self.shard
            .trace(&part, |batch, judged| self.question.answer(batch, judged, &mut self.pages));
    }
}

impl Snapshot {
    /// Hands each page to `send`, and stops at its first error.
    pub fn trace(
        &self,
        question: &Question,
        mut send: impl FnMut(TableRows) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (pipeline, manifest) = (self.pipeline()?, &self.manifest);
        let is_earlier =
            |checkpoint: &&Checkpoint| checkpoint.latest_us < question.arrivals.start.0;
        let start = manifest.checkpoints.iter().rfind(is_earlier).copied().or(manifest.base());
        let mut segments = manifest.segments_after(start);
        // Rows that a failure holds back land with whichever batch ends their wait.
        if !pipeline.failures.iter().any(|failure| failure.transactional) {
            let until = FleetTime::MIN..question.arrivals.end;
            let last = segments.iter().rposition(|segment| {
                segment.earliest_us.is_some_and(|earliest| arrives_in(&until, FleetTime(earliest)))
            });
            segments = &segments[..last.map_or(0, |last| last + 1)];
        }
        let (shard, producers) =
            (Shard::new(Pipeline { equipment: None, ..pipeline }), Producers::default());
        let mut tracer = Tracer { question, producers, shard, pages: PageBuilder::default() };
        if let Some(checkpoint) = start {
            tracer.restore(Reader::open(&*self.medium, checkpoint)?)?;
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
