//! A pipeline model's coefficients by name, and the model as it is printed.

use std::fmt;

use super::PipelineModel;
use crate::kernel::sort_by;
use crate::models::Coefficients;
use crate::outcomes::{Report, Result, escape_controls, fail, listing, write_table};
use crate::statistics::{number, write_own_penalties};
use crate::tables::frame::nearest;

/// Of a term with more coefficients, only so many of the largest are printed.
const PRINTED: usize = 12;

/// A coefficient before it is named.
#[derive(Clone, Copy)]
struct Coefficient {
    /// `None` for an intercept.
    column: Option<usize>,
    score: usize,
    value: f64,
}

impl PipelineModel {
    /// Each coefficient with its name, in the features' own units: `intercept`, `age`, `plan=basic` and so on. Where there are
    /// several scores, each name ends in its own, as `age [large]` does. A hash's buckets are listed unless they are 0.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let trial = Frame::new().with("cured", [10, 30])?.with("of", [40, 40])?.with("arm", ["control", "drug"])?;
    /// let model = Pipeline::new(Formula::new("cured ~ arm")?.trials("of"), LogisticRegression::new()).fit(&trial)?;
    /// assert!((model.coefficient("arm=drug")? - 9_f64.ln()).abs() < 1e-4);
    /// assert_eq!(model.coefficients()[0].0, "intercept");
    /// println!("{model}\n{}", model.report());
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn coefficients(&self) -> Vec<(String, f64)> {
        let scores = self.row_names();
        let all = self.by_term().into_iter().flatten();
        all.map(|own| (self.name_of(own, &scores), own.value))
            .collect()
    }

    /// The one of the [`coefficients`](Self::coefficients) that has this name, in any letter case.
    ///
    /// # Errors
    /// If none has it.
    pub fn coefficient(&self, name: &str) -> Result<f64> {
        let all = self.coefficients();
        let names = || all.iter().map(|(name, _)| name.as_str());
        let unknown = || match nearest(name, names()) {
            Some(near) => fail!(
                InvalidSetting,
                "there is no coefficient `{name}`. Did you mean `{near}`?"
            ),
            None => fail!(
                InvalidSetting,
                "there is no coefficient `{name}`: the model has {}",
                listing(names())
            ),
        };
        let alike = Vec::from_iter(
            all.iter()
                .filter(|own| own.0.to_lowercase() == name.to_lowercase()),
        );
        let found = match alike[..] {
            [only] => Some(only),
            _ => alike.into_iter().find(|own| own.0 == name),
        };
        found.map(|own| own.1).ok_or_else(unknown)
    }

    /// How the fit went, with the penalty that any tuning chose.
    pub fn report(&self) -> &Report {
        self.model.report()
    }

    /// The intercepts, and then the coefficients of each term.
    fn by_term(&self) -> Vec<Vec<Coefficient>> {
        let matrix = self.model.coefficients();
        let at = |column: Option<usize>| {
            let matrix = &matrix;
            (0..self.outputs()).map(move |score| Coefficient {
                column,
                score,
                value: column.map_or(self.intercepts[score], |column| matrix[(score, column)]),
            })
        };
        let has_intercept = self.formula.has_intercept()
            && self.model.scorer.cuts().is_none()
            && !self.model.is_conditional;
        let mut terms = vec![Vec::from_iter(at(None).filter(|_| has_intercept))];
        for (term, columns) in self.formula.term_columns().into_iter().enumerate() {
            let is_hashed = self.formula.is_hashed(term);
            terms.push(
                columns
                    .map(Some)
                    .flat_map(at)
                    .filter(|own| !is_hashed || own.value != 0.0)
                    .collect(),
            );
        }
        terms
    }

    fn name_of(&self, Coefficient { column, score, .. }: Coefficient, scores: &[String]) -> String {
        let name = match column.map(|column| self.column_name(column)) {
            None => "intercept".to_owned(),
            Some(name) if name == "intercept" => format!("`{name}`"),
            Some(name) => name,
        };
        if scores.len() > 1 {
            format!("{name} [{}]", scores[score])
        } else {
            name
        }
    }
}

/// The formula, what the scores speak for, how the fit went, and the coefficients. A long term has only its largest.
impl fmt::Display for PipelineModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scores = self.row_names();
        writeln!(
            f,
            "{}",
            escape_controls(&Vec::from_iter(self.formula.text().split_whitespace()).join(" "))
        )?;
        write!(
            f,
            "Classes {}",
            listing(self.classes().iter().map(|class| format!("{class:?}")))
        )?;
        if let Some((event, threshold)) = self.event().zip(self.threshold()) {
            write!(
                f,
                "; predicts {event:?} above a probability of {}",
                number(threshold)
            )?;
        }
        writeln!(f, "\n{}\n", self.report())?;

        let heading = match &scores[..] {
            [score] => format!("toward {score}"),
            _ => "coefficient".to_owned(),
        };
        let mut rows = vec![vec![String::new(), heading]];
        // A curve's coefficients mean nothing one by one.
        let is_printed = |place: &usize| {
            place
                .checked_sub(1)
                .is_none_or(|term| !self.formula.is_smooth(term))
        };
        for (_, mut term) in self
            .by_term()
            .into_iter()
            .enumerate()
            .filter(|(place, _)| is_printed(place))
        {
            let unprinted = term.len().saturating_sub(PRINTED);
            if unprinted > 0 {
                sort_by(&mut term, |a, b| b.value.abs().total_cmp(&a.value.abs()));
            }
            rows.extend(
                term.into_iter()
                    .take(PRINTED)
                    .map(|own| vec![self.name_of(own, &scores), number(own.value)]),
            );
            rows.extend((unprinted > 0).then(|| vec![format!("  and {unprinted} smaller")]));
        }
        write_table(f, &rows)?;
        write_own_penalties(f, self.report().own_penalties())
    }
}
