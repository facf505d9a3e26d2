//! The lifts over the baseline, and what follows from them, as JSON, in words and as a figure.

use regretta::tasks::audit::log::{self, Split, Verdict};
use regretta_report::{Axis, Figure, Section, Series, Stroke};
use serde::Serialize;

use super::LogAudit;
use crate::allocate::policies::{DRAWN, LISTED};
use crate::text::{self, Fact, fact, lower_bound, number, upper_bound};

const HEADER: [&str; 6] = ["lift of", "over", "a round", "relative", "estimate", "verdict"];

#[derive(Clone, Debug, Serialize)]
struct Relative {
    lower: f64,
    upper: f64,
}

#[derive(Clone, Debug, Serialize)]
struct Lift {
    name: String,
    baseline: String,
    estimate: Option<f64>,
    lower: Option<f64>,
    upper: Option<f64>,
    relative: Option<Relative>,
    verdict: Option<Verdict>,
    estimated_rounds_needed: Option<f64>,
}

/// The rounds that the lifts cover.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Covered {
    first_round: u64,
    pub(super) rounds: u64,
    unknown: u64,
    pub(super) waiting: u64,
}

/// An estimate with two digits, as more would pass for knowledge.
fn roughly(count: f64) -> f64 {
    let unit = 10_f64.powi((count.log10().floor() as i32 - 1).max(0));
    (count / unit).ceil() * unit
}

impl Lift {
    fn ends(&self) -> Option<[f64; 2]> {
        Some([self.lower?, self.upper?])
    }

    fn row(&self) -> Vec<String> {
        let percent =
            |share: f64, round: fn(f64) -> f64| format!("{:+.1}%", round(1000.0 * share) / 10.0 + 0.0);
        let relative = self
            .relative
            .as_ref()
            .map(|ends| format!("{} to {}", percent(ends.lower, f64::floor), percent(ends.upper, f64::ceil)));
        let interval =
            self.ends().map(|[lower, upper]| format!("{} to {}", lower_bound(lower), upper_bound(upper)));
        let verdict = self.verdict.map(|verdict| format!("{verdict:?}").to_lowercase());
        let cells = [interval.or(Some("withdrawn".to_owned())), relative, self.estimate.map(number), verdict];
        [self.name.clone(), self.baseline.clone()]
            .into_iter()
            .chain(cells.map(Option::unwrap_or_default))
            .collect()
    }
}

/// What a log says of its policies against the baseline.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Decision {
    lifts: Vec<Lift>,
    best: Option<String>,
    ruled_out: Vec<String>,
    pub(super) lift_rounds: Covered,
    #[serde(skip)]
    named: usize,
}

impl Decision {
    /// The lifts alone. There are none until the baseline is known.
    pub(super) fn lifts(audit: &LogAudit) -> Self {
        let LogAudit { settings, roster, auditor, .. } = audit;
        let baseline = settings.find_baseline(roster);
        let Ok(found) = auditor.lifts(baseline.unwrap_or(auditor.policies()), settings.margin.unwrap_or(0.0))
        else {
            return Self::default();
        };
        let names: Vec<&String> = settings.policies().chain(roster.names()).collect();
        let lift = |lift: &log::Lift| {
            let mut lift = lift.clone();
            if audit.restated.is_some() {
                (lift.estimate, lift.interval, lift.relative, lift.verdict, lift.rounds_needed) =
                    Default::default();
            }
            Some(Lift {
                name: names.get(lift.policy)?.to_string(),
                baseline: names.get(baseline?)?.to_string(),
                estimate: lift.estimate,
                lower: lift.interval.map(|interval| interval[0]),
                upper: lift.interval.map(|interval| interval[1]),
                relative: lift.relative.map(|[lower, upper]| Relative { lower, upper }),
                verdict: lift.verdict,
                estimated_rounds_needed: lift.rounds_needed.map(roughly),
            })
        };
        let log::Lifts { first_round, rounds, unknown, waiting, .. } = found;
        let lift_rounds = Covered { first_round, rounds, unknown, waiting };
        Self {
            lifts: found.lifts.iter().filter_map(lift).collect(),
            lift_rounds,
            named: settings.policies().count(),
            ..Self::default()
        }
    }

    pub(super) fn new(audit: &LogAudit) -> Self {
        let log::Ranking { best, ruled_out, .. } = audit.auditor.ranking();
        let name =
            |action: usize| audit.roster.names().get(action).filter(|_| audit.restated.is_none()).cloned();
        Self {
            best: best.and_then(name),
            ruled_out: ruled_out.into_iter().filter_map(name).collect(),
            ..Self::lifts(audit)
        }
    }

