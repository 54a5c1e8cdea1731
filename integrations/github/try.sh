#!/usr/bin/env bash
# Runs the step "Gate" of pipeline-gate.yml as it is written, in a repository whose commits leave
# the pipeline as it is, stall it, break it and mend it. DWELLBENCH names the binary.
set -euo pipefail

workflow=$(cd "$(dirname "$0")" && pwd)/pipeline-gate.yml
work=$(mktemp -d)
trap 'cd "$work/repository" && bash stop.sh; rm -rf "$work"' EXIT
mkdir -p "$work/bin" "$work/repository/dwellbench"
ln -s "$(realpath "$DWELLBENCH")" "$work/bin/dwellbench"
cd "$work/repository"

sed -n '/^        id: gate$/,/^      - /s/^          //p' "$workflow" >"$work/step.sh"
COMPARE_FLAGS=$(sed -n 's/^  COMPARE_FLAGS: //p' "$workflow")
export PATH=$work/bin:$PATH COMPARE_FLAGS RUN_FLAGS='--rate 2k' START='bash start.sh' STOP='bash stop.sh'
export SCENARIO=dwellbench/fleet.toml TARGET=grpc://127.0.0.1:${GATE_PORT:-19151}

# An engine that holds rows back stands in for the pipeline. A stall freezes it for a while.
printf '[fleet]\ndevices = 20\nduration = "1h"\n[[group]]\nname = "a"\ninterval = "10s"\n[pipeline.batching]\ntime = "20s"\n' >"$SCENARIO"
cat >start.sh <<'END'
[[ ! -e broken ]] || exit 1
timeout 120 bash -c 'echo $$ >../pid; exec dwellbench engine --listen "${TARGET#grpc://}"' >../log 2>&1 &
timeout 60 bash -c 'until grep -qs "^listening on" ../log; do sleep 0.1; done'
if [[ -e stall ]]; then
    (pid=$(<../pid); sleep 1; kill -STOP "$pid"; sleep 5; kill -CONT "$pid") >/dev/null 2>&1 &
fi
END
cat >stop.sh <<'END'
[[ -e ../pid ]] || exit 0
kill -KILL "$(<../pid)"
timeout 10 tail --sleep-interval 0.1 --pid "$(<../pid)" -f /dev/null
rm ../pid ../log
END
commit() { git add --all && git -c user.name=test -c user.email=test@localhost commit --quiet --allow-empty -m "$1"; }
git init --quiet
commit first

# gate STATUS TEXT: commits the changes, and insists on that exit status and that text in the summary.
gate() {
    local status=0 temp
    temp=$(mktemp -d -p "$work")
    commit change
    GITHUB_SHA=$(git rev-parse HEAD) RUNNER_TEMP=$temp GITHUB_STEP_SUMMARY=$temp/summary \
        bash -eo pipefail "$work/step.sh" >"$temp/log" 2>&1 || status=$?
    ((status == $1)) && grep "$2" "$temp/summary" ||
        { cat "$temp/log"; echo "exit status $status; expected $1 and: $2"; exit 1; }
}
gate 0 '| pass | `latency.visible_us.p50`'
touch stall
gate 1 '\*\*fail\*\* | `latency.visible_us.p50`'
mv stall broken
commit broken
rm broken
gate 0 'The base did not pass'
