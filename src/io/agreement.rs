//! One coding for the parts of a table, which have each settled their columns by themselves.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::coding::{Feature, Scheme};
use super::distinct::distinct;
use super::levels::{Matching, Place, Spelling};
use super::notation::Notation;
use super::{Spool, TableReader};
use crate::inputs::Class;
use crate::outcomes::{Result, ensure, fail, limits};

/// What a part of a table has.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Found {
    file: String,
    /// The features', each with its unit if it has one, and then the label's.
    columns: Vec<String>,
    decimal_comma: Vec<bool>,
    pub classes: Vec<String>,
    /// The classes of the file's first and last row, if no other row of this part has them.
    lone: Vec<String>,
    /// Of each feature. Numbers have none.
    levels: Vec<Vec<String>>,
}

impl Found {
    pub fn of(spool: &Spool, file: &Path, lone: Vec<String>) -> Self {
        let (coding, style) = (spool.coding(), spool.coding().style.as_ref());
        let features = if let Scheme::Columns { features, .. } = &coding.scheme {
            &features[..]
        } else {
            &[]
        };
        let named =
            |Feature { name, .. }: &Feature| match style.and_then(|style| style.units.get(name)) {
                Some(unit) if !unit.is_empty() => format!("{name} in {unit}"),
                _ => name.clone(),
            };
        Self {
            file: file.file_name().unwrap_or_default().display().to_string(),
            columns: features
                .iter()
                .map(named)
                .chain(coding.label().map(str::to_owned))
                .collect(),
            decimal_comma: style
                .and_then(|style| style.decimal_comma)
                .into_iter()
                .collect(),
            classes: spool.classes().iter().map(Class::to_string).collect(),
            lone,
            levels: features
                .iter()
                .map(|feature| feature.levels.clone().unwrap_or_default())
                .collect(),
        }
    }
}

/// For each spelling that any part has, the name of its level.
type Spellings = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct Names {
    classes: Spellings,
    /// Of each feature. Empty if the reader's coding has fixed them.
    levels: Vec<Spellings>,
}

pub(super) fn agree(reader: &TableReader, all: &[Found]) -> Result<Names> {
    let Some(first) = all.first() else {
        return Ok(Names::default());
    };
    all.iter().try_for_each(|found| {
        check_alike(first, found, all).map_err(|error| error.within(&found.file))
    })?;
    let notation = Notation::new(
        reader.decimal_comma,
        reader.thousands,
        reader.missing.clone(),
    );
    let decimal_comma = all.iter().any(|found| found.decimal_comma == [true]);
    let matching = Matching {
        notation: &notation,
        decimal_comma,
        merge: reader.merge_spellings,
    };
    let names = |column: usize| {
        let texts = all
            .iter()
            .flat_map(|found| found.levels.get(column).unwrap_or(&found.classes));
        let spelling = |text: &String| Spelling {
            text: text.clone(),
            count: 1,
            first: Place::of_row(0),
        };
        let (spellings, name) = (
            Vec::from_iter(distinct(texts).into_iter().map(spelling)),
            &first.columns[column],
        );
        ensure!(
            spellings.len() <= limits::CLASSES,
            TooLarge,
            "column `{name}` has more than {} distinct words, and looks like an identifier: leave it out",
            limits::CLASSES
        );
        let names = matching
            .names(&Vec::from_iter(&spellings))
            .map_err(|(error, _)| error.within(format_args!("column `{name}`")))?;
        Ok(spellings
            .iter()
            .zip(names)
            .map(|(spelling, name)| (spelling.text.clone(), name.to_owned()))
            .collect())
    };
    let open = if reader.coding.is_none() {
        first.levels.len()
    } else {
        0
    };
    Ok(Names {
        classes: names(first.levels.len())?,
        levels: (0..open).map(names).collect::<Result<_>>()?,
    })
}

fn check_alike(first: &Found, found: &Found, all: &[Found]) -> Result<()> {
    let (own, theirs) = (&found.columns, &first.columns);
    if let Some(j) = (0..own.len().max(theirs.len())).find(|&j| own.get(j) != theirs.get(j)) {
        let [own, theirs] = [own, theirs].map(|names| {
            names
                .get(j)
                .map_or("none".to_owned(), |name| format!("`{name}`"))
        });
        return Err(fail!(
            Shape,
            "it has the column {own} where {} has {theirs}: write all alike, or give the reader a coding",
            first.file
        ));
    }
    for ((name, own), theirs) in own.iter().zip(&found.levels).zip(&first.levels) {
        ensure!(
            own.is_empty() == theirs.is_empty(),
            Format,
            "column `{name}` has words in some parts of the rows and only numbers in others: correct it, or list it in `categorical`"
        );
    }
    let siblings = || all.iter().filter(|other| other.file == found.file);
    ensure!(
        siblings()
            .flat_map(|other| &other.decimal_comma)
            .all(|comma| !found.decimal_comma.contains(&!comma)),
        Format,
        "some of its numbers have a decimal comma and others a point: correct them, or say which mark groups the thousands"
    );
    for class in &found.lone {
        ensure!(
            siblings()
                .filter(|other| other.classes.contains(class))
                .count()
                > 1,
            Format,
            "only its first or last row has the label {class:?}, so that may hold totals: remove it, or set `skip_last_rows`, to 0 if it is data"
        );
    }
    Ok(())
}

impl Names {
    pub fn apply(&self, spool: Spool) -> Spool {
        spool.recoded(|summary| {
            summary
                .classes
                .iter_mut()
                .for_each(|class| *class = self.classes[&class.to_string()].as_str().into());
            let words = self
                .classes
                .values()
                .filter(|name| Class::from(name.as_str()).as_number().is_none());
            let words = distinct(words.cloned());
            summary
                .coding
                .style
                .iter_mut()
                .for_each(|style| style.classes.clone_from(&words));
            for (column, names) in self.levels.iter().enumerate() {
                let sorted = distinct(
                    names
                        .values()
                        .map(|name| (Class::from(name.as_str()), name)),
                );
                let places: HashMap<&String, usize> =
                    sorted.iter().map(|(_, name)| *name).zip(0..).collect();
                let levels = Vec::from_iter(sorted.iter().map(|(_, name)| (*name).clone()));
                summary.widen(column, &levels, |own| places[&names[own]]);
            }
        })
    }
}
