//! The command, run as a user runs it.

mod advice;
mod files;
mod fits;
mod flags;
mod folder;
mod formulas;
mod inference;
mod load;
mod predict;
mod reports;
mod sources;
