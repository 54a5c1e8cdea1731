# What every step starts with: strict mode, the repository's root, and ways to get its tools.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

TOOLS=$PWD/target/ci
mkdir -p "$TOOLS"

# conda_tool NAME SPEC: puts a conda-forge package on the PATH, and installs it the first time.
conda_tool() {
    [[ -d $TOOLS/$1/bin ]] || micromamba create --yes --quiet -p "$TOOLS/$1" -c conda-forge "$2"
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

# Sets DWELLBENCH to a release build, unless the caller has named a binary.
need_dwellbench() {
    if [[ -z ${DWELLBENCH:-} ]]; then
        need_rust
        cargo build --release --locked
        export DWELLBENCH=$PWD/target/release/dwellbench
    fi
}
