//! A gate's report as JUnit XML: a test suite for each scenario, and a test case for each check.

use crate::terminal::harmless;
use quick_junit::NonSuccessKind::{Error, Failure};
use quick_junit::{TestCase, TestCaseStatus as Status, TestSuite};
use serde_json::json;

use super::{Check, CheckStatus, Report};

pub fn render(report: &Report) -> String {
    let mut xml = quick_junit::Report::new("dwellbench");
    for case in &report.scenarios {
        let mut suite = TestSuite::new(as_text(&case.name));
        suite.add_test_cases(case.checks.iter().map(|check| test_case(&case.name, check)));
        xml.add_test_suite(suite);
    }
    xml.to_string().expect("memory takes any text").trim_end().to_owned()
}

fn test_case(suite: &str, check: &Check) -> TestCase {
    let [_, figure, cells @ ..] = check.cells();
    let labels = ["baseline or limit ", "candidate ", "change ", "interval ", ""];
    let told = labels.iter().zip(&cells).filter(|(_, cell)| !cell.is_empty());
    let message =
        as_text(&told.map(|(label, cell)| format!("{label}{cell}")).collect::<Vec<_>>().join(", "));
    let (mut status, kind) = match check.verdict {
        CheckStatus::Pass => (Status::success(), json!(null)),
        CheckStatus::Advisory => (Status::skipped(), json!(null)),
        CheckStatus::Inconclusive => (Status::non_success(Error), json!(check.verdict)),
        CheckStatus::Fail => (Status::non_success(Failure), json!(check.kind)),
    };
    kind.as_str().map(|kind| status.set_type(kind));
    status.set_message(message.as_str());
    let mut case = TestCase::new(as_text(&figure), status);
    case.set_classname(as_text(suite)).set_system_out(message);
    case
}

/// XML has no way to write the last two characters of Unicode's first plane.
fn as_text(text: &str) -> String {
    harmless(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
