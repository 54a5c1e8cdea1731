//! A run's place in a database: tables of its own, or its own devices in the user's table.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_files::read_text;
use dwellbench_kql::{NamePrefix, Options};
use dwellbench_proto::{Dwell, FleetTime, pb};
use dwellbench_target::{
    Answers, Batches, Connector, Description, Dialect, Error, FieldNames, Layer, Object, Opened,
    Queries, Replies, Request, Result, RowReader, SendLimits, SequencedBatch, Target, TargetError,
    async_trait, retrying, unique_name,
};
use futures::{StreamExt, stream};
use parking_lot::Mutex;

use super::Url;
use super::client::{Client, Parameter};
use super::drift::Drift;
use super::ingest::{CONCURRENT_REQUESTS, Inlet};

struct KustoTarget {
    inlet: Arc<Inlet>,
    source: Source,
    drift: Arc<Mutex<Drift>>,
}

/// Where answers come from.
enum Source {
    /// What the run has deployed, with this dwell.
    Deployed(NamePrefix, Dwell),
    /// The user's query for changes, if there is one.
    Query(Option<String>),
}

#[async_trait]
impl Connector for Url {
    async fn open(&self, request: &Request) -> Result<Opened> {
        let (url, &Request { ref pipeline, timeout, .. }) = (self, request);
        let read = |path| read_text(path, 1).map_err(|cause| Error::file("read", path, cause));
        let (table, mapping, dialect, source) = if let Some(own) = &url.existing {
            let query = own.query.as_deref().map(read).transpose()?;
            own.fields.caveat().inspect(|caveat| (request.report)(caveat));
            let dialect = Dialect::tagged(own.fields.clone());
            (own.table.clone(), own.mapping.clone(), dialect, Source::Query(query))
        } else {
            let prefix = unique_name("Dwellbench").replace('-', "_") + "_";
            let prefix: NamePrefix = prefix.parse().expect("it has letters, digits and _");
            let (table, mapping) = (prefix.raw_table(), Some(dwellbench_kql::MAPPING.to_owned()));
            let dialect = Dialect::new(FieldNames::default());
            (table, mapping, dialect, Source::Deployed(prefix, pipeline.dwell()))
        };
        let client = Client::new(url, timeout)?;
        // So that a wrong address, database or token is found before anything is created.
        retrying(timeout, || client.query("print ready = 1")).await?;
        let inlet = Arc::new(Inlet { client, table, mapping, dialect });
        let target = KustoTarget { inlet, source, drift: Arc::default() };
        if let Err(error) = target.deploy(request).await {
            retrying(timeout, || target.close()).await.ok();
            return Err(error);
        }
        Ok(Opened::new(target))
    }
}

impl KustoTarget {
    async fn deploy(&self, request: &Request) -> Result<()> {
        let &Request { ref pipeline, timeout, report, .. } = request;
        let Source::Deployed(prefix, _) = &self.source else { return Ok(()) };
        report(&format!("creating {} and the rest of its pipeline", self.inlet.table));
        let options = Options { prefix: prefix.clone(), ..Options::default() };
        let mut commands = vec![dwellbench_kql::script(&pipeline.clone().at_once(), &options)];
        commands.extend(prefix.allow_streaming().into_iter().filter(|_| !self.inlet.client.inline));
        for command in &commands {
            retrying(timeout, || self.inlet.client.command(command)).await?;
        }
        Ok(())
    }
}

/// A query's rows about the run's devices.
async fn ask<T>(
    inlet: &Inlet,
    query: &str,
    parameters: &[(&str, Parameter)],
    read: fn(&mut RowReader, String, &Object) -> Result<T, String>,
) -> Result<Vec<T>, TargetError> {
    let rows = inlet.client.query_with(query, parameters).await?;
    let mut reader = RowReader::new(&inlet.dialect);
    let own = |row: &Object| reader.device(row)?.map(|id| read(&mut reader, id, row)).transpose();
    let own: Result<_, String> = rows.iter().map(own).filter_map(Result::transpose).collect();
    own.map_err(|why| TargetError::Refused(format!("in Kusto's answer, {why}")))
}

