//! The penalty on a whole problem, from which each unknown gets its term.

use std::sync::Arc;

use super::group::total;
use super::term::{Interval, PenaltyTerm};
use crate::kernel::{long, parallel, vector};
use crate::outcomes::{Result, non_negative};
use crate::solver::risk::Layout;

/// What a feature has in place of its own `factors`, `bounds` and `groups`.
const NO_FACTORS: [f64; 2] = [1.0, 1.0];
const NO_BOUNDS: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
const NO_GROUP: (u32, f64) = (0, 0.0);

/// The penalty on all the unknowns of a problem: a term for each, which is the same within a column.
#[derive(Clone, Debug)]
pub(crate) struct Penalty {
    pub l1: f64,
    pub l2: f64,
    /// For each feature, what multiplies `l1` and `l2`.
    pub factors: Option<Arc<Vec<[f64; 2]>>>,
    /// For each feature, the lower and the upper bound.
    pub bounds: Option<Arc<Vec<[f64; 2]>>>,
    /// For each feature, the number of its group and what multiplies `l1` within that group's norm, or 0 if it has none.
    /// With groups there are always `factors`.
    pub groups: Option<Arc<Vec<(u32, f64)>>>,
    pub layout: Layout,
    /// Whether several outputs are separate problems, and not the classes of a softmax.
    pub separate: bool,
}

/// A point of a path. A stronger one compares as greater: by `l1`, and then by `l2`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Strengths {
    pub l1: f64,
    pub l2: f64,
}

impl Penalty {
    pub fn none(layout: Layout) -> Self {
        Self {
            l1: 0.0,
            l2: 0.0,
            factors: None,
            bounds: None,
            groups: None,
            layout,
            separate: false,
        }
    }

    pub fn validate(&self) -> Result<()> {
        non_negative("l1", self.l1).and(non_negative("l2", self.l2))
    }

    #[inline]
    pub fn column(&self, column: usize) -> PenaltyTerm {
        if column >= self.layout.features {
            return PenaltyTerm::FREE;
        }
        let [l1, l2] = entry(&self.factors, column).unwrap_or(NO_FACTORS);
        let [lower, upper] = entry(&self.bounds, column).unwrap_or(NO_BOUNDS);
        let (group, weight) = entry(&self.groups, column).unwrap_or(NO_GROUP);
        PenaltyTerm {
            l1: self.l1 * l1,
            l2: self.l2 * l2,
            lower,
            upper,
            weight: self.l1 * weight,
            group,
        }
    }

    #[inline]
    pub fn term(&self, unknown: usize) -> PenaltyTerm {
        self.column(self.layout.column(unknown))
    }

    /// The number of an unknown's group, whatever the strength of the penalty.
    pub fn group_of(&self, unknown: usize) -> Option<usize> {
        let &(group, weight) = self.groups.as_ref()?.get(self.layout.column(unknown))?;
        (weight > 0.0).then_some(group as usize)
    }

    pub fn strengths(&self) -> Strengths {
        Strengths {
            l1: self.l1,
            l2: self.l2,
        }
    }

    pub fn with_strengths(&self, l1: f64, l2: f64) -> Self {
        Self {
            l1,
            l2,
            ..self.clone()
        }
    }

    /// The penalty on some columns, given in rising order. The intercept, if there is one, must be the last.
    pub fn on_columns(&self, columns: &[usize]) -> Self {
        let features = &columns[..columns.len() - usize::from(self.layout.intercept)];
        Self {
            factors: selected(&self.factors, features),
            bounds: selected(&self.bounds, features),
            groups: selected(&self.groups, features),
            layout: Layout {
                features: features.len(),
                ..self.layout
            },
            ..*self
        }
    }

    /// The same for a `layout` whose further features are free.
    pub fn widened(self, layout: Layout) -> Self {
        let features = layout.features;
        if features == self.layout.features {
            return Self { layout, ..self };
        }
        let factors = self
            .factors
            .unwrap_or_else(|| Arc::new(vec![NO_FACTORS; self.layout.features]));
        Self {
            factors: Some(padded(&factors, features, [0.0, 0.0])),
            bounds: self
                .bounds
                .map(|bounds| padded(&bounds, features, NO_BOUNDS)),
            groups: self
                .groups
                .map(|groups| padded(&groups, features, NO_GROUP)),
            layout,
            ..self
        }
    }

    pub fn is_uniform(&self) -> bool {
        self.factors.is_none() && self.bounds.is_none()
    }

