//! The fits of a [search](super::search), each of which starts from what those at the nearest points predict.

use std::collections::BTreeMap;

use super::points::{GridExtension, Points};
use super::resume::{Resume, Resumes};
use super::search::{self, Curve, Landmarks, STRIDE, Trials};
use super::settling::still_falling;
use super::verbs::{FoldJob, PathSource, Solutions, Validate, walked_path};
use super::{Path, PathEnd, Tuned, Validation};
use crate::learners::{Family, Settings, Solution};
use crate::outcomes::{Result, StopFlag};

/// The estimated gap at which a trial stops. Its last step then takes it nearer still.
pub(super) const TRIAL_TOLERANCE: f64 = 1e-4;

/// The gap that is proved for a model which is on the path, but was not chosen.
const PATH_TOLERANCE: f64 = 1e-4;

/// The bytes that all folds together may keep for one point. Past that, each starts anew.
const KEPT_FOR_A_POINT: usize = 200 << 20;

/// By this many times the grid's length the penalty is below rounding, so a curve that still falls has another cause.
const MOST_LENGTHS: usize = 7;

/// The measured points of an automatic grid, with a proved model at each, or if only the best is `wanted`, at that.
pub(super) fn tune_by_search(
    source: &dyn PathSource,
    settings: &Settings,
    points: &Points,
    extension: GridExtension,
    wanted: Wanted,
    validate: Validate<'_>,
) -> Result<Tuned<Solutions>> {
    let at_least = |tolerance: f64| {
        settings
            .with(|values| values.tolerance = Some(tolerance.max(values.tolerance.unwrap_or(0.0))))
    };
    let mut trials = GridTrials {
        source,
        settings: Settings {
            takes_estimates: true,
            ..at_least(TRIAL_TOLERANCE)
        },
        points,
        extension,
        validate,
        fitted: BTreeMap::new(),
        folds: BTreeMap::new(),
        curve: Curve::new(),
    };
    // A ridge starts a hundred times too strong. A grid is longer than usual by as much as its columns' scales lie apart.
    let first_move = if extension.alpha == 0.0 {
        2 * STRIDE
    } else {
        STRIDE
    };
    let landmarks = Landmarks {
        first_move,
        last_move: first_move + STRIDE + extension.steps_past_default(points.penalties[0]),
        end: points.penalties.len() - 2,
    };
    let end = search::scan(&mut trials, landmarks)?;
    search::refine_best(&mut trials)?;
    if wanted == Wanted::Path {
        search::refine_one_standard_error(&mut trials)?;
    }
    trials.finish(end, wanted, [settings, &at_least(PATH_TOLERANCE)])
}

/// What the caller will return.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Best,
    Path,
}

/// The fit of all rows at one point.
struct Fitted {
    solutions: Solutions,
    resumes: Resumes,
}

struct GridTrials<'a> {
    source: &'a dyn PathSource,
    settings: Settings,
    points: &'a Points,
    extension: GridExtension,
    validate: Validate<'a>,
    fitted: BTreeMap<usize, Fitted>,
    /// Each fold's ends, at the measured points that may still be a neighbour.
    folds: BTreeMap<usize, Vec<Resumes>>,
    curve: Curve,
}

impl Trials for GridTrials<'_> {
    fn fit(&mut self, point: usize) -> Result<f64> {
        if point > MOST_LENGTHS * self.points.penalties.len() {
            return Err(still_falling(self.extension.strength(self.penalty(point))));
        }
        let starts = match self.neighbours(&self.fitted, point) {
            Some(near) => near.blend(|fitted| &fitted.resumes),
            None => self.points.starts.to_vec(),
        };
        let fitted = self.solve(point, &self.settings, starts)?;
        let losses = fitted.resumes.iter().flatten().map(|resume| resume.loss);
        let loss = losses.sum::<f64>() / fitted.resumes.len() as f64;
        self.fitted.insert(point, fitted);
        Ok(loss)
    }

    fn measure(&mut self, point: usize) -> Result<()> {
        let near = self.neighbours(&self.folds, point);
        let starts = |fold: usize| near.map_or(Vec::new(), |near| near.blend(|folds| &folds[fold]));
        let folds = (self.validate)(&FoldJob {
            settings: &self.settings,
            points: &Points::resumed(self.penalty(point), Vec::new()),
            path: std::slice::from_ref(&self.fitted[&point].solutions),
            starts: &starts,
        })?;
        self.curve.insert(point, Validation::at(&folds, 0));

        let ends = Vec::from_iter(folds.into_iter().map(|fold| fold.resumes));
        if ends
            .iter()
            .flatten()
            .flatten()
            .map(Resume::bytes)
            .sum::<usize>()
            <= KEPT_FOR_A_POINT
        {
            self.folds.insert(point, ends);
        }
        self.forget_far_folds();
        Ok(())
    }

    fn curve(&self) -> &Curve {
        &self.curve
    }
}

