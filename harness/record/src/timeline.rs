//! A stretch of one device's life, beside what the layers made of it.

use dwellbench_checker::Outcome;
use dwellbench_proto::{FleetTime, Span};
use serde::{Deserialize, Serialize};

/// One device from `from` to `to`. Every time is true time, unless it says otherwise.
///
/// A device [from a file](Self::is_recorded) has no known truth. Its readings stand at their
/// timestamps, its flaps are the readings that the dwell hid, and its phantoms are all the rows
/// that the feed took back for good.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timeline {
    /// The device's id.
    pub device: String,
    /// Why it is shown, unless it was asked for.
    pub subject: Option<Subject>,
    /// The lookback used.
    pub lookback: Span,
    /// The dwell of this device.
    pub min_dwell: Span,
    /// Whether some of its runs need another dwell, by their status or because they are damped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dwell_varies: bool,
    /// Where the window begins.
    pub from: FleetTime,
    /// Where it ends.
    pub to: FleetTime,
    /// The episodes that reach into it.
    pub episodes: Vec<TrueEpisode>,
    /// One for each status of the device, that in which it spends most time first.
    pub readings: Vec<Readings>,
    /// When its gateway went down, and when that came back.
    pub outages: Vec<(FleetTime, FleetTime)>,
    /// The result rows that were shown in the window.
    pub changes: Vec<SettledChange>,
    /// When the feed announced a flap that it later took back, and with which status.
    pub phantoms: Vec<(FleetTime, String)>,
}

/// What a timeline was chosen to show.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Subject {
    /// The false change that was shown longest.
    FalseChange {
        /// When it was read.
        at: FleetTime,
    },
    /// The longest episode that was missed or unseen.
    Miss {
        /// When it began.
        at: FleetTime,
    },
    /// A device that flaps. The counts are of the whole run.
    Flapper {
        /// How often its readings went from one status to another.
        transitions: u64,
        /// Its result rows, less the first.
        changes: u64,
    },
}

/// A status, and for how long it held.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stretch {
    /// When it began, which may be before the window.
    pub from: FleetTime,
    /// When the next began, or the run ended.
    pub to: FleetTime,
    /// After cleaning.
    pub status: String,
}

/// What really happened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrueEpisode {
    /// Its start, end and status.
    #[serde(flatten)]
    pub stretch: Stretch,
    /// None for a device's first episode, and for one too recent to judge.
    pub outcome: Option<Outcome>,
    /// Of a true change.
    pub detection_delay: Option<Span>,
    /// Whether most of its readings bear a time that is off by more than its own length, or a
    /// later reading with its status bears a time before it.
    #[serde(default)]
    pub clock_was_off: bool,
}

/// When kept rows with one status were read, in milliseconds into the window. Rows that lie too
/// close to be drawn apart are left out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Readings {
    /// After cleaning.
    pub status: String,
    /// Those that told the truth.
    pub right_ms: Vec<i64>,
    /// Those that were flaps.
    pub flaps_ms: Vec<i64>,
}

/// A result row, placed where it was read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SettledChange {
    /// Until the next one was read.
    #[serde(flatten)]
    pub stretch: Stretch,
    /// By the device's clock, as the result row has it.
    pub changed_at: FleetTime,
    /// When the feed first announced it.
    pub settled_at: Option<FleetTime>,
    /// Whether it is a false change.
    pub is_false: bool,
}

impl Stretch {
    /// How long it lasted.
    pub fn length(&self) -> Span {
        self.to.since(self.from)
    }
}

impl Timeline {
    /// Whether the device is from the user's file. A simulated one is always in some episode.
    pub fn is_recorded(&self) -> bool {
        self.episodes.is_empty()
    }

    /// Whether `time` is in the window.
    pub fn covers(&self, time: FleetTime) -> bool {
        (self.from..=self.to).contains(&time)
    }

    /// How far through the window `time` is, from 0 to 1.
    pub fn share(&self, time: FleetTime) -> f64 {
        let [part, whole] = [time, self.to].map(|time| time.since(self.from).as_secs_f64());
        (part / whole.max(f64::MIN_POSITIVE)).min(1.0)
    }

    /// The times that some of its [`Readings`] stand for.
    pub fn times<'a>(&'a self, offsets_ms: &'a [i64]) -> impl Iterator<Item = FleetTime> + 'a {
        offsets_ms.iter().map(|offset| self.from + Span::from_millis(*offset))
    }
}
