//! Pictures of fits and measures, as SVG.

mod axis;
mod calibration;
mod forest;
mod panel;
mod path;
mod picture;
mod roc;
mod style;
mod svg;

pub use picture::Picture;
#[cfg(feature = "frames")]
pub(crate) use {
    axis::{Axis, with_interval},
    forest::each_class,
    panel::{Panel, legend_width},
    style::{Stroke, Style, width_of},
};
