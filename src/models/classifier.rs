use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::linear::wrong_width;
use super::scorer::add_offsets;
use super::threshold::DecisionThreshold;
use super::{Ensemble, Linear, Scorer};
use crate::inputs::{AsFeatures, Features, Label, Names, Observations, implied_event, place_of};
use crate::kernel::{Real, vector};
use crate::losses::{CrossEntropy, Softmax};
use crate::outcomes::{Report, Result, ensure, fail};

/// A fitted classifier: the class labels `L`, and a [`Scorer`] `S`.
///
/// Every method that takes rows returns an error if their width or their columns' names are wrong, or a value is
/// NaN or infinite. A model that was fitted with offsets needs them to predict.
///
/// ```
/// use logitron::LogisticRegression;
///
/// let model = LogisticRegression::new().l2(0.1).fit(&[[1.0], [2.0], [3.0], [4.0]], &["low", "low", "high", "high"])?;
/// assert_eq!(model.classes(), ["high", "low"]);
/// assert_eq!(model.predict(&[[0.0], [5.0]])?, ["low", "high"]);
/// assert!(model.probabilities(&[[5.0]])?[(0, 0)] > 0.9);
/// assert_eq!(model.predict_row(&[5.0])?, &"high");
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Model<L, S> {
    pub(crate) classes: Vec<L>,
    pub(crate) scorer: S,
    pub(crate) features: usize,
    pub(crate) feature_names: Option<Arc<[String]>>,
    /// The classes in the order in which they win a tie, if another program's model has an order of its own.
    pub(crate) tie_order: Option<Vec<usize>>,
    /// The event's place among the classes, if it is known.
    pub(crate) event: Option<usize>,
    pub(crate) needs_offsets: bool,
    /// Whether its scores only compare rows within a stratum.
    pub(crate) is_conditional: bool,
    pub(crate) threshold: Option<DecisionThreshold>,
}

impl<L, S> Model<L, S> {
    pub(crate) fn new(classes: Vec<L>, scorer: S, features: usize, names: &Names) -> Self {
        Self {
            classes,
            scorer,
            features,
            feature_names: names.features.clone(),
            tie_order: None,
            event: names.event,
            needs_offsets: names.has_offsets,
            is_conditional: false,
            threshold: None,
        }
    }

    pub(crate) fn of(classes: Vec<L>, scorer: S, data: &Observations<'_>) -> Self {
        Self::new(classes, scorer, data.design.features(), &data.names)
    }

    /// A model of the same classes and columns.
    pub(crate) fn with_scorer<R>(&self, scorer: R) -> Model<L, R>
    where
        L: Clone,
    {
        Model {
            classes: self.classes.clone(),
            scorer,
            features: self.features,
            feature_names: self.feature_names.clone(),
            tie_order: None,
            event: self.event,
            needs_offsets: self.needs_offsets,
            is_conditional: self.is_conditional,
            threshold: None,
        }
    }

    /// The same model, with its scorer in another form.
    pub(crate) fn map_scorer<R>(self, convert: impl FnOnce(S) -> R) -> Model<L, R> {
        let Self {
            classes,
            scorer,
            features,
            feature_names,
            tie_order,
            event,
            needs_offsets,
            is_conditional,
            threshold,
        } = self;
        let scorer = convert(scorer);
        Model {
            classes,
            scorer,
            features,
            feature_names,
            tie_order,
            event,
            needs_offsets,
            is_conditional,
            threshold,
        }
    }

    /// The class that a single score speaks of: the event, or else the second.
    #[inline]
    pub(crate) fn scored_class(&self) -> usize {
        self.event.unwrap_or(1)
    }

    /// Fails for a conditional model.
    #[inline]
    pub(crate) fn require_classes(&self) -> Result<()> {
        ensure!(
            !self.is_conditional,
            Unsupported,
            "a conditional model only compares rows within a stratum, and so predicts no class: use its `scores`"
        );
        Ok(())
    }

