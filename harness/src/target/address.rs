//! What `--target` can name.

use std::fmt;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::str::FromStr;

use dwellbench_record::FaultKind;

use crate::connect::Peer;
use crate::kafka;
use crate::kusto;
use crate::scenario::Rate;

/// Where a target is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// An engine that the harness starts.
    Engine,
    /// The same, with this data folder.
    Durable(PathBuf),
    /// A server that the harness starts, which acks and discards.
    Null,
    /// The same, but it takes only so many rows in a second.
    Limited(NonZeroU64),
    /// An engine that is running.
    Grpc(Peer),
    /// A topic, and whoever reads it.
    Kafka(Box<kafka::Url>),
    /// A database of Azure Data Explorer or a Fabric Eventhouse.
    Kusto(Box<kusto::Url>),
}

impl Address {
    /// Whether the harness starts it, on this machine.
    pub fn is_child(&self) -> bool {
        matches!(self, Self::Engine | Self::Durable(_) | Self::Null | Self::Limited(_))
    }

    /// Whether it drops rows that are far older than any it was sent before, by whichever run.
    pub fn has_watermark(&self) -> bool {
        matches!(self, Self::Kafka(url) if url.has_watermark())
    }

    /// Only processes that the harness starts are ever harmed.
    pub fn can_suffer(&self, fault: FaultKind) -> bool {
        match (self, fault) {
            (Self::Kafka(url), _) => url.can_suffer(fault),
            (Self::Engine | Self::Durable(_), FaultKind::Kill | FaultKind::Cut) => true,
            (Self::Engine | Self::Durable(_), FaultKind::Freeze) => cfg!(unix),
            _ => false,
        }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(rate) = text.strip_prefix("null:") {
            let rate = rate.parse().ok().and_then(Rate::per_second);
            let whole = rate.and_then(|rate| rate.round().to_string().parse().ok());
            return whole.map(Self::Limited).ok_or("write null:RATE, like null:250k".into());
        }
        if text.starts_with("kafka:") {
            return text.parse().map(Box::new).map(Self::Kafka);
        }
        if text.starts_with("kusto") && text.contains("://") {
            return text.parse().map(Box::new).map(Self::Kusto);
        }
        match text {
            "engine" => Ok(Self::Engine),
            "null" => Ok(Self::Null),
            _ => text.parse().map(Self::Grpc).or(Err(
                "write grpc://HOST:PORT, kafka://HOST:PORT, kusto://HOST/DATABASE, engine or null"
                    .into(),
            )),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Engine | Self::Durable(_) => f.write_str("engine"),
            Self::Null => f.write_str("null"),
            Self::Limited(rate) => write!(f, "null:{rate}"),
            Self::Grpc(peer) => peer.fmt(f),
            Self::Kafka(url) => url.fmt(f),
            Self::Kusto(url) => url.fmt(f),
        }
    }
}
