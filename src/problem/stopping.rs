//! The one stopping rule of all optimizers: the relative gap `(F − F*)/F` must be measured, and within the tolerance.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use nalgebra::DVector;

use super::definition::{Point, Problem};
use super::optimizer::Optimizer;
use crate::base::{Error, Gap, Method, Progress, Report, Result, Termination, ensure, fail};
use crate::kernel::vector;
use crate::optimize::{ProximalNewton, newton, newton_cg};

pub(crate) type Observer = Arc<dyn Fn(&Progress) -> ControlFlow<()> + Send + Sync>;

/// The user's say in when to stop.
#[derive(Clone, Default)]
pub(crate) struct Stopping {
    pub tolerance: Option<f64>,
    pub max_iterations: Option<usize>,
    pub allow_unconverged: bool,
    pub observer: Option<Observer>,
}

impl Stopping {
    pub fn validate(&self) -> Result<()> {
        let tolerance = self.tolerance.unwrap_or(0.5);
        ensure!(
            tolerance > 0.0 && tolerance < 1.0,
            InvalidSetting,
            "`tolerance` is {tolerance}: give a relative gap between 0 and 1, such as 1e-6"
        );
        Ok(())
    }
}

impl fmt::Debug for Stopping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tolerance, max_iterations, allow_unconverged, observer } = self;
        let mut fields = f.debug_struct("Stopping");
        fields.field("tolerance", tolerance).field("max_iterations", max_iterations);
        fields.field("allow_unconverged", allow_unconverged).field("observed", &observer.is_some()).finish()
    }
}

/// A bound on `F − F*`, or an estimate of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Excess {
    pub value: f64,
    pub proved: bool,
}

/// A direction, and what working it out showed of the point that it starts from.
pub(crate) struct Step {
    pub direction: DVector<f64>,
    pub excess: Option<Excess>,
}

/// The state of one minimisation.
pub(crate) struct Monitor {
    history: Vec<Progress>,
    methods: Vec<Method>,
    /// The optimizer's own limit, which the user asked for.
    pub steps: Option<usize>,
    /// The steps so far, where one iteration has many.
    pub steps_taken: Option<usize>,
    pub evaluations: f64,
    pub earlier_passes: f64,
    /// The weak unknowns that have proved to be aliased, and the column that each is reported as.
    pub aliased: Vec<(usize, Option<usize>)>,
    /// Whether a direction too weak for the Cholesky factor has turned out to matter.
    pub weak_matters: bool,
    best: f64,
    since_best: usize,
    next_audit: usize,
    suspicions: u32,
    /// The point of the last entry in the history, if the optimizer was told to stop there.
    ended_at: Option<(DVector<f64>, Termination)>,
}

impl Monitor {
    pub fn new(earlier_passes: f64) -> Self {
        Self {
            history: Vec::new(),
            methods: Vec::new(),
            steps: None,
            steps_taken: None,
            evaluations: 0.0,
            earlier_passes,
            aliased: Vec::new(),
            weak_matters: false,
            best: f64::INFINITY,
            since_best: 0,
            next_audit: 0,
            suspicions: 0,
            ended_at: None,
        }
    }

    pub fn ran(&mut self, method: Method) {
        if !self.methods.contains(&method) {
            self.methods.push(method);
        }
    }

    pub fn iterations(&self) -> usize {
        self.history.len()
    }

    pub fn take_report(&mut self, termination: Termination, passes: f64) -> Report {
        let mut report = Report::new(termination);
        report.last = Progress { passes, ..self.history.last().copied().unwrap_or(report.last) };
        report.history = std::mem::take(&mut self.history);
        report.aliased = self.aliased.iter().filter_map(|(_, column)| *column).collect();
        self.methods.iter().for_each(|method| report.list_method(method.name()));
        report.aliased.sort_unstable();
        report.aliased.dedup();
        report
    }
}

