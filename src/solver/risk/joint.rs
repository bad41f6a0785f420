//! A risk whose loss ties rows together, and so is no sum over shards. It answers the solver's questions itself.
//!
//! Its unknowns are the coefficients, then any thresholds as further features, and then any intercept.

use std::sync::{Arc, Mutex, PoisonError};

use nalgebra::DMatrix;

use super::definition::{Risk, Structure};
use super::info::ProblemInfo;
use super::reach::{DIRECTION_ERROR, ScoreMoves};
use super::sample::{Draw, EVEN};
use super::shard::{Gather, Shard, Tile};
use crate::kernel::{Design, Precision, parallel, vector};
use crate::losses::{ConditionalLoss, CumulativeLoss, Expansion, JointLoss, LinkFunction};
use crate::outcomes::Result;

/// The products with the Hessian that share a pass.
const PRODUCTS: usize = 16;

pub(crate) enum Tie {
    Thresholds(CumulativeLoss),
    Strata(ConditionalLoss),
}

pub(crate) struct JointRisk<'a> {
    pub info: ProblemInfo<'a>,
    pub tie: Tie,
    /// The rows with the user's own values, and an intercept.
    pub given: Shard<'a>,
    /// Rows that have the same loss, and keep more digits of it.
    pub own: Shard<'a>,
    /// The last point, since its value, its Hessian and its products are asked for in turn.
    last: Mutex<Option<(Vec<f64>, Arc<Expansion>)>>,
    /// The last Hessian, if it is small, since inference starts from the one that ended the fit.
    last_hessian: Mutex<Option<KnownHessian>>,
}

struct KnownHessian {
    w: Vec<f64>,
    unknowns: Vec<usize>,
    matrix: DMatrix<f64>,
}

impl<'a> JointRisk<'a> {
    pub fn new(tie: Tie, given: Shard<'a>, own: Shard<'a>) -> Self {
        let mut info = own.info.clone();
        if let Tie::Thresholds(loss) = &tie {
            info.thresholds = loss.order.len() - 2;
            info.convex = loss.link == LinkFunction::Logit || info.thresholds == 0;
        }
        info.shape.layout.features += info.thresholds;
        info.shape.in_memory = false;
        info.shape.joint = true;
        info.single = given.info.single;
        info.centre = info
            .centre
            .take()
            .map(|centre| Arc::new([&centre[..], &vec![0.0; info.thresholds]].concat()));
        Self {
            info,
            tie,
            given,
            own,
            last: Mutex::new(None),
            last_hessian: Mutex::new(None),
        }
    }

    /// The same risk, estimated from about `share` of the rows or of the strata. Rare classes get more.
    pub(super) fn draw(&self, share: f64) -> Self {
        let (rows, tie) = match &self.tie {
            Tie::Thresholds(loss) => {
                let all = loss.ranks.len();
                let mut counts = vec![0.0; loss.order.len()];
                for &rank in loss.ranks.iter() {
                    counts[usize::from(rank)] += 1.0;
                }
                let boost = |row: usize| {
                    all as f64 / (counts[usize::from(loss.ranks[row])] * counts.len() as f64)
                };
                let Draw { rows, inflation } =
                    Draw::stratified(all, |row| share * (EVEN + (1.0 - EVEN) * boost(row)));
                let loss = loss.on_rows(&rows, &inflation);
                (rows, Tie::Thresholds(loss))
            }
            Tie::Strata(loss) => {
                let Draw {
                    rows: places,
                    inflation,
                } = Draw::stratified(loss.strata.len(), |_| share);
                let rows = places
                    .iter()
                    .flat_map(|&place| loss.strata[place].rows.clone())
                    .collect();
                (rows, Tie::Strata(loss.on_strata(&places, &inflation)))
            }
        };
        Self::new(tie, self.given.part(&rows), self.own.part(&rows))
    }

    pub fn loss(&self) -> &dyn JointLoss {
        match &self.tie {
            Tie::Thresholds(loss) => loss,
            Tie::Strata(loss) => loss,
        }
    }

