//! LIBLINEAR's model files.

use std::fmt::Display;
use std::io::{BufWriter, Read, Write};

use nalgebra::{DMatrix, DVector};

use super::support::{check_link, check_self_contained, one_vs_all};
use crate::inputs::Label;
use crate::kernel::Real;
use crate::losses::LinkFunction;
#[cfg(feature = "serde")]
use crate::models::saved::{AnyModel, ByScalar, ScorerKind};
use crate::models::scorer::gives_probabilities;
use crate::models::{Decoder, Ensemble, Linear, Model};
use crate::outcomes::{Result, ensure, fail, limits};

const LOGISTIC: [&str; 3] = ["L2R_LR", "L1R_LR", "L2R_LR_DUAL"];
const MARGIN: [&str; 5] = [
    "L2R_L2LOSS_SVC",
    "L2R_L2LOSS_SVC_DUAL",
    "L2R_L1LOSS_SVC_DUAL",
    "L1R_L2LOSS_SVC",
    "MCSVM_CS",
];

impl<T: Real, L: Label + From<i32>, F> Model<L, Linear<T, F>> {
    /// Reads a model that LIBLINEAR's `train` wrote. Its feature 1 is column 0, and its labels become any type that
    /// an `i32` converts to.
    ///
    /// With the marker `CrossEntropy`, it must be a logistic model of two classes. With none, any classifier will do.
    ///
    /// The files of its eight classifiers, `-s 0` to `-s 7`, are read, with any bias. Ties go where its `predict` sends them, also
    /// after saving or exporting. A logistic model of three or more classes gives probabilities as an `Ensemble<Linear<T,
    /// CrossEntropy>>`.
    ///
    /// ```
    /// use logitron::{LogisticModel, LogisticRegression};
    ///
    /// let mut file = Vec::new();
    /// LogisticRegression::new().l2(0.1).fit(&[[0.0], [1.0]], &[-1, 1])?.write_liblinear(&mut file)?;
    /// let model = LogisticModel::<i32>::read_liblinear(&file[..])?;
    /// assert!(model.probabilities(&[[1.0]])?[(0, 1)] > 0.5);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the file is malformed, is no classifier, or does not suit the marker.
    pub fn read_liblinear(source: impl Read) -> Result<Self> {
        let model = read(source)?;
        ensure!(
            model.classes.len() == 2 || !gives_probabilities::<F>(),
            Unsupported,
            "LIBLINEAR's probabilities for many classes are one-vs-all: read the model as an `Ensemble`"
        );
        Ok(model)
    }
}

impl<T: Real, L: Label + From<i32>, F> Model<L, Ensemble<Linear<T, F>>> {
    /// Reads a model that LIBLINEAR's `train` wrote as one-vs-all, which keeps its probabilities for many classes.
    ///
    /// # Errors
    /// If the file is malformed, is no classifier, or does not suit the marker.
    pub fn read_liblinear(source: impl Read) -> Result<Self> {
        let model = read::<T, L, F>(source)?;
        let (all, classes) = (&model.scorer, &model.classes);
        let member = |k: usize| {
            let (row, sign) = if all.intercepts().len() == 1 {
                (0, T::of(2.0 * k as f64 - 1.0))
            } else {
                (k, T::one())
            };
            Linear::new(
                all.coefficients().rows(row, 1) * sign,
                all.intercepts().rows(row, 1) * sign,
            )
        };
        let scorer = Ensemble::new(
            (0..classes.len()).map(member).collect::<Result<_>>()?,
            Decoder::Largest,
            classes.len(),
        )?;
        Ok(model.map_scorer(|_| scorer))
    }
}

impl<T: Real, L: Display, F> Model<L, Linear<T, F>> {
    /// Writes a model file for LIBLINEAR's `predict`. A softmax of three or more classes keeps its predictions, but
    /// that format cannot give its probabilities.
    ///
    /// # Errors
    /// If a label is not an integer, or writing fails.
    pub fn write_liblinear(&self, out: impl Write) -> Result<()> {
        write(
            out,
            self,
            &self.scorer,
            self.classes.len() == 2 && gives_probabilities::<F>(),
        )
    }
}

impl<T: Real, L: Display, F> Model<L, Ensemble<Linear<T, F>>> {
    /// Writes a one-vs-all model file for LIBLINEAR's `predict`.
    ///
    /// # Errors
    /// For another strategy, if a label is not an integer, or if writing fails.
    pub fn write_liblinear(&self, out: impl Write) -> Result<()> {
        write_ensemble(out, self, &self.scorer, gives_probabilities::<F>())
    }
}

