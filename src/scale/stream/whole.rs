//! What a survey has found of all shards together, checked as a dataset's rows are.

use std::sync::Arc;

use super::survey::{ShardColumns, Survey, check_total_weight};
use crate::inputs::Label;
use crate::inputs::{Names, Observations, Targets, check_crowding, settle_event};
use crate::kernel::{Dense, Design, Real};
use crate::outcomes::{Result, ensure, fail};

pub(super) struct Whole<L> {
    /// Those that have weight, sorted.
    pub classes: Vec<L>,
    /// The weight of each.
    pub totals: Vec<f64>,
    /// It carries the names and the width through the checks that rows in memory pass.
    pub no_rows: Observations<'static>,
    pub columns: ShardColumns,
    pub survey: Survey<L>,
}

impl<L: Label + Send> Whole<L> {
    pub fn new<T: Real>(mut survey: Survey<L>) -> Result<Self> {
        survey.check_listed()?;
        let Some(columns) = survey.columns.take() else {
            return Err(fail!(
                Shape,
                "there are no rows to fit, or every weight is zero"
            ));
        };
        let mut classes = Vec::new();
        let mut class_names = Vec::new();
        let mut totals = Vec::new();
        for (class, (name, total)) in std::mem::take(&mut survey.classes) {
            if total != 0.0 {
                classes.push(class);
                class_names.push(name);
                totals.push(total);
            }
        }
        let total: f64 = totals.iter().sum();
        check_total_weight(total)?;
        check_crowding(classes.len(), survey.rows, total)?;
        ensure!(
            classes.len() > 1,
            Classes,
            "every row has the class {}: a classifier needs rows of two classes or more",
            class_names[0]
        );

        let factor = |class| survey.listed.get(class).map_or(1.0, |&(_, factor)| factor);
        let names = Names {
            features: columns.names.clone(),
            classes: class_names.into(),
            kinds: columns.kinds.clone(),
            event: settle_event(&classes, survey.event.as_ref())
                .map_err(|error| error.within("`event`"))?,
            weights: survey.weights.kind,
            class_factors: (!survey.listed.is_empty())
                .then(|| classes.iter().map(factor).collect()),
            has_offsets: columns.offsets > 0,
            ..Names::default()
        };
        let no_rows = Observations {
            design: Design::dense(Dense::<T>::row_major(&[], 0, columns.width)),
            targets: Targets::Classes(Arc::default()),
            weights: None,
            weight_unit: 1.0,
            offsets: None,
            names,
        };
        Ok(Self {
            classes,
            totals,
            no_rows,
            columns,
            survey,
        })
    }
}
