//! The lifts over a baseline as JSON, as a table and as a figure, for `allocate` and for `audit`.

use regretta::tasks::audit::log::{self, Verdict};
use regretta_report::{Section, Series, Stroke};
use serde::{Deserialize, Serialize};

use super::policies::{DRAWN, LISTED, unlisted};
use crate::session::Dates;
use crate::text::{self, lower_bound, number, upper_bound};

const HEADER: [&str; 6] = ["lift of", "verdict", "over", "a round", "relative", "estimate"];

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Relative {
    lower: f64,
    upper: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lift {
    pub(crate) name: String,
    pub(crate) baseline: String,
    pub(crate) estimate: Option<f64>,
    pub(crate) lower: Option<f64>,
    pub(crate) upper: Option<f64>,
    relative: Option<Relative>,
    pub(crate) verdict: Option<Verdict>,
    pub(crate) estimated_rounds_needed: Option<f64>,
}

/// The rounds that the lifts cover.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Covered {
    pub(crate) first_round: u64,
    pub(crate) rounds: u64,
    pub(crate) unknown: u64,
    pub(crate) waiting: u64,
    /// Those that had no baseline to compare with.
    pub(crate) left_out: u64,
}

/// An estimate with two digits, as more would pass for knowledge.
fn roughly(count: f64) -> f64 {
    let unit = 10_f64.powi((count.log10().floor() as i32 - 1).max(0));
    (count / unit).ceil() * unit
}

/// How a cap and a default change what a statement is about, as the end of its clause.
pub(crate) fn counting(cap: Option<f64>, default: Option<f64>) -> String {
    let capped = cap.map(|cap| format!(", counting at most {cap} a round"));
    capped.into_iter().chain(default.map(|default| format!(", counting a blank as {default}"))).collect()
}

impl Lift {
    pub(crate) fn ends(&self) -> Option<[f64; 2]> {
        Some([self.lower?, self.upper?])
    }

    pub(crate) fn is_decided(&self) -> bool {
        self.verdict.is_some_and(|verdict| verdict != Verdict::Undecided)
    }

    /// Its interval as a share of the baseline's mean.
    pub(crate) fn relative(&self) -> Option<String> {
        let percent =
            |share: f64, round: fn(f64) -> f64| format!("{:+.1}%", round(1000.0 * share) / 10.0 + 0.0);
        self.relative
            .as_ref()
            .map(|ends| format!("{} to {}", percent(ends.lower, f64::floor), percent(ends.upper, f64::ceil)))
    }

