//! Cox's (1958) measures of calibration: logistic regressions of the outcome on the predicted log-odds.

use super::tested::Tested;
use crate::inputs::{Dataset, Features, Weights};
use crate::learners::LogisticRegression;
use crate::outcomes::{ErrorKind, Result, fail};
use crate::statistics::Estimate;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Coefficient {
    Slope,
    /// With the slope held at 1.
    Intercept,
}

impl Tested {
    pub(super) fn calibration(
        &self,
        class: usize,
        wanted: Coefficient,
        level: f64,
    ) -> Result<Estimate> {
        self.require_log_odds()?;
        let log_odds = Vec::from_iter(self.against_rest(class).map(|row| row.0));
        let events = Vec::from_iter(self.outcomes.iter().map(|outcome| outcome.class == class));
        let weights = Vec::from_iter(self.outcomes.iter().map(|outcome| outcome.weight));
        let has_slope = wanted == Coefficient::Slope;
        let ones = vec![1.0; events.len()];
        let column = Features::row_major(if has_slope { &log_odds } else { &ones }, 1)?;

        let mut data = Dataset::new(&column, &events)?;
        if !has_slope {
            data = data.offsets(&log_odds);
        }
        if weights != ones {
            let kind = if self.is_sampled {
                Weights::Sampling
            } else {
                Weights::Counts
            };
            data = data.weights(&weights).weights_are(kind);
        }
        let no_slope = |cause: &str| {
            fail!(
                Unsupported,
                "there is no calibration slope, as the predictions {cause}"
            )
        };
        let mut fit = LogisticRegression::new()
            .intercept(has_slope)
            .infer(&data)
            .map_err(|error| match error.kind() {
                ErrorKind::Separation => no_slope("separate the classes: measure on more rows"),
                _ => error.within("calibration"),
            })?;
        if let Some(clusters) = &self.clusters {
            fit = fit.clustered(clusters)?;
        }
        let terms = fit.level(level)?.terms();
        let mut estimate = terms[usize::from(has_slope)]
            .estimate()
            .ok_or_else(|| no_slope("are all the same"))?;
        estimate.ratio = None;
        Ok(estimate)
    }
}
