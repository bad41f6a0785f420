//! Fitting the penalties of a grid one after the other.

use nalgebra::DVector;

use super::grid::Points;
use super::relaxed::{Refit, chosen};
use crate::kernel::vector;
use crate::learners::{Fitting, Settings};
use crate::optimizers::Capability;
use crate::outcomes::{Report, Result, Termination, ensure, fail, limits};
use crate::solver::{Risk, extrapolate};

/// No solver works further ahead than this many penalties.
const LOOK_AHEAD: usize = 16;

/// glmnet's `mnlam` and `1 − devmax`: the models that `until_flat` always keeps, and the deviance that counts as none.
const FEWEST_MODELS: usize = 5;
const SATURATED: f64 = 1e-3;

/// Why a [`Path`](crate::Path) ends where it does.
///
/// ```
/// use logitron::{Dataset, Grid, LogisticRegression, PathEnd};
///
/// let data = Dataset::new(&[[1.0, 3.0], [2.0, 1.0], [3.0, 2.0], [4.0, 4.0], [5.0, 1.0]], &[0, 1, 0, 1, 1])?;
/// let path = LogisticRegression::new().path(&data, &Grid::lasso().max_non_zero(1))?;
/// assert_eq!(path.end(), PathEnd::MaxNonZero);
/// assert!(path.models().iter().all(|model| model.coefficients().iter().any(|&w| w == 0.0)));
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PathEnd {
    /// It has every penalty of the grid.
    Complete,
    /// The next model has more coefficients than [`Grid::max_non_zero`](crate::Grid::max_non_zero) allows.
    MaxNonZero,
    /// The deviance has stopped falling, by the rule of [`Grid::until_flat`](crate::Grid::until_flat); or in tuning, the held-out
    /// curve has.
    Flat,
    /// The next model's columns separate the classes, so [`Grid::relax`](crate::Grid::relax) finds no refit. In tuning, the
    /// rows of one fold are enough.
    Separation,
    /// An observer stopped it.
    Stopped,
}

pub(crate) fn check_size(risk: &dyn Risk, penalties: &[(f64, f64)]) -> Result<()> {
    let (points, each) = (penalties.len(), risk.layout().unknowns());
    let each = risk.info().names.kept.as_ref().map_or(each, |kept| {
        kept.width.saturating_mul(risk.layout().outputs)
    });
    ensure!(
        points.saturating_mul(each) <= limits::SCORES,
        TooLarge,
        "{points} models of {each} coefficients are past the limit of {} in all: use fewer points",
        limits::SCORES
    );
    Ok(())
}

/// The unknowns of a like problem's scorer, for each penalty's index.
pub(crate) type Guide<'a> = &'a (dyn Fn(usize) -> Vec<f64> + Sync);

