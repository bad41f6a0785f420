//! A fit ends when the relative gap `(F − F*)/F` has been measured, and is within the tolerance.

use std::cell::Cell;
use std::sync::Arc;

use nalgebra::DVector;

use super::separation_watch::SeparationWatch;
use super::stopping::{Observer, Stopping};
use crate::outcomes::{Gap, Method, Progress, Report, Result, StopFlag, Termination};
use crate::solver::certify::{Evidence, Excess, Findings, Goal, Watcher};
use crate::solver::risk::Risk;
use crate::solver::step::{Composite, LAST_DIGITS};

/// Sees the point of each iteration.
pub(crate) type Recorder<'a> = Box<dyn Fn(&[f64]) -> Result<()> + 'a>;

const DEFAULT_ITERATIONS: usize = 10_000;

/// The default tolerance, and that for data in `f32`, whose values have only seven digits.
const TOLERANCE: f64 = 1e-10;
const F32_TOLERANCE: f64 = 1e-6;

/// The iterations without a fall after which a method has stalled. A row with a huge value can take dozens to settle.
const STALLED: usize = 60;

/// After this many, it may have run so far along a direction of separation that its scores overflow.
const SUSPICIOUS: usize = 5;

/// The small gaps without a proof after which a fit gives up on one. Each further step makes a proof easier.
const UNPROVED: usize = 3;

/// Within a long iteration, the observer is called after each so many passes.
const PASSES_TO_A_CALL: f64 = 8.0;

/// How a point's gap compares with the tolerance.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// Above it, or not measured.
    Far,
    /// Within it, by a step that may have missed a direction.
    Doubtful,
    Met,
}

impl Standing {
    fn of(excess: Option<Excess>, goal: Goal<'_>, value: f64) -> Self {
        match excess {
            Some(excess) if goal.is_met(excess, value) => Self::Met,
            Some(excess) if excess.value <= goal.target(value) => Self::Doubtful,
            _ => Self::Far,
        }
    }
}

/// The state of one minimisation. Methods hand it their findings, and it says when to stop.
#[derive(Default)]
pub(crate) struct Monitor<'a> {
    pub stopping: Stopping,
    pub recorder: Option<Recorder<'a>>,
    /// The count of steps at which the running optimizer was asked to stop. With one, separation is no error.
    pub step_limit: Option<usize>,
    /// The steps that the next iteration stands for.
    pub pending_steps: usize,
    /// The iteration before which no optimizer's point is worth measuring again.
    pub next_audit: usize,
    /// The point of the last entry in the history, if the optimizer was told to stop there.
    pub ended_at: Option<(DVector<f64>, Termination)>,
    history: Vec<Progress>,
    steps: usize,
    methods: Vec<Method>,
    aliased: Vec<usize>,
    /// Those that the rows had taken before this fit.
    earlier_passes: f64,
    /// The lowest objective so far, and the iterations since.
    best: Option<f64>,
    since_best: usize,
    pub(super) separation: SeparationWatch,
    /// The gaps within the tolerance, proved or not.
    small_gaps: usize,
    pub(super) stop: StopFlag,
    /// The passes when the observer was last called.
    observed_at: Cell<f64>,
}

