//! The change feed: the answer of layer 3, worked out again wherever it can differ.

use std::collections::BTreeMap;

use dwellbench_proto::{FleetTime, Span, pb};

use super::clean::NO_STATUS;
use super::{Change, DeviceModel, State, elapsed, length};

/// One message of the change feed, less its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeedMessage<'a> {
    /// The instant at which the answer came to differ.
    pub at: FleetTime,
    /// The row is taken back; otherwise it has settled.
    pub retracted: bool,
    /// The row.
    pub change: Change<'a>,
}

/// A message that lacks its row gets one without a status, which no model expects.
impl<'a> From<&'a pb::FeedMessage> for FeedMessage<'a> {
    fn from(message: &'a pb::FeedMessage) -> Self {
        let blank = Change { changed_at: FleetTime::MIN, previous_status: "", status: "" };
        let change = message.change.as_ref().map_or(blank, Change::from);
        Self { at: FleetTime(message.at_us), retracted: message.retracted, change }
    }
}

/// A row that began a run when it arrived, and the row that then followed it in reading order.
struct Beginning {
    row: State,
    next: Option<State>,
}

/// A row's place in reading order.
type Place = (FleetTime, usize);

fn place(row: &State) -> Place {
    (row.timestamp, row.row)
}

/// The answer as of some instant, and the messages that led to it. A row bears only on the runs
/// beside it, so only those are judged again.
struct Feed<'m> {
    model: &'m DeviceModel<'m>,
    dwell: Span,
    /// The status of each run of step 1.
    runs: BTreeMap<Place, usize>,
    /// The same of those that step 2 leaves.
    lasting: BTreeMap<Place, usize>,
    /// The rows that the answer has lost and gained in this instant.
    lost: Vec<Change<'m>>,
    gained: Vec<Change<'m>>,
    messages: Vec<FeedMessage<'m>>,
}

impl DeviceModel<'_> {
    /// What a subscriber from before the first row is sent, up to and including `now`.
    pub fn feed(&self, now: FleetTime, dwell: Span) -> Vec<FeedMessage<'_>> {
        let (runs, lasting, lost, gained, messages) = Default::default();
        let mut feed = Feed { model: self, dwell, runs, lasting, lost, gained, messages };
        let mut beginnings = self.beginnings();
        beginnings.retain(|beginning| beginning.row.arrival <= now);
        let mut instants = beginnings.chunk_by(|a, b| a.row.arrival == b.row.arrival).peekable();
        while let Some(instant) = instants.next() {
            let at = instant[0].row.arrival;
            for beginning in instant {
                feed.begin_run(beginning, at);
            }
            // Until another run begins, time can only settle the last one.
            let due = feed.answer(at);
            if at < due && instants.peek().map_or(due <= now, |next| due < next[0].row.arrival) {
                feed.answer(due);
            }
        }
        feed.messages
    }

    /// In order of delivery. Any other row repeats the status before it, and so changes no run.
    fn beginnings(&self) -> Vec<Beginning> {
        // Places count from 1, with an empty one at either end.
        let state = |place: usize| self.states.get(place.wrapping_sub(1)).copied();
        let mut places = vec![0; self.fates.len()];
        for (index, state) in self.states.iter().enumerate() {
            places[state.row] = index + 1;
        }
        // Taking rows out from the last delivered leaves each between the neighbours it met.
        let mut neighbours: Vec<_> =
            (0..self.states.len() + 2).map(|place| (place.wrapping_sub(1), place + 1)).collect();
        let mut beginnings = Vec::new();
        for place in places.into_iter().rev() {
            let Some(row) = state(place) else { continue };
            let (before, after) = neighbours[place];
            neighbours[before].1 = after;
            neighbours[after].0 = before;
            if state(before).is_none_or(|before| before.status != row.status) {
                beginnings.push(Beginning { row, next: state(after) });
            }
        }
        beginnings.reverse();
        beginnings
    }
}

impl<'m> Feed<'m> {
    fn begin_run(&mut self, &Beginning { row, next }: &Beginning, at: FleetTime) {
        self.runs.insert(place(&row), row.status);
        match next {
            Some(next) if next.status == row.status => {
                self.runs.remove(&place(&next));
                self.set_lasting(place(&next), next.status, false);
            }
            Some(next) => drop(self.runs.insert(place(&next), next.status)),
            None => {}
        }
        // The run before it ends earlier, and damping counts it for some of those after it.
        let reach = self.model.damping().map_or(0, |damping| usize::from(damping.above) + 1);
        let before = self.runs.range(..place(&row)).next_back();
        let near = before.into_iter().chain(self.runs.range(place(&row)..).take(2 + reach));
        for (place, status) in near.map(|(place, status)| (*place, *status)).collect::<Vec<_>>() {
            self.judge(place, status, at);
        }
    }

    /// Applies step 2 to a run at the time `at`, and returns the dwell that it needs.
    fn judge(&mut self, place: Place, status: usize, at: FleetTime) -> Span {
        let end = self.runs.range(place..).nth(1).map_or(at, |((start, _), _)| *start);
        let earlier = self.runs.range(..place).rev().map(|((start, _), _)| *start);
        let needed = self.model.dwell_of_run(place.0, status, earlier, self.dwell);
        self.set_lasting(place, status, elapsed(place.0, end) >= length(needed));
        needed
    }

    /// Applies step 3 to a run and to the lasting one after it.
    fn set_lasting(&mut self, place: Place, status: usize, lasts: bool) {
        if self.lasting.contains_key(&place) == lasts {
            return;
        }
        self.lasting.remove(&place);
        let previous = self.lasting.range(..place).next_back().map_or(NO_STATUS, |(_, it)| *it);
        let next = self.lasting.range(place..).next().map(|(next, status)| (next.0, *status));
        let statuses = self.model.statuses();
        let row = |previous: usize, (changed_at, status): (FleetTime, usize)| {
            let (previous_status, entered) = (&statuses[previous], &statuses[status]);
            (previous != status).then_some(Change { changed_at, previous_status, status: entered })
        };
        let with = [row(previous, (place.0, status)), next.and_then(|next| row(status, next))];
        let without = [next.and_then(|next| row(previous, next)), None];
        let (old, new) = if lasts { (without, with) } else { (with, without) };
        self.lost.extend(old.into_iter().flatten());
        self.gained.extend(new.into_iter().flatten());
        self.lasting.extend(lasts.then_some((place, status)));
    }

    /// Sends how the answer at `at` differs from the one before. Returns when the last run is due.
    fn answer(&mut self, at: FleetTime) -> FleetTime {
        let (&last, &status) = self.runs.last_key_value().expect("a run has begun");
        let due = last.0 + self.judge(last, status, at);
        let [old, new]: [Vec<Change<'m>>; 2] = [&mut self.lost, &mut self.gained].map(|rows| {
            rows.sort_unstable();
            std::mem::take(rows)
        });
        for (retracted, rows) in [(true, less(&old, &new)), (false, less(&new, &old))] {
            let message = |change| FeedMessage { at, retracted, change };
            self.messages.extend(rows.into_iter().map(message));
        }
        due
    }
}

/// The difference of two sorted multisets.
fn less<'a>(rows: &[Change<'a>], taken: &[Change<'a>]) -> Vec<Change<'a>> {
    let mut taken = taken.iter().peekable();
    let stays = |row: &Change<'a>| {
        while taken.next_if(|other| *other < row).is_some() {}
        taken.next_if_eq(&row).is_none()
    };
    rows.iter().copied().filter(stays).collect()
}
