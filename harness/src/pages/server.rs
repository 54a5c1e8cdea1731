//! Serves one page, its files and its figures over HTTP.

use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tonic::service::Routes;
use tonic::transport::server::{Server, TcpIncoming};

use super::{Guard, Site, assets};
use crate::error::Error;
use crate::{output, runtime};

const MAX_REQUEST_BYTES: usize = 64 << 10;
/// A report is shown within the live view, and has its styles inline.
const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const HEADERS: [(HeaderName, &str); 3] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Serves until the process ends. It has a thread of its own, so that it delays no load.
pub fn serve<S: Site>(socket: TcpListener, guard: Guard, site: Arc<S>) {
    let guard = Arc::new(guard);
    let handle = move |request: Request| {
        let (guard, site) = (Arc::clone(&guard), Arc::clone(&site));
        async move { (HEADERS, respond(&guard, site, request).await) }
    };
    let serving = async move {
        let socket = tokio::net::TcpListener::from_std(socket).map_err(Error::inconclusive)?;
        let incoming = TcpIncoming::from(socket).with_nodelay(Some(true));
        let mut server = Server::builder().accept_http1(true);
        let routes = server.add_routes(Routes::from(axum::Router::new().fallback(handle)));
        routes.serve_with_incoming(incoming).await.map_err(Error::inconclusive)
    };
    thread::spawn(|| {
        if let Err(error) = runtime::on_this_thread(serving) {
            output::warn(format_args!("the page is no longer served: {error}"));
        }
    });
}

async fn respond<S: Site>(guard: &Guard, site: Arc<S>, request: Request) -> Response {
    if let Some((status, why)) = guard.refusal(request.headers()) {
        let challenge = HeaderValue::from_static("Basic realm=\"dwellbench\"");
        return (status, [(header::WWW_AUTHENTICATE, challenge)], why).into_response();
    }
    let (head, body) = request.into_parts();
    let found = match (head.method, head.uri.path()) {
        (Method::GET, "/") => Some(typed(("text/html; charset=utf-8", S::PAGE))),
        (Method::GET, path) => assets::find(path).map(typed),
        (Method::POST, path) if let Some(question) = path.strip_prefix("/api/") => {
            answer(site, question.to_owned(), body).await
        }
        _ => None,
    };
    found.unwrap_or_else(|| (StatusCode::NOT_FOUND, "There is no such page.").into_response())
}

async fn answer(site: Arc<impl Site>, question: String, body: Body) -> Option<Response> {
    let Ok(body) = to_bytes(body, MAX_REQUEST_BYTES).await else {
        return Some((StatusCode::PAYLOAD_TOO_LARGE, "The request is too long.").into_response());
    };
    let answered = runtime::blocking(move |_| site.answer(&question, &body)).await;
    Some(match answered.transpose()?.and_then(|reply| reply) {
        Ok(reply) => typed(("application/json", reply.to_string())),
        Err(Error::Input(why)) => (StatusCode::BAD_REQUEST, why).into_response(),
        Err(other) => (StatusCode::BAD_GATEWAY, other.to_string()).into_response(),
    })
}

fn typed((media_type, text): (&'static str, impl IntoResponse)) -> Response {
    ([(header::CONTENT_TYPE, media_type)], text).into_response()
}
