//! The source whose rows are all at hand.

use super::multiclass::Members;
use super::shared::shared_starts;
use super::{Family, Job, Posed, Settings, Source};
use crate::inputs::Observations;
use crate::outcomes::{Result, ensure};
use crate::solver::Risk;

pub(crate) type PosedInMemory<'a, M> = Posed<'a, InMemory<'a>, M>;

pub(crate) struct InMemory<'a> {
    pub family: Family<'a>,
    /// With the classes in their sorted order, and the weights as they were given.
    pub data: Observations<'a>,
    /// That of a lone problem. Members' risks are made when they are needed, since all together could outgrow the data.
    risk: Option<Box<dyn Risk + 'a>>,
    /// A fold may lack a rare label, which then has no say in the choice of a penalty.
    pub is_fold: bool,
}

impl<'a> InMemory<'a> {
    pub fn new(settings: &Settings, family: Family<'a>, data: Observations<'a>) -> Result<Self> {
        let rows = data.clone();
        let risk: Option<Box<dyn Risk + 'a>> = match &family {
            Family::Single(loss) => Some(Box::new(settings.narrow_shard(*loss, rows)?)),
            Family::Members(..) => None,
            Family::Ordinal(ordering) => Some(Box::new(ordering.risk(settings, rows)?)),
            Family::Conditional(matching) => Some(Box::new(matching.pose(settings, rows)?.risk)),
        };
        Ok(Self {
            family,
            data,
            risk,
            is_fold: false,
        })
    }
}

impl Source for InMemory<'_> {
    fn family(&self) -> &Family<'_> {
        &self.family
    }

    fn each_problem(&self, settings: &Settings, job: Job<'_, ()>) -> Result<()> {
        if let Some(risk) = &self.risk {
            job(0, settings, &**risk)?;
        }
        if let Family::Members(loss, members) = &self.family {
            let stop = settings.job.clone().unwrap_or_default();
            let settings = settings.in_job(&stop);
            members.map(&self.data, &stop, &|member, data| {
                let has_both_sides = !data.class_weights().contains(&0.0);
                if self.is_fold && !has_both_sides && matches!(members, Members::Labels(_)) {
                    return Ok(());
                }
                ensure!(
                    has_both_sides,
                    InvalidValue,
                    "the weights of one side are lost to rounding beside the others: rescale them"
                );
                job(member, &settings, &settings.narrow_shard(*loss, data)?)
            })?;
        }
        Ok(())
    }

    fn shared_starts(&self, settings: &Settings) -> Option<Vec<Vec<f64>>> {
        match &self.family {
            Family::Members(loss, members) if members.are_one_vs_all() => {
                shared_starts(settings, *loss, &self.data)
            }
            _ => None,
        }
    }
}
