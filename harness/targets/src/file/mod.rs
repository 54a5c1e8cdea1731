//! A target file describes a user's pipeline as it is: any way in, with any way out.
//!
//! The `encoder` writes rows into the user's `message`, and a `route` takes them to a server.
//! `probes` or a consumer group's offsets tell when they are visible, and `answers` reads the
//! results back. Each system's own part is in its folder.

mod answers;
mod columns;
mod command;
mod connector;
mod encoder;
pub(crate) mod lanes;
mod message;
mod opening;
pub(crate) mod pattern;
pub(crate) mod place;
mod probes;
mod processes;
mod records;
pub(crate) mod route;
mod sender;
pub(crate) mod source;
pub(crate) mod spec;
mod starter;
mod target;
mod time_unit;
mod validate;

pub(crate) use connector::{Joined, TargetFile};
pub(crate) use encoder::{Message, Messages};
pub use starter::{STARTERS, starter};
