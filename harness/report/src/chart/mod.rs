//! Charts, drawn by plotters as SVG.

mod axis;
mod bars;
pub(crate) mod canvas;
mod plot;
mod unit;

use plotters::style::RGBColor;

pub use axis::Axis;
pub(crate) use axis::round_step;
pub use bars::Bars;
pub use plot::Plot;
pub use unit::Unit;

/// A finished drawing with its title and legend.
#[derive(Clone, Debug)]
pub struct Chart {
    pub(crate) title: String,
    pub(crate) caption: String,
    pub(crate) legend: Vec<Key>,
    pub(crate) is_wide: bool,
    pub(crate) svg: String,
}

/// An entry of a legend.
#[derive(Clone, Debug)]
pub(crate) struct Key {
    pub symbol: char,
    pub colour: RGBColor,
    pub name: String,
}

impl Key {
    pub fn css_colour(&self) -> String {
        canvas::css(self.colour)
    }
}
