//! One forecast from several, with nothing to tune.
//!
//! Six convex mixes of the forecasts are kept: ML-Poly at four rates of forgetting, the mean and the median. Each is
//! a candidate as it is, and with its bias corrected at three rates. Exponential weights mix the candidates. The
//! result is again a convex mix of the forecasts, plus a bias.

mod bias;
mod criterion;
mod fading;
mod panel;
mod polynomial;

use std::iter::zip;

use serde::{Deserialize, Serialize};

use crate::models::ExponentialWeights;
use crate::numerics::vector::add_scaled;
use crate::{Error, check};
use bias::Bias;
pub use criterion::Criterion;
pub(crate) use fading::Fading;
use panel::{FIRST_TARGETS, Targets};
pub(crate) use polynomial::Polynomial;

/// The most forecasters. The sums behind the certificate grow with the square of their number.
#[doc(hidden)]
pub const MAX_FORECASTERS: usize = 1000;

/// Memories of all the rounds, and of about 100, 20 and 4.
const FORGETTING: [f64; 4] = [0.0, 0.01, 0.05, 0.25];
const MEAN: usize = FORGETTING.len();
const MEDIAN: usize = MEAN + 1;
const MIXES: usize = MEDIAN + 1;
/// The mean error of about 100 rounds, of 10, and the last error.
const BIAS_RATES: [f64; 3] = [0.01, 0.1, 1.0];
const MAX_CANDIDATES: usize = MIXES * (1 + BIAS_RATES.len());
/// The rate at which a typical error or loss follows the latest.
const RECENT: f64 = 0.1;
/// The share of the candidates' weight that is dealt out afresh in each round: a new leader every 200 rounds or so.
const SWITCHING: f64 = 0.005;
/// A candidate or a forecaster whose recent errors are this many times the best one's is left out, as even its least weight would show.
const MAX_ERROR_RATIO: f64 = 50.0;
/// No mix or bias that is made from allowed numbers comes near this, and its square is finite.
const FARTHEST: f64 = 1e70;

/// The mix of the forecasts that are present. It is summed from one of them, so equal forecasts give exactly that.
fn weighted(forecasts: &[Option<f64>], weights: &[f64]) -> f64 {
    let terms = || zip(forecasts, weights).filter_map(|(forecast, &weight)| Some(((*forecast)?, weight)));
    let (origin, _) = terms().max_by(|left, right| left.1.total_cmp(&right.1)).unwrap_or_default();
    origin + terms().map(|(forecast, weight)| weight * (forecast - origin)).sum::<f64>()
}

/// A combined forecast, with all that is needed to learn from its target later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Combination {
    /// The forecasts as they were given; `None` for an absent forecaster.
    pub forecasts: Vec<Option<f64>>,
    /// The forecasts times the weights, plus the bias.
    pub prediction: f64,
    /// A weight for each forecaster. They sum to 1, and an absent one has 0.
    pub weights: Vec<f64>,
    /// What was added to the mix.
    pub bias: f64,
    /// The forecasters that were taken as absent, since their forecasts were wildly far from the others or from the targets.
    pub set_aside: Vec<usize>,
    /// How many targets were known.
    known: u64,
    mixes: [f64; MIXES],
    candidates: Vec<f64>,
}

/// The forecasts without those that were set aside.
fn heeded(forecasts: &[Option<f64>], set_aside: &[usize]) -> Vec<Option<f64>> {
    let mut heeded = forecasts.to_vec();
    set_aside.iter().for_each(|&index| heeded[index] = None);
    heeded
}

fn check_forecasts(forecasts: &[Option<f64>]) -> Result<(), Error> {
    if forecasts.len() > MAX_FORECASTERS {
        let problem = format!("must be at most {MAX_FORECASTERS}, got {}", forecasts.len());
        return Err(Error::invalid("the forecasters", problem));
    } else if forecasts.iter().all(Option::is_none) {
        return Err(Error::invalid("a round", "needs at least one forecast"));
    }
    forecasts.iter().flatten().try_for_each(|&forecast| check::number("a forecast", forecast).map(drop))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Candidate {
    bias: Bias,
    typical_error: Fading,
}

/// Mixes forecasts of one quantity. A forecaster is known by its position; a longer row brings new ones.
///
/// ```
/// use regretta::aggregation::{Aggregator, Criterion};
/// let mut aggregator = Aggregator::new(Criterion::Squared, false)?;
/// for round in 0..200 {
///     let target = f64::from(round);
///     let noise = f64::from(round * 7 % 5) - 2.0;
///     let combination = aggregator.combine(vec![Some(target + 0.1 * noise.abs()), Some(target + 3.0 * noise)])?;
///     aggregator.learn(&combination, target)?;
/// }
/// assert!(aggregator.combine(vec![Some(200.0), Some(203.0)])?.weights[0] > 0.9);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aggregator {
    criterion: Criterion,
    learners: [Polynomial; FORGETTING.len()],
    /// The mixes as they are, then with each rate of correction.
    candidates: Vec<Candidate>,
    shares: Vec<f64>,
    typical_loss: Fading,
    /// Each forecaster's recent absolute error.
    errors: Vec<Fading>,
    targets: Option<Targets>,
}

