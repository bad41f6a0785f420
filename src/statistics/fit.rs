//! The fit that all inference starts from.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::distribution::{critical_value, student_critical_value};
use super::errors::Errors;
use super::own_penalties::Shrinkage;
use crate::inputs::{Grouped, Targets, Weights};
use crate::kernel::{Cholesky, cross_product};
use crate::learners::{Alias, Fitting, Likelihood, Moves, Settings, Strata};
use crate::losses::{CrossEntropy, CumulativeLoss};
use crate::models::{Linear, Model};
use crate::optimizers::Auto;
use crate::optimizers::problem::Problem;
use crate::outcomes::{Report, Result, Termination, ensure, fail};
use crate::solver::{JointRisk, Layout, Penalty, ProblemInfo, Risk, Shard, Stopping, Summand, Tie};

/// A maximum-likelihood or Firth fit, with all that can be read from it. Print it for the coefficient table.
///
/// It is computed in `f64` at a fully converged point, and borrows the data. Its errors follow what the [`Weights`] stand
/// for, and the table says how it has read them.
///
/// `S` is the scorer of its [`model`](Self::model), and so says which link it has, and whether it is ordinal.
///
/// ```
/// use logitron::{Dataset, LogisticRegression};
///
/// let (x, y) = ([[0.0], [0.0], [1.0], [1.0]], ["ill", "well", "ill", "well"]);
/// let data = Dataset::new(&x, &y)?.weights(&[30.0, 10.0, 10.0, 30.0]).feature_names(["treated"]);
/// let fit = LogisticRegression::new().infer(&data)?;
/// println!("{fit}");
///
/// let treated = fit.terms().estimate("treated")?;
/// assert!((treated.odds_ratio()? - 9.0).abs() < 1e-6 && treated.p_value() < 1e-4);
/// assert!(fit.null_test()?.p_value() < 1e-5);
/// # Ok::<(), logitron::Error>(())
/// ```
///
/// # Beside R and statsmodels
///
/// - Marginal effects are derivatives for every column, indicators included, as by default in statsmodels.
/// - R's `BIC` and its `quasibinomial` count rows, and not their weights.
/// - The log-likelihood of soft targets lacks the binomial coefficients, so it and the AIC differ from R's by a constant. That
///   of `Dataset::trials` has them.
/// - Standard errors come from the expected information, as in `glm`, and for ordered classes from the observed one, as in
///   `clm`.
/// - P-values keep their relative precision down to 1e-300.
///
/// # Aliased columns
///
/// A new row that breaks an aliased column's combination gets an error in place of an interval. A test compares the model with
/// the one that lacks the named columns, so their order does not matter. If the others can stand in for them all, it has 0
/// degrees of freedom and prints as not testable. At a variance inflation factor of 1e9, standard errors keep about six digits.
///
/// # What is refused
///
/// | request | reason |
/// |---|---|
/// | a penalty or bounds | the estimates are biased, so Wald's intervals would not cover. |
/// | `balanced()`, `class_weights` | they are neither counts nor chances of selection |
/// | Firth's fit with sampling weights | its errors and limits take counts |
/// | values that a formula has filled in | they can bias every estimate |
/// | a fit that was stopped or did not converge | the errors hold only at the maximum |
/// | sandwich errors or `test_against` for Firth's fit | use `profile_interval` or `likelihood_ratio_test` |
/// | sandwich errors where a coefficient rests on one group or row, as when a column marks a cluster | that unit shows no spread, so the error would be 0 |
/// | a column that is nearly, but not exactly, aliased | once about 1e-10 of its information is its own, rounding spoils its variance |
/// | more than 8,192 coefficients | `limits::HESSIAN` |
#[derive(Clone)]
pub struct Inference<'a, L, S = Linear<f64, CrossEntropy>> {
    pub(super) classes: Vec<L>,
    pub(crate) fit: Fit<'a>,
    pub(super) scorer: fn(&Fitting<'_>, Report) -> Result<S>,
}

