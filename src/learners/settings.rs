//! A linear classifier's settings, with nothing generic left in them.

use std::fmt;
use std::sync::Arc;

use super::grouping::Grouping;
use super::units::Units;
use crate::inputs::{Observations, Targets};
use crate::losses::{Derivatives, LinkFunction, Loss, Needs, check_statements};
use crate::models::Linear;
use crate::optimizers::Auto;
use crate::optimizers::problem::{Capability, Optimizer};
use crate::outcomes::{Result, StopFlag, ensure, non_negative};
use crate::solver::{MemoryBudget, Penalty, ProblemInfo, Risk, Shard, Stopping, choose_centre};

#[derive(Clone)]
pub(crate) struct Settings {
    pub l1: f64,
    pub l2: f64,
    pub factors: Option<Vec<f64>>,
    pub grouping: Grouping,
    pub lower: Option<Vec<f64>>,
    pub upper: Option<Vec<f64>>,
    pub units: Units,
    pub intercept: bool,
    pub balanced: bool,
    pub firth: bool,
    pub memory_limit: Option<usize>,
    pub start: Option<Arc<Linear<f64>>>,
    /// If the user has set one.
    pub optimizer: Option<Arc<dyn Optimizer>>,
    pub stopping: Stopping,
    pub checkpoint: Option<Checkpoint>,
}

pub(crate) type Checkpoint = Arc<dyn Fn(&Linear<f64>) -> Result<()> + Send + Sync>;

impl Default for Settings {
    fn default() -> Self {
        Self {
            l1: 0.0,
            l2: 0.0,
            factors: None,
            grouping: Grouping::default(),
            lower: None,
            upper: None,
            units: Units::Default,
            intercept: true,
            balanced: false,
            firth: false,
            memory_limit: None,
            start: None,
            optimizer: None,
            stopping: Stopping::default(),
            checkpoint: None,
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Settings");
        fields
            .field("l1", &self.l1)
            .field("l2", &self.l2)
            .field("intercept", &self.intercept);
        fields
            .field("optimizer", &self.optimizer().name())
            .field("stopping", &self.stopping)
            .finish_non_exhaustive()
    }
}

impl Settings {
    /// The same settings, for one of the fits of a job.
    pub fn in_job(&self, job: &StopFlag) -> Self {
        Self {
            stopping: Stopping {
                job: Some(job.clone()),
                ..self.stopping.clone()
            },
            ..self.clone()
        }
    }

    /// The same for fits that only serve to choose or to measure, and so are nothing to resume from.
    pub fn for_trials(&self, job: &StopFlag) -> Self {
        Self {
            checkpoint: None,
            ..self.in_job(job)
        }
    }

    pub fn optimizer(&self) -> &dyn Optimizer {
        self.optimizer.as_deref().unwrap_or(&Auto)
    }

    pub fn centres(&self) -> bool {
        self.intercept && self.optimizer().supports(Capability::Centering)
    }

    pub fn is_constrained(&self) -> bool {
        self.is_penalized() || self.is_bounded()
    }

    pub fn is_penalized(&self) -> bool {
        self.l1 != 0.0 || self.l2 != 0.0
    }

    /// Whether a setting has a value for each column.
    pub fn goes_by_column(&self) -> bool {
        self.factors.is_some()
            || self.grouping.groups.is_some()
            || self.is_bounded()
            || self.start.is_some()
    }

    pub fn is_bounded(&self) -> bool {
        self.lower.is_some()
            || self.upper.is_some()
            || self
                .factors
                .iter()
                .any(|factors| factors.contains(&f64::INFINITY))
    }

    fn leaves_out(&self, feature: usize) -> bool {
        self.factors
            .as_ref()
            .is_some_and(|factors| factors[feature] == f64::INFINITY)
    }

