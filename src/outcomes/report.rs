use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::listing;

/// Why a fit stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Termination {
    /// The gap is within the tolerance. For a built-in loss, that is proved.
    Converged,
    /// The number of steps that you asked for was taken.
    StepsSpent,
    /// The observer stopped the fit.
    Stopped,
    /// A perceptron classifies every training row correctly.
    Separated,
    /// A perceptron used up its epochs or updates, and still misclassifies some rows.
    NotSeparated,
    /// The iteration limit came before the tolerance. This is an error unless you opt in.
    IterationLimit,
    /// No step made progress, and the tolerance is not met. This is an error unless you opt in.
    Stalled,
    /// The fit ended in an error, which carries this report.
    Failed,
    /// The coefficients were given, not fitted here.
    Given,
    /// An estimate of the gap is within the tolerance, but it rests on no proof and no exactly solved Newton step, and
    /// may be far too small. An `l2` penalty on every column makes a proof possible.
    Unproved,
}

impl fmt::Display for Termination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Converged => "converged",
            Self::StepsSpent => "steps spent",
            Self::Stopped => "stopped",
            Self::Separated => "separated",
            Self::NotSeparated => "not separated",
            Self::IterationLimit => "iteration limit",
            Self::Stalled => "stalled",
            Self::Failed => "failed",
            Self::Given => "given",
            Self::Unproved => "unproved",
        })
    }
}

/// How far an objective `F` is above its minimum `F*`, as the ratio `(F − F*)/F`.
///
/// A proved gap is never below the true one, up to rounding: an entry of the gradient counts as zero within 1e-13 of the size
/// of its terms, or 1e-6 where products run in `f32`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gap {
    pub(crate) value: f64,
    pub(crate) proved: bool,
}

impl Gap {
    /// The ratio.
    pub fn value(self) -> f64 {
        self.value
    }

    /// Whether the ratio is a duality gap, which bounds the true one up to rounding. Otherwise it is an estimate.
    pub fn is_proved(self) -> bool {
        self.proved
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:.1e} ({})",
            self.value,
            if self.proved { "proved" } else { "estimated" }
        )
    }
}

/// The state of a fit after one iteration, as an observer and the history see it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    pub(crate) iterations: usize,
    pub(crate) passes: f64,
    pub(crate) objective: f64,
    pub(crate) gap: Option<Gap>,
}

impl Progress {
    /// The steps taken so far.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// The passes over the data so far. A pass over a sample counts as its share.
    pub fn passes(&self) -> f64 {
        self.passes
    }

    /// The objective, penalty included.
    pub fn objective(&self) -> f64 {
        self.objective
    }

    /// The gap, if it was measured at this iteration.
    pub fn gap(&self) -> Option<Gap> {
        self.gap
    }
}

/// What a fit did, and how close it came.
///
/// ```
/// use logitron::{LogisticRegression, Termination};
///
/// let model = LogisticRegression::new().fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
/// let report = model.report();
/// assert_eq!(report.termination(), Termination::Converged);
/// assert!(report.gap().is_some_and(|gap| gap.is_proved() && gap.value() <= 1e-10));
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Report {
    pub(crate) termination: Termination,
    pub(crate) last: Progress,
    pub(crate) elapsed: Duration,
    /// The time that a file gave, which alone is saved again.
    #[cfg(feature = "serde")]
    pub(crate) saved_elapsed: Duration,
    pub(crate) history: Vec<Progress>,
    pub(crate) aliased: Vec<usize>,
    pub(crate) methods: Vec<Cow<'static, str>>,
    pub(crate) penalty: Option<(f64, f64)>,
    pub(crate) own_penalties: Vec<super::OwnPenalty>,
    /// What the weights of each class were multiplied by. For a single score, the second is the event's.
    pub(crate) class_factors: Option<Arc<[f64]>>,
}

/// Equal reports tell of the same steps, however long those took.
impl PartialEq for Report {
    fn eq(&self, other: &Self) -> bool {
        let Self {
            termination,
            last,
            history,
            aliased,
            ..
        } = self;
        (termination, last, history, aliased)
            == (
                &other.termination,
                &other.last,
                &other.history,
                &other.aliased,
            )
    }
}

impl Report {
    pub(crate) fn new(termination: Termination) -> Self {
        let last = Progress {
            iterations: 0,
            passes: 0.0,
            objective: 0.0,
            gap: None,
        };
        Self {
            termination,
            last,
            elapsed: Duration::ZERO,
            #[cfg(feature = "serde")]
            saved_elapsed: Duration::ZERO,
            history: Vec::new(),
            aliased: Vec::new(),
            methods: Vec::new(),
            penalty: None,
            own_penalties: Vec::new(),
            class_factors: None,
        }
    }

    /// Adds a method to the list, unless it is there.
    pub(crate) fn list_method(&mut self, name: impl Into<Cow<'static, str>>) {
        let name = name.into();
        if !self.methods.contains(&name) {
            self.methods.push(name);
        }
    }

    /// What balancing has added to each of so many logits: one for two classes, or one for each.
    pub(crate) fn balancing_shifts(&self, logits: usize) -> Option<Vec<f64>> {
        match self.class_factors.as_deref()? {
            [other, event] if logits == 1 => Some(vec![event.ln() - other.ln()]),
            factors => (factors.len() == logits)
                .then(|| factors.iter().map(|factor| factor.ln()).collect()),
        }
    }

