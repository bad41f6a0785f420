use std::sync::Arc;

use super::features::{check_offsets, check_rows};
use super::labels::{encode, spell};
use super::{
    AsFeatures, ColumnKinds, Features, Label, Names, Observations, RowWeights, Targets, Weights,
    check_weight, settle_event,
};
use crate::kernel::{Buffer, Real};
use crate::outcomes::{Result, ensure, fail};

/// Features and labels, with any weights, offsets and names. Give it to a learner's `fit_with`.
///
/// It borrows its parts, and is cheap to clone. Lengths and values are checked when it is used.
///
/// ```
/// use logitron::{Dataset, LogisticRegression};
///
/// let (x, y) = ([[0.0], [0.0], [1.0], [1.0]], ["no", "yes", "no", "yes"]);
/// let data = Dataset::new(&x, &y)?.weights(&[30.0, 10.0, 10.0, 30.0]).feature_names(["treated"]);
/// let model = LogisticRegression::new().fit_with(&data)?;
/// assert!((model.coefficients()[0] - 9.0_f64.ln()).abs() < 1e-4);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dataset<'a, T, L> {
    x: Features<'a, T>,
    labels: Buffer<'a, L>,
    /// Soft targets, and the two classes that they lie between.
    pub(super) soft: Option<(Buffer<'a, T>, [L; 2])>,
    /// What each soft target is a share of, if it was given as counts.
    pub(super) trials: Option<Buffer<'a, T>>,
    /// Each stored row's stratum, if a pipeline has named them.
    #[cfg(feature = "frames")]
    pub(crate) strata: Option<Arc<Vec<Option<u64>>>>,
    /// The classes from low to high, if a frame has ordered them.
    pub(crate) order: Option<Arc<[L]>>,
    weights: Option<Buffer<'a, T>>,
    /// What the user has said that they are.
    pub(crate) declared_weights: Option<Weights>,
    offsets: Option<Buffer<'a, T>>,
    pub(crate) event: Option<L>,
    /// The incomplete rows that a reader or a formula has left out.
    pub(crate) dropped_rows: usize,
    /// The rows in which a formula has filled a value in, or the refusal that inference is to give for those.
    pub(crate) filled_rows: Result<usize>,
    class_weights: Vec<(L, f64)>,
    feature_names: Option<Arc<[String]>>,
    pub(crate) kinds: ColumnKinds,
    spell: fn(&L) -> Option<String>,
    /// The rows in view, if not all.
    view: Option<Arc<Vec<usize>>>,
    /// The shares of its failures and of its successes that each row in view has, if not all. They differ only for soft targets.
    portions: Option<Arc<Vec<[f64; 2]>>>,
}

impl<'a, T: Real> Dataset<'a, T, bool> {
    /// Features, and for each row the probability that its class is `true`.
    ///
    /// A target `t` counts as a `true` row of weight `t` and a `false` row of weight `1 − t`.
    ///
    /// # Errors
    /// If there is not one target in `[0, 1]` for each row.
    pub fn soft<X: AsFeatures<Scalar = T> + ?Sized>(x: &'a X, targets: &'a [T]) -> Result<Self> {
        if let Some(row) = targets
            .iter()
            .position(|target| !(0.0..=1.0).contains(&target.to_f64()))
        {
            return Err(fail!(
                InvalidValue,
                "row {row}: the soft target is {}, but it must be in [0, 1]",
                targets[row]
            )
            .at(Some(row), None));
        }
        let labels: Vec<bool> = targets.iter().map(|target| target.to_f64() > 0.5).collect();
        Ok(Self {
            soft: Some((Buffer::Borrowed(targets), [false, true])),
            ..Self::of(x.as_features()?, labels.into())?
        })
    }
}

impl<'a, T: Real, L: Label> Dataset<'a, T, L> {
    /// Features, and a label for each row.
    ///
    /// # Errors
    /// If the matrix is malformed, or the lengths differ.
    pub fn new<X: AsFeatures<Scalar = T> + ?Sized>(x: &'a X, labels: &'a [L]) -> Result<Self> {
        Self::of(x.as_features()?, Buffer::Borrowed(labels))
    }

