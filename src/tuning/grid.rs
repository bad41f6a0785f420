use nalgebra::DVector;

use crate::learners::{Fitting, Settings, Units};
use crate::optimizers::Auto;
use crate::optimizers::problem::Problem;
use crate::outcomes::{Result, ensure, non_negative};
use crate::solver::{Penalty, Risk, Stopping, dual_norm, groups};

/// The penalties of a path, from the strongest to the weakest: given, or spaced evenly in their logarithm.
///
/// An automatic grid reaches the scale of every column, whatever its unit. In tuning it then goes on, until the held-out
/// curve has turned or is flat.
///
/// The examples of [`Path`](crate::Path) and [`Tuned`](crate::Tuned) show it in use.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Grid {
    kind: GridValues,
    points: Option<usize>,
    span: Option<f64>,
    options: PathOptions,
    /// Whether the user has chosen no grid, and so is to get a model even where no feature helps.
    is_implied: bool,
}

/// What a path does beyond fitting each penalty.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct PathOptions {
    pub relax: Option<f64>,
    pub max_non_zero: Option<usize>,
    pub until_flat: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
enum GridValues {
    L1(Vec<f64>),
    L2(Vec<f64>),
    /// The share of the penalty that is L1.
    Automatic(f64),
}

/// A grid, for some data.
#[derive(Default)]
pub(crate) struct Points {
    /// Each point's `(l1, l2)`.
    pub penalties: Vec<(f64, f64)>,
    /// The solution at the first, if it is known. From any other start, a fit could stop beside its exact zeros.
    pub null_fit: Option<DVector<f64>>,
    pub(super) options: PathOptions,
    /// The loss with every penalised coefficient at zero, if the options need it.
    pub null_loss: f64,
    /// If the grid is automatic.
    pub(super) sequel: Option<Sequel>,
}

/// How an automatic grid goes on past its end.
#[derive(Clone, Copy)]
pub(super) struct Sequel {
    /// The share of the penalty that is L1.
    alpha: f64,
    /// The learner's own `(l1, l2)`.
    fixed: (f64, f64),
    /// The ratio of each further strength to the one before.
    step: f64,
    /// The strength at which the grid has reached every column's scale.
    pub reach: f64,
}

impl Sequel {
    /// The part of a penalty that the grid sets.
    pub fn strength(self, (l1, l2): (f64, f64)) -> f64 {
        if self.alpha > 0.0 {
            l1 / self.alpha
        } else {
            l2
        }
    }

    fn penalty(self, strength: f64) -> (f64, f64) {
        (
            self.fixed.0 + self.alpha * strength,
            self.fixed.1 + (1.0 - self.alpha) * strength,
        )
    }
}

impl Points {
    /// The first `count`, where the path of all rows has ended.
    pub fn for_folds(&self, count: usize) -> Self {
        let options = PathOptions {
            relax: self.options.relax,
            ..PathOptions::default()
        };
        Self {
            penalties: self.penalties[..count].to_vec(),
            options,
            ..Self::default()
        }
    }

    /// Adds weaker penalties to an automatic grid: about half as many as it has by default, or as many as reach every
    /// column's scale.
    pub(super) fn extend(&mut self, sequel: Sequel) {
        let mut strength = sequel.strength(self.penalties[self.penalties.len() - 1]);
        let end = sequel
            .reach
            .min(strength * default_span(sequel.alpha, false).sqrt());
        while strength > end {
            strength *= sequel.step;
            self.penalties.push(sequel.penalty(strength));
        }
    }

    /// Whether a model can end the path, so that those after it have to wait.
    pub fn may_end_early(&self) -> bool {
        self.options != PathOptions::default()
    }

    /// One in each `stride`, from the `first` on.
    pub fn every(&self, stride: usize, first: usize) -> Self {
        let penalties = self.penalties[first..]
            .iter()
            .step_by(stride)
            .copied()
            .collect();
        Self {
            penalties,
            null_fit: self.null_fit.clone(),
            ..*self
        }
    }
}

impl Grid {
    fn of(kind: GridValues) -> Self {
        Self {
            kind,
            points: None,
            span: None,
            options: PathOptions::default(),
            is_implied: false,
        }
    }

    pub(crate) fn implied() -> Self {
        Self {
            is_implied: true,
            ..Self::ridge()
        }
    }

    /// Values of `l1`, starting from the least at which every penalised coefficient is zero. `l2` is the learner's.
    pub fn lasso() -> Self {
        Self::elastic_net(1.0)
    }

