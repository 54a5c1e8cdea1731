//! The engine's figures in Prometheus's text format.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::routing::get;
use dwellbench_proto::{Counts, histogram, pb};
use futures::FutureExt;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;

use super::listener::failed;
use crate::{Error, process_stats};

/// Serves as metrics the figures that `stats` gives for each namespace.
pub async fn serve_stats<Gathered>(
    listener: TcpListener,
    stats: impl Fn() -> Gathered + Send + 'static,
) -> Result<(), Error>
where
    Gathered: Future<Output = BTreeMap<String, pb::NamespaceStats>> + Send + 'static,
{
    serve_stats_and_lags(listener, move || stats().map(|stats| (stats, BTreeMap::new()))).await
}

/// Does the same, and adds how many records of each partition a node has yet to apply.
pub async fn serve_stats_and_lags<Gathered>(
    listener: TcpListener,
    stats: impl Fn() -> Gathered + Send + 'static,
) -> Result<(), Error>
where
    Gathered: Future<Output = (BTreeMap<String, Stats>, BTreeMap<i32, i64>)> + Send + 'static,
{
    // A scrape takes the shards' time, so scrapes queue here rather than before the batches.
    let stats = Arc::new(Mutex::new(stats));
    let gather = move || {
        let stats = Arc::clone(&stats);
        async move {
            let turn = stats.lock().await;
            let asked = turn();
            let (stats, lags) = asked.await;
            let (registry, help) = (gather(&stats)?, "Records that queries do not see yet.");
            let lags = lags.into_iter().map(|(at, lag)| (vec![at.to_string()], lag as f64));
            let opts = Opts::new("dwellbench_partition_lag_records", help);
            register(&registry, opts, &["partition"], lags.collect())?;
            Ok(registry)
        }
    };
    serve_metrics(listener, gather).await
}

/// Serves `/metrics` over plain HTTP until it is dropped: those of the process, and of the
/// registry that `gather` gives for each scrape.
pub async fn serve_metrics<Gathered>(
    listener: TcpListener,
    gather: impl Fn() -> Gathered + Clone + Send + Sync + 'static,
) -> Result<(), Error>
where
    Gathered: Future<Output = Result<Registry>> + Send + 'static,
{
    let scrape = move || {
        let gathered = gather();
        async move {
            let text = gathered.await.and_then(|registry| render(&registry));
            let text = text.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
            Ok::<_, StatusCode>(([(header::CONTENT_TYPE, TEXT_FORMAT)], text))
        }
    };
    let routes = Routes::from(axum::Router::new().route("/metrics", get(scrape)));
    let mut server = tonic::transport::Server::builder().accept_http1(true);
    server.add_routes(routes).serve_with_incoming(TcpIncoming::from(listener)).await.map_err(failed)
}

type Result<T, E = prometheus::Error> = std::result::Result<T, E>;
type Stats = pb::NamespaceStats;

/// The figures of one scrape. Each method adds a family of metrics, labelled by namespace.
struct Scrape<'a> {
    namespaces: &'a BTreeMap<String, Stats>,
    registry: Registry,
}

impl Scrape<'_> {
    /// `samples` gives the value of the family's own `label` with each sample.
    fn add(
        &self,
        name: &str,
        help: &str,
        label: Option<&str>,
        samples: impl Fn(&Stats) -> Vec<(String, f64)>,
    ) -> Result<()> {
        // Kubernetes users would have a label named `namespace` overwritten by their own.
        let labels: Vec<_> = ["pipeline"].into_iter().chain(label).collect();
        let samples = self.namespaces.iter().flat_map(|(namespace, stats)| {
            let labels = move |own| [namespace.clone()].into_iter().chain(label.map(|_| own));
            samples(stats).into_iter().map(move |(own, value)| (labels(own).collect(), value))
        });
        register(
            &self.registry,
            Opts::new(format!("dwellbench_{name}"), help),
            &labels,
            samples.collect(),
        )
    }

    fn single(&self, name: &str, help: &str, value: fn(&Stats) -> Option<f64>) -> Result<()> {
        self.add(name, help, None, |it| Vec::from_iter(value(it).map(|it| (String::new(), it))))
    }

    fn by_layer(&self, name: &str, help: &str, value: fn(&pb::LayerStats) -> f64) -> Result<()> {
        let sample = |layer: &pb::LayerStats| (layer.name.clone(), value(layer));
        self.add(name, help, Some("layer"), |stats| stats.layers.iter().map(sample).collect())
    }

    fn by_shard(&self, name: &str, help: &str, value: fn(&pb::ShardStats) -> f64) -> Result<()> {
        self.add(name, help, Some("shard"), |stats| {
            stats
                .shards
                .iter()
                .enumerate()
                .map(|(n, shard)| (n.to_string(), value(shard)))
                .collect()
        })
    }
}

