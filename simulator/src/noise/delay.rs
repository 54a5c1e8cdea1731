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
    const NAME: &str = "delay";

    fn check(&self, place: &Place) -> Result<(), SettingError> {
        self.lasts.check(&place.key("lasts"))
    }
}

#[derive(Debug)]
pub struct Delays {
    salt: Salt,
    micros: Box<Quantiles>,
}

impl Delays {
    pub(super) fn new(on: &On<Delay>) -> Self {
        let micros = random::normal_quantiles()
            .map(|deviations| on.settings.lasts.at(deviations).micros() as f64);
        Self { salt: on.salt, micros: Box::new(micros) }
    }

    #[inline]
    pub fn of(&self, key: u64, counts: &mut NoiseCounts) -> Span {
        counts.delayed_rows += 1;
        Span::from_micros(random::whole(random::draw(&self.micros, self.salt.bits(key))))
    }
}
