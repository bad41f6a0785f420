//! Answers as JSON: an object for each row, or one object with a list for each field.

use std::io::{self, Seek, Write};

use logitron::{Guess, Reason, Result};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};
use tempfile::SpooledTempFile;

use super::form::{Columns, Form, Row};
use super::job::Totals;
use crate::advice::with_flags;
use crate::console::write_json;
use crate::scoring::{Answer, Outcome};

/// A longer list waits on disk.
const LIST_IN_MEMORY: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Prediction,
    /// By class, or as a list in the classes' order.
    NamedFigures,
    Figures,
    /// A conditional model's.
    Score,
    Top,
    Reasons,
}

impl Field {
    fn all(columns: &Columns, figures: Self) -> Vec<Self> {
        if !columns.has_prediction {
            return vec![Self::Score];
        }
        let figures = if columns.top.is_some() {
            Self::Top
        } else {
            figures
        };
        [Self::Prediction, figures]
            .into_iter()
            .chain(columns.reasons.map(|_| Self::Reasons))
            .collect()
    }

    /// Its key in a row's object, and that of its list.
    fn keys(self, columns: &Columns) -> [&'static str; 2] {
        match self {
            Self::Prediction => ["prediction", "predictions"],
            Self::NamedFigures | Self::Figures if columns.are_probabilities => ["probabilities"; 2],
            Self::NamedFigures | Self::Figures => ["scores"; 2],
            Self::Score => ["score", "scores"],
            Self::Top => ["top"; 2],
            Self::Reasons => ["reasons"; 2],
        }
    }
}

struct FieldOf<'a>(Field, &'a Answer, &'a Columns);

impl Serialize for FieldOf<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let &Self(field, answer, columns) = self;
        let figure = |&class: &usize| answer.figures[class] + 0.0;
        match field {
            Field::Prediction => answer
                .class
                .map(|class| &columns.names[class])
                .serialize(out),
            Field::NamedFigures => out.collect_map(
                columns
                    .listed
                    .iter()
                    .map(|class| (&columns.names[*class], figure(class))),
            ),
            Field::Figures => out.collect_seq(columns.listed.iter().map(figure)),
            Field::Score => figure(&columns.listed[0]).serialize(out),
            Field::Top => {
                let key = if columns.are_probabilities {
                    "probability"
                } else {
                    "score"
                };
                let entry =
                    |class: usize| json!({"class": columns.names[class], key: figure(&class)});
                out.collect_seq(columns.highest(answer).into_iter().map(entry))
            }
            Field::Reasons => {
                let entry = |reason: &Reason| json!({"term": reason.term(), "feature": reason.feature(), "weight": reason.weight()});
                let object = |reasons: &logitron::Reasons| json!({"toward": reasons.class().to_string(), "terms": Value::from_iter(reasons.iter().map(entry))});
                answer.reasons.as_ref().map(object).serialize(out)
            }
        }
    }
}

/// JSON Lines.
pub struct Lines<'a> {
    columns: &'a Columns,
    fields: Vec<Field>,
}

impl<'a> Lines<'a> {
    pub fn new(columns: &'a Columns) -> Result<Self> {
        let fields = Field::all(columns, Field::NamedFigures);
        columns.check_names(
            fields
                .iter()
                .map(|field| field.keys(columns)[0])
                .chain(["error"]),
        )?;
        Ok(Self { columns, fields })
    }
}

impl Form for Lines<'_> {
    fn write_row(&self, row: &Row<'_>, streams: &mut [Vec<u8>]) -> io::Result<()> {
        let mut out = serde_json::Serializer::new(&mut streams[0]);
        let mut object = out.serialize_map(None)?;
        for (name, text) in self.columns.kept.iter().zip(row.kept()) {
            object.serialize_entry(name, text)?;
        }
        for &field in &self.fields {
            object.serialize_entry(
                field.keys(self.columns)[0],
                &row.answer()
                    .map(|answer| FieldOf(field, answer, self.columns)),
            )?;
        }
        if let Outcome::Bad(error) = row.outcome {
            object.serialize_entry("error", &with_flags(error))?;
        }
        SerializeMap::end(object)?;
        writeln!(streams[0])
    }

    fn has_written(&self, head: &str) -> bool {
        let first = serde_json::from_str::<Value>(head.lines().next().unwrap_or_default())
            .unwrap_or_default();
        self.fields
            .iter()
            .take(2)
            .all(|field| first.get(field.keys(self.columns)[0]).is_some())
    }
}

