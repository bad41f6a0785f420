//! Online and streamed fits, and fits across workers that are threads.

#[path = "../common/mod.rs"]
mod common;

#[path = "../common/threads.rs"]
mod threads;

mod across;
mod lasso;
#[cfg(feature = "io")]
mod memory;
mod online;
#[cfg(feature = "io")]
mod ranges;
mod sample;
#[cfg(feature = "serde")]
mod saved;
mod shards;
#[cfg(feature = "io")]
mod spool;
mod tuning;

/// The text of the `weather` table.
#[cfg(feature = "io")]
fn weather() -> String {
    let file = std::fs::File::open(common::shared("data/bench/weather.csv.gz")).unwrap();
    std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap()
}
