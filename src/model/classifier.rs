use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::linear::wrong_width;
use super::{Ensemble, Linear, Scorer};
use crate::base::{Real, Report, Result, ensure, fail, sort};
use crate::data::{AsFeatures, Features, Label, Observations};
use crate::kernel::{probabilities, vector};
use crate::loss::{CrossEntropy, LogOdds, Softmax};

/// A fitted classifier: the class labels `L`, and a [`Scorer`] `S`.
///
/// Every method that takes rows returns an error if their width or their columns' names are wrong, or a value is
/// NaN or infinite.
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
}

impl<L, S> Model<L, S> {
    pub(crate) fn new(classes: Vec<L>, scorer: S, features: usize, feature_names: Option<Arc<[String]>>) -> Self {
        Self { classes, scorer, features, feature_names, tie_order: None }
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
    pub(crate) fn of(classes: Vec<L>, scorer: S, data: &Observations<'_>) -> Self {
        Self::new(classes, scorer, data.design.features(), data.names.features.clone())
    }

    /// The class that a single score stands for.
    #[inline]
    fn side(&self, score: T) -> &L {
        let even = T::of(self.scorer.link().median());
        &self.classes[usize::from(if self.tie_order.is_some() { score >= even } else { score > even })]
    }

    pub(crate) fn with_scorer<R>(&self, scorer: R) -> Model<L, R> {
        Model::new(self.classes.clone(), scorer, self.features, self.feature_names.clone())
    }

    /// The sorted class labels. Of two, the second is the positive one.
    pub fn classes(&self) -> &[L] {
        &self.classes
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

    /// A row of scores for each row: one column that is positive for the second class, or one for each class.
    ///
    /// Under the complementary log-log link, the second class is the likelier above `ln ln 2`, which is about −0.37.
    pub fn scores<X: AsFeatures<Scalar = T> + ?Sized>(&self, x: &X) -> Result<DMatrix<T>> {
        self.checked(&x.as_features()?, S::scores)
    }

    /// Each row's class. A score of exactly 0, or a tie, goes to the first; in a model read from LIBLINEAR, where its
    /// own `predict` sends it.
    pub fn predict<X: AsFeatures<Scalar = T> + ?Sized>(&self, x: &X) -> Result<Vec<L>> {
        Ok(self.winners(&self.scores(x)?))
    }

    /// Each row's `k` classes with the highest scores, from the predicted one down; or all, if there are fewer.
    ///
    /// ```
    /// let model = logitron::SoftmaxRegression::new().l2(0.1).fit(&[[0.0], [1.0], [2.0]], &["a", "b", "c"])?;
    /// assert_eq!(model.top_classes(&[[-1.0], [3.0]], 2)?, [["a", "b"], ["c", "b"]]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn top_classes<X: AsFeatures<Scalar = T> + ?Sized>(&self, x: &X, k: usize) -> Result<Vec<Vec<L>>> {
        let scores = self.scores(x)?.add_scalar(T::of(-self.scorer.link().median()));
        let top = |row: usize| {
            let score = |class| class_score(&scores, row, class);
            let mut order: Vec<usize> = (0..self.classes.len()).map(|place| self.in_tie_order(place)).collect();
            sort::falling(&mut order, |&class| score(class));
            order.into_iter().take(k).map(|class| self.classes[class].clone()).collect()
        };
        Ok((0..scores.nrows()).map(top).collect())
    }

    /// Each row's class, given its scores. Use it to predict with offsets, after adding them to [`scores`](Self::scores).
    pub fn predict_from_scores(&self, scores: &DMatrix<T>) -> Result<Vec<L>> {
        self.check_scores(scores, scores.nrows())?;
        Ok(self.winners(scores))
    }

    /// A row for each row and a column for each class. Each row sums to 1.
    pub fn probabilities<X: AsFeatures<Scalar = T> + ?Sized>(&self, x: &X) -> Result<DMatrix<T>>
    where
        S: LogOdds,
    {
        Ok(normalize(&self.checked(&x.as_features()?, S::logits)?, false))
    }

    /// The logarithms of the [`probabilities`](Self::probabilities), which stay accurate where those round to 0 or 1.
    pub fn log_probabilities<X: AsFeatures<Scalar = T> + ?Sized>(&self, x: &X) -> Result<DMatrix<T>>
    where
        S: LogOdds,
    {
        Ok(normalize(&self.checked(&x.as_features()?, S::logits)?, true))
    }

    /// The second of two classes where its probability is above `threshold`, and else the first.
    ///
    /// # Errors
    /// Also if there are more than two classes, or the threshold is not in `[0, 1]`.
    pub fn predict_at<X: AsFeatures<Scalar = T> + ?Sized>(&self, x: &X, threshold: f64) -> Result<Vec<L>>
    where
        S: LogOdds,
    {
        ensure!(
            (0.0..=1.0).contains(&threshold),
            InvalidSetting,
            "the threshold is {threshold}: give a probability in [0, 1]"
        );
        ensure!(
            self.classes.len() == 2,
            Classes,
            "a threshold needs two classes, but the model has {}: use `probabilities`",
            self.classes.len()
        );
        let (odds, cut) = (self.binary_logits(&x.as_features()?)?, (threshold / (1.0 - threshold)).ln());
        Ok(odds.iter().map(|&odds| self.classes[usize::from(odds.to_f64() > cut)].clone()).collect())
    }

    /// Each row's logit for the second of two classes against the first. A softmax has a score for each.
    pub(super) fn binary_logits(&self, x: &Features<'_, T>) -> Result<Vec<T>> {
        let logits = self.checked(x, S::logits)?;
        let odds = |i: usize| if logits.ncols() == 1 { logits[i] } else { logits[(i, 1)] - logits[(i, 0)] };
        Ok((0..logits.nrows()).map(odds).collect())
    }

    fn checked(
        &self,
        x: &Features<'_, T>,
        score: fn(&S, &Features<'_, T>) -> Result<DMatrix<T>>,
    ) -> Result<DMatrix<T>> {
        self.with_checked(x, &|x| {
            score(&self.scorer, x).and_then(|scores| self.check_scores(&scores, x.rows()).map(|()| scores))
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
        let names = crate::data::Names { features: self.feature_names.clone(), ..Default::default() };
        score(x).map_err(|error| names.non_finite(&x.design).unwrap_or(error))
    }

    fn check_scores(&self, scores: &DMatrix<T>, rows: usize) -> Result<()> {
        let (classes, shape) = (self.classes.len(), scores.shape());
        ensure!(
            shape == (rows, classes) || (shape == (rows, 1) && classes == 2),
            Shape,
            "scores of shape {shape:?} do not fit {rows} rows and {classes} classes"
        );
        match vector::all_finite(&T::erase(scores.as_slice()).widen()) {
            true => Ok(()),
            false => {
                let row = scores.iter().position(|score| !score.is_finite()).unwrap_or(0) % rows;
                Err(fail!(InvalidValue, "row {row}: a score is NaN or infinite").at(Some(row), None))
            }
        }
    }

    fn winners(&self, scores: &DMatrix<T>) -> Vec<L> {
        if scores.ncols() == 1 {
            return scores.as_slice().iter().map(|&score| self.side(score).clone()).collect();
        }
        let (rows, first) = (scores.nrows(), self.in_tie_order(0));
        let column = |k: usize| &scores.as_slice()[k * rows..][..rows];
        let mut best: Vec<(T, usize)> = column(first).iter().map(|&score| (score, first)).collect();
        for k in (1..scores.ncols()).map(|place| self.in_tie_order(place)) {
            best.iter_mut()
                .zip(column(k))
                .for_each(|(best, &score)| *best = if score > best.0 { (score, k) } else { *best });
        }
        best.iter().map(|&(_, k)| self.classes[k].clone()).collect()
    }
}

/// A class's score, where a single column is the second's and the first has 0. Zeros lose their sign.
pub(crate) fn class_score<T: Real>(scores: &DMatrix<T>, row: usize, class: usize) -> f64 {
    0.0 + if scores.ncols() == 1 { class as f64 * scores[row].to_f64() } else { scores[(row, class)].to_f64() }
}

/// Refuses columns that are not the model's. The names that are made up for a file without a header say nothing.
fn check_names(fitted: &[String], given: &[String]) -> Result<()> {
    let differs =
        |(fitted, given): (&String, &String)| fitted != given && fitted.to_lowercase() != given.to_lowercase();
    let made_up = |names: &[String]| {
        let number = |name: &String| name.split('=').next()?.strip_prefix('x')?.parse::<usize>().ok();
        names.iter().map(number).collect::<Option<Vec<_>>>().is_some_and(|numbers| numbers.is_sorted())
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

pub(super) fn normalize<T: Real>(logits: &DMatrix<T>, logarithms: bool) -> DMatrix<T> {
    let values = probabilities(&T::erase(logits.as_slice()).widen(), logits.nrows(), logarithms);
    let mut matrix = DMatrix::from_vec(logits.nrows(), logits.ncols().max(2), T::narrow(values));
    if logarithms {
        // The difference of two finite scores can overflow.
        let least = T::of(if T::SINGLE { f32::MIN.into() } else { f64::MIN });
        matrix.apply(|value| *value = value.max(least));
    }
    matrix
}

impl<T: Real, L: Clone, F> Model<L, Linear<T, F>> {
    /// A model from sorted class labels and their scores. The example of [`Linear`] shows it in use.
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
        Ok(Self::new(classes, scorer, features, None))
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
        scores.iter_mut().enumerate().try_for_each(|(k, out)| self.scorer.score(row, k).map(|score| *out = score))
    }

    /// One row's class, without allocating.
    #[inline]
    pub fn predict_row(&self, row: &[T]) -> Result<&L> {
        if self.intercepts().len() == 1 {
            return Ok(self.side(self.scorer.score(row, 0)?));
        }
        let mut best = (self.scorer.score(row, self.in_tie_order(0))?, self.in_tie_order(0));
        for k in (1..self.classes.len()).map(|place| self.in_tie_order(place)) {
            best = Some((self.scorer.score(row, k)?, k)).filter(|own| own.0 > best.0).unwrap_or(best);
        }
        Ok(&self.classes[best.1])
    }

    /// The probabilities for given scores. Use it with offsets, after adding them to [`scores`](Self::scores).
    pub fn probabilities_from_scores(&self, scores: &DMatrix<T>) -> Result<DMatrix<T>>
    where
        F: LogOdds,
    {
        self.check_scores(scores, scores.nrows())?;
        Ok(normalize(&self.scorer.log_odds(scores.clone()), false))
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
