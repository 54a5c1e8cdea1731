//! Sends the rows of a file to a target as load, and checks its answers. No truth is known, so
//! there is no fidelity.

mod judge;
mod tape;

use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::{Findings, Layer};
use dwellbench_record::Setup;
use serde_json::json;

use self::judge::Judge;
use self::tape::Head;
pub use self::tape::Tape;
use crate::driver::verify::{Subscription, time_changes};
use crate::error::Result;
use crate::experiments::run::{Observed, Outcome, Snapshot, assemble, part};
use crate::interrupt::Interrupt;
use crate::output::Progress;
use crate::scenario::Settings;
use crate::target::{Address, Host, Target};
use crate::workers::load::{self, Driven, DueTimes, Plan, Producer, Speed};

/// How fast a tape is played.
#[derive(Clone, Copy, Debug)]
pub enum Pace {
    /// Fleet time over wall time.
    Speed(f64),
    /// The mean of rows per second.
    Rate(f64),
}

#[derive(Debug)]
pub struct Play {
    pub tape: Arc<Tape>,
    /// Without one, rows go as fast as the target takes them.
    pub pace: Option<Pace>,
    /// Only the pipeline and the load count.
    pub settings: Settings,
    pub target: Address,
    pub patience: Duration,
}

impl Play {
    /// Whatever goes wrong, there is a result that says how far it came.
    pub async fn run(&self, interrupt: &Interrupt) -> Outcome {
        let mut seen = Observed::default();
        seen.stopped_by = self.on_new_target(interrupt, &mut seen).await.err();
        let (tape, Settings { pipeline, load, .. }) = (&self.tape, &self.settings);
        let setup = Setup {
            scenario: tape.recording.name.clone(),
            target: self.target.to_string(),
            devices: tape.devices().try_into().unwrap_or(u32::MAX),
            device: None,
            from_file: true,
            duration: tape.duration(),
            lookback: pipeline.lookback,
            min_dwell: pipeline.min_dwell,
            events_per_s: self.rate(),
            batch_rows: load.batch_rows.get(),
        };
        let mut outcome = assemble(setup, tape.end(), &self.settings, seen, |_| None);
        outcome.run.scenario = json!({ "pipeline": pipeline, "load": load });
        outcome.run.samples = vec![(&outcome.run).into()];
        outcome
    }

    fn rate(&self) -> Option<f64> {
        self.pace.map(|pace| match pace {
            Pace::Rate(rate) => rate,
            Pace::Speed(times) => {
                times * self.tape.rows() as f64 / self.tape.duration().as_secs_f64()
            }
        })
    }

    async fn on_new_target(&self, interrupt: &Interrupt, seen: &mut Observed) -> Result<()> {
        let host = interrupt.guard(Host::start(&self.target)).await?;
        let opening = host.open(&self.settings.pipeline, self.settings.load.shards, self.patience);
        let target = interrupt.guard(opening).await?;
        let outcome = Box::pin(self.go_through(&target, interrupt, seen)).await;
        seen.at_end = part(&*target, self.patience, false).await;
        host.stop().await;
        outcome
    }

    async fn go_through(
        &self,
        target: &Arc<dyn Target>,
        interrupt: &Interrupt,
        seen: &mut Observed,
    ) -> Result<()> {
        let (tape, patience) = (&self.tape, self.patience);
        let mut feed = None;
        if target.layers().contains(&Layer::Feed) {
            feed = Some(interrupt.guard(Subscription::start(target, tape.end(), patience)).await?);
        }
        seen.before_load = interrupt.guard(Snapshot::take(&**target, patience)).await?;
        let speed =
            self.rate().map(|rate| Speed::for_rate(rate, tape.rows() as f64, tape.duration()));
        let plan = Plan {
            until: tape.end(),
            speed,
            batch_rows: self.settings.load.batch_rows.get(),
            patience,
        };
        let producer = Producer::new("file", Head::new(Arc::clone(tape)));
        let progress = Progress::new("sending ", tape.rows());
        let report = move |reached: load::Reached| progress.set(reached.rows_acked);
        let Driven { load, due_times, producer, .. } =
            load::drive(producer, target, plan, interrupt, report).await?;
        seen.load = load;
        producer?;
        interrupt.guard(Box::pin(self.examine(&**target, feed, &due_times, seen))).await
    }

    async fn examine(
        &self,
        target: &dyn Target,
        feed: Option<Subscription>,
        due: &DueTimes,
        seen: &mut Observed,
    ) -> Result<()> {
        let (tape, pipeline, patience) = (&*self.tape, &self.settings.pipeline, self.patience);
        seen.after_load = Snapshot::take(target, patience).await?;
        seen.problems.extend(target.caveats());
        if target.layers().is_empty() {
            seen.problems.push("this target answers no query".to_owned());
            return Ok(());
        }
        let mut messages = None;
        if let Some(feed) = feed {
            let heard = feed.finish().await?;
            seen.feed = Some(heard.measure(|_, time| due.of(time)));
            messages = (heard.started_over == 0).then(|| heard.into_messages().collect());
        }
        if target.layers().contains(&Layer::Changes) {
            let (query, changes) =
                time_changes(target, tape.end(), &pipeline.dwell(), patience).await?;
            seen.queries.extend(target.takes_queries().then_some(query));
            seen.changes = Some(changes);
        }
        let (judge, stats) = (
            Judge { tape, pipeline, target, patience },
            seen.after_load.target.get_or_insert_default(),
        );
        let conformance = judge.judge(seen.changes.clone(), messages, stats).await?;
        seen.findings = Some(Findings { conformance, ..Findings::default() });
        Ok(())
    }
}
