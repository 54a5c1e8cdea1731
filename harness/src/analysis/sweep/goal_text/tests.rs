use super::*;

fn read(text: &str) -> Result<Goal, String> {
    let statuses = ["FAULT", "E_STOP", "LOST", "RUNNING"].map(String::from).into();
    let (groups, shares) = (["pump".to_owned()].into(), [("pump".to_owned(), 0.25)].into());
    Names { statuses, groups, shares, devices: 60 }.read(text)
}

#[test]
fn a_goal_is_read_as_people_say_it() {
    for (typed, meant) in [
        (
            "at most 1 false FAULT per 1,000 device-days",
            "at most 1 false FAULT change per 1000 device-days",
        ),
        ("at most 1% of FAULTs missed", "at most 1% of FAULT changes missed"),
        ("p95 detection within 5m", "95% of changes detected within 5m"),
        ("no leaked duplicate", "no leaked duplicate"),
        ("false_changes<=5", "at most 5 false changes"),
        ("false_changes < 5", "at most 4 false changes"),
        ("Under 3 false changes", "at most 2 false changes"),
        ("< 1 leaked duplicate", "no leaked duplicate"),
        ("miss_rate e_stop ≤ 0.5 % for pumps", "at most 0.5% of E_STOP changes missed in pump"),
        ("p99.9 timing error < 90s", "99.9% of changes timed within 1m30s"),
        ("0.2 phantoms per device per day", "at most 0.2 phantom changes per device-day"),
        ("no missed FAULT longer than 5m", "no missed FAULT change longer than 5m"),
        ("1% of FAULTs over 90s missed", "at most 1% of FAULT changes longer than 1m30s missed"),
        ("availability error within ±0.5%", "RUNNING availability within 0.5%"),
        ("2 FAULT pages a shift", "at most 2 reported FAULT changes per 8h shift in a fleet of 60"),
        ("1 false per machine per 12h shift", "at most 1 false change per device per 12h shift"),
        ("1 false per machine per day", "at most 1 false change per device-day"),
        ("3 false per hour for 500 machines", "at most 3 false changes per hour in a fleet of 500"),
        ("time wrong <= 2%", "at most 2% of time wrong"),
    ] {
        let goal = read(typed).unwrap();
        assert_eq!(goal.to_string(), meant);
        assert_eq!(read(meant), Ok(goal));
    }
}

#[test]
fn a_total_is_of_the_devices_that_the_goal_concerns() {
    for (typed, device_days) in [
        ("1 false per day", 60.0),
        ("1 false per hour in a fleet of 480 machines", 20.0),
        ("1 false per shift in pump", 5.0),
        ("1 false per 48 machine-hours", 2.0),
    ] {
        assert_eq!(read(typed).unwrap().limit, Limit::Rate { count: 1.0, device_days }, "{typed}");
    }
}

#[test]
fn a_status_that_is_one_of_our_words_can_be_named() {
    assert_eq!(read("no false status LOST").unwrap().status.unwrap(), "LOST");
}

#[test]
fn a_goal_that_could_mean_something_else_is_refused() {
    for (typed, complaint) in [
        ("at most 1% of FALTs missed", "did you mean `FAULT`?"),
        ("at most 1% mised", "did you mean `missed`?"),
        ("at least 1% missed", "`least`"),
        ("no missed FAULT lasting < 5m", "a length is the least"),
        ("no missed FAULT lasting under 5m", "a length is the least"),
        ("99.5% availability", "limits the error"),
        ("missed > 1%", "`>`"),
        ("missed <= 0.01", "a share up to 100%"),
        ("missed <= 0,500%", "unknown word"),
        ("missed <= -1", "unknown word"),
        ("1 false per machine", "per device-day"),
        ("1 false per day per hour", "per device-day"),
        ("1 false per device-day for 500 machines", "goes with a total"),
        ("no false FAULT longer than 5m", "only missed changes take a length"),
        ("no missed FAULT within 5m", "only detection and timing"),
        ("1 false per 0 device-days", "per device-day"),
        ("p95 detection within 300", "with its unit"),
        ("detection within 5m", "a percentile"),
        ("no false missed", "more than one figure"),
        ("no false status", "unknown word"),
        ("no false status MISSED", "has no status `MISSED`; it has"),
        ("", "names no figure"),
    ] {
        let refusal = read(typed).unwrap_err();
        assert!(refusal.contains(complaint), "{typed}: {refusal}");
    }
}
