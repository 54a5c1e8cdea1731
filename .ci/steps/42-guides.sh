#!/usr/bin/env bash
# The guides work as they are written, and the JSON Schema takes the scenarios that dwellbench takes.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_python
root=$PWD work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

dwellbench() { "$DWELLBENCH" "$@" || (($? == 3)); }
"$DWELLBENCH" generate factory --devices 30 --duration 6h --out export.csv
for guide in choosing own-data; do
    source <(sed -n '/^```sh$/,/^```$/{/^```/!p}' "$root/docs/$guide.md") >"$guide.log"
done
[[ -s choice/pipeline.kql ]]

"$DWELLBENCH" init
"$DWELLBENCH" schema >schema.json
python "$root/.ci/schema.py" schema.json ./*.toml "$root"/scenarios/*.toml "$root"/integrations/{kafka,spark}/*.toml
