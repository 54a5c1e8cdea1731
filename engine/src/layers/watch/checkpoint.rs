//! Saves a watch, and restores it.

use std::cmp::Reverse;

use dwellbench_proto::FleetTime;

use super::outliers::Moments;
use super::sensors::{Sensors, Series};
use super::{Alert, Firing, Position, Silence, States, Watch};
use crate::layers::saved::{self, LabelDecoder, LabelEncoder};
use crate::layers::timeline::Timeline;
use crate::layers::{BinStats, Feed, RunDwell, Runs};

impl Watch {
    pub fn save(&self, words: &mut LabelEncoder<'_>) -> saved::Watch {
        let Self { due, silence, sensors, states, fired, firings, expired_through } = self;
        let closing = sensors.closing.iter().map(|&Reverse((at, bin, sensor))| saved::Closing {
            at_us: at.0,
            bin,
            sensor: words.code(sensor),
        });
        saved::Watch {
            closing: closing.collect(),
            due_us: due.0,
            fired: fired.iter().zip(firings).map(|(alert, at)| alert.save(*at, words)).collect(),
            expired_through: Some((*expired_through).into()),
            last_heard_us: silence.newest.0,
            silence_alerted: silence.alerted,
            sensors: sensors.series.iter().map(|series| series.save(words)).collect(),
            next_digest_us: sensors.next_digest.0,
            newest_status_us: states.newest.0,
            flapping: states.flapping,
            count_again: states.count_again,
            runs: states.runs.save(words),
            feed: states.feed.save(words),
        }
    }

    pub fn restore(saved: &saved::Watch, dwell: RunDwell, words: &LabelDecoder) -> Self {
        let closing = saved.closing.iter();
        let closing =
            closing.map(|it| Reverse((FleetTime(it.at_us), it.bin, words.label(it.sensor))));
        let mut sensors = Sensors {
            series: saved.sensors.iter().map(|sensor| Series::restore(sensor, words)).collect(),
            closing: closing.collect(),
            next_digest: FleetTime(saved.next_digest_us),
        };
        sensors.series.sort_unstable_by_key(|series| series.sensor);
        let runs = Runs::restore(&saved.runs, words);
        Self {
            due: FleetTime(saved.due_us),
            silence: Silence {
                newest: FleetTime(saved.last_heard_us),
                alerted: saved.silence_alerted,
            },
            sensors,
            states: States {
                newest: FleetTime(saved.newest_status_us),
                flapping: saved.flapping,
                count_again: saved.count_again,
                feed: Feed::restore(&saved.feed, &runs, dwell, words),
                runs,
            },
            fired: saved.fired.iter().map(|alert| Alert::restore(alert, words)).collect(),
            firings: saved.fired.iter().map(Firing::restore).collect(),
            expired_through: saved.expired_through.into(),
        }
    }
}

impl From<Position> for saved::Position {
    fn from(Position { ingested, step }: Position) -> Self {
        Self { ingested, step }
    }
}

impl From<Option<saved::Position>> for Position {
    fn from(saved: Option<saved::Position>) -> Self {
        let saved::Position { ingested, step } = saved.unwrap_or_default();
        Self { ingested, step }
    }
}

impl Firing {
    fn restore(saved: &saved::Alert) -> Self {
        let now = FleetTime(saved.kept_from_us.unwrap_or(saved.at_us));
        Self { position: saved.position.into(), now }
    }
}

impl Alert {
    fn save(&self, firing: Firing, words: &mut LabelEncoder<'_>) -> saved::Alert {
        let &Self { at, kind, subject, since, value } = self;
        saved::Alert {
            at_us: at.0,
            kind: kind.into(),
            subject: words.code(subject),
            since_us: since.0,
            value,
            position: Some(firing.position.into()),
            kept_from_us: Some(firing.now.0),
        }
    }

    fn restore(saved: &saved::Alert, words: &LabelDecoder) -> Self {
        Self {
            at: FleetTime(saved.at_us),
            kind: saved.kind.try_into().unwrap_or_default(),
            subject: words.label(saved.subject),
            since: FleetTime(saved.since_us),
            value: saved.value,
        }
    }
}

impl Series {
    fn save(&self, words: &mut LabelEncoder<'_>) -> saved::Sensor {
        let bins = self.bins.iter_touched();
        let (bins, squares) = bins
            .map(|(number, touched, bin)| (bin.stats.save(number, touched), bin.squares))
            .unzip();
        saved::Sensor {
            name: words.code(self.sensor),
            bins,
            squares,
            judged_bin: self.judged.map(|(bin, _)| bin),
            was_critical: self.judged.is_some_and(|(_, critical)| critical),
        }
    }

    fn restore(saved: &saved::Sensor, words: &LabelDecoder) -> Self {
        let mut bins = Timeline::default();
        for (bin, &squares) in saved.bins.iter().zip(&saved.squares) {
            *bins.entry(bin.number, FleetTime(bin.touched_us)) =
                Moments { stats: BinStats::restore(bin), squares };
        }
        let judged = saved.judged_bin.map(|bin| (bin, saved.was_critical));
        Self { sensor: words.label(saved.name), bins, judged }
    }
}