/// How the rows of a risk have come from the user's. Streamed rows leave it empty.
#[derive(Clone, Default)]
pub(super) struct Origin {
    /// For each row of the risk, its place among the user's `rows`.
    pub places: Vec<usize>,
    pub rows: usize,
    pub grouped: Option<Grouped>,
    pub strata: Option<Strata>,
    /// For rows of trials whose weights are counts, the copies of each row of the risk.
    pub copies: Option<Vec<f64>>,
    /// The incomplete rows that were left out, and those in which a value was filled in.
    pub dropped_rows: usize,
    pub filled_rows: usize,
}

/// All of an [`Inference`] that does not depend on the type of the labels. It is in centred coordinates.
#[derive(Clone)]
pub(crate) struct Fit<'a> {
    pub(super) risk: Arc<dyn Risk + 'a>,
    pub(super) origin: Origin,
    pub(super) base: usize,
    pub(super) firth: bool,
    pub(super) free: Vec<usize>,
    pub(super) aliases: Vec<Alias>,
    pub(super) w: DVector<f64>,
    pub(super) report: Report,
    pub(super) log_likelihood: f64,
    /// With Jeffreys' prior, in Firth's fit.
    pub(super) maximum: f64,
    pub(super) null_log_likelihood: f64,
    /// Of a perfect fit, which is below 0 only with soft targets.
    pub(super) saturated_log_likelihood: f64,
    pub(super) whitener: DMatrix<f64>,
    /// Of all unknowns, with zeros for those that are held.
    pub(super) covariance: DMatrix<f64>,
    pub(super) errors: Errors,
    /// Whether the weights are sampling weights, whose scale means nothing.
    pub(super) is_sampled: bool,
    /// Student's degrees of freedom, if the errors rest on an estimated dispersion.
    pub(super) freedom: Option<f64>,
    pub(crate) level: f64,
    pub(super) shrinkage: Option<Shrinkage>,
}

impl<'a> Fit<'a> {
    pub(super) fn new(
        settings: &Settings,
        risk: Arc<dyn Risk + 'a>,
        base: usize,
        origin: Origin,
    ) -> Result<Self> {
        Self::check_settings(settings, risk.info())?;
        let is_sampled = risk.info().names.weights == Some(Weights::Sampling);
        ensure!(
            !(is_sampled && settings.values.firth),
            Unsupported,
            "Firth's errors and limits take counts, but these are fractions or sampling weights: leave out `.firth()`"
        );
        Likelihood::check(risk.info())?;
        let base = if risk.layout().is_multinomial() {
            base
        } else {
            0
        };
        let unconverged = |why: Termination| {
            fail!(
                NotConverged,
                "standard errors are valid only at the optimum, but the fit ended with \"{why}\": let it converge, with the default optimizer"
            )
        };
        let (mut report, mut w) = Fitting::with(settings, &*risk, |mut fitting| {
            Ok((fitting.solve()?, fitting.w))
        })?;
        if !matches!(
            report.termination,
            Termination::Converged | Termination::Unproved
        ) {
            return Err(unconverged(report.termination).with_report(report));
        }
        let (likelihood, hessian, aliases) =
            Likelihood::identify(&*risk, base, settings.values.firth, &mut w)?;
        let start = likelihood
            .at(w, Some(hessian))?
            .ok_or_else(|| risk.blame(&[]))?;
        let (best, exact) =
            likelihood.maximize(
                start,
                Moves::Anywhere,
                &mut |_, _| ControlFlow::Continue(()),
            )?;
        if !exact {
            return Err(unconverged(Termination::Stalled));
        }
        report.last.objective = best.value / likelihood.observations;
        let whitener = match (risk.info().properties.non_canonical_link(), risk.joint()) {
            (Some(_), None) => {
                let expected = risk
                    .summed()?
                    .matrix(best.w.len(), &|shard| shard.information(best.w.as_slice()))?;
                let factor = Cholesky::new(likelihood.total(&expected));
                ensure!(
                    factor.weak().is_empty(),
                    Numerical,
                    "the expected information is singular: look for extreme values or offsets"
                );
                likelihood.whitener(&factor)
            }
            _ => likelihood.whitener(&best.information),
        };
        let [null_log_likelihood, saturated_log_likelihood] =
            extreme_losses(&*risk)?.map(|loss| -loss * likelihood.observations);
        let fit = Self {
            null_log_likelihood,
            saturated_log_likelihood,
            free: likelihood.free,
            aliases,
            risk,
            origin,
            base,
            firth: settings.values.firth,
            w: best.w,
            report,
            log_likelihood: best.plain,
            maximum: -best.value,
            covariance: cross_product(&whitener),
            whitener,
            errors: Errors::ModelBased,
            is_sampled,
            freedom: None,
            level: 0.95,
            shrinkage: None,
        };
        fit.check_covariance().map(|()| fit)
    }

