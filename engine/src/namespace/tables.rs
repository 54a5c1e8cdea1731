//! Reading a namespace's tables.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::sync::Arc;

use dwellbench_proto::{Fate, FleetTime, PipelineError, Row, Span, TableRows, pb, table};
use futures::stream::{self, StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::{Namespace, blocking};
use crate::layers::saved::SideRow;
use crate::raw::{PageBuilder, RowFilter, Snapshot};
use crate::{Error, Pages};

/// Readers are limited, since each takes a thread and holds the event ids of its devices.
pub(super) const MAX_RAW_READERS: usize = 8;
/// A reader of the log works so many pages ahead of its client.
const PAGES_AHEAD: usize = 2;

/// The arrivals that a request names.
pub(super) fn arrivals(
    from_us: Option<i64>,
    to_us: Option<i64>,
) -> Result<Range<FleetTime>, Error> {
    let range = from_us.map_or(FleetTime::MIN, FleetTime)..to_us.map_or(FleetTime::MAX, FleetTime);
    let backwards = PipelineError { key: "from", problem: "must be earlier than to" };
    if range.is_empty() { Err(backwards.into()) } else { Ok(range) }
}

fn paginate(rows: Vec<SideRow>) -> Vec<TableRows> {
    let mut pages = PageBuilder::default();
    for SideRow { row, fate } in rows {
        pages.push(&Row::from(&row), Fate::from_wire(fate).unwrap_or(Fate::Unrecognised));
    }
    pages.finish()
}

fn enrich(page: &mut TableRows, listed: &HashMap<String, pb::DeviceInfo>) {
    let ids = (0..page.batch.len()).map(|row| page.batch.device_ids.text(row));
    for pb::DeviceInfo { device_id, name, facility, .. } in ids.filter_map(|id| listed.get(id)) {
        if !page.devices.contains_key(device_id) {
            let enrichment = pb::Enrichment { name: name.clone(), facility: facility.clone() };
            page.devices.insert(device_id.clone(), enrichment);
        }
    }
}

impl Namespace {
    /// Blocks while the log is being written.
    pub(crate) fn describe(&self, name: String) -> pb::NamespaceDescription {
        let log = self.writer.as_ref().map(|writer| writer.log().lock());
        pb::NamespaceDescription {
            name,
            pipeline: Some((*self.pipeline()).clone().into()),
            raw_from_us: log.as_ref().and_then(|log| Some(log.snapshot.reaches_back_to()?.0)),
            durable: log.is_some_and(|log| log.snapshot.is_durable()),
        }
    }

    /// A table's rows, each with its fate.
    pub async fn read(&self, request: pb::ReadRequest) -> Result<Pages<pb::TablePage>, Error> {
        let arrivals = arrivals(request.from_us, request.to_us)?;
        let (name, selection) = (request.table, request.selection.unwrap_or_default());
        let pages = match name.as_str() {
            table::RAW => self.read_log(selection, arrivals, false).await?,
            table::TELEMETRY => self.read_log(selection, arrivals, true).await?,
            _ => self.read_side_table(name, selection, arrivals)?,
        };
        Ok(pages.map_ok(pb::TablePage::from).boxed())
    }

    fn read_side_table(
        &self,
        name: String,
        selection: pb::Selection,
        arrivals: Range<FleetTime>,
    ) -> Result<Pages<TableRows>, Error> {
        let pipeline = self.pipeline();
        if !pipeline.side_tables().contains(name.as_str()) {
            let known: Vec<_> =
                [table::RAW, table::TELEMETRY].into_iter().chain(pipeline.side_tables()).collect();
            return Err(Error::NoTable {
                name: name.chars().take(100).collect(),
                known: known.join(", "),
            });
        }
        let pages = self.scope(selection).pages(
            move |shard, slot, rows| shard.side_rows(slot, &name, &arrivals, rows),
            paginate,
        );
        Ok(pages.map_ok(|pages| stream::iter(pages.into_iter().map(Ok))).try_flatten().boxed())
    }

    async fn read_log(
        &self,
        selection: pb::Selection,
        arrivals: Range<FleetTime>,
        telemetry: bool,
    ) -> Result<Pages<TableRows>, Error> {
        let busy = Error::Limit { what: "readers of the raw rows", limit: MAX_RAW_READERS };
        let turn = Arc::clone(&self.raw_readers).try_acquire_owned().map_err(|_| busy)?;
        let log = self.snapshot(telemetry).await?;
        let mut listed = HashMap::new();
        if telemetry {
            let rows =
                self.devices(selection.clone()).map_ok(|page| page.rows).try_concat().await?;
            listed.extend(rows.into_iter().map(|row| (row.device_id.clone(), row)));
        }
        let filter =
            RowFilter { devices: selection.devices.into_iter().collect(), arrivals, telemetry };
        let (pages, answer) = mpsc::channel(PAGES_AHEAD);
        let reading = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            log.trace(&filter, |mut page| {
                enrich(&mut page, &listed);
                pages.blocking_send(page).map_err(|_| Error::Stopped)
            })
        });
        let failure = stream::once(reading).filter_map(async |outcome| {
            match outcome.unwrap_or(Err(Error::Stopped)).err()? {
                Error::Storage { cause, .. } if cause.kind() == ErrorKind::NotFound => {
                    Some(Err(Error::ExpiredMeanwhile))
                }
                error => Some(Err(error)),
            }
        });
        Ok(ReceiverStream::new(answer).map(Ok).chain(failure).boxed())
    }

    async fn snapshot(&self, for_telemetry: bool) -> Result<Snapshot, Error> {
        let writer = self.writer.clone().ok_or(Error::NoRaw)?;
        let log = blocking(move || Ok(writer.log().lock().snapshot.clone())).await?;
        let (pipeline, durable) = (self.pipeline(), log.is_durable());
        let retention = if for_telemetry {
            pipeline.telemetry_retention(durable)
        } else {
            pipeline.raw_retention(durable)
        };
        if retention == Span::ZERO { Err(Error::NoRaw) } else { Ok(log) }
    }
}
