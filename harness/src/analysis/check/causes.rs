//! Looks for a mistaken pipeline that gives the same wrong rows.

use dwellbench_checker::{Conformance, Layer, Results};
use dwellbench_proto::FleetTime;
use dwellbench_record::Cause;
use rayon::prelude::*;

use super::input::{Device, Room};
use super::suspects::{self, Suspect};
use super::{Handed, Request};
use crate::analysis::sweep::Replayer;
use crate::analysis::variants::{FleetIds, Recipe, Variant};

/// Of each table's wrong devices so many are tried, and as many of its right ones.
const MOST_DEVICES: usize = 100;
/// A suspect that fits none of so many wrong devices is not tried on the rest.
const SCREENING_DEVICES: usize = 12;
/// Sharing ids across the fleet takes memory for every row, so it is tried on no larger fleet.
const MOST_DEVICES_SHARING_IDS: u32 = 10_000;

struct CauseSearch<'a> {
    request: &'a Request,
    handed: &'a Handed<'a>,
    sound: Recipe,
    ids: Option<FleetIds>,
}

/// One device, loaded so that any recipe can be tried on it.
struct LoadedDevice<'a> {
    search: &'a CauseSearch<'a>,
    index: u32,
    device: Device<'a>,
    cleaned: &'a Replayer,
}

/// Returns the best match for each table, given the devices that were judged and those among them
/// that are wrong in a table.
pub fn find(
    request: &Request,
    handed: &Handed<'_>,
    judged: &[u32],
    wrong: &[(Layer, u32)],
) -> Vec<Cause> {
    if wrong.is_empty() {
        return Vec::new();
    }
    let Request { given, pipeline, now, window, .. } = request;
    let sound = Recipe { window: *window, ..Recipe::sound(pipeline, *now) };
    let mut search = CauseSearch { request, handed, sound, ids: None };
    if given.devices() <= MOST_DEVICES_SHARING_IDS {
        let all: Vec<_> = (0..given.devices()).collect();
        let sightings =
            search.each(&all, |it| FleetIds::sightings(it.index, it.cleaned.telemetry()));
        search.ids = Some(FleetIds::new(sightings, pipeline.lookback));
    }
    let best = |layer: Layer| {
        let wrong = wrong.iter().filter(|(wrong, _)| *wrong == layer).map(|(_, index)| *index);
        let mut wrong: Vec<_> = wrong.collect();
        wrong.sort_unstable();
        let right = judged.iter().copied().filter(|index| wrong.binary_search(index).is_err());
        let right: Vec<_> = right.take(MOST_DEVICES).collect();
        wrong.truncate(MOST_DEVICES);
        search.best(layer, &wrong, &right)
    };
    handed.layers().into_iter().filter_map(best).collect()
}

