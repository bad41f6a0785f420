//! From the flags to a learner, and from the learner to timed fits.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use logitron::io::Class;
use logitron::{
    AnyModel, CloglogRegression, Dataset, Formula, Frame, GradientDescent, Lbfgs, LeastSquares,
    LinearClassifier, LinearSvm, LogisticRegression, Loss, Newton, NewtonCg, OneVsAll, OneVsOne,
    Order, Perceptron, PipelineModel, ProbitRegression, Real, Result, Sgd, Shards,
    SoftmaxRegression, Tuned, Validation,
};

use crate::frames::pipeline;
use crate::options::{Kind, Link, Method, Options, Strategy};
use crate::request::linear;
use crate::tables::Tables;
use crate::{Outcome, family};

pub enum Rows<'a, T> {
    InMemory(&'a dyn Fn() -> Result<Dataset<'a, T, Class>>),
    Streamed(&'a dyn Shards<Scalar = T, Label = Class>),
    Frame(&'a Frame, &'a Formula),
}

impl<'a, T: Real> Rows<'a, T> {
    pub fn dataset(&self) -> Outcome<Dataset<'a, T, Class>> {
        match self {
            Self::InMemory(dataset) => Ok(dataset()?),
            _ => Err("ordinal models need the rows in memory: leave out --stream".into()),
        }
    }
}

#[derive(Default)]
pub struct Trained {
    /// One for each value of `--l1`, or the one that `--cv` chose; and each one's `(l1, l2)`.
    pub fits: Vec<AnyModel<Class>>,
    pub penalties: Vec<(f64, f64)>,
    /// The last of them with its formula, if there is one.
    pub pipeline: Option<PipelineModel>,
    pub tuning: Option<Tuning>,
    pub seconds: f64,
    pub inference: Option<Tables>,
}

pub struct Tuning {
    pub curve: Vec<((f64, f64), Validation)>,
    pub table: String,
}

