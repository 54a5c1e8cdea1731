//! Reads a pipeline's results back, once they stand still.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::Span;
use dwellbench_target::{Layer, Result, TargetError};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::columns::{Columns, Run};
use super::probes::Sighting;
use super::records;
use super::source::{Asked, Fetch, Source};
use super::spec::{Read, Side, Spec};
use crate::results::Results;

/// One table of results.
pub struct Output {
    /// Such as `read.changes`.
    key: &'static str,
    pub layer: Layer,
    rows_at: Option<String>,
    /// Without one, a topic is followed.
    fetch: Option<Box<dyn Fetch>>,
    state: Arc<Mutex<State>>,
    _following: JoinSet<()>,
}

struct State {
    columns: Columns,
    results: Results,
    /// A record that cannot be read is not skipped, since the pipeline would be blamed for a missing row.
    failure: Option<String>,
}

impl Output {
    /// A topic is followed from now on, and `sighting` sees its records too.
    pub async fn open(
        (key, layer, read): (&'static str, Layer, &Read),
        spec: &Spec,
        run: &Run,
        side: &Side,
        timeout: Duration,
        sighting: Option<Sighting>,
    ) -> Result<Self> {
        let shares_topic = |(other, _, it): (_, _, &Read)| {
            other != key && it.topic.is_some() && it.topic == read.topic
        };
        let columns = Columns::new(layer, read, &spec.send, run, spec.read.all().any(shares_topic));
        let state =
            Arc::new(Mutex::new(State { columns, results: Results::default(), failure: None }));
        let (rows_at, mut following) = (read.rows.clone(), JoinSet::new());
        let fetch = match Source::new(read, &spec.send, side, timeout)? {
            Source::Asked(fetch) => Some(fetch),
            Source::Topic(topic) => {
                let (fed, ended, rows_at) =
                    (Arc::clone(&state), Arc::clone(&state), rows_at.clone());
                let sink = move |record: &[u8]| {
                    if let Some(sighting) = &sighting {
                        sighting.look_in(record);
                    }
                    fed.lock().add_record(record, rows_at.as_deref());
                };
                let running = topic.follow(Box::new(sink)).await?;
                following.spawn(async move {
                    let cause =
                        format!("the topic could not be followed to its end: {}", running.await);
                    ended.lock().failure.get_or_insert(cause);
                });
                None
            }
        };
        Ok(Self { key, layer, rows_at, fetch, state, _following: following })
    }

    /// Brings the results up to date, and returns their fingerprint.
    pub async fn refresh(&self, asked: &Asked) -> Result<u64, TargetError> {
        let located = |why| format!("[{}]: {why}", self.key);
        let answer = match &self.fetch {
            Some(fetch) => Some(fetch.fetch(asked).await.map_err(|error| match error {
                TargetError::Lost(cause) => TargetError::Lost(located(cause)),
                other => TargetError::NoAnswer(located(other.to_string())),
            })?),
            None => None,
        };
        let (state, rows_at) = (Arc::clone(&self.state), self.rows_at.clone());
        let reading = tokio::task::spawn_blocking(move || {
            let State { columns, results, failure } = &mut *state.lock();
            if let Some(answer) = answer {
                *results = Results::default();
                records::each(&answer, rows_at.as_deref(), |row| {
                    columns
                        .read(row)
                        .map(|read| read.into_iter().for_each(|(id, it)| results.insert(id, it)))
                })?;
            }
            failure.clone().map_or_else(|| columns.missing(), Err).map(|()| results.fingerprint())
        });
        let read = reading.await.unwrap_or_else(|cause| Err(cause.to_string()));
        read.map_err(|why| TargetError::NoAnswer(located(why)))
    }

    pub fn with<T>(&self, take: impl FnOnce(&Results) -> T) -> T {
        take(&self.state.lock().results)
    }
}

impl State {
    fn add_record(&mut self, record: &[u8], rows_at: Option<&str>) {
        let Self { columns, results, failure } = self;
        let added = match record.trim_ascii_start().first() {
            None | Some(b'{' | b'[') => records::each(record, rows_at, |row| {
                columns
                    .read(row)
                    .map(|read| read.into_iter().for_each(|(id, it)| results.update(id, it)))
            }),
            Some(_) => Err("a record is not JSON".to_owned()),
        };
        *failure = failure.take().or(added.err());
    }
}

/// Reads every table until none has changed for `settle`. An ack, an offset or a probe may each be
/// a little ahead of the last results, and rows that are still on their way are not wrong.
pub async fn read_settled(
    outputs: &[Output],
    asked: &Asked,
    settle: Duration,
    timeout: Duration,
) -> Result<(), TargetError> {
    let (start, mut last, mut since) = (Instant::now(), Vec::new(), Instant::now());
    loop {
        let (began, mut fingerprints) = (Instant::now(), Vec::new());
        for output in outputs {
            fingerprints.push(output.refresh(asked).await?);
        }
        if fingerprints != last {
            (last, since) = (fingerprints, Instant::now());
        }
        if settle.is_zero() || began >= since + settle {
            return Ok(());
        }
        if start.elapsed() + settle + 2 * began.elapsed() >= timeout {
            let waited = Span::from_secs(start.elapsed().as_secs().cast_signed());
            return Err(TargetError::NoAnswer(format!(
                "the pipeline's results were still changing {waited} after the load; --timeout allows it longer"
            )));
        }
        sleep(settle).await;
    }
}
