//! What a search is after: the user's goals, and the figure to minimize.

use dwellbench_record::Finding;

use crate::analysis::sweep::goal::{Flaw, Goal, Limit};
use crate::analysis::sweep::goal_text::Names;
use crate::error::{Error, Result};
use crate::output;

/// Wrong time comes in stretches. One of this many seconds is taken to be one independent event.
const SECONDS_PER_STRETCH: f64 = 600.0;
const FIGURES: &str = "write missed, false, reported, time wrong or availability, with a status \
                       or a length if you like, as in \"missed FAULTs longer than 1m\"";

pub struct Aims {
    /// The user's goals come first. Then follow the figure to minimize, all false changes and all
    /// missed changes. These three have the form of goals, and limits that mean nothing.
    pub all: Vec<Goal>,
    /// The user stated so many goals.
    pub stated: usize,
}

impl Aims {
    pub fn new(goals: Vec<Goal>, minimize: &str, names: &Names) -> Result<Self> {
        let is_only_checked =
            |goal: &Goal| matches!(goal.flaw, Flaw::Phantom | Flaw::Retracted | Flaw::Mistimed(_));
        if goals.iter().all(|goal| goal.is_of_copies() || is_only_checked(goal)) {
            return Err(Error::input(
                "--rules needs a goal on changes that steers its search, and those on copies, \
                 phantoms, retractions and timing do not; state one, such as --goal \"at most 1 \
                 false change per device-day\"",
            ));
        }
        for goal in goals.iter().filter(|goal| is_only_checked(goal)) {
            output::note(format_args!(
                "Only the finalists are held against \"{goal}\". If they fail it, a sweep without \
                 --rules may still find a dwell that meets it."
            ));
        }
        let stated = goals.len();
        let mut all = goals;
        for text in [minimize, "false", "missed"] {
            let refuse = |problem| Error::Input(format!("--minimize {text:?}: {problem}"));
            all.push(figure(text, names).map_err(refuse)?);
        }
        Ok(Self { all, stated })
    }

    pub fn goals(&self) -> &[Goal] {
        &self.all[..self.stated]
    }

    /// Returns the name of the figure to minimize, such as "missed FAULT changes per device-day".
    pub fn minimized(&self) -> String {
        let Goal { flaw, status, group, at_least, .. } = &self.all[self.stated];
        let status = status.as_ref().map(|status| format!("{status} ")).unwrap_or_default();
        let long = at_least.map(|least| format!(" longer than {least}")).unwrap_or_default();
        let changes = |kind| format!("{kind} {status}changes{long} per device-day");
        let name = match flaw {
            Flaw::TimeWrong => format!("{status}time wrong"),
            Flaw::TimeInStatus => format!("the error in {status}time"),
            Flaw::False => changes("false"),
            Flaw::Reported => changes("reported"),
            _ => changes("missed"),
        };
        group.as_ref().map_or(name.clone(), |group| format!("{name} in {group}"))
    }

    /// Returns how many independent events a finding of the minimized figure stands for.
    pub fn events(finding: &Finding, device_days: f64) -> f64 {
        let per_day = if finding.is_share { 86_400.0 / SECONDS_PER_STRETCH } else { 1.0 };
        likely(finding).unwrap_or(0.0) * per_day * device_days
    }
}

/// Returns the estimate, or else the middle of a range that rests on an assumption.
pub fn likely(finding: &Finding) -> Option<f64> {
    finding.estimate.or_else(|| Some(f64::midpoint(finding.lower?, finding.upper?)))
}

/// Reads a figure as a goal names it, or as the results do.
fn figure(text: &str, names: &Names) -> Result<Goal, String> {
    let words = text.replace("_per_device_day", "").replace(" per device-day", "");
    let as_count = names.read(&format!("at most 1 {words}"));
    let goal = as_count.clone().or_else(|_| names.read(&format!("at most 1% {words}")));
    match goal {
        Ok(goal @ Goal { flaw: Flaw::TimeWrong | Flaw::TimeInStatus, .. }) => Ok(goal),
        Ok(goal @ Goal { flaw: Flaw::False | Flaw::Missed | Flaw::Reported, .. }) => {
            let limit = Limit::Rate { count: 1.0, device_days: 1.0 };
            Ok(Goal { limit, per: "device-day".to_owned(), ..goal })
        }
        _ => {
            let cause = as_count.err().filter(|cause| cause.starts_with("unknown word"));
            let cause = cause.as_deref().and_then(|cause| cause.lines().next());
            Err(format!("{}; {FIGURES}", cause.unwrap_or("the search cannot minimize that")))
        }
    }
}
