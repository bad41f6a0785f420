//! The folds of rows in memory, each fitted along a grid and measured.

use super::assignment::{Assignment, Fold, Subset};
use super::held_out::{TestRows, ToSlots};
use super::verbs::{FOLD_TOLERANCE, Solutions, path_along};
use super::{Criterion, Folds, Grid, HeldOut, Points, Tuned, Walk};
use crate::inputs::{Dataset, Label, Observations};
use crate::kernel::{Design, Real};
use crate::learners::{Family, InMemory, PosedInMemory, Settings, Source, Units};
use crate::losses::LossProperties;
use crate::optimizers::Capability;
use crate::outcomes::{Result, ensure};

/// A fold's rows in features that were made from its training part alone.
pub(crate) struct Recoded {
    pub train: Observations<'static>,
    /// In place of the learner's.
    pub groups: Option<Vec<Vec<usize>>>,
    /// The tested rows, in slots: the features, and further columns for what training has not seen.
    pub test: Design<'static>,
    pub test_offsets: Option<Vec<f64>>,
    pub to_slots: ToSlots,
}

pub(crate) type Recode<'a> = &'a (dyn Fn(Fold) -> Result<Recoded> + Sync);

impl<'a, M: 'a> PosedInMemory<'a, M> {
    /// Takes the dataset that was posed.
    pub fn tune<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        grid: &Grid,
        folds: &Folds,
        criterion: Criterion,
    ) -> Result<Tuned<M>> {
        self.models(self.cross_validate(data, grid, folds, criterion, None)?)
    }

    /// The model with the best ridge, in units that suit any matrix.
    pub fn fit_tuned<T: Real, L: Label>(mut self, data: &Dataset<'_, T, L>) -> Result<M> {
        self.settings.default_units = Units::Typical;
        let tuned = self.cross_validate(
            data,
            &Grid::implied(),
            &Folds::automatic(),
            Criterion::Loss,
            None,
        )?;
        self.model(tuned.into_best())
    }

    /// With `recode`, each fold makes features of its own.
    pub fn cross_validate<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        grid: &Grid,
        folds: &Folds,
        criterion: Criterion,
        recode: Option<Recode<'_>>,
    ) -> Result<Tuned<Solutions>> {
        let whole = &self.source;
        criterion.check(&whole.family, whole.data.classes())?;
        let validation = CrossValidation {
            whole,
            assignment: folds.assign_for(Some(&whole.family), data, &whole.data)?,
            criterion,
            recode: recode.map(|recode| (recode, data.counts())),
        };
        self.tune_with(grid, &|settings, points, path| {
            validation.measure(settings, points, path)
        })
    }
}

struct CrossValidation<'a> {
    whole: &'a InMemory<'a>,
    assignment: Assignment,
    criterion: Criterion,
    /// With the dataset's own weights.
    recode: Option<(Recode<'a>, Vec<f64>)>,
}

impl CrossValidation<'_> {
    fn measure(
        &self,
        settings: &Settings,
        points: &Points,
        path: &[Solutions],
    ) -> Result<Vec<HeldOut>> {
        let stop = settings.job.clone().unwrap_or_default();
        let guide = self.may_guide(settings, points).then_some(path);
        let folds = self.assignment.map(&|fold| {
            stop.check()?;
            let (settings, train, test) = self.parts(fold, settings)?;
            Ok(HeldOut {
                values: self.measure_fold(&settings, &train, &test, points, guide)?,
                weight: test
                    .weight_of_strata()?
                    .unwrap_or(self.assignment.shares[fold]),
            })
        });
        stop.check()?;
        folds
    }

    /// The path of all rows has seen the tested ones, so it may only guide fits that will forget their start. A column with no
    /// ridge need not, and nor need a loss that is not known to be convex. A lasso gains nothing, since its columns enter at other points in each fold.
    fn may_guide(&self, settings: &Settings, points: &Points) -> bool {
        let (Family::Single(loss) | Family::Members(loss, _)) = self.whole.family else {
            return false;
        };
        self.recode.is_none()
            && LossProperties::of(loss).is_provable()
            && settings.optimizer().supports(Capability::WarmStart)
            && !settings.values.allow_unconverged
            && settings.values.tolerance <= Some(FOLD_TOLERANCE)
            && !settings.has_factor(0.0)
            && points
                .penalties
                .iter()
                .all(|&(l1, l2)| l1 == 0.0 && l2 > 0.0)
    }

    /// A fold's settings, the rows that it trains on, and those that it tests.
    fn parts(
        &self,
        fold: usize,
        settings: &Settings,
    ) -> Result<(Settings, InMemory<'_>, TestRows<'_>)> {
        let InMemory { family, data, .. } = self.whole;
        let [trained, tested] = self.assignment.parts(fold);
        let mut settings = settings.clone();
        let mut test = TestRows::new(
            self.whole,
            &tested,
            settings.values.balanced,
            self.criterion,
        );
        let (rows, train) = match &self.recode {
            None => (trained.rows.clone(), trained.of(data)),
            Some((recode, counts)) => {
                let recoded = recode(self.assignment.fold(fold, data, counts))?;
                test.recode(recoded.test, recoded.test_offsets, recoded.to_slots);
                settings.values.groups = recoded.groups.or(settings.values.groups);
                (distinct_rows(trained), recoded.train)
            }
        };
        let mut train = InMemory::new(&settings, family.on_rows(&rows, &train), train)?;
        train.is_fold = true;
        Ok((settings, train, test))
    }

    fn measure_fold(
        &self,
        settings: &Settings,
        train: &InMemory<'_>,
        test: &TestRows<'_>,
        points: &Points,
        guide: Option<&[Solutions]>,
    ) -> Result<Vec<f64>> {
        if test.needs_all_members() {
            let path = path_along(train, settings, points)?;
            let models = path.into_models().into_iter();
            return models
                .map(|solutions| test.measure_together(solutions))
                .collect();
        }
        let members = <dyn Source>::map(train, settings, &|problem, settings, risk| {
            let Some(test) = test.of_problem(problem)? else {
                return Ok(None);
            };
            let walk = Walk {
                guide,
                ..Walk::new(problem, settings, risk, points)
            };
            let walked = walk.map(&|fitting, report| test.measure(fitting.solution(report)?))?;
            Ok(Some(HeldOut {
                values: walked.results,
                weight: test.weight,
            }))
        })?;
        let members = Vec::from_iter(members.into_iter().flatten());
        ensure!(
            !members.is_empty(),
            Classes,
            "no label is both learnt and tested in it: use fewer folds, or get more rows of each label"
        );
        Ok(HeldOut::pooled(&members).values)
    }
}

/// A pipeline keeps the order of its frame, and gives a row that is listed twice two weights.
fn distinct_rows(Subset { mut rows, .. }: Subset) -> Vec<usize> {
    rows.sort_unstable();
    rows.dedup();
    rows
}