type Visit<'a, R> = &'a (dyn Fn(&Fitting<'_>, Report) -> Result<R> + Sync);

/// Solves for each penalty in turn, and keeps what `visit` makes of each solution. There is at least one.
pub(crate) fn walk<R: Send>(
    settings: &Settings,
    risk: &dyn Risk,
    points: &Points,
    guide: Option<Guide<'_>>,
    visit: Visit<'_, R>,
) -> Result<(Vec<R>, PathEnd)> {
    Fitting::with(settings, risk, |mut fitting| {
        points
            .null_fit
            .iter()
            .for_each(|start| fitting.w.copy_from(start));
        let guided = if guide.is_some() {
            fitting.w.clone()
        } else {
            DVector::zeros(0)
        };
        let mut walker = Walker {
            settings,
            risk,
            points,
            fitting,
            guide,
            guided,
            previous: DVector::zeros(0),
            refit: None,
            losses: Vec::new(),
        };
        let mut results = Vec::new();
        for (index, &(l1, l2)) in points.penalties.iter().enumerate() {
            let end = walker
                .advance(index, visit, &mut results)
                .map_err(|error| match points.penalties.len() {
                    1 => error,
                    _ => error.within(format_args!("at l1 = {l1:.3e} and l2 = {l2:.3e}")),
                })?;
            if let Some(end) = end {
                return Ok((results, end));
            }
        }
        Ok((results, PathEnd::Complete))
    })
}

struct Walker<'a, 'f> {
    settings: &'a Settings,
    risk: &'a dyn Risk,
    points: &'a Points,
    fitting: Fitting<'f>,
    guide: Option<Guide<'a>>,
    /// The guide's last point.
    guided: DVector<f64>,
    /// The solution before the last, less the guide's.
    previous: DVector<f64>,
    refit: Option<Refit>,
    /// Of the solutions that are not null, if the path is to end where they are flat.
    losses: Vec<f64>,
}

impl Walker<'_, '_> {
    /// Adds one penalty's result, unless the path ends before it. Says why, if the path ends short of the grid.
    fn advance<R>(
        &mut self,
        index: usize,
        visit: Visit<'_, R>,
        results: &mut Vec<R>,
    ) -> Result<Option<PathEnd>> {
        let (options, report) = (self.points.options, self.solve(index)?);
        if let Some(most) = options.max_non_zero {
            let (layout, w) = (self.risk.layout(), self.fitting.w.as_slice());
            let count = match options.relax.filter(|&gamma| gamma < 1.0) {
                Some(_) => chosen(layout, w).len() * layout.outputs,
                None => vector::non_zeros(&w[..layout.coefficients()]).len(),
            };
            ensure!(
                count <= most || index > 0,
                InvalidSetting,
                "the first model has {count} non-zero coefficients, and `max_non_zero` is {most}: raise it, or start the grid at a stronger `l1`"
            );
            if count > most {
                return Ok(Some(PathEnd::MaxNonZero));
            }
        }
        let is_flat = options
            .until_flat
            .is_some_and(|share| self.is_flat(&report, share));
        match options
            .relax
            .filter(|&gamma| gamma < 1.0 && !self.is_stopped())
        {
            None => results.push(visit(&self.fitting, report)?),
            Some(gamma) => match self.relaxed(gamma, visit)? {
                Some(result) => results.push(result),
                None if index > 0 => return Ok(Some(PathEnd::Separation)),
                None => {
                    return Err(fail!(
                        Separation,
                        "the first model's columns separate the classes, so `relax` finds no refit: add an `l2` penalty, or start the grid at a stronger `l1`"
                    ));
                }
            },
        }
        let is_last = index + 1 == self.points.penalties.len();
        Ok(if self.is_stopped() {
            Some(PathEnd::Stopped)
        } else {
            (is_flat && !is_last).then_some(PathEnd::Flat)
        })
    }

    fn is_stopped(&self) -> bool {
        self.settings.is_stopped()
    }

    fn solve(&mut self, index: usize) -> Result<Report> {
        let (penalties, Fitting { problem, w, .. }) = (&self.points.penalties, &mut self.fitting);
        (problem.function.penalty.l1, problem.function.penalty.l2) = penalties[index];
        if self.settings.optimizer().supports(Capability::WarmStart) {
            problem.upcoming = penalties[index + 1..]
                .iter()
                .take(LOOK_AHEAD)
                .copied()
                .collect();
        }
        // Beside a guide, it is the distance from that which is continued.
        if self.guide.is_some() {
            *w -= &self.guided;
        }
        match penalties[..=index] {
            [.., (first, _), (second, _), (third, _)] if third > 0.0 && first > second => {
                extrapolate(
                    w,
                    &mut self.previous,
                    [first, second, third],
                    self.risk.layout().coefficients(),
                );
            }
            [.., (_, first), (_, second), (_, third)]
                if third > 0.0
                    && first > second
                    && self.settings.optimizer().supports(Capability::WarmStart) =>
            {
                extrapolate(w, &mut self.previous, [first, second, third], 0);
            }
            _ => self.previous.clone_from(w),
        }
        if let Some(guide) = self.guide {
            self.guided = in_own_terms(self.risk, guide(index));
            *w += &self.guided;
        }
        self.fitting.solve_point()
    }

    fn is_flat(&mut self, report: &Report, share: f64) -> bool {
        let loss = report.objective()
            - self
                .fitting
                .problem
                .function
                .penalty
                .value(self.fitting.w.as_slice());
        let null = self.points.null_loss;
        // A grid may begin with many penalties that change nothing.
        if !self.losses.is_empty() || null - loss > share * null {
            self.losses.push(loss);
        }
        let is_flat = |earlier: &f64| earlier - loss < share * null || loss < SATURATED * null;
        self.losses.len() >= FEWEST_MODELS && self.losses.iter().nth_back(1).is_some_and(is_flat)
    }

    /// What `visit` makes of the blend of the solution and its refit, if there is one.
    fn relaxed<R>(&mut self, gamma: f64, visit: Visit<'_, R>) -> Result<Option<R>> {
        self.refit = Refit::of(self.settings, self.risk, &self.fitting, self.refit.take())?;
        let Some(Refit { w, report, .. }) = &self.refit else {
            return Ok(None);
        };
        let blend = gamma * &self.fitting.w + (1.0 - gamma) * w;
        let solution = std::mem::replace(&mut self.fitting.w, blend);
        let is_own = gamma == 0.0 || report.termination() != Termination::Converged;
        let result = visit(
            &self.fitting,
            if is_own {
                report.clone()
            } else {
                Report::new(Termination::Given)
            },
        );
        self.fitting.w = solution;
        result.map(Some)
    }
}

/// A scorer's unknowns, for the risk's columns and centre.
fn in_own_terms(risk: &dyn Risk, all: Vec<f64>) -> DVector<f64> {
    let (layout, names) = (risk.layout(), &risk.info().names);
    let mut own: Vec<f64> = (0..layout.features)
        .flat_map(|j| &all[layout.span(names.given_column(j))])
        .copied()
        .collect();
    own.extend(&all[all.len() - layout.intercepts().len()..]);
    risk.info().shift_intercepts(&mut own, 1.0);
    own.into()
}
