//! Fitting a formula whose terms find their own penalties.

use crate::inputs::{Class, Dataset, Weights};
use crate::learners::{LinearClassifier, Settings};
use crate::losses::Loss;
use crate::models::saved::AnyModel;
use crate::models::{Linear, Model};
use crate::outcomes::{Result, ensure};
use crate::statistics::Fit;
use crate::tables::formula::FittedFormula;
use crate::tuning::marginal::{MarginalFit, Request};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Fit,
    /// The other terms get a cross-validated ridge.
    FitTuned,
    Infer,
}

pub(crate) struct OwnFit<F> {
    pub model: Model<Class, Linear<f64, F>>,
    /// For [`Purpose::Infer`].
    pub inference: Option<Fit<'static>>,
}

/// The `learner` has been adapted to the formula.
pub(crate) fn fit_own_penalties<F: Loss>(
    learner: &LinearClassifier<F>,
    data: &Dataset<'_, f64, Class>,
    formula: &FittedFormula,
    purpose: Purpose,
) -> Result<OwnFit<F>> {
    let OwnFit { model, inference } =
        fit(&learner.settings, &learner.loss, data, formula, purpose)?;
    Ok(OwnFit {
        model: model.with_scorer(model.scorer.clone().narrowed()?),
        inference,
    })
}

fn fit(
    settings: &Settings,
    loss: &dyn Loss,
    data: &Dataset<'_, f64, Class>,
    formula: &FittedFormula,
    purpose: Purpose,
) -> Result<OwnFit<()>> {
    let mut data = data.clone();
    data.kinds.own_term = None;
    let (classes, observed) = data.observe()?;
    let terms = formula.own_terms();
    if let Some(monotone) = terms
        .iter()
        .find(|term| term.bounds.contains(&0.0))
        .filter(|_| classes.len() == 2)
    {
        ensure!(
            observed.names.event.is_some(),
            Ambiguous,
            "`{}` does not say which class it makes likelier: set `event`",
            monotone.name
        );
    }
    let cross_validate = || {
        let plain = LinearClassifier {
            loss,
            settings: settings.with(|values| values.l2 = 0.0),
        };
        let Linear {
            coefficients,
            intercepts,
            report,
            ..
        } = plain.fit_tuned_with(&data)?.scorer;
        Ok(Linear::of(coefficients, intercepts, report))
    };
    // The scale of sampling weights means nothing, so a row counts as one case on average.
    let rows = data.weighted_rows()?;
    let mean_weight = || rows.iter().map(|&row| data.count(row)).sum::<f64>() / rows.len() as f64;
    let request = Request {
        settings,
        terms: &terms,
        tunes_others: purpose == Purpose::FitTuned,
        needs_covariance: purpose == Purpose::Infer,
        weight_scale: if observed.names.weights == Some(Weights::Sampling) {
            mean_weight().recip()
        } else {
            1.0
        },
        cross_validate: &cross_validate,
    };
    let blank = Model::of(classes, (), &observed);
    let likelihood = request.likelihood(loss)?;
    let risk = settings.shard(likelihood, observed)?;
    if purpose == Purpose::Infer {
        Fit::check_own_penalties(settings, &risk.info)?;
    }
    let MarginalFit {
        solution,
        posterior,
    } = request.fit(&risk)?;
    let name = |column: usize| formula.feature_name(column).unwrap_or_default();
    let inference = posterior.map(|posterior| {
        Fit::of_posterior(
            &risk,
            likelihood,
            posterior,
            &solution.linear.report,
            &data,
            &name,
        )
    });
    Ok(OwnFit {
        model: blank.with_scorer(solution.linear),
        inference: inference.transpose()?,
    })
}

impl<F: Loss> OwnFit<F> {
    pub fn erased(self) -> AnyModel<Class> {
        self.model.into()
    }
}
