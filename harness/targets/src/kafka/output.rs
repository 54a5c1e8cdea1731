//! Reads the topic that a pipeline writes its results to, and folds the records into tables.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use dwellbench_kafka::client::{self, LastError};
use dwellbench_kafka::topic::{PartitionInfo, Topic};
use dwellbench_proto::pb;
use dwellbench_target::{
    Answers, Dialect, Layer, Object, Result, RowReader, TargetError, unique_name,
};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::fatal;

const TIMEOUT: Duration = Duration::from_secs(2);

/// The results of the run's devices. A record that comes twice changes nothing.
#[derive(Debug, Default)]
pub struct Results(BTreeMap<String, Device>);

#[derive(Debug, Default)]
struct Device {
    /// By time, and those of one time as they came.
    changes: BTreeMap<i64, Vec<pb::Change>>,
    current: Option<pb::CurrentState>,
    bins: BTreeMap<(String, i64), pb::Bin>,
}

impl Results {
    fn add(&mut self, reader: &mut RowReader, json: &[u8]) -> Result<(), String> {
        let row: Object = serde_json::from_slice(json).map_err(|_| "it is no JSON object")?;
        let Some(id) = reader.device(&row)? else { return Ok(()) };
        let device = self.0.entry(id.clone()).or_default();
        if reader.cell(&row, "changed_at").is_some() {
            let change = reader.change(id, &row)?;
            let tied = device.changes.entry(change.changed_at_us).or_default();
            if reader.cell(&row, "retracted").as_deref() == Some("true") {
                tied.retain(|other| *other != change);
            } else if !tied.contains(&change) {
                tied.push(change);
            }
        } else if reader.cell(&row, "bin").is_some() {
            let bin = reader.bin(id, &row)?;
            device.bins.insert((bin.sensor.clone(), bin.bin_us), bin);
        } else {
            let advice = |why| format!("{why}, and neither changed_at nor bin");
            device.current = Some(reader.current(id, &row).map_err(advice)?);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn changes(&self) -> Vec<pb::Change> {
        self.0.values().flat_map(|device| device.changes.values()).flatten().cloned().collect()
    }

    pub fn answers(&self, ids: &[String], layers: &[Layer]) -> Answers {
        let devices = || ids.iter().filter_map(|id| self.0.get(id));
        let current = || devices().filter_map(|device| device.current.clone()).collect();
        let rollup = || devices().flat_map(|device| device.bins.values()).cloned().collect();
        Answers {
            current: layers.contains(&Layer::Current).then(current),
            rollup: layers.contains(&Layer::Rollup).then(rollup),
            ..Answers::default()
        }
    }
}

pub struct OutputReader {
    /// It never joins its group or commits, so it disturbs no other reader.
    consumer: BaseConsumer<LastError>,
    topic: String,
    dialect: Dialect,
    /// By partition, the offset that comes next.
    next: BTreeMap<i32, i64>,
    pub results: Results,
}

impl OutputReader {
    /// It reads what is written after these ends.
    pub fn new(topic: &Topic, ends: &[PartitionInfo], dialect: Dialect) -> Result<Self> {
        let group = unique_name("dwellbench");
        let fixed = [
            ("group.id", group.as_str()),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
        ];
        let defaults = [("fetch.wait.max.ms", "50"), ("fetch.queue.backoff.ms", "5")];
        let consumer = client::create(&topic.brokers, &defaults, &fixed, LastError::default());
        let next = ends.iter().map(|info| (info.partition, info.end)).collect();
        let (topic, results) = (topic.name.to_string(), Results::default());
        Ok(Self { consumer: consumer.map_err(fatal)?, topic, dialect, next, results })
    }

    /// It blocks. A record that cannot be read is refused, since skipping it would blame the pipeline
    /// for a missing row.
    pub fn read_to(&mut self, ends: &[PartitionInfo]) -> Result<(), TargetError> {
        let Self { consumer, topic, dialect, next, results } = self;
        let lost = |error: KafkaError| {
            TargetError::Lost(format!("Kafka: {topic}: {}", consumer.context().explain(&error)))
        };
        let (mut wanted, mut behind) = (TopicPartitionList::new(), BTreeSet::new());
        for &PartitionInfo { partition, end, .. } in ends {
            let from = *next.entry(partition).or_default();
            if from < end {
                let offset = Offset::Offset(from);
                wanted.add_partition_offset(topic, partition, offset).map_err(lost)?;
                behind.insert(partition);
            }
        }
        consumer.assign(&wanted).map_err(lost)?;
        let mut reader = RowReader::new(dialect);
        while !behind.is_empty() {
            let silent = || TargetError::Lost(format!("Kafka: no record of {topic} came"));
            let record = match consumer.poll(TIMEOUT).ok_or_else(silent)? {
                Err(KafkaError::PartitionEOF(partition)) => {
                    behind.remove(&partition);
                    continue;
                }
                polled => polled.map_err(lost)?,
            };
            let (partition, offset) = (record.partition(), record.offset());
            let added = record.payload().map_or(Ok(()), |json| results.add(&mut reader, json));
            let located = |why| format!("{topic}, partition {partition}, offset {offset}: {why}");
            added.map_err(|why| TargetError::Refused(located(why)))?;
            next.insert(partition, offset + 1);
            if ends.iter().any(|info| info.partition == partition && info.end <= offset + 1) {
                behind.remove(&partition);
            }
        }
        consumer.unassign().map_err(lost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_fold_into_tables() {
        let dialect = Dialect::tagged("changed_at:Since".parse().unwrap());
        let (mut results, mut reader) = (Results::default(), RowReader::new(&dialect));
        let mut add = |fields: &str| {
            let json = format!(r#"{{"DeviceId": "a{}", {fields}}}"#, dialect.tag);
            results.add(&mut reader, json.as_bytes())
        };
        for fields in [
            r#""since": 20, "status": "OFF", "previousStatus": "ON""#,
            r#""since": 10, "status": "ON""#,
            r#""since": "1970-01-01T00:00:10Z", "status": "ON", "previous_status": null"#,
            r#""since": 20, "status": "OFF", "previousStatus": "ON", "retracted": true"#,
            r#""bin": 0, "count": 1, "mean": 1, "min": 1, "max": 1"#,
            r#""bin": 0, "count": 2.0, "mean": 2, "min": 1, "max": 3"#,
        ] {
            add(fields).unwrap();
        }
        assert!(add(r#""since": "soon", "status": "ON""#).unwrap_err().contains("Since"));
        results.add(&mut reader, br#"{"device_id": "real", "since": 5, "status": "ON"}"#).unwrap();

        let changes: Vec<_> =
            results.changes().into_iter().map(|it| (it.device_id, it.status)).collect();
        assert_eq!(changes, [("a".to_owned(), "ON".to_owned())]);
        let Answers { rollup, current, .. } = results.answers(&["a".to_owned()], &[Layer::Rollup]);
        assert_eq!((rollup.unwrap()[0].count, current), (2, None));
    }
}
