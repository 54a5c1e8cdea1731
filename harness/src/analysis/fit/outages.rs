//! From the backlogs of single devices to the outages of gateways, and storms.

use dwellbench_proto::{FleetTime, Span};

use super::lengths::{LogNormal, Sample};
use crate::analysis::profile::{Device, LATE, Outage, Survey, percentile};

/// A scenario's default. Three times as many devices, and a quarter of the fleet, make a storm.
const USUAL_GATEWAY_SIZE: usize = 20;
/// By default a device is back within its last back-off, which doubles up to a minute.
const MEAN_BACKOFF_S: f64 = 30.0;

#[derive(Debug)]
pub struct Downtime {
    pub gateway_size: usize,
    pub outages: Option<Outages>,
    pub storms: Option<Storms>,
    /// An outage shorter than this leaves too few late rows to be seen.
    pub shortest_seen_s: f64,
}

#[derive(Debug)]
pub struct Outages {
    /// Once for each device that was cut off.
    pub seen: u64,
    pub every_s: f64,
    pub lasts: LogNormal,
}

#[derive(Debug)]
pub struct Storms {
    pub seen: u64,
    pub share: f64,
    pub at: Span,
    pub every: Option<Span>,
    pub lasts: Span,
}

impl Downtime {
    pub fn new(survey: &Survey) -> Self {
        let (watchers, pace) = watchers(survey);
        let timings = watchers.iter().filter_map(|device| device.timing.as_ref());
        let mut all: Vec<Outage> = timings.flat_map(|timing| &timing.outages).copied().collect();
        all.sort_by_key(|outage| outage.start);
        let events = events(&all, Span::from_secs_f64(2.0 * pace.as_secs_f64()).max(LATE));

        let usual = usual_size(&events).min(USUAL_GATEWAY_SIZE);
        let is_storm = |event: &&[Outage]| event.len() >= (3 * usual).max(watchers.len() / 4);
        let (storms, events): (Vec<_>, Vec<_>) = events.into_iter().partition(is_storm);
        let size = usual_size(&events) * survey.devices.len() / watchers.len().max(1);
        let shortest_seen_s = LATE.as_secs_f64() + 1.5 * pace.as_secs_f64();
        let offline_s: f64 = all.iter().map(|outage| outage.length().as_secs_f64()).sum();
        let online_s = watchers.len() as f64 * survey.duration().as_secs_f64() - offline_s;
        Self {
            gateway_size: if events.is_empty() { usual } else { size }.max(1),
            outages: Outages::new(&events, online_s, shortest_seen_s),
            storms: Storms::new(&storms, watchers.len(), survey.setting.period.start),
            shortest_seen_s,
        }
    }
}

/// The devices that report often enough to show short outages, and their usual interval.
fn watchers(survey: &Survey) -> (Vec<&Device>, Span) {
    let pace = |device: &Device| {
        let rows = device.timing.as_ref()?.rows;
        let mean = || Span::from_secs_f64(survey.duration().as_secs_f64() / rows as f64);
        Some(device.readings.cadence.interval.unwrap_or_else(mean))
    };
    let mut paces: Vec<_> = survey.devices.iter().filter_map(pace).collect();
    let quick = percentile(&mut paces, 10).unwrap_or_default();
    let is_quick = |pace: &Span| pace.micros() / 3 <= quick.micros();
    paces.retain(is_quick);
    let watchers = survey.devices.iter().filter(|own| pace(own).as_ref().is_some_and(is_quick));
    (watchers.collect(), percentile(&mut paces, 50).unwrap_or_default())
}

/// Outages that begin together.
fn events(mut outages: &[Outage], within: Span) -> Vec<&[Outage]> {
    let mut events = Vec::new();
    while let Some(first) = outages.first() {
        let together = outages.partition_point(|other| other.start <= first.start + within);
        events.extend(outages.split_off(..together));
    }
    events
}

/// A short outage is seen by only some of a gateway's devices, so this is above the median.
fn usual_size(events: &[&[Outage]]) -> usize {
    let mut sizes: Vec<_> = events.iter().map(|event| event.len()).collect();
    percentile(&mut sizes, 60).unwrap_or(USUAL_GATEWAY_SIZE)
}

impl Outages {
    fn new(events: &[&[Outage]], online_s: f64, shortest_seen_s: f64) -> Option<Self> {
        let mut sample = Sample::default();
        for seconds in events.iter().copied().flatten().map(|own| own.length().as_secs_f64()) {
            sample.add(seconds - MEAN_BACKOFF_S.min(seconds / 4.0));
        }
        let lasts = sample.fit()?;
        // The back-off lengthens a silence by about a third.
        let share_seen = lasts.share_above(0.75 * shortest_seen_s).max(0.5);
        let every_s = online_s * share_seen / sample.count();
        Some(Self { seen: events.iter().map(|event| event.len() as u64).sum(), every_s, lasts })
    }
}

impl Storms {
    fn new(storms: &[&[Outage]], devices: usize, start: FleetTime) -> Option<Self> {
        // The device that is back first has had next to no back-off.
        let length = |storm: &&[Outage]| {
            let mut ends: Vec<_> = storm.iter().map(|outage| outage.end).collect();
            percentile(&mut ends, 2).unwrap_or_default().since(storm[0].start)
        };
        let lasts = percentile(&mut storms.iter().map(length).collect::<Vec<_>>(), 50)?;
        let (first, last) = (storms.first()?[0].start, storms.last()?[0].start);
        let every = last.since(first).as_secs_f64() / (storms.len() - 1).max(1) as f64;
        let hit: usize = storms.iter().map(|storm| storm.len()).sum();
        Some(Self {
            seen: storms.len() as u64,
            share: hit as f64 / (storms.len() * devices) as f64,
            at: first.since(start),
            every: Some(Span::from_secs_f64(every)).filter(|every| *every > lasts),
            lasts,
        })
    }
}
