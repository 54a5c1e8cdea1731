#!/usr/bin/env bash
# Over MQTT and over HTTP, Node-RED's flow is judged right, and wrong once its dwell has the wrong unit.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
system=integrations/node-red
out=$TOOLS/node-red-runs
run=("$DWELLBENCH" run integrations/side-by-side/plant.toml --devices 12 --rate 3k --timeout 2m)

right() {
    sed 's|mqtt://127.0.0.1:21883|mqtts://127.0.0.1:28883|; /^\[processes\]/,$d' $system/node-red.toml >"$out/tls.toml"
    "${run[@]}" --target "$out/tls.toml" --tls-ca "$out/authority.pem" --out "$out/tls"
    # Without its authority, the broker's certificate is not trusted.
    exits 3 "${run[@]}" --target "$out/tls.toml" --out "$out/untrusted" 2>&1 | tee "$out/said"
    grep -qi certificate "$out/said"

    trap stop_servers EXIT
    serve "$out/agent-1" agent
    serve "$out/agent-2" agent
    "${run[@]}" --target $system/node-red.toml --out "$out/mqtt" \
        --agents "$(said "$out/agent-1" listening),$(said "$out/agent-2" listening)"
    "${run[@]}" --target $system/node-red-http.toml --out "$out/http"
    for route in mqtt http; do
        python3 .ci/verdicts.py "$out/$route/result.json" changes
        python3 .ci/measured.py "$out/$route/result.json"
    done
}

# The answers are wrong, and right for the dwell that was planted.
wrong() {
    for target in node-red node-red-http; do
        exits 1 "${run[@]}" --target $system/$target.toml --out "$out/wrong-$target"
        "${run[@]}" --target $system/$target.toml --min-dwell 2s --out "$out/explained-$target"
    done
}

if (($#)); then
    "$1"
    exit
fi

conda_tool node-red nodejs=22 mosquitto=2.0
PATH=$TOOLS/node-red/sbin:$PATH
rm -rf "$out"
mkdir "$out"
certify=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
"${certify[@]}" -subj /CN=authority -keyout "$out/authority.key" -out "$out/authority.pem"
"${certify[@]}" -subj /CN=mosquitto -keyout "$out/server.key" -out "$out/server.pem" \
    -CA "$out/authority.pem" -CAkey "$out/authority.key" \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
MQTT_TLS=$out $system/node-red.sh bash "$0" right

sed 's/DWELL = 2 \* 60 \* 1000/DWELL = 2 * 1000/' $system/flows.json >"$out/flows.json"
NODE_RED_FLOWS=$out/flows.json $system/node-red.sh bash "$0" wrong
