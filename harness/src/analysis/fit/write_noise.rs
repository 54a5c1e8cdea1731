//! Writes the noise tables of a fitted scenario, but for the flaps. Each says what it rests on, and
//! is left out if the file shows none of its noise.

use dwellbench_proto::Fate;

use super::lengths::{LogNormal, quoted};
use super::outages::Downtime;
use super::text::Toml;
use crate::analysis::profile::{Device, Remark, Survey};
use crate::output::format::{count, counted};

pub fn noise(toml: &mut Toml, survey: &Survey, downtime: &Downtime) {
    other_messages(toml, survey);
    dirty_rows(toml, survey);
    copies(toml, survey);
    broken_clocks(toml, survey);
    if survey.setting.has_arrivals {
        clocks(toml, survey);
        network(toml, survey);
        outages(toml, downtime);
    }
}

/// Starts the table of something that happens again and again on some devices, and says whether
/// any has it. `every` is its key for the mean time between two.
fn recurring(
    toml: &mut Toml,
    survey: &Survey,
    [table, every, noun]: [&str; 3],
    of_device: impl Fn(&Device) -> u64,
) -> bool {
    let (all, devices) = (survey.total(&of_device), survey.total(|own| of_device(own).min(1)));
    if all == 0 {
        return false;
    }
    let evidence = format!("{} on {}.", counted(all, noun), counted(devices, "device"));
    toml.table(&format!("[noise.{table}]"), &evidence);
    // Where it is rare, some devices that are prone to it were spared by chance.
    let fleet = survey.devices.len() as f64;
    let prone = (0..50).fold(devices as f64, |prone, _| {
        fleet.min(devices as f64 / (1.0 - (-(all as f64) / prone).exp()))
    });
    toml.share("devices", prone, fleet);
    toml.set(every, quoted(prone * survey.duration().as_secs_f64() / all as f64));
    true
}

fn other_messages(toml: &mut Toml, survey: &Survey) {
    recurring(toml, survey, ["repeats", "every", "extra reading"], |own| {
        own.readings.cadence.extra
    });
    for (remark, table, noun) in [
        (Remark::Heartbeat, "heartbeats", "heartbeat"),
        (Remark::Calibration, "calibrations", "calibration row"),
        (Remark::Alarm, "alarms", "alarm"),
        (Remark::UnknownKind, "unknown_kinds", "unrecognised row"),
    ] {
        recurring(toml, survey, [table, "every", noun], |own| own.remarks[remark as usize]);
    }
}

fn dirty_rows(toml: &mut Toml, survey: &Survey) {
    let counts = survey.counts();
    let (malformed, no_id) = (counts[Fate::Malformed], survey.total(|own| own.without_event_id));
    if malformed == 0 {
        return;
    }
    toml.table("[noise.dirty_rows]", &format!("{}.", counted(malformed, "malformed row")));
    toml.set("case", 0);
    toml.set("padding", 0);
    for (key, rows) in [
        ("empty_event_id", no_id),
        ("empty_device_id", survey.without_device),
        ("missing_timestamp", malformed - no_id - survey.without_device),
    ] {
        // Even when rounded up, the three must not add up to more than 1.
        toml.share(key, rows as f64, (counts.rows() as f64).max(1.01 * malformed as f64));
    }
}

fn copies(toml: &mut Toml, survey: &Survey) {
    let total = |figure: fn(&Device) -> u64| survey.total(figure) as f64;
    let (all, restamped) = (total(|own| own.copies.count), total(|own| own.copies.restamped));
    let (resent, at_reconnect) =
        (survey.total(|own| own.copies.resent), survey.total(|own| own.copies.at_reconnect));
    let later = all - at_reconnect as f64;
    if resent > 0 {
        let evidence = format!("{} came again, with no outage between.", counted(resent, "row"));
        toml.table("[noise.resends]", &evidence);
        toml.share("probability", resent as f64, total(|own| own.copies.originals));
        toml.share("again", later - resent as f64, later);
        toml.share("new_timestamp", restamped, later);
        let gap = LogNormal::through(&survey.spreads.resend_waits);
        gap.filter(|_| survey.setting.has_arrivals)
            .into_iter()
            .for_each(|gap| toml.set("gap", gap));
    }
    if at_reconnect > 0 {
        let evidence = format!("{} came again after an outage.", counted(at_reconnect, "row"));
        toml.table("[noise.reconnect_resends]", &evidence);
        let outages = |own: &Device| own.timing.as_ref().map_or(0, |timing| timing.outages.len());
        // The rows that the outages would have caught with a second's wait for an ack.
        let exposed = |own: &Device| outages(own) as f64 * own.copies.originals as f64;
        let per_second =
            survey.devices.iter().map(exposed).sum::<f64>() / survey.duration().as_secs_f64();
        toml.set("unacked", quoted(at_reconnect as f64 / per_second));
        toml.set("in_flight", 1000);
    }
    recurring(toml, survey, ["counter_ids", "reboot_every", "reboot"], |own| own.copies.reboots);
}

