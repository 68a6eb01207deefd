"""A scripted RTSP camera on loopback, for what a real server cannot be made to do. It sends H.264."""

import base64
import hashlib
import itertools
import re
import secrets
import socket
import ssl
import struct
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path
from urllib.request import parse_http_list, parse_keqv_list

USER = "ann"
REALM = "hall, east"
DESCRIPTION = "v=0\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:track1\r\n"


@dataclass
class Request:
    method: str
    uri: str
    headers: dict[str, str]


Answer = tuple[int, list[str], str]  # The status, the headers and the body.


@dataclass(eq=False)
class Client:
    connection: socket.socket
    address: str
    nonce: str = field(default_factory=secrets.token_hex)  # Each connection has its own, as on real cameras.
    old_nonces: list[str] = field(default_factory=list)
    sending: threading.Lock = field(default_factory=threading.Lock)
    last_heard: float = 0
    udp_port: int | None = None

    def send(self, data: bytes) -> None:
        with self.sending:
            self.connection.sendall(data)


def coded_frames(clip: Path) -> list[list[bytes]]:
    """The NAL units of each frame of a byte stream with one slice to a frame."""
    frames: list[list[bytes]] = [[]]
    for unit in re.split(b"\0?\0\0\1", clip.read_bytes())[1:]:
        frames[-1].append(unit)
        if unit[0] & 0x1F in (1, 5):
            frames.append([])
    return frames[:-1]


def read_request(stream: BufferedReader) -> Request | None:
    while stream.peek(1)[:1] == b"$":
        stream.read(struct.unpack(">2xH", stream.read(4))[0])
    lines = list(itertools.takewhile(bool, (line.decode().strip() for line in stream)))
    if not lines:
        return None
    method, uri, _ = lines[0].split()
    return Request(method, uri, dict(line.split(": ", 1) for line in lines[1:]))


