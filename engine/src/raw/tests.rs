//! What no test through gRPC can bring about: a full disk, a power cut, and a log with a
//! clock that no server takes.

use std::sync::Arc;

use dwellbench_proto::{BatchBuilder, Counts, Fate, FleetTime, Pipeline, Row, Span, pb};

use super::Log;
use crate::simulated::{Disk, Engine};
use crate::{Error, Namespace};

/// Its raw retention is so short that it keeps writing checkpoints.
fn disk_with_log() -> Disk {
    let mut pipeline = Pipeline { lookback: Span::from_secs(2), ..Pipeline::default() };
    pipeline.retention.raw = Some(Span::from_secs(5));
    Disk::new(&pipeline).unwrap()
}

fn start(disk: &Disk) -> Namespace {
    Engine::start(disk, 2).unwrap().namespace
}

const ROWS: u64 = 200;

async fn send(namespace: &Namespace, sequence: u64) -> Result<pb::Ack, Error> {
    let (mut rows, at) =
        (BatchBuilder::default(), Some(FleetTime(sequence.cast_signed() * 1_000_000)));
    for row in 0..ROWS {
        let (event_id, device_id) = (&format!("{sequence}/{row}"), &format!("pump-{}", row % 5));
        rows.push(&Row { event_id, device_id, timestamp: at, arrival: at, ..Row::default() });
    }
    let envelope =
        pb::Envelope { sequence, clock_us: at.map(|at| at.0), ..pb::Envelope::default() };
    namespace.ingest(&envelope, rows.finish()).await?.ack().await
}

async fn kept(namespace: &Namespace) -> u64 {
    let counts = Counts::from(namespace.stats().await.unwrap().counts.unwrap());
    assert_eq!(counts.rows(), counts[Fate::Kept]);
    counts.rows()
}

#[tokio::test]
async fn a_full_disk_acks_and_applies_nothing_and_room_mends_it() {
    let disk = disk_with_log();
    let (mut namespace, mut acked, mut refusals) = (start(&disk), 0, 0);
    // The disk fills at ever other places: in a batch, a mark, a checkpoint or a manifest.
    for room in (0..150).map(|step| step * 271) {
        disk.set_room(Some(room));
        let error = loop {
            match send(&namespace, acked + 1).await {
                Ok(ack) => acked += u64::from(!ack.repeat),
                Err(error) => break error.to_string(),
            }
        };
        assert!(error.starts_with("cannot write") && error.contains("no storage space"), "{error}");
        assert_eq!(kept(&namespace).await, acked * ROWS);
        refusals += 1;
        if refusals % 3 == 0 {
            drop(namespace);
            namespace = start(&disk);
            assert_eq!(kept(&namespace).await, acked * ROWS);
        }
    }
    disk.set_room(None);
    assert!(!send(&namespace, acked + 1).await.unwrap().repeat);
    drop(namespace);
    assert_eq!(kept(&start(&disk)).await, (acked + 1) * ROWS);
}

#[tokio::test]
async fn what_was_acked_had_been_synced() {
    let disk = disk_with_log();
    for sequence in 1..=60 {
        let namespace = start(&disk);
        assert_eq!(kept(&namespace).await, (sequence - 1) * ROWS);
        send(&namespace, sequence).await.unwrap();
        drop(namespace);
        disk.restore_power(Vec::clear).unwrap();
    }
    let log = Log::open(Arc::new(disk.clone())).unwrap();
    assert!(log.snapshot.reaches_back_to() > Some(FleetTime(30_000_000)));
    assert!(disk.usage().0 <= 7, "{disk:?}");
}

#[tokio::test]
async fn a_log_with_times_in_the_wrong_unit_gets_its_history_back() {
    let retention = dwellbench_proto::Retention::of(Span::from_hours(24));
    for is_in_a_row in [false, true] {
        let disk = Disk::new(&Pipeline { retention, ..Pipeline::default() }).unwrap();
        let namespace = start(&disk);
        for sequence in 1..=30 {
            send(&namespace, sequence).await.unwrap();
        }
        let (wrong, mut rows) = (1_767_225_600_000_000_000, BatchBuilder::default());
        let (timestamp, arrival) = (Some(FleetTime(30_000_000)), Some(FleetTime(wrong)));
        if is_in_a_row {
            rows.push(&Row {
                event_id: "x",
                device_id: "pump-0",
                timestamp,
                arrival,
                ..Row::default()
            });
        }
        let envelope = pb::Envelope { clock_us: Some(wrong), ..pb::Envelope::default() };
        namespace.ingest(&envelope, rows.finish()).await.unwrap().ack().await.unwrap();
        send(&namespace, 31).await.unwrap();
        assert_eq!(namespace.stats().await.unwrap().now_us, Some(wrong));
        drop(namespace);

        for next in 32..34 {
            let namespace = start(&disk);
            send(&namespace, next).await.unwrap();
            let stats = namespace.stats().await.unwrap();
            assert_eq!(stats.now_us, Some(next.cast_signed() * 1_000_000));
            assert_eq!(stats.ids_held, next * ROWS + u64::from(is_in_a_row));
            assert_eq!(stats.raised_rows, u64::from(is_in_a_row));
        }
    }
}
