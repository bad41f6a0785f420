use super::extent::{Extent, fit_null};
use super::points::{GridExtension, PathOptions, Points, default_span};

use super::trials::Wanted;
use crate::learners::{Fitting, Settings, Source};
use crate::optimizers::Capability;
use crate::outcomes::{Result, ensure, non_negative};

/// The penalties of a path, from the strongest to the weakest: given, or spaced evenly in their logarithm.
///
/// An automatic grid reaches the scale of every column, whatever its unit. Tuning by the loss searches it, coarsely and then finely,
/// and fits about ten of its points. With any setting of its own it is fitted whole. Either way, tuning goes past its end until the
/// held-out curve has turned or is flat.
///
/// The examples of [`Path`](crate::Path) and [`Tuned`](crate::Tuned) show it in use.
///
/// # How a grid is searched
///
/// An automatic grid has 50 points. It falls to 1e-4 of its first penalty, to 1e-3 with more features than rows, and to 1e-8
/// for ridge. Where the columns' scales lie far apart it has more, and falls until it has reached the smallest.
///
/// Tuning by the loss measures about ten of those points. It takes every sixth until the held-out curve has turned, or a step
/// gains under 1e-4 of its height, which may be past the grid's end. Then it closes in on the best point, and on the first
/// within one standard error. A curve can fall a second time, as when the signal lies in the difference of two like columns. So
/// all rows are still fitted to the end of the grid, unless they are already separated, and the folds are tested wherever that
/// fit has gained enough to matter.
///
/// The folds stop on an estimated gap of 1e-4, which leaves their loss right to about three digits. The two chosen models are
/// solved to the learner's `tolerance`, and the others on the path to a proved gap of 1e-4.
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

#[derive(Clone, Debug, PartialEq)]
enum GridValues {
    L1(Vec<f64>),
    L2(Vec<f64>),
    /// The share of the penalty that is L1.
    Automatic(f64),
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
    pub fn relax(mut self, gamma: f64) -> Self {
        self.options.relax = Some(gamma);
        self
    }

    /// Ends the path before the first model that has more than `count` non-zero coefficients. Intercepts do not count, and
    /// each class of a softmax or member of a strategy does. glmnet's `dfmax` counts columns instead, and keeps that model.
    ///
    /// The example of [`PathEnd`](crate::PathEnd) shows it in use.
    pub fn max_non_zero(mut self, count: usize) -> Self {
        self.options.max_non_zero = Some(count);
        self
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
    pub fn until_flat(mut self, share: f64) -> Self {
        self.options.until_flat = Some(share);
        self
    }

    /// What a search has to deliver, unless the user has shaped the grid, which is then fitted whole.
    pub(super) fn wanted_of_search(&self) -> Option<Wanted> {
        let is_shaped =
            self.points.is_some() || self.span.is_some() || self.options != PathOptions::default();
        (!is_shaped).then_some(if self.is_implied {
            Wanted::Best
        } else {
            Wanted::Path
        })
    }

    pub(super) fn lay_out(&self, settings: &Settings, source: &dyn Source) -> Result<Points> {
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
        self.options.validate(sets_l1, source.family().problems())?;
        let mut points = match &self.kind {
            GridValues::Automatic(alpha) => self.automatic(*alpha, settings, source)?,
            GridValues::L1(values) => self.given(values, |l1| (l1, settings.values.l2))?,
            GridValues::L2(values) => self.given(values, |l2| (settings.values.l1, l2))?,
        };
        points.options = self.options;
        if self.options.until_flat.is_some() {
            points.null_loss = null_loss(&points, settings, source)?;
        }
        Ok(points)
    }

    fn given(&self, values: &[f64], penalty: impl Fn(f64) -> (f64, f64)) -> Result<Points> {
        ensure!(
            self.points.is_none() && self.span.is_none(),
            Unsupported,
            "`points` and `span` shape an automatic grid, not a given one"
        );
        for &value in values {
            non_negative("a value of the grid", value)?;
        }
        ensure!(
            !values.is_empty() && values.is_sorted_by(|a, b| a >= b),
            InvalidSetting,
            "give the grid one or more values, from the largest to the smallest"
        );
        Ok(Points::of(values.iter().copied().map(penalty).collect()))
    }

    fn check_automatic(&self, alpha: f64) -> Result<()> {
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
        Ok(())
    }

    /// One grid serves all problems: it starts where the strongest of theirs would, and reaches as far as any.
    fn automatic(&self, alpha: f64, settings: &Settings, source: &dyn Source) -> Result<Points> {
        const POINTS: usize = 50;
        /// Past this many, a grid that has to reach further takes longer steps.
        const MOST_POINTS: usize = 200;
        self.check_automatic(alpha)?;
        let extents = source.map(settings, &|_, settings, risk| {
            Extent::of(alpha, settings, risk)
        })?;
        let first = extents.iter().map(|own| own.first).fold(0.0, f64::max);
        if self.is_implied && first == 0.0 {
            return Ok(Points::of(vec![(settings.values.l1, 1.0)]));
        }
        ensure!(
            first.is_normal(),
            Unsupported,
            "no penalised feature can improve the fit, so an automatic grid has no scale: give its values with `Grid::l1` or `Grid::l2`"
        );

        let plain_span = default_span(alpha, extents.iter().all(|own| own.is_wide));
        let scale_ratio = extents
            .iter()
            .map(|own| own.scale_ratio)
            .fold(1.0, f64::min);
        // A ridge goes by the square of a column's scale.
        let reach = scale_ratio.powi(if alpha < 1.0 { 2 } else { 1 });
        let full_span = (plain_span * reach).max(f64::MIN_POSITIVE.sqrt());
        let full_steps = (POINTS - 1) as f64 * (full_span.ln() / plain_span.ln());
        let full_steps = (full_steps.round() as usize).min(MOST_POINTS - 1);

        let span = self.span.unwrap_or(full_span);
        let steps = match (self.points, self.span) {
            (Some(points), _) => points - 1,
            (None, Some(_)) => POINTS - 1,
            (None, None) => full_steps,
        };
        let own_step = span.powf(1.0 / steps.max(1) as f64);
        let extension = GridExtension {
            alpha,
            fixed_l1: settings.values.l1,
            fixed_l2: settings.values.l2,
            step: own_step.min(full_span.powf(1.0 / full_steps as f64)),
            reach: first * full_span,
        };
        let strength = |point: usize| first * span.powf(point as f64 / steps.max(1) as f64);
        let mut points = Points::of(
            (0..=steps)
                .map(|point| extension.penalty(strength(point)))
                .collect(),
        );
        points.extension = Some(extension);
        if alpha > 0.0
            || settings.start.is_none() && settings.optimizer().supports(Capability::WarmStart)
        {
            points.starts = extents.into_iter().map(|own| Some(own.null_fit)).collect();
        }
        Ok(points)
    }
}

/// Of a source that has one problem.
fn null_loss(points: &Points, settings: &Settings, source: &dyn Source) -> Result<f64> {
    let losses = source.map(settings, &|problem, settings, risk| {
        Fitting::with(settings, risk, |fitting| {
            let w = match points.start(problem) {
                Some(known) => known.w.clone(),
                None => fit_null(&fitting.problem.function.penalty, risk)?,
            };
            Ok(risk.evaluate(w.as_slice())?.0)
        })
    })?;
    Ok(losses[0])
}