#[async_trait]
impl Target for KustoTarget {
    fn describe(&self) -> Description {
        let mut description = Description::answering(match self.source {
            Source::Deployed(..) => {
                &[Layer::Current, Layer::Rollup, Layer::Changes, Layer::Transitions]
            }
            Source::Query(Some(_)) => &[Layer::Changes],
            Source::Query(None) => &[],
        });
        let drift = self.drift.lock();
        let note =
            "the lookback is not checked: Kusto counts it in wall time, and fleet time was sped up";
        description.notes.extend(drift.is_sped_up().then(|| note.to_owned()));
        description.liberties = drift.liberties();
        // A request takes tens of milliseconds, whatever its size.
        description.limits =
            SendLimits::new(Duration::from_millis(100), CONCURRENT_REQUESTS * 8192);
        description.close_timeout = Some(Duration::from_mins(1));
        description
    }

    fn ingest(&self, _: &str, batches: Batches) -> Replies<u64> {
        let (inlet, drift) = (Arc::clone(&self.inlet), Arc::clone(&self.drift));
        let send = move |SequencedBatch { sequence, clock, rows: batch, .. }| {
            let (inlet, drift) = (Arc::clone(&inlet), Arc::clone(&drift));
            async move {
                inlet.send(&batch).await?;
                let first = batch.rows().next().and_then(|row| row.arrival);
                for arrival in first.into_iter().chain([clock]) {
                    drift.lock().note(arrival, FleetTime::wall_clock());
                }
                Ok(sequence)
            }
        };
        batches.map(send).buffered(CONCURRENT_REQUESTS).boxed()
    }

    fn queries(&self) -> Option<&dyn Queries> {
        Some(self)
    }

    /// The user's own table keeps the rows, since deleting them would alter it.
    async fn close(&self) -> Result<(), TargetError> {
        let Source::Deployed(prefix, _) = &self.source else { return Ok(()) };
        self.inlet.client.command(&prefix.teardown()).await
    }
}

#[async_trait]
impl Queries for KustoTarget {
    fn changes(&self, now: FleetTime, dwell: &Dwell) -> Replies<Vec<pb::Change>> {
        let inlet = Arc::clone(&self.inlet);
        let mut parameters = Vec::new();
        let query = match &self.source {
            Source::Deployed(prefix, own) => {
                prefix.changes(now, (dwell != own).then_some(dwell.min_dwell))
            }
            Source::Query(Some(query)) => {
                let tag = Parameter::Text(inlet.dialect.tag.clone());
                let (now, dwell) = (Parameter::Time(now), Parameter::Span(dwell.min_dwell));
                parameters = vec![("as_of", now), ("min_dwell", dwell), ("run_tag", tag)];
                query.clone()
            }
            Source::Query(None) => return stream::empty().boxed(),
        };
        let answer = async move {
            let mut changes = ask(&inlet, &query, &parameters, RowReader::change).await?;
            changes.sort_by(|a, b| {
                (&a.device_id, a.changed_at_us).cmp(&(&b.device_id, b.changed_at_us))
            });
            Ok(changes)
        };
        stream::once(answer).boxed()
    }

    async fn answers(&self, devices: &[String], now: FleetTime) -> Result<Answers, TargetError> {
        let Source::Deployed(prefix, _) = &self.source else { return Ok(Answers::default()) };
        let [current, rollup] = ["Current", "Rollup"].map(|view| prefix.view(view, devices));
        let (inlet, transitions) = (&*self.inlet, prefix.transitions(now, devices));
        let current = ask(inlet, &current, &[], RowReader::current).await?;
        let mut rollup = ask(inlet, &rollup, &[], RowReader::bin).await?;
        rollup.sort_by(|a, b| (&a.sensor, a.bin_us).cmp(&(&b.sensor, b.bin_us)));
        let transitions = ask(inlet, &transitions, &[], RowReader::transitions).await?;
        let (current, rollup, transitions) = (Some(current), Some(rollup), Some(transitions));
        Ok(Answers { current, rollup, transitions, ..Answers::default() })
    }
}
