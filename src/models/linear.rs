use std::fmt;
use std::marker::PhantomData;

use nalgebra::{DMatrix, DVector};

use crate::inputs::{Features, Names};
use crate::kernel::{Design, Real, vector};
use crate::losses::{LinkFunction, LogOdds};
use crate::outcomes::{Error, Report, Result, Termination, ensure, fail};

/// Linear scores, `s = W·x + b`, with one row of coefficients for two classes or one for each class.
///
/// `F` is the loss that they were fitted with, or `()` for none. It only decides whether they give probabilities, and by
/// which link.
///
/// ```
/// use logitron::nalgebra::{DMatrix, DVector};
/// use logitron::{CrossEntropy, Linear, Model};
///
/// // `coef_` and `intercept_` of a scikit-learn model
/// let scorer = Linear::<f64, CrossEntropy>::new(DMatrix::from_row_slice(1, 2, &[0.5, -1.0]), DVector::from_element(1, 0.0))?;
/// let model = Model::from_linear(vec!["ham", "spam"], scorer)?;
/// assert_eq!(model.probabilities(&[[2.0, 1.0]])?[(0, 1)], 0.5);
/// # Ok::<(), logitron::Error>(())
/// ```
pub struct Linear<T, F = ()> {
    pub(crate) coefficients: DMatrix<T>,
    pub(crate) intercepts: DVector<T>,
    pub(crate) report: Report,
    /// The marker's link, which outlasts the marker.
    pub(crate) link: LinkFunction,
    loss: PhantomData<fn() -> F>,
}

impl<T: Real, F> Linear<T, F> {
    /// Scores from plain coefficients, with a row for each score and a column for each feature.
    ///
    /// # Errors
    /// If there is not one intercept for each row, or a value is not finite.
    pub fn new(coefficients: DMatrix<T>, intercepts: DVector<T>) -> Result<Self> {
        let (rows, count) = (coefficients.nrows(), intercepts.len());
        ensure!(
            rows == count && rows > 0,
            Shape,
            "there are {rows} rows of coefficients and {count} intercepts: give one or more of each, in equal number"
        );
        let finite = |values: &[T]| vector::all_finite(&T::erase(values).widen());
        ensure!(
            finite(coefficients.as_slice()) && finite(intercepts.as_slice()),
            InvalidValue,
            "a coefficient or intercept is NaN or infinite"
        );
        Ok(Self::of(
            coefficients,
            intercepts,
            Report::new(Termination::Given),
        ))
    }

    pub(crate) fn of(coefficients: DMatrix<T>, intercepts: DVector<T>, report: Report) -> Self {
        Self {
            coefficients,
            intercepts,
            report,
            link: LinkFunction::of::<F>(),
            loss: PhantomData,
        }
    }

    /// Its last score is so high in any row that the probability rounds to 1.
    pub(crate) fn certain(features: usize, outputs: usize) -> Self {
        const SURE: f64 = 40.0;
        let mut intercepts = DVector::zeros(outputs);
        intercepts[outputs - 1] = T::of(SURE);
        Self::of(
            DMatrix::zeros(outputs, features),
            intercepts,
            Report::new(Termination::Given),
        )
    }

    pub(crate) fn with_link(self, link: LinkFunction) -> Self {
        Self { link, ..self }
    }

    /// The log-odds that some scores stand for.
    pub(super) fn log_odds(&self, mut scores: DMatrix<T>) -> DMatrix<T> {
        if self.link != LinkFunction::Logit {
            scores.apply(|score| *score = finite(self.link.log_odds(score.to_f64())));
        }
        scores
    }

    /// Takes the coefficients feature by feature, and then the intercepts if there are any.
    pub(crate) fn from_unknowns(
        mut w: Vec<f64>,
        features: usize,
        outputs: usize,
        report: Report,
    ) -> Result<Self> {
        let largest = if T::SINGLE {
            f64::from(f32::MAX)
        } else {
            f64::MAX
        };
        if !vector::all_finite(&w) || (T::SINGLE && w.iter().any(|w| w.abs() > largest)) {
            return Err(fail!(
                Numerical,
                "a coefficient is too large for the scalar type: rescale the columns"
            )
            .with_report(report));
        }
        let intercepts = DVector::from_fn(outputs, |k, _| {
            T::of(w.get(features * outputs + k).copied().unwrap_or(0.0))
        });
        w.truncate(features * outputs);
        Ok(Self::of(
            DMatrix::from_vec(outputs, features, T::narrow(w)),
            intercepts,
            report,
        ))
    }

