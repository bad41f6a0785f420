use std::marker::PhantomData;
use std::sync::Arc;

use crate::inputs::{Observations, Targets};
use crate::kernel::{Real, parallel};
use crate::learners::{BinaryClassifier, Samples};
use crate::outcomes::{Result, StopFlag, ensure, fail, limits, listing};

/// One binary problem: some classes against some others, by their places among the sorted classes.
///
/// The example of [`MulticlassStrategy`](crate::MulticlassStrategy) shows it in use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    positive: Vec<usize>,
    /// `None` stands for all the other classes.
    negative: Option<Vec<usize>>,
}

impl Split {
    /// Rows of the classes on neither side are left out.
    pub fn new(
        positive: impl IntoIterator<Item = usize>,
        negative: impl IntoIterator<Item = usize>,
    ) -> Self {
        Self {
            positive: positive.into_iter().collect(),
            negative: Some(negative.into_iter().collect()),
        }
    }

    /// Some classes against all the others.
    pub fn against_rest(positive: impl IntoIterator<Item = usize>) -> Self {
        Self {
            positive: positive.into_iter().collect(),
            negative: None,
        }
    }
}

/// Solves a [`MulticlassStrategy`](crate::MulticlassStrategy)'s binary problems, in parallel, on views of one matrix.
#[derive(Debug)]
pub struct Trainer<'a, T> {
    data: &'a Observations<'a>,
    labels: &'a [u16],
    rows_by_class: Vec<Vec<usize>>,
    scalar: PhantomData<T>,
}

impl<'a, T: Real> Trainer<'a, T> {
    pub(super) fn new(data: &'a Observations<'a>) -> Result<Self> {
        let (Targets::Classes(labels), None) = (&data.targets, &data.offsets) else {
            return Err(fail!(
                Unsupported,
                "a multiclass strategy takes no offsets or soft targets: use `SoftmaxRegression` or the binary learner itself"
            ));
        };
        data.require_finite()?;
        let mut rows_by_class = vec![Vec::new(); data.classes()];
        labels
            .iter()
            .enumerate()
            .for_each(|(row, &class)| rows_by_class[usize::from(class)].push(row));
        Ok(Self {
            data,
            labels,
            rows_by_class,
            scalar: PhantomData,
        })
    }

    /// The number of classes, which is at least 2.
    pub fn class_count(&self) -> usize {
        self.rows_by_class.len()
    }

    /// Trains a learner on each split, and returns the scorers in the same order on any number of threads.
    ///
    /// # Errors
    /// If a split is malformed or there are too many, or with the first problem's error, under its classes' names.
    /// Also if the learner's observer stops it.
    pub fn train<B: BinaryClassifier<T>>(
        &self,
        learner: &B,
        splits: impl IntoIterator<Item = Split>,
    ) -> Result<Vec<B::Scorer>> {
        let splits: Vec<Split> = splits.into_iter().take(limits::MEMBERS + 1).collect();
        let features = self.data.design.features();
        ensure!(
            splits.len() <= limits::MEMBERS
                && splits.len().saturating_mul(features) <= limits::COEFFICIENTS,
            TooLarge,
            "the binary problems for {} classes and {features} features are past the limits of {} problems and {} coefficients: use `OneVsAll` or `SoftmaxRegression`, or merge classes",
            self.class_count(),
            limits::MEMBERS,
            limits::COEFFICIENTS
        );
        let job = StopFlag::default();
        let is_own = |(class, split): (usize, &Split)| *split == Split::against_rest([class]);
        let one_vs_all =
            splits.len() == self.class_count() && splits.iter().enumerate().all(is_own);
        let starts = one_vs_all
            .then(|| learner.shared_starts(&Samples::new(self.data.clone(), job.clone())))
            .flatten();
        let scorers = parallel::try_map(splits.len(), &|index| {
            job.check()?;
            let data = self.pose(&splits[index])?;
            let sides = data.names.classes.clone();
            let mut samples = Samples::new(data, job.clone());
            samples.start = starts
                .as_ref()
                .and_then(|starts| starts.get(index))
                .map(Vec::as_slice);
            learner.train(&samples).map_err(|error| {
                error.within(format_args!("class {} against {}", sides[1], sides[0]))
            })
        });
        job.check().and(scorers)
    }

    fn pose(&self, split: &Split) -> Result<Observations<'a>> {
        let (classes, negative) = (self.class_count(), split.negative.as_deref());
        let mut sides = vec![None; classes];
        for (&class, side) in split
            .positive
            .iter()
            .map(|class| (class, 1))
            .chain(negative.into_iter().flatten().map(|class| (class, 0)))
        {
            ensure!(
                sides.get(class) == Some(&None),
                InvalidSetting,
                "a split lists class {class} twice, or it is not one of the {classes}, counted from 0"
            );
            sides[class] = Some(side);
        }
        sides
            .iter_mut()
            .for_each(|side| *side = side.or(negative.is_none().then_some(0_u16)));
        ensure!(
            sides.contains(&Some(0)) && sides.contains(&Some(1)),
            InvalidSetting,
            "a split needs at least one class on each side"
        );

        let side = |row: usize| sides[usize::from(self.labels[row])].unwrap_or(0);
        let (mut data, labels) = if sides.contains(&None) {
            let mut rows: Vec<usize> = (0..classes)
                .filter(|&class| sides[class].is_some())
                .flat_map(|class| &self.rows_by_class[class])
                .copied()
                .collect();
            // The stable sort merges sorted runs.
            rows.sort();
            (
                self.data.subset(&rows),
                rows.iter().map(|&row| side(row)).collect(),
            )
        } else {
            (
                self.data.clone(),
                (0..self.labels.len()).map(side).collect(),
            )
        };
        let name = |classes: &[usize]| {
            listing(classes.iter().map(|&class| &self.data.names.classes[class]))
        };
        data.names.classes = [
            negative.map_or_else(|| "(the rest)".to_owned(), name),
            name(&split.positive),
        ]
        .into();
        data.names.event = Some(1);
        data.names.is_member = true;
        data.names.class_factors = self
            .data
            .names
            .class_factors
            .as_ref()
            .map(|own| self.side_factors(own, &sides));
        Ok(Observations {
            targets: Targets::Classes(Arc::new(labels)),
            ..data
        })
    }

    /// What the classes' own `factors` have multiplied the weight of each side by.
    fn side_factors(&self, factors: &[f64], sides: &[Option<u16>]) -> Arc<[f64]> {
        let totals = self.data.class_weights();
        let factor = |side: u16| {
            let classes = (0..sides.len()).filter(|&class| sides[class] == Some(side));
            let given: f64 = classes
                .clone()
                .map(|class| totals[class] / factors[class])
                .sum();
            classes.map(|class| totals[class]).sum::<f64>() / given
        };
        [0, 1].map(factor).into()
    }
}
