//! Spools of files that workers share out, and on whose columns they then agree.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use super::coding::{Feature, Scheme};
use super::layout::Layout;
use super::levels::{Matching, Place, Spelling};
use super::lines::from_path;
use super::notation::Notation;
use super::ranges::{Part, share_out};
use super::{Class, LibsvmReader, Spool, TableReader};
use crate::base::{Result, ensure, fail, limits};
use crate::stream::{AllReduce, Message, Workers};

impl Spool {
    /// Parses this worker's share of a table, or of a folder of tables that each have the header.
    ///
    /// All workers call it with the same files. Each takes an even range of the bytes, and then they agree on the levels of
    /// each column of words. Files whose names start with `.` or `_` are passed over.
    ///
    /// ```no_run
    /// use logitron::io::{LibsvmReader, Spool, TableReader};
    /// use logitron::{AllReduce, LogisticRegression, Result};
    ///
    /// fn work(workers: &dyn AllReduce) -> Result<()> {
    ///     let learner = LogisticRegression::new().l2(1e-6);
    ///     learner.fit_across(&Spool::table_across(&TableReader::new(), "large.csv", workers)?, workers)?;
    ///     learner.fit_across(&Spool::libsvm_across(&LibsvmReader::new(), "folder", workers)?, workers)?;
    ///     Ok(())
    /// }
    /// ```
    ///
    /// # Errors
    /// As for [`table`](Self::table), with the worker, the file and its line; or if the files, or the parts of one, differ in
    /// their columns. All workers return the same.
    pub fn table_across(reader: &TableReader, path: impl AsRef<Path>, workers: &dyn AllReduce) -> Result<Vec<Self>> {
        let workers = Workers::new(workers)?;
        let parts = share_out(path.as_ref(), Some(reader.quotation_mark()), &workers)?;
        let own: Result<Vec<_>> =
            parts.iter().map(|part| from_path(&part.path, |file| table_part(reader, part, &file))).collect();
        let message = own
            .as_ref()
            .map_err(Clone::clone)
            .map(|own| own.iter().fold(Message::default(), |message, (_, found)| found.write(message)));
        let mut all = Vec::new();
        for mut message in workers.gather(message.map(|message| message.with([""; 0])))? {
            while let Some(found) = Found::read(&mut message)? {
                all.extend((!found.classes.is_empty()).then_some(found));
            }
        }
        let names = agree(reader, &all)?;
        let (own, empty): (Vec<_>, Vec<_>) =
            own?.into_iter().map(|(spool, _)| spool).partition(|spool| spool.rows() > 0);
        let mut dropped: usize = empty.iter().map(Self::dropped_rows).sum();
        Ok(own
            .into_iter()
            .map(|spool| names.apply(spool).recoded(|summary| summary.dropped += std::mem::take(&mut dropped)))
            .collect())
    }

    /// The same as [`table_across`](Self::table_across) for LIBSVM text. The workers agree on the first index and the width.
    ///
    /// # Errors
    /// As for [`libsvm`](Self::libsvm), with the worker, the file and its line. All workers return the same.
    pub fn libsvm_across(reader: &LibsvmReader, path: impl AsRef<Path>, workers: &dyn AllReduce) -> Result<Vec<Self>> {
        let workers = Workers::new(workers)?;
        let spool = |part: &Part| {
            from_path(&part.path, |file| {
                part.open(&file, 0).and_then(|(mut rows, lines, _)| Self::of_libsvm(reader, &mut rows, lines))
            })
        };
        let own: Result<Vec<Self>> = share_out(path.as_ref(), None, &workers)?.iter().map(spool).collect();
        let span = |spool: &Self| match spool.coding.scheme {
            Scheme::Indices { first, width } if width > 0 => vec![first as usize, first as usize + width],
            _ => Vec::new(),
        };
        let message = own.as_ref().map_err(Clone::clone).map(|own| Message::default().with(own.iter().flat_map(span)));
        let ends =
            workers.gather(message)?.iter_mut().map(Message::read::<usize>).collect::<Result<Vec<_>>>()?.concat();
        let (mut own, (_, width)) = (own?, reader.range()?);
        if let Some((&first, end)) = ends.iter().min().zip(ends.iter().max()) {
            own.iter_mut().for_each(|spool| {
                spool.coding.scheme = Scheme::Indices { first: first as u32, width: width.unwrap_or(end - first) }
            });
        }
        Ok(own)
    }
}

