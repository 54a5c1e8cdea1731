//! What the numbers of a chart mean, and so how they are written.

use dwellbench_proto::Span;

use crate::format;

/// What the numbers of an axis or of some bars are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Counts and ratios.
    Number,
    /// So many per second.
    Rate,
    /// Bytes.
    Bytes,
    /// Wall time, in microseconds.
    Micros,
    /// Fleet time, in seconds.
    Seconds,
    /// A share of 1.
    Share,
}

impl Unit {
    /// A value of this unit, to three digits.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "none is negative")]
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Number => format::number(value),
            Self::Rate => format::rate(value),
            Self::Bytes => format::bytes(value.round() as u64),
            Self::Micros => format::micros(value),
            Self::Seconds => format::fleet(Span::from_secs_f64(value)),
            Self::Share => format::exact_percent(value),
        }
    }

    /// A round value, without the zeros that would claim it was measured.
    pub(super) fn tick(self, value: f64) -> String {
        if value == 0.0 {
            return "0".to_owned();
        }
        let shown = self.show(value);
        let digits = shown.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(shown.len());
        match shown.split_at(digits) {
            (number, unit) if number.contains('.') => {
                format!("{}{unit}", number.trim_end_matches('0').trim_end_matches('.'))
            }
            _ => shown,
        }
    }
}
