//! A fit ends when the relative gap `(F − F*)/F` has been measured, and is within the tolerance.

use std::cell::Cell;
use std::sync::Arc;

use nalgebra::DVector;

use super::stopping::{Observer, Stopping};
use crate::outcomes::{
    Gap, Method, Progress, Report, Result, StopFlag, Termination, ensure, limits,
};
use crate::solver::certify::{
    Evidence, Excess, Existence, Fading, Findings, Goal, Separation, Watcher,
};
use crate::solver::penalty::Penalty;
use crate::solver::risk::Risk;
use crate::solver::step::{Composite, LAST_DIGITS};

/// Sees the point of each iteration.
pub(crate) type Recorder<'a> = Box<dyn Fn(&[f64]) -> Result<()> + 'a>;

const DEFAULT_ITERATIONS: usize = 10_000;

/// The iterations without a fall after which a method has stalled. A row with a huge value can take dozens to settle.
const STALLED: usize = 60;

/// After this many, it may have run so far along a direction of separation that its scores overflow.
const SUSPICIOUS: usize = 5;

/// The small gaps without a proof after which a fit gives up on one. Each further step makes a proof easier.
const UNPROVED: usize = 3;

/// A fit that can have no proof has to decide in the end whether its optimum exists. It does so once it has taken as many
/// passes as that will, since a separated fit may take far more. One round of a working set may, so that does so at once.
const PASSES_OF_A_DECISION: f64 = 100.0;

