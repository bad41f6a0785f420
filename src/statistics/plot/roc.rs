//! The ROC curve.

use super::axis::Axis;
use super::panel::Panel;
use super::picture::Picture;
use super::style::{Stroke, Style};
use crate::measures::Ranking;
use crate::outcomes::Result;
use crate::statistics::Evaluation;

impl Ranking {
    /// The ROC curve, with its area in the title.
    ///
    /// ```
    /// let picture = logitron::Truth::new(&[0, 0, 1, 1]).ranking(&[0.1, 0.4, 0.35, 0.8])?.roc_plot();
    /// assert!(picture.to_string().contains("AUC 0.750"));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn roc_plot(&self) -> Picture {
        let [x, y] = ["false positive rate", "true positive rate"]
            .map(|title| Axis::linear(title, [0.0, 1.0]));
        let panel = Panel::new(x, y, [340.0; 2]);
        let event = self
            .event
            .as_ref()
            .map(|event| format!(" for {event}"))
            .unwrap_or_default();
        let mut picture = panel.picture(&format!("ROC curve{event}, AUC {:.3}", self.auc()), 0.0);
        panel.diagonal(&mut picture, 1.0);
        let points = self
            .thresholds()
            .iter()
            .map(|at| panel.at([at.false_positive_rate(), at.recall()]));
        picture.line(points, Style(0).colour(), Stroke::Thick);
        picture
    }
}

impl<L> Evaluation<L> {
    /// The event's ROC curve. The example of [`calibration_plot`](Self::calibration_plot) shows it in use.
    ///
    /// # Errors
    /// As for [`ranking`](Self::ranking).
    pub fn roc_plot(&self) -> Result<Picture> {
        Ok(self.ranking()?.roc_plot())
    }
}