impl Aggregator {
    /// One that has seen no target. Unless it `corrects_bias`, every prediction is a convex mix of the forecasts.
    pub fn new(criterion: Criterion, corrects_bias: bool) -> Result<Self, Error> {
        criterion.validate()?;
        let count = if corrects_bias { MAX_CANDIDATES } else { MIXES };
        Ok(Self {
            criterion,
            learners: FORGETTING.map(|_| Polynomial::new()),
            candidates: vec![Candidate::default(); count],
            shares: vec![1.0 / count as f64; count],
            typical_loss: Fading::default(),
            errors: Vec::new(),
            targets: None,
        })
    }

    /// The loss that it learns by.
    pub fn criterion(&self) -> Criterion {
        self.criterion
    }

    /// Combines one round's forecasts, and changes nothing.
    pub fn combine(&self, forecasts: Vec<Option<f64>>) -> Result<Combination, Error> {
        check_forecasts(&forecasts)?;
        let set_aside = self.wild(&forecasts);
        let mut ranked = panel::ranked(&forecasts);
        ranked.retain(|(index, _)| !set_aside.contains(index));
        let heeded = heeded(&forecasts, &set_aside);
        let contenders = self.contenders(&heeded);
        let shares = self.active_shares();
        let mut mixes = [0.0; MIXES];
        let mut weights = vec![0.0; forecasts.len()];
        let mut own = vec![0.0; forecasts.len()];
        for (index, mix) in mixes.iter_mut().enumerate() {
            *mix = self.mix(index, [&heeded, &contenders], &ranked, &mut own);
            add_scaled(&mut weights, shares.iter().skip(index).step_by(MIXES).sum(), &own);
        }
        let biases = || self.candidates.iter().map(|candidate| candidate.bias.value);
        let bias = zip(biases(), shares).map(|(bias, share)| bias * share).sum::<f64>() + 0.0;
        let candidates = zip(biases(), mixes.iter().cycle()).map(|(bias, mix)| mix + bias).collect();
        let mix = weighted(&heeded, &weights);
        // No correction makes negative what has never been so.
        let is_signed = ranked[0].1 < 0.0 || self.targets.is_some_and(|targets| targets.least < 0.0);
        let bias = if is_signed { bias } else { bias.max(0.0 - mix) };
        let prediction = (mix + bias).clamp(-check::MAX_MAGNITUDE, check::MAX_MAGNITUDE);
        let known = self.typical_loss.count();
        Ok(Combination { forecasts, prediction, weights, bias, set_aside, known, mixes, candidates })
    }

    /// The forecasters that [`combine`](Self::combine) would set aside.
    pub fn wild(&self, forecasts: &[Option<f64>]) -> Vec<usize> {
        self.targets
            .map_or(Vec::new(), |targets| targets.wild(forecasts, self.candidates[MEDIAN].typical_error))
    }

    /// Writes the weights of one of the mixes, and returns its value.
    fn mix(
        &self,
        index: usize,
        [forecasts, contenders]: [&[Option<f64>]; 2],
        ranked: &[(usize, f64)],
        weights: &mut [f64],
    ) -> f64 {
        let groups = match index {
            MEAN => [ranked; 2],
            MEDIAN => panel::middle(ranked),
            _ => return self.learners[index].mix(contenders, weights),
        };
        weights.fill(0.0);
        for group in groups {
            group.iter().for_each(|&(forecaster, _)| weights[forecaster] += 0.5 / group.len() as f64);
        }
        weighted(forecasts, weights)
    }

    /// The forecasts without the far worse ones. ML-Poly tries each now and then, which would cost more than all else.
    fn contenders(&self, forecasts: &[Option<f64>]) -> Vec<Option<f64>> {
        let error = |forecaster: usize| {
            let known = self.errors.get(forecaster).filter(|error| error.count() >= FIRST_TARGETS);
            forecasts[forecaster].and(known).map(|error| error.mean())
        };
        let limit = MAX_ERROR_RATIO * (0..forecasts.len()).filter_map(error).fold(f64::INFINITY, f64::min);
        let is_active = |forecaster| error(forecaster).is_none_or(|error| error <= limit);
        (0..forecasts.len())
            .map(|forecaster| forecasts[forecaster].filter(|_| is_active(forecaster)))
            .collect()
    }

