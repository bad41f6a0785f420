use super::{Family, InMemory, LinearClassifier, Posed, PosedInMemory, Settings};
use crate::inputs::{AsFeatures, Dataset, Label, Observations, Targets, find_class};
use crate::kernel::Real;
use crate::losses::{CumulativeLoss, Link, LinkFunction};
use crate::models::{Model, OrdinalModel};
use crate::outcomes::{Error, Result, ensure, fail, listing};
use crate::solver::{JointRisk, Tie};

/// Ordinal regression, or the cumulative link model, for classes `L` that have an order: `P(y ≤ k) = G(θₖ − wᵀx)`.
///
/// It takes its link `G` and all its settings from a binary learner. With the logit link it is the proportional-odds model.
/// The thresholds `θₖ` take the intercept's place, and have no penalty.
///
/// A class in its `order` that no row has is an error, as is one that the order lacks. With few rows of a class for each
/// feature, the score test of proportional odds rejects too often.
///
/// ```
/// use logitron::{Ordinal, ProbitRegression};
///
/// let (price, stars) = ([[10.0], [20.0], [30.0], [40.0], [50.0], [60.0]], [1, 2, 1, 3, 2, 3]);
/// let model = Ordinal::new(ProbitRegression::new().l2(1e-3)).fit(&price, &stars)?;
/// assert_eq!(model.predict(&[[0.0], [35.0], [70.0]])?, [1, 2, 3]);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Ordinal<L> {
    pub(crate) settings: Settings,
    link: Result<LinkFunction>,
    order: Option<Vec<L>>,
}

impl<L: Label> Ordinal<L> {
    /// The ordinal form of `LogisticRegression`, `ProbitRegression` or `CloglogRegression`.
    pub fn new<F: Link>(learner: LinearClassifier<F>) -> Self {
        Self {
            link: LinkFunction::stated_by(&learner.loss),
            settings: learner.settings,
            order: None,
        }
    }

    /// Lists the classes from low to high, in any letter case. Only numbers and Booleans do without. The example of
    /// [`OrdinalModel`] shows it in use.
    pub fn order(self, classes: impl IntoIterator<Item: Into<L>>) -> Self {
        Self {
            order: Some(classes.into_iter().map(Into::into).collect()),
            ..self
        }
    }

    /// Fits a model to rows and their labels.
    ///
    /// # Errors
    /// As for [`LinearClassifier::fit`]; if the order is unclear; or if it lists a class that no row has, or lacks one.
    pub fn fit<X: AsFeatures + ?Sized>(
        &self,
        x: &X,
        y: &[L],
    ) -> Result<OrdinalModel<L, X::Scalar>> {
        self.fit_with(&Dataset::new(x, y)?)
    }

    /// Fits a model to a [`Dataset`], which can carry weights, names and an offset for each row.
    ///
    /// # Errors
    /// As for [`fit`](Self::fit).
    pub fn fit_with<T: Real>(&self, data: &Dataset<'_, T, L>) -> Result<OrdinalModel<L, T>> {
        self.pose(data)?.fit()
    }

    pub(crate) fn pose<'a, T: Real>(
        &self,
        data: &Dataset<'a, T, L>,
    ) -> Result<PosedInMemory<'a, OrdinalModel<L, T>>> {
        let (classes, data, ordering) = self.observe(data)?;
        let blank = Model::of(classes, (), &data);
        let source = InMemory::new(&self.settings, Family::Ordinal(ordering), data)?;
        Ok(Posed::new(
            self.settings.clone(),
            source,
            move |_, mut solutions| Ok(blank.with_scorer(solutions.remove(0).into_cumulative()?)),
        ))
    }

    /// The sorted classes, the checked rows, and the order of those classes.
    pub(crate) fn observe<'a, T: Real>(
        &self,
        dataset: &Dataset<'a, T, L>,
    ) -> Result<(Vec<L>, Observations<'a>, Ordering)> {
        ensure!(
            !self.settings.values.firth,
            Unsupported,
            "ordinal regression has no Firth's fit: leave out `.firth()`"
        );
        ensure!(
            self.settings.values.intercept,
            Unsupported,
            "an ordinal model's thresholds are its intercepts, and cannot be turned off"
        );
        let (classes, data) = dataset.observe()?;
        if dataset.is_soft() {
            return Err(no_soft_targets());
        }
        let ordering = Ordering {
            order: self.places(dataset, &classes)?,
            link: self.link.clone()?,
        };
        Ok((classes, data, ordering))
    }

    /// The place among the sorted `classes` of each, from low to high.
    fn places<T: Real>(&self, data: &Dataset<'_, T, L>, classes: &[L]) -> Result<Vec<usize>> {
        let all = || listing(classes.iter().map(|class| data.class_name(class)));
        let mut seen = vec![false; classes.len()];
        let is_new = |class: &&L| {
            find_class(classes, class)
                .is_some_and(|place| !std::mem::replace(&mut seen[place], true))
        };
        let of_data = data
            .order
            .as_ref()
            .map(|order| Vec::from_iter(order.iter().filter(is_new).cloned()));
        let Some(order) = self.order.as_ref().or(of_data.as_ref()) else {
            let number = |class: &L| {
                let text = data.spelled(class)?;
                let flag = text.to_lowercase().parse::<bool>();
                text.parse::<f64>().ok().or(flag.ok().map(f64::from))
            };
            let numbers: Option<Vec<f64>> = classes.iter().map(number).collect();
            ensure!(
                numbers.is_some_and(|numbers| numbers.is_sorted()),
                Classes,
                "the order of the classes {} is unclear: list them from low to high with `order`",
                all()
            );
            return Ok((0..classes.len()).collect());
        };
        let mut places = Vec::new();
        let mut is_listed = vec![false; classes.len()];
        for class in order {
            let name = || data.class_name(class);
            let place = find_class(classes, class).ok_or_else(|| {
                fail!(
                    Classes,
                    "no row has the class {}, so it has no threshold. The rows have {}: leave it out of `order`",
                    name(),
                    all()
                )
            })?;
            ensure!(
                !is_listed[place],
                InvalidSetting,
                "`order` lists {} twice",
                name()
            );
            is_listed[place] = true;
            places.push(place);
        }
        match is_listed.iter().position(|listed| !listed) {
            Some(lacking) => Err(fail!(
                Classes,
                "some rows have the class {}: give it its place in `order`",
                data.class_name(&classes[lacking])
            )),
            None => Ok(places),
        }
    }
}

/// What an ordinal model's risk needs beside its rows.
#[derive(Clone)]
pub(crate) struct Ordering {
    link: LinkFunction,
    /// The classes from low to high, by their places among the sorted ones.
    order: Vec<usize>,
}

impl Ordering {
    pub fn risk<'a>(&self, settings: &Settings, data: Observations<'a>) -> Result<JointRisk<'a>> {
        let Targets::Classes(labels) = data.targets.clone() else {
            return Err(no_soft_targets());
        };
        let given = settings.unchecked_shard(self.link.loss(), data)?;
        let shares = (0..given.rows()).map(|row| given.share(row)).collect();
        let loss = CumulativeLoss::new(self.link, self.order.clone(), &labels, shares);
        ensure!(
            loss.null_thresholds.is_sorted_by(|a, b| a < b),
            Classes,
            "a class has too little weight to part its two thresholds: merge it with a neighbour"
        );
        let own = given.twin();
        Ok(JointRisk::new(Tie::Thresholds(loss), given, own))
    }
}

fn no_soft_targets() -> Error {
    fail!(
        Unsupported,
        "ordinal regression takes a label for each row, and no soft targets or trials"
    )
}
