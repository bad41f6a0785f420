//! Finding a spreadsheet's row of totals or means, which would otherwise be fitted as a class of its own.

use std::collections::BTreeMap;

use super::complete::{CompleteRows, Stored};
use crate::inputs::Class;
use crate::outcomes::{Result, fail};

/// A sheet shows its totals rounded, to two digits at the least.
const ROUNDING: f64 = 0.02;

/// Fewer cells than this can add up by chance, as 1, 2 and 3 do.
const TELLING_CELLS: usize = 10;

/// Refuses a row that is alone in its class, and that in most columns of numbers is the sum or the mean of the rest.
/// `classes` has the class of each of the label's spellings.
pub(super) fn check_totals(rows: &CompleteRows, classes: &[Class], stored: Stored) -> Result<()> {
    let schema = &rows.scan.schema;
    let Some(label) = schema.label() else {
        return Ok(());
    };
    let mut sizes: BTreeMap<&Class, usize> = BTreeMap::new();
    label
        .spellings
        .list
        .iter()
        .zip(classes)
        .for_each(|(spelling, class)| *sizes.entry(class).or_default() += spelling.count);
    let (lone, common): (Vec<_>, Vec<_>) = label
        .spellings
        .list
        .iter()
        .zip(classes)
        .partition(|(_, class)| sizes[class] == 1);
    if lone.is_empty() || common.len() < 2 {
        return Ok(());
    }
    // The label is the last column here. A column with words sums to NaN.
    let number = |class: &Class| class.as_number().unwrap_or(f64::NAN);
    let mut sums = rows.dropped_sums[..schema.width].to_vec();
    sums.extend(rows.dropped_sums.last());
    sums[schema.width] += common
        .iter()
        .map(|(it, class)| it.count as f64 * number(class))
        .sum::<f64>();
    rows.replay(stored, |row, cells| {
        if lone
            .binary_search_by_key(&row, |(spelling, _)| spelling.first.row)
            .is_err()
        {
            sums.iter_mut()
                .zip(cells)
                .for_each(|(sum, cell)| *sum += cell);
        }
    })?;
    let others = rows.scan.rows + rows.dropped - lone.len();
    for (spelling, class) in lone {
        let mut cells = stored(spelling.first.row..spelling.first.row + 1)?;
        cells.push(number(class));
        if are_totals(&cells, &sums, others) {
            return Err(fail!(
                Format,
                "line {} holds the totals or means of the other rows, and its label {class:?} is no class: remove it, or set `skip_last_rows`, to 0 if it is data",
                spelling.first.line
            ));
        }
    }
    Ok(())
}

/// Whether most of a row's `cells` are the `sums` or the means of some `others`. The label comes last.
pub(crate) fn are_totals(cells: &[f64], sums: &[f64], others: usize) -> bool {
    let is_telling = |sum: &f64| sum.is_finite() && *sum != 0.0;
    let is_near =
        |value: f64, sum: f64| is_telling(&sum) && (value - sum).abs() <= ROUNDING * sum.abs();
    // A row can lie near the mean by chance, but then its label is neither a fraction nor the sum.
    let label = cells[cells.len() - 1];
    let may_be_mean = label.fract().abs() > 0.0 || is_near(label, sums[sums.len() - 1]);
    let agrees = |&(&sum, &cell): &(&f64, &f64)| {
        is_near(cell, sum) || may_be_mean && is_near(cell * others as f64, sum)
    };
    let agreeing = sums.iter().zip(cells).filter(agrees).count();
    2 * agreeing > sums.iter().copied().filter(is_telling).count()
        && agreeing * others >= TELLING_CELLS
}
