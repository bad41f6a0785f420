//! Firth's fit, under the same settings and report as any other.

use std::ops::ControlFlow;

use nalgebra::DVector;

use super::{Likelihood, Moves, Settings};
use crate::kernel::Stopwatch;
use crate::outcomes::{Gap, Method, Progress, Report, Result, Termination, ensure, fail};
use crate::solver::{Penalty, Risk};

pub(super) fn fit(settings: &Settings, risk: &dyn Risk, w: &mut DVector<f64>) -> Result<Report> {
    ensure!(
        !settings.is_constrained() && settings.optimizer.is_none(),
        Unsupported,
        "Firth's fit takes no penalty, bounds or optimizer: leave those out, or `.firth()`"
    );
    let clock = Stopwatch::start();
    let stopping = settings.stopping();
    stopping.validate()?;
    let stop = stopping.job.clone().unwrap_or_default();
    risk.in_memory()
        .map_or(Ok(()), |shard| shard.check_row_blocks())?;
    let (likelihood, hessian, aliases) = Likelihood::identify(risk, 0, true, w)?;
    let start = likelihood
        .at(w.clone(), Some(hessian))?
        .ok_or_else(|| risk.blame(&[]))?;
    let mut report = Report::new(Termination::Stalled);
    report.list_method(Method::Firth.name());
    let (end, exact) = likelihood.maximize(start, Moves::Anywhere, &mut |here, decrement| {
        // The prior's level depends on the columns' units, so the gap is taken relative to the likelihood alone.
        let gap = Gap {
            value: decrement.max(0.0) / here.plain.abs(),
            proved: false,
        };
        report.last = Progress {
            iterations: report.history.len(),
            passes: risk.info().passes(),
            objective: here.value / likelihood.observations,
            gap: Some(gap),
        };
        report.history.push(report.last);
        let stopped = stopping.observe(&report.last, &stop);
        report.termination = if stopping
            .tolerance
            .is_some_and(|tolerance| gap.value <= tolerance)
        {
            Termination::Converged
        } else if stopped {
            Termination::Stopped
        } else if stopping.max_iterations == Some(report.last.iterations) {
            Termination::IterationLimit
        } else {
            return ControlFlow::Continue(());
        };
        ControlFlow::Break(())
    })?;
    *w = end.w;
    Penalty::none(risk.layout()).centre_classes(w.as_mut_slice());
    report.aliased = aliases.iter().map(|alias| alias.column).collect();
    report.elapsed = clock.elapsed();
    if exact {
        report.termination = Termination::Converged;
    }
    let has_failed = matches!(
        report.termination,
        Termination::Stalled | Termination::IterationLimit
    );
    if has_failed && !stopping.allow_unconverged {
        let error = fail!(
            NotConverged,
            "Firth's fit did not converge in {} iterations: raise `max_iterations`, or look for extreme values",
            report.iterations()
        );
        return Err(error.with_report(report));
    }
    Ok(report)
}
