//! What follows from values: the alert on a closed bin above critical, and the lines of digests.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use dwellbench_proto::pb::{AlertKind, Level};
use dwellbench_proto::{FleetTime, Span};
use smallvec::SmallVec;

use super::outliers::{Moments, Spread};
use super::{Alert, Context, INSTANT, NEVER, Rules};
use crate::layers::rollup::{bin_start, bins_after};
use crate::layers::timeline::Timeline;
use crate::layers::{BinStats, Label, Reading, level, window_edge};

/// One sensor's bins, by their number since 1970.
#[derive(Debug)]
pub(super) struct Series {
    pub sensor: Label,
    pub bins: Timeline<Moments>,
    /// The latest bin that has closed, and whether its mean was above critical.
    pub judged: Option<(i64, bool)>,
}

#[derive(Debug)]
pub(super) struct Sensors {
    /// Ordered by label.
    pub series: SmallVec<[Series; 1]>,
    /// When each open bin closes, with its number and sensor.
    pub closing: BinaryHeap<Reverse<(FleetTime, i64, Label)>>,
    pub next_digest: FleetTime,
}

impl Default for Sensors {
    fn default() -> Self {
        Self { series: SmallVec::new(), closing: BinaryHeap::new(), next_digest: NEVER }
    }
}

/// The first instant of a digest at or after `from`.
fn digest_instant(from: FleetTime, every: Span) -> FleetTime {
    if every == Span::UNLIMITED {
        return NEVER;
    }
    let wait = (every.micros() - from.0.rem_euclid(every.micros())) % every.micros();
    from + Span::from_micros(wait)
}

impl Sensors {
    /// Takes a kept row, and returns when that makes something due.
    #[inline]
    pub fn add(&mut self, reading: &Reading, arrival: FleetTime, rules: &Rules) -> FleetTime {
        if reading.value.is_nan() {
            return NEVER;
        }
        let (sensor, bin) = (reading.sensor, reading.timestamp.0.div_euclid(rules.bin.micros()));
        let values = self.series(sensor).bins.entry(bin, arrival);
        values.add(reading.value);
        if values.stats.count > 1 {
            return NEVER;
        }
        // A bin from a buffer or a slow clock is over when it opens, and gets its grace from then.
        let closes = arrival.max(bin_start(bin, rules.bin) + rules.bin) + rules.settings.grace;
        self.closing.push(Reverse((closes, bin, sensor)));
        self.next_digest = digest_instant(arrival, rules.settings.digest_every);
        closes.min(self.next_digest)
    }

    pub fn evaluate(
        &mut self,
        now: FleetTime,
        context: Context<'_>,
        fire: &mut impl FnMut(Alert),
    ) -> FleetTime {
        while let Some(&Reverse((closes, bin, sensor))) = self.closing.peek()
            && closes <= now
        {
            self.closing.pop();
            self.series(sensor).close(bin, now, context, fire);
        }
        if self.next_digest <= now {
            self.digest(now, context, fire);
        }
        self.closing.peek().map_or(NEVER, |Reverse((closes, ..))| *closes).min(self.next_digest)
    }

    /// Lists the critical sensors. A device with no bin in the window rests until it opens one.
    fn digest(&mut self, at: FleetTime, context: Context<'_>, fire: &mut impl FnMut(Alert)) {
        let Rules { settings, bin, .. } = context.rules;
        let since = window_edge(at, settings.level_window);
        self.next_digest = NEVER;
        for Series { sensor, bins, .. } in &self.series {
            let all: BinStats = bins_after(bins, since, *bin).map(|(_, bin)| &bin.stats).sum();
            if all.count > 0 {
                self.next_digest = digest_instant(at + INSTANT, settings.digest_every);
                if level(all.mean(), (context.thresholds)(*sensor)) == Level::Critical {
                    let value = Some(all.mean());
                    fire(Alert { at, kind: AlertKind::Digest, subject: *sensor, since, value });
                }
            }
        }
    }

    pub fn spreads(&self, edge: FleetTime, bin: Span) -> impl Iterator<Item = (Label, Spread)> {
        self.series.iter().filter_map(move |series| {
            let bins = bins_after(&series.bins, edge, bin).map(|(_, bin)| bin);
            Some((series.sensor, Spread::of(bins)?))
        })
    }

    #[inline]
    fn series(&mut self, sensor: Label) -> &mut Series {
        let found = self.series.binary_search_by_key(&sensor, |series| series.sensor);
        let place = found.unwrap_or_else(|place| {
            self.series.insert(place, Series { sensor, bins: Timeline::default(), judged: None });
            place
        });
        &mut self.series[place]
    }

    /// What was judged last stays, since missing data is not recovery.
    pub fn expire(&mut self, horizon: FleetTime) {
        for series in &mut self.series {
            series.bins.expire(horizon);
        }
    }

    pub fn heap_bytes(&self) -> usize {
        let spilled = if self.series.spilled() { self.series.capacity() } else { 0 };
        let bins: usize = self.series.iter().map(|series| series.bins.heap_bytes()).sum();
        let closing = self.closing.capacity() * size_of::<(FleetTime, i64, Label)>();
        spilled * size_of::<Series>() + bins + closing
    }
}

impl Series {
    /// Judges a bin, unless a later one has been: old news neither alarms nor reassures.
    fn close(
        &mut self,
        bin: i64,
        at: FleetTime,
        context: Context<'_>,
        fire: &mut impl FnMut(Alert),
    ) {
        if self.judged.is_some_and(|(latest, _)| latest >= bin) {
            return;
        }
        let Some((_, values)) = self.bins.iter_from(bin).next() else { return };
        let mean = values.stats.mean();
        let critical = level(mean, (context.thresholds)(self.sensor)) == Level::Critical;
        let was_critical = self.judged.replace((bin, critical)).is_some_and(|(_, was)| was);
        if critical && !was_critical {
            let (subject, since) = (self.sensor, bin_start(bin, context.rules.bin));
            fire(Alert { at, kind: AlertKind::Critical, subject, since, value: Some(mean) });
        }
    }
}