@dataclass
class CameraDouble:
    frames: list[list[bytes]]
    host: str = "127.0.0.1"
    rate: int = 50
    password: str | None = None
    offers: Sequence[str] = ("MD5",)  # Digest algorithms, or Basic.
    qop: str = ""
    # Each nonce serves one request, and is then refused with this addition to the challenge.
    spent_nonce: str | None = None
    closes_after_challenge: bool = False
    redirect: Callable[[Request], str | None] = lambda _: None
    # Changes an answer, or withholds it by giving None. The status 0 hangs up instead.
    amend: Callable[[Request, Answer], Answer | None] = lambda _, answer: answer
    hangs_up_after: str = ""  # A method.
    trailer: str = ""  # Follows each answer.
    has_udp: bool = True
    marks_parameter_sets: bool = False
    report: bytes = b""  # RTCP, which follows each frame over TCP.
    session_timeout: int = 60
    tls: ssl.SSLContext | None = None
    requests: list[Request] = field(default_factory=list)
    failed_logins: list[float] = field(default_factory=list)
    sent_frames: int = 0
    most_frames: int | None = None

    def __post_init__(self) -> None:
        self._listener = socket.create_server((self.host, 0))
        self.port = self._listener.getsockname()[1]
        self._clients: list[Client] = []
        self._threads: list[threading.Thread] = []
        self._spawn(self._accept)

    def uri(self, login: str = "", path: str = "cam") -> str:
        return f"{'rtsps' if self.tls else 'rtsp'}://{login}{self.host}:{self.port}/{path}"

    def count(self, method: str) -> int:
        return sum(request.method == method for request in self.requests)

    def hang_up(self) -> None:
        while self._clients:
            with suppress(OSError):
                socket.socket.shutdown(self._clients.pop().connection, socket.SHUT_RDWR)

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._threads[0].join()
        self.hang_up()
        for thread in self._threads:
            thread.join()
        self._listener.close()

    def _spawn(self, work: Callable[[], None]) -> None:
        def run() -> None:
            with suppress(OSError, struct.error):
                work()

        self._threads.append(threading.Thread(target=run, daemon=True))
        self._threads[-1].start()

    def _accept(self) -> None:
        while True:
            connection, (address, _) = self._listener.accept()
            self._welcome(connection, address)

    def _welcome(self, connection: socket.socket, address: str) -> None:
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        client = Client(connection, address)
        self._clients.append(client)
        self._spawn(lambda: self._serve(client))

    def _serve(self, client: Client) -> None:
        with client.connection, client.connection.makefile("rb") as stream:
            while request := read_request(stream):
                self.requests.append(request)
                answer = self.amend(request, self._answer(client, request))
                if answer is None:
                    continue
                status, headers, body = answer
                if status == 0:
                    return
                head = [f"RTSP/1.0 {status} -", f"CSeq: {request.headers['CSeq']}", *headers]
                client.send("\r\n".join([*head, f"Content-Length: {len(body)}", "", body + self.trailer]).encode())
                if status == 401 and self.closes_after_challenge:
                    return
                if (status, request.method) == (200, "PLAY"):
                    self._spawn(lambda: self._stream(client))
                if request.method == self.hangs_up_after:
                    return

    def _answer(self, client: Client, request: Request) -> Answer:
        if request.method != "OPTIONS" and (challenges := self._challenges(client, request)):
            return 401, [f"WWW-Authenticate: {challenge}" for challenge in challenges], ""
        if location := self.redirect(request):
            return 302, [f"Location: {location}"], ""
        client.last_heard = time.monotonic()
        if request.method == "OPTIONS":
            return 200, ["Public: DESCRIBE, SETUP, PLAY, GET_PARAMETER, TEARDOWN"], ""
        if request.method == "DESCRIBE":
            return (200, [f"Content-Base: {request.uri}/"], DESCRIPTION) if request.uri[-1].isalpha() else (404, [], "")
        session = f"Session: 7;timeout={self.session_timeout}"
        if self.has_udp and (port := re.search(r"client_port=(\d+)", request.headers.get("Transport", ""))):
            client.udp_port = int(port[1])
            return 200, [session, f"Transport: {request.headers['Transport']}"], ""
        return 200, [session, "Transport: RTP/AVP/TCP;unicast;interleaved=4-5"], ""

    def _challenges(self, client: Client, request: Request) -> list[str]:
        """Empty if the request may pass."""
        if self.password is None:
            return []
        addition = ""
        if given := request.headers.get("Authorization"):
            nonce = self._nonce_of_right_login(given, request)
            if nonce == "" or nonce == client.nonce or (nonce and self.closes_after_challenge):
                if self.spent_nonce is not None:
                    client.old_nonces.append(client.nonce)
                    client.nonce = secrets.token_hex()
                return []
            if nonce in client.old_nonces:
                addition = self.spent_nonce or ""
            else:
                self.failed_logins.append(time.monotonic())
        digest = f'Digest realm="{REALM}", nonce="{client.nonce}", opaque="x"{addition}'
        digest += f', qop="{self.qop}"' if self.qop else ""
        return [
            f'Basic realm="{REALM}"' if offer == "Basic" else f"{digest}, algorithm={offer}" for offer in self.offers
        ]

    def _nonce_of_right_login(self, header: str, request: Request) -> str | None:
        scheme, rest = header.split(" ", 1)
        if scheme == "Basic":
            return (
                "" if "Basic" in self.offers and base64.b64decode(rest).decode() == f"{USER}:{self.password}" else None
            )
        given = parse_keqv_list(parse_http_list(rest))
        if given["algorithm"] not in self.offers or (given["uri"], given["opaque"]) != (request.uri, "x"):
            return None

        def digest(*parts: str) -> str:
            return hashlib.new(given["algorithm"].replace("-", "").lower(), ":".join(parts).encode()).hexdigest()

        counted = [given["nc"], given["cnonce"], "auth"] if self.qop else []
        secret = digest(given["username"], REALM, str(self.password))
        right = digest(secret, given["nonce"], *counted, digest(request.method, request.uri))
        return given["nonce"] if given["response"] == right else None

    def _send_packet(self, client: Client, channel: int, packet: bytes) -> None:
        if client.udp_port is None:
            client.send(struct.pack(">cBH", b"$", channel, len(packet)) + packet)
            return
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(packet, (client.address, client.udp_port))

    def _stream(self, client: Client) -> None:
        began, numbers = time.monotonic(), itertools.count()
        for index, units in enumerate(itertools.islice(itertools.cycle(self.frames), self.most_frames)):
            time.sleep(max(0, began + index / self.rate - time.monotonic()))
            if time.monotonic() > client.last_heard + self.session_timeout or client not in self._clients:
                return
            for unit in units:
                marker = 0x80 if unit is units[-1] or (self.marks_parameter_sets and unit[0] & 0x1F in (7, 8)) else 0
                header = struct.pack(">BBHII", 0x80, marker | 96, next(numbers) % 2**16, index * 90_000 // self.rate, 1)
                self._send_packet(client, 4, header + unit)
            if self.report:
                self._send_packet(client, 5, self.report)
            self.sent_frames += 1
