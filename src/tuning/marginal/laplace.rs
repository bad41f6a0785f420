//! The criterion near a point: the loss to second order, and the log-determinant to first order in the coefficients.
//!
//! It takes any variances without reading the rows again, and has the criterion's own value and slopes at the point.

use nalgebra::DMatrix;

use super::arrowhead::{Arrowhead, Factor};
use super::pooling::Pooling;
use super::rows::Rows;
use crate::inputs::Observations;
use crate::kernel::{parallel, vector};
use crate::losses::{Derivatives, LinkFunction, Loss};
use crate::outcomes::{Result, ensure};

/// The unknowns of the Hessian, in its order.
pub(super) struct Unknowns {
    /// Where each is among all coefficients.
    pub places: Vec<usize>,
    /// So many leading ones are integrated out. The others are held.
    pub integrated: usize,
    /// Those that have each variance.
    pub blocks: Vec<Vec<usize>>,
    /// The ridge on the total loss of each that has no variance.
    pub ridges: Vec<f64>,
    pub pooling: Pooling,
}

/// All that stays the same throughout a search.
pub(super) struct Criterion<'a> {
    pub rows: Rows,
    pub unknowns: Unknowns,
    pub loss: &'a dyn Loss,
    pub link: LinkFunction,
    /// For the targets and the weights.
    pub data: Observations<'a>,
    /// The cases that a stored weight of 1 stands for.
    pub weight_unit: f64,
}

pub(super) struct Expansion<'a> {
    pub criterion: &'a Criterion<'a>,
    pub origin: Vec<f64>,
    /// With the penalty of the columns that are not in the Hessian.
    pub loss: f64,
    gradient: Vec<f64>,
    pub curvature: Arrowhead,
    /// Under a link for which it is not the curvature.
    information: Option<Arrowhead>,
    /// With one score, the slope of each row's information.
    third: Vec<f64>,
    /// The slope of half the log-determinant by each unknown.
    tilt: Vec<f64>,
}

/// An expansion's matrices at some variances.
pub(super) struct Factored<'a> {
    pub variances: Vec<f64>,
    pub ridges: Vec<f64>,
    pub factor: Factor<'a>,
    /// Of the integrated unknowns' information with their ridges.
    pub inverse: Arrowhead,
    /// `½·ln|XᵀWX + S| + ½·Σ ln τ`
    pub complexity: f64,
}

/// An expansion's minimum at some variances. Its vectors are whitened: they have been multiplied by `U⁻ᵀ`.
pub(super) struct Minimum {
    /// With the held coefficients where they are.
    pub value_here: f64,
    pub value: f64,
    /// For the integrated unknowns that of the penalised loss, and for the held ones the criterion's.
    pub slopes: Vec<f64>,
    tilt: Vec<f64>,
}

