//! The result of `sweep`: the sentences and tables that the terminal and the page share, and the page.

mod answer;
mod charts;
#[doc(hidden)]
pub mod estimates;
pub mod file;
mod page;
pub(crate) mod rule_search;
pub mod tables;
pub mod words;

pub(crate) use page::page;
