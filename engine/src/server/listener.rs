//! Accepts calls for a server's services. It checks the token, limits the calls in progress,
//! answers health checks and reflection, and lets calls finish at shutdown.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::Response;
use dwellbench_proto::{pb, transport};
use futures::FutureExt;
use futures::future::BoxFuture;
use http_body_util::BodyExt;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tonic::Status;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic_health::ServingStatus;

use crate::Error;

/// Calls in progress, over all connections. A stream counts until it ends.
const MAX_CALLS: usize = 1024;
/// How long calls in progress get to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(5);
/// A caller that is slower to agree on TLS only holds a connection.
const HANDSHAKE: Duration = Duration::from_secs(10);

/// A shared secret. It never shows in `Debug` output.
#[derive(Clone)]
pub struct Token(Arc<str>);

impl Token {
    /// `None` unless the secret is printable ASCII without spaces, as a header needs it.
    pub fn new(secret: &str) -> Option<Self> {
        let fits = !secret.is_empty() && secret.bytes().all(|byte| byte.is_ascii_graphic());
        fits.then(|| Self(secret.into()))
    }

    /// The value of the `authorization` header that presents it.
    pub fn header(&self) -> String {
        format!("Bearer {}", self.0)
    }

    /// Says in constant time whether the value of an `authorization` header has this token.
    pub fn is_in(&self, authorization: &str) -> bool {
        authorization.split_once(' ').is_some_and(|(scheme, secret)| {
            scheme.eq_ignore_ascii_case("bearer")
                && secret.trim().as_bytes().ct_eq(self.0.as_bytes()).into()
        })
    }

    fn is_presented(&self, request: &Request) -> bool {
        let header = request.headers().get("authorization").and_then(|value| value.to_str().ok());
        header.is_some_and(|header| self.is_in(header))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

/// A socket that listens, with the token and the TLS that its callers must use.
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    token: Option<Token>,
    server: Server,
}

/// The listener then serves everyone who can reach it.
impl From<TcpListener> for Listener {
    fn from(socket: TcpListener) -> Self {
        Self { socket, token: None, server: transport::server() }
    }
}

impl Listener {
    /// Returns the address that it listens on.
    pub fn address(&self) -> std::io::Result<std::net::SocketAddr> {
        self.socket.local_addr()
    }

    /// Every call but a health check must then present the token.
    #[must_use]
    pub fn with_token(self, token: Option<Token>) -> Self {
        Self { token, ..self }
    }

    /// Speaks only TLS from now on. The certificate chain and its private key are in PEM.
    pub fn with_tls(self, chain: &str, key: &str) -> Result<Self, Error> {
        let tls =
            ServerTlsConfig::new().identity(Identity::from_pem(chain, key)).timeout(HANDSHAKE);
        Ok(Self { server: self.server.tls_config(tls).map_err(failed)?, ..self })
    }

    /// Serves until `shutdown` completes, and then lets the calls in progress finish. `names` are
    /// those of the services in `routes`, for health checks.
    pub async fn serve(
        self,
        routes: Routes,
        names: &[&str],
        shutdown: impl Future<Output = ()> + Send,
    ) -> Result<(), Error> {
        // Boxed, so that the HTTP/2 server is compiled once, and not for each caller.
        self.serve_until(routes, names, shutdown.boxed()).await
    }

    async fn serve_until(
        mut self,
        routes: Routes,
        names: &[&str],
        shutdown: BoxFuture<'_, ()>,
    ) -> Result<(), Error> {
        let (health_reporter, health) = tonic_health::server::health_reporter();
        for name in names {
            health_reporter.set_service_status(name, ServingStatus::Serving).await;
        }
        let reflection = || {
            let builder = tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(pb::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
            names.iter().fold(builder, |builder, name| builder.with_service_name(*name))
        };
        let (token, calls) = (self.token, Arc::new(Semaphore::new(MAX_CALLS)));
        let guarded = routes
            .add_service(reflection().build_v1().map_err(failed)?)
            .add_service(reflection().build_v1alpha().map_err(failed)?)
            .into_axum_router()
            .layer(middleware::from_fn(move |request, next| {
                admit(token.clone(), Arc::clone(&calls), request, next)
            }));

        let shutdown = shutdown.shared();
        let incoming = TcpIncoming::from(self.socket).with_nodelay(Some(true));
        let serving = self
            .server
            .add_routes(Routes::from(guarded).add_service(health))
            .serve_with_incoming_shutdown(incoming, shutdown.clone());
        let grace = async {
            shutdown.await;
            tracing::info!("shutting down, once the calls in progress have finished");
            tokio::time::sleep(DRAIN).await;
        };
        tokio::select! {
            outcome = serving => outcome.map_err(failed),
            () = grace => Ok(()),
        }
    }
}

/// Refuses a call before any of its messages is read.
async fn admit(
    token: Option<Token>,
    calls: Arc<Semaphore>,
    request: Request,
    next: Next,
) -> Response {
    if token.is_some_and(|token| !token.is_presented(&request)) {
        tracing::debug!("refused a call without the right token");
        let advice = "the token is missing or wrong; send `authorization: Bearer TOKEN`, as \
                      dwellbench does with --token-file or DWELLBENCH_TOKEN";
        return Status::unauthenticated(advice).into_http();
    }
    let Ok(place) = calls.try_acquire_owned() else {
        return Status::from(Error::Limit { what: "calls at once", limit: MAX_CALLS }).into_http();
    };
    // The call is in progress for as long as its reply lives.
    let holding_place = move |error| {
        let _ = &place;
        error
    };
    next.run(request).await.map(|reply| Body::new(reply.map_err(holding_place)))
}

pub(crate) fn failed(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Serve(Arc::new(error))
}
