//! Finding a direction along which no row's margin falls and some rise, so that no finite optimum exists.
//!
//! Candidates come from heuristics. Each is then checked on every row, so a report of separation is never a guess.

use std::cmp::Ordering;

use crate::base::{Error, Result, fail, limits, listing};
use crate::data::Targets;
use crate::kernel::{Cholesky, Precision, vector};
use crate::loss::{Derivatives, Family};
use crate::risk::{Risk, Shard};

/// Whether the coefficients of a column can fall, and whether they can rise, without limit and at no cost.
pub(crate) type Freedom<'a> = &'a (dyn Fn(usize) -> [bool; 2] + Sync);

impl dyn Risk + '_ {
    /// Whether the loss keeps falling as a margin grows. Otherwise separated classes still have a finite optimum.
    fn rewards_margins(&self) -> bool {
        let mut far = Derivatives { targets: vec![1.0], ..Derivatives::default() };
        far.evaluate(self.outline().loss, &[20.0]);
        far.slopes[0] < 0.0
    }

    /// Returns an error if the point `w` itself separates the classes. On other data this stops within a few rows.
    pub fn check_point(&self, w: &[f64], freedom: Freedom<'_>) -> Result<()> {
        let outputs = self.layout().outputs;
        let free =
            |(unknown, &w): (usize, &f64)| if freedom(unknown / outputs)[usize::from(w > 0.0)] { w } else { 0.0 };
        match self.rewards_margins() {
            true => self.verify(&w.iter().enumerate().map(free).collect::<Vec<_>>(), freedom),
            false => Ok(()),
        }
        // One column makes a better message than all of them.
        .map_err(|error| self.check_columns(freedom).err().unwrap_or(error))
    }

    /// Returns an error if a threshold on one column separates a class.
    pub fn check_columns(&self, freedom: Freedom<'_>) -> Result<()> {
        let Some(shard) = self.in_memory().filter(|_| self.rewards_margins()) else { return Ok(()) };
        shard.column_candidates(freedom).into_iter().try_for_each(|direction| self.verify(&direction, freedom))
    }

    /// Returns an error if an optimizer that has reached `w` is on its way to infinity.
    pub fn check_separation(&self, w: &[f64], freedom: Freedom<'_>) -> Result<()> {
        self.check_columns(freedom)?;
        self.check_point(w, freedom)?;
        let (outline, outputs) = (self.outline(), self.layout().outputs);
        let escapes = |j: &usize| w[j * outputs..][..outputs].iter().any(|&w| freedom(*j)[usize::from(w > 0.0)]);
        let mut columns: Vec<usize> = (0..outline.layout().features).filter(escapes).collect();
        let features = columns.len();
        columns.extend(outline.layout().intercept.then_some(outline.layout().features));
        if !self.rewards_margins() || features == 0 || columns.len() * outputs > limits::HESSIAN {
            return Ok(());
        }
        // The rows that stay near the boundary pin down part of `w`. What they leave free is the candidate.
        for margin in [4.0, 10.0, 20.0] {
            let (mut far, mut open) = (w.to_vec(), usize::MAX);
            for stride in [30.0, 1e3, 3e4, 1e6, 0.0] {
                let size = columns.len() * outputs;
                let factor =
                    Cholesky::new(self.matrix(size, &|shard| shard.near_gram(&far, margin, &columns[..features]))?);
                if std::mem::replace(&mut open, factor.weak().len()) == open {
                    break;
                }
                let unknown = |n: usize| columns[n / outputs] * outputs + n % outputs;
                let spread = |weak: usize, amount: f64, direction: &mut [f64]| {
                    factor.null_vector(weak).iter().enumerate().for_each(|(n, z)| direction[unknown(n)] += amount * z);
                };
                let mut direction = vec![0.0; w.len()];
                factor.weak().iter().for_each(|&weak| spread(weak, w[unknown(weak)], &mut direction));
                self.verify(&direction, freedom)?;
                // Further along it, the rows that it harms come to the boundary, and so pin down the next candidate.
                vector::axpy(stride, &direction, &mut far);
                for (&weak, sign) in factor.weak().iter().take(32).flat_map(|weak| [(weak, 1.0), (weak, -1.0)]) {
                    direction.fill(0.0);
                    spread(weak, sign, &mut direction);
                    self.verify(&direction, freedom)?;
                }
            }
        }
        Ok(())
    }

    fn verify(&self, direction: &[f64], freedom: Freedom<'_>) -> Result<()> {
        let (outline, classes) = (self.outline(), self.outline().names.classes.len());
        let allowed = |(unknown, &d): (usize, &f64)| {
            d == 0.0 || (d.is_finite() && freedom(outline.layout().column(unknown))[usize::from(d > 0.0)])
        };
        if !direction.iter().enumerate().all(allowed) || direction.iter().all(|&d| d == 0.0) {
            return Ok(());
        }
        // What all classes share moves no margin, and would only add to the allowance for rounding.
        let direction = &mut direction.to_vec();
        for column in direction.chunks_exact_mut(outline.layout().outputs).filter(|column| column.len() > 1) {
            let median = *column.to_vec().select_nth_unstable_by(column.len() / 2, f64::total_cmp).1;
            column
                .iter_mut()
                .for_each(|d| *d = if (*d - median).abs() > 1e-10 * median.abs() { *d - median } else { 0.0 });
        }
        let counts = self.sum(&|shard| shard.count_gains(direction))?;
        let (gains, rest) = counts.split_at(3 * classes);
        if rest[0] > 0.0 || gains.iter().skip(1).step_by(3).all(|&gaining| gaining == 0.0) {
            return Ok(());
        }
        Err(self.describe(direction, gains))
    }

    fn describe(&self, direction: &[f64], gains: &[f64]) -> Error {
        let (outline, names) = (self.outline(), &self.outline().names);
        let matters = |column: &[f64]| column.iter().any(|&d| d != if column.len() > 1 { column[0] } else { 0.0 });
        let columns: Vec<usize> = (0..outline.layout().features)
            .filter(|j| matters(&direction[j * outline.layout().outputs..][..outline.layout().outputs]))
            .collect();
        let subject = match columns[..] {
            [column] => names.column(column),
            _ => format!("a combination of {}", listing(columns.iter().map(|&column| names.column(column)))),
        };
        let classes = || gains.chunks_exact(3).zip(names.classes.iter());
        let whole: Vec<_> = classes().filter(|(counts, _)| counts[2] == counts[0]).map(|(_, name)| name).collect();
        let object = match whole[..] {
            [a, b] if names.classes.len() == 2 => format!("class {a} from class {b} completely"),
            [one] => format!("class {one} from the rest"),
            [_, ..] => format!("each of the classes {} from the rest", listing(whole)),
            [] => {
                let parts = classes().filter(|(counts, _)| counts[1] > 0.0).map(|(counts, name)| {
                    format!("{} row{} of class {name}", counts[1], if counts[1] > 1.0 { "s" } else { "" })
                });
                let mut spared = classes().filter(|(counts, _)| counts[1] == 0.0).map(|(_, name)| name);
                match (spared.next(), spared.next()) {
                    (Some(only), None) => format!("{} from class {only}", listing(parts)),
                    _ => format!("{} from the other classes", listing(parts)),
                }
            }
        };
        let firth = if matches!(outline.family, Family::Logistic(_)) { ", use `.firth()`" } else { "" };
        fail!(Separation, "no finite fit exists: {subject} separates {object}. Add a penalty on it, such as `.l2(1e-3)`{firth}, or drop the column")
            .at(None, columns.first().copied().filter(|_| columns.len() == 1))
    }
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
        let (mut counts, mut changes, mut noise) = (vec![0.0; 3 * classes + 1], vec![0.0; classes], vec![0.0; classes]);
        // A single score is the second class's, against 0 for the first.
        let scored = classes - self.layout().outputs..;
        for row in 0..self.rows() {
            changes.fill(0.0);
            noise.fill(0.0);
            self.changes(row, direction, f64::EPSILON, &mut changes[scored.clone()], &mut noise[scored.clone()]);
            let own = self.class(row).unwrap_or(0);
            let margins =
                || (0..classes).filter(|&k| k != own).map(|k| (changes[own] - changes[k], noise[own] + noise[k]));
            let gains = margins().filter(|(margin, noise)| *margin > 16.0 * noise).count();
            if !margins().all(|(margin, noise)| margin >= -noise) || (gains > 0 && self.class(row).is_none()) {
                counts[3 * classes] = 1.0;
                break;
            }
            for (count, holds) in counts[3 * own..].iter_mut().zip([true, gains > 0, gains == classes - 1]) {
                *count += f64::from(holds);
            }
        }
        counts
    }

    /// A Gram matrix that sees each margin which is below `limit` at `w`, for some columns and the intercept.
    fn near_gram(&self, w: &[f64], limit: f64, columns: &[usize]) -> Vec<f64> {
        let outputs = self.layout().outputs;
        let hessians = self.collect_hessians(w, |rows, scores, out| {
            let count = rows.len();
            out.hessians.resize(count, outputs);
            for (i, class) in rows.map(|row| self.class(row)).enumerate() {
                match class {
                    Some(own) if outputs > 1 => {
                        // This is the Hessian of a softmax that gives the near classes equal probabilities.
                        let near = |k: usize| scores[own * count + i] - scores[k * count + i] < limit;
                        let share = 1.0 / (0..outputs).filter(|&k| near(k)).count() as f64;
                        for (k, p) in (0..outputs).map(|k| (k, if near(k) { share } else { 0.0 })) {
                            (out.hessians.diagonal[k * count + i], out.hessians.couplings[k * count + i]) =
                                (p * (1.0 - p), p);
                        }
                    }
                    Some(own) => out.hessians.diagonal[i] = f64::from(scores[i] * (2.0 * own as f64 - 1.0) < limit),
                    None => out.hessians.diagonal[i] = 1.0,
                }
            }
        });
        let design = if columns.len() == self.layout().features {
            self.design.clone()
        } else {
            self.design.select_columns(columns)
        };
        self.hessian(&hessians, &design, Precision::Full).data.into()
    }

    /// Directions for the first few columns in which one class lies wholly to one side of the others.
    fn column_candidates(&self, freedom: Freedom<'_>) -> Vec<Vec<f64>> {
        let (features, outputs, classes) = (self.layout().features, self.layout().outputs, self.data.classes());
        let Targets::Classes(labels) = &self.data.targets else { return Vec::new() };
        // For each column and class: the least value, minus the greatest, and the number of entries.
        let (mut ranges, mut sizes) = (vec![([f64::INFINITY; 2], 0_usize); features * classes], vec![0; classes]);
        for (row, class) in labels.iter().map(|&class| usize::from(class)).enumerate() {
            sizes[class] += 1;
            self.design.for_each(row, |j, x| {
                let ([low, high], count) = &mut ranges[j * classes + class];
                (*low, *high, *count) = (low.min(x), high.min(-x), *count + 1);
            });
        }
        self.outline.rows_read.add(self.rows());
        let mut candidates = Vec::new();
        for (j, side, sign) in
            (0..features).flat_map(|j| [(j, 1, 1.0), (j, 0, -1.0)]).filter(|&(j, ..)| freedom(j) != [false; 2])
        {
            // The least of `sign·x` in a class, or with `end` flipped, of `−sign·x`. Absent entries are zeros.
            let least = |k: usize, end: usize| {
                let (ends, count) = ranges[j * classes + k];
                if count < sizes[k] { ends[end].min(0.0) } else { ends[end] }
            };
            // Of classes that tie, as at the zeros of a sparse column, only the one that reaches furthest can lie apart.
            let order = |&a: &usize, &b: &usize| {
                (least(a, 1 - side), -least(a, side)).partial_cmp(&(least(b, 1 - side), -least(b, side)))
            };
            let own = (classes - outputs..classes).max_by(|a, b| order(a, b).unwrap_or(Ordering::Equal)).unwrap_or(0);
            let (floor, ceiling) = (
                least(own, 1 - side),
                (0..classes).filter(|&k| k != own).map(|k| -least(k, side)).fold(f64::MIN, f64::max),
            );
            let varies = (0..classes).any(|k| least(k, 1 - side) != floor || -least(k, side) != floor);
            if floor >= ceiling && varies && candidates.len() < 8 {
                let (mut direction, k) = (vec![0.0; self.layout().unknowns()], own + outputs - classes);
                if freedom(j)[side] {
                    direction[j * outputs + k] = sign;
                } else if outputs > 1 {
                    // Moving all the other classes the other way does the same.
                    (0..outputs).filter(|&other| other != k).for_each(|other| direction[j * outputs + other] = -sign);
                } else {
                    continue;
                }
                if self.layout().intercept {
                    direction[features * outputs + k] = -(floor / 2.0 + ceiling / 2.0);
                } else if floor < 0.0 || ceiling > 0.0 {
                    continue;
                }
                candidates.push(direction);
            }
        }
        candidates
    }
}