#[cfg(feature = "serde")]
impl<L: Display> AnyModel<L> {
    /// Writes a binary, softmax or one-vs-all model for LIBLINEAR's `predict`.
    ///
    /// # Errors
    /// As for a model of its own type, or if it is ordinal.
    pub fn write_liblinear(&self, out: impl Write) -> Result<()> {
        match &self.scorer.scores {
            ByScalar::Single(kind) => write_any(out, self, kind),
            ByScalar::Double(kind) => write_any(out, self, kind),
        }
    }
}

#[cfg(feature = "serde")]
fn write_any<T: Real>(
    out: impl Write,
    model: &AnyModel<impl Display>,
    kind: &ScorerKind<T>,
) -> Result<()> {
    let logistic = model.scorer.is_logistic();
    match kind {
        ScorerKind::Linear(linear) => {
            write(out, model, linear, logistic && model.classes.len() == 2)
        }
        ScorerKind::Ensemble(ensemble) => write_ensemble(out, model, ensemble, logistic),
        ScorerKind::Cumulative(_) => Err(super::support::no_thresholds()),
    }
}

fn write_ensemble<T: Real, F, S>(
    out: impl Write,
    model: &Model<impl Display, S>,
    ensemble: &Ensemble<Linear<T, F>>,
    logistic: bool,
) -> Result<()> {
    let all = one_vs_all(ensemble)?;
    // The format has one score for two classes. That keeps the probabilities if the two members mirror each other.
    let is_mirrored = |pair: &[f64]| (pair[0] + pair[1]).abs() <= 1e-9 * pair[1].abs();
    match ensemble.members() {
        pair @ [_, _] if all.unknowns().chunks(2).all(is_mirrored) => {
            write(out, model, &pair[model.scored_class()], logistic)
        }
        members => write(out, model, all, logistic && members.len() > 2),
    }
}

fn write<T: Real, F, S>(
    out: impl Write,
    model: &Model<impl Display, S>,
    scorer: &Linear<T, F>,
    logistic: bool,
) -> Result<()> {
    let mut order: Vec<usize> = (0..model.classes.len())
        .map(|place| model.in_tie_order(place))
        .collect();
    check_self_contained(model)?;
    model.check_no_threshold("LIBLINEAR's format")?;
    let scored = model.scored_class();
    // Its single score is positive for the label that comes first, and 0 goes to the other.
    if scorer.intercepts().len() == 1 && model.tie_order.is_none() {
        order = vec![scored, 1 - scored];
    } else if order.len() == 2 {
        order.reverse();
    }
    let integer = |text: String| {
        text.parse::<i32>()
            .map(|label| label.to_string())
            .map_err(|_| {
                fail!(
                    Unsupported,
                    "LIBLINEAR's labels are integers, but one is {text:?}: number the classes"
                )
            })
    };
    let labels = order
        .iter()
        .map(|&k| integer(model.classes[k].to_string()))
        .collect::<Result<Vec<_>>>()?;
    ensure!(
        std::collections::HashSet::<_>::from_iter(&labels).len() == labels.len(),
        Unsupported,
        "two labels spell the same integer, so LIBLINEAR could not tell them apart: number the classes"
    );
    check_link(scorer.link)?;
    let (mut out, (outputs, features)) = (BufWriter::new(out), scorer.coefficients().shape());
    writeln!(
        out,
        "solver_type {}\nnr_class {}\nlabel {}",
        if logistic { LOGISTIC[0] } else { MARGIN[0] },
        labels.len(),
        labels.join(" ")
    )?;
    writeln!(out, "nr_feature {features}\nbias 1\nw")?;
    for column in scorer.unknowns().chunks_exact(outputs) {
        match column {
            [w] => write!(out, "{:?} ", if order[0] == scored { *w } else { -w })?,
            [_, _] => write!(out, "{:?} ", column[order[0]] - column[order[1]])?,
            _ => order
                .iter()
                .try_for_each(|&k| write!(out, "{:?} ", column[k]))?,
        }
        writeln!(out)?;
    }
    Ok(out.flush()?)
}