impl Criterion<'_> {
    fn weight(&self, row: usize) -> f64 {
        self.weight_unit * self.data.weight(row)
    }

    fn weighted(&self, value: impl Fn(usize) -> f64 + Sync) -> Vec<f64> {
        let mut values = vec![0.0; self.data.rows()];
        let parts = parallel::parts(ROW_WORK * values.len(), 0);
        parallel::fill(&mut values, 1, parts, &|rows, values| {
            rows.zip(values)
                .for_each(|(row, own)| *own = self.weight(row) * value(row));
        });
        values
    }

    /// The rows' losses, slopes, curvatures and for a softmax probabilities, without their weights.
    fn derivatives(&self, scores: &[f64]) -> [Vec<f64>; 4] {
        let count = self.data.rows();
        let couplings = if scores.len() > count {
            scores.len()
        } else {
            0
        };
        let mut all =
            [count, scores.len(), scores.len(), couplings].map(|length| vec![0.0; length]);
        let parts = parallel::parts(ROW_WORK * scores.len(), 0);
        parallel::fill_planes(
            all.each_mut().map(Vec::as_mut_slice),
            count,
            parts,
            &|rows, planes| {
                let mut own = Derivatives::default();
                own.targets
                    .extend(rows.clone().map(|row| self.data.targets.get(row)));
                own.evaluate(
                    self.loss,
                    &Vec::from_iter(
                        scores
                            .chunks_exact(count)
                            .flat_map(|plane| &plane[rows.clone()])
                            .copied(),
                    ),
                );
                let results = [
                    &own.values,
                    &own.slopes,
                    &own.hessians.diagonal,
                    &own.hessians.couplings,
                ];
                for (plane, result) in planes
                    .iter_mut()
                    .zip(results.iter().flat_map(|all| all.chunks_exact(rows.len())))
                {
                    plane.copy_from_slice(result);
                }
            },
        );
        all
    }

    /// Its log-determinant does not yet change with the coefficients: see [`Expansion::tilted`].
    pub fn expansion(
        &self,
        origin: Vec<f64>,
        scores: &[f64],
        other_penalty: f64,
    ) -> Result<Expansion<'_>> {
        let count = self.data.rows();
        let [values, slopes, curvatures, probabilities] = self.derivatives(scores);
        let loss = vector::sum(&self.weighted(|row| values[row])) + other_penalty;
        let weighted_slopes = Vec::from_iter(
            slopes
                .chunks_exact(count)
                .map(|plane| self.weighted(|row| plane[row])),
        )
        .concat();
        let curvature = if probabilities.is_empty() {
            self.rows.gram(&self.weighted(|row| curvatures[row]))
        } else {
            self.softmax_curvature(&curvatures, &probabilities)
        };
        let (information, third) = if self.link == LinkFunction::Logit {
            (
                None,
                self.weighted(|row| {
                    curvatures[row] * (1.0 - 2.0 * (slopes[row] + self.data.targets.get(row)))
                }),
            )
        } else {
            let information = self
                .rows
                .gram(&self.weighted(|row| self.link.information(scores[row])));
            (
                Some(information),
                self.weighted(|row| self.link.information_slope(scores[row])),
            )
        };
        let is_finite = (0..origin.len()).all(|unknown| curvature.at(unknown).is_finite());
        ensure!(
            is_finite && loss.is_finite(),
            Numerical,
            "the products of some column's values overflow: rescale it"
        );
        Ok(Expansion {
            criterion: self,
            tilt: vec![0.0; origin.len()],
            origin,
            loss,
            gradient: self.rows.correlate(&weighted_slopes),
            curvature,
            information,
            third,
        })
    }

    fn softmax_curvature(&self, diagonal: &[f64], probabilities: &[f64]) -> Arrowhead {
        let (count, size) = (self.data.rows(), self.unknowns.places.len());
        let classes = diagonal.len() / count;
        let mut matrix = DMatrix::zeros(size, size);
        for (a, b) in (0..classes).flat_map(|a| (a..classes).map(move |b| (a, b))) {
            let block = if a == b {
                self.rows
                    .gram(&self.weighted(|row| diagonal[a * count + row]))
                    .tail
            } else {
                -self
                    .rows
                    .gram(&self.weighted(|row| {
                        probabilities[a * count + row] * probabilities[b * count + row]
                    }))
                    .tail
            };
            for start in [(a, b), (b, a)] {
                matrix
                    .view_with_steps_mut(start, block.shape(), (classes - 1, classes - 1))
                    .copy_from(&block);
            }
        }
        Arrowhead::dense(matrix)
    }
}

/// About the multiply-adds that a row's link takes as long as.
const ROW_WORK: usize = 20;

