//! What a fit remembers of the signs of separation, and passes on along a path.

use crate::solver::certify::{Existence, VanishingCurvature};
use crate::solver::penalty::Penalty;

#[derive(Default)]
pub(super) struct SeparationWatch {
    suspect_steps: u32,
    /// Whether some direction has lost all its curvature. A proof cannot see along it.
    pub has_vanished: bool,
    /// It depends on no point, so it is worked out once.
    pub existence: Option<Existence>,
    has_l1: bool,
    has_l2: bool,
}

impl SeparationWatch {
    /// A finite optimum stays so along a path, while its `l1` and its `l2` each stay positive or zero.
    pub fn for_next_fit(&self, penalty: &Penalty) -> Self {
        let has_l1 = penalty.l1 > 0.0;
        let has_l2 = penalty.l2 > 0.0;
        let is_alike = has_l1 == self.has_l1 && has_l2 == self.has_l2;
        let existence = self
            .existence
            .filter(|&known| is_alike && known == Existence::Finite);
        Self {
            existence,
            has_l1,
            has_l2,
            ..Self::default()
        }
    }

    /// Returns whether a step's finding calls for a search. That is costly, so a mere suspicion does so ever more seldom.
    pub fn note(&mut self, vanishing: VanishingCurvature) -> bool {
        match vanishing {
            VanishingCurvature::No => false,
            VanishingCurvature::Suspected => {
                self.suspect_steps += 1;
                self.suspect_steps.is_power_of_two()
            }
            VanishingCurvature::Found => {
                self.has_vanished = true;
                true
            }
        }
    }
}
