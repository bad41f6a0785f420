use std::fmt;
use std::ops::Deref;

use super::fit::Analysis;
use crate::kernel::parallel;
use crate::outcomes::{Result, fail, listing};
use crate::statistics::{ChiSquaredTest, Figure, Fit, Sheet};
use crate::tables::formula::FittedFormula;

/// The tests that a whole term has no effect. The example of [`Analysis::term_tests`] shows it in use.
#[derive(Clone, Debug, PartialEq)]
pub struct TermTest {
    term: String,
    likelihood_ratio: Option<ChiSquaredTest>,
    wald: Option<ChiSquaredTest>,
}

impl TermTest {
    /// That the `chosen` columns have no effect.
    pub(super) fn of(fit: &Fit<'_>, term: String, chosen: &[bool]) -> Result<Self> {
        let ratio = fit.is_model_based().then(|| {
            fit.ratio_test(chosen)
                .map_err(|error| error.within(format_args!("`{term}`")))
        });
        Ok(Self {
            likelihood_ratio: ratio.transpose()?,
            wald: fit.wald_test(chosen).ok(),
            term,
        })
    }

    /// The term's name.
    pub fn term(&self) -> &str {
        &self.term
    }

    /// By a refit without the term. There is none beside sandwich errors, which say that the likelihood is not to be trusted.
    pub fn likelihood_ratio(&self) -> Option<ChiSquaredTest> {
        self.likelihood_ratio
    }

    /// From the current covariance. There is none where that is singular, as with fewer clusters than the term has columns.
    pub fn wald(&self) -> Option<ChiSquaredTest> {
        self.wald
    }
}

impl fmt::Display for TermTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        TermTests(vec![self.clone()]).fmt(f)
    }
}

/// A slice of [`TermTest`]s, which prints as a table. The example of [`Analysis::term_tests`] shows it in use.
#[derive(Clone, Debug, PartialEq)]
pub struct TermTests(Vec<TermTest>);

impl TermTests {
    /// The tests of the term with this name.
    ///
    /// # Errors
    /// If there is no such term, or another contains it.
    pub fn of(&self, term: &str) -> Result<&TermTest> {
        self.iter().find(|test| test.term == term).ok_or_else(|| {
            fail!(
                InvalidSetting,
                "`{term}` is no term, or an interaction contains it: the tests are of {}",
                listing(self.iter().map(TermTest::term))
            )
        })
    }

    /// As [`Terms::to_markdown`](crate::Terms::to_markdown).
    pub fn to_markdown(&self) -> String {
        self.sheet().markdown()
    }

    /// As [`Terms::to_csv`](crate::Terms::to_csv).
    pub fn to_csv(&self) -> String {
        self.sheet().csv()
    }

    /// As [`Terms::to_columns`](crate::Terms::to_columns).
    pub fn to_columns(&self) -> Vec<(String, Vec<crate::Cell<'static>>)> {
        self.sheet().columns()
    }

    fn sheet(&self) -> Sheet {
        let row = |TermTest {
                       term,
                       likelihood_ratio,
                       wald,
                   }: &TermTest| {
            let freedom = likelihood_ratio.or(*wald).map_or(Figure::Absent, |test| {
                Figure::Count(test.degrees_of_freedom())
            });
            let figures = |test: &Option<ChiSquaredTest>| match test
                .filter(|test| test.degrees_of_freedom() > 0)
            {
                Some(test) => [
                    Figure::Number(test.statistic()),
                    Figure::PValue(test.p_value()),
                ],
                None => [Figure::Absent; 2],
            };
            (
                vec![term.clone()],
                [&[freedom][..], &figures(likelihood_ratio), &figures(wald)].concat(),
            )
        };
        let header = [
            "term",
            "df",
            "LR chi-squared",
            "LR p",
            "Wald chi-squared",
            "Wald p",
        ]
        .map(str::to_owned)
        .into();
        Sheet {
            header,
            rows: self.iter().map(row).collect(),
        }
    }
}

impl Deref for TermTests {
    type Target = [TermTest];

    fn deref(&self) -> &[TermTest] {
        &self.0
    }
}

impl fmt::Display for TermTests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sheet().fmt(f)
    }
}

