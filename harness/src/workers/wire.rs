//! What passes between a coordinator and an agent: messages of JSON, cut into parts for gRPC.
//!
//! The coordinator says [`HELLO`], and the agent [`WELCOME`]. Then each job is a message of its own
//! kind, answered by any number of [`STATUS`] and one [`FINISHED`].

use std::time::Duration;

use dwellbench_proto::pb;
use dwellbench_record::Usage;
use dwellbench_target::TargetError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, timeout_at};
use tonic::Streaming;

use crate::error::{Error, Result};
use crate::output::format;
use crate::runtime;
use crate::workers::load::Reached;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// It carries the longest silence.
pub const HELLO: &str = "hello";
/// It carries the agent's machine.
pub const WELCOME: &str = "welcome";
/// Winds up the load that is being sent.
pub const STOP: &str = "stop";
pub const STATUS: &str = "status";
pub const FINISHED: &str = "finished";

/// How often a coordinator that has nothing to say shows that it is there.
pub const HEARTBEAT: Duration = Duration::from_millis(250);
/// How often an agent says how far its job is.
pub const STATUS_EVERY: Duration = Duration::from_millis(100);
/// How long opening a session may take.
pub const HANDSHAKE: Duration = Duration::from_secs(10);
/// Room for some ten million changes and messages of the feed.
const MAX_MESSAGE_BYTES: usize = 1 << 30;
/// Well within what gRPC takes by default.
const PART_BYTES: usize = 1 << 20;

/// After so long without a word, either end takes the other for gone.
pub fn longest_silence(timeout: Duration) -> Duration {
    timeout.clamp(Duration::from_secs(2), Duration::from_secs(30))
}

/// How far a job has come.
#[derive(Serialize, Deserialize)]
pub struct Status {
    pub devices: u64,
    pub reached: Option<Reached>,
}

#[derive(Serialize, Deserialize)]
pub struct Finished<Done> {
    pub done: Result<Done>,
    /// The processor time is that of this job.
    pub usage: Usage,
}

pub struct Message {
    pub kind: String,
    json: Vec<u8>,
}

impl Message {
    pub fn write(kind: &str, content: &impl Serialize) -> Result<Self> {
        let json = serde_json::to_vec(content).map_err(Error::inconclusive)?;
        check_size(json.len())?;
        Ok(Self { kind: kind.to_owned(), json })
    }

    /// A long one takes seconds, in which the connection must be served.
    pub async fn read<T: DeserializeOwned + Send + 'static>(self) -> Result<T> {
        let read = runtime::blocking(move |_| serde_json::from_slice(&self.json));
        read.await?.map_err(|cause| {
            Error::Inconclusive(format!(
                "a message cannot be read ({cause}); are both ends the same build of dwellbench?"
            ))
        })
    }
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_MESSAGE_BYTES {
        let most = format::bytes(MAX_MESSAGE_BYTES as u64);
        return Err(Error::Input(format!("a job or its result is over {most}; add agents")));
    }
    Ok(())
}

/// Its stream ends when it is dropped.
pub struct Outbox(UnboundedSender<pb::AgentMessage>);

impl Outbox {
    pub fn open() -> (Self, UnboundedReceiver<pb::AgentMessage>) {
        let (sender, queued) = unbounded_channel();
        (Self(sender), queued)
    }

    /// If the other end has gone, the inbox will say so.
    pub fn send(&self, Message { kind, json }: Message) {
        let mut parts = json.chunks(PART_BYTES).peekable();
        while let Some(part) = parts.next() {
            let (version, kind, json) = (VERSION.to_owned(), kind.clone(), part.to_vec().into());
            let continues = parts.peek().is_some();
            self.0.send(pb::AgentMessage { version, kind, json, continues }).ok();
        }
    }
}

pub struct Inbox {
    messages: Streaming<pb::AgentMessage>,
    /// Of the message that is coming in.
    json: Vec<u8>,
    /// Of the dwellbench at the other end, once it has written.
    pub version: String,
    /// Without it, only the connection's end tells that the other end has gone.
    pub longest_silence: Option<Duration>,
    heard: Instant,
}

impl Inbox {
    pub fn new(messages: Streaming<pb::AgentMessage>) -> Self {
        let (json, version) = (Vec::new(), String::new());
        Self { messages, json, version, longest_silence: None, heard: Instant::now() }
    }

    /// Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Message> {
        loop {
            let pb::AgentMessage { version, kind, json, continues } = self.message().await?;
            if kind.is_empty() {
                continue;
            }
            check_size(self.json.len() + json.len())?;
            self.json.extend_from_slice(&json);
            self.version = version;
            if !continues {
                return Ok(Message { kind, json: std::mem::take(&mut self.json) });
            }
        }
    }

    async fn message(&mut self) -> Result<pb::AgentMessage> {
        let next = self.messages.message();
        let next = match self.longest_silence {
            None => next.await,
            Some(silence) => timeout_at(self.heard + silence, next).await.map_err(|_| {
                Error::Inconclusive(format!("it was silent for {}", format::wall(silence)))
            })?,
        };
        self.heard = Instant::now();
        let message = next.map_err(|status| Error::inconclusive(TargetError::from(status)))?;
        message.ok_or_else(|| Error::inconclusive("it ended the session"))
    }
}

/// For `#[serde(with)]`: a target's rows within a job, as the base64 of their protobuf.
pub mod packed {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    pub fn serialize<S: Serializer>(
        rows: &[impl prost::Message],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        for row in rows {
            row.encode_length_delimited(&mut bytes).map_err(ser::Error::custom)?;
        }
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, Row: prost::Message + Default>(
        deserializer: D,
    ) -> Result<Vec<Row>, D::Error> {
        let text = String::deserialize(deserializer)?;
        let bytes = BASE64_STANDARD.decode(text).map_err(de::Error::custom)?;
        let (mut rest, mut rows) = (&bytes[..], Vec::new());
        while !rest.is_empty() {
            rows.push(Row::decode_length_delimited(&mut rest).map_err(de::Error::custom)?);
        }
        Ok(rows)
    }
}
