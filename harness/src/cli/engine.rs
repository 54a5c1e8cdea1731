//! `dwellbench engine`

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use dwellbench_engine::{DEFAULT_MAX_DEVICES, DEFAULT_PRODUCER_TIMEOUT};
use dwellbench_engine::{Server, ServerOptions, serve_discarding};
use dwellbench_proto::Span;

use crate::cli::kafka;
use crate::cli::listen::{self, ServeArgs};
use crate::cli::target_args::memory_size;
use crate::error::{Error, Exit, Result};
use crate::interrupt::Interrupt;
use crate::scenario::Shards;
use crate::{machine, output, runtime};

/// Decoding and routing a row takes about this fraction of the work of shaping it.
const CORES_PER_NETWORK_THREAD: usize = 4;
const MAX_DEVICES: NonZeroUsize = NonZeroUsize::new(DEFAULT_MAX_DEVICES).expect("it is not 0");

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50051")]
    pub(super) listen: String,
    /// Threads that share the devices of a namespace [default: one per core; on Kafka, one a partition]
    #[arg(long, value_name = "N")]
    pub(super) shards: Option<Shards>,
    /// Keep every namespace in this folder, and ack rows only once they are there
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Refuse a batch that would give a namespace more devices than this
    #[arg(long, value_name = "N", default_value_t = MAX_DEVICES)]
    pub(super) max_devices: NonZeroUsize,
    /// Refuse rows and namespaces past so much memory [default: 90% of the machine or container]
    #[arg(long, value_name = "SIZE", value_parser = memory_size)]
    max_memory: Option<u64>,
    /// Stop waiting for the clock of a producer that has sent nothing for so long, in wall time
    #[arg(long, value_name = "D", default_value_t = DEFAULT_PRODUCER_TIMEOUT)]
    pub(super) producer_timeout: Span,
    /// Serve Prometheus metrics at /metrics on this address
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<String>,
    /// Acknowledge every batch and keep nothing: the server behind `--target null`
    #[arg(long, hide = true)]
    discard: bool,
    /// Discard only so many rows per second: the server behind `--target null:RATE`
    #[arg(long, hide = true, requires = "discard")]
    limit: Option<NonZeroU64>,
    #[command(flatten)]
    pub(super) serving: ServeArgs,
    #[command(flatten)]
    pub(super) node: kafka::NodeArgs,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        self.serving.prepare()?;
        runtime::on_threads(machine::cores().div_ceil(CORES_PER_NETWORK_THREAD), self.serve())?;
        Ok(Exit::Pass)
    }

    pub(super) fn max_memory(&self) -> u64 {
        self.max_memory.unwrap_or_else(|| machine::memory().total_bytes / 10 * 9)
    }

    async fn serve(self) -> Result<()> {
        let metrics = listen::for_metrics(self.metrics_listen.as_deref());
        if self.node.kafka.is_some() {
            #[cfg(feature = "kafka")]
            return Box::pin(super::kafka_node::serve(&self, metrics.await?)).await;
            #[cfg(not(feature = "kafka"))]
            return Err(Error::input(dwellbench_targets::NO_KAFKA));
        }
        // Recovery comes first: until it is done the engine is not ready, and Ctrl-C just ends it.
        let options = ServerOptions { shards: self.shards.map_or(machine::cores(), Shards::get) };
        let server = Server::open(&options, self.data_dir.as_deref()).map_err(Error::input)?;
        server.warnings().into_iter().for_each(output::warn);
        let server = server.with_max_memory(self.max_memory());
        let server = server.with_producer_timeout(self.producer_timeout);
        let shutdown = Interrupt::listen().raised();
        let server = server.with_metrics(metrics.await?);
        let listener = self.serving.open(&self.listen).await?;
        let ended = if self.discard {
            serve_discarding(listener, self.limit, shutdown).await
        } else {
            server.with_max_devices(self.max_devices.get()).serve(listener, shutdown).await
        };
        ended.map_err(Error::inconclusive)
    }
}
