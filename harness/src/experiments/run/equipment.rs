//! The equipment's part in a run: the device table before the load, and the checks after it.

use dwellbench_checker::{Conformance, Findings};

use super::Experiment;
use super::observe::Observed;
use crate::driver::verify::{EquipmentCheck, Listener};
use crate::error::Result;
use crate::scenario::Scenario;
use crate::target::{EquipmentTarget, Target, retrying};
use crate::workers::{Crew, Due};

pub struct Watching<'a> {
    experiment: &'a Experiment,
    target: Option<EquipmentTarget>,
    listener: Option<Listener>,
}

impl<'a> Watching<'a> {
    /// Sets the device table, and listens to the alerts if the pipeline has any.
    pub async fn start(experiment: &'a Experiment, target: &dyn Target) -> Result<Self> {
        let Experiment { scenario, patience, .. } = experiment;
        let mut watching = Self { experiment, target: target.equipment().cloned(), listener: None };
        let Some(target) = &watching.target else { return Ok(watching) };
        if !scenario.device_table.is_empty() {
            let table = scenario.whole_device_table();
            retrying(*patience, || target.set_devices(&table)).await?;
        }
        // The stream of alerts cannot be resumed, and would not outlive a fault.
        if scenario.settings.pipeline.equipment.is_some() && scenario.faults().is_empty() {
            watching.listener = Some(Listener::start(target, *patience).await?);
        }
        Ok(watching)
    }

    /// Adds the layers about equipment to `findings`. After a replay it judges what was derived
    /// again, and the alerts' latency stays as it was heard during the load.
    pub async fn judge(
        &mut self,
        scenario: &Scenario,
        crew: &Crew,
        due_times: &Due,
        findings: &mut Findings,
        seen: &mut Observed,
    ) -> Result<()> {
        if scenario.settings.pipeline.equipment.is_none() {
            return Ok(());
        }
        // Unless they are checked, these layers keep the run from passing.
        findings.conformance.merge(Conformance::of_equipment());
        let Some(target) = &self.target else { return Ok(()) };
        let (devices, patience) = (self.experiment.devices(), self.experiment.patience);
        let mut check = EquipmentCheck::new(scenario, devices, target, patience);
        let answers = check.ask().await?;
        check.record.alert_latency_us = seen.equipment.take().unwrap_or_default().alert_latency_us;
        if let Some(listener) = self.listener.take() {
            match listener.finish(&answers.alerts, due_times).await {
                Ok(latency) => check.record.alert_latency_us = latency,
                Err(error) => seen.problems.push(format!("the alerts broke off: {error}")),
            }
        }
        findings.conformance.merge(check.judge(answers, crew).await?);
        seen.equipment = Some(check.record);
        Ok(())
    }
}
