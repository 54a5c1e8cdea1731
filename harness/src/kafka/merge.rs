//! Makes one answer of the partitions' answers.

use std::collections::{BTreeMap, HashMap};
use std::future::ready;

use dwellbench_proto::{Counts, histogram, pb};
use futures::stream::{self, Stream, StreamExt, TryStreamExt};
use prost::bytes::Bytes;
use tonic::{Status, Streaming};

use super::fan_out::{Pages, Part, flaw_of};

/// A page whose rows each belong to a device.
pub trait DevicePage: Send + 'static {
    fn devices(&self) -> impl DoubleEndedIterator<Item = &str>;
}

macro_rules! device_pages {
    ($($page:ident)*) => {$(
        impl DevicePage for pb::$page {
            fn devices(&self) -> impl DoubleEndedIterator<Item = &str> {
                self.rows.iter().map(|row| row.device_id.as_str())
            }
        }
    )*};
}

device_pages!(FatesPage CurrentPage RollupPage ChangesPage TransitionsPage);
device_pages!(LevelsPage SilentPage OutliersPage AlertsPage);

/// The pages in any order. If the answer is incomplete, an error follows the last.
pub fn any_order<T: Send + 'static>(parts: Vec<Part<Streaming<T>>>) -> Pages<T> {
    let flaw = stream::iter(flaw_of(&parts).map(Err));
    stream::select_all(parts.into_iter().map(Part::pages)).chain(flaw).boxed()
}

/// The same, with each device's rows together. A device that two partitions answer for is an
/// error, since neither has seen all of its rows.
pub fn by_device<Page: DevicePage>(parts: Vec<Part<Streaming<Page>>>) -> Pages<Page> {
    let flaw = stream::iter(flaw_of(&parts).map(Err));
    let groups = parts.into_iter().map(|part| {
        let partition = part.note.partition;
        whole_devices(part.pages()).map_ok(move |pages| (partition, pages)).boxed()
    });
    let mut homes = HashMap::<Box<str>, i32>::new();
    let checked = stream::select_all(groups).and_then(move |(partition, pages)| {
        // Rows without a device id have no home.
        let mut last = "";
        for device in pages.iter().flat_map(Page::devices).filter(|device| !device.is_empty()) {
            if std::mem::replace(&mut last, device) != device
                && let Some(other) = homes.insert(device.into(), partition).filter(|it| *it != partition)
            {
                return ready(Err(Status::data_loss(format!(
                    "the device {device:?} has rows in partitions {other} and {partition}; all \
                     producers must key by device, with one partitioner and one number of partitions"
                ))));
            }
        }
        ready(Ok(stream::iter(pages).map(Ok)))
    });
    checked.try_flatten().chain(flaw).boxed()
}

/// Groups the pages so that no device goes on in the next group.
fn whole_devices<Page: DevicePage>(
    pages: Pages<Page>,
) -> impl Stream<Item = Result<Vec<Page>, Status>> {
    stream::try_unfold((pages.fuse(), None), |(mut pages, ahead): (_, Option<Page>)| async {
        let mut group = Vec::from_iter(ahead);
        while let Some(page) = pages.try_next().await? {
            if group.last().is_some_and(|last| last.devices().next_back() != page.devices().next())
            {
                return Ok(Some((group, (pages, Some(page)))));
            }
            group.push(page);
        }
        Ok((!group.is_empty()).then_some((group, (pages, None))))
    })
}

/// Streams that have no end of their own. Each message comes with the least clock of the
/// partitions, once all have told one.
pub fn with_least_clock<T: Send + 'static>(
    parts: Vec<Part<Streaming<T>>>,
    clock_of: fn(&T) -> Option<i64>,
) -> Result<Pages<(T, Option<i64>)>, Status> {
    flaw_of(&parts).map_or(Ok(()), Err)?;
    let mut clocks = vec![None; parts.len()];
    let streams = parts.into_iter().enumerate().map(|(place, part)| {
        let ended = Status::unavailable(format!("partition {} has moved", part.note.partition));
        part.pages().chain(stream::iter([Err(ended)])).map_ok(move |message| (place, message))
    });
    let merged = stream::select_all(streams).map_ok(move |(place, message)| {
        clocks[place] = clocks[place].max(clock_of(&message));
        (message, clocks.iter().min().copied().flatten())
    });
    Ok(merged.boxed())
}

/// Counts add up, and so do the processes, of which each is counted once.
pub fn stats(parts: Vec<Part<pb::NamespaceStats>>) -> pb::NamespaceStats {
    let (mut whole, mut counts) = (pb::NamespaceStats::default(), Vec::new());
    let mut processes = BTreeMap::new();
    for Part { reply, note, owner } in parts {
        counts.push(Counts::from(reply.counts.unwrap_or_default()));
        processes.insert(owner, reply.process.unwrap_or_default());
        whole.unreadable_records += note.unreadable;
        whole.incomplete = whole.incomplete.or(note.flaw);
        whole.raised_rows += reply.raised_rows;
        whole.repeated_batches += reply.repeated_batches;
        whole.ids_held += reply.ids_held;
        whole.now_us = whole.now_us.into_iter().chain(reply.now_us).min();
        whole.shards.extend(reply.shards);
        add_histogram(&mut whole.queue_wait_ns, &reply.queue_wait_ns);
        for layer in reply.layers {
            let Some(sum) = whole.layers.iter_mut().find(|sum| sum.name == layer.name) else {
                whole.layers.push(layer);
                continue;
            };
            sum.rows_in += layer.rows_in;
            sum.rows_out += layer.rows_out;
            sum.busy_ns += layer.busy_ns;
            sum.state_bytes += layer.state_bytes;
            add_histogram(&mut sum.service_ns, &layer.service_ns);
        }
    }
    let process = pb::ProcessStats {
        resident_bytes: processes.values().map(|process| process.resident_bytes).sum(),
        peak_resident_bytes: processes.values().map(|process| process.peak_resident_bytes).sum(),
        cpu_ms: processes.values().map(|process| process.cpu_ms).sum(),
    };
    let counts = Some(counts.into_iter().sum::<Counts>().into());
    pb::NamespaceStats { counts, process: Some(process), ..whole }
}

fn add_histogram(whole: &mut Bytes, part: &[u8]) {
    let mut sum = histogram::decode(whole).unwrap_or_else(|_| histogram::new());
    if let Ok(part) = histogram::decode(part) {
        histogram::merge(&mut sum, &part);
    }
    *whole = histogram::encode(&sum);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_device_that_spans_pages_stays_in_one_group() {
        let page = |ids: &str| {
            let row = |id: char| pb::Change { device_id: id.into(), ..pb::Change::default() };
            Ok(pb::ChangesPage { rows: ids.chars().map(row).collect() })
        };
        let pages = stream::iter(["ab", "bb", "bc", "d", "e", "ef"].map(page)).boxed();
        let sizes: Vec<_> =
            whole_devices(pages).map_ok(|group| group.len()).try_collect().await.unwrap();
        assert_eq!(sizes, [3, 1, 2]);
    }
}
