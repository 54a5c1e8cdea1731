//! The user's own devices. Their truth is not known, so their timelines have no episodes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dwellbench_checker::{DeviceModel, RowTruth};
use dwellbench_proto::{Pipeline, Span};
use dwellbench_record::{Readings, SettledChange, Stretch, Timeline};
use rayon::iter::{IntoParallelRefIterator, ParallelIterator};

use super::history::{DeviceHistory, by_time_spent, first_settled};
use super::values::Values;
use crate::analysis::profile::{self, Setting, Spreads};
use crate::error::Result;
use crate::recording::{Device, Recording};

const DEVICES_SHOWN: usize = 3;
/// A timeline reaches back so far before the file's first arrival, for rows that came late.
const EARLIEST: Span = Span::from_hours(24);

/// Close-ups of the devices of a file whose transitions the pipeline's dwell hides most.
pub fn of_recording(recording: &Recording, pipeline: &Pipeline) -> Vec<Timeline> {
    let (now, dwell) = (recording.delivered.now, pipeline.dwell());
    let rank = |device: &Device| {
        let stored = recording.load(device);
        let model = DeviceModel::new(stored.rows(), pipeline, now);
        let changes = model.changes(now, dwell.of(&device.id), None).len().saturating_sub(1);
        let transitions = model.transitions(now, None);
        Reverse((transitions.saturating_sub(changes as u64), transitions))
    };
    let mut ranked: Vec<_> = recording.devices.par_iter().map(|own| (rank(own), own)).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let close_up =
        |device| DeviceHistory::of_recorded(recording, device, pipeline).ok()?.busiest_flaps();
    ranked.into_iter().take(DEVICES_SHOWN).filter_map(|(_, device)| close_up(device)).collect()
}

impl DeviceHistory {
    /// Readings stand at their timestamps. Those that the dwell hides take the place of flaps.
    pub fn of_recorded(
        recording: &Recording,
        device: &Device,
        pipeline: &Pipeline,
    ) -> Result<Self> {
        let (setting, stored) = (Setting::of_file(recording)?, recording.load(device));
        let (rows, now): (Vec<_>, _) = (stored.rows().collect(), recording.delivered.now);
        let (model, dwell) = (
            DeviceModel::new(rows.iter().copied(), pipeline, now),
            pipeline.dwell().of(&device.id),
        );
        let feed = if setting.has_arrivals { model.feed(now, dwell) } else { Vec::new() };
        let (settled, mut announced) = (model.changes(now, dwell, None), first_settled(&feed));
        let ends = settled.iter().skip(1).map(|next| next.changed_at).chain([now]);
        let changes = settled.iter().zip(ends).map(|(row, to)| SettledChange {
            stretch: Stretch { from: row.changed_at, to, status: row.status.into() },
            changed_at: row.changed_at,
            settled_at: announced.remove(&(row.changed_at, row.status)),
            is_false: false,
        });
        let changes: Vec<_> = changes.collect();

        let stretches = changes.iter().map(|change| &change.stretch);
        let statuses = by_time_spent(stretches, model.readings().map(|(_, status)| status));
        let places: BTreeMap<_, _> = statuses.iter().map(String::as_str).zip(0..).collect();
        let shown = setting.period.start - EARLIEST..=setting.period.end;
        let reading = |(row, status): (usize, &str)| {
            let true_time = rows[row].timestamp.filter(|time| shown.contains(time))?;
            let begun = &settled[..settled.partition_point(|row| row.changed_at <= true_time)];
            let misreported = begun.last().is_none_or(|row| row.status != status);
            Some((RowTruth { true_time, misreported }, places[status]))
        };
        let readings: Vec<_> = model.readings().filter_map(reading).collect();

        let timing =
            profile::Device::new(&device.id, &rows, &setting, &mut Spreads::default()).timing;
        let outages = timing.iter().flat_map(|timing| &timing.outages);
        let no_readings = |status| Readings { status, right_ms: Vec::new(), flaps_ms: Vec::new() };
        let first = readings.first().map_or(setting.period.start, |(first, _)| first.true_time);
        let life = Timeline {
            device: device.id.clone(),
            subject: None,
            lookback: pipeline.lookback,
            min_dwell: dwell,
            dwell_varies: !pipeline.dwell_of(&device.id).is_plain(),
            from: first.min(setting.period.start),
            to: setting.period.end,
            episodes: Vec::new(),
            readings: statuses.into_iter().map(no_readings).collect(),
            outages: outages.map(|outage| (outage.start, outage.end)).collect(),
            changes,
            phantoms: announced.into_iter().map(|((_, status), at)| (at, status.into())).collect(),
        };
        let transitions = model.transitions(now, None);
        let values = Values::new(rows.iter().copied(), &model, |row| rows[row].timestamp);
        let (worst_false_change, worst_miss) = (None, None);
        Ok(Self { life, rows: readings, values, transitions, worst_false_change, worst_miss })
    }
}
