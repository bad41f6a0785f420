//! Average effects and contrasts, by variable.

use super::fit::Analysis;
use super::variable::{Study, Varying};
use crate::kernel::{parallel, sort_by_key};
use crate::outcomes::{Result, ensure, fail};
use crate::statistics::{Average, Heading, Scale, Term, Terms};
use crate::tables::formula::Reading;

/// With more, the pairs are more than anyone reads: 100 levels make 4,950.
pub(super) const MOST_CONTRASTED: usize = 100;

impl<S> Analysis<'_, S> {
    /// Each variable's average effect on the probabilities, through every term that reads it, as R's `avg_slopes` gives.
    ///
    /// For a factor or a column of 0 and 1, that is the change if all rows went from the base level to another. For any other
    /// number it is the slope, over the rows that have a value. A row counts with its weight, whatever its trials. Words, hashes,
    /// and numbers that only bins or comparisons read have no line: see their [`curve`](Self::curve). Where a term has no slope at
    /// some row, as `sqrt` has none at 0, its variable's line has no figures.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("cured", [10, 30])?.with("of", [40, 40])?.with("arm", ["control", "drug"])?;
    /// let fit = Pipeline::new(Formula::new("cured ~ arm")?.trials("of"), LogisticRegression::new()).infer(&frame)?;
    /// let effects = fit.effects()?;
    /// assert!((effects.estimate("arm=drug")?.value() - 0.5).abs() < 1e-9);
    /// assert_eq!((effects[0].variable(), effects[0].level()), ("arm", Some("drug")));
    /// assert!(fit.effect("arm")? == effects && fit.marginal_effects()? == effects);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// For a conditional fit, which has no probabilities.
    pub fn effects(&self) -> Result<Terms> {
        self.study().effects()
    }

    /// The same as [`effects`](Self::effects). A variable moves all the columns that read it, so none has a slope alone.
    ///
    /// # Errors
    /// As for that.
    pub fn marginal_effects(&self) -> Result<Terms> {
        self.effects()
    }

    /// The same for one variable. By subgroup, see [`variable`](Self::variable).
    ///
    /// # Errors
    /// Also if the formula has no such variable, or it has no line or no slope.
    pub fn effect(&self, variable: &str) -> Result<Terms> {
        self.variable(variable)?.effects()
    }

    /// The difference in the score between each two levels of a factor, named like `b vs a`. Under the logit link, its
    /// [`odds_ratio`](crate::Estimate::odds_ratio) is that of the two levels.
    ///
    /// Within an interaction it is the mean over the rows. The p-values and intervals are each pair's own, and make no allowance
    /// for the number of pairs.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("cured", [5, 10, 30])?.with("of", [40, 40, 40])?.with("arm", ["a", "b", "c"])?;
    /// let fit = Pipeline::new(Formula::new("cured ~ arm")?.trials("of"), LogisticRegression::new()).infer(&frame)?;
    /// assert!((fit.contrasts("arm")?.estimate("c vs b")?.odds_ratio()? - 9.0).abs() < 1e-6);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the variable is no factor of the formula, or has over 100 levels.
    pub fn contrasts(&self, variable: &str) -> Result<Terms> {
        self.study().contrasts(variable)
    }
}

impl Study<'_> {
    fn effects(self) -> Result<Terms> {
        self.fit.require_probabilities()?;
        let lines = parallel::try_map(self.formula.variables().len(), &|place| {
            if self.is_grouping(place) {
                Ok(Vec::new())
            } else {
                self.effect(self.variable(place)?, true)
            }
        })?;
        Ok(self.table(lines.concat(), Heading::EFFECTS))
    }

    /// `among_others`, a variable that has no slope gets lines without figures.
    pub fn effect(self, mut variable: Varying<'_>, among_others: bool) -> Result<Vec<Term>> {
        let (name, classes, mut lines) = (variable.name, self.fit.listed_classes(), Vec::new());
        match std::mem::replace(&mut variable.reading, Reading::Other) {
            Reading::Number { is_smooth: true } => match variable.slope() {
                Ok(slope) => lines = lines_of(name, &slope, &classes)?,
                Err(_) if among_others => lines.extend(
                    classes
                        .iter()
                        .map(|&class| Term::new(name.to_owned(), class, None)),
                ),
                Err(error) => return Err(error),
            },
            Reading::Levels(levels) if levels.len() > 1 => {
                variable.check_size(levels.len())?;
                let means = self.means(variable.place, &levels, Scale::Probability)?;
                let reference = format!("{name}={}", levels[0]);
                for (n, (level, mean)) in levels.iter().zip(&means).skip(1).enumerate() {
                    let change = mean.since(&means[0]);
                    lines.extend(
                        lines_of(name, &change, &classes)?
                            .into_iter()
                            .map(|mut line| {
                                line.reference = (n == 0).then(|| reference.clone());
                                line.at_level(&level.to_string(), None)
                            }),
                    );
                }
            }
            _ => {}
        }
        Ok(lines
            .into_iter()
            .map(|line| line.within(self.subgroup_name()))
            .collect())
    }

    fn contrasts(self, name: &str) -> Result<Terms> {
        let place = self.place_of(name)?;
        self.require_no_grouping(place)?;
        let mut variable = self.variable(place)?;
        let Reading::Levels(levels) = std::mem::replace(&mut variable.reading, Reading::Other)
        else {
            return Err(fail!(
                Unsupported,
                "`{name}` has no levels to contrast: in the formula, write it as a factor"
            ));
        };
        ensure!(
            levels.len() <= MOST_CONTRASTED,
            TooLarge,
            "`{name}` has {} levels, past the limit of {MOST_CONTRASTED} for contrasts: pool the rare ones",
            levels.len()
        );
        let means = self.means(variable.place, &levels, Scale::Score)?;
        let (classes, mut lines) = (self.fit.scored_classes(), Vec::new());
        for (a, b) in (0..levels.len()).flat_map(|a| (a + 1..levels.len()).map(move |b| (a, b))) {
            lines.extend(lines_of(
                &format!("{} vs {}", levels[b], levels[a]),
                &means[b].since(&means[a]),
                &classes,
            )?);
        }
        Ok(self.table(lines, self.fit.heading()))
    }

    /// Puts each class's lines together.
    pub fn table(self, mut lines: Vec<Term>, heading: Heading) -> Terms {
        let classes = self.fit.listed_classes();
        sort_by_key(&mut lines, |line| {
            classes.iter().position(|&class| class == line.class())
        });
        let mut table = self.fit.table(lines, heading);
        table.outcomes = Some(self.outcomes());
        table
    }

    /// What it is for a row to have each class.
    pub fn outcomes(self) -> Vec<String> {
        self.fit
            .class_names()
            .iter()
            .map(|class| self.formula.outcome(class))
            .collect()
    }
}

pub(super) fn lines_of(name: &str, average: &Average<'_>, classes: &[usize]) -> Result<Vec<Term>> {
    let line = |&class: &usize| {
        Ok(Term::new(
            name.to_owned(),
            class,
            Some(average.estimate(class)?).filter(|_| average.is_estimable(class)),
        ))
    };
    classes.iter().map(line).collect()
}
