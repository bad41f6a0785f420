//! The sums over rows that are in memory.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use nalgebra::DMatrix;

use super::Shape;
use super::info::ProblemInfo;
use super::layout::Layout;
use crate::inputs::{Observations, Targets};
use crate::kernel::{Dense, Design, Rounded, Sweep, long, parallel, vector, zeros};
use crate::losses::{Derivatives, Needs, RowHessians};

/// Rows that are in memory together.
pub(crate) struct Shard<'a> {
    pub info: ProblemInfo<'a>,
    /// The rows as the user gave them.
    pub data: Observations<'a>,
    /// The rows, centred and with the intercept.
    pub design: Design<'a>,
    /// In a sample, how many rows each stands for.
    pub inflation: Option<Vec<f64>>,
    /// The last point at which curvature was wanted, since products come in runs.
    pub(super) hessians: Mutex<Option<(Vec<f64>, Arc<RowHessians>)>>,
    /// What a sample adds to the chances of the rows that have rare columns.
    pub(super) boosts: OnceLock<Option<Vec<f64>>>,
    /// The rows of high leverage, once they have been looked for.
    pub(super) high_leverage: OnceLock<Vec<usize>>,
    /// Kept for the next fit of a path.
    pub(super) rounded: Mutex<Option<Rounded>>,
    /// Likewise, with the mean loss where it was formed.
    pub(super) lagged: Mutex<Option<(f64, DMatrix<f64>)>>,
}

/// What the visitor of a pass works with, on one thread.
pub(crate) struct Tile<'a> {
    pub rows: Range<usize>,
    /// One output after the other. The factors for `Xᵀ` are left here.
    pub scores: &'a mut [f64],
    pub loss: &'a mut Derivatives,
    /// Sums of the visitor's own.
    pub extras: &'a mut [f64],
}

/// The sum over the columns of `X` that a pass returns before its extras.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gather {
    Nothing,
    Entries,
    Squares,
}

/// Whether a point is all zeros, so that its scores take no product.
pub(crate) fn is_cold(w: &[f64]) -> bool {
    w.iter().all(|&w| w == 0.0)
}

impl<'a> Shard<'a> {
    pub fn new(info: ProblemInfo<'a>, data: Observations<'a>) -> Self {
        let design = match &info.centre {
            Some(centre) => data.design.centred(centre.clone()),
            None => data.design.clone(),
        };
        Self::of(design.with_intercept(info.layout().intercept), info, data)
    }

    pub(super) fn of(design: Design<'a>, info: ProblemInfo<'a>, data: Observations<'a>) -> Self {
        let design = design.with_scratch(info.shape.budget.for_partial_sums());
        Self {
            design,
            info,
            data,
            inflation: None,
            hessians: Mutex::new(None),
            boosts: OnceLock::new(),
            high_leverage: OnceLock::new(),
            rounded: Mutex::new(None),
            lagged: Mutex::new(None),
        }
    }

    /// A shard whose every sum is zeros.
    pub fn without_rows(info: ProblemInfo<'a>) -> Self {
        let data = Observations {
            design: Design::dense(Dense::<f64>::row_major(&[], 0, info.layout().features)),
            targets: Targets::Classes(Arc::default()),
            weights: None,
            weight_unit: 1.0,
            offsets: None,
            names: info.names.clone(),
        };
        Self::new(info, data)
    }

    /// The risk on a copy of some columns, given in rising order. Also returns where each row came from, if they have moved.
    pub fn narrowed(&self, columns: &[usize]) -> (Shard<'a>, Option<Vec<usize>>) {
        let (data, order) = self.narrowed_rows(columns);
        let mut info = self.info.narrowed(columns.len(), data.design.row_length());
        info.names = info.names.on_columns(columns, self.layout().features);
        let data = Observations {
            names: info.names.clone(),
            ..data
        };
        (Shard::new(info, data), order)
    }

    /// That copy by itself. It is centred already.
    pub fn narrowed_rows(&self, columns: &[usize]) -> (Observations<'static>, Option<Vec<usize>>) {
        let (design, order) = self.design.narrowed(columns);
        let rows = match &order {
            Some(order) => self.data.select(order),
            None => self.data.clone(),
        };
        let copy = Observations {
            design: design.with_intercept(false),
            targets: rows.targets,
            weights: rows.weights,
            weight_unit: rows.weight_unit,
            offsets: rows.offsets,
            names: rows.names,
        };
        (copy, order)
    }

