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

#[test]
fn no_script_replaces_what_it_was_made_from() {
    let sandbox = Sandbox::with("s.toml", "device_table = 'devices.csv'");
    sandbox.write("devices.csv", "device_id,name\n");
    sandbox.write("e.csv", "device_id,timestamp\na,0\n");
    sandbox.write("s.undo.toml", "format = 1");
    for arguments in [
        "export kql s.toml --out s.toml",
        "export sql s.toml --out ./s.toml",
        "export kql s.toml --out devices.csv",
        "export kql s.undo.toml --out s.toml",
        "export sql e.csv --source t --out e.csv",
        "export sql factory --pipeline s.toml --out s.toml",
        "explain e.csv --device a --pipeline s.toml --out s.toml",
        "generate s.toml --out devices.csv",
    ] {
        sandbox.exits(2, arguments).complains(&["the same file"]);
    }
    assert_eq!(sandbox.read("s.toml"), "device_table = 'devices.csv'");
}

#[test]
fn a_script_names_an_existing_table_only_to_read_it() {
    let sandbox = Sandbox::with("e.csv", "Machine,ts,State\na,0,ON\n");
    let columns = "--column device_id=machine --column timestamp=ts --column status=State";
    sandbox.exits(0, &format!("export kql e.csv --source Raw {columns} --backfill 7d --out a.kql"));
    let (script, undo) = (sandbox.read("a.kql"), sandbox.read("a.undo.kql"));
    let named: Vec<_> = script.lines().filter(|line| line.contains("Raw")).map(str::trim).collect();
    let policy = r#"[{"IsEnabled": true, "IsTransactional": false, "Source": "Raw","#;
    assert_eq!(named, [r#"["Raw"] | project"#, policy]);
    assert!(script.contains(r#"tostring(["Machine"])"#) && script.contains("new_guid()"));
    assert!(script.contains("Route() | where arrival > ago(7d)"));
    assert!(!script.contains("create-") && !undo.contains("Raw"), "{undo}");

    let as_sql = format!("export sql e.csv --source Raw {columns}");
    sandbox.exits(0, &as_sql).complains(&["drops no resend"]);
    let with_key = sandbox.exits(0, &format!("{as_sql} --dedup-key timestamp"));
    assert!(!with_key.stderr.contains("drops no resend"));

    let clash = sandbox.exits(2, &format!("export kql e.csv --source Telemetry {columns}"));
    clash.complains(&["give another --prefix"]);
    sandbox.exits(2, "export kql factory --column status=State").complains(&["--source"]);
    sandbox.exits(2, "export kql e.csv").complains(&["--source"]);
}
