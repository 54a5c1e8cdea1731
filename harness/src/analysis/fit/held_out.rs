//! Tests a fit on days that it did not see.

use std::ops::Range;

use dwellbench_checker::DeviceModel;
use dwellbench_proto::{FleetTime, Pipeline, Row, Span};
use dwellbench_record::HeldOut;
use dwellbench_simulator::{Fleet, History};
use rayon::iter::{IntoParallelIterator, IntoParallelRefIterator, ParallelIterator};

use crate::analysis::profile::DWELLS;
use crate::recording::Recording;

const DAY: Span = Span::from_hours(24);
/// A shorter file is cut into so many equal parts in place of days.
const LEAST_FOR_DAYS: Span = Span::from_hours(60);
const PARTS: i64 = 6;

type Changes = [u64; DWELLS.len()];

/// A file's time in two parts. Every third day is held out, so that both parts have weekdays and
/// weekends, and a trend over the file touches them alike.
#[derive(Debug)]
pub struct Days {
    pub seen: Vec<Range<FleetTime>>,
    held: Vec<Range<FleetTime>>,
    start: FleetTime,
}

impl Days {
    pub fn of(period: &Range<FleetTime>) -> Self {
        let length = period.end.since(period.start);
        let (mut from, step) = if length >= LEAST_FOR_DAYS {
            (period.start - Span::from_micros(period.start.0.rem_euclid(DAY.micros())), DAY)
        } else {
            (period.start, Span::from_micros(length.micros() / PARTS + 1))
        };
        let mut days = Self { seen: Vec::new(), held: Vec::new(), start: period.start };
        for nth in 0.. {
            let day = from.max(period.start)..(from + step).min(period.end);
            match (nth % 3, days.seen.last_mut()) {
                _ if day.is_empty() => break,
                (1, _) => days.held.push(day),
                (0, Some(before)) => before.end = day.end,
                _ => days.seen.push(day),
            }
            from = from + step;
        }
        days
    }

    /// `fleet` was fitted to the days that were seen, and stands for so many `devices` of the file.
    pub fn test(&self, recording: &Recording, devices: usize, fleet: &Fleet) -> HeldOut {
        let sum = |a: Changes, b: Changes| -> Changes { std::array::from_fn(|at| a[at] + b[at]) };
        let real = recording.devices.par_iter().map(|device| {
            self.changes(recording.load(device).rows(), self.start..recording.delivered.now)
        });
        let simulated =
            (0..fleet.devices()).into_par_iter().map_init(History::default, |history, index| {
                fleet.history(index, history);
                self.changes(history.rows(), fleet.start()..fleet.end())
            });
        let (real, simulated) =
            (real.reduce(Changes::default, sum), simulated.reduce(Changes::default, sum));
        let scale = devices as f64 / f64::from(fleet.devices());
        let dwells =
            (0..DWELLS.len()).map(|at| (DWELLS[at], real[at], simulated[at] as f64 * scale));
        let periods = self.held.iter().map(|day| (day.start, day.end)).collect();
        HeldOut::new(periods, devices as u64, dwells)
    }

    /// One device's changes on the days that were held out, for each dwell. Its rows cover `period`.
    fn changes<'a>(
        &self,
        rows: impl Iterator<Item = Row<'a>>,
        period: Range<FleetTime>,
    ) -> Changes {
        let (pipeline, rows) = (Pipeline::default(), rows.collect::<Vec<_>>());
        let model = DeviceModel::new(rows.iter().copied(), &pipeline, period.end);
        let is_held = |time: FleetTime| {
            let time = self.start + time.since(period.start);
            let next = self.held.get(self.held.partition_point(|day| day.end <= time));
            next.is_some_and(|day| day.contains(&time))
        };
        DWELLS.map(|dwell| {
            let changes = model.changes(period.end, dwell, None);
            changes.iter().skip(1).filter(|change| is_held(change.changed_at)).count() as u64
        })
    }
}
