//! A deterministic fleet of noisy devices that knows what really happened.
