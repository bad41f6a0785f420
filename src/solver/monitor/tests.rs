use std::ops::ControlFlow;
use std::sync::Arc;

use nalgebra::DVector;

use super::*;
use crate::outcomes::Termination;
use crate::solver::certify::{Evidence, Excess, Findings};
use crate::solver::fixtures::{Quadratic, unpenalised};

fn monitor() -> Monitor<'static> {
    Monitor::new(Stopping {
        tolerance: Some(1e-3),
        ..Stopping::default()
    })
}

/// Records an iteration with an objective of 100, so that the tolerance allows an excess of 0.1.
fn conclude(monitor: &mut Monitor<'_>, excess: Option<(f64, Evidence)>) -> Option<Termination> {
    let findings = Findings::of(excess.map(|(value, evidence)| Excess { value, evidence }));
    let bowl = Quadratic::new(1);
    monitor
        .conclude(&unpenalised(&bowl, 1), &DVector::zeros(1), 100.0, findings)
        .unwrap()
}

#[test]
fn a_fit_ends_once_its_relative_gap_is_within_the_tolerance() {
    for (evidence, is_proved) in [(Evidence::Proof, true), (Evidence::SolvedStep, false)] {
        let mut monitor = monitor();
        assert_eq!(conclude(&mut monitor, None), None);
        assert_eq!(conclude(&mut monitor, Some((0.125, evidence))), None);
        assert_eq!(
            conclude(&mut monitor, Some((0.0625, evidence))),
            Some(Termination::Converged)
        );
        let gap = monitor.history()[2].gap.unwrap();
        assert_eq!(gap.value, 0.000625);
        assert_eq!(gap.proved, is_proved);
    }
}

#[test]
fn a_gap_that_is_not_a_number_ends_no_fit() {
    assert_eq!(
        conclude(&mut monitor(), Some((f64::NAN, Evidence::Proof))),
        None
    );
}

#[test]
fn a_partial_step_never_converges_and_the_third_ends_unproved() {
    let mut monitor = monitor();
    let ends = [(); 3].map(|()| conclude(&mut monitor, Some((0.0, Evidence::PartialStep))));
    assert_eq!(ends, [None, None, Some(Termination::Unproved)]);
}

#[test]
fn the_start_is_no_iteration_and_no_step() {
    let mut by_iterations = monitor();
    by_iterations.stopping.max_iterations = Some(2);
    let ends = [(); 3].map(|()| conclude(&mut by_iterations, None));
    assert_eq!(ends, [None, None, Some(Termination::IterationLimit)]);

    let mut by_steps = monitor();
    by_steps.begin_turn(Some(2));
    let ends = [(); 3].map(|()| conclude(&mut by_steps, None));
    assert_eq!(ends, [None, None, Some(Termination::StepsSpent)]);
}

#[test]
fn a_proof_outranks_the_observers_wish_to_stop() {
    for (excess, end) in [(1.0, Termination::Stopped), (0.0, Termination::Converged)] {
        let mut monitor = monitor();
        monitor.stopping.observer = Some(Arc::new(|_| ControlFlow::Break(())));
        assert_eq!(
            conclude(&mut monitor, Some((excess, Evidence::Proof))),
            Some(end)
        );
    }
}

#[test]
fn an_objective_that_never_falls_stalls() {
    let mut monitor = monitor();
    let end = (0..100).find_map(|_| conclude(&mut monitor, None));
    assert_eq!(end, Some(Termination::Stalled));
}
