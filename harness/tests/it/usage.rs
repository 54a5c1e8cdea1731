//! The command line itself.

use crate::support::{Finished, Sandbox};

#[test]
fn the_starter_scenario_runs_and_replaces_no_file() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, "init");
    sandbox.exits(0, "run fleet.toml --devices 10 --out out");
    sandbox.write("mine.toml", "mine");
    sandbox.exits(2, "init mine.toml").complains(&["it exists"]);
    assert_eq!(sandbox.read("mine.toml"), "mine");
}

#[test]
fn help_has_examples_and_completions_have_flags() {
    let sandbox = Sandbox::new();
    assert!(sandbox.exits(0, "run --help").stdout.contains("  dwellbench run factory"));
    assert!(sandbox.exits(0, "sweep --help").stdout.contains("no missed FAULT longer than 5m"));
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(sandbox.exits(0, &format!("completions {shell}")).stdout.contains("min-dwell"));
    }
}

#[test]
fn the_help_lists_every_command_once_under_its_question() {
    let sandbox = Sandbox::new();
    let (help, script) = (sandbox.exits(0, "--help").stdout, sandbox.exits(0, "completions bash"));
    let commands = script.stdout.lines().filter_map(|it| it.trim().strip_prefix("dwellbench,"));
    let commands: Vec<_> = commands.filter_map(|it| it.strip_suffix(')')).collect();
    assert!(commands.len() > 25, "{commands:?}");
    for command in commands.into_iter().filter(|name| *name != "help") {
        assert_eq!(help.matches(&format!("\n  {command} ")).count(), 1, "{command}\n{help}");
    }
    assert!(help.contains("Did my change make it worse?\n  compare "), "{help}");
}

#[test]
fn no_color_switches_colour_off() {
    let is_coloured = |no_color| {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command("scenarios");
        Finished::of(command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color))
            .stdout
            .contains('\x1b')
    };
    assert!(is_coloured("") && !is_coloured("1"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    for arguments in ["schema", "completions zsh", "scenarios", "generate factory --out -"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Finished::of(sandbox.command(arguments).stdout(writer)).with(0);
    }
}
