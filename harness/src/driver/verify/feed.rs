//! Listens to a target's change feed while the load runs.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::{FleetTime, histogram, pb};
use dwellbench_record::Feed;
use dwellbench_target::{Replies, Retry, Target, TargetError, retrying};
use futures::StreamExt;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::driver::spool::Spool;
use crate::error::{Error, Result};
use crate::workers::load::nanos;

type Pages = Replies<pb::FeedPage>;

/// A subscription that is being read. Dropping it ends the reading.
pub struct Subscription {
    reading: JoinSet<Result<Listener>>,
    until: watch::Sender<FleetTime>,
    timeout: Duration,
}

/// All that a subscription was sent.
#[derive(Clone, Debug, Default)]
pub struct FeedLog {
    /// The pages that had messages, and when each came.
    pages: Vec<(Instant, Vec<pb::FeedMessage>)>,
    cursor: Option<pb::FeedCursor>,
    complete_through: Option<FleetTime>,
    resumed: u64,
    /// How often the subscription was gone. Only the pages since the last time are held.
    pub started_over: u64,
}

/// Adds to a log. The pages that it hears wait in a file until the load is over.
struct Listener {
    log: FeedLog,
    heard: Spool<pb::FeedPage>,
}

impl Subscription {
    /// Goes on from where `log` ends, and returns once the subscription is open. It is then read
    /// until it is complete through `until`.
    pub async fn start(
        target: &Arc<dyn Target>,
        log: FeedLog,
        until: FleetTime,
        timeout: Duration,
    ) -> Result<Self> {
        let mut listener = Listener { log, heard: Spool::new()? };
        let (_, pages) = listener.reopen(target.as_ref(), timeout).await?;
        let (mut reading, until) = (JoinSet::new(), watch::Sender::new(until));
        reading.spawn(listener.listen(Arc::clone(target), pages, until.subscribe(), timeout));
        Ok(Self { reading, until, timeout })
    }

    /// The load ends sooner than was planned.
    pub fn end_at(&self, until: FleetTime) {
        self.until.send_replace(until);
    }

    /// Waits for the last page. Call it once the clock `until` has been acked.
    pub async fn finish(mut self) -> Result<FeedLog> {
        let ended = Retry::new(self.timeout).within(self.reading.join_next()).await?;
        let Listener { mut log, heard } =
            ended.expect("the task was spawned").map_err(Error::inconclusive)??;
        log.pages.extend(heard.read()?.into_iter().map(|(at, page)| (at, page.messages)));
        Ok(log)
    }
}

async fn open(
    target: &dyn Target,
    resume: Option<pb::FeedCursor>,
) -> Result<(pb::FeedPage, Pages), TargetError> {
    let feed = target.feed().ok_or(TargetError::Refused("it has no feed".to_owned()))?;
    let mut pages = feed.subscribe(resume);
    Ok((next_page(&mut pages).await?, pages))
}

async fn next_page(pages: &mut Pages) -> Result<pb::FeedPage, TargetError> {
    pages.next().await.unwrap_or_else(|| Err(TargetError::Lost("it closed the feed".to_owned())))
}

impl Listener {
    /// A quiet feed is no fault, so only the wait after a cut is limited.
    async fn listen(
        mut self,
        target: Arc<dyn Target>,
        mut pages: Pages,
        mut until: watch::Receiver<FleetTime>,
        timeout: Duration,
    ) -> Result<Self> {
        while self.log.complete_through < Some(*until.borrow()) {
            let next = tokio::select! {
                next = next_page(&mut pages) => next,
                Ok(()) = until.changed() => continue,
            };
            match next {
                Ok(page) => self.add(&page)?,
                Err(failure) => {
                    // Whether asking again helps shows when it is asked.
                    let lost = TargetError::Lost(failure.to_string());
                    sleep_until(Retry::new(timeout).after(lost)?).await;
                    let resumed;
                    (resumed, pages) = self.reopen(&*target, timeout).await?;
                    self.log.resumed += u64::from(resumed);
                }
            }
        }
        Ok(self)
    }

    /// Resumes the subscription, or else starts over. The flag says whether it was resumed.
    async fn reopen(&mut self, target: &dyn Target, timeout: Duration) -> Result<(bool, Pages)> {
        let cursor = self.log.cursor;
        let attempt = || async move {
            match open(target, cursor).await {
                Err(TargetError::Refused(_)) => Ok((false, open(target, None).await?)),
                resumed => Ok((true, resumed?)),
            }
        };
        let (is_resumed, (first, pages)) = retrying(timeout, attempt).await?;
        if !is_resumed {
            let (resumed, started_over) = (self.log.resumed, self.log.started_over + 1);
            (self.log, self.heard) =
                (FeedLog { resumed, started_over, ..FeedLog::default() }, Spool::new()?);
        }
        self.add(&first)?;
        Ok((is_resumed, pages))
    }

    fn add(&mut self, page: &pb::FeedPage) -> Result<()> {
        let log = &mut self.log;
        log.cursor = page.cursor;
        log.complete_through = log.complete_through.max(page.complete_through_us.map(FleetTime));
        if page.messages.is_empty() { Ok(()) } else { self.heard.push(page) }
    }
}

impl FeedLog {
    /// `due` tells when a device's fleet time was due.
    pub fn measure(&self, due: impl Fn(&str, FleetTime) -> Option<Instant>) -> Feed {
        let due_time = |message: &pb::FeedMessage| {
            due(&message.change.as_ref()?.device_id, FleetTime(message.at_us))
        };
        let mut latencies = histogram::new();
        for (received_at, messages) in self.pages.iter().filter(|_| self.started_over == 0) {
            for due in messages.iter().filter_map(due_time) {
                let late = received_at.saturating_duration_since(due);
                histogram::record(&mut latencies, nanos(late), 1);
            }
        }
        let Self { resumed, started_over, .. } = *self;
        Feed { latency_us: latencies.into(), resumed, started_over }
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

    /// Returns the messages in the order in which they came.
    pub fn into_messages(self) -> impl Iterator<Item = pb::FeedMessage> {
        self.pages.into_iter().flat_map(|(_, messages)| messages)
    }
}