fn read<T: Real, L: Label + From<i32>, F>(source: impl Read) -> Result<Model<L, Linear<T, F>>> {
    let text = std::io::read_to_string(source)
        .map_err(|error| crate::outcomes::Error::from(error).within("reading a LIBLINEAR model"))?;
    let mut words = text.trim_start_matches('\u{feff}').split_whitespace();
    let (mut solver, mut count, mut labels, mut features, mut bias) =
        ("", 0, Vec::new(), None, None);
    loop {
        match words.next() {
            Some("solver_type") => solver = words.next().unwrap_or_default(),
            Some("nr_class") => count = parse(words.next(), "nr_class")?,
            Some("label") => {
                labels = (0..count)
                    .map(|_| parse::<i32>(words.next(), "a label"))
                    .collect::<Result<_>>()?
            }
            Some("nr_feature") => features = Some(parse::<usize>(words.next(), "nr_feature")?),
            Some("bias") => bias = Some(parse::<f64>(words.next(), "bias")?),
            Some("w") => break,
            other => {
                return Err(fail!(
                    Format,
                    "this is no LIBLINEAR classifier: its header has {:?}",
                    other.map_or_else(
                        || "no `w`".into(),
                        |word| word.chars().take(40).collect::<String>()
                    )
                ));
            }
        }
    }
    ensure!(
        LOGISTIC.contains(&solver) || MARGIN.contains(&solver),
        Unsupported,
        "the LIBLINEAR solver {solver:?} is not a known classifier"
    );
    ensure!(
        LOGISTIC.contains(&solver) || !gives_probabilities::<F>(),
        Unsupported,
        "the solver {solver} gives no probabilities: read the model without a marker, as `Linear<f64>`"
    );
    let (Some(features), Some(bias), 2..=limits::CLASSES, true) =
        (features, bias, count, labels.len() == count)
    else {
        return Err(fail!(
            Format,
            "the LIBLINEAR header needs `nr_feature`, `bias`, and a `label` for each of two or more classes"
        ));
    };
    let w = words
        .map(|word| parse::<f64>(Some(word), "a weight"))
        .collect::<Result<Vec<_>>>()?;
    let (stored, columns) = (
        if count == 2 && solver != "MCSVM_CS" {
            1
        } else {
            count
        },
        features.saturating_add(usize::from(bias >= 0.0)),
    );
    ensure!(
        columns.checked_mul(stored) == Some(w.len()),
        Format,
        "the LIBLINEAR model has {} weights for {columns} columns of {stored}: it is cut short or damaged",
        w.len()
    );

    // Its writer ends each line, so the last number has lost digits if nothing follows it.
    ensure!(
        text.ends_with(char::is_whitespace),
        Format,
        "the LIBLINEAR model ends inside a number: it is cut short"
    );

    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by_key(|&k| L::from(labels[k]));
    let classes: Vec<L> = order.iter().map(|&k| labels[k].into()).collect();
    ensure!(
        classes.is_sorted_by(|a, b| a < b),
        Format,
        "the LIBLINEAR model lists a label twice"
    );
    let at = |k: usize, j: usize| match w.get(j * stored..).filter(|column| !column.is_empty()) {
        Some(column) if count == 2 => column[0] * if order[1] == 0 { 1.0 } else { -1.0 },
        column => column.map_or(0.0, |column| column[order[k]]),
    };
    let outputs = if count == 2 { 1 } else { count };
    let intercepts = DVector::from_fn(outputs, |k, _| T::of(bias * at(k, features) + 0.0));
    ensure!(
        LinkFunction::of::<F>() == LinkFunction::Logit,
        Unsupported,
        "LIBLINEAR has no link but the logit"
    );
    let scorer = Linear::new(
        DMatrix::from_fn(outputs, features, |k, j| T::of(at(k, j))),
        intercepts,
    )?;

    // A tie goes to the label listed first, but a single score of 0 to the second.
    let mut tie_order: Vec<usize> = (0..count).collect();
    tie_order.sort_by_key(|&k| if count == 2 { 1 - order[k] } else { order[k] });
    let tie_order = Some(tie_order).filter(|order| !order.is_sorted());
    Ok(Model {
        tie_order,
        ..Model::from_linear(classes, scorer)?
    })
}

fn parse<N: std::str::FromStr>(word: Option<&str>, what: &str) -> Result<N> {
    word.and_then(|word| word.parse().ok()).ok_or_else(|| {
        fail!(
            Format,
            "in the LIBLINEAR model, {what} is missing or is not a number"
        )
    })
}
