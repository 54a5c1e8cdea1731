//! The alerts and digests of one device, each worked out from the rows that had arrived by then.

use dwellbench_proto::pb::{self, AlertKind};
use dwellbench_proto::{FleetTime, Span};

use super::equipment::{Measured, Watched, is_within, mean};
use super::rollup::floor;
use super::{FeedMessage, elapsed, length};

impl Watched<'_> {
    /// Every alert up to and including `now`, by time, kind, subject and since.
    pub fn alerts(&self) -> Vec<pb::Alert> {
        let mut alerts = self.status_alerts();
        for (sensor, values) in self.values() {
            alerts.extend(self.critical_alerts(sensor, &values));
        }
        alerts.extend(self.flapping_alerts());
        alerts.extend(self.silent_alerts());
        self.in_order(alerts)
    }

    /// Its lines in every digest up to and including `now`, by time and sensor.
    pub fn digest_lines(&self) -> Vec<pb::Alert> {
        let (every, window) = (self.settings.digest_every, self.settings.level_window);
        let Some(first) = self.model.rows().iter().map(|row| row.arrival).min() else {
            return Vec::new();
        };
        let instants = std::iter::successors(Some(floor(first, every)), |at| Some(*at + every))
            .take_while(|at| every != Span::UNLIMITED && *at <= self.now && *at < FleetTime::MAX);
        let mut lines = Vec::new();
        for (sensor, values) in self.values() {
            for at in instants.clone() {
                let recent = self.near(&values, |value| value.bin, at, window);
                let arrived = recent.iter().filter(|row| row.arrival <= at).map(|row| row.value);
                if let Some(mean) = mean(arrived).filter(|mean| self.is_critical(sensor, *mean)) {
                    let since = edge(at, window);
                    lines.push(self.alert(at, AlertKind::Digest, sensor, since, Some(mean)));
                }
            }
        }
        self.in_order(lines)
    }

    /// One for each change to a named status that the answer has more than an instant before.
    fn status_alerts(&self) -> Vec<pb::Alert> {
        let model = self.model;
        let named = model.among_statuses(&self.settings.alert_statuses);
        let named: Vec<_> = model.statuses().iter().zip(named).filter(|(_, is)| *is).collect();
        let feed = model.feed(self.now, model.pipeline.dwell().of(self.id));
        let mut alerts = Vec::new();
        for instant in feed.chunk_by(|a, b| a.at == b.at) {
            for (status, _) in &named {
                let is_change_to_it = |message: &&FeedMessage<'_>| {
                    message.change.status == *status && !message.change.previous_status.is_empty()
                };
                let (lost, gained): (Vec<&FeedMessage<'_>>, _) =
                    instant.iter().filter(is_change_to_it).partition(|message| message.retracted);
                alerts.extend(gained.iter().skip(lost.len()).map(|message| {
                    let since = message.change.changed_at;
                    self.alert(message.at, AlertKind::Status, status, since, None)
                }));
            }
        }
        alerts
    }

    fn critical_alerts(&self, sensor: &str, values: &[Measured]) -> Vec<pb::Alert> {
        let closing = |bin: &[Measured]| {
            let end = bin[0].bin + self.model.pipeline.bin;
            end.max(bin[0].arrival) + self.settings.grace
        };
        let mut bins: Vec<_> = values.chunk_by(|a, b| a.bin == b.bin).collect();
        bins.sort_by_key(|bin| closing(bin));
        let (mut alerts, mut latest, mut was_critical) = (Vec::new(), None, false);
        for bin in bins {
            let (at, start) = (closing(bin), bin[0].bin);
            if latest > Some(start) {
                continue;
            }
            let mean = mean(bin.iter().filter(|row| row.arrival <= at).map(|row| row.value));
            let critical = mean.is_some_and(|mean| self.is_critical(sensor, mean));
            if critical && !was_critical {
                alerts.push(self.alert(at, AlertKind::Critical, sensor, start, mean));
            }
            (latest, was_critical) = (Some(start), critical);
        }
        alerts
    }

    fn flapping_alerts(&self) -> Vec<pb::Alert> {
        let (states, window) = (self.model.states(), self.settings.flapping_window);
        let mut instants: Vec<_> = states.iter().map(|row| row.arrival).collect();
        instants.sort_unstable();
        instants.dedup();
        let (mut alerts, mut was_flapping) = (Vec::new(), false);
        for at in instants {
            let recent = self.near(states, |row| row.timestamp, at, window);
            let statuses = recent.iter().filter(|row| row.arrival <= at).map(|row| row.status);
            let pairs = statuses.clone().zip(statuses.skip(1));
            let transitions = pairs.filter(|(a, b)| a != b).count() as u64;
            let flapping = transitions > self.settings.flapping_above;
            if flapping && !was_flapping {
                let value = Some(transitions as f64);
                alerts.push(self.alert(at, AlertKind::Flapping, "", edge(at, window), value));
            }
            was_flapping = flapping;
        }
        alerts
    }

    fn silent_alerts(&self) -> Vec<pb::Alert> {
        let after = self.settings.silent_after;
        let rows: Vec<_> = self.signs_of_life().collect();
        let mut instants = rows.chunk_by(|a, b| a.arrival == b.arrival).peekable();
        let (mut alerts, mut newest, mut armed) = (Vec::new(), FleetTime::MIN, true);
        while let Some(instant) = instants.next() {
            let arrival = instant[0].arrival;
            newest = instant.iter().map(|row| row.timestamp).fold(newest, FleetTime::max);
            armed |= elapsed(newest, arrival) <= length(after);
            // Until the next row the age only grows, so silence can begin at one instant only.
            let at = arrival.max(newest + after + Span::from_micros(1));
            let undisturbed = instants.peek().is_none_or(|next| at < next[0].arrival);
            if armed && undisturbed && self.is_silent(newest, at) {
                alerts.push(self.alert(at, AlertKind::Silent, "", newest, None));
                armed = false;
            }
        }
        alerts
    }

    /// Of rows in order of `time`, those within `window` that can have been kept by `at`.
    fn near<'r, Row>(
        &self,
        rows: &'r [Row],
        time: fn(&Row) -> FleetTime,
        at: FleetTime,
        window: Span,
    ) -> &'r [Row] {
        let future_limit = length(self.model.pipeline.future_limit);
        let rows = &rows[rows.partition_point(|row| !is_within(time(row), at, window))..];
        &rows[..rows.partition_point(|row| elapsed(at, time(row)) <= future_limit)]
    }

    fn is_critical(&self, sensor: &str, mean: f64) -> bool {
        self.level(sensor, mean) == pb::Level::Critical
    }

    fn alert(
        &self,
        at: FleetTime,
        kind: AlertKind,
        subject: &str,
        since: FleetTime,
        value: Option<f64>,
    ) -> pb::Alert {
        let pb::DeviceInfo { device_id, name, facility, .. } = self.names();
        let (at_us, kind, subject, since_us) = (at.0, kind.into(), subject.to_owned(), since.0);
        pb::Alert { device_id, name, facility, at_us, kind, subject, since_us, value }
    }

    fn in_order(&self, mut alerts: Vec<pb::Alert>) -> Vec<pb::Alert> {
        alerts.retain(|alert| alert.at_us <= self.now.0);
        alerts.sort_by_key(|a| (a.at_us, a.kind, a.subject.clone(), a.since_us));
        alerts
    }
}

fn edge(at: FleetTime, window: Span) -> FleetTime {
    if window == Span::UNLIMITED { FleetTime::MIN } else { at - window }
}
