//! `check`, on tables that leave out first states, previous statuses or microseconds.

use crate::support::{Finished, Sandbox};

const CHECK: &str = "check events.csv --changes changes.csv --now 2026-01-01T01:00:00Z";
const WITH_PREVIOUS: &str = "device_id,changed_at,previous_status,status";
const WITHOUT_PREVIOUS: &str = "device_id,changed_at,status";

/// Three devices that each stop after ten minutes.
const STOPS: &str = "1,a,@00:00.000400,RUN 2,a,@10:00.000400,STOP 3,b,@00:00.000400,RUN \
    4,b,@10:00.000400,STOP 5,c,@00:00.000400,RUN 6,c,@10:00.000400,STOP";

/// Rows are parted by spaces, and `@` stands for the date and the hour.
#[track_caller]
fn check(status: i32, events: &str, header: &str, changes: &str, flags: &str) -> Finished {
    let file = |header, rows: &str| {
        format!("{header}\n{}", rows.replace(' ', "\n").replace('@', "2026-01-01T00:"))
    };
    let sandbox = Sandbox::with("events.csv", file("event_id,device_id,timestamp,status", events));
    sandbox.write("changes.csv", file(header, changes));
    sandbox.exits(status, &format!("{CHECK} {flags}"))
}

#[test]
fn what_is_left_out_throughout_passes_with_a_note_unless_strict() {
    let brief = "a,@10:00,STOP b,@10:00,STOP c,@10:00,STOP";
    let notes = ["first state", "no previous_status", "none is finer in: changes"];
    check(0, STOPS, WITHOUT_PREVIOUS, brief, "").says(&notes);
    check(1, STOPS, WITHOUT_PREVIOUS, brief, "--strict");
}

#[test]
fn what_is_left_out_of_some_rows_only_is_wrong() {
    let rest = "b,@10:00,STOP c,@10:00,STOP";
    check(1, STOPS, WITHOUT_PREVIOUS, &format!("a,@00:00,RUN a,@10:00,STOP {rest}"), "");
    check(1, STOPS, WITHOUT_PREVIOUS, &format!("a,@10:00.000400,STOP {rest}"), "");
    let rest = "b,@10:00,RUN,STOP c,@10:00,RUN,STOP";
    check(0, STOPS, WITH_PREVIOUS, &format!("a,@10:00,RUN,STOP {rest}"), "");
    for wrong in ["a,@00:00,,RUN a,@10:00,RUN,STOP", "a,@10:00,,STOP", "a,@10:00,IDLE,STOP"] {
        check(1, STOPS, WITH_PREVIOUS, &format!("{wrong} {rest}"), "");
    }
    check(1, STOPS, WITH_PREVIOUS, &format!("a,@10:00.001,RUN,STOP {rest}"), "");
    check(1, STOPS, WITH_PREVIOUS, rest, "").says(&["device \"a\": missing change"]);
}

#[test]
fn times_may_be_cut_before_the_dwell_is_measured_or_after() {
    // The stop is 0.2 ms short of the dwell, and lasts just as long as that once times are cut.
    let events = "1,a,@00:00.000400,RUN 2,a,@10:00.000400,STOP 3,a,@12:00.000200,RUN";
    let with_stop = "a,@00:00,RUN a,@10:00,STOP a,@12:00,RUN";
    check(0, events, WITHOUT_PREVIOUS, "a,@00:00,RUN", "");
    check(0, events, WITHOUT_PREVIOUS, with_stop, "");
    let shorter = events.replace("12:00.000200", "11:59.999900");
    check(1, &shorter, WITHOUT_PREVIOUS, &with_stop.replace("12:00", "11:59.999"), "");
}

#[test]
fn rows_within_one_millisecond_are_tied_once_times_are_cut() {
    let events = "1,a,@00:00,RUN 2,a,@10:00.000100,STOP 3,a,@10:00.000700,IDLE";
    check(0, events, WITHOUT_PREVIOUS, "a,@00:00,RUN a,@10:00,STOP", "").says(&["tied timestamps"]);
    check(1, events, WITHOUT_PREVIOUS, "a,@00:00,RUN a,@10:00.000100,STOP", "");
}

#[test]
fn a_first_state_that_is_left_out_may_be_any_that_a_tie_permits() {
    let events = "1,a,@00:00,RUN 2,a,@00:00,IDLE 3,a,@10:00,STOP";
    check(0, events, WITH_PREVIOUS, "a,@10:00,RUN,STOP", "").says(&["tied timestamps"]);
    check(1, events, WITH_PREVIOUS, "a,@10:00,FAULT,STOP", "");
}

#[test]
fn an_empty_table_never_passes() {
    check(1, STOPS, WITH_PREVIOUS, "", "");
    check(3, "1,a,@00:00,RUN", WITH_PREVIOUS, "", "").says(&["no device has changed its state"]);
}
