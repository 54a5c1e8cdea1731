//! Ctrl-C and SIGTERM as a request to wind up.

use std::io;

use tokio::sync::watch;

use crate::error::{Error, Exit, Result};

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
    /// Takes over the signals from now on. A second one ends the process at once.
    pub fn listen() -> Result<Self> {
        let mut signals = Signals::new().map_err(Error::inconclusive)?;
        let (raise, raised) = watch::channel(false);
        tokio::spawn(async move {
            signals.next().await;
            raise.send_replace(true);
            signals.next().await;
            std::process::exit(Exit::Inconclusive as i32);
        });
        Ok(Self(raised))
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
