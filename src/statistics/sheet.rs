//! A table of names and numbers as aligned text, Markdown and CSV. In each, a user's name stays text.

use std::fmt;

use crate::outcomes::{csv_cell, write_table};

/// Five significant digits.
pub(crate) fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size if (1e-3..1e5).contains(&size) => {
            format!("{value:.*}", (4 - size.log10().floor() as i32) as usize)
        }
        _ => format!("{value:.4e}"),
    }
}

pub(crate) fn p_value(p: f64) -> String {
    match p {
        ..1e-300 => "<1e-300".to_owned(),
        ..1e-4 => format!("{p:.1e}"),
        _ => format!("{p:.4}"),
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Figure {
    Number(f64),
    PValue(f64),
    #[cfg_attr(not(feature = "frames"), allow(dead_code))]
    Count(usize),
    Absent,
}

impl Figure {
    fn rounded(self) -> String {
        match self {
            Self::Number(value) => number(value),
            Self::PValue(p) => p_value(p),
            other => other.exact(),
        }
    }

    fn exact(self) -> String {
        match self {
            Self::Number(value) | Self::PValue(value) => format!("{value:?}"),
            Self::Count(count) => count.to_string(),
            Self::Absent => String::new(),
        }
    }
}

/// Each row has some names, and then its figures.
pub(crate) struct Sheet {
    pub header: Vec<String>,
    pub rows: Vec<(Vec<String>, Vec<Figure>)>,
}

impl Sheet {
    fn cells(
        &self,
        name: fn(&str) -> String,
        figure: impl Fn(Figure) -> String,
    ) -> Vec<Vec<String>> {
        let row = |(names, figures): &(Vec<String>, Vec<Figure>)| {
            names
                .iter()
                .map(|own| name(own))
                .chain(figures.iter().map(|&own| figure(own)))
                .collect()
        };
        [self.header.iter().map(|own| name(own)).collect()]
            .into_iter()
            .chain(self.rows.iter().map(row))
            .collect()
    }

    pub fn markdown(&self) -> String {
        let (mut rows, names) = (
            self.cells(markdown_text, |figure| markdown_text(&figure.rounded())),
            self.rows.first().map_or(1, |row| row.0.len()),
        );
        rows.insert(
            1,
            (0..self.header.len())
                .map(|column| if column < names { "---" } else { "---:" }.to_owned())
                .collect(),
        );
        rows.iter()
            .map(|row| format!("| {} |\n", row.join(" | ")))
            .collect()
    }

    #[cfg(feature = "frames")]
    pub fn columns(&self) -> Vec<(String, Vec<crate::Cell<'static>>)> {
        let mut columns = Vec::from_iter(self.header.iter().map(|name| (name.clone(), Vec::new())));
        for (names, figures) in &self.rows {
            let names = names
                .iter()
                .map(|name| crate::Cell::Text(name.clone().into()));
            let figures = figures.iter().map(|&figure| match figure {
                Figure::Number(value) | Figure::PValue(value) => value.into(),
                Figure::Count(count) => count.into(),
                Figure::Absent => crate::Cell::Missing,
            });
            for ((_, cells), cell) in columns.iter_mut().zip(names.chain(figures)) {
                cells.push(cell);
            }
        }
        columns
    }

    pub fn csv(&self) -> String {
        self.cells(csv_text, Figure::exact)
            .iter()
            .map(|row| row.join(",") + "\n")
            .collect()
    }
}

impl fmt::Display for Sheet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_table(f, &self.cells(str::to_owned, Figure::rounded))
    }
}

/// Escapes all that could end a cell, or start emphasis, code, maths, a link or a tag.
fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        if letter == '@' {
            // GitHub links an e-mail address even if it is escaped, but not across a piece of code.
            escaped.push_str("`@");
            escaped.extend(std::iter::from_fn(|| letters.next_if_eq(&'@')));
            escaped.push('`');
        } else if letter.is_control() {
            escaped.push_str(&letter.escape_default().to_string().replace('\\', r"\\"));
        } else {
            escaped.extend(r"\`*_[]<>|&~$!".contains(letter).then_some('\\'));
            escaped.push(letter);
        }
    }
    escaped.replace("://", r"\://").replace("www.", r"www\.")
}

/// Text is always in quotes.
fn csv_text(text: &str) -> String {
    match csv_cell(text) {
        cell if cell.starts_with('"') => cell.into_owned(),
        cell => format!("\"{cell}\""),
    }
}

/// A class's name without the quotes that messages give it.
pub(crate) fn unquoted(name: &str) -> String {
    let inner = name
        .strip_prefix('"')
        .and_then(|name| name.strip_suffix('"'));
    inner.map_or_else(
        || name.to_owned(),
        |inner| {
            inner
                .split(r"\\")
                .map(|part| part.replace(r#"\""#, "\""))
                .collect::<Vec<_>>()
                .join(r"\")
        },
    )
}
