//! The command that shows a failure again on one device.

use dwellbench_record::Run;

use super::run::Experiment;
use crate::scenario::RuleArgs;

/// Returns the command for the first device that differs, in the first layer that does.
pub fn first_difference(experiment: &Experiment, run: &Run) -> Option<String> {
    let Experiment { scenario, source, target, .. } = experiment;
    let differences = run.layers.iter().flat_map(|layer| &layer.check.first_differences);
    let mut devices = differences.filter_map(|difference| difference.device.as_deref());
    let device = devices.find(|id| scenario.fleet.index_of(id).is_some())?;
    let (fleet, pipeline) = (&scenario.settings.fleet, &scenario.settings.pipeline);
    let mut flags = vec![
        ("device", device.to_owned()),
        ("seed", fleet.seed.to_string()),
        ("devices", fleet.devices.to_string()),
        ("duration", run.setup.duration.to_string()),
        ("start", fleet.start.to_string()),
        ("lookback", pipeline.lookback.to_string()),
        ("min-dwell", pipeline.min_dwell.to_string()),
        ("batch-rows", scenario.settings.load.batch_rows.get().to_string()),
    ];
    flags.extend(
        scenario.pipeline_file.as_ref().map(|file| ("pipeline", file.display().to_string())),
    );
    flags.extend(RuleArgs::flags(&pipeline.rules));
    let group = scenario.fleet.group_of(scenario.fleet.index_of(device)?);
    let group = scenario.fleet.group_names().nth(group)?;
    let group_dwell =
        scenario.prefix_of(group).ok().and_then(|it| pipeline.min_dwell_by_prefix.get(&it));
    flags.extend(group_dwell.map(|dwell| ("group-dwell", format!("{group}={dwell}"))));
    flags.extend(match &target.data_dir {
        Some(folder) => Some(("data-dir", folder.display().to_string())),
        None => (!target.address.is_own_engine()).then(|| ("target", target.address.to_string())),
    });
    let layers: Vec<_> = target.layers.iter().map(|layer| layer.name()).collect();
    flags.extend((!layers.is_empty()).then(|| ("layers", layers.join(","))));
    let flags: Vec<_> =
        flags.iter().map(|(flag, value)| format!("--{flag} {}", shell_word(value))).collect();
    Some(format!("dwellbench run {} {}", shell_word(&source.to_string_lossy()), flags.join(" ")))
}

/// Quotes whatever a shell would read as more than text.
fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "-_./:=".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_in_a_shell() {
        assert_eq!(shell_word("pump-000007"), "pump-000007");
        assert_eq!(shell_word("Bob's $(fleet).toml"), r"'Bob'\''s $(fleet).toml'");
    }
}
