//! How a process reaches a gRPC server: where, over TLS or not, and with which token.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::OnceLock;
use std::time::Duration;

use dwellbench_proto::transport;
use tonic::codegen::http::uri::Authority;
use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status};

use crate::Token;

/// They are the same for every connection that the process makes or takes.
static CREDENTIALS: OnceLock<Credentials> = OnceLock::new();

struct Credentials {
    token: Option<Token>,
    trusted: Option<Certificate>,
}

/// The settings allow no connection to a peer. The message names the flag to correct.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ChannelError(String);

/// Sets the process's token, and the certificates in PEM that it trusts. Only the first call counts.
pub fn install(token: Option<Token>, trusted: Option<String>) {
    CREDENTIALS.get_or_init(|| Credentials { token, trusted: trusted.map(Certificate::from_pem) });
}

/// The process's token, if it has one.
pub fn token() -> Option<Token> {
    CREDENTIALS.get()?.token.clone()
}

/// The certificates of `--tls-ca`, in PEM.
pub fn trusted() -> Option<&'static [u8]> {
    CREDENTIALS.get()?.trusted.as_ref().map(Certificate::get_ref)
}

pub fn is_loopback(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost")
        || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

/// A gRPC server, written `grpc://HOST:PORT`, `grpcs://HOST:PORT` for TLS, or `HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    authority: Authority,
    tls: bool,
}

impl FromStr for Peer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (scheme, authority) = text.split_once("://").unwrap_or(("grpc", text));
        let authority = authority.trim_end_matches('/').parse::<Authority>().ok();
        let is_whole = |authority: &Authority| {
            authority.port().is_some()
                && !authority.host().is_empty()
                && !authority.as_str().contains('@')
        };
        match (scheme, authority.filter(is_whole)) {
            ("grpc" | "grpcs", Some(authority)) => Ok(Self { authority, tls: scheme == "grpcs" }),
            _ => Err("write grpc://HOST:PORT, or grpcs://HOST:PORT for TLS"),
        }
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "grpc{}://{}", if self.tls { "s" } else { "" }, self.authority)
    }
}

impl Peer {
    /// `HOST:PORT`
    pub fn address(&self) -> &str {
        self.authority.as_str()
    }

    /// It connects at the first call, and again at the first after a cut.
    pub fn channel(&self, timeout: Duration) -> Result<Connection, ChannelError> {
        let scheme = if self.tls { "https" } else { "http" };
        // A connection that died in silence is noticed while half the timeout is left for another.
        let mut endpoint = Endpoint::from_shared(format!("{scheme}://{}", self.authority))
            .map_err(|cause| ChannelError(cause.to_string()))?
            .connect_timeout(timeout / 4)
            .http2_keep_alive_interval(timeout / 4)
            .keep_alive_timeout(timeout / 4);
        if self.tls {
            let trusted = CREDENTIALS.get().and_then(|credentials| credentials.trusted.clone());
            let trusted = trusted.ok_or_else(|| {
                ChannelError(format!("{self} needs --tls-ca, with the certificates to trust"))
            })?;
            let host = self.authority.host().trim_matches(['[', ']']);
            let tls = ClientTlsConfig::new().ca_certificate(trusted).domain_name(host);
            endpoint = endpoint
                .tls_config(tls)
                .map_err(|cause| ChannelError(format!("--tls-ca: {}", root_cause(&cause))))?;
        }
        let header = token().map(|token| {
            let mut header = MetadataValue::try_from(token.header()).expect("a token is ASCII");
            header.set_sensitive(true);
            header
        });
        Ok(InterceptedService::new(transport::client(endpoint).connect_lazy(), Bearer(header)))
    }

    /// Whether its address can only mean this machine.
    pub fn is_loopback(&self) -> bool {
        is_loopback(self.authority.host())
    }

    /// Returns the message for a server that never answered. `command` should have been serving.
    pub fn unreachable(&self, command: &str, cause: impl fmt::Display) -> String {
        let (at, how) = (&self.authority, if self.tls { "with" } else { "without" });
        format!("{cause}\nIs `dwellbench {command}` listening on {at}, {how} TLS?")
    }
}

/// Transport errors say little until their last cause.
pub fn root_cause<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> &'a (dyn std::error::Error + 'static) {
    error.source().map_or(error, root_cause)
}

/// What a generated client is made from.
pub type Connection = InterceptedService<Channel, Bearer>;

/// Presents the token with every call.
#[derive(Clone, Debug)]
pub struct Bearer(Option<MetadataValue<Ascii>>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}