/// Within a long iteration, the observer is called after each so many passes.
const PASSES_TO_A_CALL: f64 = 8.0;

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
    earlier_passes: f64,
    best: Option<f64>,
    since_best: usize,
    fading_steps: u32,
    /// Whether some direction has lost all its curvature. A proof cannot see along it.
    has_faded: bool,
    /// It depends on no point, so it is worked out once. A finite optimum stays so along a path, while its `l1` and its `l2`
    /// each stay positive or zero.
    existence: Option<Existence>,
    is_penalised: [bool; 2],
    small_gaps: usize,
    stop: StopFlag,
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

    pub fn restart(&mut self, function: &Composite<'_>) {
        let (recorder, earlier_passes) = (self.recorder.take(), function.passes());
        let is_penalised = [function.penalty.l1 > 0.0, function.penalty.l2 > 0.0];
        let existence = self
            .existence
            .filter(|&known| known == Existence::Finite && is_penalised == self.is_penalised);
        *self = Self {
            recorder,
            earlier_passes,
            existence,
            is_penalised,
            ..Self::new(self.stopping.clone())
        };
    }

    /// For a stand-in with the same objective, whose iterations count as this fit's own but prove nothing of it.
    pub fn nested<'n>(
        &self,
        function: &Composite<'_>,
        tolerance: f64,
        iterations: usize,
    ) -> Monitor<'n> {
        let passes = function.passes() - self.earlier_passes;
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
        };
        let Self {
            step_limit,
            steps,
            pending_steps,
            ..
        } = *self;
        Monitor {
            step_limit,
            steps,
            pending_steps,
            ..Monitor::new(stopping)
        }
    }

    /// Takes over the history of a [`nested`](Self::nested) monitor. Its last point is left to be judged on the data itself.
    pub fn absorb(&mut self, function: &Composite<'_>, history: &[Progress]) {
        let passes = function.passes() - self.earlier_passes;
        if let [earlier @ .., _] = history
            && let Some(last) = earlier.last()
        {
            (self.steps, self.pending_steps) = (last.iterations, 1);
            self.history.extend(earlier.iter().map(|&at| Progress {
                passes,
                gap: None,
                ..at
            }));
        }
    }

    /// Starts one optimizer's turn, of at most some steps. Returns the limit that held before.
    pub fn begin_turn(&mut self, steps: Option<usize>) -> Option<usize> {
        (
            self.pending_steps,
            self.best,
            self.small_gaps,
            self.next_audit,
        ) = (0, None, 0, 0);
        std::mem::replace(
            &mut self.step_limit,
            steps.map(|steps| steps.saturating_add(self.steps)),
        )
    }

    pub fn ran(&mut self, method: Method) {
        if !self.methods.contains(&method) {
            self.methods.push(method);
        }
    }

    /// For a method that found no more to do.
    pub fn ran_if_first(&mut self, method: Method) {
        self.methods
            .extend(self.methods.is_empty().then_some(method));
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
        let info = function.risk().map(Risk::info);
        let default = if info.is_some_and(|info| info.single) {
            1e-6
        } else {
            1e-10
        };
        let floor: f64 = match info {
            // A likelihood's loss is never 0.
            Some(info) if info.properties.link.is_some() => 0.0,
            Some(_) => 1e-12,
            None => {
                LAST_DIGITS
                    * self
                        .history
                        .first()
                        .map_or(0.0, |first| first.objective.abs())
            }
        };
        Goal {
            tolerance: self.stopping.tolerance.unwrap_or(default),
            floor: floor.max(1e-280),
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
            (self.best, self.since_best) = (Some(value), 0);
        } else {
            self.since_best += 1;
        }
        let end = self.record(function, w, value, findings)?;
        if end.is_none() && self.since_best == SUSPICIOUS {
            self.explain_stall(function, w)?;
        }
        Ok(end.or(self.is_stuck(STALLED).then_some(Termination::Stalled)))
    }

    /// Forgets the values so far, which were of rounded data, and may lie below any true one. If the fit has ended at
    /// `w`, its last value becomes the true one.
    pub fn correct(&mut self, w: &DVector<f64>, value: f64) {
        (self.best, self.since_best) = (None, 0);
        if let Some(last) = self
            .history
            .last_mut()
            .filter(|_| self.ended_at.as_ref().is_some_and(|(at, _)| at == w))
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
        let Findings {
            excess,
            fading,
            aliased,
            stiff_block,
        } = findings;
        if stiff_block {
            self.ran(Method::StiffBlock);
        }
        self.aliased.extend(aliased);
        self.steps = self
            .steps
            .saturating_add(std::mem::replace(&mut self.pending_steps, 1));
        self.fading_steps += u32::from(fading == Fading::Suspected);
        self.has_faded |= fading == Fading::Found;
        // The search for separation is costly, so mere fading calls for it ever more seldom.
        if fading == Fading::Found
            || (fading == Fading::Suspected && self.fading_steps.is_power_of_two())
        {
            self.check_separation(function, w)?;
        }

        let goal = self.goal(function);
        let small = excess.is_some_and(|excess| excess.value <= goal.target(value));
        let met = excess.is_some_and(|excess| goal.is_met(excess, value));
        let gap = |excess: Excess| Gap {
            value: (excess.value.max(0.0) / goal.scale(value)).min(f64::MAX),
            proved: excess.evidence == Evidence::Proof,
        };
        let progress = Progress {
            iterations: self.steps,
            passes: function.passes() - self.earlier_passes,
            objective: value,
            gap: excess.map(gap),
        };
        self.history.push(progress);
        self.recorder
            .iter()
            .try_for_each(|recorder| recorder(w.as_slice()))?;
        self.observed_at.set(progress.passes);
        let stopped = self.stopping.observe(&progress, &self.stop);
        let limit = self
            .stopping
            .max_iterations
            .unwrap_or(if self.step_limit.is_some() {
                usize::MAX
            } else {
                DEFAULT_ITERATIONS
            });
        self.small_gaps += usize::from(small);
        let end = if met {
            Termination::Converged
        } else if small && self.small_gaps >= UNPROVED {
            Termination::Unproved
        } else if stopped {
            Termination::Stopped
        } else if self
            .step_limit
            .is_some_and(|steps| progress.iterations >= steps)
        {
            Termination::StepsSpent
        } else if self.iterations() > limit {
            Termination::IterationLimit
        } else {
            self.check_plain_separation(function, w, value)?;
            let is_slow = progress.passes > PASSES_OF_A_DECISION || !function.penalty.is_smooth();
            if is_slow && self.existence.is_none() && is_past_proof(&function.penalty) {
                self.decide_existence(function)?;
            }
            return Ok(None);
        };
        self.ended_at = Some((w.clone(), end));
        Ok(Some(end))
    }

    /// The risk, if separation would be an error. It is none for someone who asked for a number of steps.
    fn may_separate<'r>(&self, function: &Composite<'r>) -> Option<&'r dyn Risk> {
        let wants_optimum = self.step_limit.is_none() && !self.stopping.allow_unconverged;
        function
            .risk()
            .filter(|_| wants_optimum && function.penalty.leaves_any_free())
    }

    /// The tests that are cheap enough for every iteration.
    fn check_plain_separation(
        &self,
        function: &Composite<'_>,
        w: &DVector<f64>,
        value: f64,
    ) -> Result<()> {
        /// On streamed rows a test costs a whole pass, so it waits until the loss has all but vanished.
        const VANISHED: f64 = 1e-3;
        let Some(risk) = self
            .may_separate(function)
            .filter(|risk| risk.shape().in_memory || value < VANISHED)
        else {
            return Ok(());
        };
        let separation = Separation {
            risk,
            penalty: &function.penalty,
        };
        separation.check_point(w.as_slice())?;
        if self.iterations() == 1 && !function.affords_hessian() {
            separation.check_columns()
        } else {
            Ok(())
        }
    }

    pub fn check_separation(&mut self, function: &Composite<'_>, w: &DVector<f64>) -> Result<()> {
        let Some(risk) = self.may_separate(function) else {
            return Ok(());
        };
        if self.existence != Some(Existence::Finite)
            && !(Separation {
                risk,
                penalty: &function.penalty,
            })
            .search(w.as_slice())?
        {
            self.decide_existence(function)?;
        }
        Ok(())
    }

    /// Fails if separation is why no step makes progress.
    pub fn explain_stall(&mut self, function: &Composite<'_>, w: &DVector<f64>) -> Result<()> {
        self.check_separation(function, w)?;
        self.decide_existence(function).map(drop)
    }

    /// Fails if the classes are separated, and that is an error.
    fn decide_existence(&mut self, function: &Composite<'_>) -> Result<Existence> {
        let Some(risk) = self.may_separate(function) else {
            return Ok(Existence::Finite);
        };
        if let Some(known) = self.existence {
            return Ok(known);
        }
        let value = self.last_value();
        let existence = Separation {
            risk,
            penalty: &function.penalty,
        }
        .decide(&|| self.interrupts(function, value))?;
        Ok(*self.existence.insert(existence))
    }

    /// The ending of a fit that has met its tolerance, once separation is ruled out.
    pub fn rule_out_separation(
        &mut self,
        function: &Composite<'_>,
        w: &DVector<f64>,
        end: Termination,
    ) -> Result<Termination> {
        let is_proved = end == Termination::Converged;
        let is_in_doubt = if is_proved {
            self.is_proof_blind(function, w)?
        } else {
            end == Termination::Unproved
        };
        if !is_in_doubt || self.decide_existence(function)? == Existence::Finite {
            return Ok(end);
        }
        if self.stop.is_raised() {
            return Ok(Termination::Stopped);
        }
        self.check_separation(function, w)?;
        ensure!(
            is_proved,
            NotConverged,
            "the fit has no proof, and the classes are separated or too nearly so to tell: penalise the columns that have no penalty. `allow_unconverged()` returns the model as it is"
        );
        Ok(end)
    }

    /// A proof shows that the optimum is finite, unless some direction has so little curvature that its slope is rounding.
    fn is_proof_blind(&mut self, function: &Composite<'_>, w: &DVector<f64>) -> Result<bool> {
        let Some(risk) = self.may_separate(function) else {
            return Ok(false);
        };
        if let Some(known) = self.existence {
            return Ok(known != Existence::Finite);
        }
        if self.has_faded || function.penalty.is_smooth() {
            return Ok(self.has_faded);
        }
        let is_blind = Separation {
            risk,
            penalty: &function.penalty,
        }
        .may_have_faded(w, self.last_value())?;
        if !is_blind {
            self.existence = Some(Existence::Finite);
        }
        Ok(is_blind)
    }

    fn last_value(&self) -> f64 {
        self.history.last().map_or(0.0, |last| last.objective)
    }

    pub fn take_report(&mut self, function: &Composite<'_>, termination: Termination) -> Report {
        let mut report = Report::new(termination);
        report.last = self.history.last().copied().unwrap_or(report.last);
        report.last.passes = function.passes() - self.earlier_passes;
        report.history = std::mem::take(&mut self.history);
        self.methods
            .iter()
            .for_each(|method| report.list_method(method.name()));
        report.aliased = std::mem::take(&mut self.aliased);
        report.aliased.sort_unstable();
        report.aliased.dedup();
        report
    }
}

/// Whether more unknowns have no penalty than a Hessian can hold.
fn is_past_proof(penalty: &Penalty) -> bool {
    let layout = penalty.layout;
    let free = || {
        (0..layout.columns())
            .filter(|&column| penalty.freedom(column) != [false; 2])
            .count()
    };
    layout.unknowns() > limits::HESSIAN
        && penalty.leaves_any_free()
        && free() * layout.outputs > limits::HESSIAN
}

impl Watcher for Monitor<'_> {
    fn interrupts(&self, function: &Composite<'_>, value: f64) -> bool {
        let passes = function.passes() - self.earlier_passes;
        if passes < self.observed_at.get() + PASSES_TO_A_CALL {
            return self.stop.is_raised();
        }
        self.observed_at.set(passes);

        self.stopping.observe(
            &Progress {
                iterations: self.steps,
                passes,
                objective: value,
                gap: None,
            },
            &self.stop,
        )
    }
}
