//! The `[behaviour]` tables of a scenario, as the rows and the truth of `generate` show them.

use dwellbench_proto::FleetTime;

use crate::support::Sandbox;

/// It starts on a Friday.
const FLEET: &str = r#"
[fleet]
devices = 6
duration = "4d"
start = "2026-01-02T00:00:00Z"

[[group]]
name = "press"
interval = "10m"
on_change = true

[group.states]
RUNNING = { lasts = "20m", next = { FAULT = 1 } }
FAULT = { lasts = "10m", next = { RUNNING = 1 } }
IDLE = { lasts = "1h", next = { RUNNING = 1 } }

[behaviour.press]
"#;

const FLAPS: &str = r#"
[[behaviour.press.flaps]]
during = "RUNNING"
shows = "IDLE"
rate = 2
lasts = [[0, "3s"], [1, "3s"]]
again = 0.5
gap = [[0, "7s"], [1, "7s"]]

[noise.flaps]
every = "20m"
"#;

/// A device, a time and a status.
type Line = (String, FleetTime, String);

/// Returns the rows and the true episodes, each by device and time.
fn generate(sandbox: &Sandbox, more: &str) -> [Vec<Line>; 2] {
    sandbox.write("fleet.toml", format!("{FLEET}{more}"));
    sandbox.exits(0, "generate fleet.toml --out rows.csv --truth truth.csv");
    [("rows.csv", "timestamp"), ("truth.csv", "started_at")].map(|(file, time)| {
        let text = sandbox.read(file);
        let mut lines = text.lines().map(|line| line.split(',').collect::<Vec<_>>());
        let header = lines.next().expect("a header");
        let [device, time, status] = ["device_id", time, "status"]
            .map(|name| header.iter().position(|own| *own == name).expect("a column"));
        let line = |cells: Vec<&str>| {
            (cells[device].into(), cells[time].parse().expect("a time"), cells[status].into())
        };
        let mut lines: Vec<Line> = lines.map(line).collect();
        lines.sort();
        lines
    })
}

/// The seconds of each whole run with this status.
fn lengths(lines: &[Line], status: &str) -> Vec<f64> {
    let runs: Vec<_> =
        lines.chunk_by(|a, b| (&a.0, &a.2) == (&b.0, &b.2)).map(|run| &run[0]).collect();
    let whole =
        runs.array_windows().filter(|[before, own, next]| before.0 == next.0 && own.2 == status);
    whole.map(|[_, own, next]| next.1.since(own.1).as_secs_f64()).collect()
}

fn share(lengths: &[f64], from: f64, to: f64) -> f64 {
    lengths.iter().filter(|own| (from..=to).contains(own)).count() as f64 / lengths.len() as f64
}

#[test]
fn short_episodes_take_their_share_and_their_quantiles() {
    let short =
        r#"short_episodes.FAULT = { share = 0.6, lasts = [[0, "5s"], [0.5, "5s"], [1, "80s"]] }"#;
    let faults = lengths(&generate(&Sandbox::new(), short)[1], "FAULT");
    for (from, to, expected) in
        [(5.0, 5.0, 0.3), (5.001, 20.0, 0.15), (20.0, 80.0, 0.15), (600.0, 600.0, 0.4)]
    {
        assert!((share(&faults, from, to) - expected).abs() < 0.04, "from {from} to {to}");
    }
}

#[test]
fn between_shifts_a_device_rests_and_is_silent() {
    let shifts = r#"shifts = { hours = ["Mon-Fri 22:00-06:00"], state = "IDLE", silent = true }"#;
    let [rows, truth] = generate(&Sandbox::new(), shifts);
    let time = |text: &str| format!("2026-01-{text}:00Z").parse::<FleetTime>().unwrap();
    let own = |lines: &[Line]| -> Vec<_> {
        let weekend = time("03T06:00")..=time("05T22:00");
        let own = lines.iter().filter(|line| line.0 == "press-000000" && weekend.contains(&line.1));
        own.map(|line| (line.1, line.2.clone())).collect()
    };
    let rest = [(time("03T06:00"), "IDLE".to_owned()), (time("05T22:00"), "RUNNING".to_owned())];
    assert_eq!(own(&truth), rest);
    assert_eq!(own(&rows).len(), 3, "both changes, and one last periodic reading");
}

