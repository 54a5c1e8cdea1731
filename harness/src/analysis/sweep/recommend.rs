//! Picks the shortest dwell, then the shortest lookback, that meets the goals, and confirms it.

use dwellbench_proto::Span;
use dwellbench_record::{Choice, Confirmation, Needs, Recommendation, Standing};

use super::judge::{Assessment, Judge, Scope};
use super::study::Study;
use super::{Axes, Request, reason};
use crate::error::Result;
use crate::workers::WorkerPool;

/// Every cell's assessment, for one scope.
pub struct Assessed<'a> {
    pub scope: Scope<'a>,
    pub cells: Vec<Assessment>,
}

/// One lookback, and a cell of it for each scope.
type Pick<'a> = Vec<&'a Assessment>;

pub async fn recommend(
    request: &Request,
    judge: Judge<'_>,
    workers: &WorkerPool,
) -> Result<Recommendation> {
    let groups = judge.studies[0].tally.cells[0].fidelity.by_group.keys();
    let scopes =
        if request.per_group { groups.map(|group| Some(&**group)).collect() } else { vec![None] };
    let assess = |scope| Assessed {
        scope,
        cells: (0..judge.axes.cells()).map(|cell| judge.assess(scope, cell)).collect(),
    };
    let assessed: Vec<_> = scopes.into_iter().map(assess).collect();
    let Some(pick) = best(&assessed, judge.axes) else {
        return Ok(none_meets(&assessed, judge.axes));
    };

    let choice = choice(assessed.iter().map(|of| of.scope).zip(pick.iter().copied()), judge.axes);
    let (mut confirmation, mut needs) = (None, None);
    let is_met = |assessment: &Assessment| assessment.standing() == Standing::Met;
    let mut doubtful: Vec<_> = pick.iter().copied().filter(|one| !is_met(one)).cloned().collect();
    if doubtful.is_empty() {
        let (seeds, again) = confirm(request, &assessed, &pick, workers).await?;
        let findings = again.iter().flat_map(|one| one.findings.clone()).collect();
        confirmation = Some(Confirmation { seeds, findings });
        doubtful.extend(again.into_iter().filter(|one| !is_met(one)));
    }
    let (standing, headline, reason) = if doubtful.is_empty() {
        let reason = reason::met(request, &assessed, &pick, &choice);
        (Standing::Met, format!("Use {}.", reason::settings(&choice)), reason)
    } else {
        needs = needed(request, &doubtful, choice.lookback, confirmation.is_some());
        let reason =
            reason::inconclusive(request, &choice, &doubtful, confirmation.is_some(), needs);
        (
            Standing::Inconclusive,
            "Inconclusive: the evidence is too thin to recommend a setting.".to_owned(),
            reason,
        )
    };
    let (pick, front) = (Some(choice), Vec::new());
    Ok(Recommendation { standing, headline, reason, pick, confirmation, needs, front })
}

/// Lower is better: what is met, then what looks good and takes the least further evidence.
fn doubt(assessment: &Assessment) -> (bool, u64, Standing) {
    (!assessment.is_promising(), assessment.growth.unwrap_or(u64::MAX), assessment.standing())
}

/// None if some scope breaks a goal with every dwell, at each lookback.
fn best<'a>(assessed: &'a [Assessed<'_>], axes: &Axes) -> Option<Pick<'a>> {
    let at_lookback = |lookback: usize| -> Option<Pick<'a>> {
        let best_dwell = |of: &'a Assessed<'_>| {
            let row = &of.cells[axes.cell(lookback, 0)..][..axes.dwells.len()];
            row.iter().filter(|one| one.standing() != Standing::Broken).min_by_key(|one| doubt(one))
        };
        assessed.iter().map(best_dwell).collect()
    };
    // Of equal picks the first is taken, which has the shortest lookback.
    (0..axes.lookbacks.len()).filter_map(at_lookback).min_by_key(|pick| {
        let dwells = pick.iter().map(|one| i128::from(axes.settings(one.cell).1.micros()));
        (pick.iter().map(|one| doubt(one)).max(), dwells.sum::<i128>())
    })
}

