//! The noise in a file.

use dwellbench_checker::Spread;
use dwellbench_proto::Span;
use dwellbench_record::{DeviceProfile, Profile, Timeline, Timing};

use crate::{Axis, Bars, Chart, Exhibit, Page, Plot, Section, Table, Tone, Unit, format, rows};
use crate::{run_lengths, timeline};

/// What to tell the user of a file that has no arrival times.
pub const NO_ARRIVALS: &str = "\
The file does not say when its rows arrived, so it gives no lookback, delay or outage figure.
Name such a column with --column arrival=NAME. From Kusto, export the raw table, where the
copies still are, with your table's name in place of Raw:

  Raw
  | where ingestion_time() > ago(2d)
  | extend arrival = ingestion_time()";

const PERCENTILES: [(&str, f64); 6] =
    [("p10", 0.1), ("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p99.9", 0.999), ("max", 1.0)];

/// How much there is, in a sentence.
pub fn headline(profile: &Profile) -> String {
    format!(
        "{}: {} of {} over {}, from {}",
        profile.name,
        format::counted(profile.counts.rows(), "row"),
        format::counted(profile.devices, "device"),
        format::fleet(profile.duration),
        profile.from
    )
}

/// The tables that the file has figures for.
pub fn exhibits(profile: &Profile) -> impl Iterator<Item = Exhibit> {
    let latest = profile.timing.as_ref().and_then(latest);
    [Some(noise(profile)), Some(times(profile)), states(profile), flappers(profile), latest]
        .into_iter()
        .flatten()
}

pub(crate) fn page(profile: &Profile, timelines: &[Timeline]) -> Page {
    let mut page = Page::new("profile", Tone::Plain, "profile", &headline(profile));
    if profile.timing.is_none() {
        page.warning("The file does not say when its rows arrived, so it gives no lookback, delay or outage figure.");
    }
    let mut section = Section::from(noise(profile));
    section.chart(rows::funnel(&profile.counts).finish());
    section.chart(changes(&[("changes", profile)]));
    page.section(section);
    let mut section = Section::from(times(profile));
    for chart in spreads(&[("", profile)]) {
        section.chart(chart);
    }
    if let Some(timing) = &profile.timing {
        section.chart(clocks(timing));
        section.chart(offline(profile, timing));
        section.exhibit(latest(timing));
    }
    page.section(section);
    if let Some(states) = states(profile) {
        let mut section = Section::from(states);
        let mut bars = Bars::new("Time in each status", Unit::Share);
        bars.colour_by_status();
        for state in &profile.states {
            bars.bar(&state.status, state.time_share);
        }
        section.chart(bars.finish());
        for state in &profile.states {
            section.chart(run_lengths::chart(state));
        }
        section.exhibit(flappers(profile));
        page.section(section);
    }
    page.section(timeline::section(timelines));
    page
}

pub(crate) fn share(part: u64, whole: u64) -> String {
    if whole == 0 { "-".to_owned() } else { format::percent(part as f64 / whole as f64) }
}

pub(crate) fn at(spread: &Spread, share: f64) -> String {
    quantile(spread, share).map_or("-".to_owned(), format::fleet)
}

/// A share of 1 gives the greatest sample.
fn quantile(spread: &Spread, share: f64) -> Option<Span> {
    if share < 1.0 { spread.quantile(share) } else { spread.max() }
}

fn noise(profile: &Profile) -> Exhibit {
    let (mut table, all) = (Table::bare("<>><"), profile.counts.rows());
    let mut row = |name: &str, count: u64, of: u64, meaning: &str| {
        table.row([
            name.into(),
            format::count(count).into(),
            share(count, of).into(),
            Tone::Dim.cell(meaning),
        ]);
    };
    row(
        "repeats",
        profile.repeats,
        profile.with_status,
        "of readings have the status of the one before",
    );
    if let Some(copies) = &profile.copies {
        row("duplicates", copies.count, all, "of rows repeat a reading under its id");
        row("  restamped", copies.restamped, copies.count, "of those have a new timestamp");
        row("reused ids", copies.reused_ids, all, "of rows are another reading under a used id");
    }
    row(
        "broken timestamps",
        profile.broken_timestamps,
        all,
        "of rows are a year early, or in the future",
    );
    if let Some(timing) = &profile.timing {
        row(
            "out of order",
            timing.out_of_order,
            all,
            "of rows came after a later one of their device",
        );
        row("buffered", timing.buffered_rows, all, "of rows came in a backlog, after an outage");
        row(
            "clocks off",
            timing.clocks_off,
            profile.devices,
            "of devices are over a second ahead or behind",
        );
    }
    let mut exhibit = Exhibit::new("Noise", "", table);
    if profile.copies.is_none() {
        exhibit.after = Some("There is no id column, so no row is a duplicate.".to_owned());
    }
    exhibit
}

