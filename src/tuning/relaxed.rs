//! The refit of the relaxed lasso (Meinshausen 2007; Hastie, Tibshirani and Tibshirani 2020).

use nalgebra::DVector;

use crate::learners::{Fitting, Settings};
use crate::optimizers::problem::Problem;
use crate::outcomes::{ErrorKind, Report, Result, Termination};
use crate::solver::{Layout, Penalty, Risk};

/// The fit of the columns that a lasso has chosen, without its penalty.
pub(super) struct Refit {
    features: Vec<usize>,
    /// With zeros for the other columns.
    pub w: DVector<f64>,
    pub report: Report,
}

impl Refit {
    /// `None` if the columns separate the classes. An `earlier` refit serves again if it has the same ones.
    pub fn of(
        settings: &Settings,
        risk: &dyn Risk,
        lasso: &Fitting<'_>,
        earlier: Option<Self>,
    ) -> Result<Option<Self>> {
        let (layout, penalty) = (
            risk.layout(),
            lasso
                .problem
                .function
                .penalty
                .with_strengths(0.0, settings.values.l2),
        );
        let features = chosen(layout, lasso.w.as_slice());
        if earlier
            .as_ref()
            .is_some_and(|earlier| earlier.features == features)
        {
            return Ok(earlier);
        }
        let columns: Vec<usize> = features
            .iter()
            .copied()
            .chain(layout.features..layout.columns())
            .collect();
        if columns.is_empty() {
            return Ok(Some(Self {
                features,
                w: lasso.w.clone(),
                report: Report::new(Termination::Given),
            }));
        }
        let unknowns: Vec<usize> = columns.iter().flat_map(|&j| layout.span(j)).collect();
        let (narrow, mut own) = (
            risk.summed()?.on_columns(&features)?,
            lasso.w.select_rows(&unknowns),
        );
        let penalty = Penalty {
            groups: None,
            ..penalty.on_columns(&columns)
        };
        let mut problem = Problem::of_risk(&*narrow, penalty, settings.stopping());
        let mut report = match problem.solve(settings.optimizer(), &mut own) {
            Err(error) if error.kind() == ErrorKind::Separation => return Ok(None),
            result => result.map_err(|error| {
                let (row, column) = (
                    error.row(),
                    error
                        .column()
                        .and_then(|column| features.get(column).copied()),
                );
                error
                    .within("the refit of the chosen columns")
                    .at(row, column)
            })?,
        };
        report
            .aliased
            .iter_mut()
            .for_each(|column| *column = columns[*column]);
        let mut w = DVector::zeros(layout.unknowns());
        unknowns
            .iter()
            .zip(&own)
            .for_each(|(&unknown, &value)| w[unknown] = value);
        Ok(Some(Self {
            features,
            w,
            report,
        }))
    }
}

/// The features that any class uses.
pub(super) fn chosen(layout: Layout, w: &[f64]) -> Vec<usize> {
    (0..layout.features)
        .filter(|&j| w[layout.span(j)].iter().any(|&w| w != 0.0))
        .collect()
}
