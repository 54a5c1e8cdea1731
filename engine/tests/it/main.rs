//! The engine as its clients see it. The harness holds its answers equal to the checker's model.

mod equipment;
mod feed;
mod freshness;
mod listener;
mod protocol;
mod refusals;
mod retention;
mod support;
mod tables;
