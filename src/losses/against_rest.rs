use super::{Block, Loss};
use crate::kernel::Outputs;

/// The sum, over all classes, of a binary loss for that class against the rest. It has a score for each class, but
/// unlike a user's multinomial loss it sees a constant that is added to them all. So it only ever gives a start.
pub(crate) struct AgainstRest<'a>(pub &'a dyn Loss);

impl Loss for AgainstRest<'_> {
    fn evaluate(
        &self,
        Block {
            scores,
            targets: classes,
            out,
            needs,
            failure,
        }: &mut Block<'_>,
    ) {
        let rows = classes.len();
        let mut targets = vec![0.0; rows];
        let mut values = vec![0.0; rows];
        out.values.fill(0.0);
        out.couplings.fill(0.0);
        let planes = out
            .slopes
            .chunks_exact_mut(rows.max(1))
            .zip(out.curvatures.chunks_exact_mut(rows.max(1)));
        for (class, (scores, (slopes, curvatures))) in
            scores.chunks_exact(rows.max(1)).zip(planes).enumerate()
        {
            for (target, &own) in targets.iter_mut().zip(*classes) {
                *target = f64::from(own == class as f64);
            }
            let own = Outputs {
                values: &mut values,
                slopes,
                curvatures,
                couplings: &mut [],
            };
            self.0.evaluate(&mut Block {
                scores,
                targets: &targets,
                out: own,
                needs: *needs,
                failure,
            });
            for (sum, value) in out.values.iter_mut().zip(&values) {
                *sum += value;
            }
        }
    }

    fn is_multinomial(&self) -> bool {
        true
    }
}
