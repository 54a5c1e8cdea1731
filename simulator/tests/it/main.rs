//! The simulator, as other crates use it.

mod connection;
mod incidents;
mod life;
mod noise;
mod scenario;
mod settings;
mod shipped;
mod stream;
mod support;
