//! The cheapest fixed linear policy that keeps a limit on unserved demand: a linear programme.
//!
//! The proofs are in `docs/proofs/provision.md`.

use std::f64::consts::LOG2_E;

use super::ordered::{in_order, sorted};
use crate::Status::{Checked, Enforced};
use crate::linalg::Work;
use crate::linalg::simplex::{Face, Vertex};
use crate::numerics::Solution;
use crate::numerics::logistic::ln;
use crate::numerics::rounding::{Sum, rounding};
use crate::numerics::vector::{add_scaled, dot, norm};
use crate::provision::{Terms, Totals};
use crate::{Error, Guarantee};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

/// The largest size of a policy's weights, with its constant in units of the mean demand.
const MAX_WEIGHT: f64 = 1e4;

/// It seldom takes a hundred.
const MAX_CUTS: usize = 1000;
const MAX_PIVOTS: usize = 50;
/// The share by which the search changes the cost: above rounding, and still nothing times the largest weight.
const TIE_BREAK: f64 = 1e-12;
/// The search ends once its policy is this many mean demands from an allowed one: for rounds, and for cells, whose
/// pooling loses far more.
const EXACT: f64 = 1e-8;
const POOLED: f64 = 1e-6;
/// The rounds that are summed plainly, before they enter a compensated sum.
const BLOCK: usize = 32;

/// An inequality that every allowed policy meets.
type Cut = Face<[f64; 5]>;

/// One round, or the sum of several: the features `(1, four past demands)`, and the demand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Round(pub [f64; 5], pub f64);

impl Round {
    fn add(&mut self, other: &Self) {
        add_scaled(&mut self.0, 1.0, &other.0);
        self.1 += other.1;
    }

    fn unserved(&self, policy: &[f64; 5]) -> f64 {
        self.1 - dot(&self.0, policy)
    }
}

/// The sum of the rounds that `counts`.
fn sum(rounds: &[Round], counts: impl Fn(&Round) -> bool) -> Round {
    let mut features = [Sum::default(); 5];
    let mut demand = Sum::default();
    for block in rounds.chunks(BLOCK) {
        let mut part = Round::default();
        for round in block {
            // A product, since no branch could be foreseen.
            let factor = f64::from(u8::from(counts(round)));
            add_scaled(&mut part.0, factor, &round.0);
            part.1 += factor * round.1;
        }
        features.iter_mut().zip(part.0).for_each(|(sum, feature)| sum.add(feature));
        demand.add(part.1);
    }
    Round(features.map(Sum::value), demand.value())
}

/// What a fixed policy has to keep.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparator {
    /// The most unserved demand, as a share of all demand.
    pub max_shortfall: f64,
    /// The least capacity of any round.
    pub min_capacity: Option<f64>,
    /// The greatest capacity of any round. It must leave room to keep the shortfall.
    pub max_capacity: Option<f64>,
}

impl Comparator {
    /// The convex part of the terms. A count of short rounds is not convex, so if that is the only limit, the policy
    /// may leave as much unserved as the capacities in `totals` did.
    pub(crate) fn under(terms: &Terms, totals: &Totals) -> Self {
        let as_served = totals.shortfall() * (1.0 + rounding(2.0 * totals.rounds as f64)) + rounding(4.0);
        let max_shortfall = terms.shortfall_limit().unwrap_or(as_served);
        // Capacities under the greatest that kept the shortfall show that the greatest, held throughout, keeps it.
        let is_enough = totals.shortfall() <= max_shortfall;
        Self {
            max_shortfall,
            min_capacity: terms.min_capacity,
            max_capacity: terms.max_capacity.filter(|_| is_enough),
        }
    }
}

/// The programme in units of the mean demand and as shares of all rounds, so that the total demand is 1.
struct Programme {
    rounds: Vec<Round>,
    max_shortfall: f64,
    /// Each bound on the capacity, with the side that is allowed: 1 for above, and -1 for below.
    bounds: Vec<(f64, f64)>,
    /// The relative error of any sum of the rounds. No term is negative, so none cancels.
    precision: f64,
}

