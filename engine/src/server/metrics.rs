//! The engine's figures in Prometheus's text format.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::routing::get;
use dwellbench_proto::{Counts, histogram, pb};
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;

use super::listener::failed;
use crate::{Error, process_stats};

/// Serves as metrics the figures that `stats` gives for each namespace.
pub async fn serve_stats<Stats>(
    listener: TcpListener,
    stats: impl Fn() -> Stats + Send + 'static,
) -> Result<(), Error>
where
    Stats: Future<Output = BTreeMap<String, pb::NamespaceStats>> + Send + 'static,
{
    // A scrape takes the shards' time, so scrapes queue here rather than before the batches.
    let stats = Arc::new(Mutex::new(stats));
    let gather = move || {
        let stats = Arc::clone(&stats);
        async move {
            let turn = stats.lock().await;
            let asked = turn();
            gather(&asked.await)
        }
    };
    serve_metrics(listener, gather).await
}

/// Serves `/metrics` over plain HTTP until it is dropped: those of the process, and the new
/// registry that `gather` gives for each scrape.
pub async fn serve_metrics<Gathered>(
    listener: TcpListener,
    gather: impl Fn() -> Gathered + Clone + Send + Sync + 'static,
) -> Result<(), Error>
where
    Gathered: Future<Output = prometheus::Result<Registry>> + Send + 'static,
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

/// The value of a metric's own label, and the sample.
type Samples = Vec<(String, f64)>;

/// A family of metrics, labelled by namespace. It is a counter if its name ends in `_total`.
struct Family {
    name: &'static str,
    help: &'static str,
    label: Option<&'static str>,
    samples: fn(&pb::NamespaceStats) -> Samples,
}

fn one(value: f64) -> Samples {
    vec![(String::new(), value)]
}

fn by_layer(stats: &pb::NamespaceStats, value: fn(&pb::LayerStats) -> f64) -> Samples {
    stats.layers.iter().map(|layer| (layer.name.clone(), value(layer))).collect()
}

fn by_shard(stats: &pb::NamespaceStats, value: fn(&pb::ShardStats) -> f64) -> Samples {
    stats
        .shards
        .iter()
        .enumerate()
        .map(|(number, shard)| (number.to_string(), value(shard)))
        .collect()
}

const FAMILIES: [Family; 12] = [
    Family {
        name: "dwellbench_unreadable_records_total",
        help: "Records of the Kafka topic that were skipped.",
        label: None,
        samples: |stats| one(stats.unreadable_records as f64),
    },
    Family {
        name: "dwellbench_rows_total",
        help: "Rows by their fate.",
        label: Some("fate"),
        samples: |stats| {
            let counts = Counts::from(stats.counts.unwrap_or_default());
            counts.iter().map(|(fate, rows)| (fate.name().to_owned(), rows as f64)).collect()
        },
    },
    Family {
        name: "dwellbench_raised_rows_total",
        help: "Rows whose arrival broke their producer's promise.",
        label: None,
        samples: |stats| one(stats.raised_rows as f64),
    },
    Family {
        name: "dwellbench_repeated_batches_total",
        help: "Batches that were sent again, and acked without being applied.",
        label: None,
        samples: |stats| one(stats.repeated_batches as f64),
    },
    Family {
        name: "dwellbench_layer_rows_total",
        help: "Rows that reached a layer.",
        label: Some("layer"),
        samples: |stats| by_layer(stats, |layer| layer.rows_in as f64),
    },
    Family {
        name: "dwellbench_layer_busy_seconds_total",
        help: "Time spent in a layer, summed over the shards.",
        label: Some("layer"),
        samples: |stats| by_layer(stats, |layer| layer.busy_ns as f64 / 1e9),
    },
    Family {
        name: "dwellbench_layer_state_bytes",
        help: "Memory that a layer holds.",
        label: Some("layer"),
        samples: |stats| by_layer(stats, |layer| layer.state_bytes as f64),
    },
    Family {
        name: "dwellbench_shard_busy_seconds_total",
        help: "Time that a shard spent on batches.",
        label: Some("shard"),
        samples: |stats| by_shard(stats, |shard| shard.busy_ns as f64 / 1e9),
    },
    Family {
        name: "dwellbench_shard_devices",
        help: "Devices that a shard owns.",
        label: Some("shard"),
        samples: |stats| by_shard(stats, |shard| shard.devices as f64),
    },
    Family {
        name: "dwellbench_queue_wait_seconds_total",
        help: "Time that batches waited for the shards. Its rate is the mean length of their queues.",
        label: None,
        samples: |stats| {
            let waits = histogram::decode(&stats.queue_wait_ns).ok();
            waits.map_or_else(Vec::new, |waits| one(waits.mean() * waits.len() as f64 / 1e9))
        },
    },
    Family {
        name: "dwellbench_ids_held",
        help: "Event ids held for the lookback.",
        label: None,
        samples: |stats| one(stats.ids_held as f64),
    },
    Family {
        name: "dwellbench_fleet_time_seconds",
        help: "The least clock of the producers, since 1970.",
        label: None,
        samples: |stats| stats.now_us.map_or_else(Vec::new, |now| one(now as f64 / 1e6)),
    },
];

fn render(registry: &Registry) -> prometheus::Result<String> {
    let process = process_stats();
    let cpu = vec![(vec![], process.cpu_ms as f64 / 1e3)];
    register(registry, Opts::new("process_cpu_seconds_total", "Processor time used."), &[], cpu)?;
    let resident = vec![(vec![], process.resident_bytes as f64)];
    register(
        registry,
        Opts::new("process_resident_memory_bytes", "Resident memory."),
        &[],
        resident,
    )?;
    TextEncoder::new().encode_to_string(&registry.gather())
}

fn gather(namespaces: &BTreeMap<String, pb::NamespaceStats>) -> prometheus::Result<Registry> {
    let registry = Registry::new();
    for family in &FAMILIES {
        // Kubernetes users would have a label named `namespace` overwritten by their own.
        let labels: Vec<_> = ["pipeline"].into_iter().chain(family.label).collect();
        let samples = namespaces.iter().flat_map(|(name, stats)| {
            (family.samples)(stats).into_iter().map(|(own, value)| {
                ([name.clone()].into_iter().chain(family.label.map(|_| own)).collect(), value)
            })
        });
        register(&registry, Opts::new(family.name, family.help), &labels, samples.collect())?;
    }
    Ok(registry)
}

fn register(
    registry: &Registry,
    opts: Opts,
    labels: &[&str],
    samples: Vec<(Vec<String>, f64)>,
) -> prometheus::Result<()> {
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
