//! The side tables: the rows that layer 1 routes away from the telemetry, as they were sent.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use dwellbench_proto::{Batch, Fate, FleetTime, Pipeline, Row, Span, table};
use prost::Message;

use super::{Shard, Slot};
use crate::layers::clean_kind;
use crate::layers::saved::{self, Filed};

/// A row of the batch in hand, and what became of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Judged {
    pub row: u32,
    pub slot: Slot,
    pub arrival: FleetTime,
    pub fate: Fate,
}

impl Judged {
    /// The row, with the arrival that the layers saw.
    pub fn row_of<'a>(&self, batch: &'a Batch) -> Row<'a> {
        Row { arrival: Some(self.arrival), ..batch.row(self.row as usize) }
    }
}

/// A [`Filed`] row's arrival and its encoding, which takes a third of the memory.
type Stored = (FleetTime, Box<[u8]>);

#[derive(Debug)]
struct Table {
    name: String,
    retention: Span,
    /// Most devices have no rows here, and take no room.
    devices: HashMap<Slot, VecDeque<Stored>>,
}

impl Table {
    fn push(&mut self, slot: Slot, filed: &Filed) {
        let arrival = filed.row.arrival_us.map_or(FleetTime::MIN, FleetTime);
        self.devices.entry(slot).or_default().push_back((arrival, filed.encode_to_vec().into()));
    }

    fn rows(
        &self,
        slot: Slot,
        arrivals: impl Fn(FleetTime) -> bool,
    ) -> impl Iterator<Item = Filed> {
        let stored = self.devices.get(&slot).into_iter().flatten();
        stored
            .filter(move |(arrival, _)| arrivals(*arrival))
            .map(|(_, bytes)| Filed::decode(&**bytes).expect("it was encoded here"))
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
    /// Kept apart from the other counts, which fill a cache line.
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

    /// The place of the table that keeps a row which is not telemetry.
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

    /// The least retention of any table that has rows.
    pub fn shortest_retention(&self) -> Span {
        let in_use = self.all.iter().filter(|table| !table.devices.is_empty());
        in_use.map(|table| table.retention).min().unwrap_or(Span::UNLIMITED)
    }

    pub fn expire(&mut self, slot: Slot, now: FleetTime) {
        self.all.iter_mut().for_each(|table| table.expire(slot, now));
    }

    /// How many rows the tables hold, and in how many bytes.
    pub fn size(&self) -> (u64, usize) {
        let rows = self.all.iter().flat_map(|table| table.devices.values().flatten());
        rows.fold((0, 0), |(rows, bytes), (_, row)| {
            (rows + 1, bytes + size_of::<Stored>() + row.len())
        })
    }

    pub fn save(&self, slot: Slot) -> Vec<saved::Table> {
        let in_use = self.all.iter().filter(|table| table.devices.contains_key(&slot));
        let save = |table: &Table| saved::Table {
            name: table.name.clone(),
            rows: table.rows(slot, |_| true).collect(),
        };
        in_use.map(save).collect()
    }

    /// A table that a replay has taken out of the pipeline goes with its rows.
    pub fn restore(&mut self, slot: Slot, tables: &[saved::Table]) {
        for saved in tables {
            if let Some(place) = self.place(&saved.name) {
                saved.rows.iter().for_each(|filed| self.all[place].push(slot, filed));
            }
        }
    }
}

impl Shard {
    /// Counts the rows that cleaning has set aside, and puts them in their tables.
    #[inline(never)]
    pub(super) fn file(&mut self, batch: &Batch) {
        for judged @ &Judged { row, slot, arrival, fate } in &self.aside {
            match self.devices.tallies[slot as usize].counts.get_mut(fate as usize) {
                Some(count) => *count += 1,
                None => *self.tables.policy_failed.entry(slot).or_default() += 1,
            }
            if let Some(place) = self.tables.route(fate, batch.kinds.text(row as usize)) {
                let table = &mut self.tables.all[place];
                table.push(slot, &Filed { row: judged.row_of(batch).into(), fate: fate.to_wire() });
                table.expire(slot, arrival);
            }
        }
    }

    /// A device's rows in a side table.
    pub fn filed(
        &self,
        slot: Slot,
        name: &str,
        arrivals: &Range<FleetTime>,
        rows: &mut Vec<Filed>,
    ) {
        if let Some(place) = self.tables.place(name) {
            rows.extend(self.tables.all[place].rows(slot, |arrival| arrives_in(arrivals, arrival)));
        }
    }
}

/// A range that ends with time itself has no end.
pub(crate) fn arrives_in(range: &Range<FleetTime>, arrival: FleetTime) -> bool {
    range.start <= arrival && (arrival < range.end || range.end == FleetTime::MAX)
}
