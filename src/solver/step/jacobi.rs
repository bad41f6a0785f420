//! The Hessian's diagonal, for columns that are centred by the rows' curvature.
//!
//! Words and indicators are never negative, so all of them point partly along the intercept, and no plain diagonal can
//! undo that. Here each coefficient takes its intercept with it, which centres a sparse column without filling it in.

use std::ops::Range;

use nalgebra::DVector;

use super::composite::Composite;
use super::preconditioner::Preconditioner;
use crate::kernel::{long, parallel, vector};
use crate::outcomes::Result;
use crate::solver::penalty::{Penalty, TINY};
use crate::solver::risk::Gather;

/// Below this share of the mean square, a variance may be the rounding of sums in `f32`.
const CANCELLED: f64 = 1e-6;

/// An unknown with no more curvature than this is left unscaled, since its inverse could overflow a step.
const FLAT: f64 = 1e-290;

/// A column, with the rows weighted by their curvature `h`.
pub(crate) struct CentredColumn {
    pub mean: f64,
    /// Its entry on the Hessian's diagonal, once the mean is taken out.
    pub curvature: f64,
}

impl CentredColumn {
    /// From `Σ h·x²`, `Σ h·x` and the intercept's `Σ h`.
    #[inline]
    pub fn new(squares: f64, sum: f64, total: f64) -> Self {
        let mean = sum / total.max(TINY);
        Self {
            mean,
            curvature: (squares - sum * mean).max(CANCELLED * squares),
        }
    }
}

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
        let penalty = function.penalty.clone();
        let layout = penalty.layout;
        let Some(risk) = function.risk() else {
            return Ok(Self {
                curvatures: Vec::new(),
                blend: 1.0,
                inverses: vec![1.0; w.len()],
                means: vec![0.0; w.len()],
                penalty,
            });
        };
        let (mut diagonal, squares) = risk.curvature_moments(w.as_slice(), Gather::Squares)?;
        if !vector::all_finite(&diagonal) {
            return Err(risk.blame(&diagonal));
        }
        let parts = long::parts(w.len());
        let mut curvatures = vec![0.0; layout.columns()];
        parallel::fill(&mut curvatures, 1, parts, &|columns, curvatures| {
            for (j, curvature) in columns.zip(curvatures) {
                *curvature = diagonal[layout.span(j)].iter().sum::<f64>() / layout.outputs as f64;
            }
        });

        let totals = diagonal[layout.intercepts()].to_vec();
        // They start as the columns' sums.
        let mut means = if layout.intercept {
            let (sums, _) = risk.curvature_moments(w.as_slice(), Gather::Entries)?;
            sums
        } else {
            vec![0.0; w.len()]
        };
        means.truncate(layout.coefficients());
        for ((mean, entry), &total) in means
            .iter_mut()
            .zip(&mut diagonal)
            .zip(totals.iter().cycle())
        {
            let column = CentredColumn::new(*entry, *mean, total);
            *mean = column.mean;
            *entry = column.curvature;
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
            parts,
            &|columns, diagonal| {
                for (j, column) in columns.zip(diagonal.chunks_exact_mut(layout.outputs)) {
                    let l2 = penalty.column(j).l2;
                    for entry in column {
                        let blended = blend * *entry + l2;
                        *entry = if blended > FLAT { blended.recip() } else { 1.0 };
                    }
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
        for &j in features {
            self.means[self.penalty.layout.span(j)].fill(0.0);
        }
    }

    /// `M⁻¹v`, where `place` writes the solution for the intercepts and the columns that were set aside.
    pub fn solve_around(
        &self,
        mut v: DVector<f64>,
        place: impl FnOnce(DVector<f64>) -> DVector<f64>,
    ) -> DVector<f64> {
        /// A loop of at least this length runs in vector lanes, however few the outputs.
        const RUN: usize = 128;
        let layout = self.penalty.layout;
        let outputs = layout.outputs;
        let (coefficients, intercepts) = v.as_mut_slice().split_at_mut(layout.coefficients());
        let run = RUN.next_multiple_of(outputs);
        let slopes: Vec<f64> = (0..run)
            .map(|n| intercepts.get(n % outputs).copied().unwrap_or(0.0))
            .collect();
        let part = |columns: Range<usize>, v: &mut [f64]| {
            let first = layout.unknown(columns.start, 0);
            let mut shifts = vec![0.0; run];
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
        for (v, inverse) in intercepts
            .iter_mut()
            .zip(&self.inverses[layout.intercepts()])
        {
            *v *= inverse;
        }
        let mut solution = place(v);
        for shifts in shifts.chunks_exact(outputs) {
            let intercepts = &mut solution.as_mut_slice()[layout.intercepts()];
            for (intercept, shift) in intercepts.iter_mut().zip(shifts) {
                *intercept -= shift;
            }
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
    const RANGE: Range<f64> = -14.0..0.0;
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
    let is_too_large = |b: f64| b * (1.0 + TOP * leverage(b)) > 1.0;
    let mut low = RANGE.start;
    let mut high = RANGE.end;
    for _ in 0..BISECTIONS {
        let middle = low.midpoint(high);
        if is_too_large(middle.exp()) {
            high = middle;
        } else {
            low = middle;
        }
    }
    high.exp()
}
