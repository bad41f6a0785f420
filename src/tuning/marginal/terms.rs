//! What a formula says of the terms that have a penalty or bounds of their own.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum OwnKind {
    Curve,
    /// A random effect, with the name of its grouping.
    Group(String),
    Ridge,
    /// A ridge on words or a hash. Such columns all but separate the classes, where Laplace's approximation is poor, so
    /// cross-validation chooses their strength.
    Text,
    /// It is monotone, and has no penalty.
    Unpenalized,
}

pub(crate) struct OwnTerm {
    pub name: String,
    pub kind: OwnKind,
    pub columns: Range<usize>,
    /// Those of each coefficient.
    pub bounds: [f64; 2],
    /// Whether a row has at most one of its columns, as it has of a factor's.
    pub has_one_entry: bool,
    /// One, or one for each level of the factors that it is crossed with.
    pub parts: Vec<TermPart>,
}

/// What a report has a line for.
pub(crate) struct TermPart {
    pub name: String,
    pub blocks: Vec<Block>,
}

/// Some columns whose coefficients share one variance.
pub(crate) struct Block {
    pub columns: Vec<usize>,
    pub kind: BlockKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BlockKind {
    /// The straight part of a curve.
    Line,
    /// The rest of one.
    Bends,
    Random,
    Ridge,
}

impl OwnTerm {
    pub(super) fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.parts.iter().flat_map(|part| &part.blocks)
    }

    pub(super) fn is_group(&self) -> bool {
        matches!(self.kind, OwnKind::Group(_))
    }
}
