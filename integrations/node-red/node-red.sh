#!/usr/bin/env bash
# node-red.sh [COMMAND...]: runs Mosquitto, and Node-RED with flows.json, on loopback while COMMAND does,
# or until Ctrl-C.
#
# It needs Node.js 22, npm and mosquitto. NODE_RED_FLOWS names another file of flows. If MQTT_TLS names a
# folder with server.pem and server.key, Mosquitto also takes TLS, on port 28883.
source "$(dirname "$0")/../lib.sh"

need node npm mosquitto
modules=$downloads/$(cksum <"$here/package-lock.json" | cut -d' ' -f1)
if [[ ! -d $modules ]]; then
    mkdir -p "$modules.$$"
    cp "$here"/package{,-lock}.json "$modules.$$"
    (cd "$modules.$$" && npm ci --no-audit --no-fund --ignore-scripts --omit=optional >&2)
    mv "$modules.$$" "$modules"
fi
begin

# By default Mosquitto drops what a subscriber is more than 1,000 messages behind with.
cat >"$work/mosquitto.conf" <<END
user $(id -un)
allow_anonymous true
max_queued_messages 0
set_tcp_nodelay true
listener 21883 127.0.0.1
END
[[ -z ${MQTT_TLS:-} ]] || cat >>"$work/mosquitto.conf" <<END
listener 28883 127.0.0.1
certfile $MQTT_TLS/server.pem
keyfile $MQTT_TLS/server.key
END
start mosquitto "running$" mosquitto -c "$work/mosquitto.conf"

# The editor is off, because it would let anyone on this machine run code.
cp "${NODE_RED_FLOWS:-$here/flows.json}" "$work/flows.json"
start node-red "Connected to broker" node "$modules/node_modules/node-red/red.js" --no-telemetry \
    --userDir "$work" --port 21880 -D uiHost=127.0.0.1 -D httpAdminRoot=false flows.json
serve "$@"
