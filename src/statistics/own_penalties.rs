//! Inference where some terms have found their own penalties.

use std::fmt;

use super::Inference;
use super::sheet::number;
use crate::outcomes::{OwnPenalty, write_table};

/// What a fit with such terms has beyond any other.
#[derive(Clone)]
pub(super) struct Shrinkage {
    /// For each column. Such a one has no line in the table.
    pub is_shrunk: Vec<bool>,
    /// The coefficients of the random effects' columns, which follow the fit's own. Predictions take them as known.
    pub group_effects: Vec<f64>,
    pub parameters: f64,
}

impl<L, S> Inference<'_, L, S> {
    /// Each random effect's deviation, and each curve's effective degrees of freedom. The example of [`OwnPenalty`] shows them in use.
    pub fn own_penalties(&self) -> &[OwnPenalty] {
        self.fit.report.own_penalties()
    }
}

/// A table below a blank line, if there are any.
pub(crate) fn write_own_penalties(
    f: &mut fmt::Formatter<'_>,
    penalties: &[OwnPenalty],
) -> fmt::Result {
    if penalties.is_empty() {
        return Ok(());
    }
    let row = |own: &OwnPenalty| {
        let tuned = own.l2.map(|l2| format!("l2 = {l2:.3e}"));
        let edf = own.edf.map(|edf| format!("{edf:.2}"));
        vec![
            own.term.clone(),
            edf.unwrap_or_default(),
            own.deviation.map(number).or(tuned).unwrap_or_default(),
        ]
    };
    let header = ["", "edf", "deviation"].map(str::to_owned).to_vec();
    writeln!(f)?;
    write_table(
        f,
        &Vec::from_iter([header].into_iter().chain(penalties.iter().map(row))),
    )
}
