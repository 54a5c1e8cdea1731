//! Holds a target's answers about equipment against the model.

use std::collections::HashMap;

use dwellbench_proto::{FleetTime, Span, pb};

use super::equipment_outputs::{RetainedAlert, Wire};
use super::outputs::{RetainedBin, Transitions};
use super::{Conformance, Layer, Tally};
use crate::Watched;

/// What a target answered about equipment, for any set of devices.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "named after the queries")]
pub struct EquipmentAnswers {
    pub levels: Vec<pb::SensorLevel>,
    pub bins: Vec<pb::Bin>,
    pub flapping: Vec<pb::DeviceTransitions>,
    pub silent: Vec<pb::SilentDevice>,
    pub outliers: Vec<pb::Outlier>,
    pub alerts: Vec<pb::Alert>,
    /// The rows of all digests, one after another.
    pub digest_lines: Vec<pb::Alert>,
}

/// What the target was asked for wider bins.
#[derive(Clone, Copy, Debug)]
pub struct WiderBins {
    /// A multiple of the pipeline's bin.
    pub width: Span,
    /// Within which they start.
    pub window: Span,
}

impl EquipmentAnswers {
    /// Sorts the rows by device. Those of one device keep their order.
    pub fn by_device(self) -> HashMap<String, Self> {
        let mut all = HashMap::<String, Self>::new();
        macro_rules! sort {
            ($($rows:ident),*) => {$(
                for row in self.$rows {
                    all.entry(row.device_id.clone()).or_default().$rows.push(row);
                }
            )*};
        }
        sort!(levels, bins, flapping, silent, outliers, alerts, digest_lines);
        all
    }
}

pub(super) fn wire<Row>(rows: &[Row]) -> Vec<Wire<'_, Row>> {
    rows.iter().map(Wire).collect()
}

fn whole_bins(rows: &[pb::Bin]) -> Vec<RetainedBin<'_>> {
    rows.iter().map(|row| RetainedBin::whole(row.into())).collect()
}

pub(super) fn counted(rows: &[pb::DeviceTransitions]) -> Vec<Transitions> {
    rows.iter().map(|row| Transitions { least: row.transitions, most: row.transitions }).collect()
}

fn retained<'a>(rows: &'a [pb::Alert], device: &Watched<'_>) -> Vec<RetainedAlert<'a>> {
    let retains = |alert: &pb::Alert| device.retains_alert(FleetTime(alert.at_us));
    rows.iter().map(|alert| RetainedAlert { alert, retained: retains(alert) }).collect()
}

impl Conformance {
    /// Has the layers about equipment and no others, so that it can be merged into any.
    pub fn of_equipment() -> Self {
        let layers = Layer::EQUIPMENT.map(|layer| (layer, Tally::default())).into();
        Self { layers, ..Self::default() }
    }

    /// Holds one device's answers against its model.
    pub fn compare_equipment(
        &mut self,
        device: &Watched<'_>,
        WiderBins { width, window }: WiderBins,
        found: &EquipmentAnswers,
    ) {
        let &Watched { id, settings, model, .. } = device;
        let [has_levels, has_bins, has_outliers] =
            [settings.level_window, window, settings.outlier_window]
                .map(|it| device.retains_values(it));
        if let Some(tally) = self.retained(Layer::Levels, has_levels) {
            tally.compare(id, &wire(&device.levels()), &wire(&found.levels));
        }
        if let Some(tally) = self.retained(Layer::Bins, has_bins) {
            tally.compare(id, &whole_bins(&device.bins(width, window)), &whole_bins(&found.bins));
        }
        if let Some(tally) = self.retained(Layer::Flapping, device.retains_transitions()) {
            tally.compare(id, &counted(device.flapping().as_slice()), &counted(&found.flapping));
        }
        if let Some(tally) = self.retained(Layer::Silent, true) {
            tally.compare(id, &wire(device.silent().as_slice()), &wire(&found.silent));
        }
        if let Some(tally) = self.retained(Layer::Outliers, has_outliers) {
            tally.compare(id, &wire(&device.outliers()), &wire(&found.outliers));
        }
        if let Some(tally) = self.retained(Layer::Alerts, !model.outruns_retention()) {
            let expected = device.alerts();
            tally.compare(id, &retained(&expected, device), &retained(&found.alerts, device));
        }
        if let Some(tally) = self.retained(Layer::Digests, true) {
            let expected = device.digest_lines();
            tally.compare(id, &retained(&expected, device), &retained(&found.digest_lines, device));
        }
    }

    /// Counts a device under a layer, and hands back the tally if retention guarantees an answer.
    pub(super) fn retained(&mut self, layer: Layer, guaranteed: bool) -> Option<&mut Tally> {
        let tally = self.tally(layer);
        tally.devices += u64::from(guaranteed);
        tally.devices_beyond_retention += u64::from(!guaranteed);
        guaranteed.then_some(tally)
    }
}
