//! The settings that a learner takes for each feature. A formula's go by term instead.

use std::ops::Range;

use logitron::io::Coding;
use logitron::{LinearClassifier, Loss, Result};

use crate::advice::{refuse_if, wrong_call};
use crate::args::FitArgs;
use crate::saved::unnamed_feature;

#[derive(Default)]
pub struct ByColumn {
    groups: Vec<Range<usize>>,
    bounds: Option<[Vec<f64>; 2]>,
    penalty_factors: Option<Vec<f64>>,
}

impl ByColumn {
    pub fn new(args: &FitArgs, coding: &Coding) -> Result<Self> {
        let features = coding.feature_count();
        let mut settings = Self::default();
        let mut end = 0_usize;
        for &size in &args.groups {
            settings.groups.push(end..end.saturating_add(size));
            end = end.saturating_add(size);
        }
        refuse_if(
            !args.groups.is_empty() && end != features,
            format_args!(
                "the sizes of --groups add up to {end}, but there are {features} features"
            ),
        )?;
        for bounds in &args.bounds {
            let [lower, upper] = settings.bounds.get_or_insert_with(|| {
                [f64::NEG_INFINITY, f64::INFINITY].map(|open| vec![open; features])
            });
            for column in features_of(&bounds.term, coding, "--bounds")? {
                (lower[column], upper[column]) = (bounds.low, bounds.high);
            }
        }
        for (name, factor) in &args.penalty_factor {
            let factors = settings
                .penalty_factors
                .get_or_insert_with(|| vec![1.0; features]);
            for column in features_of(name, coding, "--penalty-factor")? {
                factors[column] = *factor;
            }
        }
        Ok(settings)
    }

    pub fn applied_to<F: Loss>(&self, mut learner: LinearClassifier<F>) -> LinearClassifier<F> {
        if !self.groups.is_empty() {
            learner = learner.groups(self.groups.iter().cloned());
        }
        if let Some([lower, upper]) = &self.bounds {
            learner = learner.lower_bounds(&lower[..]).upper_bounds(&upper[..]);
        }
        self.penalty_factors
            .as_deref()
            .into_iter()
            .fold(learner, LinearClassifier::penalty_factors)
    }
}

/// The feature of some name, or those of a column's levels.
fn features_of(name: &str, coding: &Coding, flag: &str) -> Result<Vec<usize>> {
    let found = match coding.feature_names() {
        Some(names) => {
            let (wanted, indicators) = (name.to_lowercase(), coding.indicators());
            let is_level = |column: usize| {
                indicators.binary_search(&column).is_ok()
                    && names[column]
                        .to_lowercase()
                        .starts_with(&format!("{wanted}="))
            };
            let exact = names.iter().position(|own| own == name);
            let alike = (0..names.len())
                .filter(|&column| names[column].to_lowercase() == wanted || is_level(column));
            exact.map_or_else(|| alike.collect(), |column| vec![column])
        }
        None => Vec::from_iter(
            name.strip_prefix('x')
                .and_then(|number| number.parse().ok())
                .filter(|&column| column < coding.feature_count()),
        ),
    };
    if found.is_empty() {
        let first = coding
            .feature_names()
            .and_then(|names| names.into_iter().next())
            .unwrap_or_else(|| unnamed_feature(0));
        return Err(wrong_call(format_args!(
            "{flag} names `{name}`, which is no feature: give one such as `{first}`"
        )));
    }
    Ok(found)
}
