//! A namespace's device table, and its queries about equipment.

use std::sync::Arc;

use dwellbench_proto::{Equipment, FleetTime, Span, View, pb};
use futures::stream::{self, StreamExt, TryStreamExt};

use super::{Namespace, blocking, notices};
use crate::layers::window_edge;
use crate::shard::{Shard, Tested, paging};
use crate::{Error, Pages};

impl Namespace {
    /// Changes the device table. Queries see it once this returns, and so does every alert that is
    /// decided from then on.
    pub async fn set_devices(&self, change: pb::SetDevicesRequest) -> Result<(), Error> {
        change.devices.iter().try_for_each(pb::DeviceInfo::validate)?;
        let (shards, writer) = (Arc::clone(&self.shards), self.writer.clone());
        blocking(move || {
            let mut log = writer.as_ref().map(|writer| writer.log().lock());
            log.as_mut().map(|log| log.append_devices(&change)).transpose()?;
            shards.set_devices(change);
            Ok(())
        })
        .await
    }

    /// The device table.
    pub fn devices(&self, selection: pb::Selection) -> Pages<pb::DevicesPage> {
        let mut wanted = selection.devices;
        wanted.sort_unstable();
        wanted.dedup();
        let wanted = Arc::new(wanted);
        let parts = stream::iter(self.shards.threads.clone()).then(move |thread| {
            let wanted = Arc::clone(&wanted);
            thread.ask(move |shard| shard.listed_devices(&wanted))
        });
        let pages = parts.map_ok(|rows| {
            let pages = paging::cut_by_size(rows).into_iter();
            stream::iter(pages.map(|rows| Ok(pb::DevicesPage { rows })))
        });
        pages.try_flatten().boxed()
    }

    /// Each sensor's recent mean, against its thresholds.
    pub fn levels(&self, request: pb::WindowRequest) -> Result<Pages<pb::LevelsPage>, Error> {
        self.require(View::Rollup)?;
        let edge = self.edge(request.now_us, request.window_us, self.defaults().level_window)?;
        let answer = move |shard: &Shard, slot, rows: &mut _| shard.levels(slot, edge, rows);
        Ok(self.scope(request.selection).pages(answer, |rows| pb::LevelsPage { rows }))
    }

    /// The rollup, in bins that are a multiple of the pipeline's.
    pub fn bins(&self, request: pb::BinsRequest) -> Result<Pages<pb::RollupPage>, Error> {
        self.require(View::Rollup)?;
        let edge = self.edge(request.now_us, request.window_us, Span::UNLIMITED)?;
        let bin = self.pipeline().bin;
        let width = bin.or_wire("bin", request.bin_us)?;
        if width < bin || width.micros() % bin.micros() != 0 {
            return Err(Error::UnevenBin { asked: width, bin });
        }
        let answer = move |shard: &Shard, slot, rows: &mut _| shard.bins(slot, edge, width, rows);
        Ok(self.scope(request.selection).pages(answer, |rows| pb::RollupPage { rows }))
    }

    /// The devices that have lately stopped sending.
    pub fn silent(&self, request: pb::SilentRequest) -> Result<Pages<pb::SilentPage>, Error> {
        let settings = self.equipment()?;
        let (now, _) = self.period(request.now_us, None)?;
        let after = settings.silent_after.or_wire("after", request.after_us)?;
        let until = settings.silent_until.or_wire("until", request.until_us)?;
        Equipment::check_silence(after, until)?;
        let answer =
            move |shard: &Shard, slot, rows: &mut _| shard.silent(slot, now, [after, until], rows);
        Ok(self.scope(request.selection).pages(answer, |rows| pb::SilentPage { rows }))
    }

    /// The sensors whose greatest value stands out, and how many pure noise would give.
    pub fn outliers(&self, request: pb::OutliersRequest) -> Result<Pages<pb::OutliersPage>, Error> {
        let settings = self.equipment()?;
        let edge = self.edge(request.now_us, request.window_us, settings.outlier_window)?;
        let above = request.above.unwrap_or(settings.outlier_above);
        Equipment::check_outlier_limit(above)?;
        Ok(self.scope(request.selection).pages(
            move |shard, slot, rows| shard.outliers(slot, edge, above, rows),
            |tested: Vec<Tested>| pb::OutliersPage {
                tested: tested.len() as u64,
                expected_by_chance: tested.iter().map(|series| series.chance).sum(),
                rows: tested.into_iter().filter_map(|series| series.outlier).collect(),
            },
        ))
    }

    /// The alerts that have fired.
    pub fn alerts(&self, request: pb::AlertsRequest) -> Result<Pages<pb::AlertsPage>, Error> {
        self.fired(request, false)
    }

    /// The digests that are complete, in order of time.
    pub fn digests(&self, request: pb::AlertsRequest) -> Result<Pages<pb::Digest>, Error> {
        let lines = self.fired(request, true)?.map_ok(|page| page.rows).try_concat();
        let clock = {
            // No batch is half queued, so every shard gets at least as far as the first.
            let _one_order = self.shards.producers.lock();
            self.shards.threads[0].ask(|shard| shard.least_clock())
        };
        let digests = async move {
            let through = clock.await?;
            let complete = notices::take_digests(&mut lines.await?, through);
            Ok::<_, Error>(stream::iter(complete.into_iter().map(Ok)))
        };
        Ok(stream::once(digests).try_flatten().boxed())
    }

    /// Alerts and digests as they fire. It covers every batch that is ingested after this returns.
    pub fn follow(&self) -> Result<Pages<pb::Notice>, Error> {
        self.equipment()?;
        // Every shard joins between the same two batches.
        let _one_order = self.shards.producers.lock();
        Ok(notices::follow(&self.shards.threads))
    }

    fn fired(
        &self,
        request: pb::AlertsRequest,
        digests: bool,
    ) -> Result<Pages<pb::AlertsPage>, Error> {
        self.equipment()?;
        let after = request.after_us.map_or(FleetTime::MIN, FleetTime);
        let answer =
            move |shard: &Shard, slot, rows: &mut _| shard.fired(slot, after, digests, rows);
        Ok(self.scope(request.selection).pages(answer, |rows| pb::AlertsPage { rows }))
    }

    pub(super) fn equipment(&self) -> Result<Equipment, Error> {
        self.pipeline().equipment.clone().ok_or(Error::NotWatching)
    }

    /// Returns the settings for the queries that also a pipeline without `equipment` answers.
    pub(super) fn defaults(&self) -> Equipment {
        self.pipeline().equipment.clone().unwrap_or_default()
    }

    fn edge(
        &self,
        now_us: Option<i64>,
        window_us: Option<i64>,
        default: Span,
    ) -> Result<FleetTime, Error> {
        let (now, window) = self.period(now_us, window_us.or(Some(default.micros())))?;
        Ok(window_edge(now, window))
    }
}
