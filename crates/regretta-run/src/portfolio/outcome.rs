//! The result of `portfolio` as JSON and as text.

use std::fmt;

use libm::exp;
use regretta::Guarantee;
use regretta::hindsight::Solution;
use regretta::portfolio::Account;
use regretta::tasks::portfolio::Fund;
use serde::Serialize;

use super::{Portfolio, Settings};
use crate::driver::{Recap, rounds_of};
use crate::features::Alerts;
use crate::text::{self, Fact, fact, number, percent};

pub(super) const HEADER: [&str; 5] = ["", "wealth", "volatility", "drawdown", "turnover"];

#[derive(Debug, Serialize)]
struct Performance {
    /// From 1; beyond the range of floating point it is null, and `log_wealth` still holds.
    wealth: f64,
    log_wealth: f64,
    volatility: f64,
    max_drawdown: f64,
    turnover: f64,
}

impl Performance {
    fn new(account: &Account) -> Self {
        let (wealth, log_wealth) = (account.wealth(), account.log_wealth());
        Self {
            wealth,
            log_wealth,
            volatility: account.volatility(),
            max_drawdown: account.max_drawdown(),
            turnover: account.turnover(),
        }
    }

    fn row(&self, name: &str) -> Vec<String> {
        let wealth = if self.wealth.is_normal() {
            number(self.wealth)
        } else {
            format!("exp({})", number(self.log_wealth))
        };
        vec![
            name.to_owned(),
            wealth,
            percent(self.volatility),
            percent(self.max_drawdown),
            percent(self.turnover),
        ]
    }
}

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

/// What happened in each period of one run.
#[derive(Clone, Debug, Default)]
pub(super) struct Periods {
    /// The weights held and the relatives, one period after another.
    pub(super) weights: Vec<f64>,
    pub(super) relatives: Vec<f64>,
    /// The log of wealth at each period's end, and the same for the others.
    pub(super) log_wealth: Vec<f64>,
    pub(super) uniform: Vec<f64>,
    pub(super) best_fixed: Vec<f64>,
    pub(super) volatility: Vec<f64>,
}

/// What `portfolio` found.
#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    pub(super) rounds: u64,
    #[serde(flatten)]
    performance: Performance,
    limit_met: bool,
    uniform: Performance,
    without_volatility_limit: Option<Performance>,
    best_fixed: BestFixed,
    /// In log-wealth, with the learner's costs inside it.
    regret: Option<f64>,
    /// The part of the regret and of the certificate that is the learner's costs.
    log_costs: f64,
    pub(super) certificate: Guarantee,
    pub(super) assets: Vec<String>,
    pub(super) next_weights: Vec<f64>,
    next_cash: f64,
    pub(super) settings: Settings,
    attention: Alerts,
    #[serde(flatten)]
    pub(super) recap: Recap<Fund>,
    #[serde(skip)]
    pub(super) periods: Periods,
}

pub(super) fn cash(weights: &[f64]) -> f64 {
    (1.0 - weights.iter().sum::<f64>()).max(0.0)
}

impl Outcome {
    pub(super) fn new(
        portfolio: &Portfolio,
        best: Option<(Solution, Account)>,
        periods: Periods,
        recap: Recap<Fund>,
        attention: Alerts,
    ) -> Self {
        let Portfolio { fund, settings, assets, .. } = portfolio;
        let account = fund.account();
        let next_weights = fund.weights().to_vec();
        let regret = best.as_ref().map(|(best, _)| -best.upper - account.log_wealth());
        let best_fixed = best.map_or(
            BestFixed {
                reason: Some(
                    "it needs the rows of earlier runs, which are gone; the certificate covers them",
                ),
                ..BestFixed::default()
            },
            |(best, books)| BestFixed {
                wealth: Some(exp(-best.upper)),
                gap: Some(best.upper - best.lower),
                weights: Some(best.weights),
                with_costs: Some(Performance::new(&books)),
                reason: None,
            },
        );
        Self {
            rounds: account.periods(),
            performance: Performance::new(account),
            limit_met: settings.max_volatility.is_none_or(|limit| account.volatility() <= limit),
            uniform: Performance::new(fund.uniform()),
            without_volatility_limit: fund.unlimited().map(Performance::new),
            best_fixed,
            regret,
            log_costs: account.log_costs(),
            certificate: recap.lifetime.certificate.clone(),
            assets: assets.clone(),
            next_cash: if fund.unlimited().is_some() { cash(&next_weights) } else { 0.0 },
            next_weights,
            settings: settings.clone(),
            periods,
            recap,
            attention,
        }
    }

