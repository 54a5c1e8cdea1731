//! The thread that owns a shard. All that touches the shard is a job in its queue, so the row path
//! takes no lock, and a query sees every batch that was queued before it.

use std::sync::mpsc;

use dwellbench_proto::Pipeline;
use tokio::sync::oneshot;

use super::Shard;
use crate::Error;

type Job = Box<dyn FnOnce(&mut Shard) + Send>;

/// A handle on the thread, which ends when the last one is dropped. The queue has no bound of its
/// own: batches are admitted by their bytes, and a query has one job in it at a time.
#[derive(Clone, Debug)]
pub(crate) struct ShardThread(mpsc::Sender<Job>);

impl ShardThread {
    pub fn spawn(number: usize, pipeline: Pipeline) -> Result<Self, Error> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let work = move || {
            let mut shard = Shard::new(pipeline);
            for job in queue {
                job(&mut shard);
            }
        };
        std::thread::Builder::new()
            .name(format!("shard-{number}"))
            .spawn(work)
            .map_err(|cause| Error::Thread(cause.into()))?;
        Ok(Self(jobs))
    }

    /// Queues a job. If the thread has died the job is dropped, and with it the means to answer,
    /// which is how whoever waits for it finds out.
    pub fn tell(&self, job: impl FnOnce(&mut Shard) + Send + 'static) {
        let _ = self.0.send(Box::new(job));
    }

    /// Queues a job at once, and returns its answer to wait for.
    pub fn ask<T, F>(&self, job: F) -> impl Future<Output = Result<T, Error>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Shard) -> T + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        self.tell(move |shard| drop(reply.send(job(shard))));
        async { answer.await.map_err(|_| Error::Stopped) }
    }
}
