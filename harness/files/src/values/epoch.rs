//! Times that are numbers.

use dwellbench_proto::FleetTime;

/// Digits after the point that can matter: a microsecond, behind an exponent of up to 18.
const FRACTION_DIGITS: usize = 24;

const DAY_US: i128 = 86_400_000_000;
/// Spreadsheets count days from the last but one of 1899.
const OLE_ZERO: i128 = -25_569 * DAY_US;

/// A way to count time, which `--time-format` can name.
#[derive(Debug)]
pub(crate) struct Count {
    pub(crate) name: &'static str,
    zero_us: i128,
    /// One unit is `unit.0` microseconds, times 10 to the power of `unit.1`.
    unit: (i128, i32),
    /// Whether it counts what a clock on the wall shows, so that a zone applies.
    pub(super) is_local: bool,
}

pub(crate) static COUNTS: [Count; 8] = [
    Count { name: "epoch-s", zero_us: 0, unit: (1, 6), is_local: false },
    Count { name: "epoch-ms", zero_us: 0, unit: (1, 3), is_local: false },
    Count { name: "epoch-us", zero_us: 0, unit: (1, 0), is_local: false },
    Count { name: "epoch-ns", zero_us: 0, unit: (1, -3), is_local: false },
    Count { name: "dotnet-ticks", zero_us: -719_162 * DAY_US, unit: (1, -1), is_local: true },
    Count { name: "filetime", zero_us: -134_774 * DAY_US, unit: (1, -1), is_local: false },
    Count { name: "excel-days", zero_us: OLE_ZERO, unit: (DAY_US, 0), is_local: true },
    Count { name: "wincc", zero_us: OLE_ZERO, unit: (DAY_US, -6), is_local: true },
];

impl Count {
    pub(super) fn read(&self, text: &str) -> Option<i64> {
        let (digits, exponent) = decimal(text)?;
        let micros = scaled(digits.checked_mul(self.unit.0)?, exponent + self.unit.1)?;
        let micros = micros.checked_add(self.zero_us)?.try_into().ok()?;
        // A fraction of a day is only near the time that it stands for.
        if self.unit.0 == DAY_US {
            i64::checked_add(micros, 500)?.div_euclid(1000).checked_mul(1000)
        } else {
            Some(micros)
        }
    }
}

/// The size of the number tells its unit. It is read in integers, so that no digit is rounded.
pub(super) fn epoch(text: &str) -> Option<FleetTime> {
    let (digits, exponent) = match text.parse::<i64>() {
        Ok(whole) => (whole.into(), 0),
        Err(_) => decimal(text)?,
    };
    let micros_exponent = match scaled(digits.checked_abs()?, exponent)? {
        ..100_000_000_000 => 6,
        100_000_000_000..100_000_000_000_000 => 3,
        100_000_000_000_000..100_000_000_000_000_000 => 0,
        _ => -3,
    };
    scaled(digits, exponent + micros_exponent)?.try_into().ok().map(FleetTime)
}

/// The digits of a number, and the power of ten that they are multiplied by.
fn decimal(text: &str) -> Option<(i128, i32)> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, ""));
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let fraction = &fraction[..fraction.len().min(FRACTION_DIGITS)];
    let digits =
        fraction.bytes().try_fold(whole.parse::<i128>().ok()?.checked_abs()?, |sum, digit| {
            sum.checked_mul(10)?.checked_add((digit - b'0').into())
        })?;
    let exponent = i32::from(exponent.parse::<i8>().ok()?) - i32::try_from(fraction.len()).ok()?;
    Some((if whole.starts_with('-') { -digits } else { digits }, exponent))
}

fn scaled(digits: i128, exponent: i32) -> Option<i128> {
    let factor = 10_i128.checked_pow(exponent.unsigned_abs())?;
    if exponent < 0 { Some(digits.div_euclid(factor)) } else { digits.checked_mul(factor) }
}
