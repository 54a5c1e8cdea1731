//! File options that are saved in a TOML file.

use super::{refused, run, sandbox, shape};

#[test]
fn saved_options_say_the_same_to_every_command_and_yield_to_flags() {
    let sandbox = sandbox();
    let flags =
        "--column device_id=VarName --column status=VarValue --where Validity=1 --timezone +01:00";
    let changes = shape(&sandbox, &format!("wincc.csv {flags} --save-options w.toml"))
        .changes_of("Pump1_Run");
    assert_eq!(changes, "07:00:00 1, 07:04:00 0, 07:08:00 1");
    assert!(sandbox.read("w.toml").starts_with("format = 1\n"));
    assert_eq!(shape(&sandbox, "wincc.csv --options w.toml").changes_of("Pump1_Run"), changes);
    let shaped = shape(
        &sandbox,
        "wincc.csv --options w.toml --timezone UTC --set device_id=p --where VarValue=0",
    );
    assert_eq!(shaped.changes_of("p"), "08:04:00 0");
    for command in [
        "profile --out p",
        "sweep --out s",
        "fit --out f.toml",
        "play --out r",
        "explain --device Pump1_Run",
    ] {
        run(&sandbox, 0, &format!("{command} wincc.csv --options w.toml"))
            .complains(&["column \"VarValue\""]);
    }
    let script = run(
        &sandbox,
        0,
        "export kql wincc.csv --options w.toml --source Raw --where 'VarValue<2' --where VarName!=x",
    );
    script.says(&["\"VarValue\"", "< real(2.0)", "not("]);
    run(&sandbox, 2, "export kql startend.csv --source Raw").complains(&["start and end"]);
    run(&sandbox, 2, "sweep factory --options w.toml").complains(&["--options is for a file"]);
}

#[test]
fn options_can_be_typed_into_the_file_and_mistakes_are_named() {
    let sandbox = sandbox();
    let typed = "delimiter = '|'\nno_header = true\npairs-from = 2\nwhere = '2=execution'\n\
                 [column]\ntimestamp = 1\nstatus = 3\n[set]\ndevice_id = 'mill'\n";
    sandbox.write("o.toml", typed);
    assert_eq!(shape(&sandbox, "shdr.txt --options o.toml").count("rows"), 5);
    let mistakes = [
        ("zone = 'UTC'", "zone is no file option"),
        ("timezone = 'Mars'", "Europe/Berlin"),
        ("format = 2", "format 1"),
        ("rows = ", "line 1"),
    ];
    for (text, cause) in mistakes {
        sandbox.write("o.toml", text);
        refused(&sandbox, "kind.csv --options o.toml", &["o.toml", cause]);
    }
    sandbox.write("scenario.toml", "[fleet]\ndevices = 3\n");
    refused(&sandbox, "kind.csv --save-options scenario.toml", &["left as it is"]);
}
