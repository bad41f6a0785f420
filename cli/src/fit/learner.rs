//! From the flags to a learner.

use logitron::{
    CloglogRegression, GradientDescent, Lbfgs, LeastSquares, LinearClassifier, LinearSvm,
    LogisticRegression, Loss, Newton, NewtonCg, OneVsAll, OneVsOne, Order, Perceptron,
    ProbitRegression, Real, Result, Sgd, SoftmaxRegression,
};

use super::family;
use super::request::{Request, Rows, Verb, linear};
use super::trained::Trained;
use crate::advice::refuse_if;
use crate::args::{FitArgs, Kind, Link, Method, Strategy};
use crate::console;
use crate::progress::{self, Bar};

const DEFAULT_RATE: f64 = 0.1;
const SGD_EPOCHS: usize = 10;

/// The one that so many classes need.
pub fn strategy(args: &FitArgs, classes: usize) -> Result<Option<Strategy>> {
    if classes <= 2 && args.strategy.is_some() {
        console::note(
            "--strategy is for three or more classes: two are fitted as one binary problem",
        );
    }
    if classes <= 2 || args.model == Kind::Ordinal || args.strata.is_some() {
        return Ok(None);
    }
    let is_logit = args.model == Kind::Logistic && args.link() == Link::Logit;
    let strategy = args.strategy.unwrap_or(if is_logit {
        Strategy::Softmax
    } else {
        Strategy::Ova
    });
    refuse_if(
        strategy != Strategy::Softmax && (args.firth || args.inference),
        "--firth and --inference need two classes or softmax",
    )?;
    Ok(Some(strategy))
}

pub fn train<T: Real>(request: &Request<'_>, rows: &Rows<'_, T>) -> Result<Trained> {
    let (args, watch) = (request.args, &Watch::new(request));
    match (args.model, args.link()) {
        (Kind::Perceptron | Kind::Pocket, _) => fit_perceptron(request, rows),
        (Kind::LeastSquares, _) => linear(
            request,
            configure(request, LeastSquares::new(), watch),
            rows,
        ),
        (Kind::Svm, _) => linear(request, configure(request, LinearSvm::new(), watch), rows),
        (_, Link::Probit) => family::fit(
            request,
            configure(request, ProbitRegression::new(), watch),
            rows,
        ),
        (_, Link::Cloglog) => family::fit(
            request,
            configure(request, CloglogRegression::new(), watch),
            rows,
        ),
        (_, Link::Logit) if request.strategy == Some(Strategy::Softmax) => {
            let softmax = configure(request, SoftmaxRegression::new(), watch);
            family::fit_softmax(
                request,
                if args.firth { softmax.firth() } else { softmax },
                rows,
            )
        }
        (_, Link::Logit) => {
            let logistic = configure(request, LogisticRegression::new(), watch);
            let logistic = if args.firth {
                logistic.firth()
            } else {
                logistic
            };
            match &args.strata {
                Some(column) => family::fit_conditional(request, logistic, column, rows),
                None => family::fit(request, logistic, rows),
            }
        }
    }
}

/// A bar, and what moves it.
enum Watch {
    Unobserved { _bar: Bar },
    OneFit(Bar),
    ManyFits(Bar),
}

impl Watch {
    fn new(request: &Request<'_>) -> Self {
        /// About the penalties that a search of an automatic grid tries, and those of a whole one.
        const SEARCHED: usize = 10;
        const GRID: usize = 50;
        let args = request.args;
        // An observer would keep a strategy's members from sharing their work.
        let has_members = matches!(request.strategy, Some(Strategy::Ova | Strategy::Ovo));
        let points = |automatic: usize| {
            if args.l1.len() > 1 {
                args.l1.len()
            } else {
                automatic
            }
        };
        match request.verb {
            _ if !request.is_main || !progress::is_shown() => Self::Unobserved {
                _bar: Bar::hidden(),
            },
            _ if has_members || args.is_perceptron() || request.is_search => Self::Unobserved {
                _bar: Bar::of_waiting("fitting"),
            },
            Verb::Tune(_) => Self::ManyFits(Bar::of_fits(
                "tuning",
                points(SEARCHED).saturating_mul(args.cv.unwrap_or(0).saturating_add(1)),
            )),
            Verb::Path(_) => Self::ManyFits(Bar::of_fits("fitting", points(GRID))),
            _ => Self::OneFit(Bar::of_fit()),
        }
    }
}

