//! Data in and models out.

#[cfg(feature = "ndarray")]
mod arrays;
mod batches;
mod bytes;
mod columns;
mod family;
mod layouts;
mod liblinear;
mod libsvm;
#[cfg(feature = "onnx")]
mod onnx;
mod real;
mod saved;
mod tables;

use logitron::io::{Table, TableReader};

fn iris() -> Table {
    TableReader::new()
        .read_path(crate::common::local("examples/data/iris.csv"))
        .unwrap()
}

fn data(name: &str) -> std::path::PathBuf {
    crate::common::local(&format!("tests/data/{name}"))
}

fn rows(table: &Table) -> Vec<Vec<f64>> {
    table
        .features()
        .to_matrix()
        .row_iter()
        .map(|row| row.iter().copied().collect())
        .collect()
}

fn labels(table: &Table) -> Vec<String> {
    table.labels().iter().map(ToString::to_string).collect()
}

/// Asserts that there is an error, and that its message has each of the parts between the bars.
#[track_caller]
fn assert_refused<V: std::fmt::Debug>(result: logitron::Result<V>, parts: &str) {
    let message = result.expect_err(parts).to_string();
    assert!(
        parts.split('|').all(|part| message.contains(part)),
        "{message:?} lacks some of {parts:?}"
    );
}

/// A source that gives one byte at a time, with an interruption before each.
struct Trickle<'a>(&'a [u8], bool);

impl std::io::Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.1 = !self.1;
        let count = buffer.len().min(1);
        if self.1 {
            Err(std::io::ErrorKind::Interrupted.into())
        } else {
            self.0.read(&mut buffer[..count])
        }
    }
}
