//! Mixes the linear model with the two baselines, so that it cannot lose much to either.
//!
//! The rule is exponential weights with a fixed share, at a temperature that rises with the mixability gap as in
//! AdaHedge. `docs/proofs/baselines.md` proves the bound, in the names used here.

use libm::log;
use serde::{Deserialize, Serialize};

use super::losses::{Family, TargetKind, label_probability};
use super::{ExponentialWeights, Loss};
use crate::Guarantee;
use crate::Status::Enforced;
use crate::numerics::Real;
use crate::numerics::logistic::decay;

pub(super) const NAME: &str = "baselines";

/// The linear model, the running mean and the previous target.
const EXPERTS: usize = 3;
/// A baseline's weight before any row. The floor falls from here with the square of the rounds, so that the weight
/// shared out over a whole stream is finite.
const FIRST_FLOOR: f64 = 0.1;
/// Bounds the sum over all rounds of `-ln(1 - EXPERTS x floor)`.
const SHARING_COST: f64 = 0.21;
/// The largest gap for a given temperature. It balances the two terms of the bound, in which the temperature has a
/// factor of about 10.
const GAP_PER_TEMPERATURE: f64 = 8.0;
/// The temperature is at least this share of a loss that no expert avoided. Otherwise the previous target would win
/// the calm between two spikes, and then repeat the second.
const SURPRISE: f64 = 0.1;
/// A likelihood of `exp(-100)` already puts an expert on the floor, and smaller ones could underflow.
const LARGEST_EXPONENT: f64 = 100.0;
/// Bounds the rounding error of a round, as a share of the magnitudes in it. The proof needs a ninth of it.
const ROUNDING: f64 = 1e-12;

/// The expected targets of one round.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mixed {
    pub(super) experts: [f64; EXPERTS],
    pub(super) expected: f64,
}

impl Mixed {
    pub(super) fn baselines(&self) -> [f64; 2] {
        [self.experts[1], self.experts[2]]
    }

