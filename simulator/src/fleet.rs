//! The fleet as other crates see it.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use dwellbench_proto::{Dictionaries, FleetTime};

use crate::device::Device;
use crate::ids::write_device_id;
use crate::model::Model;
use crate::noise::Downtime;
use crate::row::{Output, SimRow};
use crate::{FleetSettings, Group, History, Noise, SettingError, Stream};

/// A group's rate is estimated from about so many rows, and at most a tenth of them per device.
const SAMPLED_ROWS: u32 = 500_000;
const SAMPLED_DEVICES: usize = 2000;

/// Simulated devices, any of which can be generated alone. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Fleet(pub(crate) Arc<Model>);

/// A stretch of a device's real life. It lasts until the next one starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Episode<'a> {
    /// A device's first episode starts with the fleet.
    pub started_at: FleetTime,
    /// The true status.
    pub status: &'a str,
}

impl Fleet {
    /// Checks the settings. With no group, all devices belong to a default one.
    pub fn new(
        settings: &FleetSettings,
        groups: &[Group],
        noise: &Noise,
    ) -> Result<Self, SettingError> {
        Model::new(settings, groups, noise).map(|model| Self(Arc::new(model)))
    }

    /// No row is read before this.
    pub fn start(&self) -> FleetTime {
        self.0.start
    }

    /// No row arrives after this.
    pub fn end(&self) -> FleetTime {
        self.0.end
    }

    /// How many devices there are. Their indexes count from 0.
    pub fn devices(&self) -> u32 {
        self.0.settings.devices
    }

    /// Such as `pump-000007`.
    pub fn device_id(&self, index: u32) -> String {
        let mut id = Vec::new();
        write_device_id(&self.0.groups[self.group_of(index)].id_stem, index, &mut id);
        String::from_utf8(id).expect("ids are made of text")
    }

    /// The device that has exactly this id.
    pub fn index_of(&self, device_id: &str) -> Option<u32> {
        let index = device_id.rsplit_once('-')?.1.parse().ok()?;
        (index < self.devices() && self.device_id(index) == device_id).then_some(index)
    }

    /// The position of a device's group in [`group_names`](Self::group_names).
    pub fn group_of(&self, index: u32) -> usize {
        self.0.group_of(index)
    }

    /// In the order of the scenario.
    pub fn group_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.groups.iter().map(|group| group.settings.name.as_str())
    }

    /// How the ids of each group's devices start, in the order of the scenario.
    pub fn group_prefixes(&self) -> impl ExactSizeIterator<Item = String> {
        self.0.groups.iter().map(|group| {
            let own = group.behaviour.as_ref().and_then(|own| own.settings.prefix.clone());
            own.unwrap_or_else(|| format!("{}-", group.settings.name))
        })
    }

    /// The labels behind the codes of every batch and history.
    pub fn dictionaries(&self) -> &Dictionaries {
        &self.0.labels
    }

    /// A device's real life, without generating its rows.
    pub fn episodes(&self, index: u32) -> impl Iterator<Item = Episode<'_>> {
        let group = &self.0.groups[self.group_of(index)];
        let mut life = self.0.life(index);
        iter::from_fn(move || {
            let status = &self.0.labels.statuses[usize::from(group.states[life.state].status)];
            let episode = Episode { started_at: life.started_at, status };
            (episode.started_at <= self.end()).then(|| {
                life.next_episode(group);
                episode
            })
        })
    }

    /// When a device's gateway was down, storms included. The last may outlast the fleet.
    pub fn outages(&self, index: u32) -> impl Iterator<Item = Range<FleetTime>> {
        let mut downtime = Downtime::new(&self.0, index);
        let mut uncounted = crate::NoiseCounts::default();
        iter::from_fn(move || downtime.next(&self.0, &mut uncounted))
    }

    /// Puts all that one device delivered into `history`, whose memory is used again.
    pub fn history(&self, index: u32, history: &mut History) {
        history.refill(self, index);
    }

    /// The rows of these devices, in order of arrival.
    pub fn stream(&self, devices: Range<u32>) -> Stream {
        Stream::new(self, devices.start..devices.end.min(self.devices()))
    }

    /// The mean rows that the whole fleet delivers in a second of fleet time. It is estimated by
    /// simulating a sample of each group, which takes some milliseconds.
    pub fn rows_per_second(&self) -> f64 {
        let members = self.members(0..self.devices());
        members.iter().map(|members| self.mean_rate(members) * members.len() as f64).sum()
    }

    /// Returns how many rows of these devices arrive in each of so many equal parts of the fleet's
    /// time. Only a `share` of each group is simulated, and stands for the rest.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is in range")]
    pub fn arrivals(&self, devices: Range<u32>, parts: usize, share: f64) -> Vec<f64> {
        let (model, mut rows) = (&*self.0, vec![0.0; parts]);
        let parts_per_us = parts as f64 / model.settings.duration.micros() as f64;
        for members in self.members(devices) {
            let sampled = members.len().min((share * members.len() as f64).ceil() as usize);
            let weight = members.len() as f64 / sampled as f64;
            let mut output = Output::new(|row: SimRow| {
                let part = (row.arrival.0 - model.start.0) as f64 * parts_per_us;
                rows[(part as usize).min(parts - 1)] += weight;
            });
            for index in spread(&members).take(sampled) {
                Device::new(model, index, &mut output.counts).run(model, model.end, 0, &mut output);
            }
        }
        rows
    }

    /// Returns the indexes of each group's devices among these.
    fn members(&self, devices: Range<u32>) -> Vec<Vec<u32>> {
        let mut members = vec![Vec::new(); self.0.groups.len()];
        devices.for_each(|index| members[self.group_of(index)].push(index));
        members
    }

    fn mean_rate(&self, members: &[u32]) -> f64 {
        let (mut rows, mut seconds) = (0, f64::MIN_POSITIVE);
        for index in spread(members).take(SAMPLED_DEVICES) {
            let mut output = Output::new(|_| rows += 1);
            let mut device = Device::new(&self.0, index, &mut output.counts);
            device.run(&self.0, self.start(), SAMPLED_ROWS / 10, &mut output);
            seconds += device.due().min(self.end()).since(self.start()).as_secs_f64();
            if rows >= SAMPLED_ROWS {
                break;
            }
        }
        f64::from(rows) / seconds
    }
}

/// Visits each member once. The prime stride spreads the first of them over the gateways.
fn spread(members: &[u32]) -> impl Iterator<Item = u32> {
    const STRIDE: u64 = 2_654_435_761;
    let count = members.len() as u64;
    (0..count).map(move |turn| members[usize::try_from(turn * STRIDE % count).unwrap_or(0)])
}
