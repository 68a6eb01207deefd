import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from broker import PASSWORD, USER, Broker
from ports import free_port
from publisher import cross
from reference import json_lines, launch

# Has events while the broker is away, and is killed.
KILLED_PUBLISHER = """
import os, signal, sys
from publisher import Publisher, cross
publisher = Publisher(*sys.argv[1:])
cross(publisher, 4)
os.kill(os.getpid(), signal.SIGKILL)
"""


def spool_files(folder):
    return sorted(folder.rglob("*.spool"))


def events_in(messages):
    return [event for message in messages for event in message.get("events", [message])]


@pytest.mark.parametrize("content", ["events", "frames"])
def test_the_next_start_sends_every_event_of_a_killed_process(tmp_path, monkeypatch, state_home, counting, content):
    file = tmp_path / "events.jsonl"
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    with Broker(tmp_path, []) as broker, broker.subscribe() as inbox:
        broker.stop()
        uri = broker.uri(login=f"{USER}:{PASSWORD}@")
        witness = f"{counting} torchpublish stream-name=door content=events location={file} append=true !"
        for _ in range(2):
            doomed = [
                sys.executable,
                "-c",
                KILLED_PUBLISHER,
                uri,
                f"stream-name=door content={content} queue-size=2",
                witness,
            ]
            assert subprocess.run(doomed, check=False).returncode == -signal.SIGKILL

        (spooled,) = spool_files(state_home)
        assert "hunter2" not in str(spooled) + spooled.read_text()
        assert [stat.S_IMODE(path.stat().st_mode) for path in (spooled, spooled.parent)] == [0o600, 0o700]
        broker.start()
        launch(f"videotestsrc num-buffers=0 ! torchpublish location={uri} ! fakesink")
        assert events_in(inbox.wait_for(8)) == json_lines(file.read_text())
        assert not spool_files(state_home)


def test_a_stop_keeps_the_events_for_the_same_address_alone(tmp_path, broker, inbox, publish, counting):
    settings = f"content=events drain-timeout=0 spool={tmp_path}/spool"
    broker.stop()
    doors = [publish(broker.uri(), f"{settings} stream-name={name}", counting) for name in "ab"]
    for door in doors:
        cross(door, 2)
    for door in doors:
        door.end()
        door.stop()
        assert (door.counts(), door.stat("spooled")) == ((0, 2, 0), 2)
        assert not door.errors()
    broker.start()
    assert publish(broker.uri("elsewhere"), settings).counts() == (0, 0, 0)
    for door in doors:
        door.start()
    assert [event["stream"] for event in inbox.wait_for(4)] == list("aabb")
    assert {topic for _, topic, _ in inbox.envelopes()} == {"results"}


def test_a_file_whose_events_only_reached_the_spool_ends_in_an_error(publish, counting):
    publisher = publish(f"mqtt://127.0.0.1:{free_port()}/t", "content=events drain-timeout=0", counting, live=False)
    cross(publisher)
    publisher.end()
    publisher.stop()
    (error,) = publisher.errors()
    assert "The spool keeps 1 event for the next start" in error


def test_events_that_a_rule_forbids_are_kept(tmp_path, state_home, publish, counting):
    (tmp_path / "rules").write_text("topic readwrite allowed\n")
    with Broker(tmp_path, ["allow_anonymous true", f"acl_file {tmp_path}/rules"]) as broker:
        publisher = publish(broker.uri("forbidden"), "content=events", counting)
        cross(publisher)
        publisher.wait_for_warning("refuses messages for now (Not authorized)")
        publisher.stop()
    assert publisher.counts() == (0, 1, 0)
    assert len(spool_files(state_home)) == 1


def test_a_newer_spool_is_one_error_and_is_left_alone(state_home, publish, counting):
    publisher = publish(f"mqtt://127.0.0.1:{free_port()}/t", "content=events", counting)
    cross(publisher)
    publisher.stop()
    (file,) = spool_files(state_home)
    newer = file.read_text().replace("gst-torch spool 1\n", "gst-torch spool 2\n")
    file.write_text(newer)
    publisher.start()
    (error,) = publisher.errors()
    assert "has format version 2" in error
    assert file.read_text() == newer


def test_a_home_that_cannot_be_written_does_not_stop_the_events(state_home, broker, inbox, publish, counting):
    (state_home / "gst-torch").write_text("not a folder")
    publisher = publish(broker.uri(), "content=events", counting)
    cross(publisher, 2)
    publisher.end()
    assert len(inbox.wait_for(2)) == 2
    (warning,) = publisher.warnings()
    assert "Cannot use the spool" in warning
    (error,) = publish(broker.uri(), f"spool={state_home}/gst-torch").errors()
    assert "Cannot use the spool" in error


def test_none_keeps_nothing_on_disk(state_home, publish, counting):
    publisher = publish(f"mqtt://127.0.0.1:{free_port()}/t", "content=events spool=none", counting)
    cross(publisher)
    publisher.stop()
    assert publisher.counts() == (0, 0, 1)
    assert not spool_files(state_home)
    assert not Path("none").exists()
