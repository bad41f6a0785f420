//! What a method is asked to reach, and what it reports of a point.

use nalgebra::DVector;

use crate::solver::risk::Risk;
use crate::solver::step::Composite;

/// Whoever may want a long step to end early.
pub(crate) trait Watcher {
    fn interrupts(&self, function: &Composite<'_>, value: f64) -> bool;
}

/// When to stop.
#[derive(Clone, Copy)]
pub(crate) struct Goal<'a> {
    /// Relative to the objective.
    pub tolerance: f64,
    /// The least that the objective counts for. It gives the tolerance a meaning where the minimum is 0.
    pub floor: f64,
    /// Whether a method may stop on its own estimate, where a proof would take more passes.
    pub takes_estimates: bool,
    pub watcher: &'a dyn Watcher,
    /// The whole problem, of which a step may see only a sample or some columns.
    pub whole: &'a Composite<'a>,
}

impl Goal<'_> {
    /// A step of many passes asks this after each, and then returns what it has. `value` is the objective.
    pub fn is_interrupted(self, value: f64) -> bool {
        self.watcher.interrupts(self.whole, value)
    }

    pub fn scale(self, value: f64) -> f64 {
        value.abs().max(self.floor)
    }

    /// The `F − F*` that is small enough.
    pub fn target(self, value: f64) -> f64 {
        self.tolerance * self.scale(value)
    }

    pub fn is_met(self, excess: Excess, value: f64) -> bool {
        excess.evidence != Evidence::PartialStep && excess.value <= self.target(value)
    }

    /// Whether a Newton step gains so little that it is worth a pass to see what it proves, or whether it runs away.
    pub fn is_near(self, decrement: f64, value: f64) -> bool {
        /// Separation shows by this relative gain. Waiting for a finer tolerance would only waste steps.
        const NEAR: f64 = 1e-6;
        decrement <= self.target(value).max(NEAR * value.abs())
    }
}

/// A bound on `F − F*`, or an estimate of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Excess {
    pub value: f64,
    pub evidence: Evidence,
}

/// What an [`Excess`] rests on, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    /// A Newton step that could not be solved exactly, and so may have missed a direction.
    PartialStep,
    /// A solved Newton step, of a function that is not known to be convex.
    SolvedStep,
    /// A dual point.
    Proof,
}

impl Evidence {
    /// The most that can be had for a risk, or for a user's own objective.
    pub fn best_for(risk: Option<&dyn Risk>) -> Self {
        if risk.is_some_and(|risk| risk.info().convex) {
            Self::Proof
        } else {
            Self::SolvedStep
        }
    }
}

/// What working out a step showed of the point that it starts from.
#[derive(Default)]
pub(crate) struct Findings {
    /// `None` if the point is too far away to be worth measuring, or cannot be measured.
    pub excess: Option<Excess>,
    pub vanishing: VanishingCurvature,
    /// The columns that were found to be combinations of others.
    pub aliased: Vec<usize>,
    /// Whether stiff columns were solved as a block.
    pub stiff_block: bool,
}

/// Whether rows are losing their curvature, which is the sign of separation.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum VanishingCurvature {
    #[default]
    No,
    /// The step gains little, and yet takes some row far out.
    Suspected,
    /// A direction that moves the scores has none left.
    Found,
}

impl Findings {
    pub fn of(excess: Option<Excess>) -> Self {
        Self {
            excess,
            ..Self::default()
        }
    }

    pub fn is_partial(&self) -> bool {
        self.excess
            .is_some_and(|excess| excess.evidence == Evidence::PartialStep)
    }

    /// For a step that gains little. `None` means that it is not dual feasible, and so shows nothing of the gap.
    pub fn of_small_step(excess: Option<Excess>) -> Self {
        Self {
            vanishing: if excess.is_some() {
                VanishingCurvature::No
            } else {
                VanishingCurvature::Suspected
            },
            ..Self::of(excess)
        }
    }
}

pub(crate) struct Step {
    pub direction: DVector<f64>,
    pub findings: Findings,
    /// A move to take first, which lowers the ridge and changes no score. A line search cannot judge it, since along it the
    /// rounding in the loss's slope may outweigh the ridge's.
    pub shift: Option<DVector<f64>>,
}

impl Step {
    pub fn new(direction: DVector<f64>, findings: Findings) -> Self {
        Self {
            direction,
            findings,
            shift: None,
        }
    }
}
