//! Rows in the order in which they reached the pipeline.

use dwellbench_proto::{Batch, BatchBuilder, FleetTime, Row};

use super::{EventFiles, Notes};
use crate::{BatchStore, FileError, RowSorter};

/// One step of [`EventFiles::deliver`].
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every step is the large one")]
pub enum Delivery {
    /// The next rows. Each has an arrival, and none is before an earlier row's.
    Rows(Batch),
    /// The files turned out not to be in order of arrival: forget the rows so far. This comes at
    /// most once.
    StartOver,
}

/// What is known once every row is delivered.
#[derive(Clone, Debug)]
pub struct Delivered {
    /// As given; else the greatest arrival, else the greatest timestamp.
    pub now: FleetTime,
    /// Whether any row had an arrival of its own.
    pub has_arrivals: bool,
    /// Whether the rows had to be sorted.
    pub sorted: bool,
    /// Rows that arrive after the given `now`, and were not delivered.
    pub after_now: u64,
    /// How the files were understood, and what was wrong with them.
    pub notes: Notes,
}

impl EventFiles {
    /// Delivers the rows in order of arrival, ties in file order. Rows without an arrival come
    /// last, at `now`. Those, and rows that need sorting, wait in a temporary file if they are many.
    pub fn deliver<E: From<FileError>>(
        &self,
        now: Option<FleetTime>,
        mut receive: impl FnMut(Delivery) -> Result<(), E>,
    ) -> Result<Delivered, E> {
        let mut queue = Queue { now, ..Queue::default() };
        if let Some(notes) = self.read(|batch| queue.offer(&batch, &mut receive))? {
            return queue.finish(notes, false, &mut receive);
        }
        receive(Delivery::StartOver)?;
        let mut sorter = RowSorter::default();
        let notes = self.read(|batch| {
            let key = |row: &Row<'_>| row.arrival.unwrap_or(FleetTime::MAX).0;
            batch.rows().try_for_each(|row| sorter.push(key(&row), &row))?;
            Ok::<_, E>(true)
        })?;
        queue = Queue { now, ..Queue::default() };
        sorter.into_batches(|batch| queue.offer(&batch, &mut receive).map(drop))?;
        queue.finish(notes.unwrap_or_default(), true, &mut receive)
    }

    /// All that [`deliver`](Self::deliver) would, in memory.
    pub fn collect(&self, now: Option<FleetTime>) -> Result<(Vec<Batch>, Delivered), FileError> {
        let mut batches = Vec::new();
        let delivered = self.deliver(now, |step| {
            match step {
                Delivery::Rows(batch) => batches.push(batch),
                Delivery::StartOver => batches.clear(),
            }
            Ok::<_, FileError>(())
        })?;
        Ok((batches, delivered))
    }
}

/// Lets rows through while their arrivals rise.
#[derive(Default)]
struct Queue {
    now: Option<FleetTime>,
    latest_arrival: Option<FleetTime>,
    /// Rows without an arrival, which wait until `now` is known.
    waiting: BatchStore,
    /// How many of those have a timestamp, and the greatest.
    waiting_rows: usize,
    latest_timestamp: Option<FleetTime>,
    after_now: u64,
}

impl Queue {
    /// Says whether the rows are still in order.
    fn offer<E: From<FileError>>(
        &mut self,
        batch: &Batch,
        receive: &mut impl FnMut(Delivery) -> Result<(), E>,
    ) -> Result<bool, E> {
        let now = self.now.unwrap_or(FleetTime::MAX);
        let (mut due, mut unstamped) = (0, 0);
        for row in 0..batch.len() {
            match batch.arrival(row) {
                None => unstamped += 1,
                Some(arrival) if arrival > now => self.after_now += 1,
                arrival if arrival < self.latest_arrival => return Ok(false),
                arrival => (self.latest_arrival, due) = (arrival, due + 1),
            }
        }
        if unstamped > 0 {
            let waiting = part(batch, unstamped, |row| row.arrival.is_none());
            let timestamps = (0..waiting.len()).filter_map(|row| waiting.timestamp(row));
            self.waiting_rows += timestamps.clone().count();
            self.latest_timestamp = self.latest_timestamp.max(timestamps.max());
            self.waiting.push(waiting)?;
        }
        if due > 0 {
            let is_due = |row: &Row<'_>| row.arrival.is_some_and(|at| at <= now);
            receive(Delivery::Rows(part(batch, due, is_due)))?;
        }
        Ok(true)
    }

    fn finish<E>(
        self,
        mut notes: Notes,
        sorted: bool,
        receive: &mut impl FnMut(Delivery) -> Result<(), E>,
    ) -> Result<Delivered, E> {
        let now = self.now.or(self.latest_arrival).or(self.latest_timestamp).unwrap_or_default();
        let has_arrivals = self.latest_arrival.is_some() || self.after_now > 0;
        let unstamped = self.waiting_rows;
        if has_arrivals && unstamped > 0 {
            let doubt = format!("rows without an arrival, which arrive last, at now: {unstamped}");
            notes.doubts.push(doubt);
        }
        for mut batch in self.waiting.batches() {
            batch.stamp(now);
            receive(Delivery::Rows(batch))?;
        }
        Ok(Delivered { now, has_arrivals, sorted, after_now: self.after_now, notes })
    }
}

/// The `count` rows that are wanted. Mostly that is all, and the columns are shared.
fn part(batch: &Batch, count: usize, wanted: impl Fn(&Row<'_>) -> bool) -> Batch {
    if count == batch.len() {
        return batch.clone();
    }
    let mut builder = BatchBuilder::default();
    batch.rows().filter(wanted).for_each(|row| builder.push(&row));
    builder.finish()
}
