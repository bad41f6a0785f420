use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::row::{Row, Scratch};
use super::rule::{RuleState, UpdateRule};
use super::task::Task;
use crate::inputs::{
    AsFeatures, Dataset, Label, Names, Observations, Targets, find_class, settle_event,
};
use crate::kernel::{Real, check_memory};
use crate::losses::{CrossEntropy, Loss, Softmax};
use crate::models::{Linear, Model, wrong_width};
use crate::outcomes::{Report, Result, Termination, ensure, fail, limits};

/// Values up to this size cannot overflow any sum that the rules keep.
pub(crate) const LARGEST: f64 = 1e50;

/// A learner that takes rows as they come, in one pass, and gives a model at any time.
///
/// The result depends on the order of the rows, but not on how they are cut into batches. A class may first appear at
/// any point. With the `serde` feature the state can be saved, and resuming gives the same bits as never stopping.
///
/// - A row costs its non-zeros times the number of scores. The adaptive rule adds the columns that were not zero in the very
///   first row, which are those that it centres.
/// - A weight of 3 acts much as three copies of the row in a run. One below 1 multiplies its gradient. Scale the weights so
///   that the lightest common one is about 1.
/// - The width is set by the first row. Values and weights may be up to `1e50`.
/// - A batch with any fault is refused whole, and leaves the learner as it was.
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
    pub(super) task: Task,
    pub(super) rule: UpdateRule,
    /// Each class's place in order of appearance. A single score is positive for the second, unless a lopsided loss has met its
    /// named event first.
    pub(super) classes: BTreeMap<L, usize>,
    pub(super) names: Option<Arc<[String]>>,
    /// The one that a batch has named.
    pub(super) event: Option<L>,
    /// What the latest batches have multiplied the weights of each class by, in order of appearance. Empty if none has.
    pub(super) class_factors: Vec<f64>,
    pub(super) state: RuleState,
    pub(super) types: PhantomData<fn() -> (T, F)>,
}

/// How a model's scores are read from a learner's outputs.
#[derive(Clone, Debug)]
pub(crate) struct Readout {
    event: Option<usize>,
    /// The output and the sign of each: one for each sorted class, or one for the event.
    scores: Vec<(usize, f64)>,
}

impl<T: Real, L: Label, F: Loss + 'static> Online<T, L, F> {
    /// A learner for any loss, with [`UpdateRule::adaptive`] at a rate of 0.2.
    ///
    /// A loss that treats two classes differently, as [`Cloglog`](crate::Cloglog) does, has to know the event from the first row
    /// on. So its first batch needs both classes, or an [`event`](Dataset::event). A learner can be saved if its loss has no
    /// fields, and loaded if that has a `Default`.
    ///
    /// ```
    /// use logitron::{Online, SquaredHinge};
    ///
    /// let mut svm = Online::with_loss(SquaredHinge);
    /// for _ in 0..100 {
    ///     svm.learn(&[[1010.0], [1030.0]], &["rain", "sun"])?;
    /// }
    /// assert_eq!(svm.model()?.predict(&[[1012.0], [1028.0]])?, ["rain", "sun"]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn with_loss(loss: F) -> Self {
        Self::of(Task::of(loss), UpdateRule::adaptive(0.2))
    }
}

impl<T: Real, L: Label> Online<T, L, CrossEntropy> {
    /// Logistic regression for two classes, with [`UpdateRule::adaptive`] at a rate of 0.2.
    pub fn logistic() -> Self {
        Self::with_loss(CrossEntropy)
    }
}

