//! A device's telemetry in reading order: its runs of status, its cadence and its values.

use std::collections::BTreeMap;

use dwellbench_checker::Spread;
use dwellbench_proto::{FleetTime, Span};
use rustc_hash::FxHashMap;

use super::device::Timed;
use super::percentile;

/// Fewer gaps than this show no rhythm.
const LEAST_GAPS: usize = 3;
/// A device is switched off during a gap of this length, and of so many of its usual gaps.
const SWITCHED_OFF: Span = Span::from_hours(1);
const SWITCHED_OFF_GAPS: i64 = 30;

#[derive(Debug)]
pub struct Readings {
    /// Cleaned. The first is the empty one, which begins no run.
    pub statuses: Vec<String>,
    /// The last lasts until the end.
    pub runs: Vec<Run>,
    pub cadence: Cadence,
    /// By sensor, then by the index of the status.
    pub values: BTreeMap<String, BTreeMap<usize, Moments>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// An index into [`Readings::statuses`].
    pub status: usize,
    pub start: FleetTime,
    pub length: Span,
    /// Rows that share a timestamp are one reading.
    pub readings: u32,
}

/// When a device reports.
#[derive(Clone, Copy, Debug)]
pub struct Cadence {
    /// Between periodic readings, if there are such.
    pub interval: Option<Span>,
    /// The part by which that varies either way.
    pub jitter: f64,
    pub on_change: bool,
    /// Readings that neither the interval nor a change explains.
    pub extra: u64,
}

/// The mean and the spread of some numbers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moments {
    pub count: f64,
    pub mean: f64,
    /// The sum of the squared distances from the mean.
    pub squares: f64,
}

impl Moments {
    pub fn add(&mut self, number: f64) {
        self.merge(Self { count: 1.0, mean: number, squares: 0.0 });
    }

    pub fn merge(&mut self, other: Self) {
        let (count, apart) = (self.count + other.count, other.mean - self.mean);
        if count > 0.0 {
            self.squares += other.squares + apart * apart * self.count * other.count / count;
            (self.mean, self.count) = (self.mean + apart * other.count / count, count);
        }
    }

    pub fn deviation(&self) -> f64 {
        (self.squares / self.count.max(1.0)).sqrt()
    }
}

/// A timestamp, and the index of a status.
type Reading = (FleetTime, usize);

