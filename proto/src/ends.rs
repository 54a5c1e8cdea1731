//! Compares short texts in less time than a call takes.

/// A text's length, and its first and last bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ends(usize, u64, u64);

impl Ends {
    /// Takes up to eight bytes from each end.
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "it stands in place of a call")]
    pub fn of(text: &[u8]) -> Self {
        let (first, last) = if let Some(words) = text.first_chunk::<8>().zip(text.last_chunk()) {
            (u64::from_le_bytes(*words.0), u64::from_le_bytes(*words.1))
        } else if let Some(halves) = text.first_chunk::<4>().zip(text.last_chunk()) {
            (u32::from_le_bytes(*halves.0).into(), u32::from_le_bytes(*halves.1).into())
        } else {
            (text.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)), 0)
        };
        Self(text.len(), first, last)
    }

    /// Whether they are all of the text, so that no other has the same.
    #[inline]
    pub fn are_whole(self) -> bool {
        self.0 <= 16
    }
}
