"""Servers on loopback for what mosquitto cannot be made to do."""

import contextlib
import json
import queue
import socket
import socketserver
import threading
import time
from collections.abc import Callable
from typing import Any, BinaryIO

CONNECT, PUBLISH, UNSUBSCRIBE, PINGREQ = 1, 3, 10, 12
TAKE, HANG_UP, QUOTA_EXCEEDED, UNSPECIFIED = 0, -1, 0x97, 0x80
HAS_WILL = 0x04


class Server(socketserver.ThreadingTCPServer):
    """Calls `serve` with each connection, on a thread of its own."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.uri = f"mqtt://127.0.0.1:{self.server_address[1]}/results"
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, request: socket.socket, _address: object) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            self.serve(request)

    def serve(self, client: socket.socket) -> None:
        raise NotImplementedError


class DistantLink(Server):
    """Leads to a port, whose answers come late."""

    def __init__(self, port: int, seconds: float) -> None:
        self._port, self._seconds = port, seconds
        super().__init__()

    def serve(self, client: socket.socket) -> None:
        answers: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

        def carry(source: socket.socket, deliver: Callable[[bytes], None]) -> None:
            with contextlib.suppress(OSError):
                while data := source.recv(1 << 16):
                    deliver(data)
            answers.put((0, b""))

        with socket.create_connection(("127.0.0.1", self._port)) as far:
            far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for route in (client, far.sendall), (far, lambda data: answers.put((time.monotonic(), data))):
                threading.Thread(target=carry, args=route, daemon=True).start()
            for came, data in iter(answers.get, (0, b"")):
                time.sleep(max(0, came + self._seconds - time.monotonic()))
                client.sendall(data)


def packet(kind: int, body: bytes) -> bytes:
    return bytes([kind << 4, len(body)]) + body


def read_packet(stream: BinaryIO) -> tuple[int, bytes]:
    """Its first byte, and its body."""
    head = stream.read(2)
    while len(head) > 1 and head[-1] & 0x80 and (more := stream.read(1)):
        head += more
    if len(head) < 2:
        raise ConnectionResetError
    return head[0], stream.read(sum((digit & 0x7F) << 7 * place for place, digit in enumerate(head[1:])))


class ScriptedBroker(Server):
    """Gives each message the answer that `judge` picks for its JSON, and keeps those that it takes."""

    def __init__(
        self, judge: Callable[[dict[str, Any]], int], version: int = 5, qos: int = 1, takes_wills: bool = True
    ) -> None:
        self._judge, self._version, self._qos, self._takes_wills = judge, version, qos, takes_wills
        self.taken: list[dict[str, Any]] = []
        self.answers_requests = True
        super().__init__()

    def frames(self) -> list[int]:
        """In the order of their first arrival."""
        return list(dict.fromkeys(message["frame"] for message in self.taken))

    def serve(self, client: socket.socket) -> None:
        with client.makefile("rb") as stream:
            _, login = read_packet(stream)
            if login[6] != self._version or (login[7] & HAS_WILL and not self._takes_wills):
                client.sendall(packet(CONNECT + 1, b"\0\1") if login[6] != self._version else b"")
                return
            properties = b"\0" if self._qos else b"\2\x24\0"
            client.sendall(packet(CONNECT + 1, b"\0\0" + (properties if self._version == 5 else b"")))
            while (answer := self._answer(*read_packet(stream))) is not None:
                client.sendall(answer)

    def _answer(self, first: int, body: bytes) -> bytes | None:
        kind, qos = first >> 4, first >> 1 & 3
        if kind == PINGREQ:
            return packet(kind + 1, b"")
        if kind == UNSUBSCRIBE:
            return packet(kind + 1, body[:2] + (b"\0\0" if self._version == 5 else b"")) * self.answers_requests
        if kind != PUBLISH or qos > self._qos:
            return None
        past_topic = body[2 + int.from_bytes(body[:2]) :]
        message = json.loads(past_topic[2 * qos + (self._version == 5) :])
        verdict = self._judge(message)
        if verdict == HANG_UP:
            return None
        if verdict == TAKE:
            self.taken.append(message)
        return packet(kind + 1, past_topic[:2] + (bytes([verdict]) if verdict else b"")) * qos
