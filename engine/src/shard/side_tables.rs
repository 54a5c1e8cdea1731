//! The side tables: the rows that layer 1 routes away from the telemetry, as they were sent.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use dwellbench_proto::{Batch, Fate, FleetTime, Layer, Pipeline, Row, Span, table};
use prost::Message;

use super::state::{Expiring, LayerState, Restoring, Saving, Size};
use super::{Shard, Slot};
use crate::layers::clean_kind;
use crate::layers::saved::{self, SideRow};

/// A row of the current batch, and what became of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClassifiedRow {
    pub row: u32,
    pub slot: Slot,
    pub arrival: FleetTime,
    pub fate: Fate,
}

impl ClassifiedRow {
    /// The row, with the arrival that the layers saw.
    pub fn row_of<'a>(&self, batch: &'a Batch) -> Row<'a> {
        Row { arrival: Some(self.arrival), ..batch.row(self.row as usize) }
    }
}

/// A [`SideRow`] row's arrival and its encoding, which takes a third of the memory.
type Stored = (FleetTime, Box<[u8]>);

#[derive(Debug)]
struct Table {
    name: String,
    retention: Span,
    /// Most devices have no rows here, and take no room.
    devices: HashMap<Slot, VecDeque<Stored>>,
}

impl Table {
    fn push(&mut self, slot: Slot, side_row: &SideRow) {
        let arrival = side_row.row.arrival_us.map_or(FleetTime::MIN, FleetTime);
        self.devices.entry(slot).or_default().push_back((arrival, side_row.encode_to_vec().into()));
    }

    fn rows(
        &self,
        slot: Slot,
        arrivals: impl Fn(FleetTime) -> bool,
    ) -> impl Iterator<Item = SideRow> {
        let stored = self.devices.get(&slot).into_iter().flatten();
        stored
            .filter(move |(arrival, _)| arrivals(*arrival))
            .map(|(_, bytes)| SideRow::decode(&**bytes).expect("it was encoded here"))
    }

    fn expire(&mut self, slot: Slot, now: FleetTime) {
        let Some(rows) = self.devices.get_mut(&slot) else { return };
        while rows.pop_front_if(|(arrival, _)| now.since(*arrival) > self.retention).is_some() {}
        if rows.is_empty() {
            self.devices.remove(&slot);
        }
    }
}

#[derive(Debug)]
pub(super) struct Tables {
    /// Ordered by name.
    all: Vec<Table>,
    /// From a clean kind to the name of its table.
    routes: HashMap<String, String>,
    /// These are kept apart from the other counts, which fill a cache line.
    pub policy_failed: HashMap<Slot, u64>,
}

impl Tables {
    pub fn new(pipeline: &Pipeline) -> Self {
        let table = |name: &str| Table {
            name: name.to_owned(),
            retention: pipeline.table_retention(name),
            devices: HashMap::new(),
        };
        let routes = pipeline.tables.iter().flat_map(|(name, table)| {
            table.kinds.iter().map(move |kind| (clean_kind(kind), name.clone()))
        });
        Self {
            all: pipeline.side_tables().into_iter().map(table).collect(),
            routes: routes.collect(),
            policy_failed: HashMap::new(),
        }
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.all.binary_search_by(|table| table.name.as_str().cmp(name)).ok()
    }

    /// Returns the place of the table that keeps a row which is not telemetry.
    fn route(&self, fate: Fate, kind: &str) -> Option<usize> {
        let named = || {
            let any = !self.routes.is_empty();
            any.then(|| self.routes.get(&clean_kind(kind)))?.map(String::as_str)
        };
        let name = match fate {
            Fate::Malformed => table::ERRORS,
            Fate::Quarantined => table::QUARANTINE,
            Fate::Ignored => named()?,
            Fate::Alarm => named().unwrap_or(table::ALARMS),
            Fate::Unrecognised => named().unwrap_or(table::ERRORS),
            Fate::Duplicate | Fate::Kept | Fate::PolicyFailed => return None,
        };
        self.place(name).filter(|place| self.all[*place].retention > Span::ZERO)
    }
}

impl LayerState for Tables {
    fn layer(&self) -> Layer {
        Layer::Tables
    }

    fn save(&self, slot: Slot, saving: &mut Saving<'_>) {
        for table in self.all.iter().filter(|table| table.devices.contains_key(&slot)) {
            let (name, rows) = (table.name.clone(), table.rows(slot, |_| true).collect());
            saving.device.tables.push(saved::Table { name, rows });
        }
    }

    /// If a replay has taken a table out of the pipeline, its rows are dropped.
    fn restore(&mut self, slot: Slot, restoring: &Restoring<'_>) {
        for saved in &restoring.device.tables {
            if let Some(place) = self.place(&saved.name) {
                saved.rows.iter().for_each(|row| self.all[place].push(slot, row));
            }
        }
    }

    fn lifetime(&self, _: &Pipeline) -> Span {
        let in_use = self.all.iter().filter(|table| !table.devices.is_empty());
        in_use.map(|table| table.retention).min().unwrap_or(Span::UNLIMITED)
    }

    fn expire(&mut self, slot: Slot, expiring: &mut Expiring<'_>) {
        self.all.iter_mut().for_each(|table| table.expire(slot, expiring.now));
    }

    fn size(&self, _: &Pipeline) -> Size {
        let rows = self.all.iter().flat_map(|table| table.devices.values().flatten());
        Size::sum(rows, |(_, row)| (1, size_of::<Stored>() + row.len()))
    }
}

impl Shard {
    /// Counts the rows that cleaning has set aside, and puts them in their tables.
    #[inline(never)]
    pub(super) fn file(&mut self, batch: &Batch) {
        for classified @ &ClassifiedRow { row, slot, arrival, fate } in &self.aside {
            match self.devices.other_fates[slot as usize].get_mut(fate as usize) {
                Some(count) => *count += 1,
                None => *self.tables.policy_failed.entry(slot).or_default() += 1,
            }
            if let Some(place) = self.tables.route(fate, batch.kinds.text(row as usize)) {
                let table = &mut self.tables.all[place];
                table.push(
                    slot,
                    &SideRow { row: classified.row_of(batch).into(), fate: fate.to_wire() },
                );
                table.expire(slot, arrival);
            }
        }
    }

    /// Adds a device's rows in a side table to `rows`.
    pub fn side_rows(
        &self,
        slot: Slot,
        name: &str,
        arrivals: &Range<FleetTime>,
        rows: &mut Vec<SideRow>,
    ) {
        if let Some(place) = self.tables.place(name) {
            rows.extend(self.tables.all[place].rows(slot, |arrival| arrives_in(arrivals, arrival)));
        }
    }
}

/// Says whether `range` has the arrival. One that ends at [`FleetTime::MAX`] includes that too.
pub(crate) fn arrives_in(range: &Range<FleetTime>, arrival: FleetTime) -> bool {
    range.start <= arrival && (arrival < range.end || range.end == FleetTime::MAX)
}
