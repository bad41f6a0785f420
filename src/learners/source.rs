//! A learner poses problems on a source of rows, and makes its model of their solutions.
//!
//! Each verb is written once against [`Posed`]: `fit` here, and `path` and `tune` in `tuning`.

use std::sync::{Mutex, PoisonError};

use super::{Family, Fitting, Settings, Solution};
use crate::kernel::sort_by_key;
use crate::outcomes::{Method, Result, StopFlag, Termination};
use crate::solver::Risk;

/// Work on one problem, given its number.
pub(crate) type Job<'j, R> = &'j (dyn Fn(usize, &Settings, &dyn Risk) -> Result<R> + Sync);

/// Rows on which a family's problems can be solved: in memory, in shards, or across workers.
pub(crate) trait Source: Sync {
    fn family(&self) -> &Family<'_>;

    /// Runs a job on each problem, side by side if there are several. An error names its problem.
    fn each_problem(&self, settings: &Settings, job: Job<'_, ()>) -> Result<()>;

    /// A start for each problem, if they can be found together for less than each would pay alone.
    fn shared_starts(&self, _: &Settings) -> Option<Vec<Vec<f64>>> {
        None
    }

    /// The last step of a verb, in which workers compare what is `shown` of their outcomes.
    fn agreed<R>(&self, outcome: Result<R>, _shown: fn(&R) -> &[Solution]) -> Result<R>
    where
        Self: Sized,
    {
        outcome
    }
}

impl dyn Source + '_ {
    /// What a job makes of each problem, in order.
    pub fn map<R: Send>(&self, settings: &Settings, job: Job<'_, R>) -> Result<Vec<R>> {
        let results = Mutex::new(Vec::new());
        self.each_problem(settings, &|problem, settings, risk| {
            let result = job(problem, settings, risk)?;
            let mut results = results.lock().unwrap_or_else(PoisonError::into_inner);
            results.push((problem, result));
            Ok(())
        })?;
        let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
        sort_by_key(&mut results, |(problem, _)| *problem);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// Each problem's solution.
    pub fn solve(&self, settings: &Settings) -> Result<Vec<Solution>> {
        let starts = self.shared_starts(settings);
        let solutions = self.map(settings, &|problem, settings, risk| {
            let start = starts.as_ref().map(|starts| &starts[problem][..]);
            solve_from(start, settings, risk)
        })?;
        let is_stopped = |own: &Solution| own.linear.report.termination == Termination::Stopped;
        if solutions.len() > 1 && solutions.iter().any(is_stopped) {
            return Err(StopFlag::error());
        }
        Ok(solutions)
    }
}

pub(super) fn solve_from(
    shared_start: Option<&[f64]>,
    settings: &Settings,
    risk: &dyn Risk,
) -> Result<Solution> {
    Fitting::with(settings, risk, |mut fitting| {
        let start = shared_start.filter(|start| start.len() == fitting.w.len());
        if let Some(start) = start {
            fitting.w.copy_from_slice(start);
        }
        let mut report = fitting.solve()?;
        if start.is_some() {
            report.methods.insert(0, Method::SharedStart.name().into());
        }
        fitting.solution(report)
    })
}

type MakeModel<'a, M> = Box<dyn Fn(&Family<'_>, Vec<Solution>) -> Result<M> + 'a>;

/// A learner's problems on a source `S`, and the way from their solutions to its model `M`.
pub(crate) struct Posed<'a, S, M> {
    pub settings: Settings,
    pub source: S,
    make_model: MakeModel<'a, M>,
}

impl<'a, S: Source, M: 'a> Posed<'a, S, M> {
    pub fn new(
        settings: Settings,
        source: S,
        make_model: impl Fn(&Family<'_>, Vec<Solution>) -> Result<M> + 'a,
    ) -> Self {
        Self {
            settings,
            source,
            make_model: Box::new(make_model),
        }
    }

    pub fn model(&self, solutions: Vec<Solution>) -> Result<M> {
        (self.make_model)(self.source.family(), solutions)
    }

    /// The same problems, with each model in another form.
    #[cfg(feature = "frames")]
    pub fn map<N: 'a>(self, convert: impl Fn(M) -> N + 'a) -> Posed<'a, S, N> {
        let make_model = self.make_model;
        Posed::new(self.settings, self.source, move |family, solutions| {
            make_model(family, solutions).map(&convert)
        })
    }

    pub fn fit(&self) -> Result<M> {
        let solutions = <dyn Source>::solve(&self.source, &self.settings);
        self.model(self.source.agreed(solutions, |all| all)?)
    }
}
