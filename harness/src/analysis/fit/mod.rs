//! Writes a scenario that resembles the user's rows, and holds its simulation against them.
//!
//! Devices are sorted into [`groups`]. Their runs are [`split`] into episodes and flaps, which
//! gives their [`lives`], and their backlogs give the [`outages`]. If need be, [`tune`] then brings
//! the simulation's changes closer to the file's.

mod caveats;
mod groups;
mod lengths;
mod lives;
mod outages;
mod split;
mod text;
mod tune;
mod write_life;
mod write_noise;

use dwellbench_proto::Span;
use dwellbench_record::{Fit, Likeness};
use dwellbench_simulator::Fleet;

use self::groups::{Group, groups};
use self::lengths::quoted;
use self::lives::Lives;
use self::outages::Downtime;
use self::text::{Toml, string};
use self::tune::{Aim, Knobs};
use crate::analysis::profile::{DWELLS, Survey};
use crate::error::{Error, Result};
use crate::output::format;
use crate::scenario::{Scenario, Source};

/// Simulations have about so many rows, or so many devices, so that chance plays a small part.
const TUNING_ROWS: f64 = 600_000.0;
const COMPARED_ROWS: f64 = 2_000_000.0;
const MOST_DEVICES: f64 = 2000.0;
/// The scenario keeps seed 1, so the comparison is not made on the draws that it was tuned on.
const TUNING_SEED: u64 = 2;

/// A scenario's text, and how its simulation compares with the file.
#[derive(Debug)]
pub struct Fitted {
    pub scenario: String,
    pub comparison: Fit,
}

/// All that was estimated.
struct Estimate<'a> {
    survey: &'a Survey,
    groups: Vec<Group<'a>>,
    lives: Lives,
    downtime: Downtime,
}

/// Without `flap_below`, flaps and real episodes are told apart by their odds.
pub fn fit(survey: &Survey, flap_below: Option<Span>) -> Result<Fitted> {
    let (groups, name) = (groups(survey), &survey.name);
    if groups.is_empty() || survey.duration() < Span::from_secs(1) {
        let problem = "has no telemetry that spans a second or more, so there is nothing to fit";
        return Err(Error::Input(format!("{name} {problem}")));
    }
    let lives = Lives::new(&groups, flap_below);
    let estimate = Estimate { survey, groups, lives, downtime: Downtime::new(survey) };

    let device_seconds = survey.devices.len() as f64 * survey.duration().as_secs_f64();
    let aim = Aim::new(|at| survey.total(|device| device.changes[at]), device_seconds);
    let devices = estimate.devices_for(TUNING_ROWS, &Knobs::default())?;
    let tuned = aim
        .tune(estimate.lives.flaps() > 0.0, |knobs| estimate.fleet(knobs, devices, TUNING_SEED))?;
    let tuned_at: Vec<_> = aim.places().filter(|_| tuned.is_some()).map(|at| DWELLS[at]).collect();
    let (knobs, caveats) =
        (tuned.unwrap_or_default(), caveats::of(&estimate, flap_below, &tuned_at));

    let rows = COMPARED_ROWS.max(survey.counts().rows() as f64);
    let fleet = estimate.fleet(&knobs, estimate.devices_for(rows, &knobs)?, 1)?;
    let simulated = survey.of_fleet_like(&fleet);
    let simulation = likeness(&simulated, &Lives::new(&self::groups(&simulated), flap_below));
    let (scenario, file) = (estimate.text(&knobs, &caveats), likeness(survey, &estimate.lives));
    Ok(Fitted { scenario, comparison: Fit { file, simulation, caveats, tuned_at } })
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is a count")]
fn likeness(survey: &Survey, lives: &Lives) -> Likeness {
    Likeness { profile: survey.profile(), flaps: lives.flaps() as u64 }
}

impl Estimate<'_> {
    fn text(&self, knobs: &Knobs, caveats: &[String]) -> String {
        let (Self { survey, groups, lives, downtime }, mut toml) = (self, Toml::default());
        let duration_s = survey.duration().as_secs_f64();
        toml.comment(format_args!(
            "Fitted to {}: {} of {}, from {}.",
            survey.name,
            format::counted(survey.counts().rows(), "row"),
            format::counted(survey.devices.len() as u64, "device"),
            survey.setting.period.start,
        ));
        for caveat in caveats {
            toml.0.push_str("#\n");
            toml.comment(caveat);
        }
        toml.set("format", 1);
        toml.set("description", string(&format!("A fleet that resembles {}", survey.name)));
        toml.table("[fleet]", "The file's size. A sweep may need more --devices to be sure.");
        toml.set("devices", survey.devices.len());
        toml.set("duration", quoted(duration_s));
        if downtime.outages.is_some() || downtime.storms.is_some() {
            let size = downtime.gateway_size;
            toml.set("gateway_size", format_args!("{size} # so many fell silent together"));
        }
        for (group, states) in groups.iter().zip(&lives.states) {
            write_life::group(&mut toml, group, states, knobs, duration_s);
        }
        if lives.flaps() > 0.0 {
            write_life::flaps(&mut toml, lives, knobs);
        }
        write_noise::noise(&mut toml, survey, downtime);
        toml.0
    }

    /// It is read from the text, so that what is measured is what the user gets.
    fn fleet(&self, knobs: &Knobs, devices: u32, seed: u64) -> Result<Fleet> {
        let source = Source::of_text("the fitted scenario", self.text(knobs, &[]));
        let mut settings = source.parse()?;
        (settings.fleet.devices, settings.fleet.seed) = (devices, seed);
        Ok(Scenario::new(&source.name, settings).map_err(|error| source.refuse(&error))?.fleet)
    }

    /// How many devices make about so many rows. Each group gets a few in any case.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is clamped")]
    fn devices_for(&self, rows: f64, knobs: &Knobs) -> Result<u32> {
        let (own, least) = (self.survey.devices.len() as f64, 2 * self.groups.len() - 1);
        let sample = self.fleet(knobs, 20 * self.groups.len() as u32, TUNING_SEED)?;
        let per_second = sample.rows_per_second() / f64::from(sample.devices());
        let wanted = rows / (per_second * self.survey.duration().as_secs_f64());
        Ok(wanted.clamp(least as f64, MOST_DEVICES.max(own)).round() as u32)
    }
}
