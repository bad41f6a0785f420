use nalgebra::RealField;
use num_traits::AsPrimitive;

/// The scalar type of data and of fitted models: `f32` or `f64`.
///
/// With `f32`, large products run in single precision. Losses, sums across rows and optimizers always work in
/// `f64`, so one [`Loss`](crate::Loss) or [`Optimizer`](crate::Optimizer) serves both.
///
/// ```
/// use logitron::Real;
///
/// fn half<T: Real>(x: T) -> T {
///     x * T::of(0.5)
/// }
/// assert_eq!(half(3.0_f32).to_f64(), 1.5);
/// ```
#[diagnostic::on_unimplemented(message = "features must be `f32` or `f64`, not `{Self}`")]
pub trait Real: RealField + Copy + AsPrimitive<f64> + Sealed {
    /// The nearest value to `value`.
    fn of(value: f64) -> Self;

    /// The same value as an `f64`.
    #[inline]
    fn to_f64(self) -> f64 {
        self.as_()
    }
}

/// A slice whose scalar type is known at run time, so that the code behind it is compiled in this crate.
#[derive(Clone, Copy, Debug)]
pub enum Slice<'a> {
    Single(&'a [f32]),
    Double(&'a [f64]),
}

impl<'a> Slice<'a> {
    pub fn widen(self) -> std::borrow::Cow<'a, [f64]> {
        match self {
            Self::Single(values) => values.iter().map(|&value| f64::from(value)).collect(),
            Self::Double(values) => values.into(),
        }
    }
}

pub trait Sealed: Sized {
    const SINGLE: bool;
    fn erase(values: &[Self]) -> Slice<'_>;
    fn narrow(values: Vec<f64>) -> Vec<Self>;
}

impl Sealed for f32 {
    const SINGLE: bool = true;
    #[inline]
    fn erase(values: &[Self]) -> Slice<'_> {
        Slice::Single(values)
    }
    fn narrow(values: Vec<f64>) -> Vec<Self> {
        values.iter().map(|&value| value as f32).collect()
    }
}

impl Sealed for f64 {
    const SINGLE: bool = false;
    #[inline]
    fn erase(values: &[Self]) -> Slice<'_> {
        Slice::Double(values)
    }
    fn narrow(values: Vec<f64>) -> Vec<Self> {
        values
    }
}

impl Real for f32 {
    #[inline]
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    #[inline]
    fn of(value: f64) -> Self {
        value
    }
}
