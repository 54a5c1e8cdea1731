//! The result of `run`: the sentences and tables that the terminal and the page share, and the page.

mod charts;
pub mod dashboard;
pub mod equipment;
pub mod faults;
pub mod fidelity;
pub mod limits;
mod page;
pub mod policies;
pub mod resources;
pub mod speed;
pub mod stages;
pub mod verdict;

pub(crate) use page::page;
