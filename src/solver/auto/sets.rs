//! Proximal Newton for a risk whose columns cannot be copied out. Each step forms the Hessian of a working set alone.

use nalgebra::DVector;

use crate::outcomes::{Method, Result, Termination, ensure, limits};
use crate::solver::lasso::{KeptHessian, Reached};
use crate::solver::monitor::Monitor;
use crate::solver::penalty::{Penalty, dual_norm, groups};
use crate::solver::step::{Composite, Point};

/// An unknown joins once its slope is this share of its `l1`, since the step may well raise it the rest of the way.
const ENTRY_RATIO: f64 = 0.9;

/// A set may double in one step, or grow by this many.
const FEWEST_JOINERS: usize = 64;

pub(crate) fn run_on_sets(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    w: &mut DVector<f64>,
) -> Result<Termination> {
    monitor.ran(Method::ProximalNewton);
    function.descend(w, |here| {
        loop {
            let members = members(&function.penalty, here);
            ensure!(
                members.len() <= limits::HESSIAN,
                TooLarge,
                "with an L1 penalty or bounds, this model needs a Hessian of the {} unknowns in use, which is past the limit of {}: keep fewer columns, or fit a ridge alone",
                members.len(),
                limits::HESSIAN
            );
            let mut hessian = KeptHessian::new(members, 0.0);
            let step = hessian.step(function, None, here, monitor.goal(function))?;
            let findings = hessian.findings(function, None, here, &step, monitor.goal(function))?;
            if let Some(end) = monitor.conclude(function, &here.w, here.value, findings)? {
                return Ok(end);
            }
            match hessian.search(function, &Reached::unproved(here.clone()), &step, monitor.goal(function), None)? {
                Some(next) => *here = next.point,
                None => return Ok(Termination::Stalled),
            }
        }
    })
}

/// The unknowns and groups that are in use, and those that are the most eager to be. They are in rising order.
fn members(penalty: &Penalty, Point { w, gradient, .. }: &Point) -> Vec<usize> {
    let terms = || (0..w.len()).map(|j| penalty.term(j));
    let singles = (0..w.len())
        .filter(|&j| !penalty.term(j).is_grouped())
        .map(|j| vec![j]);
    let (mut members, mut eager) = (Vec::new(), Vec::new());
    for block in singles.chain(groups(terms())) {
        let (first, term) = (block[0], penalty.term(block[0]));
        if term.is_smooth() || block.iter().any(|&j| w[j] != 0.0) {
            members.extend(block);
        } else if term.is_grouped() {
            let ratio = dual_norm(&Vec::from_iter(
                block.iter().map(|&j| (penalty.term(j), gradient[j])),
            ));
            eager.extend((ratio > ENTRY_RATIO).then_some((ratio, block)));
        } else if term.pseudo_gradient(0.0, gradient[first] / ENTRY_RATIO) != 0.0 {
            eager.push((gradient[first].abs() / term.l1, block));
        }
    }
    eager.sort_by(|a, b| b.0.total_cmp(&a.0));
    let most = members.len() + members.len().max(FEWEST_JOINERS);
    for (_, block) in eager {
        if members.len() < most {
            members.extend(block);
        }
    }
    // A matrix needs a row, even where nothing wants to move.
    members.extend(members.is_empty().then_some(0));
    members.sort_unstable();
    members
}
