//! Which rows a pipeline that takes liberties must keep, and which it may.

use dwellbench_proto::{Fate, FleetTime, Span};
use rustc_hash::FxHashMap;

use super::{CleanRow, DeviceModel, elapsed, length};
use crate::{Liberties, Liberty};

/// What one liberty, with those before it, leaves open about a device.
#[derive(Debug)]
pub(crate) struct Permitted<'a> {
    pub liberty: Liberty,
    pub ties: bool,
    pub open_end: bool,
    /// In reading order.
    pub rows: Vec<Candidate<'a>>,
}

/// A row that can be among the kept.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate<'a> {
    pub row: CleanRow<'a>,
    /// No liberty drops it.
    pub certain: bool,
}

impl<'a> Permitted<'a> {
    /// The rows stamped from `first` to `last`.
    pub fn stamped(&self, first: FleetTime, last: FleetTime) -> &[Candidate<'a>] {
        let later = &self.rows[self.rows.partition_point(|it| it.row.timestamp < first)..];
        &later[..later.partition_point(|it| it.row.timestamp <= last)]
    }
}

impl<'a> DeviceModel<'a> {
    /// The most by which a telemetry row is stamped ahead of its arrival.
    pub fn lead(&self) -> Span {
        let telemetry = self.rows().iter().filter(|row| row.routed.is_none());
        telemetry.map(|row| row.timestamp.since(row.arrival)).max().unwrap_or(Span::ZERO)
    }

    /// Has comparisons count what these liberties explain apart from faults. A watermark follows
    /// the fastest clock of all, so it takes the greatest [`lead`](Self::lead) in the fleet.
    #[must_use]
    pub fn allowing(self, liberties: Liberties, fleet_lead: Span) -> Self {
        if liberties == Liberties::default() {
            return self;
        }
        let doubts = self.doubts(liberties, fleet_lead);
        let permitted = |liberty| {
            let mut rows = Vec::new();
            for ((&row, fate), doubt) in self.rows().iter().zip(&self.fates).zip(&doubts) {
                let certain = doubt.is_none_or(|doubt| doubt > liberty);
                if *fate == Fate::Kept || !certain {
                    rows.push(Candidate { row, certain });
                }
            }
            rows.sort_by_key(|it| it.row.timestamp);
            let open_end = liberties.open_end && liberty >= Liberty::OpenEnd;
            Permitted { liberty, ties: liberties.ties, open_end, rows }
        };
        let permitted = liberties.taken().map(permitted).collect();
        Self { permitted, allowed: (liberties, fleet_lead), ..self }
    }

    /// Whether some clock is so far ahead that the watermark may drop even punctual rows.
    pub(crate) fn outruns_watermark(&self) -> bool {
        let (liberties, fleet_lead) = self.allowed;
        liberties.watermark.is_some_and(|watermark| fleet_lead > watermark)
    }

    /// For each liberty that is taken, in order.
    pub(crate) fn permitted(&self) -> &[Permitted<'a>] {
        &self.permitted
    }

    /// For each row, the first liberty that leaves open whether it is kept.
    fn doubts(&self, liberties: Liberties, fleet_lead: Span) -> Vec<Option<Liberty>> {
        let Liberties { lookback_edge, longer_lookback, any_copy, watermark, .. } = liberties;
        let is_behind = |timestamp, arrival: FleetTime| {
            watermark.is_some_and(|by| elapsed(timestamp, arrival + fleet_lead) > length(by))
        };
        let first = |a: Option<Liberty>, b| a.into_iter().chain(b).min();
        let content = |row: &CleanRow<'a>| (row.timestamp, row.status, row.sensor, row.value);
        let rows = self.rows();
        let mut doubts = vec![None; rows.len()];
        let key = self.cleaned.rules.dedup_key;
        // By key: the copy that the rules kept last, and the doubt that hangs over later ones.
        let mut ids = FxHashMap::<_, (usize, Option<Liberty>)>::default();
        for (place, row) in rows.iter().enumerate().filter(|(_, row)| row.routed.is_none()) {
            let mut doubt = is_behind(row.timestamp, row.arrival).then_some(Liberty::Watermark);
            let mut kept = place;
            if let Some(&(earlier, inherited)) = ids.get(&row.key(key)) {
                let gap = elapsed(rows[earlier].arrival, row.arrival);
                let from_edge = (length(self.pipeline.lookback) - gap).abs();
                let at_edge = lookback_edge.is_some_and(|reach| from_edge <= length(reach));
                doubt = first(first(doubt, inherited), at_edge.then_some(Liberty::LookbackEdge));
                if longer_lookback && gap > length(self.pipeline.lookback) {
                    doubt = first(doubt, Some(Liberty::LongerLookback));
                }
                if self.fates[place] == Fate::Duplicate {
                    kept = earlier;
                    if is_behind(rows[kept].timestamp, row.arrival) {
                        doubt = first(doubt, Some(Liberty::Watermark));
                    }
                    if any_copy && content(&rows[kept]) != content(row) {
                        doubt = first(doubt, Some(Liberty::AnyCopy));
                        doubts[kept] = first(doubts[kept], Some(Liberty::AnyCopy));
                    }
                }
            }
            doubts[place] = doubt;
            ids.insert(row.key(key), (kept, doubt));
        }
        doubts
    }
}