    pub(crate) fn of(mut x: Features<'a, T>, labels: Buffer<'a, L>) -> Result<Self> {
        check_label_count(x.rows(), labels.len())?;
        let (class_weights, feature_names) = (Vec::new(), x.names.clone());
        let offsets = x
            .offsets
            .take()
            .map(|offsets| T::narrow(Arc::unwrap_or_clone(offsets)).into());
        Ok(Self {
            x,
            labels,
            soft: None,
            trials: None,
            #[cfg(feature = "frames")]
            strata: None,
            order: None,
            weights: None,
            declared_weights: None,
            offsets,
            event: None,
            dropped_rows: 0,
            filled_rows: Ok(0),
            class_weights,
            feature_names,
            kinds: ColumnKinds::default(),
            spell,
            view: None,
            portions: None,
        })
    }

    /// Names the event: the class that coefficients, scores, odds ratios and thresholds speak of. A word matches in any
    /// letter case. The classes stay sorted, and so do the columns of `probabilities`.
    ///
    /// Without it, the event of two classes is the greater of numbers, Booleans or your own type; or the first of the words
    /// yes and no, true and false, positive and negative, or case and control. With any other words, a single score is
    /// positive for the second class, and a call that needs the event fails with a question.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression};
    ///
    /// let (debt, loan) = ([[1.0], [2.0], [3.0], [4.0]], ["good", "bad", "good", "bad"]);
    /// assert!(LogisticRegression::new().fit(&debt, &loan)?.predict_at(&[[2.0]], 0.2).is_err());
    ///
    /// let model = LogisticRegression::new().fit_with(&Dataset::new(&debt, &loan)?.event("bad"))?;
    /// assert!(model.event() == Some(&"bad") && model.coefficients()[0] > 0.0);
    /// assert_eq!(model.predict_at(&[[2.0]], 0.2)?, ["bad"]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    #[must_use]
    pub fn event(self, class: impl Into<L>) -> Self {
        Self {
            event: Some(class.into()),
            ..self
        }
    }

    /// Sets a weight for each row. In a fit, a weight of 3 equals three copies of the row, and 0 equals no row.
    #[must_use]
    pub fn weights(self, weights: &'a [T]) -> Self {
        Self {
            weights: Some(Buffer::Borrowed(weights)),
            ..self
        }
    }

    /// Says what the [`weights`](Self::weights) stand for, and whether folds may share out [`trials`](Dataset::trials). The
    /// example of [`Weights`] shows it in use.
    #[must_use]
    pub fn weights_are(self, kind: Weights) -> Self {
        Self {
            declared_weights: Some(kind),
            ..self
        }
    }

    /// Multiplies the weights of whole classes. A class that is not listed keeps a factor of 1.
    #[must_use]
    pub fn class_weights(self, factors: impl IntoIterator<Item = (L, f64)>) -> Self {
        Self {
            class_weights: factors.into_iter().collect(),
            ..self
        }
    }

    /// Sets a known term that is added to each row's score. The model then needs offsets to predict: give it a dataset
    /// that has them, or [`Features::with_offsets`].
    ///
    /// Softmax needs one for each row and class, laid out like a `DMatrix` of scores: class after class.
    #[must_use]
    pub fn offsets(self, offsets: &'a [T]) -> Self {
        Self {
            offsets: Some(Buffer::Borrowed(offsets)),
            ..self
        }
    }

    #[cfg(feature = "frames")]
    pub(crate) fn owning(
        self,
        weights: Option<Buffer<'a, T>>,
        offsets: Option<Buffer<'a, T>>,
    ) -> Self {
        Self {
            weights,
            offsets,
            ..self
        }
    }

    /// Marks the columns that are levels or flags, so that `standardize` keeps their scale. A rare level's small deviation
    /// would leave it hardly penalised. A table or a formula marks its own.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression};
    ///
    /// let (rare, y) = ([[1.0], [0.0], [0.0], [0.0], [0.0], [0.0]], [1, 0, 1, 0, 1, 0]);
    /// let learner = LogisticRegression::new().l2(0.1);
    /// let marked = learner.clone().standardize().fit_with(&Dataset::new(&rare, &y)?.indicators([0]))?;
    /// assert_eq!(marked, learner.fit(&rare, &y)?);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    #[must_use]
    pub fn indicators(self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self {
            kinds: self.kinds.with_indicators(columns),
            ..self
        }
    }

