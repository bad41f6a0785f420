//! The Hessian's diagonal, for columns that are centred by the rows' curvature.
//!
//! Words and indicators are never negative, so all of them point partly along the intercept, and no plain diagonal can
//! undo that. Here each coefficient takes its intercept with it, which centres a sparse column without filling it in.

use nalgebra::DVector;

use super::composite::Composite;
use super::preconditioner::Preconditioner;
use crate::kernel::{long, parallel, vector};
use crate::outcomes::Result;
use crate::solver::penalty::Penalty;
use crate::solver::risk::Gather;

/// Below this share of the mean square, a variance may be the rounding of sums in `f32`.
const CANCELLED: f64 = 1e-6;

/// For a user's own objective, whose diagonal is not known, it is the identity.
pub(crate) struct Jacobi {
    /// Each column's entry on the loss's diagonal, as a mean over the classes.
    pub curvatures: Vec<f64>,
    /// The share of the loss's curvature that counts. See [`blend`].
    pub blend: f64,
    inverses: Vec<f64>,
    /// Of each coefficient's column, with the rows weighted by their curvature. Zero without an intercept.
    means: Vec<f64>,
    penalty: Penalty,
}

impl Jacobi {
    pub fn new(function: &Composite<'_>, w: &DVector<f64>) -> Result<Self> {
        let (penalty, layout) = (function.penalty.clone(), function.penalty.layout);
        let Some(risk) = function.risk() else {
            let (inverses, means) = (vec![1.0; w.len()], vec![0.0; w.len()]);
            return Ok(Self {
                curvatures: Vec::new(),
                blend: 1.0,
                inverses,
                means,
                penalty,
            });
        };
        let (mut diagonal, squares) = risk.curvature_moments(w.as_slice(), Gather::Squares)?;
        if !vector::all_finite(&diagonal) {
            return Err(risk.blame(&diagonal));
        }
        let mut curvatures = vec![0.0; layout.columns()];
        parallel::fill(
            &mut curvatures,
            1,
            long::parts(w.len()),
            &|columns, means| {
                let columns =
                    diagonal[layout.unknown(columns.start, 0)..].chunks_exact(layout.outputs);
                means.iter_mut().zip(columns).for_each(|(mean, column)| {
                    *mean = column.iter().sum::<f64>() / column.len() as f64
                });
            },
        );
        let totals = diagonal[layout.intercepts()].to_vec();
        let mut means = match layout.intercept {
            true => risk.curvature_moments(w.as_slice(), Gather::Entries)?.0,
            false => vec![0.0; w.len()],
        };
        means.truncate(layout.coefficients());
        let inverses: Vec<f64> = totals
            .iter()
            .map(|total| total.max(1e-300).recip())
            .collect();
        for ((mean, diagonal), inverse) in means
            .iter_mut()
            .zip(&mut diagonal)
            .zip(inverses.iter().cycle())
        {
            let sum = std::mem::replace(mean, *mean * inverse);
            *diagonal = (*diagonal - sum * *mean).max(CANCELLED * *diagonal);
        }

        let scores = (risk.shape().rows * layout.outputs) as f64;
        let curved = if layout.intercept {
            (vector::sum(&totals).powi(2) / squares).min(scores)
        } else {
            scores
        };
        let blend = blend(&diagonal[..layout.coefficients()], &penalty, curved);
        parallel::fill(
            &mut diagonal,
            layout.outputs,
            long::parts(w.len()),
            &|columns, diagonal| {
                for (j, column) in columns.zip(diagonal.chunks_exact_mut(layout.outputs)) {
                    let l2 = penalty.column(j).l2;
                    let inverse = |h: f64| {
                        if blend * h + l2 > 1e-290 {
                            (blend * h + l2).recip()
                        } else {
                            1.0
                        }
                    };
                    column.iter_mut().for_each(|h| *h = inverse(*h));
                }
            },
        );
        Ok(Self {
            curvatures,
            blend,
            inverses: diagonal,
            means,
            penalty,
        })
    }

    /// Leaves some columns uncentred, for a block that holds them and the intercept.
    pub fn set_aside(&mut self, features: &[usize]) {
        features
            .iter()
            .for_each(|&j| self.means[self.penalty.layout.span(j)].fill(0.0));
    }

