//! HTTP as a way into a pipeline, and as a way out.

mod client;

use std::io::Write;
use std::num::NonZeroUsize;

use bytes::Bytes;
use dwellbench_target::{Error, Result, SendLimits, TargetError, async_trait};
use flate2::{Compression, write::GzEncoder};
use hyper::header::{self, HeaderValue};
use hyper::{Method, StatusCode, Uri};
use percent_encoding::utf8_percent_encode;

use crate::file::Message;
use crate::file::lanes::{Failure, Lanes, Layout, Server};
use crate::file::pattern::{self, IN_URL};
use crate::file::place::Place;
use crate::file::source::{Asked, Fetch};
use crate::file::spec::{Headers, Send, Side};
use client::{Client, Connection};

const CONNECTIONS: usize = 4;

pub struct Inlet {
    client: Client,
    path: String,
    /// Unless the path names the device.
    fixed_path: Option<Uri>,
    framing: Framing,
    gzip: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Framing {
    Bare,
    Lines,
    Array,
}

pub fn route(send: &Send, side: &Side) -> Result<Lanes<Inlet>> {
    let together = send.rows_per_request.map_or(1, NonZeroUsize::get);
    let (framing, media_type) = match (send.array, together) {
        (Some(true), _) => (Framing::Array, "application/json"),
        (_, 1) => (Framing::Bare, "application/json"),
        _ => (Framing::Lines, "application/x-ndjson"),
    };
    let (mut client, gzip) =
        (Client::new(&send.url, send.headers.as_ref(), side)?, send.gzip == Some(true));
    client.headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(media_type));
    if gzip {
        client.headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
    let path = send.url.rest.clone();
    let as_written = uri(&path).map_err(|failure| Error::input(TargetError::from(failure)))?;
    let fixed_path = (!pattern::has(&path, "device_id")).then_some(as_written);
    let connections = send.connections.map_or(CONNECTIONS, NonZeroUsize::get);
    let layout = Layout { connections, per: None, together, limits: SendLimits::default() };
    Ok(Lanes::new(Inlet { client, path, fixed_path, framing, gzip }, layout))
}

/// Fills in the device's id.
pub fn addressed(url: &str, message: &Message<'_>) -> String {
    let id = || utf8_percent_encode(message.device, IN_URL).to_string();
    pattern::filled(url, |name| (name == "device_id").then(id))
}

fn uri(path: &str) -> Result<Uri, Failure> {
    let path = format!("/{}", path.strip_prefix('/').unwrap_or(path)).replace(' ', "%20");
    path.parse().map_err(|cause| Failure::Refused(format!("the URL cannot be requested: {cause}")))
}

impl Inlet {
    fn body(&self, messages: &[Message<'_>]) -> Bytes {
        let all = || messages.iter().map(|message| message.json).collect::<Vec<_>>();
        let body: Bytes = match self.framing {
            Framing::Bare => messages[0].json.to_vec().into(),
            Framing::Lines => [&all().join(&b'\n'), &b"\n"[..]].concat().into(),
            Framing::Array => [b"[", &all().join(&b',')[..], b"]"].concat().into(),
        };
        if !self.gzip {
            return body;
        }
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed
            .write_all(&body)
            .and_then(|()| packed.finish())
            .expect("memory takes any bytes")
            .into()
    }
}

impl Server for Inlet {
    type Connection = Connection;

    async fn connect(&self, _: Option<&Message<'_>>) -> Result<Connection, Failure> {
        self.client.connect().await
    }

    async fn deliver(
        &self,
        connection: &mut Connection,
        messages: &[Message<'_>],
    ) -> Result<(), Failure> {
        let path = match &self.fixed_path {
            Some(path) => path.clone(),
            None => uri(&addressed(&self.path, &messages[0]))?,
        };
        let reply =
            self.client.exchange(connection, Method::POST, path, self.body(messages)).await?;
        // To turn a malformed row away is one way to clean.
        let is_invalid =
            [StatusCode::BAD_REQUEST, StatusCode::UNPROCESSABLE_ENTITY].contains(&reply.status());
        if is_invalid && messages.iter().all(|message| message.is_malformed) {
            return Ok(());
        }
        self.client.outcome(reply).map(drop)
    }
}

/// A URL that answers GET with rows.
pub struct Page {
    client: Client,
    path: String,
}

impl Page {
    pub fn new(place: &Place, headers: Option<&Headers>, side: &Side) -> Result<Self> {
        Ok(Self { client: Client::new(place, headers, side)?, path: place.rest.clone() })
    }
}

#[async_trait]
impl Fetch for Page {
    async fn fetch(&self, asked: &Asked) -> Result<Bytes, TargetError> {
        let value =
            |name: &str| Some(utf8_percent_encode(&asked.text_of(name)?, IN_URL).to_string());
        let (path, mut connection) =
            (uri(&pattern::filled(&self.path, value))?, self.client.connect().await?);
        let reply = self.client.exchange(&mut connection, Method::GET, path, Bytes::new()).await?;
        Ok(self.client.outcome(reply)?)
    }
}
