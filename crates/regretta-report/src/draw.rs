//! Figures to SVG and PNG. Only this file and `scale` name the plot library.

use kuva::backend::png::PngBackend;
use kuva::backend::svg::SvgBackend;
use kuva::plot::legend::LegendPosition;
use kuva::plot::scatter::MarkerShape;
use kuva::plot::{BandPlot, LinePlot, LineStyle, ScatterPlot};
use kuva::render::layout::Layout;
use kuva::render::plots::Plot;
use kuva::render::render::{Scene, render_multiple, render_twin_y};

use crate::scale::Scale;
use crate::{Axis, Figure, Series, Stroke};

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const PALETTE: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const ALARM: &str = "#d7191c";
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

fn plots(series: &Series, x: &Scale, y: &Scale, [dashed, dotted]: Dashes) -> Vec<Plot> {
    let colour = series.colour.map_or("#6b6b6b", |colour| PALETTE[colour % PALETTE.len()]);
    let points: Vec<(f64, f64)> =
        series.points.iter().filter_map(|point| x.place(point.0).zip(y.place(point.1))).collect();
    if points.is_empty() {
        return Vec::new();
    }
    let label = literal(&series.label, 36);
    let mut plots = Vec::new();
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
        Stroke::Flagged => {
            let marks = dots.with_color(ALARM).with_size(8.0).with_marker(MarkerShape::Diamond);
            return vec![Plot::Scatter(marks.with_legend(&label))];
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
    /// The scale of the left or the right axis, and the series that are drawn against it.
    fn side(&self, axis: &Axis, on_right: bool, x: &Scale, dashes: Dashes) -> (Scale, Vec<Plot>) {
        let series = || self.series.iter().filter(|series| series.on_right == on_right);
        let values = series().flat_map(|series| &series.points).map(|point| point.1);
        let ends = series().flat_map(|series| series.intervals.iter().flatten().copied());
        let y = Scale::new(axis, values.chain(ends));
        let plots = series().flat_map(|series| plots(series, x, &y, dashes)).collect();
        (y, plots)
    }

    fn scene(&self, dashes: Dashes) -> Scene {
        let points = self.series.iter().flat_map(|series| &series.points);
        let x = Scale::new(&self.x, points.map(|point| point.0));
        let (y, plots) = self.side(&self.y, false, &x, dashes);
        let mut layout =
            if plots.is_empty() { Layout::new(x.range, y.range) } else { Layout::auto_from_plots(&plots) };
        layout.log_x = x.is_log();
        layout.log_y = y.is_log();
        layout.x_datetime = x.calendar();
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
        let Some(axis) = &self.right else { return render_multiple(plots, layout) };
        let (right, right_plots) = self.side(axis, true, &x, dashes);
        let mut layout = layout
            .with_y2_auto(&right_plots)
            .with_y2_label(literal(&axis.label, 50))
            .with_y2_axis_min(right.range.0)
            .with_y2_axis_max(right.range.1)
            .with_y2_tick_format(right.format());
        layout.log_y2 = right.is_log();
        render_twin_y(plots, right_plots, layout)
    }

    /// The figure as an SVG document.
    pub fn svg(&self) -> String {
        let svg = SvgBackend.render_scene(&self.scene(VECTOR_DASHES));
        // The library numbers clip paths by the order of calls, which would make equal figures differ.
        let mut parts = svg.split("kuva-clip-");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |svg, part| {
            svg + "clip" + part.trim_start_matches(|character: char| character.is_ascii_digit())
        })
    }

    /// The figure as a PNG image at twice the size, or the library's complaint.
    pub fn png(&self) -> Result<Vec<u8>, String> {
        PngBackend::new().with_scale(2.0).render_scene(&self.scene(RASTER_DASHES))
    }
}
