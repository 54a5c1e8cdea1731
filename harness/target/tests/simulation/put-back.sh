#!/usr/bin/env bash
# Puts each of three known faults into the engine in turn, and exits with 1 unless the simulation
# finds it. It changes files of this checkout while it runs.
set -euo pipefail
cd "$(dirname "$0")/../../../.."

saved=$(mktemp) file=
restore() { [[ -z $file ]] || cat "$saved" >"$file"; }
trap 'restore; rm "$saved"' EXIT

# put_back FAULT FILE SED_SCRIPT
put_back() {
    cp "$2" "$saved"
    file=$2
    sed -i "$3" "$file"
    ! cmp --silent "$saved" "$file" || { echo "$file has changed, so $1 cannot be put back"; exit 1; }
    said=$(cargo test --workspace --test simulation no_schedule 2>&1 || true)
    restore
    file=
    echo "$1: $(grep -o '[0-9]* of [0-9]* failed.*' <<<"$said" || echo "not found")"
    grep -q 'failed, as SEED' <<<"$said"
}

put_back "expiry that never wraps" engine/src/shard/expiry.rs \
    's/self.next_slot >= self.end/self.next_slot >= devices/; s/self.end.min(/devices.min(/'
put_back "a clock in the wrong unit" engine/src/namespace/admission.rs \
    's/&batch, known)?/\&batch, known).unwrap_or(FleetTime::MIN)/'
put_back "a producer that freezes now" engine/src/shard/producers.rs \
    's/!self.live && self.rests_since.is_none()/false/'