    /// Values of `l2`, starting from one that leaves the scores nearly constant. `l1` is the learner's.
    pub fn ridge() -> Self {
        Self::elastic_net(0.0)
    }

    /// `l1 = λ·α` and `l2 = λ·(1 − α)` as in glmnet, starting from the least `λ` at which every coefficient is zero.
    pub fn elastic_net(alpha: f64) -> Self {
        Self::of(GridValues::Automatic(alpha))
    }

    /// The given values of `l1`, in falling order. `l2` is the learner's.
    pub fn l1(values: impl Into<Vec<f64>>) -> Self {
        Self::of(GridValues::L1(values.into()))
    }

    /// The given values of `l2`, in falling order. `l1` is the learner's.
    pub fn l2(values: impl Into<Vec<f64>>) -> Self {
        Self::of(GridValues::L2(values.into()))
    }

    /// Sets the length of an automatic grid. The default is 50, or more where the columns' scales lie far apart.
    pub fn points(self, points: usize) -> Self {
        Self {
            points: Some(points),
            ..self
        }
    }

    /// Sets the ratio of an automatic grid's last penalty to its first.
    ///
    /// The default is `1e-4`, or `1e-3` with more features than rows; for ridge it is `1e-8`. It is smaller where the
    /// columns' scales lie far apart.
    pub fn span(self, ratio: f64) -> Self {
        Self {
            span: Some(ratio),
            ..self
        }
    }

