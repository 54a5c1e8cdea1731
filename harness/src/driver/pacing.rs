//! From the shape of a load to the speed at which each part of its fleet time is sent.

use dwellbench_proto::Span;
use dwellbench_record::Stage;

use crate::error::{Error, Result};
use crate::output::{self, format};
use crate::scenario::{LoadShape, Stages};
use crate::source::LoadSource;
use crate::workers::load::{ByStage, Pace, Speed, Stretch};

/// With stages, the rows of so many equal parts of fleet time are counted beforehand.
const PARTS: usize = 1 << 14;
/// A part without rows is given this share of the mean, so that its speed is finite.
const LEAST_SHARE: f64 = 1e-6;
/// It is reached by a daily curve of 24 points after more than a year of its days.
const MOST_STRETCHES: usize = 400_000;

/// Returns `None` if rows go as fast as they can. For a large fleet it takes a while.
pub fn pace(shape: &LoadShape, source: &LoadSource) -> Result<Option<Pace>> {
    let span = source.span();
    Ok(match shape {
        LoadShape::Max => None,
        LoadShape::Mean(rate) => Some(Speed::for_rate(*rate, source.rows(), span).into()),
        LoadShape::Speed(times) => Some(Speed(*times).into()),
        LoadShape::Stages(stages) => {
            let pace = staged(stages, &source.arrivals(PARTS), span)?;
            warn_if_too_short(stages, &pace, span);
            Some(pace)
        }
    })
}

/// Fleet time slows down where many rows arrive, so that the rate is that of the stage.
fn staged(stages: &Stages, arrivals: &[f64], span: Span) -> Result<Pace> {
    let part_s = span.as_secs_f64() / arrivals.len() as f64;
    let least = LEAST_SHARE * arrivals.iter().sum::<f64>().max(1.0) / arrivals.len() as f64;
    let mut steps = stages.steps();
    let mut next_step = || steps.next().expect("stages never end");
    let (mut step, mut wall_s, mut stretches) = (next_step(), 0.0, Vec::new());
    for (part, rows) in arrivals.iter().enumerate() {
        let (rows_per_s, mut done_s) = (rows.max(least) / part_s, 0.0);
        loop {
            let (speed, stage) = (Speed(step.per_s / rows_per_s), Some(step.stage));
            let fleet_s = part as f64 * part_s + done_s;
            stretches.push(Stretch { fleet_s, wall_s, speed, stage });
            let needed_s = (part_s - done_s).max(0.0) / speed.0;
            if needed_s <= step.wall_s {
                (wall_s, step.wall_s) = (wall_s + needed_s, step.wall_s - needed_s);
                break;
            }
            if stretches.len() > MOST_STRETCHES {
                return Err(Error::input(
                    "the load would take too many of its days; raise its rate, or lengthen `day` \
                     in [load.daily]",
                ));
            }
            (wall_s, done_s) = (wall_s + step.wall_s, done_s + step.wall_s * speed.0);
            step = next_step();
        }
    }
    Ok(Pace(stretches))
}

fn warn_if_too_short(stages: &Stages, pace: &Pace, span: Span) {
    let (wall_s, listed_s) = (pace.wall_s(span), stages.listed_s());
    if wall_s < 0.99 * listed_s {
        let [has, needs] = [wall_s, listed_s].map(|seconds| format::micros(seconds * 1e6));
        output::warn(format_args!(
            "the fleet's rows run out after {has} of the load's {needs}; give a longer --duration \
             or more --devices"
        ));
    }
}

/// Returns the stages that a load has reached in `wall_s`. If it outlasted the `scheduled_s` of its
/// whole schedule, so did its last stage.
pub fn reached(
    stages: &Stages,
    [scheduled_s, wall_s]: [f64; 2],
    mut measured: ByStage,
) -> Vec<Stage> {
    let mut all: Vec<_> = stages.names().map(|(name, ramp)| Stage::new(name, ramp)).collect();
    let (mut left_s, mut last) = (scheduled_s.min(wall_s), 0);
    for step in stages.steps() {
        if left_s <= 0.0 {
            break;
        }
        let (stage, more_s) = (&mut all[step.stage], step.wall_s.min(left_s));
        stage.wall_s += more_s;
        stage.asked_per_s += (step.per_s - stage.asked_per_s) * (more_s / stage.wall_s);
        (left_s, last) = (left_s - more_s, step.stage);
    }
    all[last].wall_s += (wall_s - scheduled_s).max(0.0);
    all.iter_mut().enumerate().for_each(|(index, stage)| measured.fill_in(index, stage));
    all.retain(|stage| stage.wall_s > 0.0);
    all
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::scenario::LoadSettings;

    /// Returns the rows that are due in each of the first four seconds. The fleet sends 1,000 rows
    /// a second, none in an outage, and then a burst.
    fn rows_by_second(load: &str) -> Vec<f64> {
        let arrivals = [1000.0, 1000.0, 0.0, 0.0, 3000.0, 1000.0];
        let LoadShape::Stages(stages) = toml::from_str::<LoadSettings>(load).unwrap().shape()
        else {
            panic!("it has no stages");
        };
        let pace = staged(&stages, &arrivals, Span::from_secs(6)).unwrap();
        let due_by = |second| -> f64 {
            let fleet_s = pace.fleet(Duration::from_secs(second)).as_secs_f64();
            let share = |part: u8| (fleet_s - f64::from(part)).clamp(0.0, 1.0);
            arrivals.iter().zip(0..).map(|(rows, part)| rows * share(part)).sum()
        };
        (0..4).map(|second| (due_by(second + 1) - due_by(second)).round()).collect()
    }

    #[test]
    fn each_second_has_the_rows_of_its_stage_whatever_the_fleet_does() {
        let load = "stage = [{ rate = 500, for = '1s' }, { rate = 1500, for = '2s', ramp = true }]";
        assert_eq!(rows_by_second(load), [500.0, 750.0, 1250.0, 1500.0]);
        let load = "rate = 1000\ndaily = { shape = [1, 1, 4], day = '3s' }";
        assert_eq!(rows_by_second(load), [500.0, 1250.0, 1250.0, 500.0]);
    }
}
