//! What the flags ask of a learner that has a penalty: one fit, a path, or tuning.

use logitron::io::Class;
use logitron::{
    AnyModel, Criterion, Folds, Frame, Grid, Learner, LinearClassifier, Loss, OneVsAll, OneVsOne,
    Pipeline, PipelineModel, Real, Tunable, Tuned,
};

use crate::Outcome;
use crate::frames::pipeline;
use crate::learner::{Rows, Trained};
use crate::options::{Options, Strategy};

pub enum Request {
    Fit,
    Path(Grid),
    Tune(Grid, Folds),
}

impl Request {
    /// Also returns the learner, with `--l1` if that is one value and so no grid.
    pub fn of<F: Loss + Clone>(
        options: &Options,
        learner: &LinearClassifier<F>,
    ) -> (Self, LinearClassifier<F>) {
        let folds = options.cv.map(|k| match &options.cluster {
            Some(column) => Folds::grouped_by(k, column),
            None => Folds::stratified(k),
        });
        let learner = learner.clone();
        match (&options.l1[..], folds) {
            (&[l1], None) => (Self::Fit, learner.l1(l1)),
            (&[l1], Some(folds)) => (Self::Tune(Grid::ridge(), folds), learner.l1(l1)),
            (values, None) => (Self::Path(Grid::l1(values)), learner),
            (values, Some(folds)) => (Self::Tune(Grid::l1(values), folds), learner),
        }
    }

    pub fn on_frame<E: Learner + Tunable<Model = PipelineModel>>(
        &self,
        options: &Options,
        mut pipeline: Pipeline<E>,
        frame: &Frame,
    ) -> Outcome<Trained> {
        if options.group_terms {
            pipeline = pipeline.group_terms();
        }
        Ok(match self {
            Self::Fit => Trained::of_pipelines(vec![pipeline.fit(frame)?]),
            Self::Path(grid) => Trained::of_pipelines(pipeline.path(frame, grid)?.into_models()),
            Self::Tune(grid, folds) => {
                let tuned = pipeline.tune(frame, grid, folds)?;
                Trained::of_pipelines(vec![tuned.best().clone()]).chosen_by(&tuned)
            }
        })
    }
}

pub fn best<M: Clone + Into<AnyModel<Class>>>(tuned: &Tuned<M>) -> Trained
where
    Tuned<M>: ToString,
{
    Trained::of([tuned.best().clone()]).chosen_by(tuned)
}

/// Each learner has these calls as its own, and no trait joins them.
macro_rules! on_dataset {
    ($request:expr, $learner:expr, $data:expr) => {
        match $request {
            Request::Fit => Trained::of([$learner.fit_with($data)?]),
            Request::Path(grid) => Trained::of($learner.path($data, grid)?.into_models()),
            Request::Tune(grid, folds) => {
                $crate::request::best(&$learner.tune($data, grid, folds)?)
            }
        }
    };
}
pub(crate) use on_dataset;

pub fn linear<T: Real, F: Loss + Clone>(
    options: &Options,
    learner: &LinearClassifier<F>,
    strategy: Option<Strategy>,
    rows: &Rows<'_, T>,
) -> Outcome<Trained> {
    let (request, learner) = Request::of(options, learner);
    macro_rules! on_any_rows {
        ($learner:expr) => {
            match (rows, &request) {
                (Rows::Frame(frame, formula), _) => {
                    request.on_frame(options, pipeline(options, formula, $learner), frame)?
                }
                (Rows::InMemory(dataset), _) => on_dataset!(&request, $learner, &dataset()?),
                (Rows::Streamed(spool), Request::Fit) => {
                    Trained::of([$learner.fit_shards(*spool)?])
                }
                (Rows::Streamed(spool), Request::Path(grid)) => {
                    Trained::of($learner.path_shards(*spool, grid)?.into_models())
                }
                (Rows::Streamed(spool), Request::Tune(grid, folds)) => {
                    best(&$learner.tune_shards(*spool, grid, folds, Criterion::Loss)?)
                }
            }
        };
    }
    Ok(match strategy {
        None => on_any_rows!(learner),
        Some(Strategy::Ovo) => on_any_rows!(OneVsOne::new(learner)),
        Some(_) => on_any_rows!(OneVsAll::new(learner)),
    })
}
