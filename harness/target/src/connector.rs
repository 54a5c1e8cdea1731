//! The way from a `--target` URL to an open [`Target`].

use std::fmt::{Debug, Display};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::{Batch, Carried, FleetTime, Pipeline};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, FaultKind, Result, Target, async_trait};

/// Returns a name that no other run has.
pub fn unique_name(prefix: &str) -> String {
    format!("{prefix}-{:016x}", RandomState::new().hash_one(()))
}

/// A parsed URL. It is shown and stored as it displays itself, so it must hold no secret.
#[async_trait]
pub trait Connector: Display + Debug + Send + Sync {
    /// Opens an empty place each time: a namespace, tables or devices under a [`unique_name`].
    async fn open(&self, request: &Request) -> Result<Opened>;

    /// Refuses, before any work, a run that could not end well.
    fn admit(&self, request: &Request) -> Result<()> {
        if request.keep { Err(Error::nothing_to_keep()) } else { Ok(()) }
    }

    /// Connects an agent to a target that is open. It creates nothing.
    fn join(&self, _ticket: &Ticket, _timeout: Duration) -> Result<Arc<dyn Target>> {
        Err(Error::input("--agents cannot share this target"))
    }

    /// Does what [`join`](Self::join) does, for a connector that must wait for a server to do it.
    async fn join_async(&self, ticket: &Ticket, timeout: Duration) -> Result<Arc<dyn Target>> {
        self.join(ticket, timeout)
    }

    /// Says whether its [`Host`] can inject this fault.
    fn supports_fault(&self, _fault: FaultKind) -> bool {
        false
    }

    /// Says whether the pipeline is a process that `open` starts on this machine.
    fn is_child(&self) -> bool {
        false
    }

    /// Says whether it drops rows that are far older than any that an earlier run has sent.
    fn has_watermark(&self) -> bool {
        false
    }

    /// Says what its messages carry of a row. The answers are judged by no more than that.
    fn carried(&self) -> Carried {
        Carried::default()
    }

    /// Shows what it would send for these rows, without connecting.
    fn preview(&self, _request: &Request, _rows: &Batch) -> Result<String> {
        Err(Error::input("--preview shows the messages of a target file; add --target FILE.toml"))
    }
}

/// Links the scheme of a URL to its [`Connector`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Scheme {
    /// The forms that a user can write, such as `kafka://HOST:PORT`. Each begins with a scheme.
    pub forms: &'static [&'static str],
    /// Reads a whole URL, or says how to write it.
    pub parse: fn(&str) -> Result<Arc<dyn Connector>, String>,
}

impl Scheme {
    /// URLs with the scheme of one of these forms are parsed as a `C`.
    pub const fn new<C>(forms: &'static [&'static str]) -> Self
    where
        C: Connector + FromStr<Err = String> + 'static,
    {
        Self { forms, parse: |text| Ok(Arc::new(text.parse::<C>()?)) }
    }
}

/// What a run asks of the place that it opens.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The name of the scenario. It is empty for a file.
    pub scenario: String,
    /// The rules that the answers will be judged by.
    pub pipeline: Pipeline,
    /// How long the target may leave a request unanswered.
    pub timeout: Duration,
    /// Without a number of shards, the target chooses.
    pub shards: Option<u32>,
    /// The faults that the run will inject, in order.
    pub faults: Vec<FaultKind>,
    /// Whether the run will derive views again from raw.
    pub replays: bool,
    /// Whether the run will leave its rows there, as `--keep` asks.
    pub keep: bool,
    /// When the fleet begins and ends.
    pub period: Range<FleetTime>,
    /// Whether the answers will be asked for between parts of the load, and not only at its end.
    pub is_in_parts: bool,
    /// The statuses that the fleet's readings have.
    pub statuses: Vec<String>,
    /// So many devices with consecutive numbers share a gateway.
    pub gateway_size: u32,
    /// Tells the user what is going on.
    pub report: fn(&str),
}

impl Request {
    /// Asks for nothing but these rules.
    pub fn new(pipeline: Pipeline, timeout: Duration) -> Self {
        Self {
            scenario: String::new(),
            pipeline,
            timeout,
            shards: None,
            faults: Vec::new(),
            replays: false,
            keep: false,
            period: FleetTime(0)..FleetTime(0),
            is_in_parts: false,
            statuses: Vec::new(),
            gateway_size: 1,
            report: |_| {},
        }
    }

    /// Returns a name for a namespace that no other run has, and that tells whose it is.
    pub fn namespace(&self) -> String {
        let is_plain = |c: &char| c.is_alphanumeric() || matches!(c, '-' | '_');
        let name: String = self.scenario.chars().filter(is_plain).take(40).collect();
        unique_name(&format!("run-{}", if name.is_empty() { "play" } else { &name }))
    }
}

/// An open target, and the processes that were started for it.
#[non_exhaustive]
pub struct Opened {
    /// It takes the rows.
    pub target: Arc<dyn Target>,
    /// It is stopped after the target is closed.
    pub host: Option<Box<dyn Host>>,
}

impl Opened {
    /// Wraps a target for which nothing was started.
    pub fn new(target: impl Target + 'static) -> Self {
        Self { target: Arc::new(target), host: None }
    }

    /// Adds what was started.
    #[must_use]
    pub fn on(self, host: impl Host + 'static) -> Self {
        Self { host: Some(Box::new(host)), ..self }
    }
}

/// The processes that a connector has started. Faults are only ever injected into these.
#[async_trait]
pub trait Host: Send + Sync {
    /// Injects a fault that the [`Request`] named.
    async fn inject_fault(&mut self, fault: FaultKind) -> io::Result<()>;

    /// Undoes that fault.
    async fn undo_fault(&mut self, fault: FaultKind) -> io::Result<()>;

    /// Ends the processes, and returns a warning for each thing that went wrong.
    async fn stop(self: Box<Self>) -> Vec<String>;
}

/// Names an open target for an agent. It holds no secret, since the agent has its own credentials.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ticket {
    /// The agent parses it, and asks that connector to [`join`](Connector::join).
    pub url: String,
    details: serde_json::Value,
}

impl Ticket {
    /// `details` are whatever else the connector needs.
    pub fn new(url: &impl Display, details: &impl Serialize) -> Self {
        Self { url: url.to_string(), details: serde_json::json!(details) }
    }

    /// Reads the details back.
    pub fn details<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.details).map_err(Error::unavailable)
    }
}
