//! The indices of words and of products, of which a stream can bring any number.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// The most terms that get a feature. The frequent ones tend to come first, so later ones are left out.
pub(super) const MAX_TERMS: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Term {
    /// A column's position, and a word in it.
    Word(usize, Box<str>),
    /// The product of two features.
    Pair(u32, u32),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(u32, Term)>", into = "Vec<(u32, Term)>")]
pub(super) struct Terms(HashMap<Term, u32>);

impl From<Vec<(u32, Term)>> for Terms {
    fn from(list: Vec<(u32, Term)>) -> Self {
        Self(list.into_iter().map(|(feature, term)| (term, feature)).collect())
    }
}

/// By rising feature, so that equal states have equal bytes, and a product comes after its factors.
impl From<Terms> for Vec<(u32, Term)> {
    fn from(terms: Terms) -> Self {
        let mut list: Self = terms.0.into_iter().map(|(term, feature)| (feature, term)).collect();
        list.sort_unstable_by_key(|&(feature, _)| feature);
        list
    }
}

/// The terms that a row is the first to have. They take the features from `first` on.
#[derive(Debug, Default)]
pub(super) struct NewTerms {
    first: u32,
    terms: Vec<Term>,
}

impl NewTerms {
    pub(super) fn from_feature(first: u32) -> Self {
        Self { first, terms: Vec::new() }
    }

    pub(super) fn len(&self) -> u32 {
        self.terms.len() as u32
    }
}

impl Terms {
    pub(super) fn is_full(&self) -> bool {
        self.0.len() >= MAX_TERMS
    }

    /// A term's feature, or the one that [`admit`](Self::admit) will give it; `None` if there is no room.
    pub(super) fn feature(&self, term: Term, new: &mut NewTerms) -> Option<u32> {
        self.0.get(&term).copied().or_else(|| {
            let feature = new.first + new.len();
            (self.0.len() + new.terms.len() < MAX_TERMS).then(|| new.terms.push(term)).and(Some(feature))
        })
    }

    pub(super) fn admit(&mut self, new: NewTerms) {
        self.0.extend(new.terms.into_iter().zip(new.first..));
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Term, u32)> {
        self.0.iter().map(|(term, &feature)| (term, feature))
    }
}
