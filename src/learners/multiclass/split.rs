//! One binary problem of a strategy: which classes are on which side.

use std::sync::Arc;

use crate::inputs::{Names, Observations, Targets};
use crate::outcomes::{Result, ensure, listing};

/// One binary problem: some classes against some others, by their places among the sorted classes.
///
/// The example of [`MulticlassStrategy`](crate::MulticlassStrategy) shows it in use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    positive: Vec<usize>,
    /// `None` stands for all the other classes.
    negative: Option<Vec<usize>>,
}

impl Split {
    /// Rows of the classes on neither side are left out.
    pub fn new(
        positive: impl IntoIterator<Item = usize>,
        negative: impl IntoIterator<Item = usize>,
    ) -> Self {
        Self {
            positive: positive.into_iter().collect(),
            negative: Some(negative.into_iter().collect()),
        }
    }

    /// Some classes against all the others.
    pub fn against_rest(positive: impl IntoIterator<Item = usize>) -> Self {
        Self {
            positive: positive.into_iter().collect(),
            negative: None,
        }
    }

    pub(crate) fn sides(&self, classes: usize) -> Result<Sides> {
        let mut sides = vec![None; classes];
        let negative = self.negative.as_deref().unwrap_or_default();
        for (side, listed) in [(1, &self.positive[..]), (0, negative)] {
            for &class in listed {
                ensure!(
                    sides.get(class) == Some(&None),
                    InvalidSetting,
                    "a split lists class {class} twice, or it is not one of the {classes}, counted from 0"
                );
                sides[class] = Some(side);
            }
        }
        if self.negative.is_none() {
            for side in &mut sides {
                side.get_or_insert(0);
            }
        }
        ensure!(
            sides.contains(&Some(0)) && sides.contains(&Some(1)),
            InvalidSetting,
            "a split needs at least one class on each side"
        );
        Ok(Sides(sides))
    }

    /// The names of its negative side and its positive one.
    pub(super) fn side_names(&self, whole: &Names) -> [String; 2] {
        let name = |classes: &[usize]| listing(classes.iter().map(|&class| &whole.classes[class]));
        let negative = self.negative.as_deref();
        [
            negative.map_or_else(|| "(the rest)".to_owned(), name),
            name(&self.positive),
        ]
    }

    /// The names for its problem, from those of the `whole`, whose classes have some `totals` of weight.
    pub(crate) fn names(&self, sides: &Sides, whole: &Names, totals: &[f64]) -> Names {
        let factors = whole.class_factors.as_ref();
        Names {
            classes: self.side_names(whole).into(),
            event: Some(1),
            class_factors: factors.map(|factors| sides.factors(factors, totals)),
            ..whole.clone()
        }
    }
}

/// Each class's target in a binary problem, or `None` if it is left out.
pub(crate) struct Sides(Vec<Option<u16>>);

impl Sides {
    pub fn has(&self, class: usize) -> bool {
        self.0[class].is_some()
    }

    pub fn has_all(&self) -> bool {
        !self.0.contains(&None)
    }

    /// Takes rows of the classes that it has.
    pub fn relabel<'a>(&self, data: Observations<'a>, names: Names) -> Observations<'a> {
        let side = |row: usize| self.0[data.targets.class(row)].unwrap_or(0);
        let targets = Targets::Classes(Arc::new((0..data.rows()).map(side).collect()));
        Observations {
            targets,
            names,
            ..data
        }
    }

    /// What the classes' own `factors` have multiplied the weight of each side by.
    fn factors(&self, factors: &[f64], totals: &[f64]) -> Arc<[f64]> {
        let factor = |side: u16| {
            let classes = (0..self.0.len()).filter(|&class| self.0[class] == Some(side));
            let weighted: f64 = classes.clone().map(|class| totals[class]).sum();
            let given: f64 = classes.map(|class| totals[class] / factors[class]).sum();
            weighted / given
        };
        [0, 1].map(factor).into()
    }
}
