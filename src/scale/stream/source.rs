//! The source whose rows are in shards, on one worker or on several. Its problems share each pass.

use super::Shards;

use super::pass::in_lanes;
use super::streamed::Streamed;
use super::survey::Survey;
use super::whole::Whole;
use super::workers::Workers;
use crate::learners::multiclass::Members;
use crate::learners::{Additive, Family, Job, Posed, Settings, Solution, Source};
use crate::losses::Loss;
use crate::models::Model;
use crate::outcomes::{Result, StopFlag};

pub(crate) struct Stream<'a> {
    pub(super) family: Family<'a>,
    /// With the classes of the whole.
    pub(super) rows: Streamed<'a>,
}

/// What a learner `E` fits to the shards `S`.
pub(crate) type ModelOf<E, S> =
    Model<<S as Shards>::Label, <E as Additive>::Scorer<<S as Shards>::Scalar>>;

pub(crate) fn pose_shards<'a, E: Additive, S: Shards + ?Sized>(
    learner: &'a E,
    shards: &'a S,
) -> Result<Posed<'a, Stream<'a>, ModelOf<E, S>>> {
    let survey = Survey::new(shards, &learner.classifier().settings)?;
    pose(learner, shards, survey, None)
}

pub(super) fn pose<'a, E: Additive, S: Shards + ?Sized>(
    learner: &'a E,
    shards: &'a S,
    survey: Survey<S::Label>,
    workers: Option<&'a Workers<'a>>,
) -> Result<Posed<'a, Stream<'a>, ModelOf<E, S>>> {
    let classifier = learner.classifier();
    let whole = Whole::new::<S::Scalar>(survey)?;
    let blank = Model::of(whole.classes.clone(), (), &whole.no_rows);
    let family = learner.family(&whole.no_rows)?;
    let loss: (&dyn Loss, _) = (&classifier.loss, matches!(family, Family::Members(..)));
    let rows = Streamed::new(shards, whole, &classifier.settings, loss, workers)?;
    Ok(learner.pose_on(Stream { family, rows }, blank))
}

/// Work in one lane, given its number, its settings and its view of the rows.
pub(super) type LaneJob<'j, R> = &'j (dyn Fn(usize, &Settings, &Streamed<'_>) -> Result<R> + Sync);

impl Stream<'_> {
    /// Runs so many jobs side by side.
    pub(super) fn in_lanes<R: Send>(
        &self,
        count: usize,
        settings: &Settings,
        job: LaneJob<'_, R>,
    ) -> Result<Vec<R>> {
        if count == 1 {
            return Ok(vec![job(0, settings, &self.rows)?]);
        }
        let shared = settings.job.clone().unwrap_or_default();
        in_lanes(count, self.rows.workers, &|index, lane| {
            // Workers agree to stop in a round. A flag that one lane raised for another would be seen at different times.
            let stop = match self.rows.workers {
                Some(_) => StopFlag::default(),
                None => shared.clone(),
            };
            job(index, &settings.in_job(&stop), &self.rows.in_lane(lane))
        })
    }

    /// Runs a job on one problem's risk, which it makes of a lane's `rows`.
    pub(super) fn with_problem<R>(
        &self,
        problem: usize,
        settings: &Settings,
        rows: &Streamed<'_>,
        job: impl FnOnce(&Streamed<'_>) -> Result<R>,
    ) -> Result<R> {
        let Family::Members(_, members @ Members::Splits(splits)) = &self.family else {
            return job(rows);
        };
        let member = rows.member(&splits.list[problem], settings);
        let result = member.and_then(|member| job(&member));
        result.map_err(|error| members.blame(problem, &rows.info.names, error))
    }
}

impl Source for Stream<'_> {
    fn family(&self) -> &Family<'_> {
        &self.family
    }

    fn each_problem(&self, settings: &Settings, job: Job<'_, ()>) -> Result<()> {
        self.in_lanes(
            self.family.problems(),
            settings,
            &|problem, settings, rows| {
                self.with_problem(problem, settings, rows, |risk| job(problem, settings, risk))
            },
        )?;
        Ok(())
    }

    fn agreed<R>(&self, outcome: Result<R>, shown: fn(&R) -> &[Solution]) -> Result<R> {
        let Some(workers) = self.rows.workers else {
            return outcome;
        };
        workers.finish(outcome, |result| {
            shown(result)
                .iter()
                .flat_map(|own| own.linear.unknowns())
                .collect()
        })
    }
}
