use std::collections::BTreeMap;
use std::sync::Arc;

use crate::inputs::{AsFeatures, Dataset, Label, Observations, Targets, spell};
use crate::kernel::{Real, parallel};
use crate::learners::{BinaryClassifier, Samples};
use crate::models::{Model, MultilabelModel};
use crate::outcomes::{Result, StopFlag, ensure, limits};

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
pub struct Multilabel<B>(B);

impl<B> Multilabel<B> {
    /// Wraps a binary learner.
    pub fn new(learner: B) -> Self {
        Self(learner)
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
        let (rows, lists) = (data.unlabelled()?, Vec::from_iter(data.labels()));
        let mut holders = BTreeMap::<&L, Vec<usize>>::new();
        for (row, given) in data.weighted_rows()?.into_iter().enumerate() {
            lists[given]
                .as_ref()
                .iter()
                .for_each(|label| holders.entry(label).or_default().push(row));
        }
        let name = |(place, label): (usize, &&L)| {
            spell(*label).map_or_else(|| format!("number {place}"), |text| format!("{text:?}"))
        };
        let names = Vec::from_iter(holders.keys().enumerate().map(name));
        let members = train(&self.0, &rows, &Vec::from_iter(holders.values()), &names)?;
        Ok(MultilabelModel {
            thresholds: vec![0.0; members.len()],
            members,
            labels: holders.into_keys().cloned().collect(),
        })
    }
}

/// `holders` has the rows of each label.
fn train<T: Real, B: BinaryClassifier<T>>(
    learner: &B,
    all: &Observations<'_>,
    holders: &[&Vec<usize>],
    names: &[String],
) -> Result<Vec<Model<bool, B::Scorer>>> {
    let (count, features, offsets, job) = (
        holders.len(),
        all.design.features(),
        all.offsets_per_row(),
        StopFlag::default(),
    );
    ensure!(
        count > 0,
        Classes,
        "no row that has weight has a label, so there is nothing to learn"
    );
    ensure!(
        count <= limits::MEMBERS && count.saturating_mul(features) <= limits::COEFFICIENTS,
        TooLarge,
        "{count} labels of {features} features are past the limits of {} labels and {} coefficients: drop the rare labels",
        limits::MEMBERS,
        limits::COEFFICIENTS
    );
    ensure!(
        offsets == 0 || offsets == count,
        Shape,
        "each row has {offsets} offsets, but this model needs {count}: one for each label"
    );
    all.require_finite()?;
    let member = |label: usize| {
        job.check()?;
        let mut targets = vec![0; all.rows()];
        holders[label].iter().for_each(|&row| targets[row] = 1);
        ensure!(
            targets.contains(&0),
            Classes,
            "every row has it, so nothing tells when it applies. Take it off the lists"
        );
        let mut data = Observations {
            targets: Targets::Classes(Arc::new(targets)),
            ..all.clone()
        };
        data.offsets = all
            .offsets
            .as_ref()
            .map(|all| Arc::new(all[label..].iter().step_by(count).copied().collect()));
        data.names.classes = ["(without it)".to_owned(), names[label].clone()].into();
        data.names.event = Some(1);
        data.names.is_member = true;
        let samples = Samples::new(data, job.clone());
        Ok(Model::of(
            vec![false, true],
            learner.train(&samples)?,
            &samples.data,
        ))
    };
    let members = parallel::try_map(count, &|label| {
        member(label).map_err(|error: crate::outcomes::Error| {
            error.within(format_args!("label {}", names[label]))
        })
    });
    job.check().and(members)
}
