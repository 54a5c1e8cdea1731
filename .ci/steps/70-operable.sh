#!/usr/bin/env bash
# The Kubernetes manifests fit their schemas and the command line, and promtool accepts the metrics.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_python
work=$(mktemp -d)
trap 'stop_servers; rm -r "$work"' EXIT

# Debian's package is only unpacked, since installing it would start a server.
promtool=$TOOLS/prometheus/usr/bin/promtool
if [[ ! -x $promtool ]]; then
    (cd "$work" && { apt-get download -qq prometheus || { apt-get update -qq && apt-get download -qq prometheus; }; })
    dpkg-deb --extract "$work"/prometheus_*.deb "$TOOLS/prometheus"
fi

kubernetes-validate --strict integrations/kubernetes/*.yaml
for command in agent engine run; do
    # Flags are parsed up to --help. Kubernetes would fill in each $(VARIABLE).
    mapfile -t flags < <(sed -n 's/$(BROKERS)/kafka:9092/; s/$([A-Z]*)/x/g; s/^ *- --/--/p' \
        "integrations/kubernetes/$command.yaml")
    "$DWELLBENCH" "$command" "${flags[@]}" --help >/dev/null
done

for server in engine agent; do
    serve "$work/$server" "$server" --metrics-listen 0
done
address() { said "$work/$1" "$2"; }
"$DWELLBENCH" run factory --devices 50 --duration 1h --keep --out "$work/run" \
    --target "grpc://$(address engine listening)" --agents "$(address agent listening)"

# Each server has counted exactly the rows of the run.
rows=$(python -c 'import json, sys; print(json.load(sys.stdin)["counts"]["rows"])' <"$work/run/result.json")
for metric in engine:dwellbench_rows_total agent:dwellbench_{agent,load}_rows_acked_total; do
    curl --fail --silent --show-error --noproxy '*' "$(address "${metric%:*}" metrics)" >"$work/metrics"
    "$promtool" check metrics <"$work/metrics"
    counted=$(awk "/^${metric#*:}[ {]/ { sum += \$NF } END { print sum }" "$work/metrics")
    [[ $counted == "$rows" ]] || { echo "$metric is $counted, and the run had $rows rows" >&2; exit 1; }
done
