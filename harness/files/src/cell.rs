//! What a CSV cell means beyond its letters: words for "missing", and the apostrophe that keeps
//! text from being taken for one of those or for a formula.

/// Goes before text that a spreadsheet or our reader would otherwise interpret.
pub(crate) const GUARD: char = '\'';

/// How R, SQL tools, pandas and spreadsheets spell an empty cell.
const MISSING: [&str; 6] = ["NA", "N/A", "#N/A", "NULL", "NaN", "\\N"];

/// Whether trimmed text stands for nothing.
#[inline]
pub(crate) fn is_missing(text: &str) -> bool {
    text.len() <= 4 && (text.is_empty() || MISSING.iter().any(|w| w.eq_ignore_ascii_case(text)))
}

/// The cell that shows `text` as it is in a spreadsheet, and reads back as it.
pub fn spreadsheet_text(text: &str) -> String {
    if needs_guard(text) { format!("{GUARD}{text}") } else { text.to_owned() }
}

/// Whether text is written behind a [`GUARD`]. Text that looks guarded already is too, so that
/// taking one guard off always restores it.
#[inline]
pub(crate) fn needs_guard(text: &str) -> bool {
    if text.len() > 4 && matches!(text.as_bytes()[0], b'0'..=b'9' | b'a'..=b'm' | b'o'..=b'z') {
        return false;
    }
    let text = text.trim_start_matches(|c: char| c == GUARD || c.is_whitespace()).trim_end();
    match text.as_bytes().first() {
        None => false,
        Some(b'=' | b'@') => true,
        Some(b'+' | b'-') => !text.parse().is_ok_and(f64::is_finite),
        Some(_) => is_missing(text),
    }
}

/// Takes off white space, and the NULs of fixed-width exports.
#[inline]
pub(crate) fn unpadded(raw: &str) -> &str {
    match raw.as_bytes() {
        [] | [b'!'..=b'~', .., b'!'..=b'~'] => raw,
        _ => raw.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}')),
    }
}

/// What a CSV cell says: empty if it is missing, and without padding or guard.
#[inline]
pub(crate) fn meaning(raw: &str) -> &str {
    match raw.as_bytes() {
        // Times, numbers and words too long to mean "missing" need none of the tests.
        [] | [b'0'..=b'9', .., b'!'..=b'~'] | [b'A'..=b'z', _, _, _, .., b'!'..=b'~'] => raw,
        _ => meaning_of_any(raw),
    }
}

#[inline(never)]
fn meaning_of_any(raw: &str) -> &str {
    let mut text = unpadded(raw);
    if text.len() < raw.len() && raw.starts_with(' ') {
        // After `, ` a CSV parser takes quotes for letters.
        text = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text);
    }
    if let [b'=', b'"', .., b'"'] = text.as_bytes() {
        // Exports write this formula so that a spreadsheet keeps all digits of an id.
        return &text[2..text.len() - 1];
    }
    match text.strip_prefix(GUARD) {
        Some(guarded) if needs_guard(guarded) => guarded,
        _ if is_missing(text) => "",
        _ => text,
    }
}

/// The start of a text, quoted for a message.
pub(crate) fn excerpt(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(60)];
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}
