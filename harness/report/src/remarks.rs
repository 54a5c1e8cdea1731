//! The sentences that stand beside a verdict without changing it.

use dwellbench_checker::Layer;
use dwellbench_record::{Cause, Remarks};

use crate::format;

/// Returns the layers that were not judged, the checks during the load, and the target's notes.
pub fn notes(Remarks { notes, not_judged, checked_during_load, .. }: &Remarks) -> Vec<String> {
    let names: Vec<_> = not_judged.iter().map(|layer| layer.name()).collect();
    let not_judged = (!names.is_empty()).then(|| format!("Not judged: {}", names.join(", ")));
    let checked = checked_during_load.map(|checks| {
        format!("During the load a device was checked {}", format::counted(checks, "time"))
    });
    not_judged
        .into_iter()
        .chain(checked)
        .chain(notes.iter().map(|note| format!("Note: {note}")))
        .collect()
}

/// Returns two lines for each cause: what the wrong rows match, and what to do.
pub fn causes(causes: &[Cause]) -> Vec<String> {
    let lines = |Cause { layer, pipeline, fix, devices_matched, devices_tried }: &Cause| {
        let (table, tried) = (table_name(*layer), format::counted(*devices_tried, "wrong device"));
        let matched = format!("on {devices_matched} of {tried} tried");
        [format!("{table}: these match a pipeline {pipeline}, {matched}."), format!("  {fix}")]
    };
    causes.iter().flat_map(lines).collect()
}

/// Names a layer's table as the flag of `check` does.
pub fn table_name(layer: Layer) -> &'static str {
    if layer == Layer::Dedup { "kept" } else { layer.name() }
}
