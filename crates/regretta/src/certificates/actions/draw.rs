//! One round as certificate C6 reads it.

use serde::{Deserialize, Serialize};

use crate::{Error, check};

/// What is known of a policy's action **before** the draw. Neither number may depend on which action is drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outlook {
    pub(super) least_probability: f64,
    pub(super) guess: f64,
}

impl Outlook {
    /// Nothing is known, as in a log that has only the drawn action's probability.
    pub(crate) const BLIND: Self = Self { least_probability: 0.0, guess: 0.0 };

    /// The action's probability is at least `least_probability`, after any limit has changed the draw. Any `guess` of
    /// its reward is valid, and a good one tightens the certificate.
    pub(crate) fn new(least_probability: f64, guess: f64) -> Self {
        Self { least_probability, guess }
    }

    pub(crate) fn validate(self) -> Result<(), Error> {
        check::number("a guess", self.guess)?;
        if (0.0..=1.0).contains(&self.least_probability) {
            return Ok(());
        }
        Err(Error::invalid("a probability", format!("must be from 0 to 1, got {}", self.least_probability)))
    }
}

/// What a round's reward says of a policy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Evidence {
    /// Its action was drawn, with this probability.
    Drawn { outlook: Outlook, probability: f64 },
    /// It is randomised, and would have drawn the action `weight` times as often.
    Weighted { guess: f64, weight: f64 },
}

/// How one draw bears on each policy. List a policy once at most.
///
/// A policy that is not listed counts as [passed over](Self::passed) with its standing outlook, at no cost in time.
/// That outlook is [blind](Outlook::BLIND) at first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Draw {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) passed: Vec<(usize, Outlook)>,
    pub(super) evidence: Vec<(usize, Evidence)>,
    /// A policy's standing outlook from the next round on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) standing: Option<(usize, Outlook)>,
}

impl Draw {
    /// A draw in which policy `i` is action `i`, and every action's probability is known.
    pub(crate) fn of_actions(probabilities: &[f64], guesses: &[f64], action: usize) -> Self {
        let mut draw = Self { passed: Vec::with_capacity(probabilities.len()), ..Self::default() };
        for (policy, (&probability, &guess)) in probabilities.iter().zip(guesses).enumerate() {
            let outlook = Outlook::new(probability, guess);
            if policy == action {
                draw.drawn(policy, outlook, probability);
            } else {
                draw.passed(policy, outlook);
            }
        }
        draw
    }

    /// Leaves out the policies that were passed over and are not available.
    pub(crate) fn leave_out(&mut self, absent: &[usize]) {
        if !absent.is_empty() {
            self.passed.retain(|(policy, _)| absent.binary_search(policy).is_err());
        }
    }

    /// The policy's action was drawn, and had this probability.
    pub(crate) fn drawn(&mut self, policy: usize, outlook: Outlook, probability: f64) {
        self.evidence.push((policy, Evidence::Drawn { outlook, probability }));
    }

    /// Another action than the policy's was drawn.
    pub(crate) fn passed(&mut self, policy: usize, outlook: Outlook) {
        self.passed.push((policy, outlook));
    }

    /// The policy is randomised. `weight` is its probability of the drawn action over the probability of the draw,
    /// and `guess` is any guess of its reward from before the draw.
    pub(crate) fn weighted(&mut self, policy: usize, guess: f64, weight: f64) {
        self.evidence.push((policy, Evidence::Weighted { guess, weight }));
    }

    /// From the next round on, the policy has this outlook unless it is listed. When it is drawn, list it with the same.
    pub(crate) fn stand(&mut self, policy: usize, outlook: Outlook) {
        self.standing = Some((policy, outlook));
    }

    /// The policies that the reward says something of, each with its probability of the drawn action over `probability`.
    pub(crate) fn weights(&self, probability: f64) -> impl Iterator<Item = (usize, f64)> {
        self.evidence.iter().filter_map(move |&(policy, evidence)| match evidence {
            Evidence::Drawn { .. } => Some((policy, 1.0 / probability)),
            Evidence::Weighted { weight, .. } => (weight > 0.0).then_some((policy, weight)),
        })
    }

    /// Frees what [`record`](super::ActionCertifier::record) does not need, once the draw has been issued.
    pub(crate) fn trim(&mut self) {
        self.passed = Vec::new();
        self.standing = None;
    }

    /// Refuses a stored draw whose evidence is out of range, or of a policy that is not below `policies`.
    pub(crate) fn validate(&self, policies: usize) -> Result<(), Error> {
        if self.evidence.iter().any(|&(policy, _)| policy >= policies) {
            return Err(Error::invalid("a policy", format!("must be one of the first {policies}")));
        }
        self.evidence.iter().try_for_each(|&(_, evidence)| match evidence {
            Evidence::Drawn { outlook, probability } => {
                check::fraction("the drawn action's probability", probability).and(outlook.validate())
            }
            Evidence::Weighted { guess, weight } if weight >= 0.0 => {
                check::number("a weight", weight).and(check::number("a guess", guess)).map(drop)
            }
            Evidence::Weighted { weight, .. } => {
                Err(Error::invalid("a weight", format!("must be zero or positive, got {weight}")))
            }
        })
    }

    /// One more than the last policy that is listed.
    pub(super) fn policies(&self) -> usize {
        let passed = self.passed.iter().chain(&self.standing).map(|&(policy, _)| policy);
        let others = self.evidence.iter().map(|&(policy, _)| policy);
        passed.chain(others).max().map_or(0, |last| last.saturating_add(1))
    }
}
