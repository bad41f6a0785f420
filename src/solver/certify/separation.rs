//! Finding a direction along which no row's margin falls and some rise, so that no finite optimum exists.
//!
//! Candidates come from quick heuristics, or else from `facial_reduction.rs`. Each is then checked on every row, so a report of separation is never a guess.

use nalgebra::DVector;

use super::facial_reduction::{Existence, FacialReduction};
use super::thresholds::threshold_directions;
use crate::kernel::{Cholesky, Precision, vector};
use crate::losses::Derivatives;
use crate::outcomes::{Error, Result, fail, listing};
use crate::solver::penalty::Penalty;
use crate::solver::risk::{JointRisk, Risk, Shard, Structure, Tie};
use crate::solver::step::{ColumnBlock, ExactBlock};

/// The margins, in log-odds, below which a row counts as near the boundary. Which one works depends on how far the fit has run.
const NEAR_MARGINS: [f64; 3] = [4.0, 10.0, 20.0];

/// How far each candidate is followed before the next is drawn up.
const STRIDES: [f64; 5] = [30.0, 1e3, 3e4, 1e6, 0.0];

/// The null vectors that are tried by themselves. Each can take a pass.
const SINGLE_CANDIDATES: usize = 32;

/// A margin has risen once it is this many times its rounding.
const CLEAR_GAIN: f64 = 16.0;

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
        let (layout, mut w) = (self.penalty.layout, w.to_vec());
        // A softmax's column that is bounded on one side can be shifted to the other, which changes no margin.
        for (column, own) in w
            .chunks_exact_mut(layout.outputs)
            .enumerate()
            .filter(|_| layout.is_multinomial())
        {
            let shift = match self.penalty.freedom(column) {
                [false, true] => own.iter().copied().fold(0.0, f64::min),
                [true, false] => own.iter().copied().fold(0.0, f64::max),
                _ => 0.0,
            };
            own.iter_mut().for_each(|w| *w -= shift);
        }
        let free = |(unknown, &w): (usize, &f64)| if self.is_free(unknown, w) { w } else { 0.0 };
        // One column makes a better message than all of them.
        self.verify(&w.iter().enumerate().map(free).collect::<Vec<_>>())
            .map_err(|error| self.check_columns().err().unwrap_or(error))
    }

    /// Tries a threshold on each column.
    pub fn check_columns(&self) -> Result<()> {
        let Some(shard) = self.risk.in_memory().filter(|_| self.rewards_margins()) else {
            return Ok(());
        };
        threshold_directions(shard, self.penalty)
            .iter()
            .try_for_each(|direction| self.verify(direction))
    }

    /// Whether some direction among the columns without a penalty may have lost all its curvature at `w`, where the objective
    /// has a `value`. A smooth fit's proof finds that out by itself, but one with kinks or bounds passes over it.
    pub fn may_have_faded(&self, w: &DVector<f64>, value: f64) -> Result<bool> {
        /// The curvature along a whole coefficient, against the objective, near which its slope counts as rounding.
        const UNSEEN: f64 = 1e-20;
        let (layout, own_columns) = (self.penalty.layout, self.risk.info().columns());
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
        let free = ExactBlock::new(ColumnBlock::new(self.risk, self.penalty, w, columns))?
            .examine_null_space(value)?;
        let is_unseen = |(unknown, w): (usize, &f64)| {
            *w != 0.0 && free.diagonal[unknown] * w * w < UNSEEN * value
        };
        Ok(free.null_space.faded
            || free
                .block
                .restrict(w.as_slice())
                .iter()
                .enumerate()
                .any(is_unseen))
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
        let (mut far, mut open) = (w.to_vec(), usize::MAX);
        for stride in STRIDES {
            let factor = Cholesky::new(match self.risk.structure() {
                Structure::Joint(joint) => joint.hessian_on(
                    &joint.loss().expand_near(joint.scores(&far), margin),
                    unknowns,
                ),
                Structure::Sum(rows) => rows.matrix(unknowns.len(), &|shard| {
                    shard.near_gram(&far, margin, features)
                })?,
            });
            if std::mem::replace(&mut open, factor.weak().len()) == open {
                break;
            }
            let add_null_vector = |weak: usize, amount: f64, direction: &mut [f64]| {
                factor
                    .null_vector(weak)
                    .iter()
                    .zip(unknowns)
                    .for_each(|(z, &unknown)| direction[unknown] += amount * z);
            };
            let mut direction = vec![0.0; w.len()];
            factor
                .weak()
                .iter()
                .for_each(|&weak| add_null_vector(weak, w[unknowns[weak]], &mut direction));
            self.verify(&direction)?;
            // Further along it, the rows that it harms come to the boundary, and so pin down the next candidate.
            vector::axpy(stride, &direction, &mut far);
            for (&weak, sign) in factor
                .weak()
                .iter()
                .take(SINGLE_CANDIDATES)
                .flat_map(|weak| [(weak, 1.0), (weak, -1.0)])
            {
                direction.fill(0.0);
                add_null_vector(weak, sign, &mut direction);
                self.verify(&direction)?;
            }
        }
        Ok(())
    }

    fn verify(&self, direction: &[f64]) -> Result<()> {
        let allowed =
            |(unknown, &d): (usize, &f64)| d == 0.0 || (d.is_finite() && self.is_free(unknown, d));
        if !direction.iter().enumerate().all(allowed) || direction.iter().all(|&d| d == 0.0) {
            return Ok(());
        }
        // What all classes share moves no margin, and would only add to the allowance for rounding.
        let direction = &mut direction.to_vec();
        for column in direction
            .chunks_exact_mut(self.penalty.layout.outputs)
            .filter(|column| column.len() > 1)
        {
            let median = *column
                .to_vec()
                .select_nth_unstable_by(column.len() / 2, f64::total_cmp)
                .1;
            column.iter_mut().for_each(|d| {
                *d = if (*d - median).abs() > 1e-10 * median.abs() {
                    *d - median
                } else {
                    0.0
                }
            });
        }
        let counts = match self.risk.structure() {
            Structure::Sum(rows) => rows.sum(&|shard| shard.count_gains(direction))?,
            Structure::Joint(joint) => return self.verify_joint(joint, direction),
        };
        let (gains, losing) = counts.as_chunks::<3>();
        if losing[0] > 0.0 || gains.iter().all(|&[_, gaining, _]| gaining == 0.0) {
            return Ok(());
        }
        Err(self.describe(direction, &self.separated_classes(gains)))
    }

    /// One column makes a better message than all of them, so those that move the most are also tried alone.
    fn verify_joint(&self, joint: &JointRisk<'_>, direction: &[f64]) -> Result<()> {
        let verdict = |direction: &[f64]| {
            separated_by_margins(joint, direction)
                .map_or(Ok(()), |object| Err(self.describe(direction, object)))
        };
        verdict(direction).or_else(|whole| {
            let mut columns = vector::non_zeros(&direction[..joint.info.columns()]);
            columns.sort_by(|&a, &b| direction[b].abs().total_cmp(&direction[a].abs()));
            for &column in columns.iter().take(SINGLE_CANDIDATES) {
                let mut alone = vec![0.0; direction.len()];
                alone[column] = direction[column];
                verdict(&alone)?;
            }
            Err(whole)
        })
    }

    fn separated_classes(&self, gains: &[[f64; 3]]) -> String {
        let names = &self.risk.info().names;
        let classes = || gains.iter().zip(names.classes.iter());
        let whole: Vec<_> = classes()
            .filter(|([rows, _, on_all], _)| on_all == rows)
            .map(|(_, name)| name)
            .collect();
        match whole[..] {
            [a, b] if names.classes.len() == 2 => format!("class {a} from class {b} completely"),
            [one] => format!("class {one} from the rest"),
            [_, ..] => format!("each of the classes {} from the rest", listing(whole)),
            [] => {
                let parts = classes().filter(|([_, gaining, _], _)| *gaining > 0.0).map(
                    |(&[_, gaining, _], name)| {
                        format!(
                            "{gaining} row{} of class {name}",
                            if gaining > 1.0 { "s" } else { "" }
                        )
                    },
                );
                let mut spared = classes()
                    .filter(|([_, gaining, _], _)| *gaining == 0.0)
                    .map(|(_, name)| name);
                match (spared.next(), spared.next()) {
                    (Some(only), None) => format!("{} from class {only}", listing(parts)),
                    _ => format!("{} from the other classes", listing(parts)),
                }
            }
        }
    }

    fn describe(&self, direction: &[f64], object: &str) -> Error {
        let (info, names) = (self.risk.info(), &self.risk.info().names);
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
            false if info.shape.joint || names.is_member => "Set an `l2` penalty".to_owned(),
            false if !info.shape.in_memory => format!("Let `tune_shards` choose a penalty{firth}"),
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

/// What a direction separates, if some of a joint loss's margins rise along it and none falls.
fn separated_by_margins(joint: &JointRisk<'_>, direction: &[f64]) -> Option<&'static str> {
    let (mut some_rise, mut all_rise, mut none_falls) = (false, true, true);
    joint.margins(direction, f64::EPSILON, &mut |margin, noise| {
        some_rise |= margin > CLEAR_GAIN * noise;
        all_rise &= margin > CLEAR_GAIN * noise;
        none_falls &= margin >= -noise;
    });
    (some_rise && none_falls).then_some(match (&joint.tie, all_rise) {
        (Tie::Thresholds(_), true) => "each class from the next completely",
        (Tie::Thresholds(_), false) => "some rows from the classes below or above them",
        (Tie::Strata(_), true) => "the cases from the controls in every stratum",
        (Tie::Strata(_), false) => "some cases from the controls of their strata",
    })
}

impl Shard<'_> {
    /// A row's class, or `None` if its soft target counts for both.
    fn class(&self, row: usize) -> Option<usize> {
        let target = self.data.targets.get(row);
        (target.fract() == 0.0).then_some(target as usize)
    }

    /// For each class: its rows, those that gain on some rival, and those that gain on all. Then, whether any row loses.
    fn count_gains(&self, direction: &[f64]) -> Vec<f64> {
        let classes = self.data.classes();
        let (mut counts, mut changes, mut noise) = (
            vec![0.0; 3 * classes + 1],
            vec![0.0; classes],
            vec![0.0; classes],
        );
        // A single score is the second class's, against 0 for the first.
        let scored = classes - self.layout().outputs..;
        for row in 0..self.rows() {
            changes.fill(0.0);
            noise.fill(0.0);
            self.changes(
                row,
                direction,
                f64::EPSILON,
                &mut changes[scored.clone()],
                &mut noise[scored.clone()],
            );
            let own = self.class(row).unwrap_or(0);
            let margins = || {
                (0..classes)
                    .filter(|&k| k != own)
                    .map(|k| (changes[own] - changes[k], noise[own] + noise[k]))
            };
            let gains = margins()
                .filter(|(margin, noise)| *margin > CLEAR_GAIN * noise)
                .count();
            if !margins().all(|(margin, noise)| margin >= -noise)
                || (gains > 0 && self.class(row).is_none())
            {
                counts[3 * classes] = 1.0;
                break;
            }
            for (count, holds) in
                counts[3 * own..]
                    .iter_mut()
                    .zip([true, gains > 0, gains == classes - 1])
            {
                *count += f64::from(holds);
            }
        }
        counts
    }

    /// A Gram matrix that sees each margin which is below `limit` at `w`, for some columns and the intercept.
    fn near_gram(&self, w: &[f64], limit: f64, columns: &[usize]) -> Vec<f64> {
        let outputs = self.layout().outputs;
        let hessians = self.collect_hessians(w, None, |rows, scores, out| {
            let count = rows.len();
            out.hessians.resize(count, outputs);
            for (i, class) in rows.map(|row| self.class(row)).enumerate() {
                match class {
                    Some(own) if outputs > 1 => {
                        // This is the Hessian of a softmax that gives the near classes equal probabilities.
                        let near =
                            |k: usize| scores[own * count + i] - scores[k * count + i] < limit;
                        let share = 1.0 / (0..outputs).filter(|&k| near(k)).count() as f64;
                        for (k, p) in (0..outputs).map(|k| (k, if near(k) { share } else { 0.0 })) {
                            (
                                out.hessians.diagonal[k * count + i],
                                out.hessians.couplings[k * count + i],
                            ) = (p * (1.0 - p), p);
                        }
                    }
                    Some(own) => {
                        let log_odds = self.info.properties.link_or_logit().log_odds(scores[i]);
                        out.hessians.diagonal[i] =
                            f64::from(log_odds * (2.0 * own as f64 - 1.0) < limit);
                    }
                    None => out.hessians.diagonal[i] = 1.0,
                }
            }
        });
        let design = if columns.len() == self.layout().features {
            self.design.clone()
        } else {
            self.design.select_columns(columns)
        };
        self.hessian(&hessians, &design, Precision::Full)
            .data
            .into()
    }
}
