//! The printed tables.

use std::fmt;

use super::errors::Errors;
use super::fit::Fit;
use super::{Estimate, Inference, Robust, Term, Terms};
use crate::base::{Result, write_table};

/// Five significant digits.
fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size if (1e-3..1e5).contains(&size) => format!("{value:.*}", (4 - size.log10().floor() as i32) as usize),
        _ => format!("{value:.4e}"),
    }
}

pub(super) fn p_value(p: f64) -> String {
    match p {
        ..1e-300 => "<1e-300".to_owned(),
        ..1e-4 => format!("{p:.1e}"),
        _ => format!("{p:.4}"),
    }
}

impl Terms {
    fn is_profiled(&self) -> bool {
        self.iter().filter_map(Term::estimate).any(|estimate| estimate.profile.is_some())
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
            write!(f, "{}{title} {}", if n > 0 { "\n" } else { "" }, self.classes[terms[0].class])?;
            self.base.iter().try_for_each(|&base| write!(f, " against {}", self.classes[base]))?;
            writeln!(f)?;
            let limits = [-50.0, 50.0].map(|side| format!("{}%", rounded(50.0 + side * self.level)));
            let mut rows = vec![[""].iter().chain(header).map(|&name| name.to_owned()).chain(limits).collect()];
            for term in terms {
                let rest = term.estimate.map(cells).map(|(cells, limits)| [cells, limits.map(number).into()].concat());
                rows.push([vec![term.name.clone()], rest.unwrap_or_else(|| vec!["aliased".to_owned()])].concat());
            }
            write_table(f, &rows)?;
        }
        Ok(())
    }
}

impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = if self.base.is_some() { "Log-odds of" } else { "Average marginal effects on the probability of" };
        let p_heading = if self.is_profiled() { "P>chi²" } else { "P>|z|" };
        self.write(f, title, &["estimate", "std. error", "z", p_heading], |at| {
            let z = format!("{:.3}", at.z());
            (vec![number(at.value()), number(at.standard_error()), z, p_value(at.p_value())], at.interval())
        })
    }
}

impl Fit<'_> {
    /// The table to print, and a line to put below it. Wald's limits mislead where Firth's fit is needed, so that gets the
    /// profile's.
    fn printed_terms(&self) -> (Terms, String) {
        /// Each term takes some tens of refits, so printing more would keep the user waiting.
        const MOST_PROFILED: usize = 50;
        let profiled = || -> Result<Terms> {
            let mut terms = self.terms();
            for (place, term) in terms.lines.iter_mut().enumerate() {
                let Some(estimate) = &mut term.estimate else { continue };
                let profile = self.profile(place)?;
                estimate.profile = Some(([profile.limit(-1.0)?, profile.limit(1.0)?], profile.p_value()?));
            }
            Ok(terms)
        };
        let wald =
            |why: &dyn fmt::Display| (self.terms(), format!("These are Wald's limits, which can mislead: {why}\n"));
        if !self.firth {
            (self.terms(), String::new())
        } else if self.free.len() > MOST_PROFILED {
            wald(&"use `profile_interval` for the terms that matter")
        } else {
            profiled().map_or_else(
                |error| wald(&error),
                |terms| (terms, "Limits and p-values are from the profile penalised likelihood\n".to_owned()),
            )
        }
    }
}

struct OddsRatios(Terms, String);

impl fmt::Display for OddsRatios {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells = |at: Estimate| (vec![number(at.odds_ratio())], at.odds_ratio_interval());
        self.0.write(f, "Odds of", &["odds ratio"], cells)?;
        f.write_str(&self.1)
    }
}

impl<L> Inference<'_, L> {
    /// A table to print, of each feature's odds ratio with Wald's interval, or for Firth's fit the profile's.
    /// [`Estimate::odds_ratio`] and [`profile_interval`](Self::profile_interval) have the numbers.
    pub fn odds_ratios(&self) -> impl fmt::Display + use<L> {
        let ((mut terms, note), layout) = (self.fit.printed_terms(), self.fit.risk.layout());
        let mut is_feature = self.fit.lines().map(|unknown| layout.feature(unknown).is_some());
        terms.lines.retain(|_| is_feature.next() == Some(true));
        OddsRatios(terms, note)
    }
}

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ModelBased => write!(f, "model-based standard errors"),
            Self::Robust(Robust::Hc0) => write!(f, "HC0 standard errors by observation"),
            Self::Robust(Robust::Hc1) => write!(f, "HC1 standard errors by observation"),
            Self::Robust(Robust::Hc0ByRow) => write!(f, "HC0 standard errors by row"),
            Self::Robust(Robust::Hc1ByRow) => write!(f, "HC1 standard errors by row"),
            Self::Robust(Robust::SamplingWeights) => write!(f, "standard errors for sampling weights"),
            Self::Clustered(groups) => write!(f, "standard errors clustered in {groups} groups"),
        }
    }
}

impl<L> fmt::Display for Inference<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fit = &self.fit;
        let method = if fit.firth { "Firth's penalised likelihood" } else { "maximum likelihood" };
        let sampled = fit.errors == Errors::Robust(Robust::SamplingWeights);
        let count = rounded(self.observations());
        writeln!(f, "Logistic regression by {method}: {count} observations, {}", fit.errors)?;
        let (terms, note) = fit.printed_terms();
        write!(f, "\n{terms}{note}")?;
        if sampled {
            // A survey's weighted likelihood is no true one, and its criteria are no basis for tests.
            return Ok(());
        }
        writeln!(
            f,
            "\nLog-likelihood {:.4}, deviance {:.4}, null deviance {:.4}",
            self.log_likelihood(),
            self.deviance(),
            self.null_deviance()
        )?;
        writeln!(f, "AIC {:.4}, BIC {:.4}, McFadden's R² {:.4}", self.aic(), self.bic(), self.mcfadden_r2())?;
        let kind = if fit.firth { "Penalised likelihood" } else { "Likelihood" };
        self.null_test().map_or(Ok(()), |test| writeln!(f, "{kind} ratio against the null model: {test}"))
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}
