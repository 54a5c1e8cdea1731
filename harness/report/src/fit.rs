//! A file beside the simulation that was fitted to it.

use dwellbench_proto::Span;
use dwellbench_record::{Fit, FitVerdict, HeldOut, Likeness, Sweep, Timeline};

use crate::profile::{at, changes, share, spreads};
use crate::{Cell, Exhibit, Page, Section, Table, Tone, format, timeline};

/// With fewer changes than this, chance alone often moves their count by more than the tolerance.
const FEW_CHANGES: u64 = 400;
const MOST_CLAIMS: usize = 6;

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
    Exhibit::new(
        "File and simulation",
        "over the whole file; counts are per device and hour",
        table,
    )
}

/// The changes on the days that were held out, by dwell.
#[doc(hidden)]
pub fn held_out(test: &HeldOut) -> Exhibit {
    let seconds: f64 = test.periods.iter().map(|(from, to)| to.since(*from).as_secs_f64()).sum();
    let hourly = |changes: f64| format::number(changes * 3600.0 / (seconds * test.devices as f64));
    let mut table = Table::new("<>", ["dwell", "changes", "file", "simulation", "off by"]);
    for own in &test.changes {
        let off = own.off().map_or(Tone::Dim.cell("too few"), |off| {
            let tone = if off.abs() > HeldOut::TOLERANCE { Tone::Bad } else { Tone::Plain };
            // Adding zero turns a negative zero into a positive one.
            tone.cell(format!("{:+}%", (100.0 * off).round() + 0.0))
        });
        let figures = [format::count(own.file), hourly(own.file as f64), hourly(own.simulation)];
        table.row(
            [own.min_dwell.to_string()].into_iter().chain(figures).map(Cell::from).chain([off]),
        );
    }
    Exhibit::new("The test", "on the time that was held out; rates are per device and hour", table)
}

/// Says how the fit did on the days that it did not see.
#[doc(hidden)]
pub fn verdict(test: &HeldOut) -> String {
    let micros = test.periods.iter().map(|(from, to)| to.since(*from).micros()).sum();
    let unseen =
        format!("the {} of the file that it did not see", format::fleet(Span::from_micros(micros)));
    let Some((worst, off)) = test.worst() else {
        return format!(
            "The fit is untested: there are too few changes in {unseen}. Export more days or devices."
        );
    };
    let (percent, dwell) = (format!("{:.0}%", 100.0 * off.abs()), worst.min_dwell);
    if test.verdict == FitVerdict::Missed {
        let way = if off > 0.0 { "many" } else { "few" };
        let chance = if worst.file < FEW_CHANGES && off.abs() < 0.5 {
            format!(
                " The file has only {} there, so that may be chance.",
                format::counted(worst.file, "change")
            )
        } else {
            String::new()
        };
        return format!(
            "The fit missed: in {unseen}, it has {percent} too {way} changes at a dwell of {dwell}.{chance}"
        );
    }
    let unjudged = test.changes.iter().find(|own| own.off().is_none());
    let unjudged = unjudged
        .map(|own| format!(" At a dwell of {} there are too few changes to judge.", own.min_dwell));
    format!(
        "The fit is close: in {unseen}, its changes are off by {percent} at most. That does not \
         show which of them were real.{}",
        unjudged.unwrap_or_default()
    )
}

/// Says what every figure of a sweep rests on, if its scenario was fitted to a file.
pub(crate) fn assumption(sweep: &Sweep) -> Option<String> {
    let assumed = sweep.grids.first()?.scenario.get("assumed")?;
    let statuses = assumed["status"].as_object().into_iter().flat_map(|all| all.values());
    let claims: Vec<_> =
        statuses.filter_map(|own| own["that"].as_str()).take(MOST_CLAIMS).collect();
    let start = "This fleet was fitted to a file, which does not say which runs were real.";
    Some(if claims.is_empty() {
        format!("{start} Its false and missed changes rest on a guess, and may be far off.")
    } else {
        format!(
            "{start} It assumes that {}. The figures as fitted are one guess, and those with the \
             fewest and the most real runs are the ends of the plausible range.",
            claims.join(", and that ")
        )
    })
}

/// How good a verdict is.
#[doc(hidden)]
pub fn tone(test: &HeldOut) -> Tone {
    match test.verdict {
        FitVerdict::Close => Tone::Good,
        FitVerdict::Missed => Tone::Bad,
        _ => Tone::Unsure,
    }
}

pub(crate) fn page(fit: &Fit, test: Option<&HeldOut>, timelines: &[Timeline]) -> Page {
    let headline = format!("A fleet that resembles {}", fit.file.profile.name);
    let badge = match test.map(|test| test.verdict) {
        Some(FitVerdict::Close) => "close",
        Some(FitVerdict::Missed) => "missed",
        _ => "untested",
    };
    let mut page = Page::new("fit", test.map_or(Tone::Plain, tone), badge, &headline);
    if let Some(test) = test {
        page.line(verdict(test));
        page.section(Section::from(held_out(test)));
    }
    for caveat in &fit.caveats {
        page.line(caveat);
    }
    let both = [("file", &fit.file.profile), ("simulation", &fit.simulation.profile)];
    let mut section = Section::from(side_by_side(fit));
    for chart in [changes(&both)].into_iter().chain(spreads(&both)) {
        section.chart(chart);
    }
    page.section(section);
    page.section(timeline::section(timelines));
    page
}
