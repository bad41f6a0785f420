//! Finding a column by its name.

use std::cell::OnceCell;

use hashbrown::HashMap;

use crate::io::heading_key;
use crate::outcomes::{Result, fail, listing};

/// A name matches as it is, or else in any letter case.
pub(crate) struct Directory<'a> {
    names: Vec<&'a str>,
    /// `None` for a name that several have.
    exact: HashMap<&'a str, Option<usize>>,
    alike: OnceCell<HashMap<String, Option<usize>>>,
}

fn index<K: Eq + std::hash::Hash>(keys: impl Iterator<Item = K>) -> HashMap<K, Option<usize>> {
    let mut places = HashMap::new();
    for (place, key) in keys.enumerate() {
        places
            .entry(key)
            .and_modify(|only| *only = None)
            .or_insert(Some(place));
    }
    places
}

impl<'a> Directory<'a> {
    pub fn new(names: impl Iterator<Item = &'a str>) -> Self {
        let names = Vec::from_iter(names);
        Self {
            exact: index(names.iter().copied()),
            alike: OnceCell::new(),
            names,
        }
    }

    pub fn find(&self, name: &str) -> Result<usize> {
        match self.entry(name) {
            Some(Some(place)) => Ok(*place),
            Some(None) => Err(fail!(Shape, "two columns are named `{name}`: rename one")),
            None => Err(match nearest(name, self.names.iter().copied()) {
                Some(near) => fail!(Shape, "there is no column `{name}`. Did you mean `{near}`?"),
                None if self.names.is_empty() => fail!(Shape, "there is no column `{name}`"),
                None => fail!(
                    Shape,
                    "there is no column `{name}` among {}",
                    listing(self.names.iter().map(|name| format!("`{name}`")))
                ),
            }),
        }
    }

    /// Whether one column or several have that name.
    pub fn has(&self, name: &str) -> bool {
        self.entry(name).is_some()
    }

    fn entry(&self, name: &str) -> Option<&Option<usize>> {
        let alike = || {
            self.alike
                .get_or_init(|| index(self.names.iter().map(|name| heading_key(name))))
        };
        self.exact
            .get(name)
            .or_else(|| alike().get(&heading_key(name)))
    }
}

/// The name that a mistyped one most likely means.
pub(crate) fn nearest<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    /// Comparing takes the product of the lengths, and nobody mistypes a longer name further on.
    const LETTERS: usize = 64;
    let start = |name: &str| {
        name.chars()
            .take(LETTERS)
            .flat_map(char::to_lowercase)
            .collect::<String>()
    };
    let typed = start(typed);
    let distance = |name: &'a str| {
        let other = start(name);
        let is_part =
            other.len().min(typed.len()) >= 3 && (other.contains(&typed) || typed.contains(&other));
        let edits = strsim::osa_distance(&typed, &other);
        (is_part || 2 * edits <= typed.chars().count()).then_some((edits, name))
    };
    names
        .filter_map(distance)
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, name)| name)
}
