//! dwellbench's own protocol as a target: a server that is running, or one that the run starts.

mod connector;
mod host;
mod relay;
mod target;

pub use connector::{Child, Running};
pub use target::GrpcTarget;
