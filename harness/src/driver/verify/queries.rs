//! Times queries over the whole fleet.

use std::time::Duration;

use dwellbench_proto::histogram::{self, Histogram};
use dwellbench_target::{TargetError, retrying};
use tokio::time::Instant;

use crate::error::Result;
use crate::workers::load::nanos;

/// Enough for a p99.
const MOST_SAMPLES: u64 = 100;
/// Enough for a median.
const LEAST_SAMPLES: u64 = 2;
/// Beyond the least, samples are taken only while they add little to the run.
const TIME_FOR_SAMPLES: Duration = Duration::from_millis(150);

/// Returns the latencies in nanoseconds, and the last answer.
pub(super) async fn time_query<Answer, Asked: Future<Output = Result<Answer, TargetError>>>(
    timeout: Duration,
    ask: impl Fn() -> Asked,
) -> Result<(Histogram, Answer)> {
    let (started, mut latencies) = (Instant::now(), histogram::new());
    loop {
        let asked = Instant::now();
        let answer = retrying(timeout, &ask).await?;
        histogram::record(&mut latencies, nanos(asked.elapsed()), 1);
        let out_of_time = started.elapsed() >= TIME_FOR_SAMPLES;
        if latencies.len() >= if out_of_time { LEAST_SAMPLES } else { MOST_SAMPLES } {
            return Ok((latencies, answer));
        }
    }
}
