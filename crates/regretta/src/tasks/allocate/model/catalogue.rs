//! The actions' own features, and their products with the context.

use serde::{Deserialize, Serialize};

use super::matrix::MAX_SIZE;
use super::regression::{Belief, Regression, product};
use super::terms::{BLOCK, INTERCEPT, Kind, Scales, Terms};
use crate::models::{Feature, Table};

/// A product's index is its action's column times [`BLOCK`], plus its context's. The actions' tail follows.
const FIRST_OF_TAIL: u32 = (BLOCK * BLOCK) as u32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Catalogue {
    scales: Scales,
    /// By action. It is empty until some action has features.
    features: Vec<Vec<Feature>>,
    /// Each product's column from 1, or 0 for one in the tail.
    columns: Table<u8>,
    pub(super) kinds: Vec<Kind>,
    /// The terms of `features`, unless those have just changed.
    #[serde(skip)]
    terms: Vec<Terms>,
}

impl Catalogue {
    pub(super) fn is_empty(&self) -> bool {
        self.features.is_empty()
    }

    pub(super) fn is_valid(&self, actions: usize) -> bool {
        self.scales.is_valid()
            && self.features.len() <= actions
            && self.features.iter().all(|features| crate::models::check_row(features).is_ok())
            && self.kinds.len() <= MAX_SIZE
            && self.columns.iter().all(|(_, column)| usize::from(column) <= self.kinds.len())
    }

    pub(super) fn describe(&mut self, action: usize, features: Vec<Feature>) {
        self.features.resize(self.features.len().max(action + 1), Vec::new());
        if self.features[action] != features {
            self.scales.absorb(&features);
            self.features[action] = features;
            self.terms.clear();
        }
    }

    pub(super) fn prepare(&mut self, actions: usize) {
        if !self.is_empty() && self.terms.len() != actions {
            self.features.resize(actions, Vec::new());
            self.terms = self.features.iter().map(|features| self.scales.terms(features)).collect();
        }
    }

    /// The columns of the action and of the context that are multiplied, with the kind of the product. Those with an
    /// intercept come first. A bend has no other.
    fn pairs<'a>(own: &'a [Kind], context: &'a [Kind]) -> impl Iterator<Item = (usize, usize, Kind)> + 'a {
        let slopes = |kinds: &'a [Kind]| (1..kinds.len()).filter(move |&column| kinds[column] != Kind::Bend);
        let of_action = own.iter().enumerate().map(|(column, &kind)| (column, 0, kind));
        let of_context = context.iter().enumerate().skip(1).map(|(column, &kind)| (0, column, kind));
        let products =
            slopes(own).flat_map(move |own| slopes(context).map(move |column| (own, column, Kind::Product)));
        of_action.chain(of_context).chain(products)
    }

    /// The row of the regression that all the actions share.
    pub(super) fn cross(&mut self, context: &Terms, kinds: &[Kind], action: usize) -> Terms {
        let own = &self.terms[action];
        let tail = own.tail.iter().map(|&(index, term)| (FIRST_OF_TAIL + index, term)).collect();
        let mut row = Terms { block: vec![0.0; self.kinds.len()], tail };
        for (first, second, kind) in Self::pairs(self.scales.kinds(), kinds) {
            let (index, term) =
                ((first * BLOCK + second) as u32, own.block[first] * context.block[second] / INTERCEPT);
            match self.columns.entry(index) {
                _ if term == 0.0 => {}
                &mut column if column > 0 => row.block[usize::from(column) - 1] = term,
                column if self.kinds.len() < MAX_SIZE => {
                    self.kinds.push(kind);
                    *column = self.kinds.len() as u8;
                    row.block.push(term);
                }
                _ => row.tail.push((index, term)),
            }
        }
        row
    }

    /// Adds that regression's prediction for each action. The context is summed out once for them all.
    pub(super) fn predict(
        &self,
        shared: &Regression,
        context: &Terms,
        kinds: &[Kind],
        beliefs: &mut [Belief],
    ) {
        let mut weights = [0.0; BLOCK];
        for (first, second, _) in
            Self::pairs(self.scales.kinds(), kinds).filter(|pair| context.block[pair.1] != 0.0)
        {
            let index = (first * BLOCK + second) as u32;
            let column = usize::from(self.columns.get(index)).checked_sub(1);
            weights[first] += shared.weight(column, index) * context.block[second] / INTERCEPT;
        }
        for (belief, Terms { block, tail }) in beliefs.iter_mut().zip(&self.terms) {
            let of_tail = tail.iter().map(|&(index, term)| term * shared.weight(None, FIRST_OF_TAIL + index));
            belief.mean += product(&weights, block) + of_tail.sum::<f64>();
        }
    }
}
