//! The range, the unit and the ticks of an axis.

use std::sync::Arc;

use kuva::render::datetime::DateTimeAxis;
use kuva::render::layout::TickFormat;

use crate::Axis;
use crate::figure::Spacing;

const SECONDS_A_DAY: f64 = 86_400.0;
/// About 8000 years. Times further from 1970 than this are left out.
const MAX_DAYS: f64 = 3e6;
/// The room beside the values, as a share of their range.
const MARGIN: f64 = 0.03;

fn tick(value: f64) -> String {
    let rounded: f64 = format!("{value:.6e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e6).contains(&rounded.abs()) {
        (rounded + 0.0).to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// The library works well only for values of moderate size, so an axis is drawn in a unit of its own.
pub(crate) struct Scale {
    unit: f64,
    pub(crate) range: (f64, f64),
    spacing: Spacing,
}

impl Scale {
    pub(crate) fn new(axis: &Axis, values: impl Iterator<Item = f64>) -> Self {
        let spacing = axis.spacing;
        let shown = values.filter(|&value| match spacing {
            Spacing::Linear => value.abs() < 1e200,
            Spacing::Log => value > 1e-200 && value < 1e200,
            Spacing::Time => value.abs() < MAX_DAYS,
        });
        let (low, high) =
            shown.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low > high { (1.0, 1.0) } else { (low, high) };
        let decade = |size: f64| if size < 1e-200 { 1.0 } else { 10.0_f64.powf(size.log10().floor()) };
        let unit = match spacing {
            Spacing::Linear => decade(low.abs().max(high.abs())),
            Spacing::Log => decade(low),
            Spacing::Time => 1.0 / SECONDS_A_DAY,
        };
        let low = low / unit;
        let high = high / unit;
        let range = if spacing == Spacing::Log {
            let margin = (high / low).powf(MARGIN).max(1.05);
            (low / margin, high * margin)
        } else {
            let margin = if high - low < 1e-6 { 0.5 } else { MARGIN * (high - low) };
            (low - margin, high + margin)
        };
        Self { unit, range, spacing }
    }

    pub(crate) fn is_log(&self) -> bool {
        self.spacing == Spacing::Log
    }

    pub(crate) fn place(&self, value: f64) -> Option<f64> {
        Some(value / self.unit).filter(|placed| (self.range.0..=self.range.1).contains(placed))
    }

    /// As `place`, for the end of an interval, which stops at the edge.
    pub(crate) fn place_end(&self, value: f64) -> Option<f64> {
        (!value.is_nan()).then(|| (value / self.unit).clamp(self.range.0, self.range.1))
    }

    pub(crate) fn format(&self) -> TickFormat {
        let unit = self.unit;
        let is_log = self.is_log();
        TickFormat::Custom(Arc::new(move |value| {
            tick(if !is_log && value.abs() < 1e-12 { 0.0 } else { value * unit })
        }))
    }

    /// For a time axis, the finest round step of the calendar whose labels do not touch.
    pub(crate) fn calendar(&self) -> Option<DateTimeAxis> {
        const MOST_TICKS: f64 = 5.0;
        let minutes = (self.range.1 - self.range.0) / 60.0 / MOST_TICKS;
        let days = minutes / 1440.0;
        // The longer labels need more room.
        let choices: [(DateTimeAxis, f64, &[usize]); 5] = [
            (DateTimeAxis::minutes("%b %-d %H:%M"), 1.5 * minutes, &[1, 2, 5, 10, 15, 20, 30]),
            (DateTimeAxis::hours("%b %-d %H:%M"), 1.5 * minutes / 60.0, &[1, 2, 3, 4, 6, 12]),
            (DateTimeAxis::days("%Y-%m-%d"), 1.3 * days, &[1, 2, 3, 4, 7, 14, 21]),
            (DateTimeAxis::months("%b %Y"), days / 30.0, &[1, 2, 3, 4, 6]),
            (DateTimeAxis::years("%Y"), days / 365.0, &[1, 2, 5, 10, 20, 50, 100, 500, 5000]),
        ];
        choices.into_iter().filter(|_| self.spacing == Spacing::Time).find_map(|(axis, least, steps)| {
            steps.iter().find(|&&step| step as f64 >= least).map(|&step| axis.with_step(step))
        })
    }
}