    /// Fails unless rows that have offsets, or have none, can be predicted.
    #[inline]
    pub(crate) fn check_predictable(&self, has_offsets: bool) -> Result<()> {
        ensure!(
            has_offsets || !self.needs_offsets,
            Unsupported,
            "the model was fitted with offsets, and these rows have none: give it a `Dataset` that has them, or `Features::with_offsets`"
        );
        self.require_classes()
    }

    /// The class that comes at some place in the order of ties.
    #[inline]
    pub(crate) fn in_tie_order(&self, place: usize) -> usize {
        self.tie_order.as_ref().map_or(place, |order| order[place])
    }
}

/// What [`LogisticRegression`](crate::LogisticRegression) fits, for labels `L`.
pub type LogisticModel<L, T = f64> = Model<L, Linear<T, CrossEntropy>>;

/// What [`SoftmaxRegression`](crate::SoftmaxRegression) fits, for labels `L`.
pub type SoftmaxModel<L, T = f64> = Model<L, Linear<T, Softmax>>;

impl<T: Real, L: Clone, S: Scorer<Scalar = T>> Model<L, S> {
    /// The class that a single score stands for.
    #[inline]
    fn side(&self, score: T) -> usize {
        if let Some(class) = self.decided(1, |_| score.to_f64()) {
            return class;
        }
        let (even, scored) = (T::of(self.scorer.link().median()), self.scored_class());
        let wins_ties = self
            .tie_order
            .as_ref()
            .is_some_and(|order| order[0] == scored);
        let wins = score > even || (wins_ties && score == even);
        if wins { scored } else { 1 - scored }
    }

    /// The number of scores to a row.
    pub(crate) fn score_count(&self) -> Result<usize> {
        Ok(self.at_zeros(S::scores)?.ncols())
    }

    /// The scores or the logits of a row of zeros.
    pub(super) fn at_zeros(&self, score: Score<S, T>) -> Result<DMatrix<T>> {
        self.checked(
            &Features::csr::<u32, u32>(self.features, &[0, 0], &[], &[])?,
            score,
        )
    }

    /// The sorted class labels.
    pub fn classes(&self) -> &[L] {
        &self.classes
    }

    /// The class that a single score and a threshold speak of, unless the labels do not say and it was not named. See
    /// [`Dataset::event`](crate::Dataset::event).
    pub fn event(&self) -> Option<&L> {
        self.event.map(|place| &self.classes[place])
    }

    /// Names the event of a model that is fitted already. If its single score spoke of the other class, that changes its
    /// sign, as do the coefficients. The probabilities stay.
    ///
    /// ```
    /// let (debt, loan) = ([[1.0], [2.0], [3.0], [4.0]], ["good", "bad", "good", "bad"]);
    /// let model = logitron::LogisticRegression::new().fit(&debt, &loan)?.with_event("bad")?;
    /// assert!(model.coefficients()[0] > 0.0 && model.predict_at(&[[2.0]], 0.2)? == ["bad"]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such class; or if the other class's score is not the negative, as under the complementary log-log link
    /// or with offsets. Also if it has a threshold for the other class.
    pub fn with_event(mut self, class: impl Into<L>) -> Result<Self>
    where
        L: Label,
    {
        let event = place_of(&self.classes, &class.into())?;
        if event != self.scored_class() {
            self.check_no_threshold("another event")?;
        }
        if event != self.scored_class() && self.score_count()? == 1 {
            self.scorer = self.scorer.reversed().filter(|_| !self.needs_offsets).ok_or_else(|| {
                fail!(Unsupported, "this model's score cannot be turned to the other class: set `event`, and fit again")
            })?;
        }
        Ok(Self {
            event: Some(event),
            ..self
        })
    }

    /// Whether it was fitted with offsets, and so needs them to predict. See [`Features::with_offsets`].
    pub fn needs_offsets(&self) -> bool {
        self.needs_offsets
    }

    /// Whether it is a [`Conditional`](crate::Conditional) model, which has scores but no classes or probabilities.
    pub fn is_conditional(&self) -> bool {
        self.is_conditional
    }

    /// The number of features.
    pub fn feature_count(&self) -> usize {
        self.features
    }

