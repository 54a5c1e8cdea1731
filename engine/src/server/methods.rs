//! A table of gRPC methods, each served by a plain function.
//!
//! The generated traits demand every method of a service. With a table, a server lists only what it
//! serves, and servers can share entries.

use dwellbench_proto::pb::{alert_log_server, engine_server, equipment_server, operations_server};
use dwellbench_proto::pb::{tables_server, views_server, windows_server};
use dwellbench_proto::{MAX_BATCH_BYTES, pb};
use futures::future::{BoxFuture, ready};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt};
use http_body_util::BodyExt;
use prost::Message;
use tonic::server::{Grpc, StreamingService};
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;

use super::batches::batches_of;

/// The services of an engine, as health checks and reflection name them.
pub const SERVICES: [&str; 7] = [
    alert_log_server::SERVICE_NAME,
    engine_server::SERVICE_NAME,
    equipment_server::SERVICE_NAME,
    operations_server::SERVICE_NAME,
    tables_server::SERVICE_NAME,
    views_server::SERVICE_NAME,
    windows_server::SERVICE_NAME,
];

/// The messages of a reply. An error ends them.
pub type Replies<T> = BoxStream<'static, Result<T, Status>>;

/// Returns the HTTP path of a method, which is written like `Engine/Stats`.
pub fn path(method: &str) -> String {
    format!("/dwellbench.v1.{method}")
}

/// Returns replies that consist of one message.
pub fn single<T: Send + 'static>(message: T) -> Replies<T> {
    stream::iter([Ok(message)]).boxed()
}

/// Each handler is called with a clone of the state `S`.
pub struct Methods<S> {
    state: S,
    router: axum::Router,
}

impl<S: Clone + Send + Sync + 'static> Methods<S> {
    /// Starts an empty table.
    pub fn new(state: S) -> Self {
        Self { state, router: axum::Router::new() }
    }

    /// Gives another state to the handlers that are added from now on.
    pub fn with_state<T>(self, state: T) -> Methods<T> {
        Methods { state, router: self.router }
    }

    /// Adds a method that takes a stream and returns a stream. On the wire every method is one.
    #[must_use]
    pub fn duplex<In, Out, F>(
        self,
        method: &str,
        handler: impl FnOnce(S, Streaming<In>) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        In: Message + Default + 'static,
        Out: Message + 'static,
        F: Future<Output = Result<Replies<Out>, Status>> + Send + 'static,
    {
        let state = self.state.clone();
        let serve = move |request: axum::extract::Request| {
            let call = Call::new(move |input| handler(state, input).boxed());
            call.serve(request.map(|body| axum::body::Body::new(body.map_err(aborted))))
        };
        Self { router: self.router.route(&path(method), axum::routing::any(serve)), ..self }
    }

    /// Adds `Engine/Ingest`, whose batches are not copied.
    #[must_use]
    pub(crate) fn ingest(self, handler: fn(S, Replies<pb::Batch>) -> Replies<pb::Ack>) -> Self {
        let state = self.state.clone();
        let serve = move |request: axum::extract::Request| {
            // tonic still reads the headers, and writes the replies.
            let (head, body) = request.into_parts();
            let call =
                Call::<(), _>::new(move |_| ready(Ok(handler(state, batches_of(body)))).boxed());
            call.serve(axum::extract::Request::from_parts(head, axum::body::Body::empty()))
        };
        Self {
            router: self.router.route(&path("Engine/Ingest"), axum::routing::any(serve)),
            ..self
        }
    }

    /// Adds a method that takes one message and returns a stream.
    #[must_use]
    pub fn streaming<In, Out, F>(
        self,
        method: &str,
        handler: impl FnOnce(S, In) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        In: Message + Default + 'static,
        Out: Message + 'static,
        F: Future<Output = Result<Replies<Out>, Status>> + Send + 'static,
    {
        self.duplex(method, move |state, mut input: Streaming<In>| async move {
            let request = input.message().await?;
            input.trailers().await?;
            handler(state, request.ok_or_else(|| Status::internal("the request is missing"))?).await
        })
    }

    /// Adds a method that takes one message and returns one.
    #[must_use]
    pub fn unary<In, Out, F>(
        self,
        method: &str,
        handler: impl FnOnce(S, In) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        In: Message + Default + 'static,
        Out: Message + 'static,
        F: Future<Output = Result<Out, Status>> + Send + 'static,
    {
        self.streaming(method, move |state, request| handler(state, request).map_ok(single))
    }

    /// Answers a method with `UNIMPLEMENTED` and this advice.
    #[must_use]
    pub fn refuse(self, method: &str, advice: &'static str) -> Self {
        let refuse = axum::routing::any(move || ready(unimplemented(advice)));
        Self { router: self.router.route(&path(method), refuse), ..self }
    }

    /// Ends the table. Calls of other methods get `UNIMPLEMENTED` and this advice.
    pub fn or_else(self, advice: &'static str) -> Routes {
        Routes::from(self.router.fallback(move || ready(unimplemented(advice)))).prepare()
    }

    /// Ends the table.
    pub fn routes(self) -> Routes {
        self.or_else("this server has no such method")
    }
}

fn unimplemented(advice: &str) -> axum::response::Response {
    Status::unimplemented(advice).into_http()
}

/// tonic takes a cancelled request for one that has ended, and a handler would apply a part of it.
fn aborted(cause: axum::Error) -> Status {
    Status::aborted(format!("the request was cut off: {}", cause.into_inner()))
}

type Reply<Out> = BoxFuture<'static, Result<Replies<Out>, Status>>;

type Handler<In, Out> = Box<dyn FnOnce(Streaming<In>) -> Reply<Out> + Send>;

/// The handler of one request, in the form that tonic calls.
struct Call<In, Out>(Option<Handler<In, Out>>);

impl<In: Message + Default + 'static, Out: Message + 'static> Call<In, Out> {
    fn new(handler: impl FnOnce(Streaming<In>) -> Reply<Out> + Send + 'static) -> Self {
        Self(Some(Box::new(handler)))
    }

    async fn serve(self, request: axum::extract::Request) -> axum::response::Response {
        let mut grpc = Grpc::new(ProstCodec::default()).max_decoding_message_size(MAX_BATCH_BYTES);
        grpc.streaming(self, request).await.map(axum::body::Body::new)
    }
}

impl<In, Out: 'static> StreamingService<In> for Call<In, Out> {
    type Response = Out;
    type ResponseStream = Replies<Out>;
    type Future = BoxFuture<'static, Result<Response<Replies<Out>>, Status>>;

    fn call(&mut self, request: Request<Streaming<In>>) -> Self::Future {
        let handler = self.0.take().expect("a request is served once");
        handler(request.into_inner()).map_ok(Response::new).boxed()
    }
}
