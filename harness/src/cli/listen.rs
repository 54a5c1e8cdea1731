//! What every serving command does before it serves.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, io, process, thread};

use dwellbench_engine::Listener;
use dwellbench_engine::client::{self, root_cause};
use dwellbench_targets::{READY, TOKEN_VARIABLE};
use tokio::net::{self, TcpListener};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::credentials::read_pem;
use crate::error::{Error, Exit, Result};
use crate::interrupt::Interrupt;
use crate::output;
use crate::pages::{self, Guard, Site};

const LOG_VARIABLE: &str = "DWELLBENCH_LOG";

/// The flags of every server, beside its own `--listen`.
#[derive(Debug, clap::Args)]
pub struct ServeArgs {
    /// Speak only TLS, with this certificate chain in PEM
    #[arg(long, value_name = "FILE", help_heading = "Access", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The private key of that certificate, in PEM
    #[arg(long, value_name = "FILE", help_heading = "Access", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Listen beyond loopback although there is no token, so that anyone who can connect may call
    #[arg(long, help_heading = "Access")]
    allow_anyone: bool,
    /// Exit when standard input closes, so as never to outlive the parent process
    #[arg(long, hide = true)]
    exit_with_stdin: bool,
}

impl ServeArgs {
    /// Call it first: it starts the log, and the watch on the parent.
    pub fn prepare(&self) -> Result<()> {
        if self.exit_with_stdin {
            thread::spawn(|| {
                io::copy(&mut io::stdin(), &mut io::sink()).ok();
                process::exit(0);
            });
        }
        // A child shares its parent's terminal, and the parent reports what matters.
        start_log(if self.exit_with_stdin { LevelFilter::ERROR } else { LevelFilter::INFO })
    }

    #[cfg(feature = "kafka")]
    pub fn has_tls(&self) -> bool {
        self.tls_cert.is_some()
    }

    /// Listens on `address` and says so.
    pub async fn open(&self, address: &str) -> Result<Listener> {
        let (addresses, token) = (resolve("--listen", address).await?, client::token());
        let is_exposed = is_exposed(&addresses);
        if is_exposed && token.is_none() && !self.allow_anyone {
            return Err(Error::Input(format!(
                "--listen {address} can be reached from other machines, and anyone there could \
                 use this server; give it a token in --token-file or {TOKEN_VARIABLE}, or add \
                 --allow-anyone"
            )));
        }
        if is_exposed && token.is_some() && self.tls_cert.is_none() {
            tracing::warn!(
                "the token crosses the network in the clear; add --tls-cert and --tls-key"
            );
        }
        let (listener, address) = bind("--listen", &addresses).await?;
        let (has_token, tls) = (token.is_some(), self.tls_cert.is_some());
        let mut listener = Listener::from(listener).with_token(token);
        if let Some((chain, key)) = self.tls_cert.as_ref().zip(self.tls_key.as_ref()) {
            let (chain, key) = (read_pem(chain, "CERTIFICATE")?, read_pem(key, "PRIVATE KEY")?);
            listener = listener.with_tls(&chain, &key).map_err(|cause| {
                Error::Input(format!("--tls-cert and --tls-key: {}", root_cause(&cause)))
            })?;
        }
        tracing::info!(%address, token = has_token, tls, version = env!("CARGO_PKG_VERSION"), "serving");
        output::print(format_args!("{READY}{address}"));
        Ok(listener)
    }
}

/// Listens for scrapes, if there is an address for them.
pub async fn for_metrics(address: Option<&str>) -> Result<Option<TcpListener>> {
    let (flag, Some(address)) = ("--metrics-listen", address) else { return Ok(None) };
    let (listener, address) = bind(flag, &resolve(flag, address).await?).await?;
    output::note(format_args!("metrics on http://{address}/metrics"));
    Ok(Some(listener))
}

/// Serves a page for as long as the command runs, and returns its URL.
pub async fn serve_page(flag: &str, address: &str, site: Arc<impl Site>) -> Result<String> {
    let (addresses, token) = (resolve(flag, address).await?, client::token());
    if is_exposed(&addresses) {
        if token.is_none() {
            return Err(Error::Input(format!(
                "{flag} {address} can be reached from other machines, and anyone there could see \
                 the page; give it a token in --token-file or {TOKEN_VARIABLE}"
            )));
        }
        output::warn("the page and the token cross the network in the clear; a tunnel is safer");
    }
    if token.is_some() {
        output::note("The page asks for the token as its password, with any user name.");
    }
    let (listener, bound) = bind(flag, &addresses).await?;
    let socket = listener.into_std().map_err(Error::inconclusive)?;
    pages::serve(socket, Guard::new(address, token), site);
    Ok(format!("http://{bound}/"))
}

/// Serves a page at the address of `--listen`, until the user ends the command.
pub async fn serve_page_until_stopped(address: &str, site: Arc<impl Site>) -> Result<Exit> {
    let interrupt = Interrupt::listen();
    output::print(format_args!("{READY}{}", serve_page("--listen", address, site).await?));
    output::note("Open that in a browser. Ctrl-C ends it.");
    interrupt.raised().await;
    Ok(Exit::Pass)
}

fn is_exposed(addresses: &[SocketAddr]) -> bool {
    addresses.iter().any(|address| !address.ip().to_canonical().is_loopback())
}

/// A port alone, or `:PORT`, means loopback.
async fn resolve(flag: &str, address: &str) -> Result<Vec<SocketAddr>> {
    if let Ok(port) = address.strip_prefix(':').unwrap_or(address).parse::<u16>() {
        return Ok(vec![([127, 0, 0, 1], port).into()]);
    }
    Ok(net::lookup_host(address).await.map_err(|cause| refused(flag, address, &cause))?.collect())
}

async fn bind(flag: &str, addresses: &[SocketAddr]) -> Result<(TcpListener, SocketAddr)> {
    let shown = addresses.first().map(ToString::to_string).unwrap_or_default();
    let refused = |cause| refused(flag, &shown, &cause);
    let listener = TcpListener::bind(addresses).await.map_err(refused)?;
    let address = listener.local_addr().map_err(refused)?;
    Ok((listener, address))
}

fn refused(flag: &str, address: &str, cause: &io::Error) -> Error {
    Error::Input(format!(
        "cannot listen on {address}: {cause}; give {flag} HOST:PORT, where port 0 picks a free one"
    ))
}

/// Only our own crates log, since the libraries beneath could show headers.
fn start_log(default: LevelFilter) -> Result<()> {
    let asked = env::var(LOG_VARIABLE).ok().filter(|level| !level.is_empty());
    let level = asked.map_or(Ok(default), |level| level.parse()).map_err(|_| {
        Error::Input(format!("{LOG_VARIABLE} must be off, error, warn, info or debug"))
    })?;
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let ours = Targets::new().with_target("dwellbench", level);
    tracing_subscriber::registry().with(lines).with(ours).try_init().map_err(Error::inconclusive)
}
