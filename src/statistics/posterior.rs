//! The fit that inference starts from, where the terms have found their own penalties.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::errors::Errors;
use super::fit::{Fit, Origin, extreme_losses};
use super::learners::default_base;
use super::own_penalties::Shrinkage;
use crate::inputs::{Class, Dataset, Names, Observations, Weights};
use crate::kernel::{Dense, Design};
use crate::learners::Settings;
use crate::losses::Loss;
use crate::outcomes::{Report, Result, ensure};
use crate::solver::{ProblemInfo, Shard};
use crate::tuning::marginal::Posterior;

impl Fit<'static> {
    /// Refuses what can be refused before the search.
    pub(crate) fn check_own_penalties(settings: &Settings, info: &ProblemInfo<'_>) -> Result<()> {
        Fit::check_settings(settings, info)?;
        ensure!(
            info.names.weights != Some(Weights::Sampling),
            Unsupported,
            "sampling weights need sandwich errors, which terms with their own penalties do not have: leave the weights out, or if they are counts, set `weights_are(Weights::Counts)`"
        );
        Ok(())
    }

    /// Its own risk has the columns that the posterior covers, and no rows: all that would read those is refused.
    pub(crate) fn of_posterior(
        whole: &Shard<'_>,
        loss: &'static dyn Loss,
        posterior: Posterior,
        report: &Report,
        data: &Dataset<'_, f64, Class>,
        name: &dyn Fn(usize) -> String,
    ) -> Result<Self> {
        let Posterior {
            centre,
            w,
            mut covariance,
            is_shrunk,
            aliases,
            group_effects,
            log_likelihood,
            parameters,
        } = posterior;
        let features = centre.len();
        let names = Names {
            features: Some((0..features).map(name).collect()),
            ..whole.info.names.clone()
        };
        let Observations {
            targets,
            weights,
            weight_unit,
            offsets,
            ..
        } = whole.data.select(&[]);
        let design = Design::dense(Dense::<f64>::owned(Vec::new(), 0, features));
        let no_rows = Observations {
            design,
            targets,
            weights,
            weight_unit,
            offsets,
            names: names.clone(),
        };
        let mut info = whole.info.narrowed(features, features).with_loss(loss);
        (info.centre, info.names) = (Some(Arc::new(centre)), names);

        let (layout, mut w) = (info.layout(), DVector::from_vec(w));
        let base = if layout.is_multinomial() {
            default_base(&info.names)
        } else {
            0
        };
        if layout.is_multinomial() {
            against_base(w.as_mut_slice(), layout.outputs, base);
            for _ in 0..2 {
                against_base(covariance.as_mut_slice(), layout.outputs, base);
                covariance.transpose_mut();
            }
        }
        let is_estimated = |&unknown: &usize| {
            aliases
                .iter()
                .all(|alias| alias.column != layout.column(unknown))
        };
        let [null_log_likelihood, saturated_log_likelihood] =
            extreme_losses(whole)?.map(|loss| -loss * info.observations);
        let fit = Self {
            free: layout.identifiable(base).filter(is_estimated).collect(),
            risk: Arc::new(Shard::new(info, no_rows)),
            origin: Origin::of(data)?,
            base,
            firth: false,
            aliases,
            w,
            report: report.clone(),
            log_likelihood,
            maximum: log_likelihood,
            null_log_likelihood,
            saturated_log_likelihood,
            whitener: DMatrix::zeros(0, 0),
            covariance,
            errors: Errors::OwnPenalties,
            is_sampled: false,
            freedom: None,
            level: 0.95,
            shrinkage: Some(Shrinkage {
                is_shrunk,
                group_effects,
                parameters,
            }),
        };
        fit.check_covariance().map(|()| fit)
    }
}

/// Takes the base class's value from those of each column's classes.
fn against_base(values: &mut [f64], classes: usize, base: usize) {
    for own in values.chunks_exact_mut(classes) {
        let zero = own[base];
        own.iter_mut().for_each(|value| *value -= zero);
    }
}
