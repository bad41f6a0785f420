//! Checked training data, with nothing generic left in it.

use std::sync::Arc;

use super::{ColumnKind, ColumnKinds, Weights};
use crate::kernel::{Design, vector};
use crate::outcomes::{Error, Result, ensure, fail, listing};

#[derive(Clone, Debug)]
pub(crate) enum Targets {
    Classes(Arc<Vec<u16>>),
    /// The probability of the positive class.
    Soft(Arc<Vec<f64>>),
}

impl Targets {
    /// The class, or the probability of the positive one. For two classes these agree.
    #[inline]
    pub fn get(&self, row: usize) -> f64 {
        match self {
            Self::Classes(classes) => f64::from(classes[row]),
            Self::Soft(targets) => targets[row],
        }
    }

    /// For two classes.
    pub fn reversed(&self) -> Self {
        match self {
            Self::Classes(classes) => {
                Self::Classes(Arc::new(classes.iter().map(|class| 1 - class).collect()))
            }
            Self::Soft(targets) => Self::Soft(Arc::new(
                targets.iter().map(|target| 1.0 - target).collect(),
            )),
        }
    }

    /// The class, or the likelier one.
    pub fn class(&self, row: usize) -> usize {
        self.get(row).round() as usize
    }

    fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Classes(classes) => {
                Self::Classes(Arc::new(rows.iter().map(|&row| classes[row]).collect()))
            }
            Self::Soft(targets) => {
                Self::Soft(Arc::new(rows.iter().map(|&row| targets[row]).collect()))
            }
        }
    }
}

/// What the columns, the classes and the weights are, for messages, penalties and the fitted model.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    pub features: Option<Arc<[String]>>,
    /// Ready to print, with their quotes.
    pub classes: Arc<[String]>,
    /// Set if the empty columns have been left out.
    pub kept: Option<Arc<KeptColumns>>,
    pub kinds: ColumnKinds,
    /// The event's place among the sorted classes, if it is known.
    pub event: Option<usize>,
    /// Whether two classes are numbered against their sorted order here, so that the event is the second.
    pub is_reversed: bool,
    /// What the rows' own weights stand for, if they have any.
    pub weights: Option<Weights>,
    /// What the weights of each class have been multiplied by.
    pub class_factors: Option<Arc<[f64]>>,
    pub has_offsets: bool,

    /// The columns that a conditional fit cannot estimate.
    pub constant_in_strata: Arc<[usize]>,
}

/// Some of the user's columns.
#[derive(Debug)]
pub(crate) struct KeptColumns {
    pub columns: Vec<u32>,
    /// The number of all.
    pub width: usize,
}

/// A feature's name in a table or a picture. Columns that have none are `x0`, `x1` and so on.
pub(crate) fn feature_name(names: Option<&[String]>, column: usize) -> String {
    names.map_or_else(|| format!("x{column}"), |names| names[column].clone())
}

impl Names {
    /// A column's place among the user's.
    pub fn given_column(&self, column: usize) -> usize {
        self.kept
            .as_ref()
            .and_then(|kept| kept.columns.get(column))
            .map_or(column, |&given| given as usize)
    }

    pub fn kind(&self, column: usize) -> ColumnKind {
        self.kinds.of(self.given_column(column))
    }

    /// A class's place among the sorted ones, from its number here, or the reverse.
    pub fn sorted_place(&self, class: usize) -> usize {
        if self.is_reversed { 1 - class } else { class }
    }

    /// Whether a single score needs the two classes the other way round.
    pub fn needs_reversing(&self) -> bool {
        self.classes.len() == 2 && self.event == Some(0) && !self.is_reversed
    }

    pub fn reversed(self) -> Self {
        let classes = self.classes.iter().rev().cloned().collect();
        let class_factors = self
            .class_factors
            .map(|factors| factors.iter().rev().copied().collect());
        Self {
            classes,
            class_factors,
            is_reversed: !self.is_reversed,
            ..self
        }
    }

