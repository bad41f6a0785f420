//! Learners, optimizers and fitted models, checked against published figures and naive implementations.

#[path = "../common/mod.rs"]
mod common;

mod bad_input;
mod cases;
mod conjugates;
mod course;
mod extending;
mod factors;
mod groups;
mod invariance;
mod large;
mod methods;
mod multiclass;
mod multilabel;
mod optimizers;
mod outside_optimizers;
mod outside_parts;
mod paths;
mod penalties;
mod predicting;
mod sample;
mod scikit_learn;
mod separation;
mod shapes;
mod stiff;
mod stopping;
mod stress;
mod textbook;
mod weights;