    /// The same scores without their marker.
    #[cfg(feature = "serde")]
    pub(crate) fn unmarked(self) -> Linear<T> {
        Linear::of(self.coefficients, self.intercepts, self.report).with_link(self.link)
    }

    /// The same scores in `f64`.
    pub(crate) fn widened(&self) -> Linear<f64> {
        Linear::of(
            self.coefficients.map(T::to_f64),
            self.intercepts.map(T::to_f64),
            Report::new(Termination::Given),
        )
    }

    /// The reverse of [`from_unknowns`](Self::from_unknowns), always with the intercepts.
    pub(crate) fn unknowns(&self) -> Vec<f64> {
        [
            T::erase(self.coefficients.as_slice()).widen(),
            T::erase(self.intercepts.as_slice()).widen(),
        ]
        .concat()
    }

    /// `W`, with a row for each score and a column for each feature.
    pub fn coefficients(&self) -> &DMatrix<T> {
        &self.coefficients
    }

    /// `b`, with a value for each score.
    pub fn intercepts(&self) -> &DVector<T> {
        &self.intercepts
    }

    /// One row's `k`th score.
    #[inline]
    pub(super) fn score(&self, row: &[T], k: usize) -> Result<T> {
        let (outputs, features) = self.coefficients.shape();
        if row.len() != features {
            return Err(wrong_width(row.len(), features));
        }
        let coefficients = self.coefficients.as_slice();
        let score = self.intercepts[k]
            + match outputs {
                1 => T::of(vector::dot_of(T::erase(row), T::erase(coefficients))),
                _ => row
                    .iter()
                    .zip(coefficients.chunks_exact(outputs))
                    .fold(T::zero(), |sum, (&x, w)| sum + x * w[k]),
            };
        if score.is_finite() {
            Ok(score)
        } else {
            Err(unusable(&Features::row_major(row, features)?.design, 0))
        }
    }
}

impl Linear<f64> {
    /// The same scores in any scalar type, and with a marker.
    pub(crate) fn narrowed<T: Real, F>(self) -> Result<Linear<T, F>> {
        let (outputs, features) = self.coefficients.shape();
        let intercepts =
            Linear::<T>::from_unknowns(self.intercepts.data.into(), 0, outputs, self.report)?;
        let mut linear = Linear::from_unknowns(
            self.coefficients.data.into(),
            features,
            outputs,
            intercepts.report,
        )?;
        linear.intercepts = intercepts.intercepts;
        Ok(linear.with_link(self.link))
    }
}

/// The nearest finite value of a scalar type.
pub(super) fn finite<T: Real>(value: f64) -> T {
    let largest = if T::SINGLE {
        f64::from(f32::MAX)
    } else {
        f64::MAX
    };
    T::of(value.clamp(-largest, largest))
}

pub(crate) fn wrong_width(given: usize, features: usize) -> Error {
    fail!(
        Shape,
        "the rows have {given} features, but the model was fitted on {features}: give the same columns, in the same order"
    )
}

pub(super) fn unusable(design: &Design<'_>, row: usize) -> Error {
    Names::default().non_finite(design).unwrap_or_else(|| {
        let row = design.stored_row(row);
        fail!(
            Numerical,
            "row {row}: its score overflows. Check it for values far outside those in training"
        )
        .at(Some(row), None)
    })
}

impl<T, F: LogOdds> LogOdds for Linear<T, F> {}

// A derive would ask these of `F`, which is only a marker.
impl<T: Real, F> Clone for Linear<T, F> {
    fn clone(&self) -> Self {
        Self::of(
            self.coefficients.clone(),
            self.intercepts.clone(),
            self.report.clone(),
        )
        .with_link(self.link)
    }
}

/// Equal scorers have the same coefficients, intercepts and link. How each was fitted does not count.
impl<T: Real, F> PartialEq for Linear<T, F> {
    fn eq(&self, other: &Self) -> bool {
        self.coefficients == other.coefficients
            && self.intercepts == other.intercepts
            && self.link == other.link
    }
}

impl<T: Real, F> fmt::Debug for Linear<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Linear")
            .field("coefficients", &self.coefficients)
            .field("intercepts", &self.intercepts.as_slice())
            .finish_non_exhaustive()
    }
}

/// `ln(1 + eˢ)`
pub(crate) fn softplus(score: f64) -> f64 {
    score.max(0.0) + (-score.abs()).exp().ln_1p()
}