    /// `M⁻¹v`, where `place` writes the solution for the intercepts and the columns that were set aside.
    pub fn solve_around(
        &self,
        mut v: DVector<f64>,
        place: impl FnOnce(DVector<f64>) -> DVector<f64>,
    ) -> DVector<f64> {
        /// A loop of at least this length runs in vector lanes, however few the outputs.
        const RUN: usize = 128;
        let (layout, outputs) = (self.penalty.layout, self.penalty.layout.outputs);
        let (coefficients, intercepts) = v.as_mut_slice().split_at_mut(layout.coefficients());
        let run = RUN.next_multiple_of(outputs);
        let slopes: Vec<f64> = (0..run)
            .map(|n| intercepts.get(n % outputs).copied().unwrap_or(0.0))
            .collect();
        let part = |columns: std::ops::Range<usize>, v: &mut [f64]| {
            let (first, mut shifts) = (layout.unknown(columns.start, 0), vec![0.0; run]);
            let own = self.means[first..]
                .chunks(run)
                .zip(self.inverses[first..].chunks(run));
            for (v, (means, inverses)) in v.chunks_mut(run).zip(own) {
                for ((((v, mean), inverse), slope), shift) in v
                    .iter_mut()
                    .zip(means)
                    .zip(inverses)
                    .zip(&slopes)
                    .zip(&mut shifts)
                {
                    *v = (*v - mean * slope) * inverse;
                    *shift += mean * *v;
                }
            }
            shifts
        };
        let shifts = parallel::fill_and_reduce(
            coefficients,
            outputs,
            long::parts(self.means.len()),
            &part,
            vector::added,
        );
        intercepts
            .iter_mut()
            .zip(&self.inverses[layout.intercepts()])
            .for_each(|(v, inverse)| *v *= inverse);
        let mut solution = place(v);
        for shifts in shifts.chunks_exact(outputs) {
            solution.as_mut_slice()[layout.intercepts()]
                .iter_mut()
                .zip(shifts)
                .for_each(|(b, shift)| *b -= shift);
        }
        self.penalty.centre_classes(solution.as_mut_slice());
        solution
    }
}

impl Preconditioner for Jacobi {
    fn solve(&self, v: DVector<f64>) -> DVector<f64> {
        self.solve_around(v, |v| v)
    }
}

/// On wide data most eigenvalues sit at `l2`, and the plain diagonal would scatter them. So only a share `b` of it is
/// blended in (Hsia, Chiang and Lin 2018).
///
/// The best `b` takes the others down to the top of the bulk, which is `1/b`. That top is 1 plus a few times the leverage
/// of a row, `Σⱼ hⱼ/(b·hⱼ + l2ⱼ)` over the number of scores that are `curved`. On tall data, `b` comes out near 1.
fn blend(diagonal: &[f64], penalty: &Penalty, curved: f64) -> f64 {
    /// The top of the bulk against its mean, as measured on texts and on one-hot fields.
    const TOP: f64 = 2.5;
    /// The unknowns that are looked at.
    const SAMPLE: usize = 2048;
    /// Of `b`'s logarithm. Past the lower end, the ridge no longer matters.
    const RANGE: [f64; 2] = [-14.0, 0.0];
    const BISECTIONS: usize = 8;
    let stride = (diagonal.len() / SAMPLE) | 1;
    let ratio = |unknown: usize| penalty.term(unknown).l2 / diagonal[unknown];
    let ridges: Vec<f64> = (0..diagonal.len())
        .step_by(stride)
        .map(ratio)
        .filter(|&ridge| ridge > 0.0)
        .collect();
    let leverage = |b: f64| {
        stride as f64 / curved * ridges.iter().map(|ridge| (b + ridge).recip()).sum::<f64>()
    };
    let [mut low, mut high] = RANGE;
    for _ in 0..BISECTIONS {
        let b = low.midpoint(high).exp();
        *(if b * (1.0 + TOP * leverage(b)) > 1.0 {
            &mut high
        } else {
            &mut low
        }) = low.midpoint(high);
    }
    high.exp()
}
