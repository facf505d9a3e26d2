//! The lifts over the baseline, and what follows from them, as JSON and in words.

use regretta::tasks::audit::log::{self, Split, Verdict};
use serde::Serialize;

use super::LogAudit;
use crate::allocate::lifts::{Covered, Lift, Lifts, counting};
use crate::allocate::policies::DRAWN;
use crate::text::{self, Fact, fact, lower_bound, upper_bound};

/// What a log says of its policies against the baseline.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Decision {
    #[serde(flatten)]
    pub(super) lifts: Lifts,
    best: Option<String>,
    ruled_out: Vec<String>,
}

impl LogAudit {
    /// There are none until the baseline is known.
    pub(crate) fn lifts(&self) -> Lifts {
        let Self { settings, roster, auditor, .. } = self;
        let names: Vec<&str> = settings.policies().chain(roster.names()).map(String::as_str).collect();
        let baseline = settings.find_baseline(roster);
        let Ok(mut found) =
            auditor.lifts(baseline.unwrap_or(auditor.policies()), settings.margin.unwrap_or(0.0))
        else {
            return Lifts::default();
        };
        for lift in found.lifts.iter_mut().filter(|_| self.restated.is_some()) {
            (lift.estimate, lift.interval, lift.relative, lift.verdict, lift.rounds_needed) =
                Default::default();
        }
        let policies = settings.policies().count();
        let named = policies - usize::from(baseline.is_some_and(|baseline| baseline < policies));
        Lifts::new(&found, &names, baseline.and_then(|baseline| names.get(baseline).copied()), named)
    }

    /// Which statements hold together.
    pub(super) fn terms(&self, confidence: &str) -> String {
        let mut terms =
            format!("The lifts and the verdicts hold together, however often you look, {confidence}.");
        let known = self.auditor.settings();
        if known.randomised > 0 && (known.least_probability > 0.0 || known.design.split != Split::Unknown) {
            terms += " The lifts assume that a randomised policy takes only actions that the log can draw.";
        }
        terms
            + " "
            + &format!(
                "The relative lifts hold together with probability {}.",
                text::percent_at_least((1.0 - 2.0 * known.delta).max(0.0))
            )
    }
}

impl Decision {
    pub(super) fn new(audit: &LogAudit) -> Self {
        let log::Ranking { best, ruled_out, .. } = audit.auditor.ranking();
        let name =
            |action: usize| audit.roster.names().get(action).filter(|_| audit.restated.is_none()).cloned();
        Self {
            best: best.and_then(name),
            ruled_out: ruled_out.into_iter().filter_map(name).collect(),
            lifts: audit.lifts(),
        }
    }

    /// The decision in sentences, each followed by a space.
    pub(super) fn sentences(&self, audit: &LogAudit, confidence: &str) -> String {
        let settings = &audit.settings;
        let Some((lift, [lower, upper])) =
            self.lifts.foremost(1).first().and_then(|&lift| Some((lift, lift.ends()?)))
        else {
            return String::new();
        };
        if self.lifts.lift_rounds.rounds == 0 {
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
        let counted = counting(settings.cap, settings.default_reward);
        let mut words = format!(
            "{verdict}: {} it {verb} {} to {} a round {direction}{counted}, {confidence}. ",
            self.lifts.rounds(),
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
        let (Covered { first_round, waiting, .. }, known) =
            (&self.lifts.lift_rounds, audit.auditor.settings());
        let mut facts = Vec::new();
        if audit.settings.cost.is_some() {
            facts.push(fact("reward", "minus the cost, so a positive lift is a saving"));
        }
        facts.extend(
            audit.settings.cap.map(|cap| fact("cap", format!("every figure counts a larger value as {cap}"))),
        );
        facts.extend(audit.settings.default_reward.map(|value| fact("blanks", format!("count as {value}"))));
        if !self.lifts.has_verdicts() {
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
}
