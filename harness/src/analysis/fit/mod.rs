//! Writes a scenario that resembles the user's rows, and holds its simulation against them.
//!
//! Devices are sorted into [`groups`]. Under an [`assumption`], their runs are [`split`] into episodes
//! and flaps. Those give each group's [`shifts`], [`lives`] and [`variants`], and the backlogs give the
//! [`outages`]. The same is done without the days that are [`held_out`], and tested on those.

mod assumption;
mod caveats;
mod groups;
mod held_out;
mod lengths;
mod lives;
mod outages;
mod quantiles;
mod shifts;
mod split;
mod text;
mod variants;
mod write_behaviour;
mod write_life;
mod write_noise;

use std::ops::Range;
use std::slice;

use dwellbench_proto::{FleetTime, Span};
use dwellbench_record::{Fit, HeldOut, Likeness};
use dwellbench_simulator::Fleet;

use self::assumption::Assumption;
use self::groups::{Group, groups};
use self::held_out::Days;
use self::lengths::quoted;
use self::lives::Life;
use self::outages::Downtime;
use self::split::{Judged, split};
use self::text::{Toml, string};
use crate::analysis::evidence::Evidence;
use crate::analysis::profile::Survey;
use crate::error::{Error, Result};
use crate::output::format;
use crate::recording::Recording;
use crate::scenario::{FITTED, Scenario, Source};

/// Simulations have about so many rows, or so many devices, so that chance plays a small part.
const TESTED_ROWS: f64 = 1_200_000.0;
const COMPARED_ROWS: f64 = 500_000.0;
const MOST_DEVICES: f64 = 500.0;

/// A scenario's text, and how its simulation compares with the file.
#[derive(Debug)]
pub struct Fitted {
    pub scenario: String,
    pub comparison: Fit,
    pub held_out: HeldOut,
}

/// All that was estimated.
struct Estimate<'a> {
    survey: &'a Survey,
    groups: &'a [Group<'a>],
    /// One for each group.
    lives: Vec<Life>,
    downtime: &'a Downtime,
}

pub fn fit(
    recording: &Recording,
    survey: &Survey,
    evidence: &Evidence,
    flap_below: Option<Span>,
) -> Result<Fitted> {
    let (groups, name) = (&groups(survey), &survey.name);
    if groups.is_empty() || survey.duration() < Span::from_secs(1) {
        let problem = "has no telemetry that spans a second or more, so there is nothing to fit";
        return Err(Error::Input(format!("{name} {problem}")));
    }
    let assumption = &Assumption::new(evidence, flap_below);
    let (runs, downtime) = (split(groups, assumption), &Downtime::new(survey));
    let estimate = |seen: &[Range<FleetTime>]| {
        let life = |(group, runs): (_, &Vec<Vec<Judged>>)| Life::new(group, runs, seen);
        Estimate { survey, groups, lives: groups.iter().zip(&runs).map(life).collect(), downtime }
    };
    let whole = estimate(slice::from_ref(&survey.setting.period));
    let (fleet, days) = (whole.fleet(COMPARED_ROWS)?, Days::of(&survey.setting.period));
    let held_out = days.test(recording, whole.devices(), &estimate(&days.seen).fleet(TESTED_ROWS)?);

    let simulated = survey.of_fleet_like(&fleet);
    let simulation = likeness(&simulated, &split(&self::groups(&simulated), assumption));
    let caveats = caveats::of(&whole, assumption);
    let verdict = dwellbench_report::fit::verdict(&held_out);
    let mut toml = whole.text(&[slice::from_ref(&verdict), &caveats].concat());
    let statuses = groups.iter().flat_map(|group| &group.statuses).copied().collect();
    assumption.write(&mut toml, &statuses, &survey.setting, &held_out);
    let comparison =
        Fit { file: likeness(survey, &runs), simulation, caveats, tuned_at: Vec::new() };
    Ok(Fitted { scenario: toml.0, comparison, held_out })
}

fn likeness(survey: &Survey, runs: &[Vec<Vec<Judged>>]) -> Likeness {
    let flaps = runs.iter().flatten().flatten().filter(|own| own.run.status != own.truth);
    Likeness { profile: survey.profile(), flaps: flaps.count() as u64 }
}

impl Estimate<'_> {
    /// Those that have telemetry.
    fn devices(&self) -> usize {
        self.groups.iter().map(|group| group.devices.len()).sum()
    }

    fn text(&self, remarks: &[String]) -> Toml {
        let (Self { survey, groups, lives, downtime }, mut toml) = (self, Toml::default());
        let start = survey.setting.period.start;
        toml.comment(format_args!(
            "Fitted to {}: {} of {}, from {start}.",
            survey.name,
            format::counted(survey.counts().rows(), "row"),
            format::counted(survey.devices.len() as u64, "device"),
        ));
        for remark in remarks {
            toml.0.push_str("#\n");
            toml.comment(remark);
        }
        toml.set("format", 1);
        toml.set("description", string(&format!("{FITTED}{}", survey.name)));
        toml.table("[fleet]", "The file's size. A sweep may need more --devices to be sure.");
        toml.set("devices", self.devices());
        toml.set("duration", quoted(survey.duration().as_secs_f64()));
        if lives.iter().any(|life| life.week.is_some()) {
            toml.set("start", format_args!("\"{start}\" # Shifts depend on the day and the hour."));
        }
        if downtime.outages.is_some() || downtime.storms.is_some() {
            let size = downtime.gateway_size;
            toml.set("gateway_size", format_args!("{size} # so many fell silent together"));
        }
        let flaps_every = write_behaviour::flaps_every(lives);
        for (group, life) in groups.iter().zip(lives) {
            write_life::group(&mut toml, group, life);
            write_behaviour::behaviour(&mut toml, group, life, flaps_every);
        }
        if let Some(every) = flaps_every {
            write_behaviour::noise(&mut toml, lives, every);
        }
        write_noise::noise(&mut toml, survey, downtime);
        toml
    }

    /// A whole number of copies of the file's fleet. It is read from the text, so that what is
    /// measured is what the user gets.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is clamped")]
    fn fleet(&self, wanted_rows: f64) -> Result<Fleet> {
        let source = Source::of_text("the fitted scenario", self.text(&[]).0);
        let of_copies = |copies: u32| -> Result<Fleet> {
            let mut settings = source.parse()?;
            settings.fleet.devices *= copies;
            Ok(Scenario::new(&source.name, settings).map_err(|error| source.refuse(&error))?.fleet)
        };
        let rows = of_copies(1)?.rows_per_second() * self.survey.duration().as_secs_f64();
        let rows = rows.max(self.survey.counts().rows() as f64);
        of_copies(
            (wanted_rows / rows).min(MOST_DEVICES / self.devices() as f64).round().max(1.0) as u32
        )
    }
}
