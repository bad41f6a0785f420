use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::{Gap, Progress, Report, Result, Termination, fail};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WireReport {
    termination: String,
    last: WireProgress,
    elapsed: Duration,
    history: Vec<WireProgress>,
    aliased_columns: Vec<usize>,
}

/// Iterations, passes, the objective, and the gap with whether it is proved.
type WireProgress = (usize, f64, f64, Option<(f64, bool)>);

const ENDINGS: [(Termination, &str); 9] = [
    (Termination::Converged, "converged"),
    (Termination::StepsSpent, "steps-spent"),
    (Termination::Stopped, "stopped"),
    (Termination::Separated, "separated"),
    (Termination::NotSeparated, "not-separated"),
    (Termination::IterationLimit, "iteration-limit"),
    (Termination::Stalled, "stalled"),
    (Termination::Failed, "failed"),
    (Termination::Given, "given"),
];

impl WireReport {
    pub fn new(report: &Report) -> Self {
        let progress =
            |at: &Progress| (at.iterations, at.passes, at.objective, at.gap.map(|gap| (gap.value, gap.proved)));
        Self {
            termination: ENDINGS
                .iter()
                .filter(|(ending, _)| *ending == report.termination)
                .map(|(_, name)| *name)
                .collect(),
            last: progress(&report.last),
            elapsed: report.elapsed,
            history: report.history.iter().map(progress).collect(),
            aliased_columns: report.aliased.clone(),
        }
    }

    pub fn open(self) -> Result<Report> {
        let progress = |(iterations, passes, objective, gap): WireProgress| Progress {
            iterations,
            passes,
            objective,
            gap: gap.map(|(value, proved)| Gap { value, proved }),
        };
        let (termination, _) = *ENDINGS
            .iter()
            .find(|(_, name)| *name == self.termination)
            .ok_or_else(|| fail!(Format, "{:?} is no known termination", self.termination))?;
        Ok(Report {
            termination,
            last: progress(self.last),
            elapsed: self.elapsed,
            history: self.history.into_iter().map(progress).collect(),
            aliased: self.aliased_columns,
        })
    }
}
