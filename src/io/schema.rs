//! What each column of a table is for.

use std::collections::{BTreeSet, HashMap};

use super::builder::{Builder, Declared};
use super::cell::not_text;
use super::coding::{Feature, Scheme};
use super::header::heading_key;
use super::layout::Layout;
use super::notation::{Marks, Notation};
use super::{Coding, TableReader};
use crate::outcomes::{Error, Result, ensure, fail, listing};

pub(super) struct Schema {
    pub notation: Notation,
    /// The coding's decimal mark, unless the table's delimiter shows that it comes from elsewhere.
    pub coded_mark: Option<bool>,
    /// The features, and then any weight and any label.
    pub columns: Vec<Builder>,
    pub width: usize,
    pub has_weight: bool,
    /// The positions that no column has.
    pub unread: Vec<usize>,
}

/// What a table is read for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Table,
    /// It cannot be one that is only to be predicted.
    Fitting,
    /// Every column is a feature.
    #[cfg(feature = "frames")]
    Frame,
}

pub(super) struct Headings<'a> {
    names: &'a [String],
    /// The positions of each folded heading.
    places: HashMap<String, Vec<usize>>,
}

/// The features, the label and the weight.
type Roles = (Vec<Builder>, Option<Builder>, Option<Builder>);

impl<'a> Headings<'a> {
    pub fn new(names: &'a [String]) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        for (j, name) in names
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty())
        {
            places.entry(heading_key(name)).or_default().push(j);
        }
        Self { names, places }
    }

    fn named(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.names.len()).filter(|&j| !self.names[j].is_empty())
    }

    fn has(&self, name: &str) -> bool {
        self.places.contains_key(&heading_key(name))
    }

    pub fn find(&self, name: &str) -> Result<usize> {
        let names = self.names;
        let alike = self
            .places
            .get(&heading_key(name))
            .map_or(&[][..], Vec::as_slice);
        let exact: Vec<usize> = alike
            .iter()
            .copied()
            .filter(|&j| names[j] == name)
            .collect();
        match if exact.is_empty() { alike } else { &exact } {
            [] => {
                let listed = listing(self.named().map(|j| format!("`{}`", names[j])));
                let broken = if listed.contains(char::REPLACEMENT_CHARACTER) {
                    ", which is not all UTF-8"
                } else {
                    ""
                };
                Err(fail!(
                    Format,
                    "there is no column `{name}`: the table has {listed}{broken}"
                ))
            }
            [position] => Ok(*position),
            _ => Err(fail!(Format, "two columns are named `{name}`: rename one")),
        }
    }

    fn find_all(&self, names: &[String]) -> Result<Vec<usize>> {
        names.iter().map(|name| self.find(name)).collect()
    }

    fn column(&self, position: usize, declared: Declared) -> Builder {
        Builder::new(self.names[position].clone(), position, declared)
    }

    /// The roles that an earlier table's columns had.
    fn coded(&self, coding: &Coding, options: &TableReader) -> Result<Roles> {
        let Scheme::Columns {
            label,
            weight,
            features,
            ..
        } = &coding.scheme
        else {
            return Err(fail!(
                Unsupported,
                "this coding is for LIBSVM text, not for a table"
            ));
        };
        let numbers = |name: &String| amounts(coding, name).unwrap_or(Declared::Numbers);
        let feature = |Feature { name, levels }: &Feature| {
            let declared = if levels.is_some() {
                Declared::Levels(levels.clone())
            } else {
                numbers(name)
            };
            Ok(Builder::new(name.clone(), self.find(name)?, declared))
        };
        let features: Vec<Builder> = features.iter().map(feature).collect::<Result<_>>()?;
        let optional = |given: &Option<String>, coded: Option<&String>| match (given, coded) {
            (Some(name), _) => self.find(name).map(Some),
            (None, Some(name)) if self.has(name) => Ok(Some(self.find(name)?)
                .filter(|j| features.iter().all(|feature| feature.position != *j))),
            _ => Ok(None),
        };
        let label =
            optional(&options.label, Some(label))?.map(|j| self.column(j, Declared::Levels(None)));
        let declared = weight.as_ref().map_or(Declared::Numbers, numbers);
        let weight = optional(&options.weight, weight.as_ref())?.map(|j| self.column(j, declared));
        Ok((features, label, weight))
    }

    /// The columns of a frame. A coding only says which are amounts, and which are text.
    #[cfg(feature = "frames")]
    fn all(&self, options: &TableReader) -> Result<Vec<Builder>> {
        let [excluded, categorical] =
            [&options.excluded, &options.categorical].map(|names| self.find_all(names));
        let (excluded, categorical) = (
            BTreeSet::from_iter(excluded?),
            BTreeSet::from_iter(categorical?),
        );
        let others = || Ok(self.named().filter(|j| !excluded.contains(j)).collect());
        let positions = options
            .columns
            .as_ref()
            .map_or_else(others, |names| self.find_all(names))?;
        let used = self.check_listed(None, &positions, &excluded)?;
        self.check_categorical(&categorical, &used)?;
        let texts: BTreeSet<usize> = match options.coding.as_ref().map(|coding| &coding.scheme) {
            Some(Scheme::Columns { features, .. }) => features
                .iter()
                .filter_map(|text| self.find(&text.name).ok())
                .collect(),
            _ => BTreeSet::new(),
        };
        let declared = |j: usize| match categorical.contains(&j) || texts.contains(&j) {
            true => Declared::Levels(None),
            false => options
                .coding
                .as_ref()
                .and_then(|coding| amounts(coding, &self.names[j]))
                .unwrap_or(Declared::Nothing),
        };
        Ok(positions
            .into_iter()
            .map(|j| self.column(j, declared(j)))
            .collect())
    }

    /// The label and the features, if none is there twice or is `excluded`.
    fn check_listed(
        &self,
        label: Option<usize>,
        features: &[usize],
        excluded: &BTreeSet<usize>,
    ) -> Result<BTreeSet<usize>> {
        let mut used = BTreeSet::from_iter(label);
        if let Some(&twice) = features.iter().find(|&&j| !used.insert(j)) {
            return Err(fail!(
                InvalidSetting,
                "`columns` lists `{}` twice: list it once",
                self.names[twice]
            ));
        }
        used.iter()
            .try_for_each(|&j| self.check_included(j, excluded))
            .map(|()| used)
    }

    fn check_included(&self, used: usize, excluded: &BTreeSet<usize>) -> Result<()> {
        let name = &self.names[used];
        ensure!(
            !excluded.contains(&used),
            InvalidSetting,
            "`exclude` lists `{name}`, which another option uses: choose one"
        );
        Ok(())
    }

    fn check_categorical(
        &self,
        categorical: &BTreeSet<usize>,
        used: &BTreeSet<usize>,
    ) -> Result<()> {
        categorical
            .difference(used)
            .next()
            .map_or(Ok(()), |&unused| {
                Err(fail!(
                    InvalidSetting,
                    "`categorical` lists `{}`, which is not in `columns`",
                    self.names[unused]
                ))
            })
    }

    /// The roles that the options give.
    fn chosen(&self, options: &TableReader) -> Result<Roles> {
        let names = self.names;
        ensure!(
            self.named().count() > 1,
            Format,
            "only one column was found, but a table needs features and a label: check `delimiter` and `skip_rows`"
        );
        let weight = options
            .weight
            .as_deref()
            .map(|name| self.find(name))
            .transpose()?;
        let excluded: BTreeSet<usize> = self.find_all(&options.excluded)?.into_iter().collect();
        let is_free = |j: &usize| Some(*j) != weight && !excluded.contains(j);
        let label = match &options.label {
            Some(name) => self.find(name)?,
            None if self.has("label") && is_free(&self.find("label")?) => self.find("label")?,
            None => self.named().rfind(is_free).unwrap_or(0),
        };
        let others = || {
            self.named()
                .filter(is_free)
                .filter(|&j| j != label)
                .map(|j| names[j].clone())
                .collect()
        };
        let positions = self.find_all(&options.columns.clone().unwrap_or_else(others))?;
        ensure!(
            !positions.contains(&label) && weight != Some(label),
            InvalidSetting,
            "`{}` is the label, so it cannot also be a feature or the weight: set `label` to another column",
            names[label]
        );
        let used = self.check_listed(Some(label), &positions, &excluded)?;
        weight.map_or(Ok(()), |weight| self.check_included(weight, &excluded))?;
        if let Some(&broken) = used
            .iter()
            .chain(&weight)
            .find(|&&j| names[j].contains(char::REPLACEMENT_CHARACTER))
        {
            return Err(not_text(b"").within(format_args!("the heading `{}`", names[broken])));
        }
        let categorical = BTreeSet::from_iter(self.find_all(&options.categorical)?);
        self.check_categorical(&categorical, &used)?;
        let column = |j| {
            self.column(
                j,
                if categorical.contains(&j) {
                    Declared::Levels(None)
                } else {
                    Declared::Nothing
                },
            )
        };
        let weight = weight.map(|j| self.column(j, Declared::Numbers));
        Ok((
            positions.into_iter().map(column).collect(),
            Some(column(label)),
            weight,
        ))
    }
}

