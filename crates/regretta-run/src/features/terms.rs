//! The indices of words and of products, of which a stream can bring any number.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::dictionary::Dictionary;

/// The most terms that get a feature. The frequent ones tend to come first, so later ones are left out.
pub(super) const MAX_TERMS: usize = 1 << 20;
/// No table has more columns, so a stored word beyond this is damaged.
const MAX_POSITION: usize = regretta_data::MAX_COLUMNS;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Term {
    /// A column's position, and a word in it.
    Word(usize, Box<str>),
    /// The product of two features.
    Pair(u32, u32),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(u32, Term)>", into = "Vec<(u32, Term)>")]
pub(super) struct Terms {
    /// By the position of their column.
    words: Vec<Dictionary>,
    pairs: HashMap<u64, u32>,
    count: usize,
}

fn key(left: u32, right: u32) -> u64 {
    u64::from(left) << 32 | u64::from(right)
}

impl From<Vec<(u32, Term)>> for Terms {
    fn from(list: Vec<(u32, Term)>) -> Self {
        let mut terms = Self::default();
        list.into_iter().for_each(|(feature, term)| terms.insert(feature, term));
        terms
    }
}

/// By rising feature, so that equal states have equal bytes.
impl From<Terms> for Vec<(u32, Term)> {
    fn from(terms: Terms) -> Self {
        let words =
            terms.words().map(|(position, word, feature)| (feature, Term::Word(position, word.into())));
        let pairs = terms.pairs().map(|([left, right], feature)| (feature, Term::Pair(left, right)));
        let mut list: Self = words.chain(pairs).collect();
        list.sort_unstable_by_key(|&(feature, _)| feature);
        list
    }
}

/// What a row is the first to have.
#[derive(Debug, Default)]
pub(super) struct Novelties {
    /// Whether it has a column's first value, or a new category.
    pub(super) has_levels: bool,
    /// The terms take the features from this one on.
    pub(super) first: u32,
    pub(super) terms: Vec<Term>,
}

impl Terms {
    pub(super) fn is_full(&self) -> bool {
        self.count >= MAX_TERMS
    }

    #[inline]
    pub(super) fn words_of(&self, position: usize) -> Option<&Dictionary> {
        self.words.get(position)
    }

    #[inline]
    pub(super) fn pair(&self, left: u32, right: u32) -> Option<u32> {
        self.pairs.get(&key(left, right)).copied()
    }

    /// The feature that [`admit`](Self::admit) will give a new term; `None` if there is no room.
    pub(super) fn reserve(&self, term: Term, new: &mut Novelties) -> Option<u32> {
        let feature = new.first + new.terms.len() as u32;
        (self.count + new.terms.len() < MAX_TERMS).then(|| new.terms.push(term)).and(Some(feature))
    }

    pub(super) fn admit(&mut self, new: Novelties) {
        (new.first..).zip(new.terms).for_each(|(feature, term)| self.insert(feature, term));
    }

    fn insert(&mut self, feature: u32, term: Term) {
        self.count += 1;
        match term {
            Term::Pair(left, right) => _ = self.pairs.insert(key(left, right), feature),
            Term::Word(position, word) => {
                let position = position.min(MAX_POSITION);
                self.words.resize_with(self.words.len().max(position + 1), Dictionary::default);
                self.words[position].insert(&word, feature);
            }
        }
    }

    /// Each word with its column's position and its feature.
    pub(super) fn words(&self) -> impl Iterator<Item = (usize, String, u32)> {
        let columns = self.words.iter().enumerate();
        columns
            .flat_map(|(position, words)| words.iter().map(move |(word, feature)| (position, word, feature)))
    }

    /// Each product's factors and its feature.
    pub(super) fn pairs(&self) -> impl Iterator<Item = ([u32; 2], u32)> {
        self.pairs.iter().map(|(&key, &feature)| ([(key >> 32) as u32, key as u32], feature))
    }
}
