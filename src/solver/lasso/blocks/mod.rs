//! Block coordinate descent (Tseng and Yun 2009) on the dense columns of a working set, in `f32`, with a proof in `f64`.
//!
//! Each sweep minimises the loss's quadratic model along one coefficient or group after the other. The model is then formed anew,
//! which takes only the rows' scores. So there is no matrix, and no inner loop to restart.

mod descent;
mod exact;
mod group;
mod model;
mod single;

pub(super) use descent::{BlockDescent, Scored};
