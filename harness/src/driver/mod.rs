//! The one loop of `run`, `play`, `capacity` and `compare`: open a target, send it rows, verify its
//! answers and close it.

pub mod dashboard;
mod fail_fast;
pub mod faults;
pub mod journal;
pub mod memory;
mod observed;
mod pacing;
mod scope;
mod send;
mod spool;
mod status;
mod stopped;
pub mod verify;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::Layer;
use dwellbench_engine::client::Peer;
use dwellbench_engine::process_stats;
use dwellbench_proto::{FleetTime, pb};
use dwellbench_target::{Host, Opened, Request, Target, retrying};
use dwellbench_targets::Address;

use self::dashboard::Viewed;
pub use self::observed::{Evidence, Observed, Snapshot};
pub use self::scope::Scope;
use self::verify::{AlertSubscription, FeedLog, Subscription};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::output;
use crate::scenario::LoadShape;
use crate::source::LoadSource;
use crate::workers::load::ByStage;
use crate::workers::{Due, WorkerPool};

/// The user is waiting for a run that is over, so its last figures get no more time than this.
const LAST_STATS_TIMEOUT: Duration = Duration::from_secs(2);

/// They are enough for some messages, however many sensors each has.
const PREVIEW_ROWS: usize = 1000;

/// Where the rows go, and how that target is treated.
#[derive(Clone, Debug)]
pub struct TargetSettings {
    pub address: Address,
    /// The address holds this folder too, but does not show it.
    pub data_dir: Option<PathBuf>,
    /// They send and check. Without any, this process does.
    pub agents: Vec<Peer>,
    /// How long the target may leave a request unanswered.
    pub timeout: Duration,
    /// The layers to judge. Without any, those that the target answers are judged.
    pub layers: Vec<Layer>,
    /// Whether the namespace is left where it is.
    pub keep: bool,
    /// How often a status line is printed, and some devices are checked.
    pub status_every: Duration,
    /// Whether the load stops once the run can no longer pass.
    pub fail_fast: bool,
}

impl TargetSettings {
    /// Refuses, before any work, a load that could not end well on this target.
    pub fn admit(&self, source: &LoadSource) -> Result<()> {
        self.address.admit(&self.request(source))?;
        source.scenario().map_or(Ok(()), |scenario| faults::admit(scenario, self))
    }

    /// Refuses a load that would not fit in `given` bytes, or else in the memory that is free.
    pub fn admit_memory(&self, source: &LoadSource, given: Option<u64>) -> Result<()> {
        let here =
            memory::Here { sender: self.agents.is_empty(), engine: self.address.starts_engine() };
        memory::admit(source, here, given)
    }

    /// Returns the first messages of a load.
    pub fn preview(&self, source: &LoadSource) -> Result<String> {
        let rows = source.stream(source.devices()).next_batch(source.period().end, PREVIEW_ROWS);
        Ok(self.address.preview(&self.request(source), &rows)?)
    }

    fn request(&self, source: &LoadSource) -> Request {
        let mut request = Request::new(source.settings().pipeline.clone(), self.timeout);
        request.shards = source.settings().load.shards.map(u32::from);
        (request.keep, request.period) = (self.keep, source.period());
        request.statuses = source.statuses().into_iter().collect();
        request.gateway_size = source.settings().fleet.gateway_size;
        request.report = |news| output::note(news);
        if let Some(scenario) = source.scenario() {
            request.scenario.clone_from(&scenario.name);
            request.pipeline = scenario.first_pipeline();
            request.faults = scenario.faults().iter().map(|fault| fault.kind).collect();
            request.replays = scenario.replays();
        }
        request
    }
}

/// How much of a load is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// The load is only timed.
    Nothing,
    /// Some devices are checked after each part of the load.
    Sample,
    /// Every device is checked at the end.
    Everything,
}

/// An open target with a fleet's state on it. Whoever opens it must [`close`](Self::close) it.
pub struct Driver {
    pub source: LoadSource,
    settings: TargetSettings,
    coverage: Coverage,
    interrupt: Interrupt,
    target: Arc<dyn Target>,
    host: Option<Box<dyn Host>>,
    workers: WorkerPool,
    /// They check in place of agents, which cannot read results that a pipeline has written elsewhere.
    checkers: Option<WorkerPool>,
    /// Every arrival up to this time has been acked.
    pub clock: FleetTime,
    /// Of all parts of the load together.
    pub rows_acked: u64,
    /// When the rows of the last part were due.
    due: Option<Due>,
    /// What the last part measured by stage.
    stages: ByStage,
    /// If every producer can go on, the greatest clock up to which one has made batches.
    made_through: Option<FleetTime>,
    subscription: Option<Subscription>,
    /// What the feed has sent so far. It is `None` while it is being read, or once it broke off.
    feed: Option<FeedLog>,
    alerts: Option<AlertSubscription>,
    viewed: Viewed,
    /// The next sample of devices begins here.
    unchecked: u32,
    pub seen: Observed,
}

