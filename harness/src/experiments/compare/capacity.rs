//! Judges one result of `capacity` against another.
//!
//! A search brackets the highest rate between its last pass and its first fail. The two brackets
//! give the least and the greatest change, and both must lie on the same side of the threshold.

use dwellbench_checker::Verdict;
use dwellbench_record::{Capacity, Search};
use dwellbench_report::figure::RATE;
use dwellbench_report::gate::{Case, Check, CheckStatus, Kind};
use serde_json::Value;

use super::exact;
use super::timing::Rules;

/// A search is one sample, and a shared machine drifts by this much between two.
const DEFAULT_THRESHOLD: f64 = 0.3;
const HIGHEST_RATE: &str = "highest_per_s";

/// Returns what a search says of itself.
pub fn own_check(result: &Capacity) -> Check {
    let remark = match result.verdict {
        Verdict::Pass => "a rate was confirmed, with right answers",
        Verdict::Inconclusive => "the search could not tell",
        Verdict::Fail => "the search failed",
    };
    let found = Some(result.problems.join("; ")).filter(|text| !text.is_empty());
    Check::new(Kind::Run, "capacity", result.verdict.into(), remark).between(Value::Null, found)
}

/// `other_machine` has a check for each way in which the two machines differ.
pub fn case(name: &str, sides: [&Capacity; 2], other_machine: Vec<Check>, rules: &Rules) -> Case {
    let mut checks = vec![own_check(sides[1])];
    let settings = exact::differences(Kind::Setting, &sides.map(exact::settings_of_capacity));
    let has_other_input = settings.iter().any(exact::is_of_input);
    checks.extend(has_other_input.then(exact::other_input));
    checks.extend(settings);
    if !has_other_input && !rules.exact {
        let mut timings = timings(sides, rules);
        if !other_machine.is_empty() {
            timings = timings.into_iter().map(Check::advisory).collect();
        }
        rules.settle(&mut timings);
        checks.extend(other_machine.into_iter().chain(timings));
    }
    Case::new(name, "one search for the highest rate against another".to_owned(), checks)
}

fn timings(sides: [&Capacity; 2], rules: &Rules) -> Vec<Check> {
    let unknown = |name, why| Check::new(Kind::Run, name, CheckStatus::Inconclusive, why);
    let remark = |name, text| Check::new(Kind::Run, name, CheckStatus::Advisory, text);
    let others = rules.named().filter(|name| *name != RATE);
    let mut checks: Vec<_> = others.map(|it| unknown(it, "a capacity has only a rate")).collect();
    let gates = checks.is_empty() || rules.named().any(|name| name == RATE);

    let searches = sides.map(|side| side.best().filter(|search| search.confirmed));
    let rate = match searches {
        [Some(before), Some(after)] => judge(before, after, rules),
        [None, _] => unknown(HIGHEST_RATE, "the baseline has no confirmed rate"),
        [_, None] => unknown(HIGHEST_RATE, "the candidate has no confirmed rate"),
    };
    checks.push(if gates { rate } else { rate.advisory() });
    if searches.into_iter().flatten().any(Search::is_lower_bound) {
        checks.push(remark("generator", "a rate is a lower bound, which can hide a slower target"));
    }
    let [before, after] = sides.map(Capacity::devices_tried);
    if before != after {
        let why = "the trials had fleets of different sizes";
        checks.push(Check {
            kind: Kind::Setting,
            ..remark("devices tried", why).between(before, after)
        });
    }
    checks
}

fn judge(baseline: &Search, candidate: &Search, rules: &Rules) -> Check {
    let [before, after] = [baseline, candidate].map(|it| it.last_pass.unwrap_or(f64::NAN));
    // A rate that the generator could not offer is no bound on the target.
    let [ceiling_before, ceiling_after] =
        [baseline, candidate].map(|it| it.first_fail.filter(|_| !it.is_lower_bound()));
    let least = after / ceiling_before.unwrap_or(before);
    let most = ceiling_after.map(|ceiling| ceiling / before);
    let allowed = 1.0 - rules.threshold.unwrap_or(DEFAULT_THRESHOLD);
    let (verdict, remark) = match most {
        Some(most) if most < allowed => (CheckStatus::Fail, "worse"),
        _ if least >= allowed => (CheckStatus::Pass, ""),
        Some(_) => (CheckStatus::Inconclusive, "too close to the threshold to tell"),
        None => (CheckStatus::Inconclusive, "the candidate's limit was not reached"),
    };
    Check {
        change: Some(after / before - 1.0),
        interval: ceiling_before.and(most).map(|most| [least - 1.0, most - 1.0]),
        ..Check::new(Kind::Timing, HIGHEST_RATE, verdict, remark).between(before, after)
    }
}
