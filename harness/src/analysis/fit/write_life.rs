//! Writes the groups and the flaps of a fitted scenario.

use super::groups::Group;
use super::lengths::{LogNormal, quoted};
use super::lives::{Flapper, Lives, State};
use super::text::{Toml, inline_table, key, number, string};
use super::tune::Knobs;
use crate::analysis::profile::Moments;
use crate::output::format;

/// The state of devices that never name one.
const NO_STATUS: &str = "UNKNOWN";
/// Fewer devices do not show whether some are noisier than others.
const LEAST_DEVICES: usize = 5;

pub fn group(toml: &mut Toml, group: &Group<'_>, states: &[State], knobs: &Knobs, duration_s: f64) {
    let devices = format::counted(group.devices.len() as u64, "device");
    toml.table("[[group]]", &format!("{devices} like {}.", group.devices[0].id));
    toml.set("name", string(&group.name));
    toml.set("share", group.devices.len());
    match group.cadence.interval {
        Some(interval) => {
            toml.set("interval", quoted(number(interval.as_secs_f64(), 3)));
            toml.share("jitter", group.cadence.jitter, 1.0);
        }
        None => toml.set("interval", "\"unlimited\""),
    }
    toml.set("on_change", group.cadence.on_change);
    sensors(toml, group);

    toml.table("[group.states]", "");
    if states.is_empty() {
        toml.comment("The file has no status for these devices.");
        toml.set(NO_STATUS, "{ lasts = { median = \"unlimited\" } }");
    }
    let any_change = states.iter().flat_map(|state| &state.next).any(|count| *count > 0.0);
    // A state that was never left lasts at least about as long as the file.
    let lengths = |state: &State| state.lasts.unwrap_or(LogNormal::fixed(duration_s));
    let medians = states.iter().map(|state| state.lasts.map_or(0.0, LogNormal::median_s));
    let longest = medians.zip(0..).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, at)| at);
    for (at, (status, state)) in group.statuses.iter().zip(states).enumerate() {
        let lasts = if any_change {
            knobs.episodes(lengths(state), Some(at) == longest).to_string()
        } else {
            "{ median = \"unlimited\" }".to_owned()
        };
        let next = group.statuses.iter().copied().zip(state.next.iter().copied());
        let next: Vec<_> = next.filter(|(_, count)| *count > 0.0).collect();
        let next =
            (!next.is_empty()).then(|| format!(", next = {}", inline_table(next.into_iter())));
        let (next, seen) = (next.unwrap_or_default(), state.next.iter().sum::<f64>());
        toml.set(&key(status), format_args!("{{ lasts = {lasts}{next} }} # left {seen} times"));
    }
}

fn sensors(toml: &mut Toml, group: &Group<'_>) {
    let sensors = group.sensors();
    if sensors.is_empty() {
        toml.set("sensors", "{}");
    }
    for (name, by_state) in sensors {
        let mut all = Moments::default();
        for values in by_state.values() {
            all.merge(*values);
        }
        let within = Moments { squares: by_state.values().map(|own| own.squares).sum(), ..all };
        let levels = by_state.iter().filter(|_| by_state.len() > 1);
        let levels: Vec<_> = levels
            .filter_map(|(state, values)| Some((group.statuses[(*state)?], number(values.mean, 4))))
            .collect();
        let levels = (!levels.is_empty())
            .then(|| format!(", levels = {}", inline_table(levels.into_iter())));
        let (level, spread) = (number(all.mean, 4), number(within.deviation(), 2));
        toml.set(
            &format!("sensors.{}", key(name)),
            format_args!("{{ level = {level}, spread = {spread}{} }}", levels.unwrap_or_default()),
        );
    }
}

pub fn flaps(toml: &mut Toml, lives: &Lives, knobs: &Knobs) {
    let seen = |shape: usize| lives.flappers.iter().map(|own| own.flaps[shape]).sum::<f64>();
    let [single, burst, sustained] = [0, 1, 2].map(|shape| format::number(seen(shape)));
    let evidence = format!(
        "Taken for flaps: {single} single misreports, {burst} bursts and {sustained} spells."
    );
    toml.table("[noise.flaps]", &evidence);
    let keys = [
        ("every", "flip_lasts"),
        ("burst_every", "burst_lasts"),
        ("sustained_every", "sustained_lasts"),
    ];
    for (((every, lasts), rate), lengths) in
        keys.into_iter().zip(lives.rates()).zip(lives.flap_lasts)
    {
        let wait = (rate > 0.0).then(|| quoted(1.0 / knobs.flap_rate(rate)));
        toml.set(every, wait.as_deref().unwrap_or("\"unlimited\""));
        if let Some(lengths) = lengths {
            toml.set(lasts, knobs.flaps(lengths));
        }
    }
    let (devices, share) = noisy(&lives.flappers).unwrap_or_default();
    toml.share("noisy_devices", devices, 1.0);
    toml.share("noisy_share", share, 1.0);
}

/// The share of devices that flap most, and their share of the flaps; none if all are alike.
fn noisy(flappers: &[Flapper]) -> Option<(f64, f64)> {
    let (count, mut counts) = (|own: &Flapper| own.flaps.iter().sum::<f64>(), Moments::default());
    for own in flappers {
        counts.add(count(own));
    }
    // By chance alone, the variance of the counts would equal their mean.
    if flappers.len() < LEAST_DEVICES || counts.deviation().powi(2) < 2.0 * counts.mean {
        return None;
    }
    let mut rates: Vec<_> = flappers.iter().map(|own| count(own) / own.calm_s).collect();
    rates.sort_by(|a, b| b.total_cmp(a));
    // The split that leaves the two kinds furthest apart. Roots make their scatter alike.
    let (devices, roots) = (rates.len() as f64, rates.iter().map(|rate| rate.sqrt()).sum::<f64>());
    let splits = (1..rates.len()).scan(0.0, |above, noisy| {
        *above += rates[noisy - 1].sqrt();
        let share = noisy as f64 / devices;
        Some(((*above - share * roots).powi(2) / (share * (1.0 - share)), noisy))
    });
    let (_, noisy) = splits.max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some((noisy as f64 / devices, rates[..noisy].iter().sum::<f64>() / rates.iter().sum::<f64>()))
}
