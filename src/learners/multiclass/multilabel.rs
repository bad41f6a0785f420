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
use crate::outcomes::{Result, StopFlag};

/// Any binary learner, fitted once for each label, for rows that can have several labels or none. The fits run in parallel on
/// one matrix.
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
    /// If the data is invalid, no row has a label, or one label is on every row; or with the first fit's error, under its label.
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
        let (labels, data, members) = observe(data)?;
        let stop = StopFlag::default();
        let train =
            |_, data: Observations<'_>| self.learner.train(&Samples::new(data, stop.clone()));
        let scorers = members.map(&data, &stop, &train)?;
        Ok(model(labels, &blank_member(&data), scorers))
    }
}

impl<F: Loss> Multilabel<LinearClassifier<F>> {
    pub(crate) fn pose<'a, T: Real, L: Label + 'a, Y: Label + AsRef<[L]>>(
        &'a self,
        data: &Dataset<'a, T, Y>,
    ) -> Result<PosedInMemory<'a, MultilabelModel<L, Linear<T, F>>>> {
        let LinearClassifier { loss, settings } = &self.learner;
        let (labels, data, members) = observe(data)?;
        let blank = blank_member(&data);
        let source = InMemory::new(settings, Family::Members(loss, members), data)?;
        Ok(Posed::new(settings.clone(), source, move |_, solutions| {
            let scorers = solutions.into_iter().map(Solution::into_linear);
            Ok(model(
                labels.clone(),
                &blank,
                scorers.collect::<Result<_>>()?,
            ))
        }))
    }
}

/// The sorted labels, the checked rows, and a member for each label.
fn observe<'a, T: Real, L: Label, Y: Label + AsRef<[L]>>(
    dataset: &Dataset<'a, T, Y>,
) -> Result<(Vec<L>, Observations<'a>, Members)> {
    let data = dataset.unlabelled()?;
    let given = Vec::from_iter(dataset.labels());
    let kept = dataset.weighted_rows()?;
    let lists = Vec::from_iter(kept.into_iter().map(|row| given[row].as_ref()));
    let distinct = BTreeSet::from_iter(lists.iter().copied().flatten());
    let labels = Vec::from_iter(distinct.into_iter().cloned());

    let name = |(place, label): (usize, &L)| match spell(label) {
        Some(text) => format!("{text:?}"),
        None => format!("number {place}"),
    };
    let places = |list: &[L]| -> Arc<[usize]> {
        let places = list
            .iter()
            .filter_map(|label| labels.binary_search(label).ok());
        BTreeSet::from_iter(places).into_iter().collect()
    };
    let lists = LabelLists {
        names: labels.iter().enumerate().map(name).collect(),
        by_row: lists.into_iter().map(places).collect(),
    };
    lists.check(&data)?;
    Ok((labels, data, Members::Labels(lists)))
}

fn blank_member(data: &Observations<'_>) -> Model<bool, ()> {
    let mut blank = Model::of(vec![false, true], (), data);
    blank.event = Some(1);
    blank
}

fn model<L, S>(labels: Vec<L>, blank: &Model<bool, ()>, scorers: Vec<S>) -> MultilabelModel<L, S> {
    MultilabelModel {
        thresholds: vec![0.0; labels.len()],
        members: scorers
            .into_iter()
            .map(|scorer| blank.with_scorer(scorer))
            .collect(),
        labels,
    }
}
