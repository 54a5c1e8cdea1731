//! The queries that every pipeline answers. Each checks its request, and then visits the devices.

use dwellbench_proto::{ByPrefix, DeviceDwell, FleetTime, Pipeline, Span, View, pb};
use futures::stream::{self, StreamExt};

use super::Namespace;
use crate::shard::Shard;
use crate::shard::paging::Scope;
use crate::{Error, Pages};

impl Namespace {
    /// What became of each device's rows.
    pub fn fates(&self, selection: pb::Selection) -> Pages<pb::FatesPage> {
        self.scope(selection).pages(Shard::fates, |rows| pb::FatesPage { rows })
    }

    /// Each device's last row in reading order.
    pub fn current(&self, selection: pb::Selection) -> Pages<pb::CurrentPage> {
        let pages = self
            .require(View::Current)
            .map(|()| self.scope(selection).pages(Shard::current, |rows| pb::CurrentPage { rows }));
        pages.unwrap_or_else(|error| stream::iter([Err(error)]).boxed())
    }

    /// The bins of each device and sensor.
    pub fn rollup(&self, selection: pb::Selection) -> Pages<pb::RollupPage> {
        let pages = self
            .require(View::Rollup)
            .map(|()| self.scope(selection).pages(Shard::rollup, |rows| pb::RollupPage { rows }));
        pages.unwrap_or_else(|error| stream::iter([Err(error)]).boxed())
    }

    /// The states that outlasted the dwell.
    pub fn changes(&self, request: pb::ChangesRequest) -> Result<Pages<pb::ChangesPage>, Error> {
        self.require(View::Changes)?;
        let (now, window) = self.period(request.now_us, request.window_us)?;
        let dwell = self.dwell(request.dwell)?;
        let answer =
            move |shard: &Shard, slot, rows: &mut _| shard.changes(slot, now, &dwell, window, rows);
        Ok(self.scope(request.selection).pages(answer, |rows| pb::ChangesPage { rows }))
    }

    /// How often each device changed its status, flaps included.
    pub fn transitions(
        &self,
        request: pb::TransitionsRequest,
    ) -> Result<Pages<pb::TransitionsPage>, Error> {
        self.require(View::Changes)?;
        let (now, window) = self.period(request.now_us, request.window_us)?;
        let answer = move |shard: &Shard, slot, rows: &mut _| {
            shard.transitions(slot, now, window, request.above, rows);
        };
        Ok(self.scope(request.selection).pages(answer, |rows| pb::TransitionsPage { rows }))
    }

    /// The devices with too many transitions.
    pub fn flapping(
        &self,
        request: pb::FlappingRequest,
    ) -> Result<Pages<pb::TransitionsPage>, Error> {
        let defaults = self.defaults();
        self.transitions(pb::TransitionsRequest {
            selection: request.selection,
            now_us: request.now_us,
            window_us: request.window_us.or(Some(defaults.flapping_window.micros())),
            above: request.above.unwrap_or(defaults.flapping_above),
        })
    }

    /// Returns a fresh read of the selected devices.
    pub(super) fn scope(&self, selection: impl Into<Option<pb::Selection>>) -> Scope<'_> {
        let devices = selection.into().unwrap_or_default().devices;
        Scope { threads: &self.shards.threads, devices, fresh: true }
    }

    pub(super) fn require(&self, view: View) -> Result<(), Error> {
        let is_there = self.pipeline.read().view_from(view) != FleetTime::MAX;
        is_there.then_some(()).ok_or(Error::NoView(view))
    }

    pub(super) fn period(
        &self,
        now_us: Option<i64>,
        window_us: Option<i64>,
    ) -> Result<(FleetTime, Span), Error> {
        let now = now_us.map(FleetTime).or_else(|| self.shards.producers.lock().now());
        Ok((now.unwrap_or(FleetTime::MIN), Span::UNLIMITED.or_wire("window", window_us)?))
    }

    pub(super) fn dwell(&self, asked: Option<pb::Dwell>) -> Result<ByPrefix<DeviceDwell>, Error> {
        let Some(asked) = asked else { return Ok(self.pipeline().dwells()) };
        Ok(Pipeline::default().asked(asked)?.dwells())
    }
}