fn table_part(reader: &TableReader, part: &Part, mut file: &File) -> Result<(Spool, Found)> {
    reader.validate()?;
    let (layout, head) = Layout::detect(&mut file, reader)?;
    let (mut rows, lines, is_last) = part.open(file, head.len())?;
    let has_rows = rows.limit() > 0;
    let own = TableReader { skip_last: if is_last && has_rows { reader.skip_last } else { Some(0) }, ..reader.clone() };
    let spool = Spool::of_scan(|sink| own.scan_part(layout, &mut rows, lines, Some(sink)))?;
    // The reader knows a row of totals by the sums of all rows, which a part lacks.
    let may_have_totals = (lines > 0 || !is_last) && reader.skip_last != Some(0) && reader.coding.is_none();
    let [first, last] = if may_have_totals { spool.lone_classes()? } else { [None; 2] };
    let lone = first.filter(|_| lines == 0).into_iter().chain(last.filter(|_| is_last)).map(Class::to_string).collect();
    let found = Found::of(&spool, &part.path, lone);
    Ok((spool, found))
}

/// What a part of a table has.
struct Found {
    file: String,
    /// The features', each with its unit if it has one, and then the label's.
    columns: Vec<String>,
    decimal_comma: Vec<bool>,
    classes: Vec<String>,
    /// The classes of the file's first and last row, if no other row of this part has them.
    lone: Vec<String>,
    /// Of each feature. Numbers have none.
    levels: Vec<Vec<String>>,
}

impl Found {
    fn of(spool: &Spool, file: &Path, lone: Vec<String>) -> Self {
        let (coding, style) = (spool.coding(), spool.coding().style.as_ref());
        let features = if let Scheme::Columns { features, .. } = &coding.scheme { &features[..] } else { &[] };
        let named = |Feature { name, .. }: &Feature| match style.and_then(|style| style.units.get(name)) {
            Some(unit) if !unit.is_empty() => format!("{name} in {unit}"),
            _ => name.clone(),
        };
        Self {
            file: file.file_name().unwrap_or_default().display().to_string(),
            columns: features.iter().map(named).chain(coding.label().map(str::to_owned)).collect(),
            decimal_comma: style.and_then(|style| style.decimal_comma).into_iter().collect(),
            classes: spool.classes().iter().map(Class::to_string).collect(),
            lone,
            levels: features.iter().map(|feature| feature.levels.clone().unwrap_or_default()).collect(),
        }
    }

    fn write(&self, message: Message) -> Message {
        let message = message
            .with([&self.file])
            .with(&self.columns)
            .with(&self.decimal_comma)
            .with(&self.classes)
            .with(&self.lone);
        self.levels.iter().fold(message, Message::with)
    }

    /// `None` at an empty list.
    fn read(message: &mut Message) -> Result<Option<Self>> {
        let Some(file) = message.read()?.pop() else { return Ok(None) };
        let (columns, decimal_comma, classes, lone) =
            (message.read()?, message.read()?, message.read()?, message.read()?);
        let levels = (1..columns.len()).map(|_| message.read()).collect::<Result<_>>()?;
        Ok(Some(Self { file, columns, decimal_comma, classes, lone, levels }))
    }
}

/// For each spelling that any part has, the name of its level.
type Spellings = BTreeMap<String, String>;

#[derive(Default)]
struct Names {
    classes: Spellings,
    /// Of each feature. Empty if the reader's coding has fixed them.
    levels: Vec<Spellings>,
}

