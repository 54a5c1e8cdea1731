//! Injects a scenario's faults while its load runs, undoes them, and times the recovery.

use std::time::Duration;

use dwellbench_checker::Conformance;
use dwellbench_proto::{FleetTime, Span};
use dwellbench_record::{Fault, FaultKind, Faults, Load};
use dwellbench_target::{Host, Target, retrying};
use futures::FutureExt;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::{TargetSettings, journal};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::output::format;
use crate::scenario::{FaultSettings, Scenario};
use crate::source::LoadSource;
use crate::workers::load::{Plan, Reached};

/// A target whose clock lags the schedule by less than this has caught up.
const CAUGHT_UP: Duration = Duration::from_millis(100);
/// The least pause between two questions to a target that is catching up.
const PROBE_PAUSE: Duration = Duration::from_millis(10);
/// A large fleet's figures take a while, and asking must not slow the recovery that it times.
const PAUSES_PER_PROBE: u32 = 4;

/// Refuses faults that this run could not make, or not survive.
pub fn admit(scenario: &Scenario, settings: &TargetSettings) -> Result<()> {
    let TargetSettings { address: target, timeout, .. } = settings;
    for FaultSettings { kind, down_for, .. } in scenario.faults() {
        let problem = if !target.supports_fault(kind) {
            format!(
                "cannot be made on the target {target}; only processes that the run starts are harmed"
            )
        } else if 2 * down_for.as_wall() > *timeout {
            format!(
                "lasts {down_for}, and the sender must outwait it; give a --timeout of twice that or more"
            )
        } else {
            continue;
        };
        return Err(Error::Input(format!("the scenario's fault `{kind}` {problem}")));
    }
    Ok(())
}

/// Works beside a load, from the moment at which that starts.
pub struct FaultSchedule<'a> {
    pub source: &'a LoadSource,
    pub host: Option<&'a mut Box<dyn Host>>,
    pub target: &'a dyn Target,
    pub plan: &'a Plan,
    /// Without a schedule, a fault is due once the rows up to its time are acked.
    pub reached: watch::Receiver<Reached>,
}

impl FaultSchedule<'_> {
    /// Returns when the load is over and the last fault is undone, or when the load fails. A load
    /// is never dropped, since it has figures to give however it ends.
    pub async fn beside<T>(
        self,
        load: impl Future<Output = Result<T>>,
        interrupt: &Interrupt,
        record: &mut Option<Faults>,
    ) -> Result<T> {
        let injecting = interrupt.guard(self.run(record)).map(Ok);
        let (sent, injected) = tokio::try_join!(load, Box::pin(injecting))?;
        injected.map(|()| sent)
    }

    /// A fault waits for the one before it to be over, so that each recovery has one cause.
    async fn run(mut self, record: &mut Option<Faults>) -> Result<()> {
        let Some(host) = self.host.take() else { return Ok(()) };
        let (origin, faults) = (Instant::now(), self.source.scenario().map(Scenario::faults));
        for FaultSettings { kind, at, down_for } in faults.unwrap_or_default() {
            let time = Some(self.source.period().start + at);
            match &self.plan.pace {
                Some(pace) => sleep_until(origin + Duration::from_nanos(pace.wall_ns(at))).await,
                None => drop(self.reached.wait_for(|reached| reached.clock >= time).await),
            }
            let began = Instant::now();
            let made = &mut record.get_or_insert_default().made;
            let fault = made.push_mut(Fault {
                kind,
                at,
                began_s: (began - origin).as_secs_f64(),
                down_s: 0.0,
                answers_after_s: None,
                recovered_after_s: None,
            });
            let failed = |cause| Error::Inconclusive(format!("the fault `{kind}` failed: {cause}"));
            journal::event(format_args!("The fault {kind} begins."));
            host.inject_fault(kind).await.map_err(failed)?;
            if !matches!(kind, FaultKind::AddNode | FaultKind::KillNode | FaultKind::KillBroker) {
                sleep_until(began + down_for.as_wall()).await;
            }
            let undone = Instant::now();
            fault.down_s = (undone - began).as_secs_f64();
            host.undo_fault(kind).await.map_err(failed)?;
            self.time_recovery(fault, undone, origin).await?;
            journal::event(format_args!("The target has caught up after the fault {kind}."));
        }
        Ok(())
    }

    /// Without a schedule, a target has caught up once it is past the rows that it had acked.
    async fn time_recovery(
        &self,
        fault: &mut Fault,
        undone: Instant,
        origin: Instant,
    ) -> Result<()> {
        let (start, &Plan { until, timeout, .. }) = (self.source.period().start, self.plan);
        let past_acked = self.reached.borrow().clock.unwrap_or(start) + Span::from_micros(1);
        let (mut reached, mut advanced) = (None, undone);
        loop {
            let ask = || async {
                let asked = Instant::now();
                Ok((self.target.stats().await?.now_us.map(FleetTime), asked))
            };
            let (clock, asked) = retrying(timeout, ask).await?;
            let waited_s = undone.elapsed().as_secs_f64();
            fault.answers_after_s.get_or_insert(waited_s);
            let wall = (asked - origin).saturating_sub(CAUGHT_UP);
            let due = self.plan.pace.as_ref().map_or(past_acked, |pace| start + pace.fleet(wall));
            if clock >= Some(due.min(until)) {
                fault.recovered_after_s = Some(waited_s);
                return Ok(());
            }
            if clock != reached {
                (reached, advanced) = (clock, asked);
            } else if advanced.elapsed() > timeout {
                let (kind, waited) = (fault.kind, format::wall(timeout));
                let why =
                    format!("after the fault `{kind}` the target's clock stood still for {waited}");
                return Err(Error::Inconclusive(why));
            }
            sleep(PROBE_PAUSE.max(PAUSES_PER_PROBE * asked.elapsed())).await;
        }
    }
}

/// Adds what the sender and the checker found.
pub fn conclude(faults: Faults, load: &Load, conformance: &Conformance) -> Faults {
    let recoveries: Option<Vec<_>> =
        faults.made.iter().map(|made| made.recovered_after_s).collect();
    let strays = conformance.strays();
    Faults {
        longest_recovery_s: recoveries.into_iter().flatten().reduce(f64::max),
        rows_acked: load.delivery.rows_acked,
        rows_lost: strays.map(|strays| strays.lost),
        rows_unexpected: strays.map(|strays| strays.unexpected),
        ..faults
    }
}