fn configure<F: Loss>(
    request: &Request<'_>,
    learner: LinearClassifier<F>,
    watch: &Watch,
) -> LinearClassifier<F> {
    let (args, (l1, l2)) = (request.args, request.penalty);
    let mut learner = request
        .by_column
        .applied_to(learner.l1(l1).l2(l2).intercept(request.has_intercept));
    learner = args
        .tolerance
        .into_iter()
        .fold(learner, LinearClassifier::tolerance);
    learner = args
        .max_iterations
        .into_iter()
        .fold(learner, LinearClassifier::max_iterations);
    learner = args
        .memory_limit
        .into_iter()
        .fold(learner, LinearClassifier::memory_limit);
    if args.standardize {
        learner = learner.standardize();
    }
    if args.raw_units {
        learner = learner.raw_units();
    }
    if args.balanced {
        learner = learner.balanced();
    }
    if args.allow_unconverged {
        learner = learner.allow_unconverged();
    }
    learner = with_optimizer(args, learner);
    match watch {
        Watch::Unobserved { .. } => learner,
        Watch::OneFit(bar) => learner.observer(
            bar.fit_observer(
                args.steps,
                args.tolerance
                    .unwrap_or(if args.f32 { 1e-6 } else { 1e-10 }),
            ),
        ),
        Watch::ManyFits(bar) => learner.observer(bar.fits_observer()),
    }
}

fn with_optimizer<F: Loss>(args: &FitArgs, learner: LinearClassifier<F>) -> LinearClassifier<F> {
    let (rate, steps) = (args.rate.unwrap_or(DEFAULT_RATE), args.steps.into_iter());
    match args.optimizer {
        Method::Auto => learner,
        Method::Gd => {
            learner.optimizer(steps.fold(GradientDescent::new(rate), GradientDescent::steps))
        }
        Method::Newton => learner.optimizer(steps.fold(Newton::new(), Newton::steps)),
        Method::NewtonCg => learner.optimizer(steps.fold(NewtonCg::new(), NewtonCg::steps)),
        Method::Lbfgs => learner.optimizer(steps.fold(Lbfgs::new(), Lbfgs::steps)),
        Method::Sgd => {
            let order = if args.cyclic {
                Order::Cyclic
            } else {
                Order::Random
            };
            let sgd = Sgd::new(rate)
                .seed(args.seed.unwrap_or(0))
                .order(order)
                .epochs(SGD_EPOCHS);
            learner.optimizer(steps.fold(sgd, Sgd::steps))
        }
    }
}

fn fit_perceptron<T: Real>(request: &Request<'_>, rows: &Rows<'_, T>) -> Result<Trained> {
    let args = request.args;
    let mut learner = args.steps.into_iter().fold(
        Perceptron::new().intercept(request.has_intercept),
        Perceptron::updates,
    );
    if let Some(seed) = args.seed {
        learner = learner.order(Order::Shuffled).seed(seed);
    }
    if args.model == Kind::Pocket {
        learner = learner.pocket();
    }
    if args.balanced {
        learner = learner.balanced();
    }
    macro_rules! on_rows_in_memory {
        ($learner:expr) => {{
            let learner = $learner;
            match rows {
                Rows::Frame(frame, formula) => {
                    request.on_frame_once(&request.pipeline(formula, learner), frame)
                }
                _ => request.fit(|| learner.fit_with(&rows.dataset()?)),
            }
        }};
    }
    match request.strategy {
        None => on_rows_in_memory!(learner),
        Some(Strategy::Ovo) => on_rows_in_memory!(OneVsOne::new(learner)),
        Some(_) => on_rows_in_memory!(OneVsAll::new(learner)),
    }
}
