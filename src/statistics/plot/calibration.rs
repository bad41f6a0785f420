//! The calibration plot: bins of equal count, each with an interval for its share of events.

use super::axis::{Axis, with_interval};
use super::panel::Panel;
use super::picture::Picture;
use super::style::{Stroke, Style};
use crate::inputs::Label;
use crate::kernel::{Real, sort_by};
use crate::losses::logistic;
use crate::measures::{Truth, check_probability};
use crate::outcomes::{Result, ensure};
use crate::statistics::Evaluation;
use crate::statistics::distribution::critical_value;

/// More cannot be told apart in a picture.
const MOST_BINS: usize = 1000;

/// A row's probability, whether it has the event, and its weight.
type Row = (f64, f64, f64);

struct Bin {
    predicted: f64,
    observed: f64,
    limits: [f64; 2],
}

impl Bin {
    /// With Wilson's interval. Sampling weights count as Kish's effective number of rows.
    fn of(rows: &[Row], is_sampled: bool, level: f64) -> Self {
        let weight: f64 = rows.iter().map(|row| row.2).sum();
        let mean = |value: &dyn Fn(&Row) -> f64| {
            rows.iter()
                .map(|row| row.2 / weight * value(row))
                .sum::<f64>()
        };
        let (predicted, observed) = (mean(&|row| row.0), mean(&|row| row.1).min(1.0));
        let cases = if is_sampled {
            weight / mean(&|row| row.2)
        } else {
            weight
        };
        let pull = (critical_value(level).powi(2) / cases).min(1e100);
        let centre = (observed + pull / 2.0) / (1.0 + pull);
        let reach = (pull * observed * (1.0 - observed) + pull * pull / 4.0).sqrt() / (1.0 + pull);
        Self {
            predicted,
            observed,
            limits: [(centre - reach).max(0.0), (centre + reach).min(1.0)],
        }
    }
}

/// Up to `count` runs of about equal weight, from some sorted rows. Equal probabilities stay together.
fn equal_runs(rows: &[Row], count: usize) -> Vec<&[Row]> {
    let total: f64 = rows.iter().map(|row| row.2).sum();
    let (mut starts, mut below, mut start) = (Vec::new(), 0.0, 0);
    for tied in rows.chunk_by(|a, b| a.0 == b.0) {
        let weight: f64 = tied.iter().map(|row| row.2).sum();
        let run = (((below + weight / 2.0) / total * count as f64) as usize).min(count - 1);
        if starts.last().is_none_or(|&(last, _)| last != run) {
            starts.push((run, start));
        }
        below += weight;
        start += tied.len();
    }
    let ends = starts
        .iter()
        .skip(1)
        .map(|&(_, start)| start)
        .chain([rows.len()]);
    starts
        .iter()
        .zip(ends)
        .map(|(&(_, start), end)| &rows[start..end])
        .collect()
}

fn plot(
    mut rows: Vec<Row>,
    count: usize,
    is_sampled: bool,
    level: f64,
    event: Option<&str>,
) -> Result<Picture> {
    /// Where half the bins lie within this share of the axes, square roots spread them out.
    const CROWDED: f64 = 0.1;
    ensure!(
        (1..=MOST_BINS).contains(&count),
        InvalidSetting,
        "`bins` is {count}: give from 1 to {MOST_BINS}, such as 10"
    );
    rows.retain(|row| row.2 > 0.0);
    sort_by(&mut rows, |a, b| a.0.total_cmp(&b.0));
    let bins = Vec::from_iter(
        equal_runs(&rows, count)
            .into_iter()
            .map(|rows| Bin::of(rows, is_sampled, level)),
    );

    let reach = bins
        .iter()
        .map(|bin| bin.predicted.max(bin.limits[1]))
        .fold(f64::EPSILON, f64::max);
    let end = if reach > 0.7 { 1.0 } else { reach };
    let is_crowded = bins[(bins.len() - 1) / 2].predicted < CROWDED * end && bins.len() > 2;
    let axis = |title: &str| {
        if is_crowded {
            Axis::root(title, end)
        } else {
            Axis::linear(title, [0.0, end])
        }
    };
    let place = |value: f64| if is_crowded { value.sqrt() } else { value };
    let x = axis(if is_crowded {
        "predicted probability (square-root scales)"
    } else {
        "predicted probability"
    });
    let panel = Panel::new(x, axis(&with_interval("observed share", level)), [340.0; 2]);

    let mut picture = panel.picture(
        &event.map_or("Calibration".to_owned(), |event| {
            format!("Calibration for {event}")
        }),
        0.0,
    );
    panel.diagonal(&mut picture, place(end));
    for bin in bins {
        let at = |share: f64| panel.at([bin.predicted, share].map(place));
        picture.line(bin.limits.map(at), Style(0).colour(), Stroke::Thin);
        picture.marker(at(bin.observed), Style(0));
    }
    Ok(picture)
}

impl<L> Evaluation<L> {
    /// The share of events against their predicted probability, in so many `bins` of equal count, each with Wilson's interval.
    /// The axes end where the bins do, and for a rare event they are in square roots.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression};
    ///
    /// let x: Vec<[f64; 1]> = (0..200).map(|i| [f64::from(i)]).collect();
    /// let y: Vec<bool> = (0..200).map(|i| i + i * i % 97 > 150).collect();
    /// let report = LogisticRegression::new().fit(&x, &y)?.evaluate(&Dataset::new(&x, &y)?)?;
    /// assert_eq!(report.calibration_plot(10)?.to_string().matches("<circle").count(), 10);
    /// assert!(report.roc_plot()?.to_string().contains("ROC curve for true"));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`ranking`](Self::ranking); or if the model has no probabilities, or `bins` is not from 1 to 1,000.
    pub fn calibration_plot(&self, bins: usize) -> Result<Picture> {
        let (judged, event) = (&self.judged, self.judged.event()?);
        judged.tested.require_log_odds()?;
        let rows = judged
            .tested
            .against_rest(event)
            .map(|(log_odds, target, weight)| (logistic(log_odds), target, weight));
        plot(
            rows.collect(),
            bins,
            judged.tested.is_sampled,
            judged.level,
            Some(&judged.outcomes[event]),
        )
    }
}

impl<L: Label> Truth<'_, L> {
    /// As [`Evaluation::calibration_plot`], from each row's probability of the event.
    ///
    /// ```
    /// let picture = logitron::Truth::new(&[0, 0, 1, 1]).calibration_plot(&[0.1, 0.4, 0.35, 0.8], 2)?;
    /// assert_eq!(picture.to_string().matches("<circle").count(), 2);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a value is no probability, or `bins` is not from 1 to 1,000.
    pub fn calibration_plot<T: Real>(&self, probabilities: &[T], bins: usize) -> Result<Picture> {
        let rows = self.binary(probabilities)?;
        rows.iter()
            .enumerate()
            .try_for_each(|(n, row)| check_probability(n, row.0))?;
        plot(
            rows,
            bins,
            self.is_sampled(),
            0.95,
            self.event_name()?.as_deref(),
        )
    }
}
