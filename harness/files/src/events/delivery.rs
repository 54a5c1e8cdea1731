//! Rows in the order in which they reached the pipeline.

use dwellbench_proto::{Batch, BatchBuilder, FleetTime, Row, Span};

use super::{EventFiles, Notes};
use crate::FileError;

/// Of the batches that are put together after sorting.
const BATCH_ROWS: usize = 4096;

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
    /// last, at `now`. Only those are held in memory, unless the files need sorting.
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
        let mut all = Vec::new();
        let notes = self.read(|batch| {
            all.push(batch);
            Ok::<_, E>(true)
        })?;
        let mut queue = Queue { now, ..Queue::default() };
        for batch in by_arrival(&all) {
            queue.offer(&batch, &mut receive)?;
        }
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

fn by_arrival(all: &[Batch]) -> impl Iterator<Item = Batch> {
    let places = (0_u32..).zip(all).flat_map(|(index, batch)| {
        (0_u32..).zip(0..batch.len()).map(move |(place, row)| (batch.arrival(row), index, place))
    });
    let mut order: Vec<_> =
        places.map(|(at, index, row)| (at.unwrap_or(FleetTime::MAX), index, row)).collect();
    order.sort_unstable();
    let mut rows = order.into_iter().map(|(_, index, row)| all[index as usize].row(row as usize));
    let mut builder = BatchBuilder::default();
    std::iter::from_fn(move || {
        while builder.len() < BATCH_ROWS && !builder.is_full() {
            let Some(row) = rows.next() else { break };
            builder.push(&row);
        }
        (!builder.is_empty()).then(|| builder.finish())
    })
}

/// Lets rows through while their arrivals rise.
#[derive(Default)]
struct Queue {
    now: Option<FleetTime>,
    latest_arrival: Option<FleetTime>,
    /// Rows without an arrival, which wait until `now` is known.
    waiting: Vec<Batch>,
    after_now: u64,
}

impl Queue {
    /// Says whether the rows are still in order.
    fn offer<E>(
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
            self.waiting.push(part(batch, unstamped, |row| row.arrival.is_none()));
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
        let timestamps = || {
            self.waiting
                .iter()
                .flat_map(|batch| (0..batch.len()).filter_map(|row| batch.timestamp(row)))
        };
        let now =
            self.now.or(self.latest_arrival).or_else(|| timestamps().max()).unwrap_or_default();
        let has_arrivals = self.latest_arrival.is_some() || self.after_now > 0;
        let unstamped = timestamps().count();
        if has_arrivals && unstamped > 0 {
            let doubt = format!("rows without an arrival, which arrive last, at now: {unstamped}");
            notes.doubts.push(doubt);
        }
        if self.now.is_none() && now > FleetTime(0) && now < FleetTime(0) + Span::from_hours(24) {
            notes.doubts.push(format!(
                "the times end at {now}. A number counts seconds since 1970; if these are a \
                 spreadsheet's day numbers, format them as dates and save again"
            ));
        }
        for mut batch in self.waiting {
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