impl Programme {
    fn new(rounds: &[Round], total: &Round, comparator: Comparator) -> Self {
        let unit = |index: usize| if index == 0 { total.0[0] } else { total.1 };
        let scale = |Round(features, demand): &Round| {
            Round(std::array::from_fn(|index| features[index] / unit(index)), demand / total.1)
        };
        // The first feature counts the rounds that were added up, plainly, in each entry.
        let pooled = rounds.iter().map(|round| round.0[0]).fold(1.0, f64::max);
        let precision = rounding(pooled + 2.0 * BLOCK as f64 + 12.0) + rounding(rounds.len() as f64).powi(2);
        let rounds: Vec<Round> = rounds.iter().map(scale).collect();
        let max_shortfall = comparator.max_shortfall;
        let scaled = |bound: f64| bound * total.0[0] / total.1;
        let least = comparator.min_capacity.map(scaled).map(|least| (1.0, least));
        let greatest = comparator.max_capacity.map(scaled).map(|greatest| (-1.0, greatest));
        // A bound past the largest weights is out of the programme's reach.
        let bounds = least.into_iter().chain(greatest).filter(|&(_, bound)| bound < MAX_WEIGHT).collect();
        Self { rounds, max_shortfall, bounds, precision }
    }

    /// The round in which `policy` is furthest past a bound, and by how much.
    fn furthest_past(&self, policy: &[f64; 5], (side, bound): (f64, f64)) -> Option<(&Round, f64)> {
        let past = |round: &Round| side * (bound - dot(&round.0, policy) / round.0[0]);
        self.rounds.iter().map(|round| (round, past(round))).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The inequality of a bound in the round that `policy` breaks it most, if that is by more than rounding.
    fn cut_at_bound(&self, policy: &[f64; 5], (side, bound): (f64, f64)) -> Option<Cut> {
        let (Round(features, _), past) = self.furthest_past(policy, (side, bound))?;
        let error = self.precision * (2.0 * bound * features[0] + MAX_WEIGHT * features.iter().sum::<f64>());
        let length = norm(features);
        let normal = features.map(|feature| -side * feature / length);
        (past > 1e-8 + 2.0 * error / features[0])
            .then(|| Cut { normal, offset: (error - side * bound * features[0]) / length })
    }

    /// The sum of the rounds that `policy` leaves short.
    fn short(&self, policy: &[f64; 5]) -> Round {
        sum(&self.rounds, |round| round.unserved(policy) > 0.0)
    }

    /// How much rounding can have changed the capacity or the unserved demand of a sum, for any policy.
    fn error(&self, sum: &Round) -> f64 {
        self.precision * (sum.1 + self.max_shortfall + MAX_WEIGHT * sum.0.iter().sum::<f64>())
    }

    /// The inequality that these rounds together leave no more unserved than all may.
    fn cut(&self, sum: &Round) -> Cut {
        let length = norm(&sum.0);
        let normal = sum.0.map(|feature| -feature / length);
        Cut { normal, offset: (self.max_shortfall + self.error(sum) - sum.1) / length }
    }

    /// A nearly allowed policy, and a lower bound on the capacity of every allowed one, by cutting planes: the
    /// rounds that a candidate leaves short, taken together, give an inequality that every allowed policy meets.
    fn relax(&self, total: &Round, tolerance: f64) -> ([f64; 5], f64) {
        let mut cuts = Cut::of_box(&[0.0; 5], &[-MAX_WEIGHT; 5], &[MAX_WEIGHT; 5]);
        cuts.push(self.cut(total));
        // That cut is parallel to the cost, so all its vertices tie, and pivots among them could cycle.
        let cost: [f64; 5] =
            std::array::from_fn(|axis| total.0[axis] * (1.0 + TIE_BREAK * (axis as f64).sqrt()));
        let mut vertex = Vertex::corner(&cuts, &cost);
        let mut lower = 1.0 - self.max_shortfall - 2.0 * self.precision;
        let mut work = Work::new(Work::BASE + 3e3 * self.rounds.len() as f64);
        loop {
            // From the last vertex it usually takes a pivot or two.
            let mut policy = [0.0; 5];
            for _ in 0..MAX_PIVOTS {
                policy = [0.0; 5];
                let Some(()) = vertex.pivot(&cuts, &cost, &mut policy) else { break };
                if vertex.refresh(&cuts).is_none() {
                    vertex = Vertex::corner(&cuts, &cost);
                }
            }
            let policy = policy.map(|weight| weight.clamp(-MAX_WEIGHT, MAX_WEIGHT));
            lower = lower.max(least_cost(&total.0, &cuts, &vertex) - self.error(total));
            let known = cuts.len();
            let is_broken = |short: &Round| {
                short.unserved(&policy) - self.max_shortfall
                    > tolerance * short.0[0] + 2.0 * self.error(short)
            };
            let short = self.short(&policy);
            cuts.extend(is_broken(&short).then(|| self.cut(&short)));
            cuts.extend(self.bounds.iter().filter_map(|&bound| self.cut_at_bound(&policy, bound)));
            if cuts.len() == known || known >= MAX_CUTS || !work.spend((10 * self.rounds.len()) as f64) {
                return (policy, lower);
            }
        }
    }

    /// Raises the constant until the limit is kept. Newton's method ends, as the shortfall is piecewise linear.
    fn repair(&self, policy: &mut [f64; 5]) {
        for &least in self.bounds.iter().filter(|&&(side, _)| side > 0.0) {
            policy[0] += self.furthest_past(policy, least).map_or(0.0, |(_, past)| past.max(0.0));
        }
        for _ in 0..200 {
            let cut = self.short(policy);
            let excess = cut.unserved(policy) - self.max_shortfall;
            if excess <= 0.0 {
                break;
            }
            policy[0] += excess / cut.0[0] + 1e-11;
        }
    }
}

/// No weights within the cuts cost less. By weak duality any multipliers from 0 up will do, with the box taking up what
/// they leave of the cost.
fn least_cost(cost: &[f64; 5], cuts: &[Cut], vertex: &Vertex<[f64; 5]>) -> f64 {
    let reach = |vector: &[f64; 5]| MAX_WEIGHT * vector.iter().map(|entry| entry.abs()).sum::<f64>();
    let (mut multipliers, mut leftover, mut value, mut magnitude) = ([0.0; 5], *cost, 0.0, 0.0);
    // Twice: the second pass balances what the rounding of the first has left.
    for _ in 0..2 {
        let unbalanced = std::mem::replace(&mut leftover, *cost);
        (value, magnitude) = (0.0, reach(cost));
        for (multiplier, (face, change)) in multipliers.iter_mut().zip(vertex.multipliers(&unbalanced)) {
            let Cut { normal, offset } = &cuts[face];
            *multiplier = (*multiplier + change).max(0.0);
            add_scaled(&mut leftover, *multiplier, normal);
            value -= *multiplier * offset;
            magnitude += *multiplier * (reach(normal) + offset.abs());
        }
    }
    value - reach(&leftover) - rounding(20.0) * magnitude
}

/// The policy of least total capacity.
pub fn best_policy(rounds: &[Round], comparator: Comparator) -> Solution {
    solve(rounds, comparator, EXACT)
}

fn solve(rounds: &[Round], comparator: Comparator, tolerance: f64) -> Solution {
    let raw = sum(rounds, |_| true);
    // No policy costs less than the least capacity, so if that serves every demand it is the answer.
    let least = comparator.min_capacity.unwrap_or(0.0);
    if rounds.iter().all(|round| round.1 <= least * round.0[0]) {
        let upper = least * raw.0[0];
        return Solution {
            weights: vec![least, 0.0, 0.0, 0.0, 0.0],
            lower: upper * (1.0 - rounding(4.0)),
            upper,
        };
    }
    let programme = Programme::new(rounds, &raw, comparator);
    let total = sum(&programme.rounds, |_| true);
    let (mut policy, lower) = programme.relax(&total, tolerance);
    programme.repair(&mut policy);
    let upper = dot(&total.0, &policy) * raw.1;
    policy[0] *= raw.1 / raw.0[0];
    // So that the gap is still one when it is rounded, as a share of the demand.
    let lower = (lower * raw.1).min(upper) - rounding(rounds.len() as f64 + 4.0) * upper.abs();
    Solution { weights: policy.into(), lower, upper }
}

/// Similar rounds pooled into at most 3,000 cells. Pooling lets a surplus in one round cover a shortage in
/// another, so the best policy for the cells costs no more than the best one for the rounds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    #[serde(serialize_with = "in_order")]
    cells: HashMap<u32, Round>,
    total: Round,
    /// The sum of the distances between capacity and demand.
    miss: f64,
}

