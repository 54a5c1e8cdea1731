//! What a timeline shows, in sentences and as a list.

use dwellbench_checker::Outcome;
use dwellbench_proto::{FleetTime, Span};
use dwellbench_record::{SettledChange, Stretch, Subject, Timeline, TrueEpisode};

use super::clock;
use crate::{Cell, Table, Tone, format};

/// A title that says why a timeline was chosen, and a few sentences on what it shows.
pub fn story(timeline: &Timeline) -> (&'static str, String) {
    let told = |title, story: Option<String>| (title, story.unwrap_or_default());
    match timeline.subject {
        None => told("Timeline", None),
        Some(Subject::FalseChange { at }) => {
            told("The worst false change", false_change(timeline, at))
        }
        Some(Subject::Miss { at }) => told("The worst miss", miss(timeline, at)),
        Some(Subject::Flapper { transitions, changes }) if timeline.is_recorded() => {
            let story = format!(
                "In the whole file its readings changed status {}, and {} leaves {}. \
                 This is where it changed most often.",
                format::counted(transitions, "time"),
                the_dwell(timeline),
                format::counted(changes, "change"),
            );
            ("The most transitions", story)
        }
        Some(Subject::Flapper { transitions, changes }) => {
            let title = if changes == 0 { "A device that only flaps" } else { "The most flapping" };
            let story = format!(
                "In the whole run its readings changed status {}, and {} made {} of \
                 that. This is where it flapped most.",
                format::counted(transitions, "time"),
                the_dwell(timeline),
                if changes == 0 { "no change".into() } else { format::counted(changes, "change") },
            );
            (title, story)
        }
    }
}

fn false_change(timeline: &Timeline, at: FleetTime) -> Option<String> {
    let change = timeline.changes.iter().find(|it| it.is_false && it.stretch.from == at)?;
    let truth = timeline.episodes.iter().rfind(|episode| episode.stretch.from <= at)?;
    Some(format!(
        "At {} it misreported {} while it was really {}. That outlasted {}{}, and was \
         shown for {}.",
        time_of_day(at),
        change.stretch.status,
        truth.stretch.status,
        the_dwell(timeline),
        if is_offline(timeline, &change.stretch) { " around an outage" } else { "" },
        format::fleet(change.stretch.length()),
    ))
}

fn miss(timeline: &Timeline, at: FleetTime) -> Option<String> {
    let episode = timeline.episodes.iter().rfind(|episode| episode.stretch.from == at)?;
    let Stretch { status, .. } = &episode.stretch;
    let (since, length) = (time_of_day(at), format::fleet(episode.stretch.length()));
    let cause = cause(timeline, episode);
    Some(format!(
        "From {since} it was really {status} for {length}, and that was never reported: {cause}."
    ))
}

/// Why an episode was missed or unseen.
fn cause(
    timeline: &Timeline,
    TrueEpisode { stretch, outcome, clock_was_off, .. }: &TrueEpisode,
) -> String {
    let dwell = the_dwell(timeline);
    match outcome {
        Some(Outcome::Unseen) if is_offline(timeline, stretch) => {
            "the device was offline, and no reading was kept".to_owned()
        }
        Some(Outcome::Unseen) => "no reading of it was kept".to_owned(),
        _ if stretch.length() < timeline.min_dwell && !timeline.dwell_varies => {
            format!("it was shorter than {dwell}")
        }
        _ if *clock_was_off => "the device's clock put readings at another time".to_owned(),
        _ => format!("its readings never held for {dwell}"),
    }
}

fn the_dwell(timeline: &Timeline) -> String {
    if timeline.dwell_varies {
        return "the dwell that the rules ask for".to_owned();
    }
    format!("the dwell of {}", timeline.min_dwell)
}

fn is_offline(timeline: &Timeline, stretch: &Stretch) -> bool {
    timeline.outages.iter().any(|(down, back)| *down < stretch.to && *back > stretch.from)
}

fn time_of_day(time: FleetTime) -> String {
    clock(time, "%H:%M:%S")
}

/// The real changes, the false and phantom ones and the outages, in order of time. A device from
/// a file has its reported changes in place of the real ones.
pub fn events(timeline: &Timeline) -> Table {
    let lasting = |what: &str, stretch: &Stretch| {
        format!("{what} {} for {}", stretch.status, format::fleet(stretch.length()))
    };
    let mut events = Vec::new();
    for episode in &timeline.episodes {
        let stretch = &episode.stretch;
        events.push((stretch.from, lasting("really", stretch), outcome(timeline, episode)));
    }
    for SettledChange { stretch, .. } in timeline.changes.iter().filter(|change| change.is_false) {
        let verdict = Tone::Bad.cell("false: a flap outlasted the dwell");
        events.push((stretch.from, lasting("reported", stretch), verdict));
    }
    for change in timeline.changes.iter().filter(|_| timeline.is_recorded()) {
        let after = change.settled_at.map(|at| format::fleet(at.since(change.changed_at)));
        let announced = after.map(|after| format!("announced after {after}")).unwrap_or_default();
        events.push((change.stretch.from, lasting("reported", &change.stretch), announced.into()));
    }
    let verdict = if timeline.is_recorded() {
        "retracted: a late row took it back"
    } else {
        "phantom: a flap, which a late row took back"
    };
    for (at, status) in &timeline.phantoms {
        events.push((*at, format!("announced {status}"), Tone::Unsure.cell(verdict)));
    }
    for (down, back) in &timeline.outages {
        events.push((
            *down,
            format!("offline for {}", format::fleet(back.since(*down))),
            Cell::default(),
        ));
    }
    events.sort_by_key(|(at, ..)| *at);
    let spans_days = timeline.to.since(timeline.from) > Span::from_hours(24);
    let mut table = Table::new("<", ["UTC", "what happened", "what came of it"]);
    for (at, what, verdict) in events {
        let at = if spans_days { clock(at, "%b %d %H:%M:%S") } else { time_of_day(at) };
        table.row([at.into(), what.into(), verdict]);
    }
    table
}

fn outcome(timeline: &Timeline, episode: &TrueEpisode) -> Cell {
    match (episode.outcome, episode.detection_delay) {
        (None, _) => Tone::Dim.cell("not judged: the first state, or too near the end"),
        (Some(Outcome::True), None) => "reported".into(),
        (Some(Outcome::True), Some(delay)) => {
            format!("reported after {}", format::fleet(delay)).into()
        }
        (Some(Outcome::Absorbed), _) => Tone::Dim.cell("absorbed: it was shown already"),
        (Some(Outcome::Missed), _) => {
            Tone::Bad.cell(format!("missed: {}", cause(timeline, episode)))
        }
        (Some(Outcome::Unseen), _) => {
            Tone::Bad.cell(format!("unseen: {}", cause(timeline, episode)))
        }
    }
}
