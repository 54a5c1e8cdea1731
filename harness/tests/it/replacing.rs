//! A file is replaced whole, or not at all.

use std::fs;
use std::process::Command;

use crate::faults::signal;
use crate::servers::wait_until;
use crate::support::{Finished, Sandbox};

fn names(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(folder)).unwrap().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_write_that_fails_leaves_the_earlier_file() {
    let sandbox = Sandbox::new();
    for (command, file) in [
        ("generate factory --devices 20 --duration 1h --out o/e.csv", "o/e.csv"),
        ("generate factory --devices 20 --duration 1h --out o/e.parquet", "o/e.parquet"),
        ("sweep factory --devices 20 --duration 2h --out o", "o/result.json"),
        ("export kql factory --out o/p.kql", "o/p.kql"),
    ] {
        sandbox.exits(0, command);
        let (before, listed) = (fs::read(sandbox.path(file)).unwrap(), names(&sandbox, "o"));
        // No file may pass 1 kB, as if the disk were full.
        let limited = format!("trap '' XFSZ; ulimit -f 2; exec \"$0\" {command}");
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &limited, env!("CARGO_BIN_EXE_dwellbench")])
            .current_dir(sandbox.path(""));
        Finished::of(&mut shell).with(2).complains(&["too large"]);
        assert!(fs::read(sandbox.path(file)).unwrap() == before, "{command}");
        assert_eq!(names(&sandbox, "o"), listed);
    }
}

#[test]
fn an_interrupted_generate_leaves_no_file() {
    let sandbox = Sandbox::with("o/other", "");
    let process = sandbox.start("generate factory --devices 100 --duration 300d --out o/e.csv");
    wait_until(|| names(&sandbox, "o").len() > 1);
    assert_eq!(names(&sandbox, "o"), [".e.csv.partial", "other"]);
    signal("INT", process.id().into());
    Finished::from(process).with(3);
    assert_eq!(names(&sandbox, "o"), ["other"]);
}

#[test]
fn a_link_and_standard_output_are_written_through() {
    let sandbox = Sandbox::with("real.csv", "old");
    std::os::unix::fs::symlink("real.csv", sandbox.path("link.csv")).unwrap();
    let generate = "generate clean --devices 1 --duration 1m --out";
    sandbox.exits(0, &format!("{generate} link.csv"));
    assert!(sandbox.path("link.csv").is_symlink());
    sandbox.exits(0, &format!("{generate} /dev/stdout")).says(&[&sandbox.read("real.csv")]);
}

#[test]
fn fit_keeps_the_scenarios_that_it_replaces_and_writes_any_status_so_that_it_reads_back() {
    let line = |second: u32| {
        let status = ["RUN", "A\u{202e}B", "C\\D"][(second / 600 % 3) as usize];
        format!("pump,{},{status}\n", 1_767_225_600 + second)
    };
    let rows: String = (0..20_000).step_by(10).map(line).collect();
    let sandbox = Sandbox::with("e.csv", format!("device_id,timestamp,status\n{rows}"));
    for edited in ["# first", "# second"] {
        sandbox.write("s.toml", edited);
        sandbox.exits(0, "fit e.csv --out s.toml").complains(&["is kept as s.toml.bak"]);
    }
    assert_eq!([sandbox.read("s.toml.bak"), sandbox.read("s.toml.bak2")], ["# first", "# second"]);
    assert!(!sandbox.read("s.toml").contains('\u{202e}'));
    sandbox.exits(0, "generate s.toml --out -").says(&[",A\u{202e}B,", ",C\\D,"]);
}