/// Devices outside every group get the longest of the groups' dwells.
fn choice<'a>(parts: impl IntoIterator<Item = (Scope<'a>, &'a Assessment)>, axes: &Axes) -> Choice {
    let mut choice = Choice::default();
    for (scope, assessment) in parts {
        let (lookback, dwell) = axes.settings(assessment.cell);
        choice.lookback = lookback;
        choice.min_dwell = choice.min_dwell.max(dwell);
        choice.min_dwell_by_group.extend(scope.map(|group| (group.to_owned(), dwell)));
        choice.findings.extend_from_slice(&assessment.findings);
    }
    choice
}

/// The best of many cells is likely to have been lucky, so it is tried on fresh seeds.
async fn confirm(
    request: &Request,
    assessed: &[Assessed<'_>],
    pick: &Pick<'_>,
    workers: &WorkerPool,
) -> Result<(Vec<u64>, Vec<Assessment>)> {
    let settings: Vec<_> = pick.iter().map(|one| request.axes.settings(one.cell)).collect();
    let axes = Axes::of(settings.iter().map(|both| both.0), settings.iter().map(|both| both.1));
    let (seeds, goals) = (request.fresh_seeds(), &request.goals);
    let studies = Study::of_each(&request.variants, &seeds, &axes, goals, workers).await?;
    let judge = Judge { studies: &studies, axes: &axes, goals };
    let again = assessed
        .iter()
        .zip(settings)
        .map(|(of, (lookback, dwell))| judge.assess(of.scope, axes.nearest(lookback, dwell)));
    Ok((seeds, again.collect()))
}

fn needed(
    request: &Request,
    doubtful: &[Assessment],
    lookback: Span,
    unconfirmed: bool,
) -> Option<Needs> {
    let fleet = &request.scenario().settings.fleet;
    if doubtful.iter().any(|one| one.on_its_limit().is_some()) {
        return None;
    }
    let growth = doubtful.iter().try_fold(1, |most, one| Some(one.growth?.max(most)))?;
    // With just enough evidence the next sweep would be a toss-up, so twice that is asked for.
    let growth = if growth > 1 || unconfirmed { growth * 2 } else { 1 };
    let testing = Span::from_micros(lookback.micros().checked_mul(2)?);
    Some(Needs {
        devices: u64::from(fleet.devices) * request.seeds as u64 * growth,
        duration: fleet.duration.max(testing),
    })
}

fn none_meets(assessed: &[Assessed<'_>], axes: &Axes) -> Recommendation {
    let viable = |of: &&Assessed<'_>| {
        of.cells.iter().filter(|one| one.standing() != Standing::Broken).count()
    };
    let hardest = assessed.iter().min_by_key(viable).expect("a fleet has devices");
    let mut cells: Vec<_> = hardest.cells.iter().collect();
    cells.sort_by_key(|one| axes.settings(one.cell).1);
    // Being further within a limit earns nothing.
    let costs = |one: &&Assessment| -> Vec<_> {
        one.findings.iter().map(|f| f.estimate.map_or(f64::INFINITY, |x| x.max(f.limit))).collect()
    };
    let front = pareto_front(&cells.iter().map(costs).collect::<Vec<_>>());
    Recommendation {
        standing: Standing::Broken,
        headline: "No setting that was tried meets the goals.".to_owned(),
        reason: reason::broken(hardest),
        pick: None,
        confirmation: None,
        needs: None,
        front: front.into_iter().map(|at| choice([(hardest.scope, cells[at])], axes)).collect(),
    }
}

/// The indexes of the costs that no other beats in every respect. Of equal ones, the first.
pub fn pareto_front(costs: &[Vec<f64>]) -> Vec<usize> {
    let no_worse = |a: usize, b: usize| costs[a].iter().zip(&costs[b]).all(|(a, b)| a <= b);
    let beats = |a: usize, b: usize| no_worse(a, b) && (a < b || !no_worse(b, a));
    (0..costs.len()).filter(|own| !(0..costs.len()).any(|other| beats(other, *own))).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_front_leaves_out_what_is_beaten_and_what_is_repeated() {
        let costs = [[1.0, 9.0], [5.0, 6.0], [5.0, 5.0], [5.0, 5.0], [9.0, 1.0]].map(Vec::from);
        assert_eq!(super::pareto_front(&costs), [0, 2, 4]);
    }
}
