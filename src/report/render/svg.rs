//! Charts as inline SVG. Widths are in percent, so that a chart fits any screen while its text keeps its size.
//! Colours are classes of the page's style sheet.

use std::fmt::Write;

use super::escape;
use crate::stages::account::known_sum;

const TOP: f64 = 18.0;
const LABEL_ROOM: f64 = 24.0;
/// The class of a series that is drawn hatched, so that colour is not its only cue.
pub const HATCHED: &str = "hatched";

#[derive(Clone, Copy)]
pub enum Shape {
    Bars,
    Line,
}

pub struct Series {
    pub name: &'static str,
    /// In the style sheet.
    pub class: &'static str,
    /// One for each label.
    pub values: Vec<Option<f64>>,
}

impl Series {
    pub fn new(name: &'static str, class: &'static str, values: Vec<Option<f64>>) -> Self {
        Self {
            name,
            class,
            values,
        }
    }

    pub fn times(&self, factor: f64) -> Self {
        let scaled = |value: &Option<f64>| value.map(|value| value * factor);
        Self {
            values: self.values.iter().map(scaled).collect(),
            ..*self
        }
    }
}

/// A vertical axis from zero, with a round step.
struct Axis {
    step: f64,
    ticks: f64,
    /// Where zero is.
    base: f64,
}

impl Axis {
    fn up_to(largest: f64, base: f64) -> Self {
        let step = step(largest);
        Self {
            step,
            ticks: (largest / step - 1e-9).ceil(),
            base,
        }
    }

    fn top(&self) -> f64 {
        self.ticks * self.step
    }

    fn y(&self, value: f64) -> f64 {
        self.base - (self.base - TOP) * value / self.top()
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        (0..=self.ticks as usize).map(|tick| tick as f64 * self.step)
    }
}

pub struct Plot<'a> {
    pub id: usize,
    pub description: &'a str,
    pub labels: &'a [String],
    /// From the bottom up.
    pub series: Vec<Series>,
    pub shape: Shape,
    pub tick: &'a dyn Fn(f64) -> String,
    pub total: &'a dyn Fn(f64) -> String,
}

fn open(description: &str, height: f64) -> String {
    format!(
        r#"<svg width="100%" height="{height}" role="img" aria-label="{}">"#,
        escape(description)
    )
}

/// A round step that divides the axis into at most five.
fn step(largest: f64) -> f64 {
    let power = 10_f64.powf((largest / 5.0).log10().floor());
    [1.0, 2.0, 2.5, 5.0]
        .into_iter()
        .map(|factor| factor * power)
        .find(|step| step * 5.0 >= largest)
        .unwrap_or(10.0 * power)
}

/// On a narrow screen the labels of class `minor` are hidden.
fn label_row(svg: &mut String, labels: &[String], y: f64) {
    let every = labels.len().div_ceil(16);
    let width = 100.0 / labels.len() as f64;
    let major = every
        * labels
            .len()
            .div_ceil(every)
            .div_ceil(if labels.iter().all(|label| label.len() <= 3) {
                8
            } else {
                4
            });
    for (index, label) in labels
        .iter()
        .enumerate()
        .filter(|(index, _)| index % every == 0)
    {
        let class = if index % major == 0 { "" } else { " minor" };
        let _ = write!(
            svg,
            r#"<text class="mid{class}" x="{:.2}%" y="{y}">{}</text>"#,
            (index as f64 + 0.5) * width,
            escape(label)
        );
    }
}

