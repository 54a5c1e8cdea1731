//! Asks for memory before it is needed.
//!
//! In order of arrival nearly every row is of another device than the one before, so a pass would
//! spend most of its time waiting for that device's state.

const CACHE_LINE_BYTES: usize = 64;

/// Starts to load the cache line of `address`, which need not be valid.
#[inline]
pub fn line<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    #[expect(unsafe_code, reason = "stable Rust has no safe prefetch")]
    // SAFETY: A prefetch is a hint that cannot fault, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Starts to load all of one element.
#[inline]
pub fn element<T>(elements: &[T], index: u32) {
    let start = elements.as_ptr().wrapping_add(index as usize).cast::<u8>();
    for nth in 0..size_of::<T>().div_ceil(CACHE_LINE_BYTES) {
        line(start.wrapping_add(nth * CACHE_LINE_BYTES));
    }
    if align_of::<T>() < CACHE_LINE_BYTES {
        line(start.wrapping_add(size_of::<T>() - 1));
    }
}

/// Starts to load the first two cache lines of an element, where it keeps what most rows touch.
#[inline]
pub fn head<T>(elements: &[T], index: usize) {
    let start = elements.as_ptr().wrapping_add(index).cast::<u8>();
    line(start);
    line(start.wrapping_add(CACHE_LINE_BYTES));
}

/// Starts to load the text that comes a little after this one in its column. The processor's own
/// guesses stop at the end of each page.
#[inline]
pub fn text_after(text: &[u8]) {
    line(text.as_ptr().wrapping_add(16 * CACHE_LINE_BYTES));
}
