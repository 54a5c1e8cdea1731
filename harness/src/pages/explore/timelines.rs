//! One device's timeline, as `explain` shows it, with its values.

use dwellbench_proto::{FleetTime, Pipeline, Span};
use dwellbench_report::status_colour;
use dwellbench_report::timeline::events;
use serde::Deserialize;
use serde_json::{Value, json};

use super::setting::Flags;
use super::{Explorer, Fleet};
use crate::analysis::timeline::DeviceHistory;
use crate::error::{Error, Result};

const MOST_EVENTS: usize = 200;

#[derive(Deserialize)]
pub struct TimelineRequest {
    flags: Flags,
    device: String,
    /// Without one, the timeline has the device's whole life.
    window: Option<[FleetTime; 2]>,
    /// Every run is shown, so that no dwell sways whoever labels one.
    as_sent: bool,
}

impl Explorer {
    pub(super) fn timeline(&self, request: &TimelineRequest) -> Result<Value> {
        let mut pipeline = self.setting(&request.flags)?.pipeline;
        if request.as_sent {
            (pipeline.min_dwell, pipeline.rules.damping) = (Span::ZERO, None);
            pipeline.rules.status_dwell.clear();
            pipeline.min_dwell_by_prefix.clear();
        }
        let id = &request.device;
        let history = self.memos.history.get((id, &pipeline), || self.history(id, &pipeline))?;
        let whole = history.period();
        let inside = |[from, to]: &[FleetTime; 2]| from < to && *from < whole[1] && *to > whole[0];
        let [from, to] = request.window.filter(inside).unwrap_or(whole);
        let timeline = history.window(from, to);
        let colours = timeline.readings.iter().map(|it| (&it.status, status_colour(&it.status)));
        let events = events(&timeline);
        let texts = events
            .rows
            .iter()
            .take(MOST_EVENTS)
            .map(|row| row.iter().map(|cell| &cell.text).collect::<Vec<_>>());
        Ok(json!({
            "whole": whole,
            "colours": colours.collect::<Vec<_>>(),
            "values": history.values(timeline.from, timeline.to),
            "events": {
                "columns": events.header,
                "rows": texts.collect::<Vec<_>>(),
                "total": events.rows.len(),
            },
            "timeline": timeline,
        }))
    }

    fn history(&self, id: &str, pipeline: &Pipeline) -> Result<DeviceHistory> {
        let unknown = || Error::Input(format!("{} has no device {id:?}", self.name()));
        match &self.fleet {
            Fleet::Simulated(scenario) => {
                let mut scenario = scenario.clone();
                scenario.settings.pipeline.clone_from(pipeline);
                Ok(DeviceHistory::new(&scenario, scenario.fleet.index_of(id).ok_or_else(unknown)?))
            }
            Fleet::Recorded(file) => {
                let device = file.recording.index_of(id).ok_or_else(unknown)?;
                let device = &file.recording.devices[device];
                DeviceHistory::of_recorded(&file.recording, device, pipeline)
            }
        }
    }
}
