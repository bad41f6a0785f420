//! The coefficients along a path, above its cross-validated curve.

use std::collections::BTreeMap;

use super::axis::{Axis, label};
use super::panel::{BELOW, Panel, legend_width};
use super::picture::Picture;
use super::style::{Anchor, GREY, Stroke, Style};
use crate::kernel::sort_by;
use crate::models::Coefficients;
use crate::tuning::{Criterion, Tuned, Validation};

/// More lines than this hide each other.
const MOST_LINES: usize = 200;

/// One coefficient's value at each penalty.
struct Trace {
    name: String,
    values: Vec<f64>,
}

#[expect(private_bounds, reason = "every model that can be tuned has it")]
impl<M: Coefficients> Tuned<M> {
    /// Each coefficient along the path, and below it the held-out criterion with its standard error. Dashed lines mark the two
    /// choices. It draws the 200 coefficients that weigh most, each for one standard deviation of its column, and names the
    /// first seven.
    ///
    /// ```
    /// use logitron::{Dataset, Folds, Grid, LogisticRegression};
    ///
    /// let x: Vec<[f64; 2]> = (0..60).map(|i| [f64::from(i), f64::from(i * 7 % 11)]).collect();
    /// let y: Vec<bool> = (0..60).map(|i| i + i * i % 23 > 40).collect();
    /// let data = Dataset::new(&x, &y)?.feature_names(["age", "noise"]);
    /// let picture = LogisticRegression::new().tune(&data, &Grid::lasso(), &Folds::stratified(5))?.plot();
    /// assert!(picture.to_string().contains(">age<"));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn plot(&self) -> Picture {
        let models = self.path().models();
        let title = match models[0].outcome() {
            Some(outcome) => format!("Penalty path for {outcome}"),
            None => "Penalty path".to_owned(),
        };
        let caption = if self.deviations.is_empty() {
            "coefficient"
        } else {
            "coefficient per standard deviation"
        };
        let traces = traces(
            &Vec::from_iter(models.iter().map(|model| model as _)),
            &self.deviations,
        );
        let picture = draw(
            self.path().penalties(),
            &traces,
            (self.curve(), self.criterion),
            &self.choices(),
        );
        picture.title(title).y_label(caption)
    }
}

/// Those that grow largest come first.
fn traces(models: &[&dyn Coefficients], deviations: &[Vec<f64>]) -> Vec<Trace> {
    let rows = models[0].row_names();
    // The scores of a softmax are one problem.
    let unit = |place: usize| {
        let own = deviations.get(place % rows.len()).or(deviations.first());
        own.map_or(1.0, |own| own[place / rows.len()])
    };
    let mut sizes = BTreeMap::<usize, f64>::new();
    for model in models {
        for (place, w) in model
            .matrix()
            .iter()
            .enumerate()
            .filter(|(_, w)| **w != 0.0)
        {
            let size = sizes.entry(place).or_default();
            *size = size.max(w.abs() * unit(place));
        }
    }
    let mut places = Vec::from_iter(sizes.keys().copied());
    sort_by(&mut places, |a, b| sizes[b].total_cmp(&sizes[a]));
    places.truncate(MOST_LINES);

    let empty_trace = |&place: &usize| {
        let mut name = models[0].column_name(place / rows.len());
        if rows.len() > 1 {
            name = format!("{name} [{}]", rows[place % rows.len()]);
        }
        let values = Vec::new();
        Trace { name, values }
    };
    let mut traces = Vec::from_iter(places.iter().map(empty_trace));
    for model in models {
        let matrix = model.matrix();
        for (trace, &place) in traces.iter_mut().zip(&places) {
            trace.values.push(matrix[place] * unit(place));
        }
    }
    traces
}

fn draw(
    penalties: &[(f64, f64)],
    traces: &[Trace],
    (curve, criterion): (&[Validation], Criterion),
    choices: &[(usize, &str)],
) -> Picture {
    let by_l1 =
        penalties.iter().any(|penalty| penalty.0 != penalties[0].0) || penalties[0].1 == 0.0;
    let (title, strengths) = (
        if by_l1 {
            "lasso penalty (l1)"
        } else {
            "ridge penalty (l2)"
        },
        Vec::from_iter(
            penalties
                .iter()
                .map(|&(l1, l2)| if by_l1 { l1 } else { l2 }),
        ),
    );
    // A penalty of zero has no logarithm, so a grid that has one is spaced evenly.
    let is_even = strengths.contains(&0.0);
    let places = Vec::from_iter(
        strengths
            .iter()
            .zip(0..)
            .map(|(strength, n)| if is_even { f64::from(n) } else { strength.ln() }),
    );
    let x = || match is_even {
        true => {
            let named = |(n, &strength): (usize, &f64)| {
                if n % strengths.len().div_ceil(6) == 0 {
                    label(strength)
                } else {
                    String::new()
                }
            };
            Axis::named(title, strengths.iter().enumerate().map(named))
        }
        false => Axis::logarithmic(title, places.clone()).reversed(),
    };
    let limits = |at: &Validation| {
        [-1.0, 1.0].map(|sign| at.mean() + sign * at.standard_error().unwrap_or(0.0))
    };
    let all = traces
        .iter()
        .flat_map(|trace| trace.values.iter().copied())
        .chain([0.0]);
    let held_out = match criterion {
        Criterion::Loss => "held-out loss",
        Criterion::ErrorRate => "held-out error rate",
        Criterion::OneMinusAuc => "held-out 1 − AUC",
    };
    let mut upper = Panel::new(x(), Axis::linear("", all), [480.0, 240.0]);
    let mut lower = Panel::new(
        x(),
        Axis::linear(held_out, curve.iter().flat_map(limits)),
        [480.0, 160.0],
    );
    upper.corner[0] = upper.corner[0].max(lower.corner[0]);
    lower.corner = [
        upper.corner[0],
        upper.corner[1] + upper.size[1] + BELOW + 16.0,
    ];

    let names = Vec::from_iter(
        traces
            .iter()
            .take(Style::COUNT)
            .map(|trace| trace.name.clone()),
    );
    let mut picture = lower.picture("", legend_width(&names));
    upper.draw(&mut picture);
    upper.legend(&mut picture, &names, false);
    for (n, trace) in traces.iter().enumerate().rev() {
        let (colour, stroke) = if n < names.len() {
            (Style(n).colour(), Stroke::Of(Style(n)))
        } else {
            ("#bbbbbb", Stroke::Thin)
        };
        picture.line(
            places
                .iter()
                .zip(&trace.values)
                .map(|(&x, &y)| upper.at([x, y])),
            colour,
            stroke,
        );
    }
    for (&x, at) in places.iter().zip(curve) {
        picture.line(limits(at).map(|y| lower.at([x, y])), GREY, Stroke::Thin);
        picture.dot(lower.at([x, at.mean()]), 2.5, Style(1).colour());
    }
    for (&(choice, name), anchor) in choices.iter().zip([Anchor::Start, Anchor::End]) {
        [&upper, &lower]
            .into_iter()
            .for_each(|panel| panel.mark(&mut picture, places[choice]));
        let aside = if matches!(anchor, Anchor::Start) {
            3.0
        } else {
            -3.0
        };
        picture.text(
            [
                lower.at([places[choice], 0.0])[0] + aside,
                lower.corner[1] - 8.0,
            ],
            anchor,
            GREY,
            name,
        );
    }
    picture
}
