use std::collections::BTreeSet;
use std::sync::Arc;

use super::members::{LabelLists, Members};
use crate::inputs::{AsFeatures, Dataset, Label, Observations, spell};
use crate::kernel::Real;
use crate::learners::{
    BinaryClassifier, Family, InMemory, LinearClassifier, Posed, PosedInMemory, Samples, Solution,
};
use crate::losses::Loss;
use crate::models::{Linear, Model, MultilabelModel};
use crate::outcomes::{Result, StopFlag, ensure, in_quotes};

/// Any binary learner, fitted once for each label, for rows that can have several labels or none. The fits run in parallel on
/// one matrix.
///
/// A label that every row has gets a probability of 1. In tuning, a label that a fold cannot both learn and test has no say in
/// that fold.
///
/// ```
/// use logitron::{Dataset, LogisticRegression, Multilabel, Truth};
///
/// let x = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]];
/// let tags = [vec![], vec!["sport"], vec!["news"], vec!["news", "sport"]];
/// let model = Multilabel::new(LogisticRegression::new().l2(0.01)).fit(&x, &tags)?;
/// assert_eq!(model.predict(&x)?, tags);
/// assert!(model.labels() == ["news", "sport"] && model.members()[0].coefficients()[1] > 0.0);
/// assert!(model.scores(&x)?[(1, 1)] > 0.0 && model.probabilities(&x)?[(1, 0)] < 0.2);
///
/// let eager = model.with_probability_thresholds(&[0.01, 0.5])?;
/// assert!(Truth::new(&tags).label_scores(&eager.predict(&x)?)?.micro().precision() < 0.7);
/// let tuned = eager.tune_thresholds(&Dataset::new(&x, &tags)?)?;
/// assert!(tuned.thresholds()[0].abs() < 1e-3 && tuned.with_thresholds([9.0; 2])?.predict(&x)?[3].is_empty());
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Multilabel<B> {
    pub(crate) learner: B,
}

impl<B> Multilabel<B> {
    /// Wraps a binary learner.
    pub fn new(learner: B) -> Self {
        Self { learner }
    }

    /// Fits a model to rows, each with a list of its labels.
    ///
    /// # Errors
    /// If the data is invalid, or no row has a label; or with the first fit's error, under its label.
    pub fn fit<X, L, Y>(&self, x: &X, labels: &[Y]) -> Result<MultilabelModel<L, B::Scorer>>
    where
        X: AsFeatures + ?Sized,
        B: BinaryClassifier<X::Scalar>,
        L: Label,
        Y: Label + AsRef<[L]>,
    {
        self.fit_with(&Dataset::new(x, labels)?)
    }

    /// The same for a [`Dataset`] of such lists, which can carry weights and names. Offsets are laid out like the scores.
    ///
    /// # Errors
    /// Also for `class_weights`: the learner's `balanced` weighs each label's rows.
    pub fn fit_with<T, L, Y>(
        &self,
        data: &Dataset<'_, T, Y>,
    ) -> Result<MultilabelModel<L, B::Scorer>>
    where
        T: Real,
        B: BinaryClassifier<T>,
        L: Label,
        Y: Label + AsRef<[L]>,
    {
        let features = data.features().columns();
        let certain = || self.learner.always_positive(features);
        let (labels, data, members) = observe(data, certain().is_some())?;
        let stop = StopFlag::default();
        let train =
            |_, data: Observations<'_>| self.learner.train(&Samples::new(data, stop.clone()));
        let scorers = members.map(&data, &stop, &train)?;
        Ok(labels.model(&blank_member(&data), scorers, &certain))
    }
}

