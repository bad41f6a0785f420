//! The folds of rows in memory, each fitted along a grid and measured.

use std::sync::OnceLock;

use super::assignment::{Assignment, Fold, Subset};
use super::held_out::{TestRows, ToSlots};
use super::trials::TRIAL_TOLERANCE;
use super::verbs::{FOLD_TOLERANCE, FoldJob, Solutions, path_along};
use super::{Criterion, Folds, Grid, HeldOut, Tuned, Walk};
use crate::inputs::{Dataset, Label, Observations};
use crate::kernel::{Design, Real};
use crate::learners::{Family, InMemory, PosedInMemory, Settings, Source, Units};
use crate::losses::LossProperties;
use crate::optimizers::Capability;
use crate::outcomes::{Result, ensure};
use crate::solver::Shape;

/// A search comes back to each fold many times. They keep their rows and copies meanwhile, if all together take at most these bytes.
const KEPT_FOLDS: usize = 512 << 20;

/// A fold's rows in features that were made from its training part alone.
pub(crate) struct Recoded {
    pub train: Observations<'static>,
    /// Those that go by the column replace the learner's.
    pub settings: Settings,
    /// The tested rows, in slots: the features, and further columns for what training has not seen.
    pub test: Design<'static>,
    pub test_offsets: Option<Vec<f64>>,
    pub to_slots: ToSlots,
    /// Whether each feature stands for what it does on all rows.
    pub has_same_columns: bool,
}

/// It gives `None` where a fold's features are those of all rows.
pub(crate) type Recode<'a> = &'a (dyn Fn(Fold) -> Result<Option<Recoded>> + Sync);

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
        let assignment = folds.assign_for(Some(&whole.family), data, &whole.data)?;
        let validation = CrossValidation {
            whole,
            kept: assignment.shares.iter().map(|_| OnceLock::new()).collect(),
            assignment,
            criterion,
            recode: recode.map(|recode| (recode, data.counts())),
        };
        self.tune_with(grid, criterion, &|job| validation.measure(job))
    }
}

struct CrossValidation<'a> {
    whole: &'a InMemory<'a>,
    assignment: Assignment,
    criterion: Criterion,
    /// With the dataset's own weights.
    recode: Option<(Recode<'a>, Vec<f64>)>,
    kept: Vec<OnceLock<FoldRows<'a>>>,
}

struct FoldRows<'a> {
    train: InMemory<'a>,
    test: TestRows<'a>,
    /// What it counts for among the folds.
    weight: f64,
    /// Those that go by the column hold for this fold.
    settings: Settings,
    has_same_columns: bool,
}

impl<'a> CrossValidation<'a> {
    fn measure(&self, job: &FoldJob<'_>) -> Result<Vec<HeldOut>> {
        let stop = job.settings.job.clone().unwrap_or_default();
        let keeps_folds = job.points.is_resumed
            && job.settings.values.memory_limit.is_none()
            && self
                .kept
                .len()
                .saturating_mul(self.whole.data.design.bytes())
                <= KEPT_FOLDS;
        let folds = self.assignment.map(&|fold| {
            stop.check()?;
            if let Some(rows) = self.kept[fold].get() {
                return self.measure_fold(job, fold, rows);
            }
            let rows = self.fold_rows(fold, job.settings)?;
            if keeps_folds {
                self.measure_fold(job, fold, self.kept[fold].get_or_init(|| rows))
            } else {
                self.measure_fold(job, fold, &rows)
            }
        });
        stop.check()?;
        folds
    }

    /// The path of all rows has seen the tested ones, so it may only guide fits that will forget their start. A column with no
    /// ridge need not, and nor need a loss that is not known to be convex. A lasso gains nothing, since its columns enter at other points in each fold.
    fn may_guide(
        &self,
        FoldJob {
            settings, points, ..
        }: &FoldJob<'_>,
    ) -> bool {
        let (Family::Single(loss) | Family::Members(loss, _)) = self.whole.family else {
            return false;
        };
        let loosest = if points.is_resumed {
            TRIAL_TOLERANCE
        } else {
            FOLD_TOLERANCE
        };
        LossProperties::of(loss).is_provable()
            && settings.optimizer().supports(Capability::WarmStart)
            && !settings.values.allow_unconverged
            && settings.values.tolerance <= Some(loosest)
            && !settings.has_factor(0.0)
            && points
                .penalties
                .iter()
                .all(|&(l1, l2)| l1 == 0.0 && l2 > 0.0)
    }

