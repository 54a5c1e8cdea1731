//! A shard's side of the subscriptions: each device's [`Feed`], and the timers that drive them.

use std::sync::Arc;

use dwellbench_proto::{ByPrefix, DeviceDwell, FleetTime, Layer, Pipeline, pb};

use super::producers::ProducerId;
use super::query::change_row;
use super::state::{LayerState, Restoring, Saving, Size};
use super::subscription::Subscription;
use super::timers::Timers;
use super::{Clocks, Devices, Shard, Slot, run_dwells};
use crate::layers::{Boundary, Edit, Feed, FeedMessage, Labels, RunDwell};

/// One subscription's state in one shard.
#[derive(Debug)]
struct Subscriber {
    subscription: Arc<Subscription>,
    shard: usize,
    dwells: ByPrefix<RunDwell>,
    devices: Vec<Feed>,
    timers: Timers,
    outbox: Vec<(Slot, FeedMessage)>,
}

impl Subscriber {
    /// Gives a feed to each device that has come since the last call.
    fn catch_up(&mut self, devices: &Devices) {
        for slot in devices.directory.slots().skip(self.devices.len()) {
            let dwell = self.dwells.get(devices.directory.id(slot));
            self.devices.push(Feed::with_dwell(dwell.clone()));
        }
    }

    fn edit(&mut self, slot: Slot, arrival: FleetTime, edit: Edit) {
        let feed = &mut self.devices[slot as usize];
        feed.edit(edit, arrival, &mut |message| self.outbox.push((slot, message)));
    }

    /// Sends what the clock of the device's producer has made due, and sets the device's timer.
    fn wake(&mut self, slot: Slot, devices: &Devices, clocks: &Clocks) {
        let producer = devices.intake[slot as usize].producer;
        let feed = &mut self.devices[slot as usize];
        feed.advance(clocks.of(producer), &mut |message| self.outbox.push((slot, message)));
        self.timers.set(slot, producer, feed.due());
    }

    /// Hands the outbox over, and returns whether the subscription goes on.
    fn publish(&mut self, devices: &Devices, clocks: &Clocks, labels: &Labels) -> bool {
        let messages = self.outbox.drain(..).map(|(slot, message)| pb::FeedMessage {
            retracted: message.retracted,
            at_us: message.at.0,
            change: Some(change_row(devices.directory.id(slot), message.change, labels)),
        });
        self.subscription.publish(self.shard, messages.collect(), clocks.least())
    }
}

#[derive(Debug, Default)]
pub(super) struct Feeds {
    subscribers: Vec<Subscriber>,
    /// The edits that the current batch has made.
    edits: Vec<(Slot, FleetTime, Edit)>,
    /// The devices that changed producer in the current batch.
    moved: Vec<Slot>,
    pub messages_sent: u64,
}

impl Feeds {
    #[inline]
    pub fn note_edit(&mut self, slot: Slot, arrival: FleetTime, edit: Edit) {
        if !self.subscribers.is_empty() {
            self.edits.push((slot, arrival, edit));
        }
    }

    pub fn note_new_producer(&mut self, slot: Slot) {
        if !self.subscribers.is_empty() {
            self.moved.push(slot);
        }
    }

    /// Sends what a producer's batch and clock have changed. Returns the number of edits, or
    /// `None` if nobody subscribes.
    #[inline(never)]
    pub fn advance(
        &mut self,
        producer: ProducerId,
        devices: &Devices,
        clocks: &Clocks,
        labels: &Labels,
    ) -> Option<usize> {
        if self.subscribers.is_empty() {
            return None;
        }
        self.subscribers.retain_mut(|subscriber| {
            subscriber.catch_up(devices);
            for &(slot, arrival, edit) in &self.edits {
                subscriber.edit(slot, arrival, edit);
            }
            for &slot in self.edits.iter().map(|(slot, ..)| slot).chain(&self.moved) {
                subscriber.wake(slot, devices, clocks);
            }
            while let Some(slot) = subscriber.timers.first_due(producer, clocks.of(producer)) {
                subscriber.wake(slot, devices, clocks);
            }
            self.messages_sent += subscriber.outbox.len() as u64;
            subscriber.publish(devices, clocks, labels)
        });
        self.moved.clear();
        Some(self.edits.drain(..).len())
    }

    /// Forgets a device's runs before `rest`, once they have expired.
    pub fn forget_runs(&mut self, slot: Slot, rest: Boundary) {
        for subscriber in &mut self.subscribers {
            subscriber.devices[slot as usize].expire(rest);
        }
    }
}

/// A subscription does not outlive the process, so nothing is saved.
impl LayerState for Feeds {
    fn layer(&self) -> Layer {
        Layer::Feed
    }

    fn save(&self, _: Slot, _: &mut Saving<'_>) {}

    fn restore(&mut self, _: Slot, _: &Restoring<'_>) {}

    fn size(&self, _: &Pipeline) -> Size {
        let bytes =
            |it: &Subscriber| it.devices.iter().map(Feed::bytes).sum::<usize>() + it.timers.bytes();
        Size { rows: self.messages_sent, bytes: self.subscribers.iter().map(bytes).sum() }
    }
}

impl Shard {
    /// Joins a subscription as the shard of this number, and sends it the answer as it stands.
    pub fn subscribe(
        &mut self,
        subscription: Arc<Subscription>,
        shard: usize,
        dwells: &ByPrefix<DeviceDwell>,
    ) {
        let dwells = run_dwells(dwells, &mut self.labels);
        let (devices, clocks) = (&self.devices, &self.clocks);
        let feeds = devices.directory.slots().map(|slot| {
            let (runs, intake) = (&devices.runs[slot as usize], devices.intake[slot as usize]);
            let dwell = dwells.get(devices.directory.id(slot)).clone();
            Feed::starting_from(runs, dwell, clocks.now(intake))
        });
        let (feeds, timers, outbox) = (feeds.collect(), Timers::default(), Vec::new());
        let mut subscriber =
            Subscriber { subscription, shard, dwells, devices: feeds, timers, outbox };
        for slot in devices.directory.slots() {
            subscriber.wake(slot, devices, clocks);
        }
        subscriber.subscription.allow_extra(subscriber.outbox.len());
        subscriber.publish(devices, clocks, &self.labels);
        subscriber.outbox.shrink_to_fit();
        self.feeds.subscribers.push(subscriber);
    }
}
