//! Fitting the penalties of a grid one after the other.

use std::sync::Arc;

use nalgebra::DVector;

use super::Points;
use super::relaxed::{Refit, chosen};
use super::resume::Resume;
use crate::kernel::vector;
use crate::learners::{Fitting, Settings, Solution};
use crate::models::Linear;
use crate::optimizers::Capability;
use crate::outcomes::{Report, Result, Termination, ensure, limits};
use crate::solver::{Risk, RowSpace, extrapolate};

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
    /// Tuning has searched the grid, and the held-out curve has passed its lowest point.
    Turned,
    /// The next model's columns separate the classes, so [`Grid::relax`](crate::Grid::relax) finds no refit. In tuning, the
    /// rows of one fold are enough.
    Separation,
    /// An observer stopped it.
    Stopped,
}

/// Fails if the models of a path would be too large, where each has so many `problems` like this `risk`.
pub(crate) fn check_size(risk: &dyn Risk, problems: usize, points: &Points) -> Result<()> {
    let per_problem = match &risk.info().names.kept {
        Some(kept) => kept.width.saturating_mul(risk.layout().outputs),
        None => risk.layout().unknowns(),
    };
    let each = per_problem.saturating_mul(problems);
    let count = points.penalties.len();
    ensure!(
        count.saturating_mul(each) <= limits::SCORES,
        TooLarge,
        "{count} models of {each} coefficients are past the limit of {} in all: use fewer points",
        limits::SCORES
    );
    Ok(())
}

/// What a walk has made of each solution, and why it has ended. There is at least one result.
pub(crate) struct Walked<R> {
    pub results: Vec<R>,
    pub end: PathEnd,
    /// If the points ask for it.
    pub resume: Option<Resume>,
}

/// One problem's way along a grid.
#[derive(Clone, Copy)]
pub(crate) struct Walk<'a> {
    /// Its number in its family.
    pub problem: usize,
    pub settings: &'a Settings,
    pub risk: &'a dyn Risk,
    pub points: &'a Points,
    /// At each penalty, the solutions of a like family.
    pub guide: Option<&'a [Vec<Solution>]>,
    pub start: Option<&'a Resume>,
}

