use crate::support::Sandbox;

#[test]
fn flags_override_the_scenario_and_leave_the_rest() {
    let scenario = "[[group]]\nname = 'door'\n[pipeline]\nlookback = '1h'\nbin = '5m'";
    let sandbox = Sandbox::with("a.toml", scenario);
    let flags = "--lookback 90m --min-dwell 45s --group-dwell door=0 --prefix Site --hot-cache 2d";
    sandbox.exits(0, &format!("export kql a.toml {flags}")).says(&[
        "with (lookback = 90m) SiteKept on table SiteTelemetry",
        "device_id startswith_cs \"door-\", 0s,\n        45s)",
        "bin(timestamp, 5m)",
        "SiteRollup policy caching hot = 2d",
    ]);
}

#[test]
fn a_file_gets_what_standard_output_would() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.exits(0, "export kql factory --out a.kql").stdout, "");
    assert_eq!(sandbox.read("a.kql"), sandbox.exits(0, "export kql factory").stdout);
}

#[test]
fn settings_that_the_script_leaves_out_are_named() {
    let text = "[pipeline.equipment]\n[pipeline.retention]\nraw = '1h'\ntables = '1d'";
    let sandbox = Sandbox::with("a.toml", text);
    let left_out = ["[pipeline.equipment]", "retention.tables", "--raw-retention"];
    sandbox.exits(0, "export kql a.toml").complains(&left_out);
    assert!(!sandbox.exits(0, "export kql a.toml --raw-retention 1h").stderr.contains("raw"));
    assert_eq!(sandbox.exits(0, "export kql factory").stderr, "");
}

#[test]
fn bad_input_is_named() {
    let sandbox = Sandbox::new();
    sandbox.exits(2, "export parquet --out rows").complains(&["--target", "--data-dir"]);
    for (flags, cause) in [
        ("--group-dwell pmup=5m", "no group \"pmup\"; it has"),
        ("--group-dwell 5m", "like pump=5m"),
        ("--group-dwell pump=5", "unit"),
        ("--prefix a']", "a Kusto name cannot hold"),
        ("--out missing/a.kql", "cannot write missing/a.kql"),
    ] {
        sandbox.exits(2, &format!("export kql factory {flags}")).complains(&[cause]);
    }
}
