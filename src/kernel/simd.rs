//! Run-time choice of the instruction set.

use std::sync::LazyLock;

use fearless_simd::{SimdFloatElement, prelude::*};

/// `f32` or `f64`, as the kernels see them.
pub(crate) trait Scalar: SimdFloatElement + Send + Sync + 'static {
    const ZERO: Self;
    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    #[inline(always)]
    fn single(self) -> f32 {
        self.wide() as f32
    }
}

impl Scalar for f32 {
    const ZERO: Self = 0.0;
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
    #[inline(always)]
    fn wide(self) -> f64 {
        f64::from(self)
    }
}

impl Scalar for f64 {
    const ZERO: Self = 0.0;
    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }
}

/// The widest vector of `T` in the instruction set `S`.
pub(super) type Vector<T, S> = <T as SimdFloatElement>::Native<S>;

/// Proves that the processor has the foundation of AVX-512.
#[derive(Clone, Copy)]
#[cfg(target_arch = "x86_64")]
pub(super) struct Avx512F(());

/// The instructions that the kernels use.
#[derive(Clone, Copy)]
pub(super) struct Level {
    name: &'static str,
    pub simd: fearless_simd::Level,
    /// Matrix products use this in place of `simd`.
    #[cfg(target_arch = "x86_64")]
    pub products: Option<Avx512F>,
}

/// The levels that this processor can run, widest first.
#[cfg(target_arch = "x86_64")]
pub(super) fn levels() -> Vec<Level> {
    use fearless_simd::Level::{Avx2, Avx512};
    let best = fearless_simd::Level::new();
    let products = is_x86_feature_detected!("avx512f").then_some(Avx512F(()));
    let levels = [
        best.as_avx512().map(|simd| Level {
            name: "avx512",
            simd: Avx512(simd),
            products,
        }),
        products.and(best.as_avx2()).map(|simd| Level {
            name: "skylake",
            simd: Avx2(simd),
            products,
        }),
        best.as_avx2().map(|simd| Level {
            name: "avx2",
            simd: Avx2(simd),
            products: None,
        }),
        Some(Level {
            name: "baseline",
            simd: fearless_simd::Level::baseline(),
            products: None,
        }),
    ];
    levels.into_iter().flatten().collect()
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn levels() -> Vec<Level> {
    vec![Level {
        name: "baseline",
        simd: fearless_simd::Level::baseline(),
    }]
}

#[cfg(test)]
thread_local!(pub(super) static FORCED: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) });

/// The widest level, or the narrower one that the environment variable `LOGITRON_SIMD` names.
#[inline]
pub(super) fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let levels = levels();
        let cap = std::env::var("LOGITRON_SIMD").unwrap_or_default();
        *levels
            .iter()
            .find(|level| cap.eq_ignore_ascii_case(level.name))
            .unwrap_or(&levels[0])
    });
    #[cfg(test)]
    if let Some(level) = FORCED.get() {
        return level;
    }
    *LEVEL
}

/// The name of the level in use.
#[cfg(feature = "serde")]
pub(crate) fn instructions() -> String {
    format!("{} {}", std::env::consts::ARCH, level().name)
}

/// Compiles an expression once for each level, and runs the current one. What it calls must be `#[inline(always)]`.
///
/// A profile shows it under the name of the function that holds it, so give each hot loop a function of its own.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        {
            use fearless_simd::Level;
            use $crate::kernel::simd::{entry_point, level, run_at};
            entry_point!(avx512: Avx512);
            entry_point!(avx2: Avx2);
            entry_point!(sse2: Sse2);
            match level().simd {
                Level::Avx512(token) => run_at!(avx512(token), $simd => $body),
                Level::Avx2(token) => run_at!(avx2(token), $simd => $body),
                other => {
                    let token = other.as_sse2().expect("SSE2 is part of x86-64");
                    run_at!(sse2(token), $simd => $body)
                }
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        {
            fearless_simd::dispatch!($crate::kernel::simd::level().simd, $simd => $body)
        }
    }};
}
pub(super) use vectorized;

/// Declares a function that runs a job with a level's instructions. Its symbol has the path of the place where it is declared,
/// whereas `Simd::vectorize` would give all kernels one name.
#[cfg(target_arch = "x86_64")]
macro_rules! entry_point {
    ($name:ident: $level:ident) => {
        fearless_simd::kernel!(
            #[inline(always)]
            pub(in crate::kernel) fn $name(token: $level, job: impl FnOnce()) {
                job()
            }
        );
    };
}
#[cfg(target_arch = "x86_64")]
pub(super) use entry_point;

/// Evaluates an expression within an [`entry_point`], which cannot be generic over a result.
#[cfg(target_arch = "x86_64")]
macro_rules! run_at {
    ($($entry:ident)::+($token:ident), $simd:pat => $body:expr) => {{
        let mut result = None;
        $($entry)::+($token, #[inline(always)] || {
            let $simd = $token;
            let value = $body;
            result = Some(value);
        });
        result.expect("an entry point runs its job")
    }};
}
#[cfg(target_arch = "x86_64")]
pub(super) use run_at;

/// Loads one vector.
///
/// # Safety
/// A whole vector must be readable at `from`.
#[inline(always)]
pub(super) unsafe fn load<S: Simd, T: Scalar>(simd: S, from: *const T) -> Vector<T, S> {
    // SAFETY: the caller's promise.
    Vector::<T, S>::from_slice(simd, unsafe {
        std::slice::from_raw_parts(from, Vector::<T, S>::LEN)
    })
}

/// Asks for the cache line at `address` to be brought to the second-level cache. The address need not be valid.
#[inline(always)]
pub(super) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
