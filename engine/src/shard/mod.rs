//! A shard: the devices that one thread owns, with every layer's state for each.

mod clean;
mod clocks;
mod delta;
mod directory;
mod equipment;
mod expiry;
mod failures;
mod feeds;
mod ingest;
mod meters;
pub(crate) mod paging;
pub(crate) mod pool;
pub(crate) mod producers;
mod query;
mod rebuild;
mod routing;
mod scheduler;
mod side_tables;
mod state;
pub(crate) mod subscription;
mod table;
pub(crate) mod thread;
mod timers;
mod usage;
mod watches;

use dwellbench_proto::{ByPrefix, DeviceDwell, Fate, FleetTime, Layer, Pipeline};

pub(crate) use self::clocks::Clocks;
pub(crate) use self::directory::Slot;
pub(crate) use self::equipment::{Tested, Unread};
pub(crate) use self::ingest::Part;
pub(crate) use self::meters::ShardReport;
use self::producers::ProducerId;
pub(crate) use self::routing::{Address, Routed, route};
pub(crate) use self::side_tables::{ClassifiedRow, arrives_in};
use self::{directory::Directory, expiry::Round, feeds::Feeds, ingest::CleanRow, meters::Meters};
use self::{failures::HeldRows, side_tables::Tables, table::DeviceTable, watches::Watches};
use crate::layers::{Cleaner, Current, Labels, Rollup, RowRule, RunDwell, Runs, SeenIds};

/// Where a device's rows come from.
#[derive(Clone, Copy, Debug)]
struct Intake {
    latest_arrival: FleetTime,
    producer: ProducerId,
}

/// How many of a device's rows had each fate before [`Fate::Kept`].
type OtherFates = [u64; Fate::Kept as usize];

/// Nearly every row counts here, so it lies apart, four devices to a cache line.
#[derive(Clone, Copy, Debug, Default)]
struct KeptRows {
    count: u64,
    digest: u64,
}

/// One array per layer, by slot, so that a layer's pass reads only its own state.
#[derive(Debug, Default)]
struct Devices {
    directory: Directory,
    intake: Vec<Intake>,
    kept: Vec<KeptRows>,
    other_fates: Vec<OtherFates>,
    seen: Vec<SeenIds>,
    current: Vec<Current>,
    rollups: Vec<Rollup>,
    runs: Vec<Runs>,
}

impl Devices {
    #[cold]
    fn add(&mut self, hash: u32, id: &str, producer: ProducerId) -> Slot {
        self.intake.push(Intake { latest_arrival: FleetTime::MIN, producer });
        self.kept.push(KeptRows::default());
        self.other_fates.push(OtherFates::default());
        self.seen.push(SeenIds::default());
        self.current.push(Current::default());
        self.rollups.push(Rollup::default());
        self.runs.push(Runs::default());
        self.directory.add(hash, id)
    }
}

#[derive(Debug)]
pub(crate) struct Shard {
    pipeline: Pipeline,
    cleaner: Cleaner,
    /// A pipeline without further rules for its rows has none, and takes a shorter path.
    row_rules: Option<ByPrefix<RowRule>>,
    dwells: ByPrefix<RunDwell>,
    labels: Labels,
    devices: Devices,
    clocks: Clocks,
    feeds: Feeds,
    table: DeviceTable,
    tables: Tables,
    held: HeldRows,
    backlog: delta::Backlog,
    watches: Option<Watches>,
    /// It is indexed by [`Layer`].
    expiry: [Round; Layer::VARIANTS.len()],
    meters: Meters,
    /// The telemetry of the current batch, as it goes from one pass to the next.
    rows: Vec<CleanRow>,
    /// The current batch's rows that are not telemetry.
    aside: Vec<ClassifiedRow>,
}

impl Shard {
    pub fn new(pipeline: Pipeline) -> Self {
        let mut labels = Labels::default();
        let row_rules = pipeline.has_row_rules().then(|| pipeline.row_rules());
        Self {
            cleaner: Cleaner::new(&pipeline),
            row_rules: row_rules.map(|all| all.map(|rules| RowRule::new(rules, &mut labels))),
            dwells: run_dwells(&pipeline.dwells(), &mut labels),
            table: DeviceTable::default(),
            tables: Tables::new(&pipeline),
            held: HeldRows::default(),
            backlog: delta::Backlog::default(),
            watches: Watches::new(&pipeline, &mut labels),
            labels,
            devices: Devices::default(),
            clocks: Clocks::default(),
            feeds: Feeds::default(),
            expiry: [Round::FIRST; _],
            meters: Meters::default(),
            rows: Vec::new(),
            aside: Vec::new(),
            pipeline,
        }
    }
}

/// Labels every status that has a dwell, since a row may bring it later.
fn run_dwells(dwells: &ByPrefix<DeviceDwell>, labels: &mut Labels) -> ByPrefix<RunDwell> {
    dwells.map(|dwell| RunDwell::new(dwell, |status| Some(labels.label(status))))
}
