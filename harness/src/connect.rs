//! How the harness reaches a gRPC server: where, over TLS or not, and with which token.

use std::fs::{self, File};
use std::io::Read;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fmt, io};

use dwellbench_engine::Token;
use dwellbench_proto::transport;
use encoding_rs_io::DecodeReaderBytes;
use tonic::codegen::http::uri::Authority;
use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status};

use crate::error::{Error, Result};

pub const TOKEN_VARIABLE: &str = "DWELLBENCH_TOKEN";
/// Headers much longer than this are refused by HTTP/2 servers.
const MAX_TOKEN_BYTES: usize = 8192;

/// They are the same for every connection that the process makes or takes.
static CREDENTIALS: OnceLock<Credentials> = OnceLock::new();

/// A secret is never an argument, since other users can list those.
#[derive(Debug, clap::Args)]
pub struct CredentialArgs {
    #[arg(help = "The token that servers ask for and clients send [default: in DWELLBENCH_TOKEN]")]
    #[arg(long, value_name = "FILE", global = true, help_heading = "Access")]
    token_file: Option<PathBuf>,
    /// The certificates, in PEM, to trust for grpcs:// and kusto:// addresses
    #[arg(long, value_name = "FILE", global = true, help_heading = "Access")]
    tls_ca: Option<PathBuf>,
}

#[derive(Debug)]
struct Credentials {
    token: Option<Token>,
    trusted: Option<Certificate>,
}

impl CredentialArgs {
    /// Reads them for the whole process.
    pub fn install(&self) -> Result<()> {
        let trusted = self.tls_ca.as_deref().map(|path| read_pem(path, "CERTIFICATE"));
        let trusted = trusted.transpose()?.map(Certificate::from_pem);
        let credentials = Credentials { token: self.token()?, trusted };
        CREDENTIALS.get_or_init(|| credentials);
        Ok(())
    }

    fn token(&self) -> Result<Option<Token>> {
        let (secret, source) = match (&self.token_file, env::var_os(TOKEN_VARIABLE)) {
            (Some(path), _) => {
                // UTF-16 takes two bytes for each of the token's.
                let most = 4 * MAX_TOKEN_BYTES as u64;
                let text = File::open(path)
                    .and_then(|file| io::read_to_string(DecodeReaderBytes::new(file.take(most))))
                    .map_err(|cause| Error::file("read", path, cause))?;
                (text, path.display().to_string())
            }
            (None, Some(secret)) if !secret.is_empty() => {
                (secret.to_string_lossy().into_owned(), TOKEN_VARIABLE.to_owned())
            }
            (None, _) => return Ok(None),
        };
        let secret = secret.trim_start_matches('\u{feff}').trim();
        Token::new(secret).filter(|_| secret.len() <= MAX_TOKEN_BYTES).map(Some).ok_or_else(|| {
            Error::Input(format!(
                "{source} must hold a token: one word of at most {MAX_TOKEN_BYTES} printable ASCII \
                 characters, such as `openssl rand -hex 32` prints"
            ))
        })
    }
}

/// The text of a PEM file that has a section whose label ends in `label`.
pub fn read_pem(path: &Path, label: &str) -> Result<String> {
    let text = fs::read(path).map_err(|cause| Error::file("read", path, cause))?;
    let text = io::read_to_string(DecodeReaderBytes::new(&text[..])).unwrap_or_default();
    if text.contains(&format!("{label}-----")) {
        return Ok(text.trim_start_matches('\u{feff}').to_owned());
    }
    Err(Error::file("read", path, format_args!("it has no {label} in PEM form")))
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
    pub fn channel(&self, patience: Duration) -> Result<Connection> {
        let scheme = if self.tls { "https" } else { "http" };
        // A connection that died in silence is noticed with half the patience left for another.
        let mut endpoint = Endpoint::from_shared(format!("{scheme}://{}", self.authority))
            .map_err(Error::input)?
            .connect_timeout(patience / 4)
            .http2_keep_alive_interval(patience / 4)
            .keep_alive_timeout(patience / 4);
        if self.tls {
            let trusted = CREDENTIALS.get().and_then(|credentials| credentials.trusted.clone());
            let trusted = trusted.ok_or_else(|| {
                Error::Input(format!("{self} needs --tls-ca, with the certificates to trust"))
            })?;
            let host = self.authority.host().trim_matches(['[', ']']);
            let tls = ClientTlsConfig::new().ca_certificate(trusted).domain_name(host);
            endpoint = endpoint
                .tls_config(tls)
                .map_err(|cause| Error::Input(format!("--tls-ca: {}", root_cause(&cause))))?;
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

    /// For a server that never answered. `command` is the one that should be serving.
    pub fn unreachable(&self, command: &str, cause: impl fmt::Display) -> Error {
        let (at, how) = (&self.authority, if self.tls { "with" } else { "without" });
        Error::Inconclusive(format!(
            "{cause}\nIs `dwellbench {command}` listening on {at}, {how} TLS?"
        ))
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
