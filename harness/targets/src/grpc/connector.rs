//! The addresses `grpc://HOST:PORT`, `engine` and `null`.

use std::fmt;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_engine::client::Peer;
use dwellbench_proto::Pipeline;
use dwellbench_target::{Connector, EngineNamespace, Error, FaultKind, Opened, Request, Result};
use dwellbench_target::{Target, Ticket, async_trait, parse_rate};
use tempfile::TempDir;

use super::GrpcTarget;
use super::host::EngineHost;

/// A server that is running.
#[derive(Debug)]
pub struct Running(pub Peer);

/// A server that the run starts.
#[derive(Debug)]
pub enum Child {
    /// An engine, which may have a data folder.
    Engine(Option<PathBuf>),
    /// It acks and discards, and may take only so many rows in a second.
    Null(Option<NonZeroU64>),
}

#[async_trait]
impl Connector for Running {
    async fn open(&self, request: &Request) -> Result<Opened> {
        GrpcTarget::create(&self.0, request).await.map(Opened::new)
    }

    fn admit(&self, _: &Request) -> Result<()> {
        Ok(())
    }

    fn join(&self, ticket: &Ticket, timeout: Duration) -> Result<Arc<dyn Target>> {
        let (name, pipeline): (String, Pipeline) = ticket.details()?;
        Ok(Arc::new(GrpcTarget::new(EngineNamespace::new(&self.0, &name, timeout)?, pipeline)))
    }
}

#[async_trait]
impl Connector for Child {
    async fn open(&self, request: &Request) -> Result<Opened> {
        let (mut arguments, mut scratch) = (vec!["engine".to_owned()], None);
        match self {
            Self::Engine(folder) => {
                // An engine that is to be killed needs a folder to recover from.
                if folder.is_none() && request.faults.contains(&FaultKind::Kill) {
                    scratch = Some(TempDir::new().map_err(Error::unavailable)?);
                }
                if let Some(folder) = folder.as_deref().or(scratch.as_ref().map(TempDir::path)) {
                    let folder = folder.to_str().ok_or(Error::input("--data-dir must be UTF-8"))?;
                    arguments.push(format!("--data-dir={folder}"));
                }
            }
            Self::Null(limit) => {
                arguments.push("--discard".to_owned());
                arguments.extend(limit.map(|rate| format!("--limit={rate}")));
            }
        }
        let host = EngineHost::start(&arguments, !request.faults.is_empty(), scratch).await;
        let host =
            host.map_err(|cause| Error::Unavailable(format!("cannot start the engine: {cause}")))?;
        let mut target = GrpcTarget::create(host.peer(), request).await?;
        target.ends_with_run = !matches!(self, Self::Engine(Some(_)));
        if matches!(self, Self::Null(_)) {
            // No row is held back there, and no layer is answered.
            (target.pipeline, target.layers) = (target.pipeline.at_once(), Vec::new());
        }
        Ok(Opened::new(target).on(host))
    }

    fn admit(&self, request: &Request) -> Result<()> {
        let is_lost = request.keep && !matches!(self, Self::Engine(Some(_)));
        if is_lost { Err(Error::nothing_to_keep()) } else { Ok(()) }
    }

    fn supports_fault(&self, fault: FaultKind) -> bool {
        let is_possible = matches!(fault, FaultKind::Kill | FaultKind::Cut)
            || fault == FaultKind::Freeze && cfg!(unix);
        is_possible && matches!(self, Self::Engine(_))
    }

    fn is_child(&self) -> bool {
        true
    }
}

impl FromStr for Running {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(str::to_owned)
    }
}

impl FromStr for Child {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let whole = |rate: &str| parse_rate(rate)?.round().to_string().parse().ok();
        match (text, text.strip_prefix("null:").and_then(whole)) {
            ("engine", _) => Ok(Self::Engine(None)),
            ("null", limit) | (_, limit @ Some(_)) => Ok(Self::Null(limit)),
            _ => Err("write engine, null, or null:RATE like null:250k".to_owned()),
        }
    }
}

impl fmt::Display for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Engine(_) => f.write_str("engine"),
            Self::Null(None) => f.write_str("null"),
            Self::Null(Some(rate)) => write!(f, "null:{rate}"),
        }
    }
}
