use crate::outcomes::{Result, ensure};

/// Smaller requests are not worth a call to the system.
const LARGE: usize = 1 << 27;

/// Asks whether the system has some bytes to give, since a failed allocation of them would abort the process.
pub(crate) fn has_memory(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let is_there = bytes < LARGE || probe.try_reserve_exact(bytes).is_ok();
    // An allocation that is never used may be optimised away, and then always succeeds.
    std::hint::black_box(&probe);
    is_there
}

/// Fails unless it has the memory for some `f64`s.
pub(crate) fn check_memory(numbers: usize, purpose: &str) -> Result<()> {
    ensure!(
        has_memory(numbers.saturating_mul(size_of::<f64>())),
        TooLarge,
        "{purpose} needs {:.1} GB, which the system refuses: renumber or hash the features into fewer columns",
        numbers as f64 * 8e-9
    );
    Ok(())
}
