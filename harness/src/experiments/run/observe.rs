//! Goes through the phases of one run, and notes what is seen as it goes.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::{Findings, Layer};
use dwellbench_engine::process_stats;
use dwellbench_proto::{Dwell, FleetTime, Span, pb};
use dwellbench_record::{Agent, Equipment, Faults, Feed, Load, Policies, Query};
use dwellbench_simulator::NoiseCounts;

use super::equipment::Watching;
use super::policies::{Mender, first_pipeline};
use super::{Experiment, Extent};
use crate::driver::dashboard::Dashboard;
use crate::driver::faults::Nemesis;
use crate::driver::verify::{self, Check, Heard, Subscription};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::output::{self, Progress, format};
use crate::scenario::Scenario;
use crate::target::{Host, Target, retrying};
use crate::workers::load::{Plan, Reached, Speed};
use crate::workers::{Crew, Due};

/// What a run has seen. A phase that was not reached leaves its part empty.
#[derive(Debug, Default)]
pub struct Observed {
    pub load: Load,
    pub noise: Option<NoiseCounts>,
    pub agents: Vec<Agent>,
    pub before_load: Snapshot,
    pub after_load: Snapshot,
    pub at_end: Snapshot,
    pub feed: Option<Feed>,
    pub queries: Vec<Query>,
    pub policies: Option<Policies>,
    pub faults: Option<Faults>,
    pub findings: Option<Findings>,
    pub equipment: Option<Equipment>,
    pub dashboard: Option<dwellbench_record::Dashboard>,
    pub changes: Option<Vec<pb::Change>>,
    /// What went wrong without ending the run.
    pub problems: Vec<String>,
    pub stopped_by: Option<Error>,
}

/// Both processes' figures at one moment.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub target: Option<pb::NamespaceStats>,
    pub harness: pb::ProcessStats,
}

impl Snapshot {
    pub async fn take(target: &dyn Target, patience: Duration) -> Result<Self> {
        let harness = process_stats();
        Ok(Self { target: Some(retrying(patience, || target.stats()).await?), harness })
    }
}

pub async fn observe(experiment: &Experiment, extent: Extent, interrupt: &Interrupt) -> Observed {
    let mut seen = Observed::default();
    seen.stopped_by = on_new_target(experiment, extent, interrupt, &mut seen).await.err();
    seen
}

async fn on_new_target(
    experiment: &Experiment,
    extent: Extent,
    interrupt: &Interrupt,
    seen: &mut Observed,
) -> Result<()> {
    let settings = &experiment.scenario.settings;
    let mut crew =
        interrupt.guard(Box::pin(Crew::gather(&experiment.agents, experiment.patience))).await?;
    let faults: Vec<_> = experiment.scenario.faults().iter().map(|fault| fault.kind).collect();
    let mut host = interrupt.guard(Host::start_for(&experiment.target, &faults)).await?;
    let pipeline = first_pipeline(&experiment.scenario);
    let opening = host.open(&pipeline, settings.load.shards, experiment.patience);
    let target = interrupt.guard(opening).await?;
    let mut phases =
        Phases { experiment, host: &mut host, target, crew: &mut crew, interrupt, seen };
    let outcome = phases.go_through(extent).await;
    phases.seen.at_end = part(&*phases.target, experiment.patience, experiment.keep).await;
    seen.agents = crew.disband();
    host.stop().await;
    outcome
}

struct Phases<'a> {
    experiment: &'a Experiment,
    host: &'a mut Host,
    target: Arc<dyn Target>,
    crew: &'a mut Crew,
    interrupt: &'a Interrupt,
    seen: &'a mut Observed,
}

