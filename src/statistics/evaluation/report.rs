//! An evaluation as it is printed.

use std::fmt;

use super::calibration::Coefficient;
use super::judged::Judged;
use super::means::Mean;
use crate::kernel::parallel;
use crate::measures::Confusion;
use crate::outcomes::{Result, escape_controls, write_table};
use crate::statistics::display::limit_names;

/// The confusion of more classes is too wide to read.
const WIDEST_CONFUSION: usize = 12;

/// The measures of one class against the rest.
const OF_CLASS: [&str; 4] = [
    "AUC",
    "average precision",
    "calibration slope",
    "calibration intercept",
];

/// A value and its interval, as far as the rows give them.
#[derive(Clone, Copy, Default)]
struct Measured {
    value: Option<f64>,
    limits: Option<[f64; 2]>,
}

fn figure(value: Option<f64>) -> String {
    match value {
        Some(value) if value.abs() >= 1e5 || (value != 0.0 && value.abs() < 1e-3) => {
            format!("{value:.2e}")
        }
        Some(value) => format!("{value:.4}"),
        None => "-".to_owned(),
    }
}

fn amount(weight: f64) -> String {
    format!("{weight:.*}", if weight.fract() == 0.0 { 0 } else { 2 })
}

impl Judged {
    fn loss(&self, mean: Mean) -> Measured {
        let limits = self
            .estimate(mean)
            .map(|estimate| estimate.interval().map(|limit| limit.max(0.0)));
        Measured {
            value: Some(mean.value),
            limits: limits.ok(),
        }
    }

    /// One of [`OF_CLASS`], for a class that some rows have.
    fn measure(&self, class: usize, which: usize) -> Result<Measured> {
        let fitted = |wanted: Coefficient| {
            let estimate = self.tested.calibration(class, wanted, self.level)?;
            Ok(Measured {
                value: Some(estimate.value()),
                limits: Some(estimate.interval()),
            })
        };
        match which {
            0 => {
                let area = self.area(class);
                Ok(Measured {
                    value: Some(area.value),
                    limits: self.area_limits(area).ok(),
                })
            }
            1 => Ok(Measured {
                value: Some(self.ranking(class)?.average_precision()),
                limits: None,
            }),
            2 => fitted(Coefficient::Slope),
            _ => fitted(Coefficient::Intercept),
        }
    }

    /// All of [`OF_CLASS`] for one class after the other.
    fn measures(&self, classes: &[usize]) -> Vec<Measured> {
        let totals = self.tested.totals();
        let measure = |job: usize| -> Result<Measured> {
            let class = classes[job / OF_CLASS.len()];
            let measured =
                (totals[class] > 0.0).then(|| self.measure(class, job % OF_CLASS.len()).ok());
            Ok(measured.flatten().unwrap_or_default())
        };
        parallel::try_map(classes.len() * OF_CLASS.len(), &measure).unwrap_or_default()
    }

    fn write_heading(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (totals, outcomes) = (self.tested.totals(), &self.tested.outcomes);
        let (total, rows) = (
            totals.iter().sum::<f64>(),
            outcomes.chunk_by(|a, b| a.row == b.row).count(),
        );
        write!(f, "{rows} rows")?;
        if self.tested.is_sampled {
            write!(f, " with sampling weights")?;
        } else if (total - rows as f64).abs() > 0.5 {
            write!(f, " that count as {total:.0}")?;
        }
        if let Ok(event) = self.event {
            let share = 100.0 * totals[event] / total;
            let digits = if share < 1.0 { 3 } else { 1 };
            write!(
                f,
                ", {share:.digits$}% with {}",
                escape_controls(&self.outcomes[event])
            )?;
        }
        writeln!(f)
    }

