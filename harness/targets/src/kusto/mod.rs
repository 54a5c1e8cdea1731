//! Kusto (Azure Data Explorer, Fabric Eventhouse) as a target, over its REST API.

mod client;
mod drift;
mod ingest;
mod reply;
mod target;
mod token;
mod url;

pub use url::Url;
