//! A gate's report as JUnit XML: a test suite for each scenario, and a test case for each check.

use dwellbench_report::terminal::harmless;
use serde_json::json;

use super::report::{Check, Report, Standing};

pub fn render(report: &Report) -> String {
    let all = report.scenarios.iter().flat_map(|case| &case.checks);
    let mut lines = vec![
        r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_owned(),
        format!(r#"<testsuites name="dwellbench" {}>"#, totals(&all)),
    ];
    for case in &report.scenarios {
        let name = escaped(&case.name);
        lines.push(format!(r#"  <testsuite name="{name}" {}>"#, totals(&case.checks.iter())));
        lines.extend(case.checks.iter().map(|check| test_case(&name, check)));
        lines.push("  </testsuite>".to_owned());
    }
    lines.push("</testsuites>".to_owned());
    lines.join("\n")
}

fn totals<'c>(checks: &(impl Iterator<Item = &'c Check> + Clone)) -> String {
    let [failures, errors, skipped] = [Standing::Fail, Standing::Inconclusive, Standing::Advisory]
        .map(|standing| checks.clone().filter(|check| check.verdict == standing).count());
    let tests = checks.clone().count();
    format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}""#)
}

fn test_case(suite: &str, check: &Check) -> String {
    let [_, figure, cells @ ..] = check.cells();
    let labels = ["baseline or limit ", "candidate ", "change ", "interval ", ""];
    let told = labels.iter().zip(&cells).filter(|(_, cell)| !cell.is_empty());
    let told: Vec<_> = told.map(|(label, cell)| format!("{label}{cell}")).collect();
    let message = escaped(&told.join(", "));
    let outcome = match check.verdict {
        Standing::Pass => format!("<system-out>{message}</system-out>"),
        Standing::Advisory => format!(r#"<skipped message="{message}"/>"#),
        Standing::Inconclusive => format!(r#"<error type="inconclusive" message="{message}"/>"#),
        Standing::Fail => format!(r#"<failure type={} message="{message}"/>"#, json!(check.kind)),
    };
    format!(r#"    <testcase classname="{suite}" name="{}">{outcome}</testcase>"#, escaped(&figure))
}

fn escaped(text: &str) -> String {
    let text = harmless(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    // XML has no way to write the last two characters of Unicode's first plane.
    text.replace('"', "&quot;").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
