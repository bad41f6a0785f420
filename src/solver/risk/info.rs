//! A risk without its rows.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::budget::MemoryBudget;
use super::layout::Layout;
use super::meter::{PrecisionSwitch, RowCounter};
use super::shape::Shape;
use crate::inputs::{Names, Observations};
use crate::kernel::{Precision, vector};
use crate::losses::{Loss, LossProperties};
use crate::outcomes::{Error, Result, ensure, limits};

/// What holds for a risk as a whole, and so for each of its shards.
#[derive(Clone)]
pub(crate) struct ProblemInfo<'a> {
    pub loss: &'a dyn Loss,
    pub properties: LossProperties,
    /// Whether a dual feasible step proves a gap: because the loss has a link, is quadratic or has a conjugate.
    pub convex: bool,
    pub shape: Shape,
    /// How many of the layout's last features are an ordinal model's thresholds, and no columns.
    pub thresholds: usize,
    /// Whether the data is `f32`.
    pub single: bool,
    /// What a row of weight 1 counts for in the mean.
    pub scale: f64,
    /// The sum of the weights, in the user's units.
    pub observations: f64,
    /// The most rows that one row stands for: 1, except in a sample.
    pub inflation: f64,
    pub mean_inflation: f64,
    /// Subtracted from the rows, so that the intercepts are the scores at this point.
    pub centre: Option<Arc<Vec<f64>>>,
    pub names: Names,
    pub rows_read: RowCounter,
    /// The first error that the loss has given.
    pub failure: Arc<OnceLock<Error>>,
    precision: PrecisionSwitch,
}

impl<'a> ProblemInfo<'a> {
    pub fn new(data: &Observations<'_>, loss: &'a dyn Loss, intercept: bool) -> Result<Self> {
        let design = &data.design;
        let properties = LossProperties::of(loss);
        let rows = design.rows();
        let features = design.features();
        let outputs = properties.outputs(data.classes());
        let given = data.names.kept.as_ref().map_or(features, |kept| kept.width);
        ensure!(
            given.saturating_mul(outputs) <= limits::COEFFICIENTS
                && rows.saturating_mul(outputs) <= limits::SCORES,
            TooLarge,
            "{outputs} classes with {given} features and {rows} rows are past the limits of {} coefficients and {} scores: merge classes or drop features",
            limits::COEFFICIENTS,
            limits::SCORES
        );
        ensure!(
            features > 0 || intercept,
            Shape,
            "there are no features and no intercept, so there is nothing to fit"
        );
        let layout = Layout {
            features,
            outputs,
            intercept,
        };
        let info = Self {
            loss,
            properties,
            convex: properties.is_provable(),
            shape: Shape {
                layout,
                rows,
                row_length: design.row_length(),
                sparse: design.is_sparse(),
                in_memory: true,
                joint: false,
                budget: MemoryBudget::for_data(design.bytes(), false),
            },
            thresholds: 0,
            single: design.is_single(),
            scale: 1.0 / rows as f64,
            observations: rows as f64 * data.weight_unit,
            inflation: 1.0,
            mean_inflation: 1.0,
            centre: None,
            names: data.names.clone(),
            rows_read: RowCounter::new(),
            failure: Arc::default(),
            precision: PrecisionSwitch::default(),
        };
        info.check_offsets(data.offsets_per_row())?;
        Ok(info)
    }