impl Trained {
    pub fn of<M: Into<AnyModel<Class>>>(models: impl IntoIterator<Item = M>) -> Self {
        Self {
            fits: models.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    pub fn of_pipelines(mut models: Vec<PipelineModel>) -> Self {
        Self {
            fits: models.iter().map(|model| model.model().clone()).collect(),
            pipeline: models.pop(),
            ..Self::default()
        }
    }

    pub fn chosen_by<M>(self, tuned: &Tuned<M>) -> Self
    where
        Tuned<M>: ToString,
    {
        let curve = tuned
            .path()
            .penalties()
            .iter()
            .copied()
            .zip(tuned.curve().iter().cloned())
            .collect();
        Self {
            penalties: vec![tuned.best_penalty()],
            tuning: Some(Tuning {
                curve,
                table: tuned.to_string(),
            }),
            ..self
        }
    }
}

pub fn train<T: Real>(options: &Options, classes: usize, rows: &Rows<'_, T>) -> Outcome<Trained> {
    let default = if options.model == Kind::Logistic && options.link() == Link::Logit {
        Strategy::Softmax
    } else {
        Strategy::Ova
    };
    let is_joint = options.model == Kind::Ordinal || options.strata.is_some();
    let strategy = (classes > 2 && !is_joint).then(|| options.strategy.unwrap_or(default));
    let is_softmax = strategy == Some(Strategy::Softmax);
    if strategy.is_some() && !is_softmax && (options.firth || options.inference) {
        return Err("--firth and --inference need two classes or softmax".into());
    }
    if strategy.is_none() && options.strategy.is_some() {
        eprintln!("--strategy is for three or more classes: two are fitted as one binary problem");
    }
    let bar = ProgressBar::hidden().with_finish(ProgressFinish::AndClear);
    let logistic = configure(
        options,
        if options.firth {
            LogisticRegression::new().firth()
        } else {
            LogisticRegression::new()
        },
        &bar,
    );
    let softmax = configure(
        options,
        if options.firth {
            SoftmaxRegression::new().firth()
        } else {
            SoftmaxRegression::new()
        },
        &bar,
    );
    let (probit, cloglog) = (
        configure(options, ProbitRegression::new(), &bar),
        configure(options, CloglogRegression::new(), &bar),
    );
    let (mut trained, mut seconds) = (Trained::default(), f64::INFINITY);
    for _ in 0..options.repeat.get() {
        trained.fits.clear();
        let clock = Instant::now();
        let result = match options.model {
            Kind::Logistic | Kind::Ordinal => match options.link() {
                Link::Logit if is_softmax => linear(options, &softmax, None, rows),
                Link::Logit if options.strata.is_some() => {
                    family::fit_conditional(options, &logistic, rows)
                }
                Link::Logit => family::fit(options, &logistic, strategy, rows),
                Link::Probit => family::fit(options, &probit, strategy, rows),
                Link::Cloglog => family::fit(options, &cloglog, strategy, rows),
            },
            Kind::LeastSquares => linear(
                options,
                &configure(options, LeastSquares::new(), &bar),
                strategy,
                rows,
            ),
            Kind::Svm => linear(
                options,
                &configure(options, LinearSvm::new(), &bar),
                strategy,
                rows,
            ),
            Kind::Perceptron | Kind::Pocket => fit_perceptron(options, strategy, rows),
        };
        seconds = seconds.min(clock.elapsed().as_secs_f64());
        trained = result?;
    }
    bar.finish_and_clear();
    let l1 = options.l1[0];
    let mut inference = match options.link() {
        _ if !options.inference => None,
        Link::Logit if is_softmax => Some(family::infer_softmax(options, softmax.l1(l1), rows)?),
        Link::Logit if options.strata.is_some() => {
            Some(family::infer_conditional(options, logistic.l1(l1), rows)?)
        }
        Link::Logit => Some(family::infer(options, logistic.l1(l1), rows)?),
        Link::Probit => Some(family::infer(options, probit.l1(l1), rows)?),
        Link::Cloglog => Some(family::infer(options, cloglog.l1(l1), rows)?),
    };
    trained.pipeline = inference
        .as_mut()
        .and_then(|tables| tables.model.take())
        .or(trained.pipeline);
    if trained.tuning.is_none() {
        trained.penalties = options.l1.iter().map(|&l1| (l1, options.l2())).collect();
    }
    Ok(Trained {
        seconds,
        inference,
        ..trained
    })
}

fn fit_perceptron<T: Real>(
    options: &Options,
    strategy: Option<Strategy>,
    rows: &Rows<'_, T>,
) -> Outcome<Trained> {
    let learner = perceptron(options);
    Ok(match (rows, strategy) {
        (Rows::Frame(frame, formula), _) => Trained::of_pipelines(vec![match strategy {
            None => pipeline(options, formula, learner).fit(frame)?,
            Some(Strategy::Ovo) => pipeline(options, formula, OneVsOne::new(learner)).fit(frame)?,
            Some(_) => pipeline(options, formula, OneVsAll::new(learner)).fit(frame)?,
        }]),
        (_, None) => Trained::of([learner.fit_with(&rows.dataset()?)?]),
        (_, Some(Strategy::Ovo)) => {
            Trained::of([OneVsOne::new(learner).fit_with(&rows.dataset()?)?])
        }
        (_, Some(_)) => Trained::of([OneVsAll::new(learner).fit_with(&rows.dataset()?)?]),
    })
}

fn perceptron(options: &Options) -> Perceptron {
    let perceptron = options
        .steps
        .into_iter()
        .fold(Perceptron::new(), Perceptron::updates);
    let perceptron = options
        .seed
        .into_iter()
        .fold(perceptron, |perceptron, seed| {
            perceptron.order(Order::Shuffled).seed(seed)
        });
    if options.model == Kind::Pocket {
        perceptron.pocket()
    } else {
        perceptron
    }
}

fn configure<F: Loss>(
    options: &Options,
    learner: LinearClassifier<F>,
    bar: &ProgressBar,
) -> LinearClassifier<F> {
    let (rate, steps) = (options.rate.unwrap_or(0.1), options.steps.into_iter());
    let learner = options
        .tolerance
        .into_iter()
        .fold(learner.l2(options.l2()), LinearClassifier::tolerance);
    let learner = if options.standardize {
        learner.standardize()
    } else {
        learner
    };
    let learner = if options.raw_units {
        learner.raw_units()
    } else {
        learner
    };
    let run = |end: &mut usize, size: &usize| Some(std::mem::replace(end, *end + size)..*end);
    let learner = if options.groups.is_empty() {
        learner
    } else {
        learner.groups(options.groups.iter().scan(0, run))
    };
    let learner = match options.optimizer {
        Method::Auto => learner,
        Method::Gd => {
            learner.optimizer(steps.fold(GradientDescent::new(rate), GradientDescent::steps))
        }
        Method::Newton => learner.optimizer(steps.fold(Newton::new(), Newton::steps)),
        Method::NewtonCg => learner.optimizer(steps.fold(NewtonCg::new(), NewtonCg::steps)),
        Method::Lbfgs => learner.optimizer(steps.fold(Lbfgs::new(), Lbfgs::steps)),
        Method::Sgd => {
            let sgd = Sgd::new(rate)
                .seed(options.seed.unwrap_or(0))
                .order(if options.cyclic {
                    Order::Cyclic
                } else {
                    Order::Random
                });
            learner.optimizer(steps.fold(sgd.epochs(10), Sgd::steps))
        }
    };
    if options.json || !std::io::stderr().is_terminal() {
        return learner;
    }
    // The bar stays hidden unless the fit is long.
    let (bar, total) = (bar.clone(), options.steps);
    let template = if total.is_some() {
        "{bar:30} {pos}/{len} {msg} [{elapsed}]"
    } else {
        "{spinner} iteration {pos}, {msg} [{elapsed}]"
    };
    bar.set_style(
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()),
    );
    bar.set_length(total.unwrap_or(0) as u64);
    learner.observer(move |progress| {
        if bar.is_hidden() && bar.elapsed() > Duration::from_millis(500) {
            bar.set_draw_target(indicatif::ProgressDrawTarget::stderr());
        }
        bar.set_position(progress.iterations() as u64);
        bar.set_message(format!("objective {:.8}", progress.objective()));
        ControlFlow::Continue(())
    })
}
