//! The forest plot.

use super::axis::{Axis, with_interval};
use super::panel::Panel;
use super::picture::Picture;
use super::style::{Anchor, GREY, INK, LINE, Stroke, Style, width_of};
use crate::statistics::table::Role;
use crate::statistics::{Estimate, Term, Terms, unquoted};

/// What one line of the picture shows.
enum Shown {
    Estimate(Estimate),
    Reference,
    Aliased,
}

impl Terms {
    /// Each line's estimate and interval, without any intercepts and thresholds. Ratios get a logarithmic axis.
    ///
    /// In a formula's table, a factor's base level has a line too. The columns of a spline or a polynomial have none, and
    /// nor has a term that is crossed with one, since they mean nothing one by one: draw the variable's own `odds_ratios` or
    /// `dose_response`. The example of [`Picture`] shows it in use.
    pub fn forest_plot(&self) -> Picture {
        let effects = Vec::from_iter(self.iter().filter(|term| term.role == Role::Effect));
        let class = effects
            .first()
            .map(|first| first.class())
            .filter(|&class| effects.iter().all(|term| term.class() == class));
        let (names, lines): (Vec<String>, Vec<Shown>) = effects
            .iter()
            .flat_map(|term| self.lines_for(term, class.is_none()))
            .unzip();

        let limits = effects
            .iter()
            .filter_map(|term| term.estimate())
            .flat_map(Estimate::interval)
            .chain([0.0]);
        let x = match self.heading.ratio {
            Some(ratio) => Axis::logarithmic(&with_interval(ratio, self.level), limits),
            None => Axis::linear(&with_interval("estimate", self.level), limits),
        };
        let panel = Panel::new(
            x,
            Axis::named("", names).reversed(),
            [360.0, LINE * lines.len().max(1) as f64],
        );
        let notes = Vec::from_iter(lines.iter().map(|line| self.note(line)));
        let mut picture = panel.picture(
            &self.title(class),
            width_of(notes.iter().map(String::as_str)),
        );
        panel.mark(&mut picture, 0.0);
        for ((line, note), y) in lines.iter().zip(&notes).zip((0..).map(f64::from)) {
            let colour = if matches!(line, Shown::Estimate(_)) {
                INK
            } else {
                GREY
            };
            picture.text(
                [panel.right() + 12.0, panel.at([0.0, y])[1]],
                Anchor::Start,
                colour,
                note,
            );
            match line {
                Shown::Estimate(at) => {
                    picture.line(
                        at.interval().map(|x| panel.at([x, y])),
                        Style(0).colour(),
                        Stroke::Thick,
                    );
                    picture.marker(panel.at([at.value(), y]), Style(0));
                }
                Shown::Reference => picture.dot(panel.at([0.0, y]), 2.5, GREY),
                Shown::Aliased => {}
            }
        }
        picture
    }

    /// A term's own, after that of any reference.
    fn lines_for(&self, term: &Term, names_class: bool) -> Vec<(String, Shown)> {
        let named = |name: &str| match names_class {
            true => format!("{}: {name}", unquoted(&self.classes[term.class()])),
            false => name.to_owned(),
        };
        let reference = term
            .reference
            .as_ref()
            .map(|reference| (named(reference), Shown::Reference));
        let own = (
            named(term.name()),
            term.estimate().map_or(Shown::Aliased, Shown::Estimate),
        );
        reference.into_iter().chain([own]).collect()
    }

    fn note(&self, line: &Shown) -> String {
        let shown = |value: f64| {
            three_digits(if self.heading.ratio.is_some() {
                value.exp()
            } else {
                value
            })
        };
        match line {
            Shown::Estimate(at) => {
                let [lower, upper] = at.interval().map(shown);
                format!("{} ({lower} to {upper})", shown(at.value()))
            }
            Shown::Reference => "reference".to_owned(),
            Shown::Aliased => "aliased".to_owned(),
        }
    }

    /// For lines that are all of one `class`, or else of each.
    fn title(&self, class: Option<usize>) -> String {
        let whose = match (class, &self.outcomes) {
            (Some(class), Some(outcomes)) => outcomes[class].clone(),
            (Some(class), None) => unquoted(&self.classes[class]),
            (None, outcomes) => each_class(outcomes.as_deref().unwrap_or_default()),
        };
        // Of a named outcome's two classes, the other goes without saying.
        let base = self
            .heading
            .base
            .filter(|_| self.outcomes.is_none() || self.classes.len() > 2);
        let against = base
            .map(|base| format!(" against {}", unquoted(&self.classes[base])))
            .unwrap_or_default();
        format!("{} {whose}{against}", self.heading.ratio_title())
    }
}

/// What a title says of all of some outcomes, such as `grade = a` and `grade = b`.
pub(crate) fn each_class(outcomes: &[String]) -> String {
    let response = outcomes
        .first()
        .and_then(|outcome| outcome.split_once(" = "));
    response.map_or("each class".to_owned(), |(response, _)| {
        format!("each class of {response}")
    })
}

fn three_digits(value: f64) -> String {
    match value.abs() {
        size if (1e-3..1e4).contains(&size) => format!(
            "{value:.*}",
            (2 - size.log10().floor() as i32).max(0) as usize
        ),
        _ => format!("{value:.2e}"),
    }
}
