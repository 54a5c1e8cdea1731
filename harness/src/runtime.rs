//! The async runtime of a command.

use std::sync::{Arc, Weak};
use std::{panic, thread};

use tokio::runtime::Builder;

use crate::error::{Error, Result};

/// Runs `work` and its tasks on this thread alone. Sender and connection then hand batches to each
/// other without waking a thread, which leaves the cores to the generator and the target.
pub fn on_this_thread<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    block_on(&mut Builder::new_current_thread(), work)
}

/// Does the same from a thread that may be running other tasks, which wait meanwhile.
pub fn on_another_thread<T: Send>(work: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let outcome = thread::scope(|scope| scope.spawn(|| on_this_thread(work)).join());
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
}

/// Runs `work`, with so many threads for its tasks.
pub fn on_threads<T>(threads: usize, work: impl Future<Output = Result<T>>) -> Result<T> {
    block_on(Builder::new_multi_thread().worker_threads(threads), work)
}

/// Tells long work on another thread whether anybody still waits for it.
pub struct Wanted(Weak<()>);

impl Wanted {
    pub fn still(&self) -> bool {
        self.0.strong_count() > 0
    }
}

/// Runs `work` on a thread that may block. It is no longer wanted once the future is dropped.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce(Wanted) -> T + Send + 'static,
) -> Result<T> {
    let waiting = Arc::new(());
    let wanted = Wanted(Arc::downgrade(&waiting));
    tokio::task::spawn_blocking(move || work(wanted)).await.map_err(Error::inconclusive)
}

fn block_on<T>(builder: &mut Builder, work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = builder.enable_all().build().map_err(Error::inconclusive)?;
    let outcome = runtime.block_on(work);
    // After an interrupt, nobody wants what the blocking tasks are still working on.
    runtime.shutdown_background();
    outcome
}
