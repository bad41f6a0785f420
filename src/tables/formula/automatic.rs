//! A formula from a table and the name of its label.

use hashbrown::HashMap;

use super::calendar::{DatePart, Moment};
use super::description::Formula;
use super::plan::holds_lists;
use super::syntax::{in_quotes, spelled};
use crate::io::{Column, MISSING_CODE, Values, looks_like_identifier};
use crate::kernel::parallel;
use crate::outcomes::{Error, Result, ensure};
use crate::tables::frame::{Cell, Directory, Frame};

/// A number with fewer distinct values is fitted as a line with a departure at each.
const CURVE_VALUES: usize = 10;

/// A curve has nine columns for each score. Past so many unknowns in all curves, finding their strengths takes minutes.
const CURVE_UNKNOWNS: usize = 1200;
const CURVE_COLUMNS: usize = 9;

/// Curves get more knots if they are so few that those cost little, and each has so many rows outside the commonest class.
const FINE_KNOTS: usize = 15;
const FINE_UNKNOWNS: usize = 200;
const FINE_ROWS: usize = 50;

/// With fewer such rows to a curve, their slopes are known better together than one by one.
const SCARCE_ROWS: usize = 25;

/// Pairs of words pay in texts of up to so many words, unless they would make so many coefficients.
const SHORT_TEXT: f64 = 30.0;
const PAIR_UNKNOWNS: f64 = 2e7;

/// In fewer rows, a column can match the label or have no repeats by chance.
const TELLING_ROWS: usize = 20;

/// The words that end the name of a number which measures nothing.
const CODE_WORDS: [&str; 12] = [
    "id", "key", "uuid", "index", "idx", "rowname", "rownames", "zip", "zipcode", "postcode",
    "code", "sku",
];

/// What a column is, as far as its cells show.
enum Kind {
    /// It has one value, or says only which row is which.
    Useless,
    /// With so many distinct values.
    Number(usize),
    /// A number with a few values that recur.
    Steps,
    /// Numbers that name things.
    Codes,
    Levels,
    /// With their mean number in a text, and the number of distinct texts.
    Words(f64, usize),
    List,
    /// With any first day and the days from that to the last, the number of distinct moments, and the parts that vary.
    Date(Option<(String, f64)>, usize, Vec<&'static str>),
}

/// A number for each distinct value of a column, from 0 up, and `MISSING_CODE` for a missing one.
struct Codes {
    codes: Vec<u32>,
    count: usize,
}

impl Formula {
    /// Writes a formula for a table, in which every term finds its own penalty. Print it to see what was chosen, or to edit it.
    ///
    /// A number gets a curve, a column of levels a ridge, free text its words, and a date its trend and its month, weekday and hour.
    /// Missing values are filled in, and an unseen level is scored as the average. Identifiers and constant columns are left out.
    ///
    /// ```
    /// use logitron::io::TableReader;
    /// use logitron::{Formula, LogisticRegression, Pipeline};
    ///
    /// let customers = TableReader::new().read_frame("examples/data/customers.csv")?;
    /// let formula = Formula::automatic(&customers, "left")?;
    /// assert!(formula.to_string().starts_with("left ~ ridge(plan) + s(months) + s(spend) + ridge(is.na(spend))"));
    /// println!("{}", Pipeline::new(formula, LogisticRegression::new()).fit(&customers)?);
    ///
    /// assert!(!Formula::automatic_without(&customers, "left", &["plan"])?.to_string().contains("plan"));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a column gives the label away, or cannot be read for certain, as one of numbers with a stray word cannot.
    pub fn automatic(frame: &Frame, label: &str) -> Result<Self> {
        Self::automatic_without(frame, label, &[])
    }

