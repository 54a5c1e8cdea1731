//! The `[noise]` tables of a scenario. Each kind of noise has one, and a module.

/// Declares a noise's table: its keys with their defaults, and the `enabled` that all share.
macro_rules! noise_table {
    ($(#[$doc:meta])* $table:ident { $($(#[$key_doc:meta])* $key:ident: $type:ty = $default:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $table {
            /// `false` switches the noise off, as leaving out the table does.
            pub enabled: bool,
            $($(#[$key_doc])* pub $key: $type,)*
        }

        impl Default for $table {
            fn default() -> Self {
                Self { enabled: true, $($key: $default,)* }
            }
        }

        impl $crate::noise::Switch for $table {
            fn enabled(&self) -> bool {
                self.enabled
            }
        }
    };
}

/// Declares the table of a noise that is one more kind of message, given its remark.
macro_rules! remark_table {
    ($(#[$doc:meta])* $table:ident($remark:ident) {
        $(#[$every_doc:meta])* every = $every:expr, devices = $devices:expr,
    }) => {
        noise_table! {
            $(#[$doc])*
            $table {
                $(#[$every_doc])*
                every: Span = $every,
                /// The share of devices that send any.
                devices: $crate::Probability = $crate::Probability($devices),
            }
        }

        impl super::Table for $table {
            fn check(&self, place: &super::Place) -> Result<(), super::SettingError> {
                place.key("every").period(self.every)
            }
        }

        impl super::On<$table> {
            pub(super) fn source(&self) -> super::chatter::Source {
                let $table { every, devices, .. } = self.settings;
                super::chatter::Source::new(super::Remark::$remark, every, devices, self.salt)
            }
        }
    };
}

mod alarms;
mod broken_clocks;
mod calibrations;
mod chatter;
mod clocks;
mod counter_ids;
mod delay;
mod dirty_rows;
mod downtime;
mod flap_patterns;
mod flaps;
mod heartbeats;
mod loss;
mod no_ids;
mod outages;
mod reconnect_resends;
mod reordering;
mod repeats;
mod resends;
mod storms;
mod unknown_kinds;

use std::collections::BTreeMap;

use dwellbench_proto::Dictionaries;
use serde::{Deserialize, Serialize};

pub(crate) use self::{broken_clocks::BrokenClock, clocks::Clock, counter_ids::Counter};
pub(crate) use self::{chatter::Chatter, chatter::Remark, downtime::Downtime};
pub(crate) use self::{flap_patterns::Misreporter, flap_patterns::StateFlaps};
use crate::random::Salt;
use crate::settings::Place;
use crate::{Behaviour, SettingError};

/// Declares every noise by its key, which also names its module and its random draws.
macro_rules! noises {
    ($($key:ident: $table:ident,)*) => {
        /// Every kind of noise. One without a table is off.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "each table's type says what it is")]
        pub struct Noise {
            $(#[serde(skip_serializing_if = "Option::is_none")] pub $key: Option<$table>,)*
            /// The scenario's `[behaviour]` tables, by group. They are no part of `[noise]`, and stand
            /// here because a field added to `Group` would break the programs that build one.
            #[serde(skip)]
            pub behaviour: BTreeMap<String, Behaviour>,
            /// What the target's messages carry of a row. A device's history has no more than that.
            #[serde(skip)]
            pub carried: dwellbench_proto::Carried,
        }

        $(pub use self::$key::$table;)*
        $(impl Named for $table { const NAME: &str = stringify!($key); })*
    };
}

noises! {
    repeats: Repeats,
    heartbeats: Heartbeats,
    calibrations: Calibrations,
    alarms: Alarms,
    unknown_kinds: UnknownKinds,
    dirty_rows: DirtyRows,
    resends: Resends,
    reconnect_resends: ReconnectResends,
    flaps: Flaps,
    clocks: Clocks,
    broken_clocks: BrokenClocks,
    outages: Outages,
    storms: Storms,
    delay: Delay,
    reordering: Reordering,
    loss: Loss,
    counter_ids: CounterIds,
    no_ids: NoIds,
}

trait Named {
    const NAME: &str;
}

trait Switch {
    fn enabled(&self) -> bool;
}

trait Table: Named + Switch + Clone {
    fn check(&self, _place: &Place) -> Result<(), SettingError> {
        Ok(())
    }
}

/// A noise that is switched on.
#[derive(Debug)]
pub(crate) struct On<T> {
    pub settings: T,
    salt: Salt,
}

fn switch_on<T: Table>(table: Option<&T>, seed: u64) -> Result<Option<On<T>>, SettingError> {
    let Some(table) = table else { return Ok(None) };
    table.check(&Place::default().key("noise").key(T::NAME))?;
    Ok(table.enabled().then(|| On { settings: table.clone(), salt: Salt::new(seed, T::NAME) }))
}

/// The noises that are switched on.
#[derive(Debug)]
pub(crate) struct NoiseModel {
    pub chatter: Vec<chatter::Source>,
    pub dirty_rows: Option<dirty_rows::Dirt>,
    pub resends: Option<On<Resends>>,
    pub reconnect_resends: Option<On<ReconnectResends>>,
    pub flaps: Option<On<Flaps>>,
    pub clocks: Option<On<Clocks>>,
    pub broken_clocks: Option<On<BrokenClocks>>,
    pub outages: Option<On<Outages>>,
    pub storms: Option<On<Storms>>,
    pub delay: Option<delay::Delays>,
    pub reordering: Option<On<Reordering>>,
    pub loss: Option<On<Loss>>,
    pub counter_ids: Option<On<CounterIds>>,
    pub no_ids: Option<On<NoIds>>,
}

impl NoiseModel {
    /// Checks the tables, and adds the labels that dirty rows need.
    pub fn new(noise: &Noise, seed: u64, labels: &mut Dictionaries) -> Result<Self, SettingError> {
        let chatter = [
            switch_on(noise.repeats.as_ref(), seed)?.map(|on| on.source()),
            switch_on(noise.heartbeats.as_ref(), seed)?.map(|on| on.source()),
            switch_on(noise.calibrations.as_ref(), seed)?.map(|on| on.source()),
            switch_on(noise.alarms.as_ref(), seed)?.map(|on| on.source()),
            switch_on(noise.unknown_kinds.as_ref(), seed)?.map(|on| on.source()),
        ];
        Ok(Self {
            chatter: chatter.into_iter().flatten().collect(),
            dirty_rows: switch_on(noise.dirty_rows.as_ref(), seed)?
                .map(|on| dirty_rows::Dirt::new(&on, labels)),
            resends: switch_on(noise.resends.as_ref(), seed)?,
            reconnect_resends: switch_on(noise.reconnect_resends.as_ref(), seed)?,
            flaps: switch_on(noise.flaps.as_ref(), seed)?,
            clocks: switch_on(noise.clocks.as_ref(), seed)?,
            broken_clocks: switch_on(noise.broken_clocks.as_ref(), seed)?,
            outages: switch_on(noise.outages.as_ref(), seed)?,
            storms: switch_on(noise.storms.as_ref(), seed)?,
            delay: switch_on(noise.delay.as_ref(), seed)?.map(|on| delay::Delays::new(&on)),
            reordering: switch_on(noise.reordering.as_ref(), seed)?,
            loss: switch_on(noise.loss.as_ref(), seed)?,
            counter_ids: switch_on(noise.counter_ids.as_ref(), seed)?,
            no_ids: switch_on(noise.no_ids.as_ref(), seed)?,
        })
    }

    /// About how often noise gives a device something to do, beyond its readings.
    pub fn events_per_second(&self) -> f64 {
        let periods = [
            self.broken_clocks.as_ref().map(|on| on.settings.every),
            self.outages.as_ref().map(|on| on.settings.every),
            self.storms.as_ref().map(|on| on.settings.every),
            self.counter_ids.as_ref().map(|on| on.settings.reboot_every),
        ];
        let periods =
            periods.into_iter().flatten().chain(self.chatter.iter().map(|source| source.every));
        let flaps = self.flaps.as_ref().map_or(0.0, |on| on.settings.edges_per_second());
        periods.map(|period| 1.0 / period.as_secs_f64()).sum::<f64>() + flaps
    }
}
