//! An agent: does the jobs of one coordinator at a time.

mod metrics;
mod session;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_engine::Listener;
use dwellbench_proto::pb::{self, agent_server};
use futures::future::OptionFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::timeout;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::workers::WorkerState;
use crate::workers::wire::{self, Inbox, Outbox};
use metrics::Metrics;
use session::Session;

/// A coordinator that comes straight back may be quicker than the end of its last session.
const WAIT_FOR_TURN: Duration = Duration::from_secs(2);

/// Serves until `shutdown`, and then lets the job in hand wind up.
pub async fn serve(
    listener: Listener,
    scrapes: Option<TcpListener>,
    max_devices: u32,
    shutdown: &Interrupt,
) -> Result<()> {
    let metrics = Metrics::new().map_err(Error::inconclusive)?;
    let (admit, mut admitted) = mpsc::channel(1);
    let service =
        agent_server::AgentServer::new(AgentService { turn: Semaphore::new(1).into(), admit });
    let working = async {
        while let Some(Coordinator { address, orders, reports, turn }) = admitted.recv().await {
            tracing::info!(coordinator = %address, "session began");
            metrics.sessions.inc();
            metrics.busy.set(1);
            let session = Session { orders, reports, shutdown, metrics: &metrics };
            // The agent outlives whatever one coordinator asks of it.
            let ended = AssertUnwindSafe(session.run(WorkerState::new(max_devices))).catch_unwind();
            let panicked = |_| Err(Error::inconclusive("a job panicked"));
            let Err(why) = Box::pin(ended).await.unwrap_or_else(panicked);
            tracing::info!(coordinator = %address, why = ?why.to_string(), "session ended");
            metrics.busy.set(0);
            drop(turn);
        }
    };
    let names = [agent_server::SERVICE_NAME];
    let served = tokio::select! {
        served = listener.serve(Routes::new(service), &names, shutdown.clone().raised()) => served,
        Some(served) = OptionFuture::from(scrapes.map(|listener| metrics.serve(listener))) => served,
        // The listener may still be delivering the last report.
        never = working.then(|()| std::future::pending()) => never,
    };
    served.map_err(Error::inconclusive)
}

/// A coordinator that was let in.
struct Coordinator {
    address: String,
    orders: Inbox,
    reports: Outbox,
    turn: OwnedSemaphorePermit,
}

/// Two loads in one process would spoil each other's timings, so it lets in one caller at a time.
struct AgentService {
    turn: Arc<Semaphore>,
    admit: mpsc::Sender<Coordinator>,
}

#[tonic::async_trait]
impl agent_server::Agent for AgentService {
    type WorkStream = BoxStream<'static, Result<pb::AgentMessage, Status>>;

    async fn work(
        &self,
        request: Request<Streaming<pb::AgentMessage>>,
    ) -> Result<Response<Self::WorkStream>, Status> {
        let address = request.remote_addr().map(|address| address.to_string()).unwrap_or_default();
        let (reports, queued) = Outbox::open();
        let (orders, turn) =
            self.handshake(Inbox::new(request.into_inner())).await.inspect_err(|why| {
                tracing::warn!(coordinator = %address, why = ?why.message(), "refused a session");
            })?;
        let admitted = self.admit.send(Coordinator { address, orders, reports, turn }).await;
        admitted.map_err(|_| Status::unavailable("it is shutting down"))?;
        Ok(Response::new(UnboundedReceiverStream::new(queued).map(Ok).boxed()))
    }
}

impl AgentService {
    async fn handshake(&self, mut orders: Inbox) -> Result<(Inbox, OwnedSemaphorePermit), Status> {
        let Ok(Ok(turn)) = timeout(WAIT_FOR_TURN, Arc::clone(&self.turn).acquire_owned()).await
        else {
            return Err(Status::resource_exhausted(
                "it is working for another coordinator, or for this one under another address",
            ));
        };
        let unsound = |error: Error| Status::invalid_argument(error.to_string());
        let hello = timeout(wire::HANDSHAKE, orders.next()).await;
        let hello =
            hello.map_err(|_| Status::deadline_exceeded("nothing was said"))?.map_err(unsound)?;
        if orders.version != wire::VERSION {
            return Err(Status::failed_precondition(format!(
                "it is dwellbench {}, and the coordinator is {:.40}; both must be the same version",
                wire::VERSION,
                orders.version
            )));
        }
        orders.longest_silence = Some(wire::longest_silence(hello.read().await.map_err(unsound)?));
        Ok((orders, turn))
    }
}
