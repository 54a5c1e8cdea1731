//! Device timelines: drawn, and told in words.

mod drawing;
mod words;

use dwellbench_checker::Outcome;
use dwellbench_proto::{FleetTime, Span};
use dwellbench_record::Timeline;

pub use words::{events, story};

use crate::chart::round_step;
use crate::{Page, Section, Tone, Unit, format};

const SIMULATED: &str = "These devices are simulated. Each timeline shows what really happened, \
    what the device said, and what was reported once the dwell had hidden the flaps. Everything \
    stands at the time at which it really happened or was read, in UTC.";
const RECORDED: &str = "These devices are from your file. Each timeline shows what the device \
    said, and what the dwell lets through. The file does not say what really happened, so a hidden \
    reading may be a flap or a real short episode. Readings stand at their timestamps, in UTC.";

/// What `explain` shows of one device.
#[derive(Debug)]
pub struct Explanation<'a> {
    /// The name of the scenario or the file.
    pub scenario: &'a str,
    /// The fleet's seed. It is not shown for a file.
    pub seed: u64,
    /// How often the device's readings went from one status to another.
    pub transitions: u64,
    /// The whole run.
    pub whole: &'a Timeline,
    /// The part that was asked for.
    pub window: &'a Timeline,
    /// Places that are worth a closer look.
    pub close_ups: Vec<Timeline>,
}

/// A place where the output went wrong.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// `false`, `missed`, `unseen` or `phantom`; for a device from a file, `retracted`.
    pub name: &'static str,
    /// When it began.
    pub from: FleetTime,
    /// When it ended.
    pub to: FleetTime,
}

impl Explanation<'_> {
    /// How the device fared in the whole run.
    pub fn headline(&self) -> String {
        let Timeline { device, episodes, changes, .. } = self.whole;
        let reported = format::counted(changes.len().saturating_sub(1) as u64, "reported change");
        let transitions = format::counted(self.transitions, "transition");
        if self.whole.is_recorded() {
            return format!("{device}: {transitions} in its readings gave {reported}");
        }
        let faults = faults(self.whole);
        let count = |names: &[&str]| faults.iter().filter(|it| names.contains(&it.name)).count();
        format!(
            "{device}: {} and {transitions} in its readings gave {reported}; {} false, {} missed or unseen",
            format::counted(episodes.len().saturating_sub(1) as u64, "real change"),
            count(&["false"]),
            count(&["missed", "unseen"]),
        )
    }

    /// What the timeline is of.
    pub fn setting(&self) -> String {
        let (Self { scenario, seed, .. }, window) = (self, self.window);
        let Timeline { lookback, min_dwell, from, to, .. } = window;
        let origin = if self.whole.is_recorded() {
            format!("A device of the file {scenario}, with")
        } else {
            format!("A simulated device of {scenario} with seed {seed},")
        };
        format!("{origin} lookback {lookback} and dwell {min_dwell}, from {from} to {to}")
    }

    /// The text of its HTML file.
    pub fn html(&self) -> String {
        let title = format!("explain {}", self.scenario);
        let mut page = Page::new(&title, Tone::Plain, "device", &self.headline());
        page.line(self.setting());
        let mut section = Section::new("Timeline");
        section.note(how_to_read(self.whole));
        section.chart(drawing::chart(self.window, &self.window.device, ""));
        page.section(section);
        let mut section = Section::new("Close-ups");
        draw_all(&mut section, &self.close_ups);
        page.section(section);
        let mut section = Section::new("What happened");
        section.table(events(self.window));
        page.section(section);
        page.to_string()
    }
}

/// The section of a report that shows its example devices.
pub(crate) fn section(timelines: &[Timeline]) -> Option<Section> {
    let first = timelines.first()?;
    let mut section = Section::new("Devices up close");
    section.note(how_to_read(first));
    draw_all(&mut section, timelines);
    let input = if first.is_recorded() { "file" } else { "scenario" };
    section.note(format!(
        "For any other device, give this command the same {input} and flags: dwellbench explain \
         {} --device {}",
        input.to_uppercase(),
        first.device
    ));
    Some(section)
}

fn how_to_read(timeline: &Timeline) -> &'static str {
    if timeline.is_recorded() { RECORDED } else { SIMULATED }
}

fn draw_all(section: &mut Section, timelines: &[Timeline]) {
    for timeline in timelines {
        let (title, told) = story(timeline);
        let mark = if timeline.is_recorded() { "" } else { " (simulated)" };
        let title = format!("{title}: {}{mark}", timeline.device);
        section.chart(drawing::chart(timeline, &title, &told));
    }
}

/// Everything that went wrong in the window.
pub fn faults(timeline: &Timeline) -> Vec<Fault> {
    let not_found = timeline.episodes.iter().filter_map(|episode| match episode.outcome? {
        Outcome::Missed => Some(("missed", &episode.stretch)),
        Outcome::Unseen => Some(("unseen", &episode.stretch)),
        Outcome::True | Outcome::Absorbed => None,
    });
    let false_changes = timeline.changes.iter().filter(|change| change.is_false);
    let lasting = not_found.chain(false_changes.map(|change| ("false", &change.stretch)));
    let name = if timeline.is_recorded() { "retracted" } else { "phantom" };
    let phantoms = timeline.phantoms.iter().map(|(at, _)| Fault { name, from: *at, to: *at });
    phantoms.chain(lasting.map(|(name, it)| Fault { name, from: it.from, to: it.to })).collect()
}

/// A few round times within the window, with their names.
pub fn ticks(timeline: &Timeline) -> Vec<(FleetTime, String)> {
    let length = timeline.to.since(timeline.from);
    let step = round_step(Unit::Seconds, length.as_secs_f64(), 8).max(1.0);
    let pattern = match step {
        ..60.0 => "%H:%M:%S",
        _ if length <= Span::from_hours(24) => "%H:%M",
        ..86_400.0 => "%d %H:%M",
        _ => "%b %d",
    };
    let step = Span::from_secs_f64(step);
    let first =
        timeline.from + Span::from_micros(timeline.from.0.wrapping_neg().rem_euclid(step.micros()));
    let times = std::iter::successors(Some(first), |time| Some(*time + step)).take(9);
    times.filter(|time| timeline.covers(*time)).map(|time| (time, clock(time, pattern))).collect()
}

fn clock(time: FleetTime, pattern: &str) -> String {
    let shown =
        jiff::Timestamp::from_microsecond(time.0).map(|at| at.strftime(pattern).to_string());
    shown.unwrap_or_else(|_| time.to_string())
}
