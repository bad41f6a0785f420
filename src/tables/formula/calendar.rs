//! Dates and times. A cell holds one as text: in ISO 8601, or in a format that the formula gives.

use jiff::SignedDuration;
use jiff::civil::{self, DateTime, Time};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use crate::io::quoted;
use crate::outcomes::{Result, fail};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DatePart {
    Year,
    Month,
    /// From 1 for Monday to 7 for Sunday.
    Weekday,
    Hour,
}

pub(super) const DATE_PARTS: [(&str, DatePart); 4] = [
    ("year", DatePart::Year),
    ("month", DatePart::Month),
    ("weekday", DatePart::Weekday),
    ("hour", DatePart::Hour),
];

/// What a clock and a calendar showed, in the place where it happened.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Moment {
    civil: DateTime,
    offset: Option<Offset>,
    known: Known,
}

/// How much of the date was written.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Known {
    Nothing,
    Month,
    Day,
}

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
const SECONDS_A_DAY: f64 = 86_400.0;

impl Moment {
    pub const EPOCH: Self = Self {
        civil: EPOCH,
        offset: None,
        known: Known::Day,
    };

    /// ISO 8601 is read beside any `format`, since that is how a typed date comes.
    pub fn read(text: &str, format: Option<&str>) -> Result<Self> {
        if let Some(digits) = format.and_then(digits_of)
            && text.len() != digits
            && text.bytes().all(|byte| byte.is_ascii_digit())
        {
            return Err(fail!(
                Ambiguous,
                "{} does not have the {digits} digits of its format: give it as text, with any leading zeros",
                quoted(text.as_bytes())
            ));
        }
        let formatted = format.map(|format| Self::formatted(text, format));
        let is_iso_allowed = format.is_none() || text.as_bytes().get(4) == Some(&b'-');
        let iso = || Self::iso(text).filter(|_| is_iso_allowed);
        let shown = || quoted(text.as_bytes());
        match (formatted, format) {
            (Some(Ok(moment)), _) if moment.civil.year() >= 1000 => Ok(moment),
            (Some(Ok(_)), _) => Err(fail!(Format, "{} has a year before 1000: if it has two digits, write `%y` in the format", shown())),
            (Some(Err(cause)), Some(format)) => iso().ok_or_else(|| {
                fail!(Format, "{} is no date in the format {format:?} ({cause}): correct one of them", shown())
            }),
            _ => iso().ok_or_else(|| {
                fail!(Format, "{} is no date such as 2024-12-31 or 2024-12-31 14:30: correct it, or give its format, as in `month(x, \"%d/%m/%Y\")`", shown())
            }),
        }
    }

    fn iso(text: &str) -> Option<Self> {
        match Pieces::parse(text) {
            Ok(pieces) => Some(Self {
                civil: pieces.date().to_datetime(pieces.time().unwrap_or_default()),
                offset: pieces.to_numeric_offset(),
                known: Known::Day,
            }),
            Err(_) if text.as_bytes().get(2) == Some(&b':') => {
                Some(Self::of_time(text.parse().ok()?))
            }
            Err(_) => None,
        }
    }

    fn formatted(text: &str, format: &str) -> Result<Self, jiff::Error> {
        let mut parts = strtime::parse(format, text)?;
        if let Some(instant) = parts.timestamp() {
            return Ok(Self {
                civil: TimeZone::UTC.to_datetime(instant),
                offset: Some(Offset::UTC),
                known: Known::Day,
            });
        }
        let mut known = Known::Day;
        match (parts.year(), parts.month(), parts.day()) {
            (None, None, None) if parts.hour().is_some() => {
                return Ok(Self::of_time(parts.to_time()?));
            }
            (Some(_), Some(_), None) => {
                parts.set_day(Some(1))?;
                known = Known::Month;
            }
            _ => {}
        }
        Ok(Self {
            civil: parts.to_datetime()?,
            offset: parts.offset(),
            known,
        })
    }

    /// The days since 1970, if a text is a date such as `2024-12-31`.
    pub fn days_of_date(text: &str) -> Option<f64> {
        Self::iso(text)
            .filter(|_| text.as_bytes().get(4) == Some(&b'-'))
            .map(Self::days)
    }

    fn of_time(time: Time) -> Self {
        Self {
            civil: EPOCH.date().to_datetime(time),
            offset: None,
            known: Known::Nothing,
        }
    }

    /// Since the start of 1970, by its own clock.
    pub fn days(self) -> f64 {
        self.civil.duration_since(EPOCH).as_secs_f64() / SECONDS_A_DAY
    }

    /// The reverse, to the second.
    pub fn of_days(days: f64) -> Option<Self> {
        let since = SignedDuration::from_secs((days * SECONDS_A_DAY).round() as i64);
        Some(Self {
            civil: EPOCH.checked_add(since).ok()?,
            offset: None,
            known: Known::Day,
        })
    }

    pub fn part(self, part: DatePart) -> Result<f64> {
        Ok(match (part, self.known) {
            (DatePart::Year, Known::Month | Known::Day) => self.civil.year().into(),
            (DatePart::Month, Known::Month | Known::Day) => self.civil.month().into(),
            (DatePart::Weekday, Known::Day) => self.civil.weekday().to_monday_one_offset().into(),
            (DatePart::Hour, Known::Nothing | Known::Day) => self.civil.hour().into(),
            _ => {
                return Err(fail!(
                    InvalidValue,
                    "this date or time does not say its {part:?}: give it in full, or take another part"
                ));
            }
        })
    }

    /// With fractions. Offsets from UTC count if both have one. A month stands for its first day.
    pub fn days_until(self, later: Self) -> f64 {
        let mut seconds = later.civil.duration_since(self.civil).as_secs_f64();
        if let (Some(from), Some(to)) = (self.offset, later.offset) {
            seconds -= f64::from(to.seconds() - from.seconds());
        }
        let are_comparable = (self.known == Known::Nothing) == (later.known == Known::Nothing);
        if are_comparable {
            seconds / SECONDS_A_DAY
        } else {
            f64::NAN
        }
    }
}

/// The length of a format such as `%H%M`, whose parts only their widths tell apart.
fn digits_of(format: &str) -> Option<usize> {
    let width = |part: &str| match part {
        "Y" => Some(4),
        "y" | "m" | "d" | "H" | "M" | "S" => Some(2),
        _ => None,
    };
    let parts = format
        .strip_prefix('%')
        .filter(|parts| parts.contains('%'))?;
    parts.split('%').map(width).sum()
}

/// Where a formula gets a moment from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum When {
    Column {
        variable: usize,
        format: Option<String>,
    },
    Fixed(Moment),
}
