//! The tests of the public API, as one program.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/threads.rs"]
mod threads;

mod advice;
mod defaults;
mod files;
mod fit;
mod platforms;
#[cfg(any(feature = "cluster", feature = "mpi"))]
mod processes;
mod scale;
mod statistics;
mod tables;
mod verbs;
