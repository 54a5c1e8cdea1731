//! Characters that come with text pasted from a web page or a word processor. They look like TOML
//! and are not, so the parser's own complaint would make no sense to the reader.

use std::ops::Range;

use toml::de::DeTable;

/// What a character is called, and what was meant by it.
fn meaning(c: char) -> Option<(&'static str, &'static str)> {
    Some(match c {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", " "),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {
            ("an invisible character", "")
        }
        '“' | '”' | '„' | '‘' | '’' => ("a curly quote", "\""),
        '–' | '—' | '−' => ("a dash", "-"),
        _ if c.is_whitespace() && !c.is_ascii() => ("a special space", " "),
        _ => return None,
    })
}

/// The place of the one that causes the syntax error at `fault`, if any does, and what to say.
pub fn behind(text: &str, fault: usize) -> Option<(Range<usize>, String)> {
    DeTable::parse(text).err()?;
    let fault = text.floor_char_boundary(fault);
    let start = text[..fault].rfind('\n').map_or(0, |at| at + 1);
    let end = text[fault..].find('\n').map_or(text.len(), |at| fault + at);
    let mut mended = text[..start].to_owned();
    for c in text[start..end].chars() {
        match meaning(c) {
            Some((_, meant)) => mended.push_str(meant),
            None => mended.push(c),
        }
    }
    // In a comment or between quotes they do no harm, and then the error stays on this line.
    let line_end = mended.len();
    let next_error = DeTable::parse(&(mended + &text[end..])).err().and_then(|error| error.span());
    if next_error.is_some_and(|place| (start..=line_end).contains(&place.start)) {
        return None;
    }
    let found =
        text[start..end].char_indices().filter_map(|(at, c)| Some((start + at, c, meaning(c)?)));
    let (at, c, (name, meant)) = found.min_by_key(|(at, ..)| at.abs_diff(fault))?;
    let fix = match meant {
        "" => "delete it".to_owned(),
        " " => "type a plain space".to_owned(),
        _ => format!("type a plain {meant}"),
    };
    let message =
        format!("this is {name} (U+{:04X}), as pasted text often has; {fix}", u32::from(c));
    Some((at..at + c.len_utf8(), message))
}