    pub(super) fn check_settings(settings: &Settings, info: &ProblemInfo<'_>) -> Result<()> {
        ensure!(
            !settings.is_constrained(),
            Unsupported,
            "standard errors are not valid for a penalised or bounded fit, which is biased: leave out the penalty and the bounds, and use `.firth()` under separation"
        );
        ensure!(
            info.names.class_factors.is_none(),
            Unsupported,
            "standard errors are not valid with balanced classes, whose weights are no frequencies: leave out `.balanced()` and `class_weights`"
        );
        Ok(())
    }

    /// Fails for `what` needs the coefficients to be free.
    pub(super) fn require_no_shrinkage(&self, what: &str) -> Result<()> {
        ensure!(
            self.shrinkage.is_none(),
            Unsupported,
            "{what} are not offered where terms find their own penalties: write plain terms, such as `ns(x, 4)`, or for groups use `(1 | g)` alone"
        );
        Ok(())
    }

    /// Whether a column has a penalty of its own. Those of random effects lie past the fit's.
    pub(crate) fn is_shrunk(&self, column: usize) -> bool {
        self.shrinkage
            .as_ref()
            .is_some_and(|own| own.is_shrunk.get(column) == Some(&true))
    }

    pub(super) fn group_effects(&self) -> &[f64] {
        self.shrinkage
            .as_ref()
            .map_or(&[], |own| &own.group_effects)
    }

    pub(super) fn check_covariance(&self) -> Result<()> {
        let layout = self.risk.layout();
        self.free
            .iter()
            .find(|&&j| !self.covariance[(j, j)].is_finite())
            .map_or(Ok(()), |&unknown| {
                let column = layout.column(unknown);
                let error = fail!(
                    Numerical,
                    "the variance of `{}` overflows: rescale the columns",
                    self.name(column)
                );
                Err(error.at(None, layout.feature(unknown)))
            })
    }

    /// The sum of the weights, as they were given.
    pub(super) fn total_weight(&self) -> f64 {
        self.risk.info().observations
    }

    pub(super) fn observations(&self) -> f64 {
        self.weight_scale() * self.total_weight()
    }

    /// What turns a total over the given weights into one over observations. The scale of sampling weights means nothing,
    /// so they count as having a mean of 1.
    pub(super) fn weight_scale(&self) -> f64 {
        if self.is_sampled {
            self.risk.shape().rows as f64 / self.total_weight()
        } else {
            1.0
        }
    }

    /// The standard errors on either side of an estimate that its interval spans.
    pub(super) fn critical_value(&self) -> f64 {
        self.freedom.map_or_else(
            || critical_value(self.level),
            |freedom| student_critical_value(self.level, freedom),
        )
    }

    pub(super) fn check_level(level: f64) -> Result<()> {
        ensure!(
            level > 0.0 && level < 1.0,
            InvalidSetting,
            "the confidence level is {level}: give a share between 0 and 1, such as 0.95"
        );
        Ok(())
    }

