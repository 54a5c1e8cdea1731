# What every step starts with: strict mode, the repository's root, and ways to get its tools.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

TOOLS=$PWD/target/ci
mkdir -p "$TOOLS"

# conda_tool NAME SPEC...: puts conda-forge packages on the PATH, and installs them the first time.
conda_tool() {
    [[ -d $TOOLS/$1/bin ]] || micromamba create --yes --quiet -p "$TOOLS/$1" -c conda-forge "${@:2}"
    export PATH=$TOOLS/$1/bin:$PATH
}

# Every step takes the same toolchain, so that they share one build cache.
need_rust() {
    { cargo clippy --version && cargo fmt --version; } >/dev/null 2>&1 || conda_tool rust rust=1.95
}

need_node() {
    command -v npm >/dev/null || conda_tool node nodejs=20
}

need_python() {
    [[ -x $TOOLS/venv/bin/pip ]] || python3 -m venv "$TOOLS/venv"
    export PATH=$TOOLS/venv/bin:$PATH
    pip install --quiet --disable-pip-version-check -r .ci/requirements.txt
}

need_kafka() {
    command -v java >/dev/null || conda_tool java openjdk=17
    command -v mvn >/dev/null || conda_tool maven maven
    integrations/kafka/kafka.sh fetch
}

# What librdkafka is built with.
need_headers() {
    local packages=(make libssl-dev zlib1g-dev libcurl4-openssl-dev)
    dpkg --status "${packages[@]}" >/dev/null 2>&1 ||
        { apt-get update -qq && apt-get install --yes -qq "${packages[@]}"; }
}

# Sets DWELLBENCH to a release build with every feature, unless the caller has named a binary.
need_dwellbench() {
    if [[ -z ${DWELLBENCH:-} ]]; then
        need_rust
        need_headers
        cargo build --release --locked --features kafka
        export DWELLBENCH=$PWD/target/release/dwellbench
    fi
}

# exits STATUS COMMAND...: insists on that exit status.
exits() {
    local status=0
    "${@:2}" || status=$?
    ((status == $1)) || { echo "exit status $status, not $1: ${*:2}" >&2; return 1; }
}

# serve LOG ARGUMENT...: starts a server of ours on a free port, and waits until it listens.
servers=()
serve() {
    "$DWELLBENCH" "${@:2}" --listen 0 >"$1" 2>&1 &
    servers+=($!)
    timeout 60 bash -c 'until grep -qs "^listening on" "$0"; do sleep 0.1; done' "$1"
}

# said LOG WORD: the address in the line "WORD on ADDRESS".
said() { sed -n "s/^$2 on //p" "$1"; }

stop_servers() {
    kill "${servers[@]}" 2>/dev/null || true
    wait
}
