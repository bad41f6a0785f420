//! The library's errors as Python's exceptions.

use logitron::{Error, ErrorKind, Result};
use pyo3::prelude::*;

/// The exception of `logitron._errors` for the error's kind.
pub fn raised(error: Error) -> PyErr {
    Python::attach(|py| {
        let details = (
            format!("{:?}", error.kind()),
            error.to_string(),
            error.row(),
            error.column(),
        );
        match py
            .import("logitron._errors")
            .and_then(|errors| errors.call_method1("of_kind", details))
        {
            Ok(exception) => PyErr::from_value(exception),
            Err(failure) => failure,
        }
    })
}

pub fn invalid_setting(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidSetting, message)
}

pub fn refuse_if(is_wrong: bool, message: &str) -> Result<()> {
    if is_wrong {
        Err(invalid_setting(message))
    } else {
        Ok(())
    }
}
