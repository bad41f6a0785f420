//! Which level a string is, in a graph.
//!
//! The model matches a level in any letter case and spacing, and a number in any spelling. A graph has a table for the usual
//! spellings, and regular expressions for the others. Those are sure only of letters that Unicode's normal forms leave alone, so
//! a string that has others and is not in the table fails.

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;

use super::builder::Builder;
use crate::inputs::Class;
use crate::io::{self, plain};
use crate::models::export::DOUBLE;
use crate::tables::formula::Levels;

/// What stands in place of a level.
pub(super) const UNSEEN: f64 = -1.0;
pub(super) const MISSING: f64 = -2.0;
const NOT_IN_TABLE: f64 = -3.0;

/// ASCII, and the common letters of Latin, Cyrillic, Japanese, Chinese and Korean. Each is in normal form, and none joins another.
const SURE_LETTERS: [(char, char); 14] = [
    ('\t', '\n'),
    ('\r', '\r'),
    (' ', '~'),
    ('À', 'į'),
    ('Ĵ', 'ľ'),
    ('Ł', 'ň'),
    ('Ŋ', 'ž'),
    ('Ș', 'ț'),
    ('Ѐ', 'џ'),
    ('ぁ', 'ゖ'),
    ('ァ', 'ヺ'),
    ('ー', 'ー'),
    ('一', '鿿'),
    ('가', '힣'),
];

/// A number whose value its digits do not show at once: one with an exponent, or with so many that they are rounded.
const OBSCURE_NUMBER: &str = r"[+-]?(?:[0-9.,]+[eE][+-]?[0-9]+|[0-9.,]{16,})";

/// The most bytes of patterns that one expression gets, which keeps it well within a runtime's limit.
const LONGEST_PATTERN: usize = 200_000;

impl Builder<'_> {
    /// The level, `UNSEEN` or `MISSING`; or NaN where the graph cannot tell.
    pub fn level_of_text(&mut self, variable: usize, levels: &Levels) -> String {
        let notation = &self.encoder.notation;
        let missing_words = notation
            .missing
            .clone()
            .unwrap_or_else(|| io::MISSING.map(String::from).into());
        let mut usual = BTreeSet::from([String::new()]);
        for text in levels.names.iter().chain(&missing_words) {
            usual.extend([text.clone(), text.nfd().collect()]);
        }
        let code = |text: &String| match plain(text) {
            text if notation.is_missing(text.as_bytes()) => MISSING,
            text => levels.find(&text.into()).map_or(UNSEEN, f64::from),
        };
        let codes = usual.iter().map(|text| code(text) as i64).collect();
        let input = self.inputs[variable].name.clone();
        let listed = self.graph.look_up(
            &input,
            (usual.into_iter().collect(), codes),
            NOT_IN_TABLE as i64,
        );
        let listed = self.as_column(&listed);

        let mut missing = Vec::from_iter(
            missing_words
                .iter()
                .map(|word| word.chars().map(in_either_ascii_case).collect::<String>()),
        );
        missing.extend(
            notation
                .sentinels
                .iter()
                .map(|&sentinel| number_pattern(sentinel, "[.,]")),
        );
        missing.push(String::new());
        let (patterns, mut doubtful) = level_patterns(levels);
        if !levels.numbers.is_empty() || !notation.sentinels.is_empty() {
            doubtful.push(OBSCURE_NUMBER.to_owned());
        }
        let sure = String::from_iter(
            SURE_LETTERS.map(|(first, last)| format!("{}-{}", literal(first), literal(last))),
        );
        doubtful.push(format!("(?s:.*[^{sure}].*)"));

        let matched = self.matching_level(&input, &patterns);
        let is_missing = self.matches_any(&input, missing.iter());
        let matched = self.unless(&is_missing, MISSING, &matched);
        let is_doubtful = self.matches_any(&input, doubtful.iter());
        let matched = self.unless(&is_doubtful, f64::NAN, &matched);
        let is_unlisted = self.with("Equal", &listed, NOT_IN_TABLE);
        self.apply("Where", &[&is_unlisted, &matched, &listed])
    }

    /// 1 or 0. A factor's levels are known not to be missing, whatever their letters.
    pub fn is_missing_text(&mut self, variable: usize) -> String {
        let no_levels = Levels::new(Vec::new(), [false; 2], Vec::new());
        let level = self.level_of_text(
            variable,
            self.encoder.levels_of(variable).unwrap_or(&no_levels),
        );
        self.flag("Equal", &level, MISSING)
    }

    /// No string matches the patterns of two levels. So each bit of the level's number takes one expression, however many they are.
    fn matching_level(&mut self, input: &str, patterns: &[(String, u32)]) -> String {
        let longest = patterns
            .iter()
            .map(|(pattern, _)| pattern.len())
            .max()
            .unwrap_or(1);
        let mut level = self.constant(UNSEEN);
        for some in patterns.chunks((LONGEST_PATTERN / longest).max(1)) {
            for bit in (0..u32::BITS).map(|place| 1 << place) {
                let with_bit = Vec::from_iter(
                    some.iter()
                        .filter(|(_, level)| (level + 1) & bit != 0)
                        .map(|(pattern, _)| pattern),
                );
                if !with_bit.is_empty() {
                    let matches = self.matches_any(input, with_bit.into_iter());
                    let value = self.weighted_count(&matches, &[bit.into()]);
                    level = self.apply("Add", &[&level, &value]);
                }
            }
        }
        level
    }

    /// But for white space at its ends.
    fn matches_any<'p>(
        &mut self,
        input: &str,
        patterns: impl Iterator<Item = &'p String>,
    ) -> String {
        let any = Vec::from_iter(patterns.map(String::as_str)).join("|");
        let matches = self.graph.full_match(input, format!(r"\s*(?:{any})\s*"));
        self.shaped(&matches, &[0, 1])
    }

    fn as_column(&mut self, integers: &str) -> String {
        let numbers = self.cast(integers, DOUBLE);
        self.shaped(&numbers, &[0, 1])
    }
}