impl Readings {
    /// `rows` are in order of delivery, and have no copy or broken timestamp.
    pub fn new(rows: &[Timed<'_>], end: FleetTime, intervals: &mut Spread) -> Self {
        let mut rows: Vec<_> = rows.iter().filter(|row| row.is_telemetry()).collect();
        rows.sort_by_key(|row| row.timestamp);
        let mut codes = BTreeMap::from([(String::new(), 0)]);
        let (mut as_written, mut all) = (FxHashMap::default(), Vec::with_capacity(rows.len()));
        let mut by_sensor = BTreeMap::<&str, (Vec<Reading>, BTreeMap<usize, Moments>)>::new();
        for Timed { row, timestamp, .. } in rows {
            let status = *as_written.entry(row.status).or_insert_with(|| {
                let next = codes.len();
                *codes.entry(row.status.trim().to_uppercase()).or_insert(next)
            });
            all.extend((status != 0).then_some((*timestamp, status)));
            let (readings, values) = by_sensor.entry(row.sensor).or_default();
            readings.push((*timestamp, status));
            if let Some(value) = row.value.filter(|value| value.is_finite()) {
                values.entry(status).or_default().add(value);
            }
        }
        all.dedup();
        let mut statuses = vec![String::new(); codes.len()];
        for (status, code) in codes {
            statuses[code] = status;
        }
        let main = by_sensor.values().map(|(readings, _)| readings).max_by_key(|own| own.len());
        let cadence = Cadence::of(main.map_or(&[], Vec::as_slice), intervals);
        let measured = by_sensor.into_iter().filter(|(_, (_, values))| !values.is_empty());
        let values = measured.map(|(sensor, (_, values))| (sensor.to_owned(), values)).collect();
        Self { statuses, runs: runs(&all, end), cadence, values }
    }
}

fn runs(readings: &[Reading], end: FleetTime) -> Vec<Run> {
    let runs = || readings.chunk_by(|a, b| a.1 == b.1);
    let ends = runs().skip(1).map(|next| next[0].0).chain([end]);
    let run = |(run, end): (&[Reading], FleetTime)| Run {
        status: run[0].1,
        start: run[0].0,
        length: end.since(run[0].0),
        readings: run.len().try_into().unwrap_or(u32::MAX),
    };
    runs().zip(ends).map(run).collect()
}

impl Cadence {
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
    fn of(readings: &[Reading], intervals: &mut Spread) -> Self {
        let step = |pair: &[Reading]| (pair[1].0.since(pair[0].0), pair[0].1 == pair[1].1);
        let steps: Vec<_> =
            readings.windows(2).map(step).filter(|step| step.0 > Span::ZERO).collect();
        for (gap, _) in &steps {
            intervals.record(*gap);
        }
        let changes = || steps.iter().filter(|(_, is_repeat)| !is_repeat).map(|(gap, _)| *gap);
        let repeats = steps.len() - changes().count();
        let time = seconds_switched_on(steps.iter().map(|(gap, _)| *gap).collect());

        // A report of a change falls between two periodic ones, so gaps beside it say nothing.
        let quiet = steps.windows(2).filter(|pair| pair[0].1 && pair[1].1);
        // Repeats that come in bursts have a rhythm too, but it does not fill the time.
        let fills =
            |(interval, _): &(Span, f64)| 2.0 * steps.len() as f64 * interval.as_secs_f64() >= time;
        let Some((interval, jitter)) = rhythm(quiet.map(|pair| pair[1].0).collect()).filter(fills)
        else {
            if repeats < LEAST_GAPS || 2 * repeats < steps.len() {
                return Self {
                    interval: None,
                    jitter: 0.0,
                    on_change: true,
                    extra: repeats as u64,
                };
            }
            let mean_s = time / steps.len() as f64;
            // Changes that come far quicker than the readings do are reported when they happen.
            let quick = changes().filter(|gap| gap.as_secs_f64() < 0.2 * mean_s).count();
            let (interval, on_change) =
                (Some(Span::from_secs_f64(mean_s)), 2 * quick > changes().count());
            return Self { interval, jitter: 1.0, on_change, extra: 0 };
        };
        let is_early = |gap: &Span| gap.as_secs_f64() < interval.as_secs_f64() * (0.8 - jitter);
        let on_change = 5 * changes().filter(is_early).count() > 2 * changes().count();
        let explained = time / interval.as_secs_f64();
        let extra = if on_change { repeats } else { steps.len() } as f64 - explained;
        // A median is not quite the mean, so a small excess means nothing.
        let extra = if extra > 0.02 * explained + 2.0 { extra as u64 } else { 0 };
        Self { interval: Some(interval), jitter, on_change, extra }
    }
}

/// Leaves out nights and weekends, unless the stretches between them are too short to be shifts.
fn seconds_switched_on(mut gaps: Vec<Span>) -> f64 {
    let usual = percentile(&mut gaps, 50).unwrap_or_default();
    let longest =
        SWITCHED_OFF.max(Span::from_micros(usual.micros().saturating_mul(SWITCHED_OFF_GAPS)));
    let (on, off): (Vec<_>, Vec<_>) = gaps.into_iter().partition(|gap| *gap < longest);
    let [on_s, off_s] =
        [&on, &off].map(|gaps| gaps.iter().map(|gap| gap.as_secs_f64()).sum::<f64>());
    if on_s >= longest.as_secs_f64() * off.len() as f64 { on_s } else { on_s + off_s }
}

/// The interval and the jitter of gaps that are mostly alike.
fn rhythm(mut gaps: Vec<Span>) -> Option<(Span, f64)> {
    let [low, median, high] = [25, 50, 75].map(|at| percentile(&mut gaps, at));
    // Evenly spread jitter puts the middle half of the gaps within half its range.
    let jitter = (high?.as_secs_f64() - low?.as_secs_f64()) / median?.as_secs_f64();
    (gaps.len() >= LEAST_GAPS && jitter < 0.6).then_some((median?, jitter))
}
