use std::ops::ControlFlow;
use std::sync::Arc;

use super::multiclass::Members;
use super::source::solve_from;
use super::{
    Additive, BinaryClassifier, Family, Fitting, InMemory, LinearSettings, Samples, Settings,
    Solution, Source, Split, Trainer,
};
use crate::inputs::{AsFeatures, Dataset, Label};
use crate::kernel::Real;
use crate::losses::Loss;
use crate::models::{Linear, Model};
use crate::optimizers::problem::Optimizer;
use crate::outcomes::{Certificate, Gap, Progress, Result, ensure};
use crate::solver::Risk;

/// A linear model that minimises a [`Loss`] `F`:
///
/// `Σ vᵢ·loss(wᵀxᵢ + b + offsetᵢ, yᵢ) / Σ vᵢ + l1·‖w‖₁ + (l2/2)·‖w‖²`
///
/// The penalty is zero by default, and never falls on the intercept. [`fit_tuned`](Self::fit_tuned) chooses one, whatever the
/// columns' units. One that you give is on the coefficients of a matrix as they are, or after
/// [`standardize`](Self::standardize) in standard deviations. The default optimizer needs no scaled columns.
///
/// ```
/// use logitron::LogisticRegression;
///
/// let x = [[1.0, 30.0], [2.0, 10.0], [3.0, 40.0], [4.0, 20.0]];
/// let learner = LogisticRegression::new().l1(0.01).l2(0.01).standardize().lower_bounds([0.0, 0.0]);
/// assert_eq!(learner.fit(&x, &[0, 1, 0, 1])?.coefficients()[1], 0.0);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LinearClassifier<F> {
    pub(crate) loss: F,
    pub(crate) settings: Settings,
}

impl<F: Loss + Default> LinearClassifier<F> {
    /// A learner with an intercept, no penalty and the default optimizer.
    pub fn new() -> Self {
        Self::default()
    }
}

impl<F: Loss> LinearClassifier<F> {
    /// The same for any loss. The example of [`Loss`] shows it in use.
    pub fn with_loss(loss: F) -> Self {
        Self {
            loss,
            settings: Settings::default(),
        }
    }

    pub(super) fn set(mut self, change: impl FnOnce(&mut LinearSettings)) -> Self {
        change(&mut self.settings.values);
        self
    }

    /// Sets the ridge penalty, `(l2/2)·‖w‖²`. scikit-learn's `C` is `1/(l2·Σv)`.
    pub fn l2(self, l2: f64) -> Self {
        self.set(|values| values.l2 = l2)
    }

    /// Sets the lasso penalty, `l1·‖w‖₁`, which makes coefficients exactly zero. With `l2` it is the elastic net.
    pub fn l1(self, l1: f64) -> Self {
        self.set(|values| values.l1 = l1)
    }

    /// Multiplies both penalties by a factor for each feature. A factor of 0 leaves a feature free. One of infinity leaves
    /// it out, as bounds of 0 would.
    pub fn penalty_factors(self, factors: impl Into<Vec<f64>>) -> Self {
        self.set(|values| values.penalty_factors = Some(factors.into()))
    }

