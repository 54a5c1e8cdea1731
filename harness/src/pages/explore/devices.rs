//! The table of devices, and the lengths of their runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use dwellbench_proto::{Pipeline, Span};
use dwellbench_report::status_colour;
use serde::Deserialize;
use serde_json::{Value, json};

use super::setting::{Flags, OfSetting};
use super::{Explorer, Fleet};
use crate::analysis::evidence::{BAND_EDGES_S, BANDS, band_of};
use crate::analysis::sweep::by_device::{self, DeviceTally, SeenRun};
use crate::error::Result;
use crate::output::format;

const ROWS_PER_PAGE: usize = 12;

/// Every device under every stop of the slider, in the order of their ids.
pub struct Census {
    dwells: Vec<Span>,
    devices: Vec<DeviceTally>,
}

#[derive(Deserialize)]
pub struct TableRequest {
    flags: Flags,
    search: String,
    sort: Column,
    descending: bool,
    page: usize,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Column {
    Device,
    Readings,
    Transitions,
    Changes,
    False,
    Missed,
}

#[derive(Deserialize)]
pub struct RunsRequest {
    flags: Flags,
    status: String,
    band: usize,
    page: usize,
}

impl Explorer {
    pub(super) fn devices(&self, request: &TableRequest) -> Result<Value> {
        let pipeline = self.setting(&request.flags)?.pipeline;
        let census = self.census(&pipeline)?;
        let at = census.dwells.partition_point(|dwell| *dwell < pipeline.min_dwell);
        let wanted = request.search.trim().to_lowercase();
        let is_found =
            |own: &&DeviceTally| wanted.is_empty() || own.id.to_lowercase().contains(&wanted);
        let figure = |own: &DeviceTally, column| match column {
            Column::Device => None,
            Column::Readings => Some(own.kept),
            Column::Transitions => Some(own.transitions),
            Column::Changes => Some(own.by_dwell[at].changes.into()),
            Column::False => own.by_dwell[at].false_and_missed.map(|[it, _]| it.into()),
            Column::Missed => own.by_dwell[at].false_and_missed.map(|[_, it]| it.into()),
        };
        let found = census.devices.iter().filter(is_found);
        let mut found: Vec<_> = found.map(|own| (figure(own, request.sort), own)).collect();
        match (request.sort, request.descending) {
            (Column::Device, true) => found.reverse(),
            (_, true) => found.sort_by_key(|(key, _)| std::cmp::Reverse(*key)),
            (_, false) => found.sort_by_key(|(key, _)| *key),
        }
        let row = |(_, own): &(_, &DeviceTally)| {
            let columns = [
                Column::Readings,
                Column::Transitions,
                Column::Changes,
                Column::False,
                Column::Missed,
            ];
            json!({ "device": own.id, "figures": columns.map(|column| figure(own, column)) })
        };
        Ok(paged(&found, request.page, row))
    }

    /// Counts the whole runs of each status in each band of length.
    pub(super) fn lengths(&self, request: &OfSetting) -> Result<Value> {
        let census = self.census(&self.setting(&request.flags)?.pipeline)?;
        let mut counts = BTreeMap::<&str, [u64; BANDS]>::new();
        for (status, runs) in census.devices.iter().flat_map(|device| &device.runs) {
            let bands = counts.entry(status).or_default();
            for run in runs {
                bands[band_of(run.length)] += 1;
            }
        }
        let status = |(status, runs): (&str, _)| json!({ "status": status, "colour": status_colour(status), "runs": runs });
        let statuses: Vec<_> = counts.into_iter().map(status).collect();
        Ok(json!({ "edges": BAND_EDGES_S.map(Span::from_secs), "statuses": statuses }))
    }

    /// Lists the runs of one bar of that histogram.
    pub(super) fn runs(&self, request: &RunsRequest) -> Result<Value> {
        let census = self.census(&self.setting(&request.flags)?.pipeline)?;
        let found = census.devices.iter().flat_map(|device| {
            let runs = device.runs.get(&request.status).into_iter().flatten();
            runs.filter(|run| band_of(run.length) == request.band).map(|run| (&device.id, run))
        });
        let row = |(device, run): &(&String, &SeenRun)| {
            json!({
                "device": device,
                "from": run.start,
                "to": run.start + run.length,
                "lasted": format::fleet(run.length),
                "is_real": run.is_real,
            })
        };
        Ok(paged(&found.collect::<Vec<_>>(), request.page, row))
    }

    fn census(&self, chosen: &Pipeline) -> Result<Arc<Census>> {
        let (pipeline, axes) = self.along_stops(chosen);
        self.memos.devices.get((&pipeline, &axes), || {
            let mut devices = match &self.fleet {
                Fleet::Simulated(scenario) => by_device::of_scenario(scenario, &pipeline, &axes),
                Fleet::Recorded(file) => by_device::of_recording(&file.recording, &pipeline, &axes),
            };
            devices.sort_by(|a, b| a.id.cmp(&b.id));
            Ok(Census { dwells: axes.dwells.clone(), devices })
        })
    }
}

/// A page past the end is the last one.
fn paged<T>(all: &[T], page: usize, row: impl Fn(&T) -> Value) -> Value {
    let pages = all.len().div_ceil(ROWS_PER_PAGE).max(1);
    let page = page.min(pages - 1);
    let rows: Vec<_> = all.iter().skip(page * ROWS_PER_PAGE).take(ROWS_PER_PAGE).map(row).collect();
    json!({ "total": all.len(), "page": page, "pages": pages, "rows": rows })
}
