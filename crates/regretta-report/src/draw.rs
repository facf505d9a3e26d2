//! The one file that names the plot library.

use std::sync::Arc;

use kuva::plot::legend::LegendPosition;
use kuva::plot::scatter::MarkerShape;
use kuva::plot::{BandPlot, LinePlot, LineStyle, ScatterPlot};
use kuva::render::layout::{Layout, TickFormat};
use kuva::render::plots::Plot;

use crate::{Axis, Figure, Series, Stroke};

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const PALETTE: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const MARKERS: [MarkerShape; 4] =
    [MarkerShape::Circle, MarkerShape::Square, MarkerShape::Triangle, MarkerShape::Diamond];

/// The patterns of dashed and of dotted lines, short enough to show in the legend.
type Dashes = [&'static str; 2];
const VECTOR_DASHES: Dashes = ["4.5 3", "1.6 2.6"];
/// The library's rasteriser does not scale patterns, and gives each dash round ends.
const RASTER_DASHES: Dashes = ["8 9", "0.5 7.5"];

/// Users' text, short enough for a label and free of what the library or XML would interpret.
fn literal(text: &str, most: usize) -> String {
    let shown = text.chars().take(most).map(|character| if character.is_control() { ' ' } else { character });
    let ellipsis = (text.chars().count() > most).then_some('…');
    shown.chain(ellipsis).collect::<String>().replace('$', "\\$")
}

fn tick(value: f64) -> String {
    let rounded: f64 = format!("{value:.6e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e6).contains(&rounded.abs()) {
        (rounded + 0.0).to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// The library works well only for values of moderate size, so an axis is drawn in a unit of its own.
struct Scale {
    unit: f64,
    range: (f64, f64),
    log: bool,
}

impl Scale {
    fn new(axis: &Axis, values: impl Iterator<Item = f64>) -> Self {
        let shown = values.filter(|&value| value.abs() < 1e200 && (!axis.log || value > 1e-200));
        let (low, high) =
            shown.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low > high { (1.0, 1.0) } else { (low, high) };
        let size = if axis.log { low } else { low.abs().max(high.abs()) };
        let unit = if size < 1e-200 { 1.0 } else { 10.0_f64.powf(size.log10().floor()) };
        let (low, high) = (low / unit, high / unit);
        let range = if axis.log {
            let margin = (high / low).powf(0.03).max(1.05);
            (low / margin, high * margin)
        } else if high - low < 1e-6 {
            (low - 0.5, high + 0.5)
        } else {
            let margin = 0.03 * (high - low);
            (low - margin, high + margin)
        };
        Self { unit, range, log: axis.log }
    }

    fn place(&self, value: f64) -> Option<f64> {
        Some(value / self.unit).filter(|placed| (self.range.0..=self.range.1).contains(placed))
    }

    fn format(&self) -> TickFormat {
        let (unit, log) = (self.unit, self.log);
        TickFormat::Custom(Arc::new(move |value| {
            tick(if !log && value.abs() < 1e-12 { 0.0 } else { value * unit })
        }))
    }
}

fn plots(series: &Series, x: &Scale, y: &Scale, [dashed, dotted]: Dashes) -> Vec<Plot> {
    let colour = series.colour.map_or("#6b6b6b", |colour| PALETTE[colour % PALETTE.len()]);
    let points: Vec<(f64, f64)> =
        series.points.iter().filter_map(|point| x.place(point.0).zip(y.place(point.1))).collect();
    if points.is_empty() {
        return Vec::new();
    }
    let (label, mut plots) = (literal(&series.label, 36), Vec::new());
    let spans = series.points.iter().zip(&series.intervals);
    let (along, (lows, highs)): (Vec<f64>, (Vec<f64>, Vec<f64>)) = spans
        .filter_map(|(point, [low, high])| x.place(point.0).zip(y.place(*low).zip(y.place(*high))))
        .unzip();
    if along.len() > 1 {
        plots.push(Plot::Band(BandPlot::new(along, lows, highs).with_color(colour).with_opacity(0.22)));
    }
    let dots = ScatterPlot::new().with_data(points.clone()).with_color(colour);
    let line = LinePlot::new()
        .with_data(points.clone())
        .with_color(colour)
        .with_stroke_width(1.8)
        .with_legend(&label);
    plots.push(match series.stroke {
        Stroke::Scatter => {
            Plot::Scatter(dots.clone().with_size(2.0).with_marker_opacity(0.35).with_legend(&label))
        }
        Stroke::Solid | Stroke::Marked => Plot::Line(line),
        Stroke::Thin => Plot::Line(line.with_stroke_width(0.9)),
        Stroke::Dashed => Plot::Line(line.with_line_style(LineStyle::Custom(dashed.to_owned()))),
        Stroke::Dotted => Plot::Line(line.with_line_style(LineStyle::Custom(dotted.to_owned()))),
    });
    if series.stroke == Stroke::Marked || points.len() == 1 {
        plots.push(Plot::Scatter(
            dots.with_size(3.2).with_marker(MARKERS[series.colour.unwrap_or(0) % MARKERS.len()]),
        ));
    }
    plots
}

impl Figure {
    fn scene(&self, dashes: Dashes) -> (Vec<Plot>, Layout) {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let ends = self.series.iter().flat_map(|series| series.intervals.iter().flatten().copied());
        let x = Scale::new(&self.x, points().map(|point| point.0));
        let y = Scale::new(&self.y, points().map(|point| point.1).chain(ends));
        let plots: Vec<Plot> = self.series.iter().flat_map(|series| plots(series, &x, &y, dashes)).collect();
        let mut layout =
            if plots.is_empty() { Layout::new(x.range, y.range) } else { Layout::auto_from_plots(&plots) };
        (layout.log_x, layout.log_y) = (x.log, y.log);
        let layout = layout
            .with_width(900.0)
            .with_height(440.0)
            .with_title(literal(&self.title, 70))
            .with_title_size(16)
            .with_x_label(literal(&self.x.label, 70))
            .with_y_label(literal(&self.y.label, 50))
            .with_x_axis_min(x.range.0)
            .with_x_axis_max(x.range.1)
            .with_y_axis_min(y.range.0)
            .with_y_axis_max(y.range.1)
            .with_x_tick_format(x.format())
            .with_y_tick_format(y.format())
            .with_legend_position(LegendPosition::OutsideRightTop)
            .with_legend_box(false);
        (plots, layout)
    }

    /// The figure as an SVG document.
    pub fn svg(&self) -> String {
        let (plots, layout) = self.scene(VECTOR_DASHES);
        let svg = kuva::render_to_svg(plots, layout);
        // The library numbers clip paths by the order of calls, which would make equal figures differ.
        let mut parts = svg.split("kuva-clip-");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |svg, part| {
            svg + "clip" + part.trim_start_matches(|character: char| character.is_ascii_digit())
        })
    }

    /// The figure as a PNG image at twice the size, or the library's complaint.
    pub fn png(&self) -> Result<Vec<u8>, String> {
        let (plots, layout) = self.scene(RASTER_DASHES);
        kuva::render_to_png(plots, layout, 2.0)
    }
}
