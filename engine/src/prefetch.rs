//! Asks for memory before it is needed.
//!
//! In order of arrival nearly every row is of another device than the one before, so a pass would
//! spend most of its time waiting for that device's state.

const CACHE_LINE_BYTES: usize = 64;

/// Starts to load the cache line of `address`, which need not be valid.
#[inline]
pub(crate) fn line<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    #[expect(unsafe_code, reason = "stable Rust has no safe prefetch")]
    // SAFETY: A prefetch is a hint that cannot fault, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Starts to load all of `value`.
#[inline]
pub(crate) fn whole<T>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    for offset in (0..size_of::<T>()).step_by(CACHE_LINE_BYTES) {
        line(start.wrapping_add(offset));
    }
    line(start.wrapping_add(size_of::<T>().saturating_sub(1)));
}
