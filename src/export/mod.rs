//! Models in other programs' formats.

mod liblinear;
#[cfg(feature = "onnx")]
mod onnx;
mod support;
