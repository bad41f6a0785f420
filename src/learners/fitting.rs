//! Running the optimizer on a risk, once or along a path.

use nalgebra::DVector;

use super::solution::in_given_columns;
use super::{Settings, firth};
use crate::kernel::{check_memory, parallel};
use crate::losses::is_least_squares;
use crate::optimizers::problem::Problem;
use crate::outcomes::{Report, Result, Termination, ensure};
use crate::solver::{Penalty, Risk};

/// A problem and its current point, which is in centred coordinates.
pub(crate) struct Fitting<'a> {
    settings: &'a Settings,
    pub(super) risk: &'a dyn Risk,
    pub problem: Problem<'a>,
    pub w: DVector<f64>,
}

impl<'a> Fitting<'a> {
    /// Runs a job on a new fitting, inside the thread pool if the passes are large enough to be shared.
    pub fn with<R: Send>(
        settings: &Settings,
        risk: &dyn Risk,
        job: impl FnOnce(Fitting<'_>) -> Result<R> + Send,
    ) -> Result<R> {
        Self::with_penalty(settings, risk, None, job)
    }

    /// The same, where an earlier fitting may have worked out the penalty on these rows.
    pub fn with_penalty<R: Send>(
        settings: &Settings,
        risk: &dyn Risk,
        known: Option<&Penalty>,
        job: impl FnOnce(Fitting<'_>) -> Result<R> + Send,
    ) -> Result<R> {
        let threaded = risk
            .given_rows()
            .is_some_and(|shard| shard.design.parts(shard.layout().outputs, 0) > 1);
        let result = parallel::enter(threaded, || job(Fitting::new(settings, risk, known)?));
        risk.info().check_failure()?;
        result.map_err(|error| {
            let row = error.row();
            let names = &risk.info().names;
            let column = error.column().map(|column| names.given_column(column));
            error.at(row, column)
        })
    }

    fn new(settings: &'a Settings, risk: &'a dyn Risk, known: Option<&Penalty>) -> Result<Self> {
        /// About what an optimizer needs, with the certificate. The default one asks by itself for any more.
        const VECTORS: usize = 10;
        check_memory(risk.layout().unknowns().saturating_mul(VECTORS), "the fit")?;
        let penalty = known.cloned().map_or_else(|| settings.penalty(risk), Ok)?;
        let mut problem = Problem::of_risk(risk, penalty, settings.stopping());
        if let Some(save) = &settings.checkpoint {
            ensure!(
                !settings.values.firth,
                Unsupported,
                "Firth's fit takes no `checkpoint`"
            );
            problem.monitor.recorder = Some(Box::new(move |w| {
                let mut w = w.to_vec();
                risk.info().shift_intercepts(&mut w, -1.0);
                let report = Report::new(Termination::Stopped);
                save(&in_given_columns(risk.info(), w, report)?)
            }));
        }
        let mut w = settings.first_point(risk.info())?;
        // Nothing would move these from a start.
        for &column in &*risk.info().names.constant_in_strata {
            w[column] = 0.0;
        }
        Ok(Self {
            settings,
            risk,
            problem,
            w: w.into(),
        })
    }

    pub fn solve(&mut self) -> Result<Report> {
        self.settings.check_groups(self.settings.values.l1 > 0.0)?;
        self.solve_point()
    }

    /// The same for whatever penalty a path has given the problem.
    pub fn solve_point(&mut self) -> Result<Report> {
        if self.settings.values.firth {
            return firth::fit(self.settings, self.risk, &mut self.w);
        }
        let info = self.risk.info();
        let penalty = &self.problem.function.penalty;
        let is_plain_least_squares =
            is_least_squares(info.loss) && penalty.is_smooth() && penalty.l2 == 0.0;

        let mut report = self.problem.solve(self.settings.optimizer(), &mut self.w)?;
        let is_optimal = matches!(
            report.termination,
            Termination::Converged | Termination::Unproved
        );
        if is_plain_least_squares && is_optimal {
            self.move_to_minimum_norm(&report)?;
        }
        if !info.names.constant_in_strata.is_empty() {
            report.aliased.extend(&*info.names.constant_in_strata);
            report.aliased.sort_unstable();
            report.aliased.dedup();
        }
        Ok(report)
    }
}