    /// All that decides which steps a fit takes, as text.
    pub fn fingerprint(&self) -> String {
        let Self {
            l1,
            l2,
            factors,
            grouping,
            lower,
            upper,
            units,
            intercept,
            balanced,
            firth,
            memory_limit,
            start,
            optimizer: _,
            stopping,
            checkpoint: _,
        } = self;
        let (start, factors) = (
            start.as_ref().map(|start| start.unknowns()),
            (factors, grouping),
        );
        let stopping = (
            stopping.tolerance,
            stopping.max_iterations,
            stopping.allow_unconverged,
            memory_limit,
        );
        format!(
            "{:?}",
            (
                l1,
                l2,
                factors,
                lower,
                upper,
                units,
                intercept,
                balanced,
                firth,
                start,
                self.optimizer().name(),
                stopping
            )
        )
    }

    pub fn check_classes(&self, loss: &dyn Loss, data: &Observations<'_>) -> Result<()> {
        check_statements(loss)?;
        ensure!(
            !self.firth || (loss.link() == Some(LinkFunction::Logit) && is_in_nats(loss)),
            Unsupported,
            "only `LogisticRegression` and `SoftmaxRegression` have Firth's fit: leave out `firth`"
        );
        if !loss.is_multinomial() {
            return data.require_two_classes("this learner");
        }
        ensure!(
            matches!(data.targets, Targets::Classes(_)),
            Unsupported,
            "`SoftmaxRegression` does not take soft targets: use `LogisticRegression`"
        );
        Ok(())
    }

    /// The loss on the data, ready for an optimizer.
    pub fn shard<'a>(&self, loss: &'a dyn Loss, data: Observations<'a>) -> Result<Shard<'a>> {
        self.check_classes(loss, &data)?;
        self.unchecked_shard(
            loss,
            if loss.is_multinomial() {
                data
            } else {
                data.toward_event()
            },
        )
    }

