//! How each verdict follows from the measurements. A rule decides only where a whole interval is on one side.

use serde::Serialize;

use crate::simulate::fit::Estimate;

/// What the numbers say of a claim.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Supported,
    PartlySupported,
    Contradicted,
    Inconclusive,
}

impl Verdict {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Supported => "Supported",
            Self::PartlySupported => "Partly supported",
            Self::Contradicted => "Contradicted",
            Self::Inconclusive => "Inconclusive",
        }
    }
}

/// A rule in words, and its verdict.
#[derive(Debug, Serialize)]
pub(super) struct Ruling {
    pub(super) rule: &'static str,
    pub(super) verdict: Verdict,
}

/// Whether something holds; `None` if the interval cannot tell.
type Part = Option<bool>;

fn ruling(rule: &'static str, parts: &[Part]) -> Ruling {
    let verdict = match (parts.contains(&Some(true)), parts.contains(&Some(false)), parts.contains(&None)) {
        (true, false, false) => Verdict::Supported,
        (true, true, _) => Verdict::PartlySupported,
        (false, true, false) => Verdict::Contradicted,
        _ => Verdict::Inconclusive,
    };
    Ruling { rule, verdict }
}

fn above(estimate: Estimate, level: f64) -> Part {
    estimate.within(level, f64::INFINITY)
}

fn below(estimate: Estimate, level: f64) -> Part {
    estimate.within(f64::NEG_INFINITY, level)
}

/// One that fails refutes them all.
fn all(parts: impl Iterator<Item = Part>) -> Part {
    let parts: Vec<Part> = parts.collect();
    if parts.contains(&Some(false)) { Some(false) } else { (!parts.contains(&None)).then_some(true) }
}

/// Half way between a square root and a line.
const ROOT_OR_LINE: f64 = 0.75;

pub(super) fn tracks_theorem_1(
    misses: &[Estimate],
    delta: f64,
    theorem: &[Estimate],
    quiet_azuma: &[Estimate],
) -> Ruling {
    let holds = all(misses.iter().map(|&rate| below(rate, delta)));
    let tracks = all(theorem.iter().map(|&ratio| below(ratio, 5.0)));
    let is_well_below = all(quiet_azuma.iter().map(|&ratio| above(ratio, 5.0)));
    let rule = "The bound must be missed less often than δ; \"track\" is taken as within a factor of 5, and \"well below\" as beyond it.";
    ruling(rule, &[holds, tracks, is_well_below])
}

pub(super) fn grows_like_a_logarithm(exponent: Estimate) -> Ruling {
    ruling(
        "The exponent must be below 0.3, nearer a logarithm's than a square root's.",
        &[below(exponent, 0.3)],
    )
}

pub(super) fn root_against_line(full: Estimate, bandit: Estimate) -> Ruling {
    let rule = "A square root means p below 0.75, and linear means p above it.";
    ruling(rule, &[below(full, ROOT_OR_LINE), above(bandit, ROOT_OR_LINE)])
}

pub(super) fn exponents_differ(difference: Estimate) -> Ruling {
    ruling("The difference must be above 0.25.", &[above(difference, 0.25)])
}

pub(super) fn weakly_correlated(correlation: Estimate) -> Ruling {
    let rule = "Weak means within ±0.3. A union bound holds at any correlation, so this tests nothing in the theorem.";
    ruling(rule, &[correlation.within(-0.3, 0.3)])
}

pub(super) fn grows_like_a_root(exponent: Estimate) -> Ruling {
    ruling("As in Figure 2(a), a square root means p below 0.75.", &[below(exponent, ROOT_OR_LINE)])
}

pub(super) fn always_falls(changes: &[Estimate]) -> Ruling {
    ruling("It must fall from each m to the next.", &[all(changes.iter().map(|&change| below(change, 0.0)))])
}