fn gather(namespaces: &BTreeMap<String, Stats>) -> Result<Registry> {
    let scrape = Scrape { namespaces, registry: Registry::new() };
    scrape.add("rows_total", "Rows by their fate.", Some("fate"), |stats| {
        let counts = Counts::from(stats.counts.unwrap_or_default());
        counts.iter().map(|(fate, rows)| (fate.name().to_owned(), rows as f64)).collect()
    })?;
    let help = "Records of the Kafka topic that were skipped.";
    scrape.single("unreadable_records_total", help, |it| Some(it.unreadable_records as f64))?;
    let help = "Rows whose arrival broke their producer's promise.";
    scrape.single("raised_rows_total", help, |it| Some(it.raised_rows as f64))?;
    let help = "Batches that were sent again, and acked without being applied.";
    scrape.single("repeated_batches_total", help, |it| Some(it.repeated_batches as f64))?;
    scrape.single("ids_held", "Event ids held for the lookback.", |it| Some(it.ids_held as f64))?;
    let help = "The least clock of the producers, since 1970.";
    scrape.single("fleet_time_seconds", help, |it| Some(it.now_us? as f64 / 1e6))?;
    let help =
        "Time that batches waited for the shards. Its rate is the mean length of their queues.";
    scrape.single("queue_wait_seconds_total", help, |stats| {
        let waits = histogram::decode(&stats.queue_wait_ns).ok()?;
        Some(waits.mean() * waits.len() as f64 / 1e9)
    })?;

    scrape.by_layer("layer_rows_total", "Rows that reached a layer.", |it| it.rows_in as f64)?;
    let help = "Time spent in a layer, summed over the shards.";
    scrape.by_layer("layer_busy_seconds_total", help, |it| it.busy_ns as f64 / 1e9)?;
    scrape
        .by_layer("layer_state_bytes", "Memory that a layer holds.", |it| it.state_bytes as f64)?;

    let help = "Time that a shard spent on batches.";
    scrape.by_shard("shard_busy_seconds_total", help, |it| it.busy_ns as f64 / 1e9)?;
    scrape.by_shard("shard_devices", "Devices that a shard owns.", |it| it.devices as f64)?;
    Ok(scrape.registry)
}

fn render(registry: &Registry) -> Result<String> {
    let (process, own) = (process_stats(), Registry::new());
    for (name, help, value) in [
        ("process_cpu_seconds_total", "Processor time used.", process.cpu_ms as f64 / 1e3),
        ("process_resident_memory_bytes", "Resident memory.", process.resident_bytes as f64),
    ] {
        register(&own, Opts::new(name, help), &[], vec![(vec![], value)])?;
    }
    TextEncoder::new().encode_to_string(&[registry.gather(), own.gather()].concat())
}

/// A family is a counter if its name ends in `_total`, and otherwise a gauge.
fn register(
    registry: &Registry,
    opts: Opts,
    labels: &[&str],
    samples: Vec<(Vec<String>, f64)>,
) -> Result<()> {
    if opts.name.ends_with("_total") {
        let counters = CounterVec::new(opts, labels)?;
        for (labels, value) in samples {
            counters.get_metric_with_label_values(&labels)?.inc_by(value);
        }
        registry.register(Box::new(counters))
    } else {
        let gauges = GaugeVec::new(opts, labels)?;
        for (labels, value) in samples {
            gauges.get_metric_with_label_values(&labels)?.set(value);
        }
        registry.register(Box::new(gauges))
    }
}
