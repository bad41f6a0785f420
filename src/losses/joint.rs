//! Losses of all the scores together, whose rows share thresholds or strata.

/// A convex mean loss of one score for each row. Any thresholds follow those in every vector.
pub(crate) trait JointLoss: Send + Sync {
    /// Its value is infinite outside its domain.
    fn expand(&self, scores: Vec<f64>) -> Expansion;

    /// A stand-in for the Hessian, which sees only the margins that are below some log-odds.
    fn expand_near(&self, scores: Vec<f64>, limit: f64) -> Expansion;

    /// Multiplies the changes in the scores by the Hessian.
    fn multiply(&self, at: &Expansion, changes: &mut [f64]);

    /// As in `certify/dual_feasibility.rs`: whether the slopes that are predicted after some changes are a dual point.
    fn is_dual_feasible(&self, at: &Expansion, changes: &[f64]) -> bool;

    /// Visits the change in each margin, with its rounding. The loss stays if none changes, and falls if some only rise.
    fn margins(&self, changes: &[f64], noise: &[f64], visit: &mut dyn FnMut(f64, f64));
}

/// A joint loss and its derivatives at one point.
#[derive(Default)]
pub(crate) struct Expansion {
    pub scores: Vec<f64>,
    pub value: f64,
    pub slopes: Vec<f64>,
    /// Of the Hessian.
    pub diagonal: Vec<f64>,
    /// What else the loss keeps of each row.
    pub rows: Vec<[f64; 5]>,
    /// Whether it comes from [`JointLoss::expand_near`].
    pub is_near: bool,
}
