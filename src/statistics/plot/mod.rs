//! Pictures of fits and measures, as SVG.

mod axis;
mod forest;
mod measures;
mod panel;
mod path;
mod picture;

pub use picture::Picture;
#[cfg(feature = "frames")]
pub(crate) use {
    axis::Axis,
    panel::Panel,
    picture::{COLOURS, Stroke, width_of},
};
