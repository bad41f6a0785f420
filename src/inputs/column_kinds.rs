//! What is known of the columns' units.

use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum ColumnKind {
    /// It has a unit, which a standardised penalty has to undo.
    Number,
    /// A level, a flag, a word or a hash. It has no unit, and a rare one's small deviation would leave it hardly penalised.
    Indicator,
    /// A number in the rows of some level or word, and zero in the others.
    #[cfg_attr(
        not(feature = "serde"),
        expect(dead_code, reason = "only a formula makes it")
    )]
    Crossed,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ColumnKinds {
    /// Rising runs of the user's columns. All others are numbers.
    pub runs: Arc<[(Range<usize>, ColumnKind)]>,
    /// Whether a formula has made the columns. Its numbers are standardised by default.
    pub by_formula: bool,
    /// Whether some column is a function of a variable, or shares one with another, and so has no slope of its own.
    pub are_derived: bool,
    /// A term that has a penalty or bounds of its own, which a plain fit of the columns would lose.
    pub own_term: Option<Arc<str>>,
}

impl ColumnKinds {
    pub fn of(&self, column: usize) -> ColumnKind {
        match self
            .runs
            .get(self.runs.partition_point(|(run, _)| run.end <= column))
        {
            Some((run, kind)) if run.contains(&column) => *kind,
            _ => ColumnKind::Number,
        }
    }

    /// The same, where these columns are indicators and all others are numbers.
    pub fn with_indicators(&self, columns: impl IntoIterator<Item = usize>) -> Self {
        let mut columns = Vec::from_iter(columns);
        columns.sort_unstable();
        let runs = columns.chunk_by(|a, b| b - a <= 1);
        let runs = runs.map(|run| {
            (
                run[0]..run[run.len() - 1].saturating_add(1),
                ColumnKind::Indicator,
            )
        });
        Self {
            runs: runs.collect(),
            ..self.clone()
        }
    }
}
