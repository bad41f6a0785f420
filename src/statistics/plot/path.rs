//! The coefficients along a path, above its cross-validated curve.

use std::collections::BTreeMap;

use nalgebra::DMatrix;

use super::axis::{Axis, label};
use super::panel::{BELOW, Panel};
use super::picture::{Anchor, COLOURS, GREY, Picture, Stroke, width_of};
use crate::inputs::{feature_name, spell};
use crate::kernel::Real;
use crate::models::{Linear, Model};
use crate::tuning::{Tuned, Validation};

/// More lines than this hide each other.
const MOST_LINES: usize = 200;

/// One coefficient's value at each penalty.
pub(crate) struct Trace {
    name: String,
    values: Vec<f64>,
}

impl<T: Real, L: Clone, F> Tuned<Model<L, Linear<T, F>>> {
    /// Each coefficient along the path, and below it the held-out criterion with its standard error. Dashed lines mark the two
    /// choices. It draws the 200 coefficients that grow largest, in their columns' own units, and names the first seven.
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
        let name = |column: usize| feature_name(models[0].feature_names(), column);
        let scored = scored_classes(&models[0], models[0].intercepts().len());
        self.draw(
            &traces(
                &|point| models[point].coefficients().map(T::to_f64),
                models.len(),
                &name,
                &scored,
            ),
            &scored,
        )
    }
}

/// The class that each row of coefficients speaks of.
pub(crate) fn scored_classes<L, S>(model: &Model<L, S>, outputs: usize) -> Vec<String> {
    let name =
        |class: usize| spell(&model.classes[class]).unwrap_or_else(|| format!("class {class}"));
    if outputs == 1 {
        vec![name(model.scored_class())]
    } else {
        (0..outputs).map(name).collect()
    }
}

/// Those that grow largest come first.
pub(crate) fn traces(
    coefficients: &dyn Fn(usize) -> DMatrix<f64>,
    points: usize,
    name: &dyn Fn(usize) -> String,
    scored: &[String],
) -> Vec<Trace> {
    let mut sizes = BTreeMap::<usize, f64>::new();
    for all in (0..points).map(coefficients) {
        for (place, w) in all.iter().enumerate().filter(|(_, w)| **w != 0.0) {
            sizes
                .entry(place)
                .and_modify(|size| *size = size.max(w.abs()))
                .or_insert(w.abs());
        }
    }
    let (mut sizes, outputs) = (Vec::from_iter(sizes), coefficients(0).nrows());
    sizes.sort_by(|a, b| b.1.total_cmp(&a.1));
    sizes.truncate(MOST_LINES);
    let named = |place: usize| {
        if outputs == 1 {
            name(place)
        } else {
            format!("{} [{}]", name(place / outputs), scored[place % outputs])
        }
    };
    let mut traces = Vec::from_iter(sizes.iter().map(|&(place, _)| Trace {
        name: named(place),
        values: Vec::new(),
    }));
    for all in (0..points).map(coefficients) {
        traces
            .iter_mut()
            .zip(&sizes)
            .for_each(|(trace, &(place, _))| trace.values.push(all[place]));
    }
    traces
}

impl<M> Tuned<M> {
    pub(crate) fn draw(&self, traces: &[Trace], scored: &[String]) -> Picture {
        let caption = if let [event] = scored {
            format!("coefficient for {event}")
        } else {
            "coefficient".to_owned()
        };
        draw(
            self.path().penalties(),
            (traces, &caption),
            self.curve(),
            &self.choices(),
        )
    }
}

fn draw(
    penalties: &[(f64, f64)],
    (traces, caption): (&[Trace], &str),
    curve: &[Validation],
    choices: &[(usize, &str)],
) -> Picture {
    let by_l1 =
        penalties.iter().any(|penalty| penalty.0 != penalties[0].0) || penalties[0].1 == 0.0;
    let (title, strengths) = (
        if by_l1 { "l1" } else { "l2" },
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
    let mut upper = Panel::new(x(), Axis::linear(caption, all), [480.0, 240.0]);
    let mut lower = Panel::new(
        x(),
        Axis::linear("held out", curve.iter().flat_map(limits)),
        [480.0, 160.0],
    );
    upper.corner[0] = upper.corner[0].max(lower.corner[0]);
    lower.corner = [
        upper.corner[0],
        upper.corner[1] + upper.size[1] + BELOW + 16.0,
    ];

    let named = || traces.iter().map(|trace| trace.name.as_str()).zip(COLOURS);
    let mut picture = lower.picture(
        "The path, and its cross-validation",
        width_of(named().map(|(name, _)| name)),
    );
    upper.draw(&mut picture);
    upper.legend(&mut picture, named());
    for (n, trace) in traces.iter().enumerate().rev() {
        let (colour, stroke) = COLOURS
            .get(n)
            .map_or(("#bbbbbb", Stroke::Thin), |colour| (colour, Stroke::Thick));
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
        picture.dot(lower.at([x, at.mean()]), 2.5, COLOURS[1]);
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