    pub(crate) fn is_model_based(&self) -> bool {
        self.errors == Errors::ModelBased
    }

    pub(super) fn trust_likelihood(&self, what: &str) -> Result<()> {
        ensure!(
            self.is_model_based(),
            Unsupported,
            "{what} trusts the likelihood, so it cannot reflect {}: use Wald's, from `terms` and `wald_test`",
            self.errors
        );
        Ok(())
    }

    pub(super) fn likelihood(&self) -> Likelihood<'_> {
        Likelihood {
            risk: &*self.risk,
            free: self.free.clone(),
            observations: self.risk.info().observations,
            firth: self.firth,
        }
    }

    pub(super) fn in_memory(&self, what: &str) -> Result<&Shard<'_>> {
        self.require_no_shrinkage(what)?;
        ensure!(
            self.risk.joint().is_none(),
            Unsupported,
            "{what} are not defined here for an ordinal or conditional fit"
        );
        self.risk.in_memory().ok_or_else(|| {
            fail!(
                Unsupported,
                "{what} need the rows in memory: use `infer` on a `Dataset`"
            )
        })
    }

    pub(super) fn ordinal(&self) -> Option<(&JointRisk<'_>, &CumulativeLoss)> {
        let joint = self.risk.joint()?;
        if let Tie::Thresholds(loss) = &joint.tie {
            Some((joint, loss))
        } else {
            None
        }
    }

    pub(crate) fn require_probabilities(&self) -> Result<()> {
        ensure!(
            self.origin.strata.is_none(),
            Unsupported,
            "a conditional fit has no probabilities, since it does not estimate any stratum's own risk. Its odds ratios hold"
        );
        Ok(())
    }

    /// Which of the model's classes a score belongs to. A single score is the event's, or the highest class's.
    pub(crate) fn class_of(&self, output: usize) -> usize {
        match self.ordinal() {
            Some((_, loss)) => loss.order[loss.order.len() - 1],
            None if self.risk.layout().is_multinomial() => output,
            None => self.risk.info().names.sorted_place(1),
        }
    }

    /// The classes whose probabilities are worth listing: the event of two, or all, from low to high if they have an order.
    pub(crate) fn listed_classes(&self) -> Vec<usize> {
        let all = || {
            (0..self.risk.layout().outputs)
                .map(|output| self.class_of(output))
                .collect()
        };
        self.ordinal()
            .map_or_else(all, |(_, loss)| loss.order.clone())
    }

    /// The classes that have a score of their own.
    #[cfg(feature = "frames")]
    pub(crate) fn scored_classes(&self) -> Vec<usize> {
        let outputs = self.risk.layout().outputs;
        (0..outputs)
            .filter(|&output| outputs == 1 || output != self.base)
            .map(|output| self.class_of(output))
            .collect()
    }

    /// The sorted classes, ready to print.
    pub(super) fn sorted_names(&self) -> Arc<[String]> {
        let names = &self.risk.info().names;
        (0..names.classes.len())
            .map(|class| names.classes[names.sorted_place(class)].clone())
            .collect()
    }

    pub(crate) fn class_names(&self) -> Vec<String> {
        self.sorted_names()
            .iter()
            .map(|name| super::sheet::unquoted(name))
            .collect()
    }

    /// Whether an unknown is a column's, and no intercept or threshold.
    pub(super) fn is_slope(&self, unknown: usize) -> bool {
        self.risk.layout().column(unknown) < self.risk.info().columns()
    }
}

/// `−Σ p·ln p`
pub(super) fn entropy(shares: impl IntoIterator<Item = f64>) -> f64 {
    shares
        .into_iter()
        .filter(|&share| share > 0.0)
        .map(|share| -share * share.ln())
        .sum()
}