    /// Makes each model a relaxed lasso, as with glmnet's `relax` and `gamma`: `gamma` times the lasso's coefficients, plus
    /// `1 − gamma` times those of a refit on the columns that it has chosen. That undoes the lasso's shrinkage.
    ///
    /// The refit has no penalty but the learner's own `l2`. If the chosen columns separate the classes it does not exist,
    /// and the path ends there. At a `gamma` of 0 a model has the refit's report, and between 0 and 1 it has none of its own.
    ///
    /// ```
    /// use logitron::{Dataset, Grid, LogisticRegression};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
    /// let relaxed = LogisticRegression::new().path(&data, &Grid::l1([0.1]).relax(0.0))?;
    /// let plain = LogisticRegression::new().fit_with(&data)?;
    /// assert!((relaxed.models()[0].coefficients() - plain.coefficients()).amax() < 1e-4);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn relax(self, gamma: f64) -> Self {
        Self {
            options: PathOptions {
                relax: Some(gamma),
                ..self.options
            },
            ..self
        }
    }

    /// Ends the path before the first model that has more than `count` non-zero coefficients. Intercepts do not count, and
    /// each class of a softmax does. glmnet's `dfmax` counts columns instead, and keeps that model.
    ///
    /// The example of [`PathEnd`](crate::PathEnd) shows it in use.
    pub fn max_non_zero(self, count: usize) -> Self {
        Self {
            options: PathOptions {
                max_non_zero: Some(count),
                ..self.options
            },
            ..self
        }
    }

    /// Ends the path with the first model that explains less than a further `share` of the null deviance, or leaves less
    /// than a thousandth of it. glmnet does so with a share of `1e-5`. The first five models that are not null always stay.
    ///
    /// ```
    /// use logitron::{Dataset, Grid, LogisticRegression, PathEnd};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
    /// let path = LogisticRegression::new().path(&data, &Grid::lasso().until_flat(1e-5))?;
    /// assert!(path.end() == PathEnd::Flat && path.models().len() < 50);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn until_flat(self, share: f64) -> Self {
        Self {
            options: PathOptions {
                until_flat: Some(share),
                ..self.options
            },
            ..self
        }
    }

    pub(crate) fn lay_out(&self, settings: &Settings, risk: &dyn Risk) -> Result<Points> {
        ensure!(
            !settings.values.firth,
            Unsupported,
            "Firth's fit takes no penalty, so it has no path: leave out `.firth()`"
        );
        let (sets_l1, sets_l2) = match self.kind {
            GridValues::L1(_) => (true, false),
            GridValues::L2(_) => (false, true),
            GridValues::Automatic(alpha) => (alpha > 0.0, alpha < 1.0),
        };
        for (name, varied, own) in [
            ("l1", sets_l1, settings.values.l1),
            ("l2", sets_l2, settings.values.l2),
        ] {
            ensure!(
                !varied || own == 0.0,
                Unsupported,
                "the grid sets `{name}`, and so does the learner: leave it out of the learner"
            );
        }
        settings.check_groups(sets_l1 || settings.values.l1 > 0.0)?;
        self.options.validate(sets_l1)?;
        let mut points = match &self.kind {
            GridValues::Automatic(alpha) => self.automatic(*alpha, settings, risk)?,
            GridValues::L1(values) | GridValues::L2(values) => {
                ensure!(
                    self.points.is_none() && self.span.is_none(),
                    Unsupported,
                    "`points` and `span` shape an automatic grid, not a given one"
                );
                values
                    .iter()
                    .try_for_each(|&value| non_negative("a value of the grid", value))?;
                ensure!(
                    !values.is_empty() && values.is_sorted_by(|a, b| a >= b),
                    InvalidSetting,
                    "give the grid one or more values, from the largest to the smallest"
                );
                let penalty = |&value: &f64| {
                    if sets_l1 {
                        (value, settings.values.l2)
                    } else {
                        (settings.values.l1, value)
                    }
                };
                Points {
                    penalties: values.iter().map(penalty).collect(),
                    ..Points::default()
                }
            }
        };
        points.options = self.options;
        if self.options.until_flat.is_some() {
            points.null_loss = Fitting::with(settings, risk, |fitting| {
                let w = points
                    .null_fit
                    .clone()
                    .map_or_else(|| fit_null(&fitting.problem.function.penalty, risk), Ok)?;
                Ok(risk.evaluate(w.as_slice())?.0)
            })?;
        }
        Ok(points)
    }

    fn automatic(&self, alpha: f64, settings: &Settings, risk: &dyn Risk) -> Result<Points> {
        const POINTS: usize = 50;
        /// Past this many, a grid that has to reach further takes longer steps.
        const MOST_POINTS: usize = 200;
        ensure!(
            (0.0..=1.0).contains(&alpha),
            InvalidSetting,
            "the elastic net's `alpha` is {alpha}: give a share in [0, 1]"
        );
        if let Some(points) = self.points {
            ensure!(
                (1..=10_000).contains(&points),
                InvalidSetting,
                "`points` is {points}: give from 1 to 10000"
            );
        }
        if let Some(span) = self.span {
            ensure!(
                span > 0.0 && span < 1.0,
                InvalidSetting,
                "`span` is {span}: give a ratio between 0 and 1, such as 1e-3"
            );
        }
        let (first, null_fit) = Fitting::with(settings, risk, |fitting| {
            strongest(&fitting.problem.function.penalty, alpha, risk)
        })?;

        if self.is_implied && first == 0.0 {
            return Ok(Points {
                penalties: vec![(settings.values.l1, 1.0)],
                ..Points::default()
            });
        }
        ensure!(
            first.is_normal(),
            Unsupported,
            "no penalised feature can improve the fit, so an automatic grid has no scale: give its values with `Grid::l1` or `Grid::l2`"
        );

        let info = risk.info();
        let width = info
            .names
            .kept
            .as_ref()
            .map_or(info.layout().features, |kept| kept.width);
        let plain_span = default_span(alpha, width > info.shape.rows);
        // A ridge goes by the square of a column's scale.
        let reach = scale_ratio(settings, risk)?.powi(if alpha < 1.0 { 2 } else { 1 });
        let full_span = (plain_span * reach).max(f64::MIN_POSITIVE.sqrt());
        let full_steps =
            ((POINTS - 1) as f64 * (full_span.ln() / plain_span.ln())).round() as usize;
        let full_steps = full_steps.min(MOST_POINTS - 1);

        let (span, steps) = match self.span {
            Some(span) => (span, POINTS - 1),
            None => (full_span, full_steps),
        };
        let steps = self.points.map_or(steps, |points| points - 1);
        let step = span
            .powf(1.0 / steps.max(1) as f64)
            .min(full_span.powf(1.0 / full_steps as f64));
        let sequel = Sequel {
            alpha,
            fixed: (settings.values.l1, settings.values.l2),
            step,
            reach: first * full_span,
        };
        let penalty =
            |point: usize| sequel.penalty(first * span.powf(point as f64 / steps.max(1) as f64));
        Ok(Points {
            penalties: (0..=steps).map(penalty).collect(),
            null_fit: (alpha > 0.0).then_some(null_fit),
            sequel: Some(sequel),
            ..Points::default()
        })
    }
}