impl<'a> Expansion<'a> {
    pub fn factored(&self, variances: Vec<f64>) -> Factored<'a> {
        let Criterion { rows, unknowns, .. } = self.criterion;
        let mut ridges = unknowns.ridges.clone();
        let mut logarithms = 0.0;
        for (block, variance) in unknowns.blocks.iter().zip(&variances) {
            block
                .iter()
                .for_each(|&unknown| ridges[unknown] = variance.recip());
            logarithms += block.len() as f64 * variance.ln();
        }
        let factor = self.curvature.factor(&rows.sparsity, &ridges);
        let expected = self
            .information
            .as_ref()
            .map(|matrix| matrix.factor(&rows.sparsity, &ridges));
        let expected = expected.as_ref().unwrap_or(&factor);
        Factored {
            inverse: expected.selected_inverse(unknowns.integrated),
            complexity: 0.5 * (expected.log_determinant(unknowns.integrated) + logarithms),
            variances,
            ridges,
            factor,
        }
    }

    /// Makes the log-determinant follow the rows' information, as it does at these variances. It takes a binary fit.
    pub fn tilted(mut self, at: &Factored<'_>) -> Self {
        let criterion = self.criterion;
        let forms = criterion.rows.forms(&at.inverse);
        let tilts = Vec::from_iter(
            forms
                .iter()
                .zip(&self.third)
                .map(|(form, slope)| form * slope),
        );
        self.tilt = criterion
            .rows
            .correlate(&tilts)
            .into_iter()
            .map(|sum| 0.5 * sum)
            .collect();
        self
    }

    /// Laplace's approximation of the log-likelihood, with only the coefficients that have a variance integrated out. Unlike the
    /// criterion, it is on one scale for every formula, and at variances of zero it is that of a plain fit.
    pub fn log_likelihood(&self, at: &Factored<'_>) -> f64 {
        let Criterion { rows, unknowns, .. } = self.criterion;
        let factor = self
            .information
            .as_ref()
            .unwrap_or(&self.curvature)
            .factor(&rows.sparsity, &at.ridges);
        let own = unknowns.blocks.iter().map(Vec::len).sum();
        let of_fixed =
            0.5 * (factor.log_determinant(unknowns.integrated) - factor.log_determinant(own));
        of_fixed + unknowns.pooling.penalty(&at.variances) - self.value_at_origin(at)
    }

    /// Keeps an unknown from moving, as a bound does.
    pub fn pin(&mut self, unknown: usize) {
        const STIFFNESS: f64 = 1e14;
        for matrix in [&mut self.curvature]
            .into_iter()
            .chain(&mut self.information)
        {
            matrix.add_at(unknown, STIFFNESS * matrix.at(unknown).max(1.0));
        }
    }

    /// The criterion at the origin, if that is the ridge fit.
    pub fn value_at_origin(&self, at: &Factored<'_>) -> f64 {
        let penalty: f64 = self
            .origin
            .iter()
            .zip(&at.ridges)
            .map(|(w, ridge)| ridge * w * w)
            .sum();
        self.loss
            + 0.5 * penalty
            + at.complexity
            + self.criterion.unknowns.pooling.penalty(&at.variances)
    }

    pub fn minimum(&self, at: &Factored<'_>) -> Minimum {
        let integrated = self.criterion.unknowns.integrated;
        let penalized = self.gradient.iter().zip(&self.origin).zip(&at.ridges);
        let mut slopes = Vec::from_iter(penalized.map(|((slope, w), ridge)| slope + ridge * w));
        let mut tilt = self.tilt.clone();
        at.factor.forward(&mut slopes);
        at.factor.forward(&mut tilt);

        let (inner, held) = slopes.split_at_mut(integrated);
        vector::axpy(1.0, &tilt[integrated..], held);
        tilt[integrated..].fill(0.0);
        let value_here =
            self.value_at_origin(at) - 0.5 * vector::dot(inner, inner) - vector::dot(inner, &tilt);
        Minimum {
            value_here,
            value: value_here - 0.5 * vector::dot(held, held),
            slopes,
            tilt,
        }
    }

    /// Where the Newton step of some whitened slopes leads.
    pub fn step(&self, at: &Factored<'_>, slopes: &[f64]) -> Vec<f64> {
        let mut step = slopes.to_vec();
        at.factor.backward(&mut step);
        self.origin
            .iter()
            .zip(step)
            .map(|(w, step)| w - step)
            .collect()
    }

    /// An unknown's effective degree of freedom: the share of it that the rows decide, and not its ridge.
    pub fn freedom(&self, at: &Factored<'_>, unknown: usize) -> f64 {
        1.0 - at.ridges[unknown] * at.inverse.at(unknown)
    }

    /// What the criterion's slope by the logarithm of each variance is made of, at a point `w`.
    pub fn balances(&self, at: &Factored<'_>, minimum: &Minimum, w: &[f64]) -> Vec<Balance> {
        let mut adjoint = minimum.tilt.clone();
        at.factor.backward(&mut adjoint);
        let balance = |(block, variance): (&Vec<usize>, &f64)| {
            let sum = |term: &dyn Fn(usize) -> f64| {
                block.iter().map(|&unknown| term(unknown)).sum::<f64>()
            };
            let freedom = sum(&|unknown| self.freedom(at, unknown)).max(0.0);
            let penalty = sum(&|unknown| w[unknown] * w[unknown]) / variance;
            let drift = sum(&|unknown| adjoint[unknown] * w[unknown]) / variance;
            Balance {
                freedom,
                penalty,
                slope: 0.5 * (freedom - penalty) + drift,
            }
        };
        self.criterion
            .unknowns
            .blocks
            .iter()
            .zip(&at.variances)
            .map(balance)
            .collect()
    }

    /// `U⁻ᵀ·Sⱼ·w` for one block `j`, which says how `w` moves with the logarithm of its variance.
    pub fn whitened_pull(&self, at: &Factored<'_>, block: usize, w: &[f64]) -> Vec<f64> {
        let mut pull = vec![0.0; w.len()];
        for &unknown in &self.criterion.unknowns.blocks[block] {
            pull[unknown] = at.ridges[unknown] * w[unknown];
        }
        at.factor.forward(&mut pull);
        pull
    }
}

/// But for the change in the rows' information, a variance is best where its block's two figures are equal (MacKay 1992).
pub(super) struct Balance {
    pub freedom: f64,
    /// `wᵀSⱼw`
    pub penalty: f64,
    pub slope: f64,
}
