//! The part of a goal that follows "per": a rate of each device, or a total of the whole fleet.

use dwellbench_proto::Span;

const SHIFT: Span = Span::from_hours(8);
const DAY: Span = Span::from_hours(24);
pub const ADVICE: &str = "write a rate like \"per device-day\", \"per 1000 device-days\" or \"per \
                          machine per shift\", or a total of the fleet like \"per hour\"";

/// Only the words of a total have this.
pub const IN_A_FLEET: &str = "in a fleet of";

/// What the words of a rate have said so far.
#[derive(Debug, Default)]
pub struct Per {
    /// This is the 1000 of "per 1000 device-days".
    number: Option<f64>,
    is_of_device: bool,
    /// The unit of time has a length and a name.
    time: Option<(Span, String)>,
}

pub fn is_device(word: &str) -> bool {
    matches!(word.to_lowercase().trim_end_matches('s'), "device" | "machine")
}

pub fn is_time(word: &str) -> bool {
    time(word, None).is_some()
}

fn time(word: &str, shift: Option<Span>) -> Option<(Span, String)> {
    let word = word.to_lowercase();
    let name = word.trim_end_matches('s');
    let length = match (name, shift) {
        ("shift", _) => {
            let length = shift.unwrap_or(SHIFT);
            return Some((length, format!("{length} shift")));
        }
        ("hour", None) => Span::from_hours(1),
        ("day", None) => DAY,
        ("week", None) => Span::from_hours(7 * 24),
        _ => return None,
    };
    Some((length, name.to_owned()))
}

impl Per {
    /// Notes what the `words` after one "per" say, and tells how many of them belong to it.
    /// `number` is the first of them, if that is a number.
    pub fn take(&mut self, words: &[&str], number: Option<f64>) -> Option<usize> {
        let mut taken = usize::from(number.is_some());
        if number.is_some_and(|number| number <= 0.0 || self.number.replace(number).is_some()) {
            return None;
        }
        let shift = words.get(taken)?.parse().ok().filter(|span| *span > Span::ZERO);
        taken += usize::from(shift.is_some());
        let mut units: Vec<_> = words.get(taken)?.split('-').collect();
        taken += 1;
        if is_device(units[0]) && !std::mem::replace(&mut self.is_of_device, true) {
            units.remove(0);
            if units.is_empty() && words.get(taken).is_some_and(|word| is_time(word)) {
                units.push(words[taken]);
                taken += 1;
            }
        }
        match units[..] {
            [] if shift.is_none() => Some(taken),
            [unit] => self.time.replace(time(unit, shift)?).is_none().then_some(taken),
            _ => None,
        }
    }

    /// Returns whether the rate is a total of the whole fleet.
    pub fn is_total(&self) -> bool {
        self.time.is_some() && !self.is_of_device
    }

    pub fn is_empty(&self) -> bool {
        self.time.is_none() && !self.is_of_device
    }

    /// Returns the device-days of the rate and its words. The goal concerns this `share` of a
    /// `fleet` of so many devices.
    pub fn resolve(&self, fleet: f64, share: f64) -> Result<(f64, String), String> {
        let (length, name) = self.time.as_ref().ok_or(ADVICE)?;
        let days = self.number.unwrap_or(1.0) * length.as_secs_f64() / DAY.as_secs_f64();
        let number = self.number.filter(|number| (number - 1.0).abs() > f64::EPSILON);
        let (many, plural) = number.map_or((String::new(), ""), |n| (format!("{n} "), "s"));
        Ok(match (self.is_of_device, name.contains(' ')) {
            (true, false) => (days, format!("{many}device-{name}{plural}")),
            (true, true) => (days, format!("{many}device{plural} per {name}")),
            (false, _) => {
                (days * fleet * share, format!("{many}{name}{plural} {IN_A_FLEET} {fleet}"))
            }
        })
    }
}
