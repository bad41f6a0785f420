//! Checking a formula's comparisons with text against the training rows. A mistyped level would be false in every row.

use super::arithmetic::Use;
use super::call::Call;
use super::levels::Levels;
use super::plan::{Plan, Variables};
use super::rows::{Rows, shown};
use crate::io::{Values, fold};
use crate::outcomes::{Result, ensure, fail, listing};
use crate::tables::frame::{Cell, Frame};

pub(super) fn check_comparisons(plan: &Plan, frame: &Frame) -> Result<()> {
    for atom in &plan.atoms {
        check_call(&atom.call, &atom.text, &plan.variables, frame)?;
    }
    let mut variables = Variables::default();
    let response = variables.atom(&plan.response)?;
    check_call(&response.call, &response.text, &variables.names, frame)
}

fn check_call(call: &Call, text: &str, names: &[String], frame: &Frame) -> Result<()> {
    for (variable, how) in call.uses() {
        if let Use::Text(levels) = how {
            let name = &names[variable..=variable];
            let rows = Rows::of_frame(frame, name, &frame.coding)?;
            if let Some(column) = rows
                .column(0)
                .filter(|column| !matches!(column.values, Values::Words(_)))
            {
                column.check_as_levels(frame.merge_spellings)?;
            }
            check_matches(levels, &rows, frame.rows())
                .map_err(|error| error.within(format_args!("`{text}`, column `{}`", name[0])))?;
        }
    }
    Ok(())
}

/// Some row has to match, and no two spellings that the frame keeps apart may match the same text.
fn check_matches(levels: &Levels, rows: &Rows<'_>, count: usize) -> Result<()> {
    let cells: Vec<Cell<'_>> = match rows.values(0) {
        Some(Values::Words(coded)) => coded.used_words().map(Cell::from).collect(),
        _ => {
            let matching = (0..count)
                .map(|row| rows.cell(0, row))
                .find(|cell| levels.find(cell).is_some());
            vec![matching.unwrap_or_else(|| rows.cell(0, 0))]
        }
    };
    let mut matched = vec![None; levels.names.len()];
    for cell in &cells {
        if let Some(level) = levels.find(cell)
            && let Some(other) = matched[level as usize].replace(cell)
        {
            return Err(fail!(
                Ambiguous,
                "a comparison cannot tell {} from {}: set `merge_spellings` to true if they are the same, or else use the column as a factor",
                shown(cell),
                shown(other)
            ));
        }
    }
    ensure!(
        matched.iter().any(Option::is_some),
        InvalidValue,
        "no row has {}, but only such as {}: correct the text",
        levels.listed(),
        listing(cells.iter().map(shown))
    );

    // A list may name what these rows lack, such as a rare code. But a word that is close to another level is mistyped.
    let others = || {
        cells
            .iter()
            .filter(|cell| levels.find(cell).is_none())
            .filter_map(Cell::as_text)
    };
    let absent = levels
        .names
        .iter()
        .zip(matched)
        .filter(|(_, cell)| cell.is_none());
    for (name, _) in
        absent.filter(|(name, _)| !name.contains(|letter: char| letter.is_ascii_digit()))
    {
        let is_close = |other: &&str| {
            4 * strsim::osa_distance(&fold(name), &fold(other)) <= name.chars().count()
        };
        if let Some(near) = others()
            .filter(|other| other.len() <= 2 * name.len())
            .find(is_close)
        {
            return Err(fail!(
                InvalidValue,
                "no row has {name:?}. Did you mean {near:?}? If not, take it off the list"
            ));
        }
    }
    Ok(())
}
