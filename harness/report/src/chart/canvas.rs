//! The colours, sizes and strokes that all charts share.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub const INK: RGBColor = RGBColor(0x1c, 0x25, 0x30);
pub const DIM: RGBColor = RGBColor(0x5b, 0x67, 0x75);
pub const RULE: RGBColor = RGBColor(0xe1, 0xe5, 0xea);
/// Neighbours stay apart for readers who confuse red and green.
const SERIES: [RGBColor; 8] = [
    RGBColor(0x25, 0x63, 0xb0),
    RGBColor(0xe0, 0x7b, 0x1a),
    RGBColor(0x1b, 0x94, 0x7c),
    RGBColor(0x8e, 0x55, 0xb5),
    RGBColor(0x8a, 0x5a, 0x3c),
    RGBColor(0x4d, 0xa8, 0xda),
    RGBColor(0xd1, 0x5f, 0x9b),
    RGBColor(0x7d, 0x85, 0x1f),
];

/// The widths, in pixels, of half a section and of a whole one.
pub const HALF: i32 = 500;
pub const WIDE: i32 = 1030;
/// A generous width for a character of [`font`], and for a capital.
pub const CHAR_WIDTH: i32 = 7;
const CAPITAL_WIDTH: i32 = 10;

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

pub fn colour(series: usize) -> RGBColor {
    SERIES[series % SERIES.len()]
}

pub fn css(RGBColor(red, green, blue): RGBColor) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

pub fn font(colour: RGBColor) -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&colour)
}

/// The SVG of what `draw` puts on a blank area.
pub fn svg(width: i32, height: i32, draw: impl FnOnce(&Area<'_>) -> Drawn) -> String {
    let (mut svg, size) = (String::new(), (width.unsigned_abs(), height.unsigned_abs()));
    let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    draw(&area).and_then(|()| area.present()).expect("writing to a string cannot fail");
    drop(area);
    svg
}

/// Writes a line of text whose `side` is at `at`, and whose middle is at that height.
pub fn write(area: &Area<'_>, text: &str, at: (i32, i32), side: HPos, colour: RGBColor) -> Drawn {
    area.draw_text(text, &font(colour).pos(Pos::new(side, VPos::Center)), at)
}

/// About how many pixels `text` takes.
pub fn width_of(text: &str) -> i32 {
    text.chars().map(width_of_char).fold(0, i32::saturating_add)
}

fn width_of_char(character: char) -> i32 {
    if character.is_uppercase() { CAPITAL_WIDTH } else { CHAR_WIDTH }
}

/// `text`, cut short if it would take more than `width` pixels.
pub fn fitted(text: &str, width: i32) -> String {
    if width_of(text) <= width {
        return text.to_owned();
    }
    let mut room = width - CHAR_WIDTH;
    let fits = |character: &char| {
        room -= width_of_char(*character);
        room >= 0
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// The pixel at `share` of the way from `from` to `to`.
#[expect(clippy::cast_possible_truncation, reason = "it lies between two pixels")]
pub fn between(from: i32, to: i32, share: f64) -> i32 {
    from + (f64::from(to - from) * share.clamp(0.0, 1.0)).round() as i32
}
