//! Where each unknown lies in a vector of them.

use std::ops::Range;

/// The coefficients lie column after column, with one for each output. The intercepts follow as one more column.
///
/// Whatever lies past the coefficients has no penalty and no bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Layout {
    pub features: usize,
    /// The number of scores to a row.
    pub outputs: usize,
    pub intercept: bool,
}

impl Layout {
    /// A vector with no structure, such as the point of a user's own objective.
    pub fn plain(unknowns: usize) -> Self {
        Self {
            features: unknowns,
            outputs: 1,
            intercept: false,
        }
    }

    /// Whether each class has a score. Adding a constant to a column's unknowns then changes no probability.
    #[inline]
    pub fn is_multinomial(self) -> bool {
        self.outputs > 1
    }

    /// The features and the intercept.
    pub fn columns(self) -> usize {
        self.features + usize::from(self.intercept)
    }

    pub fn unknowns(self) -> usize {
        self.columns() * self.outputs
    }

    /// The number of unknowns before the intercepts.
    #[inline]
    pub fn coefficients(self) -> usize {
        self.features * self.outputs
    }

    pub fn intercepts(self) -> Range<usize> {
        self.coefficients()..self.unknowns()
    }

    #[inline]
    pub fn unknown(self, column: usize, output: usize) -> usize {
        column * self.outputs + output
    }

    /// All the unknowns of a column.
    #[inline]
    pub fn span(self, column: usize) -> Range<usize> {
        self.unknown(column, 0)..self.unknown(column + 1, 0)
    }

    #[inline]
    pub fn column(self, unknown: usize) -> usize {
        // A division would be the slowest part of a loop over a binary model's coefficients.
        if self.is_multinomial() {
            unknown / self.outputs
        } else {
            unknown
        }
    }

    #[inline]
    pub fn output(self, unknown: usize) -> usize {
        unknown % self.outputs
    }

    /// The unknowns that a likelihood can identify, as tables list them: class by class, each with its intercept first.
    pub fn identifiable(self, base_class: usize) -> impl Iterator<Item = usize> {
        let columns = move || {
            self.intercept
                .then_some(self.features)
                .into_iter()
                .chain(0..self.features)
        };
        let classes = (0..self.outputs).filter(move |&k| !self.is_multinomial() || k != base_class);
        classes.flat_map(move |k| columns().map(move |j| self.unknown(j, k)))
    }

    /// The column of a coefficient, or `None` for an intercept.
    pub fn feature(self, unknown: usize) -> Option<usize> {
        (unknown < self.coefficients()).then(|| self.column(unknown))
    }

    /// The places, among some rising unknowns, of each column of a softmax that has all its classes there.
    pub fn whole_columns(self, unknowns: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
        if !self.is_multinomial() {
            return Vec::new();
        }
        let columns: Vec<usize> = unknowns.map(|unknown| self.column(unknown)).collect();
        let is_whole = |run: &Range<usize>| columns.get(run.end - 1) == Some(&columns[run.start]);
        (0..columns.len())
            .map(|first| first..first + self.outputs)
            .filter(is_whole)
            .collect()
    }
}
