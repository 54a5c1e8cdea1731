"""As much of an MQTT 3.1.1 broker as shows who signed in and what they published."""

import contextlib
import io
import socketserver
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

CONNECT, PUBLISH = 1, 3


@dataclass
class Client:
    name: str
    user: str
    password: str
    # Each has its topic, its level of service and its payload.
    published: list[tuple[str, int, bytes]] = field(default_factory=list)


@dataclass
class Broker:
    admits: Callable[[Client], bool] = lambda _: True
    # It cuts a connection in place of the ack for the message with this number.
    cut_at: int | None = None
    count: int = 0
    clients: list[Client] = field(default_factory=list)

    def talk(self, heard: io.BufferedIOBase, say: Callable[[bytes], object]) -> None:
        client = Client("", "", "")
        while head := heard.read(1):
            kind, qos, packet = (
                head[0] >> 4,
                head[0] >> 1 & 3,
                io.BytesIO(heard.read(length(heard))),
            )
            if kind == CONNECT:
                _, flags = text(packet), packet.read(4)[1]
                name, user = text(packet), text(packet) if flags & 0x80 else ""
                client = Client(name, user, text(packet) if flags & 0x40 else "")
                self.clients.append(client)
                say(bytes([0x20, 2, 0, 0 if self.admits(client) else 5]))
            elif kind == PUBLISH:
                topic, number = text(packet), packet.read(2 * qos)
                self.count += 1
                if self.count == self.cut_at:
                    return
                client.published.append((topic, qos, packet.read()))
                say(bytes([0x40, 2]) + number if qos else b"")


def length(stream: io.BufferedIOBase) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + 128 * length(stream)


def text(packet: io.BytesIO) -> str:
    return packet.read(int.from_bytes(packet.read(2), "big")).decode()


@contextlib.contextmanager
def serving(broker: Broker) -> Iterator[int]:
    """Yields the port. At the end it waits until every client has gone."""

    class Handler(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with contextlib.suppress(ConnectionError):
                broker.talk(self.rfile, self.wfile.write)

    class Server(socketserver.ThreadingTCPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