    /// Names the columns, for messages and tables. The model keeps the names.
    #[must_use]
    pub fn feature_names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            feature_names: Some(names.into_iter().map(Into::into).collect()),
            ..self
        }
    }

    /// The same as [`feature_names`](Self::feature_names) without a copy, for many datasets with the same columns.
    #[must_use]
    pub fn shared_feature_names(self, names: Arc<[String]>) -> Self {
        Self {
            feature_names: Some(names),
            ..self
        }
    }

    /// Prints your own label type in messages and tables. Strings and primitives are printed without this.
    #[must_use]
    pub fn display_labels(self) -> Self
    where
        L: std::fmt::Display,
    {
        Self {
            spell: |label| Some(label.to_string()),
            ..self
        }
    }

    /// A view of some rows, with their labels, weights and offsets. No values are copied.
    ///
    /// Weights and offsets are always given for the whole matrix, and errors count its rows.
    ///
    /// # Errors
    /// If a row does not exist.
    pub fn select_rows(&self, rows: &[usize]) -> Result<Self> {
        check_rows(rows, self.rows())?;
        let portions = self
            .portions
            .as_ref()
            .map(|portions| Arc::new(rows.iter().map(|&row| portions[row]).collect()));
        Ok(Self {
            view: Some(Arc::new(rows.iter().map(|&row| self.stored(row)).collect())),
            portions,
            ..self.clone()
        })
    }

    /// The same rows, each with a share of its failures and of its successes.
    pub(crate) fn portioned(self, mut portions: Vec<[f64; 2]>) -> Self {
        for (row, [failures, successes]) in portions.iter_mut().enumerate() {
            *failures *= self.portions(row)[0];
            *successes *= self.portions(row)[1];
        }
        Self {
            portions: Some(Arc::new(portions)),
            ..self
        }
    }

    fn portions(&self, row: usize) -> [f64; 2] {
        self.portions
            .as_ref()
            .map_or([1.0; 2], |portions| portions[row])
    }

    /// The failures and the successes in view for each unit of a soft row's weight, with those of the classes if `weighted`.
    fn outcomes(&self, row: usize, weighted: bool) -> Option<[f64; 2]> {
        let (targets, classes) = self.soft.as_ref()?;
        let target = targets[self.stored(row)].to_f64();
        let factor = |class: usize| {
            if weighted {
                self.class_factor(&classes[class])
            } else {
                1.0
            }
        };
        let [failures, successes] = self.portions(row);
        Some([
            (1.0 - target) * failures * factor(0),
            target * successes * factor(1),
        ])
    }

    /// The share of successes in a row in view, if its target is soft.
    pub(crate) fn share(&self, row: usize) -> Option<f64> {
        self.outcomes(row, false)
            .map(|[failures, successes]| successes / (failures + successes))
    }

    /// The copies that a row in view stands for: its weight without its class's. The weights must have been checked.
    pub(crate) fn count(&self, row: usize) -> f64 {
        let weight = self
            .weights
            .as_ref()
            .map_or(1.0, |weights| weights[self.stored(row)].to_f64());
        match self.portions(row) {
            [failures, successes] if failures == successes => weight * failures,
            _ => {
                weight
                    * self
                        .outcomes(row, false)
                        .map_or(1.0, |outcomes| outcomes.iter().sum())
            }
        }
    }

    /// The label of a row in view, or both of a soft one, each with the cases that have it. The weights must have been checked.
    pub(crate) fn cases(&self, row: usize) -> impl Iterator<Item = (&L, f64)> {
        let total = self.count(row) * self.trials_of(row);
        let cases = match self.soft.as_ref().zip(self.share(row)) {
            Some(((_, classes), share)) => [
                (&classes[0], total - total * share),
                (&classes[1], total * share),
            ],
            None => [total, 0.0].map(|cases| (&self.labels[self.stored(row)], cases)),
        };
        cases.into_iter().filter(|(_, cases)| *cases > 0.0)
    }

    /// Each row's [`count`](Self::count).
    pub(crate) fn counts(&self) -> Vec<f64> {
        (0..self.rows()).map(|row| self.count(row)).collect()
    }

    /// The number of rows in view.
    pub fn rows(&self) -> usize {
        self.view
            .as_ref()
            .map_or(self.labels.len(), |view| view.len())
    }

    /// The features of the rows in view, without their offsets. To predict with those, pass the dataset itself.
    pub fn features(&self) -> Features<'a, T> {
        let design = self
            .view
            .as_ref()
            .map_or_else(|| self.x.design.clone(), |view| self.x.design.select(view));
        Features::of(design).named(self.feature_names.clone())
    }

    /// The labels of the rows in view. A soft target gives its likelier class.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &L> {
        (0..self.rows()).map(|row| &self.labels[self.stored(row)])
    }

    pub(super) fn stored(&self, row: usize) -> usize {
        self.view.as_ref().map_or(row, |view| view[row])
    }

    pub(crate) fn is_soft(&self) -> bool {
        self.soft.is_some()
    }

    pub(crate) fn has_offsets(&self) -> bool {
        self.offsets.is_some()
    }

    /// What the weights stand for, if there are any.
    pub(crate) fn weight_kind(&self) -> Option<Weights> {
        let weights = self.weights.as_ref()?;
        let in_view = (0..self.rows()).filter_map(|row| weights.get(self.stored(row)));
        Some(
            self.declared_weights
                .unwrap_or_else(|| Weights::guess(in_view.map(|weight| weight.to_f64()))),
        )
    }

    /// A row of trials weighs as many cases. The weights must have been checked.
    pub(crate) fn row_weight_summary(&self) -> RowWeights {
        let counts = (0..self.rows()).map(|row| self.count(row) * self.trials_of(row));
        RowWeights {
            declared: self.declared_weights,
            kind: self
                .weight_kind()
                .or(self.trials.as_ref().map(|_| Weights::Counts)),
            total: counts.clone().sum(),
            heaviest: counts.fold(0.0, f64::max),
        }
    }

    /// The same rows as a part of a table whose weights are of some kind. Its own may happen to look like the other.
    pub(crate) fn part_of(mut self, whole: &Self) -> Self {
        if whole.weight_kind() == Some(Weights::Sampling) {
            self.declared_weights = Some(Weights::Sampling);
        }
        self
    }

    /// The rows in view that have weight, which are those that a fit sees.
    pub(crate) fn weighted_rows(&self) -> Result<Vec<usize>> {
        let weights = self.row_weights()?;
        Ok((0..self.rows())
            .filter(|&row| weights.as_ref().is_none_or(|weights| weights[row] > 0.0))
            .collect())
    }

    /// A label as text, if it has any.
    pub(crate) fn spelled(&self, label: &L) -> Option<String> {
        (self.spell)(label)
    }

    pub(crate) fn class_name(&self, label: &L) -> String {
        let first_row = || self.labels.iter().position(|other| other == label);
        let unspelled = || {
            first_row().map_or_else(
                || "<a label in no row>".to_owned(),
                |row| format!("<the label of row {row}>"),
            )
        };
        (self.spell)(label).map_or_else(unspelled, |text| crate::outcomes::in_quotes(&text))
    }

    /// The sorted classes and the checked rows, of which a fit needs two classes.
    pub(crate) fn observe(&self) -> Result<(Vec<L>, Observations<'a>)> {
        ensure!(self.rows() > 0, Shape, "there are no rows to fit");
        let (classes, mut data) = self.encode()?;
        ensure!(
            data.rows() > 0,
            InvalidValue,
            "every weight is zero: give some rows a positive weight"
        );
        check_crowding(
            classes.len(),
            data.rows(),
            data.rows() as f64 * data.weight_unit,
        )?;
        let only = match &data.targets {
            Targets::Classes(_) => (classes.len() == 1).then_some(0),
            Targets::Soft(_) => data
                .class_weights()
                .iter()
                .position(|&total| total == 0.0)
                .map(|absent| 1 - absent),
        };
        match only {
            Some(only) => Err(fail!(
                Classes,
                "every row has the class {}: a classifier needs rows of two classes or more",
                data.names.classes[only]
            )),
            None => {
                data.names.event = settle_event(&classes, self.event.as_ref())
                    .map_err(|error| error.within("`event`"))?;
                Ok((classes, data))
            }
        }
    }

    /// The sorted classes and the checked rows, however few.
    pub(crate) fn encode(&self) -> Result<(Vec<L>, Observations<'a>)> {
        let weights = self.row_weights()?;
        let kept = match &weights {
            Some(weights) if weights.contains(&0.0) => Some(Arc::new(
                (0..self.rows())
                    .filter(|&row| weights[row] > 0.0)
                    .map(|row| self.stored(row))
                    .collect(),
            )),
            _ => self.view.clone(),
        };
        let rows = kept.as_ref().map_or(self.labels.len(), |kept| kept.len());
        let (stored, labels) = (
            |row: usize| kept.as_ref().map_or(row, |kept| kept[row]),
            &*self.labels,
        );
        let (classes, targets) = if let Some((_, classes)) = &self.soft {
            let has_weight =
                |row: &usize| weights.as_ref().is_none_or(|weights| weights[*row] > 0.0);
            let outcomes = (0..self.rows())
                .filter(has_weight)
                .filter_map(|row| self.outcomes(row, true));
            let targets = outcomes.map(|[failures, successes]| successes / (successes + failures));
            (classes.to_vec(), Targets::Soft(Arc::new(targets.collect())))
        } else {
            let (firsts, codes) = match &kept {
                Some(kept) => encode(rows, |row| &labels[kept[row]])?,
                None => encode(rows, |row| &labels[row])?,
            };
            (
                firsts
                    .iter()
                    .map(|&row| labels[stored(row)].clone())
                    .collect(),
                Targets::Classes(Arc::new(codes)),
            )
        };
        if let Some(names) = &self.feature_names {
            let columns = self.x.columns();
            ensure!(
                names.len() == columns,
                Shape,
                "there are {columns} columns but {} feature names: give one for each",
                names.len()
            );
        }
        if let Some((run, _)) = self.kinds.runs.last() {
            let (last, columns) = (run.end - 1, self.x.columns());
            ensure!(
                last < columns,
                Shape,
                "`indicators` has column {last}, but there are {columns}: count them from 0"
            );
        }
        let class_factors = Vec::from_iter(classes.iter().map(|class| self.class_factor(class)));
        let data = Observations {
            design: kept
                .as_ref()
                .map_or_else(|| self.x.design.clone(), |kept| self.x.design.select(kept)),
            targets,
            weights: None,
            weight_unit: 1.0,
            offsets: self
                .offsets
                .as_ref()
                .map(|offsets| gather_offsets(offsets, labels.len(), (0..rows).map(stored)))
                .transpose()?,
            names: Names {
                features: self.feature_names.clone(),
                classes: classes.iter().map(|class| self.class_name(class)).collect(),
                kinds: self.kinds.clone(),
                weights: self.weight_kind(),
                class_factors: (!self.class_weights.is_empty()).then(|| class_factors.into()),
                has_offsets: self.has_offsets(),
                ..Names::default()
            },
        };
        Ok(match weights {
            Some(mut weights) if rows > 0 => {
                weights.retain(|&weight| weight > 0.0);
                (classes, data.weighted(weights))
            }
            _ => (classes, data),
        })
    }

    /// The checked rows without their labels, as if all had one class.
    pub(crate) fn unlabelled(&self) -> Result<Observations<'a>> {
        self.check_no_classes()?;
        let bare = self.relabelled(vec![(); self.labels.len()])?;
        Ok(bare.encode()?.1)
    }

    fn check_no_classes(&self) -> Result<()> {
        ensure!(
            self.class_weights.is_empty(),
            Unsupported,
            "lists of labels are no classes, and take no class weights"
        );
        ensure!(
            self.event.is_none(),
            Unsupported,
            "each label of a list is an event of its own, and none takes `event`"
        );
        Ok(())
    }

    /// The same rows with a list for each, in place of its label.
    #[cfg(feature = "frames")]
    pub(crate) fn with_lists<Y: Label>(&self, lists: Vec<Y>) -> Result<Dataset<'a, T, Y>> {
        self.check_no_classes()?;
        self.relabelled(lists)
    }

    /// Takes a label for each stored row.
    fn relabelled<Y: Label>(&self, labels: Vec<Y>) -> Result<Dataset<'a, T, Y>> {
        Ok(Dataset {
            weights: self.weights.clone(),
            declared_weights: self.declared_weights,
            offsets: self.offsets.clone(),
            feature_names: self.feature_names.clone(),
            kinds: self.kinds.clone(),
            view: self.view.clone(),
            portions: self.portions.clone(),
            ..Dataset::of(self.x.clone(), labels.into())?
        })
    }

    /// The same rows with their classes' own shares.
    pub(crate) fn without_class_weights(&self) -> Self {
        Self {
            class_weights: Vec::new(),
            ..self.clone()
        }
    }

    /// The classes that `class_weights` lists.
    pub(crate) fn weighted_classes(&self) -> impl Iterator<Item = &L> {
        self.class_weights.iter().map(|(class, _)| class)
    }

    /// The same rows as a shard or a batch, which may lack a class that `class_weights` lists.
    pub(crate) fn as_part(&self) -> Self {
        let mut part = self.clone();
        part.class_weights
            .retain(|(class, _)| self.soft.is_some() || self.labels.contains(class));
        part
    }

    pub(crate) fn class_factor(&self, label: &L) -> f64 {
        self.class_weights
            .iter()
            .find(|(class, _)| class == label)
            .map_or(1.0, |(_, factor)| *factor)
    }

    /// The sample weight times the class weight, for each row in view.
    pub(crate) fn row_weights(&self) -> Result<Option<Vec<f64>>> {
        for (index, (class, factor)) in self.class_weights.iter().enumerate() {
            let name = self.class_name(class);
            crate::outcomes::non_negative(&format!("the weight of class {name}"), *factor)?;
            ensure!(
                self.soft.is_some() || self.labels.contains(class),
                InvalidSetting,
                "`class_weights` lists {name}, which no row has: check its spelling"
            );
            ensure!(
                self.class_weights[..index]
                    .iter()
                    .all(|(other, _)| other != class),
                InvalidSetting,
                "`class_weights` lists {name} twice"
            );
        }
        ensure!(
            self.weights.is_some() || self.trials.is_some() || self.declared_weights.is_none(),
            InvalidSetting,
            "`weights_are` describes the weights, but there are none: give them, or leave it out"
        );
        if let Some(weights) = &self.weights {
            let rows = self.labels.len();
            ensure!(
                weights.len() == rows,
                Shape,
                "there are {rows} rows but {} weights: give one weight for each row",
                weights.len()
            );
        } else if self.class_weights.is_empty() && self.trials.is_none() {
            return Ok(None);
        }
        let weight = |row: usize| {
            let stored = self.stored(row);
            let own = check_weight(
                stored,
                self.weights
                    .as_ref()
                    .map_or(1.0, |weights| weights[stored].to_f64()),
            )?;
            let [failures, successes] = self.portions(row);
            let factor = match self.outcomes(row, true) {
                None => self.class_factor(&self.labels[stored]) * failures,
                // The two parts need not add up to exactly 1.
                Some(_) if self.class_weights.is_empty() && failures == successes => failures,
                Some(outcomes) => outcomes.iter().sum(),
            };
            check_weight(stored, own * factor * self.trials_of(row))
        };
        (0..self.rows())
            .map(weight)
            .collect::<Result<_>>()
            .map(Some)
    }
}

