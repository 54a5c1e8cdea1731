//! Sends over several connections at once. A device keeps to one, so its messages stay in order.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use dwellbench_target::{Error, Result, Retry, SendLimits, TargetError};
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use xxhash_rust::xxh3::xxh3_64;

use super::route::{Ack, Route};
use super::spec::ConnectionPer;
use super::{Message, Messages};

/// Of one sender. One address has about 28,000 ports to connect from.
pub const MAX_CONNECTIONS: usize = 20_000;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A server that is there takes a connection sooner.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);

/// Why some messages were not acked.
#[derive(Debug)]
pub enum Failure {
    /// They may or may not have arrived, and are sent again.
    Lost(String),
    /// The server asks for them later, perhaps after a time that it names.
    Throttled(String, Option<Duration>),
    Refused(String),
}

impl From<TargetError> for Failure {
    fn from(error: TargetError) -> Self {
        match error {
            TargetError::Lost(cause) => Self::Lost(cause),
            other => Self::Refused(other.to_string()),
        }
    }
}

impl From<Failure> for TargetError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Lost(cause) | Failure::Throttled(cause, _) => Self::Lost(cause),
            Failure::Refused(cause) => Self::Refused(cause),
        }
    }
}

/// A system's part in sending.
pub trait Server: Send + Sync + 'static {
    type Connection: Send;

    /// Returns the device's lane, if the system prescribes it.
    fn lane_of(&self, _device: &str) -> Option<usize> {
        None
    }

    /// `first` is the message that it is made for, if there is one yet.
    fn connect(
        &self,
        first: Option<&Message<'_>>,
    ) -> impl Future<Output = Result<Self::Connection, Failure>> + Send;

    /// Sends the messages in order, and waits for the server to ack them all.
    fn deliver(
        &self,
        connection: &mut Self::Connection,
        messages: &[Message<'_>],
    ) -> impl Future<Output = Result<(), Failure>> + Send;
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub connections: usize,
    /// With one, there are as many connections as that takes.
    pub per: Option<ConnectionPer>,
    /// The most messages in one delivery.
    pub together: usize,
    pub limits: SendLimits,
}

pub struct Lanes<S> {
    shared: Arc<Shared<S>>,
    /// Their tasks end when it is dropped.
    lanes: Mutex<(FxHashMap<u64, Lane>, JoinSet<()>)>,
}

type Lane = mpsc::UnboundedSender<Job>;

struct Shared<S> {
    server: S,
    layout: Layout,
    last_failure: Mutex<Option<String>>,
    throttled: AtomicU64,
    repeated: AtomicU64,
}

/// One connection's part of a batch.
struct Job {
    messages: Arc<Messages>,
    indexes: Vec<usize>,
    done: oneshot::Sender<Result<(), TargetError>>,
}

impl<S: Server> Lanes<S> {
    pub fn new(server: S, layout: Layout) -> Self {
        let (last_failure, throttled, repeated) = Default::default();
        let shared = Arc::new(Shared { server, layout, last_failure, throttled, repeated });
        Self { shared, lanes: Mutex::default() }
    }

    #[cfg(feature = "kafka")]
    pub fn server(&self) -> &S {
        &self.shared.server
    }

    fn lane_of(&self, message: &Message<'_>) -> u64 {
        if let Some(lane) = self.shared.server.lane_of(message.device) {
            return lane as u64;
        }
        let (layout, hash) = (&self.shared.layout, xxh3_64(message.device.as_bytes()));
        match (layout.per, message.gateway) {
            (None, _) => hash % layout.connections as u64,
            (Some(ConnectionPer::Gateway), Some(gateway)) => gateway.into(),
            (Some(_), _) => hash,
        }
    }
}

impl<S: Server> Route for Lanes<S> {
    fn send(&self, messages: Messages) -> Ack {
        let mut parts: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
        for (index, message) in messages.iter().enumerate() {
            parts.entry(self.lane_of(&message)).or_default().push(index);
        }
        let (messages, mut acks) = (Arc::new(messages), Vec::new());
        let (lanes, tasks) = &mut *self.lanes.lock();
        for (lane, indexes) in parts {
            if lanes.len() >= MAX_CONNECTIONS && !lanes.contains_key(&lane) {
                let cause =
                    format!("one sender makes at most {MAX_CONNECTIONS} connections; add --agents");
                return std::future::ready(Err(TargetError::NoAnswer(cause))).boxed();
            }
            let lane = lanes.entry(lane).or_insert_with(|| {
                let (lane, jobs) = mpsc::unbounded_channel();
                tasks.spawn(Arc::clone(&self.shared).work(jobs));
                lane
            });
            let (done, ack) = oneshot::channel();
            lane.send(Job { messages: Arc::clone(&messages), indexes, done }).ok();
            let ended = |_| Err(TargetError::NoAnswer("a connection's task has ended".to_owned()));
            acks.push(ack.map(move |ack| ack.unwrap_or_else(ended)));
        }
        try_join_all(acks).map(|acks| acks.map(drop)).boxed()
    }

