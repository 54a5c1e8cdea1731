//! The time that a message takes to cross the network.

use dwellbench_proto::Span;

use super::{On, Table};
use crate::random::{self, Quantiles, Salt};
use crate::settings::Place;
use crate::{Lengths, NoiseCounts, SettingError};

noise_table! {
    /// The time that a message takes to cross the network. It does not overtake an earlier one.
    Delay {
        /// How long it takes.
        lasts: Lengths = Lengths {
            max: Some(Span::from_millis(4700)),
            ..Lengths::new(Span::from_millis(107), Span::from_millis(306))
        },
    }
}

impl Table for Delay {
    fn check(&self, place: &Place) -> Result<(), SettingError> {
        self.lasts.check(&place.key("lasts"))
    }
}

#[derive(Debug)]
pub struct Delays {
    salt: Salt,
    lasts: Box<Quantiles<Span>>,
}

impl Delays {
    pub(super) fn new(on: &On<Delay>) -> Self {
        let lasts = random::normal_quantiles().map(|deviations| on.settings.lasts.at(deviations));
        Self { salt: on.salt, lasts: Box::new(lasts) }
    }

    #[inline]
    pub fn of(&self, key: u64, counts: &mut NoiseCounts) -> Span {
        counts.delayed_rows += 1;
        random::draw_span(&self.lasts, self.salt.bits(key))
    }
}
