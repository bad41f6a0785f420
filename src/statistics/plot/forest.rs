use super::axis::Axis;
use super::panel::{INK, Panel};
use super::picture::{Anchor, COLOURS, GREY, LINE, Picture, Stroke, width_of};
use crate::statistics::{Estimate, Term, Terms, unquoted};

impl Terms {
    /// Each line's estimate and interval, without any intercepts and thresholds. Odds and hazard ratios get a logarithmic axis.
    ///
    /// The example of [`Picture`] shows it in use.
    pub fn forest_plot(&self) -> Picture {
        let lines = Vec::from_iter(self.iter().filter(|term| !term.is_baseline));
        let (ratio, class) = (self.heading.ratio, |term: &Term| {
            unquoted(&self.classes[term.class()])
        });
        let has_classes = lines.iter().any(|term| term.class() != lines[0].class());
        let name = |term: &&Term| {
            if has_classes {
                format!("{}: {}", class(term), term.name())
            } else {
                term.name().to_owned()
            }
        };
        let limits = lines
            .iter()
            .filter_map(|term| term.estimate())
            .flat_map(Estimate::interval)
            .chain([0.0]);
        let caption = format!(
            "{}, with {}% interval",
            ratio.unwrap_or("estimate"),
            super::axis::label(100.0 * self.level)
        );
        let x = if ratio.is_some() {
            Axis::logarithmic(&caption, limits)
        } else {
            Axis::linear(&caption, limits)
        };
        let panel = Panel::new(
            x,
            Axis::named("", lines.iter().map(name)).reversed(),
            [360.0, LINE * lines.len().max(1) as f64],
        );

        let shown = |value: f64| three_digits(if ratio.is_some() { value.exp() } else { value });
        let figures = |at: Estimate| {
            format!(
                "{} ({} to {})",
                shown(at.value()),
                shown(at.interval()[0]),
                shown(at.interval()[1])
            )
        };
        let notes = Vec::from_iter(lines.iter().map(|term| {
            term.estimate()
                .map_or_else(|| "aliased".to_owned(), figures)
        }));
        let whose = lines
            .first()
            .filter(|_| !has_classes)
            .map_or_else(|| "each class".to_owned(), |term| class(term));
        let against = self
            .heading
            .base
            .map(|base| format!(" against {}", unquoted(&self.classes[base])))
            .unwrap_or_default();
        let title = format!("{} {whose}{against}", self.heading.ratio_title());
        let mut picture = panel.picture(&title, width_of(notes.iter().map(String::as_str)));
        panel.mark(&mut picture, 0.0);
        for ((term, note), y) in lines.iter().zip(&notes).zip((0..).map(f64::from)) {
            let colour = term.estimate().map_or(GREY, |_| INK);
            picture.text(
                [panel.right() + 12.0, panel.at([0.0, y])[1]],
                Anchor::Start,
                colour,
                note,
            );
            let Some(at) = term.estimate() else { continue };
            picture.line(
                at.interval().map(|x| panel.at([x, y])),
                COLOURS[0],
                Stroke::Thick,
            );
            picture.dot(panel.at([at.value(), y]), 4.0, COLOURS[0]);
        }
        picture
    }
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
