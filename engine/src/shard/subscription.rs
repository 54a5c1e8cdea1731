//! The buffer between the shards and one subscriber of the change feed.
//!
//! Shards never wait for it. A subscriber that lets it fill is told so, and can start again from
//! the answer as it stands.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dwellbench_proto::{FleetTime, pb};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::watch;

use super::paging::PAGE_BYTES;
use crate::{Error, Pages};

const MAX_UNREAD: usize = 1 << 20;
/// So many messages stay after they are sent, since a cut connection may lose them.
const MAX_RESENDABLE: usize = 1 << 17;
/// How long a subscription without a reader can be resumed.
const RESUMABLE_FOR: Duration = Duration::from_mins(1);
/// Pages that bring only the time come no oftener than this.
const IDLE_PAGE_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug)]
enum End {
    FellBehind,
    Closed,
}

#[derive(Debug)]
struct Buffer {
    messages: VecDeque<pb::FeedMessage>,
    /// The position of the first message held.
    first: u64,
    /// The position up to which messages were sent.
    sent: u64,
    most_unread: usize,
    complete_through: Vec<Option<FleetTime>>,
    end: Option<End>,
    readers: usize,
    last_read: Instant,
}

impl Buffer {
    /// Where the message at `position` is, or will be.
    fn place(&self, position: u64) -> Option<usize> {
        let place = usize::try_from(position.checked_sub(self.first)?).ok()?;
        (place <= self.messages.len()).then_some(place)
    }

    fn end(&mut self, end: End) {
        self.end.get_or_insert(end);
        self.messages = VecDeque::new();
    }
}

#[derive(Debug)]
pub(crate) struct Subscription {
    pub id: u64,
    buffer: Mutex<Buffer>,
    changed: watch::Sender<()>,
}

impl Subscription {
    /// Holds `most_unread` messages; 0 means as many as allowed.
    pub fn new(shards: usize, most_unread: usize) -> Self {
        let buffer = Buffer {
            messages: VecDeque::new(),
            first: 0,
            sent: 0,
            most_unread: if most_unread == 0 { MAX_UNREAD } else { most_unread.min(MAX_UNREAD) },
            complete_through: vec![None; shards],
            end: None,
            readers: 0,
            last_read: Instant::now(),
        };
        // Random, so that a cursor from before a restart fits no subscription after it.
        let id = RandomState::new().hash_one(());
        Self { id, buffer: Mutex::new(buffer), changed: watch::Sender::new(()) }
    }

    /// Makes room for the answer that the subscription begins with, however large that is.
    pub fn allow_extra(&self, messages: usize) {
        self.buffer.lock().most_unread += messages;
    }

    /// Takes a shard's messages up to `through`, and returns whether the subscription goes on.
    pub fn publish(
        &self,
        shard: usize,
        messages: Vec<pb::FeedMessage>,
        through: Option<FleetTime>,
    ) -> bool {
        let mut buffer = self.buffer.lock();
        if buffer.end.is_some() {
            return false;
        }
        buffer.messages.extend(messages);
        buffer.complete_through[shard] = through;
        if buffer.messages.len() - buffer.place(buffer.sent).unwrap_or(0) > buffer.most_unread {
            tracing::warn!(unread = buffer.most_unread, "a subscriber of the feed fell behind");
            buffer.end(End::FellBehind);
        }
        drop(buffer);
        self.changed.send_replace(());
        true
    }

    pub fn close(&self) {
        self.buffer.lock().end(End::Closed);
        self.changed.send_replace(());
    }

    /// Since when it has had no reader.
    pub fn unread_since(&self) -> Option<Instant> {
        let buffer = self.buffer.lock();
        (buffer.readers == 0).then_some(buffer.last_read)
    }

    pub fn is_abandoned(&self) -> bool {
        self.unread_since().is_some_and(|since| since.elapsed() > RESUMABLE_FOR)
    }

