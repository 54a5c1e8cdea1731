//! The keys of a target file.

use std::collections::BTreeMap;
use std::env;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use dwellbench_proto::Span;
use dwellbench_target::{Error, Layer, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::place::Place;
use super::time_unit::TimeUnit;

/// Rises only when a key changes its meaning or goes away.
pub const FORMAT: u32 = 1;
/// Whoever can reach an agent could otherwise have it send any of its variables to any server.
const AGENT_VARIABLES: &str = "DWELLBENCH_TARGET_";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub format: Option<u32>,
    #[serde(default)]
    pub notes: Vec<String>,
    pub send: Send,
    #[serde(default)]
    pub read: Reads,
    #[serde(default)]
    pub visible: Visible,
    #[serde(default)]
    pub liberties: Liberties,
    #[serde(default)]
    pub processes: Processes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Send {
    pub url: Place,
    pub message: Option<Map<String, Value>>,
    #[serde(default)]
    pub time: TimeUnit,
    #[serde(default)]
    pub statuses: BTreeMap<String, Value>,
    pub pad_to: Option<usize>,
    pub device_suffix: Option<String>,
    pub connections: Option<NonZeroUsize>,
    pub rows_per_request: Option<NonZeroUsize>,
    pub array: Option<bool>,
    pub gzip: Option<bool>,
    pub headers: Option<Headers>,
    pub topic: Option<String>,
    pub partitions: Option<NonZeroUsize>,
    pub qos: Option<u8>,
    pub connection_per: Option<ConnectionPer>,
    pub preset: Option<Preset>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub table: Option<String>,
    pub mapping: Option<String>,
}

pub type Headers = BTreeMap<String, HeaderValue>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "write a text, or { env = \"NAME\", prefix = \"Bearer \" }")]
pub enum HeaderValue {
    Plain(String),
    Secret(Secret),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the name of an environment variable: { env = \"NAME\" }")]
pub struct Secret {
    env: String,
    #[serde(default)]
    prefix: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConnectionPer {
    Device,
    Gateway,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    IotHub,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reads {
    pub current: Option<Read>,
    pub kept: Option<Read>,
    pub changes: Option<Read>,
    pub rollup: Option<Read>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub url: Option<Place>,
    pub topic: Option<String>,
    pub query: Option<String>,
    pub command: Option<Command>,
    pub headers: Option<Headers>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub rows: Option<String>,
    #[serde(default)]
    pub columns: BTreeMap<String, String>,
    pub time: Option<TimeUnit>,
    pub statuses: Option<BTreeMap<String, Value>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "write a command line, or a list of its words")]
pub enum Command {
    Line(String),
    Words(Vec<String>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Visible {
    pub group: Option<String>,
    pub probe: Option<bool>,
    pub every: Option<Span>,
    pub settle: Option<Span>,
    url: Option<Place>,
    topic: Option<String>,
    query: Option<String>,
    command: Option<Command>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Liberties {
    pub watermark: Option<Span>,
    pub waits_for_watermark: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Processes {
    pub names: Vec<String>,
    pub pids: Vec<u32>,
    pub pid_files: Vec<PathBuf>,
}

impl Spec {
    /// An agent only sends, and follows the offsets of a group.
    pub fn for_agents(&self) -> Self {
        let visible = Visible { group: self.visible.group.clone(), ..Visible::default() };
        Self { read: Reads::default(), visible, processes: Processes::default(), ..self.clone() }
    }
}

impl Reads {
    /// Returns each read with its key and its layer. A probe shows soonest in the first.
    pub fn all(&self) -> impl Iterator<Item = (&'static str, Layer, &Read)> {
        [
            ("read.current", Layer::Current, &self.current),
            ("read.kept", Layer::Dedup, &self.kept),
            ("read.changes", Layer::Changes, &self.changes),
            ("read.rollup", Layer::Rollup, &self.rollup),
        ]
        .into_iter()
        .filter_map(|(key, layer, read)| Some((key, layer, read.as_ref()?)))
    }
}

impl Visible {
    /// Returns the read that it names for the probes, if any.
    pub fn read(&self) -> Option<Read> {
        let Self { url, topic, query, command, .. } = self.clone();
        let is_named = url.is_some() || topic.is_some() || query.is_some() || command.is_some();
        is_named.then(|| Read { url, topic, query, command, ..Read::default() })
    }
}

impl Send {
    /// A topic may also be the path of the URL.
    pub fn topic(&self) -> Option<&str> {
        self.topic.as_deref().or(self.url.path())
    }
}

/// Where a target file is carried out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Side {
    /// Where dwellbench was called. The path is the folder of the file.
    Caller(PathBuf),
    Agent,
}

impl Secret {
    pub fn reveal(&self, side: &Side) -> Result<String> {
        let Self { env: name, prefix } = self;
        if *side == Side::Agent && !name.starts_with(AGENT_VARIABLES) {
            return Err(Error::Input(format!(
                "an agent reads only variables whose names begin with {AGENT_VARIABLES}, and the \
                 target file names {name}"
            )));
        }
        let secret = env::var(name).ok().filter(|secret| !secret.trim().is_empty());
        let unset = || Error::Input(format!("the target file needs the variable {name}; set it"));
        Ok(format!("{prefix}{}", secret.ok_or_else(unset)?.trim()))
    }
}
