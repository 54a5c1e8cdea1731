//! The flags that say where a load goes, for `run`, `play` and `capacity`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use dwellbench_checker::Layer;
use dwellbench_proto::{Carried, Span};
use dwellbench_report::terminal::harmless;
use dwellbench_targets::{Address, grpc};
use prometheus::Registry;

use super::listen;
use crate::driver::TargetSettings;
use crate::error::{Error, Result};
use crate::output;
use crate::pages::live::LiveView;
use crate::scenario::BatchRows;
use crate::source::LoadSource;
use crate::workers::load::LoadMetrics;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct TargetArgs {
    #[arg(long, value_name = "URL|FILE", help_heading = "Load", default_value = "engine")]
    #[arg(value_parser = Address::from_argument)]
    #[arg(help = "engine starts one; null only acks, and null:RATE takes just so many rows per \
                  second; or grpc://HOST:PORT, kafka://BROKERS, kusto://HOST/DB, or a \
                  FILE.toml that describes your pipeline")]
    target: Address,
    /// Print the first messages of a target file, and send nothing
    #[arg(long, help_heading = "Load")]
    pub preview: bool,
    /// Judge exactly these layers, such as changes,rollup [default: all that the target answers]
    #[arg(long, value_name = "NAME,...", help_heading = "Load", value_delimiter = ',')]
    #[arg(value_parser = |text: &str| text.trim().to_lowercase().parse::<Layer>())]
    layers: Vec<Layer>,
    /// The most rows in one message [default: the scenario's, else 4096]
    #[arg(long, value_name = "N", help_heading = "Load")]
    pub batch_rows: Option<BatchRows>,
    /// How long the target may leave a request unanswered
    #[arg(long, value_name = "D", help_heading = "Load", default_value = "30s")]
    #[arg(value_parser = wall_time(Duration::from_millis(100)))]
    timeout: Duration,
    /// How often a status line is printed in a pipe, and some devices are checked
    #[arg(long, value_name = "D", help_heading = "Watching", default_value = "10s")]
    #[arg(value_parser = wall_time(Duration::from_millis(100)))]
    status_every: Duration,
    /// Serve the status to Prometheus at /metrics on this address
    #[arg(long, value_name = "ADDR", help_heading = "Watching")]
    metrics_listen: Option<String>,
    /// Serve a page that shows the load as it goes, and then the verdict [default: on a free port]
    #[arg(long, value_name = "ADDR", help_heading = "Watching", require_equals = true)]
    #[arg(num_args = 0..=1, default_missing_value = "127.0.0.1:0")]
    live: Option<String>,
}

impl TargetArgs {
    /// Returns what the target's messages carry of a row.
    pub fn carried(&self) -> Carried {
        self.target.carried()
    }

    /// Prints the first messages if that was asked for, and then the command is done.
    pub fn preview(&self, source: impl FnOnce() -> LoadSource) -> Result<bool> {
        if self.preview {
            let shown = self.settings(None).preview(&source())?;
            shown.lines().for_each(|line| output::print(harmless(line)));
        }
        Ok(self.preview)
    }

    /// With a data folder, the target is an engine that keeps its rows there.
    pub fn settings(&self, data_dir: Option<&Path>) -> TargetSettings {
        let durable = |folder: &Path| Address::new(grpc::Child::Engine(Some(folder.to_owned())));
        TargetSettings {
            address: data_dir.map_or_else(|| self.target.clone(), durable),
            data_dir: data_dir.map(Path::to_owned),
            agents: Vec::new(),
            timeout: self.timeout,
            layers: self.layers.clone(),
            keep: false,
            status_every: self.status_every,
            fail_fast: false,
        }
    }

    /// Serves the load's figures for as long as the command runs, if that was asked for.
    /// Returns the live view, which has this `title`.
    pub async fn serve_figures(&self, title: String) -> Result<Option<Arc<LiveView>>> {
        if let Some(listener) = listen::for_metrics(self.metrics_listen.as_deref()).await? {
            let registry = Registry::new();
            registry.register(Box::new(LoadMetrics)).map_err(Error::inconclusive)?;
            let gather = move || std::future::ready(Ok(registry.clone()));
            tokio::spawn(dwellbench_engine::serve_metrics(listener, gather));
        }
        let Some(address) = &self.live else { return Ok(None) };
        let view = Arc::new(LiveView::start(title));
        let url = listen::serve_page("--live", address, Arc::clone(&view)).await?;
        output::note(format_args!("live view on {url}"));
        Ok(Some(view))
    }
}

/// Reads a duration from `least` to a day.
pub fn wall_time(least: Duration) -> impl Fn(&str) -> Result<Duration> + Clone {
    move |text| {
        let time = text.parse::<Span>().map_err(Error::input)?.as_wall();
        let least_shown = Span::from_secs_f64(least.as_secs_f64());
        let allowed = (least..=Duration::from_hours(24)).contains(&time);
        allowed.then_some(time).ok_or(Error::Input(format!("write from {least_shown} to 1d")))
    }
}

pub fn memory_size(text: &str) -> Result<u64> {
    let size = text.trim().parse::<ByteSize>().ok().filter(|size| *size >= ByteSize::mb(1));
    size.map(|size| size.as_u64())
        .ok_or(Error::input("write a size from 1MB up, like 16GB or 512MiB"))
}
