//! All that can be asked of a feed that had to start over: its messages, folded, are the changes.

use std::collections::BTreeMap;

use dwellbench_proto::pb;

use super::Tally;
use crate::{Change, FeedMessage};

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
        let mut by_device = BTreeMap::<&str, [Vec<Change<'_>>; 2]>::new();
        for change in changes {
            by_device.entry(&change.device_id).or_default()[0].push(change.into());
        }
        for sent in messages {
            let device = sent.change.as_ref().map_or("", |change| &change.device_id);
            let (message, [_, folded]) =
                (FeedMessage::from(sent), by_device.entry(device).or_default());
            if !message.retracted {
                folded.push(message.change);
            } else if let Some(place) = folded.iter().rposition(|row| *row == message.change) {
                folded.remove(place);
            } else {
                tally.differ(Some(device), None, Some(&message));
            }
        }
        for (device, [expected, mut folded]) in by_device {
            folded.sort_by_key(|change| change.changed_at);
            let expired = if may_expire { folded.len().saturating_sub(expected.len()) } else { 0 };
            tally.diff(device, &expected, &folded[expired..]);
        }
        tally
    }
}