pub(super) fn falls_like_a_reciprocal(exponent: Estimate) -> Ruling {
    ruling("The exponent must be between −1.25 and −0.75.", &[exponent.within(-1.25, -0.75)])
}

pub(super) fn certificate_is_closer(misses: &[Estimate], delta: f64, over_theorem: &[Estimate]) -> Ruling {
    let holds = all(misses.iter().map(|&rate| below(rate, delta)));
    let is_closer = all(over_theorem.iter().map(|&ratio| below(ratio, 1.0)));
    ruling(
        "C1 must be missed less often than δ, and be below Theorem 1 at every noise level.",
        &[holds, is_closer],
    )
}

pub(super) fn printed_step_is_linear(printed: Estimate, repaired: &[Estimate]) -> Ruling {
    let are_repaired = all(repaired.iter().map(|&exponent| below(exponent, 0.65)));
    ruling(
        "The printed step's exponent must be above 0.8, and the other two below 0.65.",
        &[above(printed, 0.8), are_repaired],
    )
}

pub(super) fn damping_removes_the_root(exponent: Estimate, gain: Estimate) -> Ruling {
    let rule = "The paper's exponent must be above 0.3, and the damped step must end lower. A negative regret beats every fixed point.";
    ruling(rule, &[above(exponent, 0.3), above(gain, 0.0)])
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Contradicted, Inconclusive, PartlySupported, Supported};
    use super::*;

    fn near(value: f64) -> Estimate {
        Estimate { value, interval: [value - 0.02, value + 0.02] }
    }

    #[test]
    fn a_rule_of_one_number_supports_contradicts_or_waits() {
        type Rule = fn(Estimate) -> Ruling;
        let rules: [(Rule, [f64; 3]); 5] = [
            (grows_like_a_logarithm, [0.15, 0.5, 0.3]),
            (exponents_differ, [0.5, 0.0, 0.25]),
            (weakly_correlated, [-0.1, -0.6, 0.3]),
            (grows_like_a_root, [0.5, 1.0, 0.75]),
            (falls_like_a_reciprocal, [-1.0, -0.38, -1.25]),
        ];
        for (rule, values) in rules {
            assert_eq!(
                values.map(|value| rule(near(value)).verdict),
                [Supported, Contradicted, Inconclusive]
            );
            assert_eq!(rule(near(f64::NAN)).verdict, Inconclusive);
        }
    }

    #[test]
    fn a_rule_of_several_parts_weighs_each() {
        for (ruling, expected) in [
            (root_against_line(near(0.5), near(1.0)), Supported),
            (root_against_line(near(1.0), near(1.0)), PartlySupported),
            (root_against_line(near(1.0), near(0.5)), Contradicted),
            (root_against_line(near(1.0), near(0.75)), Inconclusive),
            (always_falls(&[near(-1.0), near(-1.0)]), Supported),
            (always_falls(&[near(-1.0), near(0.0)]), Inconclusive),
            (always_falls(&[near(-1.0), near(0.0), near(1.0)]), Contradicted),
            (tracks_theorem_1(&[near(0.0)], 0.05, &[near(2.0)], &[near(9.0)]), Supported),
            (tracks_theorem_1(&[near(0.0)], 0.05, &[near(2.0), near(30.0)], &[near(9.0)]), PartlySupported),
            (certificate_is_closer(&[near(0.0)], 0.05, &[near(0.5)]), Supported),
            (certificate_is_closer(&[near(0.2)], 0.05, &[near(2.0)]), Contradicted),
            (printed_step_is_linear(near(1.0), &[near(0.5)]), Supported),
            (printed_step_is_linear(near(0.5), &[near(0.5), near(1.0)]), Contradicted),
            (damping_removes_the_root(near(0.5), near(9.0)), Supported),
            (damping_removes_the_root(near(0.1), near(-9.0)), Contradicted),
        ] {
            assert_eq!(ruling.verdict, expected, "{}", ruling.rule);
        }
    }
}