    /// The names of the features, if they were given.
    pub fn feature_names(&self) -> Option<&[String]> {
        self.feature_names.as_deref()
    }

    /// The scorer.
    pub fn scorer(&self) -> &S {
        &self.scorer
    }

    /// A row of scores for each row, with any offsets that the rows have: one column, or one for each class.
    ///
    /// A single score is positive for the [`event`](Self::event), or without one for the second class. Under the
    /// complementary log-log link that class is the likelier above `ln ln 2`, which is about −0.37.
    pub fn scores<X: AsFeatures<Scalar = T> + ?Sized>(&self, x: &X) -> Result<DMatrix<T>> {
        self.checked(&x.as_features()?, S::scores)
    }

    /// Each row's class, by any [`threshold`](Self::threshold). Without one, a single score of exactly 0 goes against the class that it speaks of, and any other tie to the
    /// first class. In a model read from LIBLINEAR, ties go where its own `predict` sends them.
    pub fn predict<X: AsFeatures<Scalar = T> + ?Sized>(&self, x: &X) -> Result<Vec<L>> {
        Ok(self.labels_of(&self.predicted(&x.as_features()?, S::scores)?))
    }

    /// Each row's `k` classes with the highest scores, from the predicted one down; or all, if there are fewer.
    ///
    /// ```
    /// let model = logitron::SoftmaxRegression::new().l2(0.1).fit(&[[0.0], [1.0], [2.0]], &["a", "b", "c"])?;
    /// assert_eq!(model.top_classes(&[[-1.0], [3.0]], 2)?, [["a", "b"], ["c", "b"]]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn top_classes<X: AsFeatures<Scalar = T> + ?Sized>(
        &self,
        x: &X,
        k: usize,
    ) -> Result<Vec<Vec<L>>> {
        let scores = self.predicted(&x.as_features()?, S::scores)?;
        let top = |row: usize| {
            if let Some(winner) = self.of_two(&scores, row) {
                return [winner, 1 - winner]
                    .into_iter()
                    .take(k)
                    .map(|class| self.classes[class].clone())
                    .collect();
            }
            let score = |class| scores[(row, class)].to_f64() + 0.0;
            let mut order: Vec<usize> = (0..self.classes.len())
                .map(|place| self.in_tie_order(place))
                .collect();
            order.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
            order
                .into_iter()
                .take(k)
                .map(|class| self.classes[class].clone())
                .collect()
        };
        Ok((0..scores.nrows()).map(top).collect())
    }

    /// Each row's class, given its [`scores`](Self::scores).
    pub fn predict_from_scores(&self, scores: &DMatrix<T>) -> Result<Vec<L>> {
        self.require_classes()?;
        self.check_scores(scores, scores.nrows())?;
        Ok(self.labels_of(scores))
    }

    /// The scores or the logits behind a prediction.
    pub(super) fn predicted(&self, x: &Features<'_, T>, score: Score<S, T>) -> Result<DMatrix<T>> {
        self.check_predictable(x.offsets.is_some())?;
        self.checked(x, score)
    }

    pub(super) fn checked(&self, x: &Features<'_, T>, score: Score<S, T>) -> Result<DMatrix<T>> {
        self.with_checked(x, &|x| {
            let scores = if self.scorer.adds_offsets() {
                score(&self.scorer, x)?
            } else {
                let mut scores = score(
                    &self.scorer,
                    &Features::of(x.design.clone()).named(x.names.clone()),
                )?;
                add_offsets(&mut scores, x)?;
                scores
            };
            self.check_scores(&scores, x.rows()).map(|()| scores)
        })
    }

    /// Scores rows that have the model's columns, and names any value that makes that fail.
    pub(super) fn with_checked(
        &self,
        x: &Features<'_, T>,
        score: &dyn Fn(&Features<'_, T>) -> Result<DMatrix<T>>,
    ) -> Result<DMatrix<T>> {
        // An empty list of rows has no width of its own.
        if x.rows() == 0 && x.columns() == 0 && self.features > 0 {
            return self.with_checked(&Features::row_major(&[], self.features)?, score);
        }
        if x.columns() != self.features {
            return Err(wrong_width(x.columns(), self.features));
        }
        if let (Some(fitted), Some(given)) = (&self.feature_names, &x.names) {
            check_names(fitted, given)?;
        }
        let names = Names {
            features: self.feature_names.clone(),
            ..Default::default()
        };
        score(x).map_err(|error| names.non_finite(&x.design).unwrap_or(error))
    }

    pub(super) fn check_scores(&self, scores: &DMatrix<T>, rows: usize) -> Result<()> {
        let (classes, shape) = (self.classes.len(), scores.shape());
        ensure!(
            shape == (rows, classes) || (shape == (rows, 1) && classes == 2),
            Shape,
            "scores of shape {shape:?} do not fit {rows} rows and {classes} classes"
        );
        match vector::all_finite(&T::erase(scores.as_slice()).widen()) {
            true => Ok(()),
            false => {
                let row = scores
                    .iter()
                    .position(|score| !score.is_finite())
                    .unwrap_or(0)
                    % rows;
                Err(fail!(InvalidValue, "row {row}: a score is NaN or infinite")
                    .at(Some(row), None))
            }
        }
    }

    /// A row's class, if a single score or a threshold decides it.
    #[inline]
    fn of_two(&self, scores: &DMatrix<T>, row: usize) -> Option<usize> {
        match scores.ncols() {
            1 => Some(self.side(scores[row])),
            count => self.decided(count, |k| scores[(row, k)].to_f64()),
        }
    }

    fn labels_of(&self, scores: &DMatrix<T>) -> Vec<L> {
        let winners = self.winners(scores).into_iter();
        winners.map(|class| self.classes[class].clone()).collect()
    }

    /// The place of each row's class.
    pub(super) fn winners(&self, scores: &DMatrix<T>) -> Vec<usize> {
        if scores.ncols() == 1 || self.threshold.is_some() {
            return (0..scores.nrows())
                .filter_map(|row| self.of_two(scores, row))
                .collect();
        }
        let (rows, first) = (scores.nrows(), self.in_tie_order(0));
        let column = |k: usize| &scores.as_slice()[k * rows..][..rows];
        let mut best: Vec<(T, usize)> = column(first).iter().map(|&score| (score, first)).collect();
        for k in (1..scores.ncols()).map(|place| self.in_tie_order(place)) {
            best.iter_mut()
                .zip(column(k))
                .for_each(|(best, &score)| *best = if score > best.0 { (score, k) } else { *best });
        }
        best.iter().map(|&(_, k)| k).collect()
    }
}