/// The ratio of a grid's last penalty to its first, where all columns have one scale.
fn default_span(alpha: f64, is_wide: bool) -> f64 {
    match (alpha == 0.0, is_wide) {
        (true, _) => 1e-8,
        // glmnet's 1e-2 ends before the best penalty on text.
        (false, true) => 1e-3,
        (false, false) => 1e-4,
    }
}

/// How much further a penalty on raw units has to fall for the smallest column than for the largest.
fn scale_ratio(settings: &Settings, risk: &dyn Risk) -> Result<f64> {
    /// The default span has room for columns that are this many times smaller than the largest.
    const ROOM: f64 = 10.0;
    let scales = if settings.units().are_raw(risk) {
        Units::Typical.scales(risk)?
    } else {
        None
    };
    let Some(scales) = scales else { return Ok(1.0) };
    // A constant column has no scale to reach.
    let varying = scales
        .iter()
        .zip(risk.deviations()?)
        .filter_map(|(&scale, deviation)| deviation.map(|_| scale));
    let (least, most) = varying.fold((f64::INFINITY, 0.0_f64), |(least, most), own| {
        (least.min(own), most.max(own))
    });
    Ok((ROOM * least / most).min(1.0))
}

impl PathOptions {
    fn validate(self, sets_l1: bool) -> Result<()> {
        let (gamma, share) = (self.relax.unwrap_or(0.0), self.until_flat.unwrap_or(0.0));
        ensure!(
            (0.0..=1.0).contains(&gamma),
            InvalidSetting,
            "`relax` is {gamma}: give the lasso's share, in [0, 1]"
        );
        ensure!(
            (0.0..1.0).contains(&share),
            InvalidSetting,
            "`until_flat` is {share}: give a share in [0, 1), such as 1e-5"
        );
        ensure!(
            sets_l1 || self.relax.is_none(),
            Unsupported,
            "`relax` refits the columns that a lasso has chosen: use a grid that sets `l1`"
        );
        Ok(())
    }
}

/// The fit with every penalised coefficient held at zero.
fn fit_null(penalty: &Penalty, risk: &dyn Risk) -> Result<DVector<f64>> {
    let unit = penalty.with_strengths(1.0, 1.0);
    let held = (0..unit.layout.features)
        .map(|j| unit.column(j))
        .map(|term| match term.l1 > 0.0 || term.is_grouped() {
            true => [0.0_f64.max(term.lower).min(term.upper); 2],
            false => [term.lower, term.upper],
        });
    let null = Penalty {
        l1: 0.0,
        l2: 0.0,
        bounds: Some(held.collect::<Vec<_>>().into()),
        ..penalty.clone()
    };
    let mut problem = Problem::of_risk(
        risk,
        null,
        Stopping {
            tolerance: Some(1e-13),
            ..Stopping::default()
        },
    );
    let mut w = DVector::zeros(risk.layout().unknowns());
    problem.solve(&Auto::new(), &mut w).map(|_| w)
}

/// The strength at which a grid starts, and the null fit that it is read off.
fn strongest(penalty: &Penalty, alpha: f64, risk: &dyn Risk) -> Result<(f64, DVector<f64>)> {
    let (unit, w) = (penalty.with_strengths(1.0, 1.0), fit_null(penalty, risk)?);
    let measure = if alpha > 0.0 {
        risk.evaluate(w.as_slice())?.1
    } else {
        risk.hessian_diagonal(w.as_slice())?
    };
    let needed = measure
        .iter()
        .enumerate()
        .map(|(j, measure)| (unit.term(j), measure))
        .filter(|(term, _)| term.l1 > 0.0 || term.is_grouped())
        .map(|(term, &measure)| {
            let blocked = if measure < 0.0 {
                term.upper <= 0.0
            } else {
                term.lower >= 0.0
            };
            if alpha == 0.0 {
                100.0 * measure / term.l2
            } else if blocked || term.is_grouped() {
                0.0
            } else {
                measure.abs() / (alpha * term.l1)
            }
        });
    let of_group = |group: Vec<usize>| {
        dual_norm(&Vec::from_iter(
            group.iter().map(|&j| (unit.term(j), measure[j])),
        )) / alpha
    };
    let groups = groups(
        (0..measure.len())
            .filter(|_| alpha > 0.0)
            .map(|j| unit.term(j)),
    );
    let first = needed
        .chain(groups.into_iter().map(of_group))
        .fold(0.0, f64::max)
        * (1.0 + 1e-6);
    Ok((first, w))
}