fn broken_clocks(toml: &mut Toml, survey: &Survey) {
    let names = ["broken_clocks", "every", "broken spell"];
    if !recurring(toml, survey, names, |own| own.broken_clock.len() as u64) {
        return;
    }
    let (mut lengths, mut ahead) = (super::lengths::Sample::default(), 0.0);
    for device in &survey.devices {
        let interval_s = device.readings.cadence.interval.unwrap_or_default().as_secs_f64();
        for spell in &device.broken_clock {
            let seen_s = spell.arrivals.end.since(spell.arrivals.start).as_secs_f64();
            lengths.add((seen_s + interval_s).max(1.0));
            ahead += f64::from(u8::from(spell.is_ahead));
        }
    }
    toml.share("future", ahead, lengths.count());
    lengths.fit().into_iter().for_each(|lasts| toml.set("lasts", lasts));
}

fn clocks(toml: &mut Toml, survey: &Survey) {
    let timings = survey.devices.iter().filter_map(|device| device.timing.as_ref());
    let off: Vec<_> = timings.filter(|own| own.is_clock_off()).map(|own| own.least_us).collect();
    let (Some(behind), Some(ahead)) = (off.iter().max(), off.iter().min()) else { return };
    let evidence = format!("Off by more than a second: {}.", counted(off.len() as u64, "clock"));
    toml.table("[noise.clocks]", &evidence);
    toml.share("unsynchronised", off.len() as f64, survey.devices.len() as f64);
    toml.set("max_behind", quoted(*behind as f64 / 1e6));
    toml.set("max_ahead", quoted(-*ahead as f64 / 1e6));
    toml.set("drift_ppm", 0);
}

fn network(toml: &mut Toml, survey: &Survey) {
    let delay = &survey.spreads.delay;
    let is_felt = delay.quantile(0.5).is_some_and(|median| median.micros() > 0);
    if let Some(lasts) = LogNormal::through(delay).filter(|_| is_felt) {
        let evidence = format!("Of the {} rows that nothing held up.", count(delay.count()));
        toml.table("[noise.delay]", &evidence);
        toml.set("lasts", lasts);
    }
    let held = survey.total(|own| own.timing.as_ref().map_or(0, |timing| timing.held));
    let rows = survey.total(|own| own.timing.as_ref().map_or(0, |timing| timing.rows));
    if let Some(lasts) = LogNormal::through(&survey.spreads.held) {
        let evidence = format!("{} came late or out of order, singly.", counted(held, "row"));
        toml.table("[noise.reordering]", &evidence);
        toml.share("probability", held as f64, rows as f64);
        toml.set("lasts", lasts);
    }
}

fn outages(toml: &mut Toml, downtime: &Downtime) {
    if let Some(outages) = &downtime.outages {
        let evidence =
            format!("Devices sent {} after a silence.", counted(outages.seen, "backlog"));
        toml.table("[noise.outages]", &evidence);
        toml.set("every", quoted(outages.every_s));
        toml.set("lasts", outages.lasts);
    }
    if let Some(storms) = &downtime.storms {
        let evidence =
            format!("{} cut off much of the fleet at once.", counted(storms.seen, "outage"));
        toml.table("[noise.storms]", &evidence);
        toml.share("gateways", storms.share, 1.0);
        toml.set("at", quoted(storms.at.as_secs_f64()));
        toml.set("lasts", quoted(storms.lasts.as_secs_f64()));
        storms.every.into_iter().for_each(|every| toml.set("every", quoted(every.as_secs_f64())));
    }
}
