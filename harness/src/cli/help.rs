//! The first page of `--help`, which sorts the commands by the question that they answer.

use clap::Command;

const GROUPS: [(&str, &[&str]); 6] = [
    (
        "Which setting should I use?",
        &["sweep", "explore", "label", "explain", "profile", "fit", "mistakes", "export"],
    ),
    (
        "Is my pipeline right, and how much can it take?",
        &["run", "play", "check", "capacity", "plan", "agent"],
    ),
    ("Did my change make it worse?", &["compare", "suite"]),
    ("Files:", &["init", "scenarios", "generate", "shape", "report"]),
    (
        "dwellbench's own engine:",
        &["engine", "query", "namespaces", "trace", "table", "replay", "add-view"],
    ),
    ("Editors and shells:", &["schema", "completions"]),
];

/// Returns the command with its subcommands listed under those headings.
pub fn by_question(cli: Command) -> Command {
    let width = cli.get_subcommands().map(|it| it.get_name().len()).max().unwrap_or(0);
    let style = *cli.get_styles().get_header();
    let line = |name: &&str| {
        let about = cli.find_subcommand(name).and_then(Command::get_about);
        format!("  {name:width$}  {}\n", about.map(ToString::to_string).unwrap_or_default())
    };
    let groups = GROUPS.map(|(heading, names)| {
        format!("{style}{heading}{style:#}\n{}", names.iter().map(line).collect::<String>())
    });
    cli.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}\n{style}Options:{style:#}\n{{options}}{{after-help}}",
        groups.join("\n")
    ))
}
