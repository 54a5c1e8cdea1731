//! Writes the groups of a fitted scenario.

use super::groups::Group;
use super::lengths::quoted;
use super::lives::Life;
use super::split::LONG;
use super::text::{Toml, inline_table, key, number, string};
use crate::analysis::profile::Moments;
use crate::output::format;

/// The state of devices that never name one.
const NO_STATUS: &str = "UNKNOWN";

pub fn group(toml: &mut Toml, group: &Group<'_>, life: &Life) {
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

    if life.states.is_empty() {
        toml.table("[group.states]", "The file has no status for these devices.");
        return toml.set(NO_STATUS, "{ lasts = { median = \"unlimited\" } }");
    }
    let evidence =
        format!("These lengths are those from {LONG} on. Shorter ones are in short_episodes.");
    toml.table("[group.states]", &evidence);
    let any_change = life.states.iter().flat_map(|state| &state.next).any(|count| *count > 0.0);
    let lived = life.by_time();
    for (at, (status, state)) in group.statuses.iter().zip(&life.states).enumerate() {
        let (lasts, remark) = if !lived.contains(&at) {
            ("median = \"1s\"".to_owned(), "is only a flap, or the state between shifts".to_owned())
        } else if any_change {
            let seen: f64 = state.next.iter().sum();
            (
                format!("{}, min = \"{LONG}\"", life.long(at).keys()),
                format!("was left {seen} times"),
            )
        } else {
            ("median = \"unlimited\"".to_owned(), "was never left".to_owned())
        };
        let others = |counts: &[f64]| -> Vec<_> {
            let counts = group.statuses.iter().copied().zip(counts.iter().copied());
            counts.filter(|(other, count)| *count > 0.0 && other != status).collect()
        };
        let mut next = others(&state.next);
        if next.is_empty() && life.rest == Some(at) {
            next = others(&life.resumed);
        }
        if next.is_empty() {
            next.extend(
                lived.iter().find(|other| **other != at).map(|main| (group.statuses[*main], 1.0)),
            );
        }
        let next =
            (!next.is_empty()).then(|| format!(", next = {}", inline_table(next.into_iter())));
        let next = next.unwrap_or_default();
        toml.set(&key(status), format_args!("{{ lasts = {{ {lasts} }}{next} }} # It {remark}."));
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
