//! The function that is minimised, `F = f + g`: a smooth part and a penalty.

use std::cell::Cell;

use nalgebra::{DMatrix, DVector};

use crate::kernel::{Precision, long, vector};
use crate::outcomes::{Error, Result, ensure, fail, limits};
use crate::solver::penalty::Penalty;
use crate::solver::risk::{
    Objective, Risk, Shape, check_hessian_size, checked_gradient, checked_hessian, sized,
};

/// The smooth part, `f`.
#[derive(Clone, Copy)]
pub(crate) enum Smooth<'a> {
    Own(&'a dyn Objective),
    Risk(&'a dyn Risk),
}

pub(crate) struct Composite<'a> {
    pub smooth: Smooth<'a>,
    pub penalty: Penalty,
    /// Of a user's own objective. A risk counts its own passes.
    pub evaluations: Cell<f64>,
}

/// A point, with `F` there and the gradient of all but the L1 penalty.
#[derive(Clone)]
pub(crate) struct Point {
    pub w: DVector<f64>,
    pub value: f64,
    pub gradient: DVector<f64>,
}

impl Point {
    pub fn is_finite(&self) -> bool {
        self.value.is_finite() && vector::all_finite(self.gradient.as_slice())
    }

    /// The value for a line search to compare. A point that is not finite is higher than any other.
    pub fn height(&self) -> f64 {
        if self.is_finite() {
            self.value
        } else {
            f64::INFINITY
        }
    }

    /// How fast `F` falls along a direction. For Newton's, this is the squared decrement `∇Fᵀ·H⁻¹·∇F`.
    pub fn decrement(&self, direction: &DVector<f64>) -> f64 {
        -dot(&self.gradient, direction)
    }
}

pub(crate) fn dot(a: &DVector<f64>, b: &DVector<f64>) -> f64 {
    long::dot(a.as_slice(), b.as_slice())
}

/// `y ← y + factor·x`
pub(crate) fn axpy(factor: f64, x: &DVector<f64>, y: &mut DVector<f64>) {
    long::axpy(factor, x.as_slice(), y.as_mut_slice());
}

/// `factor·x`
pub(crate) fn scaled(factor: f64, x: &DVector<f64>) -> DVector<f64> {
    long::scaled(factor, x.as_slice()).into()
}

impl<'a> Composite<'a> {
    pub fn new(smooth: Smooth<'a>, penalty: Penalty) -> Self {
        Self {
            smooth,
            penalty,
            evaluations: Cell::new(0.0),
        }
    }

