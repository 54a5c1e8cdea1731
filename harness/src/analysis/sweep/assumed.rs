//! The sweep of a scenario that was fitted to a file.
//!
//! The file did not say which runs were real, so the simulator's own truth is only a guess. The same
//! rows are therefore scored again with the fewest and with the most real runs that the `[assumed]`
//! table allows. A goal is met or broken only if all three readings agree.

use dwellbench_checker::{DeviceModel, Episode, Life};
use dwellbench_proto::{FleetTime, id_hash};
use dwellbench_record::{Choice, Finding, Recommendation, Standing};
use dwellbench_report::sweep::words::evidence;
use dwellbench_simulator::History;

use super::goal::Goal;
use super::study::Variant;
use crate::analysis::excursions::true_statuses;
use crate::scenario::{Assumed, Reading, Scenario};

pub const KEY: &str = "assumed.reading";
const READINGS: [(Option<Reading>, &str); 3] = [
    (None, "as fitted"),
    (Some(Reading::FewestReal), "fewest real"),
    (Some(Reading::MostReal), "most real"),
];
/// A fit that may be further off than this decides no goal. Its test counts the changes of all
/// statuses together, so the false changes of one status can be off by far more.
const MOST_FIT_ERROR: f64 = 0.25;
/// The first sentence names so many statuses at most.
const MOST_NAMED: usize = 6;
const LABEL: &str = "`dwellbench label FILE --out labels.csv` will settle it: mark the runs that it \
                     draws, and give --labels labels.csv to `dwellbench sweep FILE` or to `fit`.";

/// Returns a variant once for each reading of its file, or as it is if it was not fitted.
pub fn readings(Variant { value, mut scenario }: Variant) -> Vec<Variant> {
    scenario.settings.assumed = scenario.settings.assumed_or_untested();
    let Some(assumed) = scenario.settings.assumed.clone().filter(has_range) else {
        return vec![Variant { value, scenario }];
    };
    let variant = |(reading, name): (Option<Reading>, &str)| {
        let mut scenario = scenario.clone();
        scenario.settings.assumed = Some(Assumed { reading, ..assumed.clone() });
        let value = value.as_ref().map_or(name.to_owned(), |value| format!("{value}, {name}"));
        Variant { value: Some(value), scenario }
    };
    READINGS.map(variant).into()
}

/// Returns whether the scenario leaves open what really happened.
pub fn has_readings(scenario: &Scenario) -> bool {
    scenario.settings.assumed_or_untested().as_ref().is_some_and(has_range)
}

fn has_range(assumed: &Assumed) -> bool {
    !assumed.status.is_empty()
}

/// Returns what really happened to a device, by the scenario's reading.
pub fn life<'a>(scenario: &Scenario, history: &'a History, model: &'a DeviceModel<'a>) -> Life<'a> {
    let mut life = Life::from(history);
    let Some(assumed @ Assumed { reading: Some(reading), .. }) = &scenario.settings.assumed else {
        return life;
    };
    let read = |(row, status): (usize, _)| (life.rows[row].true_time, status);
    let mut runs: Vec<(FleetTime, &str)> = model.readings().map(read).collect();
    runs.sort_by_key(|(time, _)| *time);
    runs.dedup_by_key(|(_, status)| *status);
    let Some(first) = runs.first_mut() else { return life };
    first.0 = scenario.fleet.start();

    let ends = runs.iter().skip(1).map(|(start, _)| *start).chain([scenario.fleet.end()]);
    let chances = runs.iter().zip(ends).map(|(&(start, status), end)| {
        (status, end.since(start), assumed.share(*reading, status, end.since(start)))
    });
    let salt =
        id_hash(format!("{} {}", scenario.settings.fleet.seed, history.device_id()).as_bytes());
    let truths = true_statuses(chances, salt);
    for row in &mut life.rows {
        let run = runs.partition_point(|(start, _)| *start <= row.true_time).saturating_sub(1);
        row.misreported = runs[run].1 != truths[run];
    }
    let episodes = runs.iter().zip(truths).map(|(&(start, _), status)| Episode { start, status });
    life.episodes = episodes.collect();
    life.episodes.dedup_by_key(|episode| episode.status);
    life
}

/// Returns the factor by which a goal's bounds widen, since the fit itself may be off.
pub fn widening(scenario: &Scenario, goal: &Goal) -> f64 {
    let assumed = scenario.settings.assumed.as_ref().filter(|_| !goal.is_of_copies());
    1.0 + assumed.and_then(|assumed| assumed.fit_error).unwrap_or(0.0)
}

fn can_decide(assumed: &Assumed, goal: &Goal) -> bool {
    if goal.is_of_copies() {
        return !assumed.copies_unknown;
    }
    assumed.fit_error.is_some_and(|error| error <= MOST_FIT_ERROR)
}

