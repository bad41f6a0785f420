//! From the flags to a learner, and from the learner to timed fits.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use logitron::io::Class;
use logitron::{
    AnyModel, BinaryClassifier, Dataset, GradientDescent, Grid, Inference, Lbfgs, LeastSquares, Linear,
    LinearClassifier, LinearSvm, LogisticRegression, Loss, Newton, NewtonCg, OneVsAll, OneVsOne, Order, Perceptron,
    Real, Result, Sgd, Shards, SoftmaxRegression,
};

use crate::Outcome;
use crate::options::{Kind, Method, Options, Strategy};

pub enum Rows<'a, T> {
    InMemory(&'a dyn Fn() -> Result<Dataset<'a, T, Class>>),
    Streamed(&'a dyn Shards<Scalar = T, Label = Class>),
}

impl<'a, T: Real> Rows<'a, T> {
    fn dataset(&self) -> Outcome<Dataset<'a, T, Class>> {
        match self {
            Self::InMemory(dataset) => Ok(dataset()?),
            Self::Streamed(_) => Err("one-vs-all and one-vs-one need the rows in memory: leave out --stream".into()),
        }
    }
}

pub struct Trained<'a> {
    /// One for each value of `--l1`.
    pub fits: Vec<AnyModel<Class>>,
    pub seconds: f64,
    pub inference: Option<Inference<'a, Class>>,
}

pub fn train<'a, T: Real>(options: &Options, classes: usize, rows: &Rows<'a, T>) -> Outcome<Trained<'a>> {
    let default = if options.model == Kind::Logistic { Strategy::Softmax } else { Strategy::Ova };
    let strategy = (classes > 2).then(|| options.strategy.unwrap_or(default));
    if strategy.is_some() && (options.firth || options.inference && strategy != Some(Strategy::Softmax)) {
        return Err("--firth needs two classes, and --inference two classes or softmax".into());
    }
    if strategy.is_none() && options.strategy.is_some() {
        eprintln!("--strategy is for three or more classes: two are fitted as one binary problem");
    }
    let bar = ProgressBar::hidden().with_finish(ProgressFinish::AndClear);
    let logistic = configure(
        options,
        if options.firth { LogisticRegression::new().firth() } else { LogisticRegression::new() },
        &bar,
    );
    let softmax = configure(options, SoftmaxRegression::new(), &bar);
    let (mut fits, mut seconds) = (Vec::new(), f64::INFINITY);
    for _ in 0..options.repeat.get() {
        fits.clear();
        let clock = Instant::now();
        let result = match options.model {
            Kind::Logistic if strategy == Some(Strategy::Softmax) => linear(options, &softmax, None, rows),
            Kind::Logistic => linear(options, &logistic, strategy, rows),
            Kind::LeastSquares => linear(options, &configure(options, LeastSquares::new(), &bar), strategy, rows),
            Kind::Svm => linear(options, &configure(options, LinearSvm::new(), &bar), strategy, rows),
            Kind::Perceptron | Kind::Pocket => binary(perceptron(options), strategy, rows).map(|fit| vec![fit]),
        };
        seconds = seconds.min(clock.elapsed().as_secs_f64());
        fits = result?;
    }
    bar.finish_and_clear();
    let (logistic, softmax) = (logistic.l1(options.l1[0]), softmax.l1(options.l1[0]));
    let inference = match (rows, strategy) {
        _ if !options.inference => None,
        (Rows::Streamed(spool), None) => Some(logistic.infer_shards(*spool)?),
        (Rows::Streamed(spool), Some(_)) => Some(softmax.infer_shards(*spool)?),
        (_, None) => Some(logistic.infer(&rows.dataset()?)?),
        (_, Some(_)) => Some(softmax.infer(&rows.dataset()?)?),
    };
    Ok(Trained { fits, seconds, inference })
}

fn linear<T: Real, F: Loss + Clone>(
    options: &Options,
    learner: &LinearClassifier<F>,
    strategy: Option<Strategy>,
    rows: &Rows<'_, T>,
) -> Outcome<Vec<AnyModel<Class>>> {
    let at = |l1: f64| learner.clone().l1(l1);
    match (rows, strategy, &options.l1[..]) {
        (Rows::Streamed(spool), None, &[l1]) => Ok(vec![at(l1).fit_shards(*spool)?.into()]),
        (_, None, &[l1]) => Ok(vec![at(l1).fit_with(&rows.dataset()?)?.into()]),
        (_, None, path) => {
            Ok(learner.path(&rows.dataset()?, &Grid::l1(path))?.into_models().into_iter().map(Into::into).collect())
        }
        (_, Some(_), path) => path.iter().map(|&l1| binary(at(l1), strategy, rows)).collect(),
    }
}

fn binary<T: Real, F>(
    learner: impl BinaryClassifier<T, Scorer = Linear<T, F>>,
    strategy: Option<Strategy>,
    rows: &Rows<'_, T>,
) -> Outcome<AnyModel<Class>> {
    let data = rows.dataset()?;
    Ok(match strategy {
        None => learner.fit_with(&data)?.into(),
        Some(Strategy::Ovo) => OneVsOne::new(learner).fit_with(&data)?.into(),
        Some(_) => OneVsAll::new(learner).fit_with(&data)?.into(),
    })
}

fn perceptron(options: &Options) -> Perceptron {
    let perceptron = options.steps.into_iter().fold(Perceptron::new(), Perceptron::updates);
    let perceptron =
        options.seed.into_iter().fold(perceptron, |perceptron, seed| perceptron.order(Order::Shuffled).seed(seed));
    if options.model == Kind::Pocket { perceptron.pocket() } else { perceptron }
}

fn configure<F: Loss>(options: &Options, learner: LinearClassifier<F>, bar: &ProgressBar) -> LinearClassifier<F> {
    let (rate, steps) = (options.rate.unwrap_or(0.1), options.steps.into_iter());
    let learner = options.tolerance.into_iter().fold(learner.l2(options.l2()), LinearClassifier::tolerance);
    let run = |end: &mut usize, size: &usize| Some(std::mem::replace(end, *end + size)..*end);
    let learner = if options.groups.is_empty() { learner } else { learner.groups(options.groups.iter().scan(0, run)) };
    let learner = match options.optimizer {
        Method::Auto => learner,
        Method::Gd => learner.optimizer(steps.fold(GradientDescent::new(rate), GradientDescent::steps)),
        Method::Newton => learner.optimizer(steps.fold(Newton::new(), Newton::steps)),
        Method::NewtonCg => learner.optimizer(steps.fold(NewtonCg::new(), NewtonCg::steps)),
        Method::Lbfgs => learner.optimizer(steps.fold(Lbfgs::new(), Lbfgs::steps)),
        Method::Sgd => {
            let sgd = Sgd::new(rate).seed(options.seed.unwrap_or(0)).order(if options.cyclic {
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
    bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()));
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