    /// Notes that each class's weights have been multiplied by a further factor.
    pub fn record_factors(&mut self, factors: &[f64]) {
        let earlier = |class: usize| {
            self.class_factors
                .as_ref()
                .map_or(1.0, |earlier| earlier[class])
        };
        self.class_factors = Some(
            factors
                .iter()
                .enumerate()
                .map(|(class, factor)| factor * earlier(class))
                .collect(),
        );
    }

    /// The names for some of the `features`.
    pub fn on_columns(&self, columns: &[usize], features: usize) -> Self {
        let columns = columns
            .iter()
            .map(|&column| self.given_column(column) as u32)
            .collect();
        let width = self.kept.as_ref().map_or(features, |kept| kept.width);
        Self {
            kept: Some(Arc::new(KeptColumns { columns, width })),
            ..self.clone()
        }
    }

    pub fn column(&self, column: usize) -> String {
        let column = self.given_column(column);
        match self.features.as_ref().and_then(|names| names.get(column)) {
            Some(name) => format!("column `{name}`"),
            None => format!("column {column}"),
        }
    }

    /// The error for a fold that lacks a class.
    pub fn untrained(&self, class: usize) -> Error {
        fail!(
            Classes,
            "class {} has no rows to train on. Merge or drop that class, or get more rows or groups of it",
            self.classes[class]
        )
    }

    /// The error for the first entry that is NaN or infinite, if there is one.
    pub fn non_finite(&self, design: &Design<'_>) -> Option<Error> {
        let (row, column, value) = design.first_non_finite()?;
        let row = design.stored_row(row);
        let error = fail!(
            InvalidValue,
            "row {row}, {}: {value} is not a usable value. Fill it in, or leave the row out",
            self.column(column)
        );
        Some(error.at(Some(row), Some(column)))
    }
}

/// Rows of positive weight, with their targets. All lists follow the order of the design's view.
#[derive(Clone, Debug)]
pub(crate) struct Observations<'a> {
    pub design: Design<'a>,
    pub targets: Targets,
    /// Scaled to a mean of 1. `None` means that all are 1.
    pub weights: Option<Arc<Vec<f64>>>,
    /// What a stored weight of 1 was in the user's units.
    pub weight_unit: f64,
    /// Row after row, with one value for each score.
    pub offsets: Option<Arc<Vec<f64>>>,
    pub names: Names,
}

