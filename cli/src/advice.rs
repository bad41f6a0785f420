//! Errors in the command's own words. The library's advice names its calls and options, which become flags here.

use std::fmt::Display;

use logitron::{Error, ErrorKind, Result};

/// Advice that has another form here, and then calls whose flag has another name.
const PHRASES: &[(&str, &str)] = &[
    ("read it as that, or if", "set --format libsvm, or if"),
    ("read it as one", "set --format table"),
    ("for training set", "fit again with"),
    ("the pipeline's `allow_imputed`", "--allow-imputed"),
    ("the pipeline's `strata`", "--strata"),
    (
        "use its `scores`, or the pipeline's `calibrate`",
        "fit it with --calibrate",
    ),
    (
        "use `scores`, or save a `calibrated` model",
        "fit it with --calibrate",
    ),
    ("use its `scores`", "`logitron predict` gives its scores"),
    (
        "use the model as it was before `with_threshold`",
        "fit it again without a threshold",
    ),
    (
        "were balanced: use `probabilities`",
        "were balanced: leave out --unbalanced",
    ),
    (": use `probabilities`", ": leave out the threshold"),
    (
        "`event` on the dataset or the formula, or use the model's `with_event`",
        "--event",
    ),
    ("Use the evaluation's `with_event`", "Set --event"),
    ("call `with_event` on the model", "set --event"),
    ("give both the same `with_event`", "set --event"),
    ("`intercept(false)` on the binary learner", "--no-intercept"),
    (" and `class_weights`", ""),
    ("use `infer` on a `Dataset`", "leave out --stream"),
    ("in memory: use `tune`", "in memory: leave out --stream"),
    (", or an `Online` learner", ", or leave out --stream"),
    (", or turn on the `io` feature to keep them on disk", ""),
    (" or `ProximalNewton`", ""),
    ("run `check_objective`, or ", ""),
    (
        ", or `Folds::stratified`",
        ", or leave out --cluster and --time",
    ),
    (". The formula's `reader` reads a file so", ""),
    (", and give any weights to `Dataset::weights`", ""),
    (
        "give its values with `Grid::l1` or `Grid::l2`",
        "give the values of --l1, or set --l2 in place of --cv",
    ),
    ("use a grid that does", "--lasso"),
    (
        "save it as JSON",
        "use `logitron predict`, or export --to csv",
    ),
    (
        "save the model as JSON",
        "use `logitron predict`, or export --to csv",
    ),
    (", or give each row's time to `Folds::by_time`", ""),
    (
        ": use `profile_interval`",
        ": leave out --robust and --cluster",
    ),
    ("fit the binary learner by itself", "use --model logistic"),
    (
        "evaluate both on one table",
        "fit both with the same --weight, and test them",
    ),
    ("`Auto`", "the optimizer"),
    ("`Newton`", "--optimizer newton"),
    ("`GradientDescent`", "--optimizer gd"),
    (
        ", in a pipeline: use that, with no grid of penalties,",
        ": use that, without --cv, --lasso or --strategy,",
    ),
    ("`penalty_factor`", "--penalty-factor"),
    ("compare `aic()`", "compare the AIC"),
    ("`fit_tuned`", "--cv 5"),
    ("`tune_shards`", "--cv 5"),
    ("`weights_are(Weights::Counts)`", "--weights-are counts"),
    ("`weights_are(Weights::Sampling)`", "--weights-are sampling"),
    ("`Dataset::trials`", "--trials"),
    ("`Criterion::Loss`", "--criterion loss"),
    ("`Criterion::ErrorRate`", "--criterion error"),
    ("`OneMinusAuc`", "--criterion auc"),
    ("`OneVsAll`", "--strategy ova"),
    ("`OneVsOne`", "--strategy ovo"),
    ("`SoftmaxRegression`", "--strategy softmax"),
    ("`LogisticRegression`", "--model logistic"),
    ("`NewtonCg`", "--optimizer newton-cg"),
    ("`Lbfgs`", "--optimizer lbfgs"),
    ("`Sgd`", "--optimizer sgd"),
    ("`Hc0`", "--robust hc0"),
    ("`Hc1`", "--robust hc1"),
    ("`.firth()`", "--firth"),
    ("`.balanced()`", "--balanced"),
    ("`allow_unconverged()`", "--allow-unconverged"),
    ("`penalty_factors`", "--penalty-factor"),
];

