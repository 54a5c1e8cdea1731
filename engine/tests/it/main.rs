//! The engine as its clients see it. The harness holds its answers equal to the checker's model.

mod door;
mod equipment;
mod feed;
mod freshness;
mod protocol;
mod refusals;
mod retention;
mod support;
mod tables;
