//! Holds a target's hopping and session windows against the model.

use std::fmt::{self, Display, Formatter};

use dwellbench_proto::{FleetTime, Windows, pb};

use super::diff::Output;
use super::equipment::wire;
use super::equipment_outputs::Wire;
use super::outputs::means_agree;
use super::{Conformance, Layer, Tally};
use crate::Watched;
use crate::digest::{mix, text_hash};

impl Conformance {
    /// Has the layers of windows and no others, so that it can be merged into any.
    pub fn of_windows() -> Self {
        let layers = [Layer::Hopping, Layer::Sessions].map(|layer| (layer, Tally::default()));
        Self { layers: layers.into(), ..Self::default() }
    }

    /// Holds one device's hopping windows and its sessions against its model.
    pub fn compare_windows(
        &mut self,
        device: &Watched<'_>,
        asked: Windows,
        [hopping, sessions]: [&[pb::WindowStats]; 2],
    ) {
        let is_retained = device.retains_values(asked.window);
        if let Some(tally) = self.retained(Layer::Hopping, is_retained) {
            tally.compare(device.id, &wire(&device.hopping(asked)), &wire(hopping));
        }
        if let Some(tally) = self.retained(Layer::Sessions, is_retained) {
            tally.compare(device.id, &wire(&device.sessions(asked)), &wire(sessions));
        }
    }
}

impl<'a> Output for Wire<'a, pb::WindowStats> {
    type Key = (&'a str, i64);

    fn key(&self) -> Self::Key {
        (&self.0.sensor, self.0.start_us)
    }

    fn hash(&self) -> u64 {
        let pb::WindowStats { sensor, start_us, end_us, count, min, max, .. } = self.0;
        let [start, end] = [start_us, end_us].map(|time| time.cast_unsigned());
        mix([text_hash(sensor), start, end, *count, (min + 0.0).to_bits(), (max + 0.0).to_bits()])
    }

    fn accepts(&self, Self(found): &Self) -> bool {
        pb::WindowStats { mean: found.mean, ..self.0.clone() } == **found
            && means_agree(self.0.mean, found.mean)
    }
}

impl Display for Wire<'_, pb::WindowStats> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let pb::WindowStats { sensor, start_us, end_us, count, mean, min, max, .. } = self.0;
        write!(f, "window {} to {} of {sensor:?} ", FleetTime(*start_us), FleetTime(*end_us))?;
        write!(f, "(count {count}, mean {mean:?}, min {min:?}, max {max:?})")
    }
}
