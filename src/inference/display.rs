//! The printed table.

use std::fmt;

use super::{Estimate, Inference};
use crate::base::write_table;

/// Five significant digits.
fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size if (1e-3..1e5).contains(&size) => format!("{value:.*}", (4 - size.log10().floor() as i32) as usize),
        _ => format!("{value:.4e}"),
    }
}

fn p_value(p: f64) -> String {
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

impl<L> fmt::Display for Inference<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (fit, terms) = (&self.fit, self.terms());
        let names = &fit.risk.shape().names.classes;
        let method = if fit.firth { "Firth's penalised likelihood" } else { "maximum likelihood" };
        writeln!(
            f,
            "Logistic regression by {method}: {} observations, {} standard errors",
            rounded(self.observations()),
            fit.errors
        )?;
        for terms in terms.chunk_by(|a, b| a.class == b.class) {
            writeln!(f, "\nLog-odds of {} against {}", names[terms[0].class], names[fit.base])?;
            let [low, high] = [-50.0, 50.0].map(|side| format!("{}%", rounded(50.0 + side * fit.level)));
            let mut rows = vec![["", "estimate", "std. error", "z", "P>|z|", &low, &high].map(str::to_owned).to_vec()];
            rows.extend(terms.iter().map(|term| {
                [vec![term.name.clone()], term.estimate.map_or_else(|| vec!["aliased".to_owned()], cells)].concat()
            }));
            write_table(f, &rows)?;
        }
        let test = self.null_test();
        writeln!(
            f,
            "\nLog-likelihood {:.4}, deviance {:.4}, null deviance {:.4}",
            self.log_likelihood(),
            self.deviance(),
            self.null_deviance()
        )?;
        writeln!(f, "AIC {:.4}, BIC {:.4}, McFadden's R² {:.4}", self.aic(), self.bic(), self.mcfadden_r2())?;
        writeln!(
            f,
            "Likelihood ratio {:.4} on {} degrees of freedom, p {}",
            test.statistic,
            test.degrees_of_freedom,
            p_value(test.p_value)
        )
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}