impl<F: Loss> Multilabel<LinearClassifier<F>> {
    pub(crate) fn pose<'a, T: Real, L: Label + 'a, Y: Label + AsRef<[L]>>(
        &'a self,
        data: &Dataset<'a, T, Y>,
    ) -> Result<PosedInMemory<'a, MultilabelModel<L, Linear<T, F>>>> {
        let LinearClassifier { loss, settings } = &self.learner;
        let features = data.features().columns();
        let certain = move || BinaryClassifier::<T>::always_positive(&self.learner, features);
        let (labels, data, members) = observe(data, true)?;
        ensure!(
            members.count() > 0,
            Classes,
            "every row has every label, so there is no penalty to choose: use `fit`"
        );
        let blank = blank_member(&data);
        let source = InMemory::new(settings, Family::Members(loss, members), data)?;
        Ok(Posed::new(settings.clone(), source, move |_, solutions| {
            let scorers = solutions.into_iter().map(Solution::into_linear);
            Ok(labels.model(&blank, scorers.collect::<Result<_>>()?, &certain))
        }))
    }
}

/// The sorted labels, each with whether every row has it, so that it has no problem to solve.
struct Labels<L>(Vec<(L, bool)>);

/// The labels, the checked rows, and a problem for each label. If the learner `can_be_certain`, one that every row has needs none.
fn observe<'a, T: Real, L: Label, Y: Label + AsRef<[L]>>(
    dataset: &Dataset<'a, T, Y>,
    can_be_certain: bool,
) -> Result<(Labels<L>, Observations<'a>, Members)> {
    let data = dataset.unlabelled()?;
    let given = Vec::from_iter(dataset.labels());
    let kept = dataset.weighted_rows()?;
    let lists = Vec::from_iter(
        kept.into_iter()
            .map(|row| BTreeSet::from_iter(given[row].as_ref())),
    );
    let distinct = BTreeSet::from_iter(lists.iter().flatten().copied());
    ensure!(
        !distinct.is_empty(),
        Classes,
        "no row that has weight has a label, so there is nothing to learn"
    );

    // Offsets go by the labels' places, so with those each label needs its problem.
    let may_skip = can_be_certain && data.offsets_per_row() == 0;
    let is_certain = |label: &L| may_skip && lists.iter().all(|list| list.contains(label));
    let labels = Vec::from_iter(
        distinct
            .into_iter()
            .map(|label| (label.clone(), is_certain(label))),
    );
    let (numbers, open): (Vec<usize>, Vec<&L>) = labels
        .iter()
        .enumerate()
        .filter(|(_, (_, is_certain))| !is_certain)
        .map(|(number, (label, _))| (number, label))
        .unzip();

    let name = |(number, label): (usize, &&L)| match spell(*label) {
        Some(text) => in_quotes(&text),
        None => format!("number {number}"),
    };
    let places = |list: &BTreeSet<&L>| -> Arc<[usize]> {
        list.iter()
            .filter_map(|label| open.binary_search(label).ok())
            .collect()
    };
    let lists = LabelLists {
        names: numbers.into_iter().zip(&open).map(name).collect(),
        by_row: lists.iter().map(places).collect(),
    };
    lists.check(&data)?;
    Ok((Labels(labels), data, Members::Labels(lists)))
}

fn blank_member(data: &Observations<'_>) -> Model<bool, ()> {
    let mut blank = Model::of(vec![false, true], (), data);
    blank.event = Some(1);
    blank
}

impl<L: Clone> Labels<L> {
    /// From the scorers of the problems, and a `certain` one for each other label.
    fn model<S>(
        &self,
        blank: &Model<bool, ()>,
        scorers: Vec<S>,
        certain: &dyn Fn() -> Option<S>,
    ) -> MultilabelModel<L, S> {
        let mut solved = scorers.into_iter();
        let scorers = self.0.iter().filter_map(|(_, is_certain)| {
            if *is_certain {
                certain()
            } else {
                solved.next()
            }
        });
        MultilabelModel {
            labels: self.0.iter().map(|(label, _)| label.clone()).collect(),
            members: scorers.map(|scorer| blank.with_scorer(scorer)).collect(),
            thresholds: vec![0.0; self.0.len()],
        }
    }
}