    /// At most `count` lifts: those of the named policies first, and then the highest.
    fn foremost(&self, count: usize) -> Vec<&Lift> {
        let is_against_policy = self.lifts.len() < self.named || self.named > 1;
        let named = self.named.saturating_sub(usize::from(is_against_policy)).min(self.lifts.len());
        let mut lifts: Vec<&Lift> = self.lifts.iter().collect();
        let (policies, actions) = lifts.split_at_mut(named);
        // Of those that are not shown to be better, the one that could be the most so.
        let rank = |lift: &Lift| lift.ends().map_or((-1.0, 0.0), |[lower, upper]| (lower.max(0.0), upper));
        for group in [policies, actions] {
            group.sort_by(|a, b| rank(b).partial_cmp(&rank(a)).unwrap_or(std::cmp::Ordering::Equal));
        }
        lifts.truncate(count);
        lifts
    }

    fn rounds(&self) -> String {
        match self.lift_rounds {
            Covered { first_round: 1, rounds, waiting: 0, .. } => format!("over {rounds} rounds"),
            Covered { first_round, rounds, .. } => {
                format!("over rounds {first_round} to {}", first_round + rounds - 1)
            }
        }
    }

    /// The decision in sentences, each followed by a space.
    pub(super) fn sentences(&self, audit: &LogAudit, confidence: &str) -> String {
        let settings = &audit.settings;
        let Some((lift, [lower, upper])) =
            self.foremost(1).first().and_then(|&lift| Some((lift, lift.ends()?)))
        else {
            return String::new();
        };
        if self.lift_rounds.rounds == 0 {
            return "The lifts cover no round yet. ".to_owned();
        }
        let Lift { name, baseline, .. } = lift;
        let verdict = match lift.verdict {
            Some(Verdict::Better) => format!("{name:?} is better than {baseline:?}"),
            Some(Verdict::Worse) => format!("{name:?} is worse than {baseline:?}"),
            Some(Verdict::Equivalent) => {
                format!("{name:?} is within {} of {baseline:?}", settings.margin.unwrap_or(0.0))
            }
            _ => format!("{name:?} against {baseline:?} is undecided"),
        };
        let (verb, [gain, loss]) =
            if settings.cost.is_some() { ("cost", ["less", "more"]) } else { ("earned", ["more", "less"]) };
        let ([low, high], direction) =
            if upper < 0.0 { ([-upper, -lower], loss) } else { ([lower, upper], gain) };
        let capped = settings.cap.map(|cap| format!(", counting at most {cap} a round")).unwrap_or_default();
        let blank = settings
            .default_reward
            .map(|default| format!(", counting a blank as {default}"))
            .unwrap_or_default();
        let mut words = format!(
            "{verdict}: {} it {verb} {} to {} a round {direction}{capped}{blank}, {confidence}. ",
            self.rounds(),
            lower_bound(low),
            upper_bound(high)
        );
        if let Some(rounds) = lift.estimated_rounds_needed {
            words += &format!(
                "A verdict may take about {rounds} more rounds, which is an estimate and no guarantee. "
            );
        }
        let known = audit.auditor.settings();
        let is_open = known.actions.is_none() && known.design.split == Split::Unknown;
        if let Some(best) = &self.best {
            let among = if is_open { "of the actions drawn so far" } else { "action" };
            words += &format!("The lifts show that {best:?} is the best {among}. ");
        } else if !self.ruled_out.is_empty() {
            let shown: Vec<String> =
                self.ruled_out.iter().take(DRAWN).map(|name| format!("{name:?}")).collect();
            let rest = self.ruled_out.len() - shown.len();
            let more = if rest > 0 { format!(" and {rest} more") } else { String::new() };
            words += &format!("Ruled out as the best action: {}{more}. ", shown.join(", "));
        }
        words
    }

