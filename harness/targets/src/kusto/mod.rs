//! Kusto (Azure Data Explorer, Fabric Eventhouse) as a target, over its REST API.

mod client;
mod drift;
mod ingest;
mod reply;
mod request;
pub mod route;
mod target;
mod token;
mod url;

pub use url::Url;