/// The options whose flag has the same name.
const OPTIONS: &[&str] = &[
    "allow_unconverged",
    "alpha",
    "amounts",
    "average_unseen",
    "categorical",
    "columns",
    "decimal_comma",
    "delimiter",
    "drop_incomplete",
    "drop_unseen_features",
    "encoding",
    "event",
    "exclude",
    "fill_short_rows",
    "firth",
    "groups",
    "header",
    "impute",
    "l1",
    "l2",
    "label",
    "max_iterations",
    "max_non_zero",
    "memory_limit",
    "merge_spellings",
    "missing",
    "order",
    "pool_rare",
    "quote",
    "rate",
    "row_counts",
    "seed",
    "skip_last_rows",
    "skip_rows",
    "standardize",
    "strata",
    "stratum_weights",
    "thousands",
    "tolerance",
    "trials",
    "weight",
    "weights_are",
    "without_quotes",
    "zero_based",
];

/// What stands before an option. A user's column is in backticks too, and may well be called `label` or `weight`.
const BEFORE_AN_OPTION: &[&str] = &[
    "set ",
    "Set ",
    "check ",
    "leave out ",
    "with ",
    " or ",
    " it in ",
    " or in ",
    "column in ",
    "is not in ",
    "place of ",
    "out of ",
    "as the ",
    "file's ",
    " its ",
    "net's ",
    " own ",
    "is no ",
    "since ",
    "loosen ",
    "add an ",
    "small ",
    "larger ",
    "stronger ",
    "setting ",
    ", and ",
];

/// What follows an option that opens a sentence.
const AFTER_AN_OPTION: &[&str] = &[" must ", " lists ", " and `"];

pub fn with_flags(error: &Error) -> String {
    let mut message = error.to_string();
    for (library, command) in PHRASES {
        message = message.replace(library, command);
    }
    let mut pieces = message.split('`');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let mut is_option = false;
    let mut before = "";
    while let Some(name) = pieces.next() {
        let Some(after) = pieces.next() else {
            return format!("{text}`{name}");
        };
        let continues_a_list = [", ", " and ", " or "].contains(&before);
        if !continues_a_list {
            is_option = stands_as_an_option(&text, name, &format!("{after}`"), error.kind());
        }
        if is_option && OPTIONS.contains(&name) {
            text += &format!("--{}{after}", name.replace('_', "-"));
        } else {
            text += &format!("`{name}`{after}");
        }
        before = after;
    }
    text
}

fn stands_as_an_option(before: &str, name: &str, after: &str, kind: ErrorKind) -> bool {
    let opens_a_sentence = before.is_empty() || before.ends_with(": ");
    let is_complaint = AFTER_AN_OPTION.iter().any(|words| after.starts_with(words))
        || after.starts_with(" is ") && !after.starts_with(" is the ");
    if name.contains('_') {
        !before.ends_with("column ")
    } else if opens_a_sentence {
        kind == ErrorKind::InvalidSetting && is_complaint
    } else {
        BEFORE_AN_OPTION.iter().any(|words| before.ends_with(words))
    }
}

/// An error that ends the command with the status of a wrong call.
pub fn wrong_call(message: impl Display) -> Error {
    Error::new(ErrorKind::InvalidSetting, message)
}

pub fn refuse_if(is_wrong: bool, message: impl Display) -> Result<()> {
    if is_wrong {
        Err(wrong_call(message))
    } else {
        Ok(())
    }
}

/// Puts a file's name, or another place, in front of an error.
pub fn within(place: impl Display, error: impl Into<Error>) -> Error {
    let error = error.into();
    Error::new(error.kind(), format_args!("{place}: {error}")).with_source(error)
}

/// Adds a sentence to an error.
pub fn followed_by(error: &Error, sentence: impl Display) -> Error {
    Error::new(error.kind(), format_args!("{error}. {sentence}"))
}
