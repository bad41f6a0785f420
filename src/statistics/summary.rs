//! The lines of a fit's table, and the summaries of its likelihood.

use nalgebra::{DMatrix, DVector};

use super::fit::{Fit, Inference};
use super::sheet::unquoted;
use super::table::{Estimate, Heading, ODDS_RATIO, Role, Term, Terms};
use crate::inputs::feature_name;
use crate::kernel::congruence;
use crate::losses::LinkFunction;

impl Fit<'_> {
    /// The unknown behind each line of the table. An ordinal fit's intercept stands for its first threshold.
    pub(super) fn lines(&self) -> impl Iterator<Item = usize> {
        let thresholds = self.risk.info().threshold_unknowns();
        let mut lines: Vec<usize> = self.risk.layout().identifiable(self.base).collect();
        lines.retain(|&unknown| !self.is_shrunk(self.risk.layout().column(unknown)));
        if !thresholds.is_empty() {
            lines[1..].rotate_right(thresholds.len());
        }
        lines.into_iter()
    }

    /// Which threshold an unknown stands for.
    fn threshold(&self, unknown: usize) -> Option<usize> {
        let thresholds = self.risk.info().threshold_unknowns();
        let place = if thresholds.contains(&unknown) {
            unknown - thresholds.start + 1
        } else {
            0
        };
        (self.ordinal().is_some() && !self.is_slope(unknown)).then_some(place)
    }

    /// The `a` and the `c` for which `a·w + c` is an unknown's line, in the user's own coordinates.
    pub(super) fn contrast(&self, unknown: usize) -> (DVector<f64>, f64) {
        let (layout, mut a) = (self.risk.layout(), DVector::zeros(self.w.len()));
        if self.is_slope(unknown) {
            a[unknown] = 1.0;
            return (a, 0.0);
        }
        let centre = self
            .risk
            .info()
            .centre
            .iter()
            .flat_map(|centre| centre.iter());
        centre
            .enumerate()
            .for_each(|(j, centre)| a[layout.unknown(j, layout.output(unknown))] = -centre);
        a[layout.unknown(layout.features, layout.output(unknown))] = 1.0;
        let Some(((_, loss), threshold)) = self.ordinal().zip(self.threshold(unknown)) else {
            return (a, 0.0);
        };
        a.neg_mut();
        a[unknown] += f64::from(threshold > 0);
        (a, loss.null_thresholds[threshold])
    }

    /// What grouped rows' binomial coefficients add to a log-likelihood.
    fn orderings(&self) -> f64 {
        self.origin.grouped.map_or(0.0, |grouped| grouped.orderings)
    }

    fn deviance_of(&self, log_likelihood: f64) -> f64 {
        (2.0 * self.weight_scale() * (self.saturated_log_likelihood - log_likelihood)).max(0.0)
    }

    pub(super) fn name(&self, column: usize) -> String {
        let names = &self.risk.info().names;
        if let Some(((_, loss), k)) = self.ordinal().zip(self.threshold(column)) {
            return [k, k + 1]
                .map(|rank| unquoted(&names.classes[loss.order[rank]]))
                .join("|");
        }
        if column == self.risk.layout().features {
            return "intercept".to_owned();
        }
        feature_name(names.features.as_deref(), column)
    }

    /// That of the coefficients, and of any other change in a score.
    pub(crate) fn heading(&self) -> Heading {
        let base = if self.risk.layout().is_multinomial() {
            self.base
        } else {
            self.risk.info().names.sorted_place(0)
        };
        let (base, odds) = (Some(base), Some(ODDS_RATIO));
        let (title, base, ratio) =
            match (self.risk.info().properties.link_or_logit(), self.ordinal()) {
                (LinkFunction::Logit, None) => ("Log-odds of", base, odds),
                (LinkFunction::Probit, None) => ("Probit of", base, None),
                (LinkFunction::Cloglog, None) => ("Log-hazard of", base, Some("hazard ratio")),
                (LinkFunction::Logit, Some(_)) => ("Log-odds towards", None, odds),
                (_, Some(_)) => ("Score towards", None, None),
            };
        Heading { title, base, ratio }
    }

    pub(crate) fn table(&self, mut lines: Vec<Term>, heading: Heading) -> Terms {
        for estimate in lines.iter_mut().filter_map(|line| line.estimate.as_mut()) {
            estimate.ratio = heading.ratio;
            estimate.freedom = self.freedom;
        }
        Terms::new(lines, self.sorted_names(), heading, self.level)
    }

    pub(super) fn terms(&self) -> Terms {
        let (layout, critical) = (self.risk.layout(), self.critical_value());
        let estimate = |unknown: usize| {
            if !self.is_slope(unknown) {
                let (a, constant) = self.contrast(unknown);
                return Estimate::new(
                    a.dot(&self.w) + constant,
                    a.dot(&(&self.covariance * &a)),
                    critical,
                );
            }
            Estimate::new(
                self.w[unknown],
                self.covariance[(unknown, unknown)],
                critical,
            )
        };
        let term = |unknown: usize| {
            let estimate = self.free.contains(&unknown).then(|| estimate(unknown));
            let mut term = Term::new(
                self.name(layout.column(unknown)),
                self.class_of(layout.output(unknown)),
                estimate,
            );
            if !self.is_slope(unknown) {
                term.role = Role::Baseline;
            }
            term
        };
        self.table(self.lines().map(term).collect(), self.heading())
    }
}

