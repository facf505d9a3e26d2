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

const MARKERS: [MarkerShape; 4] =
    [MarkerShape::Circle, MarkerShape::Square, MarkerShape::Triangle, MarkerShape::Diamond];

/// Where a figure is shown.
#[derive(Clone, Copy, PartialEq)]
enum Medium {
    Svg,
    Png,
    /// The page has the title, the legend and the axes' labels as text, which wraps on a narrow screen.
    Page,
}

/// The size on a page, at which the ticks can still be read on a phone.
const PAGE_SIZE: [f64; 2] = [560.0, 270.0];

/// Users' text, short enough for a label and free of what the library or XML would interpret.
fn literal(text: &str, most: usize) -> String {
    let shown = text.chars().take(most).map(|character| if character.is_control() { ' ' } else { character });
    let ellipsis = (text.chars().count() > most).then_some('…');
    shown.chain(ellipsis).collect::<String>().replace('$', "\\$")
}

fn band(series: &Series, x: &Scale, y: &Scale) -> Option<BandPlot> {
    let spans = series.points.iter().zip(&series.intervals);
    let (along, (lows, highs)): (Vec<f64>, (Vec<f64>, Vec<f64>)) = spans
        .filter_map(|(point, [low, high])| x.place(point.0).zip(y.place_end(*low).zip(y.place_end(*high))))
        .unzip();
    (along.len() > 1).then(|| BandPlot::new(along, lows, highs).with_color(series.ink()).with_opacity(0.22))
}

fn plots(series: &Series, x: &Scale, y: &Scale, medium: Medium) -> Vec<Plot> {
    let points: Vec<(f64, f64)> =
        series.points.iter().filter_map(|point| x.place(point.0).zip(y.place(point.1))).collect();
    // The library's rasteriser does not scale patterns, and gives each dash round ends.
    let [dashed, dotted] = if medium == Medium::Png { ["8 9", "0.5 7.5"] } else { ["4.5 3", "1.6 2.6"] };
    // A page enlarges the markers with the figure, but not the lines.
    let size = if medium == Medium::Page { 0.75 } else { 1.0 };
    let label = (medium != Medium::Page).then(|| literal(&series.label, 36));
    let mut dots = ScatterPlot::new().with_data(points.clone()).with_color(series.ink());
    let mut line = LinePlot::new().with_data(points.clone()).with_color(series.ink()).with_stroke_width(1.8);
    match series.stroke {
        Stroke::Scatter | Stroke::Flagged => dots.legend_label = label,
        _ => line.legend_label = label,
    }
    let mut plots: Vec<Plot> = band(series, x, y).into_iter().map(Plot::Band).collect();
    let line = match series.stroke {
        // The library lists no band in a legend, so a line of no length stands for it.
        Stroke::Band => line.with_data([(x.range.0, y.range.0)]),
        _ if points.is_empty() => return plots,
        // Small, faint dots show a cloud's density, but a few of them would be lost.
        Stroke::Scatter if points.len() < 50 => return vec![Plot::Scatter(dots.with_size(4.0 * size))],
        Stroke::Scatter => return vec![Plot::Scatter(dots.with_size(2.0 * size).with_marker_opacity(0.45))],
        Stroke::Flagged => {
            return vec![Plot::Scatter(dots.with_size(6.0 * size).with_marker(MarkerShape::Diamond))];
        }
        Stroke::Solid | Stroke::Marked => line,
        Stroke::Thin => line.with_stroke_width(1.2),
        Stroke::Dashed => line.with_line_style(LineStyle::Custom(dashed.to_owned())),
        Stroke::Dotted => line.with_line_style(LineStyle::Custom(dotted.to_owned())),
    };
    plots.push(Plot::Line(line));
    if series.stroke == Stroke::Marked || points.len() == 1 {
        let marker = MARKERS[series.colour.unwrap_or(0) % MARKERS.len()];
        plots.push(Plot::Scatter(dots.with_size(3.2 * size).with_marker(marker)));
    }
    plots
}

