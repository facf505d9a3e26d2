//! The result of `portfolio` as JSON and as text.

use std::fmt;

use libm::exp;
use regretta::Guarantee;
use regretta::limits::Standing;
use regretta::portfolio::{Limit, Listing};
use regretta::tasks::portfolio::{Fund, Investor, Report};
use serde::Serialize;

use super::history::{Best, History};
use super::performance::Performance;
use super::{Portfolio, Settings};
use crate::attention::Concern;
use crate::limits;
use crate::session::{Recap, rounds_of};
use crate::text::{self, Fact, fact, number};

/// The assets that a line of the summary names.
pub(super) const NAMED: usize = 10;

#[derive(Debug, Default, Serialize)]
struct BestFixed {
    /// Without costs, as it is chosen.
    wealth: Option<f64>,
    weights: Option<Vec<f64>>,
    /// How far the best log-wealth can be above the one found.
    gap: Option<f64>,
    with_costs: Option<Performance>,
    reason: Option<&'static str>,
}

#[derive(Debug, Serialize)]
pub(super) struct Learner {
    pub(super) name: String,
    #[serde(flatten)]
    performance: Performance,
    regret: Option<f64>,
    limit_met: bool,
    next_weights: Vec<f64>,
}

/// What `portfolio` found.
#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    pub(super) rounds: u64,
    #[serde(flatten)]
    pub(super) performance: Performance,
    periods_per_year: Option<f64>,
    pub(super) limit_met: bool,
    pub(super) limits: Vec<Standing>,
    /// The one that is held, and then the others.
    pub(super) learners: Vec<Learner>,
    uniform: Performance,
    without_volatility_limit: Option<Performance>,
    best_fixed: BestFixed,
    /// In log-wealth, with the learner's costs inside it.
    regret: Option<f64>,
    /// The part of the regret and of the certificate that is the learner's costs.
    log_costs: f64,
    pub(super) certificate: Guarantee,
    pub(super) assets: Vec<String>,
    listings: Vec<Listing>,
    next_weights: Vec<f64>,
    next_cash: f64,
    pub(super) settings: Settings,
    #[serde(flatten)]
    pub(super) recap: Recap<Fund>,
    #[serde(skip)]
    pub(super) history: History,
}

/// What the weights leave of 1, unless that is rounding.
pub(super) fn cash(weights: &[f64]) -> f64 {
    Some(1.0 - weights.iter().sum::<f64>()).filter(|&left| left > 1e-12).unwrap_or(0.0)
}

/// A list that is cut off after its first few entries.
pub(super) fn first_few(mut entries: Vec<String>) -> String {
    if entries.len() > NAMED {
        let more = entries.drain(NAMED..).count();
        entries.push(format!("and {more} more"));
    }
    entries.join(", ")
}

/// A change of log-wealth in words.
fn gain(log_wealth: f64) -> String {
    match 100.0 * libm::expm1(log_wealth) {
        percent @ ..1e6 => format!("{percent:+.1}%"),
        _ => format!("a factor of exp({})", number(log_wealth)),
    }
}

/// Adds the findings that the figures show.
fn review(fund: &Fund, recap: &mut Recap<Fund>) {
    let Recap { attention, this_run, windows, lifetime, .. } = recap;
    attention.limits(&fund.standings());
    attention.guarantee("the certificate", &lifetime.certificate);
    // By a third of the wealth, or by a twentieth and more than chance explains.
    let trailing =
        |report: &Report| report.lead.filter(|[lead, deviation]| *lead < -(3.0 * deviation).clamp(0.05, 0.4));
    let mut recent = [&*this_run].into_iter().chain(windows.iter().rev().take(2));
    if let Some((window, [lead, _])) = recent.find_map(|window| Some((window, trailing(&window.report)?))) {
        let Report { log_wealth, uniform_log_wealth, .. } = window.report;
        let cash = if (log_wealth - lead - uniform_log_wealth).abs() > 1e-4 {
            " and the same share in cash"
        } else {
            ""
        };
        let finding = format!(
            "in periods {} the portfolio fell well behind, with {} against {} with equal weights{cash}",
            rounds_of(window),
            gain(log_wealth),
            gain(log_wealth - lead)
        );
        attention.add(Concern::Performance, finding);
    }
}

impl Outcome {
    pub(super) fn new(
        portfolio: &Portfolio,
        best: Option<Best>,
        history: History,
        mut recap: Recap<Fund>,
    ) -> Self {
        let Portfolio { fund, settings, assets, .. } = portfolio;
        let periods_per_year = portfolio.periods_per_year();
        let performance =
            |investor: &Investor| Performance::new(investor.account(), investor.returns(), periods_per_year);
        let learner = |(name, investor): (&str, &Investor)| Learner {
            name: name.to_owned(),
            performance: performance(investor),
            regret: best.as_ref().map(|best| -best.mix.upper - investor.account().log_wealth()),
            limit_met: investor.standings().all(|(_, standing)| standing.met),
            next_weights: investor.weights().to_vec(),
        };
        let learners: Vec<Learner> = settings.learners().zip(fund.investors()).map(learner).collect();
        let reason = Some("it needs the rows of earlier runs, which are gone; the certificate covers them");
        let best_fixed = best.map_or(BestFixed { reason, ..BestFixed::default() }, |best| BestFixed {
            wealth: Some(exp(-best.mix.upper)),
            gap: Some(best.mix.upper - best.mix.lower),
            weights: Some(best.mix.weights),
            with_costs: Some(Performance::new(&best.account, Some(&best.returns), periods_per_year)),
            reason: None,
        });
        review(fund, &mut recap);
        let unlimited = fund.without(Limit::Volatility);
        Self {
            rounds: fund.account().periods(),
            performance: learners[0].performance.clone(),
            periods_per_year,
            limit_met: learners[0].limit_met,
            limits: fund.standings(),
            uniform: performance(fund.uniform()),
            without_volatility_limit: unlimited
                .map(|account| Performance::new(account, None, periods_per_year)),
            best_fixed,
            regret: learners[0].regret,
            learners,
            log_costs: fund.account().log_costs(),
            certificate: recap.lifetime.certificate.clone(),
            assets: assets.clone(),
            listings: fund.listings(),
            next_weights: fund.weights().to_vec(),
            next_cash: cash(fund.weights()),
            settings: settings.clone(),
            history,
            recap,
        }
    }

