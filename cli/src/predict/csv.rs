//! Answers as CSV, and as bare labels.

use std::io::{self, Write};

use logitron::Result;
use logitron::io::csv_cell;

use super::form::{Columns, Form, Row};
use crate::console::{printable, write_json};
use crate::scoring::Answer;

pub struct Csv<'a> {
    columns: &'a Columns,
    /// The headings after those of the kept columns.
    headings: Vec<String>,
    /// Each class as a cell.
    classes: Vec<String>,
}

impl<'a> Csv<'a> {
    pub fn new(columns: &'a Columns) -> Result<Self> {
        let figure = if columns.are_probabilities {
            "p"
        } else {
            "score"
        };
        let mut headings = Vec::from_iter(columns.has_prediction.then(|| "prediction".to_owned()));
        match columns.top {
            Some(top) => headings.extend(
                (1..=top)
                    .flat_map(|rank| [format!("class_{rank}"), format!("{figure}_class_{rank}")]),
            ),
            None => headings.extend(
                columns
                    .listed
                    .iter()
                    .map(|&class| format!("{figure}_{}", columns.names[class])),
            ),
        }
        if let Some(reasons) = columns.reasons {
            headings.push("reasons_toward".to_owned());
            headings.extend(
                (1..=reasons).flat_map(|rank| [format!("reason_{rank}"), format!("weight_{rank}")]),
            );
        }
        columns.check_names(headings.iter().map(String::as_str))?;
        let classes = columns
            .names
            .iter()
            .map(|name| csv_cell(name).into_owned())
            .collect();
        Ok(Self {
            columns,
            headings,
            classes,
        })
    }

    fn write_answer(&self, answer: &Answer, line: &mut Line<'_>) -> io::Result<()> {
        if let Some(class) = answer.class {
            line.cell(&self.classes[class]);
        }
        if self.columns.top.is_some() {
            for class in self.columns.highest(answer) {
                line.cell(&self.classes[class]);
                line.number(answer.figures[class])?;
            }
        } else {
            self.columns
                .listed
                .iter()
                .try_for_each(|&class| line.number(answer.figures[class]))?;
        }
        if let Some(reasons) = &answer.reasons {
            line.cell(&csv_cell(&reasons.class().to_string()));
            for reason in reasons.iter() {
                line.cell(&csv_cell(reason.feature().unwrap_or(reason.term())));
                line.number(reason.weight())?;
            }
        }
        Ok(())
    }
}

fn joined<'a>(headings: impl Iterator<Item = &'a String>) -> String {
    Vec::from_iter(headings.map(|heading| csv_cell(heading))).join(",")
}

impl Form for Csv<'_> {
    fn start(&mut self, out: &mut dyn Write) -> Result<()> {
        Ok(writeln!(
            out,
            "{}",
            joined(self.columns.kept.iter().chain(&self.headings))
        )?)
    }

    fn write_row(&self, row: &Row<'_>, streams: &mut [Vec<u8>]) -> io::Result<()> {
        let mut line = Line {
            out: &mut streams[0],
            cells: 0,
        };
        row.kept().for_each(|text| line.cell(&csv_cell(text)));
        if let Some(answer) = row.answer() {
            self.write_answer(answer, &mut line)?;
        }
        line.end(self.columns.kept.len() + self.headings.len());
        Ok(())
    }

    /// A file that has more columns at its end has been worked on since.
    fn has_written(&self, head: &str) -> bool {
        let header = format!(",{}", head.lines().next().unwrap_or_default());
        let figures = self
            .headings
            .iter()
            .take_while(|heading| *heading != "reasons_toward");
        let header = header.split(",reasons_toward,").next().unwrap_or_default();
        header.ends_with(&format!(",{}", joined(figures)))
    }
}

struct Line<'a> {
    out: &'a mut Vec<u8>,
    cells: usize,
}

impl Line<'_> {
    fn cell(&mut self, text: &str) {
        if self.cells > 0 {
            self.out.push(b',');
        }
        self.cells += 1;
        self.out.extend_from_slice(text.as_bytes());
    }

    /// JSON has the fewest digits that give the number back, and an exponent where that is shorter.
    fn number(&mut self, number: f64) -> io::Result<()> {
        self.cell("");
        write_json(self.out, &(number + 0.0))
    }

    /// Fills it up with empty cells. A single one is quoted, since a blank line is no row.
    fn end(mut self, cells: usize) {
        while self.cells < cells {
            self.cell(if cells == 1 { "\"\"" } else { "" });
        }
        self.out.push(b'\n');
    }
}

/// A line for each row, with its label or a conditional model's score.
pub struct Labels<'a>(pub &'a Columns);

impl Form for Labels<'_> {
    fn write_row(&self, row: &Row<'_>, streams: &mut [Vec<u8>]) -> io::Result<()> {
        let text = row.answer().map(|answer| match answer.class {
            Some(class) => printable(&self.0.names[class]),
            None => answer.figures[self.0.listed[0]].to_string(),
        });
        writeln!(streams[0], "{}", text.unwrap_or_default())
    }

    fn has_written(&self, _: &str) -> bool {
        false
    }
}