impl Phases<'_> {
    async fn go_through(&mut self, extent: Extent) -> Result<()> {
        let interrupt = self.interrupt;
        let watching =
            interrupt.guard(Box::pin(Watching::start(self.experiment, &*self.target))).await?;
        let (plan, subscription) = interrupt.guard(Box::pin(self.prepare())).await?;
        let scenario = &self.experiment.scenario;
        let board = Dashboard::start(scenario, self.experiment.devices(), &self.target)?;
        let sent = self.send(plan, &board).await.inspect(|_| board.acked(plan.until));
        let viewed = interrupt.guard(board.stop()).await?;
        self.seen.dashboard.clone_from(&viewed.record);
        let due_times = sent?;
        if extent == Extent::Load {
            return Ok(());
        }
        interrupt.guard(Box::pin(self.examine(subscription, watching, &due_times))).await?;
        self.seen.dashboard = interrupt.guard(Box::pin(viewed.judge(scenario))).await?;
        Ok(())
    }

    async fn prepare(&mut self) -> Result<(Plan, Option<Subscription>)> {
        let Experiment { scenario, patience, .. } = self.experiment;
        let (fleet, devices) = (scenario.fleet.clone(), self.experiment.devices());
        let (load, duration) = (scenario.settings.load, scenario.settings.fleet.duration);
        self.crew.join(&self.target, *patience).await?;
        self.crew.prepare(scenario, &devices, *patience).await?;
        let speed = tokio::task::spawn_blocking(move || {
            let share = devices.len() as f64 / f64::from(fleet.devices());
            let rows = || fleet.rows_per_second() * duration.as_secs_f64() * share;
            load.rate.per_second().map(|rate| Speed::for_rate(rate, rows(), duration))
        })
        .await
        .map_err(Error::inconclusive)?;
        let until = scenario.fleet.end();
        let plan = Plan { until, speed, batch_rows: load.batch_rows.get(), patience: *patience };
        let mut subscription = None;
        if self.answers_for(Layer::Feed) {
            subscription = Some(Subscription::start(&self.target, until, *patience).await?);
        }
        self.seen.before_load = Snapshot::take(&*self.target, *patience).await?;
        Ok((plan, subscription))
    }

    async fn send(&mut self, plan: Plan, board: &Dashboard) -> Result<Due> {
        let from = self.experiment.scenario.fleet.start();
        let fleet_us = |until: FleetTime| until.max(from).since(from).micros().unsigned_abs();
        let progress = Progress::new("sending ", fleet_us(plan.until));
        let report = |Reached { clock, rows_acked, elapsed }| {
            let rate = format::rate(rows_acked as f64 / elapsed.as_secs_f64());
            progress.detail(format!("{} at {rate}", format::counted(rows_acked, "row")));
            progress.set(fleet_us(clock));
            board.acked(clock);
        };
        let sending = async {
            let sent = Box::pin(self.crew.send(plan, self.interrupt, report)).await?;
            self.seen.load = sent.load;
            self.seen.noise = Some(sent.noise?);
            Ok(sent.due)
        };
        let (scenario, target) = (&self.experiment.scenario, &*self.target);
        let nemesis = Nemesis { scenario, host: self.host, target, plan };
        nemesis.beside(sending, self.interrupt, &mut self.seen.faults).await
    }

    async fn examine(
        &mut self,
        feed: Option<Subscription>,
        mut watching: Watching<'_>,
        due_times: &Due,
    ) -> Result<()> {
        let Experiment { scenario, patience, .. } = self.experiment;
        self.seen.after_load = Snapshot::take(&*self.target, *patience).await?;
        self.seen.problems.extend(self.target.caveats());
        if self.target.layers().is_empty() {
            self.seen.problems.push("this target answers no query".to_owned());
            return Ok(());
        }
        let heard = self.hear_out(feed, due_times).await;
        let mut mender = Mender::new(self.experiment, &*self.target);
        mender.backfill().await?;
        let mut findings = self.judge(&scenario.failing(), heard, &mender).await?;
        watching.judge(&scenario.failing(), self.crew, due_times, &mut findings, self.seen).await?;
        let stats = self.seen.after_load.target.get_or_insert_default();
        if let Some(counts) =
            mender.mend(stats.counts.unwrap_or_default().into(), &findings).await?
        {
            stats.counts = Some(counts);
            findings = self.judge(&scenario.mended(), None, &mender).await?;
            watching
                .judge(&scenario.mended(), self.crew, due_times, &mut findings, self.seen)
                .await?;
        }
        self.seen.policies =
            mender.finish(&mut findings, self.seen.after_load.target.get_or_insert_default());
        self.seen.findings = Some(findings);
        Ok(())
    }

    /// Checks all that the target answers now.
    async fn judge(
        &mut self,
        scenario: &Scenario,
        heard: Option<Heard>,
        mender: &Mender<'_>,
    ) -> Result<Findings> {
        let patience = &self.experiment.patience;
        let changes = self.time_queries().await?;
        let has_changes = changes.is_some();
        let check = Check {
            scenario,
            devices: self.experiment.devices(),
            target: &*self.target,
            crew: self.crew,
            stats: self.seen.after_load.target.get_or_insert_default(),
            patience: *patience,
        };
        let (mut findings, changes) = check.judge(changes, heard).await?;
        mender.judge_tables(scenario, self.crew, check.stats, &mut findings).await?;
        self.seen.changes = has_changes.then_some(changes);
        Ok(findings)
    }

    /// If the feed broke off, the other layers can still be checked.
    async fn hear_out(&mut self, feed: Option<Subscription>, due_times: &Due) -> Option<Heard> {
        let broke_off = |error| self.seen.problems.push(format!("the feed broke off: {error}"));
        let heard = feed?.finish().await.map_err(broke_off).ok()?;
        self.seen.feed = Some(heard.measure(|device, time| due_times.of(device, time)));
        Some(heard)
    }

    /// Gives the answer for the pipeline's own dwell. Another dwell is timed too, since a target
    /// may hold that one answer ready and have to work for any other.
    async fn time_queries(&mut self) -> Result<Option<Vec<pb::Change>>> {
        if !self.answers_for(Layer::Changes) {
            return Ok(None);
        }
        let Experiment { scenario, patience, .. } = self.experiment;
        let own = scenario.settings.pipeline.dwell();
        let other = if own.min_dwell == Span::from_mins(5) { 10 } else { 5 };
        let other = Dwell::from(Span::from_mins(other));
        let time =
            |dwell| verify::time_changes(&*self.target, scenario.fleet.end(), dwell, *patience);
        if !self.target.takes_queries() {
            return Ok(Some(time(&own).await?.1));
        }
        let (with_other, _) = time(&other).await?;
        let (with_own, changes) = time(&own).await?;
        self.seen.queries = vec![with_own, with_other];
        Ok(Some(changes))
    }

    fn answers_for(&self, layer: Layer) -> bool {
        self.target.layers().contains(&layer)
    }
}

/// Takes the last figures and, unless told to `keep` it, leaves nothing behind.
pub async fn part(target: &dyn Target, patience: Duration, keep: bool) -> Snapshot {
    let patience = patience.min(target.closing_time());
    let last = Snapshot::take(target, patience).await;
    if let Some(kept) = target.tables().filter(|_| keep) {
        output::note(format_args!("the namespace {} is kept", kept.namespace));
    } else if last.is_ok()
        && let Err(error) = retrying(patience, || target.close()).await
    {
        output::warn(format_args!("what the run has created could not be dropped: {error}"));
    }
    last.unwrap_or(Snapshot { target: None, harness: process_stats() })
}
