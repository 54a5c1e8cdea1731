//! Turns a survey into its result and `devices.csv`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dwellbench_checker::Spread;
use dwellbench_files::spreadsheet_text;
use dwellbench_proto::FleetTime;
use dwellbench_record::{ChangesAtDwell, Copies, DeviceProfile, Profile, StateProfile, Timing};

use super::{DWELLS, Device, Outage, Survey};
use crate::error::Result;
use crate::out_dir::{OutDir, write_records};

pub const DEVICES_FILE: &str = "devices.csv";
/// Of the worst devices, and of the states, so many are named.
const DEVICES_NAMED: usize = 5;
const STATES_NAMED: usize = 12;
/// About as many as a plot has room for.
const OFFLINE_PARTS: usize = 240;

impl Survey {
    pub fn profile(&self) -> Profile {
        let with_status = self.total(|device| device.with_status);
        let runs = self.total(|device| device.transitions + u64::from(device.with_status > 0));
        let changes = |(at, min_dwell)| ChangesAtDwell {
            min_dwell,
            changes: self.total(|device| device.changes[at]),
        };
        let mut states = self.states();
        let statuses = states.len() as u64;
        states.truncate(STATES_NAMED);
        Profile {
            name: self.name.clone(),
            from: self.setting.period.start,
            duration: self.duration(),
            devices: self.devices.len() as u64,
            counts: self.counts(),
            with_status,
            repeats: with_status.saturating_sub(runs),
            intervals: self.spreads.intervals.clone(),
            copies: self.setting.has_ids.then(|| Copies {
                count: self.total(|device| device.copies.count),
                restamped: self.total(|device| device.copies.restamped),
                reused_ids: self.total(|device| device.copies.reused_ids),
                gaps: self.setting.has_arrivals.then(|| self.spreads.copy_gaps.clone()),
            }),
            broken_timestamps: self
                .total(|device| device.broken_clock.iter().map(|spell| spell.rows).sum()),
            timing: self.setting.has_arrivals.then(|| self.timing()),
            statuses,
            states,
            changes: DWELLS.into_iter().enumerate().map(changes).collect(),
            flappers: self.worst(|device| (device.transitions > 0).then_some(device.transitions)),
        }
    }

    /// Writes a line for each device.
    pub fn write_devices(&self, out: &OutDir) -> Result<()> {
        let path = out.file(DEVICES_FILE);
        write_records(&path, |csv| {
            for device in &self.devices {
                let device_id = spreadsheet_text(&device.id);
                csv.serialize(DeviceProfile { device_id, ..self.line(device) })?;
            }
            Ok(())
        })
    }

    fn states(&self) -> Vec<StateProfile> {
        let mut by_status = BTreeMap::<&str, (f64, Spread)>::new();
        for readings in self.devices.iter().map(|device| &device.readings) {
            for (at, run) in readings.runs.iter().enumerate() {
                let (time, lasts) = by_status.entry(&readings.statuses[run.status]).or_default();
                *time += run.length.as_secs_f64();
                if at > 0 && at + 1 < readings.runs.len() {
                    lasts.record(run.length);
                }
            }
        }
        let all = by_status.values().map(|(time, _)| time).sum::<f64>().max(f64::MIN_POSITIVE);
        let state = |(status, (time, lasts)): (&str, (f64, _))| StateProfile {
            status: status.to_owned(),
            time_share: time / all,
            lasts,
        };
        let mut states: Vec<_> = by_status.into_iter().map(state).collect();
        states.sort_by(|a, b| b.time_share.total_cmp(&a.time_share));
        states
    }

    fn timing(&self) -> Timing {
        let timings = || self.devices.iter().filter_map(|device| device.timing.as_ref());
        let outages = || timings().flat_map(|timing| &timing.outages);
        let mut lengths = Spread::default();
        outages().for_each(|outage| lengths.record(outage.length()));
        let mut offsets: Vec<_> = timings().map(|timing| -timing.least_us).collect();
        offsets.sort_unstable();
        let steps = offsets.len().min(101);
        let offset =
            |step: usize| seconds(offsets[step * (offsets.len() - 1) / (steps - 1).max(1)]);
        Timing {
            lateness: self.spreads.lateness.clone(),
            out_of_order: timings().map(|timing| timing.out_of_order).sum(),
            clocks_off: timings().filter(|timing| timing.is_clock_off()).count() as u64,
            clock_offsets_s: (0..steps).map(offset).collect(),
            outages: lengths,
            buffered_rows: outages().map(|outage| outage.rows).sum(),
            offline: self.offline(timings().map(|timing| &timing.outages[..])),
            latest: self.worst(|device| Some(device.timing.as_ref()?.p99_us)),
        }
    }

    fn offline<'a>(&self, by_device: impl Iterator<Item = &'a [Outage]>) -> Vec<u64> {
        let width = self.duration().micros().unsigned_abs() / OFFLINE_PARTS as u64 + 1;
        let part_of = |time: FleetTime| {
            let part = time.since(self.setting.period.start).micros().unsigned_abs() / width;
            usize::try_from(part).unwrap_or(usize::MAX).min(OFFLINE_PARTS - 1)
        };
        let mut offline = vec![0; OFFLINE_PARTS];
        for outages in by_device {
            // A device counts once in a part, however often it was cut off there.
            let mut uncounted = 0;
            for outage in outages {
                let parts = part_of(outage.start).max(uncounted)..part_of(outage.end) + 1;
                uncounted = uncounted.max(parts.end);
                parts.for_each(|part| offline[part] += 1);
            }
        }
        offline
    }

    fn worst<K: Ord>(&self, by: impl Fn(&Device) -> Option<K>) -> Vec<DeviceProfile> {
        let mut ranked: Vec<_> =
            self.devices.iter().filter(|device| by(device).is_some()).collect();
        ranked.sort_by_key(|device| Reverse(by(device)));
        ranked.into_iter().take(DEVICES_NAMED).map(|device| self.line(device)).collect()
    }

    fn line(&self, device: &Device) -> DeviceProfile {
        let timing = device.timing.as_ref();
        let at_default = DWELLS.partition_point(|dwell| *dwell < self.setting.pipeline.min_dwell);
        DeviceProfile {
            device_id: device.id.clone(),
            rows: device.counts.rows(),
            copies: device.copies.count,
            transitions: device.transitions,
            changes: device.changes[at_default],
            lateness_p50_s: timing.map(|timing| seconds(timing.median_us)),
            lateness_p99_s: timing.map(|timing| seconds(timing.p99_us)),
            out_of_order: timing.map(|timing| timing.out_of_order),
            clock_offset_s: timing.map(|timing| seconds(-timing.least_us)),
            outages: timing.map(|timing| timing.outages.len() as u64),
        }
    }
}

fn seconds(micros: i64) -> f64 {
    micros as f64 / 1e6
}