    /// The same, whatever the classes.
    pub fn unchecked_shard<'a>(
        &self,
        loss: &'a dyn Loss,
        data: Observations<'a>,
    ) -> Result<Shard<'a>> {
        let data = if self.balanced { data.balanced() } else { data };
        let mut info = ProblemInfo::new(&data, loss, self.intercept)?;
        info.centre = if self.centres() {
            choose_centre(&data.design)
        } else {
            None
        };
        // The labels and the weights are the fit's own, and so is a sparse matrix that is centred or has fewer columns.
        let copied =
            data.design.is_sparse() && (info.centre.is_some() || data.names.kept.is_some());
        let row = size_of::<u16>()
            + size_of::<f64>() * (usize::from(data.weights.is_some()) + data.offsets_per_row());
        info.shape.budget = self.budget(
            &info,
            data.design.bytes(),
            data.rows() * row + usize::from(copied) * data.design.bytes(),
        )?;
        Ok(Shard::new(info, data))
    }

    /// For a fit of some bytes of `data`, which has already `taken` some.
    pub fn budget(
        &self,
        info: &ProblemInfo<'_>,
        data: usize,
        taken: usize,
    ) -> Result<MemoryBudget> {
        match self.memory_limit {
            Some(limit) => MemoryBudget::within(limit, info.layout().unknowns(), taken),
            None => Ok(MemoryBudget::for_data(
                data.saturating_sub(taken),
                self.stopping.job.is_some(),
            )),
        }
    }

    /// The same for a fit whose result is only its scorers. An empty column's coefficient is 0, so it is left out unless a
    /// setting or an optimizer of the user's goes by the column.
    pub fn narrow_shard<'a>(
        &self,
        loss: &'a dyn Loss,
        data: Observations<'a>,
    ) -> Result<Shard<'a>> {
        self.shard(loss, self.narrowed(data)?)
    }

    pub fn narrowed<'a>(&self, data: Observations<'a>) -> Result<Observations<'a>> {
        let may_narrow = !self.goes_by_column()
            && !self.firth
            && self.optimizer().supports(Capability::Narrowing);
        if may_narrow {
            data.without_empty_columns()
        } else {
            Ok(data)
        }
    }

    pub fn penalty(&self, risk: &dyn Risk) -> Result<Penalty> {
        if let Some(joint) = risk.joint() {
            return self
                .penalty(&joint.given)
                .map(|penalty| penalty.widened(risk.layout()));
        }
        let (features, names) = (risk.layout().features, &risk.info().names);
        for (setting, list) in [
            ("penalty_factors", &self.factors),
            ("lower_bounds", &self.lower),
            ("upper_bounds", &self.upper),
        ] {
            let count = list.as_ref().map_or(features, Vec::len);
            ensure!(
                count == features,
                InvalidSetting,
                "`{setting}` has {count} values for {features} features: give one for each"
            );
        }
        let at = |list: &Option<Vec<f64>>, j: usize, default: f64| {
            list.as_ref().map_or(default, |list| list[j])
        };
        let mut penalty = Penalty {
            l1: self.l1,
            l2: self.l2,
            ..Penalty::none(risk.layout())
        };
        penalty.validate()?;
        let scales = self.units.scales(risk)?;
        if self.factors.is_some() || scales.is_some() {
            let factors = |j: usize| {
                // Bounds keep a column out. This factor only makes its curvature say the same.
                const LEFT_OUT: f64 = 1e30;
                let factor = if self.leaves_out(j) {
                    LEFT_OUT
                } else {
                    at(&self.factors, j, 1.0)
                };
                let scale = at(&scales, j, 1.0);
                non_negative("penalty_factors", factor)
                    .map_err(|error| error.within(names.column(j)).at(None, Some(j)))?;
                Ok([factor * scale, factor * scale * scale])
            };
            penalty.factors = Some(Arc::new((0..features).map(factors).collect::<Result<_>>()?));
        }
        if self.is_bounded() {
            let bounds = |j: usize| {
                let (lower, upper) = (
                    at(&self.lower, j, f64::NEG_INFINITY),
                    at(&self.upper, j, f64::INFINITY),
                );
                let sound = lower <= upper && lower < f64::INFINITY && upper > f64::NEG_INFINITY;
                ensure!(
                    sound,
                    InvalidSetting,
                    "{}: no number lies between its bounds, {lower} and {upper}",
                    names.column(j)
                );
                ensure!(
                    !self.leaves_out(j) || (lower..=upper).contains(&0.0),
                    InvalidSetting,
                    "{}: a penalty factor of infinity holds it at 0, which its bounds forbid. Change one of them",
                    names.column(j)
                );
                Ok(if self.leaves_out(j) {
                    [0.0; 2]
                } else {
                    [lower, upper]
                })
            };
            penalty.bounds = Some(Arc::new((0..features).map(bounds).collect::<Result<_>>()?));
        }
        self.grouping.apply(&mut penalty, names).map(|()| penalty)
    }

    /// The first point, in the shape's coordinates.
    pub fn first_point(&self, info: &ProblemInfo<'_>) -> Result<Vec<f64>> {
        let Some(start) = &self.start else {
            return Ok(vec![0.0; info.layout().unknowns()]);
        };
        let (layout, given, mut start) = (
            info.layout(),
            start.coefficients().shape(),
            start.unknowns(),
        );
        let needed = (layout.outputs, info.columns());
        ensure!(
            given == needed,
            Shape,
            "the given coefficients have shape {given:?}, but this model's have {needed:?}"
        );
        let first = info.threshold_unknowns().start;
        start.splice(first..first, vec![0.0; info.thresholds]);
        let (w, dropped) = start.split_at(layout.unknowns());
        ensure!(
            dropped.iter().all(|&b| b == 0.0),
            Unsupported,
            "the given coefficients have an intercept, but `intercept` is off"
        );
        let mut w = w.to_vec();
        info.shift_intercepts(&mut w, 1.0);
        Ok(w)
    }
}

/// Whether a logistic loss is the likelihood itself, and no multiple of it, as Jeffreys' prior needs.
fn is_in_nats(loss: &dyn Loss) -> bool {
    let scores: &mut [f64] = if loss.is_multinomial() {
        &mut [0.0; 2]
    } else {
        &mut [0.0]
    };
    let even_odds = Derivatives::default().of_row(Needs::All, loss, scores, 1.0);
    (even_odds - std::f64::consts::LN_2).abs() < 1e-9
}
