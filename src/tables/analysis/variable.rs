//! Means over a fit's rows, as one variable is set to some value or nudged from its own.

use super::fit::Analysis;
use crate::inputs::{Class, Dataset};
use crate::kernel::{parallel, sort_by};
use crate::outcomes::{Error, Result, ensure, fail, limits};
use crate::statistics::{Average, Fit, Scale};
use crate::tables::formula::{Entry, FittedFormula, Reading, Varied};
use crate::tables::frame::{Cell, Directory, Frame};

/// All of an [`Analysis`] that its means need.
#[derive(Clone, Copy)]
pub(super) struct Study<'a> {
    pub fit: &'a Fit<'a>,
    pub formula: &'a FittedFormula,
    pub frame: &'a Frame,
    pub data: &'a Dataset<'static, f64, Class>,
    /// The rows that the means are over, if they are not all.
    pub subgroup: Option<&'a Subgroup>,
}

/// The fitted rows that share a level of some column.
pub(super) struct Subgroup {
    pub name: String,
    pub rows: Vec<usize>,
}

impl<S> Analysis<'_, S> {
    pub(super) fn study(&self) -> Study<'_> {
        Study {
            fit: &self.inference.fit,
            formula: &self.formula,
            frame: self.frame,
            data: &self.data,
            subgroup: None,
        }
    }
}

pub(super) struct Varying<'a> {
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
    pub fn subgroup_name(self) -> Option<&'a str> {
        self.subgroup.map(|subgroup| subgroup.name.as_str())
    }

    /// A variable's place among the formula's.
    pub fn place_of(self, name: &str) -> Result<usize> {
        let place = Directory::new(self.formula.variables().iter().map(String::as_str)).find(name);
        place.map_err(|error| error.within("among the formula's variables"))
    }

    /// Whether a random effect has its groups by this variable.
    pub fn is_grouping(self, place: usize) -> bool {
        self.formula.encoder.plan.is_grouping(place)
    }

    /// The covariance leaves out the groups' own effects, so an interval for one group would be far too narrow.
    pub fn require_no_grouping(self, place: usize) -> Result<()> {
        let name = &self.formula.variables()[place];
        ensure!(
            !self.is_grouping(place),
            Unsupported,
            "`{name}` has a random effect, which gives no intervals for single groups: to ask about those, write `ridge(factor({name}))` in its place"
        );
        Ok(())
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
    pub fn variable(self, place: usize) -> Result<Varying<'a>> {
        let varied = Varied::new(&self.formula.encoder, self.frame, place)?;
        let rows = match self.subgroup {
            Some(subgroup) => subgroup.rows.clone(),
            None => self.data.weighted_rows()?,
        };
        let rows = Vec::from_iter(rows.into_iter().map(|row| (row, self.data.count(row))));
        let (mut reading, mut numbers) = (varied.reading(), Vec::new());
        if matches!(reading, Reading::Number { .. }) {
            rows.iter().try_for_each(|&(row, _)| {
                varied.number(row).map(|number| numbers.extend(number))
            })?;
            numbers.sort_unstable_by(f64::total_cmp);
            let is_flag = |number: f64| number == 0.0 || number == 1.0;
            // A subgroup reads it as all rows do.
            let is_read_so = || -> Result<bool> {
                let whole = Self {
                    subgroup: None,
                    ..self
                };
                Ok(self.subgroup.is_none()
                    || matches!(whole.variable(place)?.reading, Reading::Levels(_)))
            };
            if numbers.iter().copied().all(is_flag) && is_read_so()? {
                reading = Reading::Levels(vec![0.into(), 1.into()]);
            }
        }
        Ok(Varying {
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

impl<'a> Varying<'a> {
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

    /// Its own in the rows.
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        self.rows.iter().map(|&(row, _)| self.varied.cell(row))
    }

    /// Its least number that has some `share` of the weight at or below it.
    pub fn quantile(&self, share: f64) -> Result<f64> {
        let mut known = Vec::new();
        for &(row, weight) in &self.rows {
            known.extend(self.varied.number(row)?.map(|x| (x, weight)));
        }
        sort_by(&mut known, |a, b| a.0.total_cmp(&b.0));
        let mut left = share * known.iter().map(|own| own.1).sum::<f64>();
        let reached = known.iter().find(|own| {
            left -= own.1;
            left <= 0.0
        });
        let no_values = || {
            fail!(
                Unsupported,
                "`{}` has no range and no levels: name its values with `at`",
                self.name
            )
        };
        reached
            .or(known.last())
            .map(|own| own.0)
            .ok_or_else(no_values)
    }

    /// Values that span its numbers, and lie closer where more of those do.
    pub fn points(&self, count: usize) -> Vec<f64> {
        /// The rest of the points are spread evenly, so that a long tail stays smooth.
        const BY_RANK: f64 = 2.0 / 3.0;
        let mut distinct = self.numbers.clone();
        distinct.dedup();
        let [first, .., last] = distinct[..] else {
            return distinct;
        };
        let along = |rank: usize| {
            let by_size = (distinct[rank] / 2.0 - first / 2.0) / (last / 2.0 - first / 2.0);
            BY_RANK * rank as f64 / (distinct.len() - 1) as f64 + (1.0 - BY_RANK) * by_size
        };
        let places = Vec::from_iter((0..distinct.len()).map(along));
        let point = |n: usize| {
            let place = n as f64 / (count - 1) as f64;
            let above = places
                .partition_point(|&other| other < place)
                .clamp(1, places.len() - 1);
            let share = (place - places[above - 1]) / (places[above] - places[above - 1]);
            ((1.0 - share) * distinct[above - 1] + share * distinct[above]).clamp(first, last)
        };
        [first]
            .into_iter()
            .chain((1..count - 1).map(point))
            .chain([last])
            .collect()
    }

    /// Enough of its numbers to show where they lie.
    pub fn rug(&self) -> Vec<f64> {
        const TUFTS: usize = 200;
        let last = self.numbers.len().saturating_sub(1);
        let mut rug =
            Vec::from_iter((0..=TUFTS).filter_map(|n| self.numbers.get(n * last / TUFTS).copied()));
        rug.dedup();
        rug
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
