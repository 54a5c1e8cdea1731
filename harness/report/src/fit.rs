//! A file beside the simulation that was fitted to it.

use dwellbench_record::{Fit, Likeness};

use crate::profile::{at, changes, share, spreads};
use crate::{Exhibit, Page, Section, Table, Tone, format};

/// Each figure that the file has, of both.
pub fn side_by_side(fit: &Fit) -> Exhibit {
    let mut table = Table::new("<>", ["", "file", "simulation"]);
    let mut row = |name: &str, of: &dyn Fn(&Likeness) -> Option<String>| {
        if let Some(file) = of(&fit.file) {
            table.row([name.to_owned(), file, of(&fit.simulation).unwrap_or("-".to_owned())]);
        }
    };
    let hourly = |side: &Likeness, count| side.profile.per_device_hour(count).map(format::number);
    row("rows", &|side| hourly(side, side.profile.counts.rows()));
    for (place, step) in fit.file.profile.changes.iter().enumerate() {
        let tuned = if fit.tuned_at.contains(&step.min_dwell) { " (tuned)" } else { "" };
        let name = format!("changes at dwell {}{tuned}", step.min_dwell);
        row(&name, &|side| hourly(side, side.profile.changes.get(place)?.changes));
    }
    row("flaps", &|side| hourly(side, side.flaps));
    row("outages", &|side| hourly(side, side.profile.timing.as_ref()?.outages.count()));
    row("repeats", &|Likeness { profile, .. }| Some(share(profile.repeats, profile.with_status)));
    row("duplicates", &|Likeness { profile, .. }| {
        Some(share(profile.copies.as_ref()?.count, profile.counts.rows()))
    });
    row("between readings, p50", &|side| Some(at(&side.profile.intervals, 0.5)));
    for (name, quantile) in [("p50", 0.5), ("p99", 0.99)] {
        row(&format!("to a duplicate, {name}"), &|side| {
            Some(at(side.profile.copies.as_ref()?.gaps.as_ref()?, quantile))
        });
        row(&format!("lateness, {name}"), &|side| {
            Some(at(&side.profile.timing.as_ref()?.lateness, quantile))
        });
    }
    for state in &fit.file.profile.states {
        row(&format!("time in {}", state.status), &|side| {
            let same = side.profile.states.iter().find(|other| other.status == state.status);
            Some(format::percent(same?.time_share))
        });
    }
    Exhibit::new("File and simulation", "counts are per device and hour", table)
}

pub(crate) fn page(fit: &Fit) -> Page {
    let headline = format!("A fleet that resembles {}", fit.file.profile.name);
    let mut page = Page::new("fit", Tone::Plain, "fitted", &headline);
    for caveat in &fit.caveats {
        page.line(caveat);
    }
    let both = [("file", &fit.file.profile), ("simulation", &fit.simulation.profile)];
    let mut section = Section::from(side_by_side(fit));
    for chart in [changes(&both)].into_iter().chain(spreads(&both)) {
        section.chart(chart);
    }
    page.section(section);
    page
}
