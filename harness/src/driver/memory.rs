//! Estimates the memory of a run before it starts, from a sample of its devices.

use dwellbench_engine::Namespace;
use dwellbench_proto::{Counts, pb};
use futures::{FutureExt, StreamExt, TryStreamExt};

use crate::error::{Error, Result};
use crate::output::{self, format};
use crate::source::LoadSource;
use crate::{machine, runtime, workers};

/// No run takes more than so much for each device and each row, so a small one needs no sample.
const MOST_BYTES: [f64; 2] = [8000.0, 2000.0];
/// The sample has about so many rows, and at least one device.
const SAMPLED_ROWS: f64 = 200_000.0;
const BATCH_ROWS: usize = 4096;
/// What the harness and an engine take for any fleet.
const FIXED_BYTES: f64 = 150e6;
/// The check holds each change as it was answered and as the feed told it.
const CHECK_BYTES_PER_CHANGE: f64 = 450.0;
/// Each of the check's threads holds one device's history, its model and its answers.
const CHECK_BYTES_PER_ROW: f64 = 600.0;
/// A row that a storm holds up in a simulated device's buffer.
const SENDER_BYTES_PER_BUFFERED_ROW: f64 = 200.0;
/// The engine's resident memory, over what its layers say that they hold.
pub const RESIDENT_PER_HELD: f64 = 1.15;
/// A run that takes more than this says so.
const WORTH_A_NOTE: u64 = 1_000_000_000;

/// Which parts of a run take this machine's memory, beside the check.
#[derive(Clone, Copy, Debug)]
pub struct Here {
    pub sender: bool,
    pub engine: bool,
}

/// Refuses a run that would not fit in `given` bytes, or else in the memory that is free.
pub fn admit(source: &LoadSource, here: Here, given: Option<u64>) -> Result<()> {
    let room = given.unwrap_or_else(|| machine::memory().free_bytes);
    let (devices, rows) = (source.devices().len() as f64, source.rows());
    let at_most = FIXED_BYTES + MOST_BYTES[0] * devices + MOST_BYTES[1] * rows;
    if at_most < room.min(WORTH_A_NOTE) as f64 {
        return Ok(());
    }
    let each = bytes_per_device(source, here, whole(SAMPLED_ROWS * devices / rows))?;
    let checked_at_once =
        if here.sender { devices.min(machine::cores() as f64 + 1.0) } else { 0.0 };
    let fixed = FIXED_BYTES + CHECK_BYTES_PER_ROW * checked_at_once * rows / devices;
    let needed = whole(fixed + each * devices);
    let [needs, has] = [needed, room].map(format::bytes);
    let has =
        if given.is_some() { format!("--memory allows {has}") } else { format!("{has} are free") };
    if needed <= room {
        if needed > WORTH_A_NOTE {
            output::note(format_args!("this run takes about {needs} of memory, and {has}"));
        }
        return Ok(());
    }
    let fitting = whole((room as f64 - fixed) / each);
    let step = 10_u64.pow(fitting.max(10).ilog10() - 1);
    let fitting = format::counted(fitting / step * step, "device");
    let fewer =
        if source.scenario().is_some() { "--devices or a shorter --duration" } else { "--copies" };
    Err(Error::Input(format!(
        "this run would take about {needs} of memory, and {has}; about {fitting} would fit. Give \
         fewer {fewer}, or a shorter --lookback. --memory SIZE overrides this refusal, and \
         `dwellbench capacity --plan-devices` plans for a fleet without running it"
    )))
}

/// Shapes a whole load in an engine within this process, and returns that engine's figures and the
/// number of its changes.
pub fn final_state(sample: &LoadSource) -> Result<(pb::NamespaceStats, u64)> {
    let (mut stream, end) = (sample.stream(sample.devices()), sample.period().end);
    let shaping = async move {
        let namespace = Namespace::start(sample.settings().pipeline.clone(), 1)?;
        // A run follows the feed, which has state of its own.
        let mut feed = namespace.subscribe(pb::SubscribeRequest::default())?;
        while stream.clock() < end {
            let (batch, clock_us) = (stream.next_batch(end, BATCH_ROWS), Some(stream.clock().0));
            namespace.ingest(&pb::Envelope { clock_us, ..Default::default() }, batch).await?;
            while feed.next().now_or_never().flatten().is_some() {}
        }
        let pages = namespace.changes(pb::ChangesRequest::default())?;
        let changes = pages.try_fold(0, async |rows, page| Ok(rows + page.rows.len() as u64));
        Ok::<_, dwellbench_engine::Error>((namespace.stats().await?, changes.await?))
    };
    runtime::on_another_thread(async { shaping.await.map_err(Error::inconclusive) })
}

fn bytes_per_device(source: &LoadSource, here: Here, devices: u64) -> Result<f64> {
    let sample = source.first(devices.max(1).try_into().unwrap_or(u32::MAX));
    let (stats, changes) = final_state(&sample)?;
    let each = |count: f64| count / sample.devices().len().max(1) as f64;
    let mut bytes = CHECK_BYTES_PER_CHANGE * each(changes as f64);
    if let Some(scenario) = source.scenario().filter(|_| here.sender) {
        let (fleet, storm) = (&scenario.settings.fleet, &scenario.settings.noise.storms);
        let rows = Counts::from(stats.counts.unwrap_or_default()).rows();
        let rows_per_s = each(rows as f64) / fleet.duration.as_secs_f64();
        let buffered = storm.as_ref().filter(|storm| storm.enabled).map_or(0.0, |storm| {
            let held_s = storm.lasts.min(fleet.buffer.expiry).min(fleet.duration).as_secs_f64();
            f64::from(storm.gateways) * (rows_per_s * held_s).min(fleet.buffer.rows.into())
        });
        bytes += workers::BYTES_PER_DEVICE as f64 + SENDER_BYTES_PER_BUFFERED_ROW * buffered;
    }
    if here.engine {
        let held: u64 = stats.layers.iter().map(|layer| layer.state_bytes).sum();
        bytes += RESIDENT_PER_HELD * each(held as f64);
    }
    Ok(bytes)
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
fn whole(value: f64) -> u64 {
    value as u64
}