/// One of a [`Scorer`]'s methods.
pub(super) type Score<S, T> = fn(&S, &Features<'_, T>) -> Result<DMatrix<T>>;

/// The event of a model whose scores came with no word of one. A single score then speaks of the second class, so words
/// that imply the first leave it open.
pub(crate) fn event_of_given<L>(classes: &[L], scores: usize) -> Option<usize> {
    implied_event(classes).filter(|&event| event == 1 || scores > 1)
}

/// Refuses columns that are not the model's. The names that are made up for a file without a header say nothing.
fn check_names(fitted: &[String], given: &[String]) -> Result<()> {
    let differs = |(fitted, given): (&String, &String)| {
        fitted != given && fitted.to_lowercase() != given.to_lowercase()
    };
    let made_up = |names: &[String]| {
        let number = |name: &String| {
            name.split('=')
                .next()?
                .strip_prefix('x')?
                .parse::<usize>()
                .ok()
        };
        names
            .iter()
            .map(number)
            .collect::<Option<Vec<_>>>()
            .is_some_and(|numbers| numbers.is_sorted())
    };
    match fitted.iter().zip(given).position(differs) {
        Some(column) if made_up(fitted) == made_up(given) => Err(fail!(
            Shape,
            "column {column} is `{}`, but the model was fitted with `{}` there: read the rows with the training table's `coding`, or pass the table's `features()` to go by position",
            given[column],
            fitted[column]
        )
        .at(None, Some(column))),
        _ => Ok(()),
    }
}

impl<T: Real, L: Clone, F> Model<L, Linear<T, F>> {
    /// A model from sorted class labels and their scores, of which a single one is positive for the second class. The example of [`Linear`] shows it in use.
    ///
    /// # Errors
    /// If the classes are not sorted and distinct, or do not match the rows of coefficients.
    pub fn from_linear(classes: Vec<L>, scorer: Linear<T, F>) -> Result<Self>
    where
        L: Label,
    {
        let (count, (outputs, features)) = (classes.len(), scorer.coefficients().shape());
        ensure!(
            count >= 2 && classes.is_sorted_by(|a, b| a < b),
            Classes,
            "give two or more distinct classes in rising order, with the rows of coefficients to match"
        );
        ensure!(
            outputs == count || (outputs, count) == (1, 2),
            Shape,
            "{outputs} rows of coefficients do not fit {count} classes: give one for each class, or one for two"
        );
        ensure!(
            outputs == 1 || scorer.logits_are_scores(),
            Shape,
            "this link has one row of coefficients, for two classes"
        );
        let names = Names {
            event: event_of_given(&classes, outputs),
            ..Names::default()
        };
        Ok(Self::new(classes, scorer, features, &names))
    }

    /// One row of coefficients for two classes, or one for each class; and a column for each feature.
    pub fn coefficients(&self) -> &DMatrix<T> {
        self.scorer.coefficients()
    }

    /// One intercept for each row of coefficients.
    pub fn intercepts(&self) -> &DVector<T> {
        self.scorer.intercepts()
    }

    /// How the fit went.
    pub fn report(&self) -> &Report {
        &self.scorer.report
    }

    /// Writes one row's scores into `scores`, without allocating.
    ///
    /// # Errors
    /// Also if `scores` does not have a place for each row of coefficients.
    #[inline]
    pub fn score_row(&self, row: &[T], scores: &mut [T]) -> Result<()> {
        let outputs = self.intercepts().len();
        ensure!(
            scores.len() == outputs,
            Shape,
            "there is room for {} scores, but the model gives {outputs}",
            scores.len()
        );
        scores
            .iter_mut()
            .enumerate()
            .try_for_each(|(k, out)| self.scorer.score(row, k).map(|score| *out = score))
    }

    /// One row's class, without allocating.
    #[inline]
    pub fn predict_row(&self, row: &[T]) -> Result<&L> {
        self.check_predictable(false)?;
        if self.intercepts().len() == 1 {
            return Ok(&self.classes[self.side(self.scorer.score(row, 0)?)]);
        }
        if self.threshold.is_some() {
            let scores = [self.scorer.score(row, 0)?, self.scorer.score(row, 1)?];
            if let Some(class) = self.decided(2, |k| scores[k].to_f64()) {
                return Ok(&self.classes[class]);
            }
        }
        let mut best = (
            self.scorer.score(row, self.in_tie_order(0))?,
            self.in_tie_order(0),
        );
        for k in (1..self.classes.len()).map(|place| self.in_tie_order(place)) {
            best = Some((self.scorer.score(row, k)?, k))
                .filter(|own| own.0 > best.0)
                .unwrap_or(best);
        }
        Ok(&self.classes[best.1])
    }
}

impl<T: Real, L: Clone, F> Model<L, Ensemble<Linear<T, F>>> {
    /// A row of coefficients for each member, and a column for each feature.
    pub fn coefficients(&self) -> &DMatrix<T> {
        self.scorer.stacked().coefficients()
    }

    /// An intercept for each member.
    pub fn intercepts(&self) -> &DVector<T> {
        self.scorer.stacked().intercepts()
    }

    /// The members' reports in one: counts, times and objectives add up, and the worst ending and gap stand for all.
    pub fn report(&self) -> &Report {
        &self.scorer.stacked().report
    }
}

impl<L, T, F> AsRef<Linear<T, F>> for Model<L, Linear<T, F>> {
    fn as_ref(&self) -> &Linear<T, F> {
        &self.scorer
    }
}

impl<T, F> AsRef<Self> for Linear<T, F> {
    fn as_ref(&self) -> &Self {
        self
    }
}
