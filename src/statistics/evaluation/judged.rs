//! What the measures, the report and the pictures of an evaluation share, and the comparison of two.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::means::Mean;
use super::tested::Tested;
use crate::measures::Ranking;
use crate::outcomes::{Result, ensure, fail, in_quotes, limits};
use crate::statistics::distribution::critical_value;
use crate::statistics::table::Heading;
use crate::statistics::{Estimate, Term, Terms};

/// All of an evaluation that does not depend on the type of its labels.
#[derive(Clone)]
pub(crate) struct Judged {
    pub tested: Arc<Tested>,
    /// Each class as text.
    pub names: Vec<String>,
    /// What it is for a row to have each class, such as `churn = yes`.
    pub outcomes: Vec<String>,
    /// The class that is measured against the rest, or the question which it is to be.
    pub event: Result<usize>,
    pub level: f64,
}

impl Judged {
    /// It is known, and some row has it.
    pub fn event(&self) -> Result<usize> {
        let event = self.event.clone()?;
        ensure!(
            self.tested
                .outcomes
                .iter()
                .any(|outcome| outcome.class == event),
            Classes,
            "no tested row has the class {}: measure on more rows",
            in_quotes(&self.names[event])
        );
        Ok(event)
    }

    /// For a measure that is the same for either of two classes.
    pub(super) fn either(&self) -> Result<usize> {
        if self.tested.classes == 2 {
            Ok(1)
        } else {
            self.event()
        }
    }

    pub(super) fn area(&self, class: usize) -> Mean {
        self.tested.area(class, &self.tested.placements(class))
    }

    pub(super) fn estimate(&self, Mean { value, variance }: Mean) -> Result<Estimate> {
        let too_few = || {
            fail!(
                Classes,
                "an interval needs two or more rows of each class: measure on more rows"
            )
        };
        Ok(Estimate::new(
            value,
            variance.ok_or_else(too_few)?,
            critical_value(self.level),
        ))
    }

    pub(super) fn area_limits(&self, area: Mean) -> Result<[f64; 2]> {
        Ok(self
            .estimate(area)?
            .interval()
            .map(|limit| limit.clamp(0.0, 1.0)))
    }

    pub fn ranking(&self, class: usize) -> Result<Ranking> {
        let mut ranking = Ranking::new(self.tested.against_rest(class))?;
        ranking.event = Some(self.outcomes[class].clone());
        Ok(ranking)
    }

    /// With a row for each true class, and a column for each predicted one.
    pub(super) fn counts(&self) -> Result<DMatrix<f64>> {
        let Tested {
            classes,
            outcomes,
            predicted,
            ..
        } = &*self.tested;
        ensure!(
            *classes <= limits::CLASSES,
            Classes,
            "{classes} classes are past the limit of {}",
            limits::CLASSES
        );
        let mut counts = DMatrix::zeros(*classes, *classes);
        for (outcome, &predicted) in outcomes.iter().zip(predicted) {
            counts[(outcome.class, predicted)] += outcome.weight;
        }
        Ok(counts)
    }

    pub(super) fn compare(&self, other: &Self) -> Result<Terms> {
        let (own, theirs) = (&self.tested, &other.tested);
        ensure!(
            self.names == other.names && own.outcomes == theirs.outcomes,
            Shape,
            "two models are compared on the same rows, classes and weights, but these differ: evaluate both on one table, without rows that either leaves out"
        );
        let less = |own: Vec<f64>, theirs: Vec<f64>| {
            Vec::from_iter(own.iter().zip(theirs).map(|(a, b)| a - b))
        };
        // One side's folds may be all that tells of the rows' groups.
        let rows = if own.clusters.is_some() { own } else { theirs };
        let mut differences = Vec::new();
        if let Ok(class) = self.either() {
            ensure!(
                other.either().is_ok_and(|theirs| theirs == class),
                InvalidSetting,
                "the two evaluations measure different classes against the rest: give both the same `with_event`"
            );
            differences.push((
                "AUC",
                rows.area(
                    class,
                    &less(own.placements(class), theirs.placements(class)),
                ),
            ));
        }
        if differences.is_empty() || (own.has_log_odds && theirs.has_log_odds) {
            own.require_log_odds().and(theirs.require_log_odds())?;
            differences.push((
                "log-loss",
                rows.mean(&less(own.log_losses(), theirs.log_losses())),
            ));
            differences.push((
                "Brier score",
                rows.mean(&less(own.squared_errors(), theirs.squared_errors())),
            ));
        }
        let line = |(name, mean): (&str, Mean)| {
            Ok(Term::new(name.to_owned(), 0, Some(self.estimate(mean)?)))
        };
        let heading = Heading {
            title: "This model less",
            base: None,
            ratio: None,
        };
        let lines = differences.into_iter().map(line).collect::<Result<_>>()?;
        Ok(Terms::new(
            lines,
            ["the other".to_owned()].into(),
            heading,
            self.level,
        ))
    }
}
