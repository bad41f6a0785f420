//! The two things that a risk shares with its shards, samples and copies, and that change during a fit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Counts the rows that are read.
#[derive(Clone)]
pub(crate) struct RowCounter {
    rows: Arc<AtomicU64>,
    /// How much of a row is read: all, except in a copy of some columns.
    breadth: f64,
}

impl RowCounter {
    pub fn new() -> Self {
        Self {
            rows: Arc::default(),
            breadth: 1.0,
        }
    }

    /// The same count, for rows of which only a share is read.
    pub fn of_share(&self, breadth: f64) -> Self {
        Self {
            rows: self.rows.clone(),
            breadth,
        }
    }

    pub fn add(&self, rows: usize) {
        self.rows
            .fetch_add((rows as f64 * self.breadth) as u64, Relaxed);
    }

    pub fn total(&self) -> f64 {
        self.rows.load(Relaxed) as f64
    }
}

/// Whether passes over dense `f32` data multiply in `f32`. At first they do not.
#[derive(Clone, Default)]
pub(crate) struct PrecisionSwitch(Arc<AtomicBool>);

impl PrecisionSwitch {
    pub fn is_fast(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub fn set_fast(&self, fast: bool) {
        self.0.store(fast, Relaxed);
    }
}
