//! Injected failures of the policy that cleans and routes.
//!
//! The rows of a transactional one wait here, ahead of every layer, until its stretch ends.

use std::collections::{BTreeSet, HashMap};

use dwellbench_proto::{BatchBuilder, Failure, FleetTime, Row, Span, pb};

use super::producers::{Clock, ProducerId};
use super::{Part, Shard, route};

/// The failure in whose stretch a row arrives.
#[inline]
pub(super) fn failure_at(failures: &[Failure], arrival: FleetTime) -> Option<&Failure> {
    let next = failures.partition_point(|failure| failure.to <= arrival);
    failures.get(next).filter(|failure| failure.from <= arrival)
}

/// The key of the rows that wait together: their device, or their producer if they have no device.
type Owner = (String, Option<ProducerId>);

fn owner(device_id: &str, producer: ProducerId) -> Owner {
    (device_id.to_owned(), device_id.is_empty().then_some(producer))
}

#[derive(Debug)]
struct Waiting {
    producer: ProducerId,
    until: FleetTime,
    rows: Vec<pb::Row>,
}

#[derive(Debug, Default)]
pub(super) struct HeldRows {
    owners: HashMap<Owner, Waiting>,
    due: BTreeSet<(ProducerId, FleetTime, Owner)>,
}

impl HeldRows {
    /// Takes a row that has the arrival at which it comes again.
    pub fn push(&mut self, producer: ProducerId, row: pb::Row) {
        let (owner, until) = (owner(&row.device_id, producer), FleetTime(row.arrival_us()));
        let mut rows = self.release(&owner);
        rows.push(row);
        self.due.insert((producer, until, owner.clone()));
        self.owners.insert(owner, Waiting { producer, until, rows });
    }

    fn release(&mut self, owner: &Owner) -> Vec<pb::Row> {
        let Some((owner, waiting)) = self.owners.remove_entry(owner) else { return Vec::new() };
        self.due.remove(&(waiting.producer, waiting.until, owner));
        waiting.rows
    }

    fn first_due(&self, producer: ProducerId, clock: FleetTime) -> Option<Owner> {
        let (of, until, owner) =
            self.due.range((producer, FleetTime::MIN, Owner::default())..).next()?;
        (*of == producer && *until <= clock).then(|| owner.clone())
    }

    /// The rows of one device that wait, with their producer.
    pub fn rows_of(&self, device_id: &str) -> impl Iterator<Item = (ProducerId, &pb::Row)> {
        let waiting = self.owners.get(&(device_id.to_owned(), None)).into_iter();
        waiting.flat_map(|waiting| waiting.rows.iter().map(|row| (waiting.producer, row)))
    }

    /// Every row that waits, with its producer.
    pub fn rows(&self) -> impl Iterator<Item = (ProducerId, &pb::Row)> {
        let waiting = self.due.iter().map(|(.., owner)| &self.owners[owner]);
        waiting.flat_map(|waiting| waiting.rows.iter().map(|row| (waiting.producer, row)))
    }
}

impl Shard {
    /// Takes a part of a batch through every layer.
    pub fn receive(&mut self, part: &Part<'_>) {
        self.hold_back(part, &mut Self::ingest);
    }

    /// Hands `land` the part, less the rows that must wait and with those whose time has come.
    pub(super) fn hold_back(
        &mut self,
        part: &Part<'_>,
        land: &mut impl FnMut(&mut Self, &Part<'_>),
    ) {
        if !self.must_hold_or_release(part) {
            return land(self, part);
        }
        let (mut builder, mut batches) = (BatchBuilder::default(), Vec::new());
        self.hold_or_release(part, |row| {
            if builder.is_full() {
                batches.push(builder.finish());
            }
            builder.push(row);
        });
        // The clock moves only with the last of the rows.
        let earlier = Clock { time: self.clocks.of(part.producer), ..part.clock };
        let batches = batches.into_iter().map(|batch| (batch, earlier));
        for (batch, clock) in batches.chain([(builder.finish(), part.clock)]) {
            land(self, &Part { batch: &batch, rows: &route(&batch, 1)[0], clock, ..*part });
        }
    }

    /// The arrival of a row, raised past what its producer has promised.
    pub(super) fn own_arrival(&self, part: &Part<'_>, row: usize) -> FleetTime {
        let earliest = self.clocks.of(part.producer) + Span::from_micros(1);
        part.batch.arrival(row).unwrap_or(FleetTime::MIN).max(earliest)
    }

    fn stretch_end(&self, arrival: FleetTime) -> Option<FleetTime> {
        let failure = failure_at(&self.pipeline.failures, arrival)?;
        failure.transactional.then_some(failure.to)
    }

    fn must_hold_or_release(&self, part: &Part<'_>) -> bool {
        let mut arrivals =
            part.rows.iter().map(|routed| self.own_arrival(part, routed.row as usize));
        self.pipeline.failures.iter().any(|failure| failure.transactional)
            && (!self.held.owners.is_empty() || arrivals.any(|at| self.stretch_end(at).is_some()))
    }

    fn hold_or_release(&mut self, part: &Part<'_>, mut pass: impl FnMut(&Row<'_>)) {
        let mut latest = HashMap::new();
        for routed in part.rows {
            let row = part.batch.row(routed.row as usize);
            let owner = owner(row.device_id, part.producer);
            let waits_until = self.held.owners.get(&owner).map(|waiting| waiting.until);
            let mut arrival = self.own_arrival(part, routed.row as usize);
            if !row.device_id.is_empty() {
                // An arrival never runs backwards, so one may be raised into a stretch or past it.
                let latest = latest.entry(row.device_id).or_insert_with(|| {
                    let slot = self.find(routed.hash, row.device_id);
                    let landed = slot.map(|slot| self.devices.intake[slot as usize].latest_arrival);
                    let held = waits_until.map(|until| until - Span::from_micros(1));
                    landed.max(held).unwrap_or(FleetTime::MIN)
                });
                arrival = arrival.max(*latest);
                *latest = arrival;
            }
            if waits_until.is_some_and(|until| until <= arrival) {
                self.held.release(&owner).iter().for_each(|row| pass(&row.into()));
            }
            match self.stretch_end(arrival) {
                Some(end) => {
                    self.held.push(part.producer, Row { arrival: Some(end), ..row }.into());
                }
                None => pass(&row),
            }
        }
        while let Some(owner) = self.held.first_due(part.producer, part.clock.time) {
            self.held.release(&owner).iter().for_each(|row| pass(&row.into()));
        }
    }
}