/// Sends a whole load. Whatever goes wrong, the result says how far it came.
pub async fn drive(
    source: &LoadSource,
    settings: &TargetSettings,
    shape: &LoadShape,
    coverage: Coverage,
    interrupt: &Interrupt,
) -> Observed {
    let mut driver = match Driver::open(source.clone(), settings, coverage, interrupt).await {
        Ok(driver) => driver,
        Err(error) => return Observed { stopped_by: Some(error), ..Observed::default() },
    };
    let stopped_by = match Box::pin(driver.send_whole(shape)).await {
        outcome if coverage != Coverage::Everything => outcome.err(),
        Ok(()) => interrupt.guard(Box::pin(driver.verify_everything())).await.err(),
        Err(why @ (Error::Interrupted | Error::Failed(_))) => {
            let failure = Box::pin(driver.verify_what_was_sent(&why)).await.err();
            let failure = failure.filter(|failure| *failure != Error::Interrupted);
            driver.seen.problems.extend(failure.as_ref().map(ToString::to_string));
            Some(why)
        }
        Err(error) => Some(error),
    };
    driver.seen.stopped_by = stopped_by;
    Box::pin(driver.close()).await
}

impl Driver {
    pub async fn open(
        source: LoadSource,
        settings: &TargetSettings,
        coverage: Coverage,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let opening = async {
            let workers = WorkerPool::connect(&settings.agents, settings.timeout).await?;
            let mut request = settings.request(&source);
            request.is_in_parts = coverage == Coverage::Sample;
            Ok((workers, settings.address.open(&request).await?))
        };
        let (workers, Opened { target, host, .. }) = interrupt.guard(Box::pin(opening)).await?;
        let scope = Scope { answered: target.describe().layers, demanded: settings.layers.clone() };
        Ok(Self {
            clock: source.period().start,
            source,
            settings: settings.clone(),
            coverage,
            interrupt: interrupt.clone(),
            target,
            host,
            workers,
            checkers: None,
            rows_acked: 0,
            due: None,
            stages: ByStage::default(),
            made_through: None,
            subscription: None,
            feed: Some(FeedLog::default()),
            alerts: None,
            viewed: Viewed::default(),
            unchecked: 0,
            seen: Observed { scope, ..Observed::default() },
        })
    }

    pub async fn stats(&self) -> Result<pb::NamespaceStats> {
        let asking = async { Ok(retrying(self.settings.timeout, || self.target.stats()).await?) };
        self.interrupt.guard(asking).await
    }

    /// Takes the last figures and, unless the namespace is to be kept, leaves nothing behind.
    pub async fn close(self) -> Observed {
        let Self { target, settings, mut seen, .. } = self;
        drop((self.subscription, self.alerts));
        let description = target.describe();
        seen.notes.splice(..0, description.notes);
        seen.liberties = description.liberties;
        let brief = settings.timeout.min(LAST_STATS_TIMEOUT);
        let taken = Snapshot::take(&*target, brief).await;
        seen.at_end = taken.unwrap_or_else(|_| Snapshot { target: None, harness: process_stats() });
        seen.at_end.target.iter().for_each(journal::layers);
        // A target that has broken off the run may never answer again.
        let timeout = match seen.stopped_by {
            Some(_) => settings.timeout.min(description.close_timeout.unwrap_or(brief)),
            None => settings.timeout,
        };
        let created = target.engine().map_or("what the run has created".to_owned(), |namespace| {
            format!("the namespace {}", namespace.name)
        });
        if settings.keep {
            // A flush stores the length of the log. Without it, no row is lost either.
            if let Some(engine) = target.engine() {
                tokio::time::timeout(brief, engine.views().flush(engine.request())).await.ok();
            }
            output::note(format_args!("{created} is kept"));
        } else if let Err(error) = retrying(timeout, || target.close()).await {
            output::warn(format_args!("{created} could not be dropped: {error}"));
        }
        seen.agents = self.workers.close();
        if let Some(host) = self.host {
            host.stop().await.into_iter().for_each(output::warn);
        }
        seen
    }

    /// Says whether the target is asked for this layer.
    fn asks(&self, layer: Layer) -> bool {
        self.seen.scope.asks(layer)
    }
}