    /// The same penalty on a sample's risk.
    pub fn on_sample<'s>(&self, sample: &'s dyn Risk) -> Composite<'s> {
        Composite::new(Smooth::Risk(sample), self.penalty.clone())
    }

    pub fn risk(&self) -> Option<&'a dyn Risk> {
        match self.smooth {
            Smooth::Risk(risk) => Some(risk),
            Smooth::Own(_) => None,
        }
    }

    pub fn shape(&self) -> Option<Shape> {
        self.risk().map(Risk::shape)
    }

    pub fn passes(&self) -> f64 {
        self.risk()
            .map_or(self.evaluations.get(), |risk| risk.info().passes())
    }

    fn count_evaluations(&self, count: f64) {
        self.evaluations.set(self.evaluations.get() + count);
    }

    /// Whether an exact Newton step is to be preferred to one by conjugate gradients.
    pub fn affords_hessian(&self) -> bool {
        /// A user's Hessian may take two gradients for each unknown.
        const OWN_UNKNOWNS: usize = 200;
        match self.shape() {
            Some(shape) => shape.affords_hessian(),
            None => self.penalty.layout.unknowns() <= OWN_UNKNOWNS,
        }
    }

    /// Whether the Hessian may be formed at all.
    pub fn permits_hessian(&self) -> bool {
        let unknowns = self.penalty.layout.unknowns();
        match self.shape() {
            Some(shape) => shape.budget.permits_matrix(unknowns),
            None => unknowns <= limits::HESSIAN,
        }
    }

    /// `F(w)`, and the gradient of all but the L1 penalty. Far away, they may not be finite.
    pub fn evaluate(&self, w: &DVector<f64>) -> Result<(f64, DVector<f64>)> {
        let smooth = match self.smooth {
            Smooth::Own(objective) => {
                self.count_evaluations(1.0);
                let (value, gradient) = checked_gradient(objective, w)?;
                (value, gradient.data.into())
            }
            Smooth::Risk(risk) => risk.evaluate(w.as_slice())?,
        };
        Ok(self.with_penalty(w, smooth))
    }

    /// The same, from the value and the gradient of `f`.
    pub fn with_penalty(
        &self,
        w: &DVector<f64>,
        (value, mut gradient): (f64, Vec<f64>),
    ) -> (f64, DVector<f64>) {
        self.penalty.add_ridge(1.0, w.as_slice(), &mut gradient);
        (value + self.penalty.value(w.as_slice()), gradient.into())
    }

    /// That of `f` alone.
    pub fn loss_gradient(&self, at: &Point) -> Vec<f64> {
        let mut gradient = at.gradient.as_slice().to_vec();
        self.penalty.add_ridge(-1.0, at.w.as_slice(), &mut gradient);
        gradient
    }

    /// The gradient of the mean of some terms of `f`, plus the ridge's.
    pub fn batch_gradient(&self, w: &DVector<f64>, terms: &[usize]) -> Result<DVector<f64>> {
        let mut gradient = DVector::zeros(w.len());
        match self.smooth {
            Smooth::Own(objective) => {
                self.count_evaluations(terms.len() as f64 / objective.term_count().max(1) as f64);
                objective.batch_gradient(w, terms, &mut gradient)?;
                gradient = sized(gradient, w.len())?;
            }
            Smooth::Risk(risk) => {
                ensure!(
                    risk.joint().is_none(),
                    Unsupported,
                    "an ordinal or conditional model takes no steps on a batch of rows: use the default optimizer"
                );
                let shard = risk.in_memory().ok_or_else(|| {
                    fail!(Unsupported, "`Sgd` and other steps on a batch need the rows in memory: use the default optimizer, or an `Online` learner")
                })?;
                shard.add_batch_gradient(w.as_slice(), terms, gradient.as_mut_slice());
            }
        }
        self.penalty
            .add_ridge(1.0, w.as_slice(), gradient.as_mut_slice());
        Ok(gradient)
    }

    pub fn point(&self, w: DVector<f64>) -> Result<Point> {
        let (value, gradient) = self.evaluate(&w)?;
        Ok(Point { w, value, gradient })
    }

    /// A point that has to be finite, such as the first.
    pub fn finite_point(&self, w: DVector<f64>) -> Result<Point> {
        self.require_finite(self.careful_point(w)?)
    }

    /// A point that is worked out again in `f64` if it overflows.
    fn careful_point(&self, w: DVector<f64>) -> Result<Point> {
        let mut point = self.point(w)?;
        if !point.is_finite() {
            self.use_full_precision(&mut point)?;
        }
        Ok(point)
    }

    fn require_finite(&self, point: Point) -> Result<Point> {
        if point.is_finite() {
            Ok(point)
        } else {
            Err(self.blame(point.gradient.as_slice()))
        }
    }

    /// The point to start from: `w`, or zero if that is much better.
    pub fn start(&self, w: &DVector<f64>) -> Result<Point> {
        let mut here = self.careful_point(w.clone())?;
        // A start that is twice as bad as no model at all has saturated scores, whose curvature is no guide. One that
        // was worked out on other rows may even overflow on these.
        let no_model = (self.penalty.layout.outputs as f64 + 1.0).ln();
        if self.risk().is_some() && here.height() > 2.0 * no_model && w.iter().any(|&w| w != 0.0) {
            let mut zero = DVector::zeros(w.len());
            self.penalty.clamp(zero.as_mut_slice());
            let zero = self.point(zero)?;
            if 2.0 * zero.height() < here.height() {
                here = zero;
            }
        }
        self.require_finite(here)
    }

    /// Runs a method that improves a [`Point`], and leaves its last point in `w` however it ends.
    pub fn descend<E>(
        &self,
        w: &mut DVector<f64>,
        method: impl FnOnce(&mut Point) -> Result<E>,
    ) -> Result<E> {
        let mut here = self.start(w)?;
        // Where memory is short, the method needs that of the start.
        *w = DVector::zeros(0);
        let end = method(&mut here);
        *w = here.w;
        end
    }

    /// Makes all later passes multiply in `f64`.
    pub fn use_full_precision(&self, here: &mut Point) -> Result<()> {
        if let Some(risk) = self.risk()
            && risk.info().precision() == Precision::Fast
        {
            risk.info().set_precision(Precision::Full);
            (here.value, here.gradient) = self.evaluate(&here.w)?;
        }
        Ok(())
    }

    /// The Hessian of `f`, without the penalty.
    pub fn smooth_hessian(&self, w: &DVector<f64>) -> Result<DMatrix<f64>> {
        self.smooth_hessian_on(w, &Vec::from_iter(0..w.len()))
    }

    /// The part of it that belongs to some rising unknowns.
    pub fn smooth_hessian_on(&self, w: &DVector<f64>, unknowns: &[usize]) -> Result<DMatrix<f64>> {
        check_hessian_size(unknowns.len())?;
        let hessian = match self.smooth {
            Smooth::Own(objective) => checked_hessian(objective, w)?
                .select_rows(unknowns)
                .select_columns(unknowns),
            Smooth::Risk(risk) => risk.hessian_on(w.as_slice(), unknowns, unknowns.len())?,
        };
        if vector::all_finite(hessian.as_slice()) {
            return Ok(hessian);
        }
        let mut diagonal = vec![0.0; w.len()];
        for (&unknown, &entry) in unknowns.iter().zip(&hessian.diagonal()) {
            diagonal[unknown] = entry;
        }
        Err(self.blame(&diagonal))
    }

    /// The Hessian of all but the L1 penalty, times `v`.
    pub fn hessian_product(&self, w: &DVector<f64>, v: &DVector<f64>) -> Result<DVector<f64>> {
        let mut product = match self.smooth {
            Smooth::Own(objective) => sized(objective.hessian_product(w, v)?, w.len())?,
            Smooth::Risk(risk) => risk.hessian_product(w.as_slice(), v.as_slice())?.into(),
        };
        self.penalty
            .add_ridge(1.0, v.as_slice(), product.as_mut_slice());
        Ok(product)
    }

    /// Explains why a gradient or a Hessian's diagonal is not finite.
    pub fn blame(&self, values: &[f64]) -> Error {
        match self.smooth {
            Smooth::Risk(risk) => risk.blame(values),
            Smooth::Own(_) => fail!(
                Numerical,
                "the objective or its derivatives are not finite: check their formulas, and the starting point"
            ),
        }
    }
}
