//! A report never changes a prediction, so it may gain fields without a new version: unknown ones are passed over.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::outcomes::{Gap, Progress, Report, Result, Termination, fail};

pub(super) struct WireReport(Named);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename = "Report")]
struct Named {
    termination: String,
    seconds: f64,
    last: WireProgress,
    #[serde(default)]
    history: Vec<WireProgress>,
    #[serde(default)]
    aliased_columns: Vec<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    methods: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    penalty: Option<(f64, f64)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    own_penalties: Vec<crate::outcomes::OwnPenalty>,
}

/// All that a binary format holds. It need not name its fields, so their number can never change.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Report")]
struct Fixed {
    termination: String,
    seconds: f64,
    last: WireProgress,
    history: Vec<WireProgress>,
    aliased_columns: Vec<usize>,
}

impl Serialize for WireReport {
    fn serialize<W: Serializer>(&self, out: W) -> Result<W::Ok, W::Error> {
        if out.is_human_readable() {
            return self.0.serialize(out);
        }
        let Named {
            termination,
            seconds,
            last,
            history,
            aliased_columns,
            ..
        } = self.0.clone();
        Fixed {
            termination,
            seconds,
            last,
            history,
            aliased_columns,
        }
        .serialize(out)
    }
}

impl<'de> Deserialize<'de> for WireReport {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        if input.is_human_readable() {
            return Named::deserialize(input).map(Self);
        }
        let Fixed {
            termination,
            seconds,
            last,
            history,
            aliased_columns,
        } = Fixed::deserialize(input)?;
        Ok(Self(Named {
            termination,
            seconds,
            last,
            history,
            aliased_columns,
            methods: Vec::new(),
            penalty: None,
            own_penalties: Vec::new(),
        }))
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename = "Progress")]
struct WireProgress {
    iterations: usize,
    passes: f64,
    objective: Option<f64>,
    gap: Option<WireGap>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename = "Gap")]
struct WireGap {
    value: Option<f64>,
    proved: bool,
}

// JSON has no infinity, so `None` stands for it.
impl From<&Progress> for WireProgress {
    fn from(
        &Progress {
            iterations,
            passes,
            objective,
            gap,
        }: &Progress,
    ) -> Self {
        let finite = |value: f64| value.is_finite().then_some(value);
        let gap = gap.map(|Gap { value, proved }| WireGap {
            value: finite(value),
            proved,
        });
        Self {
            iterations,
            passes: passes.min(f64::MAX),
            objective: finite(objective),
            gap,
        }
    }
}

impl From<WireProgress> for Progress {
    fn from(
        WireProgress {
            iterations,
            passes,
            objective,
            gap,
        }: WireProgress,
    ) -> Self {
        let gap = gap.map(|WireGap { value, proved }| Gap {
            value: value.unwrap_or(f64::INFINITY),
            proved,
        });
        Self {
            iterations,
            passes,
            objective: objective.unwrap_or(f64::INFINITY),
            gap,
        }
    }
}

const ENDINGS: [(Termination, &str); 10] = [
    (Termination::Converged, "converged"),
    (Termination::StepsSpent, "steps-spent"),
    (Termination::Stopped, "stopped"),
    (Termination::Separated, "separated"),
    (Termination::NotSeparated, "not-separated"),
    (Termination::IterationLimit, "iteration-limit"),
    (Termination::Stalled, "stalled"),
    (Termination::Failed, "failed"),
    (Termination::Given, "given"),
    (Termination::Unproved, "unproved"),
];

impl WireReport {
    pub fn new(report: &Report) -> Self {
        let names = ENDINGS
            .iter()
            .filter(|(ending, _)| *ending == report.termination)
            .map(|(_, name)| *name);
        Self(Named {
            termination: names.collect(),
            seconds: report.saved_elapsed.as_secs_f64(),
            last: (&report.last).into(),
            history: report.history.iter().map(Into::into).collect(),
            aliased_columns: report.aliased.clone(),
            methods: report.methods.iter().map(ToString::to_string).collect(),
            penalty: report.penalty,
            own_penalties: report.own_penalties.clone(),
        })
    }

    pub fn open(self, features: usize) -> Result<Report> {
        let mut wire = self.0;
        // Version 0.2.0 could list an ordinal model's threshold or intercept here.
        wire.aliased_columns.retain(|&column| column < features);
        let elapsed = Duration::try_from_secs_f64(wire.seconds).map_err(|_| {
            fail!(
                Format,
                "its report gives a time of {} seconds",
                wire.seconds
            )
        })?;
        // An ending that a newer release has added claims nothing here, and does not keep the model from being served.
        let known = ENDINGS.iter().find(|(_, name)| *name == wire.termination);
        Ok(Report {
            termination: known.map_or(Termination::Given, |(ending, _)| *ending),
            last: wire.last.into(),
            elapsed,
            saved_elapsed: elapsed,
            history: wire.history.into_iter().map(Into::into).collect(),
            aliased: wire.aliased_columns,
            methods: wire.methods.into_iter().map(Into::into).collect(),
            penalty: wire.penalty,
            own_penalties: wire.own_penalties,
            class_factors: None,
        })
    }
}
