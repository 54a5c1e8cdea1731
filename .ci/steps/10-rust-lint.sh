#!/usr/bin/env bash
# Rust is formatted, and clippy has nothing to say.
source "$(dirname "$0")/../lib.sh"

need_rust
cargo fmt --all --check
cargo clippy --workspace --all-targets --locked -- --deny warnings
need_headers
cargo clippy --workspace --all-targets --locked --features kafka -- --deny warnings
