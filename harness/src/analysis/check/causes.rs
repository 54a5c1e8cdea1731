//! Looks for a mistaken pipeline that gives the same wrong rows.

use dwellbench_checker::{Conformance, Layer};
use dwellbench_proto::{Pipeline, Span};
use dwellbench_record::Cause;
use dwellbench_simulator::History;
use rayon::prelude::*;

use super::{Handed, Request};
use crate::analysis::sweep::Replayer;
use crate::analysis::variants::{FleetIds, Mistake, Recipe, Variant};

/// Of each table's wrong devices, so many are tried.
const MOST_DEVICES: usize = 100;
/// Sharing ids across the fleet takes memory for every row, so it is tried on no larger fleet.
const MOST_DEVICES_SHARING_IDS: u32 = 10_000;
/// These are the dwells and lookbacks that people pick.
const ROUND_DWELLS_S: [i64; 10] = [0, 5, 10, 30, 60, 120, 180, 300, 600, 900];
const ROUND_LOOKBACKS_MIN: [i64; 4] = [10, 60, 360, 1440];

struct Suspect {
    recipe: Recipe,
    /// It completes "these match a pipeline".
    described: String,
    fix: String,
    layers: &'static [Layer],
    /// Its changes lack each device's first state.
    drops_first: bool,
}

/// Returns the best match for each table, given the devices that are wrong in it.
pub fn find(request: &Request, handed: &Handed<'_>, wrong: &[(Layer, u32)]) -> Vec<Cause> {
    if wrong.is_empty() {
        return Vec::new();
    }
    let Request { given, pipeline, now, window, .. } = request;
    let tools = || (History::default(), Replayer::new(pipeline, *now));
    let sight = |(history, cleaned): &mut (History, Replayer), index| {
        cleaned.load(given.device(index, *now, history).rows.into_iter());
        FleetIds::sightings(index, cleaned.telemetry())
    };
    let sharing = if given.devices() <= MOST_DEVICES_SHARING_IDS { given.devices() } else { 0 };
    let sightings = (0..sharing).into_par_iter().map_init(tools, sight).collect();
    let ids = FleetIds::new(sightings, pipeline.lookback);
    let suspects = suspects(&Recipe { window: *window, ..Recipe::sound(pipeline, *now) });

    let best = |layer: Layer| {
        let devices = wrong.iter().filter(|(wrong, _)| *wrong == layer).map(|(_, index)| *index);
        let devices: Vec<_> = devices.take(MOST_DEVICES).collect();
        let try_all = |(history, cleaned): &mut (History, Replayer), &index: &u32| -> Vec<bool> {
            let device = given.device(index, *now, history);
            cleaned.load(device.rows.iter().copied());
            let fits = |suspect: &Suspect| {
                let keeps = |place: usize| sharing > 0 && ids.of(index)[place];
                let variant =
                    Variant::new(&suspect.recipe, device.id, &device.rows, cleaned, keeps);
                let mut made = variant.results(&[layer]);
                if let Some(changes) = made.changes.as_mut().filter(|_| suspect.drops_first) {
                    changes.retain(|change| !change.previous_status.is_empty());
                }
                let found = handed.of(device.id, made.changes.as_deref().unwrap_or_default());
                let mut contrast = Conformance::default();
                contrast.contrast(device.id, &made, &found);
                contrast.layers[&layer].differences == 0
            };
            let explains = |suspect: &Suspect| suspect.layers.contains(&layer) && fits(suspect);
            suspects.iter().map(explains).collect()
        };
        let by_device: Vec<_> = devices.par_iter().map_init(tools, try_all).collect();
        let matched = |place: usize| by_device.iter().filter(|fits| fits[place]).count();
        // Of equals the first wins. One that explains few devices may do so by chance.
        let place = (0..suspects.len()).rev().max_by_key(|place| matched(*place))?;
        (2 * matched(place) > devices.len()).then(|| Cause {
            layer,
            pipeline: suspects[place].described.clone(),
            fix: suspects[place].fix.clone(),
            devices_matched: matched(place) as u64,
            devices_tried: devices.len() as u64,
        })
    };
    handed.layers().into_iter().filter_map(best).collect()
}

fn suspects(sound: &Recipe) -> Vec<Suspect> {
    const CHANGES: &[Layer] = &[Layer::Changes];
    let suspect = |recipe, described: &str, fix: &str, layers| Suspect {
        recipe,
        described: described.to_owned(),
        fix: fix.to_owned(),
        layers,
        drops_first: false,
    };
    let set = |pipeline| Recipe { pipeline, ..sound.clone() };
    let with_lookback = |lookback| set(Pipeline { lookback, ..sound.pipeline.clone() });
    let mistaken = |mistake: Mistake| {
        let described = match mistake {
            Mistake::DedupPerBatch => "that deduplicates inside each 5m batch",
            Mistake::ChangesPerBatch => "that looks for changes inside each 5m batch",
            Mistake::DedupOnIdAlone => "that deduplicates on event_id alone",
            Mistake::NoThirdPass => "without the third pass",
            Mistake::RollupBeforeDedup => "that rolls up before it deduplicates",
            Mistake::BinByArrival => "that bins by arrival",
            Mistake::MeanOfMeans | Mistake::AlertEveryEvaluation | Mistake::FleetSort => {
                return None;
            }
        };
        Some(suspect(sound.with(mistake), described, mistake.fix(), mistake.layers()))
    };
    let mut all: Vec<_> = Mistake::ALL.into_iter().filter_map(mistaken).collect();
    let described = "that leaves out each device's first state";
    let fix = "Keep that row, with an empty previous_status.";
    all.push(Suspect { drops_first: true, ..suspect(sound.clone(), described, fix, CHANGES) });
    let of_dedup = Mistake::DedupPerBatch.layers();
    let fix = Mistake::DedupPerBatch.fix();
    all.push(suspect(with_lookback(Span::ZERO), "that does not deduplicate", fix, of_dedup));
    for lookback in [Span::UNLIMITED].into_iter().chain(ROUND_LOOKBACKS_MIN.map(Span::from_mins)) {
        let fix = format!("If that is meant, give --lookback {lookback}.");
        let described = format!("whose lookback is {lookback}");
        all.push(suspect(with_lookback(lookback), &described, &fix, of_dedup));
    }
    let (mut undamped, mut one_dwell) = (sound.pipeline.clone(), sound.pipeline.clone());
    undamped.rules.damping = None;
    one_dwell.rules.status_dwell.clear();
    for (pipeline, described, fix) in [
        (undamped, "without damping", "Count the earlier runs before any is dropped."),
        (one_dwell, "with one dwell for every status", "Look up the dwell by each run's status."),
    ] {
        all.push(suspect(set(pipeline), described, fix, CHANGES));
    }
    for min_dwell in ROUND_DWELLS_S.map(Span::from_secs) {
        let recipe = set(Pipeline { min_dwell, ..sound.pipeline.clone() });
        let fix = format!("If that is meant, give --min-dwell {min_dwell}.");
        all.push(suspect(recipe, &format!("whose dwell is {min_dwell}"), &fix, CHANGES));
    }
    all
}
