//! Online and streamed fits, and fits across workers that are threads.

mod across;
mod lasso;
mod memory;
mod online;
mod online_losses;
mod ranges;
pub mod sample;
mod saved;
mod shards;
mod spool;
mod tuning;

/// The text of the `weather` table.
fn weather() -> String {
    let file = std::fs::File::open(crate::common::shared("data/bench/weather.csv.gz")).unwrap();
    std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap()
}
