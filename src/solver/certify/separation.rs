//! Finding a direction along which no row's margin falls and some rise, so that no finite optimum exists.
//!
//! Candidates come from quick heuristics, or else from `facial_reduction.rs`. Each is then checked on every row, so a report of separation is never a guess.

use nalgebra::{DMatrix, DVector};

use super::facial_reduction::{Existence, FacialReduction, median};
use super::margin_checks::{ClassGains, Gains, separated_by_margins};
use super::thresholds::threshold_directions;
use crate::kernel::{Cholesky, sort_by, vector};
use crate::losses::Derivatives;
use crate::outcomes::{Error, Result, fail, listing};
use crate::solver::penalty::Penalty;
use crate::solver::risk::{JointRisk, Risk, Structure};
use crate::solver::step::{ColumnBlock, ExactBlock};

/// The margins, in log-odds, below which a row counts as near the boundary. Which one works depends on how far the fit has run.
const NEAR_MARGINS: [f64; 3] = [4.0, 10.0, 20.0];

/// How far each candidate is followed before the next is drawn up.
const STRIDES: [f64; 5] = [30.0, 1e3, 3e4, 1e6, 0.0];

/// The null vectors that are tried by themselves. Each can take a pass.
const SINGLE_CANDIDATES: usize = 32;

/// Each test returns an error that describes the separation, if it finds one.
pub(crate) struct Separation<'a> {
    pub risk: &'a dyn Risk,
    pub penalty: &'a Penalty,
}

