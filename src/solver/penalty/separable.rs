use std::sync::Arc;

use super::group::total;
use super::term::PenaltyTerm;
use crate::kernel::{long, parallel, vector};
use crate::outcomes::{Result, non_negative};
use crate::solver::risk::Layout;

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
        let [l1, l2] = self
            .factors
            .as_ref()
            .map_or([1.0; 2], |factors| factors[column]);
        let [lower, upper] = self.bounds.as_ref().map_or(
            [PenaltyTerm::FREE.lower, PenaltyTerm::FREE.upper],
            |bounds| bounds[column],
        );
        let (group, weight) = self
            .groups
            .as_ref()
            .map_or((0, 0.0), |groups| groups[column]);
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
        let select =
            |list: &Arc<Vec<[f64; 2]>>| Arc::new(features.iter().map(|&j| list[j]).collect());
        let (factors, bounds) = (
            self.factors.as_ref().map(select),
            self.bounds.as_ref().map(select),
        );
        let groups = self
            .groups
            .as_ref()
            .map(|groups| Arc::new(features.iter().map(|&j| groups[j]).collect()));
        Self {
            factors,
            bounds,
            groups,
            layout: Layout {
                features: features.len(),
                ..self.layout
            },
            ..*self
        }
    }

    /// The same for a `layout` whose further features are free.
    pub fn widened(self, layout: Layout) -> Self {
        fn padded<V: Copy>(list: &[V], length: usize, value: V) -> Arc<Vec<V>> {
            Arc::new(
                list.iter()
                    .copied()
                    .chain(std::iter::repeat(value))
                    .take(length)
                    .collect(),
            )
        }
        if layout.features == self.layout.features {
            return Self { layout, ..self };
        }
        let factors = self
            .factors
            .unwrap_or_else(|| Arc::new(vec![[1.0; 2]; self.layout.features]));
        Self {
            factors: Some(padded(&factors, layout.features, [0.0; 2])),
            bounds: self.bounds.map(|bounds| {
                padded(
                    &bounds,
                    layout.features,
                    [PenaltyTerm::FREE.lower, PenaltyTerm::FREE.upper],
                )
            }),
            groups: self
                .groups
                .map(|groups| padded(&groups, layout.features, (0, 0.0))),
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
        (0..if self.is_uniform() {
            self.layout.features.min(1)
        } else {
            self.layout.features
        })
            .any(|column| self.freedom(column) != [false; 2])
    }

    pub fn features_without_ridge(&self) -> usize {
        match self.factors {
            None if self.l2 > 0.0 => 0,
            _ => (0..self.layout.features)
                .filter(|&j| self.column(j).l2 == 0.0)
                .count(),
        }
    }

    pub fn value(&self, w: &[f64]) -> f64 {
        let w = &w[..self.layout.coefficients()];
        match self.factors {
            None if self.l1 == 0.0 && self.l2 == 0.0 => 0.0,
            _ if self.l1 == 0.0 => 0.5 * self.ridge_product(w, w),
            _ => total(
                vector::non_zeros(w)
                    .into_iter()
                    .map(|unknown| (self.term(unknown), w[unknown])),
            ),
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
        match self.factors {
            _ if self.l2 == 0.0 => {}
            None => long::axpy(factor * self.l2, v, out),
            Some(_) => parallel::fill(
                &mut out[..v.len()],
                1,
                long::parts(v.len()),
                &|unknowns, out| {
                    unknowns.zip(out).for_each(|(unknown, out)| {
                        *out += factor * self.ridge(unknown) * v[unknown]
                    });
                },
            ),
        }
    }

    /// A coefficient's `l2`.
    #[inline]
    fn ridge(&self, unknown: usize) -> f64 {
        self.l2
            * self
                .factors
                .as_ref()
                .map_or(1.0, |factors| factors[self.layout.column(unknown)][1])
    }

    pub fn clamp(&self, w: &mut [f64]) {
        for (column, [lower, upper]) in w
            .chunks_exact_mut(self.layout.outputs)
            .zip(self.bounds.iter().flat_map(|bounds| bounds.iter()))
        {
            column
                .iter_mut()
                .for_each(|w| *w = w.max(*lower).min(*upper));
        }
    }

    /// Makes each smooth column of a softmax sum to zero. That changes no probability, and never raises the penalty.
    pub fn centre_classes(&self, w: &mut [f64]) {
        if !self.layout.is_multinomial() || self.separate {
            return;
        }
        let classes = self.layout.outputs;
        parallel::fill(w, classes, long::parts(w.len()), &|columns, w| {
            for (_, column) in columns
                .zip(w.chunks_exact_mut(classes))
                .filter(|(j, _)| self.column(*j).is_smooth())
            {
                let mean = vector::sum(column) / classes as f64;
                column.iter_mut().for_each(|w| *w -= mean);
            }
        });
    }
}
