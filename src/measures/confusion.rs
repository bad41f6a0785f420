use std::fmt;

use nalgebra::DMatrix;

use crate::inputs::Label;
use crate::outcomes::{Result, ensure, limits, write_table};

/// How much weight of each true class went to each predicted one.
///
/// ```
/// let confusion = logitron::Truth::new(&["a", "a", "b", "b"]).confusion(&["a", "b", "b", "b"])?;
/// assert_eq!((confusion.recall(&"a"), confusion.precision(&"a")), (Some(0.5), Some(1.0)));
/// assert_eq!(confusion.to_string(), "true \\ predicted  a  b\na                 1  1\nb                 0  2\n");
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Confusion<L> {
    classes: Vec<L>,
    counts: DMatrix<f64>,
}

impl<L> Confusion<L> {
    pub(crate) fn of_counts(classes: Vec<L>, counts: DMatrix<f64>) -> Self {
        Self { classes, counts }
    }
}

impl<L: Label> Confusion<L> {
    pub(super) fn new<'a>(
        classes: Vec<&'a L>,
        rows: impl Iterator<Item = (&'a L, &'a L, f64)>,
    ) -> Result<Self> {
        ensure!(
            classes.len() <= limits::CLASSES,
            Classes,
            "{} classes are past the limit of {}",
            classes.len(),
            limits::CLASSES
        );
        let (mut counts, place) = (DMatrix::zeros(classes.len(), classes.len()), |label| {
            classes.binary_search(&label).unwrap_or(0)
        });
        rows.for_each(|(truth, predicted, weight)| {
            counts[(place(truth), place(predicted))] += weight
        });
        Ok(Self {
            classes: classes.into_iter().cloned().collect(),
            counts,
        })
    }

    /// The sorted classes that are true or predicted.
    pub fn classes(&self) -> &[L] {
        &self.classes
    }

    /// The weights, with a row for each true class and a column for each predicted one.
    pub fn counts(&self) -> &DMatrix<f64> {
        &self.counts
    }

    /// The share that is right.
    pub fn accuracy(&self) -> f64 {
        self.counts.trace() / self.counts.sum()
    }

    /// The mean recall of the classes that occur.
    pub fn balanced_accuracy(&self) -> f64 {
        self.average(Self::recall)
    }

    /// The share of a class's predictions that is right, or `None` if it is never predicted.
    pub fn precision(&self, class: &L) -> Option<f64> {
        self.share(class, |_, predicted| predicted)
    }

    /// The share of a class that is found, or `None` if it does not occur.
    pub fn recall(&self, class: &L) -> Option<f64> {
        self.share(class, |occurring, _| occurring)
    }

    /// The harmonic mean of precision and recall, or `None` if the class neither occurs nor is predicted.
    pub fn f1(&self, class: &L) -> Option<f64> {
        self.share(class, |occurring, predicted| {
            occurring / 2.0 + predicted / 2.0
        })
    }

    /// The mean F1 of the classes.
    pub fn macro_f1(&self) -> f64 {
        self.average(Self::f1)
    }

    fn share(&self, class: &L, whole: fn(f64, f64) -> f64) -> Option<f64> {
        let k = self.classes.binary_search(class).ok()?;
        Some(whole(self.counts.row(k).sum(), self.counts.column(k).sum()))
            .filter(|&whole| whole > 0.0)
            .map(|whole| self.counts[(k, k)] / whole)
    }

    fn average(&self, measure: fn(&Self, &L) -> Option<f64>) -> f64 {
        let values: Vec<f64> = self
            .classes
            .iter()
            .filter_map(|class| measure(self, class))
            .collect();
        values.iter().sum::<f64>() / values.len() as f64
    }
}

impl<L: fmt::Display> fmt::Display for Confusion<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits =
            f.precision()
                .unwrap_or(if self.counts.iter().all(|count| count.fract() == 0.0) {
                    0
                } else {
                    2
                });
        let line = |first: String, rest: Vec<String>| [vec![first], rest].concat();
        let mut rows = vec![line(
            "true \\ predicted".into(),
            self.classes.iter().map(L::to_string).collect(),
        )];
        for (class, counts) in self.classes.iter().zip(self.counts.row_iter()) {
            rows.push(line(
                class.to_string(),
                counts
                    .iter()
                    .map(|count| format!("{count:.digits$}"))
                    .collect(),
            ));
        }
        write_table(f, &rows)
    }
}
