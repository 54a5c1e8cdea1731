//! A log in which each row has a start and an end. Each end needs a row of its own.

use std::collections::BTreeMap;

use dwellbench_proto::{FleetTime, Row};

/// What a device does between the rows of such a log, unless the user names it.
pub(super) const STATUS_BETWEEN: &str = "UP";

#[derive(Debug)]
struct Entry {
    start: FleetTime,
    /// [`FleetTime::MAX`] if it has not ended.
    end: FleetTime,
    arrival: Option<FleetTime>,
    event_id: String,
    status: String,
}

/// Holds the log by device, since a row may begin before another has ended.
#[derive(Debug, Default)]
pub(super) struct Ends(BTreeMap<String, Vec<Entry>>);

impl Ends {
    pub(super) fn add(&mut self, row: &Row<'_>, start: FleetTime, end: Option<FleetTime>) {
        self.0.entry(row.device_id.to_owned()).or_default().push(Entry {
            start,
            end: end.unwrap_or(FleetTime::MAX),
            arrival: row.arrival,
            event_id: format!("{}/end", &row.event_id[..row.event_id.floor_char_boundary(4000)]),
            status: row.status.to_owned(),
        });
    }

    /// At an end, the device goes back to the latest row that still lasts, or else to `between`.
    /// There is no row where the next one begins at once, or where a later one still lasts.
    pub(super) fn rows(self, between: &str, mut push: impl FnMut(&Row<'_>)) {
        for (device_id, mut entries) in self.0 {
            entries.sort_by_key(|entry| entry.start);
            let mut lasting: Vec<&Entry> = Vec::new();
            for next in entries.iter().map(Some).chain([None]) {
                let begins = next.map_or(FleetTime::MAX, |next| next.start);
                while let Some(ended) = lasting.pop_if(|latest| latest.end < begins) {
                    while lasting.pop_if(|earlier| earlier.end <= ended.end).is_some() {}
                    let status = lasting.last().map_or(between, |earlier| &earlier.status);
                    let (event_id, device_id) = (ended.event_id.as_str(), device_id.as_str());
                    // A record may have been written when it began, and its end added later.
                    let (timestamp, arrival) =
                        (Some(ended.end), ended.arrival.map(|at| at.max(ended.end)));
                    push(&Row {
                        event_id,
                        device_id,
                        timestamp,
                        arrival,
                        status,
                        ..Row::default()
                    });
                }
                lasting.extend(next);
            }
        }
    }
}