    /// The same without some columns, such as that of the weights. The example of [`automatic`](Self::automatic) shows it in use.
    ///
    /// # Errors
    /// Also if one of those is absent.
    pub fn automatic_without(frame: &Frame, label: &str, others: &[&str]) -> Result<Self> {
        let (names, directory) = (Vec::from_iter(frame.names()), Directory::new(frame.names()));
        let label = directory.find(label)?;
        let reserved = others
            .iter()
            .map(|name| directory.find(name))
            .collect::<Result<Vec<_>>>()?;
        let labels = Codes::of(frame.usable(label)?, frame.rows());
        let places = Vec::from_iter(
            (0..names.len()).filter(|place| *place != label && !reserved.contains(place)),
        );
        let kinds = parallel::try_map(places.len(), &|place| {
            survey(frame, frame.usable(places[place])?, &labels)
        })?;

        let curves = kinds
            .iter()
            .filter(|(kind, _)| {
                matches!(
                    kind,
                    Kind::Number(CURVE_VALUES..) | Kind::Date(_, CURVE_VALUES.., _)
                )
            })
            .count();
        let room = Room {
            curves,
            scores: if labels.count > 2 { labels.count } else { 1 },
            rows: labels.outside_commonest(),
        };
        let (mut terms, mut left_out) = (Vec::new(), String::new());
        for (&place, (kind, has_missing)) in places.iter().zip(&kinds) {
            let name = spelled(names[place]);
            terms.extend(kind.terms(&name, &room));
            match kind {
                Kind::Useless => left_out += &format!(" - {name}"),
                Kind::Number(_) | Kind::Steps | Kind::List | Kind::Date(..) if *has_missing => {
                    terms.push(format!("ridge(is.na({name}))"))
                }
                _ => {}
            }
        }
        ensure!(
            !terms.is_empty(),
            Shape,
            "beside the label, the table has only identifiers and constant columns: write a formula, or add columns"
        );
        let formula = Self::new(format!(
            "{} ~ {}{left_out}",
            spelled(names[label]),
            terms.join(" + ")
        ))?;
        Ok(formula.impute().average_unseen().written_from_a_table())
    }
}

/// What decides how much a model can learn, and afford.
struct Room {
    curves: usize,
    scores: usize,
    /// Those outside the commonest class.
    rows: usize,
}

impl Room {
    /// The term for a number with so many distinct values.
    fn trend(&self, x: &str, values: usize) -> String {
        let curves = self.curves * self.scores;
        if values < CURVE_VALUES || curves * CURVE_COLUMNS > CURVE_UNKNOWNS {
            format!("ridge({x})")
        } else if self.rows < SCARCE_ROWS * curves {
            format!("ridge(s({x}))")
        } else if self.rows >= FINE_ROWS * curves
            && curves * FINE_KNOTS <= FINE_UNKNOWNS
            && values > FINE_KNOTS
        {
            format!("s({x}, k = {FINE_KNOTS})")
        } else {
            format!("s({x})")
        }
    }
}

impl Kind {
    fn terms(&self, name: &str, room: &Room) -> Vec<String> {
        match *self {
            Self::Useless => Vec::new(),
            Self::Steps => {
                vec![format!("ridge({name})"), format!("ridge(factor({name}))")]
            }
            Self::Number(values) => vec![room.trend(name, values)],
            Self::Codes => vec![format!("ridge(factor({name}))")],
            Self::Levels | Self::List => vec![format!("ridge({name})")],
            Self::Words(words, texts)
                if words <= SHORT_TEXT && words * (texts * room.scores) as f64 <= PAIR_UNKNOWNS =>
            {
                vec![format!("ridge(words({name}, pairs = TRUE))")]
            }
            Self::Words(..) => vec![format!("ridge(words({name}, sublinear = TRUE))")],
            Self::Date(ref first, values, ref parts) => {
                // New rows mostly lie after the last day, and a trend's last slope says little about them.
                let days = first.iter().map(|(first, span)| {
                    room.trend(
                        &format!("pmin(days({}, {name}), {span})", in_quotes(first, '"')),
                        values,
                    )
                });
                days.chain(
                    parts
                        .iter()
                        .map(|part| format!("ridge(factor({part}({name})))")),
                )
                .collect()
            }
        }
    }
}

impl Codes {
    fn of(column: &Column, rows: usize) -> Self {
        let mut known = HashMap::new();
        let mut code = |key: Option<u64>| {
            let next = known.len() as u32;
            key.map_or(MISSING_CODE, |key| *known.entry(key).or_insert(next))
        };
        let codes = match &column.values {
            Values::Numbers(numbers) => numbers
                .iter()
                .map(|number| code((!number.is_nan()).then(|| (number + 0.0).to_bits())))
                .collect(),
            Values::Words(words) => words
                .codes
                .iter()
                .map(|&word| code((word != MISSING_CODE).then_some(word.into())))
                .collect(),
            Values::Lists(..) => (0..rows)
                .map(|row| code((Cell::of(column, row) != Cell::Missing).then_some(row as u64)))
                .collect(),
        };
        Self {
            codes,
            count: known.len(),
        }
    }

