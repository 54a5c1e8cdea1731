//! One connection of HTTP/1.1, which runs in the task that uses it.

use std::fmt::Display;
use std::pin::pin;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use dwellbench_engine::client::root_cause;
use dwellbench_target::{Error, Result};
use futures::FutureExt;
use futures::future::BoxFuture;
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::file::lanes::Failure;
use crate::file::place::Place;
use crate::file::source::MAX_ANSWER_BYTES;
use crate::file::spec::{self, Headers, Side};
use crate::tls;

/// So much of a refusal's body is shown.
const EXCERPT_BYTES: usize = 300;

pub struct Client {
    place: Place,
    pub headers: HeaderMap,
}

pub struct Connection {
    requests: SendRequest<Full<Bytes>>,
    /// It ends when the connection does.
    running: Option<BoxFuture<'static, hyper::Result<()>>>,
}

impl Client {
    pub fn new(place: &Place, own: Option<&Headers>, side: &Side) -> Result<Self> {
        let mut headers = HeaderMap::new();
        headers.insert(header::HOST, place.authority.parse().map_err(Error::input)?);
        headers.insert(header::USER_AGENT, HeaderValue::from_static("dwellbench"));
        for (name, value) in own.into_iter().flatten() {
            let value = match value {
                spec::HeaderValue::Plain(text) => text.clone(),
                spec::HeaderValue::Secret(secret) => secret.reveal(side)?,
            };
            let (Ok(key), Ok(value)) = (name.parse::<HeaderName>(), value.parse()) else {
                return Err(Error::Input(format!(
                    "the header {name:?} has a character that HTTP forbids"
                )));
            };
            headers.insert(key, value);
        }
        Ok(Self { place: place.clone(), headers })
    }

    pub async fn connect(&self) -> Result<Connection, Failure> {
        let (host, port) = self.place.host_and_port([80, 443]);
        let stream = TcpStream::connect((host.as_str(), port)).await.map_err(|it| self.lost(it))?;
        stream.set_nodelay(true).map_err(|it| self.lost(it))?;
        if !self.place.tls {
            return self.shake_hands(stream).await;
        }
        let name = ServerName::try_from(host).map_err(|it| Failure::Refused(it.to_string()))?;
        let secured = TlsConnector::from(tls::CLIENT.clone()).connect(name, stream).await;
        self.shake_hands(secured.map_err(|it| self.lost(it))?).await
    }

    async fn shake_hands(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<Connection, Failure> {
        let (requests, running) =
            http1::handshake(TokioIo::new(stream)).await.map_err(|it| self.lost(it))?;
        Ok(Connection { requests, running: Some(running.boxed()) })
    }

    /// A server may close a connection between two requests, and then gets a new one.
    pub async fn exchange(
        &self,
        connection: &mut Connection,
        method: Method,
        path: Uri,
        body: Bytes,
    ) -> Result<Response<Bytes>, Failure> {
        let has_ended = |running: &mut BoxFuture<_>| running.now_or_never().is_some();
        if connection.running.as_mut().is_none_or(has_ended) {
            *connection = self.connect().await?;
        }
        let mut request = Request::new(Full::new(body));
        (*request.method_mut(), *request.uri_mut()) = (method, path);
        request.headers_mut().clone_from(&self.headers);
        let Connection { requests, running } = connection;
        let mut reply = pin!(async {
            requests.ready().await?;
            let (head, body) = requests.send_request(request).await?.into_parts();
            let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await?.to_bytes();
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(Response::from_parts(head, body))
        });
        let reply = tokio::select! {
            biased;
            reply = &mut reply => reply,
            _ = running.as_mut().expect("it was just made") => {
                *running = None;
                reply.await
            }
        };
        reply.map_err(|cause| self.lost(root_cause(&*cause)))
    }

    /// Returns the body of a success.
    pub fn outcome(&self, reply: Response<Bytes>) -> Result<Bytes, Failure> {
        let (status, (head, body)) = (reply.status(), reply.into_parts());
        if status.is_success() {
            return Ok(body);
        }
        let excerpt = String::from_utf8_lossy(&body[..body.len().min(EXCERPT_BYTES)]);
        let said: String = excerpt.split_whitespace().flat_map(|word| [" ", word]).collect();
        let colon = if said.is_empty() { "" } else { ":" };
        let cause = format!("{} answered {status}{colon}{said}", self.shown());
        let wait = head.headers.get(header::RETRY_AFTER).and_then(retry_after);
        Err(match status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Failure::Throttled(cause, wait)
            }
            StatusCode::NOT_IMPLEMENTED => Failure::Refused(cause),
            _ if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT => {
                Failure::Lost(cause)
            }
            _ => Failure::Refused(cause),
        })
    }

    /// The query is left out, since it may hold a key.
    fn shown(&self) -> &str {
        self.place.text.split('?').next().unwrap_or_default()
    }

    fn lost(&self, cause: impl Display) -> Failure {
        let cause = format!("{}: {cause}", self.shown());
        tls::refusal(&cause).map_or(Failure::Lost(cause), Failure::Refused)
    }
}

/// It is a number of seconds, or a date.
fn retry_after(value: &HeaderValue) -> Option<Duration> {
    let text = value.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    }
}
