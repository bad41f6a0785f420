use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::base::{Result, ensure, limits};
use crate::data::{Names, Observations};
use crate::kernel::{Design, Precision};
use crate::loss::{Family, Loss};

/// The nanoseconds for each entry of a dense Gram matrix and each row, in `f32`.
const PRODUCT: f64 = 0.016;

/// What holds for a risk as a whole, and so for each of its shards.
#[derive(Clone)]
pub(crate) struct Shape<'a> {
    pub loss: &'a dyn Loss,
    pub family: Family,
    pub rows: usize,
    pub features: usize,
    /// The number of scores to a row.
    pub outputs: usize,
    pub intercept: bool,
    /// The mean number of stored entries in a row.
    pub row_length: usize,
    pub sparse: bool,
    /// Whether the data is `f32`.
    pub single: bool,
    /// What a row of weight 1 counts for in the mean.
    pub scale: f64,
    /// The sum of the weights, in the user's units.
    pub observations: f64,
    /// The most rows that one row stands for: 1, except in a sample.
    pub inflation: f64,
    /// Subtracted from the rows, so that the intercepts are the scores at this point.
    pub centre: Option<Arc<Vec<f64>>>,
    pub names: Names,
    /// How much of a row is read: all, except in a copy of some columns.
    breadth: f64,
    /// Shared with samples.
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    rows_read: AtomicU64,
    fast: AtomicBool,
}

impl<'a> Shape<'a> {
    pub fn new(data: &Observations<'_>, loss: &'a dyn Loss, intercept: bool) -> Result<Self> {
        let (design, family) = (&data.design, loss.family());
        let (rows, features, outputs) = (design.rows(), design.features(), family.outputs(data.classes()));
        ensure!(
            features.saturating_mul(outputs) <= limits::COEFFICIENTS && rows.saturating_mul(outputs) <= limits::SCORES,
            TooLarge,
            "{outputs} classes with {features} features and {rows} rows are past the limits of {} coefficients and {} scores: merge classes or drop features",
            limits::COEFFICIENTS,
            limits::SCORES
        );
        ensure!(features > 0 || intercept, Shape, "there are no features and no intercept, so there is nothing to fit");
        let shape = Self {
            loss,
            family,
            rows,
            features,
            outputs,
            intercept,
            row_length: design.row_length(),
            sparse: design.is_sparse(),
            single: design.is_single(),
            scale: 1.0 / rows as f64,
            observations: rows as f64 * data.weight_unit,
            inflation: 1.0,
            centre: None,
            names: data.names.clone(),
            breadth: 1.0,
            state: Arc::default(),
        };
        shape.check_offsets(data.offsets_per_row()).map(|()| shape)
    }

    /// The shape of a copy of some columns.
    pub fn narrowed(&self, design: &Design<'_>) -> Self {
        let (features, row_length) = (design.features(), design.row_length());
        let breadth = (row_length + 1) as f64 / (self.row_length + 1) as f64;
        Self { features, row_length, breadth, centre: None, ..self.clone() }
    }

    pub fn check_offsets(&self, offsets: usize) -> Result<()> {
        ensure!(
            offsets == 0 || offsets == self.outputs,
            Shape,
            "each row has {offsets} offsets, but this model needs {}: one for each score",
            self.outputs
        );
        Ok(())
    }

    /// The features and the intercept.
    pub fn columns(&self) -> usize {
        self.features + usize::from(self.intercept)
    }

    pub fn unknowns(&self) -> usize {
        self.columns() * self.outputs
    }

    pub fn precision(&self) -> Precision {
        if self.single && !self.sparse && self.state.fast.load(Relaxed) { Precision::Fast } else { Precision::Full }
    }

    /// Chooses whether passes over `f32` data multiply in `f32`. At first they do not.
    pub fn set_precision(&self, precision: Precision) {
        self.state.fast.store(precision == Precision::Fast, Relaxed);
    }

    pub fn count_rows(&self, rows: usize) {
        self.state.rows_read.fetch_add((rows as f64 * self.breadth) as u64, Relaxed);
    }

    pub fn passes(&self) -> f64 {
        self.state.rows_read.load(Relaxed) as f64 / self.rows as f64
    }

    /// Moves the intercepts between the user's coordinates and the centred ones: `sign` is 1 going in, −1 coming out.
    pub fn shift_intercepts(&self, w: &mut [f64], sign: f64) {
        let Some(centre) = &self.centre else { return };
        let (coefficients, intercepts) = w.split_at_mut(self.features * self.outputs);
        for (k, intercept) in intercepts.iter_mut().enumerate() {
            *intercept += sign
                * match self.outputs {
                    1 => crate::kernel::vector::dot(coefficients, centre),
                    outputs => {
                        coefficients.iter().skip(k).step_by(outputs).zip(centre.iter()).map(|(w, c)| w * c).sum()
                    }
                };
        }
    }

    /// Rough times in nanoseconds on one core. They steer the choice of method, and only their ratios matter.
    pub fn pass_cost(&self) -> f64 {
        let (entries, outputs) = (self.row_length as f64, self.outputs as f64);
        let entry = if self.sparse { 1.0 + 0.25 * outputs } else { 0.3 + 0.1 * outputs };
        self.rows as f64 * (entries * entry + 4.0 * outputs)
    }

    /// The time for one row's part of a Hessian with `outputs` scores to a row.
    pub fn hessian_row_cost(&self, outputs: usize, precision: Precision) -> f64 {
        let length = ((self.row_length + 1) * outputs) as f64;
        let product = match precision {
            _ if self.sparse => 0.4 / (outputs as f64).sqrt().min(2.0),
            Precision::Fast => PRODUCT,
            Precision::Full => 2.0 * PRODUCT,
        };
        length * (length * product + 1.0)
    }

    /// The size of the dense `f32` Hessian for which a row takes a given time.
    pub fn dense_hessian_size(row_cost: f64) -> usize {
        (row_cost / PRODUCT).sqrt() as usize
    }

    pub fn factor_cost(size: usize) -> f64 {
        (size as f64).powi(2) * (0.014 * size as f64 + 4.0)
    }

    /// The time to form and factorise the exact Hessian.
    pub fn newton_cost(&self) -> f64 {
        self.rows as f64 * self.hessian_row_cost(self.outputs, Precision::Full) + Self::factor_cost(self.unknowns())
    }
}
