//! The unit in which each coefficient is penalised.

use crate::inputs::ColumnKind;
use crate::outcomes::Result;
use crate::solver::{Risk, Spread};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Units {
    /// Standardised for a formula's columns, and raw for a matrix's.
    #[default]
    Default,
    Raw,
    Standardized,
    /// Free of units, for a matrix that may have indicators or words among its numbers without saying so.
    Typical,
}

impl Units {
    pub fn are_raw(self, risk: &dyn Risk) -> bool {
        self == Self::Raw || (self == Self::Default && !risk.info().names.kinds.by_formula)
    }

    /// What each coefficient is multiplied by before it is penalised, unless that is 1 for all.
    pub fn scales(self, risk: &dyn Risk) -> Result<Option<Vec<f64>>> {
        let names = &risk.info().names;
        let columns = 0..risk.layout().features;
        let is_indicator = |j: usize| names.kind(j) == ColumnKind::Indicator;
        if self.are_raw(risk) || columns.clone().all(is_indicator) {
            return Ok(None);
        }
        let by_formula = names.kinds.by_formula;
        if self == Self::Standardized && !by_formula {
            let deviations = risk.deviations()?;
            return Ok(Some(
                columns
                    .map(|j| deviations[j].filter(|_| !is_indicator(j)).unwrap_or(1.0))
                    .collect(),
            ));
        }
        let scale = |(j, spread): (usize, Spread)| {
            let size = match names.kind(j) {
                ColumnKind::Indicator => None,
                ColumnKind::Crossed => spread.non_zero_size,
                // A number with two values is an indicator in all but name.
                ColumnKind::Number if spread.step.is_some() => spread.step,
                // So, nearly, is a word's count. Its small deviation would leave a rare word hardly penalised.
                ColumnKind::Number if spread.is_mostly_zero && !by_formula => spread.non_zero_size,
                ColumnKind::Number => spread.deviation.or(spread.non_zero_size),
            };
            size.unwrap_or(1.0)
        };
        Ok(Some(
            risk.spreads()?.into_iter().enumerate().map(scale).collect(),
        ))
    }
}