    /// How the weights did lately, against what, and whether anything needs attention.
    pub(super) fn headline(&self) -> String {
        let Some(lately) = self.recap.lately() else { return "No period has ended yet.".to_owned() };
        let gain = |log_wealth: f64| format!("{:+.1}%", 100.0 * libm::expm1(log_wealth));
        let recent = format!(
            "In periods {} wealth changed by {}, against {} with equal weights.",
            rounds_of(lately),
            gain(lately.report.log_wealth),
            gain(lately.report.uniform_log_wealth),
        );
        let certified = self.certificate.value.map_or(String::new(), |total| {
            let excess = text::upper_bound((100.0 * total / self.rounds as f64).next_up().next_up());
            format!(" Over all {} periods the best constant mix grew by at most {excess}% a period more, in logarithms.", self.rounds)
        });
        let attention = if self.limit_met {
            self.attention.sentence()
        } else {
            "Needs attention: the volatility limit is NOT MET.".to_owned()
        };
        format!("{recent}{certified} {attention}")
    }

    pub(super) fn is_within_limit(&self) -> bool {
        self.limit_met
    }

    pub(super) fn rows(&self) -> Vec<Vec<String>> {
        let others = [
            ("without the volatility limit", self.without_volatility_limit.as_ref()),
            ("uniform", Some(&self.uniform)),
            ("best fixed mix", self.best_fixed.with_costs.as_ref()),
        ];
        [self.performance.row("learner")]
            .into_iter()
            .chain(others.into_iter().filter_map(|(name, held)| Some(held?.row(name))))
            .collect()
    }

    /// The weights to hold next that are not negligible, largest first.
    pub(super) fn holdings(&self) -> Vec<(&str, f64)> {
        let named = self
            .assets
            .iter()
            .map(String::as_str)
            .zip(self.next_weights.iter().copied())
            .chain([("(cash)", self.next_cash)]);
        let mut held: Vec<_> = named.filter(|&(_, weight)| weight >= 5e-5).collect();
        held.sort_by(|a, b| b.1.total_cmp(&a.1));
        held
    }

    pub(super) fn facts(&self) -> Vec<Fact> {
        let mut facts = vec![fact("periods", self.rounds)];
        facts.extend(
            self.recap
                .this_run_fact(|report| format!("wealth multiplied by {}", number(exp(report.log_wealth)))),
        );
        if let Some((limit, free)) = self.settings.max_volatility.zip(self.without_volatility_limit.as_ref())
        {
            let verdict = if self.limit_met { "met" } else { "NOT MET" };
            let kept = number(exp(self.performance.log_wealth - free.log_wealth));
            facts.push(fact(
                "volatility limit",
                format!(
                    "{verdict}: {} against {}; it multiplied wealth by {kept}",
                    percent(self.performance.volatility),
                    percent(limit)
                ),
            ));
        }
        facts.push(match self.regret.zip(self.best_fixed.wealth) {
            Some((regret, wealth)) => {
                let text = format!(
                    "{} in log-wealth, of which costs {}; the best fixed mix makes {} without costs",
                    number(regret),
                    number(self.log_costs),
                    number(wealth)
                );
                fact("regret", text)
            }
            None => {
                fact("best fixed mix", format!("not solved: {}", self.best_fixed.reason.unwrap_or_default()))
            }
        });
        facts.push(fact("certificate", format!("the regret is {}", text::claim(&self.certificate))));
        facts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = text::columns(&[vec![HEADER.map(str::to_owned).to_vec()], self.rows()].concat());
        let holdings = self.holdings();
        let mut next: Vec<String> =
            holdings.iter().take(10).map(|(name, weight)| format!("{name} {:.2}%", 100.0 * weight)).collect();
        next.extend((holdings.len() > 10).then(|| format!("and {} more in --json", holdings.len() - 10)));
        let next = text::aligned(&[fact("hold next", next.join(", "))]);
        write!(f, "{}\n\n{table}\n{}\n{next}", text::wrapped(&self.headline()), text::aligned(&self.facts()))
    }
}
