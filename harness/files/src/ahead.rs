//! Lets the stages of reading run side by side.

use std::sync::mpsc::sync_channel;
use std::thread::Scope;

/// Enough to ride out a slow item, and few enough to stay in cache.
const ITEMS_AHEAD: usize = 8;

/// Runs an iterator on a thread of its own, which stops when the result is dropped.
pub(crate) fn ahead<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    mut items: impl Iterator<Item = T> + Send + 'scope,
) -> impl Iterator<Item = T> {
    let (sender, receiver) = sync_channel(ITEMS_AHEAD);
    scope.spawn(move || items.all(|item| sender.send(item).is_ok()));
    receiver.into_iter()
}