#[test]
fn flaps_go_from_their_state_to_their_status_in_bursts() {
    let [rows, truth] = generate(&Sandbox::new(), FLAPS);
    assert!(lengths(&truth, "IDLE").is_empty());
    let (flaps, running) = (lengths(&rows, "IDLE"), lengths(&truth, "RUNNING"));
    // Each RUNNING of 20m has about two bursts of two flaps.
    assert!((flaps.len() as f64 / running.len() as f64 - 3.9).abs() < 0.4, "{}", flaps.len());
    assert!(
        share(&flaps, 3.0, 3.0) > 0.98 && share(&lengths(&rows, "FAULT"), 600.0, 600.0) > 0.999
    );
    assert!((share(&lengths(&rows, "RUNNING"), 7.0, 7.0) - 0.4).abs() < 0.05);
    assert!(
        lengths(&generate(&Sandbox::new(), &format!("{FLAPS}enabled = false"))[0], "IDLE")
            .is_empty()
    );
}

#[test]
fn variants_get_exactly_their_share_of_the_devices() {
    let variants = "variants = [{ share = 2, flaps = 0, lasts = { RUNNING = 3 } }, {}]";
    let [rows, truth] = generate(&Sandbox::new(), &format!("{variants}{FLAPS}"));
    let devices = |lines: &[Line], fits: &dyn Fn(&[Line]) -> bool| {
        lines.chunk_by(|a, b| a.0 == b.0).filter(|own| fits(own)).count()
    };
    assert_eq!(devices(&rows, &|own| lengths(own, "IDLE").is_empty()), 4);
    assert_eq!(devices(&truth, &|own| share(&lengths(own, "RUNNING"), 3599.0, 3601.0) > 0.999), 4);
}

#[test]
fn a_prefix_names_the_devices_and_their_dwell_and_the_fleet_passes_a_run() {
    let sandbox = Sandbox::new();
    let [rows, _] =
        generate(&sandbox, &format!("prefix = \"PR_\"\nvariants = [{{}}, {{ flaps = 3 }}]{FLAPS}"));
    assert_eq!(rows[0].0, "PR_sim-000000");
    let script = sandbox.exits(0, "export kql fleet.toml --group-dwell press=7s").stdout;
    assert!(script.contains("PR_") && !script.contains("press-"), "{script}");
    sandbox.exits(0, "run fleet.toml --group-dwell press=0s --out out");
    let result = sandbox.json("out/result.json");
    assert!(result["fidelity"]["false_changes"].as_u64() > Some(1000), "the dwell of 0s applies");
    assert_eq!(result["scenario"]["behaviour"]["press"]["prefix"], "PR_");
}

#[test]
fn a_wrong_behaviour_is_refused_with_the_fix() {
    let sandbox = Sandbox::new();
    for (line, said) in [
        ("[behaviour.pres]", "use one of press"),
        (r#"shifts.hours = ["Mon 6-22"]"#, "Mon-Fri 06:00-22:00"),
        (r#"shifts = { hours = ["Mon 06:00-22:00"], state = "IDEL" }"#, "did you mean IDLE"),
        (r#"short_episodes.FAULT = { share = 1, lasts = [[0, "1s"]] }"#, "from 0 to 1"),
        (
            r#"short_episodes.FAULT = { share = 1, lasts = [[0, "2s"], [1, "1s"]] }"#,
            "the one before",
        ),
        ("variants = [{ flaps = nan }]", "out of range"),
        (&FLAPS.replace("\"IDLE\"", "\"RUNNING\""), "another status"),
        (&FLAPS.replace("gap", "# gap"), "gap: the shares"),
        (
            r#"short_episodes.FAULT = { share = 1, lasts = [[0, "1ms"], [1, "1ms"]] }
            short_episodes.RUNNING = { share = 1, lasts = [[0, "1ms"], [1, "1ms"]] }"#,
            "the limit is",
        ),
    ] {
        sandbox.write("fleet.toml", format!("{FLEET}{line}"));
        sandbox.exits(2, "generate fleet.toml --out rows.csv").complains(&[said]);
    }
    sandbox.write("fleet.toml", format!("{FLEET}prefix = \"\""));
    sandbox.exits(2, "export kql fleet.toml --group-dwell press=1s").complains(&["no prefix"]);
}
