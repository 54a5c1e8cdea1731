//! The examples at the end of each command's `--help`.

/// Each begins with the command that it is shown for.
const EXAMPLES: &str = r#"
run factory
run factory --lookback 1h --min-dwell 5m
run bench --rate 1M --repeat 3
run factory --rate 100k --live
run factory --speed 1 --duration 8h --fail-fast --metrics-listen 9100
sweep factory --lookback 10m,1h,6h --min-dwell 0s..5m/30s
sweep factory --goal "at most 1 false FAULT per device-day"
sweep factory --rules --goal "at most 0.9 false changes per device-day" --minimize missed
sweep export.csv
sweep export.csv --labels labels.csv --goal "at most 1 false FAULT per device-day"
explore factory
explore export.csv --labels labels.csv --goal "at most 1 false FAULT per device-day"
label export.csv --out labels.csv --status FAULT
explain factory --device pump-000007
explain export.csv --device PR003 --min-dwell 30s
report results/reference/factory
compare results/base results/candidate
compare ./old-dwellbench ./new-dwellbench -- bench --devices 1000
suite scenarios --baseline results/reference --exact
capacity bench --p99 20ms
capacity factory --plan-devices 500k --outage 4h --outage-share 1/3
plan results/capacity --plan-devices 2M --retention 7d --memory 256GB
export kql factory --min-dwell 45s --out pipeline.kql
export kql export.csv --source Readings --column timestamp=ts --pipeline pick.toml --backfill 7d
export sql pick.toml --dialect postgresql --out pipeline.sql
generate factory --out events.csv --truth truth.csv
shape events.csv --out shaped --min-dwell 30s
shape events.csv --out shaped --status-dwell FAULT=0s --status-from 'FAULT>205,RUNNING<198'
shape export.csv --out shaped --column device_id=Machine --column timestamp=Time
profile export.csv
fit export.csv --out fitted.toml
play export.csv --speed 60 --copies 100 --start now
check factory --changes changes.csv
mistakes usual-mistakes
scenarios factory
init plant.toml
completions bash
engine --listen 127.0.0.1:50051 --data-dir data
agent --listen 127.0.0.1:50052
query --target grpc://127.0.0.1:50051 current
query --target grpc://127.0.0.1:50051 dashboard
namespaces --target grpc://127.0.0.1:50051
namespaces --data-dir data --drop run-factory-5f0c2a9d41e7b368
"#;

pub fn add(command: clap::Command) -> clap::Command {
    let own = EXAMPLES.lines().filter(|line| line.split(' ').next() == Some(command.get_name()));
    let own: Vec<_> = own.map(|line| format!("  dwellbench {line}")).collect();
    if own.is_empty() {
        command
    } else {
        let earlier =
            command.get_after_help().map(|text| format!("{text}\n\n")).unwrap_or_default();
        command.after_help(format!("{earlier}Examples:\n{}", own.join("\n")))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use clap::Parser;

    use super::*;
    use crate::cli::Cli;

    fn parse(arguments: &str) {
        let words = shlex::split(arguments).unwrap_or_else(|| panic!("{arguments}"));
        let words = words.into_iter().take_while(|word| !["&", ">", "|"].contains(&word.as_str()));
        // These files are read as their flags are parsed, and those of the manual are not here.
        let mut flag = String::new();
        let words = words.map(|word| match std::mem::replace(&mut flag, word.clone()).as_str() {
            "--target" if word.contains(".toml") => "null".to_owned(),
            "--options" => "/dev/null".to_owned(),
            _ => word,
        });
        if cfg!(feature = "kafka") || !arguments.contains("kafka://") {
            let parsed = Cli::try_parse_from(["dwellbench".to_owned()].into_iter().chain(words));
            parsed.unwrap_or_else(|error| panic!("{arguments}\n{error}"));
        }
    }

    #[test]
    fn every_example_and_documented_command_parses() {
        EXAMPLES.trim().lines().for_each(parse);
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let pages = fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path());
        let mut commands = 0;
        for page in
            pages.chain([root.join("README.md")]).filter(|it| it.extension().unwrap() == "md")
        {
            let (text, mut is_fenced) =
                (fs::read_to_string(page).unwrap().replace("\\\n", ""), false);
            for line in text.lines() {
                is_fenced ^= line.starts_with("```");
                let code = line.strip_prefix("    ").or(is_fenced.then_some(line));
                let arguments = code.and_then(|code| code.trim().strip_prefix("dwellbench "));
                commands += arguments.map(parse).into_iter().count();
            }
        }
        assert!(commands > 50, "only {commands} were found");
    }
}
