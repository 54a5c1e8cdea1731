//! The result of `sweep`: the sentences and tables that the terminal and the page share, and the page.

mod charts;
pub mod file;
mod page;
pub mod tables;
pub mod words;

pub(crate) use page::page;
