//! When a gateway is down, for whichever reason.

use std::ops::Range;

use dwellbench_proto::FleetTime;

use super::outages::Failures;
use crate::NoiseCounts;
use crate::model::Model;

/// A gateway's outages and storms in order of time, joined where they overlap.
#[derive(Clone, Debug)]
pub struct Downtime {
    failures: Option<Failures>,
    next_storm: FleetTime,
}

impl Downtime {
    pub fn new(model: &Model, device: u32) -> Self {
        let (noise, gateway) = (&model.noise, model.gateway_of(device));
        let storm = noise.storms.as_ref().and_then(|on| on.first(gateway, model.start));
        Self {
            failures: noise.outages.as_ref().and_then(|on| Failures::new(on, gateway, model.start)),
            next_storm: storm.unwrap_or(FleetTime::MAX),
        }
    }

    /// The next stretch that starts by the fleet's end.
    pub fn next(&mut self, model: &Model, counts: &mut NoiseCounts) -> Option<Range<FleetTime>> {
        let mut down = self.take(model, model.end, counts)?;
        while let Some(more) = self.take(model, down.end.min(model.end), counts) {
            down.end = down.end.max(more.end);
        }
        Some(down)
    }

    /// The earliest outage or storm, if it starts by `latest`.
    fn take(
        &mut self,
        model: &Model,
        latest: FleetTime,
        counts: &mut NoiseCounts,
    ) -> Option<Range<FleetTime>> {
        if let (Some(failures), Some(on)) = (&mut self.failures, &model.noise.outages)
            && failures.next.start <= latest.min(self.next_storm)
        {
            let outage = failures.next.clone();
            failures.advance(on);
            counts.outages += 1;
            return Some(outage);
        }
        let start = self.next_storm;
        let storms = &model.noise.storms.as_ref().filter(|_| start <= latest)?.settings;
        self.next_storm = start + storms.every;
        counts.storms += 1;
        Some(start..start + storms.lasts)
    }
}
