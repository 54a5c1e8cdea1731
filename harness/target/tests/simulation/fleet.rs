//! Producers and their devices.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::{BatchBuilder, FleetTime, Row, Span, pb};
use dwellbench_target::{Sender, SequencedBatch};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use tokio::time::Instant;

use crate::world::Network;

/// By device, every row that was sent, in order.
pub type Sent = BTreeMap<String, Vec<pb::Row>>;

pub struct Producer {
    pub name: String,
    sender: Sender,
    sequence: u64,
    /// It has sent every arrival up to this time.
    pub clock: FleetTime,
    devices: Vec<String>,
    devices_so_far: usize,
}

impl Producer {
    pub fn new(network: &Arc<Network>, name: String, clock: FleetTime, devices: usize) -> Self {
        let sender = Sender::new(network.clone(), &name, Duration::from_mins(10));
        let all = (0..devices).map(|number| format!("{name}/{number}")).collect();
        Self { name, sender, sequence: 0, clock, devices: all, devices_so_far: devices }
    }

    /// A new device takes the place of one that never sends again. The first two stay.
    pub fn replace_a_device(&mut self, random: &mut Xoshiro256PlusPlus) {
        let place = random.random_range(2..self.devices.len());
        self.devices[place] = format!("{}/{}", self.name, self.devices_so_far);
        self.devices_so_far += 1;
    }

    /// Sends so many rows of each device, with copies and late rows, which arrive up to `now`.
    pub fn send(
        &mut self,
        rows: usize,
        now: FleetTime,
        random: &mut Xoshiro256PlusPlus,
        sent: &mut Sent,
    ) {
        let mut batch = BatchBuilder::default();
        let first = self.clock.max(now - Span::from_hours(12)).0 + 1;
        for device in self.devices.iter().filter(|_| first <= now.0) {
            let own = sent.entry(device.clone()).or_default();
            let mut arrivals: Vec<_> =
                (0..rows).map(|_| random.random_range(first..=now.0)).collect();
            arrivals.sort_unstable();
            for arrival in arrivals {
                let row = if !own.is_empty() && random.random_bool(0.2) {
                    own[own.len() - random.random_range(1..=own.len().min(2))].clone()
                } else {
                    reading(device, own.len(), arrival, random)
                };
                batch
                    .push(&Row::from(&*own.push_mut(pb::Row { arrival_us: Some(arrival), ..row })));
            }
        }
        (self.sequence, self.clock) = (self.sequence + 1, now);
        self.sender.send(SequencedBatch::new(self.sequence, now, batch.finish()), Instant::now());
    }

    /// More batches at once could span a retention, and leave the follower no turn.
    pub fn has_room(&self) -> bool {
        self.sender.oldest().is_none_or(|oldest| self.sequence - oldest.batch.sequence < 2)
    }

    pub async fn wait_for_acks(&mut self) {
        while self.sender.oldest().is_some() {
            self.sender.next_ack().await.unwrap();
        }
    }
}

fn reading(device: &str, number: usize, arrival: i64, random: &mut Xoshiro256PlusPlus) -> pb::Row {
    let late = if random.random_bool(0.2) { Span::from_hours(5) } else { Span::from_secs(1) };
    pb::Row {
        event_id: format!("{device}:{number}"),
        device_id: device.to_owned(),
        timestamp_us: Some(arrival - random.random_range(0..late.micros())),
        status: ["ON", "ON", "OFF", "FAULT"][random.random_range(0..4)].to_owned(),
        value: Some(random.random_range(0..100).into()),
        ..pb::Row::default()
    }
}
