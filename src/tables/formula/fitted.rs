use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::basis::Basis;
use super::call::Call;
use super::encoder::Encoder;
use super::labels::Labels;
use super::layout::{Axis, Space};
use super::plan::Part;
use super::response::{Response, Roles, WeightColumn, complete_rows};
use crate::inputs::{Class, ColumnKind, ColumnKinds, Dataset, Features};
use crate::io::TableReader;
use crate::kernel::Buffer;
use crate::outcomes::{Error, Result, ensure};
use crate::tables::frame::Frame;

/// More columns than this are named only on demand, as their names would take longer than their fit.
const NAMED_COLUMNS: usize = 1 << 16;

/// A [`Formula`](crate::Formula) with the levels, knots, fill values and word weights of its training rows. It makes the same
/// features of any frame, for any learner, and can be saved.
///
/// ```
/// use logitron::{Formula, Frame, LogisticRegression};
///
/// let frame = Frame::new().with("y", [0, 1, 1, 0])?.with("x", [1, 2, 3, 4])?.with("arm", ["a", "b", "c", "c"])?;
/// let formula = Formula::new("y ~ arm * log(x)")?.fit(&frame)?;
/// assert_eq!(formula.term_names(), ["arm", "log(x)", "arm:log(x)"]);
/// assert_eq!(formula.term_columns(), [0..2, 2..3, 3..5]);
/// assert_eq!(formula.term_variables()[2], ["arm", "x"]);
/// assert!(formula.variables() == ["arm", "x"] && formula.has_intercept());
///
/// let model = LogisticRegression::new().l2(0.1).fit_with(&formula.dataset(&frame)?)?;
/// assert_eq!(model.predict(&formula.features(&frame)?)?.len(), 4);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FittedFormula {
    pub(crate) encoder: Arc<Encoder>,
    /// The one that was named.
    pub(crate) event: Option<Class>,
    pub(super) dropped: usize,
    pub(crate) weight_column: Option<WeightColumn>,
}

impl PartialEq for FittedFormula {
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (&self.encoder, &other.encoder);
        (&a.plan, &a.bases, &a.fills, &self.event) == (&b.plan, &b.bases, &b.fills, &other.event)
    }
}

impl FittedFormula {
    /// The formula, as it was written.
    pub fn text(&self) -> &str {
        &self.encoder.plan.text
    }

    /// Whether the model is to have an intercept, which is no feature.
    pub fn has_intercept(&self) -> bool {
        self.encoder.plan.intercept
    }

    /// The names of the columns that a row needs to be predicted.
    pub fn variables(&self) -> &[String] {
        &self.encoder.plan.variables
    }

    /// The number of features.
    pub fn feature_count(&self) -> usize {
        self.encoder.layout(Space::Features).width
    }

    /// Their names, such as `sex=male:log(fare)` or `ns(age, 4)[2]`.
    pub fn feature_names(&self) -> Vec<String> {
        (0..self.feature_count())
            .map(|column| self.encoder.name(Space::Features, column))
            .collect()
    }

    /// One of those, or `None` past the last. With a hash, there may be millions.
    ///
    /// ```
    /// let frame = logitron::Frame::new().with("y", [0, 1])?.with("arm", ["a", "b"])?;
    /// assert_eq!(logitron::Formula::new("y ~ arm")?.fit(&frame)?.feature_name(0).unwrap(), "arm=b");
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn feature_name(&self, column: usize) -> Option<String> {
        (column < self.feature_count()).then(|| self.encoder.name(Space::Features, column))
    }

    /// The terms: main effects first, then interactions, the flags of imputed numbers, and last the random effects. An offset is none.
    pub fn term_names(&self) -> Vec<String> {
        (0..self.encoder.plan.terms.len())
            .map(|term| self.encoder.plan.term_name(term))
            .collect()
    }