    /// Streams the messages from `position` on.
    pub fn read(self: Arc<Self>, mut position: u64) -> Pages<pb::FeedPage> {
        let reader = Reader::attach(self);
        Box::pin(async_stream::try_stream! {
            let mut changed = reader.0.changed.subscribe();
            let (mut next_idle_page, mut told) = (Instant::now(), None);
            loop {
                changed.mark_unchanged();
                let page = reader.0.page(&mut position)?;
                let brings_time = told != Some(page.complete_through_us);
                if !page.messages.is_empty() || brings_time && next_idle_page <= Instant::now() {
                    next_idle_page = Instant::now() + IDLE_PAGE_INTERVAL;
                    told = Some(page.complete_through_us);
                    yield page;
                } else if brings_time {
                    let _ = tokio::time::timeout_at(next_idle_page.into(), changed.changed()).await;
                } else {
                    let _ = changed.changed().await;
                }
            }
        })
    }

    /// What there is from `position` on, which is moved past it.
    fn page(&self, position: &mut u64) -> Result<pb::FeedPage, Error> {
        let mut buffer = self.buffer.lock();
        let place = match (buffer.end, buffer.place(*position)) {
            (None, Some(place)) => place,
            (Some(End::Closed), _) => return Err(Error::Stopped),
            _ => return Err(Error::FellBehind),
        };
        let mut bytes = 0;
        let fitting = buffer.messages.range(place..).take_while(|message| {
            bytes += message.encoded_len();
            bytes <= PAGE_BYTES
        });
        let messages: Vec<_> = fitting.cloned().collect();
        let read = place + messages.len();
        let through = buffer.complete_through.iter().min().copied().flatten();
        let complete_through_us =
            through.filter(|_| read == buffer.messages.len()).map(|time| time.0);

        *position += messages.len() as u64;
        let surplus = read.saturating_sub(MAX_RESENDABLE);
        buffer.messages.drain(..surplus);
        buffer.first += surplus as u64;
        buffer.sent = buffer.sent.max(*position);
        let cursor = Some(pb::FeedCursor { subscription: self.id, position: *position });
        Ok(pb::FeedPage { messages, cursor, complete_through_us })
    }
}

/// Counts as a reader for as long as it lives.
struct Reader(Arc<Subscription>);

impl Reader {
    fn attach(subscription: Arc<Subscription>) -> Self {
        subscription.buffer.lock().readers += 1;
        Self(subscription)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let mut buffer = self.0.buffer.lock();
        buffer.readers -= 1;
        buffer.last_read = Instant::now();
    }
}

const MAX_SUBSCRIPTIONS: usize = 64;

/// A namespace's subscriptions, which end with it.
#[derive(Debug, Default)]
pub(crate) struct Subscriptions(Vec<Arc<Subscription>>);

impl Subscriptions {
    /// At the limit, the one that has gone unread for longest gives way.
    pub fn add(&mut self, subscription: Arc<Subscription>) -> Result<(), Error> {
        if self.0.len() == MAX_SUBSCRIPTIONS {
            let unread =
                self.0.iter().zip(0..).filter_map(|(old, at)| Some((old.unread_since()?, at)));
            if let Some((_, place)) = unread.min() {
                self.0.swap_remove(place).close();
            }
        }
        Error::check_limit(self.0.len() + 1, MAX_SUBSCRIPTIONS, "subscriptions to a namespace")?;
        self.0.push(subscription);
        Ok(())
    }

    pub fn find(&self, id: u64) -> Option<Arc<Subscription>> {
        self.0.iter().find(|subscription| subscription.id == id).cloned()
    }

    /// Tells every subscriber that what it has folded no longer holds.
    pub fn start_over(&mut self) {
        for subscription in self.0.drain(..) {
            subscription.buffer.lock().end(End::FellBehind);
            subscription.close();
        }
    }

    pub fn close_abandoned(&mut self) {
        self.0.extract_if(.., |old| old.is_abandoned()).for_each(|old| old.close());
    }
}

impl Drop for Subscriptions {
    fn drop(&mut self) {
        for subscription in &self.0 {
            subscription.close();
        }
    }
}
