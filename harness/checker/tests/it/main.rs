//! Tests of the checker alone: examples worked out by hand, and targets that are wrong on purpose.

mod feed;
mod fidelity;
mod liberties;
mod model;
mod retention;
mod support;
mod tables;
mod tiles;
mod wrong_targets;
