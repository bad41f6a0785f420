//! The preconditioners of one run of L-BFGS: how each is built, and when the next one repays its price.

use std::sync::Arc;

use super::plan::{Form, Plan};
use crate::kernel::{Cholesky, Precision, vector};
use crate::outcomes::Result;
use crate::solver::risk::{Risk, is_cold};
use crate::solver::step::{
    Composite, FrequentBlock, HessianFactor, Kronecker, Point, Pooled, Preconditioner,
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

pub(super) struct Built {
    pub preconditioner: Box<dyn Preconditioner>,
    /// Of the matrices in it: the least ratio of a pivot to its diagonal entry, and whether none is weak.
    least_pivot: f64,
    pub full_rank: bool,
    /// The features that a proof has to solve exactly.
    pub stiff: Vec<usize>,
}

impl Built {
    fn new<P: Preconditioner + 'static>(
        preconditioner: P,
        factors: impl Fn(&P) -> &[Cholesky],
    ) -> Self {
        let least_pivot = factors(&preconditioner)
            .iter()
            .map(Cholesky::least_pivot)
            .fold(1.0, f64::min);
        let full_rank = factors(&preconditioner)
            .iter()
            .all(|factor| factor.weak().is_empty());
        Self {
            preconditioner: Box::new(preconditioner),
            least_pivot,
            full_rank,
            stiff: Vec::new(),
        }
    }

    pub fn bears_f32(&self) -> bool {
        self.least_pivot > LEAST_PIVOT_IN_F32
    }
}

pub(super) struct Preconditioners<'a> {
    pub function: &'a Composite<'a>,
    pub risk: &'a dyn Risk,
    pub plan: Plan,
    pub sample: Option<Box<dyn Risk + 'a>>,
    pooled: Option<Arc<Pooled>>,
    /// Whether the next one needs a new sample.
    redraw: bool,
    /// The objective and the number of steps taken when the last one was built.
    built_at: (f64, usize),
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
            built_at: (0.0, 0),
        }
    }

    /// One for the point that some `steps` have led to. `None` if it overflows.
    pub fn build(&mut self, here: &Point, steps: usize) -> Result<Option<Built>> {
        self.built_at = (here.value, steps);
        self.draw(here)?;
        let built = self.of_form(here, steps)?;
        let in_f32 = self.plan.precision == Precision::Fast && !self.risk.shape().sparse;
        if in_f32 && !built.as_ref().is_some_and(Built::bears_f32) {
            (self.plan.precision, self.pooled) = (Precision::Full, None);
            return self.of_form(here, steps);
        }
        Ok(built)
    }

    /// Draws the sample, if a new one is wanted.
    pub fn draw(&mut self, here: &Point) -> Result<()> {
        if std::mem::take(&mut self.redraw) {
            let share = self.plan.share;
            // At a cold start all rows are equally curved, and it takes no pass to know that.
            let w = Some(here.w.as_slice()).filter(|w| !is_cold(w));
            self.sample = (share < 1.0)
                .then(|| self.risk.sample(share, w))
                .transpose()?;
        }
        Ok(())
    }

    /// Goes over to other rows of the same problem.
    pub fn move_to(&mut self, function: &'a Composite<'a>, risk: &'a dyn Risk) {
        *self = Self {
            built_at: self.built_at,
            ..Self::new(function, risk, self.plan, None)
        };
    }

    fn of_form(&mut self, here: &Point, steps: usize) -> Result<Option<Built>> {
        let (rows, penalty) = (
            self.sample.as_deref().unwrap_or(self.risk),
            &self.function.penalty,
        );
        let (w, precision) = (here.w.as_slice(), self.plan.precision);
        let finite = |matrix: &nalgebra::DMatrix<f64>| vector::all_finite(matrix.as_slice());
        Ok(match self.plan.form {
            Form::Hessian => Some(rows.hessian(w, precision)?)
                .filter(finite)
                .map(|hessian| {
                    Built::new(HessianFactor::new(hessian, penalty), |factor| {
                        std::slice::from_ref(&factor.cholesky)
                    })
                }),
            Form::Kronecker => {
                let rows = rows.summed()?;
                let curvature = rows.pooled_curvature(w)?;
                let pooled = match self.pooled.take() {
                    Some(pooled) => pooled.rescaled(curvature, penalty),
                    None => {
                        let Some(g) = Some(rows.pooled_hessian(w, precision)?).filter(finite)
                        else {
                            return Ok(None);
                        };
                        Pooled::new(
                            g,
                            curvature,
                            Kronecker::directions(self.risk.shape()),
                            penalty,
                        )
                        .into()
                    }
                };
                let kronecker =
                    Kronecker::new(self.pooled.insert(pooled).clone(), rows, w, penalty)?;
                Some(Built::new(kronecker, |kronecker| {
                    std::slice::from_ref(&kronecker.pooled.cholesky)
                }))
            }
            Form::Jacobi => {
                let Some(shard) = rows.in_memory() else {
                    return Ok(None);
                };
                FrequentBlock::new(self.function, shard, &here.w, block_budget(steps))?.map(
                    |block| Built {
                        stiff: block.stiff.clone(),
                        ..Built::new(block, |block| &block.factors)
                    },
                )
            }
        })
    }

    /// Whether, at the pace of the `distances` since the last one was built, a new one would reach the target sooner.
    pub fn is_due(&mut self, distances: &[f64], target: f64, value: f64) -> bool {
        let (age, shape) = (distances.len() - 1, self.risk.shape());
        let unmoved = value > UNMOVED * self.built_at.0;
        // The first steps gain much with any preconditioner, so the pace is that of the later half.
        let pace = (distances[age / 2] / distances[age]).ln() / (age - age / 2) as f64;
        // Without progress, this is negative or NaN, and so within no range.
        let remaining = (distances[age] / target).ln() / pace;
        if self.plan.form != Form::Hessian {
            let steps = self.built_at.1 + age;
            let price = PASSES_OF_A_REFRESH
                + if self.plan.form == Form::Jacobi {
                    block_budget(steps)
                } else {
                    0.0
                };
            let served = age >= FIRST_STEPS + 2 * self.built_at.1;
            self.redraw = served && !(0.0..price / SAVED_SHARE).contains(&remaining);
            return self.redraw;
        }
        // Streamed rows all have to be read, even for a sample.
        let price = self.plan.passes(shape) + f64::from(!shape.in_memory);
        let untried = age == 0 || (age as f64) < TRIAL_SHARE * price;
        if untried || (0.0..price + PASSES_WHEN_FRESH).contains(&remaining) {
            return false;
        }
        // Where the point has hardly moved, the fault is the sample's.
        self.plan
            .resize(self.plan.share * if unmoved { 2.0 } else { 1.0 });
        self.redraw = unmoved || price > PASSES_WORTH_A_DRAW;
        true
    }
}

/// The passes that the block of the frequent columns may cost. It is a third of the steps that a fit has needed so
/// far, so an easy fit never pays for one, and a hard one ends with much of the Hessian.
fn block_budget(steps: usize) -> f64 {
    steps.saturating_sub(FIRST_STEPS) as f64 / 3.0
}
