//! Odds ratios, risk ratios and risk differences between values of a variable.

use super::effects::lines_of;
use super::question::Variable;
use super::variable::{Study, Varying};
use crate::io::Likeness;
use crate::outcomes::{Result, ensure, fail, listing};
use crate::statistics::{Heading, Scale, Term, Terms};
use crate::tables::formula::Reading;
use crate::tables::frame::Cell;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Comparison {
    /// The difference of the mean scores, which under the logit link is the logarithm of an odds ratio.
    Score,
    RiskRatio,
    RiskDifference,
}

fn are_alike(a: &Cell<'_>, b: &Cell<'_>) -> bool {
    Likeness::of_name(&a.to_string()) == Likeness::of_name(&b.to_string())
}

impl Varying<'_> {
    /// Refuses a level that no fitted row has, which a formula might otherwise score as the average.
    pub fn check_value(&self, value: &Cell<'_>) -> Result<()> {
        let Reading::Levels(levels) = &self.reading else {
            return Ok(());
        };
        let is_number = !self.numbers.is_empty() && value.as_number().is_some();
        ensure!(
            is_number
                || levels.iter().any(|level| are_alike(level, value))
                || self.cells().any(|cell| are_alike(&cell, value)),
            InvalidSetting,
            "`{}` has no level {value}: it has {}",
            self.name,
            listing(levels)
        );
        Ok(())
    }

    /// Its levels; or its quartiles, and where those are equal its extremes.
    fn usual_values(&self) -> Result<Vec<Cell<'static>>> {
        if let Reading::Levels(levels) = &self.reading {
            return Ok(levels.clone());
        }
        let mut ends = [self.quantile(0.25)?, self.quantile(0.75)?];
        if ends[0] == ends[1] {
            ends = [self.quantile(0.0)?, self.quantile(1.0)?];
        }
        Ok(ends.map(Cell::from).into())
    }
}

impl Study<'_> {
    /// A line for each class and each of some `values` of a variable, against a `reference`.
    pub fn compare(
        self,
        place: usize,
        values: &[Cell<'static>],
        reference: &Cell<'static>,
        how: Comparison,
    ) -> Result<Vec<Term>> {
        let (scale, classes) = match how {
            Comparison::Score => (Scale::Score, self.fit.scored_classes()),
            _ => (Scale::Probability, self.fit.listed_classes()),
        };
        let variable = self.variable(place)?;
        variable.check_size(values.len() + 1)?;
        let mut means = self.means(
            place,
            &[std::slice::from_ref(reference), values].concat(),
            scale,
        )?;
        if how == Comparison::RiskRatio {
            means = means.into_iter().map(|mean| mean.logarithms()).collect();
        }
        let (reference, mut lines) = (reference.to_string(), Vec::new());
        for (value, mean) in values.iter().zip(&means[1..]) {
            let named = |line: Term| {
                line.at_level(&value.to_string(), Some(&reference))
                    .within(self.subgroup_name())
            };
            lines.extend(
                lines_of(variable.name, &mean.since(&means[0]), &classes)?
                    .into_iter()
                    .map(named),
            );
        }
        Ok(lines)
    }

    /// That of ratios of odds or of hazards.
    pub fn ratio_heading(self) -> Result<Heading> {
        let heading = self.fit.heading();
        ensure!(
            heading.ratio.is_some(),
            Unsupported,
            "this link has no odds ratios: use `risk_ratios` or `curve`"
        );
        Ok(heading)
    }
}

impl Variable<'_> {
    /// The odds ratio of each value against the reference, in lines named like `age=70 vs 50`. Each estimate is the logarithm,
    /// and has a [`ratio`](crate::Estimate::ratio).
    ///
    /// It compares rows that are alike in all else. Where an interaction makes it differ between rows, it is their geometric mean:
    /// part them with [`by`](Self::by), or fix the other variable with [`given`](Self::given). Under the complementary log-log
    /// link it is a hazard ratio, and says so.
    ///
    /// # Errors
    /// If a term cannot take a value, or a subgroup's column is absent; or under the probit link.
    pub fn odds_ratios(&self) -> Result<Terms> {
        self.comparisons(Comparison::Score, self.whole().ratio_heading()?)
    }

    /// The adjusted risk ratios: the mean probability if all rows had a value, over that if all had the reference. Each estimate
    /// is the logarithm, on which its interval is Wald's. They are no risks of a population that was sampled by its outcome.
    ///
    /// # Errors
    /// If a term cannot take a value, or a subgroup's column is absent; or for a conditional fit.
    pub fn risk_ratios(&self) -> Result<Terms> {
        self.comparisons(Comparison::RiskRatio, Heading::RISK_RATIOS)
    }

    /// The differences of the same mean probabilities.
    ///
    /// # Errors
    /// As for [`risk_ratios`](Self::risk_ratios).
    pub fn risk_differences(&self) -> Result<Terms> {
        self.comparisons(Comparison::RiskDifference, Heading::RISK_DIFFERENCES)
    }

    fn comparisons(&self, how: Comparison, heading: Heading) -> Result<Terms> {
        let (values, reference) = self.compared_values()?;
        let lines =
            self.in_each_subgroup(|study| study.compare(self.place, &values, &reference, how))?;
        let mut table = self.whole().table(lines.concat(), heading);
        table.prints_ratios = true;
        Ok(table)
    }

    /// The values, and the reference.
    fn compared_values(&self) -> Result<(Vec<Cell<'static>>, Cell<'static>)> {
        let variable = self.whole().variable(self.place)?;
        let mut values = match &self.values {
            Some(values) => values.clone(),
            None => variable.usual_values()?,
        };
        let reference = match (&self.reference, &values[..]) {
            (Some(reference), _) | (None, [reference, _, ..]) => Some(reference.clone()),
            _ => variable.usual_values()?.first().cloned(),
        };
        let nothing = || {
            fail!(
                InvalidSetting,
                "`{}` has no two values to compare: name them with `at` and `against`",
                self.name()
            )
        };
        let reference = reference.ok_or_else(nothing)?;
        values
            .iter()
            .chain([&reference])
            .try_for_each(|value| variable.check_value(value))?;
        values.retain(|value| !are_alike(value, &reference));
        if values.is_empty() {
            return Err(nothing());
        }
        Ok((values, reference))
    }
}
