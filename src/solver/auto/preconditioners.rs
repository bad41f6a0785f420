//! The preconditioners of one run of L-BFGS: how each is built, and when the next one repays its price.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::plan::{Form, Plan};
use crate::kernel::{Cholesky, Precision, vector};
use crate::outcomes::Result;
use crate::solver::risk::{Risk, Shard, is_cold};
use crate::solver::step::{
    BlockJacobi, Composite, HessianFactor, Kronecker, Point, Pooled, Preconditioner,
};

/// The passes that a fresh Hessian still needs, on top of its own price.
const PASSES_WHEN_FRESH: f64 = 2.5;

/// A Hessian is not judged before its steps have cost this share of its price.
const TRIAL_SHARE: f64 = 1.0 / 3.0;

/// The point has hardly moved if this share of the objective is left since the preconditioner was built.
const UNMOVED: f64 = 0.99;

/// A new draw takes a pass, so a sample whose Hessian costs less than this many is kept.
const PASSES_WORTH_A_DRAW: f64 = 1.5;

/// Single precision has seven digits, and small pivots are what is left after cancelling some.
const LEAST_PIVOT_IN_F32: f64 = 2e-5;

/// The price in passes of the rows' curvatures, and then of the diagonal or of the classes' blocks.
const PASSES_OF_A_REFRESH: f64 = 3.0;

/// Those serve for this many steps at first. The curvatures settle, so each later one serves twice the steps so far.
const FIRST_STEPS: usize = 3;

/// A new one saves about this share of the steps that remain.
const SAVED_SHARE: f64 = 0.5;

/// A preconditioner, and what building it has shown.
pub(super) struct Built {
    pub preconditioner: Box<dyn Preconditioner>,
    pub pivots: Pivots,
    /// The features that a proof has to solve exactly.
    pub stiff: Vec<usize>,
}

/// Of the matrices in a preconditioner.
#[derive(Clone, Copy)]
pub(super) struct Pivots {
    /// The least ratio of a pivot to its diagonal entry.
    least: f64,
    /// Whether none is weak.
    pub full_rank: bool,
}

impl Pivots {
    fn of(factors: &[Cholesky]) -> Self {
        Self {
            least: factors
                .iter()
                .map(Cholesky::least_pivot)
                .fold(1.0, f64::min),
            full_rank: factors.iter().all(|factor| factor.weak().is_empty()),
        }
    }

    pub fn bear_f32(self) -> bool {
        self.least > LEAST_PIVOT_IN_F32
    }
}

pub(super) struct Preconditioners<'a> {
    pub function: &'a Composite<'a>,
    pub risk: &'a dyn Risk,
    pub plan: Plan,
    pub sample: Option<Box<dyn Risk + 'a>>,
    pooled: Option<Arc<Pooled>>,
    /// The rows that keep the Hessian for a later fit, if any.
    keeper: Option<&'a Shard<'a>>,
    /// Whether the next one needs a new sample.
    redraw: bool,
    /// The objective when the last one was built.
    built_at_value: f64,
    /// The steps that had been taken by then.
    built_at_step: usize,
}

impl<'a> Preconditioners<'a> {
    pub fn new(
        function: &'a Composite<'a>,
        risk: &'a dyn Risk,
        plan: Plan,
        sample: Option<Box<dyn Risk + 'a>>,
    ) -> Self {
        Self {
            function,
            risk,
            plan,
            redraw: sample.is_none(),
            sample,
            pooled: None,
            keeper: None,
            built_at_value: 0.0,
            built_at_step: 0,
        }
    }

    /// One for the point that some `steps` have led to. `None` if it overflows.
    ///
    /// A fit that `is_trial` is one of many nearby. It leaves its Hessian for the next, and takes over that of the last.
    pub fn build(&mut self, here: &Point, steps: usize, is_trial: bool) -> Result<Option<Built>> {
        let is_first = self.built_at_value == 0.0;
        self.built_at_value = here.value;
        self.built_at_step = steps;
        self.keeper = self
            .risk
            .in_memory()
            .filter(|_| is_trial && self.plan.form == Form::Hessian);
        if is_first
            && let Some(kept) = self
                .keeper
                .and_then(|shard| shard.lagged_hessian(self.loss(here)))
        {
            return Ok(Some(self.factored(kept)));
        }
        self.draw(here)?;
        let built = self.build_as_planned(here)?;
        let in_f32 = self.plan.precision == Precision::Fast && !self.risk.shape().sparse;
        if in_f32 && !built.as_ref().is_some_and(|built| built.pivots.bear_f32()) {
            self.plan.precision = Precision::Full;
            self.pooled = None;
            return self.build_as_planned(here);
        }
        Ok(built)
    }

    /// Draws the sample, if a new one is wanted.
    pub fn draw(&mut self, here: &Point) -> Result<()> {
        if !std::mem::take(&mut self.redraw) {
            return Ok(());
        }
        // At a cold start all rows are equally curved, and it takes no pass to know that.
        let w = Some(here.w.as_slice()).filter(|w| !is_cold(w));
        self.sample = if self.plan.share < 1.0 {
            Some(self.risk.sample(self.plan.share, w)?)
        } else {
            None
        };
        Ok(())
    }

    /// Goes over to other rows of the same problem.
    pub fn move_to(&mut self, function: &'a Composite<'a>, risk: &'a dyn Risk) {
        self.function = function;
        self.risk = risk;
        self.sample = None;
        self.pooled = None;
        self.redraw = true;
    }

