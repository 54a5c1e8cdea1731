//! Says what is wrong with a scenario, where, and how to mend it.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// Jaro-Winkler similarity. A slip of the hand scores above this, and another word below.
const LEAST_LIKENESS: f64 = 0.8;

/// Serde's words for what it expected, and ours.
const EXPECTATIONS: [(&str, &str); 9] = [
    ("u16", "a whole number from 0 to 65535"),
    ("u32", "a whole number from 0 to 4294967295"),
    ("u64", "a whole number, 0 or more"),
    ("usize", "a whole number, 0 or more"),
    ("i64", "a whole number"),
    ("f64", "a number"),
    ("a string", "text in quotes"),
    ("a boolean", "true or false"),
    ("a sequence", "a list like [\"a\", \"b\"], or tables headed by [[double brackets]]"),
];

/// Returns `FILE:LINE:COLUMN: message`, and the line with the place marked.
pub fn render(file: &str, text: &str, place: Option<Range<usize>>, message: &str) -> String {
    let Some(place) = place else { return format!("{file}: {message}") };
    let [start, end] = [place.start, place.end].map(|at| text.floor_char_boundary(at));
    let line = text[..start].matches('\n').count() + 1;
    let column = text[..start].chars().rev().take_while(|c| *c != '\n').count() + 1;
    let snippet = Snippet::source(text).annotation(AnnotationKind::Primary.span(start..end));
    let marked = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
    format!("{file}:{line}:{column}: {message}\n{marked}")
}

/// Rewords a message of serde's for someone who has never heard of it.
pub fn in_plain_words(message: &str) -> String {
    if let Some(rest) = message.strip_prefix("unknown field `") {
        return unknown("key", rest).unwrap_or_else(|| message.to_owned());
    }
    if let Some(rest) = message.strip_prefix("unknown variant `") {
        return unknown("value", rest).unwrap_or_else(|| message.to_owned());
    }
    let mistyped = ["invalid type: ", "invalid value: "].map(|start| message.strip_prefix(start));
    let Some((found, expected)) =
        mistyped.iter().find_map(|rest| (*rest)?.rsplit_once(", expected "))
    else {
        return message.replace("missing field", "missing key");
    };
    let ours = EXPECTATIONS.iter().find(|(theirs, _)| *theirs == expected).map(|(_, ours)| *ours);
    let expected = if expected.starts_with("struct ") { "a table" } else { expected };
    let found = if found == "map" { "a table" } else { found };
    format!("{found} does not fit here; write {}", ours.unwrap_or(expected))
}

/// `rest` has the unknown name, and then the known ones in backticks.
fn unknown(what: &str, rest: &str) -> Option<String> {
    let (name, known) = rest.rsplit_once("`, expected ")?;
    let known: Vec<_> = known.split('`').skip(1).step_by(2).collect();
    Some(match closest(name, &known) {
        Some(meant) => format!("unknown {what} `{name}`; did you mean `{meant}`?"),
        None => format!("unknown {what} `{name}`; here you can write {}", known.join(", ")),
    })
}

/// Returns the candidate that `typed` is most likely a slip for.
pub fn closest<'c>(typed: &str, candidates: &[&'c str]) -> Option<&'c str> {
    let typed = typed.to_lowercase();
    let likeness = |candidate: &str| {
        // `dwell` for `min_dwell` is a slip too, though the two start differently.
        let is_word_of = candidate.split(['_', '-']).any(|word| word == typed);
        strsim::jaro_winkler(&typed, candidate).max(if is_word_of { LEAST_LIKENESS } else { 0.0 })
    };
    let scored = candidates.iter().rev().map(|candidate| (likeness(candidate), *candidate));
    let best = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (best.0 >= LEAST_LIKENESS).then_some(best.1)
}
