//! What the integration tests share: reference data, outside tools and seeded random numbers.

#![allow(dead_code, reason = "each test crate uses its own part")]

use std::path::{Path, PathBuf};

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use serde_json::Value;

fn from_environment(name: &str) -> PathBuf {
    std::env::var_os(name)
        .unwrap_or_else(|| panic!("set {name} to run this test"))
        .into()
}

/// A file of the reference data, whose folder `LOGITRON_SHARED` names.
pub fn shared(path: &str) -> PathBuf {
    from_environment("LOGITRON_SHARED").join(path)
}

/// The interpreter that `LOGITRON_PYTHON` names. It has the packages of `.ci/requirements.txt`.
pub fn python() -> std::process::Command {
    std::process::Command::new(from_environment("LOGITRON_PYTHON"))
}

/// A file of this repository.
pub fn local(path: &str) -> PathBuf {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    folders
        .find(|folder| folder.join("Cargo.lock").exists())
        .expect("a package of the workspace")
        .join(path)
}

pub fn json(path: PathBuf) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// The numbers in a JSON value, with nested arrays flattened.
pub fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        number => vec![
            number
                .as_f64()
                .unwrap_or_else(|| panic!("{number} is not a number")),
        ],
    }
}

/// Asserts that each value is within `tolerance` of the expected one: relatively above 1, absolutely below.
#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len(), "the lengths differ");
    for (i, (a, e)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (a - e).abs() <= tolerance * e.abs().max(1.0),
            "item {i} is {a}, not {e}"
        );
    }
}

/// How many of some random cases a test tries: a tenth, or as many tenths as `LOGITRON_THOROUGHNESS` says.
pub fn cases(all: u32) -> u32 {
    let tenths = std::env::var("LOGITRON_THOROUGHNESS")
        .map_or(1, |text| text.parse().expect("a whole number"));
    (all * tenths).div_ceil(10)
}

/// The settings of a property test: the same cases on every run, and no files left behind.
pub fn seeded(all: u32) -> proptest::test_runner::Config {
    let cases = cases(all);
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// Uniform in [0, 1).
    pub fn uniform(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.uniform() * bound as f64) as usize
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.uniform()).ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }
}
