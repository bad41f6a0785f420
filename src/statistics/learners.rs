//! Each learner's `infer`.

use std::sync::Arc;

use super::errors::Robust;
use super::fit::{Fit, Inference, Origin};
use crate::inputs::{Dataset, Label, Names, Weights};
use crate::kernel::Real;
use crate::learners::{
    Conditional, LinearClassifier, MatchedRisk, Ordinal, Settings, SoftmaxRegression,
};
use crate::losses::{Link, LinkFunction, Loss, Softmax};
use crate::models::{Cumulative, Linear};
use crate::outcomes::{Result, fail};
use crate::solver::Risk;

impl<F: Link> LinearClassifier<F> {
    /// Fits, and works out standard errors and tests. See [`Inference`].
    ///
    /// # Errors
    /// As for [`fit`](Self::fit). Also for a penalised, bounded, balanced or unconverged fit, for which Wald's
    /// standard errors are not valid.
    pub fn infer<'a, T: Real, L: Label>(
        &self,
        data: &Dataset<'a, T, L>,
    ) -> Result<Inference<'a, L, Linear<f64, F>>> {
        infer_linear(
            &self.settings,
            LinkFunction::stated_by(&self.loss)?.loss(),
            data,
            None,
        )
    }
}

impl SoftmaxRegression {
    /// Fits, and works out standard errors and tests for each class against the first that is not the event. See [`Inference`].
    ///
    /// # Errors
    /// As for [`LogisticRegression::infer`](crate::LogisticRegression::infer).
    pub fn infer<'a, T: Real, L: Label>(
        &self,
        data: &Dataset<'a, T, L>,
    ) -> Result<Inference<'a, L>> {
        infer_linear(&self.settings, &Softmax, data, None)
    }

    /// The same as [`infer`](Self::infer), against another base class.
    ///
    /// # Errors
    /// Also if no row has that class.
    pub fn infer_against<'a, T: Real, L: Label>(
        &self,
        data: &Dataset<'a, T, L>,
        base: &L,
    ) -> Result<Inference<'a, L>> {
        infer_linear(&self.settings, &Softmax, data, Some(base))
    }
}

impl<L: Label> Ordinal<L> {
    /// Fits, and works out standard errors and tests. The table has the thresholds first, named like `low|high`.
    ///
    /// The example of [`Inference::proportional_odds_test`] shows it in use.
    ///
    /// # Errors
    /// As for [`fit`](Self::fit) and [`LogisticRegression::infer`](crate::LogisticRegression::infer).
    pub fn infer<'a, T: Real>(
        &self,
        data: &Dataset<'a, T, L>,
    ) -> Result<Inference<'a, L, Cumulative<f64>>> {
        let (classes, observed, ordering) = self.observe(data)?;
        let risk = ordering.risk(&self.settings, observed)?;
        let fit = Fit::new(&self.settings, Arc::new(risk), 0, Origin::of(data)?)?;
        Inference {
            classes,
            fit,
            scorer: |fitting, report| fitting.solution(report)?.into_cumulative(),
        }
        .for_its_weights()
    }
}

impl Conditional {
    /// Fits, and works out standard errors and tests. The table counts the strata that were dropped, and names the columns
    /// that are constant within every stratum.
    ///
    /// ```
    /// use logitron::{Conditional, Dataset, LogisticRegression};
    ///
    /// let data = Dataset::new(&[[1.0], [0.0], [1.0], [0.0], [0.0], [1.0], [1.0]], &[1, 0, 1, 0, 1, 0, 0])?;
    /// let fit = Conditional::new(LogisticRegression::new()).infer(&data, &[1, 1, 2, 2, 3, 3, 4])?;
    /// assert!((fit.terms().estimate("x0")?.odds_ratio()? - 2.0).abs() < 1e-6);
    /// assert_eq!(fit.strata().map(|strata| strata.dropped()), Some(1));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`fit_with`](Self::fit_with) and [`LogisticRegression::infer`](crate::LogisticRegression::infer).
    pub fn infer<'a, T: Real, L: Label, G: Ord>(
        &self,
        data: &Dataset<'a, T, L>,
        strata: &[G],
    ) -> Result<Inference<'a, L, Linear<f64>>> {
        let (classes, observed, matching) = self.observe(data, strata)?;
        let MatchedRisk {
            risk,
            strata,
            places,
        } = matching.pose(&self.settings, observed)?;
        let weighted = data.weighted_rows()?;
        let places = places.iter().map(|&place| weighted[place]).collect();
        let origin = Origin {
            places,
            grouped: None,
            copies: None,
            strata: Some(strata),
            ..Origin::of(data)?
        };
        Inference::linear(
            classes,
            Fit::new(&self.settings, Arc::new(risk), 0, origin)?,
        )
    }
}

fn infer_linear<'a, T: Real, L: Label, F>(
    settings: &Settings,
    loss: &'static dyn Loss,
    data: &Dataset<'a, T, L>,
    base: Option<&L>,
) -> Result<Inference<'a, L, Linear<f64, F>>> {
    let (classes, observed) = data.observe()?;
    let place = |base: &L| {
        classes.binary_search(base).map_err(|_| {
            fail!(
                Classes,
                "the base class {} is not among the labels",
                data.class_name(base)
            )
        })
    };
    let base = base.map_or(Ok(default_base(&observed.names)), place)?;
    let fit = Fit::new(
        settings,
        Arc::new(settings.shard(loss, observed)?),
        base,
        Origin::of(data)?,
    )?;
    Inference::linear(classes, fit)
}

/// A softmax's table is not to be against the event.
pub(super) fn default_base(names: &Names) -> usize {
    usize::from(names.event == Some(0))
}

impl Origin {
    pub(super) fn of<T: Real, L: Label>(data: &Dataset<'_, T, L>) -> Result<Self> {
        let (places, grouped) = (data.weighted_rows()?, data.grouped());
        let has_copies = grouped.is_some() && data.weight_kind() == Some(Weights::Counts);
        let copies = has_copies.then(|| places.iter().map(|&row| data.count(row)).collect());
        Ok(Self {
            places,
            rows: data.rows(),
            grouped,
            copies,
            dropped_rows: data.dropped_rows,
            filled_rows: data.filled_rows.clone()?,
            ..Self::default()
        })
    }
}

impl<'a, L, F> Inference<'a, L, Linear<f64, F>> {
    pub(crate) fn linear(classes: Vec<L>, fit: Fit<'a>) -> Result<Self> {
        Self {
            classes,
            fit,
            scorer: |fitting, report| fitting.solution(report)?.into_linear(),
        }
        .for_its_weights()
    }

    /// For rows that are not in memory.
    pub(crate) fn of_risk(
        classes: Vec<L>,
        settings: &Settings,
        risk: Arc<dyn Risk + 'a>,
        dropped_rows: usize,
    ) -> Result<Self> {
        let base = default_base(&risk.info().names);
        Self::linear(
            classes,
            Fit::new(
                settings,
                risk,
                base,
                Origin {
                    dropped_rows,
                    ..Origin::default()
                },
            )?,
        )
    }
}

impl<L, S> Inference<'_, L, S> {
    /// The model's own errors would take sampling weights for counts.
    fn for_its_weights(self) -> Result<Self> {
        if self.fit.is_sampled {
            self.robust(Robust::SamplingWeights)
        } else {
            Ok(self)
        }
    }
}
