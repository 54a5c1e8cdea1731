//! The pages in a browser, and the one server behind them.
//!
//! A page is static files from `harness/pages`, which ask their [`Site`] for figures by posting
//! JSON to `/api/QUESTION`.

mod assets;
pub mod dashboard;
pub mod explore;
mod guard;
pub mod live;
mod server;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::guard::Guard;
pub use self::server::serve;
use crate::error::{Error, Result};

/// What stands behind one page.
pub trait Site: Send + Sync + 'static {
    /// The page's HTML.
    const PAGE: &str;

    /// Returns `None` if there is no such question. It may block.
    fn answer(&self, question: &str, body: &[u8]) -> Option<Result<Value>>;
}

/// Reads a request, and writes what `answer` makes of it.
fn exchange<Request: DeserializeOwned, Reply: Serialize>(
    body: &[u8],
    answer: impl FnOnce(Request) -> Result<Reply>,
) -> Result<Value> {
    let request = serde_json::from_slice(body).map_err(Error::input)?;
    serde_json::to_value(answer(request)?).map_err(Error::inconclusive)
}
