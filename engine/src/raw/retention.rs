//! When a checkpoint is worth its cost, and which files it lets go.

use dwellbench_proto::{FleetTime, Span};

use super::format::{Checkpoint, Manifest};

/// Less log than this is not worth a checkpoint, however old it is.
const LEAST_BYTES: u64 = 64 << 10;
/// So much log takes a second or two to recover, and then a checkpoint is made to spare that.
const SLOW_RECOVERY_BYTES: u64 = 1 << 30;
/// Such a checkpoint adds at most about one part in so many to what is written.
const LOG_BYTES_PER_CHECKPOINT_BYTE: u64 = 8;

/// Whether enough fleet time lies between two checkpoints for both to be of use to expiry.
fn far_apart(earlier_us: i64, later_us: i64, retention: Span) -> bool {
    retention != Span::UNLIMITED
        && FleetTime(later_us).since(FleetTime(earlier_us)).micros() >= retention.micros() / 2
}

impl Manifest {
    pub(super) fn wants_checkpoint(&self, retention: Span) -> bool {
        let last = self.checkpoints.last().copied();
        let (segments, cost) = (self.segments_after(last), last.map_or(0, |last| last.bytes));
        let bytes: u64 = segments.iter().map(|segment| segment.bytes).sum();
        let since = last.map(|last| last.latest_us).or_else(|| self.first_arrival());
        let now = segments.last().and_then(|segment| segment.latest_us);
        let aged = since.zip(now).is_some_and(|(since, now)| far_apart(since, now, retention));
        aged && bytes >= cost.max(LEAST_BYTES)
            || bytes >= SLOW_RECOVERY_BYTES.max(cost * LOG_BYTES_PER_CHECKPOINT_BYTE)
    }

    fn first_arrival(&self) -> Option<i64> {
        self.segments.iter().find_map(|segment| segment.earliest_us)
    }

    /// Adds the newest checkpoint, and leaves out the files that are no longer needed.
    pub(super) fn add_checkpoint(&mut self, newest: Checkpoint, retention: Span) {
        // The one that was the newest stays only if expiry will have a use for it.
        if let Some((last, earlier)) = self.checkpoints.split_last()
            && self.base().is_none_or(|base| base.before_segment != last.before_segment)
            && let Some(since) = earlier.last().map(|it| it.latest_us).or(self.first_arrival())
            && !far_apart(since, last.latest_us, retention)
        {
            self.checkpoints.pop();
        }
        self.checkpoints.push(newest);

        // The slowest producer that is still sending shows how far fleet time has come.
        let now = self.segments.iter().rev().find_map(|segment| segment.earliest_us);
        let expired = |checkpoint: &Checkpoint| {
            let age = now.map(|now| FleetTime(now).since(FleetTime(checkpoint.latest_us)));
            retention == Span::ZERO || age.is_some_and(|age| age > retention)
        };
        if let Some(base) = self.checkpoints.iter().rposition(expired) {
            self.checkpoints.drain(..base);
            let first = self.checkpoints[0].before_segment;
            self.segments.retain(|segment| segment.number >= first);
        }
    }
}