/// The rows in view, with their offsets.
impl<T: Real, L: Label> AsFeatures for Dataset<'_, T, L> {
    type Scalar = T;

    fn as_features(&self) -> Result<Features<'_, T>> {
        let mut x = self.features();
        if let Some(offsets) = &self.offsets {
            let (total, rows) = (
                self.labels.len(),
                (0..self.rows()).map(|row| self.stored(row)),
            );
            check_offsets(offsets, total, rows.clone())?;
            let scores = offsets.chunks_exact(total.max(1));
            x.offsets = Some(Arc::new(
                scores
                    .flat_map(|own| rows.clone().map(|row| own[row].to_f64()))
                    .collect(),
            ));
        }
        Ok(x)
    }
}

/// Refuses labels that are nearly all distinct. Weights may stand for many rows each, so that few are needed for a class.
pub(crate) fn check_crowding(classes: usize, rows: usize, weight: f64) -> Result<()> {
    ensure!(
        classes <= 50 || 2 * classes <= rows || 2.0 * classes as f64 <= weight,
        Classes,
        "{classes} classes in {rows} rows look like a continuous target or an identifier: bin it, or use regression"
    );
    Ok(())
}

/// The offsets of some of the `total` rows, row after row.
fn gather_offsets<T: Real>(
    offsets: &[T],
    total: usize,
    rows: impl Iterator<Item = usize> + Clone,
) -> Result<Arc<Vec<f64>>> {
    check_offsets(offsets, total, rows.clone())?;
    Ok(Arc::new(
        rows.flat_map(|row| offsets[row..].iter().step_by(total))
            .map(|offset| offset.to_f64())
            .collect(),
    ))
}

pub(crate) fn check_label_count(rows: usize, labels: usize) -> Result<()> {
    ensure!(
        rows == labels,
        Shape,
        "there are {rows} rows but {labels} labels: give one label for each row"
    );
    Ok(())
}
