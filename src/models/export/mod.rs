//! Models in other programs' formats.

#[cfg(feature = "onnx")]
mod graph;
mod liblinear;
#[cfg(feature = "onnx")]
mod onnx;
mod support;

#[cfg(all(feature = "onnx", feature = "frames"))]
pub(crate) use graph::{DOUBLE, Graph, Head, INT64, OUTPUTS, STRING};
#[cfg(all(feature = "onnx", feature = "frames"))]
pub(crate) use support::check_link;