    /// The unknowns of the columns with any intercept, and those of the thresholds.
    fn split<'v>(&self, v: &'v [f64]) -> (Vec<f64>, &'v [f64]) {
        let thresholds = self.info.threshold_unknowns();
        (
            [&v[..thresholds.start], &v[thresholds.end..]].concat(),
            &v[thresholds],
        )
    }

    /// The reverse.
    fn joined(&self, mut columns: Vec<f64>, thresholds: &[f64]) -> Vec<f64> {
        let first = self.info.threshold_unknowns().start;
        columns.splice(first..first, thresholds.iter().copied());
        columns
    }

    /// The changes in the scores and the thresholds along `v`.
    pub fn changes(&self, v: &[f64]) -> Vec<f64> {
        let (columns, thresholds) = self.split(v);
        let mut changes = self.own.design.scores(&columns, 1, Precision::Full);
        changes.extend(thresholds);
        changes
    }

    /// The transpose of that.
    pub fn correlate(&self, factors: &[f64]) -> Vec<f64> {
        self.joined(self.own.correlate(factors), &factors[self.own.rows()..])
    }

    pub fn scores(&self, w: &[f64]) -> Vec<f64> {
        let mut scores = self.changes(w);
        self.own.add_offsets(0..self.own.rows(), &mut scores);
        scores
    }

    pub fn expansion(&self, w: &[f64]) -> Arc<Expansion> {
        let last = || self.last.lock().unwrap_or_else(PoisonError::into_inner);
        // The lock is not held during the work, and an expansion that is not wanted is freed before it.
        let known = last().take().filter(|(at, _)| vector::equal(at, w));
        let expansion = match known {
            Some((_, expansion)) => expansion,
            None => Arc::new(self.loss().expand(self.scores(w))),
        };
        *last() = Some((w.to_vec(), expansion.clone()));
        expansion
    }

    pub(super) fn evaluate(&self, w: &[f64]) -> (f64, Vec<f64>) {
        let at = self.expansion(w);
        (at.value, self.correlate(&at.slopes))
    }

    pub(super) fn hessian_product(&self, w: &[f64], v: &[f64]) -> Vec<f64> {
        let mut changes = self.changes(v);
        self.loss().multiply(&self.expansion(w), &mut changes);
        self.correlate(&changes)
    }

    /// The Hessian's rows and columns for some unknowns.
    pub(super) fn hessian_at(&self, w: &[f64], unknowns: &[usize]) -> DMatrix<f64> {
        let last = || {
            self.last_hessian
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let known = last()
            .take()
            .filter(|known| vector::equal(&known.w, w) && known.unknowns == unknowns);
        let matrix = match known {
            Some(known) => known.matrix,
            None => self.hessian_on(&self.expansion(w), unknowns),
        };
        if matrix.len() <= self.own.rows() {
            *last() = Some(KnownHessian {
                w: w.to_vec(),
                unknowns: unknowns.to_vec(),
                matrix: matrix.clone(),
            });
        }
        matrix
    }

    /// The same from any expansion.
    pub fn hessian_on(&self, at: &Expansion, unknowns: &[usize]) -> DMatrix<f64> {
        let thresholds = self.info.threshold_unknowns();
        let intercept = self.info.layout().features;
        let mut features: Vec<usize> = unknowns
            .iter()
            .copied()
            .filter(|&j| j < thresholds.start)
            .collect();
        features.sort_unstable();
        let design = if features.len() == thresholds.start {
            self.own.design.clone()
        } else {
            self.own.design.select_columns(&features)
        };
        let place = |&unknown: &usize| match features.binary_search(&unknown) {
            Ok(place) => place,
            Err(_) if unknown == intercept => features.len(),
            Err(_) => design.columns() + unknown - thresholds.start,
        };
        let places: Vec<usize> = unknowns.iter().map(place).collect();
        self.hessian(at, &design)
            .select_rows(&places)
            .select_columns(&places)
    }

    /// For the columns of a design, and then the thresholds.
    fn hessian(&self, at: &Expansion, design: &Design<'_>) -> DMatrix<f64> {
        let rows = design.rows();
        let columns = design.columns();
        let size = columns + self.info.thresholds;
        let mut matrix = DMatrix::zeros(size, size);
        // Thresholds tie no score to another, so the columns' own block is a Gram matrix. All else takes products.
        let known = match self.tie {
            Tie::Thresholds(_) => columns,
            Tie::Strata(_) => 0,
        };
        if known > 0 {
            let roots = Vec::from_iter(at.diagonal[..rows].iter().map(|h| h.sqrt()));
            let gram = design.gram(&roots, 1, Precision::Full);
            matrix.view_mut((0, 0), (known, known)).copy_from(&gram);
        }
        for first in (known..size).step_by(PRODUCTS) {
            let count = PRODUCTS.min(size - first);
            let planes = self.slope_changes(at, design, first, count);
            let planes = planes.chunks_exact(at.scores.len());
            let products =
                design.correlations(&Vec::from_iter(planes.clone().map(|plane| &plane[..rows])));
            self.info.rows_read.add(rows);
            for (k, plane) in planes.enumerate() {
                let of_columns = products.iter().skip(k).step_by(count);
                for (j, &entry) in of_columns.chain(&plane[rows..]).enumerate() {
                    matrix[(j, first + k)] = entry;
                    matrix[(first + k, j)] = entry;
                }
            }
        }
        matrix
    }

    /// How the slopes of the scores and the thresholds change with each of `count` unknowns from the `first` on. Those are all
    /// columns of the design, or all thresholds.
    fn slope_changes(
        &self,
        at: &Expansion,
        design: &Design<'_>,
        first: usize,
        count: usize,
    ) -> Vec<f64> {
        /// A product with the loss's Hessian takes as long for a score as this many multiply-adds.
        const PRODUCT: usize = 20;
        let columns = design.columns();
        let height = at.scores.len();
        let mut planes = if first < columns {
            let units = DMatrix::from_fn(count, columns, |k, j| f64::from(j == first + k));
            design.scores(units.as_slice(), count, Precision::Full)
        } else {
            let mut planes = vec![0.0; count * height];
            for (k, plane) in planes.chunks_exact_mut(height).enumerate() {
                plane[design.rows() + first + k - columns] = 1.0;
            }
            planes
        };
        let parts = parallel::parts(PRODUCT * count * height, 0);
        parallel::fill(&mut planes, height, parts, &|_, planes| {
            for plane in planes.chunks_exact_mut(height) {
                self.loss().multiply(at, plane);
            }
        });
        planes
    }

    /// See [`Risk::curvature_moments`](super::Risk). Within strata, the squares are only near the Hessian's diagonal.
    pub(super) fn curvature_moments(&self, w: &[f64], gather: Gather) -> (Vec<f64>, f64) {
        let at = self.expansion(w);
        let (of_rows, of_thresholds) = at.diagonal.split_at(self.own.rows());
        let moments = if gather == Gather::Squares {
            let copy = |tile: Tile<'_>| tile.scores.copy_from_slice(&of_rows[tile.rows]);
            self.joined(self.own.pass(&[], gather, 0, &copy), of_thresholds)
        } else {
            let intercept = self.info.layout().features;
            let along_intercept = Vec::from_iter((0..w.len()).map(|j| f64::from(j == intercept)));
            self.hessian_product(w, &along_intercept)
        };
        (moments, vector::dot(of_rows, of_rows))
    }

    /// Visits the change in each margin along `z`, with its rounding.
    pub fn margins(&self, z: &[f64], epsilon: f64, visit: &mut dyn FnMut(f64, f64)) {
        let rows = self.given.rows();
        let (mut columns, thresholds) = self.split(z);
        columns.resize(self.given.layout().unknowns(), 0.0);
        let mut changes = vec![0.0; rows];
        let mut noise = vec![0.0; rows];
        for row in 0..rows {
            self.given.add_score_changes(
                row,
                &columns,
                epsilon,
                &mut changes[row..=row],
                &mut noise[row..=row],
            );
        }
        changes.extend(thresholds);
        noise.extend(thresholds.iter().map(|z| DIRECTION_ERROR * z.abs()));
        self.info.rows_read.add(rows);
        self.loss().margins(&changes, &noise, visit);
    }

    pub(super) fn margin_moves(&self, z: &[f64]) -> ScoreMoves {
        let mut moves = ScoreMoves::default();
        self.margins(z, self.info.epsilon(), &mut |margin, noise| {
            moves.add([margin], noise)
        });
        moves
    }
}

impl Risk for JointRisk<'_> {
    fn info(&self) -> &ProblemInfo<'_> {
        &self.info
    }

    fn structure(&self) -> Structure<'_> {
        Structure::Joint(self)
    }

    fn sample(&self, share: f64, _: Option<&[f64]>) -> Result<Box<dyn Risk + '_>> {
        Ok(Box::new(self.draw(share)))
    }
}
