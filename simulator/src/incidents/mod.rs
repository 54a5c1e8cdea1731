//! What really goes wrong with a device apart from its status, and what alerts are scored against.

mod deaths;
mod overheating;

use std::iter;
use std::ops::Range;

use dwellbench_proto::{FleetTime, Span};

pub use self::{deaths::Deaths, overheating::Overheating};
use crate::model::Model;
use crate::random::{Random, Salt};
use crate::{Fleet, Group, Lengths, labels};

/// Something that somebody should be told of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Incident<'a> {
    /// What happened.
    pub kind: IncidentKind<'a>,
    /// It may outlast the fleet.
    pub during: Range<FleetTime>,
}

/// What happened to a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IncidentKind<'a> {
    /// The sensor of this name read high.
    Overheating(&'a str),
    /// It made no message.
    Death,
}

/// One device's incidents of one kind, from a random stream of their own.
#[derive(Debug)]
struct Recurrence {
    random: Random,
    every: Span,
    lasts: Lengths,
    /// The present one, or else the next.
    current: Range<FleetTime>,
}

impl Recurrence {
    fn new(model: &Model, name: &str, device: u32, every: Span, lasts: Lengths) -> Self {
        let random = Salt::new(model.settings.seed, name).stream(device);
        let mut stretches = Self { random, every, lasts, current: model.start..model.start };
        stretches.advance();
        stretches
    }

    fn advance(&mut self) -> Range<FleetTime> {
        let start = self.current.end + self.random.wait(self.every);
        let end = start + self.lasts.draw(&mut self.random);
        std::mem::replace(&mut self.current, start..end)
    }

    fn pass_to(&mut self, now: FleetTime) {
        while self.current.end <= now {
            self.advance();
        }
    }

    fn up_to(mut self, end: FleetTime) -> impl Iterator<Item = Range<FleetTime>> {
        iter::from_fn(move || (self.current.start <= end).then(|| self.advance()))
    }
}

/// The incidents of a device whose group has any.
#[derive(Debug)]
pub(crate) struct Incidents {
    /// With the code of the sensor.
    overheating: Option<(Recurrence, u16)>,
    deaths: Option<Recurrence>,
}

impl Incidents {
    pub fn new(model: &Model, group: &Group, device: u32) -> Option<Self> {
        let overheating = group.overheating.as_ref().map(|table| {
            let stretches = Recurrence::new(model, "overheating", device, table.every, table.lasts);
            (stretches, labels::code(&model.labels.sensors, &table.sensor))
        });
        let deaths = group.deaths.as_ref();
        let deaths =
            deaths.map(|table| Recurrence::new(model, "deaths", device, table.every, table.lasts));
        (overheating.is_some() || deaths.is_some()).then_some(Self { overheating, deaths })
    }

    /// Moves on to `now`, and returns whether the device is dead then.
    #[inline(never)]
    pub fn is_dead(&mut self, now: FleetTime) -> bool {
        if let Some((stretches, _)) = &mut self.overheating {
            stretches.pass_to(now);
        }
        self.deaths.as_mut().is_some_and(|deaths| {
            deaths.pass_to(now);
            deaths.current.contains(&now)
        })
    }

    /// What overheating adds to a sensor's level, at the time that [`Self::is_dead`] was asked.
    #[inline(never)]
    pub fn heat(&self, group: &Group, sensor: u16, now: FleetTime) -> f64 {
        match (&self.overheating, &group.overheating) {
            (Some((Recurrence { current, .. }, hot)), Some(table))
                if *hot == sensor && current.contains(&now) =>
            {
                table.risen(current, now)
            }
            _ => 0.0,
        }
    }
}

impl Group {
    /// At most about how many incidents a device has in a second.
    pub(crate) fn incidents_per_second(&self) -> f64 {
        let overheating = self.overheating.iter().map(|table| table.every);
        let periods = overheating.chain(self.deaths.iter().map(|table| table.every));
        periods.map(|every| 1.0 / every.as_secs_f64()).sum()
    }
}

impl Fleet {
    /// A device's incidents that begin by the fleet's end: kind by kind, in order of time.
    pub fn incidents(&self, index: u32) -> Vec<Incident<'_>> {
        let group = &self.0.groups[self.group_of(index)].settings;
        let Some(Incidents { overheating, deaths }) = Incidents::new(&self.0, group, index) else {
            return Vec::new();
        };
        let sensor = |code: u16| self.0.labels.sensors[usize::from(code)].as_str();
        let kinds = [
            overheating.map(|(all, code)| (all, IncidentKind::Overheating(sensor(code)))),
            deaths.map(|all| (all, IncidentKind::Death)),
        ];
        let incidents = kinds.into_iter().flatten().flat_map(|(stretches, kind)| {
            stretches.up_to(self.end()).map(move |during| Incident { kind, during })
        });
        incidents.collect()
    }
}
