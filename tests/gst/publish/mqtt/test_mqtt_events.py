import json
import os
import time
from datetime import UTC, datetime, timedelta

from broker import wait_until
from publisher import cross

OUTAGE = 60 if os.environ.get("GST_TORCH_ALL_TESTS") else 1


def test_every_event_arrives_after_an_outage(tmp_path, broker, inbox, publish, counting):
    file = tmp_path / "events.jsonl"
    to_file = f"torchpublish stream-name=door content=events location={file} !"
    publisher = publish(broker.uri(), "stream-name=door content=events", f"{counting} {to_file}")
    cross(publisher, 2)
    inbox.wait_for(2)
    broker.stop()
    for _ in range(OUTAGE):
        cross(publisher)
        time.sleep(1)
    assert publisher.stat("queued") >= OUTAGE
    broker.start()
    cross(publisher, 2)

    events = {event["id"]: event for event in map(json.loads, file.read_text().splitlines())}
    assert len(events) == OUTAGE + 4
    wait_until(lambda: {event["id"]: event for event in inbox.messages()} == events, "every event")
    assert list(dict.fromkeys(event["id"] for event in inbox.messages())) == list(events)
    for event in events.values():
        assert event["stream"] == "door"
        assert timedelta() <= datetime.now(UTC) - datetime.fromisoformat(event["time"]) < timedelta(minutes=5)
    publisher.end()
    assert publisher.counts() == (len(events), 0, 0)
    assert not publisher.errors()


def test_a_full_queue_keeps_the_frames_that_have_events(broker, inbox, publish, counting):
    broker.stop()
    publisher = publish(broker.uri(), "queue-size=6 spool=none", counting)
    cross(publisher, 4)
    broker.start()
    publisher.end()
    assert [len(line["events"]) for line in inbox.wait_for(6)] == [1, 1, 1, 1, 0, 0]


def test_spooled_events_take_no_room_in_the_queue(broker, inbox, publish, counting):
    broker.stop()
    publisher = publish(broker.uri(), "queue-size=2", counting)
    cross(publisher, 4)
    broker.start()
    publisher.end()
    assert [len(line["events"]) for line in inbox.wait_for(6)] == [1, 1, 1, 1, 0, 0]


def test_events_alone_without_zones_is_reported(broker, publish):
    publisher = publish(broker.uri(), "content=events")
    publisher.push(3)
    assert publisher.warnings() == [
        "content=events publishes nothing without torchzones. Put that before this element."
    ]
