//! What a namespace knows of each sender: the batches applied, and the clock promised.

use std::collections::HashMap;

use dwellbench_proto::{Batch, FleetTime, MAX_TEXT_BYTES, Span, pb};

use crate::Error;

const MAX_PRODUCERS: usize = 1 << 16;

/// A producer's number within its namespace.
pub(crate) type ProducerId = u32;

#[derive(Debug)]
struct Producer {
    applied_through: u64,
    /// [`FleetTime::MIN`] until one is announced.
    clock: FleetTime,
    /// Stands in for the clock until then.
    latest_arrival: FleetTime,
    /// It has left arrivals to the engine, so its clock follows the wall clock.
    live: bool,
}

impl Producer {
    fn now(&self) -> Option<FleetTime> {
        let now = match self.clock {
            clock if self.live => clock.max(FleetTime::wall_clock()),
            FleetTime::MIN => self.latest_arrival,
            clock => clock,
        };
        (now != FleetTime::MIN).then_some(now)
    }
}

/// A producer as a checkpoint stores it.
#[derive(prost::Message)]
pub(crate) struct SavedProducer {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(uint64, tag = "2")]
    applied_through: u64,
    #[prost(sint64, tag = "3")]
    pub clock_us: i64,
    #[prost(sint64, tag = "4")]
    latest_arrival_us: i64,
    #[prost(bool, tag = "5")]
    live: bool,
}

/// What to do with a batch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Admission {
    pub producer: ProducerId,
    /// The producer's clock after the batch.
    pub clock: FleetTime,
    /// Its rows were applied before.
    pub repeat: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Producers {
    ids: HashMap<String, ProducerId>,
    all: Vec<Producer>,
    pub repeated_batches: u64,
    /// The latest arrival in a batch whose clock was [`FleetTime::MIN`]. A Kafka node passes rows
    /// on in that way before it has read the record with their clock.
    ahead_of_clocks: Option<FleetTime>,
}

impl Producers {
    /// Counts a batch as applied, and stamps its rows that have no arrival with `wall`.
    pub fn admit(
        &mut self,
        envelope: &pb::Envelope,
        batch: &mut Batch,
        wall: FleetTime,
    ) -> Result<Admission, Error> {
        let known = self.ids.get(&envelope.producer).copied();
        let expected = known.map_or(0, |id| self.all[id as usize].applied_through) + 1;
        if envelope.sequence > expected {
            let producer = envelope.producer.clone();
            return Err(Error::SequenceGap { producer, expected, found: envelope.sequence });
        }
        let id = known.map_or_else(|| self.add(&envelope.producer), Ok)?;
        let producer = &mut self.all[id as usize];
        let repeat = (1..expected).contains(&envelope.sequence);
        if repeat {
            self.repeated_batches += 1;
        } else {
            let arrivals = (0..batch.len()).map(|row| batch.arrival(row));
            if arrivals.clone().any(|arrival| arrival.is_none()) {
                producer.live = true;
                batch.stamp(wall.max(producer.clock + Span::from_micros(1)));
            } else if envelope.clock_us.is_none() {
                producer.latest_arrival =
                    arrivals.flatten().fold(producer.latest_arrival, Ord::max);
            } else if envelope.clock_us == Some(FleetTime::MIN.0) {
                self.ahead_of_clocks = arrivals.fold(self.ahead_of_clocks, Ord::max);
            }
            producer.applied_through = producer.applied_through.max(envelope.sequence);
            producer.clock =
                producer.clock.max(envelope.clock_us.map_or(FleetTime::MIN, FleetTime));
        }
        Ok(Admission { producer: id, clock: producer.clock, repeat })
    }

    /// Moves the clocks of the live producers up to the wall clock.
    pub fn tick(&mut self, wall: FleetTime) -> impl Iterator<Item = Admission> {
        let passed = wall - Span::from_micros(1);
        let live = (0..).zip(&mut self.all).filter(|(_, producer)| producer.live);
        live.map(move |(id, producer)| {
            producer.clock = producer.clock.max(passed);
            Admission { producer: id, clock: producer.clock, repeat: false }
        })
    }

    /// The least clock of the producers.
    pub fn now(&self) -> Option<FleetTime> {
        self.all.iter().filter_map(Producer::now).min()
    }

    /// The greatest clock of the producers, or the latest arrival that came ahead of its clock.
    pub fn greatest(&self) -> Option<FleetTime> {
        self.all.iter().filter_map(Producer::now).max().max(self.ahead_of_clocks)
    }

    /// A producer's id and clock.
    pub fn find(&self, name: &str) -> Option<(ProducerId, FleetTime)> {
        let id = *self.ids.get(name)?;
        Some((id, self.all[id as usize].now()?))
    }

    /// In the order of their ids.
    pub fn save(&self) -> Vec<SavedProducer> {
        let mut names: Vec<_> = self.ids.iter().collect();
        names.sort_unstable_by_key(|(_, id)| **id);
        let save = |((name, _), producer): ((&String, _), &Producer)| SavedProducer {
            name: name.clone(),
            applied_through: producer.applied_through,
            clock_us: producer.clock.0,
            latest_arrival_us: producer.latest_arrival.0,
            live: producer.live,
        };
        names.into_iter().zip(&self.all).map(save).collect()
    }

    pub fn restore(saved: Vec<SavedProducer>, repeated_batches: u64) -> Self {
        let restore = |(id, saved): (_, SavedProducer)| {
            let SavedProducer { name, applied_through, clock_us, latest_arrival_us, live } = saved;
            let (clock, latest_arrival) = (FleetTime(clock_us), FleetTime(latest_arrival_us));
            ((name, id), Producer { applied_through, clock, latest_arrival, live })
        };
        let (ids, all) = (0..).zip(saved).map(restore).unzip();
        Self { ids, all, repeated_batches, ahead_of_clocks: None }
    }

    fn add(&mut self, name: &str) -> Result<ProducerId, Error> {
        Error::check_limit(name.len(), MAX_TEXT_BYTES, "bytes in a producer's name")?;
        Error::check_limit(self.all.len() + 1, MAX_PRODUCERS, "producers in a namespace")?;
        let id = ProducerId::try_from(self.all.len()).expect("the limit is lower");
        let never = FleetTime::MIN;
        self.all.push(Producer {
            applied_through: 0,
            clock: never,
            latest_arrival: never,
            live: false,
        });
        self.ids.insert(name.to_owned(), id);
        Ok(id)
    }
}
