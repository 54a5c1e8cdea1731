//! Listens to a target's change feed while the load runs.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::{FleetTime, histogram, pb};
use dwellbench_record::Feed;
use futures::StreamExt;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::error::{Error, Result};
use crate::target::{Replies, Retry, Target, TargetError, retrying};
use crate::workers::load::nanos;

/// A subscription that is being read. Dropping it ends the reading.
pub struct Subscription {
    reading: JoinSet<Result<Heard>>,
    patience: Duration,
}

/// All that a subscription was sent.
#[derive(Debug, Default)]
pub struct Heard {
    /// The pages that had messages, and when each came.
    pages: Vec<(Instant, Vec<pb::FeedMessage>)>,
    cursor: Option<pb::FeedCursor>,
    complete_through: Option<FleetTime>,
    resumed: u64,
    /// How often the subscription was gone. Only the pages since the last time are held.
    pub started_over: u64,
}

impl Subscription {
    /// Returns once the subscription stands. It is then read until it is complete through `until`.
    pub async fn start(
        target: &Arc<dyn Target>,
        until: FleetTime,
        patience: Duration,
    ) -> Result<Self> {
        Self::go_on(target, Heard::default(), until, patience).await
    }

    /// The same, from where `heard` ends.
    pub async fn go_on(
        target: &Arc<dyn Target>,
        mut heard: Heard,
        until: FleetTime,
        patience: Duration,
    ) -> Result<Self> {
        let (resumed, (first, pages)) =
            retrying(patience, || reopen(target.as_ref(), heard.cursor)).await?;
        if !resumed {
            heard = Heard { started_over: heard.started_over + 1, ..Heard::default() };
        }
        heard.add(first);
        let mut reading = JoinSet::new();
        reading.spawn(heard.listen(Arc::clone(target), pages, until, patience));
        Ok(Self { reading, patience })
    }

    /// Waits for the last page. Call it once the clock `until` has been acked.
    pub async fn finish(mut self) -> Result<Heard> {
        let ended = Retry::new(self.patience).within(self.reading.join_next()).await?;
        ended.expect("the task was spawned").map_err(Error::inconclusive)?
    }
}

async fn open(
    target: &dyn Target,
    resume: Option<pb::FeedCursor>,
) -> Result<(pb::FeedPage, Replies<pb::FeedPage>), TargetError> {
    let mut pages = target.feed(resume);
    Ok((next_page(&mut pages).await?, pages))
}

/// Resumes a subscription, or else starts a new one. Says which.
async fn reopen(
    target: &dyn Target,
    cursor: Option<pb::FeedCursor>,
) -> Result<(bool, (pb::FeedPage, Replies<pb::FeedPage>)), TargetError> {
    match open(target, cursor).await {
        Err(TargetError::Refused(_)) => Ok((false, open(target, None).await?)),
        resumed => Ok((true, resumed?)),
    }
}

async fn next_page(pages: &mut Replies<pb::FeedPage>) -> Result<pb::FeedPage, TargetError> {
    pages.next().await.unwrap_or_else(|| Err(TargetError::Lost("it closed the feed".to_owned())))
}

impl Heard {
    /// A quiet feed is no fault, so only the wait after a cut is limited.
    async fn listen(
        mut self,
        target: Arc<dyn Target>,
        mut pages: Replies<pb::FeedPage>,
        until: FleetTime,
        patience: Duration,
    ) -> Result<Self> {
        while self.complete_through < Some(until) {
            let page;
            match next_page(&mut pages).await {
                Ok(next) => page = next,
                Err(failure) => {
                    // Whether asking again helps shows when it is asked.
                    sleep_until(
                        Retry::new(patience).after(TargetError::Lost(failure.to_string()))?,
                    )
                    .await;
                    let resumed;
                    (resumed, (page, pages)) =
                        retrying(patience, || reopen(&*target, self.cursor)).await?;
                    if resumed {
                        self.resumed += 1;
                    } else {
                        self = Self {
                            resumed: self.resumed,
                            started_over: self.started_over + 1,
                            ..Self::default()
                        };
                    }
                }
            }
            self.add(page);
        }
        Ok(self)
    }

    fn add(&mut self, page: pb::FeedPage) {
        self.cursor = page.cursor;
        self.complete_through = self.complete_through.max(page.complete_through_us.map(FleetTime));
        if !page.messages.is_empty() {
            self.pages.push((Instant::now(), page.messages));
        }
    }

    /// `due` tells when a device's fleet time was due.
    pub fn measure(&self, due: impl Fn(&str, FleetTime) -> Option<Instant>) -> Feed {
        let due_time = |message: &pb::FeedMessage| {
            due(&message.change.as_ref()?.device_id, FleetTime(message.at_us))
        };
        let mut latencies = histogram::new();
        for (heard_at, messages) in self.pages.iter().filter(|_| self.started_over == 0) {
            for due in messages.iter().filter_map(due_time) {
                histogram::record(
                    &mut latencies,
                    nanos(heard_at.saturating_duration_since(due)),
                    1,
                );
            }
        }
        Feed {
            latency_us: latencies.into(),
            resumed: self.resumed,
            started_over: self.started_over,
        }
    }

    /// Forgets the messages of all other devices.
    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.pages.retain_mut(|(_, messages)| {
            messages
                .retain(|sent| sent.change.as_ref().is_some_and(|row| is_wanted(&row.device_id)));
            messages.shrink_to_fit();
            !messages.is_empty()
        });
    }

    /// The messages, unless the feed had to start over.
    pub fn whole(&self) -> Option<Vec<&pb::FeedMessage>> {
        let messages = self.pages.iter().flat_map(|(_, messages)| messages);
        (self.started_over == 0).then(|| messages.collect())
    }

    /// In the order in which they came.
    pub fn into_messages(self) -> impl Iterator<Item = pb::FeedMessage> {
        self.pages.into_iter().flat_map(|(_, messages)| messages)
    }
}
