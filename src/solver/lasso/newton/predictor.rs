//! The first step for a new penalty: to the minimum of the model that the path's history predicts.

use super::aging::LastStep;
use super::by_matrix::Iterate;
use super::kept_hessian::{KeptHessian, ModelStart};
use super::path_history::PathHistory;
use crate::kernel::vector;
use crate::outcomes::Result;
use crate::solver::certify::{BaseSlopes, Goal, Keep, LaggedStep, StepEnd};
use crate::solver::step::Composite;

impl KeptHessian {
    /// Starts on another penalty. Returns the point that a history predicts, for one pass, unless it predicts none that is
    /// better than its last solution.
    pub fn restart(
        &mut self,
        function: &Composite<'_>,
        history: &PathHistory,
        goal: Goal<'_>,
        keep: Keep,
    ) -> Result<Option<Iterate>> {
        self.aging.last_step = LastStep::None;
        let penalty = &function.penalty;
        let (Some(forecast), Some(risk)) = (history.forecast(penalty), function.risk()) else {
            return Ok(None);
        };
        let start = self.members.gather(&forecast.start(penalty));
        let value = forecast.last.loss + penalty.value(&forecast.last.w);
        if self.aging.is_due || self.aging.is_worn_out() {
            self.renew(function, None, &self.members.scatter(&start).into())?;
        }

        // The model is that at the forecast, though it is solved from the start.
        let mut from_forecast = start.clone();
        vector::axpy(-1.0, &self.members.gather(&forecast.w), &mut from_forecast);
        let gradient = vector::added(
            self.members.gather(&forecast.gradient),
            self.times(&from_forecast),
        );
        let start = ModelStart {
            w: &start,
            gradient: &gradient,
            value,
        };
        let step = self.minimize(function, Some(risk), start, goal.target(value))?;
        let direction = step.direction();
        let is_exact = self.multiplies_exactly(&from_forecast, value)
            && self.multiplies_exactly(&direction, value);
        vector::axpy(1.0, &direction, &mut from_forecast);

        let w = self.members.scatter(&step.point(1.0));
        let lagged = LaggedStep {
            base: BaseSlopes::Combination {
                terms: &forecast.slopes,
                end: &w,
            },
            step: &self.members.scatter(&from_forecast),
            anchor: &self.anchor,
        };
        let mut end = StepEnd::new(risk, lagged, keep)?;
        if !is_exact {
            end.loss_gap = None;
        }
        let predicted = Iterate::at_end(function, w.into(), &step, end);
        self.aging.last_step = LastStep::Forecast;

        // The last solution is a surer start than a point that is no lower.
        let is_lower = predicted.point.height() <= value;
        let is_proved = predicted
            .excess
            .is_some_and(|excess| goal.is_met(excess, predicted.point.value));
        Ok((is_lower || is_proved).then_some(predicted))
    }
}