    /// The candidates' shares, without the far worse ones.
    fn active_shares(&self) -> [f64; MAX_CANDIDATES] {
        let errors = || self.candidates.iter().map(|candidate| candidate.typical_error.mean());
        let limit = MAX_ERROR_RATIO * errors().fold(f64::INFINITY, f64::min);
        let mut shares = [0.0; MAX_CANDIDATES];
        for ((active, &share), error) in zip(zip(&mut shares, &self.shares), errors()) {
            *active = if error <= limit { share } else { 0.0 };
        }
        let total: f64 = shares.iter().sum();
        shares.map(|share| share / total)
    }

    /// Learns the target of an earlier combination. Targets may come late, in any order, or never.
    pub fn learn(&mut self, combination: &Combination, target: f64) -> Result<(), Error> {
        check::number("the target", target)?;
        self.validate_combination(combination)?;
        self.reweigh(combination, target);
        self.targets = Some(Targets::with(self.targets, target));
        let heeded = heeded(&combination.forecasts, &combination.set_aside);
        let contenders = self.contenders(&heeded);
        self.errors.resize(self.errors.len().max(heeded.len()), Fading::default());
        for (error, forecast) in zip(&mut self.errors, heeded.iter()) {
            forecast.iter().for_each(|forecast| error.add((forecast - target).abs(), RECENT));
        }
        for (index, (candidate, served)) in zip(&mut self.candidates, &combination.candidates).enumerate() {
            candidate.typical_error.add((served - target).abs(), RECENT);
            if let Some(correction) = (index / MIXES).checked_sub(1) {
                let error = combination.mixes[index % MIXES] - target;
                candidate.bias.learn(self.criterion, error, BIAS_RATES[correction]);
            }
        }
        for (index, learner) in self.learners.iter_mut().enumerate() {
            let mix = combination.mixes[index];
            let mut slope = self.criterion.slope(mix - target);
            let typical_error = self.candidates[index].typical_error.mean();
            if self.criterion.level().is_none() {
                // In units of the recent errors, so that a stormy spell does not outweigh all the calm ones.
                slope = if typical_error > 0.0 { slope / typical_error } else { 0.0 };
            }
            learner.learn(&contenders, mix, target, slope, FORGETTING[index]);
        }
        Ok(())
    }

    /// Moves the shares to the candidates that lost least.
    fn reweigh(&mut self, combination: &Combination, target: f64) {
        let loss = self.criterion.value(combination.prediction - target);
        // The errors within one delay are much alike, so together they count as one round.
        let alike = 1.0 + self.typical_loss.count().saturating_sub(combination.known) as f64;
        self.typical_loss.add(loss, RECENT);
        // Bayes' rule for normal errors, or for Laplace's, where one round counts no more than a typical one. A far
        // quantile is judged by its rare misses, which must count in full.
        let temperature = match self.criterion.level() {
            None => 2.0 * self.typical_loss.mean().max(loss),
            Some(level) => (self.typical_loss.mean() / level.min(1.0 - level)).max(loss) / 2.0,
        };
        let mut likelihoods = [0.0; MAX_CANDIDATES];
        let likelihoods = &mut likelihoods[..self.shares.len()];
        for (loss, candidate) in zip(&mut *likelihoods, &combination.candidates) {
            *loss = self.criterion.value(candidate - target);
        }
        let least = likelihoods.iter().copied().fold(f64::INFINITY, f64::min);
        likelihoods.iter_mut().for_each(|entry| *entry = libm::exp((least - *entry) / (alike * temperature)));
        ExponentialWeights::with_floor(SWITCHING / alike / self.shares.len() as f64)
            .update(&mut self.shares, likelihoods);
    }

    /// Refuses a stored combination that this aggregator cannot have made.
    pub(crate) fn validate_combination(&self, combination: &Combination) -> Result<(), Error> {
        let Combination { forecasts, prediction, weights, set_aside, mixes, candidates, .. } = combination;
        check_forecasts(forecasts)?;
        check::number("the prediction", *prediction)?;
        let fits = weights.len() == forecasts.len()
            && candidates.len() == self.candidates.len()
            && set_aside.iter().all(|&index| index < forecasts.len())
            && mixes.iter().chain(candidates).all(|value| value.abs() <= FARTHEST);
        if fits { Ok(()) } else { Err(Error::invalid("a combination", "must be one of this aggregator's")) }
    }

    /// Refuses a stored aggregator whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.criterion.validate()?;
        let fits = [MIXES, MAX_CANDIDATES].contains(&self.candidates.len())
            && self.shares.len() == self.candidates.len()
            && self.shares.iter().all(|&share| share.is_normal() && (0.0..=1.0).contains(&share))
            && self
                .candidates
                .iter()
                .all(|candidate| candidate.bias.is_valid() && candidate.typical_error.is_size())
            && self.learners.iter().all(Polynomial::is_valid)
            && self.errors.iter().all(|error| error.is_size())
            && self.typical_loss.is_size();
        if fits {
            Ok(())
        } else {
            Err(Error::invalid("the aggregator", "has parts that do not fit together"))
        }
    }
}
