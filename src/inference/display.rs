//! The printed table.

use std::fmt;

use super::{Errors, Estimate, Inference, Robust};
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

fn cells(estimate: Estimate) -> Vec<String> {
    let ([low, high], z) = (estimate.interval().map(number), format!("{:.3}", estimate.z()));
    vec![number(estimate.value()), number(estimate.standard_error()), z, p_value(estimate.p_value()), low, high]
}

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ModelBased => write!(f, "model-based standard errors"),
            Self::Robust(Robust::Hc0) => write!(f, "HC0 standard errors"),
            Self::Robust(Robust::Hc1) => write!(f, "HC1 standard errors"),
            Self::Robust(Robust::SamplingWeights) => write!(f, "standard errors for sampling weights"),
            Self::Clustered(groups) => write!(f, "standard errors clustered in {groups} groups"),
        }
    }
}

impl<L> fmt::Display for Inference<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (fit, terms) = (&self.fit, self.terms());
        let names = &fit.risk.shape().names.classes;
        let method = if fit.firth { "Firth's penalised likelihood" } else { "maximum likelihood" };
        let sampled = fit.errors == Errors::Robust(Robust::SamplingWeights);
        let count = if sampled { fit.risk.shape().rows as f64 } else { rounded(self.observations()) };
        writeln!(f, "Logistic regression by {method}: {count} observations, {}", fit.errors)?;
        for terms in terms.chunk_by(|a, b| a.class == b.class) {
            writeln!(f, "\nLog-odds of {} against {}", names[terms[0].class], names[fit.base])?;
            let [low, high] = [-50.0, 50.0].map(|side| format!("{}%", rounded(50.0 + side * fit.level)));
            let mut rows = vec![["", "estimate", "std. error", "z", "P>|z|", &low, &high].map(str::to_owned).to_vec()];
            rows.extend(terms.iter().map(|term| {
                [vec![term.name.clone()], term.estimate.map_or_else(|| vec!["aliased".to_owned()], cells)].concat()
            }));
            write_table(f, &rows)?;
        }
        if sampled {
            // Their likelihood changes with the weights' scale, which means nothing.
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
