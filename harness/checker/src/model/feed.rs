//! The change feed: the answer of layer 3, worked out again wherever it can differ.

use dwellbench_proto::{FleetTime, Span, pb};

use super::clean::NO_STATUS;
use super::{Change, DeviceModel, State};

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

/// The answer as of some instant, and the messages that led to it.
struct Feed<'m> {
    model: &'m DeviceModel<'m>,
    dwell: Span,
    runs: Vec<State>,
    settled: Vec<State>,
    messages: Vec<FeedMessage<'m>>,
}

impl DeviceModel<'_> {
    /// What a subscriber from before the first row is sent, up to and including `now`.
    pub fn feed(&self, now: FleetTime, dwell: Span) -> Vec<FeedMessage<'_>> {
        let mut feed = Feed { model: self, dwell, runs: vec![], settled: vec![], messages: vec![] };
        let mut beginnings = self.beginnings();
        beginnings.retain(|beginning| beginning.row.arrival <= now);
        let mut instants = beginnings.chunk_by(|a, b| a.row.arrival == b.row.arrival).peekable();
        while let Some(instant) = instants.next() {
            let at = instant[0].row.arrival;
            let first_edited = instant.iter().map(|beginning| feed.begin_run(beginning)).min();
            // The run before an edited one may now end earlier.
            feed.answer(at, first_edited.unwrap_or(0).saturating_sub(1));

            // Until another run begins, time can only settle the last one.
            let last = feed.runs.len() - 1;
            let due = feed.runs[last].timestamp + self.dwell_of_run(&feed.runs, last, dwell);
            if at < due && instants.peek().map_or(due <= now, |next| due < next[0].row.arrival) {
                feed.answer(due, last);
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

/// How many of `rows` come before `row` in reading order.
fn before(rows: &[State], row: &State) -> usize {
    rows.partition_point(|other| (other.timestamp, other.row) < (row.timestamp, row.row))
}

impl Feed<'_> {
    /// Returns the place of the new run.
    fn begin_run(&mut self, &Beginning { row, next }: &Beginning) -> usize {
        let place = before(&self.runs, &row);
        let next_began_one = next.is_some() && self.runs.get(place) == next.as_ref();
        let next_begins_one = next.filter(|next| next.status != row.status);
        let replaced = place..place + usize::from(next_began_one);
        self.runs.splice(replaced, [row].into_iter().chain(next_begins_one));
        place
    }

    /// Works out the answer at `at` from the run `from` on, and sends how it differs.
    fn answer(&mut self, at: FleetTime, from: usize) {
        let standing = before(&self.settled, &self.runs[from]);
        let old = self.settled.split_off(standing);
        let previous = self.settled.last().map_or(NO_STATUS, |run| run.status);
        let new = self.model.debounce(&self.runs, from, previous, at, self.dwell);
        self.settled.extend(&new);

        let [old, new] = [old, new].map(|runs| {
            let mut rows = self.model.describe(&runs, previous);
            rows.sort_unstable();
            rows
        });
        for (retracted, rows) in [(true, less(&old, &new)), (false, less(&new, &old))] {
            let message = |change| FeedMessage { at, retracted, change };
            self.messages.extend(rows.into_iter().map(message));
        }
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
