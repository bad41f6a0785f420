use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::row::{Row, Scratch, Task};
use super::rule::{RuleState, UpdateRule};
use crate::inputs::{AsFeatures, Dataset, Label, Names, Observations, Targets, settle_event};
use crate::kernel::{Real, check_memory};
use crate::losses::{CrossEntropy, Softmax};
use crate::models::{Linear, Model, wrong_width};
use crate::outcomes::{Report, Result, Termination, ensure, fail, limits};

/// Values up to this size cannot overflow any sum that the rules keep.
const LARGEST: f64 = 1e50;

/// A learner that takes rows as they come, in one pass, and gives a model at any time.
///
/// The result depends on the order of the rows, but not on how they are cut into batches. A class may first appear at
/// any point. With the `serde` feature the state can be saved, and resuming gives the same bits as never stopping.
///
/// ```
/// use logitron::Online;
///
/// let mut online = Online::softmax();
/// for _ in 0..100 {
///     online.learn(&[[1010.0], [1020.0]], &["rain", "cloud"])?;
///     online.learn_row(&[1030.0], &"sun")?;
/// }
/// assert_eq!(online.model()?.predict(&[[1008.0], [1033.0]])?, ["rain", "sun"]);
/// # Ok::<(), logitron::Error>(())
/// ```
pub struct Online<T, L, F = ()> {
    pub(crate) task: Task,
    pub(crate) rule: UpdateRule,
    /// Each class's place in order of appearance. A single score is positive for the second.
    pub(crate) classes: BTreeMap<L, usize>,
    pub(crate) names: Option<Arc<[String]>>,
    /// The one that a batch has named.
    pub(crate) event: Option<L>,
    /// What the latest batches have multiplied the weights of each class by, in order of appearance. Empty if none has.
    pub(crate) class_factors: Vec<f64>,
    pub(crate) state: RuleState,
    pub(crate) types: PhantomData<fn() -> (T, F)>,
}

impl<T: Real, L: Label> Online<T, L, CrossEntropy> {
    /// Logistic regression for two classes, with [`UpdateRule::adaptive`] at a rate of 0.2.
    pub fn logistic() -> Self {
        Self::of(Task::Logistic, UpdateRule::adaptive(0.2))
    }
}

impl<T: Real, L: Label> Online<T, L, Softmax> {
    /// Softmax regression, with [`UpdateRule::adaptive`] at a rate of 0.2.
    pub fn softmax() -> Self {
        Self::of(Task::Softmax, UpdateRule::adaptive(0.2))
    }
}

impl<T: Real, L: Label> Online<T, L> {
    /// The perceptron for two classes, with plain steps at a rate of 1. It learns from each row that is not strictly
    /// on its own side.
    pub fn perceptron() -> Self {
        Self::of(Task::Perceptron, UpdateRule::sgd(1.0))
    }
}

impl<T: Real, L: Label, F> Online<T, L, F> {
    fn of(task: Task, rule: UpdateRule) -> Self {
        Self {
            task,
            rule,
            classes: BTreeMap::new(),
            names: None,
            event: None,
            class_factors: Vec::new(),
            state: RuleState::default(),
            types: PhantomData,
        }
    }

    /// Replaces the update rule.
    ///
    /// # Errors
    /// If one of its numbers is out of range, or rows have been learnt already.
    pub fn rule(self, rule: UpdateRule) -> Result<Self> {
        ensure!(
            self.state.rows == 0,
            Unsupported,
            "the rule cannot change once rows have been learnt: start a new learner"
        );
        rule.validate().map(|()| Self { rule, ..self })
    }

    /// The number of rows learnt. Those of weight zero do not count.
    pub fn rows(&self) -> u64 {
        self.state.rows
    }

    /// Learns from one row.
    ///
    /// # Errors
    /// As for [`learn_with`](Self::learn_with).
    pub fn learn_row(&mut self, row: &[T], label: &L) -> Result<()> {
        self.learn(
            &crate::inputs::Features::row_major(row, row.len())?,
            std::slice::from_ref(label),
        )
    }

    /// Learns from rows and their labels, in order.
    ///
    /// # Errors
    /// As for [`learn_with`](Self::learn_with).
    pub fn learn<X: AsFeatures<Scalar = T> + ?Sized>(&mut self, x: &X, y: &[L]) -> Result<()> {
        self.learn_with(&Dataset::new(x, y)?)
    }

