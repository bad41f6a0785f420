//! A tuned path as a table.

use std::fmt;

use super::{PathEnd, Tuned};
use crate::models::Coefficients;
use crate::outcomes::write_table;

/// A line for each penalty, with the two choices marked.
impl<M: Coefficients> fmt::Display for Tuned<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let choices = self.choices();
        let header = ["", "l1", "l2", "non-zero", "held out"];
        let mut rows = vec![header.map(str::to_owned).to_vec()];
        for (point, ((l1, l2), model)) in self.path.iter().enumerate() {
            let own_choices = choices.iter().filter(|(place, _)| *place == point);
            let marks = Vec::from_iter(own_choices.map(|(_, name)| *name));
            let non_zero = model.matrix().iter().filter(|&&w| w != 0.0).count();
            rows.push(vec![
                marks.join(", "),
                strength(l1),
                strength(l2),
                non_zero.to_string(),
                self.curve[point].to_string(),
            ]);
        }
        write_table(f, &rows)?;
        if !self.is_best_at_end() {
            return Ok(());
        }
        let place = match self.path.end() {
            PathEnd::Separation => "the last before separation ended the path",
            PathEnd::MaxNonZero => "the last before the cap on coefficients ended the path",
            PathEnd::Complete => "at the end of the grid: try smaller values, or an automatic grid",
            PathEnd::Flat | PathEnd::Turned | PathEnd::Stopped => return Ok(()),
        };
        writeln!(f, "The best penalty is {place}")
    }
}

fn strength(value: f64) -> String {
    if value == 0.0 {
        "0".to_owned()
    } else {
        format!("{value:.3e}")
    }
}