fn agree(reader: &TableReader, all: &[Found]) -> Result<Names> {
    let Some(first) = all.first() else { return Ok(Names::default()) };
    all.iter().try_for_each(|found| check_alike(first, found, all).map_err(|error| error.within(&found.file)))?;
    let notation = Notation::new(reader.decimal_comma, reader.thousands, reader.missing.clone());
    let decimal_comma = all.iter().any(|found| found.decimal_comma == [true]);
    let matching = Matching { notation: &notation, decimal_comma, merge: reader.merge_spellings };
    let names = |column: usize| {
        let texts = all.iter().flat_map(|found| found.levels.get(column).unwrap_or(&found.classes));
        let spelling = |text: &String| Spelling { text: text.clone(), count: 1, first: Place { line: 0, row: 0 } };
        let (spellings, name) =
            (Vec::from_iter(BTreeSet::from_iter(texts).into_iter().map(spelling)), &first.columns[column]);
        ensure!(
            spellings.len() <= limits::CLASSES,
            TooLarge,
            "column `{name}` has more than {} distinct words, and looks like an identifier: leave it out",
            limits::CLASSES
        );
        let names = matching
            .names(&Vec::from_iter(&spellings))
            .map_err(|(error, _)| error.within(format_args!("column `{name}`")))?;
        Ok(spellings.iter().zip(names).map(|(spelling, name)| (spelling.text.clone(), name.to_owned())).collect())
    };
    let open = if reader.coding.is_none() { first.levels.len() } else { 0 };
    Ok(Names { classes: names(first.levels.len())?, levels: (0..open).map(names).collect::<Result<_>>()? })
}

fn check_alike(first: &Found, found: &Found, all: &[Found]) -> Result<()> {
    let (own, theirs) = (&found.columns, &first.columns);
    if let Some(j) = (0..own.len().max(theirs.len())).find(|&j| own.get(j) != theirs.get(j)) {
        let [own, theirs] =
            [own, theirs].map(|names| names.get(j).map_or("none".to_owned(), |name| format!("`{name}`")));
        return Err(fail!(
            Shape,
            "it has the column {own} where {} has {theirs}: write all alike, or give the reader a coding",
            first.file
        ));
    }
    for ((name, own), theirs) in own.iter().zip(&found.levels).zip(&first.levels) {
        ensure!(
            own.is_empty() == theirs.is_empty(),
            Format,
            "column `{name}` has words in some parts of the rows and only numbers in others: correct it, or list it in `categorical`"
        );
    }
    let siblings = || all.iter().filter(|other| other.file == found.file);
    ensure!(
        siblings().flat_map(|other| &other.decimal_comma).all(|comma| !found.decimal_comma.contains(&!comma)),
        Format,
        "some of its numbers have a decimal comma and others a point: correct them, or say which mark groups the thousands"
    );
    for class in &found.lone {
        ensure!(
            siblings().filter(|other| other.classes.contains(class)).count() > 1,
            Format,
            "only its first or last row has the label {class:?}, so that may hold totals: remove it, or set `skip_last_rows`, to 0 if it is data"
        );
    }
    Ok(())
}

impl Names {
    fn apply(&self, spool: Spool) -> Spool {
        spool.recoded(|summary| {
            summary.classes.iter_mut().for_each(|class| *class = self.classes[&class.to_string()].as_str().into());
            let words = self.classes.values().filter(|name| Class::from(name.as_str()).as_number().is_none());
            let words = Vec::from_iter(BTreeSet::from_iter(words.cloned()));
            summary.coding.style.iter_mut().for_each(|style| style.classes.clone_from(&words));
            for (column, names) in self.levels.iter().enumerate() {
                let sorted = BTreeSet::from_iter(names.values().map(|name| (Class::from(name.as_str()), name)));
                let places: BTreeMap<&String, usize> = sorted.iter().map(|(_, name)| *name).zip(0..).collect();
                let levels = Vec::from_iter(sorted.iter().map(|(_, name)| (*name).clone()));
                summary.widen(column, &levels, |own| places[&names[own]]);
            }
        })
    }
}
