//! The private module behind the Python package. It converts values, and calls the library.

mod analysis;
mod arrays;
mod drop_in;
mod errors;
mod frames;
mod job;
mod models;
mod options;
mod path;
mod pipelines;
mod reports;

#[pyo3::pymodule]
mod _logitron {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        analysis::Analysis,
        drop_in::fit_arrays,
        frames::Frame,
        job::{Job, Pool},
        models::{Evaluation, Model},
        path::path_of_arrays,
        pipelines::{fit, infer, tune},
        reports::Picture,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The `logitron` command.
    #[pyfunction]
    fn run(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| logitron_cli::run(arguments))
    }
}