impl GridTrials<'_> {
    fn penalty(&self, point: usize) -> (f64, f64) {
        let first = self.extension.strength(self.points.penalties[0]);
        let beyond = || {
            self.extension
                .penalty(first * self.extension.step.powi(point as i32))
        };
        self.points
            .penalties
            .get(point)
            .copied()
            .unwrap_or_else(beyond)
    }

    fn solve(&self, point: usize, settings: &Settings, starts: Resumes) -> Result<Fitted> {
        let points = Points::resumed(self.penalty(point), starts);
        let (mut path, resumes) = walked_path(self.source, settings, &points)?;
        if path.end == PathEnd::Stopped {
            return Err(StopFlag::error());
        }
        Ok(Fitted {
            solutions: path.models.swap_remove(0),
            resumes,
        })
    }

    /// Those on both sides of a point. Past the last, the last two are continued, for as long as their moves have not shrunk.
    fn neighbours<'k, T>(
        &self,
        known: &'k BTreeMap<usize, T>,
        point: usize,
    ) -> Option<Neighbours<'k, T>> {
        let mut stronger = known.range(..point).rev();
        let weaker = known.range(point..).next();
        let (&at, from) = stronger.next().or(weaker)?;
        let (other, trust) = match weaker {
            Some(weaker) => (Some(weaker), 1.0),
            None => (stronger.next(), self.momentum(point)),
        };
        Some(match other {
            Some((&other, to)) if other != at => {
                let share = (point as f64 - at as f64) / (other as f64 - at as f64);
                Neighbours {
                    from,
                    to,
                    share: trust * share,
                }
            }
            _ => Neighbours {
                from,
                to: from,
                share: 0.0,
            },
        })
    }

    /// How much of their last move the coefficients should make again, before a point. On separated rows they grow with the logarithm of
    /// the penalty, and on others they settle. A lasso's would be moved across their kinks, and thresholds across each other.
    fn momentum(&self, point: usize) -> f64 {
        if matches!(self.source.family(), Family::Ordinal(_)) {
            return 0.0;
        }
        let size = |(&point, fitted): (&usize, &Fitted)| {
            let sizes = fitted.resumes.iter().flatten().filter_map(|resume| {
                let unit = resume.penalty.as_ref()?.with_strengths(0.0, 1.0);
                Some(unit.value(resume.w.as_slice()))
            });
            [point as f64, sizes.sum::<f64>().sqrt()]
        };
        let last = Vec::from_iter(self.fitted.range(..point).rev().take(3).map(size));
        let (&[[x2, y2], [x1, y1], [x0, y0]], 0.0) = (&last[..], self.penalty(point).0) else {
            return 0.0;
        };
        let ratio = ((y2 - y1) / (x2 - x1)) / ((y1 - y0) / (x1 - x0));
        if ratio > 0.0 { ratio.min(1.0) } else { 0.0 }
    }

    /// Keeps the two points on each side of the best, and the last two.
    fn forget_far_folds(&mut self) {
        let points = Vec::from_iter(self.curve.keys().copied());
        let best = search::best(&self.curve).map_or(0, |(point, _)| point);
        let place = |point: usize| points.partition_point(|&other| other < point);
        self.folds.retain(|&point, _| {
            place(point).abs_diff(place(best)) <= 2 || place(point) + 2 >= points.len()
        });
    }

    /// Solves the chosen models by the first of the `settings`, and proves the others that are wanted by the second.
    fn finish(
        mut self,
        end: PathEnd,
        wanted: Wanted,
        [exact, rough]: [&Settings; 2],
    ) -> Result<Tuned<Solutions>> {
        self.folds.clear();
        let points = Vec::from_iter(self.curve.keys().copied());
        let penalties = Vec::from_iter(points.iter().map(|&point| self.penalty(point)));
        let path = Path::new(&penalties, vec![Vec::new(); points.len()], end);
        let mut tuned = Tuned::new(path, self.curve.values().cloned().collect());
        let mut chosen = vec![tuned.best_index()];
        if wanted == Wanted::Path {
            chosen.extend(tuned.one_standard_error_index());
        }
        for (place, point) in points.into_iter().enumerate() {
            let Some(Fitted { solutions, resumes }) = self.fitted.remove(&point) else {
                continue;
            };
            tuned.path.models[place] = if chosen.contains(&place) {
                self.solve(point, exact, resumes)?.solutions
            } else if wanted == Wanted::Path && !solutions.iter().all(is_proved) {
                self.solve(point, rough, resumes)?.solutions
            } else {
                solutions
            };
        }
        Ok(tuned)
    }
}

fn is_proved(solution: &Solution) -> bool {
    solution
        .linear
        .report
        .last
        .gap
        .is_some_and(|gap| gap.proved)
}

/// A start lies a `share` of the way `from` one known point `to` another.
struct Neighbours<'k, T> {
    from: &'k T,
    to: &'k T,
    share: f64,
}

impl<T> Clone for Neighbours<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Neighbours<'_, T> {}

impl<'k, T> Neighbours<'k, T> {
    fn blend(self, resumes: impl Fn(&'k T) -> &'k Resumes) -> Resumes {
        let pairs = resumes(self.from).iter().zip(resumes(self.to));
        pairs
            .map(|(from, to)| Some(from.as_ref()?.toward(to.as_ref()?, self.share)))
            .collect()
    }
}
