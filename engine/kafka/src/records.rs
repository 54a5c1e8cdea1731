//! What a record of the topic can be, and which partition has a device.

use std::str::FromStr;

use dwellbench_proto::pb;
use prost::Message as _;
use rdkafka::Message;
use rdkafka::message::{Header, Headers, OwnedHeaders};

/// Names the kind and version of a record that is not a JSON event.
const KIND: &str = "dwellbench";
const NAMESPACE: &str = "dwellbench-namespace";
const PRODUCER: &str = "dwellbench-producer";

/// Half of what brokers take by default.
pub const RECORD_BYTES: usize = 500_000;

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// One event to a record, keyed by its device.
    Json,
    /// A partition's rows of one batch to a record, in columns.
    Batches,
}

impl Form {
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Batches => "batches",
        }
    }
}

impl FromStr for Form {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let form = [Self::Json, Self::Batches].into_iter().find(|form| form.name() == text);
        form.ok_or("records must be json or batches")
    }
}

/// A record that only engine nodes read. Its value is the message that gRPC would carry.
#[derive(Debug)]
pub enum Command {
    Batch(Box<pb::Batch>),
    Create(Box<pb::CreateNamespaceRequest>),
    Drop(pb::NamespaceRequest),
    SetDevices(pb::SetDevicesRequest),
    EndProducer(pb::ProducerRequest),
}

impl Command {
    /// Its headers and its value.
    pub fn encode(&self) -> (OwnedHeaders, Vec<u8>) {
        let (kind, value) = match self {
            Self::Batch(batch) => ("batch/1", batch.encode_to_vec()),
            Self::Create(request) => ("create/1", request.encode_to_vec()),
            Self::Drop(request) => ("drop/1", request.encode_to_vec()),
            Self::SetDevices(request) => ("devices/1", request.encode_to_vec()),
            Self::EndProducer(request) => ("end/1", request.encode_to_vec()),
        };
        (headers(&[(KIND, kind)]), value)
    }

    fn decode(kind: &str, value: &[u8]) -> Result<Self, String> {
        match kind {
            "batch/1" => prost::Message::decode(value).map(Self::Batch),
            "create/1" => prost::Message::decode(value).map(Self::Create),
            "drop/1" => prost::Message::decode(value).map(Self::Drop),
            "devices/1" => prost::Message::decode(value).map(Self::SetDevices),
            "end/1" => prost::Message::decode(value).map(Self::EndProducer),
            _ => return Err("this version does not know its kind".to_owned()),
        }
        .map_err(|cause| cause.to_string())
    }
}

/// A record as a node reads it.
pub enum Record<'a> {
    Event { namespace: &'a str, producer: &'a str, json: &'a [u8] },
    Command(Command),
}

impl<'a> Record<'a> {
    pub fn read(message: &'a impl Message) -> Result<Self, String> {
        let (mut kind, mut namespace, mut producer) = (None, None, None);
        for header in message.headers().into_iter().flat_map(Headers::iter) {
            let place = match header.key {
                KIND => &mut kind,
                NAMESPACE => &mut namespace,
                PRODUCER => &mut producer,
                _ => continue,
            };
            let text = str::from_utf8(header.value.unwrap_or_default());
            *place = Some(text.map_err(|_| format!("its header {} is not UTF-8", header.key))?);
        }
        let value = message.payload().unwrap_or_default();
        let (namespace, producer) = (namespace.unwrap_or_default(), producer.unwrap_or_default());
        match kind {
            Some(kind) => Command::decode(kind, value).map(Self::Command),
            None => Ok(Self::Event { namespace, producer, json: value }),
        }
    }
}

/// What tells engine nodes whose a JSON event is.
pub fn event_headers(namespace: &str, producer: &str) -> OwnedHeaders {
    headers(&[(NAMESPACE, namespace), (PRODUCER, producer)])
}

fn headers(pairs: &[(&str, &str)]) -> OwnedHeaders {
    pairs.iter().fold(OwnedHeaders::new_with_capacity(pairs.len()), |headers, &(key, value)| {
        headers.insert(Header { key, value: Some(value) })
    })
}

/// Where Java's producer puts a record with this key, so that others can write the same devices.
#[inline]
pub fn partition_of(key: &[u8], partitions: usize) -> usize {
    (murmur2(key) & 0x7fff_ffff) as usize % partitions
}

#[inline]
#[expect(clippy::cast_possible_truncation, reason = "a key is far below 4 GiB")]
fn murmur2(key: &[u8]) -> u32 {
    const KAFKAS_SEED: u32 = 0x9747_b28c;
    let mix = |word: u32| word.wrapping_mul(0x5bd1_e995);
    let (words, rest) = key.as_chunks();
    let mut hash = KAFKAS_SEED ^ key.len() as u32;
    for word in words {
        let word = mix(u32::from_le_bytes(*word));
        hash = mix(hash) ^ mix(word ^ (word >> 24));
    }
    if !rest.is_empty() {
        hash = mix(hash ^ rest.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte)));
    }
    hash = mix(hash ^ (hash >> 13));
    hash ^ (hash >> 15)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_hash_as_in_javas_producer() {
        let hashes = ["21", "abc", "foobar", "a-little-bit-long-string"]
            .map(|key| murmur2(key.as_bytes()).cast_signed());
        assert_eq!(hashes, [-973_932_308, 479_470_107, -790_332_482, -985_981_536]);
    }
}
