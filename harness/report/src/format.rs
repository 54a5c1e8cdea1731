//! Numbers as people read them: exact counts, and three digits of anything measured.

use std::time::Duration;

use dwellbench_proto::{Counts, Span};

/// `1,234,567`
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 device`, `2,000 devices`
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `7.25 M/s`
pub fn rate(per_second: f64) -> String {
    scaled(per_second, &["/s", "k/s", "M/s", "G/s"]).replace(" /", "/")
}

/// `412 MB`, in powers of 1,000.
pub fn bytes(number: u64) -> String {
    scaled(number as f64, &["B", "kB", "MB", "GB", "TB", "PB"])
}

/// Wall time: `850 ns`, `1.25 ms`, `3.40 s`.
pub fn wall(time: Duration) -> String {
    micros(time.as_secs_f64() * 1e6)
}

/// Wall time that is given in microseconds.
pub fn micros(micros: f64) -> String {
    scaled(micros * 1e3, &["ns", "µs", "ms", "s"])
}

/// Fleet time that was measured, as durations are typed: `350ms`, `2m6s`, `1h5m`, `40d`.
pub fn fleet(span: Span) -> String {
    let steps = [(240 * 3600, 24 * 3600 * 1000), (3600, 60_000), (10, 1000), (1, 100), (0, 1)];
    let fitting = steps.into_iter().find(|(from_s, _)| span >= Span::from_secs(*from_s));
    let step_us = fitting.map_or(1, |(_, step_ms)| step_ms * 1000);
    Span::from_micros(span.micros().saturating_add(step_us / 2) / step_us * step_us).to_string()
}

/// A share of 1: `12.5%`, `0.03%`. A share above zero never reads as zero.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        0.0 => "0%".to_owned(),
        ..0.01 => "<0.01%".to_owned(),
        percent => format!("{}%", three_digits(percent)),
    }
}

/// A share of 1, where the digits of a tiny one matter: `0.00312%`.
pub fn exact_percent(share: f64) -> String {
    format!("{}%", number(share * 100.0))
}

/// Three significant digits, and all those before the point.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is not negative")]
pub fn number(value: f64) -> String {
    if value >= 99.95 || value.fract() == 0.0 {
        return count(value.round() as u64);
    }
    let decimals = (2.0 - value.log10().floor()).min(9.0) as usize;
    format!("{value:.decimals$}")
}

/// `text` as the start of a sentence.
pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Each unit is 1,000 of the one before.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let whole = unit == 0 && value.fract() == 0.0;
    format!("{} {}", if whole { value.to_string() } else { three_digits(value) }, units[unit])
}

fn three_digits(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}")
}

/// The fates that have rows: `1,200 kept, 31 duplicates`.
pub fn fates(counts: &Counts) -> String {
    let fates = counts.iter().rev().filter(|(_, rows)| *rows > 0);
    let phrases: Vec<_> =
        fates.map(|(fate, rows)| format!("{} {}", count(rows), fate.name())).collect();
    phrases.join(", ")
}

/// Leaves out the middle of a long name, since names that begin alike mostly differ at their end.
pub(crate) fn shortened(name: &str, most_chars: usize) -> String {
    let chars: Vec<_> = name.chars().collect();
    if chars.len() <= most_chars {
        return name.to_owned();
    }
    let (head, tail) = (most_chars / 2, (most_chars - 1) / 2);
    chars[..head].iter().chain(&['…']).chain(&chars[chars.len() - tail..]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_up_moves_to_the_next_unit() {
        assert_eq!(micros(999.7), "1.00 ms");
        assert_eq!(bytes(999_400), "999 kB");
        assert_eq!(rate(50.0), "50/s");
        assert_eq!(rate(9_996_000.0), "10.0 M/s");
    }

    #[test]
    fn a_tiny_share_is_not_shown_as_none() {
        assert_eq!([0.0, 1e-9, 0.125].map(percent), ["0%", "<0.01%", "12.5%"]);
    }
}
