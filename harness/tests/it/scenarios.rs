//! Scenario files, sound and unsound.

use crate::support::{Finished, Sandbox};

#[test]
fn a_mistake_is_shown_with_its_file_line_and_fix_before_any_work() {
    let cases: [(&str, &[&str]); 11] = [
        ("[fleet]\ndevcies = 10", &["s.toml:2:", "devcies = 10", "did you mean `devices`?"]),
        ("[pipeline]\n\ndwell = \"2m\"", &["s.toml:3:", "did you mean `min_dwell`?"]),
        ("[noise.zzz]", &["s.toml:1:", "here you can write", "flaps"]),
        ("[fleet]\nduration = 90", &["s.toml:2:", "has no unit", "\"90s\""]),
        ("[fleet]\nseed = 1\ndevices = 0", &["s.toml:3:", "from 1 to"]),
        ("[fleet]\ndevices = -4", &["s.toml:2:", "write a whole number"]),
        ("[noise.loss]\nprobability = 1.5", &["s.toml:2:", "at most 1", "write 0.015"]),
        ("[pipeline]\nbin = \"0s\"", &["s.toml:2:", "longer than 0"]),
        ("[load]\nrate = 0", &["s.toml:2:", "not a rate"]),
        ("format = 2\nlater = true", &["s.toml:1:", "upgrade"]),
        ("[fleet\ndevices = 3", &["s.toml:1:"]),
    ];
    for (text, complaints) in cases {
        let sandbox = Sandbox::with("s.toml", text);
        sandbox.exits(2, "run s.toml --out r").complains(complaints);
        assert!(!sandbox.path("r").exists());
    }
}

#[test]
fn an_unknown_state_is_shown_on_its_line() {
    let sandbox = Sandbox::new();
    let sound = sandbox.exits(0, "scenarios factory").stdout;
    let line = sound.lines().position(|line| line.contains("next = {")).unwrap() + 1;
    sandbox.write("s.toml", sound.replacen("next = {", "next = { MELTED = 1,", 1));
    sandbox.exits(2, "run s.toml").complains(&[&format!("s.toml:{line}:"), "MELTED"]);
}

#[test]
fn a_bad_argument_is_named() {
    let sandbox = Sandbox::with("taken", "mine");
    sandbox.write("huge.toml", "#".repeat(2 << 20));
    for (arguments, complaint) in [
        ("run factroy", "did you mean factory?"),
        ("run huge.toml", "larger than 1 MiB"),
        ("run factory --devices 0", "--devices: 0 is out of range"),
        ("run factory --min-dwell 120", "has no unit"),
        ("run factory --shards 0", "from 1 to"),
        ("run factory --target localhost", "grpc://HOST:PORT"),
        ("run factory --device nobody", "its ids run from"),
        ("run factory --out taken", "cannot make the folder taken"),
        ("generate factory --out e.csv --truth ./e.csv", "the same file"),
        ("engine --listen 127.0.0.1:port", "HOST:PORT"),
        ("--frobnicate", "--frobnicate"),
    ] {
        sandbox.exits(2, arguments).complains(&[complaint]);
    }
    assert_eq!(sandbox.read("taken"), "mine");
}

#[test]
fn a_scenario_saved_on_windows_gives_the_same_rows() {
    let sandbox = Sandbox::new();
    let text =
        format!("\u{feff}{}", sandbox.exits(0, "scenarios factory").stdout.replace('\n', "\r\n"));
    sandbox.write("utf8.toml", &text);
    sandbox.write("utf16.toml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let [built_in, utf8, utf16] = ["factory", "utf8.toml", "utf16.toml"].map(|scenario| {
        sandbox.result(0, &format!("run {scenario} --devices 5 --duration 1h"))["digests"].clone()
    });
    assert_eq!([&utf8, &utf16], [&built_in; 2]);
}

#[test]
fn control_characters_of_a_file_never_reach_the_terminal() {
    let sandbox = Sandbox::with("s.toml", "\"\\u001b[2J\" = 1");
    let stderr = Finished::of(sandbox.command("run s.toml").env("CLICOLOR_FORCE", "1")).stderr;
    assert!(stderr.contains("`\\u{1b}[2J`") && !stderr.contains("\x1b[2J"), "{stderr}");
}

/// Written for version 0.1.0. It must run for as long as format 1 is read, so never renew it.
#[test]
fn a_stored_scenario_of_format_1_gives_the_same_rows() {
    let sandbox = Sandbox::with("s.toml", include_str!("../data/scenario-format-1.toml"));
    let result = sandbox.result(0, "run s.toml --devices 10 --duration 2h");
    assert_eq!(result["digests"]["input"], "07e1d0014c465e30");
}
