//! Times and numbers from the text of a cell.

mod epoch;
mod layouts;
mod numbers;
mod times;

pub(crate) use epoch::COUNTS;
pub use numbers::{DecimalMark, NumberReader};
pub use times::{DateOrder, RepeatedHour, TimeOptions, TimeReader};

/// Why a cell gives no time or number.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CellError {
    /// It is none. This spoils one row.
    #[error("it cannot be read")]
    Unreadable,
    /// It could be two, and so could other cells. The text names the option that settles it.
    #[error("{0}")]
    Ambiguous(String),
}
