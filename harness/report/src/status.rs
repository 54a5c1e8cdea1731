//! The one colour of each status, in every report and on every page.

use plotters::style::RGBColor;

const GREEN: RGBColor = RGBColor(0x0b, 0x7f, 0x6b);
const ORANGE: RGBColor = RGBColor(0xd0, 0x6a, 0x00);
const BLUE: RGBColor = RGBColor(0x3a, 0x6b, 0xc4);
const PURPLE: RGBColor = RGBColor(0x7b, 0x3f, 0x9e);
const SLATE: RGBColor = RGBColor(0x44, 0x4e, 0x5a);
const OLIVE: RGBColor = RGBColor(0x85, 0x7d, 0x12);
const PINK: RGBColor = RGBColor(0xc2, 0x50, 0x8c);
const CYAN: RGBColor = RGBColor(0x17, 0x8f, 0xb8);
const BROWN: RGBColor = RGBColor(0x7a, 0x4a, 0x2b);

/// Red is kept for what went wrong, and white text can be read on each.
const PALETTE: [RGBColor; 9] = [PURPLE, CYAN, BROWN, PINK, BLUE, OLIVE, GREEN, SLATE, ORANGE];
const USUAL: [(&[&str], RGBColor); 6] = [
    (&["RUNNING", "RUN", "OK", "ON", "ACTIVE", "NORMAL", "UP", "ONLINE", "DRIVING"], GREEN),
    (&["FAULT", "ERROR", "ALARM", "CRITICAL", "FAILED", "HOT", "OPEN"], ORANGE),
    (&["IDLE", "READY", "STANDBY", "WAITING", "CLOSED", "PARKED"], BLUE),
    (&["MAINTENANCE", "SETUP", "SERVICE"], PURPLE),
    (&["OFF", "STOPPED", "DOWN", "OFFLINE", "UNAVAILABLE"], SLATE),
    (&["WARNING", "DEGRADED"], OLIVE),
];

/// It depends on the name alone. Names that differ by a digit or a letter mostly differ in colour.
pub(crate) fn colour(status: &str) -> RGBColor {
    let usual = USUAL.iter().find(|(names, _)| names.contains(&status));
    let sum: usize = status.bytes().map(usize::from).sum();
    usual.map_or(PALETTE[sum % PALETTE.len()], |(_, colour)| *colour)
}

/// Returns the colour of a status as CSS writes it.
pub fn status_colour(status: &str) -> String {
    crate::chart::canvas::css(colour(status))
}