    fn present(&self) -> usize {
        self.codes
            .iter()
            .filter(|&&code| code != MISSING_CODE)
            .count()
    }

    fn outside_commonest(&self) -> usize {
        let mut rows = vec![0; self.count];
        self.codes
            .iter()
            .filter(|&&code| code != MISSING_CODE)
            .for_each(|&code| rows[code as usize] += 1);
        self.present() - rows.into_iter().max().unwrap_or(0)
    }

    /// Whether each code has a range of some numbers to itself, with too many rows in each for that to be chance.
    fn lie_apart_in(&self, numbers: &[f64]) -> bool {
        const TELLING_CASES: usize = 5;
        let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY, 0); self.count];
        for (&code, &number) in self.codes.iter().zip(numbers) {
            if code != MISSING_CODE && !number.is_nan() {
                let (least, greatest, rows) = ranges[code as usize];
                ranges[code as usize] = (least.min(number), greatest.max(number), rows + 1);
            }
        }
        crate::kernel::sort_by(&mut ranges, |a, b| a.0.total_cmp(&b.0));
        ranges.iter().all(|range| range.2 >= TELLING_CASES)
            && ranges.windows(2).all(|pair| pair[0].1 < pair[1].0)
    }

    /// Whether all rows that have the same `key` of their code have the same label.
    fn determine(&self, labels: &Self, key: impl Fn(u32) -> u32) -> bool {
        let mut known = HashMap::new();
        let mut labelled = self
            .codes
            .iter()
            .zip(&labels.codes)
            .filter(|&(_, &label)| label != MISSING_CODE);
        labelled.all(|(&code, &label)| *known.entry(key(code)).or_insert(label) == label)
    }
}

/// A column's kind, and whether it has missing values.
fn survey(frame: &Frame, column: &Column, labels: &Codes) -> Result<(Kind, bool)> {
    let own = Codes::of(column, frame.rows());
    let (present, labelled) = (own.present(), labels.present());
    // Values that each have only a few rows could all agree with the label by chance.
    let copies = 5 * own.count <= labelled && own.determine(labels, |code| code)
        || own.determine(labels, |code| u32::from(code == MISSING_CODE));
    let require_no_leak = |leaks: bool| {
        ensure!(
            !leaks || labels.count < 2 || labelled < TELLING_ROWS,
            InvalidValue,
            "column `{}` gives the label away in every row, so a model would learn nothing else: leave it out with `exclude`, or write a formula",
            column.name
        );
        Ok(())
    };
    require_no_leak(copies)?;
    let kind = match &column.values {
        _ if own.count == 0 || own.count == 1 && present == frame.rows() => Kind::Useless,
        _ if holds_lists(column, frame.rows()) => Kind::List,
        Values::Numbers(numbers) => of_numbers(&column.name, numbers, own.count, present),
        Values::Words(words) => {
            let texts = Vec::from_iter(words.used_words());
            of_texts(column, &texts, present).map_err(|error| frame.explain(error))?
        }
        Values::Lists(..) => Kind::List,
    };
    if let (Kind::Number(_), Values::Numbers(numbers)) = (&kind, &column.values) {
        require_no_leak(labels.lie_apart_in(numbers))?;
    }
    let kind = match kind {
        Kind::Number(values @ 3..CURVE_VALUES) if 2 * values <= present => Kind::Steps,
        kind => kind,
    };
    Ok((kind, present < frame.rows()))
}

