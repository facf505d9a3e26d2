//! `--interval`, the same for every command that predicts a number: the flag's value, and the words and the figure
//! of its result.

use std::collections::VecDeque;

use regretta::intervals::{Interval, Report};
use regretta_report::{Axis, Figure, Section, Series, Stroke};

use crate::attention::{Attention, Concern};
use crate::session::Dates;
use crate::text::{self, Fact, fact, number, percent};

/// What `Report::miss_limit` bounds.
pub(crate) const SUBJECT: &str = "The share of targets outside their interval";
/// The rounds that the figure shows. With more, the lines run together.
const DRAWN: usize = 120;

/// Reads the flag's value, such as 0.9 or 90%.
pub(crate) fn level(text: &str) -> Result<f64, String> {
    let level = text.strip_suffix('%').map_or(text.parse(), |digits| format!("{digits}e-2").parse());
    let is_level = |level: &f64| regretta::check::probability("", *level).is_ok();
    level.ok().filter(is_level).ok_or_else(|| "a level is between 0 and 1, such as 0.9 or 90%".to_owned())
}

/// The lines of a summary.
pub(crate) fn facts(report: &Report) -> Vec<Fact> {
    let name = format!("{} intervals", percent(report.level));
    let Some(coverage) = report.coverage else { return vec![fact(&name, "none has been scored yet")] };
    let width = report.mean_width.map_or(String::new(), |width| format!(", mean width {}", number(width)));
    let forced = match report.forced_rounds {
        0 => String::new(),
        rounds => format!("; {rounds} were unbounded to keep the limit"),
    };
    let limit = text::upper_bound((100.0 * report.miss_limit.value.unwrap_or(1.0)).next_up().min(100.0));
    vec![
        fact(&name, format!("held {:.1}% of the targets{width}{forced}", 100.0 * coverage)),
        fact("limit on misses", format!("at most {limit}% on any data")),
    ]
}

/// Adds a finding if the intervals hold too few targets, or keep their level only by being unbounded.
/// Too many is no fault, as targets that repeat can leave no choice.
pub(crate) fn review(report: &Report, attention: &mut Attention) {
    /// Unbounded intervals say nothing, so more than this share of them makes the coverage misleading.
    const UNBOUNDED: f64 = 0.02;
    let Report { level, rounds, forced_rounds, coverage: Some(coverage), .. } = *report else { return };
    let name = format!("the {} intervals", percent(level));
    if is_excessive(1.0 - coverage, 1.0 - level, rounds) {
        let finding = format!("{name} held only {:.1}% of the {rounds} targets", 100.0 * coverage);
        attention.add(Concern::Performance, finding);
    }
    if forced_rounds as f64 > UNBOUNDED * rounds as f64 {
        let finding = format!("{name} missed so often that {forced_rounds} of {rounds} had to be unbounded");
        attention.add(Concern::Performance, finding);
    }
}

/// Adds a finding if too many of the targets lay below the quantile of this level, or too many above it. A target
/// that equals it is in neither share.
pub(crate) fn review_quantile(
    level: f64,
    [below, above]: [f64; 2],
    rounds: u64,
    when: &str,
    attention: &mut Attention,
) {
    for (side, share, aim) in [("below", below, level), ("above", above, 1.0 - level)] {
        if is_excessive(share, aim, rounds) {
            let [share, aim] = [format!("{:.1}%", 100.0 * share), percent(aim)];
            let finding = format!(
                "{when}, {share} of the targets were {side} the {level} quantile, which aims at {aim}"
            );
            attention.add(Concern::Performance, finding);
        }
    }
}

/// Whether a share of the rounds is above its aim by more than chance explains, and by enough to matter.
fn is_excessive(share: f64, aim: f64, rounds: u64) -> bool {
    let [rounds, variance] = [rounds as f64, aim * (1.0 - aim)];
    // The second term allows for the skew of a rare count.
    let chance = 3.0 * (variance / rounds).sqrt() + 3.0 / rounds;
    share - aim > chance.max(0.25 * variance)
}

/// The latest rounds, for a report's figure.
#[derive(Clone, Debug, Default)]
pub(crate) struct Latest(VecDeque<(f64, f64, Interval)>);

impl Latest {
    pub(crate) fn push(&mut self, target: f64, prediction: f64, interval: Interval) {
        if self.0.len() == DRAWN {
            self.0.pop_front();
        }
        self.0.push_back((target, prediction, interval));
    }

    /// The latest errors between their bounds. Beside the targets themselves, the bounds would be too close to see.
    fn figure(&self, last_round: u64) -> Figure {
        let rounds = || {
            ((last_round + 1).saturating_sub(self.0.len() as u64)..)
                .map(|round| round as f64)
                .zip(self.0.iter().copied())
        };
        let errors = |is_inside: bool| {
            let kept = rounds().filter(move |(_, (target, _, ends))| {
                (ends.lower..=ends.upper).contains(target) == is_inside
            });
            kept.map(|(round, (target, prediction, _))| (round, target - prediction))
        };
        let band = rounds().map(|(round, (_, prediction, ends))| {
            (round, [ends.lower - prediction, ends.upper - prediction])
        });
        let series = [
            Series::band("interval", 0, band),
            Series::reference("inside", Stroke::Scatter, errors(true)),
            Series::new("missed", Stroke::Flagged, 0, errors(false)),
        ];
        let y = Axis::linear("distance from the prediction");
        Figure::new("The latest targets and their intervals", Axis::linear("round"), y, series)
    }
}

/// The sections of a report. `last_round` is the number of the latest round.
pub(crate) fn sections(report: &Report, latest: &Latest, last_round: u64, dates: &Dates) -> [Section; 2] {
    let section = Section::new("Prediction intervals").facts(facts(report));
    [
        if latest.0.is_empty() {
            section
        } else {
            section.figure(latest.figure(last_round).dated(|round| dates.of_latest(round)))
        },
        text::guarantee_section("The limit on misses", &report.miss_limit),
    ]
}
