//! Times queries over the whole fleet.

use std::time::Duration;

use dwellbench_proto::histogram::{self, Histogram};
use dwellbench_proto::{Dwell, FleetTime, pb};
use dwellbench_record::Query;
use dwellbench_target::{Queries, TargetError, retrying};
use futures::TryStreamExt;
use tokio::time::Instant;

use crate::error::Result;
use crate::workers::load::nanos;

/// Enough for a p99.
const MOST_SAMPLES: u64 = 100;
/// Enough for a median.
const LEAST_SAMPLES: u64 = 2;
/// Beyond the least, samples are taken only while they add little to the run.
const TIME_FOR_SAMPLES: Duration = Duration::from_millis(150);

/// Asks for every device's changes several times, one after another. Gives the last answer too.
pub async fn time_changes(
    target: &dyn Queries,
    now: FleetTime,
    dwell: &Dwell,
    timeout: Duration,
) -> Result<(Query, Vec<pb::Change>)> {
    let (latencies, answer) =
        time_query(timeout, || target.changes(now, dwell).try_concat()).await?;
    let query = Query {
        name: "changes".to_owned(),
        min_dwell: dwell.min_dwell,
        rows: answer.len() as u64,
        latency_us: latencies.into(),
    };
    Ok((query, answer))
}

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
