#!/usr/bin/env bash
# The README's test command.
source "$(dirname "$0")/../lib.sh"

need_rust
cargo test --workspace --locked
need_headers
cargo test --workspace --locked --features kafka --lib
