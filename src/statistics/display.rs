//! The printed tables.

use std::fmt;

use super::errors::{Errors, Robust};
use super::fit::{Fit, Inference};
use super::sheet::{Figure, Sheet, number, p_value, unquoted};
use super::table::{Estimate, Term, Terms};
use crate::losses::LinkFunction;
use crate::outcomes::{Result, write_table};

impl Terms {
    /// The table in Markdown, with rounded numbers. Names are escaped, and so stay text.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression};
    ///
    /// let data = Dataset::trials(&[[0.0], [1.0]], &[10, 30], &[40, 40])?.feature_names(["a|b"]);
    /// let terms = LogisticRegression::new().infer(&data)?.terms();
    /// assert!(terms.to_markdown().contains(r"| a\|b | 2.1972 | 0.51640 |"));
    /// assert!(terms.to_csv().contains(r#""a|b",2.19722457"#));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn to_markdown(&self) -> String {
        self.sheet().markdown()
    }

    /// The table as CSV, with all digits. A name that a spreadsheet would run as a formula gets an apostrophe in front.
    ///
    /// The example of [`to_markdown`](Self::to_markdown) shows it in use.
    pub fn to_csv(&self) -> String {
        self.sheet().csv()
    }

    /// The heading and the cells of each column, for a data frame. Names are as they were written.
    ///
    /// ```
    /// let data = logitron::Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
    /// let columns = logitron::LogisticRegression::new().infer(&data)?.table().to_columns();
    /// let (_, names) = columns.iter().find(|(heading, _)| heading == "term").unwrap();
    /// assert_eq!(names[0].as_text(), Some("intercept"));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    #[cfg(feature = "frames")]
    pub fn to_columns(&self) -> Vec<(String, Vec<crate::Cell<'static>>)> {
        self.sheet().columns()
    }

    /// Each line has its class and any that it is against, and any ratio with its limits.
    fn sheet(&self) -> Sheet {
        let (base, limits) = (
            self.heading.base.map(|base| unquoted(&self.classes[base])),
            self.limit_names(),
        );
        let mut header = vec!["class".to_owned()];
        header.extend(base.as_ref().map(|_| "against".to_owned()));
        header.extend(
            ["term", "estimate", "std. error", self.statistic_name(), "p"].map(str::to_owned),
        );
        header.extend(limits.clone());
        if let Some(ratio) = self.heading.ratio {
            header.extend(
                [ratio.to_owned()]
                    .into_iter()
                    .chain(limits.map(|limit| format!("ratio {limit}"))),
            );
        }
        let row = |term: &Term| {
            let mut names = vec![unquoted(&self.classes[term.class])];
            names.extend(base.clone());
            names.push(term.name.clone());
            let mut figures = Vec::new();
            if let Some(at) = term.estimate {
                let [low, high] = at.interval();
                figures.extend([at.value(), at.standard_error(), at.z()].map(Figure::Number));
                figures.extend([
                    Figure::PValue(at.p_value()),
                    Figure::Number(low),
                    Figure::Number(high),
                ]);
                figures.extend(
                    [at.value(), low, high]
                        .into_iter()
                        .filter(|_| !term.is_baseline())
                        .map(|own| Figure::Number(own.exp())),
                );
            }
            figures.resize(header.len() - names.len(), Figure::Absent);
            (names, figures)
        };
        Sheet {
            rows: self.iter().map(row).collect(),
            header,
        }
    }

    fn limit_names(&self) -> [String; 2] {
        limit_names(self.level)
    }

    fn statistic_name(&self) -> &'static str {
        if self
            .iter()
            .filter_map(Term::estimate)
            .any(|estimate| estimate.freedom.is_some())
        {
            "t"
        } else {
            "z"
        }
    }

    fn is_profiled(&self) -> bool {
        self.iter()
            .filter_map(Term::estimate)
            .any(|estimate| estimate.profile.is_some())
    }

    /// A table for each class. `cells` gives a term's columns up to its interval, and that interval.
    fn write(
        &self,
        f: &mut fmt::Formatter<'_>,
        title: &str,
        header: &[&str],
        cells: fn(Estimate) -> (Vec<String>, [f64; 2]),
    ) -> fmt::Result {
        for (n, terms) in self.chunk_by(|a, b| a.class == b.class).enumerate() {
            write!(
                f,
                "{}{title} {}",
                if n > 0 { "\n" } else { "" },
                self.classes[terms[0].class]
            )?;
            self.heading
                .base
                .iter()
                .try_for_each(|&base| write!(f, " against {}", self.classes[base]))?;
            writeln!(f)?;
            let mut rows = vec![
                [""].iter()
                    .chain(header)
                    .map(|&name| name.to_owned())
                    .chain(self.limit_names())
                    .collect(),
            ];
            for term in terms {
                let rest = term
                    .estimate
                    .map(cells)
                    .map(|(cells, limits)| [cells, limits.map(number).into()].concat());
                rows.push(
                    [
                        vec![term.name.clone()],
                        rest.unwrap_or_else(|| vec!["aliased".to_owned()]),
                    ]
                    .concat(),
                );
            }
            write_table(f, &rows)?;
        }
        Ok(())
    }
}

impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let statistic = self.statistic_name();
        let p_heading = if self.is_profiled() {
            "P>chi²".to_owned()
        } else {
            format!("P>|{statistic}|")
        };
        if let Some(ratio) = self.heading.ratio.filter(|_| self.prints_ratios) {
            let cells = |at: Estimate| {
                (
                    vec![number(at.value().exp()), p_value(at.p_value())],
                    at.interval().map(f64::exp),
                )
            };
            return self.write(f, &self.heading.ratio_title(), &[ratio, &p_heading], cells);
        }
        self.write(
            f,
            self.heading.title,
            &["estimate", "std. error", statistic, &p_heading],
            |at| {
                let z = format!("{:.3}", at.z());
                (
                    vec![
                        number(at.value()),
                        number(at.standard_error()),
                        z,
                        p_value(at.p_value()),
                    ],
                    at.interval(),
                )
            },
        )
    }
}

impl Fit<'_> {
    fn model_name(&self) -> String {
        let link = match self.risk.info().properties.link_or_logit() {
            LinkFunction::Logit => "Logistic",
            LinkFunction::Probit => "Probit",
            LinkFunction::Cloglog => "Complementary log-log",
        };
        match (self.ordinal(), &self.origin.strata) {
            (Some(_), _) => format!("Ordinal {}", link.to_lowercase()),
            (_, Some(_)) => "Conditional logistic".to_owned(),
            _ => link.to_owned(),
        }
    }

    /// How the weights were read, and which rows were not as they were given.
    fn write_notes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_weighted = (self.total_weight() - self.risk.shape().rows as f64).abs() > 0.5;
        let has_counts = self.origin.grouped.is_none()
            || self
                .origin
                .copies
                .iter()
                .flatten()
                .any(|&copies| copies != 1.0);
        if self.is_sampled {
            writeln!(f, "The weights are read as sampling weights")?;
        } else if self.risk.info().names.weights.is_some() && is_weighted && has_counts {
            writeln!(f, "The weights are read as counts")?;
        }
        let rows = |count: usize| {
            if count == 1 {
                "1 row".to_owned()
            } else {
                format!("{count} rows")
            }
        };
        if self.origin.dropped_rows > 0 {
            writeln!(
                f,
                "{} left out for missing values",
                rows(self.origin.dropped_rows)
            )?;
        }
        if self.origin.filled_rows > 0 {
            writeln!(
                f,
                "{} with values filled in, which these errors take as measured",
                rows(self.origin.filled_rows)
            )?;
        }
        Ok(())
    }

    /// The table to print, and a line to put below it. Wald's limits mislead where Firth's fit is needed, so that gets the
    /// profile's.
    fn printed_terms(&self) -> (Terms, String) {
        /// Each term takes some tens of refits, so printing more would keep the user waiting.
        const MOST_PROFILED: usize = 50;
        let profiled = || -> Result<Terms> {
            let mut terms = self.terms();
            for (place, term) in terms.lines.iter_mut().enumerate() {
                let Some(estimate) = &mut term.estimate else {
                    continue;
                };
                let profile = self.profile(place)?;
                estimate.profile = Some((
                    [profile.limit(-1.0)?, profile.limit(1.0)?],
                    profile.p_value()?,
                ));
            }
            Ok(terms)
        };
        let wald = |why: &dyn fmt::Display| {
            (
                self.terms(),
                format!("These are Wald's limits, which can mislead: {why}\n"),
            )
        };
        if !self.firth {
            (self.terms(), String::new())
        } else if self.free.len() > MOST_PROFILED {
            wald(&"use `profile_interval` for the terms that matter")
        } else {
            profiled().map_or_else(
                |error| wald(&error),
                |terms| {
                    (
                        terms,
                        "Limits and p-values are from the profile penalised likelihood\n"
                            .to_owned(),
                    )
                },
            )
        }
    }
}

struct OddsRatios(Terms, String);

impl fmt::Display for OddsRatios {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells = |at: Estimate| (vec![number(at.value().exp())], at.interval().map(f64::exp));
        match self.0.heading.ratio {
            Some(ratio) => self
                .0
                .write(f, &self.0.heading.ratio_title(), &[ratio], cells)?,
            None => write!(f, "This link has no odds ratios.\n{}", self.0)?,
        }
        f.write_str(&self.1)
    }
}

