//! Joins what the shards fire into one stream, and their lines into digests.

use dwellbench_proto::{FleetTime, pb};
use futures::stream::{self, StreamExt};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use crate::shard::paging::cut_by_size;
use crate::shard::thread::ShardThread;
use crate::{Error, Pages};

/// A follower may leave what so many batches fired in one shard unread.
const MAX_UNREAD: usize = 1 << 14;

/// Takes the lines up to `through` out of `lines`, and returns their digests in order of time.
pub fn take_digests(lines: &mut Vec<pb::Alert>, through: Option<FleetTime>) -> Vec<pb::Digest> {
    let is_complete = |line: &mut pb::Alert| Some(FleetTime(line.at_us)) <= through;
    let mut complete: Vec<_> = lines.extract_if(.., is_complete).collect();
    complete.sort_unstable_by(|a, b| {
        (a.at_us, &a.device_id, &a.subject).cmp(&(b.at_us, &b.device_id, &b.subject))
    });
    let mut digests = Vec::new();
    for lines in complete.chunk_by(|a, b| a.at_us == b.at_us) {
        let mut parts = cut_by_size(lines.to_vec()).into_iter().peekable();
        while let Some(rows) = parts.next() {
            let continues = parts.peek().is_some();
            digests.push(pb::Digest { at_us: lines[0].at_us, rows, continues });
        }
    }
    digests
}

/// Passes each alert on at once. A digest waits until every shard has got past its instant.
pub(crate) fn follow(threads: &[ShardThread]) -> Pages<pb::Notice> {
    let shards = threads.iter().enumerate().map(|(number, thread)| {
        let (follower, fired) = mpsc::channel(MAX_UNREAD);
        thread.tell(|shard| shard.follow(follower));
        let fired = ReceiverStream::new(fired).map(move |fired| Ok((number, fired)));
        fired.chain(stream::iter([Err(Error::MissedAlerts)]))
    });
    let mut shards = stream::select_all(shards);
    let mut through = vec![None; threads.len()];
    Box::pin(async_stream::try_stream! {
        yield pb::Notice::default();
        let mut lines = Vec::new();
        while let Some(next) = shards.next().await {
            let (number, mut fired) = next?;
            lines.extend(fired.alerts.extract_if(.., |line| line.kind() == pb::AlertKind::Digest));
            for alerts in cut_by_size(fired.alerts) {
                yield pb::Notice { alerts, digest: None };
            }
            through[number] = fired.through;
            for digest in take_digests(&mut lines, through.iter().min().copied().flatten()) {
                yield pb::Notice { alerts: Vec::new(), digest: Some(digest) };
            }
        }
    })
}