/// What a coding knows of a column, if that is one of amounts.
fn amounts(coding: &Coding, name: &str) -> Option<Declared> {
    let units = &coding.style.as_ref()?.units;
    let alike = || {
        units
            .iter()
            .find(|(other, _)| heading_key(other) == heading_key(name))
            .map(|(_, unit)| unit)
    };
    let unit = units.get(name).or_else(alike)?;
    Some(Declared::Amounts(
        Some(unit.clone()).filter(|unit| !unit.is_empty()),
    ))
}

impl Schema {
    pub fn new(layout: &Layout, options: &TableReader, purpose: Purpose) -> Result<Self> {
        let headings = Headings::new(&layout.names);
        let (mut features, mut label, mut weight) = match &options.coding {
            #[cfg(feature = "frames")]
            _ if purpose == Purpose::Frame => (headings.all(options)?, None, None),
            Some(coding) => headings.coded(coding, options)?,
            None => headings.chosen(options)?,
        };
        for name in &options.amounts {
            let position = headings.find(name)?;
            let column = features
                .iter_mut()
                .chain(&mut weight)
                .find(|column| column.position == position);
            match column.map(|column| &mut column.declared) {
                Some(Declared::Amounts(_)) => {}
                Some(declared @ (Declared::Nothing | Declared::Numbers)) => {
                    *declared = Declared::Amounts(None)
                }
                _ => {
                    return Err(fail!(
                        InvalidSetting,
                        "`amounts` lists `{name}`, which is no feature of numbers or weight"
                    ));
                }
            }
        }
        for column in features.iter_mut().chain(&mut weight) {
            column.may_be_numbers = true;
            column.rounds_long_numbers = matches!(purpose, Purpose::Table | Purpose::Fitting);
        }
        let is_only_predicted = options.coding.is_some() && purpose == Purpose::Table;
        if let Some(weight) = &mut weight {
            weight.is_optional = is_only_predicted && options.weight.is_none();
        }
        if let Some(label) = &mut label {
            label.is_optional = is_only_predicted && options.label.is_none();
            label.is_text = true;
        }
        let width = features.len();
        let has_weight = weight.is_some();
        let columns = Vec::from_iter(features.into_iter().chain(weight).chain(label));
        let read = BTreeSet::from_iter(columns.iter().map(|column| column.position));
        let unread = (0..layout.names.len())
            .filter(|j| !read.contains(j))
            .collect();

        // Commas delimit where the decimal mark is a point, and semicolons where it is a comma.
        let style = options
            .coding
            .as_ref()
            .and_then(|coding| coding.style.as_ref())
            .filter(|style| {
                let foreign = if style.decimal_comma == Some(true) {
                    b','
                } else {
                    b';'
                };
                style.delimiter == layout.delimiter || layout.delimiter != foreign
            });
        let coded_missing = options.coding.as_ref().and_then(Coding::missing);
        let agrees = |mark: &char| {
            options
                .decimal_comma
                .is_none_or(|comma| *mark != if comma { ',' } else { '.' })
        };
        let thousands = options
            .thousands
            .or(style.and_then(|style| style.thousands).filter(agrees));
        let notation = Notation::new(
            options.decimal_comma,
            thousands,
            options.missing.clone().or(coded_missing),
        );
        let coded_mark = style.and_then(|style| style.decimal_comma);
        Ok(Self {
            notation,
            coded_mark,
            columns,
            width,
            has_weight,
            unread,
        })
    }