impl Problem<'_> {
    /// Records an iteration, and says whether to stop. Call it once for each step, with the results of
    /// [`evaluate`](Self::evaluate).
    ///
    /// When progress has become small, it measures the gap, which costs about one Newton step.
    ///
    /// # Errors
    /// If the objective has diverged, the data is bad, or no finite optimum exists.
    pub fn check(&mut self, w: &DVector<f64>, value: f64, gradient: &DVector<f64>) -> Result<Option<Termination>> {
        let here = || Point { w: w.clone(), value, gradient: gradient.clone() };
        let (first, last) = (self.monitor.history.first(), self.monitor.history.last());
        if !(value.is_finite() && vector::all_finite(gradient.as_slice())) {
            return Err(if first.is_some() { diverged(value) } else { self.blame(gradient.as_slice()) });
        }
        if first.is_some_and(|first| value > 1e12 * first.objective.abs().max(1.0)) {
            return Err(diverged(value));
        }
        let slow = last.is_some_and(|last| (last.objective - value).abs() <= self.target(value));
        let iterations = self.monitor.iterations();
        let mut excess = None;
        if slow && iterations >= self.monitor.next_audit {
            self.monitor.next_audit = iterations + 1 + iterations / 8;
            excess = self.audit(here())?;
        }
        self.record(w, value, excess)
    }

    /// The tolerance.
    pub(crate) fn goal(&self) -> f64 {
        self.stopping.tolerance.unwrap_or(if self.risk().is_some_and(|risk| risk.outline().single) {
            1e-6
        } else {
            1e-10
        })
    }

    /// What the gap is relative to. The floor gives a meaning to the tolerance where the minimum is 0.
    fn scale(&self, value: f64) -> f64 {
        let first = self.monitor.history.first().map_or(0.0, |first| first.objective.abs());
        let floor = match self.risk().map(|risk| risk.outline().family) {
            Some(crate::loss::Family::Logistic(_) | crate::loss::Family::Softmax) => 0.0,
            Some(_) => 1e-12,
            None => 1e-14 * first,
        };
        value.abs().max(floor).max(1e-280)
    }

    /// The `F − F*` that is small enough.
    pub(crate) fn target(&self, value: f64) -> f64 {
        self.goal() * self.scale(value)
    }

    /// Records an iteration of an optimizer that measures its own gap and never goes uphill.
    pub(crate) fn conclude(
        &mut self,
        w: &DVector<f64>,
        value: f64,
        excess: Option<Excess>,
    ) -> Result<Option<Termination>> {
        let monitor = &mut self.monitor;
        let improved = value < monitor.best - 1e-14 * value.abs();
        (monitor.best, monitor.since_best) = if improved { (value, 0) } else { (monitor.best, monitor.since_best + 1) };
        Ok(self.record(w, value, excess)?.or(self.is_stuck(60).then_some(Termination::Stalled)))
    }

    /// Whether the objective has not fallen for some iterations.
    pub(crate) fn is_stuck(&self, iterations: usize) -> bool {
        self.monitor.since_best >= iterations
    }

    fn record(&mut self, w: &DVector<f64>, value: f64, excess: Option<Excess>) -> Result<Option<Termination>> {
        let progress = Progress {
            iterations: self.monitor.steps_taken.unwrap_or(self.monitor.iterations()),
            passes: self.passes(),
            objective: value,
            gap: excess.map(|excess| Gap {
                value: (excess.value.max(0.0) / self.scale(value)).min(f64::MAX),
                proved: excess.proved,
            }),
        };
        self.monitor.history.push(progress);
        self.recorder.iter().try_for_each(|recorder| recorder(w.as_slice()))?;
        let stopped = self.stopping.observer.as_ref().is_some_and(|observer| observer(&progress).is_break());
        let limit =
            self.stopping.max_iterations.unwrap_or(if self.monitor.steps.is_some() { usize::MAX } else { 10_000 });
        let end = if excess.is_some_and(|excess| excess.value <= self.target(value)) {
            Termination::Converged
        } else if stopped {
            Termination::Stopped
        } else if self.monitor.steps.is_some_and(|steps| progress.iterations >= steps) {
            Termination::StepsSpent
        } else if self.monitor.iterations() > limit {
            Termination::IterationLimit
        } else {
            // On streamed rows the check costs a whole pass, so it waits until the loss has all but vanished.
            if let Some(risk) = self.may_separate().filter(|risk| risk.in_memory().is_some() || value < 1e-3) {
                let penalty = &self.penalty;
                risk.check_point(w.as_slice(), &|column| penalty.freedom(column))?;
                if self.monitor.iterations() == 1 && !self.affords_matrix(w.len()) {
                    risk.check_columns(&|column| penalty.freedom(column))?;
                }
            }
            return Ok(None);
        };
        self.monitor.ended_at = Some((w.clone(), end));
        Ok(Some(end))
    }

    /// The risk, if separation would be an error. It is none for someone who asked for a number of steps.
    fn may_separate(&self) -> Option<&dyn crate::risk::Risk> {
        self.risk().filter(|_| {
            self.monitor.steps.is_none() && !self.stopping.allow_unconverged && self.penalty.leaves_any_free()
        })
    }

    /// Notes that the curvature is fading. The search for separation is costly, so it runs ever more seldom.
    pub(crate) fn suspect(&mut self, w: &DVector<f64>) -> Result<()> {
        self.monitor.suspicions += 1;
        if self.monitor.suspicions.is_power_of_two() { self.check_separation(w) } else { Ok(()) }
    }

    pub(crate) fn check_separation(&self, w: &DVector<f64>) -> Result<()> {
        let penalty = &self.penalty;
        self.may_separate()
            .map_or(Ok(()), |risk| risk.check_separation(w.as_slice(), &|column| penalty.freedom(column)))
    }

    /// Whether an exact Hessian is cheap enough to be the judge of convergence.
    pub(crate) fn affords_matrix(&self, unknowns: usize) -> bool {
        self.risk().map_or(unknowns <= 200, |risk| risk.shape().affords_hessian())
    }

    /// Measures how far a point is from the optimum. `None` means: further than the tolerance.
    pub(crate) fn audit(&mut self, mut here: Point) -> Result<Option<Excess>> {
        if self.penalty.is_smooth() {
            let methods = self.monitor.methods.clone();
            let step = if self.affords_matrix(here.w.len()) {
                newton::step(self, &mut here)
            } else {
                newton_cg::step(self, &here, None)
            };
            self.monitor.methods = methods;
            return Ok(step?.excess);
        }
        let stopping = Stopping { tolerance: Some(self.goal() / 2.0), ..Stopping::default() };
        let mut inner = Problem::of(self.function, self.penalty.clone(), stopping);
        ProximalNewton::new().minimize(&mut inner, &mut here.w)?;
        let best = inner.monitor.take_report(Termination::Converged, 0.0).last;
        Ok(best.gap.map(|gap| Excess {
            value: here.value - best.objective + gap.value * best.objective.abs(),
            proved: gap.proved,
        }))
    }

    /// Makes sure that the report describes the point returned, and that a claim of convergence is true.
    pub(crate) fn confirm(&mut self, end: Termination, w: &mut DVector<f64>) -> Result<Termination> {
        let mut end = end;
        if self
            .monitor
            .ended_at
            .take()
            .is_none_or(|(at, verdict)| verdict != end || !vector::equal(at.as_slice(), w.as_slice()))
        {
            let here = self.point(w.clone())?;
            if !here.is_finite() {
                return Err(self
                    .risk()
                    .and_then(|risk| risk.in_memory()?.data.require_finite().err())
                    .unwrap_or(diverged(here.value)));
            }
            let (value, audited) = (here.value, matches!(end, Termination::Converged | Termination::Stalled));
            let excess = if audited { self.audit(here)? } else { None };
            self.monitor.steps = self.monitor.steps.or((!audited).then_some(usize::MAX));
            end = match self.record(w, value, excess)? {
                Some(Termination::Converged) => Termination::Converged,
                _ if audited => Termination::Stalled,
                _ => end,
            };
        }
        if let (Termination::StepsSpent | Termination::IterationLimit, [first, .., last]) =
            (end, &self.monitor.history[..])
        {
            // Noise may lift a good start somewhat, but not to twice the loss of having no model.
            let reference =
                first.objective.max(self.risk().map_or(f64::MIN, |_| (self.penalty.outputs.max(2) as f64).ln()));
            if last.objective - reference > reference.abs() {
                return Err(diverged(last.objective));
            }
        }
        self.penalty.centre_classes(w.as_mut_slice());
        Ok(end)
    }

    pub(crate) fn explain_unconverged(&self, optimizer: &str, w: &DVector<f64>, report: &Report) -> Error {
        if let Err(error) = self.check_separation(w) {
            return error;
        }
        let (iterations, tolerance) = (report.iterations(), self.goal());
        let advice = match report.termination {
            Termination::IterationLimit => "Raise `max_iterations`, loosen `tolerance`, or use the default optimizer",
            _ if self.risk().is_none() => "No step makes progress: run `check_objective`, or loosen `tolerance`",
            _ => {
                "No step makes progress, as happens with extreme values or nearly equal columns: rescale or drop those, add an `l2` penalty, or loosen `tolerance`"
            }
        };
        let opt_in = if self.risk().is_some() { ". `allow_unconverged()` returns the model as it is" } else { "" };
        fail!(
            NotConverged,
            "`{optimizer}` did not reach a gap of {tolerance:e} in {iterations} iterations. {advice}{opt_in}"
        )
    }
}

pub(crate) fn diverged(value: f64) -> Error {
    fail!(
        Diverged,
        "the objective rose to {value:.3e} instead of falling: use a smaller rate, scale the columns, or use the default optimizer"
    )
}
