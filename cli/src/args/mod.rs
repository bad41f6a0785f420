//! The command line.

mod fit;
mod reading;
mod rules;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

pub use fit::{FitArgs, Kind, Layout, Link, Measure, Method, Sandwich, Strategy, WeightKind};
pub use reading::{Format, Reading};

/// Each subcommand's help opens with its examples.
const TEMPLATE: &str =
    "{before-help}{about-with-newline}\n{usage-heading} {usage}\n\n{all-args}{after-help}";

/// More threads than any machine has cores.
const MOST_THREADS: i64 = 4096;

/// Linear classification that returns the optimum, or an error that names the cause.
#[derive(Parser)]
#[command(
    name = "logitron",
    bin_name = "logitron",
    version,
    help_template = TEMPLATE,
    before_help = "Example:
  logitron fit train.csv --label left --auto --save model.json
  logitron predict model.json new.csv --keep id > answers.csv",
    after_help = "The exit status is 1 if the data or the fit fails, and 2 for a wrong call."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The most threads to use [default: RAYON_NUM_THREADS, or one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MOST_THREADS), help_heading = "Running")]
    pub threads: Option<u16>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fits a model to a file, or without one to the Wisconsin breast-cancer data
    #[command(help_template = TEMPLATE, allow_negative_numbers = true, before_help = "Example:
  logitron fit train.csv --label left --auto --save model.json
  logitron fit train.csv --formula \"left ~ plan + words(note)\" --impute --cv 5 --save model.json
  logitron fit trial.csv --label cured --inference --plot pictures
  logitron fit news.libsvm.gz --lasso --cv 10 --test later.libsvm")]
    Fit(Box<FitArgs>),
    /// Streams a file through a saved model, and writes an answer for each row
    #[command(help_template = TEMPLATE, before_help = "Example:
  logitron predict model.json new.csv --keep id --reasons 3 > answers.csv
  gunzip < new.csv.gz | logitron predict model.json --to jsonl --bad-rows blank")]
    Predict(Box<PredictArgs>),
    /// Reports how well a saved model predicts a labelled file
    #[command(help_template = TEMPLATE, before_help = "Example:
  logitron test model.json held_out.csv --plot pictures")]
    Test(Box<TestArgs>),
    /// Says what a saved model holds
    #[command(help_template = TEMPLATE, before_help = "Example:
  logitron show model.json --largest 10")]
    Show(ShowArgs),
    /// Writes a saved model as ONNX or for LIBLINEAR, or its coefficients as CSV
    #[command(help_template = TEMPLATE, before_help = "Example:
  logitron export model.json --output model.onnx
  logitron export model.json --to csv > coefficients.csv")]
    Export(ExportArgs),
    /// Prints a script that makes a shell complete the flags
    #[command(help_template = TEMPLATE, before_help = "Example:
  logitron completions bash > ~/.local/share/bash-completion/completions/logitron")]
    Completions {
        /// The shell that is to read it
        shell: clap_complete::Shell,
    },
}

/// Changes to a saved model, for one run.
#[derive(Args, Default)]
pub struct Decision {
    /// The class that thresholds, reasons and measures speak of [default: the model's]
    #[arg(long, value_name = "CLASS", allow_hyphen_values = true)]
    pub event: Option<String>,
    /// Predicts the event above this probability [default: the model's, or the likeliest class]
    #[arg(long, value_name = "P")]
    pub threshold: Option<f64>,
}

#[derive(Args)]
pub struct PredictArgs {
    /// What `fit --save` or the library wrote
    pub model: PathBuf,
    /// The rows to score, or - for standard input
    #[arg(default_value = "-")]
    pub file: PathBuf,

    #[command(flatten, next_help_heading = "What to answer")]
    pub decision: Decision,
    /// Columns of the input to put before each answer, such as an identifier
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    pub keep: Vec<String>,
    /// Gives the K likeliest classes, in place of every class's probability
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u16).range(1..))]
    pub top: Option<u16>,
    /// Adds the N terms or words that weighed most. The model needs a formula
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub reasons: Option<u16>,
    /// For a model that was fitted with --balanced, gives the answers at the classes' true shares
    #[arg(long)]
    pub unbalanced: bool,
    /// What to do about a row that cannot be scored. Either way its line is reported
    #[arg(long, value_name = "CHOICE", default_value = "stop")]
    pub bad_rows: BadRows,

    /// The form of the answers [default: by the ending of --output, or else csv]
    #[arg(long, value_name = "FORM", help_heading = "Output")]
    pub to: Option<AnswerForm>,
    /// The same as --to json
    #[arg(long, conflicts_with = "to", help_heading = "Output")]
    pub json: bool,
    /// Writes to this file, once all rows are scored [default: standard output]
    #[arg(long, short, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,

    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum BadRows {
    Stop,
    Blank,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum AnswerForm {
    Csv,
    Jsonl,
    Json,
    /// What `fit --load` prints.
    #[value(skip)]
    Labels,
}

/// The columns that say what is true of a row that is scored.
#[derive(Args, Clone, Default)]
pub struct TruthColumns {
    /// The column of labels, for a model without a formula [default: as in training]
    #[arg(long, value_name = "COLUMN")]
    pub label: Option<String>,
    /// The column of weights, for a model without a formula [default: as in training]
    #[arg(long, value_name = "COLUMN")]
    pub weight: Option<String>,
}

#[derive(Args)]
pub struct TestArgs {
    /// What `fit --save` or the library wrote
    pub model: PathBuf,
    /// Rows with their labels, or - for standard input
    #[arg(default_value = "-")]
    pub file: PathBuf,

    #[command(flatten, next_help_heading = "What to measure")]
    pub decision: Decision,
    #[command(flatten)]
    pub truth: TruthColumns,
    /// Tests its differences from another saved model, on the same rows
    #[arg(long, value_name = "MODEL")]
    pub against: Option<PathBuf>,
    /// The confidence level of the intervals [default: 0.95]
    #[arg(long, value_name = "SHARE")]
    pub level: Option<f64>,

    /// Prints one JSON object, in place of the report
    #[arg(long, help_heading = "Output")]
    pub json: bool,
    /// Draws the ROC curve and the calibration into this folder, as SVG
    #[arg(long, value_name = "FOLDER", help_heading = "Output")]
    pub plot: Option<PathBuf>,

    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct ShowArgs {
    /// What `fit --save` or the library wrote
    pub model: PathBuf,
    /// Lists only the N largest coefficients [default: all, or of over 40 the largest 20]
    #[arg(long, value_name = "N", help_heading = "Output")]
    pub largest: Option<usize>,
    /// Prints one JSON object
    #[arg(long, help_heading = "Output")]
    pub json: bool,
}

#[derive(Args)]
pub struct ExportArgs {
    /// What `fit --save` or the library wrote
    pub model: PathBuf,
    /// The form to write [default: by the ending of --output]
    #[arg(long, value_name = "FORM", help_heading = "Output")]
    pub to: Option<ExportForm>,
    /// Writes to this file [default: standard output]
    #[arg(long, short, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ExportForm {
    Onnx,
    Liblinear,
    Csv,
}
