//! A pipeline's calls for frames that do not fit in memory together.

use super::encoded::EncodedShards;
use super::{Pipeline, PipelineModel};
use crate::inputs::Class;
use crate::learners::LinearClassifier;
use crate::losses::Loss;
use crate::models::{Linear, Model};
use crate::outcomes::Result;
use crate::scale::stream::{AllReduce, Workers};
use crate::tables::formula::{FittedFormula, FrameShards, Roles};
use crate::tables::frame::Frame;
use crate::tuning::{Grid, Path};

impl<F: Loss + Clone> Pipeline<LinearClassifier<F>> {
    /// The same as [`fit`](Self::fit), on the frames that `load` makes of some `parts`, such as paths. Each thread holds one.
    ///
    /// Levels and word weights are those of all rows. So are knots, bins and fill values up to 65,536 rows, and beyond that
    /// they come from as many evenly spaced values, with the exact least and greatest. The features go to temporary files, as a spool's do.
    ///
    /// ```
    /// use logitron::io::TableReader;
    /// use logitron::{Formula, Grid, LogisticRegression, Pipeline};
    ///
    /// let files = ["town,bought\nOslo,no\nOslo,yes\nOslo,no\n", "town,bought\nLund,yes\nLund,no\nLund,yes\n"];
    /// let load = |text: &&str| TableReader::new().read_frame_from(text.as_bytes());
    /// let pipeline = Pipeline::new(Formula::new("bought ~ town")?, LogisticRegression::new());
    /// assert_eq!(pipeline.fit_shards(&files, load)?.score_record(&[("town", "Lund")])?.label().to_string(), "yes");
    /// assert_eq!(pipeline.path_shards(&files, load, &Grid::lasso().points(5))?.models().len(), 5);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `fit` and [`LinearClassifier::fit_shards`]; or if the frames differ in their columns, or in how they spell a level.
    pub fn fit_shards<P: Sync>(
        &self,
        parts: &[P],
        load: impl Fn(&P) -> Result<Frame> + Sync,
    ) -> Result<PipelineModel> {
        let own = self.encode_shards(
            self.roles(),
            parts.len(),
            &|index| load(&parts[index]),
            None,
        )?;
        own.learner
            .fit_shards(&own.shards)
            .map(|model| own.model(model))
    }

    /// The same as [`path`](Self::path), on frames as [`fit_shards`](Self::fit_shards) takes them. Its example shows it in use.
    ///
    /// # Errors
    /// As for those two.
    pub fn path_shards<P: Sync>(
        &self,
        parts: &[P],
        load: impl Fn(&P) -> Result<Frame> + Sync,
        grid: &Grid,
    ) -> Result<Path<PipelineModel>> {
        let own = self.encode_shards(
            self.roles_on_path(),
            parts.len(),
            &|index| load(&parts[index]),
            None,
        )?;
        Ok(own
            .learner
            .path_shards(&own.shards, grid)?
            .map(|model| own.model(model)))
    }

    /// The same as [`fit_shards`](Self::fit_shards), where each worker gives its own parts and all get the same model.
    ///
    /// The workers exchange their levels and words with the counts of each, and values of the columns that need quantiles.
    ///
    /// ```
    /// use logitron::io::TableReader;
    /// use logitron::{AllReduce, Formula, Grid, LogisticRegression, Pipeline, Result};
    ///
    /// fn work(own: &[&str], workers: &dyn AllReduce) -> Result<()> {
    ///     let load = |path: &&str| TableReader::new().read_frame(path);
    ///     let pipeline = Pipeline::new(Formula::new("left ~ plan + months")?, LogisticRegression::new().l2(1e-6));
    ///     pipeline.fit_across(own, load, workers)?;
    ///     pipeline.path_across(own, load, &Grid::lasso(), workers)?;
    ///     Ok(())
    /// }
    /// # struct Alone;
    /// # impl AllReduce for Alone {
    /// #     fn worker(&self) -> usize { 0 }
    /// #     fn workers(&self) -> usize { 1 }
    /// #     fn sum(&self, _: &mut [f64]) -> Result<()> { Ok(()) }
    /// # }
    /// # work(&["examples/data/customers.csv"], &Alone).unwrap();
    /// ```
    ///
    /// # Errors
    /// As for `fit_shards` and [`LinearClassifier::fit_across`].
    pub fn fit_across<P: Sync>(
        &self,
        parts: &[P],
        load: impl Fn(&P) -> Result<Frame> + Sync,
        workers: &dyn AllReduce,
    ) -> Result<PipelineModel> {
        let own = self.encode_shards(
            self.roles(),
            parts.len(),
            &|index| load(&parts[index]),
            Some(workers),
        )?;
        own.learner
            .fit_across(&own.shards, workers)
            .map(|model| own.model(model))
    }

    /// The same as [`path`](Self::path), on frames as [`fit_across`](Self::fit_across) takes them. Its example shows it in use.
    ///
    /// # Errors
    /// As for those two.
    pub fn path_across<P: Sync>(
        &self,
        parts: &[P],
        load: impl Fn(&P) -> Result<Frame> + Sync,
        grid: &Grid,
        workers: &dyn AllReduce,
    ) -> Result<Path<PipelineModel>> {
        let own = self.encode_shards(
            self.roles_on_path(),
            parts.len(),
            &|index| load(&parts[index]),
            Some(workers),
        )?;
        Ok(own
            .learner
            .path_across(&own.shards, grid, workers)?
            .map(|model| own.model(model)))
    }

    fn encode_shards(
        &self,
        roles: Roles<'_>,
        count: usize,
        load: &(dyn Fn(usize) -> Result<Frame> + Sync),
        workers: Option<&dyn AllReduce>,
    ) -> Result<Prepared<F>> {
        let workers = workers.map(Workers::new).transpose()?;
        let frames = FrameShards {
            formula: &self.formula,
            roles,
            count,
            load,
            workers: workers.as_ref(),
        };
        let formula = frames.fit()?;
        let learner = self.learner_for(&formula);
        frames.gather(learner.as_ref().map(drop).map_err(Clone::clone))?;
        Ok(Prepared {
            learner: learner?,
            shards: EncodedShards::new(&frames, &formula)?,
            formula,
        })
    }
}

struct Prepared<F> {
    formula: FittedFormula,
    shards: EncodedShards,
    learner: LinearClassifier<F>,
}

impl<F> Prepared<F> {
    fn model(&self, model: Model<Class, Linear<f64, F>>) -> PipelineModel {
        PipelineModel::with_means(self.formula.clone(), model.into(), &self.shards.means)
    }
}
