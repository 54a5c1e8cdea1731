//! A run's place in a database: tables of its own, or its own devices in the user's table.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::{Answers, Layer, Liberties};
use dwellbench_kql::{NamePrefix, Options};
use dwellbench_proto::{Dwell, FleetTime, Pipeline, pb};
use encoding_rs_io::DecodeReaderBytes;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::Url;
use super::client::Client;
use super::drift::Drift;
use super::ingest::{CONCURRENT_REQUESTS, Inlet};
use crate::error::{Error, Result};
use crate::output;
use crate::outside::{Dialect, FieldNames, Object, RowReader};
use crate::target::{Grain, Parcel, Replies, Target, TargetError, retrying, unique_name};

const MAX_QUERY_BYTES: u64 = 1 << 20;

pub struct KustoTarget {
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

impl KustoTarget {
    pub async fn open(url: &Url, pipeline: &Pipeline, patience: Duration) -> Result<Self> {
        let (table, mapping, dialect, source) = if let Some(own) = url.existing.clone() {
            let query = own.query.as_deref().map(read_query).transpose()?;
            (own.table, own.mapping, Dialect::tagged(own.fields), Source::Query(query))
        } else {
            let prefix = unique_name("Dwellbench").replace('-', "_") + "_";
            let prefix: NamePrefix = prefix.parse().expect("it has letters, digits and _");
            let (table, mapping) = (prefix.raw_table(), Some(dwellbench_kql::MAPPING.to_owned()));
            let dialect = Dialect::new(FieldNames::default());
            (table, mapping, dialect, Source::Deployed(prefix, pipeline.dwell()))
        };
        let client = Client::new(url, patience)?;
        // So that a wrong address, database or token is found before anything is created.
        retrying(patience, || client.query("print ready = 1")).await?;
        let inlet = Arc::new(Inlet { client, table, mapping, inline: url.inline, dialect });
        let target = Self { inlet, source, drift: Arc::default() };
        if let Err(error) = target.deploy(pipeline, patience).await {
            retrying(patience, || target.close()).await.ok();
            return Err(error);
        }
        Ok(target)
    }

    async fn deploy(&self, pipeline: &Pipeline, patience: Duration) -> Result<()> {
        let Source::Deployed(prefix, _) = &self.source else { return Ok(()) };
        output::note(format_args!("creating {} and the rest of its pipeline", self.inlet.table));
        let options = Options { prefix: prefix.clone(), ..Options::default() };
        let mut commands = vec![dwellbench_kql::script(&pipeline.clone().at_once(), &options)];
        commands.extend(prefix.allow_streaming().into_iter().filter(|_| !self.inlet.inline));
        for command in &commands {
            retrying(patience, || self.inlet.client.command(command)).await?;
        }
        Ok(())
    }
}

fn read_query(path: &Path) -> Result<String> {
    let mut file =
        File::open(path).map_err(|cause| Error::file("read", path, cause))?.take(MAX_QUERY_BYTES);
    let text = io::read_to_string(DecodeReaderBytes::new(&mut file));
    let text = text.map_err(|cause| Error::file("read", path, cause))?;
    if file.limit() == 0 {
        return Err(Error::file("read", path, "it is larger than 1 MiB"));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// A query's rows about the run's devices.
async fn ask<T>(
    inlet: &Inlet,
    query: &str,
    read: fn(&mut RowReader, String, &Object) -> Result<T, String>,
) -> Result<Vec<T>, TargetError> {
    let rows = inlet.client.query(query).await?;
    let mut reader = RowReader::new(&inlet.dialect);
    let own = |row: &Object| reader.device(row)?.map(|id| read(&mut reader, id, row)).transpose();
    let own: Result<_, String> = rows.iter().map(own).filter_map(Result::transpose).collect();
    own.map_err(|why| TargetError::Refused(format!("in Kusto's answer, {why}")))
}

#[tonic::async_trait]
impl Target for KustoTarget {
    fn layers(&self) -> &[Layer] {
        match self.source {
            Source::Deployed(..) => {
                &[Layer::Current, Layer::Rollup, Layer::Changes, Layer::Transitions]
            }
            Source::Query(Some(_)) => &[Layer::Changes],
            Source::Query(None) => &[],
        }
    }

    fn liberties(&self) -> Liberties {
        self.drift.lock().liberties()
    }

    fn caveats(&self) -> Vec<String> {
        let said =
            "the lookback is not checked: Kusto counts it in wall time, and fleet time was sped up";
        self.drift.lock().is_sped_up().then(|| said.to_owned()).into_iter().collect()
    }

    /// A request takes tens of milliseconds, whatever its size.
    fn grain(&self) -> Grain {
        Grain { time: Duration::from_millis(100), unacked_rows: CONCURRENT_REQUESTS * 8192 }
    }

    fn ingest(&self, _: &str, parcels: UnboundedReceiver<Parcel>) -> Replies<u64> {
        let (inlet, drift) = (Arc::clone(&self.inlet), Arc::clone(&self.drift));
        let send = move |Parcel { sequence, clock, batch }| {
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
        UnboundedReceiverStream::new(parcels).map(send).buffered(CONCURRENT_REQUESTS).boxed()
    }

    fn changes(&self, now: FleetTime, dwell: &Dwell) -> Replies<Vec<pb::Change>> {
        let inlet = Arc::clone(&self.inlet);
        let query = match &self.source {
            Source::Deployed(prefix, own) => {
                prefix.changes(now, (dwell != own).then_some(dwell.min_dwell))
            }
            Source::Query(Some(query)) => {
                dwellbench_kql::own_query(query, now, dwell.min_dwell, &inlet.dialect.tag)
            }
            Source::Query(None) => return stream::empty().boxed(),
        };
        let answer = async move {
            let mut changes = ask(&inlet, &query, RowReader::change).await?;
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
        let current = ask(inlet, &current, RowReader::current).await?;
        let mut rollup = ask(inlet, &rollup, RowReader::bin).await?;
        rollup.sort_by(|a, b| (&a.sensor, a.bin_us).cmp(&(&b.sensor, b.bin_us)));
        let transitions = ask(inlet, &transitions, RowReader::transitions).await?;
        let (current, rollup, transitions) = (Some(current), Some(rollup), Some(transitions));
        Ok(Answers { current, rollup, transitions, ..Answers::default() })
    }

    fn closing_time(&self) -> Duration {
        Duration::from_mins(1)
    }

    /// The user's own table keeps the rows, since deleting them would alter it.
    async fn close(&self) -> Result<(), TargetError> {
        let Source::Deployed(prefix, _) = &self.source else { return Ok(()) };
        self.inlet.client.command(&prefix.teardown()).await
    }
}
