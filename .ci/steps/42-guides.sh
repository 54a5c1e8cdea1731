#!/usr/bin/env bash
# The guides work as they are written, and the JSON Schema takes the scenarios that dwellbench takes.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_python
root=$PWD work=$(mktemp -d)
trap 'stop_servers; rm -r "$work"' EXIT
cd "$work"

# start_pipeline [FLAG...]: starts the guides' pipeline anew on a free port, and aims target.toml at it.
start_pipeline() {
    stop_servers
    : >pipeline.log
    python "$root/integrations/target-files/practice.py" --port 0 "$@" >pipeline.log &
    servers=($!)
    timeout 60 bash -c 'until grep -qs "^listening on" pipeline.log; do sleep 0.1; done'
    sed -i -E "s/127\.0\.0\.1:[0-9]+/$(said pipeline.log listening)/" target.toml
}

# Does what the guides leave to their reader. Only what rests on a sample or a timing may be inconclusive.
dwellbench() {
    [[ $* != *"--target target.toml"* ]] || start_pipeline
    case $1 in
    capacity) "$DWELLBENCH" "${@/#5m/10s}" --trial 400ms || (($? == 3)) ;;
    sweep | plan) "$DWELLBENCH" "$@" || (($? == 3)) ;;
    # A busy machine may fail a timing. The comparison with --exact must pass.
    compare) "$DWELLBENCH" "$@" || [[ $? != 2 && $* == *--threshold* ]] ;;
    label) "$DWELLBENCH" "$@" && python "$root/integrations/advice/evidence.py" labels.csv ;;
    *) "$DWELLBENCH" "$@" ;;
    esac
}
follow() { source <(sed -n '/^```sh$/,/^```$/{/^```/!p}' "$root/docs/$1.md") >"$1.log"; }

python "$root/integrations/advice/generate.py" plant --seed 11 --devices 60 --days 5 --out .
follow choosing
[[ -s choice/pipeline.kql ]]
"$DWELLBENCH" generate factory --devices 30 --duration 6h --out export.csv
follow own-data
follow exports
rm reading.toml # Every other TOML file here is a scenario.

mkdir pipeline
cd pipeline
# DuckDB makes the table of changes that a reader would bring.
"$DWELLBENCH" generate factory --devices 3 --duration 1h --out events.csv
python -c 'import sys, duckdb; duckdb.execute(sys.stdin.read())' <"$root/integrations/duckdb/pipeline.sql"
mv events.csv export.csv
follow judging
grep -q 'peak rate' judging.log
follow gating
[[ -s gate/junit.xml && -s gate/gate.md ]]
start_pipeline --dwell 30
exits 1 "$DWELLBENCH" run plant.toml --target target.toml --rate 5k --out wrong >wrong.log
exits 1 "$DWELLBENCH" compare before wrong --exact >>wrong.log
cd ..

"$DWELLBENCH" init
"$DWELLBENCH" schema >schema.json
python "$root/.ci/schema.py" schema.json ./*.toml "$root"/scenarios/*.toml "$root"/integrations/{kafka,plans}/*.toml \
    "$root"/integrations/{spark/offline-gateway,side-by-side/plant}.toml
