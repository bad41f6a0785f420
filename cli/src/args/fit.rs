//! The command line.

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use logitron::Weights;

/// Fits a linear classifier to a file, or without one to the Wisconsin breast-cancer data.
#[derive(Parser)]
#[command(
    allow_negative_numbers = true,
    after_help = "Errors name the library's options: its `skip_rows` is --skip-rows here, and so on."
)]
pub struct Options {
    /// A delimited table (.csv, .tsv, .dat), or else LIBSVM text
    pub file: Option<PathBuf>,
    /// Overrides the format that the file's name suggests
    #[arg(long)]
    pub format: Option<Format>,
    /// Also reports the error rate on this file
    #[arg(long)]
    pub test: Option<PathBuf>,

    /// The column of labels [default: `label`, else the last]
    #[arg(long, help_heading = "Tables")]
    pub label: Option<String>,
    /// The column of weights
    #[arg(long, help_heading = "Tables")]
    pub weight: Option<String>,
    /// What the weights or the trials stand for [default: whole numbers are counts, and fractions sampling weights]
    #[arg(long, help_heading = "Tables")]
    pub weights_are: Option<WeightKind>,
    /// The columns of features [default: all others]
    #[arg(long, value_delimiter = ',', help_heading = "Tables")]
    pub columns: Vec<String>,
    /// Columns to leave out
    #[arg(long, value_delimiter = ',', help_heading = "Tables")]
    pub exclude: Vec<String>,
    /// Columns of prices, percentages or other numbers with a unit
    #[arg(long, value_delimiter = ',', help_heading = "Tables")]
    pub amounts: Vec<String>,
    /// Columns of numbers to turn into indicators
    #[arg(long, value_delimiter = ',', help_heading = "Tables")]
    pub categorical: Vec<String>,
    /// The words or numbers that mean a missing value [default: NA, N/A, #N/A, NaN, null, ?, .]
    #[arg(
        long,
        value_delimiter = ',',
        allow_hyphen_values = true,
        help_heading = "Tables"
    )]
    pub missing: Option<Vec<String>>,
    /// Leaves out rows with a missing cell
    #[arg(long, help_heading = "Tables")]
    pub drop_incomplete: bool,
    /// The delimiter, or `tab` [default: detected]
    #[arg(long, value_parser = delimiter, help_heading = "Tables")]
    pub delimiter: Option<u8>,
    /// Whether the decimal mark is a comma [default: detected]
    #[arg(long, help_heading = "Tables")]
    pub decimal_comma: Option<bool>,
    /// The mark between groups of digits
    #[arg(long, help_heading = "Tables")]
    pub thousands: Option<char>,
    /// The quotation mark [default: "]
    #[arg(long, value_parser = delimiter, help_heading = "Tables")]
    pub quote: Option<u8>,
    /// Whether the first row names the columns [default: detected]
    #[arg(long, help_heading = "Tables")]
    pub header: Option<bool>,
    /// The rows of titles above the table [default: detected]
    #[arg(long, help_heading = "Tables")]
    pub skip_rows: Option<usize>,
    /// The rows of totals or notes below the table
    #[arg(long, help_heading = "Tables")]
    pub skip_last_rows: Option<usize>,
    /// Takes the last cells of a row that ends early as empty
    #[arg(long, help_heading = "Tables")]
    pub fill_short_rows: bool,
    /// Takes quotation marks as text
    #[arg(long, help_heading = "Tables")]
    pub without_quotes: bool,
    /// That of a file which is not UTF-8, such as windows-1252
    #[arg(long, help_heading = "Tables")]
    pub encoding: Option<String>,
    /// Whether `Yes` and `yes.` are one word
    #[arg(long, help_heading = "Tables")]
    pub merge_spellings: Option<bool>,

    /// The response and the terms, as in "y ~ a * b + ns(age, 4)". Other columns are not checked
    #[arg(long, requires = "file", help_heading = "Formulas", conflicts_with_all = ["label", "groups", "f32", "layout", "stream", "load"])]
    pub formula: Option<String>,
    /// Fills gaps in: with the median and a flag, or a level of their own
    #[arg(long, requires = "formula", help_heading = "Formulas")]
    pub impute: bool,
    /// Lets --inference go on where --impute has filled values in, which can bias it
    #[arg(long, help_heading = "Formulas")]
    pub allow_imputed: bool,
    /// Joins the levels of fewer cases than this, and unseen ones, into one
    #[arg(long, requires = "formula", help_heading = "Formulas")]
    pub pool_rare: Option<usize>,
    /// Scores an unseen level as the average
    #[arg(long, requires = "formula", help_heading = "Formulas")]
    pub average_unseen: bool,
    /// Makes --l1 keep or drop each term as a whole
    #[arg(long, requires = "formula", help_heading = "Formulas")]
    pub group_terms: bool,

    /// Whether the indices start at 0 [default: only if a 0 occurs]
    #[arg(long, help_heading = "LIBSVM text")]
    pub zero_based: Option<bool>,
    /// With --test or --load, passes over indices that the training file did not reach
    #[arg(long, help_heading = "LIBSVM text")]
    pub drop_unseen_features: bool,

    /// The kind of classifier
    #[arg(long, default_value = "logistic", help_heading = "Model")]
    pub model: Kind,
    /// The class that coefficients and odds ratios speak of [default: the greater number; yes, true, positive or case]
    #[arg(
        long,
        value_name = "CLASS",
        allow_hyphen_values = true,
        help_heading = "Model"
    )]
    pub event: Option<String>,
    /// For logistic and ordinal models, what turns a score into a probability [default: logit]
    #[arg(long, help_heading = "Model")]
    pub link: Option<Link>,
    /// An ordinal model's classes, from low to high. Numbers need none
    #[arg(
        long,
        value_delimiter = ',',
        allow_hyphen_values = true,
        help_heading = "Model"
    )]
    pub order: Vec<String>,
    /// The label counts the successes out of this column's trials
    #[arg(
        long,
        requires = "file",
        conflicts_with = "test",
        help_heading = "Model"
    )]
    pub trials: Option<String>,
    /// The column of matched sets, for conditional logistic regression
    #[arg(long, requires = "file", conflicts_with_all = ["test", "firth"], help_heading = "Model")]
    pub strata: Option<String>,
    /// The weights count whole strata, as in a table of matched pairs
    #[arg(long, conflicts_with = "row_counts", help_heading = "Model")]
    pub stratum_weights: bool,
    /// The weights count copies of each row within its stratum
    #[arg(long, help_heading = "Model")]
    pub row_counts: bool,
    /// For three or more classes [default: softmax for logistic, else ova]
    #[arg(long, help_heading = "Model")]
    pub strategy: Option<Strategy>,
    /// The ridge penalty [default: 0, or 1e-3 for the built-in data]
    #[arg(long, help_heading = "Model")]
    pub l2: Option<f64>,
    /// The lasso penalty; several falling values make a path
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "0",
        help_heading = "Model"
    )]
    pub l1: Vec<f64>,
    /// The sizes of runs of columns, which --l1 then keeps or drops as wholes
    #[arg(long, value_delimiter = ',', help_heading = "Model")]
    pub groups: Vec<usize>,
    /// Penalises each number's coefficient in its standard deviations [default: only with a formula]
    #[arg(long, help_heading = "Model")]
    pub standardize: bool,
    /// Penalises each coefficient in its column's own unit, also with a formula
    #[arg(long, conflicts_with = "standardize", help_heading = "Model")]
    pub raw_units: bool,
    /// Chooses among the values of --l1 by this many folds, or if there are not several, the ridge penalty
    #[arg(long, value_name = "K", conflicts_with_all = ["inference", "firth"], help_heading = "Model")]
    pub cv: Option<usize>,
    /// Uses Firth's bias-reduced fit
    #[arg(long, help_heading = "Model")]
    pub firth: bool,
    /// Adds the coefficient table
    #[arg(long, help_heading = "Model")]
    pub inference: bool,
    /// Sandwich errors with each row as a unit, or each case of --weights-are counts; or for --trials quasi-binomial ones
    #[arg(long, help_heading = "Model")]
    pub robust: Option<Sandwich>,
    /// The column of groups whose rows are correlated: --cv keeps them whole, and --inference gives sandwich errors
    #[arg(
        long,
        requires = "file",
        conflicts_with = "robust",
        help_heading = "Model"
    )]
    pub cluster: Option<String>,

    /// The method that minimises the objective
    #[arg(long, default_value = "auto", help_heading = "Optimizer")]
    pub optimizer: Method,
    /// The learning rate of gd and sgd [default: 0.1]
    #[arg(long, help_heading = "Optimizer")]
    pub rate: Option<f64>,
    /// The most steps, or a perceptron's updates [default for sgd: 10 epochs]
    #[arg(long, help_heading = "Optimizer")]
    pub steps: Option<usize>,
    /// Visits the rows in the file's order
    #[arg(long, conflicts_with = "seed", help_heading = "Optimizer")]
    pub cyclic: bool,
    /// Seeds sgd's draws, or shuffles a perceptron's rows
    #[arg(long, help_heading = "Optimizer")]
    pub seed: Option<u64>,
    /// The relative objective gap [default: 1e-10, or 1e-6 with --f32]
    #[arg(long, help_heading = "Optimizer")]
    pub tolerance: Option<f64>,

    /// Stores the features in single precision
    #[arg(long, help_heading = "Running")]
    pub f32: bool,
    /// How to store the features [default: as read]
    #[arg(long, help_heading = "Running")]
    pub layout: Option<Layout>,
    /// Fits without holding the file in memory
    #[arg(long, conflicts_with_all = ["f32", "layout"], requires = "file", help_heading = "Running")]
    pub stream: bool,
    /// Fits this many times, and reports the shortest time
    #[arg(long, default_value = "1", help_heading = "Running")]
    pub repeat: std::num::NonZeroUsize,
    /// Prints one JSON object and nothing else
    #[arg(long, help_heading = "Running")]
    pub json: bool,
    /// Saves the model, or a path's last, with the file's coding or the formula
    #[arg(long, help_heading = "Running")]
    pub save: Option<PathBuf>,
    /// Prints a saved model's prediction for each row of the file, in place of fitting
    #[arg(long, requires = "file", help_heading = "Running", conflicts_with_all = [
        "test", "model", "strategy", "l2", "l1", "groups", "firth", "inference", "optimizer", "rate", "steps", "cyclic",
        "seed", "tolerance", "f32", "layout", "stream", "repeat", "save", "columns", "exclude", "categorical", "zero_based",
        "standardize", "cv", "link", "order", "trials", "strata", "robust", "cluster", "event", "weights_are",
        "raw_units", "stratum_weights", "row_counts", "impute", "allow_imputed", "pool_rare", "average_unseen", "group_terms",
    ])]
    pub load: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    #[value(aliases = ["csv", "tsv", "dat"])]
    Table,
    Libsvm,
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

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        [byte] => Ok(*byte),
        _ => Err("give one ASCII character, or `tab`"),
    }
}