impl Separation<'_> {
    /// Whether the loss keeps falling as a margin grows. Otherwise separated classes still have a finite optimum.
    fn rewards_margins(&self) -> bool {
        const FAR: f64 = 20.0;
        let info = self.risk.info();
        if info.properties.link.is_some() {
            return true;
        }
        // The row is of the second class.
        let scores: &[f64] = if info.properties.is_multinomial {
            &[0.0, FAR]
        } else {
            &[FAR]
        };
        let mut far = Derivatives {
            targets: vec![1.0],
            ..Derivatives::default()
        };
        far.evaluate(info.loss, scores);
        far.slopes[scores.len() - 1] < 0.0
    }

    /// Whether an unknown can move with the sign of `direction` without limit and at no cost.
    fn is_free(&self, unknown: usize, direction: f64) -> bool {
        self.penalty.freedom(self.penalty.layout.column(unknown))[usize::from(direction > 0.0)]
    }

    /// Tries the point `w` itself. On data that it does not separate, this stops within a few rows.
    pub fn check_point(&self, w: &[f64]) -> Result<()> {
        if !self.rewards_margins() {
            return Ok(());
        }
        let layout = self.penalty.layout;
        let mut w = w.to_vec();
        if layout.is_multinomial() {
            // A softmax's column that is bounded on one side can be shifted to the other, which changes no margin.
            for (column, own) in w.chunks_exact_mut(layout.outputs).enumerate() {
                let shift = match self.penalty.freedom(column) {
                    [false, true] => own.iter().copied().fold(0.0, f64::min),
                    [true, false] => own.iter().copied().fold(0.0, f64::max),
                    _ => 0.0,
                };
                for w in own {
                    *w -= shift;
                }
            }
        }
        for (unknown, w) in w.iter_mut().enumerate() {
            if !self.is_free(unknown, *w) {
                *w = 0.0;
            }
        }
        if let Err(error) = self.verify(&w) {
            // One column makes a better message than all of them.
            self.check_columns()?;
            return Err(error);
        }
        Ok(())
    }

    /// Tries a threshold on each column.
    pub fn check_columns(&self) -> Result<()> {
        if let Some(shard) = self.risk.in_memory()
            && self.rewards_margins()
        {
            for direction in threshold_directions(shard, self.penalty) {
                self.verify(&direction)?;
            }
        }
        Ok(())
    }

    /// Whether some direction among the columns without a penalty may have lost all its curvature at `w`, where the objective
    /// has a `value`. A smooth fit's proof finds that out by itself, but one with kinks or bounds passes over it.
    pub fn curvature_may_have_vanished(&self, w: &DVector<f64>, value: f64) -> Result<bool> {
        /// The curvature along a whole coefficient, against the objective, near which its slope counts as rounding.
        const UNSEEN: f64 = 1e-20;
        let layout = self.penalty.layout;
        let own_columns = self.risk.info().columns();
        let largest = |column: usize| w.rows_range(layout.span(column)).amax();
        let may_escape = |&column: &usize| match self.penalty.freedom(column) {
            [false, false] => false,
            [true, true] => true,
            _ => largest(column) > 0.0,
        };
        let columns = Vec::from_iter((0..layout.columns()).filter(may_escape));
        if !self.rewards_margins() || columns.iter().all(|&column| column >= own_columns) {
            return Ok(false);
        }
        if !self
            .risk
            .shape()
            .budget
            .holds_matrix(columns.len() * layout.outputs)
        {
            return Ok(true);
        }
        let free =
            ExactBlock::examined(ColumnBlock::new(self.risk, self.penalty, w, columns), value)?;
        let own = free.block.restrict(w.as_slice());
        let is_unseen =
            |(&w, curvature): (&f64, &f64)| w != 0.0 && curvature * w * w < UNSEEN * value;
        Ok(free.null_space.has_vanished || own.iter().zip(&free.diagonal).any(is_unseen))
    }

    /// Settles the question for any number of unknowns, and whatever point a fit has reached. It takes some hundred passes.
    pub fn decide(&self, is_interrupted: &dyn Fn() -> bool) -> Result<Existence> {
        if !self.rewards_margins() {
            return Ok(Existence::Finite);
        }
        self.check_columns()?;
        FacialReduction::new(self.risk, self.penalty)?
            .decide(&|direction| self.verify(direction), is_interrupted)
    }

    /// Tries all that would show that an optimizer which has reached `w` is on its way to infinity. Returns `false` if that
    /// needs a larger matrix than may be formed.
    pub fn search(&self, w: &[f64]) -> Result<bool> {
        self.check_columns()?;
        self.check_point(w)?;
        let layout = self.penalty.layout;
        let escapes = |&column: &usize| {
            layout
                .span(column)
                .any(|unknown| self.is_free(unknown, w[unknown]))
        };
        let features: Vec<usize> = (0..layout.features).filter(escapes).collect();
        let unknowns: Vec<usize> = features
            .iter()
            .flat_map(|&j| layout.span(j))
            .chain(layout.intercepts())
            .collect();
        if !self.rewards_margins() || features.is_empty() {
            return Ok(true);
        }
        if !self.risk.shape().budget.permits_matrix(unknowns.len()) {
            return Ok(false);
        }
        for margin in NEAR_MARGINS {
            self.check_null_space(w, margin, &features, &unknowns)?;
        }
        Ok(true)
    }

    /// The rows that stay near the boundary pin down part of `w`. What they leave free is the candidate.
    fn check_null_space(
        &self,
        w: &[f64],
        margin: f64,
        features: &[usize],
        unknowns: &[usize],
    ) -> Result<()> {
        let mut far = w.to_vec();
        let mut last_nullity = None;
        for stride in STRIDES {
            let factor = Cholesky::new(self.near_gram(&far, margin, features, unknowns)?);
            let nullity = Some(factor.weak().len());
            if nullity == last_nullity {
                break;
            }
            last_nullity = nullity;
            let add_null_vector = |weak: usize, amount: f64, direction: &mut [f64]| {
                for (z, &unknown) in factor.null_vector(weak).iter().zip(unknowns) {
                    direction[unknown] += amount * z;
                }
            };
            let mut direction = vec![0.0; w.len()];
            for &weak in factor.weak() {
                add_null_vector(weak, w[unknowns[weak]], &mut direction);
            }
            self.verify(&direction)?;
            // Further along it, the rows that it harms come to the boundary, and so pin down the next candidate.
            vector::axpy(stride, &direction, &mut far);
            for &weak in factor.weak().iter().take(SINGLE_CANDIDATES) {
                for sign in [1.0, -1.0] {
                    direction.fill(0.0);
                    add_null_vector(weak, sign, &mut direction);
                    self.verify(&direction)?;
                }
            }
        }
        Ok(())
    }

    /// A Gram matrix of some `features` and the intercept, which sees each margin that is below a `limit` at `w`.
    fn near_gram(
        &self,
        w: &[f64],
        limit: f64,
        features: &[usize],
        unknowns: &[usize],
    ) -> Result<DMatrix<f64>> {
        match self.risk.structure() {
            Structure::Sum(rows) => {
                rows.matrix(unknowns.len(), &|shard| shard.near_gram(w, limit, features))
            }
            Structure::Joint(joint) => {
                let near = joint.loss().expand_near(joint.scores(w), limit);
                Ok(joint.hessian_on(&near, unknowns))
            }
        }
    }

    /// Fails if a direction is free, and separates the classes.
    fn verify(&self, direction: &[f64]) -> Result<()> {
        let allowed =
            |(unknown, &d): (usize, &f64)| d == 0.0 || (d.is_finite() && self.is_free(unknown, d));
        if !direction.iter().enumerate().all(allowed) || direction.iter().all(|&d| d == 0.0) {
            return Ok(());
        }
        let direction = &self.without_shared_part(direction);
        let sums = match self.risk.structure() {
            Structure::Sum(rows) => rows.sum(&|shard| shard.count_gains(direction).into_sums())?,
            Structure::Joint(joint) => return self.verify_joint(joint, direction),
        };
        let gains = Gains::from_sums(&sums);
        if gains.separate() {
            return Err(self.describe(direction, &self.separated_classes(&gains.classes)));
        }
        Ok(())
    }

    /// What all classes of a softmax share moves no margin, and would only add to the allowance for rounding.
    fn without_shared_part(&self, direction: &[f64]) -> Vec<f64> {
        /// Entries that agree to this share of their size differ only by rounding.
        const SAME: f64 = 1e-10;
        let layout = self.penalty.layout;
        let mut direction = direction.to_vec();
        if layout.is_multinomial() {
            for column in direction.chunks_exact_mut(layout.outputs) {
                let shared = median(column);
                for d in column {
                    let own = *d - shared;
                    *d = if own.abs() > SAME * shared.abs() {
                        own
                    } else {
                        0.0
                    };
                }
            }
        }
        direction
    }

    /// One column makes a better message than all of them, so those that move the most are also tried alone.
    fn verify_joint(&self, joint: &JointRisk<'_>, direction: &[f64]) -> Result<()> {
        let Some(object) = separated_by_margins(joint, direction) else {
            return Ok(());
        };
        let mut columns = vector::non_zeros(&direction[..joint.info.columns()]);
        sort_by(&mut columns, |&a, &b| {
            direction[b].abs().total_cmp(&direction[a].abs())
        });
        for &column in columns.iter().take(SINGLE_CANDIDATES) {
            let mut alone = vec![0.0; direction.len()];
            alone[column] = direction[column];
            if let Some(object) = separated_by_margins(joint, &alone) {
                return Err(self.describe(&alone, object));
            }
        }
        Err(self.describe(direction, object))
    }

    fn separated_classes(&self, gains: &[ClassGains]) -> String {
        let names = &self.risk.info().names.classes;
        let mut whole = Vec::new();
        let mut parts = Vec::new();
        let mut spared = Vec::new();
        for (class, name) in gains.iter().zip(names.iter()) {
            if class.on_all_rivals == class.rows {
                whole.push(name);
            }
            let gaining = class.on_some_rival;
            if gaining > 0.0 {
                let plural = if gaining > 1.0 { "s" } else { "" };
                parts.push(format!("{gaining} row{plural} of class {name}"));
            } else {
                spared.push(name);
            }
        }
        match (&whole[..], &spared[..]) {
            ([a, b], _) if names.len() == 2 => format!("class {a} from class {b} completely"),
            ([one], _) => format!("class {one} from the rest"),
            ([_, ..], _) => format!("each of the classes {} from the rest", listing(whole)),
            ([], [only]) => format!("{} from class {only}", listing(parts)),
            ([], _) => format!("{} from the other classes", listing(parts)),
        }
    }

    fn describe(&self, direction: &[f64], object: &str) -> Error {
        let info = self.risk.info();
        let names = &self.risk.info().names;
        let matters = |column: &[f64]| {
            column
                .iter()
                .any(|&d| d != if column.len() > 1 { column[0] } else { 0.0 })
        };
        let columns: Vec<usize> = (0..info.columns())
            .filter(|j| matters(&direction[info.layout().span(*j)]))
            .collect();
        let subject = match columns[..] {
            [column] => names.column(column),
            _ => format!(
                "a combination of {}",
                listing(columns.iter().map(|&column| names.column(column)))
            ),
        };
        let firth = if info.properties.is_logistic() && !info.shape.joint {
            ", use `.firth()`"
        } else {
            ""
        };
        let has_factor_zero = |&column: &usize| {
            self.penalty
                .factors
                .as_ref()
                .is_some_and(|factors| factors[column][1] == 0.0)
        };
        let remedy = match columns.iter().any(has_factor_zero) {
            true => {
                "A factor of 0 in `penalty_factors` keeps every penalty off it: give it a positive factor and a penalty"
                    .to_owned()
            }
            false if !info.shape.in_memory && !info.shape.joint => format!("Let `tune_shards` choose a penalty{firth}"),
            false => format!("Let `fit_tuned` choose a penalty{firth}"),
        };
        fail!(
            Separation,
            "no finite fit exists: {subject} separates {object}. {remedy}, or drop the column"
        )
        .at(
            None,
            columns.first().copied().filter(|_| columns.len() == 1),
        )
    }
}