    fn greet(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            let deadline = Instant::now() + Retry::FIRST_CONTACT;
            loop {
                match timeout(GREETING_TIMEOUT, self.shared.server.connect(None)).await {
                    Ok(Ok(_)) => return Ok(()),
                    Ok(Err(Failure::Lost(_))) if Instant::now() < deadline => {}
                    Ok(Err(failure)) => return Err(Error::unavailable(TargetError::from(failure))),
                    Err(_) => {
                        return Err(Error::unavailable(
                            "the server of [send] took no connection within 10s",
                        ));
                    }
                }
                sleep(10 * FIRST_PAUSE).await;
            }
        })
    }

    fn limits(&self) -> SendLimits {
        self.shared.layout.limits
    }

    fn held_up_by(&self) -> Option<String> {
        let silent = || {
            "the server has left messages without an ack; a lower --batch-rows makes fewer wait for one".to_owned()
        };
        Some(self.shared.last_failure.lock().clone().unwrap_or_else(silent))
    }

    fn notes(&self) -> Vec<String> {
        let counted = [
            (&self.shared.throttled, "the server throttled requests, which were sent again later"),
            (
                &self.shared.repeated,
                "requests failed and were sent again, so rows may have come twice",
            ),
        ];
        let counted = counted.map(|(count, what)| (count.load(Ordering::Relaxed), what));
        let happened = counted.into_iter().filter(|(count, _)| *count > 0);
        happened.map(|(count, what)| format!("{what} ({count} in all)")).collect()
    }
}

impl<S: Server> Shared<S> {
    /// What has queued up goes together, so that a slow server gets full requests.
    async fn work(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Job>) {
        let (mut connection, most) = (None, self.layout.together);
        while let Some(first) = queue.recv().await {
            let (mut count, mut jobs) = (first.indexes.len(), vec![first]);
            while count < most
                && let Ok(job) = queue.try_recv()
            {
                count += job.indexes.len();
                jobs.push(job);
            }
            let mut messages = Vec::with_capacity(count);
            for job in &jobs {
                messages.extend(job.indexes.iter().map(|index| job.messages.get(*index)));
            }
            let mut outcome = Ok(());
            for together in messages.chunks(most) {
                if outcome.is_ok() {
                    outcome = self.deliver(&mut connection, together).await;
                }
            }
            for job in jobs {
                job.done.send(outcome.clone()).ok();
            }
        }
    }

    /// It never gives up, since the sender has a timeout.
    async fn deliver(
        &self,
        connection: &mut Option<S::Connection>,
        messages: &[Message<'_>],
    ) -> Result<(), TargetError> {
        let (mut pause, mut has_failed) = (Duration::ZERO, false);
        loop {
            let attempt = async {
                let open = match connection {
                    Some(open) => open,
                    None => connection.insert(self.server.connect(messages.first()).await?),
                };
                self.server.deliver(open, messages).await
            };
            let (cause, wait, count) = match attempt.await {
                Ok(()) if has_failed => {
                    *self.last_failure.lock() = None;
                    return Ok(());
                }
                Ok(()) => return Ok(()),
                Err(Failure::Refused(cause)) => return Err(refusal(cause, messages)),
                Err(Failure::Throttled(cause, named)) => {
                    (cause, named.unwrap_or(pause).max(FIRST_PAUSE), &self.throttled)
                }
                Err(Failure::Lost(cause)) => {
                    *connection = None;
                    (cause, pause, &self.repeated)
                }
            };
            count.fetch_add(1, Ordering::Relaxed);
            (*self.last_failure.lock(), has_failed) = (Some(cause), true);
            sleep(wait).await;
            pause = (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
    }
}

fn refusal(mut cause: String, messages: &[Message<'_>]) -> TargetError {
    if messages.iter().any(|message| message.is_malformed) {
        cause += "; among its rows was one without an id or a timestamp, as [noise.dirty_rows] makes them";
    }
    TargetError::Refused(cause)
}
