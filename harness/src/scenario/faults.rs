//! The `[[fault]]` table: what is done to the target's processes during a run.

use dwellbench_proto::{FleetTime, Span};
use dwellbench_record::FaultKind;
use dwellbench_simulator::{Fleet, Segment, SettingError};
use serde::{Deserialize, Serialize};

use super::Scenario;
use super::policies::{key, refuse};
use crate::output;

/// A fault that is left for longer would only keep the user waiting.
const LONGEST_DOWN: Span = Span::from_hours(1);

/// One `[[fault]]`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FaultSettings {
    pub kind: FaultKind,
    /// Fleet time from the start of the run.
    pub at: Span,
    /// Wall time until it is undone.
    #[serde(default = "a_second")]
    pub down_for: Span,
}

fn a_second() -> Span {
    Span::from_secs(1)
}

impl Scenario {
    /// Those that fall within the run, in order.
    pub fn faults(&self) -> Vec<FaultSettings> {
        let mut faults = self.settings.fault.clone();
        faults.retain(|fault| fault.at < self.settings.fleet.duration);
        faults.sort_by_key(|fault| fault.at);
        faults
    }

    /// Takes out the faults, the failures and the backfills.
    pub fn remove_disturbances(&mut self) {
        let settings = &mut self.settings;
        (settings.fault, settings.failure, settings.replay) = Default::default();
    }

    /// Has every group work without a break, and returns whether any had shifts. It takes effect in
    /// the next fleet that is made from the settings.
    pub fn remove_shifts(&mut self) -> bool {
        let super::Settings { behaviour, noise, .. } = &mut self.settings;
        let removed = behaviour.values_mut().filter_map(|own| own.shifts.take()).count();
        noise.behaviour.clone_from(behaviour);
        removed > 0
    }

    /// Returns the scenario that ends at `now`. Its rows are those that this one has sent by then.
    pub fn until(&self, now: FleetTime) -> Self {
        let mut cut = self.clone();
        let settings = &mut cut.settings;
        settings.fleet.duration = now.since(self.fleet.start());
        let fleet = Fleet::new(&settings.fleet, &settings.group, &settings.noise);
        cut.fleet = fleet.expect("a longer fleet was accepted");
        cut
    }

    /// A run that is cut short with `--duration` must not seem to have survived them all.
    pub fn warn_about_late_faults(&self) {
        let duration = self.settings.fleet.duration;
        for FaultSettings { kind, at, .. } in &self.settings.fault {
            if *at >= duration {
                output::warn(format_args!(
                    "the fault `{kind}` at {at} is left out, since the run ends at {duration}"
                ));
            }
        }
        for at in self.settings.failure.iter().map(|it| it.at).filter(|at| *at >= duration) {
            output::warn(format_args!(
                "the failure at {at} is left out, since the run ends at {duration}"
            ));
        }
    }

    pub(super) fn validate_faults(&self) -> Result<(), SettingError> {
        match self.settings.fault.iter().position(|fault| fault.down_for > LONGEST_DOWN) {
            Some(place) => refuse(
                vec![key("fault"), Segment::Index(place), key("down_for")],
                &format!("is wall time, and must be at most {LONGEST_DOWN}"),
            ),
            None => Ok(()),
        }
    }
}
