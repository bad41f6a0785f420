//! The refit of the relaxed lasso (Meinshausen 2007; Hastie, Tibshirani and Tibshirani 2020).

use nalgebra::DVector;

use crate::learners::{Fitting, Settings};
use crate::optimizers::problem::Problem;
use crate::outcomes::{ErrorKind, Report, Result, Termination};
use crate::solver::{Penalty, ProblemInfo, Risk};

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
        let features = chosen(risk.info(), lasso.w.as_slice());
        if earlier
            .as_ref()
            .is_some_and(|earlier| earlier.features == features)
        {
            return Ok(earlier);
        }
        let mut penalty = lasso
            .problem
            .function
            .penalty
            .with_strengths(0.0, settings.values.l2);
        penalty.groups = None;
        let mut refit = Self {
            features,
            w: lasso.w.clone(),
            report: Report::new(Termination::Given),
        };
        let outcome = if refit.features.is_empty() && !risk.layout().intercept {
            Ok(())
        } else if risk.joint().is_some() {
            refit.solve_between_bounds(settings, risk, penalty)
        } else {
            refit.solve_on_copy(settings, risk, &penalty)
        };
        match outcome {
            Ok(()) => Ok(Some(refit)),
            Err(error) if error.kind() == ErrorKind::Separation => Ok(None),
            Err(error) => Err(error.within("the refit of the chosen columns")),
        }
    }

    fn solve_on_copy(
        &mut self,
        settings: &Settings,
        risk: &dyn Risk,
        penalty: &Penalty,
    ) -> Result<()> {
        let layout = risk.layout();
        let intercept = layout.features..layout.columns();
        let columns = Vec::from_iter(self.features.iter().copied().chain(intercept));
        let unknowns = Vec::from_iter(columns.iter().flat_map(|&j| layout.span(j)));
        let narrow = risk.summed()?.on_columns(&self.features)?;
        let mut own = self.w.select_rows(&unknowns);
        let mut problem =
            Problem::of_risk(&*narrow, penalty.on_columns(&columns), settings.stopping());
        self.report = problem
            .solve(settings.optimizer(), &mut own)
            .map_err(|error| {
                let row = error.row();
                let column = error.column().and_then(|column| self.features.get(column));
                error.at(row, column.copied())
            })?;
        for column in &mut self.report.aliased {
            *column = columns[*column];
        }
        for (&unknown, &value) in unknowns.iter().zip(&own) {
            self.w[unknown] = value;
        }
        Ok(())
    }

    /// A joint risk has no copy of some columns, so bounds hold the others at zero.
    fn solve_between_bounds(
        &mut self,
        settings: &Settings,
        risk: &dyn Risk,
        mut penalty: Penalty,
    ) -> Result<()> {
        let bounds = |column: usize| {
            let is_dropped =
                column < risk.info().columns() && self.features.binary_search(&column).is_err();
            let term = penalty.column(column);
            if is_dropped {
                [0.0; 2]
            } else {
                [term.lower, term.upper]
            }
        };
        penalty.bounds = Some(Vec::from_iter((0..risk.layout().features).map(bounds)).into());
        let mut problem = Problem::of_risk(risk, penalty, settings.stopping());
        self.report = problem.solve(settings.optimizer(), &mut self.w)?;
        Ok(())
    }
}

/// The columns that any class uses.
pub(super) fn chosen(info: &ProblemInfo<'_>, w: &[f64]) -> Vec<usize> {
    let is_used = |column: &usize| w[info.layout().span(*column)].iter().any(|&w| w != 0.0);
    (0..info.columns()).filter(is_used).collect()
}