    /// The features that each term has.
    pub fn term_columns(&self) -> Vec<Range<usize>> {
        self.encoder
            .layout(Space::Features)
            .terms
            .iter()
            .map(|(columns, _)| columns.clone())
            .collect()
    }

    /// The [`variables`](Self::variables) that each term reads.
    pub fn term_variables(&self) -> Vec<Vec<&str>> {
        let plan = &self.encoder.plan;
        let read = |parts: &Vec<_>| {
            BTreeSet::from_iter(
                parts
                    .iter()
                    .flat_map(|part: &Part| plan.atoms[part.atom].call.variables()),
            )
        };
        plan.terms
            .iter()
            .map(|parts| {
                read(parts)
                    .into_iter()
                    .map(|j| plan.variables[j].as_str())
                    .collect()
            })
            .collect()
    }

    /// The number of training rows that `drop_incomplete` left out.
    pub fn dropped_rows(&self) -> usize {
        self.dropped
    }

    /// A reader for later files. It knows the training file's words for a missing value, its decimal mark, and its columns of amounts and of text.
    pub fn reader(&self) -> TableReader {
        TableReader::new().coding(&self.encoder.coding)
    }

    /// The features of a frame's rows, without any offsets, which [`dataset`](Self::dataset) has. They are sparse if there is a factor, a hash or words.
    ///
    /// # Errors
    /// If a column is absent; or with its row, for a missing value, an unseen level or a value outside a function's domain.
    pub fn features(&self, frame: &Frame) -> Result<Features<'static, f64>> {
        let (x, _) = self.encoder.matrix(
            &self.encoder.rows(frame)?,
            (frame.rows(), &Some),
            Space::Features,
        )?;
        Ok(x.named(self.short_names()))
    }

    /// The response of each row, unless that is a missing value.
    pub(crate) fn labels(&self, frame: &Frame) -> Result<Vec<Option<Class>>> {
        ensure!(
            self.encoder.plan.trials.is_none(),
            Shape,
            "the response counts successes out of trials, so a row has no one label"
        );
        let Labels {
            classes: labels,
            missing: missing_values,
            ..
        } = Labels::read(&self.encoder.plan, frame, &self.encoder.coding, &|_| true)?;
        Ok(labels
            .into_iter()
            .enumerate()
            .map(|(row, label)| missing_values.binary_search(&row).is_err().then_some(label))
            .collect())
    }

    /// The response of a frame's rows, and their weights by the column that it was fitted with. A shard may have no complete row.
    pub(crate) fn response(
        &self,
        frame: &Frame,
        is_shard: bool,
    ) -> Result<(Response, Option<Vec<f64>>)> {
        let column = self.weight_column.as_ref();
        if let Some(WeightColumn { name, .. }) = column {
            let lacking = |error: Error| {
                error.within("the model was fitted with weights, so these rows need them too, if only as ones")
            };
            frame.column(name).map(drop).map_err(lacking)?;
        }
        let roles = Roles {
            weight: column.map(|column| column.name.as_str()),
            declared_weights: column.and_then(|column| column.declared),
            is_shard,
            ..Roles::default()
        };
        let (response, weights, _) =
            complete_rows(&self.encoder.plan, frame, &self.encoder.coding, roles)?;
        Ok((response, weights))
    }

    /// What it is for a row to have a class, such as `churn = yes`.
    pub(crate) fn outcome(&self, class: &str) -> String {
        let plan = &self.encoder.plan;
        let response = plan.response.trim_matches('`');
        match (&plan.trials, class) {
            (Some(_), "1") => response.to_owned(),
            (Some(_), _) => format!("not {response}"),
            (None, _) => format!("{response} = {class}"),
        }
    }

    /// The features with their labels, offsets and names, for a learner's `fit_with`. Under `drop_incomplete`, an incomplete row
    /// has a weight of 0. A penalty on it is standardised, as in a pipeline.
    ///
    /// # Errors
    /// As for [`features`](Self::features), or if the response is absent.
    pub fn dataset(&self, frame: &Frame) -> Result<Dataset<'static, f64, Class>> {
        let (response, weights, dropped) = complete_rows(
            &self.encoder.plan,
            frame,
            &self.encoder.coding,
            Roles::default(),
        )?;
        let mut data = self.labelled(frame, &response, weights.map(Into::into))?;
        data.dropped_rows = dropped;
        data.filled_rows = self.count_filled_rows(frame, &data, false);
        Ok(data)
    }

    /// The fitted rows in which a value is filled in, for inference. There may be none unless that `is_allowed`.
    pub(crate) fn count_filled_rows(
        &self,
        frame: &Frame,
        data: &Dataset<'_, f64, Class>,
        is_allowed: bool,
    ) -> Result<usize> {
        if !self.encoder.plan.options.impute {
            return Ok(0);
        }
        let rows = self.encoder.rows(frame)?;
        let first_filled = |row: usize| self.encoder.filled(&rows, row).next();
        let filled = Vec::from_iter(data.weighted_rows()?.into_iter().filter_map(first_filled));
        if let Some(&variable) = filled.first() {
            ensure!(
                is_allowed,
                Unsupported,
                "{} rows have a value that is filled in, such as of `{}`. That can bias every estimate, and its errors would not show it: set `drop_incomplete` in place of `impute`, or insist with the pipeline's `allow_imputed`",
                filled.len(),
                self.variables()[variable]
            );
        }
        Ok(filled.len())
    }

    pub(super) fn labelled(
        &self,
        frame: &Frame,
        response: &Response,
        weights: Option<Buffer<'static, f64>>,
    ) -> Result<Dataset<'static, f64, Class>> {
        let pick = |row: usize| {
            weights
                .as_ref()
                .is_none_or(|weights| weights[row] > 0.0)
                .then_some(row)
        };
        let (x, offsets) = self.encoder.matrix(
            &self.encoder.rows(frame)?,
            (frame.rows(), &pick),
            Space::Features,
        )?;
        let mut data = response
            .dataset(x.named(self.short_names()))?
            .owning(weights, offsets.map(Into::into));
        data.kinds = self.column_kinds();
        data.event = self.event.clone();
        Ok(data)
    }

    pub(crate) fn column_kinds(&self) -> ColumnKinds {
        let Encoder { plan, bases, .. } = &*self.encoder;
        let has_units = |axis: &Axis| match bases[axis.atom] {
            Basis::Plain => !matches!(plan.atoms[axis.atom].call, Call::IsMissing(_)),
            Basis::Polynomial(_) | Basis::Spline(_) => true,
            _ => false,
        };
        let mut runs = Vec::new();
        for (columns, axes) in &self.encoder.layout(Space::Features).terms {
            if !columns.is_empty() && !axes.iter().all(has_units) {
                let kind = if axes.iter().any(has_units) {
                    ColumnKind::Crossed
                } else {
                    ColumnKind::Indicator
                };
                runs.push((columns.clone(), kind));
            }
        }
        let is_variable = |parts: &Vec<Part>| parts.len() == 1 && plan.atoms[parts[0].atom].is_bare;
        ColumnKinds {
            runs: runs.into(),
            by_formula: true,
            are_derived: !plan.terms.iter().all(is_variable),
            own_term: plan.own_atom().map(Arc::from),
        }
    }

    fn short_names(&self) -> Option<Arc<[String]>> {
        (self.feature_count() <= NAMED_COLUMNS).then(|| self.feature_names().into())
    }

    /// Names the column of a fit's error, where the fit could only number it.
    pub(crate) fn explain(&self, error: Error) -> Error {
        match error
            .column()
            .filter(|&column| self.feature_count() > NAMED_COLUMNS && column < self.feature_count())
        {
            Some(column) => error.within(format_args!(
                "`{}`",
                self.encoder.name(Space::Features, column)
            )),
            None => error,
        }
    }
}
