//! Layer 2: count, mean, least and greatest value per sensor and bin.

use dwellbench_proto::{FleetTime, Span, prefetch};
use smallvec::SmallVec;

use super::saved::{self, LabelDecoder, LabelEncoder};
use super::timeline::Timeline;
use super::{Label, Reading};

/// Values are summed at this scale, so that the sum of huge ones stays finite. It is a power of
/// two, so no digit is lost.
const SUM_SCALE: f64 = 1.0 / (1_u64 << 32) as f64;

/// The values of one bin.
#[derive(Clone, Copy, Debug)]
pub struct BinStats {
    /// How many there are.
    pub count: u64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
    scaled_sum: f64,
}

impl Default for BinStats {
    fn default() -> Self {
        Self { count: 0, min: f64::INFINITY, max: f64::NEG_INFINITY, scaled_sum: 0.0 }
    }
}

impl BinStats {
    /// Their mean.
    pub fn mean(&self) -> f64 {
        self.scaled_sum / self.count as f64 / SUM_SCALE
    }

    pub(super) fn save(&self, number: i64, touched: FleetTime) -> saved::Bin {
        let &Self { count, min, max, scaled_sum } = self;
        saved::Bin { number, touched_us: touched.0, count, min, max, scaled_sum }
    }

    pub(super) fn restore(&saved::Bin { count, min, max, scaled_sum, .. }: &saved::Bin) -> Self {
        Self { count, min, max, scaled_sum }
    }

    /// Takes the values of another bin, so that the mean is weighted by the counts.
    pub(crate) fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.scaled_sum += other.scaled_sum;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }

    #[inline]
    pub(super) fn add(&mut self, value: f64) {
        self.count += 1;
        self.scaled_sum += value * SUM_SCALE;
        // Unlike `f64::min`, this need not look for NaN.
        self.min = if value < self.min { value } else { self.min };
        self.max = if value > self.max { value } else { self.max };
    }
}

impl<'a> std::iter::Sum<&'a Self> for BinStats {
    fn sum<I: Iterator<Item = &'a Self>>(bins: I) -> Self {
        let mut all = Self::default();
        bins.for_each(|bin| all.merge(bin));
        all
    }
}

/// Where the bin of this number since 1970 begins.
pub(super) fn bin_start(bin: i64, width: Span) -> FleetTime {
    FleetTime(bin.saturating_mul(width.micros()))
}

/// The start and value of each bin that starts after `edge`. [`FleetTime::MIN`] leaves none out.
pub(super) fn bins_after<V: Default>(
    bins: &Timeline<V>,
    edge: FleetTime,
    width: Span,
) -> impl Iterator<Item = (FleetTime, &V)> + Clone {
    let from = bins.iter_from(edge.0.div_euclid(width.micros()));
    let started = from.map(move |(bin, value)| (bin_start(bin, width), value));
    started.skip_while(move |(start, _)| *start <= edge && edge != FleetTime::MIN)
}

/// One sensor's bins, by their number since 1970.
#[derive(Debug)]
#[repr(C)]
struct Series {
    sensor: Label,
    bins: Timeline<BinStats>,
}

/// Where a sensor's series is, or else where it belongs.
#[inline]
fn place_of(all: &[Series], sensor: Label) -> Result<usize, usize> {
    match all {
        [only] if only.sensor == sensor => Ok(0),
        _ => all.binary_search_by_key(&sensor, |series| series.sensor),
    }
}

/// One device's bins. Every call must name the same width.
#[derive(Debug, Default)]
pub struct Rollup {
    /// Ordered by label.
    series: SmallVec<[Series; 1]>,
}

impl Rollup {
    /// Takes a kept row.
    #[inline]
    pub fn add(&mut self, reading: &Reading, arrival: FleetTime, width: Span) {
        if reading.value.is_nan() {
            return;
        }
        // Most rows are of the same bin as the one before, and a product is quicker than a quotient.
        let takes_row = |bin: i64| {
            let start = bin.checked_mul(width.micros());
            let offset = start.and_then(|start| reading.timestamp.0.checked_sub(start));
            offset.is_some_and(|offset| offset.cast_unsigned() < width.micros().cast_unsigned())
        };
        let all = &mut *self.series;
        let series = place_of(all, reading.sensor).ok().map(|place| &mut all[place]);
        match series.and_then(|series| series.bins.last_entry_if(takes_row, arrival)) {
            Some(stats) => stats.add(reading.value),
            None => self.add_to_any_bin(reading, arrival, width),
        }
    }

    #[cold]
    #[inline(never)]
    fn add_to_any_bin(&mut self, reading: &Reading, arrival: FleetTime, width: Span) {
        let place = place_of(&self.series, reading.sensor).unwrap_or_else(|place| {
            self.series.insert(place, Series { sensor: reading.sensor, bins: Timeline::default() });
            place
        });
        let bin = reading.timestamp.0.div_euclid(width.micros());
        self.series[place].bins.entry(bin, arrival).add(reading.value);
    }

    /// Each sensor, with the start and the values of its bins in order of time.
    pub fn sensors(
        &self,
        width: Span,
    ) -> impl Iterator<Item = (Label, impl Iterator<Item = (FleetTime, &BinStats)>)> {
        self.sensors_after(FleetTime::MIN, width)
    }

    /// The same, of the bins that start after `edge`.
    pub(crate) fn sensors_after(
        &self,
        edge: FleetTime,
        width: Span,
    ) -> impl Iterator<Item = (Label, impl Iterator<Item = (FleetTime, &BinStats)>)> {
        self.series.iter().map(move |series| (series.sensor, bins_after(&series.bins, edge, width)))
    }

    /// Starts to load what [`add`](Self::add) will touch.
    #[inline]
    pub(crate) fn prefetch(&self, sensor: Label) {
        if self.series.spilled()
            && let Ok(place) = place_of(&self.series, sensor)
        {
            prefetch::head(&self.series, place);
        }
    }

    /// Drops bins whose rows all arrived before `horizon`.
    pub(crate) fn expire(&mut self, horizon: FleetTime) {
        self.series.retain(|series| {
            series.bins.expire(horizon);
            series.bins.iter().next().is_some()
        });
    }

    pub(crate) fn bytes(&self) -> usize {
        let spilled = if self.series.spilled() { self.series.capacity() } else { 0 };
        let bins: usize = self.series.iter().map(|series| series.bins.heap_bytes()).sum();
        size_of::<Self>() + spilled * size_of::<Series>() + bins
    }
}

/// For checkpoints.
impl Rollup {
    pub(crate) fn save(&self, words: &mut LabelEncoder<'_>) -> Vec<saved::Series> {
        let save = |series: &Series| {
            let bins = series
                .bins
                .iter_touched()
                .map(|(number, touched, stats)| stats.save(number, touched));
            saved::Series { sensor: words.code(series.sensor), bins: bins.collect() }
        };
        self.series.iter().map(save).collect()
    }

    pub(crate) fn restore(all: &[saved::Series], words: &LabelDecoder) -> Self {
        let restore = |saved: &saved::Series| {
            let mut bins = Timeline::default();
            for bin in &saved.bins {
                *bins.entry(bin.number, FleetTime(bin.touched_us)) = BinStats::restore(bin);
            }
            Series { sensor: words.label(saved.sensor), bins }
        };
        let mut series: SmallVec<[Series; 1]> = all.iter().map(restore).collect();
        series.sort_unstable_by_key(|series| series.sensor);
        Self { series }
    }
}
