"""Loopback ports that tests running side by side cannot take from one another."""

import itertools
import socket
from collections.abc import Iterator
from functools import cache

# The kernel gives ports from 32768 up to sockets that name none, so it never hands out one of these.
FIRST_PORT, END_PORT, BLOCK_SIZE = 20000, 32000, 200


@cache
def _own_block() -> tuple[socket.socket, Iterator[int]]:
    """Claims a block of ports for this process. The claim is an abstract socket's name, so it ends with the process."""
    claim = socket.socket(socket.AF_UNIX)
    for first in range(FIRST_PORT, END_PORT, BLOCK_SIZE):
        try:
            claim.bind(f"\0gst-torch-test-ports-{first}")
        except OSError:
            continue
        return claim, itertools.cycle(range(first, first + BLOCK_SIZE, 2))
    raise RuntimeError("Other test processes have claimed every block of ports")


def _is_free(port: int, kind: socket.SocketKind) -> bool:
    with socket.socket(type=kind) as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
        return True


def free_port() -> int:
    """An even port that is free for TCP and UDP. The next port is free for UDP too, as RTCP needs."""
    _, ports = _own_block()
    for port in itertools.islice(ports, BLOCK_SIZE // 2):
        if _is_free(port, socket.SOCK_STREAM) and all(_is_free(each, socket.SOCK_DGRAM) for each in (port, port + 1)):
            return port
    raise RuntimeError("Every port of this process's block is in use")