impl Options {
    /// Whether any flag for tables is given.
    pub fn describes_a_table(&self) -> bool {
        let named = [&self.label, &self.weight]
            .iter()
            .any(|name| name.is_some());
        let listed = [
            &self.columns,
            &self.exclude,
            &self.amounts,
            &self.categorical,
        ]
        .iter()
        .any(|list| !list.is_empty());
        let switched = self
            .header
            .or(self.decimal_comma)
            .or(self.merge_spellings)
            .is_some();
        let marked = self.delimiter.or(self.quote).is_some()
            || self.thousands.is_some()
            || self.missing.is_some();
        let skipped = self.skip_rows.or(self.skip_last_rows).is_some()
            || self.drop_incomplete
            || self.fill_short_rows;
        let spelled = self.without_quotes || self.encoding.is_some();
        named || listed || switched || marked || skipped || spelled
    }

    /// Whether a flag names a column that only a frame keeps.
    pub fn reads_a_frame(&self) -> bool {
        [&self.formula, &self.trials, &self.strata, &self.cluster]
            .iter()
            .any(|flag| flag.is_some())
    }

    /// The columns that a flag gives a part other than the label's or a predictor's.
    pub fn roles(&self) -> impl Iterator<Item = &String> {
        [&self.weight, &self.trials, &self.strata, &self.cluster]
            .into_iter()
            .flatten()
    }

