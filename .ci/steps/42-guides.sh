#!/usr/bin/env bash
# The guides work as they are written, and the JSON Schema takes the scenarios that dwellbench takes.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_python
root=$PWD work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

# A script answers the labels in place of a person.
dwellbench() {
    "$DWELLBENCH" "$@" || (($? == 3))
    [[ $1 != label ]] || python "$root/integrations/advice/evidence.py" labels.csv
}
follow() { source <(sed -n '/^```sh$/,/^```$/{/^```/!p}' "$root/docs/$1.md") >"$1.log"; }

python "$root/integrations/advice/generate.py" plant --seed 11 --devices 60 --days 5 --out .
follow choosing
[[ -s choice/pipeline.kql ]]
"$DWELLBENCH" generate factory --devices 30 --duration 6h --out export.csv
follow own-data
follow exports
rm reading.toml # Every other TOML file here is a scenario.

"$DWELLBENCH" init
"$DWELLBENCH" schema >schema.json
python "$root/.ci/schema.py" schema.json ./*.toml "$root"/scenarios/*.toml "$root"/integrations/{kafka,plans}/*.toml \
    "$root"/integrations/{spark/offline-gateway,side-by-side/plant}.toml
