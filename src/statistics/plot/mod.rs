//! Pictures of fits and measures, as SVG.

mod axis;
#[cfg(feature = "frames")]
mod curve;
mod forest;
mod measures;
mod panel;
mod path;
mod picture;

pub use picture::Picture;
