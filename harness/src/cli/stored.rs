//! A namespace that holds rows already: in a running engine, or in a data folder.

use std::path::PathBuf;
use std::time::Duration;

use dwellbench_engine::client::Peer;
use dwellbench_engine::{Server, ServerOptions};
use dwellbench_proto::{FleetTime, Pipeline, Span, pb};
use dwellbench_target::{Arrivals, EngineNamespace, TargetError};
use tokio::net::TcpListener;

use crate::error::{Error, Result};
use crate::{machine, output};

/// Only a silent connection is given up after this long: a replay may take longer.
const TIMEOUT: Duration = Duration::from_secs(30);
const NO_SOURCE: &str =
    "give --target grpc://HOST:PORT for a running engine, or --data-dir DIR for a stopped one";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Reading,
    Changing,
}

/// Where the engine is.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct EngineArgs {
    /// grpc://HOST:PORT of a running engine
    #[arg(long, value_name = "URL", help_heading = "Source")]
    target: Option<Peer>,
    /// The data folder of an engine that is not running
    #[arg(long, value_name = "DIR", help_heading = "Source", conflicts_with = "target")]
    data_dir: Option<PathBuf>,
}

/// Where the namespace is.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct StoredArgs {
    #[command(flatten)]
    engine: EngineArgs,
    /// Needed if there are several
    #[arg(long, value_name = "NAME", help_heading = "Source")]
    namespace: Option<String>,
}

/// A stretch of fleet time.
#[derive(Clone, Copy, Debug, clap::Args)]
#[group(skip)]
pub struct ArrivalArgs {
    /// The rows that arrived at this time or later
    #[arg(long, value_name = "TIME")]
    from: Option<FleetTime>,
    /// The rows that arrived before this time
    #[arg(long, value_name = "TIME")]
    to: Option<FleetTime>,
}

impl ArrivalArgs {
    pub fn range(self) -> Arrivals {
        (self.from, self.to)
    }
}

#[derive(Debug)]
pub struct Stored {
    pub namespace: EngineNamespace,
    pub pipeline: Pipeline,
    pub durable: bool,
    raw_from: Option<FleetTime>,
}

impl StoredArgs {
    /// A folder stays as it is.
    pub async fn open(&self) -> Result<Stored> {
        self.open_for(Use::Reading).await
    }

    pub async fn open_for(&self, purpose: Use) -> Result<Stored> {
        let (mut namespace, all) = self.engine.connect(purpose).await?;
        let chosen = choose(self.namespace.as_deref(), all)?;
        namespace.name = chosen.name;
        let pipeline =
            chosen.pipeline.unwrap_or_default().try_into().map_err(Error::inconclusive)?;
        let raw_from = chosen.raw_from_us.map(FleetTime);
        Ok(Stored { namespace, pipeline, durable: chosen.durable, raw_from })
    }
}

impl EngineArgs {
    /// Returns a client that names no namespace yet, and the engine's namespaces.
    pub async fn connect(
        &self,
        purpose: Use,
    ) -> Result<(EngineNamespace, Vec<pb::NamespaceDescription>)> {
        let peer = self.peer(purpose).await?;
        let client = EngineNamespace::new(&peer, "", TIMEOUT)?;
        let all = client.namespaces().await.map_err(|error| match error {
            TargetError::Lost(cause) => Error::Inconclusive(peer.unreachable("engine", cause)),
            refused => refused.into(),
        })?;
        Ok((client, all))
    }

    /// A folder is served on loopback for as long as the command runs.
    async fn peer(&self, purpose: Use) -> Result<Peer> {
        let folder = match (&self.target, &self.data_dir) {
            (Some(peer), _) => return Ok(peer.clone()),
            (_, Some(folder)) => folder,
            _ => return Err(Error::input(NO_SOURCE)),
        };
        if !Server::is_data_dir(folder) {
            return Err(Error::file("open", folder, "it is not the data folder of an engine"));
        }
        let options = ServerOptions { shards: machine::cores().min(dwellbench_engine::MAX_SHARDS) };
        let opened = match purpose {
            Use::Reading => Server::open_to_read(&options, folder),
            Use::Changing => Server::open(&options, Some(folder)),
        };
        let server = opened.map_err(|error| match error {
            dwellbench_engine::Error::FolderInUse(_) => Error::Input(format!(
                "{error}; if that is an engine, ask it with --target grpc://HOST:PORT"
            )),
            _ => Error::input(error),
        })?;
        server.warnings().into_iter().for_each(output::warn);
        // Nobody can send to it, so its producers stay as the folder has them.
        let server = server.with_producer_timeout(Span::UNLIMITED);
        let listener = TcpListener::bind("127.0.0.1:0").await.map_err(Error::inconclusive)?;
        let address = listener.local_addr().map_err(Error::inconclusive)?;
        tokio::spawn(server.serve(listener, std::future::pending()));
        address.to_string().parse().map_err(Error::inconclusive)
    }
}

/// Returns the namespace of that name, or else the only one.
pub fn choose(
    name: Option<&str>,
    mut all: Vec<pb::NamespaceDescription>,
) -> Result<pb::NamespaceDescription> {
    let place = match name {
        Some(name) => all.iter().position(|namespace| namespace.name == name),
        None => (all.len() == 1).then_some(0),
    };
    if let Some(place) = place {
        return Ok(all.swap_remove(place));
    }
    let names: Vec<_> = all.iter().map(|namespace| format!("{:?}", namespace.name)).collect();
    Err(Error::Input(match names.join(", ").as_str() {
        "" => "there is no namespace; a run leaves its own only with --keep".to_owned(),
        names => format!("give --namespace, with one of {names}"),
    }))
}

impl Stored {
    /// A row that is not listed may otherwise be taken for one that never came.
    pub fn warn_if_raw_expired(&self, (from, _): Arrivals) {
        if let Some(start) = self.raw_from.filter(|start| from < Some(*start)) {
            output::warn(format!("rows that arrived before {start} may have expired from raw"));
        }
    }
}
