//! What must not differ at all between two runs: input, settings, counts and answers.

use dwellbench_checker::Verdict;
use dwellbench_record::{Capacity, Run};
use dwellbench_report::figure::{self, Figures, is_within};
use dwellbench_report::format;
use dwellbench_report::gate::{Check, CheckStatus, Kind};
use serde::Deserialize;
use serde_json::Value;

use crate::scenario::Settings;

/// The settings that the rows are made from.
const INPUT: [&str; 4] = ["fleet", "group", "noise", "--device"];
/// They change nothing that a run does.
const INERT: [&str; 3] = ["description", "goals", "limits"];
/// The same rows always give the same in these.
const OF_THE_ROWS: [&str; 2] = ["noise", "digests.input"];
/// With the same settings they give the same in these too, unless the target took a liberty.
const ALWAYS: [&str; 4] = ["counts", "digests.clean", "digests.dedup", "digests.current"];
/// And in these, unless a retention lets answers go at any time.
const USUALLY: [&str; 7] = [
    "digests",
    "fidelity",
    "policies.gap",
    "equipment.alerts",
    "equipment.digests",
    "equipment.outliers.found",
    "equipment.scores",
];
/// Figures with one of these keys rest on a stream, and so on when a fault cut it.
const STREAMED: [&str; 7] = [
    "feed",
    "alerts",
    "digests.digests",
    "equipment",
    "detection_delay",
    "phantom_changes",
    "retractions",
];

/// What a run says of itself: its verdict, and its limits.
pub fn own_checks(run: &Run) -> Vec<Check> {
    let worst_limit = run.limits.iter().map(|limit| limit.verdict).max();
    let layers = run.judged_layers().filter(|layer| layer.verdict != Verdict::Pass);
    let mut findings = run.problems.clone();
    if findings.is_empty() {
        findings.extend(layers.map(|layer| format!("{} {}", layer.name, layer.verdict.name())));
    }
    let is_for_a_limit = findings.is_empty() && worst_limit == Some(run.verdict);
    let (verdict, remark) = match if is_for_a_limit { Verdict::Pass } else { run.verdict } {
        Verdict::Pass if run.remarks.not_judged.is_empty() => {
            (CheckStatus::Pass, "every layer is right")
        }
        Verdict::Pass => (CheckStatus::Pass, "every judged layer is right"),
        Verdict::Inconclusive => (CheckStatus::Inconclusive, "not all was checked"),
        Verdict::Fail => (CheckStatus::Fail, "the run failed"),
    };
    let own = Check::new(Kind::Run, "conformance", verdict, remark);
    let found = Some(findings.join("; ")).filter(|text| !text.is_empty());
    let limits = run.limits.iter().map(|limit| {
        let remark = if limit.value.is_some() { "" } else { "no samples" };
        Check::new(Kind::Limit, &limit.figure, limit.verdict.into(), remark)
            .between(limit.limit.as_str(), limit.value)
    });
    [own.between(Value::Null, found)].into_iter().chain(limits).collect()
}

/// The settings that differ. If they gave other rows, the first check says so.
pub fn settings(sides: [&Run; 2], load_matters: bool) -> Vec<Check> {
    let mut checks = differences(Kind::Setting, &sides.map(settings_of));
    let [before, after] = sides.map(|run| run.digests.get("input"));
    if checks.iter().any(is_of_input) && (before.is_none() || before != after) {
        checks.insert(0, other_input());
    }
    let excused = |check: Check| {
        if !load_matters && is_within(&check.figure, "load") { check.advisory() } else { check }
    };
    checks.into_iter().map(excused).collect()
}

pub fn is_of_input(setting: &Check) -> bool {
    INPUT.iter().any(|table| is_within(&setting.figure, table))
}

pub fn other_input() -> Check {
    let remark = "other rows, so nothing can be compared";
    Check::new(Kind::Input, "input", CheckStatus::Inconclusive, remark)
}

