//! A pipeline's rules, in sentences that an operator can follow.

use dwellbench_proto::{Damping, DedupKey, DeviceDwell, Pipeline, Rules, Span, StatusFrom};

use crate::format;

/// Returns the rule by which changes are reported, in one sentence.
pub fn sentence(pipeline: &Pipeline) -> String {
    let (groups, others) = pipeline.row_rules().map(|rules| rules.status_from.clone()).cases();
    let limits = groups.iter().map(|(prefix, rule)| (prefix.as_str(), rule)).chain([("", &others)]);
    let mut clauses: Vec<_> = limits
        .filter_map(|(prefix, rule)| Some(on(prefix) + &status_from(rule.as_ref()?)))
        .collect();
    let dwells = pipeline.dwells();
    clauses.extend(dwells.iter().rev().map(|(prefix, own)| on(prefix) + &dwell(own)));
    format!("{}.", format::capitalized(&clauses.join("; ")))
}

/// Returns what the further rules add to a lookback and a dwell. It is nothing if none is set.
pub fn further(pipeline: &Pipeline) -> Vec<String> {
    let groups = pipeline.rules_by_prefix.iter().map(|(prefix, rules)| (prefix.as_str(), rules));
    let all: Vec<(&str, &Rules)> = [("", &pipeline.rules)].into_iter().chain(groups).collect();
    let bears_on_changes = |(_, rules): &(&str, &Rules)| {
        rules.status_from.is_some() || rules.damping.is_some() || !rules.status_dwell.is_empty()
    };
    let mut sentences =
        Vec::from_iter(all.iter().any(bears_on_changes).then(|| sentence(pipeline)));
    for (prefix, rules) in all {
        let copies = rules.dedup_key.map(|key| format!("copies are rows with {}", same(key)));
        let values = rules.decimals.map(|decimals| match decimals.scale() {
            Some(scale) => format!("values are rounded to the nearest {}", 1.0 / scale),
            None => "values are not rounded".to_owned(),
        });
        let sentence =
            |clause: String| format!("{}.", format::capitalized(&(on(prefix) + &clause)));
        sentences.extend(copies.into_iter().chain(values).map(sentence));
    }
    sentences
}

/// Returns what copies have in common, such as "the same id".
pub fn same(key: DedupKey) -> &'static str {
    match (key.has_id(), key.has_timestamp()) {
        (true, false) => "the same id",
        (true, true) => "the same id and timestamp",
        (false, _) => "the same sensor and timestamp",
    }
}

fn on(prefix: &str) -> String {
    if prefix.is_empty() { String::new() } else { format!("on devices named {prefix}*, ") }
}

fn status_from(rule: &StatusFrom) -> String {
    let ((high, above), (low, below)) = (rule.above(), rule.below());
    let sensor = rule.sensor().unwrap_or("the value");
    format!(
        "take the status to be {high} when {sensor} is above {above} and {low} when it is below {below}"
    )
}

fn dwell(dwell: &DeviceDwell) -> String {
    let after = |span: Span| match span {
        Span::ZERO => "at once".to_owned(),
        Span::UNLIMITED => "never".to_owned(),
        _ => format!("after {span}"),
    };
    let own: Vec<_> =
        dwell.by_status.iter().map(|(status, span)| format!("{status} {}", after(*span))).collect();
    let mut text = if own.is_empty() {
        format!("report a status {}", after(dwell.min_dwell))
    } else {
        format!("report {} and any other status {}", own.join(", "), after(dwell.min_dwell))
    };
    if let Some(Damping { above, window, dwell, .. }) = dwell.damping {
        let times = format::counted(above.into(), "time");
        text = format!(
            "{text}, but wait at least {dwell} if the readings changed status more than {times} in \
             the {window} before"
        );
    }
    text
}
