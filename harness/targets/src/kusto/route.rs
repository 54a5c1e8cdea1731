//! Kusto in a target file: the user's own JSON goes into their table, and their KQL reads back.

use std::num::NonZeroUsize;
use std::time::Duration;

use bytes::Bytes;
use dwellbench_target::{Error, Result, SendLimits, TargetError, async_trait};
use serde_json::Value;

use super::client::{Client, Parameter};
use super::ingest::CONCURRENT_REQUESTS;
use crate::file::lanes::{Failure, Lanes, Layout, Server};
use crate::file::place::Place;
use crate::file::source::{Asked, Fetch};
use crate::file::spec::Send;
use crate::file::{Message, pattern};

const ROWS_PER_REQUEST: usize = 5000;
/// Streaming ingestion is made for a few requests a second to one table.
const SEND_LIMITS: SendLimits = SendLimits::new(Duration::from_millis(250), 1 << 16);

fn client(place: &Place, timeout: Duration) -> Result<Client> {
    Client::new(&place.text.parse().map_err(Error::Input)?, timeout)
}

pub struct Inlet {
    client: Client,
    table: String,
    mapping: Option<String>,
}

pub fn new(send: &Send, timeout: Duration) -> Result<Lanes<Inlet>> {
    let (table, mapping) = (send.table.clone().unwrap_or_default(), send.mapping.clone());
    let layout = Layout {
        connections: send.connections.map_or(CONCURRENT_REQUESTS, NonZeroUsize::get),
        per: None,
        together: send.rows_per_request.map_or(ROWS_PER_REQUEST, NonZeroUsize::get),
        limits: SEND_LIMITS,
    };
    Ok(Lanes::new(Inlet { client: client(&send.url, timeout)?, table, mapping }, layout))
}

impl Server for Inlet {
    /// The client keeps its own.
    type Connection = ();

    async fn connect(&self, _: Option<&Message<'_>>) -> Result<(), Failure> {
        Ok(())
    }

    async fn deliver(&self, (): &mut (), messages: &[Message<'_>]) -> Result<(), Failure> {
        let lines: Vec<_> = messages.iter().flat_map(|message| [message.json, b"\n"]).collect();
        Ok(self.client.ingest(&self.table, self.mapping.as_deref(), &lines.concat()).await?)
    }
}

pub struct Query {
    client: Client,
    text: String,
}

impl Query {
    /// A parameter of KQL has no dollar sign, and `now` alone is a function there.
    pub fn new(place: &Place, text: &str, timeout: Duration) -> Result<Self> {
        let parameter =
            |name: &str| Asked::NAMES.contains(&name).then(|| format!("dwellbench_{name}"));
        Ok(Self { client: client(place, timeout)?, text: pattern::filled(text, parameter) })
    }
}

#[async_trait]
impl Fetch for Query {
    async fn fetch(&self, asked: &Asked) -> Result<Bytes, TargetError> {
        let parameters = [
            ("dwellbench_now", Parameter::Time(asked.now)),
            ("dwellbench_run", Parameter::Text(asked.run.clone())),
            ("dwellbench_probe", Parameter::Text(asked.probe.clone())),
        ];
        let rows = self.client.query_with(&self.text, &parameters).await?;
        Ok(Value::from_iter(rows).to_string().into())
    }
}