    /// The same risk on the same storage, with nothing remembered.
    pub fn twin(&self) -> Shard<'a> {
        Shard::of(self.design.clone(), self.info.clone(), self.data.clone())
    }

    /// The part of the risk that comes from some rows.
    pub fn part(&self, rows: &[usize]) -> Shard<'a> {
        let mut info = self.info.clone();
        info.shape.rows = rows.len();
        Shard::of(self.design.select(rows), info, self.data.select(rows))
    }

    /// Nearly the same risk, on a copy of the rows in fewer bytes. It can prove nothing of this one.
    pub fn rounded(&self) -> Self {
        let kept = self
            .rounded
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let copy = kept.unwrap_or_else(|| self.design.round());
        self.keep_rounded(Some(copy.clone()));
        Self::of(
            self.design.rounded(copy),
            self.info.rounded(),
            self.data.clone(),
        )
    }

    pub fn keep_rounded(&self, copy: Option<Rounded>) {
        *self.rounded.lock().unwrap_or_else(PoisonError::into_inner) = copy;
    }

    pub fn keep_hessian(&self, loss: f64, hessian: DMatrix<f64>) {
        *self.lagged.lock().unwrap_or_else(PoisonError::into_inner) = Some((loss, hessian));
    }

    /// The one that was kept, if the mean `loss` has changed so little since that the rows' curvatures cannot have changed much.
    pub fn lagged_hessian(&self, loss: f64) -> Option<DMatrix<f64>> {
        const CHANGE: f64 = 0.03;
        let kept = self.lagged.lock().unwrap_or_else(PoisonError::into_inner);
        let (then, hessian) = kept.as_ref()?;
        ((loss - then).abs() <= CHANGE * then).then(|| hessian.clone())
    }

    pub fn shape(&self) -> Shape {
        self.info.shape
    }

    pub fn layout(&self) -> Layout {
        self.info.layout()
    }

    /// A row's share of the total weight.
    pub fn share(&self, row: usize) -> f64 {
        self.data.weight(row) * self.info.scale
    }

    pub fn rows(&self) -> usize {
        self.design.rows()
    }

    /// One threaded pass: the scores of each of `weights` go to `visit`, and its factors are gathered over `X`.
    pub fn pass(
        &self,
        weights: &[&[f64]],
        gather: Gather,
        extras: usize,
        visit: &(dyn Fn(Tile<'_>) + Sync),
    ) -> Vec<f64> {
        let outputs = self.layout().outputs;
        let precision = self.info.precision();
        let gathered = if gather == Gather::Nothing {
            0
        } else {
            self.layout().unknowns()
        };
        // A part of a dense pass also has a copy of the weights.
        let kept = if self.design.is_sparse() {
            gathered
        } else {
            self.layout().unknowns()
        };
        let part = |rows: Range<usize>| {
            let mut result = zeros(gathered + extras);
            let mut loss = Derivatives::default();
            let (sum, extras) = result.split_at_mut(gathered);
            let visit = &mut |rows, scores: &mut [f64]| {
                visit(Tile {
                    rows,
                    scores,
                    loss: &mut loss,
                    extras,
                })
            };
            let squares = gather == Gather::Squares;
            let sweep = Sweep {
                outputs,
                weights,
                sum,
                squares,
                precision,
                visit,
            };
            self.design.sweep(rows, sweep);
            result
        };
        self.info.rows_read.add(self.rows());
        let parts = self.design.parts(outputs, kept);
        parallel::reduce(0..self.rows(), parts, &part, long::added)
    }

    /// Adds the offsets to some rows' scores.
    pub fn add_offsets(&self, rows: Range<usize>, scores: &mut [f64]) {
        let Some(offsets) = &self.data.offsets else {
            return;
        };
        let outputs = self.layout().outputs;
        let planes = scores.chunks_exact_mut(rows.len().max(1)).take(outputs);
        for (k, plane) in planes.enumerate() {
            for (score, row) in plane.iter_mut().zip(rows.clone()) {
                *score += offsets[row * outputs + k];
            }
        }
    }

    /// Evaluates the loss at some rows' scores, offsets included, without their weights.
    pub fn loss_at(&self, rows: Range<usize>, scores: &[f64], loss: &mut Derivatives) {
        self.evaluate_loss(Needs::All, rows, scores, loss);
    }

    fn evaluate_loss(
        &self,
        needs: Needs,
        rows: Range<usize>,
        scores: &[f64],
        loss: &mut Derivatives,
    ) {
        loss.targets.clear();
        match &self.data.targets {
            Targets::Classes(classes) => loss
                .targets
                .extend(classes[rows].iter().map(|&class| f64::from(class))),
            Targets::Soft(targets) => loss.targets.extend_from_slice(&targets[rows]),
        }
        loss.evaluate_only(needs, self.info.loss, scores);
        self.note_failure(loss);
    }

    #[inline]
    fn note_failure(&self, loss: &mut Derivatives) {
        if let Some(error) = loss.failure.take() {
            self.info.failure.get_or_init(|| error);
        }
    }

    /// Replaces one row's scores, which have no offsets yet, by its slopes. `loss` is scratch space.
    #[inline(always)]
    pub fn slopes_of(&self, row: usize, scores: &mut [f64], loss: &mut Derivatives) {
        if self.data.offsets.is_some() {
            self.add_offsets(row..row + 1, scores);
        }
        loss.of_row(
            Needs::Slopes,
            self.info.loss,
            scores,
            self.data.targets.get(row),
        );
        self.note_failure(loss);
    }

    /// The mean loss, for half the products that its gradient would take.
    pub fn value(&self, w: &[f64]) -> f64 {
        let sums = self.pass(&[w], Gather::Nothing, 1, &|tile| {
            self.add_offsets(tile.rows.clone(), tile.scores);
            self.loss_at(tile.rows.clone(), tile.scores, tile.loss);
            tile.extras[0] += self.mean(tile.rows, &tile.loss.values);
        });
        sums[0]
    }

    /// The rows' part of the mean of `values`.
    pub fn mean(&self, rows: Range<usize>, values: &[f64]) -> f64 {
        let total = match &self.data.weights {
            Some(weights) => vector::dot(&weights[rows], values),
            None => vector::sum(values),
        };
        self.info.scale * total
    }

    /// Multiplies each plane of `values` by the rows' shares of the mean.
    pub fn weigh(&self, rows: Range<usize>, values: &mut [f64]) {
        let scale = self.info.scale;
        let Some(weights) = &self.data.weights else {
            for value in values {
                *value *= scale;
            }
            return;
        };
        for plane in values.chunks_exact_mut(rows.len().max(1)) {
            for (value, weight) in plane.iter_mut().zip(&weights[rows.clone()]) {
                *value *= weight * scale;
            }
        }
    }

    /// The gradient, then the value.
    pub(super) fn evaluate(&self, w: &[f64]) -> Vec<f64> {
        let cold = is_cold(w);
        let weights: &[&[f64]] = if cold { &[] } else { &[w] };
        self.pass(weights, Gather::Entries, 1, &|tile| {
            if cold {
                tile.scores.fill(0.0);
            }
            self.add_offsets(tile.rows.clone(), tile.scores);
            tile.extras[0] += self.differentiate(tile.rows, tile.scores, tile.loss);
        })
    }

    /// Replaces some rows' scores by their weighted slopes, and returns their part of the mean loss. `loss` is scratch space.
    pub(super) fn differentiate(
        &self,
        rows: Range<usize>,
        scores: &mut [f64],
        loss: &mut Derivatives,
    ) -> f64 {
        self.evaluate_loss(Needs::ValuesAndSlopes, rows.clone(), scores, loss);
        let scale = self.info.scale;
        if let Some(weights) = &self.data.weights {
            let height = rows.len().max(1);
            let weights = &weights[rows.clone()];
            for (scores, slopes) in scores
                .chunks_exact_mut(height)
                .zip(loss.slopes.chunks_exact(height))
            {
                for ((score, slope), weight) in scores.iter_mut().zip(slopes).zip(weights) {
                    *score = slope * (weight * scale);
                }
            }
        } else {
            for (score, slope) in scores.iter_mut().zip(&loss.slopes) {
                *score = slope * scale;
            }
        }
        self.mean(rows, &loss.values)
    }

    /// Adds the gradient of the mean of some rows' weighted losses.
    pub fn add_batch_gradient(&self, w: &[f64], rows: &[usize], gradient: &mut [f64]) {
        let layout = self.layout();
        let mut loss = Derivatives::default();
        let add = |factor: f64, from: &[f64], to: &mut [f64]| {
            for (to, from) in to.iter_mut().zip(from) {
                *to += factor * from;
            }
        };
        for &row in rows {
            let mut scores = vec![0.0; layout.outputs];
            self.design
                .for_each_with_intercept(row, |j, x| add(x, &w[layout.span(j)], &mut scores));
            self.add_offsets(row..row + 1, &mut scores);
            self.loss_at(row..row + 1, &scores, &mut loss);
            let share = self.data.weight(row) / rows.len() as f64;
            self.design.for_each_with_intercept(row, |j, x| {
                add(share * x, &loss.slopes, &mut gradient[layout.span(j)])
            });
        }
        self.info.rows_read.add(rows.len());
    }

    /// `Xᵀ·factors`, where the factors are given for all rows, one output after the other.
    pub fn correlate(&self, factors: &[f64]) -> Vec<f64> {
        self.correlate_each(&[factors])
    }

    /// The same for several sets of factors, in one pass. A column's results lie together, set after set.
    pub fn correlate_each(&self, sets: &[&[f64]]) -> Vec<f64> {
        self.info.rows_read.add(self.rows());
        let rows = self.rows();
        let outputs = self.layout().outputs;
        let planes = sets
            .iter()
            .flat_map(|set| (0..outputs).map(move |k| &set[k * rows..][..rows]));
        self.design.correlations(&Vec::from_iter(planes))
    }

    /// Copies some rows' values from among those of all rows, for one output after the other.
    pub(super) fn copy_rows(&self, all: &[f64], rows: Range<usize>, tile: &mut [f64]) {
        for (plane, all) in tile
            .chunks_exact_mut(rows.len())
            .zip(all.chunks_exact(self.rows()))
        {
            plane.copy_from_slice(&all[rows.clone()]);
        }
    }
}
