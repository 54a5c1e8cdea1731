//! What a namespace knows of each sender: the batches applied, and the clock promised.

use std::collections::HashMap;

use dwellbench_proto::{Batch, FleetTime, MAX_TEXT_BYTES, Span, pb};

use super::Clocks;
use crate::Error;
use crate::layers::Position;

const MAX_PRODUCERS: usize = 1 << 16;

/// A producer's number within its namespace.
pub(crate) type ProducerId = u32;

/// How far a producer has come.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    pub time: FleetTime,
    /// If it has ended or timed out, this is the greatest clock that any producer had then.
    pub rests_since: Option<FleetTime>,
}

impl Clock {
    pub const UNKNOWN: Self = Self { time: FleetTime::MIN, rests_since: None };
}

/// Returns the least clock of the producers that are sending, or the greatest if all of them rest.
pub(crate) fn least_or_last(clocks: impl Iterator<Item = Clock> + Clone) -> Option<FleetTime> {
    let sending = clocks.clone().filter(|clock| clock.rests_since.is_none());
    sending.map(|clock| clock.time).min().or_else(|| clocks.map(|clock| clock.time).max())
}

#[derive(Debug)]
struct Producer {
    name: String,
    applied_through: u64,
    /// [`FleetTime::MIN`] until one is announced.
    clock: FleetTime,
    /// Stands in for the clock until then.
    latest_arrival: FleetTime,
    /// It has left arrivals to the engine, so its clock follows the wall clock.
    live: bool,
    /// The wall time of its last batch.
    heard: Option<FleetTime>,
    rests_since: Option<FleetTime>,
}

impl Producer {
    fn announced(&self) -> Clock {
        Clock { time: self.clock, rests_since: self.rests_since }
    }

    /// The clock of a live producer goes on by itself, and holds nobody back.
    fn can_rest(&self) -> bool {
        !self.live && self.rests_since.is_none()
    }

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
    pub latest_arrival_us: i64,
    #[prost(bool, tag = "5")]
    live: bool,
    #[prost(sint64, optional, tag = "6")]
    heard_us: Option<i64>,
    #[prost(sint64, optional, tag = "7")]
    rests_since_us: Option<i64>,
}

/// What to do with a batch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Admission {
    pub producer: ProducerId,
    /// The producer's clock after the batch.
    pub clock: Clock,
    pub position: Position,
    /// Its rows were applied before.
    pub repeat: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Producers {
    ids: HashMap<String, ProducerId>,
    all: Vec<Producer>,
    pub repeated_batches: u64,
    pub position: Position,
    /// The latest arrival in a batch whose clock was [`FleetTime::MIN`]. A Kafka node passes rows
    /// on in that way before it has read the record with their clock.
    pub ahead_of_clocks: Option<FleetTime>,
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
        (producer.heard, producer.rests_since) = (Some(wall), None);
        if repeat {
            self.repeated_batches += 1;
            self.position.step += 1;
        } else {
            // A Kafka node gathers events without a clock into other batches each time it reads them.
            let is_gathered = envelope.clock_us == Some(FleetTime::MIN.0) && !batch.is_empty();
            let ingested = self.position.ingested + batch.len() as u64 + u64::from(!is_gathered);
            self.position = Position { ingested, step: 0 };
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
        Ok(Admission { producer: id, clock: producer.announced(), position: self.position, repeat })
    }

    /// Moves the clocks of the live producers up to the wall clock.
    pub fn tick(&mut self, wall: FleetTime) -> impl Iterator<Item = Admission> {
        let passed = wall - Span::from_micros(1);
        let position = &mut self.position;
        let live = (0..).zip(&mut self.all).filter(|(_, producer)| producer.live);
        live.map(move |(id, producer)| {
            producer.clock = producer.clock.max(passed);
            position.step += 1;
            Admission {
                producer: id,
                clock: producer.announced(),
                position: *position,
                repeat: false,
            }
        })
    }

    /// Returns the names of those that should rest, since they have sent nothing from `since` on.
    pub fn silent_since(&self, since: FleetTime) -> Vec<String> {
        let silent = self.all.iter().filter(|it| it.can_rest() && it.heard < Some(since));
        silent.map(|producer| producer.name.clone()).collect()
    }

    pub fn knows(&self, name: &str) -> bool {
        self.ids.contains_key(name)
    }

    /// Puts these producers to rest, and returns what the shards must be told.
    pub fn rest(&mut self, names: &[String]) -> Vec<Admission> {
        let since = self.greatest().unwrap_or(FleetTime::MAX);
        let rest = |id: &ProducerId| {
            let producer = Some(&mut self.all[*id as usize]).filter(|it| it.can_rest())?;
            producer.rests_since = Some(since);
            self.position.step += 1;
            let (clock, position) = (producer.announced(), self.position);
            Some(Admission { producer: *id, clock, position, repeat: false })
        };
        names.iter().filter_map(|name| self.ids.get(name)).filter_map(rest).collect()
    }

    /// The time of a query that names none.
    pub fn now(&self) -> Option<FleetTime> {
        least_or_last(
            self.all.iter().filter_map(|it| Some(Clock { time: it.now()?, ..it.announced() })),
        )
    }

    /// What the shards have been told.
    pub fn clocks(&self) -> Clocks {
        Clocks { all: self.all.iter().map(Producer::announced).collect(), position: self.position }
    }

    pub fn list(&self) -> Vec<pb::ProducerState> {
        let state = |producer: &Producer| pb::ProducerState {
            name: producer.name.clone(),
            clock_us: producer.now().map(|now| now.0),
            heard_us: producer.heard.map(|heard| heard.0),
            sequence: producer.applied_through,
            resting: producer.rests_since.is_some(),
            live: producer.live,
        };
        self.all.iter().map(state).collect()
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
        let save = |producer: &Producer| SavedProducer {
            name: producer.name.clone(),
            applied_through: producer.applied_through,
            clock_us: producer.clock.0,
            latest_arrival_us: producer.latest_arrival.0,
            live: producer.live,
            heard_us: producer.heard.map(|time| time.0),
            rests_since_us: producer.rests_since.map(|time| time.0),
        };
        self.all.iter().map(save).collect()
    }

    pub fn restore(saved: Vec<SavedProducer>) -> Self {
        let restore = |(id, saved): (ProducerId, SavedProducer)| {
            let producer = Producer {
                name: saved.name.clone(),
                applied_through: saved.applied_through,
                clock: FleetTime(saved.clock_us),
                latest_arrival: FleetTime(saved.latest_arrival_us),
                live: saved.live,
                heard: saved.heard_us.map(FleetTime),
                rests_since: saved.rests_since_us.map(FleetTime),
            };
            ((saved.name, id), producer)
        };
        let (ids, all) = (0..).zip(saved).map(restore).unzip();
        Self { ids, all, ..Self::default() }
    }

    fn add(&mut self, name: &str) -> Result<ProducerId, Error> {
        Error::check_limit(name.len(), MAX_TEXT_BYTES, "bytes in a producer's name")?;
        Error::check_limit(self.all.len() + 1, MAX_PRODUCERS, "producers in a namespace")?;
        let id = ProducerId::try_from(self.all.len()).expect("the limit is lower");
        self.all.push(Producer {
            name: name.to_owned(),
            applied_through: 0,
            clock: FleetTime::MIN,
            latest_arrival: FleetTime::MIN,
            live: false,
            heard: None,
            rests_since: None,
        });
        self.ids.insert(name.to_owned(), id);
        Ok(id)
    }
}
