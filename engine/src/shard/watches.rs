//! A shard's side of watching equipment: each device's [`Watch`], and the timers that drive them.

use dwellbench_proto::{ByPrefix, FleetTime, Layer, Pipeline, Span, pb, prefetch};
use tokio::sync::mpsc;

use super::ingest::CleanRow;
use super::producers::ProducerId;
use super::state::{Expiring, LayerState, Restoring, Saving, Size};
use super::table::DeviceTable;
use super::timers::Timers;
use super::{Clocks, Devices, Shard, Slot, run_dwells};
use crate::layers::{Alert, Context, Firing, Labels, Rules, RunDwell, Watch, thresholds};

/// How many rows ahead the pass asks for a device's watch.
const AHEAD: usize = 8;

/// A row that was ignored for its status, and still shows that its device is alive.
#[derive(Clone, Copy, Debug)]
pub(super) struct Heartbeat {
    pub place: u32,
    pub slot: Slot,
    pub timestamp: FleetTime,
    pub arrival: FleetTime,
}

/// What one batch made a shard fire, digest lines included.
#[derive(Debug)]
pub(crate) struct Fired {
    pub alerts: Vec<pb::Alert>,
    /// The shard has fired everything up to this time, for the producers seen so far.
    pub through: Option<FleetTime>,
}

/// The rest of the shard, as watches read it.
#[derive(Clone, Copy)]
pub(super) struct ShardView<'a> {
    pub devices: &'a Devices,
    pub clocks: &'a Clocks,
    pub labels: &'a Labels,
    pub table: &'a DeviceTable,
}

impl ShardView<'_> {
    pub fn alert_row(&self, slot: Slot, alert: &Alert) -> pb::Alert {
        let device_id = self.devices.directory.id(slot).to_owned();
        let (name, facility) = self.table.name_and_facility(&device_id);
        pb::Alert {
            device_id,
            name,
            facility,
            at_us: alert.at.0,
            kind: alert.kind.into(),
            subject: self.labels.text(alert.subject).to_owned(),
            since_us: alert.since.0,
            value: alert.value,
        }
    }
}

/// A shard has watches only in a pipeline that watches equipment.
#[derive(Debug)]
pub(super) struct Watches {
    pub rules: Rules,
    dwells: ByPrefix<RunDwell>,
    pub devices: Vec<Watch>,
    timers: Timers,
    /// The heartbeats of the current batch.
    pub heartbeats: Vec<Heartbeat>,
    /// The devices that changed producer in the current batch.
    pub moved: Vec<Slot>,
    /// The alerts of the current batch. They are collected only if there is a follower.
    outbox: Vec<pb::Alert>,
    followers: Vec<mpsc::Sender<Fired>>,
    /// The number of the last digest that followers know to be complete.
    told_digest: Option<i64>,
    fired: u64,
}

impl Watches {
    pub fn new(pipeline: &Pipeline, labels: &mut Labels) -> Option<Self> {
        Some(Self {
            rules: Rules::new(pipeline.equipment.as_ref()?, pipeline, labels),
            dwells: run_dwells(&pipeline.dwells(), labels),
            devices: Vec::new(),
            timers: Timers::default(),
            heartbeats: Vec::new(),
            moved: Vec::new(),
            outbox: Vec::new(),
            followers: Vec::new(),
            told_digest: None,
            fired: 0,
        })
    }

    /// Takes a batch's kept rows and its heartbeats, and fires what they and the producer's clock
    /// have made due. Returns the number of rows taken.
    #[inline(never)]
    pub fn advance(
        &mut self,
        kept: &[CleanRow],
        producer: ProducerId,
        shard: ShardView<'_>,
    ) -> usize {
        self.watch_new(shard.devices);
        let heartbeats = std::mem::take(&mut self.heartbeats);
        self.take_rows(kept, &heartbeats, shard);
        for slot in std::mem::take(&mut self.moved) {
            self.drive(slot, shard, |_, _| {});
        }
        let clock = shard.clocks.of(producer);
        while let Some(slot) = self.timers.first_due(producer, clock) {
            self.drive(slot, shard, |watch, context| watch.advance(clock, context));
        }
        self.publish(shard.clocks.least());
        kept.len() + heartbeats.len()
    }

    /// Gives each device a watch that has none yet.
    pub fn watch_new(&mut self, Devices { directory, .. }: &Devices) {
        let new = directory.slots().skip(self.devices.len());
        self.devices
            .extend(new.map(|slot| Watch::new(self.dwells.get(directory.id(slot)).clone())));
    }

