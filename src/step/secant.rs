//! Limited-memory BFGS (Nocedal 1980): curvature that is inferred from the last few steps.

use std::collections::VecDeque;

use nalgebra::DVector;

use super::composite::{Point, axpy, dot};
use super::preconditioner::Preconditioner;

/// A product `sᵀy` at or below this says nothing of the curvature, and dividing by it would overflow.
const FLAT: f64 = 1e-290;

/// A step `s`, the change `y` in the gradient over it, and `sᵀy`.
struct Pair {
    s: DVector<f64>,
    y: DVector<f64>,
    curvature: f64,
}

/// The latest comes first.
#[derive(Default)]
pub(crate) struct SecantPairs(VecDeque<Pair>);

impl SecantPairs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, s: DVector<f64>, y: DVector<f64>, capacity: usize) {
        self.0.truncate(capacity - 1);
        self.0.push_front(Pair { curvature: dot(&s, &y), s, y });
    }

    /// Changes every `s` and `y` alike.
    pub fn edit(&mut self, change: impl Fn(&mut DVector<f64>)) {
        for Pair { s, y, curvature } in &mut self.0 {
            change(s);
            change(y);
            *curvature = dot(s, y);
        }
    }

    pub fn discard_flat(&mut self) {
        self.0.retain(|pair| pair.curvature > FLAT);
    }

    /// `−B⁻¹·gradient`, by the two-loop recursion. Between the loops, `initial` gets `q = −gradient − Σ αᵢ·yᵢ` and the
    /// `αᵢ`, and returns `B₀⁻¹·q`.
    pub fn two_loop(
        &self,
        gradient: &DVector<f64>,
        initial: impl FnOnce(DVector<f64>, &[f64]) -> DVector<f64>,
    ) -> DVector<f64> {
        let (mut q, mut alphas) = (-gradient, Vec::with_capacity(self.0.len()));
        for Pair { s, y, curvature } in &self.0 {
            let alpha = dot(s, &q) / curvature;
            axpy(-alpha, y, &mut q);
            alphas.push(alpha);
        }
        let mut r = initial(q, &alphas);
        for (Pair { s, y, curvature }, alpha) in self.0.iter().zip(alphas).rev() {
            axpy(alpha - dot(y, &r) / curvature, s, &mut r);
        }
        r
    }
}

/// L-BFGS whose `B₀` is a multiple of a fixed preconditioner `M`.
pub(crate) struct PreconditionedLbfgs<'a> {
    preconditioner: &'a dyn Preconditioner,
    pub pairs: SecantPairs,
    capacity: usize,
    /// `M⁻¹y` for each pair. They follow from the `M⁻¹∇F`, so a step needs only one solve.
    solved: VecDeque<DVector<f64>>,
    /// The last point, and `M⁻¹∇F` there.
    last: Option<(Point, DVector<f64>)>,
}

impl<'a> PreconditionedLbfgs<'a> {
    pub fn new(preconditioner: &'a dyn Preconditioner, capacity: usize) -> Self {
        Self { preconditioner, pairs: SecantPairs::default(), capacity, solved: VecDeque::new(), last: None }
    }

    /// Remembers a point, and returns `−B⁻¹·∇F` there.
    pub fn direction(&mut self, here: &Point) -> DVector<f64> {
        let solved = self.preconditioner.solve(here.gradient.clone());
        if let Some((last, last_solved)) = self.last.take() {
            let (s, y) = (&here.w - last.w, &here.gradient - last.gradient);
            if dot(&s, &y) > FLAT {
                self.pairs.push(s, y, self.capacity);
                self.solved.truncate(self.capacity - 1);
                self.solved.push_front(&solved - last_solved);
            }
        }
        let direction = self.pairs.two_loop(&here.gradient, |_, alphas| {
            let mut r = -&solved;
            alphas.iter().zip(&self.solved).for_each(|(alpha, solved_y)| axpy(-alpha, solved_y, &mut r));
            match self.pairs.0.front() {
                Some(latest) => r * (latest.curvature / dot(&latest.y, &self.solved[0])),
                None => r,
            }
        });
        self.last = Some((here.clone(), solved));
        direction
    }
}
