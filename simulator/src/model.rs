//! The checked settings of a fleet, in the form that its devices read.

use dwellbench_proto::{Carried, Dictionaries, FleetTime};

use crate::behaviour::roster;
use crate::life::{GroupModel, Life};
use crate::noise::NoiseModel;
use crate::random::{self, Quantiles, Salt};
use crate::row::SimRow;
use crate::settings::Place;
use crate::{Behaviour, FleetSettings, Group, Noise, SettingError, labels};

/// A device's whole history is held in memory while it is checked.
const MAX_ROWS_PER_DEVICE: f64 = 20e6;

#[derive(Debug)]
pub struct Model {
    pub settings: FleetSettings,
    pub start: FleetTime,
    pub end: FleetTime,
    pub groups: Vec<GroupModel>,
    pub noise: NoiseModel,
    pub labels: Dictionaries,
    pub readings: Salt,
    pub carried: Carried,
    normal: &'static Quantiles,
    lives: Salt,
    shares: Vec<f64>,
    /// The group and the variant of each device in turn. It is empty unless a group has variants.
    roster: Vec<(u8, u8)>,
}

impl Model {
    pub fn new(
        settings: &FleetSettings,
        groups: &[Group],
        noise: &Noise,
    ) -> Result<Self, SettingError> {
        let root = Place::default();
        let default_group = [Group::default()];
        let groups = if groups.is_empty() { &default_group } else { groups };
        settings.check(&root.key("fleet"))?;
        Group::check_all(groups, &root.key("group"))?;
        Behaviour::check_all(&noise.behaviour, groups, &root.key("behaviour"))?;
        let mut labels = labels::dictionaries(groups);
        let start = settings.start.resolve();
        let model = |group: &Group| {
            GroupModel::new(group, noise.behaviour.get(&group.name), &labels, start)
        };
        let mut model = Self {
            settings: settings.clone(),
            start,
            end: start + settings.duration,
            groups: groups.iter().map(model).collect(),
            noise: NoiseModel::new(noise, settings.seed, &mut labels)?,
            labels,
            readings: Salt::new(settings.seed, "readings"),
            carried: noise.carried.clone(),
            normal: random::normal_quantiles(),
            lives: Salt::new(settings.seed, "lives"),
            shares: groups.iter().map(|group| group.share).collect(),
            roster: Vec::new(),
        };
        if noise.behaviour.values().any(|behaviour| !behaviour.variants.is_empty()) {
            let shares = |group: &GroupModel| match &group.behaviour {
                Some(own) => own.settings.variants.iter().map(|variant| variant.share).collect(),
                None => vec![1.0],
            };
            model.roster =
                roster(&model.shares, &model.groups.iter().map(shares).collect::<Vec<_>>());
        }
        model.check_size(&root.key("fleet").key("duration"))?;
        Ok(model)
    }

    fn check_size(&self, place: &Place) -> Result<(), SettingError> {
        self.groups.iter().try_for_each(|group| {
            let per_second = group.rows_per_second()
                + group.changes_per_second
                + group.settings.incidents_per_second()
                + self.noise.flaps.as_ref().map_or(0.0, |on| group.flips_per_second(&on.settings))
                + self.noise.events_per_second();
            let rows = per_second * self.settings.duration.as_secs_f64();
            place.require(
                rows <= MAX_ROWS_PER_DEVICE,
                format_args!(
                    "a device of the group {} would have about {rows:.0} rows and events, and the \
                     limit is {MAX_ROWS_PER_DEVICE}; shorten the duration, or make readings, \
                     changes or noise less frequent",
                    group.settings.name
                ),
            )
        })
    }

    pub fn group_of(&self, device: u32) -> usize {
        self.place_of(device).0
    }

    /// Returns a device's group and variant. Without a roster, steps of the golden ratio keep every
    /// stretch of indexes close to the groups' shares.
    fn place_of(&self, device: u32) -> (usize, u8) {
        if self.roster.is_empty() {
            let bits = u64::from(device).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            return (random::pick(&self.shares, bits), 0);
        }
        let (group, variant) = self.roster[device as usize % self.roster.len()];
        (group.into(), variant)
    }

    /// Turns true levels into what the sensors read, to three decimals. The steps for one row wait
    /// on each other, so passes of their own are much quicker than doing them as each row is made.
    pub fn measure(&self, rows: &mut [SimRow]) {
        for row in rows.iter_mut().filter(|row| !row.value.is_nan()) {
            let spread = self.groups[usize::from(row.group)].spreads[usize::from(row.sensor)];
            let key = row.key.wrapping_add(u64::from(row.sensor));
            let deviations = random::draw(self.normal, random::mix(self.readings.bits(key)));
            row.value += spread * deviations;
        }
        for row in rows.iter_mut().filter(|row| !row.value.is_nan()) {
            let thousandths = row.value * 1000.0;
            row.value = random::whole(thousandths + 0.5_f64.copysign(thousandths)) as f64 / 1000.0;
        }
    }

    /// Leaves of a row what a message carries, but for its event id.
    pub fn carry(&self, row: &mut SimRow) {
        let carried = &self.carried;
        let (has_name, has_value) =
            carried.name_and_value(&self.labels.sensors[usize::from(row.sensor)]);
        row.timestamp = carried.time(row.timestamp);
        row.kind = if carried.lacks_kind { labels::TELEMETRY } else { row.kind };
        row.status = if carried.lacks_status { labels::NONE } else { row.status };
        row.sensor = if has_name { row.sensor } else { labels::NONE };
        row.value = if has_value { row.value } else { f64::NAN };
    }

    pub fn gateway_of(&self, device: u32) -> u32 {
        device / self.settings.gateway_size
    }

    pub fn life(&self, device: u32) -> Life {
        let (group, variant) = self.place_of(device);
        Life::new(&self.groups[group], variant, self.lives.stream(device), self.start)
    }

    /// A device's rows and events in a second, roughly and without simulating any.
    pub fn nominal_rate(&self) -> f64 {
        let rows = self.groups.iter().map(|group| group.settings.share * group.rows_per_second());
        rows.sum::<f64>() / self.shares.iter().sum::<f64>() + self.noise.events_per_second()
    }
}