impl<T: Real, L: Label> Online<T, L, Softmax> {
    /// Softmax regression, with [`UpdateRule::adaptive`] at a rate of 0.2.
    pub fn softmax() -> Self {
        Self::with_loss(Softmax)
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
    /// 1 multiplies its gradient. So scale the weights until the lightest common one is about 1. A row whose scores keep
    /// swinging, as a soft target's do under plain steps, counts for no more than 4,000 steps.
    ///
    /// # Errors
    /// If the width or the names have changed, a value or a weight is not finite or is beyond `1e50`, there are too many
    /// classes, or there are offsets. The whole batch is then refused, and the learner stays as it was. If the loss
    /// fails or diverges on a row, the rows before that one stay learnt.
    pub fn learn_with(&mut self, data: &Dataset<'_, T, L>) -> Result<()> {
        let batch = data.as_part();
        let (classes, data) = batch.encode()?;
        // Encoded weights are rounded to the batch's own mean, which would make the result depend on the cuts.
        let mut weights = batch
            .row_weights()?
            .unwrap_or_else(|| vec![1.0; data.rows()]);
        weights.retain(|&weight| weight > 0.0);
        let is_new = |class: &&L| !self.classes.contains_key(class);
        self.check(
            &data,
            &weights,
            self.classes.len() + classes.iter().filter(is_new).count(),
        )?;
        self.check_event(batch.event.as_ref(), &classes)?;
        if data.rows() > 0 {
            if self.task.is_lopsided()
                && self.state.rows == 0
                && batch.event.is_none()
                && self.event.is_none()
            {
                self.admit_event_last(&classes, data.design.features())?;
            }
            self.state.features = data.design.features();
            self.names = self.names.take().or(data.names.features.clone());
        }
        self.event = batch.event.clone().or(self.event.take());

        let outcome = self.learn_rows(&classes, &data, &weights);
        if data.names.class_factors.is_some() || !self.class_factors.is_empty() {
            self.class_factors.resize(self.classes.len(), 1.0);
            for class in &classes {
                if let Some(&place) = self.classes.get(class) {
                    self.class_factors[place] = batch.class_factor(class);
                }
            }
        }
        outcome
    }

    /// Takes a checked batch, with its sorted `classes`.
    fn learn_rows(
        &mut self,
        classes: &[L],
        data: &Observations<'_>,
        weights: &[f64],
    ) -> Result<()> {
        let mut places =
            Vec::from_iter(classes.iter().map(|class| self.classes.get(class).copied()));
        let mut is_reversed = None;
        let mut entries = Vec::new();
        let mut scratch = Scratch::default();
        for (row, &weight) in weights.iter().enumerate() {
            let mut place = |class: usize| {
                *places[class].get_or_insert_with(|| self.admit(&classes[class])) as f64
            };
            let mut target = match &data.targets {
                Targets::Classes(labels) => place(usize::from(labels[row])),
                Targets::Soft(targets) => place(0) * (1.0 - targets[row]) + place(1) * targets[row],
            };
            if *is_reversed.get_or_insert_with(|| {
                self.task.is_lopsided() && self.is_first(self.event.as_ref())
            }) {
                target = 1.0 - target;
            }
            entries.clear();
            data.design.for_each(row, |column, x| {
                if x != 0.0 {
                    entries.push((column, x));
                }
            });
            let own = Row {
                entries: &entries,
                target,
                weight,
            };
            self.state
                .learn(&self.task, &self.rule, own, &mut scratch)
                .map_err(|error| {
                    let stored = data.design.stored_row(row);
                    error
                        .within(format_args!("row {stored}"))
                        .at(Some(stored), None)
                })?;
        }
        Ok(())
    }

    /// Whether an `event` is the class that appeared first.
    fn is_first(&self, event: Option<&L>) -> bool {
        let first = self.classes.iter().find(|(_, place)| **place == 0);
        match (first, event) {
            (Some((class, _)), Some(event)) => {
                find_class(std::slice::from_ref(class), event).is_some()
            }
            _ => false,
        }
    }

    /// Takes the event that a batch has `named`, and its classes.
    fn check_event(&self, named: Option<&L>, classes: &[L]) -> Result<()> {
        if named.is_none() && (self.event.is_none() || self.classes.len() > 1) {
            return Ok(());
        }
        let all = BTreeSet::from_iter(self.classes.keys().chain(classes));
        let all = Vec::from_iter(all.into_iter().cloned());
        if !self.task.is_multinomial() && all.len() == 2 {
            settle_event(&all, named.or(self.event.as_ref()))
                .map_err(|error| error.within("`event`"))?;
        }
        let agrees = match &self.event {
            Some(earlier) if find_class(&all, earlier).is_some() || self.task.is_multinomial() => {
                named.is_none_or(|named| named == earlier)
            }
            // One that no row has had may have been mistyped. The rows so far were then not the event's.
            _ => !(self.task.is_lopsided() && self.is_first(named)),
        };
        ensure!(
            agrees,
            InvalidSetting,
            "this batch names another `event` than an earlier one: keep to one"
        );
        Ok(())
    }

    /// Orders the first batch's sorted `classes` so that the score is that of their implied event.
    fn admit_event_last(&mut self, classes: &[L], features: usize) -> Result<()> {
        ensure!(
            classes.len() == 2,
            Ambiguous,
            "this loss treats its two classes differently, and the first batch has only one. Which is the event? Name it with `event`, or start with rows of both"
        );
        let event = settle_event(classes, None)?.unwrap_or(1);
        self.state.features = features;
        self.admit(&classes[1 - event]);
        self.admit(&classes[event]);
        Ok(())
    }

    fn admit(&mut self, class: &L) -> usize {
        let place = self.classes.len();
        if self.task.is_multinomial() || place == 0 {
            self.state.add_output();
        }
        self.classes.insert(class.clone(), place);
        place
    }

    /// Everything that could go wrong is found here, before anything changes.
    fn check(&self, data: &Observations<'_>, weights: &[f64], classes: usize) -> Result<()> {
        let features = data.design.features();
        if self.state.rows == 0 {
            self.task.check()?;
        }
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
        let takes_soft = self
            .task
            .properties()
            .is_some_and(|loss| !loss.is_multinomial);
        ensure!(
            takes_soft || matches!(data.targets, Targets::Classes(_)),
            Unsupported,
            "only a loss of two classes takes soft targets: use `Online::logistic`"
        );
        ensure!(
            self.task.is_multinomial() || classes <= 2,
            Classes,
            "this batch brings the classes to {classes}, but this learner takes two: use `Online::softmax`"
        );
        let outputs = if self.task.is_multinomial() {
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
            let stored = data.design.stored_row(row);
            let mut found = None;
            data.design.for_each(row, |column, x| {
                if x.is_nan() || x.abs() > LARGEST {
                    found.get_or_insert((column, x));
                }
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
        let readout = self.readout()?;
        let (classes, event) = (Vec::from_iter(self.classes.keys().cloned()), readout.event);
        let outputs = readout.scores.len();
        let mut w =
            Vec::from_iter((0..features).flat_map(|column| self.coefficients_at(&readout, column)));
        w.extend(self.intercepts(&readout));

        let mut report = Report::new(Termination::StepsSpent);
        report.last.iterations = rows as usize;
        report.last.passes = 1.0;
        report.last.objective = loss / weight;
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
        let mut scorer = Linear::from_unknowns(w, features, outputs, report)?;
        if let Some(loss) = self.task.properties() {
            scorer.link = loss.link_or_logit();
        }
        let names = Names {
            features: self.names.clone(),
            event,
            ..Names::default()
        };
        Ok(Model::new(classes, scorer, features, &names))
    }

    /// It holds until a class or an event is added.
    pub(crate) fn readout(&self) -> Result<Readout> {
        ensure!(
            self.classes.len() >= 2,
            Classes,
            "a model needs two classes, but the {} rows so far have {}: feed more rows",
            self.state.rows,
            self.classes.len()
        );
        let classes = Vec::from_iter(self.classes.keys().cloned());
        let event =
            settle_event(&classes, self.event.as_ref()).map_err(|error| error.within("`event`"))?;
        let mut places = self.classes.values().copied();
        let scores = if self.task.is_multinomial() {
            places.map(|place| (place, 1.0)).collect()
        } else if self.task.is_lopsided() || places.nth(event.unwrap_or(1)) == Some(1) {
            vec![(0, 1.0)]
        } else {
            vec![(0, -1.0)]
        };
        Ok(Readout { event, scores })
    }

    /// A feature's coefficient in each of the model's scores.
    pub(crate) fn coefficients_at(
        &self,
        readout: &Readout,
        feature: usize,
    ) -> impl Iterator<Item = f64> {
        // Adding 0 takes the sign off a zero.
        readout.scores.iter().map(move |&(output, sign)| {
            sign * self.state.unscaled(&self.rule, output, feature) + 0.0
        })
    }

    /// Those of a softmax have a mean of 0.
    pub(crate) fn intercepts(&self, readout: &Readout) -> Vec<f64> {
        let own = |&(output, sign): &(usize, f64)| sign * self.state.intercept(&self.rule, output);
        let all = Vec::from_iter(readout.scores.iter().map(own));
        let mean = if self.task.is_multinomial() {
            all.iter().sum::<f64>() / all.len() as f64
        } else {
            0.0
        };
        all.iter().map(|intercept| intercept - mean + 0.0).collect()
    }

    /// The sorted classes so far.
    #[cfg(feature = "frames")]
    pub(crate) fn classes(&self) -> Vec<L> {
        self.classes.keys().cloned().collect()
    }

    #[cfg(feature = "frames")]
    pub(crate) fn features(&self) -> usize {
        self.state.features
    }

    /// Learns from rows that may have further features, which have been 0 in every row so far.
    #[cfg(feature = "frames")]
    pub(crate) fn learn_wider(&mut self, data: &Dataset<'_, T, L>) -> Result<()> {
        let (rows, features, wider) = (
            self.state.rows,
            self.state.features,
            data.features().columns(),
        );
        let outputs = self.state.outputs.len();
        check_memory(2 * (outputs + 1) * (wider - features), "the learner")?;
        self.state.resize(wider);
        let outcome = self.learn_with(data);
        if self.state.rows == rows {
            self.state.resize(features);
        }
        outcome
    }
}

impl<T, L: Clone, F> Clone for Online<T, L, F> {
    fn clone(&self) -> Self {
        Self {
            task: self.task.clone(),
            classes: self.classes.clone(),
            names: self.names.clone(),
            event: self.event.clone(),
            class_factors: self.class_factors.clone(),
            state: self.state.clone(),
            ..*self
        }
    }
}

impl<T, L: fmt::Debug, F> fmt::Debug for Online<T, L, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Online")
            .field("loss", &std::any::type_name::<F>())
            .field("rule", &self.rule)
            .field("classes", &self.classes.keys())
            .field("rows", &self.state.rows)
            .finish_non_exhaustive()
    }
}
