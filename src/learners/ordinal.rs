use nalgebra::DVector;

use super::{Fitting, LinearClassifier, Settings};
use crate::inputs::{AsFeatures, Dataset, Label, Targets, find_class};
use crate::kernel::Real;
use crate::losses::{CumulativeLoss, Link, LinkFunction};
use crate::models::{Cumulative, Cuts, Linear, Model, OrdinalModel};
use crate::outcomes::{Report, Result, ensure, fail, listing};
use crate::solver::{JointRisk, Tie};

/// Ordinal regression, or the cumulative link model, for classes `L` that have an order: `P(y ≤ k) = G(θₖ − wᵀx)`.
///
/// It takes its link `G` and all its settings from a binary learner. With the logit link it is the proportional-odds model.
/// The thresholds `θₖ` take the intercept's place, and have no penalty.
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
        let (classes, risk) = self.risk(data)?;
        let scorer = Fitting::with(&self.settings, &risk, |mut fitting| {
            fitting
                .solve()
                .and_then(|report| fitting.cumulative(report))
        })?;
        Ok(Model::of(classes, scorer, &risk.given.data))
    }

    pub(crate) fn risk<'a, T: Real>(
        &self,
        dataset: &Dataset<'a, T, L>,
    ) -> Result<(Vec<L>, JointRisk<'a>)> {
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
        let Targets::Classes(labels) = data.targets.clone() else {
            return Err(fail!(
                Unsupported,
                "ordinal regression takes a label for each row, and no soft targets or trials"
            ));
        };
        let order = self.places(dataset, &classes)?;
        let link = self.link.clone()?;
        let given = self.settings.unchecked_shard(link.loss(), data)?;
        let loss = CumulativeLoss::new(
            link,
            order,
            &labels,
            (0..given.rows()).map(|row| given.share(row)).collect(),
        );
        ensure!(
            loss.null_thresholds.is_sorted_by(|a, b| a < b),
            Classes,
            "a class has too little weight to part its two thresholds: merge it with a neighbour"
        );
        let own = given.twin();
        Ok((classes, JointRisk::new(Tie::Thresholds(loss), given, own)))
    }

    /// The place among the sorted `classes` of each, from low to high.
    fn places<T: Real>(&self, data: &Dataset<'_, T, L>, classes: &[L]) -> Result<Vec<usize>> {
        let all = || listing(classes.iter().map(|class| data.class_name(class)));
        let Some(order) = &self.order else {
            let number = |class: &L| {
                let text = data.spelled(class)?;
                text.parse::<f64>()
                    .ok()
                    .or(text.to_lowercase().parse::<bool>().ok().map(f64::from))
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
        let (mut places, mut is_listed) = (Vec::new(), vec![false; classes.len()]);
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
                !std::mem::replace(&mut is_listed[place], true),
                InvalidSetting,
                "`order` lists {} twice",
                name()
            );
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

impl Fitting<'_> {
    /// The current point of an ordinal fit as a scorer.
    pub(crate) fn cumulative<T: Real>(&self, report: Report) -> Result<Cumulative<T>> {
        let Some(JointRisk {
            tie: Tie::Thresholds(loss),
            info,
            ..
        }) = self.risk.joint()
        else {
            return Err(fail!(Unsupported, "this is no ordinal fit"));
        };
        let Linear {
            coefficients,
            intercepts,
            report,
            ..
        } = self.scorer::<f64, ()>(report)?;
        let thresholds = loss
            .thresholds(&self.w.as_slice()[info.threshold_unknowns()])
            .iter()
            .map(|own| own - intercepts[0])
            .collect();
        let mut linear = Linear::new(coefficients.map(T::of), DVector::zeros(1))?;
        linear.report = report;
        Cumulative::new(
            linear,
            Cuts {
                link: loss.link,
                thresholds,
                order: loss.order.clone(),
            },
        )
    }
}
