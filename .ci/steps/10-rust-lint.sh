#!/usr/bin/env bash
# Rust is formatted, clippy has nothing to say, and the imports point one way.
source "$(dirname "$0")/../lib.sh"

need_rust
cargo fmt --all --check
python3 .ci/imports.py
cargo clippy --workspace --all-targets --locked -- --deny warnings
need_headers
cargo clippy --workspace --all-targets --locked --features kafka -- --deny warnings