type Visit<'a, R> = &'a (dyn Fn(&Fitting<'_>, Report) -> Result<R> + Sync);

impl<'a> Walk<'a> {
    pub fn new(
        problem: usize,
        settings: &'a Settings,
        risk: &'a dyn Risk,
        points: &'a Points,
    ) -> Self {
        Self {
            problem,
            settings,
            risk,
            points,
            guide: None,
            start: points.start(problem),
        }
    }

    pub fn solutions(self) -> Result<Walked<Solution>> {
        self.map(&|fitting, report| fitting.solution(report))
    }

    /// Solves for each penalty in turn, and keeps what `visit` makes of each solution.
    pub fn map<R: Send>(self, visit: Visit<'_, R>) -> Result<Walked<R>> {
        let penalties = &self.points.penalties;
        let known = self.start.and_then(|start| start.penalty.as_ref());
        Fitting::with_penalty(self.settings, self.risk, known, |fitting| {
            let mut walker = Walker::new(self, fitting);
            let mut results = Vec::new();
            for (index, &(l1, l2)) in penalties.iter().enumerate() {
                match walker.advance(index, visit, &mut results) {
                    Ok(None) => {}
                    Ok(Some(end)) => {
                        return Ok(Walked {
                            results,
                            end,
                            resume: None,
                        });
                    }
                    Err(error) if penalties.len() == 1 => return Err(error),
                    Err(error) => {
                        return Err(
                            error.within(format_args!("at l1 = {l1:.3e} and l2 = {l2:.3e}"))
                        );
                    }
                }
            }
            Ok(Walked {
                results,
                end: PathEnd::Complete,
                resume: self.points.is_resumed.then(|| walker.into_resume()),
            })
        })
    }
}

struct Walker<'a, 'f> {
    walk: Walk<'a>,
    fitting: Fitting<'f>,
    /// The guide's last point.
    guided: DVector<f64>,
    /// The coefficients that these rows say nothing of, once a guide has needed them.
    uninformed: Option<Arc<[usize]>>,
    /// That of the last solution.
    objective: f64,
    /// The solution before the last, less the guide's.
    previous: DVector<f64>,
    refit: Option<Refit>,
    /// Of the solutions that are not null, if the path is to end where they are flat.
    losses: Vec<f64>,
}

impl<'a, 'f> Walker<'a, 'f> {
    fn new(walk: Walk<'a>, mut fitting: Fitting<'f>) -> Self {
        if let Some(start) = walk.start {
            fitting.w.copy_from(&start.w);
            if let (Some(basis), Some(shard)) = (
                &start.row_basis,
                fitting
                    .problem
                    .function
                    .risk()
                    .and_then(<dyn Risk>::in_memory),
            ) {
                fitting.problem.row_space = RowSpace::with_basis(shard, basis.clone());
            }
        }
        let guided = match (walk.guide, walk.start) {
            (Some(_), Some(_)) => DVector::zeros(fitting.w.len()),
            (Some(_), None) => fitting.w.clone(),
            (None, _) => DVector::zeros(0),
        };
        Self {
            walk,
            fitting,
            guided,
            uninformed: walk.start.and_then(|start| start.uninformed.clone()),
            objective: 0.0,
            previous: DVector::zeros(0),
            refit: None,
            losses: Vec::new(),
        }
    }

    fn into_resume(self) -> Resume {
        let Fitting { problem, mut w, .. } = self.fitting;
        let penalty = problem.function.penalty;
        let loss = self.objective - penalty.value(w.as_slice());
        if self.walk.guide.is_some() {
            w -= self.guided;
        }
        Resume {
            w,
            loss,
            penalty: Some(penalty),
            uninformed: self.uninformed,
            row_basis: problem.row_space.map(|space| space.basis),
        }
    }

    /// Adds one penalty's result, unless the path ends before it. Says why, if the path ends short of the grid.
    fn advance<R>(
        &mut self,
        index: usize,
        visit: Visit<'_, R>,
        results: &mut Vec<R>,
    ) -> Result<Option<PathEnd>> {
        let Walk {
            settings, points, ..
        } = self.walk;
        let options = points.options;
        let report = self.solve(index)?;
        self.objective = report.objective();
        if options.max_non_zero.is_some() && options.has_too_many(index, self.non_zeros())? {
            return Ok(Some(PathEnd::MaxNonZero));
        }
        let is_flat = options
            .until_flat
            .is_some_and(|share| self.is_flat(&report, share));

        let result = match options.relaxed_share() {
            Some(gamma) if !settings.is_stopped() => self.relaxed(gamma, visit)?,
            _ => Some(visit(&self.fitting, report)?),
        };
        let Some(result) = result else {
            ensure!(
                index > 0,
                Separation,
                "the first model's columns separate the classes, so `relax` finds no refit: add an `l2` penalty, or start the grid at a stronger `l1`"
            );
            return Ok(Some(PathEnd::Separation));
        };
        results.push(result);

        if settings.is_stopped() {
            return Ok(Some(PathEnd::Stopped));
        }
        let is_last = index + 1 == points.penalties.len();
        Ok((is_flat && !is_last).then_some(PathEnd::Flat))
    }

    /// The coefficients that the current point's model will use.
    fn non_zeros(&self) -> usize {
        let info = self.walk.risk.info();
        let outputs = info.layout().outputs;
        let w = self.fitting.w.as_slice();
        match self.walk.points.options.relaxed_share() {
            Some(_) => chosen(info, w).len() * outputs,
            None => vector::non_zeros(&w[..info.columns() * outputs]).len(),
        }
    }

    fn solve(&mut self, index: usize) -> Result<Report> {
        let Walk {
            settings,
            risk,
            points,
            ..
        } = self.walk;
        let problem = &mut self.fitting.problem;
        (problem.function.penalty.l1, problem.function.penalty.l2) = points.penalties[index];
        if settings.optimizer().supports(Capability::WarmStart) {
            let upcoming = points.penalties[index + 1..].iter().take(LOOK_AHEAD);
            problem.upcoming = upcoming.copied().collect();
        }
        if let Some(guide) = self.walk.guide {
            // Beside a guide, it is the distance from that which is continued.
            self.fitting.w -= &self.guided;
            self.extrapolate(index);
            self.follow(&guide[index][self.walk.problem])?;
            self.fitting.w += &self.guided;
        } else if risk.joint().is_none() {
            // Thresholds that were continued could cross.
            self.extrapolate(index);
        }
        self.fitting.solve_point()
    }

    /// Takes a guide's solution, but for the columns that only its other rows have. A slight penalty would leave those coefficients
    /// where they start, and so let a fold learn from the rows that it tests.
    fn follow(&mut self, guide: &Solution) -> Result<()> {
        let risk = self.walk.risk;
        self.guided = in_own_terms(risk, &guide.linear);
        if self.uninformed.is_none() {
            let (_, gradient) = risk.evaluate(self.guided.as_slice())?;
            let coefficients = 0..risk.layout().coefficients();
            self.uninformed = Some(coefficients.filter(|&j| gradient[j] == 0.0).collect());
        }

        for &j in self.uninformed.as_deref().unwrap_or_default() {
            self.guided[j] = 0.0;
        }
        Ok(())
    }

    /// Continues the last two solutions to the penalty at an `index`.
    fn extrapolate(&mut self, index: usize) {
        let Walk {
            settings,
            risk,
            points,
            ..
        } = self.walk;
        let w = &mut self.fitting.w;
        let takes_starts = settings.optimizer().supports(Capability::WarmStart);
        match points.penalties[..=index] {
            [.., (first, _), (second, _), (third, _)] if third > 0.0 && first > second => {
                let kinked = risk.layout().coefficients();
                extrapolate(w, &mut self.previous, [first, second, third], kinked);
            }
            [.., (_, first), (_, second), (_, third)]
                if third > 0.0 && first > second && takes_starts =>
            {
                extrapolate(w, &mut self.previous, [first, second, third], 0);
            }
            _ => self.previous.clone_from(w),
        }
    }

    fn is_flat(&mut self, report: &Report, share: f64) -> bool {
        let penalty = &self.fitting.problem.function.penalty;
        let loss = report.objective() - penalty.value(self.fitting.w.as_slice());
        let null = self.walk.points.null_loss;
        // A grid may begin with many penalties that change nothing.
        if !self.losses.is_empty() || null - loss > share * null {
            self.losses.push(loss);
        }
        if self.losses.len() < FEWEST_MODELS {
            return false;
        }
        let earlier = self.losses[self.losses.len() - 2];
        earlier - loss < share * null || loss < SATURATED * null
    }

    /// What `visit` makes of the blend of the solution and its refit, if there is one.
    fn relaxed<R>(&mut self, gamma: f64, visit: Visit<'_, R>) -> Result<Option<R>> {
        let Walk { settings, risk, .. } = self.walk;
        self.refit = Refit::of(settings, risk, &self.fitting, self.refit.take())?;
        let Some(Refit { w, report, .. }) = &self.refit else {
            return Ok(None);
        };
        let report = if gamma == 0.0 || report.termination() != Termination::Converged {
            report.clone()
        } else {
            Report::new(Termination::Given)
        };
        let blend = gamma * &self.fitting.w + (1.0 - gamma) * w;
        let solution = std::mem::replace(&mut self.fitting.w, blend);
        let result = visit(&self.fitting, report);
        self.fitting.w = solution;
        result.map(Some)
    }
}

/// A scorer's unknowns, for the risk's columns and centre.
fn in_own_terms(risk: &dyn Risk, linear: &Linear<f64>) -> DVector<f64> {
    let info = risk.info();
    let layout = info.layout();
    let mut own = Vec::with_capacity(layout.unknowns());
    for column in 0..layout.features {
        own.extend(linear.coefficients.column(info.names.given_column(column)));
    }
    own.extend(linear.intercepts.iter().take(layout.intercepts().len()));
    info.shift_intercepts(&mut own, 1.0);
    own.into()
}
