//! Scores alerts against what really happened.

use std::ops::Range;

use dwellbench_proto::pb::{self, AlertKind};
use dwellbench_proto::{Fate, FleetTime};
use dwellbench_simulator::{Incident, IncidentKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Life, Spread};
use crate::Watched;

/// A spell of flapping has at least so many flaps.
const LEAST_FLAPS: usize = 3;
/// Between two of them lie at most so many true readings: one, and more where a wrong one was lost.
const MOST_TRUE_READINGS: usize = 3;

/// How well the alerts of one kind told of the incidents that they are for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AlertScore {
    /// Real incidents that began early enough to be judged.
    pub incidents: u64,
    /// Those that no alert told of.
    pub missed_incidents: u64,
    /// The alerts that told of the others.
    pub messages: u64,
    /// Messages over the incidents that had any; 1 is ideal.
    pub messages_per_incident: Option<f64>,
    /// Alerts that told of no incident.
    pub false_alerts: u64,
    /// From the start of an incident to its first alert, in fleet time.
    pub delay: Spread,
}

/// For each kind of incident that the simulator knows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AlertScores {
    /// Episodes of a named status, against status alerts.
    pub status: AlertScore,
    /// Against critical alerts.
    pub overheating: AlertScore,
    /// Against silent alerts.
    pub deaths: AlertScore,
    /// Spells of flapping, against flapping alerts. An older result has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flapping: Option<AlertScore>,
}

/// An incident: what an alert must be about, and when it must have been read.
type Real<'a> = (&'a str, Range<FleetTime>);

impl AlertScore {
    fn merge(&mut self, other: &Self) {
        self.incidents += other.incidents;
        self.missed_incidents += other.missed_incidents;
        self.messages += other.messages;
        self.false_alerts += other.false_alerts;
        self.delay.merge(&other.delay);
        let told = self.incidents - self.missed_incidents;
        self.messages_per_incident = (told > 0).then(|| self.messages as f64 / told as f64);
    }

    /// Takes incidents in order and alerts in order, each with the true time at which it was read.
    fn of<'a>(
        incidents: &[Real<'_>],
        alerts: impl Iterator<Item = (&'a pb::Alert, FleetTime)>,
        judged_until: FleetTime,
    ) -> Self {
        let judged = incidents.partition_point(|(_, during)| during.start <= judged_until);
        let (mut score, mut told) = (Self::default(), vec![false; judged]);
        for (alert, read_at) in alerts {
            let begun = incidents.partition_point(|(_, during)| during.start <= read_at);
            let fits = |place: &usize| {
                let (subject, during) = &incidents[*place];
                *subject == alert.subject && during.contains(&read_at)
            };
            match begun.checked_sub(1).filter(fits) {
                Some(place) if place < judged => {
                    score.messages += 1;
                    if !std::mem::replace(&mut told[place], true) {
                        score.delay.record(FleetTime(alert.at_us).since(incidents[place].1.start));
                    }
                }
                Some(_) => {}
                None => score.false_alerts += u64::from(read_at <= judged_until),
            }
        }
        score.incidents = judged as u64;
        score.missed_incidents = score.incidents - score.delay.count();
        score
    }
}

impl AlertScores {
    /// Adds what was found for other devices.
    pub fn merge(&mut self, other: &Self) {
        self.status.merge(&other.status);
        self.overheating.merge(&other.overheating);
        self.deaths.merge(&other.deaths);
        if let Some(flapping) = &other.flapping {
            self.flapping.get_or_insert_default().merge(flapping);
        }
    }

    /// Scores one device's alerts, which are in order of time.
    pub fn add(
        &mut self,
        device: &Watched<'_>,
        life: &Life<'_>,
        incidents: &[Incident<'_>],
        alerts: &[pb::Alert],
        judged_until: FleetTime,
    ) {
        let (mut hot, mut dead) = (Vec::new(), Vec::new());
        for Incident { kind, during, .. } in incidents {
            match kind {
                IncidentKind::Overheating(sensor) => hot.push((*sensor, during.clone())),
                IncidentKind::Death => dead.push(("", during.clone())),
            }
        }
        let score = |kind, real: &[Real<'_>], read_from: &dyn Fn(&pb::Alert) -> Option<usize>| {
            let read = alerts.iter().filter(|alert| alert.kind() == kind).map(|alert| {
                let row = read_from(alert).map(|row| life.rows[row].true_time);
                (alert, row.unwrap_or(FleetTime(alert.at_us)))
            });
            AlertScore::of(real, read, judged_until)
        };
        let (model, values) = (device.model, device.values());
        let row_that_began_it = |alert: &pb::Alert| {
            let states = model.states();
            let later = &states[states.partition_point(|row| row.timestamp.0 < alert.since_us)..];
            later
                .iter()
                .find(|row| model.statuses()[row.status] == alert.subject)
                .map(|row| row.row)
        };
        let greatest_of_its_bin = |alert: &pb::Alert| {
            let values = values.get(alert.subject.as_str())?;
            let later = &values[values.partition_point(|row| row.bin.0 < alert.since_us)..];
            let bin = later.iter().take_while(|row| row.bin.0 == alert.since_us);
            let arrived = bin.filter(|row| row.arrival.0 <= alert.at_us);
            arrived.max_by(|a, b| a.value.total_cmp(&b.value)).map(|row| row.row)
        };
        let last_to_arrive = |alert: &pb::Alert| {
            let arrived = model.rows().partition_point(|row| row.arrival.0 <= alert.at_us);
            (0..arrived).rfind(|row| model.fates()[*row] == Fate::Kept)
        };
        self.merge(&Self {
            flapping: Some(score(AlertKind::Flapping, &spells(device, life), &last_to_arrive)),
            status: score(AlertKind::Status, &named_episodes(device, life), &row_that_began_it),
            overheating: score(AlertKind::Critical, &hot, &greatest_of_its_bin),
            deaths: score(AlertKind::Silent, &dead, &|_| None),
        });
    }
}

/// A device's first episode is no change, so no alert is due for it.
fn named_episodes<'a>(device: &Watched<'_>, life: &Life<'a>) -> Vec<Real<'a>> {
    let named = &device.settings.alert_statuses;
    let ends = life.episodes.iter().skip(1).map(|next| next.start).chain([FleetTime::MAX]);
    let episodes = life.episodes.iter().zip(ends).skip(1);
    let episodes = episodes.filter(|(episode, _)| crate::model::is_among(episode.status, named));
    episodes.map(|(episode, end)| (episode.status, episode.start..end)).collect()
}

/// Returns the spells in which the device really misreported its status again and again. An alert
/// can tell of one until its window has passed that.
fn spells(device: &Watched<'_>, life: &Life<'_>) -> Vec<Real<'static>> {
    let rows = device.model.rows().iter().zip(&life.rows);
    let mut readings: Vec<_> =
        rows.filter(|(row, _)| row.routed.is_none()).map(|it| it.1).collect();
    readings.sort_by_key(|reading| reading.true_time);
    readings.dedup_by_key(|reading| reading.true_time);
    let wrong: Vec<_> = (0..readings.len()).filter(|place| readings[*place].misreported).collect();
    let series = wrong.chunk_by(|a, b| b - a <= MOST_TRUE_READINGS + 1);
    let spells = series.filter(|places| places.chunk_by(|a, b| b - a == 1).count() >= LEAST_FLAPS);
    let during = |places: &[usize]| {
        let [first, last] = [places[0], places[places.len() - 1]].map(|it| readings[it].true_time);
        ("", first..last + device.settings.flapping_window)
    };
    spells.map(during).collect()
}