    fn fold_rows(&self, fold: usize, settings: &Settings) -> Result<FoldRows<'a>> {
        let InMemory { family, data, .. } = self.whole;
        let [trained, tested] = self.assignment.parts(fold);
        let mut test = TestRows::new(
            self.whole,
            &tested,
            settings.values.balanced,
            self.criterion,
        );
        let recoded = match &self.recode {
            Some((recode, counts)) => recode(self.assignment.fold(fold, data, counts))?,
            None => None,
        };
        let has_same_columns = recoded.as_ref().is_none_or(|own| own.has_same_columns);
        let mut settings = settings.clone();
        let (rows, train) = match recoded {
            None => (trained.rows.clone(), trained.of(data)),
            Some(recoded) => {
                test.recode(recoded.test, recoded.test_offsets, recoded.to_slots);
                settings = settings.on_columns_of(&recoded.settings);
                (distinct_rows(trained), recoded.train)
            }
        };

        let mut train = InMemory::new(&settings, family.on_rows(&rows, &train), train)?;
        train.is_fold = true;
        Ok(FoldRows {
            train,
            weight: test
                .weight_of_strata()?
                .unwrap_or(self.assignment.shares[fold]),
            test,
            settings,
            has_same_columns,
        })
    }

    fn measure_fold(&self, job: &FoldJob<'_>, fold: usize, rows: &FoldRows<'_>) -> Result<HeldOut> {
        let &FoldRows {
            ref train,
            ref test,
            weight,
            ..
        } = rows;
        let settings = &job.settings.on_columns_of(&rows.settings);

        if test.needs_all_members() {
            let models = path_along(train, settings, job.points)?
                .into_models()
                .into_iter();
            let values = models.map(|solutions| test.measure_together(solutions));
            return Ok(HeldOut {
                values: values.collect::<Result<_>>()?,
                weight,
                resumes: Vec::new(),
            });
        }

        let guide = (rows.has_same_columns && self.may_guide(job)).then_some(job.path);
        let starts = (job.starts)(fold);
        let members = <dyn Source>::map(train, settings, &|problem, settings, risk| {
            let Some(test) = test.of_problem(problem)? else {
                return Ok(None);
            };
            let start = starts.get(problem).and_then(Option::as_ref);
            let guide =
                guide.filter(|_| !settings.takes_estimates || forgets_its_start(risk.shape()));
            let walk = Walk {
                guide,
                start,
                ..Walk::new(problem, settings, risk, job.points)
            };
            let walked = walk.map(&|fitting, report| test.measure(fitting.solution(report)?))?;
            Ok(Some(HeldOut {
                values: walked.results,
                weight: test.weight,
                resumes: vec![walked.resume],
            }))
        })?;
        ensure!(
            members.iter().any(Option::is_some),
            Classes,
            "no label is both learnt and tested in it: use fewer folds, or get more rows of each label"
        );
        Ok(HeldOut {
            weight,
            ..HeldOut::pooled(members)
        })
    }
}

/// Whether a fit that stops on an estimate has left its guide. That takes the Hessian, or so many rows that the tested ones hardly
/// moved the guide. On text, a diagonal's estimate would leave the held-out loss a sixth too low.
fn forgets_its_start(shape: Shape) -> bool {
    const ROWS_TO_AN_UNKNOWN: usize = 50;
    shape.has_quick_newton() || shape.rows >= ROWS_TO_AN_UNKNOWN * shape.layout.unknowns()
}

/// A pipeline keeps the order of its frame, and gives a row that is listed twice two weights.
fn distinct_rows(Subset { mut rows, .. }: Subset) -> Vec<usize> {
    rows.sort_unstable();
    rows.dedup();
    rows
}
