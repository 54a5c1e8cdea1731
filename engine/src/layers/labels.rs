//! Statuses and sensor names as small numbers.

use std::collections::HashMap;
use std::sync::Arc;

/// Stands for a text in some [`Labels`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(u32);

impl Label {
    /// The empty text.
    pub const NONE: Self = Self(0);
}

/// Gives each distinct text one [`Label`].
#[derive(Debug)]
pub struct Labels {
    texts: Vec<Arc<str>>,
    by_text: HashMap<Arc<str>, Label>,
}

impl Default for Labels {
    fn default() -> Self {
        let mut labels = Self { texts: Vec::new(), by_text: HashMap::new() };
        labels.label("");
        labels
    }
}

impl Labels {
    /// The label of `text`, which is added if it is new.
    pub fn label(&mut self, text: &str) -> Label {
        if let Some(label) = self.by_text.get(text) {
            return *label;
        }
        let label = Label(self.texts.len().try_into().expect("memory ends before labels do"));
        let text = Arc::from(text);
        self.texts.push(Arc::clone(&text));
        self.by_text.insert(text, label);
        label
    }

    /// The label of `text`, if it has one.
    pub fn find(&self, text: &str) -> Option<Label> {
        self.by_text.get(text).copied()
    }

    pub(crate) fn knows(&self, text: &str) -> bool {
        self.by_text.contains_key(text)
    }

    pub(crate) fn count(&self) -> usize {
        self.texts.len()
    }

    /// The text of a label that came from here.
    #[inline]
    pub fn text(&self, label: Label) -> &str {
        &self.texts[label.0 as usize]
    }
}
