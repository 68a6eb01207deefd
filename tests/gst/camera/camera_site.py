"""A real RTSP server on loopback, and ffmpeg publishers that play its cameras."""

import json
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ports import free_port

PATIENCE = 30
PASSWORD = "hunter2@x"
FFMPEG = ["ffmpeg", "-nostdin", "-loglevel", "error"]


def wait_for(condition: Callable[[], object], what: str, patience: float = PATIENCE) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, f"Waited {patience} s for {what}"
        time.sleep(0.02)


def kill(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


class Server:
    """Anyone may publish. The path `locked` is read as ann, with PASSWORD, and those named `cam…` by anyone."""

    def __init__(self, folder: Path) -> None:
        self.port, rtp = free_port(), free_port()
        self.config = folder / f"mediamtx-{self.port}.yml"
        anyone = [{"action": "publish"}, {"action": "read", "path": "~^cam"}]
        settings = {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp", "udp"],
            "rtpAddress": f"127.0.0.1:{rtp}",
            "rtcpAddress": f"127.0.0.1:{rtp + 1}",
            "readTimeout": "120s",
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"], False),
            "authInternalUsers": [
                {"user": "any", "permissions": anyone},
                {"user": "ann", "pass": PASSWORD, "permissions": [{"action": "read", "path": "locked"}]},
            ],
            "paths": {"all_others": {}},
        }
        self.config.write_text(json.dumps(settings))
        self.processes: list[subprocess.Popen[bytes]] = []

    def uri(self, path: str = "cam", login: str = "") -> str:
        return f"rtsp://{login}127.0.0.1:{self.port}/{path}"

    def encrypt(self, certificate: Path, key: Path) -> str:
        """Adds a port with TLS at the next start. Returns the URI of `cam` there."""
        address = f"127.0.0.1:{free_port()}"
        rtp = free_port()
        added = {
            "rtspEncryption": "optional",
            "rtspsAddress": address,
            "srtpAddress": f"127.0.0.1:{rtp}",
            "srtcpAddress": f"127.0.0.1:{rtp + 1}",
            "rtspServerCert": str(certificate),
            "rtspServerKey": str(key),
        }
        self.config.write_text(json.dumps(json.loads(self.config.read_text()) | added))
        return f"rtsps://{address}/cam"

    def start(self) -> None:
        self.processes.append(subprocess.Popen(["mediamtx", self.config], cwd=self.config.parent))
        wait_for(self._listens, "mediamtx to listen")

    def publish(self, clip: Path, path: str = "cam", options: Sequence[str] = ()) -> subprocess.Popen[bytes]:
        source = ["-re", "-stream_loop", "-1", "-i", str(clip), "-map", "0", "-c", "copy"]
        target = ["-f", "rtsp", "-rtsp_transport", "tcp", self.uri(path)]
        self.processes.append(subprocess.Popen([*FFMPEG, *source, *options, *target]))
        return self.processes[-1]

    def freeze(self) -> None:
        self.processes[0].send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.processes[0].send_signal(signal.SIGCONT)

    def kill(self) -> None:
        while self.processes:
            kill(self.processes.pop())

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
