//! Ctrl-C and SIGTERM as a request to wind up.

use std::sync::LazyLock;
use std::{io, process, thread};

use tokio::sync::watch;

use crate::error::{Error, Exit, Result};
use crate::output;

/// Raised by the first signal, and by the second.
static SIGNALLED: LazyLock<[watch::Sender<bool>; 2]> = LazyLock::new(Default::default);

/// Takes over the signals. The first raises every [`Interrupt::listen`], and the second every
/// [`Interrupt::again`]. One that nothing listens for ends the process at once as inconclusive.
pub fn take_over_signals() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut signals = runtime.block_on(async { Signals::new() })?;
    let wait = move || {
        runtime.block_on(signals.next());
        for _ in SIGNALLED.iter().take_while(|raised| raised.send(true).is_ok()) {
            runtime.block_on(signals.next());
        }
        dwellbench_files::remove_unfinished_files();
        output::error(Error::Interrupted);
        process::exit(Exit::Inconclusive as i32);
    };
    thread::Builder::new().name("signals".to_owned()).spawn(wait).map(drop)
}

/// Tells any number of tasks that the user wants to stop.
#[derive(Clone, Debug)]
pub struct Interrupt(watch::Receiver<bool>);

/// Raised by whoever holds the sender, or by dropping that.
impl From<watch::Receiver<bool>> for Interrupt {
    fn from(raised: watch::Receiver<bool>) -> Self {
        Self(raised)
    }
}

impl Interrupt {
    /// For as long as it is held, a signal raises it instead of ending the process.
    pub fn listen() -> Self {
        Self(SIGNALLED[0].subscribe())
    }

    /// Returns one for work that follows the user's request to stop.
    pub fn again() -> Self {
        Self(SIGNALLED[1].subscribe())
    }

    /// Completes once the user has asked to stop.
    pub async fn raised(mut self) {
        self.0.wait_for(|raised| *raised).await.ok();
    }

    /// Does the work, unless or until the user asks to stop.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.clone().raised() => Err(Error::Interrupted),
            outcome = work => outcome,
        }
    }
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
