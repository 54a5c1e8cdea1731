#!/usr/bin/env bash
# What `cargo package` makes installs from outside the checkout, and runs a built-in scenario.
source "$(dirname "$0")/../lib.sh"

need_rust
cache=$PWD/target work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cargo package --workspace --exclude dwellbench-own-target --locked --no-verify --allow-dirty --target-dir "$work"
cd "$work"

# No registry has the other crates, so their unpacked packages stand in for it.
patches=()
for crate in package/*.crate; do
    name=$(basename "$crate" .crate)
    tar -xf "$crate" --transform "s/^$name/${name%-*}/"
    [[ ${name%-*} == dwellbench ]] || patches+=(--config "patch.crates-io.${name%-*}.path='$work/${name%-*}'")
    patches+=(--config "profile.dev.package.${name%-*}.opt-level=0")
done
# With the profile of the tests, their dependencies are built already. Our own crates are built
# again, and need no speed.
sed -n '/^\[profile/,$p' "$cache/../Cargo.toml" >profiles.toml
cargo install --path dwellbench --root . --target-dir "$cache" --debug --config profiles.toml "${patches[@]}"
bin/dwellbench run factory --devices 20 --out out
