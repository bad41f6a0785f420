//! Numbers as they are written for people: amounts with a unit, and dates.

/// A number with its unit, such as `$1,200`, `12.5%` or `(49.90 CHF)`.
pub(super) struct Amount<'a> {
    /// From the first digit to the last.
    pub figure: &'a str,
    pub is_negative: bool,
    /// What stands before the figure and what stands after it, joined.
    pub unit: String,
    pub has_prefix: bool,
}

const MINUS: [char; 2] = ['-', '−'];

impl<'a> Amount<'a> {
    pub fn new(text: &'a str) -> Option<Self> {
        // Accountants put a loss in brackets or its sign last, and write a whole price as `12.-`.
        let bracketed = text.strip_suffix(')').filter(|text| {
            text.split_once('(')
                .is_some_and(|(_, inner)| inner.contains(|c: char| c.is_ascii_digit()))
        });
        let text = bracketed.unwrap_or(text);
        let (mut start, end) = (
            text.find(|c: char| c.is_ascii_digit())?,
            text.rfind(|c: char| c.is_ascii_digit())? + 1,
        );
        // The point of `$.50` is the figure's, and that of `Rs.50` the unit's.
        if text[..start]
            .strip_suffix(['.', ','])
            .is_some_and(|rest| !rest.ends_with(char::is_alphabetic))
        {
            start -= 1;
        }
        let (before, figure, after) = (text[..start].trim(), &text[start..end], &text[end..]);
        let after = [".-", ",-"]
            .iter()
            .find_map(|cents| after.strip_prefix(cents))
            .unwrap_or(after)
            .trim();
        let is_negative = bracketed.is_some()
            || before.starts_with(MINUS)
            || before.ends_with(MINUS)
            || after == "-";
        let before = before.trim_matches(['-', '−', '+', ' ', '(']);
        let unit = format!("{before}{}", if after == "-" { "" } else { after });
        let is_figure = figure
            .chars()
            .all(|c| c.is_ascii_digit() || ".,'’ ".contains(c));
        is_figure.then_some(Self {
            figure,
            is_negative,
            unit,
            has_prefix: !before.is_empty(),
        })
    }
}

/// The most traded currencies' codes, and those that are written in letters at home.
const CURRENCIES: &str = "AED ARS AUD BDT BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR JPY KES KRW MXN \
    MYR NGN NOK NZD PEN PHP PKR PLN RMB RON RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR \
    Fr Ft Kč lei kr Rp Rs RM TL zł грн руб 円 元 원";

pub(super) fn is_currency(unit: &str) -> bool {
    let is_sign = |c: char| matches!(c, '$' | '¢'..='¥' | '֏' | '৳' | '฿' | '₠'..='\u{20cf}' | '﷼' | '＄' | '￥');
    // A sign may follow the letters of its country, as in `R$`.
    let signed = unit
        .strip_suffix(is_sign)
        .is_some_and(|rest| rest.len() <= 3 && rest.chars().all(char::is_uppercase));
    signed
        || CURRENCIES
            .split_whitespace()
            .any(|code| code == unit.trim_end_matches('.'))
}

/// Whether the text is a date, a price, a percentage, or digits with punctuation, such as `1,234.5` or `3/4`. Such a
/// cell is a measurement, though it is no plain number. A band, such as `18-24` or `65+`, is a proper level.
pub(super) fn is_formatted(text: &str) -> bool {
    let dashes = text
        .trim_start_matches(['-', '$', '€', '£', '¥'])
        .matches('-')
        .count();
    let is_band = dashes == 1 && !text.ends_with('-') || text.ends_with('+');
    let is_figures = text
        .chars()
        .all(|c| c.is_ascii_digit() || " $€£¥%()'’,.+-−/:".contains(c));
    text.contains(|c: char| c.is_ascii_digit())
        && (is_figures && !is_band || is_price(text) || is_date(text))
}

fn is_price(text: &str) -> bool {
    let Some(Amount {
        figure,
        unit,
        has_prefix,
        ..
    }) = Amount::new(text)
    else {
        return false;
    };
    // `CAD1` is a code, and `$40k` or `$9/mo` a price.
    let is_code = figure.len() == 1
        && text.strip_suffix(figure) == Some(&unit)
        && unit.bytes().all(|byte| byte.is_ascii_alphabetic());
    let sign = unit
        .split(|c: char| c == '/' || "kKM".contains(c))
        .next()
        .unwrap_or_default();
    !is_code && (is_currency(&unit) || has_prefix && is_currency(sign))
}

const MONTHS: &str =
    "january february march april may june july august september october november december";

/// Whether the text is a day, a month of some year or a time, in any order and with any separators.
fn is_date(text: &str) -> bool {
    let runs = |is_part: fn(char) -> bool| {
        text.split(move |c| !is_part(c))
            .filter(|run| !run.is_empty())
    };
    let numbers: Vec<u32> = runs(|c| c.is_ascii_digit())
        .map(|run| run.parse().unwrap_or(u32::MAX))
        .collect();
    let words: Vec<String> = runs(char::is_alphabetic).map(str::to_lowercase).collect();
    let is_year = |number: &u32| (1900..2100).contains(number);
    let has_month = words
        .iter()
        .any(|word| word.len() >= 3 && MONTHS.split(' ').any(|month| month.starts_with(word)));
    // Each run of digits becomes a 9 and each word an a: `05-Okt-24` is `9-a-9`.
    let kind = |c: char| {
        if c.is_ascii_digit() {
            '9'
        } else if c.is_alphabetic() {
            'a'
        } else {
            c
        }
    };
    let mut shape: Vec<char> = text.chars().map(kind).collect();
    shape.dedup();
    match (&shape[..], &numbers[..]) {
        _ if has_month
            && (words.len() == 1 || numbers.len() >= 2 && numbers.iter().any(is_year)) =>
        {
            true
        }
        // `2023-24` is a season.
        (['9', '-', '9'], [year, month]) => {
            is_year(year) && (1..=12).contains(month) && (year + 1) % 100 != *month
        }
        (['9', a @ ('-' | '/' | '.'), '9', b, '9', ..], _) if a == b => true,
        (['9', a @ ('-' | '/' | '.'), 'a', b, '9', ..], [1..=31, ..]) if a == b => {
            words[0].len() >= 3
        }
        (['9', 'a', '9', 'a', '9', 'a', ..], [year, 1..=12, 1..=31, ..]) => is_year(year),
        (['9', 'a', '9', 'a'], [year, 1..=12]) => is_year(year),
        (['9', ':', '9', ..], _) => !text.contains(['-', '–']) && words.len() <= 1,
        (['9', ..], [1..=31, year, ..]) => is_year(year) && !words.is_empty(),
        _ => false,
    }
}
