//! Running the optimizer on a risk, once or along a path, and bringing the result back to the user's units.

use nalgebra::{DMatrix, DVector};

use super::{Settings, firth};
use crate::kernel::{Cholesky, Precision, Real, check_memory, parallel, vector};
use crate::losses::is_least_squares;
use crate::models::Linear;
use crate::optimizers::problem::Problem;
use crate::outcomes::{Report, Result, Termination, ensure, fail, limits};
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
        let threaded = risk
            .given_rows()
            .is_some_and(|shard| shard.design.parts(shard.layout().outputs, 0) > 1);
        let result = parallel::enter(threaded, || job(Fitting::new(settings, risk)?));
        risk.info().check_failure()?;
        result.map_err(|error| {
            let (row, column) = (
                error.row(),
                error
                    .column()
                    .map(|column| risk.info().names.given_column(column)),
            );
            error.at(row, column)
        })
    }

    fn new(settings: &'a Settings, risk: &'a dyn Risk) -> Result<Self> {
        /// About what an optimizer needs, with the certificate. The default one asks by itself for any more.
        const VECTORS: usize = 10;
        check_memory(risk.layout().unknowns().saturating_mul(VECTORS), "the fit")?;
        let mut problem = Problem::of_risk(risk, settings.penalty(risk)?, settings.stopping());
        if let Some(save) = &settings.checkpoint {
            ensure!(
                !settings.values.firth,
                Unsupported,
                "Firth's fit takes no `checkpoint`"
            );
            problem.monitor.recorder = Some(Box::new(move |w| {
                let mut w = w.to_vec();
                risk.info().shift_intercepts(&mut w, -1.0);
                save(&in_given_columns(
                    risk,
                    w,
                    Report::new(Termination::Stopped),
                )?)
            }));
        }
        Ok(Self {
            settings,
            risk,
            problem,
            w: settings.first_point(risk.info())?.into(),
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
        let least_squares = is_least_squares(self.risk.info().loss)
            && self.problem.function.penalty.is_smooth()
            && self.problem.function.penalty.l2 == 0.0;
        let mut report = self.problem.solve(self.settings.optimizer(), &mut self.w)?;
        if least_squares
            && matches!(
                report.termination,
                Termination::Converged | Termination::Unproved
            )
        {
            self.shorten(&mut report)?;
        }
        Ok(report)
    }

    /// Moves to the shortest coefficients among those with the same scores.
    fn shorten(&mut self, report: &mut Report) -> Result<()> {
        let (size, features) = (self.w.len(), self.risk.layout().features);
        ensure!(
            size <= limits::HESSIAN,
            TooLarge,
            "the minimum-norm solution for {size} unknowns is past the limit of {}: add a small `l2` penalty",
            limits::HESSIAN
        );
        if report.aliased.is_empty() {
            return Ok(());
        }
        let factor = Cholesky::new(self.risk.hessian(self.w.as_slice(), Precision::Full)?);
        let mut nulls = Vec::new();
        for z in factor.weak().iter().map(|&weak| factor.null_vector(weak)) {
            nulls.extend(
                self.risk
                    .reach(&z)?
                    .is_none()
                    .then_some(z)
                    .into_iter()
                    .flatten(),
            );
        }
        let nulls = DMatrix::from_vec(size, nulls.len() / size, nulls);
        let across = nulls.rows(0, features).transpose();
        let mut amounts = &across * self.w.rows(0, features);
        Cholesky::new(&across * nulls.rows(0, features)).solve(amounts.as_mut_slice());
        self.w -= nulls * amounts;
        Ok(())
    }

    /// The current point as a scorer.
    pub fn scorer<T: Real, F>(&self, mut report: Report) -> Result<Linear<T, F>> {
        let Penalty { l1, l2, .. } = self.problem.function.penalty;
        report.penalty = (l1 > 0.0 || l2 > 0.0).then_some((l1, l2));
        report.class_factors = self.risk.info().names.class_factors.clone();
        let scorer = in_given_columns(self.risk, self.in_user_units(&report)?, report)?;
        Ok(scorer.with_link(self.risk.info().properties.link_or_logit()))
    }

    fn in_user_units(&self, report: &Report) -> Result<Vec<f64>> {
        let (info, layout) = (self.risk.info(), self.risk.layout());
        let mut w = self.w.as_slice().to_vec();
        let (coefficients, outputs) = (layout.coefficients(), layout.outputs);
        if info.single {
            // Rounding these first lets the intercept make up for it.
            w[..coefficients]
                .iter_mut()
                .for_each(|w| *w = f64::from(*w as f32));
        }
        info.shift_intercepts(&mut w, -1.0);
        let intercepts = &mut w[coefficients..];
        if layout.is_multinomial() {
            let mean = intercepts.iter().sum::<f64>() / outputs as f64;
            intercepts.iter_mut().for_each(|b| *b -= mean);
        }

        // A score is the small difference of the intercept and far-off columns' terms, and has only their last digits.
        let largest = if info.single {
            2e-2 / f64::from(f32::EPSILON)
        } else {
            2e-4 / f64::EPSILON
        };
        let own = &w[..coefficients];
        let term =
            |unknown: usize, centre: &[f64]| (w[unknown] * centre[layout.column(unknown)]).abs();
        if let Some(centre) = &info.centre
            && vector::dot(own, own) * vector::dot(centre, centre) > largest * largest
            && (0..outputs).any(|k| {
                (k..coefficients)
                    .step_by(outputs)
                    .map(|j| term(j, centre))
                    .sum::<f64>()
                    > largest
            })
        {
            let worst =
                (0..coefficients).max_by(|&a, &b| term(a, centre).total_cmp(&term(b, centre)));
            let column = layout.column(worst.unwrap_or(0));
            let (name, wider) = (
                info.names.column(column),
                if info.single { ", or use f64" } else { "" },
            );
            let error = fail!(
                Numerical,
                "{name}: its values lie so far from zero that the model's scores would be lost to rounding. Subtract about {:e} from it{wider}",
                centre[column]
            );
            return Err(error.at(None, Some(column)).with_report(report.clone()));
        }
        Ok(w)
    }
}

/// A scorer of all the user's columns, with zeros for those that were left out as empty.
fn in_given_columns<T: Real, F>(
    risk: &dyn Risk,
    mut w: Vec<f64>,
    mut report: Report,
) -> Result<Linear<T, F>> {
    let (features, outputs, names) = (
        risk.info().columns(),
        risk.layout().outputs,
        &risk.info().names,
    );
    w.drain(risk.info().threshold_unknowns());
    report
        .aliased
        .iter_mut()
        .for_each(|column| *column = names.given_column(*column));
    let scorer = Linear::from_unknowns(w, features, outputs, report)?;
    let Some(kept) = &names.kept else {
        return Ok(scorer);
    };
    let count = kept.width * outputs;
    check_memory(count, "the model")?;
    let mut all = vec![T::zero(); count];
    for (&column, own) in kept
        .columns
        .iter()
        .zip(scorer.coefficients().as_slice().chunks_exact(outputs))
    {
        all[column as usize * outputs..][..outputs].copy_from_slice(own);
    }
    Ok(Linear::of(
        DMatrix::from_vec(outputs, kept.width, all),
        scorer.intercepts().clone(),
        scorer.report,
    ))
}