    pub fn is_smooth(&self) -> bool {
        self.l1 == 0.0 && self.bounds.is_none()
    }

    /// Whether a feature's coefficients can fall, and whether they can rise, without limit and at no cost.
    pub fn freedom(&self, column: usize) -> [bool; 2] {
        let term = self.column(column);
        [term.lower, term.upper].map(|bound| bound.is_infinite() && term.is_unpenalised())
    }

    pub fn leaves_any_free(&self) -> bool {
        // Where all features have the same term, the first speaks for them.
        let distinct = if self.is_uniform() {
            self.layout.features.min(1)
        } else {
            self.layout.features
        };
        (0..distinct).any(|column| self.freedom(column).contains(&true))
    }

    pub fn features_without_ridge(&self) -> usize {
        if self.factors.is_none() && self.l2 > 0.0 {
            return 0;
        }
        (0..self.layout.features)
            .filter(|&j| self.column(j).l2 == 0.0)
            .count()
    }

    pub fn value(&self, w: &[f64]) -> f64 {
        let w = &w[..self.layout.coefficients()];
        if self.l1 != 0.0 {
            let support = vector::non_zeros(w).into_iter();
            total(support.map(|unknown| (self.term(unknown), w[unknown])))
        } else if self.l2 == 0.0 && self.factors.is_none() {
            0.0
        } else {
            0.5 * self.ridge_product(w, w)
        }
    }

    /// `Σ l2·a·b`, with each unknown's own `l2`.
    pub fn ridge_product(&self, a: &[f64], b: &[f64]) -> f64 {
        let count = self.layout.coefficients();
        if self.factors.is_none() {
            return self.l2 * long::dot(&a[..count], &b[..count]);
        }
        let term = |unknown| self.ridge(unknown) * a[unknown] * b[unknown];
        parallel::reduce(
            0..count,
            long::parts(count),
            &|unknowns| unknowns.map(term).sum::<f64>(),
            |a, b| a + b,
        )
    }

    /// `out += factor·l2·v`, likewise.
    pub fn add_ridge(&self, factor: f64, v: &[f64], out: &mut [f64]) {
        let v = &v[..self.layout.coefficients()];
        if self.l2 == 0.0 {
            return;
        }
        if self.factors.is_none() {
            return long::axpy(factor * self.l2, v, out);
        }
        let parts = long::parts(v.len());
        parallel::fill(&mut out[..v.len()], 1, parts, &|unknowns, out| {
            for (unknown, out) in unknowns.zip(out) {
                *out += factor * self.ridge(unknown) * v[unknown];
            }
        });
    }

    /// A coefficient's `l2`.
    #[inline]
    fn ridge(&self, unknown: usize) -> f64 {
        let [_, factor] = entry(&self.factors, self.layout.column(unknown)).unwrap_or(NO_FACTORS);
        self.l2 * factor
    }

    /// Brings a point within the bounds.
    pub fn clamp(&self, w: &mut [f64]) {
        let Some(bounds) = &self.bounds else { return };
        for (column, &[lower, upper]) in w.chunks_exact_mut(self.layout.outputs).zip(bounds.iter())
        {
            for w in column {
                *w = Interval { lower, upper }.clamp(*w);
            }
        }
    }

    /// Makes each smooth column of a softmax sum to zero. That changes no probability, and never raises the penalty.
    pub fn centre_classes(&self, w: &mut [f64]) {
        if !self.layout.is_multinomial() || self.separate {
            return;
        }
        let classes = self.layout.outputs;
        parallel::fill(w, classes, long::parts(w.len()), &|columns, w| {
            for (j, column) in columns.zip(w.chunks_exact_mut(classes)) {
                if self.column(j).is_smooth() {
                    let mean = vector::sum(column) / classes as f64;
                    for w in column {
                        *w -= mean;
                    }
                }
            }
        });
    }
}

/// A value for each feature, unless all have the usual one.
type ByFeature<V> = Option<Arc<Vec<V>>>;

#[inline]
fn entry<V: Copy>(list: &ByFeature<V>, feature: usize) -> Option<V> {
    list.as_ref().map(|list| list[feature])
}

fn selected<V: Copy>(list: &ByFeature<V>, features: &[usize]) -> ByFeature<V> {
    let list = list.as_ref()?;
    Some(Arc::new(features.iter().map(|&j| list[j]).collect()))
}

fn padded<V: Copy>(list: &[V], length: usize, value: V) -> Arc<Vec<V>> {
    let mut list = list.to_vec();
    list.resize(length, value);
    Arc::new(list)
}
