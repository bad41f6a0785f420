//! Which rows of a conditional fit belong together, and the risk that they make.

use super::Settings;
use super::strata::{Arrangement, Strata, shifted};
use crate::inputs::{Names, Observations};
use crate::losses::{ConditionalLoss, CrossEntropy};
use crate::outcomes::{Error, Result, fail, listing};
use crate::solver::{JointRisk, Tie};

#[derive(Clone)]
pub(crate) struct Matching {
    /// Each row's stratum, by its rank among them.
    pub strata: Vec<usize>,
    /// Each row's trials, if the rest of its weight is its stratum's.
    pub(super) trials: Option<Vec<f64>>,
}

/// A conditional fit's risk, and what it has made of the user's rows.
pub(crate) struct MatchedRisk<'a> {
    pub risk: JointRisk<'a>,
    pub strata: Strata,
    /// For each row of the risk, its place among the rows that have weight.
    pub places: Vec<usize>,
}

impl Matching {
    pub(super) fn new<G: Ord>(strata: &[G]) -> Self {
        Self {
            strata: crate::kernel::ranks(strata),
            trials: None,
        }
    }

    pub(super) fn on_rows(&self, rows: &[usize]) -> Self {
        let pick = |trials: &Vec<f64>| rows.iter().map(|&row| trials[row]).collect();
        Self {
            strata: rows.iter().map(|&row| self.strata[row]).collect(),
            trials: self.trials.as_ref().map(pick),
        }
    }

    /// Each stratum's rows.
    pub fn sets(&self) -> Vec<Vec<usize>> {
        let mut sets = vec![Vec::new(); self.strata.iter().max().map_or(0, |last| last + 1)];
        for (row, &stratum) in self.strata.iter().enumerate() {
            sets[stratum].push(row);
        }
        sets.retain(|set| !set.is_empty());
        sets
    }

    /// The weight of a row's stratum, if the weights are those of strata.
    pub fn stratum_weight(&self, data: &Observations<'_>, row: usize) -> Option<f64> {
        let trials = self.trials.as_ref()?;
        Some(data.weight(row) * data.weight_unit / trials[row])
    }

    pub fn arrange<'a>(&self, data: Observations<'a>) -> Result<Arrangement<'a>> {
        Arrangement::new(&data.toward_event(), self)
    }

    pub fn pose<'a>(&self, settings: &Settings, data: Observations<'a>) -> Result<MatchedRisk<'a>> {
        let Arrangement {
            data,
            places,
            strata: used,
            dropped,
        } = self.arrange(data)?;
        let (design, constant) = shifted(&data.design, &used)?;
        if constant.len() == design.features() {
            return Err(nothing_varies(&data.names, &constant));
        }

        let mut within_strata = Observations {
            design,
            ..data.clone()
        };
        within_strata.names.constant_in_strata = constant.clone().into();
        let without_intercept = settings.with(|values| values.intercept = false);
        let mut own = without_intercept.unchecked_shard(&CrossEntropy, within_strata)?;
        let given = Settings::default().unchecked_shard(&CrossEntropy, data)?;
        own.info.shape.budget =
            settings.budget(&own.info, given.design.bytes(), own.design.bytes())?;

        let strata = Strata {
            used: used.len(),
            dropped,
            constant,
        };
        let tie = Tie::Strata(ConditionalLoss { strata: used });
        Ok(MatchedRisk {
            risk: JointRisk::new(tie, given, own),
            strata,
            places,
        })
    }
}

fn nothing_varies(names: &Names, constant: &[usize]) -> Error {
    let mut cause = String::new();
    if !constant.is_empty() {
        let columns = listing(constant.iter().map(|&column| names.column(column)));
        cause = format!(". The strata account for {columns}");
    }
    fail!(
        InvalidValue,
        "no column varies within a stratum that has both classes, so there is nothing to estimate{cause}"
    )
}