/// One object. Its lists wait until all rows are in.
pub struct Lists<'a> {
    columns: &'a Columns,
    fields: Vec<Field>,
    /// One for each field, and then one for any kept columns. Each entry has a comma in front.
    lists: Vec<SpooledTempFile>,
    drops_incomplete: bool,
}

impl<'a> Lists<'a> {
    pub fn new(columns: &'a Columns, drops_incomplete: bool) -> Self {
        let fields = Field::all(columns, Field::Figures);
        let count = fields.len() + usize::from(!columns.kept.is_empty());
        let lists = (0..count)
            .map(|_| SpooledTempFile::new(LIST_IN_MEMORY))
            .collect();
        Self {
            columns,
            fields,
            lists,
            drops_incomplete,
        }
    }

    /// All but the lists.
    fn summary(&self, totals: &Totals) -> Vec<(&str, Value)> {
        let Columns {
            names,
            listed,
            has_prediction,
            ..
        } = self.columns;
        let mut summary = vec![("rows", totals.answered.into())];
        summary.push(match has_prediction {
            true => (
                "classes",
                listed.iter().map(|&class| names[class].as_str()).collect(),
            ),
            false => ("scores_for", names[listed[0]].as_str().into()),
        });
        summary.extend(
            self.drops_incomplete
                .then(|| ("dropped_rows", totals.incomplete.into())),
        );
        summary.extend((totals.bad > 0).then(|| ("bad_rows", totals.bad.into())));
        summary.extend(totals.error_rate.map(|rate| ("test_error", rate.into())));
        summary.extend(
            (!totals.guesses.0.is_empty())
                .then(|| ("guesses", totals.guesses.0.iter().map(guess).collect())),
        );
        summary
    }
}

fn guess((guess, rows): (&Guess, &usize)) -> Value {
    match guess {
        Guess::Unseen { variable, level } => {
            json!({"variable": variable, "unseen": level, "rows": rows})
        }
        Guess::Filled { variable } => json!({"variable": variable, "filled": true, "rows": rows}),
        other => json!({"guess": other.to_string(), "rows": rows}),
    }
}

impl Form for Lists<'_> {
    fn streams(&self) -> usize {
        self.lists.len()
    }

    fn write_row(&self, row: &Row<'_>, streams: &mut [Vec<u8>]) -> io::Result<()> {
        streams.iter_mut().for_each(|stream| stream.push(b','));
        for (&field, stream) in self.fields.iter().zip(&mut *streams) {
            write_json(
                stream,
                &row.answer()
                    .map(|answer| FieldOf(field, answer, self.columns)),
            )?;
        }
        if let Some(stream) = streams.get_mut(self.fields.len()) {
            serde_json::Serializer::new(stream)
                .collect_map(self.columns.kept.iter().zip(row.kept()))?;
        }
        Ok(())
    }

    fn emit(&mut self, streams: &[Vec<u8>], _: &mut dyn Write) -> Result<()> {
        Ok(self
            .lists
            .iter_mut()
            .zip(streams)
            .try_for_each(|(list, entries)| list.write_all(entries))?)
    }

    fn finish(&mut self, totals: &Totals, out: &mut dyn Write) -> Result<()> {
        let summary = self
            .summary(totals)
            .into_iter()
            .map(|(key, value)| format!("\"{key}\":{value}"));
        write!(out, "{{{}", Vec::from_iter(summary).join(","))?;
        let keys = self
            .fields
            .iter()
            .map(|field| field.keys(self.columns)[1])
            .chain(["kept"]);
        for (key, list) in keys.zip(&mut self.lists) {
            write!(out, ",\"{key}\":[")?;
            list.seek(io::SeekFrom::Start(1))?;
            io::copy(list, out)?;
            write!(out, "]")?;
        }
        Ok(writeln!(out, "}}")?)
    }

    fn has_written(&self, head: &str) -> bool {
        head.starts_with("{\"rows\":")
            && head.contains(&format!(",\"{}\":[", self.fields[0].keys(self.columns)[1]))
    }
}
