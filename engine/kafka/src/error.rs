//! Why work with Kafka failed, and when to try it again.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tonic::Status;

pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// Why work with Kafka failed. The message names the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The user can correct it: a flag, a property or a name.
    #[error("{0}")]
    Input(String),
    /// Trying again may help.
    #[error("{0}")]
    Unavailable(String),
    /// Trying again would get the same answer.
    #[error("{0}")]
    Refused(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn unavailable(cause: impl std::fmt::Display) -> Self {
        Self::Unavailable(cause.to_string())
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::Unavailable(cause) => Self::unavailable(cause),
            Error::Input(cause) | Error::Refused(cause) => Self::failed_precondition(cause),
        }
    }
}

/// Repeats `attempt` while Kafka is unavailable. After `timeout` it returns the last cause.
pub async fn retry<T, F>(timeout: Duration, mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let deadline = Instant::now() + timeout;
    loop {
        match attempt().await {
            Err(Error::Unavailable(_)) if Instant::now() < deadline => sleep(RETRY_PAUSE).await,
            Err(Error::Unavailable(cause)) => {
                return Err(Error::Unavailable(format!("gave up after {timeout:?}: {cause}")));
            }
            outcome => return outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;

    #[tokio::test]
    async fn retrying_ends_with_a_success_a_refusal_or_the_last_cause() {
        let (down, refused) = (Err(Error::unavailable("down")), Err(Error::Refused("no".into())));
        for last in [Ok(7), refused] {
            let mut outcomes = [down.clone(), last.clone()].into_iter();
            assert_eq!(
                retry(Duration::from_mins(1), || ready(outcomes.next().unwrap())).await,
                last
            );
        }
        let given_up = retry(RETRY_PAUSE, || ready(down.clone())).await;
        assert_eq!(given_up, Err(Error::unavailable("gave up after 50ms: down")));
    }
}