    /// The largest weights to hold next.
    pub(super) fn advice(&self) -> String {
        let next = self.holdings().into_iter().map(|(name, weight)| format!("{name} {:.2}%", 100.0 * weight));
        format!("Hold next: {}.", first_few(next.collect()))
    }

    /// How the weights did lately, and against what.
    pub(super) fn headline(&self) -> String {
        let Some(lately) = self.recap.lately() else { return "No period has ended yet.".to_owned() };
        let periods = match lately.last_round {
            last if last == lately.first_round => format!("period {last}"),
            _ => format!("periods {}", rounds_of(lately)),
        };
        format!(
            "In {periods} wealth changed by {}, against {} with equal weights.{}",
            gain(lately.report.log_wealth),
            gain(lately.report.uniform_log_wealth),
            limits::conclusion(&self.limits),
        )
    }

    /// The table of all portfolios, its header first.
    pub(super) fn table(&self) -> Vec<Vec<String>> {
        let learners = self.learners.iter().map(|learner| {
            let mark = if learner.limit_met { "" } else { " (misses a limit)" };
            (format!("{}{mark}", learner.name), &learner.performance)
        });
        let best = self.best_fixed.with_costs.as_ref().map(|best| ("best constant mix".to_owned(), best));
        let rows = learners.chain([("equal weights".to_owned(), &self.uniform)]).chain(best);
        let rows: Vec<_> = rows.map(|(name, performance)| (name, performance.cells())).collect();
        let headings = self.performance.cells().map(|(heading, _)| heading.to_owned());
        let shown =
            || (0..headings.len()).filter(|&column| rows.iter().any(|(_, cells)| cells[column].1.is_some()));
        let header =
            [String::new()].into_iter().chain(shown().map(|column| headings[column].clone())).collect();
        let lines = rows.iter().map(|(name, cells)| {
            [name.clone()]
                .into_iter()
                .chain(shown().map(|column| cells[column].1.clone().unwrap_or_default()))
                .collect()
        });
        [header].into_iter().chain(lines).collect()
    }

    /// The weights to hold next that are not negligible, largest first.
    pub(super) fn holdings(&self) -> Vec<(&str, f64)> {
        let named = self.assets.iter().map(String::as_str).zip(self.next_weights.iter().copied());
        let mut held: Vec<_> =
            named.chain([("(cash)", self.next_cash)]).filter(|&(_, weight)| weight >= 5e-5).collect();
        held.sort_by(|a, b| b.1.total_cmp(&a.1));
        held
    }

    /// How much more log-wealth a mix may have than the best one found.
    pub(super) fn tolerance(&self) -> Option<f64> {
        self.best_fixed.gap
    }

    /// The lines of the summary. A report has a section for the limits, and passes none.
    pub(super) fn facts(&self, limits: &[Standing]) -> Vec<Fact> {
        let mut facts = vec![fact("periods", self.rounds)];
        facts.extend(
            self.recap
                .this_run_fact(|report| format!("wealth multiplied by {}", number(exp(report.log_wealth)))),
        );
        facts.extend(limits::facts(limits));
        facts.push(fact("compared with", &self.certificate.comparator));
        facts.push(match self.regret.zip(self.best_fixed.wealth) {
            Some((regret, wealth)) => {
                let text = format!(
                    "{} in log-wealth, of which costs {}; without costs that mix ends with {}",
                    number(regret),
                    number(self.log_costs),
                    number(wealth)
                );
                let more = self.tolerance().filter(|&more| more > 1e-3).map(text::upper_bound);
                fact(
                    "regret",
                    text + &more.map_or(String::new(), |more| format!("; a better mix may add up to {more}")),
                )
            }
            None => fact("regret", format!("not computed: {}", self.best_fixed.reason.unwrap_or_default())),
        });
        let factor =
            self.certificate.value.map(|bound| exp(bound).next_up()).filter(|factor| factor.is_normal());
        let in_wealth = factor.map_or(String::new(), |factor| {
            format!(", so that mix ends with at most {} times the wealth", text::upper_bound(factor))
        });
        facts.push(fact(
            "certificate",
            format!("the regret is {}{in_wealth}", text::claim(&self.certificate)),
        ));
        for (label, wanted) in [("not traded now", Listing::Halted), ("not listed", Listing::Unlisted)] {
            let assets = self.assets.iter().zip(&self.listings).filter(|(_, listing)| **listing == wanted);
            let names: Vec<String> = assets.map(|(name, _)| name.clone()).collect();
            facts.extend((!names.is_empty()).then(|| fact(label, first_few(names))));
        }
        facts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}\n{}\n\n{}\n{}",
            text::wrapped(&self.advice()),
            text::wrapped(&self.recap.paragraph(self.headline())),
            text::columns(&self.table()),
            text::aligned(&self.facts(&self.limits))
        )
    }
}
