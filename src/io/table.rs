use super::Coding;
use crate::inputs::{AsFeatures, Class, Dataset, Features};
use crate::outcomes::{Error, Result, ensure};

/// The contents of a file: features, and any labels and weights. It can be passed wherever features can, and a model
/// that has names for its features then checks them.
///
/// The [module's example](super) shows it in use.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) features: Features<'static, f64>,
    pub(crate) labels: Vec<Class>,
    pub(crate) weights: Option<Vec<f64>>,
    pub(crate) coding: Coding,
    pub(crate) dropped: Vec<usize>,
    /// For the first missing label or weight, where other rows have one.
    pub(crate) unfit: Option<Error>,
}

impl Table {
    /// The features with their labels, weights and names, for a learner's `fit_with`.
    ///
    /// # Errors
    /// If the file had no labels, or some row lacks its label or its weight.
    pub fn dataset(&self) -> Result<Dataset<'_, f64, Class>> {
        if let Some(error) = &self.unfit {
            return Err(error.clone());
        }
        ensure!(
            self.labels.len() == self.features.rows(),
            Shape,
            "the file has no column of labels, so it can only be predicted"
        );
        let mut data =
            Dataset::new(&self.features, &self.labels)?.indicators(self.coding.indicators());
        data.dropped_rows = self.dropped.len();
        if let Some(weights) = &self.weights {
            data = data.weights(weights);
        }
        Ok(self
            .feature_names()
            .into_iter()
            .fold(data, Dataset::feature_names))
    }

    /// The features: dense for a delimited table, sparse for LIBSVM text.
    pub fn features(&self) -> &Features<'static, f64> {
        &self.features
    }

    /// A label for each row. There are none if a table that was read with a coding lacks their column, or any cell of it.
    pub fn labels(&self) -> &[Class] {
        &self.labels
    }

    /// A weight for each row, if a column of them was named.
    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    /// The names of the features of a delimited table.
    pub fn feature_names(&self) -> Option<Vec<String>> {
        self.coding.feature_names()
    }

    /// How to read another file alike.
    pub fn coding(&self) -> &Coding {
        &self.coding
    }

    /// The number of incomplete rows that were left out.
    pub fn dropped_rows(&self) -> usize {
        self.dropped.len()
    }

    /// The places of those rows among the file's rows of data, counted from 0, for lining predictions up with the file.
    pub fn dropped_positions(&self) -> &[usize] {
        &self.dropped
    }
}

impl AsFeatures for Table {
    type Scalar = f64;
    fn as_features(&self) -> Result<Features<'_, f64>> {
        Ok(self
            .features
            .clone()
            .named(self.feature_names().map(Into::into)))
    }
}
