//! Some columns of a risk, with all the other unknowns held still.

use nalgebra::{DMatrix, DVector};

use crate::kernel::vector;
use crate::outcomes::Result;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{Risk, Structure};

/// Its own vectors have a value for each unknown of those columns.
pub(crate) struct ColumnBlock<'a> {
    pub risk: &'a dyn Risk,
    /// In rising order, with the intercept if there is one.
    pub columns: Vec<usize>,
    /// On those columns.
    pub penalty: Penalty,
    /// The whole point.
    w: DVector<f64>,
    unknowns: Vec<usize>,
}

impl<'a> ColumnBlock<'a> {
    pub fn new(
        risk: &'a dyn Risk,
        penalty: &Penalty,
        w: &DVector<f64>,
        columns: Vec<usize>,
    ) -> Self {
        let unknowns = columns
            .iter()
            .flat_map(|&column| penalty.layout.span(column))
            .collect();
        Self {
            risk,
            penalty: penalty.on_columns(&columns),
            columns,
            w: w.clone(),
            unknowns,
        }
    }

    /// The block of all columns.
    pub fn whole(risk: &'a dyn Risk, penalty: &Penalty, w: &DVector<f64>) -> Self {
        Self::new(risk, penalty, w, (0..penalty.layout.columns()).collect())
    }

    pub fn has_ridge(&self) -> bool {
        self.penalty.features_without_ridge() < self.penalty.layout.features
    }

    pub fn restrict(&self, whole: &[f64]) -> DVector<f64> {
        DVector::from_iterator(
            self.unknowns.len(),
            self.unknowns.iter().map(|&unknown| whole[unknown]),
        )
    }

    /// Overwrites the block's part of a whole vector.
    pub fn place(&self, own: &DVector<f64>, mut whole: DVector<f64>) -> DVector<f64> {
        for (&unknown, &value) in self.unknowns.iter().zip(own) {
            whole[unknown] = value;
        }
        whole
    }

    pub fn embed(&self, own: &DVector<f64>) -> DVector<f64> {
        self.place(own, DVector::zeros(self.w.len()))
    }

    /// The block of the loss's Hessian.
    pub fn hessian(&self) -> Result<DMatrix<f64>> {
        if self.columns.is_empty() {
            return Ok(DMatrix::zeros(0, 0));
        }
        let w = self.w.as_slice();
        let hessian = match self.risk.structure() {
            Structure::Sum(rows) => {
                rows.hessian_of_features(w, &self.columns[..self.penalty.layout.features])?
            }
            Structure::Joint(_) => self
                .risk
                .hessian_on(w, &self.unknowns, self.unknowns.len())?,
        };
        if !vector::all_finite(hessian.as_slice()) {
            return Err(self.risk.blame(self.embed(&hessian.diagonal()).as_slice()));
        }
        Ok(hessian)
    }

    /// That block times `z`, through the data.
    pub fn product(&self, z: &DVector<f64>) -> Result<DVector<f64>> {
        let product = self
            .risk
            .hessian_product(self.w.as_slice(), self.embed(z).as_slice())?;
        Ok(self.restrict(&product))
    }

    /// The mean change in a score along `z`, or `None` if no score changes by more than rounding.
    pub fn reach(&self, z: &DVector<f64>) -> Result<Option<f64>> {
        self.risk.reach(self.embed(z).as_slice())
    }
}
