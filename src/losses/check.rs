//! Testing a loss's derivatives, and what it states of itself, at some scores.

use super::{Derivatives, LinkFunction, Loss, LossProperties, Softmax};
use crate::outcomes::{Result, ensure, fail};

/// Tests a loss's slopes and curvatures against finite differences, for each class and scores from −8 to 8. It also tests what
/// the loss states of itself, as each fit does.
///
/// The example of [`Loss`] shows it in use.
///
/// # Errors
/// Names the first score at which one of them is wrong.
pub fn check_loss(loss: &dyn Loss) -> Result<()> {
    const STEP: f64 = 1e-5;
    for probe in Probes::new(loss, ALL_SCORES).rows() {
        let at = probe.evaluate(loss)?;
        let place = probe.place(0);
        for output in 0..probe.scores.len() {
            let [before, after] =
                [-STEP, STEP].map(|step| probe.moved(output, step).evaluate(loss));
            let before = before?;
            let after = after?;
            compare_derivative(
                &format!("{place}, the slope"),
                at.slopes[output],
                [before.values[0], after.values[0]],
                STEP,
            )?;
            for other in 0..probe.scores.len() {
                let slopes = [before.slopes[other], after.slopes[other]];
                compare_derivative(
                    &format!("{place}, the curvature"),
                    at.hessians.entry(0, output, other),
                    slopes,
                    STEP,
                )?;
            }
        }
    }
    check_statements(loss)?;
    check_conjugate(loss)
}

/// Tests what a loss states of itself, since a proof rests on that.
pub(crate) fn check_statements(loss: &dyn Loss) -> Result<()> {
    let properties = LossProperties::of(loss);
    match properties.link {
        Some(link) => check_link(loss, link),
        None if properties.is_multinomial => check_common_shift(loss),
        None if properties.is_quadratic => {
            check_quadratic(loss).and_then(|()| check_conjugate(loss))
        }
        None => check_conjugate(loss),
    }
}

/// The number of scores that are tried on either side of zero, and fewer for a statement that pins the whole loss down.
const ALL_SCORES: i32 = 21;
const FEW_SCORES: i32 = 3;

/// What rounding may add to a value of about 1.
const ROUNDING: f64 = 1e-9;

/// Rows on which a loss is tried. The scores lie one output after the other.
#[derive(Clone)]
struct Probes {
    scores: Vec<f64>,
    targets: Vec<f64>,
}

impl Probes {
    fn new(loss: &dyn Loss, count: i32) -> Self {
        let (classes, outputs) = if loss.is_multinomial() {
            (3, 3)
        } else {
            (2, 1)
        };
        // An odd spacing steps over the round numbers where losses have their kinks.
        let score = |n: i32| f64::from(n) * 7.9611 / f64::from(count) + 0.0137;
        let rows = Vec::from_iter(
            (-count..=count).flat_map(|n| (0..classes).map(move |class| (score(n), class))),
        );
        let factors = &[1.0, -0.4, 0.1][..outputs];
        Self {
            scores: factors
                .iter()
                .flat_map(|factor| rows.iter().map(move |(score, _)| factor * score))
                .collect(),
            targets: rows.iter().map(|&(_, class)| f64::from(class)).collect(),
        }
    }

    fn evaluate(&self, loss: &dyn Loss) -> Result<Derivatives> {
        let mut at = Derivatives {
            targets: self.targets.clone(),
            ..Derivatives::default()
        };
        at.evaluate(loss, &self.scores);
        at.failure.take().map_or(Ok(at), Err)
    }

    fn scores_of(&self, row: usize) -> Vec<f64> {
        self.scores[row..]
            .iter()
            .step_by(self.targets.len())
            .copied()
            .collect()
    }

    fn rows(&self) -> impl Iterator<Item = Self> {
        (0..self.targets.len()).map(|row| Self {
            scores: self.scores_of(row),
            targets: vec![self.targets[row]],
        })
    }

    fn moved(&self, place: usize, step: f64) -> Self {
        let mut moved = self.clone();
        moved.scores[place] += step;
        moved
    }

    /// A row, for a message.
    fn place(&self, row: usize) -> String {
        match self.scores_of(row)[..] {
            [score] => format!(
                "at score {score:.4} and y = {}",
                2.0 * self.targets[row] - 1.0
            ),
            ref scores => format!("at scores {scores:.4?} and class {}", self.targets[row]),
        }
    }
}

fn agree(a: f64, b: f64) -> bool {
    (a - b).abs() <= ROUNDING * (1.0 + b.abs())
}

