//! The printed tables.

use std::fmt;

use super::errors::Errors;
use super::{Estimate, Inference, Robust, Terms};
use crate::base::write_table;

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
        self.write(f, title, &["estimate", "std. error", "z", "P>|z|"], |at| {
            let z = format!("{:.3}", at.z());
            (vec![number(at.value()), number(at.standard_error()), z, p_value(at.p_value())], at.interval())
        })
    }
}

struct OddsRatios(Terms);

impl fmt::Display for OddsRatios {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells = |at: Estimate| (vec![number(at.odds_ratio())], at.odds_ratio_interval());
        self.0.write(f, "Odds of", &["odds ratio"], cells)
    }
}

impl<L> Inference<'_, L> {
    /// A table to print, of each feature's odds ratio with Wald's interval. [`Estimate::odds_ratio`] has the numbers.
    pub fn odds_ratios(&self) -> impl fmt::Display + use<L> {
        let (mut terms, layout) = (self.terms(), self.fit.risk.layout());
        let mut is_feature = self.fit.lines().map(|unknown| layout.feature(unknown).is_some());
        terms.lines.retain(|_| is_feature.next() == Some(true));
        OddsRatios(terms)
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
        write!(f, "\n{}", self.terms())?;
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
