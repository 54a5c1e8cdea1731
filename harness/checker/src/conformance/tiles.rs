//! Holds what a dashboard was shown during the load against the model.
//!
//! Rows went on arriving while a tile was read. So a device's part of an answer is right if the
//! model gives it for some beginning of the device's rows: one that has every row which the answer
//! claims to have, and none that had not been sent.

use std::collections::BTreeSet;

use dwellbench_proto::{FleetTime, MaxAge, Pipeline, Span, pb};
use dwellbench_simulator::{Fleet, History};

use super::Tally;
use super::equipment::{counted, wire};
use super::equipment_outputs::Wire;
use crate::model::{elapsed, length};
use crate::{Change, Current, DeviceModel, Digest, Watched};

/// One answer to a tile's query, for some of the devices.
#[derive(Clone, Debug)]
pub struct TileAnswer {
    /// What was asked for.
    pub tile: pb::Tile,
    /// How stale a view was accepted.
    pub reads: MaxAge,
    /// A clock that had been acked before the query was sent.
    pub acked: FleetTime,
    /// The indexes of the devices to judge. Rows of any others are extra.
    pub devices: Vec<u32>,
    /// The rows of all pages, and the source.
    pub page: pb::TilePage,
}

/// Judges the answers that a target gave while it was sent a fleet.
#[derive(Clone, Copy, Debug)]
pub struct TileChecker<'a> {
    /// What was being sent.
    pub fleet: &'a Fleet,
    /// What shaped it.
    pub pipeline: &'a Pipeline,
    /// The device table, ordered by id.
    pub table: &'a [pb::DeviceInfo],
    /// Of the changes tile.
    pub changes_window: Span,
}

/// The times that an answer was given between.
#[derive(Clone, Copy)]
struct Moment {
    now: FleetTime,
    through: FleetTime,
    /// A batch that ends within an instant has rows just past its clock.
    newest: FleetTime,
}

