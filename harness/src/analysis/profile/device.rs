//! All that one device's rows show.

use std::ops::Range;

use dwellbench_checker::DeviceModel;
use dwellbench_proto::{Counts, Fate, FleetTime, Row, Span};

use super::copies::{Copies, Repeated};
use super::readings::Readings;
use super::timing::Timing;
use super::{Setting, Spreads};

/// At which changes are counted.
pub const DWELLS: [Span; 8] = [
    Span::ZERO,
    Span::from_secs(5),
    Span::from_secs(15),
    Span::from_secs(30),
    Span::from_mins(1),
    Span::from_mins(2),
    Span::from_mins(5),
    Span::from_mins(10),
];
/// No buffer holds a row this long, and no time zone is this far ahead.
const BROKEN_BEHIND: Span = Span::from_hours(365 * 24);
const BROKEN_AHEAD: Span = Span::from_hours(24);

#[derive(Debug)]
pub struct Device {
    pub id: String,
    pub counts: Counts,
    /// Only a simulated device is known to have sent rows without its id.
    pub nameless_rows: u64,
    /// Malformed rows that have a timestamp, and so lack an event id.
    pub without_event_id: u64,
    /// Kept rows that have a status.
    pub with_status: u64,
    pub transitions: u64,
    /// For each of [`DWELLS`].
    pub changes: [u64; DWELLS.len()],
    /// By [`Remark`], less copies.
    pub remarks: [u64; 4],
    pub copies: Copies,
    pub readings: Readings,
    /// None without arrivals, or without a row that has a sound timestamp.
    pub timing: Option<Timing>,
    pub broken_clock: Vec<BrokenSpell>,
}

/// A row that is no reading.
#[derive(Clone, Copy, Debug)]
pub enum Remark {
    Heartbeat,
    Calibration,
    Alarm,
    UnknownKind,
}

/// Rows in a row whose timestamps are far off.
#[derive(Debug)]
pub struct BrokenSpell {
    pub rows: u64,
    pub arrivals: Range<FleetTime>,
    pub is_ahead: bool,
}

/// A row that is not malformed.
#[derive(Clone, Copy, Debug)]
pub struct Timed<'a> {
    pub row: &'a Row<'a>,
    pub fate: Fate,
    pub timestamp: FleetTime,
    pub arrival: FleetTime,
}

impl Timed<'_> {
    pub fn is_telemetry(&self) -> bool {
        matches!(self.fate, Fate::Kept | Fate::Duplicate)
    }

    fn is_broken(&self, setting: &Setting) -> bool {
        if setting.has_arrivals {
            !(self.arrival - BROKEN_BEHIND..=self.arrival + BROKEN_AHEAD).contains(&self.timestamp)
        } else {
            !(setting.period.start..=setting.period.end).contains(&self.timestamp)
        }
    }

    fn remark(&self) -> Option<Remark> {
        match self.fate {
            Fate::Ignored if self.row.status.trim().eq_ignore_ascii_case("heartbeat") => {
                Some(Remark::Heartbeat)
            }
            Fate::Ignored => Some(Remark::Calibration),
            Fate::Alarm => Some(Remark::Alarm),
            Fate::Unrecognised => Some(Remark::UnknownKind),
            _ => None,
        }
    }
}

impl Device {
    /// `rows` are in order of delivery.
    pub fn new<'a>(
        id: &str,
        rows: &'a [Row<'a>],
        setting: &Setting,
        spreads: &mut Spreads,
    ) -> Self {
        let model = DeviceModel::new(rows.iter().copied(), &setting.pipeline, setting.now);
        let fated = || rows.iter().zip(model.fates().iter().copied());
        let count = |fate, fits: fn(&Row<'_>) -> bool| {
            fated().filter(|(row, own)| *own == fate && fits(row)).count() as u64
        };
        let timed =
            fated().filter(|(_, fate)| *fate != Fate::Malformed).filter_map(|(row, fate)| {
                Some(Timed { row, fate, timestamp: row.timestamp?, arrival: row.arrival? })
            });
        let Repeated { mut originals, copies, resends } = Repeated::among(timed, setting.has_ids);

        let mut remarks = [0; 4];
        originals.iter().filter_map(Timed::remark).for_each(|remark| remarks[remark as usize] += 1);
        let broken_clock = broken_spells(&originals, setting);
        originals.retain(|row| !row.is_broken(setting));
        let readings = Readings::new(&originals, setting.period.end, &mut spreads.intervals);
        let mut timing = None;
        if setting.has_arrivals {
            timing = Timing::new(&originals, readings.cadence.interval, spreads);
        }
        Self {
            id: id.to_owned(),
            counts: model.counts(),
            nameless_rows: model.rows_without_device(),
            without_event_id: count(Fate::Malformed, |row| {
                row.timestamp.is_some() && !row.device_id.is_empty()
            }),
            with_status: count(Fate::Kept, |row| !row.status.trim().is_empty()),
            transitions: model.transitions(setting.now, None),
            changes: changes_by_dwell(&model, setting.now),
            remarks,
            copies: copies.explained(&resends, timing.as_ref(), spreads),
            readings,
            timing,
            broken_clock,
        }
    }
}

/// For each of [`DWELLS`], the result rows less the first.
fn changes_by_dwell(model: &DeviceModel<'_>, now: FleetTime) -> [u64; DWELLS.len()] {
    DWELLS.map(|dwell| model.changes(now, dwell, None).len().saturating_sub(1) as u64)
}

fn broken_spells(rows: &[Timed<'_>], setting: &Setting) -> Vec<BrokenSpell> {
    let stretches = rows.chunk_by(|a, b| a.is_broken(setting) == b.is_broken(setting));
    let spell = |rows: &[Timed<'_>]| BrokenSpell {
        rows: rows.len() as u64,
        arrivals: rows[0].arrival..rows[rows.len() - 1].arrival,
        is_ahead: rows[0].timestamp > setting.period.start,
    };
    stretches.filter(|rows| rows[0].is_broken(setting)).map(spell).collect()
}
