//! Lines and points between two axes.

use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::Scale;
use super::canvas::{self, Area, DIM, Drawn, HALF, INK, RULE, font, width_of, write};
use super::{Axis, Chart, Key};

const HEIGHT: i32 = 270;
/// A line of more points than this has no dots on it.
const DOTTED_POINTS: usize = 30;
const LINE_HEIGHT: i32 = 14;

type Point = (f64, f64);

/// Lines and points between two axes. Points that an axis cannot show are left out.
#[derive(Clone, Debug)]
pub struct Plot {
    title: String,
    caption: String,
    x: Axis,
    y: Axis,
    series: Vec<Series>,
    labels: Vec<Label>,
    levels: Vec<(String, f64)>,
    moments: Vec<(String, f64)>,
    /// Each series is named after a status, and has its colour.
    is_by_status: bool,
}

#[derive(Clone, Debug)]
struct Series {
    name: String,
    points: Vec<Point>,
    is_joined: bool,
}

#[derive(Clone, Debug)]
struct Label {
    text: String,
    at: Point,
    is_ringed: bool,
}

impl Plot {
    /// With nothing drawn yet.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        let (title, caption) = (title.into(), String::new());
        let (series, labels, levels, moments) = Default::default();
        Self { title, caption, x, y, series, labels, levels, moments, is_by_status: false }
    }

    pub(crate) fn colour_by_status(&mut self) {
        self.is_by_status = true;
    }

    /// Returns the colour of a series, and whether it is dashed since an earlier one has that too.
    fn stroke(&self, nth: usize) -> (RGBColor, bool) {
        if !self.is_by_status {
            return (canvas::colour(nth), false);
        }
        let colour = |series: &Series| crate::status::colour(&series.name);
        let own = colour(&self.series[nth]);
        (own, self.series[..nth].iter().any(|earlier| colour(earlier) == own))
    }

    /// Sets the small print beneath it.
    pub fn caption(&mut self, text: impl Into<String>) {
        self.caption = text.into();
    }

    /// Adds points that are joined in their order. An empty `name` stays out of the legend.
    pub fn line(&mut self, name: &str, points: impl IntoIterator<Item = Point>) {
        self.add(name, points, true);
    }

    /// Adds points that stand alone.
    pub fn dots(&mut self, name: &str, points: impl IntoIterator<Item = Point>) {
        self.add(name, points, false);
    }

    /// Names a point, if there is room beside it.
    pub fn label(&mut self, text: impl Into<String>, at: Point) {
        let label = Label { text: text.into(), at, is_ringed: false };
        self.labels.extend(self.can_show(at).then_some(label));
    }

    /// Rings and names a point, such as the one that was picked.
    pub fn ring(&mut self, text: impl Into<String>, at: Point) {
        let label = Label { text: text.into(), at, is_ringed: true };
        self.labels.splice(..0, self.can_show(at).then_some(label));
    }

    /// Draws a dashed line across at `y`, such as a limit.
    pub fn level(&mut self, text: impl Into<String>, y: f64) {
        self.levels.extend(self.y.can_show(y).then(|| (text.into(), y)));
    }

    /// Draws a dashed line upwards at `x`.
    pub fn moment(&mut self, text: impl Into<String>, x: f64) {
        self.moments.extend(self.x.can_show(x).then(|| (text.into(), x)));
    }

    /// None if there is no point to show.
    pub fn finish(self) -> Option<Chart> {
        let points = self.series.iter().flat_map(|series| &series.points);
        let labelled = self.labels.iter().map(|label| &label.at);
        let (mut xs, mut ys): (Vec<_>, Vec<_>) = points.chain(labelled).copied().unzip();
        if xs.is_empty() {
            return None;
        }
        xs.extend(self.moments.iter().map(|(_, x)| x));
        ys.extend(self.levels.iter().map(|(_, y)| y));
        let (x, y) = (self.x.fit(&xs, HALF - 100), self.y.fit(&ys, HEIGHT * 2));
        let svg = canvas::svg(HALF, HEIGHT, |area| self.draw(area, &x, &y));
        let key = |(nth, series): (usize, &Series)| {
            let (colour, is_dashed) = self.stroke(nth);
            let line = if is_dashed { '┅' } else { '━' };
            let symbol = if series.is_joined { line } else { '●' };
            let is_shown = !series.name.is_empty() && !series.points.is_empty();
            is_shown.then_some(Key { symbol, colour, name: series.name.clone() })
        };
        let legend = self.series.iter().enumerate().filter_map(key).collect();
        Some(Chart { title: self.title, caption: self.caption, legend, is_wide: false, svg })
    }

    fn can_show(&self, (x, y): Point) -> bool {
        self.x.can_show(x) && self.y.can_show(y)
    }

    fn add(&mut self, name: &str, points: impl IntoIterator<Item = Point>, is_joined: bool) {
        let points = points.into_iter().filter(|point| self.can_show(*point)).collect();
        self.series.push(Series { name: name.to_owned(), points, is_joined });
    }

    fn draw(&self, area: &Area<'_>, x: &Scale, y: &Scale) -> Drawn {
        let mut chart = ChartBuilder::on(area)
            .margin_top(16)
            .margin_right(26)
            .x_label_area_size(42)
            .y_label_area_size(y.widest_name().min(HALF / 3) + 30)
            .build_cartesian_2d(x.clone(), y.clone())?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .bold_line_style(RULE)
            .axis_style(DIM.mix(0.5))
            .label_style(font(DIM))
            .x_label_formatter(&|tick| x.name_of(*tick))
            .y_label_formatter(&|tick| y.name_of(*tick))
            .x_desc(&self.x.title)
            .y_desc(&self.y.title)
            .draw()?;
        for (nth, Series { points, is_joined, .. }) in self.series.iter().enumerate() {
            let (colour, is_dashed) = self.stroke(nth);
            if is_dashed {
                let stroke = colour.stroke_width(2);
                chart.draw_series(DashedLineSeries::new(points.clone(), 6, 5, stroke))?;
            } else if *is_joined {
                chart.draw_series(LineSeries::new(points.clone(), colour.stroke_width(2)))?;
            }
            if !is_joined || points.len() <= DOTTED_POINTS {
                chart.draw_series(points.iter().map(|at| Circle::new(*at, 3, colour.filled())))?;
            }
        }

        let dashed = |from, to| area.draw(&DashedPathElement::new([from, to], 5, 4, DIM));
        let (left, bottom) = chart.backend_coord(&(x.range().start, y.range().start));
        let (right, top) = chart.backend_coord(&(x.range().end, y.range().end));
        for (text, level) in &self.levels {
            let (_, height) = chart.backend_coord(&(x.range().start, *level));
            dashed((left, height), (right, height))?;
            write(area, text, (left + 6, height - 9), HPos::Left, DIM)?;
        }
        let mut taken = Vec::new();
        for (text, moment) in &self.moments {
            let (across, _) = chart.backend_coord(&(*moment, y.range().start));
            dashed((across, bottom), (across, top))?;
            write_if_free(area, text, (across - width_of(text) / 2, top - 9), &mut taken)?;
        }
        for Label { text, at, is_ringed } in &self.labels {
            let (across, height) = chart.backend_coord(at);
            if *is_ringed {
                area.draw(&Circle::new((across, height), 8, INK.stroke_width(2)))?;
            }
            let start = across + if *is_ringed { 10 } else { 4 };
            write_if_free(area, text, (start, height - 11), &mut taken)?;
        }
        Ok(())
    }
}

/// Writes `text` from `start` on, unless it would run into one of those that are `taken`.
fn write_if_free(
    area: &Area<'_>,
    text: &str,
    (start, height): (i32, i32),
    taken: &mut Vec<(i32, i32, i32)>,
) -> Drawn {
    let text = canvas::fitted(text, HALF / 2);
    let start = start.clamp(0, HALF - width_of(&text));
    let (end, height) = (start + width_of(&text), height.max(LINE_HEIGHT / 2));
    let overlaps = |&(from, to, at): &(i32, i32, i32)| {
        from < end && start < to && (at - height).abs() < LINE_HEIGHT
    };
    if taken.iter().any(overlaps) {
        return Ok(());
    }
    taken.push((start, end, height));
    write(area, &text, (start, height), HPos::Left, INK)
}