    pub(super) fn facts(&self, audit: &LogAudit) -> Vec<Fact> {
        let (Covered { first_round, waiting, .. }, known) = (&self.lift_rounds, audit.auditor.settings());
        let mut facts = Vec::new();
        if audit.settings.cost.is_some() {
            facts.push(fact("reward", "minus the cost, so a positive lift is a saving"));
        }
        facts.extend(
            audit.settings.cap.map(|cap| fact("cap", format!("every figure counts a larger value as {cap}"))),
        );
        facts.extend(audit.settings.default_reward.map(|value| fact("blanks", format!("count as {value}"))));
        if self.lifts.iter().all(|lift| lift.verdict.is_none()) {
            return facts;
        }
        if audit.period.as_ref().is_some_and(|period| !period.has_times()) {
            facts.push(fact(
                "assumed",
                "with no times, an action's next total starts a period of later draws",
            ));
        }
        if *first_round > 1 {
            facts.push(fact(
                "lifts",
                format!("from round {first_round} on, as the state has no sums for the earlier ones"),
            ));
        }
        if *waiting > 0 {
            let awaited = if known.design.has_totals {
                "the rest of their period"
            } else {
                "their reward or an earlier one"
            };
            facts.push(fact(
                "not in the lifts",
                format!("the last {waiting} rounds, which wait for {awaited}"),
            ));
        }
        if known.design.split == Split::Unknown && known.least_probability == 0.0 {
            let flags = "state every action's probability, as in --probability A=0.9,B=0.1 or A=COL,B=COL, or else --least-probability";
            let two = if audit.roster.names().len() == 2 {
                "; if just two could be drawn, --actions will do"
            } else {
                ""
            };
            let flags = if audit.settings.action.is_some() { flags } else { "state --least-probability" };
            facts.push(fact("to narrow the lifts", format!("{flags}{two}")));
        }
        facts
    }

    /// Which statements hold together.
    fn terms(&self, audit: &LogAudit, confidence: &str) -> String {
        let mut terms = format!(
            "The lifts and the verdicts hold together, however often you look, {confidence} (C9). The relative lifts rest on them and spend a second delta. The regret and the mean rewards each spend their own."
        );
        let known = audit.auditor.settings();
        if known.randomised > 0 && (known.least_probability > 0.0 || known.design.split != Split::Unknown) {
            terms += " The lifts assume that a randomised policy takes only actions that the log can draw.";
        }
        terms
    }

    /// The summary's table, with an empty line after it.
    pub(super) fn listing(&self, audit: &LogAudit, confidence: &str) -> String {
        if self.lifts.iter().all(|lift| lift.verdict.is_none()) {
            return String::new();
        }
        let mut rows = vec![HEADER.map(String::from).to_vec()];
        rows.extend(self.foremost(LISTED).into_iter().map(Lift::row));
        let rest = self.lifts.len() + 1 - rows.len();
        let rest =
            if rest > 0 { format!("and {rest} more, in --json and in the report\n") } else { String::new() };
        format!("{}{rest}\n{}\n\n", text::columns(&rows), text::wrapped(&self.terms(audit, confidence)))
    }

    /// The report's section. `trace` has the earlier decisions, and this one last.
    pub(super) fn section(&self, audit: &LogAudit, confidence: &str, trace: &[&Self]) -> Option<Section> {
        self.lifts.iter().find(|lift| lift.verdict.is_some())?;
        let round =
            |decision: &Self| (decision.lift_rounds.first_round + decision.lift_rounds.rounds) as f64 - 1.0;
        // The first intervals are as wide as the range, and would flatten the rest.
        let shown = trace
            .iter()
            .filter(|decision| decision.lift_rounds.rounds >= (self.lift_rounds.rounds / 12).max(1));
        let band = |(colour, lift): (usize, &Lift)| {
            let points = shown.clone().filter_map(|decision| {
                let own = decision
                    .lifts
                    .iter()
                    .find(|own| (&own.name, &own.baseline) == (&lift.name, &lift.baseline))?;
                let [lower, upper] = own.ends()?;
                Some((round(decision), own.estimate.unwrap_or((lower + upper) / 2.0), [lower, upper]))
            });
            Series::banded(&lift.name, colour, points)
        };
        let span = [shown.clone().next().map_or(0.0, |first| round(first)), round(self)];
        let level = |label: &str, stroke, height: f64| {
            Series::reference(label, stroke, span.map(|round| (round, height)))
        };
        let mut series: Vec<Series> = self.foremost(DRAWN / 2).into_iter().enumerate().map(band).collect();
        series.push(level("no difference", Stroke::Solid, 0.0));
        if let Some(margin) = audit.settings.margin {
            series.extend([
                level("margin", Stroke::Dotted, margin),
                level("minus the margin", Stroke::Dotted, -margin),
            ]);
        }
        let title = format!("The lift over {:?}, with its interval", self.lifts[0].baseline);
        let figure = Figure::new(title, Axis::linear("round"), Axis::linear("mean lift a round"), series);
        let section = Section::new("Lifts").text(self.terms(audit, confidence)).figure(figure);
        Some(section.table(&HEADER, self.lifts.iter().map(Lift::row)))
    }
}
