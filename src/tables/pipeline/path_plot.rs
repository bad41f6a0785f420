use super::PipelineModel;
use crate::statistics::plot::{Picture, scored_classes, traces};
use crate::tables::formula::Space;
use crate::tuning::Tuned;

impl Tuned<PipelineModel> {
    /// The same picture as for a learner's own path, with the formula's names.
    ///
    /// ```
    /// use logitron::{Folds, Formula, Frame, Grid, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("x", 1..61)?.with("y", (0..60).map(|x| x + x * x % 23 > 40))?;
    /// let pipeline = Pipeline::new(Formula::new("y ~ log(x)")?, LogisticRegression::new());
    /// assert!(pipeline.tune(&frame, &Grid::ridge(), &Folds::stratified(5))?.plot().to_string().contains(">log(x)<"));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn plot(&self) -> Picture {
        let models = self.path().models();
        let name = |column: usize| models[0].formula().encoder.name(Space::Features, column);
        let scored = scored_classes(models[0].model(), models[0].model().intercepts().len());
        let coefficients = |point: usize| models[point].model().coefficients().into_owned();
        self.draw(
            &traces(&coefficients, models.len(), &name, &scored),
            &scored,
        )
    }
}
