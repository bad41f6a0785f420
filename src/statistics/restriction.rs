//! The hypothesis that some features are not needed, as coefficients that are held at zero.
//!
//! A column that was set aside as aliased may be able to stand in for a tested one, which then costs no degree of
//! freedom. So it takes that one's place among the estimated columns first. Then the order of the columns cannot matter.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::fit::Fit;
use crate::kernel::Cholesky;
use crate::outcomes::{Result, ensure, listing};

/// A column's part in a relation is rounding below this share of the largest part.
const NO_PART: f64 = 1e-7;

/// The same fit on columns of which the smaller model has all but the `tested`.
pub(super) struct Restriction {
    pub free: Vec<usize>,
    pub tested: Vec<usize>,
    pub w: DVector<f64>,
    pub covariance: DMatrix<f64>,
}

/// The estimates' normal distribution, given that the tested ones are zero.
pub(super) struct Conditioned<'r> {
    restriction: &'r Restriction,
    /// Of the tested ones' covariance.
    factor: Cholesky,
}

impl<'r> Conditioned<'r> {
    pub fn new(restriction: &'r Restriction) -> Self {
        let Restriction {
            tested, covariance, ..
        } = restriction;
        Self {
            restriction,
            factor: Cholesky::new(covariance.select_rows(tested).select_columns(tested)),
        }
    }

    pub fn is_singular(&self) -> bool {
        !self.factor.weak().is_empty()
    }

    /// The squared distance of a point from the hypothesis, in standard errors. For the estimates it is Wald's statistic.
    pub fn distance(&self, w: &DVector<f64>) -> f64 {
        let mut tested = w.select_rows(&self.restriction.tested);
        self.factor.forward(tested.as_mut_slice());
        tested.norm_squared()
    }

    /// The point of the hypothesis at that distance.
    pub fn projected(&self, mut w: DVector<f64>) -> DVector<f64> {
        let Restriction {
            tested, covariance, ..
        } = self.restriction;
        let mut multipliers = w.select_rows(tested);
        self.factor.solve(multipliers.as_mut_slice());
        w -= covariance.select_columns(tested) * multipliers;
        for &unknown in tested {
            w[unknown] = 0.0;
        }
        w
    }

    /// Divides a gradient by the information of the unknowns that are not tested.
    pub fn solve(&self, gradient: &DVector<f64>) -> DVector<f64> {
        let mut gradient = gradient.clone();
        for &unknown in &self.restriction.tested {
            gradient[unknown] = 0.0;
        }
        self.projected(&self.restriction.covariance * gradient)
    }
}

impl Fit<'_> {
    /// For each column, whether it has one of some names.
    pub(crate) fn named(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<bool>> {
        let layout = self.risk.layout();
        let known: Vec<String> = (0..self.risk.info().columns())
            .map(|column| self.name(column))
            .collect();
        let mut chosen = vec![false; layout.columns()];
        for name in names {
            let name = name.as_ref();
            ensure!(
                known.iter().any(|known| known == name),
                InvalidSetting,
                "there is no feature `{name}`: the fit has {}",
                listing(&known)
            );
            chosen
                .iter_mut()
                .zip(&known)
                .for_each(|(chosen, known)| *chosen |= known == name);
        }
        ensure!(
            chosen.contains(&true),
            InvalidSetting,
            "there is nothing to test: name one or more features"
        );
        Ok(chosen)
    }

    /// For each column, whether it is within a range.
    pub(crate) fn within(&self, columns: Range<usize>) -> Vec<bool> {
        (0..self.risk.layout().columns())
            .map(|column| columns.contains(&column))
            .collect()
    }

    /// Without each column that is `chosen`.
    pub(super) fn without(&self, chosen: &[bool]) -> Result<Restriction> {
        let layout = self.risk.layout();
        let (mut free, mut w, mut covariance) =
            (self.free.clone(), self.w.clone(), self.covariance.clone());
        for StandIn {
            column,
            replaced,
            relation,
        } in self.stand_ins(chosen)?
        {
            // Moving along a relation changes no score. This move brings the replaced column's coefficient to zero.
            for output in 0..layout.outputs {
                let old = layout.unknown(replaced, output);
                let Some(place) = free.iter().position(|&unknown| unknown == old) else {
                    continue;
                };
                free[place] = layout.unknown(column, output);
                let mut z = DVector::zeros(w.len());
                relation
                    .iter()
                    .enumerate()
                    .for_each(|(j, &factor)| z[layout.unknown(j, output)] = factor);
                w.axpy(-w[old], &z, 1.0);
                covariance -= &z * covariance.row(old);
                covariance -= covariance.column(old) * z.transpose();
            }
        }
        let tested = free
            .iter()
            .copied()
            .filter(|&unknown| chosen[layout.column(unknown)])
            .collect();
        Ok(Restriction {
            free,
            tested,
            w,
            covariance,
        })
    }

    /// Gaussian elimination on the relations of the aliased columns that stay, with pivots among the chosen ones.
    fn stand_ins(&self, chosen: &[bool]) -> Result<Vec<StandIn>> {
        let (layout, mut found) = (self.risk.layout(), Vec::<StandIn>::new());
        if self.aliases.iter().all(|alias| chosen[alias.column]) {
            return Ok(found);
        }
        let diagonal = self.risk.hessian_diagonal(self.w.as_slice())?;
        let sizes = DVector::from_fn(layout.columns(), |j, _| {
            diagonal[layout.span(j)].iter().sum::<f64>().sqrt()
        });
        for alias in self.aliases.iter().filter(|alias| !chosen[alias.column]) {
            let mut relation = DVector::zeros(layout.columns());
            alias
                .relation
                .iter()
                .for_each(|&(j, factor)| relation[j] = factor);
            let least = NO_PART * relation.component_mul(&sizes).amax();
            for earlier in &found {
                relation.axpy(-relation[earlier.replaced], &earlier.relation, 1.0);
            }
            let parts = DVector::from_fn(layout.columns(), |j, _| {
                f64::from(chosen[j]) * relation[j] * sizes[j]
            });
            let replaced = parts.iamax();
            if parts[replaced].abs() > least {
                found.push(StandIn {
                    column: alias.column,
                    replaced,
                    relation: &relation / relation[replaced],
                });
            }
        }
        Ok(found)
    }
}

/// An aliased column, the tested one that it can replace, and a relation in which that has the factor 1.
struct StandIn {
    column: usize,
    replaced: usize,
    relation: DVector<f64>,
}
