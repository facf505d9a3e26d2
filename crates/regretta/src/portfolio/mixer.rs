//! A [`Strategy`] with its state. It mixes the listed assets, and knows of no limit but the cap.

use libm::log;
use serde::{Deserialize, Serialize};

use super::newton::Newton;
use super::reversion::{MovingAverage, olmar, pamr};
use super::universe::Universe;
use super::{Account, Strategy, excess_relatives};
use crate::learners::{Ogd, Step, exponential_weights};
use crate::numerics::vector::{add_scaled, check_length};
use crate::sets::{CappedSimplex, Set};
use crate::{Error, Learner, check};

/// The parts of the blend, and their shares of its first wealth.
const PARTS: [(Strategy, f64); 3] =
    [(Strategy::Leader, 0.25), (Strategy::Ons, 0.25), (Strategy::Uniform, 0.5)];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Rule {
    Uniform,
    BuyAndHold,
    Eg { step: f64, scores: Vec<f64> },
    Newton(Newton),
    Ogd(Box<Descent>),
    Olmar { epsilon: f64, average: MovingAverage },
    Pamr { epsilon: f64 },
    Blend(Vec<(Mixer, Account)>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Descent {
    risk: f64,
    turnover: f64,
    holdings: Vec<f64>,
    /// On the listed assets, so it starts anew when those change.
    descent: Ogd<CappedSimplex>,
    periods: f64,
    restarted_at: f64,
}

impl Descent {
    fn start(universe: &Universe, penalty: f64) -> Result<Ogd<CappedSimplex>, Error> {
        let strong_convexity = check::positive("the sum of the two penalties", penalty)?;
        Ogd::new(universe.set.clone(), Step::Paper { strong_convexity })
    }

    fn step(&mut self, universe: &Universe, mix: &[f64], excess: &[f64]) -> Vec<f64> {
        self.periods += 1.0;
        // This makes the step that of a descent which was never restarted.
        let shrinkage = (self.periods - self.restarted_at) / self.periods;
        let slope = |&asset: &usize| {
            let trade = mix[asset] - self.holdings[asset];
            shrinkage * (self.risk * mix[asset] + self.turnover * trade - excess[asset])
        };
        self.descent.advance(&universe.members.iter().map(slope).collect::<Vec<_>>());
        self.holdings = drifted(mix, excess);
        universe.scatter(self.descent.decide())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mixer {
    rule: Rule,
    mix: Vec<f64>,
}

impl Mixer {
    /// `books` are what each part of a blend starts with.
    pub(super) fn new(strategy: Strategy, universe: &Universe, books: &Account) -> Result<Self, Error> {
        let mix = universe.uniform();
        let newton = |pull| Rule::Newton(Newton::new(pull, universe));
        let rule = match strategy {
            Strategy::Uniform => Rule::Uniform,
            Strategy::BuyAndHold => {
                let is_invested = universe.gather(books.holdings()).iter().any(|&holding| holding > 0.0);
                let mix = if is_invested { universe.in_proportion(books.holdings()) } else { mix };
                return Ok(Self { rule: Rule::BuyAndHold, mix });
            }
            Strategy::Eg { step } => {
                Rule::Eg { step: check::positive("step", step)?, scores: vec![0.0; mix.len()] }
            }
            // On the simplex, projecting delta A^-1 b in the norm of A leaves delta (1 + 1/beta) - 1 as the pull.
            Strategy::Ons => newton(0.125 * 2.0 - 1.0),
            Strategy::Leader => newton(1.0),
            Strategy::Ogd { risk, turnover } => Rule::Ogd(Box::new(Descent {
                risk: check::non_negative("risk penalty", risk)?,
                turnover: check::non_negative("turnover penalty", turnover)?,
                holdings: mix.clone(),
                descent: Descent::start(universe, risk + turnover)?,
                periods: 0.0,
                restarted_at: 0.0,
            })),
            Strategy::Olmar { window, epsilon } => Rule::Olmar {
                epsilon: check::positive("olmar_epsilon", epsilon)?,
                average: MovingAverage::new(window)?,
            },
            Strategy::Pamr { epsilon } => {
                Rule::Pamr { epsilon: check::non_negative("pamr_epsilon", epsilon)? }
            }
            Strategy::Blend => {
                let part = |(strategy, _)| Ok((Self::new(strategy, universe, books)?, books.clone()));
                Rule::Blend(PARTS.into_iter().map(part).collect::<Result<_, Error>>()?)
            }
        };
        Ok(Self { rule, mix })
    }

    /// The same mix, with none of what was learnt.
    pub(super) fn snapshot(&self) -> Self {
        Self { rule: Rule::Uniform, mix: self.mix.clone() }
    }

    pub(super) fn validate(&self, universe: &Universe) -> Result<(), Error> {
        let assets = universe.assets;
        check::vector("the mix", &self.mix, assets)?;
        match &self.rule {
            Rule::Uniform | Rule::BuyAndHold | Rule::Pamr { .. } => Ok(()),
            Rule::Eg { scores, .. } => check_length("the scores", scores.len(), assets),
            Rule::Newton(model) => model.validate(universe),
            Rule::Ogd(state) => {
                check_length("the holdings", state.holdings.len(), assets)?;
                check_length("the descent's set", state.descent.set().dimension(), universe.members.len())?;
                check::positive("the sum of the two penalties", state.risk + state.turnover)?;
                state.descent.validate()
            }
            Rule::Olmar { average, .. } => average.validate(assets),
            Rule::Blend(parts) => {
                check_length("the blend", parts.len(), PARTS.len())?;
                parts.iter().try_for_each(|(part, books)| part.validate(universe).and(books.validate(assets)))
            }
        }
    }

    pub(super) fn mix(&self) -> &[f64] {
        &self.mix
    }

    pub(super) fn observe(&mut self, universe: &Universe, relatives: &[f64]) -> Result<(), Error> {
        // An asset that is not listed neither gains nor loses on the mix.
        let excess = || universe.scatter(&universe.gather(&excess_relatives(&self.mix, relatives)));
        match &mut self.rule {
            Rule::Uniform => {}
            Rule::BuyAndHold => self.mix = universe.nearest(universe.gather(&drifted(&self.mix, &excess()))),
            Rule::Eg { step, scores } => add_scaled(scores, *step, &excess()),
            Rule::Newton(model) => model.record(&excess()),
            Rule::Ogd(descent) => self.mix = descent.step(universe, &self.mix, &excess()),
            Rule::Olmar { epsilon, average } => {
                average.record(relatives);
                self.mix = olmar(universe, &self.mix, average, *epsilon);
            }
            Rule::Pamr { epsilon } => self.mix = pamr(universe, &self.mix, relatives, *epsilon),
            Rule::Blend(parts) => {
                for (part, books) in parts {
                    books.enter(&part.mix, relatives);
                    part.observe(universe, relatives)?;
                }
            }
        }
        self.solve(universe);
        Ok(())
    }

    /// Works out the mix, for a rule whose mix follows from its sums.
    fn solve(&mut self, universe: &Universe) {
        match &self.rule {
            Rule::Eg { scores, .. } => {
                let mut weights = vec![0.0; universe.members.len()];
                exponential_weights(&universe.gather(scores), 1.0, universe.set.cap(), &mut weights);
                self.mix = universe.scatter(&weights);
            }
            Rule::Newton(model) => model.minimise(universe, &mut self.mix),
            Rule::Blend(parts) => {
                let mut shares = [0.0; PARTS.len()];
                let scores: [_; PARTS.len()] =
                    std::array::from_fn(|part| log(PARTS[part].1) + parts[part].1.log_wealth());
                exponential_weights(&scores, 1.0, 1.0, &mut shares);
                self.mix.fill(0.0);
                for ((part, _), share) in parts.iter().zip(shares) {
                    add_scaled(&mut self.mix, share, &part.mix);
                }
            }
            _ => {}
        }
    }

    /// Makes room for more assets, as if they had been there unlisted all along.
    pub(super) fn widen(&mut self, assets: usize) {
        match &mut self.rule {
            Rule::Uniform | Rule::BuyAndHold | Rule::Pamr { .. } | Rule::Newton(_) => {}
            Rule::Eg { scores, .. } => scores.resize(assets, 0.0),
            Rule::Ogd(descent) => descent.holdings.resize(assets, 0.0),
            Rule::Olmar { average, .. } => average.widen(assets),
            Rule::Blend(parts) => {
                for (part, books) in parts {
                    part.widen(assets);
                    books.widen(assets);
                }
            }
        }
        self.mix.resize(assets, 0.0);
    }

    /// Moves to other listed assets. Each of the `newcomers` gets an equal share, unless the rule says otherwise.
    pub(super) fn relist(&mut self, universe: &Universe, newcomers: &[usize]) -> Result<(), Error> {
        let stayers = (universe.members.len() - newcomers.len()).max(1);
        let mean = universe.gather(&self.mix).iter().sum::<f64>() / stayers as f64;
        newcomers.iter().for_each(|&asset| self.mix[asset] = mean);
        self.mix = universe.in_proportion(&self.mix);
        match &mut self.rule {
            Rule::Uniform => self.mix = universe.uniform(),
            Rule::Newton(model) => model.admit(universe),
            Rule::Ogd(state) => {
                let descent = Descent::start(universe, state.risk + state.turnover)?;
                state.descent = descent.starting_at(&universe.gather(&self.mix))?;
                state.restarted_at = state.periods;
            }
            Rule::Blend(parts) => {
                parts.iter_mut().try_for_each(|(part, _)| part.relist(universe, newcomers))?
            }
            _ => {}
        }
        self.solve(universe);
        Ok(())
    }
}

/// What a mix has become by the end of a period.
fn drifted(mix: &[f64], excess: &[f64]) -> Vec<f64> {
    mix.iter().zip(excess).map(|(weight, gain)| weight * (1.0 + gain)).collect()
}
