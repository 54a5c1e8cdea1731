//! Adds up the scores of devices: overall, by status and by device group.

use std::collections::BTreeMap;

use dwellbench_proto::{FleetTime, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Figures, Outcome, Score, ScoredEpisode, Spread};

/// The figures of some devices, and the same by status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Breakdown {
    /// Of every status together.
    #[serde(flatten)]
    pub figures: Figures,
    /// How many devices were scored.
    pub devices: u64,
    /// A row counts under the status that it reports; an episode, and device-time, under the true
    /// one. So a status's rate per device-day takes the device-days of [`figures`](Self::figures).
    pub by_status: BTreeMap<String, Figures>,
}

/// The fidelity of any set of devices under one lookback and one dwell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Fidelity {
    /// Of all devices.
    #[serde(flatten)]
    pub fleet: Breakdown,
    /// Of each device group.
    pub by_group: BTreeMap<String, Breakdown>,
    /// The [resend gaps](super::Truth::resend_gaps). No setting changes them, so
    /// [`add`](Self::add) leaves them to its caller.
    pub resend_gap: Spread,
    /// The false change that was shown longest.
    pub worst_false_change: Option<Example>,
    /// The longest episode that was missed or unseen.
    pub worst_miss: Option<Example>,
    /// Of the devices without any change in the output, the one with the most transitions.
    pub worst_flapper: Option<(u64, String)>,
    /// Of all devices, the one with the most transitions that were no change in the output.
    pub most_flaps: Option<(u64, String)>,
}

/// A place in a device's timeline that is worth a look. The longer one is the greater.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Example {
    /// How long it lasted, up to the score margin.
    pub length: Span,
    /// The device's id.
    pub device: String,
    /// When it began, in true time.
    pub at: FleetTime,
    /// The status that was wrongly shown, or wrongly not shown.
    pub status: String,
}

impl Fidelity {
    /// Adds one device.
    pub fn add(&mut self, device: &str, group: &str, score: &Score<'_>) {
        self.fleet.add(score);
        named(&mut self.by_group, group).add(score);

        let offer = |worst: &mut Option<Example>, length, at, status: &str| {
            if worst.as_ref().is_none_or(|worst| (length, device) > (worst.length, &worst.device)) {
                *worst = Some(Example {
                    length,
                    device: device.to_owned(),
                    at,
                    status: status.to_owned(),
                });
            }
        };
        if let Some(row) = score.worst_false_change() {
            offer(&mut self.worst_false_change, row.shown_for, row.read_at, row.change.status);
        }
        if let Some(&ScoredEpisode { episode, judged, .. }) = score.worst_miss() {
            offer(&mut self.worst_miss, judged, episode.start, episode.status);
        }
        let transitions = score.scorer.transitions;
        if score.rows.len() <= 1 && transitions > 1 {
            keep_greater(&mut self.worst_flapper, Some((transitions, device.to_owned())));
        }
        let hidden = transitions.saturating_sub(score.rows.len().saturating_sub(1) as u64);
        if hidden > 0 && self.most_flaps.as_ref().is_none_or(|(most, _)| hidden >= *most) {
            keep_greater(&mut self.most_flaps, Some((hidden, device.to_owned())));
        }
    }

    /// Adds other devices.
    pub fn merge(&mut self, other: Self) {
        self.fleet.merge(&other.fleet);
        for (group, breakdown) in &other.by_group {
            named(&mut self.by_group, group).merge(breakdown);
        }
        self.resend_gap.merge(&other.resend_gap);
        keep_greater(&mut self.worst_false_change, other.worst_false_change);
        keep_greater(&mut self.worst_miss, other.worst_miss);
        keep_greater(&mut self.worst_flapper, other.worst_flapper);
        keep_greater(&mut self.most_flaps, other.most_flaps);
    }
}

impl Breakdown {
    fn add(&mut self, score: &Score<'_>) {
        self.devices += 1;
        let mut count = |status: &str, count: &dyn Fn(&mut Figures)| {
            let of_status = (!status.is_empty()).then(|| named(&mut self.by_status, status));
            for figures in [Some(&mut self.figures), of_status].into_iter().flatten() {
                if score.feed.is_some() {
                    figures.phantom_changes.get_or_insert(0);
                    figures.retractions.get_or_insert(0);
                }
                count(figures);
            }
        };
        for (status, faults) in score.scorer.dedup_faults() {
            count(status, &|figures| {
                figures.leaked_duplicates += faults.leaked;
                figures.lost_readings += faults.lost;
            });
        }
        for scored in &score.episodes {
            count(scored.episode.status, &|figures| count_episode(figures, scored));
        }
        for row in score.rows.iter().filter(|row| row.is_false) {
            count(row.change.status, &|figures| figures.false_changes += 1);
        }
        for phantom in &score.phantoms {
            count(phantom.change.status, &|figures| *figures.phantom_changes.get_or_insert(0) += 1);
        }
        for message in score.feed.into_iter().flatten().filter(|message| message.retracted) {
            count(message.change.status, &|figures| *figures.retractions.get_or_insert(0) += 1);
        }
    }

    fn merge(&mut self, other: &Self) {
        self.figures.merge(&other.figures);
        self.devices += other.devices;
        for (status, figures) in &other.by_status {
            named(&mut self.by_status, status).merge(figures);
        }
    }
}

fn count_episode(figures: &mut Figures, scored: &ScoredEpisode<'_>) {
    let [judged, wrong, blank] =
        [scored.judged, scored.wrong, scored.blank].map(|span| span.micros().unsigned_abs());
    figures.add_time(judged, wrong, blank);
    match scored.outcome {
        Some(Outcome::True) => figures.true_changes += 1,
        Some(Outcome::Absorbed) => figures.absorbed_changes += 1,
        Some(Outcome::Unseen) => figures.unseen_changes += 1,
        Some(Outcome::Missed) => figures.missed_changes += 1,
        None => {}
    }
    if let Some(error) = scored.timing_error {
        figures.timing_error.record(error);
    }
    if let Some(delay) = scored.detection_delay {
        figures.detection_delay.record(delay);
    }
}

/// The entry for `name`, which is copied only if it is new.
fn named<'m, T: Default>(map: &'m mut BTreeMap<String, T>, name: &str) -> &'m mut T {
    if !map.contains_key(name) {
        map.insert(name.to_owned(), T::default());
    }
    map.get_mut(name).expect("it was just inserted")
}

fn keep_greater<T: Ord>(kept: &mut Option<T>, other: Option<T>) {
    *kept = kept.take().max(other);
}