/// The sorted patterns of the levels' spellings, and those of the strings that could be several.
fn level_patterns(levels: &Levels) -> (Vec<(String, u32)>, Vec<String>) {
    let numbers = levels
        .numbers
        .iter()
        .map(|(&bits, &level)| (number_pattern(f64::from_bits(bits), r"\."), level));
    let words = levels.alike.iter().map(|(word, &level)| {
        // Such as the level `1..`, whose pattern would take in the number 1.
        let is_number = [word.as_str(), word.trim_end_matches('.')]
            .iter()
            .any(|text| Class::from(*text).as_number().is_some());
        (word_pattern(word), level.filter(|_| !is_number))
    });
    let mut patterns = Vec::new();
    let mut doubtful = Vec::new();
    for (pattern, level) in BTreeSet::from_iter(numbers.chain(words)) {
        match level {
            Some(level) => patterns.push((pattern, level)),
            None => doubtful.push(pattern),
        }
    }
    (patterns, doubtful)
}

/// The strings that fold to a word: in any letter case and spacing, and with any final points.
fn word_pattern(word: &str) -> String {
    let letter = |letter: char| match Vec::from_iter(letter.to_uppercase())[..] {
        _ if letter == ' ' => r"\s+".to_owned(),
        [upper] if upper != letter && upper.to_lowercase().eq([letter]) => {
            format!("[{}{}]", literal(letter), literal(upper))
        }
        _ => literal(letter),
    };
    let end = if word.ends_with('.') {
        r"\s+\.+"
    } else {
        r"\s*\.*"
    };
    word.chars().map(letter).collect::<String>() + end
}

/// The plain decimals that have a value.
fn number_pattern(value: f64, mark: &str) -> String {
    let digits = value.abs().to_string();
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let sign = if value < 0.0 { "-" } else { r"\+?" };
    match (whole.trim_start_matches('0'), fraction) {
        ("", "") => format!("[+-]?(?:0+(?:{mark}0*)?|{mark}0+)"),
        (whole, "") => format!("{sign}0*{whole}(?:{mark}0*)?"),
        (whole, fraction) => format!("{sign}0*{whole}{mark}{fraction}0*"),
    }
}

fn in_either_ascii_case(letter: char) -> String {
    format!(
        "[{}{}]",
        literal(letter.to_ascii_lowercase()),
        literal(letter.to_ascii_uppercase())
    )
}

fn literal(letter: char) -> String {
    if letter.is_ascii_alphanumeric() {
        letter.into()
    } else {
        format!(r"\x{{{:x}}}", u32::from(letter))
    }
}

#[cfg(test)]
mod tests {
    use unicode_normalization::char::canonical_combining_class;
    use unicode_normalization::{IsNormalized, is_nfkc_quick};

    use super::SURE_LETTERS;

    #[test]
    fn a_sure_letter_is_normal_in_any_company_and_has_one_other_case() {
        for letter in SURE_LETTERS
            .into_iter()
            .flat_map(|(first, last)| first..=last)
        {
            assert_eq!(
                is_nfkc_quick([letter].into_iter()),
                IsNormalized::Yes,
                "{letter}"
            );
            assert_eq!(canonical_combining_class(letter), 0, "{letter}");
            let lower = Vec::from_iter(letter.to_lowercase());
            assert!(
                lower == [letter] || lower.len() == 1 && lower[0].to_uppercase().eq([letter]),
                "{letter}"
            );
        }
    }
}
