//! Picks the shortest dwell that meets the goals in a file, and says why.

use dwellbench_proto::Span;
use dwellbench_record::{Choice, Confirmation, Recommendation, Standing};
use dwellbench_report::sweep::estimates::evidence as found;

use super::split::Split;
use super::verdict::{self, Verdict};
use crate::analysis::evidence::Evidence;
use crate::analysis::sweep::recommend::pareto_front;

pub struct Adviser<'a> {
    pub evidence: &'a Evidence,
    pub dwells: &'a [Span],
    /// Each dwell has a verdict on every goal, at this lookback.
    pub verdicts: &'a [Vec<Verdict<'a>>],
    pub lookback: Span,
    /// A goal chose the lookback.
    pub advises_lookback: bool,
    /// The lookback is beyond half the file.
    pub is_untested: bool,
}

impl Adviser<'_> {
    /// Also returns the index of the dwell that is picked, or comes nearest.
    pub fn recommend(&self) -> (Recommendation, usize) {
        let at = verdict::best(self.verdicts);
        let verdicts = &self.verdicts[at];
        let at_best = if self.is_untested { Standing::Inconclusive } else { Standing::Met };
        let standing = verdict::standing(verdicts).max(at_best);
        let (headline, reason) = match standing {
            Standing::Met => self.met(at),
            Standing::Inconclusive => self.inconclusive(at),
            Standing::Broken => return (self.broken(), at),
        };
        let again: Option<Vec<_>> = verdicts.iter().map(|one| one.finding_in(1)).collect();
        let confirmation = again.map(|findings| Confirmation { seeds: Vec::new(), findings });
        let (pick, needs, front) = (Some(self.choice(at)), None, Vec::new());
        (Recommendation { standing, headline, reason, pick, confirmation, needs, front }, at)
    }

    fn choice(&self, at: usize) -> Choice {
        let findings = self.verdicts[at].iter().map(Verdict::finding).collect();
        Choice {
            lookback: self.lookback,
            min_dwell: self.dwells[at],
            findings,
            ..Choice::default()
        }
    }

    fn settings(&self, at: usize) -> String {
        let lookback = format!("a lookback of {} and ", self.lookback);
        let lookback = if self.advises_lookback { lookback.as_str() } else { "" };
        format!("{lookback}a dwell of {}", self.dwells[at])
    }

    /// Returns what is assumed of the statuses that the goals concern.
    fn assumption(&self, at: usize) -> Option<String> {
        let assumed = || self.verdicts[at].iter().filter(|one| one.is_assumed);
        self.evidence.assumption(|status| {
            assumed().any(|one| one.goal.status.as_ref().is_none_or(|own| own == status))
        })
    }

    fn met(&self, at: usize) -> (String, String) {
        let (settings, assumption) = (self.settings(at), self.assumption(at));
        let headline = match &assumption {
            Some(that) => format!("Assuming that {that}, use {settings}."),
            None => format!("Use {settings}."),
        };
        let extent = if assumption.is_some() {
            " over the whole range that this assumption leaves"
        } else if self.verdicts[at].iter().flat_map(Verdict::scopes).any(|it| it.low < it.high) {
            " with 95% confidence"
        } else {
            ""
        };
        let [chooses, confirms] = Split::of(&self.evidence.runs).names();
        let place = if self.verdicts[at][0].parts.is_some() {
            format!("on {chooses}, and then again on {confirms}")
        } else {
            "in this file".to_owned()
        };
        let mut reason = format!(
            "Of those tried, this is the shortest dwell that meets every goal{extent} {place}."
        );
        if let Some((shorter, why)) =
            at.checked_sub(1).and_then(|at| Some((at, self.shortfall(at)?)))
        {
            reason = format!("{reason} A dwell of {} {why}.", self.dwells[shorter]);
        }
        if self.verdicts[at].iter().any(|one| one.goal.allowed() == 0.0) {
            reason +=
                " A goal of none is met because the file has none, not because none can happen.";
        }
        (headline, reason)
    }

    fn inconclusive(&self, at: usize) -> (String, String) {
        let untested = self
            .is_untested
            .then(|| "has a lookback beyond half the file, which is untested".to_owned());
        let doubts: Vec<_> = self.shortfall(at).into_iter().chain(untested).collect();
        let rests_on_doubt =
            self.verdicts[at].iter().any(|one| one.is_assumed && one.standing() != Standing::Met);
        let headline = if rests_on_doubt {
            "Inconclusive: the file does not show which of its short runs are real, and the answer depends on it."
        } else {
            "Inconclusive: the evidence is too thin to recommend a setting."
        };
        let (settings, doubts) = (self.settings(at), doubts.join(", and "));
        (headline.to_owned(), format!("The most promising is {settings}, but it {doubts}."))
    }

    fn broken(&self) -> Recommendation {
        let is_hopeless = |goal: &usize| {
            self.verdicts.iter().all(|verdicts| verdicts[*goal].standing() == Standing::Broken)
        };
        let hopeless = (0..self.verdicts[0].len()).filter(is_hopeless);
        let hopeless: Vec<_> =
            hopeless.map(|at| format!("\"{}\"", self.verdicts[0][at].goal)).collect();
        let cause = if hopeless.is_empty() {
            "The goals conflict: whatever meets one of them breaks another.".to_owned()
        } else {
            format!("Every setting breaks {}.", hopeless.join(" and "))
        };
        // Being further within a limit earns nothing.
        let costs = |verdicts: &Vec<Verdict<'_>>| {
            verdicts.iter().map(|one| one.excess().max(1.0)).collect()
        };
        let front = pareto_front(&self.verdicts.iter().map(costs).collect::<Vec<_>>());
        Recommendation {
            standing: Standing::Broken,
            headline: "No setting that was tried meets the goals.".to_owned(),
            reason: format!(
                "{cause} Loosen a goal, or try other values of --lookback and --min-dwell."
            ),
            pick: None,
            confirmation: None,
            needs: None,
            front: front.into_iter().map(|at| self.choice(at)).collect(),
        }
    }

    /// Returns what is worst about a dwell, as the rest of a sentence.
    fn shortfall(&self, at: usize) -> Option<String> {
        let doubtful = self.verdicts[at].iter().filter(|one| one.standing() != Standing::Met);
        let worst = doubtful.max_by_key(|one| (one.within(one.whole), one.excess().to_bits()))?;
        let (goal, whole) = (format!("\"{}\"", worst.goal), found(&worst.finding()));
        let in_part = |part: usize| {
            let finding = worst.finding_in(part).filter(|it| it.standing != Standing::Met)?;
            Some((Split::of(&self.evidence.runs).names()[part], found(&finding)))
        };
        Some(match (worst.within(worst.whole), in_part(0).or_else(|| in_part(1))) {
            (Standing::Broken, _) if !worst.is_assumed => format!("breaks {goal}: {whole}"),
            (Standing::Met, Some((name, figure))) if !worst.is_too_fine => format!(
                "meets {goal} in the file as a whole, but is not shown to on {name}: {figure}"
            ),
            (Standing::Met, _) => format!(
                "is not shown to meet {goal}, since only a longer export can show so small a limit"
            ),
            _ => format!("is not shown to meet {goal}: {whole}"),
        })
    }
}
