use std::collections::VecDeque;

use nalgebra::DVector;

use super::newton_cg;
use crate::base::{Method, Result, Termination, ensure};
use crate::kernel::vector::axpy;
use crate::problem::{Capability, Optimizer, Problem, steps_setter};
use crate::step::{dot, wolfe};

/// Limited-memory BFGS (Nocedal 1980): Newton's step, with the curvature inferred from the last few gradients.
///
/// ```
/// use logitron::{Lbfgs, LogisticRegression};
///
/// LogisticRegression::new().optimizer(Lbfgs::new().memory(20)).fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Lbfgs {
    memory: usize,
    steps: Option<usize>,
}

impl Default for Lbfgs {
    fn default() -> Self {
        Self { memory: 10, steps: None }
    }
}

impl Lbfgs {
    /// L-BFGS with a memory of 10 steps, run to the tolerance.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many past steps are kept. Each takes three vectors.
    #[must_use]
    pub fn memory(self, steps: usize) -> Self {
        Self { memory: steps, ..self }
    }

    steps_setter!();
}

impl Optimizer for Lbfgs {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        ensure!(self.memory > 0, InvalidSetting, "`memory` is 0: L-BFGS needs to keep at least one step");
        problem.monitor.steps = self.steps;
        problem.monitor.ran(Method::Lbfgs);
        problem.descend(w, |problem, here| {
            let (mut memory, mut scaling) = (Memory::new(self.memory), DVector::zeros(0));
            let (mut next_scaling, mut next_audit) = (0, 0);
            loop {
                let iteration = problem.monitor.iterations();
                if iteration >= next_scaling {
                    (scaling, next_scaling) = (newton_cg::scaling(problem, &here.w)?, 4 * iteration + 16);
                    memory.clear();
                }
                let direction = memory.direction(&here.w, &here.gradient, here.gradient.component_mul(&scaling));
                let mut excess = None;
                if -dot(&here.gradient, &direction) <= problem.target(here.value) && iteration >= next_audit {
                    (excess, next_audit) = (problem.audit(here.clone())?, iteration + 1 + iteration / 8);
                }
                if let Some(end) = problem.conclude(&here.w, here.value, excess)? {
                    return Ok(end);
                }
                match wolfe(problem, here, &direction, 0.9)? {
                    Some(next) => *here = next,
                    None if memory.pairs.is_empty() => return Ok(Termination::Stalled),
                    None => next_scaling = 0,
                }
            }
        })
    }

    fn supports(&self, capability: Capability) -> bool {
        capability == Capability::Centering
    }
}

/// A point, its gradient and its preconditioned gradient; or the change in each over one step.
type Triple = [DVector<f64>; 3];

/// The last few steps, and how the gradient changed over each.
pub(crate) struct Memory {
    capacity: usize,
    pairs: VecDeque<(Triple, f64)>,
    last: Option<Triple>,
}

impl Memory {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, pairs: VecDeque::new(), last: None }
    }

    /// Forgets everything, as is needed when the preconditioner changes.
    pub fn clear(&mut self) {
        *self = Self::new(self.capacity);
    }

    /// Remembers a point, and returns `−B⁻¹·gradient` by the two-loop recursion.
    ///
    /// The initial `B` is a multiple of a preconditioner `M`, and `preconditioned` is `M⁻¹·gradient`.
    pub fn direction(
        &mut self,
        w: &DVector<f64>,
        gradient: &DVector<f64>,
        preconditioned: DVector<f64>,
    ) -> DVector<f64> {
        if let Some([last_w, last_gradient, last_preconditioned]) = self.last.take() {
            let (s, y) = (w - last_w, gradient - last_gradient);
            let bend = dot(&s, &y);
            if bend > 1e-290 {
                self.pairs.truncate(self.capacity - 1);
                self.pairs.push_front(([s, y, &preconditioned - last_preconditioned], bend));
            }
        }
        let (mut q, mut r) = (-gradient, -&preconditioned);
        self.last = Some([w.clone(), gradient.clone(), preconditioned]);

        let mut alphas = Vec::with_capacity(self.pairs.len());
        for ([s, y, preconditioned_y], bend) in &self.pairs {
            let alpha = dot(s, &q) / bend;
            axpy(-alpha, y.as_slice(), q.as_mut_slice());
            axpy(-alpha, preconditioned_y.as_slice(), r.as_mut_slice());
            alphas.push(alpha);
        }
        if let Some(([_, y, preconditioned_y], bend)) = self.pairs.front() {
            r *= bend / dot(y, preconditioned_y);
        }
        for (([s, y, _], bend), alpha) in self.pairs.iter().zip(alphas).rev() {
            axpy(alpha - dot(y, &r) / bend, s.as_slice(), r.as_mut_slice());
        }
        r
    }
}
