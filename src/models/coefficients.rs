//! Any linear model's coefficients as one named matrix, for tables and pictures.
#![cfg_attr(
    not(feature = "plot"),
    allow(dead_code, reason = "only pictures show the names")
)]

use nalgebra::DMatrix;

use super::{Decoder, Ensemble, Linear, Model, MultilabelModel, OrdinalModel, pairs};
use crate::inputs::{feature_name, spell};
use crate::kernel::Real;

pub(crate) trait Coefficients {
    /// A row for each linear score, and a column for each feature.
    fn matrix(&self) -> DMatrix<f64>;

    /// What each row speaks for.
    fn row_names(&self) -> Vec<String>;

    fn column_name(&self, column: usize) -> String;

    /// What the model predicts, if one name says it.
    fn outcome(&self) -> Option<String> {
        <[String; 1]>::try_from(self.row_names())
            .ok()
            .map(|[name]| name)
    }
}

/// What the one row of an ordinal model speaks for.
pub(crate) const HIGHER_CLASSES: &str = "the higher classes";

/// What a feature or the intercept adds to a label's log-odds. A softmax has a score for lacking the label too.
pub(crate) fn toward_label<T: Real>(by_score: &[T]) -> f64 {
    match by_score {
        [without, with] => with.to_f64() - without.to_f64(),
        _ => by_score[0].to_f64(),
    }
}

impl<L, S> Model<L, S> {
    /// What each of so many linear scores speaks for, where a strategy may join them by a `decoder`.
    pub(crate) fn names_of_scores(&self, scores: usize, decoder: Option<&Decoder>) -> Vec<String> {
        let name =
            |class: usize| spell(&self.classes[class]).unwrap_or_else(|| format!("class {class}"));
        match decoder {
            None if scores == 1 => vec![name(self.scored_class())],
            None | Some(Decoder::Largest) => (0..scores).map(name).collect(),
            Some(Decoder::Votes) => pairs(self.classes.len())
                .map(|(first, second)| format!("{} against {}", name(second), name(first)))
                .collect(),
            Some(Decoder::Codes(_)) => (0..scores)
                .map(|member| format!("member {member}"))
                .collect(),
        }
    }
}

impl<L, S> MultilabelModel<L, S> {
    pub(crate) fn label_names(&self) -> Vec<String> {
        let name =
            |(place, label): (usize, &L)| spell(label).unwrap_or_else(|| format!("label {place}"));
        self.labels.iter().enumerate().map(name).collect()
    }
}

impl<T: Real, L, F> Coefficients for Model<L, Linear<T, F>> {
    fn matrix(&self) -> DMatrix<f64> {
        self.scorer.coefficients.map(T::to_f64)
    }

    fn row_names(&self) -> Vec<String> {
        self.names_of_scores(self.scorer.intercepts.len(), None)
    }

    fn column_name(&self, column: usize) -> String {
        feature_name(self.feature_names.as_deref(), column)
    }
}

impl<T: Real, L, F> Coefficients for Model<L, Ensemble<Linear<T, F>>> {
    fn matrix(&self) -> DMatrix<f64> {
        self.scorer.stacked().coefficients.map(T::to_f64)
    }

    fn row_names(&self) -> Vec<String> {
        self.names_of_scores(self.scorer.members().len(), Some(&self.scorer.decoder))
    }

    fn column_name(&self, column: usize) -> String {
        feature_name(self.feature_names.as_deref(), column)
    }
}

impl<T: Real, L> Coefficients for OrdinalModel<L, T> {
    fn matrix(&self) -> DMatrix<f64> {
        self.scorer.linear.coefficients.map(T::to_f64)
    }

    fn row_names(&self) -> Vec<String> {
        vec![HIGHER_CLASSES.to_owned()]
    }

    fn column_name(&self, column: usize) -> String {
        feature_name(self.feature_names.as_deref(), column)
    }
}

impl<T: Real, L, F> Coefficients for MultilabelModel<L, Linear<T, F>> {
    fn matrix(&self) -> DMatrix<f64> {
        let entry = |label: usize, column: usize| {
            let own = self.members[label].scorer.coefficients.column(column);
            toward_label(own.as_slice())
        };
        DMatrix::from_fn(self.members.len(), self.members[0].features, entry)
    }

    fn row_names(&self) -> Vec<String> {
        self.label_names()
    }

    fn column_name(&self, column: usize) -> String {
        self.members[0].column_name(column)
    }
}