    pub fn weights_are(&self) -> Option<Weights> {
        self.weights_are.map(|kind| {
            if kind == WeightKind::Counts {
                Weights::Counts
            } else {
                Weights::Sampling
            }
        })
    }

    pub fn link(&self) -> Link {
        self.link.unwrap_or(Link::Logit)
    }

    pub fn l2(&self) -> f64 {
        let penalised = self.file.is_none()
            && !self.firth
            && !self.inference
            && !self.is_perceptron()
            && !self.tunes_ridge();
        self.l2.unwrap_or(if penalised { 1e-3 } else { 0.0 })
    }

    pub fn tunes_ridge(&self) -> bool {
        self.cv.is_some() && self.l1.len() == 1
    }

    pub fn is_perceptron(&self) -> bool {
        matches!(self.model, Kind::Perceptron | Kind::Pocket)
    }

    /// Refuses a flag that would have no effect.
    pub fn check(&self) -> Result<(), String> {
        let (perceptron, logistic, method) = (
            self.is_perceptron(),
            self.model == Kind::Logistic,
            self.optimizer,
        );
        let penalised = self.l2() != 0.0 || self.l1 != [0.0];
        let (ordinal, logit) = (self.model == Kind::Ordinal, self.link() == Link::Logit);
        let has_formula_flag =
            self.impute || self.pool_rare.is_some() || self.average_unseen || self.group_terms;
        // clap waives a flag's `requires` where what it requires conflicts with another flag.
        let rules = [
            (
                has_formula_flag && self.formula.is_none(),
                "--impute, --pool-rare, --average-unseen and --group-terms need --formula",
            ),
            (
                self.allow_imputed && !(self.impute && self.inference),
                "--allow-imputed needs --impute and --inference",
            ),
            (
                self.weights_are.is_some() && self.weight.is_none() && self.trials.is_none(),
                "--weights-are needs --weight or --trials",
            ),
            (
                self.robust.is_some() && !self.inference,
                "--robust needs --inference",
            ),
            (
                self.cluster.is_some() && !self.inference && self.cv.is_none(),
                "--cluster needs --inference or --cv",
            ),
            (
                (self.stratum_weights || self.row_counts)
                    && (self.strata.is_none() || self.weight.is_none()),
                "--stratum-weights and --row-counts need --strata and --weight",
            ),
            (
                !logistic && !ordinal && (self.link.is_some() || self.inference),
                "--link and --inference need --model logistic or ordinal",
            ),
            (
                !ordinal && !self.order.is_empty(),
                "--order needs --model ordinal",
            ),
            (
                (ordinal || self.strata.is_some()) && self.strategy.is_some(),
                "--model ordinal and --strata take no --strategy",
            ),
            (
                self.reads_a_frame()
                    && (self.f32
                        || self.layout.is_some()
                        || self.stream
                        || !self.groups.is_empty()),
                "--trials, --strata and --cluster take no --f32, --layout, --stream or --groups",
            ),
            (
                perceptron && (penalised || method != Method::Auto || self.tolerance.is_some()),
                "a perceptron takes no --l1, --l2, --optimizer or --tolerance",
            ),
            (
                self.rate.is_some() && !matches!(method, Method::Gd | Method::Sgd),
                "--rate needs --optimizer gd or sgd",
            ),
            (
                (self.cyclic || self.seed.is_some()) && !perceptron && method != Method::Sgd,
                "--cyclic and --seed need --optimizer sgd or a perceptron",
            ),
            (
                self.steps.is_some() && !perceptron && method == Method::Auto,
                "--steps needs an --optimizer other than auto",
            ),
            (
                !(logistic && logit)
                    && (self.firth
                        || self.strata.is_some()
                        || self.strategy == Some(Strategy::Softmax)),
                "--firth, --strata and softmax need --model logistic, with the logit link",
            ),
            (
                self.stream && perceptron,
                "a perceptron needs the rows in memory: leave out --stream",
            ),
            (
                !self.groups.is_empty() && self.l1 == [0.0],
                "--groups needs --l1",
            ),
            (
                self.group_terms && self.l1 == [0.0],
                "--group-terms needs --l1",
            ),
            (
                perceptron && (self.standardize || self.raw_units || self.cv.is_some()),
                "a perceptron has no penalty for --standardize, --raw-units or --cv",
            ),
            (
                self.tunes_ridge() && self.l2.is_some(),
                "--cv chooses --l2: leave that out, or give several values of --l1 to choose among",
            ),
            (
                self.reads_a_frame()
                    && (self.format == Some(Format::Libsvm)
                        || self.zero_based.is_some()
                        || self.drop_unseen_features),
                "--formula needs a table, as do --trials, --strata and --cluster, and takes no flags for LIBSVM text",
            ),
            (
                !self.l1.is_sorted_by(|a, b| a > b),
                "give the values of --l1 in falling order",
            ),
            (
                self.inference && self.l1.len() > 1,
                "--inference needs one fit: give no path of --l1 values",
            ),
            (
                self.drop_unseen_features && self.test.is_none() && self.load.is_none(),
                "--drop-unseen-features needs --test or --load",
            ),
        ];
        rules
            .iter()
            .find(|(broken, _)| *broken)
            .map_or(Ok(()), |(_, rule)| Err((*rule).to_owned()))
    }
}