impl<L, S> Inference<'_, L, S> {
    /// The table's lines: for each class but the base, its intercept and then the features. An ordinal fit has its
    /// thresholds in the intercept's place.
    pub fn terms(&self) -> Terms {
        self.fit.terms()
    }

    /// The covariance of the [`terms`](Self::terms) that are not aliased, in their order.
    pub fn covariance(&self) -> DMatrix<f64> {
        let contrasts: Vec<f64> = self
            .fit
            .lines()
            .filter(|unknown| self.fit.free.contains(unknown))
            .flat_map(|unknown| Vec::from(self.fit.contrast(unknown).0.data))
            .collect();
        let contrasts = DMatrix::from_vec(
            self.fit.w.len(),
            contrasts.len() / self.fit.w.len().max(1),
            contrasts,
        );
        congruence(&contrasts.transpose(), &self.fit.covariance)
    }

    /// The number of observations: the sum of the weights. Sampling weights are first scaled to a mean of 1, for this and
    /// for every figure that comes from the likelihood.
    pub fn observations(&self) -> f64 {
        self.fit.observations()
    }

    /// The number of coefficients that are estimated. A curve counts by its effective degrees of freedom, which are rounded here
    /// but not in the criteria. With random effects, each deviation and each of a curve's strengths counts as one, as in lme4.
    pub fn parameters(&self) -> usize {
        self.effective_parameters().round() as usize
    }

    fn effective_parameters(&self) -> f64 {
        self.fit
            .shrinkage
            .as_ref()
            .map_or(self.fit.free.len() as f64, |own| own.parameters)
    }

    /// The log-likelihood, without Firth's penalty. A soft target counts as its two weighted rows, and successes
    /// out of trials have their binomial coefficients. Where terms have their own penalties, it is Laplace's
    /// approximation of the marginal one, and each of their variances counts as a parameter in the criteria.
    pub fn log_likelihood(&self) -> f64 {
        self.fit.weight_scale() * (self.fit.log_likelihood + self.fit.orderings())
    }

    /// For Firth's fit, the log-likelihood plus half the log-determinant of the information.
    pub fn penalized_log_likelihood(&self) -> Option<f64> {
        self.fit
            .firth
            .then_some(self.fit.maximum + self.fit.orderings())
    }

    /// The log-likelihood with only the intercepts and the offsets.
    pub fn null_log_likelihood(&self) -> f64 {
        self.fit.weight_scale() * (self.fit.null_log_likelihood + self.fit.orderings())
    }

    /// The residual deviance: twice the log-likelihood that is lost against a perfect fit of every row's target.
    ///
    /// With labels it is `−2·ln L`. With soft targets or trials it is that of grouped binomial data.
    pub fn deviance(&self) -> f64 {
        self.fit.deviance_of(self.fit.log_likelihood)
    }

    /// The deviance with only the intercepts and the offsets.
    pub fn null_deviance(&self) -> f64 {
        self.fit.deviance_of(self.fit.null_log_likelihood)
    }

    /// Akaike's criterion: `−2·ln L`, plus 2 for each parameter.
    pub fn aic(&self) -> f64 {
        2.0 * (self.effective_parameters() - self.log_likelihood())
    }

    /// Schwarz's criterion: `−2·ln L`, plus `ln N` for each parameter.
    pub fn bic(&self) -> f64 {
        self.observations().ln() * self.effective_parameters() - 2.0 * self.log_likelihood()
    }

    /// McFadden's pseudo-R², `1 − ln L / ln L₀`.
    pub fn mcfadden_r2(&self) -> f64 {
        1.0 - self.log_likelihood() / self.null_log_likelihood()
    }
}
