//! All that can be asked of a feed that had to start over: its messages, folded, are the changes.

use std::collections::BTreeMap;

use dwellbench_proto::pb;

use super::Tally;
use crate::{Change, FeedMessage};

/// For each row, the places of the messages that settled it and were not taken back.
type Standing<'a> = BTreeMap<Change<'a>, Vec<usize>>;

impl Tally {
    /// Holds the messages since the last start against the answer to the changes query, for so many
    /// devices. Expiry retracts nothing, so where rows `may_expire` the fold may have older ones.
    pub fn of_folded_feed(
        messages: &[pb::FeedMessage],
        changes: &[pb::Change],
        devices: u64,
        may_expire: bool,
    ) -> Self {
        let mut tally = Self { devices, rows: changes.len() as u64, ..Self::default() };
        let mut by_device = BTreeMap::<&str, (Vec<Change<'_>>, Standing<'_>)>::new();
        for change in changes {
            by_device.entry(&change.device_id).or_default().0.push(change.into());
        }
        for (turn, sent) in messages.iter().enumerate() {
            let device = sent.change.as_ref().map_or("", |change| &change.device_id);
            let (message, (_, standing)) =
                (FeedMessage::from(sent), by_device.entry(device).or_default());
            let turns = standing.entry(message.change).or_default();
            if !message.retracted {
                turns.push(turn);
            } else if turns.pop().is_none() {
                tally.differ(Some(device), None, Some(&message));
            }
        }
        for (device, (expected, standing)) in by_device {
            let rows =
                standing.iter().flat_map(|(row, turns)| turns.iter().map(|turn| (*row, turn)));
            let mut rows: Vec<_> = rows.collect();
            rows.sort_by_key(|(row, turn)| (row.changed_at, *turn));
            let folded: Vec<_> = rows.into_iter().map(|(row, _)| row).collect();
            let expired = if may_expire { folded.len().saturating_sub(expected.len()) } else { 0 };
            tally.diff(device, &expected, &folded[expired..]);
        }
        tally
    }
}
