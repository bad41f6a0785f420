use crate::inputs::{Dataset, Label};
use crate::kernel::{Real, parallel};
use crate::outcomes::{Error, Result, fail};

/// Rows in pieces that can be loaded again and again, so that only a few are in memory at a time.
///
/// A shard may be empty or lack a class, and a sparse one may be narrower than the rest. Shards are loaded from several
/// threads, and must not change during a fit. About a megabyte is a good size.
///
/// It is implemented for a [`Dataset`], for a file's `io::Spool`, for a slice, array or `Vec` of either, and for a
/// `Result` that holds any of these.
///
/// ```
/// use logitron::{Dataset, LogisticRegression, Result, Shards};
///
/// /// Makes its rows up as they are asked for.
/// struct Generated;
///
/// impl Shards for Generated {
///     type Scalar = f64;
///     type Label = bool;
///     fn count(&self) -> usize {
///         10
///     }
///     fn load(&self, index: usize, visit: &mut dyn FnMut(&Dataset<'_, f64, bool>) -> Result<()>) -> Result<()> {
///         let x = [[index as f64]; 3];
///         visit(&Dataset::new(&x, &[true, false, index > 4])?)
///     }
/// }
///
/// assert!(LogisticRegression::new().fit_shards(&Generated)?.coefficients()[0] > 0.0);
/// # Ok::<(), logitron::Error>(())
/// ```
pub trait Shards: Sync {
    /// `f32` or `f64`.
    type Scalar: Real;
    /// The type of the labels.
    type Label: Label + Send + Sync;

    /// The number of shards.
    fn count(&self) -> usize;

    /// Loads a shard and lends it to `visit`, once.
    ///
    /// # Errors
    /// The one that `visit` returns, or your own.
    #[expect(
        clippy::type_complexity,
        reason = "an implementor has to write this type out"
    )]
    fn load(
        &self,
        index: usize,
        visit: &mut dyn FnMut(&Dataset<'_, Self::Scalar, Self::Label>) -> Result<()>,
    ) -> Result<()>;

    /// Says what a shard's columns mean beyond their names, such as their units. A fit refuses two different answers.
    fn convention(&self, index: usize) -> Option<String> {
        let _ = index;
        None
    }

    /// Whether `load` may be called again on a thread that is still inside it. By default it is not, so it may hold a
    /// lock or a thread-local buffer over `visit`, and each shard is worked on by one thread. Say `true` to let all
    /// threads share the work on a few large shards.
    ///
    /// If `load` itself waits on rayon, as `par_iter` does, rayon may enter it again there: hold no lock over that call.
    ///
    /// ```
    /// use logitron::{Dataset, Shards};
    ///
    /// assert!(Dataset::new(&[[1.0], [2.0]], &[0, 1])?.is_reentrant());
    /// # Ok::<(), logitron::Error>(())
    /// ```
    fn is_reentrant(&self) -> bool {
        false
    }
}

pub(crate) fn no_such_shard(index: usize) -> Error {
    fail!(Shape, "there is no shard {index}")
}

/// Loads a shard, and returns what `work` makes of it.
pub(super) fn with_shard<S: Shards + ?Sized, R>(
    shards: &S,
    index: usize,
    work: impl FnOnce(&Dataset<'_, S::Scalar, S::Label>) -> Result<R>,
) -> Result<R> {
    let (mut work, mut result) = (Some(work), None);
    let misuse = || fail!(Other, "`Shards::load` must lend its shard exactly once");
    // The outcome goes around `load`, which therefore cannot lose an error.
    let mut load = || {
        shards.load(index, &mut |data| {
            result = Some(work.take().ok_or_else(misuse).and_then(|work| work(data)));
            Ok(())
        })
    };
    let loaded = if shards.is_reentrant() {
        load()
    } else {
        parallel::alone(load)
    };
    let place = |error: Error| {
        if shards.count() > 1 {
            error.within(format_args!("shard {index}"))
        } else {
            error
        }
    };
    loaded
        .and_then(|()| result.unwrap_or_else(|| Err(misuse())))
        .map_err(place)
}

impl<T: Real, L: Label + Send + Sync> Shards for [Dataset<'_, T, L>] {
    type Scalar = T;
    type Label = L;

    fn count(&self) -> usize {
        self.len()
    }

    fn load(
        &self,
        index: usize,
        visit: &mut dyn FnMut(&Dataset<'_, T, L>) -> Result<()>,
    ) -> Result<()> {
        visit(self.get(index).ok_or_else(|| no_such_shard(index))?)
    }

    fn is_reentrant(&self) -> bool {
        true
    }
}

/// Shards that may have failed to open. In [`fit_across`](crate::LinearClassifier::fit_across), all workers then
/// fail with this one's cause.
impl<S: Shards> Shards for Result<S> {
    type Scalar = S::Scalar;
    type Label = S::Label;

    fn count(&self) -> usize {
        self.as_ref().map_or(1, S::count)
    }

    fn load(
        &self,
        index: usize,
        visit: &mut dyn FnMut(&Dataset<'_, S::Scalar, S::Label>) -> Result<()>,
    ) -> Result<()> {
        self.as_ref().map_err(Error::clone)?.load(index, visit)
    }

    fn convention(&self, index: usize) -> Option<String> {
        self.as_ref().ok()?.convention(index)
    }

    fn is_reentrant(&self) -> bool {
        self.as_ref().is_ok_and(S::is_reentrant)
    }
}

/// Implements the trait for a type that can be seen as a slice.
macro_rules! as_slice {
    ([$($generics:tt)*] $type:ty => $slice:ty, $view:expr) => {
        impl<$($generics)*> Shards for $type
        where
            $slice: Shards,
        {
            type Scalar = <$slice as Shards>::Scalar;
            type Label = <$slice as Shards>::Label;

            fn count(&self) -> usize {
                $view(self).count()
            }

            fn load(
                &self,
                index: usize,
                visit: &mut dyn FnMut(&Dataset<'_, Self::Scalar, Self::Label>) -> Result<()>,
            ) -> Result<()> {
                $view(self).load(index, visit)
            }

            fn convention(&self, index: usize) -> Option<String> {
                $view(self).convention(index)
            }

            fn is_reentrant(&self) -> bool {
                $view(self).is_reentrant()
            }
        }
    };
}

as_slice!([S: Sync] Vec<S> => [S], Vec::as_slice);
as_slice!([S: Sync, const N: usize] [S; N] => [S], <[S; N]>::as_slice);
as_slice!(['a, T: Real, L: Sync + Send] Dataset<'a, T, L> => [Dataset<'a, T, L>], std::slice::from_ref);

pub(super) fn check_unchanged(unchanged: bool) -> Result<()> {
    if unchanged { Ok(()) } else { Err(changed()) }
}

pub(super) fn changed() -> Error {
    fail!(
        Shape,
        "its rows have changed since the fit began: shards must stay the same"
    )
}