fn of_numbers(name: &str, numbers: &[f64], distinct: usize, present: usize) -> Kind {
    let known = || numbers.iter().copied().filter(|number| !number.is_nan());
    if !known().all(|number| number.fract() == 0.0) {
        return Kind::Number(distinct);
    }
    let range = known().fold(f64::NEG_INFINITY, f64::max) - known().fold(f64::INFINITY, f64::min);
    // Rows that were numbered in turn still fill much of their range after a split.
    let is_serial = distinct == present && present >= TELLING_ROWS && range < 2.0 * present as f64;
    match names_a_code(name) && distinct > 2 {
        true if looks_like_identifier(distinct, present) => Kind::Useless,
        true => Kind::Codes,
        false if is_serial => Kind::Useless,
        false => Kind::Number(distinct),
    }
}

/// Whether the last word of a name, such as `customer_id` or `StoreKey`, is one for a code.
fn names_a_code(name: &str) -> bool {
    let mut last = String::new();
    for (letter, before) in name.chars().zip([' '].into_iter().chain(name.chars())) {
        if !before.is_alphabetic() || letter.is_uppercase() && before.is_lowercase() {
            last.clear();
        }
        last.extend(letter.to_lowercase());
    }
    CODE_WORDS.contains(&last.as_str())
}

fn of_texts(column: &Column, texts: &[&str], present: usize) -> Result<Kind, Error> {
    /// So few phrases are choices from a list, however long each is.
    const CHOICES: usize = 20;
    if let Ok(moments) = texts
        .iter()
        .map(|text| Moment::read(text, None))
        .collect::<Result<Vec<_>>>()
    {
        return Ok(of_dates(&moments, texts));
    }
    let words = texts
        .iter()
        .map(|text| text.split_whitespace().count())
        .sum::<usize>() as f64
        / texts.len() as f64;
    let is_unique = looks_like_identifier(texts.len(), present);
    let are_digits = texts
        .iter()
        .all(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
    match &column.faults.as_it_is {
        None if words >= 3.0 && texts.len() > CHOICES || words >= 1.5 && is_unique => {
            Ok(Kind::Words(words, texts.len()))
        }
        None if is_unique => Ok(Kind::Useless),
        None => Ok(Kind::Levels),
        Some(_) if are_digits || names_a_code(&column.name) => Ok(if is_unique {
            Kind::Useless
        } else {
            Kind::Codes
        }),
        Some(doubt) => Err(doubt.clone()),
    }
}

fn of_dates(moments: &[Moment], texts: &[&str]) -> Kind {
    let varies = |part: DatePart| {
        let values = moments
            .iter()
            .map(|moment| moment.part(part))
            .collect::<Result<Vec<_>>>();
        values.is_ok_and(|values| values.iter().any(|&value| value != values[0]))
    };
    let parts = [
        ("month", DatePart::Month),
        ("weekday", DatePart::Weekday),
        ("hour", DatePart::Hour),
    ];
    let has_days = moments
        .iter()
        .all(|moment| moment.part(DatePart::Year).is_ok());
    let in_order = || moments.iter().zip(texts);
    let by_time = |a: &(&Moment, _), b: &(&Moment, _)| a.0.days().total_cmp(&b.0.days());
    let ends = in_order()
        .min_by(by_time)
        .zip(in_order().max_by(by_time))
        .filter(|_| has_days);
    let first =
        ends.map(|((&first, &text), (&last, _))| (text.to_owned(), first.days_until(last).ceil()));
    Kind::Date(
        first,
        moments.len(),
        parts
            .into_iter()
            .filter(|&(_, part)| varies(part))
            .map(|(name, _)| name)
            .collect(),
    )
}
