#!/usr/bin/env bash
# With --event-hubs, a run works with a broker that asks what Event Hubs does: SASL PLAIN over TLS,
# long sessions, and one connection string for an Eventstream's source and another for its destination.
source "$(dirname "$0")/../lib.sh"

need_dwellbench
need_kafka
secret='Endpoint=sb://hub.invalid/;SharedAccessKeyName=send;SharedAccessKey=s3cret'
output_secret='Endpoint=sb://127.0.0.1:19094/;SharedAccessKeyName=listen;SharedAccessKey=s3cret2'
if [[ -z ${KAFKA_BROKERS:-} ]]; then
    need_python
    work=$(mktemp -d)
    trap 'rm -r "$work"' EXIT
    openssl req -x509 -newkey rsa:2048 -nodes -keyout "$work/key.pem" -out "$work/cert.pem" \
        -subj /CN=broker -addext subjectAltName=IP:127.0.0.1 2>/dev/null
    cat "$work/key.pem" "$work/cert.pem" >"$work/both.pem"
    echo "ssl.ca.location=$work/cert.pem" >"$work/client.properties"
    cat >"$work/broker.properties" <<END
listeners=PLAINTEXT://127.0.0.1:19092,SASL_SSL://127.0.0.1:19093,OUTPUT://127.0.0.1:19094,CONTROLLER://127.0.0.1:19192
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,OUTPUT:SASL_SSL,CONTROLLER:PLAINTEXT
ssl.keystore.type=PEM
ssl.keystore.location=$work/both.pem
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule \
    required "user_\$ConnectionString"="$secret";
listener.name.output.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule \
    required "user_\$ConnectionString"="$output_secret";
group.min.session.timeout.ms=30000
END
    KAFKA_PORT=19092 KAFKA_SETTINGS=$work/broker.properties integrations/kafka/kafka.sh 1 bash "$0" "$work"
    exit
fi

export DWELLBENCH_CONNECTION_STRING=$secret
run=("$DWELLBENCH" run factory --devices 20 --duration 2h --out "$1/out" --event-hubs
    --kafka-properties "$1/client.properties" --target)
nodes='kafka://127.0.0.1:19093?records=json'
"${run[@]}" "$nodes" >"$1/said" 2>&1 || { cat "$1/said"; exit 1; }
DWELLBENCH_CONNECTION_STRING=${secret}X exits 3 "${run[@]}" "$nodes" >>"$1/said" 2>&1
grep -m 1 'Invalid username or password' "$1/said"

stream='kafka://127.0.0.1:19093/source?output=destination&group=eventstream&tables=current'
DWELLBENCH_OUTPUT_CONNECTION_STRING=s3cret2 exits 2 "${run[@]}" "$stream" >>"$1/said" 2>&1
grep -m 1 'set DWELLBENCH_OUTPUT_CONNECTION_STRING to the whole' "$1/said"
DWELLBENCH_OUTPUT_CONNECTION_STRING=$output_secret python .ci/eventstream.py "${run[@]}" "$stream" \
    >>"$1/said" 2>&1 || { cat "$1/said"; exit 1; }
# A wrong key for the output is refused at the endpoint that its string names.
DWELLBENCH_OUTPUT_CONNECTION_STRING=${output_secret}X exits 3 "${run[@]}" "$stream" --timeout 5s \
    >>"$1/said" 2>&1
grep -m 1 '19094.*Invalid username or password' "$1/said"
exits 1 grep -r s3cret "$1/said" "$1/out"
