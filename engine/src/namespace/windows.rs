//! The queries of hopping and session windows.

use dwellbench_proto::{FleetTime, View, Windows, pb};

use super::Namespace;
use crate::layers::{window_edge, windows};
use crate::shard::paging::Scope;
use crate::shard::{Shard, Slot};
use crate::{Error, Pages};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Hopping,
    Sessions,
}

impl Namespace {
    /// Windows of one size, which start at each multiple of a hop.
    pub fn hopping(&self, request: pb::HoppingRequest) -> Result<Pages<pb::WindowsPage>, Error> {
        let pb::HoppingRequest { selection, now_us, window_us, size_us, hop_us } = request;
        let asked = pb::WindowSettings { size_us, hop_us, window_us, gap_us: None };
        let (scope, now) = (self.scope(selection), self.period(now_us, None)?.0);
        self.windows(scope, Kind::Hopping, asked, now, |rows| pb::WindowsPage { rows })
    }

    /// Series of bins without a long gap.
    pub fn sessions(&self, request: pb::SessionsRequest) -> Result<Pages<pb::WindowsPage>, Error> {
        let pb::SessionsRequest { selection, now_us, window_us, gap_us } = request;
        let asked = pb::WindowSettings { gap_us, window_us, ..Default::default() };
        let (scope, now) = (self.scope(selection), self.period(now_us, None)?.0);
        self.windows(scope, Kind::Sessions, asked, now, |rows| pb::WindowsPage { rows })
    }

    pub(super) fn windows<Page: Send + 'static>(
        &self,
        scope: Scope<'_>,
        kind: Kind,
        asked: pb::WindowSettings,
        now: FleetTime,
        page: fn(Vec<pb::WindowStats>) -> Page,
    ) -> Result<Pages<Page>, Error> {
        self.require(View::Rollup)?;
        let (pipeline, bin) = (self.pipeline(), self.pipeline().bin);
        let settings = pipeline.windows.unwrap_or_default().with(asked)?;
        if kind == Kind::Hopping {
            settings.check_hopping(bin)?;
        }
        let Windows { size, hop, gap, window, .. } = settings;
        let edge = window_edge(now, window);
        let answer = move |shard: &Shard, slot: Slot, rows: &mut _| {
            shard.windows(slot, edge, rows, |bins| match kind {
                Kind::Hopping => windows::hopping(bins, size, hop),
                Kind::Sessions => windows::sessions(bins, bin, gap),
            });
        };
        Ok(scope.pages(answer, page))
    }
}
