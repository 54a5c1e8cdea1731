//! Finds what a user's pipeline leaves out of its answers throughout.

use dwellbench_checker::{Change, Conformance, Liberties, Omissions};
use dwellbench_proto::{FleetTime, pb};

use super::pages::ask;
use crate::driver::Driver;
use crate::error::Result;
use crate::runtime;
use crate::source::LoadSource;

impl Driver {
    /// Takes the changes of the whole fleet. dwellbench's own engine may leave out nothing.
    pub(super) async fn find_omissions(
        &self,
        source: &LoadSource,
        changes: Option<&[pb::Change]>,
    ) -> Result<Omissions> {
        if self.target.engine().is_some() {
            return Ok(Omissions::default());
        }
        let all = source.devices();
        let devices = all.start..all.end.min(all.start + Omissions::SAMPLE_DEVICES);
        let ids = source.device_ids(devices.clone());
        let (mut answers, kept) =
            ask(&*self.target, &ids, self.clock, self.asks_kept(), self.settings.timeout).await?;
        let current = answers.current.take().unwrap_or_default();
        let is_sampled = |change: &&pb::Change| ids.contains(&change.device_id);
        answers.changes = changes.map(|all| all.iter().filter(is_sampled).cloned().collect());
        let judge = source.judge(Liberties::default());
        let sample = runtime::blocking(move |_| judge(devices, answers.by_device())).await?;
        Ok(Omissions::find(
            changes.into_iter().flatten().map(Change::from),
            current.iter().map(|row| FleetTime(row.timestamp_us)),
            kept.iter().flatten().map(|row| row.timestamp),
            &sample.conformance,
        ))
    }

    /// Follows the last page, and has the result say what was left out.
    pub(super) fn conclude_omissions(&mut self, found: &mut Conformance, omissions: Omissions) {
        self.seen.omissions = omissions;
        self.seen.notes = found.conclude_omissions(omissions);
    }
}
