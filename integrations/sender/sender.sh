#!/usr/bin/env bash
# sender.sh [ROUNDS]: what dwellbench sends for each second of its own CPU, beside wrk and Kafka's
# ProducerPerformance. It exits with 1 if a goal is missed.
#
# It needs nginx, wrk, Python 3.11, Java 17 and Maven. DWELLBENCH names a release build with Kafka.
source "$(dirname "$0")/../lib.sh"

need nginx wrk python3 "${DWELLBENCH:=dwellbench}"
# The broker forgets old records soon, so that they do not fill the disk.
export KAFKA_SETTINGS=$here/broker.properties
with_kafka "$@"
fetch_jars
begin

cat >"$work/nginx.conf" <<END
daemon off;
user $(id -un) $(id -gn);
master_process off;
pid $work/nginx.pid;
error_log stderr notice;
events {}
http {
    access_log off;
    keepalive_requests 1000000000;
    $(printf "%s_temp_path $work;\n" client_body proxy fastcgi uwsgi scgi)
    server {
        listen 127.0.0.1:28080;
        return 204;
    }
}
END
start nginx "event method" nginx -e stderr -c "$work/nginx.conf"
create_topics sender
serve python3 "$here/measure.py" --dwellbench "$DWELLBENCH" --url http://127.0.0.1:28080/rows \
    --brokers "$KAFKA_BROKERS" --jars "$jars" --work "$work" --rounds "${1:-3}"