/// The loss and its derivatives have to be those of the link, times one positive constant.
fn check_link(loss: &dyn Loss, link: LinkFunction) -> Result<()> {
    ensure!(
        link == LinkFunction::Logit || !loss.is_multinomial(),
        Unsupported,
        "a multinomial loss can have no other link than the logit"
    );
    let probes = Probes::new(loss, FEW_SCORES);
    let stated = probes.evaluate(loss)?;
    let right = probes.evaluate(if loss.is_multinomial() {
        &Softmax
    } else {
        link.loss()
    })?;
    let rows = probes.targets.len();
    let factor = stated.values[rows / 2] / right.values[rows / 2];
    let couplings = |at: &Derivatives| Vec::from_iter(at.hessians.couplings.iter().map(|u| u * u));
    let pairs = [
        (&stated.values, &right.values),
        (&stated.slopes, &right.slopes),
        (&stated.hessians.diagonal, &right.hessians.diagonal),
        (&couplings(&stated), &couplings(&right)),
    ];
    for (stated, right) in pairs {
        let is_wrong =
            |(stated, &right): (&f64, &f64)| !(factor > 0.0 && agree(stated / factor, right));
        if let Some(place) = stated.iter().zip(right).position(is_wrong) {
            return Err(fail!(
                InvalidValue,
                "{}, the loss is not the likelihood of its {link:?} link: mend its formula, or state no `link`",
                probes.place(place % rows)
            ));
        }
    }
    Ok(())
}

/// The solver makes each column's coefficients sum to zero over the classes, which must change no loss.
fn check_common_shift(loss: &dyn Loss) -> Result<()> {
    let probes = Probes::new(loss, FEW_SCORES);
    let shifted = Probes {
        scores: probes.scores.iter().map(|score| score + 1.0).collect(),
        ..probes.clone()
    };
    let before = probes.evaluate(loss)?;
    let after = shifted.evaluate(loss)?;
    match after
        .values
        .iter()
        .zip(&before.values)
        .position(|(&after, &before)| !agree(after, before))
    {
        None => Ok(()),
        Some(row) => Err(fail!(
            InvalidValue,
            "{}, a multinomial loss changes when 1 is added to every score. For a binary loss on each class, use `OneVsAll`",
            probes.place(row)
        )),
    }
}

/// Each class's curved scores have to lie together, and to have one curvature.
fn check_quadratic(loss: &dyn Loss) -> Result<()> {
    let at = Probes::new(loss, ALL_SCORES).evaluate(loss)?;
    for class in 0..2 {
        let curvatures =
            Vec::from_iter(at.hessians.diagonal.iter().skip(class).step_by(2).copied());
        let curved_pieces = curvatures
            .chunk_by(|&a, &b| agree(a, b))
            .filter(|piece| piece[0] != 0.0)
            .count();
        ensure!(
            curved_pieces == 1,
            InvalidValue,
            "the loss is not one parabola wherever it is curved: do not state that it `is_quadratic`"
        );
    }
    Ok(())
}

/// Any conjugate has to be `a·s − ℓ(s)` at the loss's own slopes `a = ℓ′(s)`.
fn check_conjugate(loss: &dyn Loss) -> Result<()> {
    if !LossProperties::of(loss).has_conjugate {
        return Ok(());
    }
    let probes = Probes::new(loss, ALL_SCORES);
    let at = probes.evaluate(loss)?;
    for (row, &score) in probes.scores.iter().enumerate() {
        let slope = at.slopes[row];
        let y = 2.0 * probes.targets[row] - 1.0;
        let claimed = loss.conjugate(slope, y).unwrap_or(f64::NAN);
        let right = slope * score - at.values[row];
        ensure!(
            (claimed - right).abs()
                <= ROUNDING * (1.0 + (slope * score).abs() + at.values[row].abs()),
            InvalidValue,
            "at slope {slope:.6e} and y = {y}, the loss's conjugate is given as {claimed:.6e}, but its values give {right:.6e}: check its formula"
        );
    }
    Ok(())
}

/// Compares a derivative with the central difference of the values one `step` to each side.
pub(crate) fn compare_derivative(
    what: &str,
    claimed: f64,
    [before, after]: [f64; 2],
    step: f64,
) -> Result<()> {
    let measured = (after - before) / (2.0 * step);
    let rounding = 1e-14 * (after.abs() + before.abs()) / step;
    ensure!(
        (claimed - measured).abs() <= 1e-5 * measured.abs() + rounding + 1e-9,
        InvalidValue,
        "{what} is given as {claimed:.6e}, but finite differences give {measured:.6e}: check its formula"
    );
    Ok(())
}