    /// Learns from a [`Dataset`], in order. A weight of 3 acts much as three copies of the row in a run, and one below
    /// 1 multiplies its gradient. So scale the weights until the lightest common one is about 1.
    ///
    /// # Errors
    /// If the width or the names have changed, a value or a weight is not finite or is beyond `1e50`, there are too many
    /// classes, or there are offsets. The whole batch is then refused, and the learner stays as it was.
    pub fn learn_with(&mut self, data: &Dataset<'_, T, L>) -> Result<()> {
        let batch = data.as_part();
        let (classes, data) = batch.encode()?;
        // Encoded weights are rounded to the batch's own mean, which would make the result depend on the cuts.
        let mut weights = batch
            .row_weights()?
            .unwrap_or_else(|| vec![1.0; data.rows()]);
        weights.retain(|&weight| weight > 0.0);
        let mut places: Vec<Option<usize>> = classes
            .iter()
            .map(|class| self.classes.get(class).copied())
            .collect();
        self.check(
            &data,
            &weights,
            self.classes.len() + places.iter().filter(|place| place.is_none()).count(),
        )?;
        if let Some(event) = &batch.event {
            ensure!(
                self.event.as_ref().is_none_or(|earlier| earlier == event),
                InvalidSetting,
                "this batch names another `event` than an earlier one: keep to one"
            );
            self.event = Some(event.clone());
        }
        if data.rows() > 0 {
            (self.state.features, self.names) = (
                data.design.features(),
                self.names.take().or(data.names.features),
            );
        }

        let (mut stored, mut scratch) = (Vec::new(), Scratch::default());
        for (row, weight) in weights.into_iter().enumerate() {
            let mut place =
                |class: usize| *places[class].get_or_insert_with(|| self.admit(&classes[class]));
            let target = match &data.targets {
                Targets::Classes(labels) => place(usize::from(labels[row])) as f64,
                Targets::Soft(targets) => {
                    place(0) as f64 * (1.0 - targets[row]) + place(1) as f64 * targets[row]
                }
            };
            stored.clear();
            data.design.for_each(row, |feature, x| {
                stored.extend((x != 0.0).then_some((feature, x)))
            });
            self.state.learn(
                self.task,
                &self.rule,
                Row {
                    entries: &stored,
                    target,
                    weight,
                },
                &mut scratch,
            );
        }
        if data.names.class_factors.is_some() || !self.class_factors.is_empty() {
            self.class_factors.resize(self.classes.len(), 1.0);
            for class in &classes {
                if let Some(&place) = self.classes.get(class) {
                    self.class_factors[place] = batch.class_factor(class);
                }
            }
        }
        Ok(())
    }

    fn admit(&mut self, class: &L) -> usize {
        let place = self.classes.len();
        if self.task == Task::Softmax || place == 0 {
            self.state.add_output();
        }
        self.classes.insert(class.clone(), place);
        place
    }

    /// Everything that could go wrong is found here, before anything changes.
    fn check(&self, data: &Observations<'_>, weights: &[f64], classes: usize) -> Result<()> {
        let features = data.design.features();
        if self.state.rows > 0 && features != self.state.features {
            return Err(wrong_width(features, self.state.features));
        }
        if let Some((known, given)) = self.names.as_ref().zip(data.names.features.as_ref())
            && let Some(column) = known
                .iter()
                .zip(given.iter())
                .position(|(known, given)| known != given)
        {
            let (known, given) = (&known[column], &given[column]);
            let error = fail!(
                Shape,
                "column {column} is `{given}`, but was `{known}`: keep the columns in their order"
            );
            return Err(error.at(None, Some(column)));
        }
        ensure!(
            data.offsets.is_none(),
            Unsupported,
            "an online learner takes no offsets: use a batch fit"
        );
        ensure!(
            self.task == Task::Logistic || matches!(data.targets, Targets::Classes(_)),
            Unsupported,
            "only `Online::logistic` takes soft targets"
        );
        ensure!(
            self.task == Task::Softmax || classes <= 2,
            Classes,
            "this batch brings the classes to {classes}, but this learner takes two: use `Online::softmax`"
        );
        let outputs = if self.task == Task::Softmax {
            classes
        } else {
            1
        };
        ensure!(
            classes <= limits::CLASSES && outputs.saturating_mul(features) <= limits::COEFFICIENTS,
            TooLarge,
            "{classes} classes with {features} features are past the limits: merge classes or drop features"
        );
        // Two numbers for each column of each new score, and of the scaler.
        let new =
            outputs.saturating_sub(self.state.outputs.len()) + usize::from(self.state.rows == 0);
        check_memory(2 * new * features, "the learner")?;
        for (row, &weight) in weights.iter().enumerate() {
            let (mut found, stored) = (None, data.design.stored_row(row));
            data.design.for_each(row, |column, x| {
                found = found.or((x.is_nan() || x.abs() > LARGEST).then_some((column, x)))
            });
            if let Some((column, x)) = found {
                let error = fail!(
                    InvalidValue,
                    "row {stored}, {}: {x:e} is not a usable value. Values must be finite, and at most {LARGEST:e} in size",
                    data.names.column(column)
                );
                return Err(error.at(Some(stored), Some(column)));
            }
            if weight > LARGEST {
                let error = fail!(
                    InvalidValue,
                    "row {stored}: the weight {weight:e} is beyond {LARGEST:e}. Rescale the weights"
                );
                return Err(error.at(Some(stored), None));
            }
        }
        Ok(())
    }

