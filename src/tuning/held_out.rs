//! The rows that a fold tests, and a criterion on them for each family of problems.

use std::sync::Arc;

use super::Criterion;
use super::assignment::Subset;
use crate::inputs::{Features, Observations};
use crate::kernel::Design;
use crate::learners::multiclass::{Members, ensemble};
use crate::learners::{Arrangement, Family, InMemory, Matching, Solution, oriented};
use crate::losses::{ConditionalLoss, CrossEntropy, JointLoss, Loss, Softmax};
use crate::models::{Linear, Scorer};
use crate::outcomes::{ErrorKind, Result, ensure, fail};
use crate::solver::{ProblemInfo, Shard};

/// Turns a scorer of a fold's features into one of its slots.
pub(crate) type ToSlots = Box<dyn Fn(&Linear<f64>) -> Result<Linear<f64>> + Send + Sync>;

pub(super) struct TestRows<'a> {
    whole: &'a InMemory<'a>,
    family: Family<'a>,
    data: Observations<'a>,
    is_balanced: bool,
    criterion: Criterion,
    to_slots: Option<ToSlots>,
}

/// Those of one problem.
pub(super) struct TestProblem<'a> {
    all: &'a TestRows<'a>,
    /// The rows that are scored, with their offsets.
    rows: Shard<'a>,
    judge: Judge<'a>,
    /// What it counts for among its family.
    pub weight: f64,
}

enum Judge<'a> {
    /// The criterion of the scores themselves.
    Scores,
    /// That of the classes' log-probabilities, as a softmax of these rows would see them.
    Classes(Box<Shard<'a>>),
    Strata(ConditionalLoss),
}

impl<'a> TestRows<'a> {
    pub fn new(
        whole: &'a InMemory<'a>,
        tested: &Subset,
        is_balanced: bool,
        criterion: Criterion,
    ) -> Self {
        let data = tested.of(&whole.data);
        Self {
            whole,
            family: whole.family.on_rows(&tested.rows, &data),
            data,
            is_balanced,
            criterion,
            to_slots: None,
        }
    }

    pub fn recode(&mut self, slots: Design<'a>, offsets: Option<Vec<f64>>, to_slots: ToSlots) {
        self.data.design = slots;
        self.data.offsets = offsets.map(Arc::new);
        self.to_slots = Some(to_slots);
    }

    /// Whether the criterion is one of a strategy's classes, and no mean over its members.
    pub fn needs_all_members(&self) -> bool {
        matches!(self.family, Family::Members(_, Members::Splits(_)))
            && self.criterion != Criterion::Loss
    }

    pub fn measure_together(&self, mut solutions: Vec<Solution>) -> Result<f64> {
        for solution in &mut solutions {
            self.move_to_slots(solution)?;
        }
        let features = Features::of(self.data.design.clone());
        let scores = ensemble::<f64, ()>(&self.family, solutions)?.scores(&features)?;
        let test = self.shard(&Softmax, self.weighted(self.data.clone(), &self.whole.data))?;
        self.criterion.measure(&test, scores.as_slice())
    }

    /// `None` for a member that these rows say nothing of.
    pub fn of_problem(&'a self, problem: usize) -> Result<Option<TestProblem<'a>>> {
        let weighted = || self.weighted(self.data.clone(), &self.whole.data);
        let mut weight = 1.0;
        let (rows, judge) = match (&self.family, &self.whole.family) {
            (Family::Members(loss, members), Family::Members(_, whole)) => {
                let mut rows = members.pose(&self.data, problem)?;
                if rows.rows() == 0 || self.lacks_auc(&rows) {
                    return Ok(None);
                }
                weight = rows.rows() as f64 * rows.weight_unit;
                if self.is_balanced {
                    rows = self.weighted(rows, &whole.pose(&self.whole.data, problem)?);
                }
                (self.shard(*loss, rows)?, Judge::Scores)
            }
            (Family::Single(loss) | Family::Members(loss, _), _) => (
                self.shard(*loss, oriented(*loss, weighted()))?,
                Judge::Scores,
            ),
            (Family::Ordinal(_), _) => {
                let mut classes = weighted();
                classes.offsets = None;
                let judge = Judge::Classes(Box::new(self.shard(&Softmax, classes)?));
                (self.shard(&CrossEntropy, self.data.clone())?, judge)
            }
            (Family::Conditional(matching), _) => {
                let arranged = self.arrange(matching)?;
                let strata = arranged.strata;
                (
                    self.shard(&CrossEntropy, arranged.data)?,
                    Judge::Strata(ConditionalLoss { strata }),
                )
            }
        };
        Ok(Some(TestProblem {
            all: self,
            rows,
            judge,
            weight,
        }))
    }

    /// For a conditional model, the weight of the strata that have a case and a control. The others are not measured.
    pub fn weight_of_strata(&self) -> Result<Option<f64>> {
        let Family::Conditional(matching) = &self.family else {
            return Ok(None);
        };
        let used = self.arrange(matching)?.data;
        Ok(Some(used.rows() as f64 * used.weight_unit))
    }

    fn arrange(&self, matching: &Matching) -> Result<Arrangement<'a>> {
        matching.arrange(self.data.clone()).map_err(|error| match error.kind() {
            ErrorKind::Classes => fail!(
                Classes,
                "it tests no stratum that has both a case and a control: use fewer folds, or `Folds::stratified`"
            ),
            _ => error,
        })
    }

    fn lacks_auc(&self, rows: &Observations<'_>) -> bool {
        self.criterion == Criterion::OneMinusAuc && rows.class_weights().contains(&0.0)
    }

    /// Some rows, with the weights that they have in the fit of the `whole`.
    fn weighted(&self, rows: Observations<'a>, whole: &Observations<'_>) -> Observations<'a> {
        if self.is_balanced {
            rows.with_class_factors(&whole.balancing_factors())
        } else {
            rows
        }
    }

    fn shard(&self, loss: &'a dyn Loss, rows: Observations<'a>) -> Result<Shard<'a>> {
        ensure!(
            !self.lacks_auc(&rows),
            Classes,
            "its test rows have one class, so they have no AUC: use fewer folds, or another criterion"
        );
        Ok(Shard::new(ProblemInfo::new(&rows, loss, true)?, rows))
    }

    fn move_to_slots(&self, solution: &mut Solution) -> Result<()> {
        if let Some(to_slots) = &self.to_slots {
            solution.linear = to_slots(&solution.linear)?.with_link(solution.linear.link);
        }
        Ok(())
    }
}

impl TestProblem<'_> {
    pub fn measure(&self, mut solution: Solution) -> Result<f64> {
        self.all.move_to_slots(&mut solution)?;
        let features = Features::of(self.rows.data.design.clone());
        let mut scores: Vec<f64> = solution.linear.scores(&features)?.data.into();
        self.rows.add_offsets(0..self.rows.rows(), &mut scores);

        let criterion = self.all.criterion;
        let value = match (&self.judge, solution.cuts) {
            (Judge::Classes(classes), Some(cuts)) => {
                criterion.measure(classes, cuts.log_probabilities(&scores).as_slice())?
            }
            (Judge::Strata(loss), _) => loss.expand(scores).value,
            _ => criterion.measure(&self.rows, &scores)?,
        };
        self.rows.info.check_failure()?;
        Ok(value)
    }
}