impl Figure {
    /// The scale of the left or the right axis, and the series that are drawn against it.
    fn side(&self, axis: &Axis, on_right: bool, x: &Scale, medium: Medium) -> (Scale, Vec<Plot>) {
        let series = || self.series.iter().filter(|series| series.on_right == on_right);
        let values = series().flat_map(|series| &series.points).map(|point| point.1);
        let ends = series().flat_map(|series| series.intervals.iter().flatten().copied());
        let y = Scale::new(axis, values.chain(ends));
        let plots = series().flat_map(|series| plots(series, x, &y, medium)).collect();
        (y, plots)
    }

    fn scene(&self, medium: Medium) -> Scene {
        let points = self.series.iter().flat_map(|series| &series.points);
        let x = Scale::new(&self.x, points.map(|point| point.0));
        let (y, plots) = self.side(&self.y, false, &x, medium);
        let mut layout =
            if plots.is_empty() { Layout::new(x.range, y.range) } else { Layout::auto_from_plots(&plots) };
        layout.log_x = x.is_log();
        layout.log_y = y.is_log();
        layout.x_datetime = x.calendar();
        let layout = layout
            .with_x_axis_min(x.range.0)
            .with_x_axis_max(x.range.1)
            .with_y_axis_min(y.range.0)
            .with_y_axis_max(y.range.1)
            .with_x_tick_format(x.format())
            .with_y_tick_format(y.format());
        let layout = if medium == Medium::Page {
            let layout = layout.with_width(PAGE_SIZE[0]).with_height(PAGE_SIZE[1]).with_tick_size(15);
            let right = if self.right.is_some() { 76.0 } else { 36.0 };
            layout.with_ticks(5).with_force_margins(76.0, right).with_force_margins_y(8.0, 28.0)
        } else {
            layout
                .with_width(900.0)
                .with_height(440.0)
                .with_title(literal(&self.title, 70))
                .with_title_size(16)
                .with_x_label(literal(&self.x.label, 70))
                .with_y_label(literal(&self.y.label, 50))
                .with_legend_position(LegendPosition::OutsideRightTop)
                .with_legend_box(false)
        };
        let Some(axis) = &self.right else { return render_multiple(plots, layout) };
        let (right, right_plots) = self.side(axis, true, &x, medium);
        let mut layout = layout
            .with_y2_auto(&right_plots)
            .with_y2_axis_min(right.range.0)
            .with_y2_axis_max(right.range.1)
            .with_y2_tick_format(right.format());
        layout.y2_label = (medium != Medium::Page).then(|| literal(&axis.label, 50));
        layout.log_y2 = right.is_log();
        render_twin_y(plots, right_plots, layout)
    }

    /// The library numbers clip paths by the order of calls, which would make equal figures differ.
    fn svg_with(&self, medium: Medium, clip: &str) -> String {
        let svg = SvgBackend.render_scene(&self.scene(medium));
        let mut parts = svg.split("kuva-clip-");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |svg, part| {
            svg + clip + part.trim_start_matches(|character: char| character.is_ascii_digit())
        })
    }

    /// The figure as an SVG document.
    pub fn svg(&self) -> String {
        self.svg_with(Medium::Svg, "clip")
    }

    /// The plot alone, as an element with ids of its own and a size that follows the window.
    pub(crate) fn inline(&self, section: &usize, block: &usize) -> String {
        let [width, height] = PAGE_SIZE;
        let svg = self.svg_with(Medium::Page, &format!("clip-{section}-{block}"));
        svg.replacen("<svg ", &format!("<svg role=\"img\" viewBox=\"0 0 {width} {height}\" "), 1)
    }

    /// The figure as a PNG image at twice the size, or the library's complaint.
    pub fn png(&self) -> Result<Vec<u8>, String> {
        PngBackend::new().with_scale(2.0).render_scene(&self.scene(Medium::Png))
    }
}