/// Each distribution's name, and where a profile has it.
type Named = (&'static str, fn(&Profile) -> Option<&Spread>);

const SPREADS: [Named; 4] = [
    ("between readings", |profile| Some(&profile.intervals)),
    ("from a reading to its duplicate", |profile| profile.copies.as_ref()?.gaps.as_ref()),
    ("from timestamp to arrival", |profile| Some(&profile.timing.as_ref()?.lateness)),
    ("offline in an outage", |profile| Some(&profile.timing.as_ref()?.outages)),
];

fn times(profile: &Profile) -> Exhibit {
    let mut table = Table::new("<>", ["", "samples", "p50", "p99", "max"]);
    for (name, of) in SPREADS {
        if let Some(spread) = of(profile) {
            let counted = [name.to_owned(), format::count(spread.count())];
            table.row(counted.into_iter().chain([0.5, 0.99, 1.0].map(|share| at(spread, share))));
        }
    }
    Exhibit::new("Times", "", table)
}

fn states(profile: &Profile) -> Option<Exhibit> {
    let mut table = Table::new("<>", ["status", "of the time", "runs", "p50", "p99", "max"]);
    for state in &profile.states {
        let (share, runs) = (format::percent(state.time_share), format::count(state.lasts.count()));
        table.row([
            state.status.clone(),
            share,
            runs,
            at(&state.lasts, 0.5),
            at(&state.lasts, 0.99),
            at(&state.lasts, 1.0),
        ]);
    }
    let aside =
        format!("{} in all; how long each lasts, flaps included", format::count(profile.statuses));
    (!profile.states.is_empty()).then(|| Exhibit::new("States", &aside, table))
}

fn flappers(profile: &Profile) -> Option<Exhibit> {
    let mut table = Table::new("<>", ["device", "rows", "transitions", "changes at dwell 2m"]);
    for DeviceProfile { device_id, rows, transitions, changes, .. } in &profile.flappers {
        table.row(
            [device_id.clone()]
                .into_iter()
                .chain([*rows, *transitions, *changes].map(format::count)),
        );
    }
    (!profile.flappers.is_empty()).then(|| Exhibit::new("The worst flappers", "", table))
}

fn latest(timing: &Timing) -> Option<Exhibit> {
    let mut table =
        Table::new("<>", ["device", "late, p50", "p99", "out of order", "outages", "clock"]);
    let seconds =
        |value: Option<f64>| value.map_or("-".to_owned(), |value| Unit::Seconds.show(value));
    let count = |value: Option<u64>| value.map_or("-".to_owned(), format::count);
    for device in &timing.latest {
        let sign = if device.clock_offset_s.is_some_and(|offset| offset < 0.0) { "-" } else { "" };
        table.row([
            device.device_id.clone(),
            seconds(device.lateness_p50_s),
            seconds(device.lateness_p99_s),
            count(device.out_of_order),
            count(device.outages),
            sign.to_owned() + &seconds(device.clock_offset_s.map(f64::abs)),
        ]);
    }
    let aside = "a slow link looks like a slow clock";
    (!timing.latest.is_empty())
        .then(|| Exhibit::new("The devices whose rows come latest", aside, table))
}

/// A line for each named profile.
pub(crate) fn changes(profiles: &[(&str, &Profile)]) -> Option<Chart> {
    let dwells = profiles.first()?.1.changes.iter().map(|at| at.min_dwell);
    let y = Axis::log("per device and hour", Unit::Number);
    let mut plot = Plot::new("Changes that a dwell leaves", Axis::steps("dwell", dwells), y);
    for (name, profile) in profiles {
        let rates = (0..).zip(&profile.changes);
        plot.line(
            name,
            rates.filter_map(|(step, at)| {
                Some((f64::from(step), profile.per_device_hour(at.changes)?))
            }),
        );
    }
    plot.finish()
}

/// A chart for each distribution, with a line for each named profile.
pub(crate) fn spreads(profiles: &[(&str, &Profile)]) -> [Option<Chart>; 4] {
    SPREADS.map(|(title, of)| {
        let x = Axis::steps("percentile", PERCENTILES.map(|(name, _)| name));
        let mut plot = Plot::new(format!("Time {title}"), x, Axis::log("time", Unit::Seconds));
        for (name, profile) in profiles {
            let point = |(step, (_, share)): (u8, (_, f64))| {
                Some((f64::from(step), quantile(of(profile)?, share)?.as_secs_f64()))
            };
            plot.line(name, (0..).zip(PERCENTILES).filter_map(point));
        }
        plot.finish()
    })
}

fn clocks(timing: &Timing) -> Option<Chart> {
    let (x, y) =
        (Axis::linear("share of the devices", Unit::Share), Axis::log("off by", Unit::Seconds));
    let mut plot = Plot::new("Clock offsets", x, y);
    let last = timing.clock_offsets_s.len().max(2) as f64 - 1.0;
    for (name, sign) in [("behind", -1.0), ("ahead", 1.0)] {
        let points = (0..)
            .zip(&timing.clock_offsets_s)
            .map(|(place, offset)| (f64::from(place) / last, sign * offset));
        plot.dots(name, points.filter(|(_, off_by)| *off_by > 0.0));
    }
    plot.finish()
}

fn offline(profile: &Profile, timing: &Timing) -> Option<Chart> {
    let (x, y) = (
        Axis::linear("time since the first row", Unit::Seconds),
        Axis::linear("devices", Unit::Number),
    );
    let mut plot = Plot::new("Devices offline", x, y);
    let step_s = profile.duration.as_secs_f64() / timing.offline.len() as f64;
    plot.line(
        "offline",
        (0..)
            .zip(&timing.offline)
            .map(|(part, devices)| (f64::from(part) * step_s, *devices as f64)),
    );
    plot.finish().filter(|_| timing.outages.count() > 0)
}
