//! From checked rows and a loss to the risk that an optimizer takes.

use super::Settings;
use crate::inputs::{Observations, Targets};
use crate::losses::{Derivatives, LinkFunction, Loss, Needs, check_statements};
use crate::optimizers::Capability;
use crate::outcomes::{Error, Result, ensure, fail};
use crate::solver::{MemoryBudget, ProblemInfo, Shard, choose_centre};

impl Settings {
    /// Fails if the loss, or Firth's fit of it, does not suit the labels.
    pub fn check_classes(&self, loss: &dyn Loss, data: &Observations<'_>) -> Result<()> {
        check_statements(loss)?;
        ensure!(
            !self.values.firth || (loss.link() == Some(LinkFunction::Logit) && is_in_nats(loss)),
            Unsupported,
            "only `LogisticRegression` and `SoftmaxRegression` have Firth's fit: leave out `firth`"
        );
        if !loss.is_multinomial() {
            return data.require_two_classes("this learner");
        }
        match data.targets {
            Targets::Classes(_) => Ok(()),
            Targets::Soft(_) => Err(no_soft_targets()),
        }
    }

    /// The loss on the data, ready for an optimizer.
    pub fn shard<'a>(&self, loss: &'a dyn Loss, data: Observations<'a>) -> Result<Shard<'a>> {
        self.check_classes(loss, &data)?;
        self.unchecked_shard(loss, oriented(loss, data))
    }

    /// The same for a fit whose result is only its coefficients.
    pub fn narrow_shard<'a>(
        &self,
        loss: &'a dyn Loss,
        data: Observations<'a>,
    ) -> Result<Shard<'a>> {
        self.shard(loss, self.narrowed(data)?)
    }

    /// The same as [`shard`](Self::shard), whatever the classes.
    pub fn unchecked_shard<'a>(
        &self,
        loss: &'a dyn Loss,
        mut data: Observations<'a>,
    ) -> Result<Shard<'a>> {
        if self.values.balanced {
            data = data.balanced();
        }
        let mut info = ProblemInfo::new(&data, loss, self.values.intercept)?;
        if self.centres() {
            info.centre = choose_centre(&data.design);
        }

        // The labels and the weights are the fit's own, and so is a sparse matrix that is centred or has fewer columns.
        let numbers_per_row = usize::from(data.weights.is_some()) + data.offsets_per_row();
        let mut taken = data.rows() * (size_of::<u16>() + numbers_per_row * size_of::<f64>());
        if data.design.is_sparse() && (info.centre.is_some() || data.names.kept.is_some()) {
            taken += data.design.bytes();
        }
        info.shape.budget = self.budget(&info, data.design.bytes(), taken)?;
        Ok(Shard::new(info, data))
    }

    /// An empty column's coefficient is 0, so it is left out, unless a setting or an optimizer of the user's goes by the column.
    pub fn narrowed<'a>(&self, data: Observations<'a>) -> Result<Observations<'a>> {
        let may_narrow = !self.goes_by_column()
            && !self.values.firth
            && self.optimizer().supports(Capability::Narrowing);
        if may_narrow {
            data.without_empty_columns()
        } else {
            Ok(data)
        }
    }

    /// The user's start or else zero, in the risk's coordinates.
    pub fn first_point(&self, info: &ProblemInfo<'_>) -> Result<Vec<f64>> {
        let layout = info.layout();
        let Some(start) = &self.start else {
            return Ok(vec![0.0; layout.unknowns()]);
        };
        let given = start.coefficients().shape();
        let needed = (layout.outputs, info.columns());
        ensure!(
            given == needed,
            Shape,
            "the given coefficients have shape {given:?}, but this model's have {needed:?}"
        );
        let mut w = start.unknowns();
        let first = info.threshold_unknowns().start;
        w.splice(first..first, vec![0.0; info.thresholds]);
        let dropped = w.split_off(layout.unknowns());
        ensure!(
            dropped.iter().all(|&b| b == 0.0),
            Unsupported,
            "the given coefficients have an intercept, but `intercept` is off"
        );
        info.shift_intercepts(&mut w, 1.0);
        Ok(w)
    }

    /// For a fit of some bytes of `data`, which has already `taken` some.
    pub fn budget(
        &self,
        info: &ProblemInfo<'_>,
        data: usize,
        taken: usize,
    ) -> Result<MemoryBudget> {
        match self.values.memory_limit {
            Some(limit) => MemoryBudget::within(limit, info.layout().unknowns(), taken),
            None => Ok(MemoryBudget::for_data(
                data.saturating_sub(taken),
                self.job.is_some(),
            )),
        }
    }
}

/// The rows with their classes numbered as a loss takes them: a single score speaks of the second.
pub(crate) fn oriented<'a>(loss: &dyn Loss, data: Observations<'a>) -> Observations<'a> {
    if loss.is_multinomial() {
        data
    } else {
        data.toward_event()
    }
}

pub(crate) fn no_soft_targets() -> Error {
    fail!(
        Unsupported,
        "`SoftmaxRegression` does not take soft targets: use `LogisticRegression`"
    )
}

/// Whether a logistic loss is the likelihood itself, and no multiple of it, as Jeffreys' prior needs.
fn is_in_nats(loss: &dyn Loss) -> bool {
    let mut scores = vec![0.0; if loss.is_multinomial() { 2 } else { 1 }];
    let even_odds = Derivatives::default().of_row(Needs::All, loss, &mut scores, 1.0);
    (even_odds - std::f64::consts::LN_2).abs() < 1e-9
}
