//! A sharded engine that cleans, deduplicates and debounces device status streams.