    fn row(&self) -> Vec<String> {
        let interval =
            self.ends().map(|[lower, upper]| format!("{} to {}", lower_bound(lower), upper_bound(upper)));
        let verdict =
            self.verdict.map_or("withdrawn".to_owned(), |verdict| format!("{verdict:?}").to_lowercase());
        let figures = [interval, self.relative(), self.estimate.map(number)].map(Option::unwrap_or_default);
        [self.name.clone(), verdict, self.baseline.clone()].into_iter().chain(figures).collect()
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Lifts {
    pub(crate) lifts: Vec<Lift>,
    pub(crate) lift_rounds: Covered,
    /// The first ones are of policies that are no fixed action.
    #[serde(skip)]
    named: usize,
}

impl Lifts {
    /// `names` are those of the policies by number.
    pub(crate) fn new(found: &log::Lifts, names: &[&str], baseline: Option<&str>, named: usize) -> Self {
        let lift = |lift: &log::Lift| {
            Some(Lift {
                name: names.get(lift.policy)?.to_string(),
                baseline: baseline?.to_owned(),
                estimate: lift.estimate,
                lower: lift.interval.map(|interval| interval[0]),
                upper: lift.interval.map(|interval| interval[1]),
                relative: lift.relative.map(|[lower, upper]| Relative { lower, upper }),
                verdict: lift.verdict,
                estimated_rounds_needed: lift.rounds_needed.map(roughly),
            })
        };
        let log::Lifts { first_round, rounds, unknown, waiting, left_out, .. } = *found;
        let lift_rounds = Covered { first_round, rounds, unknown, waiting, left_out };
        Self { lifts: found.lifts.iter().filter_map(lift).collect(), lift_rounds, named }
    }

    pub(crate) fn has_verdicts(&self) -> bool {
        self.lifts.iter().any(|lift| lift.verdict.is_some())
    }

    /// At most `count` lifts: those of the named policies first, and then the highest.
    pub(crate) fn foremost(&self, count: usize) -> Vec<&Lift> {
        let mut lifts: Vec<&Lift> = self.lifts.iter().collect();
        let (policies, actions) = lifts.split_at_mut(self.named.min(self.lifts.len()));
        // Of those that are not shown to be better, the one that could be the most so.
        let rank = |lift: &Lift| lift.ends().map_or((-1.0, 0.0), |[lower, upper]| (lower.max(0.0), upper));
        for group in [policies, actions] {
            group.sort_by(|a, b| rank(b).partial_cmp(&rank(a)).unwrap_or(std::cmp::Ordering::Equal));
        }
        lifts.truncate(count);
        lifts
    }

    fn last_round(&self) -> u64 {
        (self.lift_rounds.first_round + self.lift_rounds.rounds + self.lift_rounds.left_out).saturating_sub(1)
    }

    /// The rounds that they cover, in words.
    pub(crate) fn rounds(&self) -> String {
        match self.lift_rounds {
            Covered { first_round: 1, rounds, waiting: 0, left_out: 0, .. } => {
                format!("over {rounds} rounds")
            }
            Covered { first_round, left_out: 0, .. } => {
                format!("over rounds {first_round} to {}", self.last_round())
            }
            Covered { first_round, rounds, .. } => {
                format!("over the {rounds} of rounds {first_round} to {} that had both", self.last_round())
            }
        }
    }

    /// A summary's table and the `terms` on which it holds, with an empty line after them.
    pub(crate) fn listing(&self, terms: &str) -> String {
        if !self.has_verdicts() {
            return String::new();
        }
        let table = text::table(&HEADER, self.foremost(LISTED).into_iter().map(Lift::row));
        format!("{table}{}\n{}\n\n", unlisted(self.lifts.len()), text::wrapped(terms))
    }

    /// A report's section. `trace` has the earlier lifts, and these last.
    pub(crate) fn section(
        &self,
        terms: &str,
        margin: Option<f64>,
        trace: &[&Self],
        dates: &Dates,
    ) -> Option<Section> {
        self.has_verdicts().then_some(())?;
        // The first intervals are as wide as the range, and would flatten the rest.
        let shown =
            trace.iter().filter(|lifts| lifts.lift_rounds.rounds >= (self.lift_rounds.rounds / 12).max(1));
        let band = |(colour, lift): (usize, &Lift)| {
            let points = shown.clone().filter_map(|lifts| {
                let own = lifts
                    .lifts
                    .iter()
                    .find(|own| (&own.name, &own.baseline) == (&lift.name, &lift.baseline))?;
                let [lower, upper] = own.ends()?;
                Some((
                    lifts.last_round() as f64,
                    own.estimate.unwrap_or((lower + upper) / 2.0),
                    [lower, upper],
                ))
            });
            Series::banded(&lift.name, colour, points)
        };
        let span = [shown.clone().next().map_or(0, |first| first.last_round()), self.last_round()];
        let level = |label: &str, stroke, height: f64| {
            Series::reference(label, stroke, span.map(|round| (round as f64, height)))
        };
        let mut series: Vec<Series> = self.foremost(DRAWN / 2).into_iter().enumerate().map(band).collect();
        series.push(level("no difference", Stroke::Solid, 0.0));
        if let Some(margin) = margin {
            series.extend([
                level("margin", Stroke::Dotted, margin),
                level("minus the margin", Stroke::Dotted, -margin),
            ]);
        }
        let title = format!("The lift over {:?}, with its interval", self.lifts[0].baseline);
        let figure = text::by_round(title, "mean lift a round", series).dated(|round| dates.of(round));
        Some(
            Section::new("Lifts")
                .text(terms)
                .figure(figure)
                .table(&HEADER, self.foremost(usize::MAX).into_iter().map(Lift::row)),
        )
    }
}