    /// The model so far. Its report's objective is the mean loss on each row before it was learnt, which estimates the
    /// loss on new rows. For a perceptron it is the share of rows that it learnt from.
    ///
    /// # Errors
    /// Until two classes and any named event have appeared, or if a coefficient is too large for the scalar type.
    pub fn model(&self) -> Result<Model<L, Linear<T, F>>> {
        let RuleState {
            features,
            rows,
            weight,
            loss,
            ..
        } = self.state;
        ensure!(
            self.classes.len() >= 2,
            Classes,
            "a model needs two classes, but the {rows} rows so far have {}: feed more rows",
            self.classes.len()
        );
        let classes = Vec::from_iter(self.classes.keys().cloned());
        let event =
            settle_event(&classes, self.event.as_ref()).map_err(|error| error.within("`event`"))?;
        let (outputs, mut places) = (self.state.outputs.len(), self.classes.values().copied());
        let unscaled = |output: usize| self.state.unscaled(&self.rule, output);
        let scores: Vec<Vec<f64>> = if self.task == Task::Softmax {
            let mut scores: Vec<_> = places.map(unscaled).collect();
            let mean = scores.iter().map(|w| w[features]).sum::<f64>() / outputs as f64;
            scores.iter_mut().for_each(|w| w[features] -= mean);
            scores
        } else {
            let sign = if places.nth(event.unwrap_or(1)) == Some(1) {
                1.0
            } else {
                -1.0
            };
            vec![unscaled(0).iter().map(|w| sign * w).collect()]
        };
        // Adding 0 takes the sign off a zero.
        let w = (0..=features)
            .flat_map(|column| scores.iter().map(move |w| w[column] + 0.0))
            .collect();
        let mut report = Report::new(Termination::StepsSpent);
        (
            report.last.iterations,
            report.last.passes,
            report.last.objective,
        ) = (rows as usize, 1.0, loss / weight);
        if self.class_factors.iter().all(|&factor| factor > 0.0)
            && self.class_factors.len() == classes.len()
        {
            let mut factors = Vec::from_iter(
                self.classes
                    .values()
                    .map(|&place| self.class_factors[place]),
            );
            if outputs == 1 && event == Some(0) {
                factors.reverse();
            }
            report.class_factors = Some(factors.into());
        }
        let scorer = Linear::from_unknowns(w, features, outputs, report)?;
        Ok(Model::new(
            classes,
            scorer,
            features,
            &Names {
                features: self.names.clone(),
                event,
                ..Names::default()
            },
        ))
    }
}

impl<T, L: Clone, F> Clone for Online<T, L, F> {
    fn clone(&self) -> Self {
        let (classes, names, event) =
            (self.classes.clone(), self.names.clone(), self.event.clone());
        Self {
            classes,
            names,
            event,
            class_factors: self.class_factors.clone(),
            state: self.state.clone(),
            ..*self
        }
    }
}

impl<T, L: fmt::Debug, F> fmt::Debug for Online<T, L, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Online")
            .field("task", &self.task)
            .field("rule", &self.rule)
            .field("classes", &self.classes.keys())
            .field("rows", &self.state.rows)
            .finish_non_exhaustive()
    }
}