impl Summary {
    /// Adds a round. The capacity that was chosen only helps to tell which rounds are alike.
    pub(crate) fn record(&mut self, round: Round, capacity: f64) {
        let Round([_, last, second, third, seasonal], demand) = round;
        self.total.add(&round);
        self.miss += (demand - capacity).abs();
        let rounds = self.total.0[0];
        // A float cast saturates. With no miss and no demand yet, any cell will do.
        let bin = |position: f64, bins: u32| (position as u32).min(bins - 1);
        let miss = 2.0 * (demand - capacity) * rounds / self.miss.max(f64::MIN_POSITIVE);
        // The inverse hyperbolic sine, which is even near 0 and logarithmic beyond.
        let surprise = bin(12.0 + 4.0 * ln(miss.abs() + (miss * miss + 1.0).sqrt()).copysign(miss), 30);
        let level = bin(6.0 + 2.0 * LOG2_E * ln(last * rounds / self.total.1.max(f64::MIN_POSITIVE)), 12);
        let shape = u32::from(last > second) + 2 * u32::from(second > third) + 4 * u32::from(seasonal > last);
        self.cells.entry((surprise * 12 + level) * 8 + shape).or_default().add(&round);
    }

    /// Adds another's rounds. Any rounds may share a cell, so those with one key do.
    pub(crate) fn merge(&mut self, other: &Self) {
        other.cells.iter().for_each(|(&key, round)| self.cells.entry(key).or_default().add(round));
        self.total.add(&other.total);
        self.miss += other.miss;
    }

