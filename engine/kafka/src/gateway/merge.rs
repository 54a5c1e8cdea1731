//! Makes one answer of the partitions' answers.

use std::collections::{BTreeMap, HashMap};
use std::future::ready;

use dwellbench_engine::methods::Replies;
use dwellbench_engine::queries::DevicePage;
use dwellbench_proto::{Counts, histogram, pb};
use futures::stream::{self, Stream, StreamExt, TryStreamExt};
use prost::bytes::Bytes;
use tonic::Status;

use super::fan_out::{Part, incomplete_error};

/// Streams the pages in any order. If the answer is incomplete, an error follows the last.
pub fn any_order<T: Send + 'static>(parts: Vec<Part<Replies<T>>>) -> Replies<T> {
    let incomplete = stream::iter(incomplete_error(&parts).map(Err));
    stream::select_all(parts.into_iter().map(|part| part.reply)).chain(incomplete).boxed()
}

/// Streams the pages with each device's rows together. A device that two partitions answer for is
/// an error, since neither has seen all of its rows.
pub fn by_device<Page: DevicePage>(parts: Vec<Part<Replies<Page>>>) -> Replies<Page> {
    let incomplete = stream::iter(incomplete_error(&parts).map(Err));
    let groups = parts.into_iter().map(|part| {
        let partition = part.header.partition;
        whole_devices(part.reply).map_ok(move |pages| (partition, pages)).boxed()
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
    checked.try_flatten().chain(incomplete).boxed()
}

/// Groups the pages so that no device goes on in the next group.
fn whole_devices<Page: DevicePage>(
    pages: Replies<Page>,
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

/// Merges streams that have no end of their own. Each message comes with the least clock of the
/// partitions, once all have sent a clock.
pub fn with_least_clock<T: Send + 'static>(
    parts: Vec<Part<Replies<T>>>,
    clock_of: fn(&T) -> Option<i64>,
) -> Result<Replies<(T, Option<i64>)>, Status> {
    incomplete_error(&parts).map_or(Ok(()), Err)?;
    let mut clocks = vec![None; parts.len()];
    let streams = parts.into_iter().enumerate().map(|(place, part)| {
        let ended = Status::unavailable(format!("partition {} has moved", part.header.partition));
        part.reply.chain(stream::iter([Err(ended)])).map_ok(move |message| (place, message))
    });
    let merged = stream::select_all(streams).map_ok(move |(place, message)| {
        clocks[place] = clocks[place].max(clock_of(&message));
        (message, clocks.iter().min().copied().flatten())
    });
    Ok(merged.boxed())
}

/// Adds up the partitions' figures, and counts each process once. Every message is taken apart
/// field by field, so that a new field does not compile until it is merged too.
pub fn stats(parts: Vec<Part<pb::NamespaceStats>>) -> pb::NamespaceStats {
    let (mut whole, mut all_counts) = (pb::NamespaceStats::default(), Vec::new());
    let mut processes = BTreeMap::new();
    for Part { reply, header, owner } in parts {
        let pb::NamespaceStats {
            counts,
            raised_rows,
            repeated_batches,
            now_us,
            layers,
            shards,
            queue_wait_ns,
            ids_held,
            process,
            unreadable_records,
            incomplete,
            freshness,
        } = reply;
        all_counts.push(Counts::from(counts.unwrap_or_default()));
        processes.insert(owner, process.unwrap_or_default());
        whole.unreadable_records += unreadable_records + header.unreadable;
        whole.raised_rows += raised_rows;
        whole.repeated_batches += repeated_batches;
        whole.ids_held += ids_held;
        whole.now_us = whole.now_us.into_iter().chain(now_us).min();
        whole.shards.extend(shards);
        let mut is_readable = add_histogram(&mut whole.queue_wait_ns, &queue_wait_ns);
        for layer in layers {
            is_readable &= add_layer(&mut whole.layers, layer);
        }
        if let Some(freshness) = freshness {
            is_readable &= add_freshness(whole.freshness.get_or_insert_default(), freshness);
        }
        let unreadable = (!is_readable).then(|| {
            format!("partition {} sent a histogram that cannot be decoded", header.partition)
        });
        whole.incomplete = whole.incomplete.or(header.incomplete).or(incomplete).or(unreadable);
    }
    let sum = whole.process.insert(pb::ProcessStats::default());
    for pb::ProcessStats { resident_bytes, peak_resident_bytes, cpu_ms } in processes.into_values()
    {
        sum.resident_bytes += resident_bytes;
        sum.peak_resident_bytes += peak_resident_bytes;
        sum.cpu_ms += cpu_ms;
    }
    pb::NamespaceStats { counts: Some(all_counts.into_iter().sum::<Counts>().into()), ..whole }
}

/// Joins what the partitions say of each namespace. A producer rests if it does in all of them.
pub fn states(parts: impl Iterator<Item = pb::NamespaceState>) -> pb::NamespaceStates {
    let least = |a: Option<i64>, b| a.into_iter().chain(b).min();
    let mut all = BTreeMap::<_, (pb::NamespaceState, BTreeMap<_, pb::ProducerState>)>::new();
    for pb::NamespaceState { name, created_us, rows, devices, shards, producers } in parts {
        let (sum, known) = all.entry(name).or_default();
        sum.created_us = least(sum.created_us, created_us);
        (sum.rows, sum.devices, sum.shards) =
            (sum.rows + rows, sum.devices + devices, sum.shards + shards);
        for part in producers {
            let sum = known.entry(part.name.clone()).or_insert_with(|| part.clone());
            sum.clock_us = least(sum.clock_us, part.clock_us);
            sum.heard_us = sum.heard_us.max(part.heard_us);
            sum.sequence = sum.sequence.max(part.sequence);
            sum.resting &= part.resting;
        }
    }
    let namespaces = all.into_iter().map(|(name, (sum, producers))| pb::NamespaceState {
        name,
        producers: producers.into_values().collect(),
        ..sum
    });
    pb::NamespaceStates { namespaces: namespaces.collect() }
}

fn add_layer(sums: &mut Vec<pb::LayerStats>, layer: pb::LayerStats) -> bool {
    let pb::LayerStats { name, rows_in, rows_out, busy_ns, service_ns, state_bytes } = layer;
    let sum = match sums.iter().position(|sum| sum.name == name) {
        Some(place) => &mut sums[place],
        None => sums.push_mut(pb::LayerStats { name, ..Default::default() }),
    };
    sum.rows_in += rows_in;
    sum.rows_out += rows_out;
    sum.busy_ns += busy_ns;
    sum.state_bytes += state_bytes;
    add_histogram(&mut sum.service_ns, &service_ns)
}

fn add_freshness(sum: &mut pb::FreshnessStats, part: pb::FreshnessStats) -> bool {
    let pb::FreshnessStats { batches, materializations, until_visible_ns, until_materialized_ns } =
        part;
    for (closed_by, count) in batches {
        *sum.batches.entry(closed_by).or_default() += count;
    }
    sum.materializations += materializations;
    add_histogram(&mut sum.until_visible_ns, &until_visible_ns)
        & add_histogram(&mut sum.until_materialized_ns, &until_materialized_ns)
}

/// Returns whether `part` could be decoded, and so do the functions that call this. A histogram
/// of no bytes has no samples.
fn add_histogram(whole: &mut Bytes, part: &[u8]) -> bool {
    let Ok(mut sum) = histogram::decode(part) else { return part.is_empty() };
    if let Ok(earlier) = histogram::decode(whole) {
        histogram::merge(&mut sum, &earlier);
    }
    *whole = histogram::encode(&sum);
    true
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

    #[test]
    fn figures_add_up_and_a_broken_histogram_is_reported() {
        let mut one_sample = histogram::new();
        histogram::record(&mut one_sample, 5, 1);
        let part = |partition, service_ns| {
            let layers = vec![pb::LayerStats { rows_in: 2, service_ns, ..Default::default() }];
            let freshness = Some(pb::FreshnessStats { materializations: 3, ..Default::default() });
            let reply = pb::NamespaceStats { layers, freshness, ..Default::default() };
            let header = super::super::PartitionHeader { partition, ..Default::default() };
            Part { reply, header, owner: String::new() }
        };
        let sound = |partition| part(partition, histogram::encode(&one_sample));
        assert_eq!(stats(vec![sound(0), sound(1)]).incomplete, None);

        let whole = stats(vec![sound(0), part(1, "junk".into()), sound(2)]);
        assert_eq!(whole.incomplete(), "partition 1 sent a histogram that cannot be decoded");
        assert_eq!(histogram::decode(&whole.layers[0].service_ns).unwrap().len(), 2);
        assert_eq!((whole.layers[0].rows_in, whole.freshness.unwrap().materializations), (6, 9));
    }
}