    /// Fails if the loss has.
    pub fn check_failure(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub fn layout(&self) -> Layout {
        self.shape.layout
    }

    pub fn threshold_unknowns(&self) -> Range<usize> {
        self.layout().coefficients() - self.thresholds..self.layout().coefficients()
    }

    /// The number of the user's columns.
    pub fn columns(&self) -> usize {
        self.layout().features - self.thresholds
    }

    /// What is subtracted from a column. It is 0 for the intercept, and where the rows are not centred.
    pub fn centre_of(&self, column: usize) -> f64 {
        let centre = self.centre.as_ref().and_then(|centre| centre.get(column));
        centre.copied().unwrap_or(0.0)
    }

    /// The rounding of a stored value, which is no signal: a column of sums is aliased in `f32` too.
    pub fn epsilon(&self) -> f64 {
        if self.single {
            f32::EPSILON.into()
        } else {
            f64::EPSILON
        }
    }

    /// That of a copy of some columns.
    pub fn narrowed(&self, features: usize, row_length: usize) -> Self {
        let shape = Shape {
            layout: Layout {
                features,
                ..self.layout()
            },
            row_length,
            ..self.shape
        };
        let rows_read = self
            .rows_read
            .of_share((shape.row_length + 1) as f64 / (self.shape.row_length + 1) as f64);
        Self {
            shape,
            rows_read,
            centre: None,
            ..self.clone()
        }
    }

    /// The same for a loss that lives longer.
    #[cfg(feature = "frames")]
    pub fn with_loss<'b>(self, loss: &'b dyn Loss) -> ProblemInfo<'b> {
        let Self {
            properties,
            convex,
            shape,
            thresholds,
            single,
            scale,
            observations,
            inflation,
            mean_inflation,
            centre,
            names,
            rows_read,
            failure,
            precision,
            ..
        } = self;
        ProblemInfo {
            loss,
            properties,
            convex,
            shape,
            thresholds,
            single,
            scale,
            observations,
            inflation,
            mean_inflation,
            centre,
            names,
            rows_read,
            failure,
            precision,
        }
    }

    /// The same, with a count of the rows read that starts anew.
    pub fn with_own_count(&self) -> Self {
        Self {
            rows_read: RowCounter::new(),
            ..self.clone()
        }
    }

    /// The same for another fit, which may run at the same time.
    pub fn separate(&self) -> Self {
        Self {
            precision: PrecisionSwitch::default(),
            ..self.with_own_count()
        }
    }

    /// That of a sample of the rows.
    pub fn sampled(&self, rows: usize, inflation: f64) -> Self {
        let mean_inflation = self.mean_inflation * self.shape.rows as f64 / rows.max(1) as f64;
        Self {
            shape: Shape { rows, ..self.shape },
            inflation,
            mean_inflation,
            ..self.clone()
        }
    }

    /// That of a copy in `f32`.
    pub fn rounded(&self) -> Self {
        let rounded = Self {
            single: true,
            precision: PrecisionSwitch::default(),
            ..self.clone()
        };
        rounded.set_precision(Precision::Fast);
        rounded
    }

    pub fn is_sample(&self) -> bool {
        self.inflation > 1.0
    }

    pub fn check_offsets(&self, offsets: usize) -> Result<()> {
        let outputs = self.layout().outputs;
        ensure!(
            offsets == 0 || offsets == outputs,
            Shape,
            "each row has {offsets} offsets, but this model needs {outputs}: one for each score"
        );
        Ok(())
    }

    pub fn precision(&self) -> Precision {
        if self.single && !self.shape.sparse && !self.shape.joint && self.precision.is_fast() {
            Precision::Fast
        } else {
            Precision::Full
        }
    }

    pub fn set_precision(&self, precision: Precision) {
        self.precision.set_fast(precision == Precision::Fast);
    }

    pub fn passes(&self) -> f64 {
        self.rows_read.total() / self.shape.rows as f64
    }

    /// Moves the intercepts between the user's coordinates and the centred ones: `sign` is 1 going in, −1 coming out.
    pub fn shift_intercepts(&self, w: &mut [f64], sign: f64) {
        let Some(centre) = &self.centre else { return };
        let layout = self.layout();
        let (coefficients, intercepts) = w.split_at_mut(layout.coefficients());
        for (k, intercept) in intercepts.iter_mut().enumerate() {
            let shift = if layout.is_multinomial() {
                let term = |(j, centre): (usize, &f64)| coefficients[layout.unknown(j, k)] * centre;
                centre.iter().enumerate().map(term).sum()
            } else {
                vector::dot(coefficients, centre)
            };
            *intercept += sign * shift;
        }
    }
}
