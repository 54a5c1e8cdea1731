//! Counts the instructions of each layer under Valgrind. Other work on the machine does not move them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::{env, fs, process};

use dwellbench_record::{Run, Sample};
use dwellbench_report::gate::{Case, Check, CheckStatus, Kind};
use tokio::process::Command;

use super::cases::exact_checks;
use super::interleave::{Contender, on_engine};
use super::timing::Rules;
use crate::driver::Coverage;
use crate::error::{Error, Result};
use crate::experiments::run::Experiment;
use crate::interrupt::Interrupt;
use crate::output;
use crate::scenario::Rate;

const DEFAULT_THRESHOLD: f64 = 0.01;
/// How the name of each layer's pass ends. The engine keeps these from being inlined.
const PASSES: [(&str, &str); 8] = [
    ("clean", "Shard::clean"),
    ("tables", "Shard::file"),
    ("dedup", "::dedup_pass"),
    ("current", "::current_pass"),
    ("rollup", "::rollup_pass"),
    ("changes", "::changes_pass"),
    ("feed", "Feeds::advance"),
    ("alerts", "Watches::advance"),
];

/// By layer, with all that its pass calls.
type Counted = BTreeMap<&'static str, u64>;

/// Runs each side's engine once. Gives the two results too.
pub async fn compare(
    contenders: &[Contender; 2],
    mut plan: Experiment,
    rules: &Rules,
    interrupt: &Interrupt,
) -> Result<(Case, [Run; 2])> {
    let [baseline, candidate] = contenders.each_ref().map(|contender| match contender {
        Contender::Binary(path) => Ok(path.clone()),
        Contender::Target(own) if own.is_own_engine() => {
            env::current_exe().map_err(Error::inconclusive)
        }
        Contender::Target(other) => {
            Err(Error::Input(format!("--instructions needs binaries, and {other} is a target")))
        }
    });
    let (baseline, candidate) = (baseline?, candidate?);
    process::Command::new("valgrind").arg("--version").output().map_err(|cause| {
        Error::Input(format!("--instructions needs valgrind on the PATH: {cause}"))
    })?;
    // On a schedule, the clock would decide where batches end.
    plan.scenario.settings.load.set_rate(Rate::Max);
    let (before, counted_before) = count(&baseline, &mut plan, interrupt).await?;
    let (after, counted_after) = count(&candidate, &mut plan, interrupt).await?;

    let (mut checks, comparable) = exact_checks([&before, &after], rules);
    let threshold = rules.threshold.unwrap_or(DEFAULT_THRESHOLD);
    let has_worked = |name: &str| {
        let layer = after.layers.iter().find(|layer| layer.name == name);
        layer.and_then(|layer| layer.work.as_ref()).is_some_and(|work| work.rows_in > 0)
    };
    for (layer, _) in PASSES.iter().filter(|(layer, _)| comparable && has_worked(layer)) {
        let counts = [&counted_before, &counted_after].map(|it| it.get(layer));
        checks.push(judge(layer, counts, threshold));
    }
    let basis = "instructions under Valgrind".to_owned();
    Ok((Case::new(&plan.scenario.name, basis, checks), [before, after]))
}

async fn count(binary: &Path, plan: &mut Experiment, stop: &Interrupt) -> Result<(Run, Counted)> {
    output::note(format_args!("counting the instructions of {}", binary.display()));
    let folder = tempfile::tempdir().map_err(Error::inconclusive)?;
    let (profile, mut option) =
        (folder.path().join("out"), OsString::from("--callgrind-out-file="));
    option.push(&profile);
    let mut command = Command::new("valgrind");
    command.args(["--tool=callgrind", "--quiet", "--compress-strings=no"]).arg(option).arg(binary);
    let mut run = on_engine(command, plan, Coverage::Everything, stop).await?.run;
    run.samples = vec![Sample::from(&run)];
    // Without a profile no layer is counted, and none passes.
    Ok((run, by_layer(&String::from_utf8_lossy(&fs::read(&profile).unwrap_or_default()))))
}

/// In Callgrind's format, the lines under `fn=` that begin with a position give that function's own
/// cost and the whole cost of each of its calls.
fn by_layer(profile: &str) -> Counted {
    let (mut counted, mut layer) = (Counted::new(), None);
    for line in profile.lines() {
        if let Some(function) = line.strip_prefix("fn=") {
            // The linker may add a suffix after a dot, and manglings differ in their brackets.
            let name = function.split('.').next().unwrap_or_default().replace('>', "");
            let pass = PASSES.iter().find(|(_, ending)| name.ends_with(ending));
            layer = pass.filter(|_| name.contains("dwellbench_engine")).map(|(layer, _)| *layer);
        } else if let Some(layer) = layer
            && line.starts_with(|c: char| c.is_ascii_digit() || "+-*".contains(c))
        {
            let cost = line.split(' ').nth(1).and_then(|cost| cost.parse::<u64>().ok());
            *counted.entry(layer).or_default() += cost.unwrap_or(0);
        }
    }
    counted
}

fn judge(layer: &str, counts: [Option<&u64>; 2], threshold: f64) -> Check {
    let figure = format!("layers.{layer}.instructions");
    let [Some(&before @ 1..), Some(&after @ 1..)] = counts else {
        let remark = "its pass is not in the profile; is a binary stripped?";
        return Check::new(Kind::Instructions, &figure, CheckStatus::Inconclusive, remark);
    };
    let change = after as f64 / before as f64 - 1.0;
    let (verdict, remark) = match change {
        _ if change > threshold => (CheckStatus::Fail, "worse"),
        _ if change < -threshold => (CheckStatus::Pass, "better"),
        _ => (CheckStatus::Pass, ""),
    };
    let check = Check::new(Kind::Instructions, &figure, verdict, remark).between(before, after);
    Check { change: Some(change), ..check }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_counts_its_calls_once_and_no_other_function() {
        let profile = "events: Ir\nfl=???\nfn=dwellbench_engine::shard::ingest::dedup_pass\n0 100\n\
            cfn=mi_malloc\ncalls=7 0\n0 30\n\nfn=mi_malloc\n0 30\n\n\
            fn=dwellbench_engine::shard::ingest::dedup_pass::{{closure}}\n0 9\n\n\
            fn=<dwellbench_engine::shard::Shard>::clean.llvm.42\n12 5\n+1 6\n* 7\n\ntotals: 187\n";
        assert_eq!(by_layer(profile), [("clean", 18), ("dedup", 130)].into());
    }

    #[test]
    fn only_a_rise_beyond_the_threshold_fails_and_a_missing_pass_does_not_pass() {
        let verdict = |after| judge("dedup", [Some(&1000), after], DEFAULT_THRESHOLD).verdict;
        assert_eq!(
            [Some(&1030), Some(&1005), Some(&900), None].map(verdict),
            [CheckStatus::Fail, CheckStatus::Pass, CheckStatus::Pass, CheckStatus::Inconclusive]
        );
    }
}
