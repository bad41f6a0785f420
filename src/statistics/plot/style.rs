//! Colours, dashes, markers and the room that text takes.

pub(crate) const INK: &str = "#222222";
pub(crate) const GREY: &str = "#888888";

/// About the width of a character, and the height of a line.
const LETTER: f64 = 7.0;
pub(crate) const LINE: f64 = 22.0;

/// Longer names are cut short.
const LONGEST: usize = 60;

/// How one of several series is drawn. Each has its own dashes and marker beside its colour, so that it survives a black print.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Style(pub usize);

impl Style {
    /// So many differ in each way.
    pub const COUNT: usize = 7;

    /// Okabe and Ito's, which people who are colour-blind can tell apart.
    pub fn colour(self) -> &'static str {
        [
            "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000",
        ][self.0 % Self::COUNT]
    }

    /// Once the colours repeat, each goes with another pattern.
    pub fn pattern(self) -> usize {
        (self.0 + self.0 / Self::COUNT) % Self::COUNT
    }

    pub fn dashes(self) -> &'static str {
        [
            "none",
            "8 4",
            "2 3",
            "9 3 2 3",
            "16 4",
            "9 3 2 3 2 3",
            "4 6",
        ][self.pattern()]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stroke {
    Thin,
    Thick,
    Dashed,
    Of(Style),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

pub(super) fn shortened(text: &str) -> String {
    if text.chars().count() <= LONGEST {
        text.to_owned()
    } else {
        text.chars().take(LONGEST - 1).chain(['…']).collect()
    }
}

/// The room that a text takes.
pub(super) fn text_width(text: &str) -> f64 {
    text.chars()
        .map(|c| if c < '\u{2e80}' { LETTER } else { 2.0 * LETTER })
        .sum()
}

/// That of the longest of some names, once they are cut short.
pub(crate) fn width_of<'a>(names: impl IntoIterator<Item = &'a str>) -> f64 {
    names
        .into_iter()
        .map(|name| text_width(&shortened(name)))
        .fold(0.0, f64::max)
}