impl Observations<'_> {
    pub fn rows(&self) -> usize {
        self.design.rows()
    }

    pub fn classes(&self) -> usize {
        self.names.classes.len()
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// Of the rows in view, with a weight and a target for each.
    pub fn bytes(&self) -> usize {
        self.design.bytes() + self.rows() * size_of::<f64>() * (2 + self.offsets_per_row())
    }

    pub fn offsets_per_row(&self) -> usize {
        self.offsets
            .as_ref()
            .map_or(0, |offsets| offsets.len() / self.rows().max(1))
    }

    /// Replaces the weights by positive ones that are given in the current unit.
    pub fn weighted(self, mut weights: Vec<f64>) -> Self {
        // Dividing by the largest first keeps the sum in range.
        let largest = weights.iter().copied().fold(0.0, f64::max);
        weights.iter_mut().for_each(|weight| *weight /= largest);
        let mean = vector::sum(&weights) / weights.len() as f64;
        weights.iter_mut().for_each(|weight| *weight /= mean);
        let weights = weights
            .iter()
            .any(|&weight| weight != 1.0)
            .then(|| Arc::new(weights));
        Self {
            weights,
            weight_unit: self.weight_unit * largest * mean,
            ..self
        }
    }

    /// Some rows, with their weights as they are stored: the mean need not be 1.
    pub fn select(&self, rows: &[usize]) -> Self {
        let pick = |values: &[f64], width: usize| {
            Arc::new(
                rows.iter()
                    .flat_map(|&row| &values[row * width..][..width])
                    .copied()
                    .collect(),
            )
        };
        Self {
            design: self.design.select(rows),
            targets: self.targets.select(rows),
            weights: self.weights.as_ref().map(|weights| pick(weights, 1)),
            offsets: self
                .offsets
                .as_ref()
                .map(|offsets| pick(offsets, self.offsets_per_row())),
            ..self.clone()
        }
    }

    /// Some rows, with their weights scaled to a mean of 1.
    pub fn subset(&self, rows: &[usize]) -> Self {
        let mut subset = self.select(rows);
        match subset.weights.take() {
            Some(weights) => subset.weighted(Arc::unwrap_or_clone(weights)),
            None => subset,
        }
    }

    /// The weight of each class. A soft target's is split between the two.
    pub fn class_weights(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.classes()];
        match &self.targets {
            Targets::Classes(classes) if self.weights.is_none() && totals.len() == 2 => {
                let ones: usize = classes
                    .chunks(1 << 15)
                    .map(|chunk| usize::from(chunk.iter().sum::<u16>()))
                    .sum();
                totals = vec![(classes.len() - ones) as f64, ones as f64];
            }
            Targets::Classes(classes) => classes
                .iter()
                .enumerate()
                .for_each(|(row, &k)| totals[usize::from(k)] += self.weight(row)),
            Targets::Soft(targets) => targets.iter().enumerate().for_each(|(row, target)| {
                totals[0] += self.weight(row) * (1.0 - target);
                totals[1] += self.weight(row) * target;
            }),
        }
        totals
    }

    /// Multiplies each row's weight by its class's factor.
    pub fn with_class_factors(self, factors: &[f64]) -> Self {
        let rows = 0..self.rows();
        match &self.targets {
            Targets::Classes(classes) => {
                let weights = rows
                    .map(|row| self.weight(row) * factors[usize::from(classes[row])])
                    .collect();
                self.weighted(weights)
            }
            // A soft row is a positive row and a negative one, so their mix changes along with their weight.
            Targets::Soft(targets) => {
                let factor =
                    |row: usize| targets[row] * factors[1] + (1.0 - targets[row]) * factors[0];
                let weights = rows
                    .clone()
                    .map(|row| self.weight(row) * factor(row))
                    .collect();
                let targets = Targets::Soft(Arc::new(
                    rows.map(|row| targets[row] * factors[1] / factor(row))
                        .collect(),
                ));
                Self { targets, ..self }.weighted(weights)
            }
        }
    }

    /// What would give every class the same total weight.
    pub fn balancing_factors(&self) -> Vec<f64> {
        let share = self.rows() as f64 / self.classes() as f64;
        let factor = |total: f64| share / total.max(f64::MIN_POSITIVE * share);
        self.class_weights().into_iter().map(factor).collect()
    }

    pub fn balanced(mut self) -> Self {
        let factors = self.balancing_factors();
        self.names.record_factors(&factors);
        self.with_class_factors(&factors)
    }

    /// With the event as the second of two classes, which is the one that a single score speaks of.
    pub fn toward_event(self) -> Self {
        if !self.names.needs_reversing() {
            return self;
        }
        Self {
            targets: self.targets.reversed(),
            names: self.names.reversed(),
            ..self
        }
    }

    pub fn require_two_classes(&self, learner: &str) -> Result<()> {
        ensure!(
            self.classes() == 2,
            Classes,
            "{learner} takes two classes, but the labels have {}: {}. If those are the right labels, use `SoftmaxRegression`, or wrap it in `OneVsAll` or `OneVsOne`",
            self.classes(),
            listing(self.names.classes.iter())
        );
        Ok(())
    }

    /// The same rows without their empty columns, if those are most of many.
    pub fn without_empty_columns(self) -> Result<Self> {
        let Some((columns, design)) = self.design.occupied() else {
            return Ok(self);
        };
        self.require_finite()?;
        let kept = Some(Arc::new(KeptColumns {
            columns,
            width: self.design.features(),
        }));
        Ok(Self {
            design,
            names: Names { kept, ..self.names },
            ..self
        })
    }

    pub fn require_finite(&self) -> Result<()> {
        if self.design.is_finite() {
            Ok(())
        } else {
            self.names.non_finite(&self.design).map_or(Ok(()), Err)
        }
    }
}
