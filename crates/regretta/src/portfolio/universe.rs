//! Which assets can be held, and which can be traded.

use serde::{Deserialize, Serialize};

use crate::sets::{CappedSimplex, Set};

/// Whether an asset can be traded at the start of a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Listing {
    /// It can be bought and sold.
    Open,
    /// It has no price for now, as on a holiday. What is held of it stays as it is.
    Halted,
    /// It is not listed yet, or no longer. What was held of it is sold at its last price. A
    /// [`Fund`](crate::tasks::portfolio::Fund) undoes that sale if the price moves again.
    Unlisted,
}

/// Each asset's [`Listing`]. Open ones at the end are left out, so the usual market stores nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Listings(Vec<Listing>);

impl Listings {
    pub(super) fn new(listings: &[Listing]) -> Self {
        let kept = listings.iter().rposition(|&listing| listing != Listing::Open).map_or(0, |last| last + 1);
        Self(listings[..kept].to_vec())
    }

    pub(super) fn of(&self, asset: usize) -> Listing {
        self.0.get(asset).copied().unwrap_or(Listing::Open)
    }

    pub(super) fn has_halted(&self) -> bool {
        self.0.contains(&Listing::Halted)
    }

    /// The sum of the weights of the open assets.
    pub(super) fn open_total(&self, weights: &[f64]) -> f64 {
        (0..weights.len()).filter(|&asset| self.of(asset) == Listing::Open).map(|asset| weights[asset]).sum()
    }

    /// Multiplies the weights of the open assets.
    pub(super) fn scale_open(&self, weights: &mut [f64], factor: f64) {
        for (asset, weight) in weights.iter_mut().enumerate() {
            if self.of(asset) == Listing::Open {
                *weight *= factor;
            }
        }
    }
}

/// The mixes of some of the assets. The cap is raised if those are too few to fill a mix under it.
pub(super) struct Universe {
    pub(super) members: Vec<usize>,
    pub(super) set: CappedSimplex,
    pub(super) assets: usize,
}

impl Universe {
    /// `None` if no asset is a member.
    pub(super) fn new(assets: usize, cap: f64, is_member: impl Fn(usize) -> bool) -> Option<Self> {
        let members: Vec<usize> = (0..assets).filter(|&asset| is_member(asset)).collect();
        let set = CappedSimplex::new(members.len(), cap.max(1.0 / members.len() as f64).min(1.0)).ok()?;
        Some(Self { members, set, assets })
    }

    /// The members' entries.
    pub(super) fn gather(&self, values: &[f64]) -> Vec<f64> {
        self.members.iter().map(|&asset| values[asset]).collect()
    }

    /// A vector over all assets, with these entries for the members and 0 for the others.
    pub(super) fn scatter(&self, entries: &[f64]) -> Vec<f64> {
        let mut values = vec![0.0; self.assets];
        self.members.iter().zip(entries).for_each(|(&asset, &entry)| values[asset] = entry);
        values
    }

    /// The same value for every member.
    pub(super) fn filled(&self, value: f64) -> Vec<f64> {
        self.scatter(&vec![value; self.members.len()])
    }

    pub(super) fn uniform(&self) -> Vec<f64> {
        self.filled(1.0 / self.members.len() as f64)
    }

    /// The mix nearest to a point, which has an entry for each member.
    pub(super) fn nearest(&self, mut point: Vec<f64>) -> Vec<f64> {
        self.set.project(&mut point);
        self.scatter(&point)
    }

    /// The mix in proportion to the members' weights, as far as the cap allows; uniform if those are all 0.
    pub(super) fn in_proportion(&self, weights: &[f64]) -> Vec<f64> {
        let entries = self.gather(weights);
        let total = entries.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        self.nearest(entries.iter().map(|entry| entry / total).collect())
    }
}