    pub(super) fn is_valid(&self, loss: impl Family) -> bool {
        let mut all = self.experts.iter().chain([&self.expected]);
        all.all(|&expected| expected.is_finite() && loss.interior(expected) == expected)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct BaselineMixture {
    weights: [f64; EXPERTS],
    /// The rows that the model had learnt before the mixture began.
    earlier_rounds: u64,
    rounds: u64,
    /// One over the learning rate. It never falls.
    temperature: f64,
    /// The total mixability gap: the loss served, minus the mix loss.
    gap: f64,
    /// The regret that the weights were not shown, on outliers and on rows served before the mixture began.
    unmixed_regret: f64,
    /// What each baseline's expert has lost beyond the baseline itself, which takes in outliers.
    stand_in_regrets: [f64; 2],
    /// The total size of the numbers that were rounded.
    magnitude: f64,
}

fn floor(rounds: u64) -> f64 {
    let next = rounds as f64 + 1.0;
    FIRST_FLOOR / (next * next)
}

/// `ln(x)` to within rounding, and cheap in the usual case that `x` is nearly 1.
#[inline]
fn log_near_one(x: f64) -> f64 {
    if (x - 1.0).abs() < 1e-9 { x - 1.0 } else { log(x) }
}

/// `exp(rise)`.
#[inline(always)]
fn growth(rise: f64) -> f64 {
    let fall = decay(rise);
    std::hint::select_unpredictable(rise > 0.0, 1.0 / fall, fall)
}

impl BaselineMixture {
    pub(super) fn new(loss: Loss, earlier_rounds: u64) -> Self {
        let floor = floor(earlier_rounds);
        let temperature = match loss.target_kind() {
            // Numbers have no known unit, so the rows alone set the temperature.
            TargetKind::Number | TargetKind::Count => 1e-200,
            // Bayes' rule, which has no gap while labels come on time.
            TargetKind::Label | TargetKind::Class => 1.0,
        };
        Self {
            weights: [1.0 - 2.0 * floor, floor, floor],
            earlier_rounds,
            rounds: 0,
            temperature,
            gap: 0.0,
            unmixed_regret: 0.0,
            stand_in_regrets: [0.0; 2],
            magnitude: 0.0,
        }
    }

    /// Takes the place of the mixture that served the rows so far, and owes its bound. This one has only rehearsed
    /// them, so it gets no credit for a negative gap.
    pub(super) fn succeed(&mut self, earlier: &Self) {
        self.unmixed_regret = earlier.guarantee("").value.unwrap_or(f64::MAX) - self.gap.min(0.0);
        self.stand_in_regrets = [0.0; 2];
    }

    pub(super) fn is_valid(&self) -> bool {
        self.weights.iter().all(|&weight| weight > 0.0)
            && (self.weights.iter().sum::<f64>() - 1.0).abs() < 1e-9
            && self.temperature > 0.0
            && self.earlier_rounds.max(self.rounds) < u64::MAX / 4
    }

    pub(super) fn weights(&self) -> [f64; EXPERTS] {
        self.weights
    }

    /// Makes the weights no quicker to move than this temperature allows.
    pub(super) fn heat(&mut self, temperature: f64) {
        self.temperature = self.temperature.max(temperature);
    }

    /// Mixes what the experts expect.
    #[inline]
    pub(super) fn mix(&self, loss: impl Family, experts: [f64; EXPERTS]) -> Mixed {
        let [model, mean, previous] = experts;
        let expected = model + self.weights[1] * (mean - model) + self.weights[2] * (previous - model);
        // Rounding must not take it below them all, and so below 0.
        let lowest = model.at_most(mean).at_most(previous);
        Mixed { experts, expected: loss.interior(expected.at_least(lowest)) }
    }

    /// Charges a row that the weights are not to see, given the losses of what was served and of the baselines.
    #[cold]
    pub(super) fn charge(&mut self, loss: Loss, weight: f64, served: f64, [mean, previous]: [f64; 2]) {
        self.unmixed_regret += weight * (served - mean.min(previous)).max(0.0);
        self.magnitude += weight * (served + loss.target_kind().rounding_unit()) + self.unmixed_regret;
    }

    /// The same for a row that was served before the mixture began, which counts as a round.
    #[cold]
    pub(super) fn pass_over(&mut self, loss: Loss, weight: f64, served: f64, baselines: [f64; 2]) {
        self.rounds += 1;
        self.charge(loss, weight, served, baselines);
    }

    /// `baselines` are what they expected themselves. The experts that stand in for them may differ.
    #[inline(always)]
    pub(super) fn learn(
        &mut self,
        loss: impl Family,
        mixed: &Mixed,
        baselines: [f64; 2],
        target: f64,
        weight: f64,
    ) {
        self.rounds += 1;
        if mixed.baselines() != baselines {
            self.charge_stand_ins(loss, [mixed.baselines(), baselines], target, weight);
        }
        let rule = ExponentialWeights::with_floor(floor(self.earlier_rounds + self.rounds));
        match loss.target_kind() {
            // The likelihoods are then the probabilities themselves, which spares every log and exp.
            TargetKind::Label if weight == 1.0 && self.temperature == 1.0 => {
                let likelihoods = mixed.experts.map(|expected| label_probability(expected, target));
                let evidence = rule.update(&mut self.weights, &likelihoods);
                self.gap += log_near_one(evidence / label_probability(mixed.expected, target));
            }
            TargetKind::Label | TargetKind::Class | TargetKind::Number | TargetKind::Count => {
                self.learn_tempered(rule, loss, mixed, target, weight)
            }
        }
        self.magnitude += LARGEST_EXPONENT * self.temperature + self.gap.abs();
        self.temperature = self.temperature.at_least(self.gap / GAP_PER_TEMPERATURE);
    }

    #[inline(always)]
    fn learn_tempered(
        &mut self,
        rule: ExponentialWeights,
        loss: impl Family,
        mixed: &Mixed,
        target: f64,
        weight: f64,
    ) {
        let served = weight * loss.of_expectation(mixed.expected, target);
        let losses = mixed.experts.map(|expected| weight * loss.of_expectation(expected, target));
        let least = losses.into_iter().fold(f64::INFINITY, f64::at_most);
        // No single row may multiply a weight by more than about e.
        self.temperature = self.temperature.at_least((served - least).at_least(SURPRISE * least));
        let exponent = |loss: f64| ((loss - least) / self.temperature).at_most(LARGEST_EXPONENT);
        // Over the model's likelihood, there are only two exponentials, and the evidence is usually all but 1.
        let own = exponent(losses[0]);
        let ratios = [1.0, growth(own - exponent(losses[1])), growth(own - exponent(losses[2]))];
        let evidence = rule.update(&mut self.weights, &ratios);
        self.gap += served - least + self.temperature * (log_near_one(evidence) - own);
        self.magnitude += served + least + weight * loss.target_kind().rounding_unit();
    }

    #[inline(never)]
    fn charge_stand_ins(
        &mut self,
        loss: impl Family,
        [experts, baselines]: [[f64; 2]; 2],
        target: f64,
        weight: f64,
    ) {
        for ((regret, expert), baseline) in self.stand_in_regrets.iter_mut().zip(experts).zip(baselines) {
            if expert != baseline {
                let [paid, own] =
                    [expert, baseline].map(|expected| weight * loss.of_expectation(expected, target));
                // The credit is limited, or the rounding of a wild baseline's loss would swamp the bound.
                *regret += paid - own.min(2.0 * paid);
                self.magnitude += 3.0 * paid + weight * loss.target_kind().rounding_unit() + regret.abs();
            }
        }
    }

    /// A certain bound on the total loss served, minus that of either baseline.
    pub(super) fn guarantee(&self, comparator: &str) -> Guarantee {
        let mixing = self.temperature * (SHARING_COST - log(floor(self.earlier_rounds + self.rounds)));
        let gap = self.gap.max(0.0);
        let outliers = self.unmixed_regret + self.stand_in_regrets.into_iter().fold(0.0, f64::max);
        let rounding = ROUNDING * (self.magnitude + mixing + gap + outliers);
        let guarantee = Guarantee::new(NAME, mixing + gap + outliers + rounding, 0.0, comparator)
            .with_term("mixing", mixing)
            .with_term("gap", gap)
            .with_term("outliers", outliers)
            .with_term("rounding", rounding)
            .assuming(
                Enforced,
                "the model and the baselines are scored as they were served, each row by its weight",
            );
        match self.earlier_rounds {
            0 => guarantee,
            rows => guarantee.assuming(
                Enforced,
                format!("the first {rows} rows, learnt by a release without this rule, are left out"),
            ),
        }
    }
}
