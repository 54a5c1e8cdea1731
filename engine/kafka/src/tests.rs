//! A whole node, on the cluster that librdkafka simulates within this process.

use std::time::Duration;

use dwellbench_engine::client::{Connection, Peer};
use dwellbench_proto::pb::{self, views_client::ViewsClient};
use dwellbench_proto::{BatchBuilder, FleetTime, Row};
use futures::TryStreamExt;
use rdkafka::mocking::MockCluster;
use tonic::{Code, Request};

use crate::error::{Error, retry};
use crate::node::Node;
use crate::producer::Producer;
use crate::records::Command;
use crate::topic::Topic;

const SECOND: i64 = 1_000_000;
const TIMEOUT: Duration = Duration::from_mins(1);

/// Starts a node, and waits until it has both partitions of a new topic.
async fn start_node() -> (Topic, Connection) {
    // The cluster outlives the test, since a node that leaves its group waits for the brokers.
    let cluster = Box::leak(Box::new(MockCluster::new(1).unwrap()));
    cluster.create_topic("rows", 2, 1).unwrap();
    cluster.create_topic("rows.checkpoints", 2, 1).unwrap();
    let topic = Topic::new(&cluster.bootstrap_servers(), "rows", Some("nodes")).unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, group) = (listener.local_addr().unwrap().to_string(), "nodes".to_owned());
    let connection = address.parse::<Peer>().unwrap().channel(TIMEOUT).unwrap();
    let node = Node {
        topic: topic.clone(),
        partitions: 2,
        group,
        address,
        shards: 1,
        max_devices: 9,
        max_memory: u64::MAX,
        producer_timeout: dwellbench_engine::DEFAULT_PRODUCER_TIMEOUT,
        metrics: None,
    };
    tokio::spawn(node.serve(listener.into(), std::future::pending()));
    let is_assigned = || async {
        let has_owners = topic.partitions().await?.iter().all(|it| !it.owner.is_empty());
        has_owners.then_some(()).ok_or(Error::unavailable("a partition has no owner"))
    };
    retry(TIMEOUT, is_assigned).await.unwrap();
    (topic, connection)
}

/// Writes one row that was read at second 1. Without a clock it arrives at second 2,000.
async fn write(producer: &Producer, partition: usize, device_id: &str, clock: Option<i64>) {
    let [timestamp, arrival] = [1, clock.unwrap_or(2000)].map(|at| Some(FleetTime(at * SECOND)));
    let mut rows = BatchBuilder::default();
    rows.push(&Row {
        event_id: "1",
        device_id,
        timestamp,
        arrival,
        status: "ON",
        ..Row::default()
    });
    let envelope = pb::Envelope { clock_us: clock.map(|at| at * SECOND), ..Default::default() };
    let batch = pb::Batch { envelope: Some(envelope), columns: Some(rows.finish().into()) };
    let command = Command::Batch(Box::new(batch));
    producer.clone().deliver(|acks| producer.command(partition, &command, acks)).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tile_has_every_partition_at_the_least_clock() {
    let (topic, connection) = start_node().await;
    let producer = Producer::new(&topic).unwrap();
    for (partition, device, clock) in [(0, "a", Some(1000)), (1, "b", Some(60)), (1, "c", None)] {
        write(&producer, partition, device, clock).await;
    }
    // The state of "a" has outlasted the dwell by its own partition's clock, but not by the least.
    for (tile, rows) in [(pb::Tile::Current, 3), (pb::Tile::Changes, 0)] {
        let request = pb::TileRequest { tile: tile.into(), ..Default::default() };
        let pages = ViewsClient::new(connection.clone()).read(request).await.unwrap().into_inner();
        let mut pages: Vec<_> = pages.try_collect().await.unwrap();
        let source = pages.pop().unwrap().source.unwrap();
        let times = [source.now_us(), source.through_us(), source.greatest_clock_us()];
        assert_eq!(times.map(|time| time / SECOND), [60, 60, 2000]);
        assert!(pages.iter().all(|page| page.source.is_none()));
        assert_eq!(pages.iter().map(|it| it.current.len() + it.changes.len()).sum::<usize>(), rows);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_serves_every_method_of_the_protocol_but_those_that_bypass_the_topic() {
    let mut client = tonic::client::Grpc::new(start_node().await.1);
    let mut refused = Vec::new();
    for service in ["AlertLog", "Engine", "Equipment", "Operations", "Tables", "Views", "Windows"] {
        let file = format!(
            "../../proto/dwellbench/v1/{}.proto",
            service.replace("Log", "_log").to_lowercase()
        );
        for declaration in std::fs::read_to_string(file).unwrap().split("  rpc ").skip(1) {
            let method = declaration.split_once('(').unwrap().0;
            let path = format!("/dwellbench.v1.{service}/{method}").try_into().unwrap();
            client.ready().await.unwrap();
            let codec = tonic_prost::ProstCodec::<(), ()>::default();
            let reply = client.server_streaming(Request::new(()), path, codec).await;
            if reply.is_err_and(|status| status.code() == Code::Unimplemented) {
                refused.push(method.to_owned());
            }
        }
    }
    assert_eq!(refused, ["Ingest", "Send", "Replay", "AddView"]);
}
