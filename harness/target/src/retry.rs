//! How long to wait for a target, and when to ask again.

use std::time::Duration;

use dwellbench_proto::Span;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::{Error, Result, Target, TargetError};

/// A cut connection is usually back at once.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
/// Short beside a restart, so that the pause adds little to a measured recovery.
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// One wait for a reply, over any number of attempts.
#[derive(Debug)]
pub struct Retry {
    timeout: Duration,
    started: Instant,
    pause: Duration,
    last_failure: Option<String>,
}

impl Retry {
    /// A target that was never there is most likely mistyped, and the user should soon hear of it.
    pub const FIRST_CONTACT: Duration = Duration::from_secs(3);

    /// The wait begins now.
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, started: Instant::now(), pause: FIRST_PAUSE, last_failure: None }
    }

    /// The target has replied, so the wait for its next reply begins.
    pub fn restart(&mut self) {
        *self = Self::new(self.timeout);
    }

    /// Waits for `reply` until the timeout.
    pub async fn within<T>(&self, reply: impl Future<Output = T>) -> Result<T> {
        timeout_at(self.started + self.timeout, reply).await.map_err(|_| self.given_up())
    }

    /// Like [`within`](Self::within), but a timeout names what the target says is holding it up.
    pub async fn waiting_for<T>(
        &self,
        target: &dyn Target,
        reply: impl Future<Output = T>,
    ) -> Result<T> {
        let waited = Span::from_secs_f64(self.timeout.as_secs_f64());
        let named =
            |cause| Error::Unavailable(format!("gave up after {waited} (--timeout): {cause}"));
        self.within(reply).await.map_err(|unnamed| target.held_up_by().map_or(unnamed, named))
    }

    /// Returns when to try again after this failure, or else why not to.
    pub fn after(&mut self, failure: TargetError) -> Result<Instant> {
        match failure {
            TargetError::Lost(cause) => self.last_failure = Some(cause),
            TargetError::Refused(cause) => {
                return Err(Error::Unavailable(format!("the target refused a request: {cause}")));
            }
            TargetError::NoAnswer(cause) => return Err(Error::Unavailable(cause)),
        }
        let next_attempt = Instant::now() + self.pause;
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
        (next_attempt < self.started + self.timeout)
            .then_some(next_attempt)
            .ok_or_else(|| self.given_up())
    }

    fn given_up(&self) -> Error {
        let waited = Span::from_secs_f64(self.timeout.as_secs_f64());
        Error::Unavailable(match &self.last_failure {
            Some(cause) => format!("the target was unreachable for {waited}: {cause}"),
            None => format!("the target did not answer for {waited}; --timeout allows it longer"),
        })
    }
}

/// Repeats `attempt` until it succeeds, is refused, or the timeout has passed.
pub async fn retrying<T, F>(timeout: Duration, mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T, TargetError>>,
{
    let mut retry = Retry::new(timeout);
    loop {
        match retry.within(attempt()).await? {
            Ok(reply) => return Ok(reply),
            Err(failure) => sleep_until(retry.after(failure)?).await,
        }
    }
}