impl<S> Analysis<'_, S> {
    /// A likelihood-ratio and a Wald test of each term that no other contains, as R's `drop1` gives. A main effect within an
    /// interaction depends on the base level, and so is not tested. [`Variable::test`](crate::Variable::test) tests both at once.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("cured", [5, 9, 30])?.with("of", [40, 40, 40])?.with("arm", ["a", "b", "c"])?;
    /// let tests = Pipeline::new(Formula::new("cured ~ arm")?.trials("of"), LogisticRegression::new()).infer(&frame)?.term_tests()?;
    /// let arm = tests.of("arm")?;
    /// assert!(arm.likelihood_ratio().is_some_and(|test| test.degrees_of_freedom() == 2 && test.p_value() < 1e-6));
    /// assert!(arm.term() == "arm" && arm.wald().is_some());
    /// println!("{tests}\n{}\n{}", tests.to_markdown(), tests.to_csv());
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a refit fails.
    pub fn term_tests(&self) -> Result<TermTests> {
        term_tests(&self.inference.fit, &self.formula)
    }

    /// As [`Inference::likelihood_ratio_test`](crate::Inference::likelihood_ratio_test), of whole terms or single features.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("cured", [5, 30, 28, 6])?.with("of", [40; 4])?.with("age", [20, 40, 60, 80])?;
    /// let fit = Pipeline::new(Formula::new("cured ~ age + I(age^2)")?.trials("of"), LogisticRegression::new()).infer(&frame)?;
    /// assert!(fit.likelihood_ratio_test(["age"]).is_err());
    /// assert_eq!(fit.likelihood_ratio_test(["age", "I(age^2)"])?.degrees_of_freedom(), 2);
    /// assert_eq!(fit.wald_test(["I(age^2)"])?.degrees_of_freedom(), 1);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for that. Also if a variable is named without the other terms that read it, which would test only part of its effect.
    pub fn likelihood_ratio_test(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<ChiSquaredTest> {
        let names = Vec::from_iter(names.into_iter().map(|name| name.as_ref().to_owned()));
        self.inference
            .fit
            .ratio_test(&named_columns(&self.inference.fit, &self.formula, &names)?)
    }

    /// Wald's test of the same hypothesis. The example of [`likelihood_ratio_test`](Self::likelihood_ratio_test) shows it in use.
    ///
    /// # Errors
    /// As for that, and for [`Inference::wald_test`](crate::Inference::wald_test).
    pub fn wald_test(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<ChiSquaredTest> {
        let names = Vec::from_iter(names.into_iter().map(|name| name.as_ref().to_owned()));
        self.inference
            .fit
            .wald_test(&named_columns(&self.inference.fit, &self.formula, &names)?)
    }
}

/// For each column, whether it or its term has one of some names.
fn named_columns(fit: &Fit<'_>, formula: &FittedFormula, names: &[String]) -> Result<Vec<bool>> {
    let (terms, columns, features) = (
        formula.term_names(),
        formula.term_columns(),
        formula.feature_names(),
    );
    let own_features = |name: &String| match terms.iter().position(|term| term == name) {
        Some(term) => features[columns[term].clone()].to_vec(),
        None => vec![name.clone()],
    };
    let chosen = fit.named(names.iter().flat_map(own_features))?;
    for (term, variables) in formula.term_variables().iter().enumerate() {
        let plan = &formula.encoder.plan;
        let is_left_out = !plan.is_random(&plan.terms[term])
            && columns[term].clone().any(|column| !chosen[column]);
        if let Some(variable) = names
            .iter()
            .find(|name| is_left_out && variables.contains(&name.as_str()))
        {
            return Err(fail!(
                Ambiguous,
                "`{variable}` also acts through `{}`. To test its whole effect, list every term that reads it. For its own coefficient alone, use `terms`",
                terms[term]
            ));
        }
    }
    Ok(chosen)
}

fn term_tests(fit: &Fit<'_>, formula: &FittedFormula) -> Result<TermTests> {
    let (plan, columns) = (&formula.encoder.plan, formula.term_columns());
    let fixed = || (0..columns.len()).filter(|&term| !plan.is_own(term));
    let outermost: Vec<usize> = fixed()
        .filter(|&term| !fixed().any(|other| plan.contains(other, term)))
        .collect();
    let test = |n: usize| {
        TermTest::of(
            fit,
            plan.term_name(outermost[n]),
            &fit.within(columns[outermost[n]].clone()),
        )
    };
    parallel::try_map(outermost.len(), &test).map(TermTests)
}
