//! The figures of this process's loads, for Prometheus.

use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus::core::{Collector, Desc};
use prometheus::proto::{Bucket, Histogram, Metric, MetricFamily, MetricType};
use prometheus::{Gauge, IntCounter};

use super::reached::{Latencies, Reached};

/// The buckets end at 1 ms times these powers of two, which is from 125 µs to over two minutes.
const DOUBLINGS: std::ops::RangeInclusive<i32> = -3..=17;

/// Of all loads so far, the one that runs included.
static TOTALS: LazyLock<Mutex<Reached>> = LazyLock::new(Mutex::default);

/// Adds one load to the totals while it runs.
pub struct Publisher {
    earlier: Reached,
}

impl Publisher {
    pub fn start() -> Self {
        Self { earlier: TOTALS.lock().clone() }
    }

    pub fn publish(&self, reached: &Reached) {
        *TOTALS.lock() = self.earlier.clone().beside(reached);
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        TOTALS.lock().backlog = Duration::ZERO;
    }
}

/// Gives the totals to a registry.
pub struct LoadMetrics;

impl Collector for LoadMetrics {
    fn desc(&self) -> Vec<&Desc> {
        Vec::new()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let Reached { rows_acked, connections_lost, backlog, ack, visible, .. } =
            TOTALS.lock().clone();
        let counter = |name: &str, help: &str, value| {
            let counter = IntCounter::new(name, help).expect("the name is valid");
            counter.inc_by(value);
            counter.collect()
        };
        let help = "For so long the oldest row has been due that is not yet acked or visible.";
        let gauge = Gauge::new("dwellbench_load_backlog_seconds", help).expect("the name is valid");
        gauge.set(backlog.as_secs_f64());
        let mut families = [
            counter("dwellbench_load_rows_acked_total", "Rows that a target acked.", rows_acked),
            counter(
                "dwellbench_load_errors_total",
                "Connections that were lost.",
                connections_lost,
            ),
            gauge.collect(),
            vec![histogram("ack", "From when a row was due until its ack.", &ack)],
        ]
        .concat();
        let help = "From when a row was due until it was visible.";
        families.extend(visible.map(|visible| histogram("visible", help, &visible)));
        families
    }
}

fn histogram(name: &str, help: &str, latencies: &Latencies) -> MetricFamily {
    let bucket = |doublings: i32| {
        let (mut bucket, bound_s) = (Bucket::default(), f64::from(doublings).exp2() / 1e3);
        bucket.set_upper_bound(bound_s);
        bucket.set_cumulative_count(latencies.within(bound_s * (1.0 + 1e-9)));
        bucket
    };
    let (mut family, mut metric, mut counts) =
        (MetricFamily::default(), Metric::default(), Histogram::default());
    counts.set_bucket(DOUBLINGS.map(bucket).collect());
    counts.set_sample_count(latencies.count());
    counts.set_sample_sum(latencies.sum_s);
    metric.set_histogram(counts);
    family.set_name(format!("dwellbench_load_{name}_seconds"));
    family.set_help(help.to_owned());
    family.set_field_type(MetricType::HISTOGRAM);
    family.set_metric(vec![metric]);
    family
}