impl TileChecker<'_> {
    /// Which answers are sampled depends on timing, so the tally has no digest.
    pub fn check(&self, answer: &TileAnswer) -> Tally {
        let source = answer.page.source.unwrap_or_default();
        let [now, through, greatest] = [source.now_us, source.through_us, source.greatest_clock_us]
            .map(|time| time.map_or(FleetTime::MIN, FleetTime));
        let moment = Moment { now, through, newest: greatest + Span::from_micros(1) };
        let mut tally = Tally::default();
        self.check_staleness(answer, moment, &mut tally);
        // While a transactional failure holds rows, no beginning of a device's rows is its state.
        let mut holding = self.pipeline.failures.iter().filter(|failure| failure.transactional);
        if holding.any(|failure| failure.from <= moment.newest && through < failure.to) {
            return tally;
        }
        let (mut history, mut rest) = (History::default(), device_ids(&answer.page));
        for index in &answer.devices {
            self.fleet.history(*index, &mut history);
            rest.remove(history.device_id());
            tally.merge(self.check_device(&history, answer, moment));
        }
        for id in rest {
            tally.differ(Some(id), None, Some(&"rows of a device that was not sent"));
        }
        Tally { digest: Digest::default(), ..tally }
    }

    fn check_staleness(&self, answer: &TileAnswer, moment: Moment, tally: &mut Tally) {
        let batching = self.pipeline.batching.map_or(Span::ZERO, |batching| batching.time);
        let every = self.pipeline.materialization.map_or(Span::ZERO, |settings| settings.every);
        let owed = moment.now.max(answer.acked) - batching - every.min(answer.reads.0);
        if moment.now < answer.acked {
            let expected = format_args!("an answer for {} or later", answer.acked);
            tally.differ(None, Some(&expected), Some(&format_args!("one for {}", moment.now)));
        } else if moment.through < owed {
            let expected = format_args!("the rows through {owed}");
            let found = format_args!("only those through {}", moment.through);
            tally.differ(None, Some(&expected), Some(&found));
        }
    }

    /// If no beginning fits, the differences are those from the shortest.
    fn check_device(&self, history: &History, answer: &TileAnswer, moment: Moment) -> Tally {
        let (id, now) = (history.device_id(), moment.now);
        let arrived = |by| history.rows().take_while(|row| row.arrival <= Some(by)).count();
        let model = |rows| DeviceModel::new(history.rows().take(rows), self.pipeline, now);
        let (least, most) = (arrived(moment.through), arrived(moment.newest));
        if self.may_have_expired(answer.tile, || model(most), moment) {
            return Tally { devices_beyond_retention: 1, ..Tally::default() };
        }
        let settings = &self.pipeline.equipment.clone().unwrap_or_default();
        let listed = self.table.binary_search_by(|row| row.device_id.as_str().cmp(id));
        let listed = listed.ok().map(|place| &self.table[place]);
        let compare = |rows| {
            self.compare(&Watched { id, model: &model(rows), listed, settings, now }, answer)
        };
        let fits = |tally: &Tally| tally.differences == 0;
        (least..=most).map(compare).find(fits).unwrap_or_else(|| compare(least))
    }

    fn compare(&self, device: &Watched<'_>, TileAnswer { tile, page, .. }: &TileAnswer) -> Tally {
        let &Watched { id, model, now, .. } = device;
        let mut tally = Tally { devices: 1, ..Tally::default() };
        macro_rules! found {
            ($rows:ident) => {
                page.$rows.iter().filter(|row| row.device_id == id)
            };
        }
        match tile {
            pb::Tile::Current => {
                let found: Vec<_> = found!(current).map(Current::from).collect();
                tally.compare(id, model.current().as_slice(), &found);
            }
            pb::Tile::Levels => {
                let (levels, found) = (device.levels(), found!(levels).map(Wire));
                let expected: Vec<_> = levels.iter().map(Wire).collect();
                tally.compare(id, &expected, &found.collect::<Vec<_>>());
            }
            pb::Tile::Changes => {
                let (dwell, window) = (self.pipeline.dwell().of(id), Some(self.changes_window));
                let found: Vec<_> = found!(changes).map(Change::from).collect();
                tally.compare(id, &model.changes(now, dwell, window), &found);
            }
            pb::Tile::Flapping => {
                let found: Vec<_> = found!(flapping).cloned().collect();
                tally.compare(id, &counted(device.flapping().as_slice()), &counted(&found));
            }
            pb::Tile::Silent => {
                let (silent, found) = (device.silent(), found!(silent).map(Wire));
                tally.compare(id, silent.as_ref().map(Wire).as_slice(), &found.collect::<Vec<_>>());
            }
            pb::Tile::Hopping | pb::Tile::Sessions => {
                let asked = self.pipeline.windows.unwrap_or_default();
                let is_hopping = *tile == pb::Tile::Hopping;
                let windows =
                    if is_hopping { device.hopping(asked) } else { device.sessions(asked) };
                tally.compare(id, &wire(&windows), &found!(windows).map(Wire).collect::<Vec<_>>());
            }
        }
        tally
    }

    /// Whether a row within the tile's window is past the retention of the view behind it.
    fn may_have_expired<'m>(
        &self,
        tile: pb::Tile,
        model: impl Fn() -> DeviceModel<'m>,
        Moment { now, newest, .. }: Moment,
    ) -> bool {
        let (all, settings) =
            (self.pipeline.retention, self.pipeline.equipment.clone().unwrap_or_default());
        let (retention, window) = match tile {
            pb::Tile::Levels => (all.rollup, settings.level_window),
            pb::Tile::Hopping | pb::Tile::Sessions => {
                (all.rollup, self.pipeline.windows.unwrap_or_default().window)
            }
            pb::Tile::Changes => (all.changes, self.changes_window),
            pb::Tile::Flapping => (all.changes, settings.flapping_window),
            pb::Tile::Current | pb::Tile::Silent => return false,
        };
        if retention == Span::UNLIMITED {
            return false;
        }
        let model = model();
        let mut expired = model.rows().iter().filter(|row| {
            row.routed.is_none() && elapsed(row.arrival, newest) >= length(retention)
        });
        model.outruns_retention() || expired.any(|row| elapsed(row.timestamp, now) < length(window))
    }
}

fn device_ids(page: &pb::TilePage) -> BTreeSet<&str> {
    macro_rules! of {
        ($($rows:ident),*) => {
            std::iter::empty()$(.chain(page.$rows.iter().map(|row| row.device_id.as_str())))*
        };
    }
    of!(current, levels, changes, flapping, silent, windows).collect()
}
