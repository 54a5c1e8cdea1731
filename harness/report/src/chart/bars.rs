//! Horizontal bars, each with its name and its value.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, Area, DIM, Drawn, HALF, INK, between, fitted, width_of, write};
use super::{Chart, Key, Unit};

const BAR: i32 = 18;
const GAP: i32 = 10;

/// Horizontal bars from zero, each with its name before it and its value after it.
#[derive(Clone, Debug)]
pub struct Bars {
    title: String,
    caption: String,
    unit: Unit,
    series: Vec<String>,
    rows: Vec<(String, Vec<f64>)>,
    /// Each bar is named after a status, and has its colour.
    is_by_status: bool,
}

impl Bars {
    /// With no bar yet.
    pub fn new(title: impl Into<String>, unit: Unit) -> Self {
        let (caption, series, rows) = Default::default();
        Self { title: title.into(), caption, unit, series, rows, is_by_status: false }
    }

    pub(crate) fn colour_by_status(&mut self) {
        self.is_by_status = true;
    }

    /// Sets the small print beneath them.
    pub fn caption(&mut self, text: impl Into<String>) {
        self.caption = text.into();
    }

    /// Names the values of each [`group`](Self::group) in a legend.
    pub fn series<T: Into<String>>(&mut self, names: impl IntoIterator<Item = T>) {
        self.series = names.into_iter().map(Into::into).collect();
    }

    /// Adds a bar.
    pub fn bar(&mut self, name: impl Into<String>, value: f64) {
        self.group(name, [value]);
    }

    /// Adds bars that share a name, one for each series.
    pub fn group(&mut self, name: impl Into<String>, values: impl IntoIterator<Item = f64>) {
        self.rows.push((name.into(), values.into_iter().collect()));
    }

    /// None if there is no bar.
    pub fn finish(self) -> Option<Chart> {
        let heights = self.rows.iter().flat_map(|(_, bars)| bars.iter().map(|_| BAR).chain([GAP]));
        let height = heights.reduce(i32::saturating_add)? + GAP;
        let svg = canvas::svg(HALF, height, |area| self.draw(area));
        let key = |(nth, name)| Key { symbol: '■', colour: canvas::colour(nth), name };
        let legend = self.series.into_iter().enumerate().map(key).collect();
        Some(Chart { title: self.title, caption: self.caption, legend, is_wide: false, svg })
    }

    fn draw(&self, area: &Area<'_>) -> Drawn {
        let values = || self.rows.iter().flat_map(|(_, values)| values).copied();
        let most = values().fold(f64::MIN_POSITIVE, f64::max);
        let names = self.rows.iter().map(|(name, _)| width_of(name)).max().unwrap_or(0);
        let figures = values().map(|value| width_of(&self.unit.show(value))).max().unwrap_or(0);
        let (left, right) = (names.min(HALF * 2 / 5) + GAP, HALF - figures.min(HALF / 3) - GAP);
        let mut top = GAP;
        for (name, values) in &self.rows {
            write(area, &fitted(name, left - GAP), (left - GAP, top + BAR / 2), HPos::Right, DIM)?;
            for (nth, value) in values.iter().enumerate() {
                // However small, a value above zero shows.
                let end = between(left, right, value / most).max(left + i32::from(*value > 0.0));
                let corners = [(left, top + 1), (end, top + BAR - 1)];
                let colour = if self.is_by_status {
                    crate::status::colour(name)
                } else {
                    canvas::colour(nth)
                };
                area.draw(&Rectangle::new(corners, colour.filled()))?;
                write(area, &self.unit.show(*value), (end + 6, top + BAR / 2), HPos::Left, INK)?;
                top += BAR;
            }
            top += GAP;
        }
        Ok(())
    }
}