    fn write_measures(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tested, mut lines) = (&self.tested, Vec::new());
        if tested.has_log_odds {
            lines.push(("log-loss", self.loss(tested.mean(&tested.log_losses()))));
            lines.push((
                "Brier score",
                self.loss(tested.mean(&tested.squared_errors())),
            ));
        }
        if let Ok(event) = self.event {
            lines.extend(
                OF_CLASS
                    .into_iter()
                    .zip(self.measures(&[event]))
                    .take(self.count_of_class()),
            );
        }
        if lines.is_empty() {
            return Ok(());
        }
        let [lower, upper] = limit_names(self.level);
        let mut rows = vec![vec![String::new(), "estimate".to_owned(), lower, upper]];
        for (name, Measured { value, limits }) in lines {
            let limits = limits
                .into_iter()
                .flatten()
                .map(|limit| figure(Some(limit)));
            rows.push(
                [name.to_owned(), figure(value)]
                    .into_iter()
                    .chain(limits)
                    .collect(),
            );
        }
        write_table(f, &rows)
    }

    /// How many of [`OF_CLASS`] the model can have.
    fn count_of_class(&self) -> usize {
        if self.tested.has_log_odds {
            OF_CLASS.len()
        } else {
            2
        }
    }

    fn write_classes(
        &self,
        f: &mut fmt::Formatter<'_>,
        confusion: &Confusion<usize>,
    ) -> fmt::Result {
        let (totals, [lower, upper]) = (self.tested.totals(), limit_names(self.level));
        let header = [
            "class",
            "cases",
            "precision",
            "recall",
            "F1",
            "AUC",
            &lower,
            &upper,
            "av. precision",
            "cal. slope",
            "cal. intercept",
        ];
        let shown = header.len() - OF_CLASS.len() + self.count_of_class();
        let mut rows = vec![Vec::from_iter(
            header.map(str::to_owned).into_iter().take(shown),
        )];
        let measures = self.measures(confusion.classes());
        for (class, own) in measures.chunks_exact(OF_CLASS.len()).enumerate() {
            let mut figures = vec![
                confusion.precision(&class),
                confusion.recall(&class),
                confusion.f1(&class),
                own[0].value,
            ];
            figures.extend([0, 1].map(|end| own[0].limits.map(|limits| limits[end])));
            figures.extend(own[1..].iter().map(|measured| measured.value));
            let names = [self.names[class].clone(), amount(totals[class])];
            rows.push(
                names
                    .into_iter()
                    .chain(figures.into_iter().map(figure))
                    .collect(),
            );
        }
        writeln!(f)?;
        write_table(f, &rows)
    }

    fn write_decisions(
        &self,
        f: &mut fmt::Formatter<'_>,
        confusion: &Confusion<usize>,
    ) -> fmt::Result {
        let mut thresholds = self.tested.thresholds.clone();
        thresholds.dedup();
        match (&thresholds[..], self.tested.event) {
            ([_, _, ..], _) => write!(f, "\nPredicting by each fold's own threshold")?,
            (&[Some(threshold)], Some(event)) => write!(
                f,
                "\nPredicting {} above a probability of {}",
                escape_controls(&self.names[event]),
                figure(Some(threshold))
            )?,
            _ => write!(f, "\nPredicting the likeliest class")?,
        }
        write!(f, ": accuracy {:.4}", confusion.accuracy())?;
        match self.event {
            Ok(event) => {
                let [precision, recall, f1] =
                    [Confusion::precision, Confusion::recall, Confusion::f1]
                        .map(|share| figure(share(confusion, &event)));
                writeln!(f, ", precision {precision}, recall {recall}, F1 {f1}")?;
            }
            Err(_) => writeln!(
                f,
                ", balanced accuracy {:.4}, macro F1 {:.4}",
                confusion.balanced_accuracy(),
                confusion.macro_f1()
            )?,
        }
        if self.tested.classes <= WIDEST_CONFUSION {
            write!(
                f,
                "{}",
                Confusion::of_counts(self.names.clone(), confusion.counts().clone())
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Judged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_heading(f)?;
        self.write_measures(f)?;
        let Ok(counts) = self.counts() else {
            return Ok(());
        };
        let confusion = Confusion::of_counts((0..self.tested.classes).collect(), counts);
        if self.tested.classes > 2 || self.event.is_err() {
            self.write_classes(f, &confusion)?;
        }
        self.write_decisions(f, &confusion)
    }
}
