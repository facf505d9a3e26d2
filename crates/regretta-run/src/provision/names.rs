//! The services' numbers, by name.

use std::collections::HashMap;

use regretta_data::fold;

use super::state::Feed;

/// A name without the zero decimal that a column of floats gives a whole number.
fn plain(name: &str) -> &str {
    name.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(name)
}

#[derive(Default)]
pub(super) struct Names {
    numbers: HashMap<String, usize>,
    /// Each name by its folded form.
    spellings: HashMap<String, String>,
}

impl Names {
    pub(super) fn of(feeds: &[Feed]) -> Self {
        let mut names = Self::default();
        for (service, name) in
            feeds.iter().enumerate().filter_map(|(service, feed)| Some((service, feed.name.as_ref()?)))
        {
            names.insert(name, service);
        }
        names
    }

    pub(super) fn insert(&mut self, name: &str, service: usize) {
        self.numbers.insert(name.to_owned(), service);
        self.numbers.entry(plain(name).to_owned()).or_insert(service);
        self.spellings.insert(fold(name), name.to_owned());
    }

    /// The service with this name; `None` if it is new. Ids may differ by case alone, so such a name is neither
    /// taken for the other nor for a new one.
    pub(super) fn find(&self, name: &str) -> Result<Option<usize>, String> {
        if let Some(&service) = self.numbers.get(name).or_else(|| self.numbers.get(plain(name))) {
            return Ok(Some(service));
        }
        match self.spellings.get(&fold(name)) {
            _ if name.is_empty() => Err("the service's name is missing".to_owned()),
            Some(other) => Err(format!(
                "{name:.60?} differs from the service {other:.60?} only in how it is written; spell them alike if they are one, or rename one"
            )),
            None => Ok(None),
        }
    }
}