/// Adds a term that reads only the rows' targets, weights and offsets.
pub(super) fn sum_given(risk: &dyn Risk, term: Summand<'_>) -> Result<Vec<f64>> {
    risk.given_rows()
        .map_or_else(|| risk.summed()?.sum(term), |shard| Ok(term(shard)))
}

/// The least mean loss with only the intercepts and the offsets, and with a free score for every row.
pub(super) fn extreme_losses(risk: &dyn Risk) -> Result<[f64; 2]> {
    let sums = sum_given(risk, &|shard| {
        let saturated = match &shard.data.targets {
            Targets::Soft(soft) => soft
                .iter()
                .zip(0..)
                .map(|(&t, row)| shard.share(row) * entropy([t, 1.0 - t]))
                .sum(),
            Targets::Classes(_) => 0.0,
        };
        let shares = shard
            .data
            .class_weights()
            .into_iter()
            .map(|weight| weight * shard.info.scale);
        [saturated, f64::from(shard.data.offsets.is_some())]
            .into_iter()
            .chain(shares)
            .collect()
    })?;
    let (saturated, offsets, shares) = (sums[0], sums[1] > 0.0, &sums[2..]);
    let mut w = DVector::zeros(risk.layout().unknowns());
    let null = if !risk.layout().intercept {
        risk.evaluate(w.as_slice())?.0
    } else if offsets {
        let columns = Layout {
            features: risk.info().columns(),
            ..risk.layout()
        };
        let bounds = Some(Arc::new(vec![[0.0; 2]; columns.features]));
        let held = Penalty {
            bounds,
            ..Penalty::none(columns)
        }
        .widened(risk.layout());
        let mut problem = Problem::of_risk(
            risk,
            held,
            Stopping {
                tolerance: Some(1e-13),
                ..Stopping::default()
            },
        );
        problem.solve(&Auto::new(), &mut w)?.objective()
    } else {
        let total: f64 = shares.iter().sum();
        entropy(shares.iter().map(|share| share / total))
    };
    Ok([null, saturated])
}

impl<L: Clone, S> Inference<'_, L, S> {
    /// Sets the confidence level of all intervals. The default is 0.95.
    ///
    /// # Errors
    /// If it is not between 0 and 1.
    pub fn level(mut self, level: f64) -> Result<Self> {
        Fit::check_level(level)?;
        self.fit.level = level;
        Ok(self)
    }

    /// The sorted classes.
    pub fn classes(&self) -> &[L] {
        &self.classes
    }

    /// For a conditional fit, the strata that it has used and dropped. The example of [`Conditional::infer`](crate::Conditional::infer)
    /// shows it in use.
    pub fn strata(&self) -> Option<&Strata> {
        self.fit.origin.strata.as_ref()
    }

    /// The fitted model, for predicting. Aliased columns have coefficients of 0.
    ///
    /// A multinomial fit's sum to 0 over the classes, as from `fit`: the table has their differences from the base.
    ///
    /// # Errors
    /// If a column lies so far from zero that the model's scores would be lost to rounding.
    pub fn model(&self) -> Result<Model<L, S>>
    where
        S: Send,
    {
        self.fit
            .require_no_shrinkage("models of the bare features")?;
        let (fit, info, scorer) = (&self.fit, self.fit.risk.info(), self.scorer);
        let scorer = Fitting::with(&Settings::default(), &*fit.risk, |mut fitting| {
            fitting.w.copy_from(&fit.w);
            fitting
                .problem
                .function
                .penalty
                .centre_classes(fitting.w.as_mut_slice());
            scorer(&fitting, fit.report.clone())
        })?;
        let model = Model::new(self.classes.clone(), scorer, info.columns(), &info.names);
        Ok(Model {
            is_conditional: fit.origin.strata.is_some(),
            ..model
        })
    }
}

impl<L: fmt::Debug, S> fmt::Debug for Inference<'_, L, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inference")
            .field("classes", &self.classes)
            .field("terms", &&*self.fit.terms())
            .finish_non_exhaustive()
    }
}
