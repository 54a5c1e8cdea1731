//! Keeps the last few answers to one kind of question.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::Result;

const MOST_KEPT: usize = 3;

/// The answer that was used last comes first.
pub struct Memo<T>(Mutex<VecDeque<(String, Arc<T>)>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Memo<T> {
    /// `inputs` holds all that the answer depends on. One answer is worked out at a time, since
    /// each takes all cores.
    pub fn get(&self, inputs: impl Debug, work: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let (key, mut kept) = (format!("{inputs:?}"), self.0.lock());
        let known = kept.iter().position(|(own, _)| *own == key).and_then(|at| kept.remove(at));
        let answer = known.map_or_else(|| work().map(Arc::new), |(_, answer)| Ok(answer))?;
        kept.push_front((key, Arc::clone(&answer)));
        kept.truncate(MOST_KEPT);
        Ok(answer)
    }
}