/// The counts and answers that differ, or else one check that says how many are the same.
pub fn answers(sides: [&Run; 2]) -> Vec<Check> {
    let (expires, was_cut) = (sides.into_iter().any(has_retention), sides.into_iter().any(was_cut));
    let took_liberties = sides.into_iter().any(Run::took_liberties);
    let results = ALWAYS.iter().chain(USUALLY.iter().filter(|_| !expires));
    let tables = OF_THE_ROWS.iter().chain(results.filter(|_| !took_liberties));
    // A stored baseline may be from before flapping alerts were scored.
    let lacks_a_score =
        sides.iter().flat_map(|run| &run.equipment).any(|it| it.scores.flapping.is_none());
    let is_new = |name: &str| lacks_a_score && is_within(name, "equipment.scores.flapping");
    let is_exact = |name: &str| {
        tables.clone().any(|table| is_within(name, table))
            && !has_key(name, "histogram_us")
            && !(was_cut && is_streamed(name))
    };
    let figures = sides.map(|run| {
        let mut figures = figure::flatten(run);
        figures.retain(|name, _| is_exact(name) && !is_new(name));
        figures
    });
    let mut checks = differences(Kind::Exact, &figures);
    // Counts and digests first, and totals before their parts.
    checks.sort_by_key(|check| (check.figure.matches('.').count(), check.figure.starts_with('f')));
    if checks.is_empty() {
        let remark = format!("{} figures are the same", figures[0].len());
        checks.push(Check::new(Kind::Exact, "counts and answers", CheckStatus::Pass, &remark));
    }
    let left_out = |what, why| Check::new(Kind::Exact, what, CheckStatus::Advisory, why);
    let why = "not compared, since some differ from the rules in permitted ways";
    checks.extend(took_liberties.then(|| left_out("answers", why)));
    checks.extend(expires.then(|| left_out("later layers", "not compared, since they expire")));
    checks
        .extend(was_cut.then(|| left_out("feed and alerts", "not compared, since they were cut")));
    checks
}

/// Whether the run came as far as its check.
pub fn is_whole(run: &Run) -> bool {
    run.digests.contains_key("input") && (run.problems.is_empty() || run.verdict == Verdict::Fail)
}

fn has_retention(run: &Run) -> bool {
    let settings = figure::flatten(&run.scenario["pipeline"]);
    settings.iter().any(|(name, value)| has_key(name, "retention") && value != "unlimited")
}

fn was_cut(run: &Run) -> bool {
    run.faults.is_some() || run.feed.as_ref().is_some_and(|feed| feed.started_over > 0)
}

fn is_streamed(name: &str) -> bool {
    STREAMED.iter().any(|key| has_key(name, key))
}

/// Whether two repeats of a run differ in a digest that must be the same in both.
pub fn digests_differ(sides: [&Run; 2]) -> bool {
    let was_cut = sides.into_iter().any(was_cut);
    let [first, second] = sides.map(|run| {
        run.digests
            .iter()
            .filter(move |(name, _)| !(was_cut && is_streamed(&format!("digests.{name}"))))
    });
    first.ne(second)
}

fn has_key(name: &str, key: &str) -> bool {
    format!(".{name}.").contains(&format!(".{key}."))
}

pub fn settings_of(run: &Run) -> Figures {
    let mut settings = of_scenario(&run.scenario);
    settings.insert("--device".to_owned(), run.setup.device.clone().into());
    settings
}

/// A search chooses its own rates, and the planner's question changes no trial.
pub fn settings_of_capacity(capacity: &Capacity) -> Figures {
    let mut settings = of_scenario(&capacity.scenario);
    let chosen = ["load.rate", "load.speed", "load.stage", "load.daily", "plan"];
    settings.retain(|name, _| !chosen.iter().any(|table| is_within(name, table)));
    settings.insert("--p99".to_owned(), format::micros(capacity.p99_limit_us).into());
    settings
}

fn of_scenario(scenario: &Value) -> Figures {
    // Reading them again gives an older result the defaults of the keys that came since.
    let mut settings = Settings::deserialize(scenario)
        .map_or_else(|_| figure::flatten(scenario), |settings| figure::flatten(&settings));
    settings.retain(|name, _| !INERT.iter().any(|table| is_within(name, table)));
    settings
}

pub fn differences(kind: Kind, [baseline, candidate]: &[Figures; 2]) -> Vec<Check> {
    let names = baseline.keys().chain(candidate.keys().filter(|it| !baseline.contains_key(*it)));
    let check = |name: &String| {
        let [before, after] = [baseline, candidate].map(|it| it.get(name).unwrap_or(&Value::Null));
        let remark = if kind == Kind::Setting { "another setting" } else { "changed" };
        let check = || Check::new(kind, name, CheckStatus::Fail, remark);
        (before != after).then(|| check().between(before.clone(), after.clone()))
    };
    names.filter_map(check).collect()
}
