"""What a broker hears from a target file. Mosquitto itself is in the folder of Node-RED."""

import base64
import hmac
import json
import time
from urllib.parse import parse_qs, quote

import pytest

from broker import Broker, serving

KEY = b"0123456789abcdef"


def send(bench, broker, keys, *flags, status=3, **more):
    with serving(broker) as port:
        target = f'[send]\nurl = "mqtt://127.0.0.1:{port}"\n{keys}'
        said = bench.run(status, target, *flags, **more)
    return said, [client for client in broker.clients if client.published]


@pytest.mark.parametrize(
    ("keys", "qos", "connections"),
    [
        ("qos = 0", 0, 1),
        ("connections = 2", 1, 2),
        ('connection_per = "gateway"', 1, 3),
        ('connection_per = "device"', 1, 12),
    ],
)
def test_every_row_arrives_once_and_a_device_keeps_to_its_connection(bench, keys, qos, connections):
    _, clients = send(bench, Broker(), f'topic = "plant/$gateway/$device_id"\n{keys}')
    assert len(clients) == connections
    assert sum(len(it.published) for it in clients) == bench.result["delivery"]["rows_acked"] > 0
    assert sum(len({topic for topic, *_ in it.published}) for it in clients) == 12
    for topic, level, payload in (message for it in clients for message in it.published):
        device = json.loads(payload)["device_id"]
        assert (topic, level) == (f"plant/gateway-{int(device[5:11]) // 4}/{device}", qos)


def test_what_had_no_ack_is_sent_again_after_a_cut(bench):
    said, clients = send(bench, Broker(cut_at=250), 'topic = "rows"')
    bench.exits(0, "generate", "fleet.toml", "--out", "rows.jsonl")
    made = {
        json.loads(line)["event_id"]
        for line in (bench.folder / "rows.jsonl").read_text().splitlines()
    }
    assert {
        json.loads(payload)["event_id"] for it in clients for *_, payload in it.published
    } == made
    assert "sent again" in said


def test_an_id_adds_no_level_and_no_wildcard_to_a_topic(bench):
    bench.write("rows.csv", "event_id,device_id,timestamp,status\n1,a/+/#,1700000000,ON\n")
    _, [client] = send(
        bench, Broker(), 'topic = "p/$device_id"\ndevice_suffix = ""', source=("play", "rows.csv")
    )
    assert client.published[0][0] == "p/a%2F%2B%2F%23"


def test_a_refused_sign_in_is_named(bench):
    keys = 'topic = "rows"\nuser = "me"\npassword = { env = "WORD" }'
    broker = Broker(admits=lambda it: (it.user, it.password) == ("me", "right"))
    assert "the sign-in was refused" in send(bench, broker, keys, WORD="wrong")[0]
    assert send(bench, broker, keys, WORD="right")[1]


def test_the_preset_signs_each_device_in_as_iot_hub_asks(bench):
    secret = (
        f"HostName=hub;SharedAccessKeyName=device;SharedAccessKey={base64.b64encode(KEY).decode()}"
    )
    keys = 'preset = "iot-hub"\ndevice_suffix = ""\npassword = { env = "HUB" }'
    _, clients = send(bench, Broker(), keys, HUB=secret)
    assert sorted(it.name for it in clients) == [f"pump-{number:06}" for number in range(12)]
    for client in clients:
        assert client.user == f"127.0.0.1/{client.name}/?api-version=2021-04-12"
        assert {topic for topic, *_ in client.published} == {
            f"devices/{client.name}/messages/events/"
        }
        token = {
            name: own[0]
            for name, own in parse_qs(
                client.password.removeprefix("SharedAccessSignature ")
            ).items()
        }
        signed = f"{quote(token['sr'], safe='')}\n{token['se']}".encode()
        assert base64.b64decode(token["sig"]) == hmac.digest(KEY, signed, "sha256")
        assert (token["sr"], token["skn"]) == (f"127.0.0.1/devices/{client.name}", "device")
        assert int(token["se"]) > time.time()
