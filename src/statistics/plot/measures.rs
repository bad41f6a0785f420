//! The ROC curve and the calibration plot.

use super::axis::Axis;
use super::panel::Panel;
use super::picture::{COLOURS, GREY, Picture, Stroke};
use crate::inputs::Label;
use crate::kernel::Real;
use crate::measures::{CalibrationBin, Ranking, Truth};
use crate::outcomes::Result;

/// The square from 0 to 1, with its diagonal.
fn square(title: &str, [x, y]: [&str; 2]) -> (Panel, Picture) {
    let panel = Panel::new(
        Axis::linear(x, [0.0, 1.0]),
        Axis::linear(y, [0.0, 1.0]),
        [340.0; 2],
    );
    let mut picture = panel.picture(title, 0.0);
    picture.line(
        [[0.0; 2], [1.0; 2]].map(|end| panel.at(end)),
        GREY,
        Stroke::Dashed,
    );
    (panel, picture)
}

impl Ranking {
    /// The ROC curve, with its area in the title.
    ///
    /// ```
    /// let picture = logitron::Truth::new(&[0, 0, 1, 1]).ranking(&[0.1, 0.4, 0.35, 0.8])?.roc_plot();
    /// assert!(picture.to_string().contains("AUC 0.750"));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn roc_plot(&self) -> Picture {
        let (panel, mut picture) = square(
            &format!(
                "ROC curve{}, AUC {:.3}",
                naming(self.event.as_deref()),
                self.auc()
            ),
            ["false positive rate", "true positive rate"],
        );
        picture.line(
            self.thresholds()
                .iter()
                .map(|at| panel.at([at.false_positive_rate(), at.recall()])),
            COLOURS[0],
            Stroke::Thick,
        );
        picture
    }
}

impl<L: Label> Truth<'_, L> {
    /// The bins of [`calibration`](Self::calibration) against the diagonal. A point's area grows with its bin's weight.
    ///
    /// ```
    /// let picture = logitron::Truth::new(&[0, 0, 1, 1]).calibration_plot(&[0.1, 0.4, 0.35, 0.8], 4)?;
    /// assert_eq!(picture.to_string().matches("<circle").count(), 3);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for that.
    pub fn calibration_plot<T: Real>(&self, probabilities: &[T], bins: usize) -> Result<Picture> {
        Ok(calibration(
            &self.calibration(probabilities, bins)?,
            self.event_name()?.as_deref(),
        ))
    }
}

/// The part of a title that names the event.
fn naming(event: Option<&str>) -> String {
    event
        .map(|event| format!(" for {event}"))
        .unwrap_or_default()
}

fn calibration(bins: &[CalibrationBin], event: Option<&str>) -> Picture {
    let (panel, mut picture) = square(
        &format!("Calibration{}", naming(event)),
        ["predicted probability", "observed share"],
    );
    let (at, heaviest) = (
        |bin: &CalibrationBin| panel.at([bin.predicted(), bin.observed()]),
        bins.iter().map(|bin| bin.weight()).fold(0.0, f64::max),
    );
    picture.line(bins.iter().map(at), COLOURS[0], Stroke::Thin);
    bins.iter().for_each(|bin| {
        picture.dot(
            at(bin),
            (8.0 * (bin.weight() / heaviest).sqrt()).max(2.0),
            COLOURS[0],
        )
    });
    picture
}