    /// About how many bytes it takes.
    pub(crate) fn size(&self) -> usize {
        2 * size_of::<Round>() * self.cells.len()
    }

    /// Refuses a stored summary with a cell that no rounds can give.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let is_possible = |Round(features, demand): &Round| {
            features[0] >= 1.0
                && features.iter().chain([demand]).all(|sum| (0.0..f64::INFINITY).contains(sum))
        };
        if self.cells.values().all(is_possible) {
            Ok(())
        } else {
            Err(Error::invalid("a cell of the summary", "is empty or has a negative demand"))
        }
    }

    /// A lower bound on the total capacity of any allowed policy.
    pub(crate) fn least_capacity(&self, comparator: Comparator) -> f64 {
        let cells: Vec<Round> = sorted(&self.cells).into_values().collect();
        solve(&cells, comparator, POOLED).lower
    }

    /// C10: a bound on how much more capacity the recorded rounds took, by their `totals`, than any such policy.
    pub(crate) fn guarantee(&self, terms: &Terms, totals: &Totals) -> Guarantee {
        let least = self.least_capacity(Comparator::under(terms, totals));
        stated(terms, paid(totals) - least).capped_at(trivial_bound(terms, totals))
    }
}

fn precision(totals: &Totals) -> f64 {
    rounding(totals.rounds as f64 + 4.0)
}

fn paid(totals: &Totals) -> f64 {
    totals.capacity * (1.0 + precision(totals))
}

/// No policy costs less than the demand that it must serve.
fn trivial_bound(terms: &Terms, totals: &Totals) -> f64 {
    paid(totals) - (1.0 - Comparator::under(terms, totals).max_shortfall - precision(totals)) * totals.demand
}

/// C10 from the totals alone.
pub(crate) fn trivial_guarantee(terms: &Terms, totals: &Totals) -> Guarantee {
    let bound = trivial_bound(terms, totals);
    stated(terms, bound).capped_at(bound)
}

/// C10 for some services together, from that of each, or of each group of them.
pub(crate) fn together(terms: &Terms, parts: &[Guarantee], services: usize) -> Guarantee {
    if let ([only], 1) = (parts, services) {
        return only.clone();
    }
    let total = |part: fn(&Guarantee) -> Option<f64>| {
        let values = || parts.iter().map(|guarantee| part(guarantee).unwrap_or(f64::INFINITY));
        values().sum::<f64>() + rounding(parts.len() as f64) * values().map(f64::abs).sum::<f64>()
    };
    let mut guarantee = stated(terms, total(|part| part.value)).capped_at(total(|part| part.trivial));
    if services > 1 {
        guarantee.comparator.insert_str(0, "for each service, ");
    }
    guarantee
}

fn stated(terms: &Terms, value: f64) -> Guarantee {
    let keeps = match terms.shortfall_limit() {
        Some(_) => "keeps the limit on the shortfall over all these rounds",
        None => "leaves no more demand unserved than these capacities did",
    };
    let known = if terms.lead > 0 { ", as known the lead time before," } else { "" };
    let comparator = format!(
        "the cheapest fixed weighting of 1, the last three known demands and the last one at the same place in the shortest cycle{known} that {keeps}, with weights up to {MAX_WEIGHT} in units of the mean demand"
    );
    let least = "that weighting keeps the least capacity too";
    let greatest = "that weighting keeps the greatest capacity too, unless these capacities missed the limit on the shortfall";
    let free = "that weighting is free of any limit on short rounds, whole replicas and cooldown, which are not convex";
    let is_free = terms.max_short_rounds.is_some() || terms.replica_size.is_some() || terms.cooldown > 0;
    let notes = [
        terms.min_capacity.and(Some(least)),
        terms.max_capacity.and(Some(greatest)),
        is_free.then_some(free),
    ];
    let guarantee = Guarantee::new("C10", value, 0.0, comparator)
        .assuming(Checked, "no demand is negative")
        .assuming(Enforced, "that weighting is linear: a negative capacity is not cut off at 0, and counts as unserved demand")
        .assuming(Enforced, "the regret is total capacity, and takes no account of whether the learner kept the limit");
    notes.into_iter().flatten().fold(guarantee, |guarantee, note| guarantee.assuming(Enforced, note))
}
