//! What a figure shows, apart from how it is drawn.

/// The most points drawn of one line; more than a figure has pixels for.
const MAX_POINTS: usize = 1200;

/// An axis.
#[derive(Clone, Debug)]
pub struct Axis {
    /// What it measures.
    pub label: String,
    pub(crate) spacing: Spacing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spacing {
    Linear,
    Log,
    Time,
}

impl Axis {
    /// A linear axis.
    pub fn linear(label: impl Into<String>) -> Self {
        Self { label: label.into(), spacing: Spacing::Linear }
    }

    /// A logarithmic axis. Points that are not positive are left out.
    pub fn log(label: impl Into<String>) -> Self {
        Self { label: label.into(), spacing: Spacing::Log }
    }

    /// A horizontal axis of days since 1970, with ticks on the calendar in UTC.
    pub fn time(label: impl Into<String>) -> Self {
        Self { label: label.into(), spacing: Spacing::Time }
    }

    /// Logarithmic if the values are positive and span more than a factor of 30.
    pub fn fitting(label: impl Into<String>, values: impl Iterator<Item = f64>) -> Self {
        let (low, high) =
            values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        if low > 0.0 && high > 30.0 * low { Self::log(label) } else { Self::linear(label) }
    }
}

/// How a series is marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stroke {
    /// A measured line.
    Solid,
    /// A measured line with a marker at each point.
    Marked,
    /// A hairline, for long and jagged series.
    Thin,
    /// A bound.
    Dashed,
    /// A reference.
    Dotted,
    /// Points alone.
    Scatter,
    /// Large red points, for what needs attention.
    Flagged,
    /// The intervals alone, as a shaded area.
    Band,
}

/// One line or cloud of points.
#[derive(Clone, Debug)]
pub struct Series {
    /// Its name in the legend.
    pub label: String,
    /// Its points.
    pub points: Vec<(f64, f64)>,
    /// The interval around each point; empty if there is none.
    pub intervals: Vec<[f64; 2]>,
    pub(crate) stroke: Stroke,
    /// Its place in the palette; `None` for grey.
    pub(crate) colour: Option<usize>,
    pub(crate) on_right: bool,
}

impl Series {
    /// Series of one figure that have the same `colour` share one. On a page, a label keeps its colour in every figure.
    pub fn new(
        label: impl Into<String>,
        stroke: Stroke,
        colour: usize,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        Self {
            label: label.into(),
            points: points.into_iter().collect(),
            intervals: Vec::new(),
            stroke,
            colour: Some(colour),
            on_right: false,
        }
    }

    /// A grey reference line.
    pub fn reference(
        label: impl Into<String>,
        stroke: Stroke,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        Self { colour: None, ..Self::new(label, stroke, 0, points) }
    }

    /// A line through measurements, each with its interval.
    pub fn measured(
        label: impl Into<String>,
        colour: usize,
        points: impl IntoIterator<Item = (f64, f64, [f64; 2])>,
    ) -> Self {
        let (points, intervals): (Vec<_>, _) =
            points.into_iter().map(|(x, y, interval)| ((x, y), interval)).unzip();
        Self { intervals, ..Self::new(label, Stroke::Marked, colour, points) }
    }

    /// The same with no markers, for an interval that holds all along the line.
    pub fn banded(
        label: impl Into<String>,
        colour: usize,
        points: impl IntoIterator<Item = (f64, f64, [f64; 2])>,
    ) -> Self {
        Self { stroke: Stroke::Solid, ..Self::measured(label, colour, points) }
    }

    /// Intervals with no line through them. An infinite end reaches the edge of the figure.
    pub fn band(
        label: impl Into<String>,
        colour: usize,
        intervals: impl IntoIterator<Item = (f64, [f64; 2])>,
    ) -> Self {
        let points = intervals.into_iter().map(|(x, interval)| (x, f64::NAN, interval));
        Self { stroke: Stroke::Band, ..Self::measured(label, colour, points) }
    }

    /// A value for each round from `first` on. Of a long one, each stretch keeps its lowest and highest
    /// point, so that no spike is lost.
    pub fn over_rounds(
        label: impl Into<String>,
        stroke: Stroke,
        colour: usize,
        first: u64,
        values: impl Iterator<Item = f64>,
    ) -> Self {
        Self::new(label, stroke, colour, (first..).zip(values).map(|(round, value)| (round as f64, value)))
            .thinned()
    }

    fn thinned(mut self) -> Self {
        if self.points.len() > MAX_POINTS {
            let extremes = |stretch: &[(f64, f64)]| {
                let by_value = |a: &&(f64, f64), b: &&(f64, f64)| a.1.total_cmp(&b.1);
                let [low, high] = [stretch.iter().min_by(by_value), stretch.iter().max_by(by_value)]
                    .map(|point| *point.unwrap_or(&stretch[0]));
                if low.0 < high.0 { [low, high] } else { [high, low] }
            };
            let stretches = self.points.chunks(2 * self.points.len() / MAX_POINTS + 1);
            self.points = stretches.flat_map(extremes).chain(self.points.last().copied()).collect();
        }
        self
    }
}

/// A plot with two axes and a legend.
#[derive(Clone, Debug)]
pub struct Figure {
    /// Its title.
    pub title: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// What it shows.
    pub series: Vec<Series>,
    pub(crate) right: Option<Axis>,
}

impl Figure {
    /// A figure.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis, series: impl IntoIterator<Item = Series>) -> Self {
        Self { title: title.into(), x, y, series: series.into_iter().collect(), right: None }
    }

    /// Adds series that have a vertical axis of their own, on the right.
    #[must_use]
    pub fn with_right_axis(mut self, axis: Axis, series: impl IntoIterator<Item = Series>) -> Self {
        self.series.extend(series.into_iter().map(|series| Series { on_right: true, ..series }));
        self.right = Some(axis);
        self
    }

    /// Turns an axis of rounds into one of dates. `day` gives a round's time in days since 1970. The rounds stay if
    /// one of them has no time, or if time does not go forward along a line.
    #[must_use]
    pub fn dated(mut self, day: impl Fn(u64) -> Option<f64>) -> Self {
        let days = |series: &Series| series.points.iter().map(|point| day(point.0 as u64)).collect();
        let days: Option<Vec<Vec<f64>>> = self.series.iter().map(days).collect();
        let goes_forward = |days: &Vec<Vec<f64>>| {
            // An hour comes twice when the clocks are put back.
            days.iter().all(|days| days.is_sorted_by(|earlier, later| earlier - later < 0.05))
                && days.iter().any(|days| days.first() < days.last())
        };
        let Some(days) = days.filter(goes_forward) else { return self };
        let points = self.series.iter_mut().flat_map(|series| &mut series.points);
        for (point, day) in points.zip(days.concat()) {
            point.0 = day;
        }
        Self { x: Axis::time("date"), ..self }
    }
}
