//! `path` and `tune`, for any learner on any source of rows.

use super::resume::Resumes;
use super::settling::until_settled;
use super::trials::tune_by_search;
use super::{Criterion, Grid, Path, PathEnd, Points, Tuned, Walk, Walked, check_size};
use crate::learners::{InMemory, Posed, Settings, Solution, Source};
use crate::optimizers::Capability;
use crate::outcomes::{Result, StopFlag};

/// A fold's models only have to rank the penalties.
pub(super) const FOLD_TOLERANCE: f64 = 1e-6;

/// A model before it has a type: the solution of each of its problems.
pub(crate) type Solutions = Vec<Solution>;

pub(crate) trait PathSource: Source {
    /// Each problem's solutions along the points.
    fn walk(&self, settings: &Settings, points: &Points) -> Result<Vec<Walked<Solution>>>;
}

impl PathSource for InMemory<'_> {
    fn walk(&self, settings: &Settings, points: &Points) -> Result<Vec<Walked<Solution>>> {
        <dyn Source>::map(self, settings, &|problem, settings, risk| {
            check_size(risk, self.family.problems(), points)?;
            Walk::new(problem, settings, risk, points).solutions()
        })
    }
}

/// One fold's criterion along a path, and the weight of the rows that it is measured on.
pub(crate) struct HeldOut {
    pub values: Vec<f64>,
    pub weight: f64,
    /// Where its problems have ended, in a search.
    pub resumes: Resumes,
}

impl HeldOut {
    /// The weighted mean of the values of those members that were measured, as far as all have them.
    pub fn pooled(members: Vec<Option<Self>>) -> Self {
        let measured = || members.iter().flatten();
        let weight: f64 = measured().map(|member| member.weight).sum();
        let length = measured().map(|member| member.values.len()).min();
        let mean = |point: usize| {
            let term = |member: &Self| member.weight / weight * member.values[point];
            measured().map(term).sum()
        };
        let values = (0..length.unwrap_or(0)).map(mean).collect();
        let resumes = |member: Option<Self>| member.map_or(vec![None], |member| member.resumes);
        Self {
            values,
            weight,
            resumes: members.into_iter().flat_map(resumes).collect(),
        }
    }
}

/// What every fold is to fit and measure.
pub(crate) struct FoldJob<'a> {
    pub settings: &'a Settings,
    pub points: &'a Points,
    /// The solutions on all rows.
    pub path: &'a [Solutions],
    /// Where each of a fold's problems starts.
    pub starts: &'a (dyn Fn(usize) -> Resumes + Sync),
}

pub(crate) type Validate<'a> = &'a dyn Fn(&FoldJob<'_>) -> Result<Vec<HeldOut>>;

impl<'a, S: PathSource, M: 'a> Posed<'a, S, M> {
    pub fn path(&self, grid: &Grid) -> Result<Path<M>> {
        let path = path(&self.source, &self.settings, grid);
        let path = self.source.agreed(path, last_solutions)?;
        path.try_map(|solutions| self.model(solutions))
    }

    pub fn tune_with(
        &self,
        grid: &Grid,
        criterion: Criterion,
        validate: Validate<'_>,
    ) -> Result<Tuned<Solutions>> {
        let tuned = tune(&self.source, &self.settings, grid, criterion, validate)
            .map(|tuned| Tuned { criterion, ..tuned });
        self.source
            .agreed(tuned, |tuned| last_solutions(tuned.path()))
    }

    pub fn models(&self, tuned: Tuned<Solutions>) -> Result<Tuned<M>> {
        Ok(Tuned {
            path: tuned.path.try_map(|solutions| self.model(solutions))?,
            curve: tuned.curve,
            criterion: tuned.criterion,
            deviations: deviations(&self.source, &self.settings),
        })
    }
}

/// Each problem's, for a picture of the path. There are none for a kind of risk that has no rows of its own.
fn deviations(source: &dyn Source, settings: &Settings) -> Vec<Vec<f64>> {
    if !cfg!(feature = "plot") {
        return Vec::new();
    }
    let of_problem = source.map(settings, &|_, _, risk| {
        let deviations = risk.deviations()?.into_iter();
        Ok(deviations
            .map(|deviation| deviation.unwrap_or(0.0))
            .collect())
    });
    of_problem.unwrap_or_default()
}

fn last_solutions(path: &Path<Solutions>) -> &[Solution] {
    path.models().last().map_or(&[], Vec::as_slice)
}

fn path(source: &dyn PathSource, settings: &Settings, grid: &Grid) -> Result<Path<Solutions>> {
    let points = grid.lay_out(settings, source)?;
    path_along(source, &settings.in_job(&StopFlag::default()), &points)
}

fn tune(
    source: &dyn PathSource,
    settings: &Settings,
    grid: &Grid,
    criterion: Criterion,
    validate: Validate<'_>,
) -> Result<Tuned<Solutions>> {
    let settings = settings.for_trials(&StopFlag::default());
    let points = grid.lay_out(&settings, source)?;
    // Any other criterion is too ragged to be searched, and an optimizer that takes no starts needs short steps.
    if criterion == Criterion::Loss
        && settings.optimizer().supports(Capability::WarmStart)
        && let (Some(extension), Some(wanted)) = (points.extension, grid.wanted_of_search())
    {
        return tune_by_search(source, &settings, &points, extension, wanted, validate);
    }

    let rough =
        settings.with(|values| values.tolerance = values.tolerance.or(Some(FOLD_TOLERANCE)));
    until_settled(points, |points| {
        let path = path_along(source, &settings, points)?;
        if path.end == PathEnd::Stopped {
            return Err(StopFlag::error());
        }
        let folds = validate(&FoldJob {
            settings: &rough,
            points: &points.for_folds(path.models.len()),
            path: &path.models,
            starts: &|_| Vec::new(),
        })?;
        Ok(Tuned::of_folds(path, &folds))
    })
}

pub(super) fn path_along(
    source: &dyn PathSource,
    settings: &Settings,
    points: &Points,
) -> Result<Path<Solutions>> {
    walked_path(source, settings, points).map(|(path, _)| path)
}

/// It ends where its shortest problem does.
pub(super) fn walked_path(
    source: &dyn PathSource,
    settings: &Settings,
    points: &Points,
) -> Result<(Path<Solutions>, Resumes)> {
    let walks = source.walk(settings, points)?;
    if walks.len() > 1 && walks.iter().any(|walk| walk.end == PathEnd::Stopped) {
        return Err(StopFlag::error());
    }
    let shortest = walks.iter().min_by_key(|walk| walk.results.len());
    let (length, mut end) = shortest.map_or((0, PathEnd::Complete), |walk| {
        (walk.results.len(), walk.end)
    });

    let mut models = vec![Vec::new(); length];
    let mut resumes = Vec::new();
    for walk in walks {
        resumes.push(walk.resume);
        for (model, solution) in models.iter_mut().zip(walk.results) {
            model.push(solution);
        }
    }
    // Each problem has kept to the cap, and so must all together.
    if points.options.max_non_zero.is_some() {
        for index in 0..length {
            if points
                .options
                .has_too_many(index, non_zeros(&models[index]))?
            {
                models.truncate(index);
                end = PathEnd::MaxNonZero;
                break;
            }
        }
    }
    Ok((Path::new(&points.penalties, models, end), resumes))
}

fn non_zeros(solutions: &[Solution]) -> usize {
    let coefficients = solutions.iter().flat_map(|own| own.linear.coefficients());
    coefficients.filter(|&&w| w != 0.0).count()
}
