use super::{Result, ensure};

/// Smaller requests are not worth a call to the system.
const LARGE: usize = 1 << 24;

/// Asks whether there is memory for some `f64`s, since a failed allocation of them would abort the process.
pub(crate) fn check_memory(numbers: usize, purpose: &str) -> Result<()> {
    let mut probe = Vec::<f64>::new();
    let is_there = numbers < LARGE || probe.try_reserve_exact(numbers).is_ok();
    // An allocation that is never used may be optimised away, and then always succeeds.
    std::hint::black_box(&probe);
    ensure!(
        is_there,
        TooLarge,
        "{purpose} needs {:.1} GB, which the system refuses: renumber or hash the features into fewer columns",
        numbers as f64 * 8e-9
    );
    Ok(())
}