    /// Takes the rows in order of delivery, since each row closes the instants before it.
    fn take_rows(&mut self, kept: &[CleanRow], heartbeats: &[Heartbeat], shard: ShardView<'_>) {
        let mut heartbeats = heartbeats.iter().peekable();
        for place in 0..=kept.len() {
            let row = kept.get(place);
            let comes_first = |beat: &&Heartbeat| row.is_none_or(|row| beat.place < row.place);
            while let Some(beat) = heartbeats.next_if(comes_first) {
                self.drive(beat.slot, shard, |watch, context| {
                    watch.hear(beat.timestamp, beat.arrival, context);
                });
            }
            if let Some(ahead) = kept.get(place + AHEAD) {
                prefetch::element(&self.devices, ahead.slot);
            }
            if let Some(row) = row {
                self.drive(row.slot, shard, |watch, context| {
                    watch.add(&row.reading, row.arrival, context);
                });
            }
        }
    }

    /// Does something to a device's watch, passes on what fired, and sets the device's timer.
    #[inline]
    fn drive(
        &mut self,
        slot: Slot,
        shard: ShardView<'_>,
        act: impl FnOnce(&mut Watch, Context<'_>),
    ) {
        let watch = &mut self.devices[slot as usize];
        let thresholds = &|sensor| {
            thresholds(shard.table.get(shard.devices.directory.id(slot)), shard.labels.text(sensor))
        };
        let before = watch.fired().len();
        let intake = shard.devices.intake[slot as usize];
        let batch = Firing { position: shard.clocks.position, now: shard.clocks.now(intake) };
        act(watch, Context { rules: &self.rules, thresholds, batch });
        self.fired += (watch.fired().len() - before) as u64;
        if !self.followers.is_empty() {
            let new = watch.fired().range(before..);
            self.outbox.extend(new.map(|alert| shard.alert_row(slot, alert)));
        }
        self.timers.set(slot, intake.producer, watch.due());
    }

    /// This never waits: a follower whose queue is full is dropped, which ends its stream.
    fn publish(&mut self, through: Option<FleetTime>) {
        let every = self.rules.settings.digest_every.micros();
        let digest = through.map(|time| time.0.div_euclid(every));
        if std::mem::replace(&mut self.told_digest, digest) != digest || !self.outbox.is_empty() {
            let alerts = std::mem::take(&mut self.outbox);
            let fired = || Fired { alerts: alerts.clone(), through };
            self.followers.retain(|follower| follower.try_send(fired()).is_ok());
        }
    }
}

impl LayerState for Watches {
    fn layer(&self) -> Layer {
        Layer::Alerts
    }

    fn save(&self, slot: Slot, Saving { device, words, .. }: &mut Saving<'_>) {
        device.watch = self.devices.get(slot as usize).map(|watch| watch.save(words));
    }

    fn restore(&mut self, slot: Slot, Restoring { device, words, .. }: &Restoring<'_>) {
        let (saved, dwell) = (device.watch.as_ref(), self.dwells.get(&device.id).clone());
        let watch = match saved {
            Some(saved) => Watch::restore(saved, dwell, words),
            None => Watch::new(dwell),
        };
        self.fired += watch.fired().len() as u64;
        self.timers.set(slot, device.producer, watch.due());
        self.devices.push(watch);
    }

    fn lifetime(&self, _: &Pipeline) -> Span {
        self.rules.retention.rollup.min(self.rules.retention.changes)
    }

    fn expire(&mut self, slot: Slot, expiring: &mut Expiring<'_>) {
        self.devices[slot as usize].expire(expiring.now, expiring.is_gone, &self.rules);
    }

    fn size(&self, _: &Pipeline) -> Size {
        let bytes = self.devices.iter().map(Watch::bytes).sum::<usize>() + self.timers.bytes();
        Size { rows: self.fired, bytes }
    }
}

impl Shard {
    /// Sends `follower` all that fires from now on.
    pub fn follow(&mut self, follower: mpsc::Sender<Fired>) {
        if let Some(watches) = &mut self.watches {
            watches.followers.retain(|follower| !follower.is_closed());
            watches.followers.push(follower);
        }
    }

    /// The least clock that the producers have announced.
    pub fn least_clock(&self) -> Option<FleetTime> {
        self.clocks.least()
    }
}