impl<L, S> Inference<'_, L, S> {
    /// The lines as the fit prints them, to export or to draw. They are the [`terms`](Self::terms), but for Firth's fit
    /// with the profile's limits and p-values.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression};
    ///
    /// let fit = LogisticRegression::new().firth().infer(&Dataset::trials(&[[0.0], [1.0]], &[0, 6], &[6, 6])?)?;
    /// assert_eq!(fit.table().estimate("x0")?.interval(), fit.profile_interval(1)?);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn table(&self) -> Terms {
        self.fit.printed_terms().0
    }

    /// A table to print, of each feature's odds ratio with Wald's interval, or for Firth's fit the profile's.
    /// [`Estimate::odds_ratio`] and [`profile_interval`](Self::profile_interval) have the numbers.
    ///
    /// A binary fit with the complementary log-log link has hazard ratios instead.
    pub fn odds_ratios(&self) -> impl fmt::Display + use<L, S> {
        let (mut terms, note) = self.fit.printed_terms();
        terms.lines.retain(|term| !term.is_baseline());
        OddsRatios(terms, note)
    }
}

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ModelBased => write!(f, "model-based standard errors"),
            Self::OwnPenalties => {
                write!(f, "standard errors that allow for the terms' own penalties")
            }
            Self::Robust(Robust::SamplingWeights) => {
                write!(f, "standard errors for sampling weights")
            }
            Self::Robust(Robust::QuasiBinomial) => write!(f, "quasi-binomial standard errors"),
            Self::Robust(kind) => {
                let number = kind.leverage_power()
                    + i32::from(!matches!(kind, Robust::Hc0 | Robust::Hc0ByRow));
                write!(
                    f,
                    "HC{number} standard errors by {}",
                    if kind.is_by_row() {
                        "row"
                    } else {
                        "observation"
                    }
                )
            }
            Self::Clustered(groups) => write!(f, "standard errors clustered in {groups} groups"),
        }
    }
}

impl<L, S> fmt::Display for Inference<'_, L, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fit = &self.fit;
        let method = if fit.firth {
            "Firth's penalised likelihood"
        } else if fit.shrinkage.is_some() {
            "marginal likelihood"
        } else {
            "maximum likelihood"
        };
        let count = rounded(self.observations());
        let mut errors = fit.errors.to_string();
        if fit.origin.strata.is_some() {
            errors = errors
                .replace("by row", "by stratum")
                .replace("by observation", "by stratum");
        }
        writeln!(
            f,
            "{} regression by {method}: {count} observations, {errors}",
            fit.model_name()
        )?;
        fit.write_notes(f)?;
        if let Some(strata) = &fit.origin.strata {
            writeln!(
                f,
                "{} strata, and {} dropped that lack a case or a control",
                strata.used(),
                strata.dropped()
            )?;
            let constant = Vec::from_iter(strata.constant_columns().iter().map(|&column| {
                format!(
                    "`{}`",
                    crate::outcomes::readable(fit.name(column).escape_debug())
                )
            }));
            if !constant.is_empty() {
                writeln!(
                    f,
                    "Constant within every stratum, and so not estimated: {}",
                    constant.join(", ")
                )?;
            }
        }
        let (terms, note) = fit.printed_terms();
        write!(f, "\n{terms}{note}")?;
        if fit.shrinkage.is_some() {
            super::own_penalties::write_own_penalties(f, self.own_penalties())?;
            let inner = if fit.report.gap().is_some_and(|gap| gap.is_proved()) {
                "proved"
            } else {
                "estimated"
            };
            writeln!(
                f,
                "The strengths are a local optimum of Laplace's approximation. The fit at those strengths is {inner} to be optimal"
            )?;
        }
        if fit.is_sampled {
            // A survey's weighted likelihood is no true one, and its criteria are no basis for tests.
            return Ok(());
        }
        writeln!(
            f,
            "\n{} {:.4}, deviance {:.4}, null deviance {:.4}",
            if fit.shrinkage.is_some() {
                "Marginal log-likelihood"
            } else {
                "Log-likelihood"
            },
            self.log_likelihood(),
            self.deviance(),
            self.null_deviance()
        )?;
        writeln!(
            f,
            "AIC {:.4}, BIC {:.4}, McFadden's R² {:.4}",
            self.aic(),
            self.bic(),
            self.mcfadden_r2()
        )?;
        fit.origin
            .grouped
            .and_then(|_| fit.overdispersion().ok())
            .map_or(Ok(()), |spread| writeln!(f, "{spread}"))?;
        let kind = if fit.firth {
            "Penalised likelihood"
        } else {
            "Likelihood"
        };
        self.null_test().map_or(Ok(()), |test| {
            writeln!(f, "{kind} ratio against the null model: {test}")
        })
    }
}

/// Such as `2.5%` and `97.5%`.
pub(crate) fn limit_names(level: f64) -> [String; 2] {
    [-50.0, 50.0].map(|side| format!("{}%", rounded(50.0 + side * level)))
}

fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}