    /// One report for several fits: counts and objectives add up, and the worst ending and gap stand for all.
    pub(crate) fn total<'a>(reports: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut reports = reports.into_iter();
        let Some(first) = reports.next() else {
            return Self::new(Termination::Given);
        };
        let mut total = Self {
            history: Vec::new(),
            ..first.clone()
        };
        for report in reports {
            total.termination = match (total.termination, report.termination) {
                (Termination::Unproved, Termination::Converged) => Termination::Unproved,
                (Termination::Converged | Termination::Separated | Termination::Unproved, next) => {
                    next
                }
                (first, _) => first,
            };
            total.last.iterations = total.last.iterations.saturating_add(report.last.iterations);
            total.last.passes += report.last.passes;
            total.last.objective += report.last.objective;
            let gaps = total.last.gap.zip(report.last.gap);
            total.last.gap = gaps.map(|(a, b)| Gap {
                value: a.value.max(b.value),
                proved: a.proved && b.proved,
            });
            total.elapsed = total.elapsed.saturating_add(report.elapsed);
            total.aliased.extend(&report.aliased);
            report
                .methods
                .iter()
                .for_each(|name| total.list_method(name.clone()));
        }
        total.aliased.sort_unstable();
        total.aliased.dedup();
        total
    }

    /// Why the fit stopped.
    pub fn termination(&self) -> Termination {
        self.termination
    }

    /// The steps taken. For a perceptron, these are its updates.
    pub fn iterations(&self) -> usize {
        self.last.iterations
    }

    /// The passes over the data, or the evaluations of your own objective. A pass over a sample counts as its share.
    pub fn passes(&self) -> f64 {
        self.last.passes
    }

    /// The final objective, penalty included. For a perceptron, this is the training error rate.
    pub fn objective(&self) -> f64 {
        self.last.objective
    }

    /// How far the objective is above its minimum. A converged fit always has a gap.
    pub fn gap(&self) -> Option<Gap> {
        self.last.gap
    }

    /// The names of the methods that ran, in the order in which they first did. Your own optimizer goes by its
    /// [`name`](crate::Optimizer::name).
    ///
    /// The default optimizer's choice, and so this list, may change between versions.
    ///
    /// ```
    /// use logitron::{LogisticRegression, Newton};
    ///
    /// let model = LogisticRegression::new().optimizer(Newton::new()).fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
    /// assert_eq!(model.report().methods(), ["newton"]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn methods(&self) -> Vec<&str> {
        self.methods.iter().map(AsRef::as_ref).collect()
    }

    /// The `(l1, l2)` that the model was fitted with, if it has a penalty. The example of
    /// [`fit_tuned`](crate::LinearClassifier::fit_tuned) shows it in use.
    pub fn penalty(&self) -> Option<(f64, f64)> {
        self.penalty
    }

    /// What each of a formula's curves, random effects, `ridge(..)` terms and monotone terms has come to. The example of
    /// [`OwnPenalty`](crate::OwnPenalty) shows it in use.
    ///
    /// The [`gap`](Self::gap) then holds for these strengths, and with random effects for the fixed coefficients as they are. Those
    /// are a local optimum of Laplace's approximation of the marginal likelihood, for which there is no proof.
    pub fn own_penalties(&self) -> &[super::OwnPenalty] {
        &self.own_penalties
    }

    /// Whether `balanced` or `class_weights` changed the classes' shares, which the model's probabilities then reflect. The
    /// example of [`Model::unbalanced_probabilities`](crate::Model::unbalanced_probabilities) shows it in use.
    pub fn is_balanced(&self) -> bool {
        self.class_factors.is_some()
    }

    /// The time spent. It is not saved with a model, so that the same fit always saves to the same bytes.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The progress at the start and after each iteration; for SGD, after each epoch.
    pub fn history(&self) -> &[Progress] {
        &self.history
    }

    /// The unpenalised columns that are linear combinations of earlier columns and the intercept.
    ///
    /// If there are any, the scores are unique but the coefficients are not. Of a wide sparse matrix in which most columns
    /// are empty, those are not listed.
    ///
    /// Columns count as collinear if they agree to within the rounding of their stored values, which in `f32` is about six digits.
    /// With more than 8,192 unpenalised coefficients, none are listed.
    pub fn aliased_columns(&self) -> &[usize] {
        &self.aliased
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Progress {
            iterations,
            passes,
            objective,
            gap,
        } = self.last;
        write!(
            f,
            "{} after {iterations} iterations and {passes:.1} passes",
            self.termination
        )?;
        // A model that was loaded has no time.
        if !self.elapsed.is_zero() {
            write!(f, " in {:.1?}", self.elapsed)?;
        }
        write!(f, "; objective {objective:.9}")?;
        if let Some(gap) = gap {
            write!(f, ", gap {gap}")?;
        }
        if let Some((l1, l2)) = self.penalty {
            for (name, strength) in [("l1", l1), ("l2", l2)] {
                if strength > 0.0 {
                    write!(f, "; {name} = {strength:.3e}")?;
                }
            }
        }
        if self
            .own_penalties
            .iter()
            .any(|own| own.is_curve || own.deviation.is_some())
        {
            write!(
                f,
                "; that is for the terms' own penalties as chosen, which are a local optimum"
            )?;
        }
        if self.is_balanced() {
            write!(f, "; with the classes balanced or reweighted")?;
        }
        if !self.methods.is_empty() {
            write!(f, "; by {}", self.methods.join(", "))?;
        }
        if !self.aliased.is_empty() {
            write!(
                f,
                "; rank-deficient, with aliased columns {}",
                listing(&self.aliased)
            )?;
        }
        Ok(())
    }
}
