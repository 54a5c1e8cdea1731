//! Rows under an id that was used before: resends, and new readings after a reboot.

use std::collections::hash_map::Entry;

use dwellbench_files::is_copy;
use dwellbench_proto::{FleetTime, Span};
use rustc_hash::FxHashMap;

use super::Spreads;
use super::device::Timed;
use super::timing::Timing;

/// A row that arrived longer than this before an outage had its ack.
const UNACKED_WITHIN: Span = Span::from_mins(2);

/// Of one device's telemetry.
#[derive(Clone, Copy, Debug, Default)]
pub struct Copies {
    /// Rows that are no copy.
    pub originals: u64,
    pub count: u64,
    pub restamped: u64,
    /// Copies of what arrived just before an outage, which came after it.
    pub at_reconnect: u64,
    /// Originals that have a copy for any other reason.
    pub resent: u64,
    pub reused_ids: u64,
    /// The most times that one id was used again.
    pub reboots: u64,
}

/// When a copy arrived, and the rows before it.
#[derive(Debug)]
pub struct Resend {
    original: FleetTime,
    /// The copy before it, else the original.
    previous: FleetTime,
    arrival: FleetTime,
    is_first: bool,
}

/// A device's rows, told apart.
pub struct Repeated<'a> {
    /// In order of delivery, whatever their fate.
    pub originals: Vec<Timed<'a>>,
    pub copies: Copies,
    pub resends: Vec<Resend>,
}

/// The latest reading under an id.
struct Known {
    /// Its place among the originals.
    place: usize,
    last_copy: Option<FleetTime>,
    reuses: u64,
}

impl<'a> Repeated<'a> {
    pub fn among(rows: impl Iterator<Item = Timed<'a>>, has_ids: bool) -> Self {
        let (mut originals, mut resends) = (Vec::<Timed<'a>>::new(), Vec::new());
        let (mut known, mut copies) = (FxHashMap::<&str, Known>::default(), Copies::default());
        for row in rows {
            let (counted, place) = (u64::from(row.is_telemetry()), originals.len());
            match has_ids.then(|| known.entry(row.row.event_id)) {
                Some(Entry::Occupied(entry))
                    if is_copy(row.row, originals[entry.get().place].row) =>
                {
                    let known = entry.into_mut();
                    let (original, last) = (&originals[known.place], known.last_copy);
                    known.last_copy = Some(row.arrival);
                    copies.count += counted;
                    copies.restamped += counted * u64::from(row.timestamp != original.timestamp);
                    resends.extend(row.is_telemetry().then(|| Resend {
                        original: original.arrival,
                        previous: last.unwrap_or(original.arrival),
                        arrival: row.arrival,
                        is_first: last.is_none(),
                    }));
                    continue;
                }
                Some(Entry::Occupied(mut entry)) => {
                    let reuses = entry.get().reuses + 1;
                    entry.insert(Known { place, last_copy: None, reuses });
                    copies.reused_ids += counted;
                    copies.reboots = copies.reboots.max(reuses);
                }
                Some(Entry::Vacant(entry)) => {
                    entry.insert(Known { place, last_copy: None, reuses: 0 });
                }
                None => {}
            }
            copies.originals += counted;
            originals.push(row);
        }
        Self { originals, copies, resends }
    }
}

impl Copies {
    /// Puts each resend down to a reconnect or to a lost ack.
    pub fn explained(
        mut self,
        resends: &[Resend],
        timing: Option<&Timing>,
        spreads: &mut Spreads,
    ) -> Self {
        let outages = timing.map_or(&[][..], |timing| &timing.outages);
        for resend in resends {
            spreads.copy_gaps.record(resend.arrival.since(resend.original));
            let next = outages.partition_point(|outage| outage.end <= resend.original);
            // A resend leaves at the reconnect, and may be a little quicker than the backlog.
            let at_reconnect = outages.get(next).is_some_and(|outage| {
                outage.start.since(resend.original) <= UNACKED_WITHIN
                    && outage.end.since(resend.arrival) < super::LATE
            });
            if at_reconnect {
                self.at_reconnect += 1;
            } else {
                self.resent += u64::from(resend.is_first);
                spreads.resend_waits.record(resend.arrival.since(resend.previous));
            }
        }
        self
    }
}
