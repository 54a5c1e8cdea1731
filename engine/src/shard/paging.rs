//! Runs a query on every shard, a page at a time.
//!
//! A page is one short job, so ingest goes on between pages, and a slow reader holds one page per
//! shard rather than the whole answer.

use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use prost::Message;

use super::thread::ShardThread;
use super::{Address, Shard, Slot};
use crate::Error;

/// A job ends with the device that brings it to so many rows, or after so many devices.
const PAGE_ROWS: usize = 2048;
/// A job on the slow path copies its devices, so it visits fewer.
const SLOW_PAGE_DEVICES: usize = 128;
/// Well below the 4 MiB that gRPC clients accept by default.
pub(crate) const PAGE_BYTES: usize = 1 << 20;

/// The answer to a query. A device's rows come together and in order.
pub type Pages<Page> = BoxStream<'static, Result<Page, Error>>;

/// A shard's devices that a query names, with their hashes; `None` for all.
type Wanted = Option<Vec<(u32, String)>>;

/// The devices that a query reads.
pub(crate) struct Scope<'a> {
    pub threads: &'a [ShardThread],
    /// If it is empty, every device is read.
    pub devices: Vec<String>,
    /// Whether rows that are not yet materialized are read too.
    pub fresh: bool,
}

impl Scope<'_> {
    /// Streams what `answer` says of each device.
    pub fn pages<Row: Message + 'static, Page: Send + 'static>(
        self,
        answer: impl Fn(&Shard, Slot, &mut Vec<Row>) + Send + Sync + 'static,
        page: fn(Vec<Row>) -> Page,
    ) -> Pages<Page> {
        let Self { threads, devices, fresh } = self;
        let answer = Arc::new(answer);
        let shards = threads.iter().zip(split(devices, threads.len())).map(|(thread, wanted)| {
            let (thread, wanted, answer) = (thread.clone(), Arc::new(wanted), Arc::clone(&answer));
            let jobs = stream::try_unfold(Some(0), move |from| {
                let (wanted, answer) = (Arc::clone(&wanted), Arc::clone(&answer));
                let job = from.map(|from| {
                    thread.ask(move |shard| visit(shard, &wanted, from, fresh, &*answer))
                });
                async { Ok::<_, Error>(if let Some(job) = job { Some(job.await?) } else { None }) }
            });
            jobs.boxed()
        });
        // One job's rows are cut up only after the shards are merged, so that they stay together.
        let pages = stream::select_all(shards).flat_map(move |rows| {
            stream::iter(match rows {
                Ok(rows) => cut_by_size(rows).into_iter().map(|rows| Ok(page(rows))).collect(),
                Err(error) => vec![Err(error)],
            })
        });
        pages.boxed()
    }
}

fn split(mut devices: Vec<String>, shards: usize) -> Vec<Wanted> {
    if devices.is_empty() {
        return vec![None; shards];
    }
    devices.sort_unstable();
    devices.dedup();
    let mut wanted = vec![Vec::new(); shards];
    for id in devices {
        let Address { shard, hash } = Address::of(id.as_bytes(), shards);
        wanted[shard].push((hash, id));
    }
    wanted.into_iter().map(Some).collect()
}

/// Returns one page's rows, and where the next page begins.
fn visit<Row>(
    shard: &mut Shard,
    wanted: &Wanted,
    from: usize,
    fresh: bool,
    answer: &impl Fn(&Shard, Slot, &mut Vec<Row>),
) -> (Vec<Row>, Option<usize>) {
    let count = wanted.as_ref().map_or(shard.slots().len(), Vec::len);
    let mut rows = Vec::new();
    let slot_at = |shard: &Shard, place: usize| match wanted {
        Some(devices) => shard.find(devices[place].0, &devices[place].1),
        None => shard.slots().nth(place),
    };
    if fresh && shard.has_delta() {
        let next = count.min(from + SLOW_PAGE_DEVICES);
        let slots: Vec<_> = (from..next).filter_map(|place| slot_at(shard, place)).collect();
        shard.visit_fresh(&slots, |shard, slot| answer(shard, slot, &mut rows));
        return (rows, (next < count).then_some(next));
    }
    let mut next = from;
    while next < count.min(from + PAGE_ROWS) && rows.len() < PAGE_ROWS {
        if let Some(slot) = slot_at(shard, next) {
            answer(shard, slot, &mut rows);
        }
        next += 1;
    }
    (rows, (next < count).then_some(next))
}

/// Cuts rows into parts that each fit in a message.
pub(crate) fn cut_by_size<Row: Message>(mut rows: Vec<Row>) -> Vec<Vec<Row>> {
    let mut starts = Vec::new();
    let mut bytes = 0;
    for (place, row) in rows.iter().enumerate() {
        if bytes >= PAGE_BYTES {
            starts.push(place);
            bytes = 0;
        }
        bytes += row.encoded_len();
    }
    let mut pages: Vec<_> = starts.into_iter().rev().map(|start| rows.split_off(start)).collect();
    pages.extend((!rows.is_empty()).then_some(rows));
    pages.reverse();
    pages
}
