//! Times that are counted from 1970.

use dwellbench_proto::FleetTime;

/// Digits after the point that can matter: a microsecond, behind an exponent of up to 18.
const FRACTION_DIGITS: usize = 24;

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
