//! The event: the class that a single score, an odds ratio or a threshold speaks of.

use super::labels::spell;
use crate::outcomes::{Error, Result, fail, listing};

/// The words that speak for themselves, each event after its opposite.
const PAIRS: [[&str; 2]; 4] = [
    ["no", "yes"],
    ["false", "true"],
    ["negative", "positive"],
    ["control", "case"],
];

/// The place of the event among some sorted classes: of the one that is `named`, or else of the one that they imply.
pub(crate) fn settle_event<L: Ord>(classes: &[L], named: Option<&L>) -> Result<Option<usize>> {
    match named {
        Some(event) => place_of(classes, event).map(Some),
        None => Ok(implied_event(classes)),
    }
}

/// The event of two sorted classes, unless they are words that do not say.
pub(crate) fn implied_event<L>(classes: &[L]) -> Option<usize> {
    let [first, second] = classes else {
        return None;
    };
    let (Some(first), Some(second)) = (spell(first), spell(second)) else {
        // A user's own type has the order that its author gave it.
        return Some(1);
    };
    let words = [first, second].map(|word| word.trim().to_lowercase());
    let number = |word: &str| word.parse::<f64>().ok().filter(|number| number.is_finite());
    if let (Some(first), Some(second)) = (number(&words[0]), number(&words[1])) {
        // As text, "+1" sorts before "-1".
        return Some(usize::from(second >= first));
    }
    let pair = PAIRS
        .iter()
        .find(|pair| pair.iter().all(|own| words.iter().any(|word| word == own)))?;
    words.iter().position(|word| word == pair[1])
}

/// A class's place among the sorted ones. A word matches in any letter case, if only one does.
pub(crate) fn find_class<L: Ord>(classes: &[L], class: &L) -> Option<usize> {
    if let Ok(place) = classes.binary_search(class) {
        return Some(place);
    }
    let folded = |class: &L| spell(class).map(|text| text.to_lowercase());
    let wanted = folded(class)?;
    let mut alike =
        (0..classes.len()).filter(|&place| folded(&classes[place]).as_ref() == Some(&wanted));
    alike.next().filter(|_| alike.next().is_none())
}

/// The same, for a class that has to be there.
pub(crate) fn place_of<L: Ord>(classes: &[L], class: &L) -> Result<usize> {
    find_class(classes, class).ok_or_else(|| match spell(class) {
        Some(name) => fail!(
            Classes,
            "there is no class {name:?}, but only {}: name one of those",
            listed(classes)
        ),
        None => fail!(
            Classes,
            "the class that was named is not among the labels: name one that some row has"
        ),
    })
}

/// The question for a `call` that speaks of the event, where the labels do not say which class that is.
pub(crate) fn which_event<L>(classes: &[L], call: &str, way_out: &str) -> Error {
    fail!(
        Ambiguous,
        "{call} speaks of one class, the event. Which of {} is it? {way_out}",
        listed(classes)
    )
}

fn listed<L>(classes: &[L]) -> String {
    match classes.iter().map(spell).collect::<Option<Vec<_>>>() {
        Some(names) => listing(names.iter().map(|name| format!("{name:?}"))),
        None => format!("the {} classes", classes.len()),
    }
}
