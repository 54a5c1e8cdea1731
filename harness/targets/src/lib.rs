//! The targets that come with dwellbench, one folder for each system. Its items serve the
//! `dwellbench` command alone; a target of your own needs only `dwellbench-target`.

#![doc(hidden)]
#![allow(missing_docs, reason = "nothing here is a public interface")]

mod acks;
mod child;
mod file;
pub mod grpc;
mod http;
#[cfg(feature = "kafka")]
pub mod kafka;
mod kusto;
mod mqtt;
mod postgres;
mod results;
mod tls;

use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use dwellbench_target::{Connector, Scheme};

pub use child::{ChildServer, READY, TOKEN_VARIABLE};
pub use file::{STARTERS, starter};

pub const NO_KAFKA: &str =
    "this dwellbench was built without Kafka; build it with `--features kafka`";

/// A query is one call for each partition, and a node takes 1,024 calls at once.
pub const MAX_PARTITIONS: usize = 256;

/// A new target adds its line here.
const BUILT_IN: &[Scheme] = &[
    Scheme::new::<grpc::Child>(&["engine", "null"]),
    Scheme::new::<grpc::Running>(&["grpc://HOST:PORT", "grpcs://HOST:PORT"]),
    #[cfg(feature = "kafka")]
    Scheme::new::<kafka::Url>(&["kafka://HOST:PORT"]),
    Scheme::new::<kusto::Url>(&["kusto://HOST/DATABASE", "kusto+http://HOST:PORT/DATABASE"]),
];

static ADDED: OnceLock<Vec<Scheme>> = OnceLock::new();

/// Makes further schemes known to the whole process. They come before the built-in ones.
pub fn add_schemes(schemes: &[Scheme]) {
    ADDED.get_or_init(|| schemes.to_vec());
}

/// What `--target` names.
#[derive(Clone, Debug)]
pub struct Address(Arc<dyn Connector>);

impl Address {
    pub fn new(connector: impl Connector + 'static) -> Self {
        Self(Arc::new(connector))
    }

    /// Reads a URL, or the target file that is named. What comes from elsewhere than the command
    /// line is only parsed, so that it can name no file.
    pub fn from_argument(text: &str) -> Result<Self, String> {
        let path = Path::new(text);
        let is_toml = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
        if is_toml && !text.contains("://") {
            return file::TargetFile::read(path).map(Self::new);
        }
        text.parse()
    }

    /// Says whether it is an engine that the command starts.
    pub fn is_own_engine(&self) -> bool {
        self.to_string() == "engine"
    }

    /// Says whether the command starts an engine or its nodes, whose state takes this machine's memory.
    pub fn starts_engine(&self) -> bool {
        self.is_child() && !self.to_string().starts_with("null")
    }
}

impl Deref for Address {
    type Target = dyn Connector;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let schemes = || ADDED.get().into_iter().flatten().chain(BUILT_IN);
        let fits = |form: &&str| form.split(':').next() == text.split(':').next();
        match schemes().find(|scheme| scheme.forms.iter().any(fits)) {
            Some(scheme) => (scheme.parse)(text).map(Self),
            None if text.starts_with("kafka:") => Err(NO_KAFKA.to_owned()),
            None if text == file::Joined::URL => Ok(Self::new(file::Joined)),
            // `HOST:PORT` alone means gRPC.
            None => text.parse::<grpc::Running>().map(Self::new).map_err(|_| {
                let forms: Vec<_> = schemes().flat_map(|scheme| scheme.forms).copied().collect();
                format!("write one of {}, or FILE.toml for HTTP, MQTT and PostgreSQL; `dwellbench init --target http` writes such a file", forms.join(", "))
            }),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}
