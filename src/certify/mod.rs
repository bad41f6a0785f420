//! From a point and a step to a bound on the gap, or to a direction of separation.

pub(crate) mod duality;
mod separation;

pub(crate) use duality::Coordinate;
