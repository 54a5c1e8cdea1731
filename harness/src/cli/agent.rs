//! `dwellbench agent`

use super::agent_server;
use crate::cli::listen::{self, ServeArgs};
use crate::error::{Exit, Result};
use crate::interrupt::Interrupt;
use crate::runtime;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50052")]
    listen: String,
    /// Refuse to send more devices than this
    #[arg(long, value_name = "N", default_value_t = 10_000_000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_devices: u32,
    /// Serve Prometheus metrics at /metrics on this address
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<String>,
    #[command(flatten)]
    serving: ServeArgs,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        self.serving.prepare()?;
        runtime::on_this_thread(async {
            let shutdown = Interrupt::listen();
            let scrapes = listen::for_metrics(self.metrics_listen.as_deref()).await?;
            let listener = self.serving.open(&self.listen).await?;
            Box::pin(agent_server::serve(listener, scrapes, self.max_devices, &shutdown)).await?;
            Ok(Exit::Pass)
        })
    }
}