impl Plot<'_> {
    pub fn draw(&self) -> String {
        let height = match self.shape {
            Shape::Bars => 200.0,
            Shape::Line => 140.0,
        };
        let totals = self.totals();
        let largest = totals.iter().flatten().copied().fold(0.0, f64::max);
        let axis = Axis::up_to(
            if largest > 0.0 { largest } else { 1.0 },
            height - LABEL_ROOM,
        );
        let mut svg = open(self.description, height);
        let _ = write!(
            svg,
            r#"<defs><pattern id="h{}" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect class="wash" width="6" height="6"/><rect class="s1" width="2" height="6"/></pattern></defs>"#,
            self.id
        );
        for value in axis.values() {
            grid_line(&mut svg, value, axis.y(value), &(self.tick)(value));
        }
        for at in 0..totals.len() {
            match self.shape {
                Shape::Bars => self.draw_bar(&mut svg, &axis, &totals, at),
                Shape::Line => self.draw_point(&mut svg, &axis, &totals, at),
            }
        }
        label_row(&mut svg, self.labels, height - 6.0);
        svg + "</svg>"
    }

    fn totals(&self) -> Vec<Option<f64>> {
        let total = |at: usize| {
            known_sum(
                self.series
                    .iter()
                    .map(|series| Some(series.values[at]?.max(0.0))),
            )
        };
        (0..self.labels.len()).map(total).collect()
    }

    /// In percent, like [`Self::middle`].
    fn column_width(&self) -> f64 {
        100.0 / self.labels.len().max(1) as f64
    }

    fn middle(&self, at: usize) -> f64 {
        (at as f64 + 0.5) * self.column_width()
    }

    fn tooltip(&self, at: usize, total: f64) -> String {
        format!(
            "<title>{}: {}</title>",
            escape(&self.labels[at]),
            (self.total)(total)
        )
    }

    fn draw_point(&self, svg: &mut String, axis: &Axis, totals: &[Option<f64>], at: usize) {
        let Some(total) = totals[at] else {
            return;
        };
        let middle = self.middle(at);
        if let Some(before) = at.checked_sub(1).and_then(|before| totals[before]) {
            let _ = write!(
                svg,
                r#"<line class="trend" x1="{:.2}%" y1="{:.1}" x2="{middle:.2}%" y2="{:.1}"/>"#,
                middle - self.column_width(),
                axis.y(before),
                axis.y(total)
            );
        }
        let _ = write!(
            svg,
            r#"<circle class="s2" cx="{middle:.2}%" cy="{:.1}" r="3">{}</circle>"#,
            axis.y(total),
            self.tooltip(at, total)
        );
    }

    fn draw_bar(&self, svg: &mut String, axis: &Axis, totals: &[Option<f64>], at: usize) {
        let Some(total) = totals[at] else {
            return;
        };
        let middle = self.middle(at);
        let width = (self.column_width() * 0.72).min(12.0);
        let mut below = 0.0;
        let _ = write!(svg, "<g>{}", self.tooltip(at, total));
        for series in &self.series {
            let Some(value) = series.values[at].filter(|&value| value > 0.0) else {
                continue;
            };
            let paint = match series.class {
                HATCHED => format!(r#"class="bar" fill="url(#h{})""#, self.id),
                class => format!(r#"class="bar {class}""#),
            };
            let top = axis.y(below + value);
            let _ = write!(
                svg,
                r#"<rect {paint} x="{:.2}%" width="{width:.2}%" y="{top:.1}" height="{:.1}"/>"#,
                middle - width / 2.0,
                axis.y(below) - top
            );
            below += value;
        }
        svg.push_str("</g>");
        if self.shows_value(totals, at) {
            let _ = write!(
                svg,
                r#"<text class="mid value minor" x="{middle:.2}%" y="{:.1}">{}</text>"#,
                axis.y(total) - 5.0,
                (self.total)(total)
            );
        }
    }

    /// Values stand above the bars only where they differ, and have room: of many bars, every second from the last.
    fn shows_value(&self, totals: &[Option<f64>], at: usize) -> bool {
        let total = totals[at].unwrap_or(0.0);
        let differs =
            |other: &Option<f64>| other.is_none_or(|other| (other - total).abs() > 1e-3 * total);
        let bars_after = totals.len() - 1 - at;
        match totals.len() {
            1 => true,
            2..=8 => totals.iter().any(differs),
            9..=13 => {
                let is_alone = totals.iter().flatten().count() == 1;
                totals.iter().any(differs) && (bars_after.is_multiple_of(2) || is_alone)
            }
            _ => false,
        }
    }
}

/// What was measured, against what a model gave for it. Both axes have one scale.
pub struct Scatter<'a> {
    pub description: &'a str,
    pub points: &'a [Point],
    pub tick: &'a dyn Fn(f64) -> String,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub modelled: f64,
    pub measured: f64,
    pub class: &'static str,
}

