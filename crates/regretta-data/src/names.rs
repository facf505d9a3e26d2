//! Finds a name: as written, else whatever its case, else by its letters and digits alone. A loose match
//! counts only if it is the only one.

use std::cell::OnceCell;

use hashbrown::HashMap;

use crate::fold;

/// Ever looser spellings of a name.
const LOOSE_KEYS: [fn(&str) -> String; 2] = [fold, letters];

fn letters(name: &str) -> String {
    fold(name).chars().filter(|character| character.is_alphanumeric()).collect()
}

fn enter(index: &mut HashMap<String, Option<usize>>, key: String, position: usize) {
    index.entry(key).and_modify(|shared| *shared = None).or_insert(Some(position));
}

/// The position of one name. To look up many, use [`Names`].
pub fn find_name(names: &[impl AsRef<str>], wanted: &str) -> Option<usize> {
    let exact = names.iter().position(|name| name.as_ref() == wanted);
    exact.or_else(|| Names::new(names.iter().map(|name| name.as_ref().to_owned())).find(wanted))
}

/// A list of names, each of which is found in constant time.
#[derive(Clone, Debug, Default)]
pub struct Names {
    list: Vec<String>,
    exact: HashMap<Box<[u8]>, usize>,
    /// For each loose key, its position, or `None` if several names share it.
    loose: [OnceCell<HashMap<String, Option<usize>>>; 2],
}

impl Names {
    /// These names, in order.
    pub fn new(list: impl IntoIterator<Item = String>) -> Self {
        let mut names = Self::default();
        list.into_iter().for_each(|name| names.push(name));
        names
    }

    /// Adds a name, in constant time.
    pub(crate) fn push(&mut self, name: String) {
        self.exact.entry(name.as_bytes().into()).or_insert(self.list.len());
        for (key, index) in LOOSE_KEYS.into_iter().zip(&mut self.loose) {
            if let Some(index) = index.get_mut() {
                enter(index, key(&name), self.list.len());
            }
        }
        self.list.push(name);
    }

    pub(crate) fn list(&self) -> &[String] {
        &self.list
    }

    pub(crate) fn find_exact(&self, wanted: &[u8]) -> Option<usize> {
        self.exact.get(wanted).copied()
    }

    /// The first name that an earlier one has too.
    pub(crate) fn repeated(&self) -> Option<&str> {
        let mut names = self.list.iter().enumerate();
        names.find(|&(position, name)| self.exact[name.as_bytes()] != position).map(|(_, name)| name.as_str())
    }

    /// The position of a name.
    pub fn find(&self, wanted: &str) -> Option<usize> {
        self.find_exact(wanted.as_bytes()).or_else(|| {
            LOOSE_KEYS.into_iter().zip(&self.loose).find_map(|(key, index)| {
                let wanted = Some(key(wanted)).filter(|wanted| !wanted.is_empty())?;
                *index.get_or_init(|| self.index_by(key)).get(&wanted)?
            })
        })
    }

    fn index_by(&self, key: fn(&str) -> String) -> HashMap<String, Option<usize>> {
        let mut index = HashMap::new();
        for (position, name) in self.list.iter().enumerate() {
            enter(&mut index, key(name), position);
        }
        index
    }
}