impl Monitor<'_> {
    pub fn new(stopping: Stopping) -> Self {
        Self {
            stop: stopping.job.clone().unwrap_or_default(),
            stopping,
            ..Self::default()
        }
    }

    /// Begins another fit of the same rows.
    pub fn restart(&mut self, function: &Composite<'_>) {
        *self = Self {
            recorder: self.recorder.take(),
            earlier_passes: function.passes(),
            separation: self.separation.for_next_fit(&function.penalty),
            ..Self::new(self.stopping.clone())
        };
    }

    /// Those of this fit.
    fn passes(&self, function: &Composite<'_>) -> f64 {
        function.passes() - self.earlier_passes
    }

    /// For a stand-in with the same objective, whose iterations count as this fit's own but prove nothing of it.
    pub fn nested<'n>(
        &self,
        function: &Composite<'_>,
        tolerance: f64,
        iterations: usize,
    ) -> Monitor<'n> {
        let passes = self.passes(function);
        let unproved = |observer: Observer| -> Observer {
            Arc::new(move |at| {
                observer(&Progress {
                    passes,
                    gap: None,
                    ..*at
                })
            })
        };
        let left = self
            .stopping
            .max_iterations
            .map(|most| most.saturating_sub(self.iterations()));
        let stopping = Stopping {
            tolerance: Some(tolerance),
            max_iterations: Some(left.map_or(iterations, |left| left.min(iterations))),
            allow_unconverged: self.stopping.allow_unconverged,
            observer: self.stopping.observer.clone().map(unproved),
            job: Some(self.stop.clone()),
            takes_estimates: self.stopping.takes_estimates,
        };
        Monitor {
            step_limit: self.step_limit,
            steps: self.steps,
            pending_steps: self.pending_steps,
            ..Monitor::new(stopping)
        }
    }

    /// Takes over the history of a [`nested`](Self::nested) monitor. Its last point is left to be judged on the data itself.
    pub fn absorb(&mut self, function: &Composite<'_>, history: &[Progress]) {
        let passes = self.passes(function);
        if let [earlier @ .., _] = history
            && let Some(last) = earlier.last()
        {
            self.steps = last.iterations;
            self.pending_steps = 1;
            self.history.extend(earlier.iter().map(|&at| Progress {
                passes,
                gap: None,
                ..at
            }));
        }
    }

    /// Starts one optimizer's turn, of at most some steps. Returns the limit that held before.
    pub fn begin_turn(&mut self, steps: Option<usize>) -> Option<usize> {
        self.pending_steps = 0;
        self.best = None;
        self.small_gaps = 0;
        self.next_audit = 0;
        let limit = steps.map(|steps| steps.saturating_add(self.steps));
        std::mem::replace(&mut self.step_limit, limit)
    }

    pub fn ran(&mut self, method: Method) {
        if !self.methods.contains(&method) {
            self.methods.push(method);
        }
    }

    /// For a method that found no more to do.
    pub fn ran_if_first(&mut self, method: Method) {
        if self.methods.is_empty() {
            self.methods.push(method);
        }
    }

    pub fn history(&self) -> &[Progress] {
        &self.history
    }

    /// Whether the user has set a number of steps or iterations, so that each should be a full one.
    pub fn counts_steps(&self) -> bool {
        self.step_limit.is_some() || self.stopping.max_iterations.is_some()
    }

    pub fn iterations(&self) -> usize {
        self.history.len()
    }

    pub fn goal<'g>(&'g self, function: &'g Composite<'g>) -> Goal<'g> {
        /// A loss that can reach 0, such as a hinge, has done so at this value.
        const NO_LOSS: f64 = 1e-12;
        /// Below this, a tolerance's share of the objective would underflow.
        const LEAST_FLOOR: f64 = 1e-280;
        let info = function.risk().map(Risk::info);
        let is_single = info.is_some_and(|info| info.single);
        let default = if is_single { F32_TOLERANCE } else { TOLERANCE };
        let floor = match (info, self.history.first()) {
            // A likelihood's loss is never 0.
            (Some(info), _) if info.properties.link.is_some() => 0.0,
            (Some(_), _) => NO_LOSS,
            (None, Some(first)) => LAST_DIGITS * first.objective.abs(),
            (None, None) => 0.0,
        };
        Goal {
            tolerance: self.stopping.tolerance.unwrap_or(default),
            floor: floor.max(LEAST_FLOOR),
            takes_estimates: self.stopping.takes_estimates,
            watcher: self,
            whole: function,
        }
    }

    /// Records an iteration of a method that never goes uphill, and says whether to stop.
    pub fn conclude(
        &mut self,
        function: &Composite<'_>,
        w: &DVector<f64>,
        value: f64,
        findings: Findings,
    ) -> Result<Option<Termination>> {
        if self
            .best
            .is_none_or(|best| value < best - LAST_DIGITS * value.abs())
        {
            self.best = Some(value);
            self.since_best = 0;
        } else {
            self.since_best += 1;
        }
        if let Some(end) = self.record(function, w, value, findings)? {
            return Ok(Some(end));
        }
        if self.since_best == SUSPICIOUS {
            self.explain_stall(function, w)?;
        }
        Ok(self.is_stuck(STALLED).then_some(Termination::Stalled))
    }

    /// Forgets the values so far, which were of rounded data, and may lie below any true one. If the fit has ended at
    /// `w`, its last value becomes the true one.
    pub fn correct(&mut self, w: &DVector<f64>, value: f64) {
        self.best = None;
        self.since_best = 0;
        if let Some((at, _)) = &self.ended_at
            && at == w
            && let Some(last) = self.history.last_mut()
        {
            last.objective = value;
        }
    }

    /// Whether the objective has not fallen for some iterations.
    pub fn is_stuck(&self, iterations: usize) -> bool {
        self.since_best >= iterations
    }

    /// Records an iteration of any method, and says whether to stop.
    pub fn record(
        &mut self,
        function: &Composite<'_>,
        w: &DVector<f64>,
        value: f64,
        findings: Findings,
    ) -> Result<Option<Termination>> {
        if findings.stiff_block {
            self.ran(Method::StiffBlock);
        }
        self.aliased.extend(findings.aliased);
        self.steps = self.steps.saturating_add(self.pending_steps);
        self.pending_steps = 1;
        if self.separation.note(findings.vanishing) {
            self.check_separation(function, w)?;
        }

        let goal = self.goal(function);
        let standing = Standing::of(findings.excess, goal, value);
        let gap = findings.excess.map(|excess| Gap {
            value: (excess.value.max(0.0) / goal.scale(value)).min(f64::MAX),
            proved: excess.evidence == Evidence::Proof,
        });
        let progress = Progress {
            iterations: self.steps,
            passes: self.passes(function),
            objective: value,
            gap,
        };
        self.history.push(progress);
        if let Some(recorder) = &self.recorder {
            recorder(w.as_slice())?;
        }
        self.observed_at.set(progress.passes);
        let is_stopped = self.stopping.observe(&progress, &self.stop);
        if standing != Standing::Far {
            self.small_gaps += 1;
        }

        let Some(end) = self.verdict(standing, is_stopped) else {
            self.check_plain_separation(function, w, value)?;
            self.decide_if_past_proof(function, progress.passes)?;
            return Ok(None);
        };
        self.ended_at = Some((w.clone(), end));
        Ok(Some(end))
    }

    /// The stopping rule, for the iteration that has just been recorded.
    fn verdict(&self, standing: Standing, is_stopped: bool) -> Option<Termination> {
        let iteration_limit = match (self.stopping.max_iterations, self.step_limit) {
            (Some(limit), _) => limit,
            (None, Some(_)) => usize::MAX,
            (None, None) => DEFAULT_ITERATIONS,
        };
        if standing == Standing::Met {
            Some(Termination::Converged)
        } else if standing == Standing::Doubtful && self.small_gaps >= UNPROVED {
            Some(Termination::Unproved)
        } else if is_stopped {
            Some(Termination::Stopped)
        } else if self.step_limit.is_some_and(|limit| self.steps >= limit) {
            Some(Termination::StepsSpent)
        } else if self.iterations() > iteration_limit {
            Some(Termination::IterationLimit)
        } else {
            None
        }
    }

    pub(super) fn last_value(&self) -> f64 {
        self.history.last().map_or(0.0, |last| last.objective)
    }

    pub fn take_report(&mut self, function: &Composite<'_>, termination: Termination) -> Report {
        let mut report = Report::new(termination);
        report.last = self.history.last().copied().unwrap_or(report.last);
        report.last.passes = self.passes(function);
        report.history = std::mem::take(&mut self.history);
        for method in &self.methods {
            report.list_method(method.name());
        }
        report.aliased = std::mem::take(&mut self.aliased);
        report.aliased.sort_unstable();
        report.aliased.dedup();
        report
    }
}

impl Watcher for Monitor<'_> {
    fn interrupts(&self, function: &Composite<'_>, value: f64) -> bool {
        let passes = self.passes(function);
        if passes < self.observed_at.get() + PASSES_TO_A_CALL {
            return self.stop.is_raised();
        }
        self.observed_at.set(passes);

        let progress = Progress {
            iterations: self.steps,
            passes,
            objective: value,
            gap: None,
        };
        self.stopping.observe(&progress, &self.stop)
    }
}