impl CauseSearch<'_> {
    /// A suspect may fit a few wrong devices by chance. So a right device that it would have got
    /// wrong counts against it, and it must fit most of the devices that tell.
    fn best(&self, layer: Layer, wrong: &[u32], right: &[u32]) -> Option<Cause> {
        let step = (wrong.len() / SCREENING_DEVICES).max(1);
        let few: Vec<_> = wrong.iter().copied().step_by(step).collect();
        let mut offsets = self.each(&few, |device| device.offset(layer));
        offsets.retain(Option::is_some);
        offsets.sort_unstable();
        let commonest = offsets.chunk_by(|a, b| a == b).max_by_key(|equal| equal.len());
        let offset = commonest.and_then(|equal| equal[0]).unwrap_or(0);

        let all = suspects::of_table(&self.sound, layer, offset);
        let fitting = |suspects: Vec<Suspect>, devices: &[u32], least: usize| -> Vec<_> {
            let fits = self.count(devices, &suspects, |it, suspect| it.fits(suspect, layer));
            suspects.into_iter().zip(fits).filter(|(_, fits)| *fits >= least).collect()
        };
        let screened = fitting(all, &few, 1).into_iter().map(|(suspect, _)| suspect).collect();
        let (suspects, matched): (Vec<_>, Vec<_>) =
            fitting(screened, wrong, wrong.len() / 2 + 1).into_iter().unzip();
        let against = self.count(right, &suspects, |it, suspect| it.refutes(suspect, layer));
        let share = |place: usize| matched[place] as f64 / (wrong.len() + against[place]) as f64;
        // Of equals the first wins.
        let place = (0..suspects.len()).rev().max_by(|a, b| share(*a).total_cmp(&share(*b)))?;
        (share(place) > 0.5).then(|| Cause {
            layer,
            pipeline: suspects[place].described.clone(),
            fix: suspects[place].fix.clone(),
            devices_matched: matched[place] as u64,
            devices_tried: wrong.len() as u64,
        })
    }

    /// Returns for each suspect how many of the devices `holds` is true of.
    fn count(
        &self,
        devices: &[u32],
        suspects: &[Suspect],
        holds: impl Fn(&LoadedDevice<'_>, &Suspect) -> bool + Sync,
    ) -> Vec<usize> {
        if suspects.is_empty() {
            return Vec::new();
        }
        let by_device: Vec<Vec<_>> =
            self.each(devices, |device| suspects.iter().map(|it| holds(device, it)).collect());
        (0..suspects.len()).map(|place| by_device.iter().filter(|it| it[place]).count()).collect()
    }

    fn each<T: Send>(
        &self,
        devices: &[u32],
        work: impl Fn(&LoadedDevice<'_>) -> T + Sync,
    ) -> Vec<T> {
        let Request { given, pipeline, now, .. } = self.request;
        let tools = || (Room::default(), Replayer::new(pipeline, *now));
        let one = |(room, cleaned): &mut (Room, Replayer), &index: &u32| {
            let device = given.device(index, *now, room);
            cleaned.load(device.rows.iter().copied());
            work(&LoadedDevice { search: self, index, device, cleaned })
        };
        devices.par_iter().map_init(tools, one).collect()
    }
}

impl LoadedDevice<'_> {
    fn fits(&self, suspect: &Suspect, layer: Layer) -> bool {
        self.is_handed(&self.made(&suspect.recipe, suspect.drops_first, layer), layer)
    }

    /// A device whose differences were excused fits no recipe, and so refutes none.
    fn refutes(&self, suspect: &Suspect, layer: Layer) -> bool {
        !self.fits(suspect, layer)
            && self.is_handed(&self.made(&self.search.sound, false, layer), layer)
    }

    /// Returns by how many microseconds the table's first time is later than it should be.
    fn offset(&self, layer: Layer) -> Option<i64> {
        let [sound, found] = [
            self.made(&self.search.sound, false, layer),
            self.search.handed.of(self.device.id, &[]),
        ];
        first_time(&found, layer)?.0.checked_sub(first_time(&sound, layer)?.0)
    }

    /// Returns the table that a recipe makes, less what the pipeline's tables leave out.
    fn made<'a>(&'a self, recipe: &'a Recipe, drops_first: bool, layer: Layer) -> Results<'a> {
        let Self { search, index, device, cleaned } = self;
        let keeps = |place: usize| search.ids.as_ref().is_some_and(|ids| ids.of(*index)[place]);
        let mut made =
            Variant::new(recipe, device.id, &device.rows, cleaned, keeps).results(&[layer]);
        if let Some(changes) = made.changes.as_mut().filter(|_| drops_first) {
            changes.retain(|change| !change.previous_status.is_empty());
        }
        search.handed.omissions.apply(&mut made);
        made
    }

    fn is_handed(&self, made: &Results<'_>, layer: Layer) -> bool {
        let id = self.device.id;
        let found = self.search.handed.of(id, made.changes.as_deref().unwrap_or_default());
        let mut contrast = Conformance::default();
        contrast.contrast(id, made, &found);
        contrast.layers[&layer].differences == 0
    }
}

fn first_time(results: &Results<'_>, layer: Layer) -> Option<FleetTime> {
    Some(match layer {
        Layer::Dedup => results.kept.as_ref()?.first()?.timestamp,
        Layer::Current => results.current.as_ref()?.first()?.timestamp,
        Layer::Rollup => results.rollup.as_ref()?.first()?.start,
        _ => results.changes.as_ref()?.first()?.changed_at,
    })
}
