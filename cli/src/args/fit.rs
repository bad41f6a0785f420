//! The flags of `fit`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use logitron::{Aim, Formula, Weights};

use super::reading::{Reading, first_given};

const COLUMNS: &str = "Columns";
const FORMULA: &str = "Formula (without one, these flags imply \"LABEL ~ .\")";
const MODEL: &str = "Model";
const PENALTY: &str = "Penalty";
const TUNING: &str = "Tuning";
const DECISION: &str = "Threshold";
const INFERENCE: &str = "Inference";
const OUTPUT: &str = "Output";
const OPTIMIZER: &str = "Optimizer";
const RUNNING: &str = "Running";

/// The built-in classes can be separated, and so have no fit without a penalty.
const BUILT_IN_RIDGE: f64 = 1e-3;

#[derive(Args)]
pub struct FitArgs {
    /// A delimited table, LIBSVM text or Parquet, or - for standard input
    pub file: Option<PathBuf>,

    /// The column of labels [default: `label`, else the last]
    #[arg(long, value_name = "COLUMN", conflicts_with = "formula", help_heading = COLUMNS)]
    pub label: Option<String>,
    /// The class that coefficients, odds ratios and thresholds speak of [default: the greater number; yes, true, positive or case]
    #[arg(long, value_name = "CLASS", allow_hyphen_values = true, help_heading = COLUMNS)]
    pub event: Option<String>,
    /// The columns of features [default: all others]
    #[arg(long, value_delimiter = ',', help_heading = COLUMNS)]
    pub columns: Vec<String>,
    /// Columns to leave out
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = COLUMNS)]
    pub exclude: Vec<String>,
    /// Columns of numbers to turn into indicators
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = COLUMNS)]
    pub categorical: Vec<String>,
    /// The column of weights
    #[arg(long, value_name = "COLUMN", help_heading = COLUMNS)]
    pub weight: Option<String>,
    /// What the weights or the trials stand for [default: whole numbers are counts, and fractions sampling weights]
    #[arg(long, value_name = "KIND", help_heading = COLUMNS)]
    pub weights_are: Option<WeightKind>,

    /// Writes the formula from the table, with curves for numbers and a penalty chosen for each term, and prints it
    #[arg(long, conflicts_with_all = ["formula", "cv", "l1", "l2", "lasso", "firth", "strata"], help_heading = FORMULA)]
    pub auto: bool,
    /// The response and the terms, as in "y ~ a * b + s(age) + (1 | clinic)". Other columns are not checked
    #[arg(long, help_heading = FORMULA)]
    pub formula: Option<String>,
    /// Fills missing values in: with the median and a flag, or a level of their own
    #[arg(long, help_heading = FORMULA)]
    pub impute: bool,
    /// Joins the levels of fewer cases than this, and unseen ones, into one
    #[arg(long, value_name = "N", help_heading = FORMULA)]
    pub pool_rare: Option<usize>,
    /// Scores an unseen level as the average
    #[arg(long, help_heading = FORMULA)]
    pub average_unseen: bool,
    /// Makes the lasso keep or drop each term as a whole
    #[arg(long, help_heading = FORMULA)]
    pub group_terms: bool,
    /// The label counts the successes out of this column's trials
    #[arg(long, value_name = "COLUMN", conflicts_with = "test", help_heading = FORMULA)]
    pub trials: Option<String>,
    /// The column of matched sets, for conditional logistic regression
    #[arg(long, value_name = "COLUMN", conflicts_with_all = ["test", "firth", "calibrate"], help_heading = FORMULA)]
    pub strata: Option<String>,
    /// The column of groups whose rows are correlated: folds keep them whole, and --inference gives sandwich errors
    #[arg(long, value_name = "COLUMN", conflicts_with = "robust", help_heading = FORMULA)]
    pub cluster: Option<String>,
    /// The column of times or dates: folds train on the past, and test on what follows
    #[arg(long, value_name = "COLUMN", conflicts_with = "cluster", help_heading = FORMULA)]
    pub time: Option<String>,
    /// Turns the scores into probabilities by Platt scaling on held-out folds, as an SVM needs
    #[arg(long, conflicts_with_all = ["inference", "recall", "precision", "costs"], help_heading = FORMULA)]
    pub calibrate: bool,

    /// The kind of classifier
    #[arg(long, value_name = "KIND", default_value = "logistic", help_heading = MODEL)]
    pub model: Kind,
    /// For logistic and ordinal models, what turns a score into a probability [default: logit]
    #[arg(long, help_heading = MODEL)]
    pub link: Option<Link>,
    /// For three or more classes [default: softmax for logistic, else ova]
    #[arg(long, help_heading = MODEL)]
    pub strategy: Option<Strategy>,
    /// An ordinal model's classes, from low to high. Numbers need none
    #[arg(long, value_name = "CLASSES", value_delimiter = ',', allow_hyphen_values = true, help_heading = MODEL)]
    pub order: Vec<String>,
    /// Gives every class the same total weight
    #[arg(long, help_heading = MODEL)]
    pub balanced: bool,
    /// Keeps a term's or a column's coefficients within a range, as in age=0.. or dose=-1..1. It may be repeated
    #[arg(long, value_name = "TERM=LOW..HIGH", value_parser = bounds, help_heading = MODEL)]
    pub bounds: Vec<Bounds>,
    /// Fits no intercept
    #[arg(long, conflicts_with = "strata", help_heading = MODEL)]
    pub no_intercept: bool,
    /// Uses Firth's bias-reduced fit
    #[arg(long, help_heading = MODEL)]
    pub firth: bool,
    /// With --strata, the weights count whole strata, as in a table of matched pairs
    #[arg(long, conflicts_with = "row_counts", help_heading = MODEL)]
    pub stratum_weights: bool,
    /// With --strata, the weights count copies of each row within its stratum
    #[arg(long, help_heading = MODEL)]
    pub row_counts: bool,

    /// The ridge penalty [default: 0, or 1e-3 for the built-in data]
    #[arg(long, help_heading = PENALTY)]
    pub l2: Option<f64>,
    /// The lasso penalty; several falling values make a path
    #[arg(long, value_delimiter = ',', default_value = "0", help_heading = PENALTY)]
    pub l1: Vec<f64>,
    /// Fits a path of lasso penalties, down from the one that leaves no coefficient
    #[arg(long, conflicts_with = "l1", help_heading = PENALTY)]
    pub lasso: bool,
    /// Makes --lasso an elastic net, in which the lasso has this share
    #[arg(long, value_name = "SHARE", conflicts_with = "l2", help_heading = PENALTY)]
    pub alpha: Option<f64>,
    /// Ends a path before it has more coefficients than this
    #[arg(long, value_name = "N", help_heading = PENALTY)]
    pub max_non_zero: Option<usize>,
    /// The sizes of runs of columns, which the lasso then keeps or drops as wholes
    #[arg(long, value_name = "SIZES", value_delimiter = ',', help_heading = PENALTY)]
    pub groups: Vec<usize>,
    /// Multiplies the penalty on a term or a column. At 0 it is free. It may be repeated
    #[arg(long, value_name = "TERM=FACTOR", value_parser = factor, help_heading = PENALTY)]
    pub penalty_factor: Vec<(String, f64)>,
    /// Penalises each number's coefficient in its standard deviations [default: only with a formula]
    #[arg(long, help_heading = PENALTY)]
    pub standardize: bool,
    /// Penalises each coefficient in its column's own unit, also with a formula
    #[arg(long, conflicts_with = "standardize", help_heading = PENALTY)]
    pub raw_units: bool,

    /// Chooses the penalty by K folds: that of a lasso's path, or without one the ridge
    #[arg(long, value_name = "K", conflicts_with_all = ["inference", "firth"], help_heading = TUNING)]
    pub cv: Option<usize>,
    /// What --cv goes by [default: loss]
    #[arg(long, value_name = "MEASURE", help_heading = TUNING)]
    pub criterion: Option<Measure>,
    /// Takes the strongest penalty that is within one standard error of the best
    #[arg(long, help_heading = TUNING)]
    pub one_standard_error: bool,
    /// Seeds the folds and sgd's draws, or shuffles a perceptron's rows
    #[arg(long, help_heading = TUNING)]
    pub seed: Option<u64>,

    /// Predicts the event above this probability
    #[arg(long, value_name = "P", group = "decision", help_heading = DECISION)]
    pub threshold: Option<f64>,
    /// Chooses the threshold that finds this share of the events, on held-out folds
    #[arg(long, value_name = "SHARE", group = "decision", help_heading = DECISION)]
    pub recall: Option<f64>,
    /// Chooses the one at which this share of the alarms is right
    #[arg(long, value_name = "SHARE", group = "decision", help_heading = DECISION)]
    pub precision: Option<f64>,
    /// Chooses the one of least cost, from those of a false alarm and of a missed event
    #[arg(long, value_name = "ALARM,MISS", value_parser = costs, group = "decision", help_heading = DECISION)]
    pub costs: Option<Aim>,

    /// Adds the table of coefficients, with their standard errors and tests
    #[arg(long, help_heading = INFERENCE)]
    pub inference: bool,
    /// Sandwich errors with each row as a unit, or each case of --weights-are counts; or for --trials quasi-binomial ones
    #[arg(long, value_name = "KIND", help_heading = INFERENCE)]
    pub robust: Option<Sandwich>,
    /// Goes on where --impute has filled values in, which can bias the table
    #[arg(long, help_heading = INFERENCE)]
    pub allow_imputed: bool,

    /// Saves the model, or a path's last, with all that scoring a file needs
    #[arg(long, value_name = "MODEL", help_heading = OUTPUT)]
    pub save: Option<PathBuf>,
    /// Also reports how well the model predicts this file
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub test: Option<PathBuf>,
    /// Draws the tuning, the inference, the ROC curve and the calibration into this folder, as SVG
    #[arg(long, value_name = "FOLDER", help_heading = OUTPUT)]
    pub plot: Option<PathBuf>,
    /// Prints one JSON object with every coefficient, in place of the summary
    #[arg(long, help_heading = OUTPUT)]
    pub json: bool,
    /// Prints a saved model's label for each row, in place of fitting. `logitron predict` gives more
    #[arg(long, value_name = "MODEL", requires = "file", help_heading = OUTPUT, conflicts_with_all = [
        "event", "columns", "exclude", "categorical", "weights_are", "formula", "auto", "impute", "pool_rare", "average_unseen",
        "group_terms", "trials", "strata", "cluster", "time", "calibrate", "model", "link", "strategy", "order", "balanced",
        "bounds", "no_intercept", "firth", "stratum_weights", "row_counts", "l2", "l1", "lasso", "alpha", "max_non_zero",
        "groups", "penalty_factor", "standardize", "raw_units", "cv", "criterion", "one_standard_error", "seed", "decision",
        "inference", "robust", "allow_imputed", "save", "test", "plot", "optimizer", "rate", "steps", "cyclic", "tolerance",
        "max_iterations", "allow_unconverged", "f32", "layout", "stream", "memory_limit", "repeat",
    ])]
    pub load: Option<PathBuf>,

    #[command(flatten)]
    pub reading: Reading,

    /// The method that minimises the objective
    #[arg(long, value_name = "METHOD", default_value = "auto", help_heading = OPTIMIZER)]
    pub optimizer: Method,
    /// The learning rate of gd and sgd [default: 0.1]
    #[arg(long, help_heading = OPTIMIZER)]
    pub rate: Option<f64>,
    /// The most steps, or a perceptron's updates [default for sgd: 10 epochs]
    #[arg(long, value_name = "N", help_heading = OPTIMIZER)]
    pub steps: Option<usize>,
    /// Visits the rows in the file's order
    #[arg(long, conflicts_with = "seed", help_heading = OPTIMIZER)]
    pub cyclic: bool,
    /// The relative objective gap [default: 1e-10, or 1e-6 with --f32]
    #[arg(long, value_name = "GAP", help_heading = OPTIMIZER)]
    pub tolerance: Option<f64>,
    /// The iterations after which to give up with an error [default: 10000]
    #[arg(long, value_name = "N", help_heading = OPTIMIZER)]
    pub max_iterations: Option<usize>,
    /// Takes the last model in place of an error, if the tolerance is not met
    #[arg(long, help_heading = OPTIMIZER)]
    pub allow_unconverged: bool,

    /// Stores the features in single precision
    #[arg(long, help_heading = RUNNING)]
    pub f32: bool,
    /// How to store the features [default: as read]
    #[arg(long, help_heading = RUNNING)]
    pub layout: Option<Layout>,
    /// Fits without holding the file in memory
    #[arg(long, conflicts_with_all = ["f32", "layout"], help_heading = RUNNING)]
    pub stream: bool,
    /// The bytes that a fit may take beyond its data
    #[arg(long, value_name = "BYTES", help_heading = RUNNING)]
    pub memory_limit: Option<usize>,
    /// Fits this many times, and reports the shortest time
    #[arg(long, value_name = "N", default_value = "1", help_heading = RUNNING)]
    pub repeat: NonZeroUsize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Kind {
    Logistic,
    Perceptron,
    Pocket,
    LeastSquares,
    Svm,
    Ordinal,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Link {
    Logit,
    Probit,
    Cloglog,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Sandwich {
    Hc0,
    Hc1,
    Hc2,
    Hc3,
    Quasi,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum WeightKind {
    Counts,
    Sampling,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Strategy {
    Softmax,
    Ova,
    Ovo,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Method {
    Auto,
    Gd,
    Sgd,
    Newton,
    NewtonCg,
    Lbfgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Layout {
    Rows,
    Columns,
    Csr,
    Csc,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Measure {
    Loss,
    Error,
    Auc,
}

#[derive(Clone)]
pub struct Bounds {
    pub term: String,
    pub low: f64,
    pub high: f64,
}

fn bounds(text: &str) -> Result<Bounds, &'static str> {
    let end = |text: &str, open: f64| {
        if text.trim().is_empty() {
            Some(open)
        } else {
            text.trim().parse().ok()
        }
    };
    let parse = || {
        let (term, range) = text.rsplit_once('=')?;
        let (low, high) = range.split_once("..").filter(|_| !range.contains("..."))?;
        Some(Bounds {
            term: term.trim().to_owned(),
            low: end(low, f64::NEG_INFINITY)?,
            high: end(high, f64::INFINITY)?,
        })
    };
    parse()
        .filter(|bounds| bounds.low <= bounds.high)
        .ok_or("write it as age=0.., dose=..1 or dose=-1..1")
}

fn factor(text: &str) -> Result<(String, f64), &'static str> {
    let parse =
        |(term, factor): (&str, &str)| Some((term.trim().to_owned(), factor.trim().parse().ok()?));
    text.rsplit_once('=')
        .and_then(parse)
        .ok_or("write it as age=0 or dose=2.5")
}

fn costs(text: &str) -> Result<Aim, &'static str> {
    let parse = |(alarm, miss): (&str, &str)| {
        Some(Aim::Costs {
            false_positive: alarm.trim().parse().ok()?,
            false_negative: miss.trim().parse().ok()?,
        })
    };
    text.split_once(',')
        .and_then(parse)
        .ok_or("give two numbers, as in 1,5")
}

impl FitArgs {
    /// The first flag that needs a formula, or else implies one.
    pub fn formula_flag(&self) -> Option<&str> {
        first_given([
            ("--formula", self.formula.is_some()),
            ("--auto", self.auto),
            ("--impute", self.impute),
            ("--pool-rare", self.pool_rare.is_some()),
            ("--average-unseen", self.average_unseen),
            ("--group-terms", self.group_terms),
            ("--trials", self.trials.is_some()),
            ("--strata", self.strata.is_some()),
            ("--cluster", self.cluster.is_some()),
            ("--time", self.time.is_some()),
            ("--calibrate", self.calibrate),
        ])
    }

    /// The first flag that chooses the features' columns or their types.
    pub fn feature_flag(&self) -> Option<&str> {
        first_given([
            ("--columns", !self.columns.is_empty()),
            ("--exclude", !self.exclude.is_empty()),
            ("--categorical", !self.categorical.is_empty()),
        ])
    }

    /// The first flag that only a file with named columns can honour.
    pub fn column_flag(&self) -> Option<&str> {
        first_given([
            ("--label", self.label.is_some()),
            ("--weight", self.weight.is_some()),
        ])
        .or(self.feature_flag())
        .or(self.formula_flag())
    }

    /// The columns that a flag gives a part other than the label's or a predictor's.
    pub fn roles(&self) -> impl Iterator<Item = &String> {
        [
            &self.weight,
            &self.trials,
            &self.strata,
            &self.cluster,
            &self.time,
        ]
        .into_iter()
        .flatten()
    }

    pub fn weights_are(&self) -> Option<Weights> {
        self.weights_are.map(|kind| match kind {
            WeightKind::Counts => Weights::Counts,
            WeightKind::Sampling => Weights::Sampling,
        })
    }

    pub fn link(&self) -> Link {
        self.link.unwrap_or(Link::Logit)
    }

    pub fn l2(&self) -> f64 {
        let has_own =
            |text: &String| Formula::new(text).is_ok_and(|formula| formula.has_own_penalties());
        let needs_none = self.auto
            || self.formula.as_ref().is_some_and(has_own)
            || self.firth
            || self.inference
            || self.is_perceptron()
            || self.tunes_ridge()
            || self.lasso;
        self.l2.unwrap_or(if self.file.is_some() || needs_none {
            0.0
        } else {
            BUILT_IN_RIDGE
        })
    }

    pub fn is_penalized(&self) -> bool {
        self.has_lasso() || self.l2() != 0.0 || self.cv.is_some()
    }

    pub fn has_lasso(&self) -> bool {
        self.lasso || self.l1 != [0.0]
    }

    pub fn has_lasso_path(&self) -> bool {
        self.lasso || self.l1.len() > 1
    }

    pub fn tunes_ridge(&self) -> bool {
        self.cv.is_some() && !self.has_lasso_path()
    }

    pub fn is_perceptron(&self) -> bool {
        matches!(self.model, Kind::Perceptron | Kind::Pocket)
    }

    /// What the threshold is to be chosen for.
    pub fn aim(&self) -> Option<Aim> {
        self.recall
            .map(Aim::Recall)
            .or(self.precision.map(Aim::Precision))
            .or(self.costs)
    }

    pub fn has_folds(&self) -> bool {
        self.cv.is_some() || self.calibrate || self.aim().is_some()
    }
}
