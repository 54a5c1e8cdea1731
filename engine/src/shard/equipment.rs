//! What each query about equipment answers for one device.

use dwellbench_proto::{FleetTime, Span, pb};

use super::watches::ShardView;
use super::{Shard, Slot};
use crate::layers::windows::Window;
use crate::layers::{BinStats, Label, Position, chance_of_outlier, level, thresholds};

/// A tested series, and whether it is an outlier. Pages need both to count what chance explains.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Tested {
    #[prost(message, optional, tag = "1")]
    pub outlier: Option<pb::Outlier>,
    #[prost(double, tag = "2")]
    pub chance: f64,
}

/// An alert that a cursor has not passed. It is absent if it has expired.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Unread {
    #[prost(message, optional, tag = "1")]
    pub alert: Option<pb::Alert>,
}

impl Shard {
    /// Adds each sensor's level, from the bins that start after `edge`.
    pub fn levels(&self, slot: Slot, edge: FleetTime, rows: &mut Vec<pb::SensorLevel>) {
        let id = self.devices.directory.id(slot);
        let sensors = self.devices.rollups[slot as usize].sensors_after(edge, self.pipeline.bin);
        for (sensor, bins) in self.by_name(sensors) {
            let all: BinStats = bins.map(|(_, bin)| bin).sum();
            if all.count > 0 {
                let (name, facility) = self.table.name_and_facility(id);
                rows.push(pb::SensorLevel {
                    device_id: id.to_owned(),
                    name,
                    facility,
                    sensor: sensor.to_owned(),
                    count: all.count,
                    mean: all.mean(),
                    level: level(all.mean(), thresholds(self.table.get(id), sensor)).into(),
                });
            }
        }
    }

    /// The bins of `width`, a multiple of the pipeline's, that start after `edge`.
    pub fn bins(&self, slot: Slot, edge: FleetTime, width: Span, rows: &mut Vec<pb::Bin>) {
        let wider = |start: FleetTime| match start {
            FleetTime::MIN => start,
            _ => start - Span::from_micros(start.0.rem_euclid(width.micros())),
        };
        let sensors = self.devices.rollups[slot as usize].sensors_after(edge, self.pipeline.bin);
        for (sensor, bins) in self.by_name(sensors) {
            let mut bins = bins.map(|(start, stats)| (wider(start), *stats)).peekable();
            while let Some((start, mut stats)) = bins.next() {
                while let Some((_, more)) = bins.next_if(|(next, _)| *next == start) {
                    stats.merge(&more);
                }
                if start > edge || edge == FleetTime::MIN {
                    rows.push(pb::Bin {
                        device_id: self.devices.directory.id(slot).to_owned(),
                        sensor: sensor.to_owned(),
                        bin_us: start.0,
                        count: stats.count,
                        mean: stats.mean(),
                        min: stats.min,
                        max: stats.max,
                    });
                }
            }
        }
    }

    /// Adds the windows that start after `edge`, as `cut` makes them of each sensor's bins.
    pub fn windows(
        &self,
        slot: Slot,
        edge: FleetTime,
        rows: &mut Vec<pb::WindowStats>,
        cut: impl Fn(&[(FleetTime, BinStats)]) -> Vec<Window>,
    ) {
        let sensors = self.devices.rollups[slot as usize].sensors_after(edge, self.pipeline.bin);
        for (sensor, bins) in self.by_name(sensors) {
            let windows = cut(&bins.map(|(start, stats)| (start, *stats)).collect::<Vec<_>>());
            let recent = windows.into_iter().filter(|it| it.start > edge || edge == FleetTime::MIN);
            rows.extend(recent.map(|Window { start, end, stats }| pb::WindowStats {
                device_id: self.devices.directory.id(slot).to_owned(),
                sensor: sensor.to_owned(),
                start_us: start.0,
                end_us: end.0,
                count: stats.count,
                mean: stats.mean(),
                min: stats.min,
                max: stats.max,
            }));
        }
    }

    pub fn silent(
        &self,
        slot: Slot,
        now: FleetTime,
        [after, until]: [Span; 2],
        rows: &mut Vec<pb::SilentDevice>,
    ) {
        let Some(watches) = &self.watches else { return };
        if let Some(last_seen) = watches.devices[slot as usize].silent_since(now, after, until) {
            let device_id = self.devices.directory.id(slot).to_owned();
            let (name, facility) = self.table.name_and_facility(&device_id);
            rows.push(pb::SilentDevice { device_id, name, facility, last_seen_us: last_seen.0 });
        }
    }

    /// Tests each sensor for an outlier, in the bins that start after `edge`.
    pub fn outliers(&self, slot: Slot, edge: FleetTime, above: f64, rows: &mut Vec<Tested>) {
        let Some(watches) = &self.watches else { return };
        let spreads = watches.devices[slot as usize].spreads(edge, &watches.rules);
        rows.extend(self.by_name(spreads).into_iter().map(|(sensor, spread)| {
            let chance = chance_of_outlier(spread.stats.count, above);
            let outlier = spread.is_outlier(above).then(|| pb::Outlier {
                device_id: self.devices.directory.id(slot).to_owned(),
                sensor: sensor.to_owned(),
                count: spread.stats.count,
                mean: spread.stats.mean(),
                deviation: spread.deviation,
                max: spread.stats.max,
                score: spread.score(),
                chance,
            });
            Tested { outlier, chance }
        }));
    }

    /// What fired after `after`: the lines of digests, or else the alerts.
    pub fn fired(&self, slot: Slot, after: FleetTime, digests: bool, rows: &mut Vec<pb::Alert>) {
        let Some(watches) = &self.watches else { return };
        let Self { devices, clocks, labels, table, .. } = self;
        let shard = ShardView { devices, clocks, labels, table };
        let fired = watches.devices[slot as usize].fired();
        let later = fired.range(fired.partition_point(|alert| alert.at <= after)..);
        let mut wanted: Vec<_> =
            later.filter(|alert| (alert.kind == pb::AlertKind::Digest) == digests).collect();
        wanted.sort_by_key(|alert| (alert.at, alert.kind, labels.text(alert.subject), alert.since));
        rows.extend(wanted.into_iter().map(|alert| shard.alert_row(slot, alert)));
    }

    /// Adds what fired after the position `after`, and up to `through`.
    pub fn fired_between(
        &self,
        slot: Slot,
        after: Option<Position>,
        through: Position,
        rows: &mut Vec<Unread>,
    ) {
        let Some(watches) = &self.watches else { return };
        let (Self { devices, clocks, labels, table, .. }, watch) =
            (self, &watches.devices[slot as usize]);
        if after.is_some_and(|after| after < watch.expired_through()) {
            return rows.push(Unread { alert: None });
        }
        let shard = ShardView { devices, clocks, labels, table };
        let unread = watch.fired_between(after, through);
        rows.extend(unread.map(|alert| Unread { alert: Some(shard.alert_row(slot, alert)) }));
    }

    /// Sorts sensors by name, since the numbers of labels differ from shard to shard.
    fn by_name<T>(&self, sensors: impl Iterator<Item = (Label, T)>) -> Vec<(&str, T)> {
        let mut named: Vec<_> =
            sensors.map(|(sensor, rest)| (self.labels.text(sensor), rest)).collect();
        named.sort_unstable_by_key(|(name, _)| *name);
        named
    }
}