    pub fn features(&self) -> &[Builder] {
        &self.columns[..self.width]
    }

    pub fn weight(&self) -> Option<&Builder> {
        self.columns.get(self.width).filter(|_| self.has_weight)
    }

    pub fn label(&self) -> Option<&Builder> {
        self.columns.get(self.width + usize::from(self.has_weight))
    }

    /// The mark that some `other` cells show, or the coding's, or the point. Semicolons come from the countries that write
    /// a thousand as 1.000, so there the point is not presumed.
    pub fn presumed_mark(&self, other: &Marks, delimiter: u8) -> Option<bool> {
        let usual = (delimiter != b';').then_some(false);
        // Between commas, a cell such as "1,10" is likelier a list than a number.
        other
            .verdict()
            .filter(|&comma| !comma || delimiter != b',')
            .or(self.coded_mark)
            .or(usual)
    }

    pub fn has_label_heading(&self) -> bool {
        self.label()
            .is_some_and(|label| heading_key(&label.name) == "label")
    }

    /// The error for a table without one complete row. It names the column that has the most missing values.
    pub fn all_dropped(&self, layout: &Layout, rows: usize) -> Error {
        let missing_values = |column: &&Builder| {
            let is_missing_value = |cells: &[Vec<u8>]| {
                cells
                    .get(column.position)
                    .is_none_or(|c| self.notation.is_missing(c))
            };
            layout
                .sample
                .iter()
                .filter(|(_, cells)| is_missing_value(cells))
                .count()
        };
        let worst = self.columns.iter().max_by_key(missing_values);
        fail!(
            InvalidValue,
            "all {rows} rows have a missing cell, most often in column `{}`: fill it in, or leave it out with `exclude` or `columns`",
            worst.map_or("", |column| &column.name)
        )
    }
}