    /// Makes `l1` a group lasso, which keeps or drops each group of columns as a whole, such as the levels of a factor.
    ///
    /// A group adds `l1·√columns·‖w‖₂`, where `w` is its coefficients in all classes. Columns are counted from 0, and those
    /// in no group keep the plain lasso. [`penalty_factors`](Self::penalty_factors) and [`standardize`](Self::standardize)
    /// scale each coefficient within the norm, and a factor of 0 or infinity takes a column out of its group. Groups must not
    /// overlap, and their columns take no bounds.
    ///
    /// Columns are not made orthonormal within a group, as R's grpreg makes them. Each member of one-vs-all has groups of its own.
    ///
    /// ```
    /// let x = [[1.0, 0.0, 0.3, 0.1], [0.9, 0.2, 0.1, 0.2], [0.1, 1.0, 0.2, 0.2], [0.0, 0.7, 0.3, 0.1]];
    /// let model = logitron::LogisticRegression::new().l1(0.05).groups([0..2, 2..4]).fit(&x, &[0, 0, 1, 1])?;
    /// let used: Vec<bool> = model.coefficients().iter().map(|&w| w != 0.0).collect();
    /// assert_eq!(used, [true, true, false, false]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn groups(self, groups: impl IntoIterator<Item: IntoIterator<Item = usize>>) -> Self {
        let all = groups.into_iter().map(Vec::from_iter).collect();
        self.set(|values| values.groups = Some(all))
    }

    /// For softmax, makes a group of each column's coefficients in all classes, unless it is in one already. A column is then
    /// used by every class or by none, as with glmnet's `type.multinomial = "grouped"`.
    ///
    /// ```
    /// let x = [[0.0, 0.1], [1.0, 0.0], [3.0, 0.1], [0.2, 0.0], [1.2, 0.1], [2.5, 0.0]];
    /// let model = logitron::SoftmaxRegression::new().l1(0.05).group_classes().fit(&x, &[0, 1, 2, 0, 1, 2])?;
    /// assert!(model.coefficients().column(0).iter().all(|&w| w != 0.0));
    /// assert!(model.coefficients().column(1).iter().all(|&w| w == 0.0));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn group_classes(self) -> Self {
        self.set(|values| values.group_classes = true)
    }

    /// Makes the groups a sparse-group lasso (Simon et al. 2013), which also drops columns within a group that it keeps.
    ///
    /// A group then adds `l1·(share·‖w‖₁ + (1 − share)·√columns·‖w‖₂)`.
    ///
    /// ```
    /// let x = [[1.0, 0.3], [0.9, 0.1], [0.1, 0.2], [0.0, 0.3]];
    /// let learner = logitron::LogisticRegression::new().l1(0.05).groups([[0, 1]]).lasso_share(0.5);
    /// let model = learner.fit(&x, &[0, 0, 1, 1])?;
    /// assert!(model.coefficients()[0] != 0.0 && model.coefficients()[1] == 0.0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn lasso_share(self, share: f64) -> Self {
        self.set(|values| values.lasso_share = Some(share))
    }

    /// Penalises each coefficient times its column's standard deviation, so that units do not matter.
    ///
    /// The deviation is weighted and divides by `Σv`. Coefficients and bounds stay in your units, and columns that are marked
    /// as [`indicators`](Dataset::indicators) keep their scale. A pipeline standardises without being asked.
    pub fn standardize(self) -> Self {
        self.set(|values| {
            values.standardize = true;
            values.raw_units = false;
        })
    }

    /// Penalises each coefficient as it is, also in a pipeline and in [`fit_tuned`](Self::fit_tuned). Use it where all columns
    /// share one unit that means something, as those of an embedding do.
    ///
    /// ```
    /// let (x, y) = ([[10.0], [20.0], [30.0], [40.0]], [0, 1, 0, 1]);
    /// let learner = logitron::LogisticRegression::new().l2(0.1);
    /// assert_eq!(learner.clone().standardize().raw_units().fit(&x, &y)?, learner.fit(&x, &y)?);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn raw_units(self) -> Self {
        self.set(|values| {
            values.raw_units = true;
            values.standardize = false;
        })
    }

    /// Sets the least value of each feature's coefficients. Use `f64::NEG_INFINITY` for none.
    pub fn lower_bounds(self, bounds: impl Into<Vec<f64>>) -> Self {
        self.set(|values| values.lower_bounds = Some(bounds.into()))
    }

    /// Sets the greatest value of each feature's coefficients. Use `f64::INFINITY` for none.
    pub fn upper_bounds(self, bounds: impl Into<Vec<f64>>) -> Self {
        self.set(|values| values.upper_bounds = Some(bounds.into()))
    }

    /// Sets whether to fit an intercept. Without one, it is reported as 0.
    pub fn intercept(self, intercept: bool) -> Self {
        self.set(|values| values.intercept = intercept)
    }

    /// Gives every class the same total weight. Inside a multiclass strategy, this holds for each binary problem.
    ///
    /// The report says so, and [`Model::unbalanced_probabilities`] gives the probabilities at the true shares.
    pub fn balanced(self) -> Self {
        self.set(|values| values.balanced = true)
    }

    /// Starts from a fitted model or a [`Linear`], in place of zero.
    pub fn start<T: Real, G>(mut self, start: &impl AsRef<Linear<T, G>>) -> Self {
        self.settings.start = Some(Arc::new(start.as_ref().widened()));
        self
    }

    /// Replaces the default optimizer, [`Auto`](crate::Auto).
    pub fn optimizer(mut self, optimizer: impl Optimizer + 'static) -> Self {
        self.settings.optimizer = Some(Arc::new(optimizer));
        self
    }

    /// Sets the relative gap `(F − F*)/F` at which to stop. The default is `1e-10` for `f64` and `1e-6` for `f32`.
    pub fn tolerance(self, tolerance: f64) -> Self {
        self.set(|values| values.tolerance = Some(tolerance))
    }

    /// Sets the number of iterations, or epochs of SGD, after which to give up with an error. The default is 10,000.
    pub fn max_iterations(self, iterations: usize) -> Self {
        self.set(|values| values.max_iterations = Some(iterations))
    }

    /// Sets the bytes that a fit may take beyond its data, not counting about 2 MB for each thread.
    ///
    /// A fit needs a dozen copies of the coefficients. The default adds the size of the data and 100 MB, for copies and
    /// matrices that make it quicker. Those that would pass the limit are not made, and if the fit cannot do without one,
    /// it fails. Where members or folds are fitted side by side, each has this limit. A streamed lasso holds up to about 30%
    /// of it in columns, and 16 MB by default.
    ///
    /// Without a limit, a fit goes past that default only for a Hessian that it cannot do without, for the lasso's columns and
    /// slopes, or for a sparse matrix that has to be centred. A limit does not cover the tables of inference, or the vectors of an
    /// optimizer that you choose. Another limit can change a model's last digits, but the memory that the system has free cannot.
    ///
    /// ```
    /// let learner = logitron::LogisticRegression::new().l2(0.1).memory_limit(50_000_000);
    /// learner.fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn memory_limit(self, bytes: usize) -> Self {
        self.set(|values| values.memory_limit = Some(bytes))
    }

    /// Returns the last model in place of an error if the tolerance is not met, also under separation.
    /// The report then says why the fit stopped.
    pub fn allow_unconverged(self) -> Self {
        self.set(|values| values.allow_unconverged = true)
    }

    /// Calls a function after each iteration and every few passes within a long one, on any thread. It can stop the fit
    /// by returning `Break`.
    ///
    /// That also ends a job of many fits. A path then has the models so far, while tuning, strategies and `Multilabel` fail
    /// with [`ErrorKind::Stopped`](crate::ErrorKind::Stopped).
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use logitron::{LogisticRegression, Termination};
    ///
    /// let learner = LogisticRegression::new().observer(|at| match at.objective() < 0.65 {
    ///     true => ControlFlow::Break(()),
    ///     false => ControlFlow::Continue(()),
    /// });
    /// let model = learner.fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
    /// assert_eq!(model.report().termination(), Termination::Stopped);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn observer(
        mut self,
        observer: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.settings.observer = Some(Arc::new(observer));
        self
    }

    /// Calls a function with the current coefficients after each iteration, so that a long fit can be saved.
    ///
    /// To resume, give the last ones to [`start`](Self::start). An error from the function ends the fit. Tuning
    /// and [`certify`](Self::certify) do not call it. Of a streamed path's penalties that run side by side, one does.
    ///
    /// ```
    /// use std::sync::{Arc, Mutex};
    /// use logitron::LogisticRegression;
    ///
    /// let (x, y, kept) = ([[1.0], [2.0], [3.0], [4.0]], [0, 1, 0, 1], Arc::new(Mutex::new(Vec::new())));
    /// let keep = kept.clone();
    /// LogisticRegression::new().checkpoint(move |scorer| Ok(keep.lock().unwrap().push(scorer.clone()))).fit(&x, &y)?;
    /// let resumed = LogisticRegression::new().start(kept.lock().unwrap().last().unwrap()).fit(&x, &y)?;
    /// assert_eq!(resumed.report().iterations(), 0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn checkpoint(
        mut self,
        save: impl Fn(&Linear<f64>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.settings.checkpoint = Some(Arc::new(save));
        self
    }

    /// Fits a model to rows and their labels.
    ///
    /// # Errors
    /// If the data or a setting is invalid, no finite optimum exists, or the optimizer stops short of the tolerance.
    pub fn fit<X: AsFeatures + ?Sized, L: Label>(
        &self,
        x: &X,
        y: &[L],
    ) -> Result<Model<L, Linear<X::Scalar, F>>> {
        self.fit_with(&Dataset::new(x, y)?)
    }

    /// Fits a model to a [`Dataset`], which can carry weights, offsets and names.
    ///
    /// # Errors
    /// As for [`fit`](Self::fit).
    pub fn fit_with<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
    ) -> Result<Model<L, Linear<T, F>>> {
        self.pose(data)?.fit()
    }

    /// Measures how far any coefficients, also another library's, are from this learner's optimum on some data.
    ///
    /// It solves the problem from that point, and so costs at most one fit.
    ///
    /// ```
    /// use logitron::nalgebra::{DMatrix, DVector};
    /// use logitron::{Dataset, Linear, LogisticRegression};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
    /// let theirs: Linear<f64> = Linear::new(DMatrix::from_element(1, 1, 0.5), DVector::from_element(1, -1.0))?;
    /// let gap = LogisticRegression::new().certify(&data, &theirs)?.gap();
    /// assert!(gap.is_proved() && gap.value() > 0.04);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`fit`](Self::fit), or if the coefficients have the wrong shape or break the bounds.
    pub fn certify<T: Real, L: Label, G>(
        &self,
        data: &Dataset<'_, T, L>,
        coefficients: &impl AsRef<Linear<T, G>>,
    ) -> Result<Certificate> {
        /// The optimum that others are measured against has to be closer than they are likely to be.
        const TOLERANCE: f64 = 1e-12;
        let settings = Settings {
            values: LinearSettings {
                tolerance: self.settings.values.tolerance.or(Some(TOLERANCE)),
                max_iterations: None,
                allow_unconverged: false,
                ..self.settings()
            },
            start: Some(Arc::new(coefficients.as_ref().widened())),
            ..Settings::default()
        };
        certify(&settings, &settings.shard(&self.loss, data.observe()?.1)?)
    }
}