/// Takes one goal's findings in the order of the variants, and makes those inconclusive that the
/// file cannot decide. Returns whether there are any, in which case no larger fleet would help.
pub fn weaken(scenario: &Scenario, goal: &Goal, findings: &mut [Finding]) -> bool {
    let Some(assumed) = &scenario.settings.assumed else { return false };
    let mut is_open = false;
    for alike in findings.chunks_mut(if has_range(assumed) { READINGS.len() } else { 1 }) {
        let broken = alike.iter().filter(|own| own.standing == Standing::Broken).count();
        let can_decide = can_decide(assumed, goal);
        if !can_decide || (1..alike.len()).contains(&broken) {
            is_open = true;
            for own in
                alike.iter_mut().filter(|own| !can_decide || own.standing == Standing::Broken)
            {
                own.standing = Standing::Inconclusive;
            }
        }
    }
    is_open
}

/// Names the assumption in the answer, or says what would settle the goals.
pub fn qualify(scenario: &Scenario, goals: &[Goal], answer: &mut Recommendation) {
    let Some(assumed) = &scenario.settings.assumed else { return };
    let undecided = goals.iter().find(|goal| !can_decide(assumed, goal));
    if let Some(goal) = undecided.filter(|_| answer.standing != Standing::Broken) {
        answer.headline = format!("Inconclusive: this fitted scenario cannot decide \"{goal}\".");
        (answer.reason, answer.pick, answer.needs) = (why_undecided(assumed, goal), None, None);
        return;
    }
    if answer.standing == Standing::Inconclusive {
        let pick = answer.pick.as_ref().filter(|_| has_range(assumed));
        let mut by_goal = pick.iter().flat_map(|pick| pick.findings.chunks_exact(READINGS.len()));
        if by_goal.all(|alike| alike[1].estimate == alike[2].estimate) {
            return;
        }
        if let Some(range) = pick.and_then(range_across_a_limit) {
            "Inconclusive: the answer depends on which runs of the file were real."
                .clone_into(&mut answer.headline);
            (answer.reason, answer.needs) = (format!("{range} {LABEL}"), None);
        } else {
            answer.reason = format!("{} If the readings differ much, {LABEL}", answer.reason);
        }
        return;
    }
    if let Some(pick) = answer.pick.as_mut().filter(|_| assumed.copies_unknown) {
        // The simulated fleet has no copies to go by, so the shortest lookback would win.
        answer.headline =
            answer.headline.replace(&format!("a lookback of {} and ", pick.lookback), "");
        pick.lookback = scenario.settings.pipeline.lookback;
        answer.reason += " The file had no ids or no arrivals, so the lookback stays as it was, and is no advice.";
    }
    let concerns = |status: &String| {
        let of_truth = goals.iter().filter(|goal| !goal.is_of_copies());
        of_truth.map(|goal| goal.status.as_ref()).any(|named| named.is_none_or(|own| own == status))
    };
    let statuses = assumed.status.iter().filter(|(status, _)| concerns(status));
    let mut claims: Vec<_> = statuses.map(|(_, own)| own.that.as_str()).collect();
    if claims.len() > MOST_NAMED {
        claims.splice(MOST_NAMED.., ["the other statuses are as [assumed] has them"]);
    }
    let is_polled = scenario.settings.group.iter().any(|group| !group.on_change);
    if is_polled && !claims.is_empty() {
        claims.push("no episode fell between two readings");
    }
    claims.push("the fitted fleet behaves like the real one");
    let mut letters = answer.headline.chars();
    let rest: String =
        letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect();
    answer.headline = format!("Assuming that {}, {rest}", claims.join(", and that "));
}

fn why_undecided(assumed: &Assumed, goal: &Goal) -> String {
    if goal.is_of_copies() {
        return "Its file did not show when copies arrive. Export the raw rows with their ids and \
                arrivals, and sweep that file."
            .to_owned();
    }
    let cause = match assumed.fit_error {
        Some(error) => format!("By its own test, the fit may be off by {:.0}%.", 100.0 * error),
        None if has_range(assumed) => "Its file had too few changes to test the fit.".to_owned(),
        None => "It does not record which runs were taken for flaps, and that guess decides its \
                 false and missed changes. Run `dwellbench fit` again to record it."
            .to_owned(),
    };
    format!(
        "{cause} Sweep the file itself, which needs no fit. If that cannot tell either, {LABEL}"
    )
}

/// Describes a goal whose figure is within its limit at one end of the range, and not at the other.
fn range_across_a_limit(pick: &Choice) -> Option<String> {
    pick.findings.chunks_exact(READINGS.len()).find_map(|alike| {
        let alike = &alike[1..];
        let by_size = |a: &&Finding, b: &&Finding| a.estimate.unwrap_or(0.0).total_cmp(&b.estimate.unwrap_or(0.0));
        let (best, worst) = (alike.iter().min_by(by_size)?, alike.iter().max_by(by_size)?);
        let dwell = worst.group.as_ref().and_then(|group| pick.min_dwell_by_group.get(group));
        (best.estimate? <= best.limit && worst.estimate? > worst.limit).then(|| {
            format!(
                "No setting is shown to meet the goals over the whole plausible range. At a dwell of \
                 {}, \"{}\" holds by one reading ({}) and not by another ({}).",
                dwell.unwrap_or(&pick.min_dwell),
                worst.goal,
                evidence(best),
                evidence(worst),
            )
        })
    })
}
