/// A built-in method that a [`Report`](crate::Report) can list.
///
/// Users see only the names, so a method can give way to a better one without breaking a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    GradientDescent,
    Sgd,
    Lbfgs,
    Newton,
    NewtonCg,
    StiffBlock,
    SubsampledStart,
    SubsampledNewton,
    SubsampledLbfgs,
    KroneckerLbfgs,
    JacobiLbfgs,
    SharedStart,
    RowSpace,
    HighLeverageRows,
    ProximalNewton,
    WorkingSet,
    Owlqn,
    BlockDescent,
    CoordinateDescent,
    ActiveSet,
    Firth,
    Perceptron,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::GradientDescent => "gradient-descent",
            Self::Sgd => "sgd",
            Self::Lbfgs => "lbfgs",
            Self::Newton => "newton",
            Self::NewtonCg => "newton-cg",
            Self::StiffBlock => "stiff-block",
            Self::SubsampledStart => "subsampled-start",
            Self::SubsampledNewton => "subsampled-newton",
            Self::SubsampledLbfgs => "subsampled-lbfgs",
            Self::KroneckerLbfgs => "kronecker-lbfgs",
            Self::JacobiLbfgs => "jacobi-lbfgs",
            Self::SharedStart => "shared-start",
            Self::RowSpace => "row-space",
            Self::HighLeverageRows => "wild-rows",
            Self::ProximalNewton => "proximal-newton",
            Self::WorkingSet => "working-set",
            Self::Owlqn => "owlqn",
            Self::BlockDescent => "block-descent",
            Self::CoordinateDescent => "coordinate-descent",
            Self::ActiveSet => "active-set",
            Self::Firth => "firth",
            Self::Perceptron => "perceptron",
        }
    }
}