fn certify(settings: &Settings, risk: &dyn Risk) -> Result<Certificate> {
    ensure!(
        !settings.values.firth,
        Unsupported,
        "Firth's objective is not convex, so it has no certificate: leave out `.firth()`"
    );
    Fitting::with(settings, risk, |mut fitting| {
        check_within_bounds(&fitting, risk.info().single)?;
        let mut gradient = fitting.w.clone();
        let objective = fitting.problem.evaluate(&fitting.w, &mut gradient)?;
        let best = fitting.solve()?;
        let own_gap = best.gap().unwrap_or(Gap {
            value: 1.0,
            proved: false,
        });
        let floor = best.objective() * (1.0 - own_gap.value);
        let (objective, value) = if objective.is_finite() {
            (objective, (1.0 - floor / objective).max(0.0))
        } else {
            (f64::INFINITY, 1.0)
        };
        Ok(Certificate {
            objective,
            optimum: best.objective(),
            gap: Gap { value, ..own_gap },
        })
    })
}

fn check_within_bounds(fitting: &Fitting<'_>, is_single: bool) -> Result<()> {
    // A coefficient on its bound may have been rounded past it.
    let slack = if is_single { 1e-6 } else { 0.0 };
    let mut inside = fitting.w.clone();
    let penalty = &fitting.problem.function.penalty;
    penalty.clamp(inside.as_mut_slice());
    let mut pairs = inside.iter().zip(&fitting.w);
    ensure!(
        pairs.all(|(inside, given)| (inside - given).abs() <= slack * given.abs()),
        InvalidValue,
        "the given coefficients lie outside the bounds, so they are no solution"
    );
    Ok(())
}

impl<T: Real, F: Loss> BinaryClassifier<T> for LinearClassifier<F> {
    type Scorer = Linear<T, F>;

    fn train(&self, samples: &Samples<'_, T>) -> Result<Linear<T, F>> {
        let settings = self.settings.in_job(&samples.job);
        let shard = settings.narrow_shard(&self.loss, samples.data.clone())?;
        solve_from(None, &settings, &shard)?.into_linear()
    }

    fn always_positive(&self, features: usize) -> Option<Linear<T, F>> {
        Some(Linear::certain(
            features,
            if self.loss.is_multinomial() { 2 } else { 1 },
        ))
    }

    fn train_splits(
        &self,
        trainer: &Trainer<'_, T>,
        splits: &[Split],
    ) -> Result<Vec<Linear<T, F>>> {
        let members = Members::of_splits(trainer.data, splits.iter().cloned(), None)?;
        let family = Family::Members(&self.loss, members);
        let source = InMemory::new(&self.settings, family, trainer.data.clone())?;
        let solutions = <dyn Source>::solve(&source, &self.settings)?;
        solutions.into_iter().map(Solution::into_linear).collect()
    }

    fn is_penalized(&self) -> bool {
        self.settings.is_penalized()
    }
}
