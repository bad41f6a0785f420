//! The columns by which folds split a frame: its groups, its times and its label.

use super::complete_groups;
use super::rows::Rows;
use crate::inputs::{Class, Dataset, Features};
use crate::io::Values;
use crate::outcomes::{Result, ensure, fail};
use crate::tables::frame::{Cell, Frame};
use crate::tuning::{Divisible, Division, Folds};

impl Folds {
    /// With the values of any column that they name, which a row that `is_used` has to have.
    pub(super) fn on_frame(
        &self,
        frame: &Frame,
        label: &str,
        is_used: &dyn Fn(usize) -> bool,
    ) -> Result<Self> {
        self.with_columns(
            label,
            |column| complete_groups(frame, column, is_used),
            |column| ranked_times(frame, column, is_used),
        )
    }
}

impl Divisible for Frame {
    fn divide(&self, folds: &Folds) -> Result<Division> {
        ensure!(self.rows() > 0, Shape, "there are no rows to split");
        let label = folds.label_of_frame()?;
        let labels = match label {
            Some(label) => classes_of(self, label)?,
            None => vec![Class::from(0); self.rows()],
        };
        let is_used = |row: usize| self.origin.empty_rows.binary_search(&row).is_err();
        let weights = Vec::from_iter((0..self.rows()).map(|row| f64::from(is_used(row))));
        let no_features = Features::row_major(&weights, 1)?;
        let rows = Dataset::of(no_features, labels.into())?.weights(&weights);
        folds
            .on_frame(self, label.unwrap_or_default(), &is_used)?
            .divide_labels(&rows)
    }

    fn part(&self, rows: &[usize], _: Option<Vec<[f64; 2]>>) -> Result<Self> {
        self.select_rows(rows)
    }
}

/// A row that has none joins the first class, since the formula will say what becomes of it.
fn classes_of(frame: &Frame, column: &str) -> Result<Vec<Class>> {
    let class = |cell: Cell<'_>| (cell != Cell::Missing).then(|| Class::from(cell.to_string()));
    let first = frame.column(column)?.find_map(class).unwrap_or(0.into());
    let classes = Vec::from_iter(
        frame
            .column(column)?
            .map(|cell| class(cell).unwrap_or_else(|| first.clone())),
    );
    crate::inputs::check_discrete(&classes).map_err(|error| error.within("`stratify_by`"))?;
    Ok(classes)
}

/// A number for each row that sorts as its time does.
fn ranked_times(
    frame: &Frame,
    column: &str,
    is_used: &dyn Fn(usize) -> bool,
) -> Result<Vec<Option<u64>>> {
    let names = [column.to_owned()];
    let rows = Rows::of_frame(frame, &names, &frame.coding)?;
    let time = |row: usize| {
        if !is_used(row) {
            return Ok(0.0);
        }
        let time = match rows.values(0) {
            Some(Values::Numbers(_)) => rows.known_number(0, row)?,
            _ => rows.known_moment(0, None, row).map_err(|_| {
                let cell = rows.cell(0, row);
                let error = fail!(Format, "\"{cell}\" is no number, and no date such as 2024-12-31: write it so, or give each row's time to `Folds::by_time`");
                rows.at(error, 0, row)
            })?.map(|moment| moment.days()),
        };
        time.ok_or_else(|| {
            rows.at(
                fail!(
                    InvalidValue,
                    "its time is missing. Fill it in, or drop the row"
                ),
                0,
                row,
            )
        })
    };
    let times: Vec<f64> = (0..frame.rows()).map(time).collect::<Result<_>>()?;
    let mut sorted = times.clone();
    sorted.sort_unstable_by(f64::total_cmp);
    let rank = |time: &f64| Some(sorted.partition_point(|other| other < time) as u64);
    Ok(times.iter().map(rank).collect())
}
