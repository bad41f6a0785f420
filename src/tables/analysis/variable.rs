//! Means over a fit's rows, as one variable is set to some value or nudged from its own.

use super::fit::Analysis;
use crate::inputs::{Class, Dataset};
use crate::kernel::parallel;
use crate::outcomes::{Error, Result, ensure, limits};
use crate::statistics::{Average, Fit, Scale};
use crate::tables::formula::{Entry, FittedFormula, Reading, Varied};
use crate::tables::frame::{Cell, Directory, Frame};

/// All of an [`Analysis`] that its means need.
#[derive(Clone, Copy)]
pub(super) struct Study<'a> {
    pub fit: &'a Fit<'a>,
    pub formula: &'a FittedFormula,
    frame: &'a Frame,
    data: &'a Dataset<'static, f64, Class>,
}

impl<S> Analysis<'_, S> {
    pub(super) fn study(&self) -> Study<'_> {
        Study {
            fit: &self.inference.fit,
            formula: &self.formula,
            frame: self.frame,
            data: &self.data,
        }
    }
}

pub(super) struct Variable<'a> {
    pub name: &'a str,
    /// Among the formula's variables.
    pub place: usize,
    pub reading: Reading,
    /// Its numbers in the rows that were fitted, sorted, if it is read as one.
    pub numbers: Vec<f64>,
    fit: &'a Fit<'a>,
    varied: Varied<'a>,
    /// Those rows, each with its weight.
    rows: Vec<(usize, f64)>,
    entries: Vec<Entry>,
}

impl<'a> Study<'a> {
    pub fn named(self, name: &str) -> Result<Variable<'a>> {
        let place = Directory::new(self.formula.variables().iter().map(String::as_str)).find(name);
        self.variable(place.map_err(|error| error.within("among the formula's variables"))?)
    }

    /// The mean at each of some values of a variable, side by side.
    pub fn means(
        self,
        place: usize,
        values: &[Cell<'static>],
        scale: Scale,
    ) -> Result<Vec<Average<'a>>> {
        /// Each share reads the variable's rows anew.
        const VALUES_TO_A_SHARE: usize = 8;
        let shares = Vec::from_iter(values.chunks(VALUES_TO_A_SHARE));
        let of_share = |share: usize| -> Result<Vec<_>> {
            let mut variable = self.variable(place)?;
            shares[share]
                .iter()
                .map(|value| variable.at(value, scale))
                .collect()
        };
        Ok(parallel::try_map(shares.len(), &of_share)?
            .into_iter()
            .flatten()
            .collect())
    }

    /// A number that is only ever 0 or 1 is read as a factor.
    pub fn variable(self, place: usize) -> Result<Variable<'a>> {
        let varied = Varied::new(&self.formula.encoder, self.frame, place)?;
        let rows = Vec::from_iter(
            self.data
                .weighted_rows()?
                .into_iter()
                .map(|row| (row, self.data.count(row))),
        );
        let (mut reading, mut numbers) = (varied.reading(), Vec::new());
        if matches!(reading, Reading::Number { .. }) {
            rows.iter().try_for_each(|&(row, _)| {
                varied.number(row).map(|number| numbers.extend(number))
            })?;
            numbers.sort_unstable_by(f64::total_cmp);
            if numbers.iter().all(|&number| number == 0.0 || number == 1.0) {
                reading = Reading::Levels(vec![0.into(), 1.into()]);
            }
        }
        Ok(Variable {
            name: &self.formula.variables()[place],
            place,
            reading,
            numbers,
            fit: self.fit,
            varied,
            rows,
            entries: Vec::new(),
        })
    }
}

impl<'a> Variable<'a> {
    /// Refuses to predict every row at too many `values`.
    pub fn check_size(&self, values: usize) -> Result<()> {
        ensure!(
            values.saturating_mul(self.rows.len()) <= limits::SCORES,
            TooLarge,
            "`{}`: {values} values for each of {} rows are past the limit of {} predictions. Ask for fewer, or pool its levels",
            self.name,
            self.rows.len(),
            limits::SCORES
        );
        Ok(())
    }

    fn add(
        &mut self,
        average: &mut Average<'_>,
        row: usize,
        is_slope: bool,
        factor: f64,
    ) -> Result<()> {
        let offset = self.varied.encode(row, is_slope, &mut self.entries)?;
        average.add(
            self.entries
                .iter()
                .map(|&(column, value)| (column as usize, value)),
            offset,
            factor,
        );
        Ok(())
    }

    /// The mean if all rows had one value.
    pub fn at(&mut self, value: &Cell<'static>, scale: Scale) -> Result<Average<'a>> {
        let (mut average, total) = (
            Average::new(self.fit, scale)?,
            self.rows.iter().map(|row| row.1).sum::<f64>(),
        );
        self.varied.set_for_all(value.clone());
        for n in 0..self.rows.len() {
            let (row, weight) = self.rows[n];
            self.add(&mut average, row, false, weight / total)
                .map_err(|error| error.within(format_args!("with `{}` at {value}", self.name)))?;
        }
        Ok(average)
    }

    /// The probabilities' mean slope, over the rows that have a value. It is a central difference, good to about nine digits.
    pub fn slope(&mut self) -> Result<Average<'a>> {
        /// About the cube root of the rounding, at which a central difference is best.
        const STEP: f64 = 1e-5;
        /// A logarithm bends on the scale of a small value itself. The step follows that down to this share of the spread.
        const SMALLEST: f64 = 1e-4;
        let (mut average, mut known) = (Average::new(self.fit, Scale::Probability)?, Vec::new());
        for &(row, weight) in &self.rows {
            known.extend(self.varied.number(row)?.map(|x| (row, weight, x)));
        }
        let (total, spread) = (known.iter().map(|row| row.1).sum::<f64>(), self.spread());
        for (row, weight, x) in known {
            let step =
                (STEP * x.abs().clamp(SMALLEST * spread, spread)).max(4.0 * f64::EPSILON * x.abs());
            // A step must not cross zero, where the domain of a logarithm or a root ends, unless it has to.
            let step =
                if x != 0.0 && step >= x.abs() && !self.is_defined_at(row, x - step.copysign(x)) {
                    STEP * x.abs()
                } else {
                    step
                };
            for (end, sign) in [(x + step, 1.0), (x - step, -1.0)] {
                self.varied.set(end.into());
                let no_slope = |error: Error| {
                    error.within(
                        "a term has no slope at a row's own value, so look at the variable's `curve`",
                    )
                };
                self.add(
                    &mut average,
                    row,
                    true,
                    sign * weight / total / ((x + step) - (x - step)),
                )
                .map_err(no_slope)?;
            }
        }
        Ok(average)
    }

    fn is_defined_at(&mut self, row: usize, x: f64) -> bool {
        self.varied.set(x.into());
        self.varied.encode(row, true, &mut self.entries).is_ok()
    }

    /// The range of the middle half of its values, or else of all.
    fn spread(&self) -> f64 {
        let (all, count) = (&self.numbers, self.numbers.len());
        let ranges = [count / 4, 0]
            .into_iter()
            .filter(|_| count > 0)
            .map(|cut| all[count - 1 - cut] - all[cut]);
        ranges
            .into_iter()
            .find(|range| range.is_normal())
            .unwrap_or(1.0)
    }
}