    /// The rows that the next one is made from.
    fn rows(&self) -> &dyn Risk {
        self.sample.as_deref().unwrap_or(self.risk)
    }

    fn build_as_planned(&mut self, here: &Point) -> Result<Option<Built>> {
        match self.plan.form {
            Form::Hessian => self.hessian(here),
            Form::Kronecker => self.kronecker(here),
            Form::Jacobi => self.block_jacobi(here),
        }
    }

    fn hessian(&self, here: &Point) -> Result<Option<Built>> {
        let hessian = self
            .rows()
            .hessian(here.w.as_slice(), self.plan.precision)?;
        if !vector::all_finite(hessian.as_slice()) {
            return Ok(None);
        }
        if let Some(shard) = self.keeper {
            shard.keep_hessian(self.loss(here), hessian.clone());
        }
        Ok(Some(self.factored(hessian)))
    }

    fn factored(&self, hessian: DMatrix<f64>) -> Built {
        let factor = HessianFactor::new(hessian, &self.function.penalty);
        Built {
            pivots: Pivots::of(std::slice::from_ref(&factor.cholesky)),
            stiff: Vec::new(),
            preconditioner: Box::new(factor),
        }
    }

    fn loss(&self, here: &Point) -> f64 {
        here.value - self.function.penalty.value(here.w.as_slice())
    }

    fn kronecker(&mut self, here: &Point) -> Result<Option<Built>> {
        let earlier = self.pooled.take();
        let rows = self.rows().summed()?;
        let penalty = &self.function.penalty;
        let w = here.w.as_slice();
        let curvature = rows.pooled_curvature(w)?;
        let pooled = match earlier {
            Some(pooled) => pooled.rescaled(curvature, penalty),
            None => {
                let matrix = rows.pooled_hessian(w, self.plan.precision)?;
                if !vector::all_finite(matrix.as_slice()) {
                    return Ok(None);
                }
                let directions = Kronecker::directions(self.risk.shape());
                Arc::new(Pooled::new(matrix, curvature, directions, penalty))
            }
        };
        let built = Built {
            pivots: Pivots::of(std::slice::from_ref(&pooled.cholesky)),
            stiff: Vec::new(),
            preconditioner: Box::new(Kronecker::new(pooled.clone(), rows, w, penalty)?),
        };
        self.pooled = Some(pooled);
        Ok(Some(built))
    }

    fn block_jacobi(&self, here: &Point) -> Result<Option<Built>> {
        let Some(shard) = self.rows().in_memory() else {
            return Ok(None);
        };
        let passes = block_budget(self.built_at_step);
        let built = BlockJacobi::with_frequent_block(self.function, shard, &here.w, passes)?;
        Ok(built.map(|jacobi| Built {
            pivots: Pivots::of(jacobi.factors()),
            stiff: jacobi.stiff.clone(),
            preconditioner: Box::new(jacobi),
        }))
    }

    /// Whether, at the pace of the `distances` since the last one was built, a new one would reach the target sooner.
    pub fn is_due(&mut self, distances: &[f64], target: f64, value: f64) -> bool {
        let age = distances.len() - 1;
        // The first steps gain much with any preconditioner, so the pace is that of the later half.
        let pace = (distances[age / 2] / distances[age]).ln() / (age - age / 2) as f64;
        // Without progress, this is negative or NaN, and so within no range.
        let steps_left = (distances[age] / target).ln() / pace;
        match self.plan.form {
            Form::Hessian => self.is_hessian_due(age, steps_left, value),
            Form::Kronecker => self.is_refresh_due(age, steps_left, PASSES_OF_A_REFRESH),
            Form::Jacobi => {
                let price = PASSES_OF_A_REFRESH + block_budget(self.built_at_step + age);
                self.is_refresh_due(age, steps_left, price)
            }
        }
    }

    fn is_refresh_due(&mut self, age: usize, steps_left: f64, price: f64) -> bool {
        let has_served = age >= FIRST_STEPS + 2 * self.built_at_step;
        let ends_soon = (0.0..price / SAVED_SHARE).contains(&steps_left);
        self.redraw = has_served && !ends_soon;
        self.redraw
    }

    fn is_hessian_due(&mut self, age: usize, steps_left: f64, value: f64) -> bool {
        let shape = self.risk.shape();
        // Streamed rows all have to be read, even for a sample.
        let price = self.plan.passes(shape) + f64::from(shape.is_streamed());
        let is_untried = age == 0 || (age as f64) < TRIAL_SHARE * price;
        let ends_soon = (0.0..price + PASSES_WHEN_FRESH).contains(&steps_left);
        if is_untried || ends_soon {
            return false;
        }
        // Where the point has hardly moved, the fault is the sample's.
        let is_unmoved = value > UNMOVED * self.built_at_value;
        if is_unmoved {
            self.plan.resize(2.0 * self.plan.share);
        }
        self.redraw = is_unmoved || price > PASSES_WORTH_A_DRAW;
        true
    }
}

/// The passes that the block of the frequent columns may cost. It is a third of the steps that a fit has needed so
/// far, so an easy fit never pays for one, and a hard one ends with much of the Hessian.
fn block_budget(steps: usize) -> f64 {
    steps.saturating_sub(FIRST_STEPS) as f64 / 3.0
}