impl Scatter<'_> {
    pub fn draw(&self) -> String {
        const HEIGHT: f64 = 280.0;
        let values = self
            .points
            .iter()
            .map(|point| point.modelled.max(point.measured));
        let largest = values.fold(1e-9, f64::max);
        let base = HEIGHT - LABEL_ROOM - 14.0;
        let axis = Axis::up_to(largest, base);
        let x = |value: f64| 100.0 * value / axis.top();
        let y = |value: f64| axis.y(value);

        let mut svg = open(self.description, HEIGHT);
        for value in axis.values() {
            let label = (self.tick)(value);
            grid_line(&mut svg, value, y(value), &label);
            let class = if x(value) > 99.0 { "end" } else { "mid" };
            let _ = write!(
                svg,
                r#"<text class="{class}" x="{:.2}%" y="{}">{label}</text>"#,
                x(value),
                base + 16.0
            );
        }
        let _ = write!(
            svg,
            r#"<text x="0" y="10">Reading</text><text class="mid" x="50%" y="{}">Model</text>"#,
            HEIGHT - 4.0
        );
        let _ = write!(
            svg,
            r#"<line class="equal" x1="0" y1="{base}" x2="100%" y2="{TOP}"/>"#
        );
        for point in self.points {
            let _ = write!(
                svg,
                r#"<circle class="point {}" cx="{:.1}%" cy="{:.0}" r="2.5"/>"#,
                point.class,
                x(point.modelled),
                y(point.measured)
            );
        }
        svg + "</svg>"
    }
}

fn grid_line(svg: &mut String, value: f64, y: f64, label: &str) {
    let y = y.round() + 0.5;
    let class = if value == 0.0 { "axis" } else { "grid" };
    let _ = write!(
        svg,
        r#"<line class="{class}" x1="0" x2="100%" y1="{y}" y2="{y}"/><text class="end" x="-8" y="{}">{label}</text>"#,
        y + 4.0,
    );
}

/// A cell of a heat map.
#[derive(Clone, Copy)]
pub enum Heat {
    /// From 0 to 1.
    Full(f64),
    Down,
    Unknown,
}

pub struct HeatRow {
    pub name: String,
    pub cells: Vec<Heat>,
}

pub fn heat_map(description: &str, columns: &[String], rows: &[HeatRow]) -> String {
    const ROW: f64 = 17.0;
    let mut svg = open(description, LABEL_ROOM + ROW * rows.len() as f64);
    let width = 100.0 / columns.len().max(1) as f64;
    label_row(&mut svg, columns, 14.0);
    for (index, HeatRow { name, cells }) in rows.iter().enumerate() {
        let y = LABEL_ROOM + ROW * index as f64;
        let _ = write!(
            svg,
            r#"<text class="end" x="-8" y="{}">{}</text>"#,
            y + 12.0,
            escape(&crate::text::shorten(name, 15))
        );
        for (at, &heat) in cells.iter().enumerate() {
            let (class, text) = match heat {
                Heat::Down => ("down".into(), "down".into()),
                Heat::Unknown => ("qn".into(), "n/a".into()),
                Heat::Full(share) => (
                    format!("q{}", (share.clamp(0.0, 1.0) * 4.999) as u8),
                    format!("{:.0}", share * 100.0),
                ),
            };
            let x = at as f64 * width;
            let middle = (at as f64 + 0.5) * width;
            let _ = write!(
                svg,
                r#"<g class="{class}"><rect x="{x:.2}%" y="{y}" width="{width:.2}%" height="{ROW}"/><text x="{middle:.2}%" y="{}">{text}</text></g>"#,
                y + 12.0
            );
        }
    }
    svg + "</svg>"
}
