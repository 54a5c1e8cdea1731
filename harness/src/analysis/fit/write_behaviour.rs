//! Writes the `[behaviour]` tables of a fitted scenario, and the `[noise.flaps]` that they refer to.

use dwellbench_proto::Span;

use super::groups::Group;
use super::lengths::rounded;
use super::lives::Life;
use super::quantiles::Point;
use super::split::LONG;
use super::text::{Toml, key, number, string};
use super::variants;
use crate::output::format;

/// A group keeps its most common kinds of flap, so that the scenario stays small enough to be read.
pub const MOST_PATTERNS: usize = 40;

/// The mean time between a device's flaps over the whole fleet, if there are any.
pub fn flaps_every(lives: &[Life]) -> Option<Span> {
    let flaps: f64 = lives.iter().map(Life::flap_count).sum();
    let exposures = lives.iter().flat_map(|life| life.devices.iter().flatten());
    (flaps > 0.0).then(|| rounded(exposures.map(|own| own.seconds).sum::<f64>() / flaps))
}

pub fn noise(toml: &mut Toml, lives: &[Life], every: Span) {
    let flaps = format::number(lives.iter().map(Life::flap_count).sum());
    let evidence = format!(
        "The fit took {flaps} runs for flaps. The groups' rates refer to this time, so half of it \
         gives about twice the flaps."
    );
    toml.table("[noise.flaps]", &evidence);
    toml.set("every", format_args!("\"{every}\""));
    toml.set("burst_every", "\"unlimited\"");
    toml.set("sustained_every", "\"unlimited\"");
}

pub fn behaviour(toml: &mut Toml, group: &Group<'_>, life: &Life, every: Option<Span>) {
    let (table, status) =
        (format!("behaviour.{}", key(&group.name)), |at: usize| group.statuses[at]);
    toml.table(&format!("[{table}]"), "");
    toml.set("prefix", string(&group.prefix));
    if every.is_some() && life.flaps.is_empty() {
        toml.set("flaps", "[]");
    }
    if let Some(&main) = life.by_time().first() {
        let variant = |own: variants::Variant| {
            let (flaps, lasts) = (number(own.flaps, 3), number(own.lasts, 3));
            let main = key(status(main));
            format!(
                "{{ share = {}, flaps = {flaps}, lasts = {{ {main} = {lasts} }} }}",
                own.devices
            )
        };
        toml.list("variants", variants::of(life, main).into_iter().map(variant));
    }
    if let Some(week) = &life.week {
        let evidence = "The group rests outside these hours (UTC). A day that the file lacks is like \
                        the other weekdays, or the rest of the weekend.";
        toml.table(&format!("[{table}.shifts]"), evidence);
        toml.list("hours", week.hours().iter().map(|hours| string(hours)));
        life.rest.into_iter().for_each(|rest| toml.set("state", string(status(rest))));
        toml.set("silent", life.is_silent);
    }
    for (at, state) in life.states.iter().enumerate() {
        let Some((share, lasts)) = state.lengths.below(LONG) else { continue };
        toml.table(&format!("[{table}.short_episodes.{}]", key(status(at))), "");
        toml.set("share", chance(share));
        quantiles(toml, "lasts", &lasts);
    }
    let Some(every) = every else { return };
    let mut patterns: Vec<_> = life.flaps.iter().collect();
    patterns.sort_by(|a, b| b.1.lengths.count().total_cmp(&a.1.lengths.count()));
    for (&(during, shows), flaps) in patterns.into_iter().take(MOST_PATTERNS) {
        let (count, later) = (flaps.lengths.count(), flaps.gaps.count());
        let evidence = format!("It rests on {} of the file's runs.", format::number(count));
        toml.table(&format!("[[{table}.flaps]]"), &evidence);
        toml.set("during", string(status(during)));
        toml.set("shows", string(status(shows)));
        let per_second = (count - later) / life.total(during, |own| own.calm_s).max(1.0);
        toml.set("rate", number(per_second * every.as_secs_f64(), 3));
        quantiles(toml, "lasts", &flaps.lengths.quantiles());
        if later > 0.0 {
            toml.set("again", chance(later / count));
            quantiles(toml, "gap", &flaps.gaps.quantiles());
        }
    }
}

/// Keeps three digits of the chance or of its complement, whichever is smaller.
fn chance(chance: f64) -> f64 {
    let kept = if chance > 0.5 { 1.0 - number(1.0 - chance, 3) } else { number(chance, 3) };
    (kept.clamp(0.0, 1.0) * 1e7).round() / 1e7
}

fn quantiles(toml: &mut Toml, name: &str, points: &[Point]) {
    toml.list(
        name,
        points.iter().map(|(share, length)| format!("[{}, \"{length}\"]", chance(*share))),
    );
}
