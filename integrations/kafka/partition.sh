#!/usr/bin/env bash
# Runs a broker, 3 engine nodes and 3 agents in network namespaces of their own, cuts one node off
# for 15 s in mid-run, and compares the changes with those of one process. It needs root, iproute2
# and DWELLBENCH, a binary with the feature `kafka`. Nothing outside these namespaces is touched.
set -euo pipefail
cd "$(dirname "$0")/../.."
hosts=(broker node1 node2 node3 agent1 agent2 agent3 run)
space=dwellbench-$$ work=$(mktemp -d) pids=()
DWELLBENCH_TOKEN=$(head -c 24 /dev/urandom | base64)
export DWELLBENCH_TOKEN

finish() {
    kill -KILL "${pids[@]}" 2>/dev/null || true
    wait 2>/dev/null
    for host in "${hosts[@]}" switch; do ip netns delete "$space-$host" || true; done
    rm -r "$work"
}
trap finish EXIT

declare -A address=()
ip netns add "$space-switch"
ip -n "$space-switch" link add switch up type bridge
for host in "${hosts[@]}"; do
    address[$host]=10.77.0.$((${#address[@]} + 1))
    ip netns add "$space-$host"
    ip -n "$space-switch" link add "$host" type veth peer name eth0 netns "$space-$host"
    ip -n "$space-switch" link set "$host" master switch up
    ip -n "$space-$host" address add "${address[$host]}/24" dev eth0
    for link in eth0 lo; do ip -n "$space-$host" link set "$link" up; done
done

# start HOST COMMAND...: its input stays open for as long as this script runs.
mkfifo "$work/alive"
exec 3<>"$work/alive"
start() {
    ip netns exec "$space-$1" "${@:2}" <"$work/alive" >"$work/$1.log" 2>&1 3>&- &
    pids+=($!)
}

broker=${address[broker]}:9092
integrations/kafka/kafka.sh fetch
start broker integrations/kafka/kafka.sh broker 1 "$broker" "$work/broker"
for number in 1 2 3; do
    start "node$number" "$DWELLBENCH" engine --listen "${address[node$number]}:50051" \
        --kafka "$broker" --topic rows --group nodes --partitions 12
    start "agent$number" "$DWELLBENCH" agent --listen "${address[agent$number]}:50052"
done
for host in node{1,2,3} agent{1,2,3}; do
    timeout 60 bash -c 'until grep -qs "^listening on" "$0"; do sleep 0.2; done' "$work/$host.log"
done
sleep 10 # The nodes share out the partitions.

fleet=(factory --devices 120 --duration 8h)
"$DWELLBENCH" run "${fleet[@]}" --out "$work/one" >/dev/null
{
    sleep 10
    ip -n "$space-switch" link set node1 nomaster
    sleep 15
    ip -n "$space-switch" link set node1 master switch
} &
pids+=($!)
ip netns exec "$space-run" "$DWELLBENCH" run "${fleet[@]}" --rate 12k --timeout 2m --out "$work/many" \
    --agents "${address[agent1]}:50052,${address[agent2]}:50052,${address[agent3]}:50052" \
    --target "kafka://$broker/rows?group=nodes"
cmp "$work/one/changes.csv" "$work/many/changes.csv"
echo "the changes are those of one process"
