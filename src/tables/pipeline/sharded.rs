//! A pipeline's calls for frames that do not fit in memory together.

use super::encoded::EncodedShards;
use super::{Pipeline, PipelineModel, Streamable};
use crate::inputs::Class;
use crate::models::Model;
use crate::outcomes::Result;
use crate::scale::stream::{AllReduce, Workers, pose_across, pose_shards};
use crate::tables::formula::{FittedFormula, FrameShards};
use crate::tables::frame::Frame;
use crate::tuning::{Grid, Path};

impl<E: Streamable> Pipeline<E> {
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
    /// As for `fit` and [`LinearClassifier::fit_shards`](crate::LinearClassifier::fit_shards); or if the frames differ in their columns, or in how they spell a level.
    pub fn fit_shards<P: Sync>(
        &self,
        parts: &[P],
        load: impl Fn(&P) -> Result<Frame> + Sync,
    ) -> Result<PipelineModel> {
        let own = self.encode_shards(self.is_penalized(), parts, load, None)?;
        pose_shards(&own.learner, &own.shards)?
            .map(|model| own.model(model))
            .fit()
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
        let own = self.encode_shards(true, parts, load, None)?;
        pose_shards(&own.learner, &own.shards)?
            .map(|model| own.model(model))
            .path(grid)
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
    /// As for `fit_shards` and [`LinearClassifier::fit_across`](crate::LinearClassifier::fit_across).
    pub fn fit_across<P: Sync>(
        &self,
        parts: &[P],
        load: impl Fn(&P) -> Result<Frame> + Sync,
        workers: &dyn AllReduce,
    ) -> Result<PipelineModel> {
        let workers = Workers::new(workers)?;
        let own = self.encode_shards(self.is_penalized(), parts, load, Some(&workers))?;
        pose_across(&own.learner, &own.shards, &(), &workers)?
            .map(|model| own.model(model))
            .fit()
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
        let workers = Workers::new(workers)?;
        let own = self.encode_shards(true, parts, load, Some(&workers))?;
        pose_across(&own.learner, &own.shards, grid, &workers)?
            .map(|model| own.model(model))
            .path(grid)
    }

    fn is_penalized(&self) -> bool {
        self.learner.classifier().settings.is_penalized()
    }

    fn encode_shards<P: Sync>(
        &self,
        is_penalized: bool,
        parts: &[P],
        load: impl Fn(&P) -> Result<Frame> + Sync,
        workers: Option<&Workers<'_>>,
    ) -> Result<Prepared<E>> {
        let load: &(dyn Fn(usize) -> Result<Frame> + Sync) = &|index| load(&parts[index]);
        let frames = FrameShards {
            formula: &self.formula,
            roles: self.roles(is_penalized),
            count: parts.len(),
            load,
            workers,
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

struct Prepared<E> {
    formula: FittedFormula,
    shards: EncodedShards,
    learner: E,
}

impl<E: Streamable> Prepared<E> {
    fn model(&self, model: Model<Class, E::Scorer<f64>>) -> PipelineModel {
        PipelineModel::with_means(self.formula.clone(), E::erased(model), &self.shards.means)
    }
}
