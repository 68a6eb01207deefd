import json
import os
import resource
import socket
import time
from contextlib import ExitStack

import pytest

from broker import PATIENCE, Broker, wait_until
from ports import free_port
from reference import launch

ALL_TESTS = bool(os.environ.get("GST_TORCH_ALL_TESTS"))
slow = pytest.mark.skipif(not ALL_TESTS, reason="Set GST_TORCH_ALL_TESTS=1 to run it")


def frames_in(inbox):
    """In the order of their first arrival, since QoS 1 may repeat one."""
    return list(dict.fromkeys(message["frame"] for message in inbox.messages()))


def test_a_short_run_delivers_what_a_file_gets_before_it_exits(broker, inbox):
    lines = launch(
        "videotestsrc num-buffers=500 ! video/x-raw,width=16,height=16 ! torchpublish stream-name=door "
        f"! torchpublish stream-name=door location={broker.uri('shop/front%20door')} ! fakesink"
    ).splitlines()
    inbox.wait_for(500)
    assert inbox.envelopes() == [["1", "shop/front door", line] for line in lines]
    assert json.loads(lines[-1])["frame"] == 499


def test_streams_share_a_topic_and_start_again(broker, inbox, publish):
    publishers = [publish(broker.uri(host="localhost"), f"stream-name={name}") for name in "ab"]
    for publisher in publishers:
        publisher.push(3)
        publisher.end()
        publisher.stop()
        assert publisher.counts() == (3, 0, 0)
        assert not publisher.warnings()
    assert [message["stream"] for message in inbox.wait_for(6)] == list("aaabbb")
    publishers[0].start()
    publishers[0].push()
    assert inbox.wait_for(7)[-1]["frame"] == 0


def test_a_broker_that_starts_late_gets_everything(broker, inbox, publish):
    broker.stop()
    publisher = publish(broker.uri())
    publisher.push(200)
    publisher.wait_for_warning("Cannot reach the broker (Connection refused)")
    assert publisher.counts() == (0, 200, 0)
    broker.start()
    publisher.end()
    assert publisher.counts() == (200, 0, 0)
    assert [message["frame"] for message in inbox.wait_for(200)] == list(range(200))
    assert len(publisher.warnings()) == 1


def test_messages_that_a_dying_broker_never_confirmed_go_again(broker, inbox, publish):
    broker.stop()  # So that the subscriber is on disk.
    broker.start()
    publisher = publish(broker.uri())
    publisher.wait_for_connection()
    broker.freeze()
    publisher.push(300)
    broker.kill()
    broker.start()
    wait_until(lambda: frames_in(inbox) == list(range(300)), "every frame")
    assert publisher.stat("lost") == 0


def test_a_full_queue_loses_the_oldest_and_says_how_many(broker, inbox, publish):
    broker.stop()
    publisher = publish(broker.uri(), "queue-size=10")
    publisher.push(50)
    assert publisher.counts() == (0, 10, 40)
    publisher.wait_for_warning("The queue is full")
    broker.start()
    publisher.end()
    (error,) = publisher.errors()
    publisher.wait_for_warning("40 in all")
    assert "This run lost 40 messages. The queue is full" in error
    assert [message["frame"] for message in inbox.wait_for(10)] == list(range(40, 50))


def test_a_frozen_broker_holds_up_neither_video_nor_a_stop(broker, publish):
    publisher = publish(broker.uri(), "queue-size=500 drain-timeout=600000 stream-name=" + "x" * 20000)
    publisher.wait_for_connection()
    broker.freeze()
    publisher.push(1000)  # More than the sockets can hold.
    publisher.send_end()
    time.sleep(0.2)
    assert not publisher.has_ended()
    assert publisher.stop() < PATIENCE / 6
    assert publisher.counts() == (0, 0, 1000)
    (error,) = publisher.errors()
    assert "This run lost 1000 messages. The element was stopped" in error


def test_the_end_waits_only_so_long_and_tells_what_is_left(publish, capfd):
    publisher = publish(f"mqtt://127.0.0.1:{free_port()}/results", "drain-timeout=100")
    publisher.push(7)
    publisher.end()
    publisher.wait_for_warning("ended with 7 messages not delivered")
    publisher.stop()
    (error,) = publisher.errors()
    assert "with 7 messages not delivered. Cannot reach the broker" in error
    assert 'Stopping lost 7 of the messages of "publish"' in capfd.readouterr().err


def test_a_connection_that_hangs_does_not_hold_up_a_stop(publish):
    with ExitStack() as stack:
        # Once its backlog is full, the kernel ignores callers, as a host that is switched off does.
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        stack.enter_context(socket.create_connection(listener.getsockname()))
        publisher = publish(f"mqtt://127.0.0.1:{listener.getsockname()[1]}/results")
        publisher.push(3)
        assert publisher.stop() < PATIENCE / 6
        assert publisher.counts() == (0, 0, 3)


@pytest.mark.parametrize(
    ("limit", "words"), [("acl_file {rules}", "Not authorized"), ("max_packet_size 90", "Packet too large")]
)
def test_messages_that_the_broker_refuses_count_as_lost(tmp_path, publish, limit, words):
    (tmp_path / "rules").write_text("topic readwrite allowed\n")
    with Broker(tmp_path, ["allow_anonymous true", limit.format(rules=tmp_path / "rules")]) as broker:
        publisher = publish(broker.uri("forbidden"))
        publisher.push(5)
        publisher.end()
        assert publisher.counts() == (0, 0, 5)
        publisher.wait_for_warning(f"5 in all. The broker refuses them ({words})")
        assert len(publisher.errors()) == 1


def test_a_broker_that_lacks_mqtt_5_is_asked_again_in_3_1_1(publish):
    connack, level_offset = b"\x20\x02\x00", 8
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        publisher = publish(f"mqtt://127.0.0.1:{listener.getsockname()[1]}/t")
        with listener.accept()[0] as first:
            assert first.recv(999)[level_offset] == 5
            first.sendall(connack + b"\x01")
        with listener.accept()[0] as second:
            assert second.recv(999)[level_offset] == 4
            second.sendall(connack + b"\x00")
            publisher.push()
            packet = second.recv(999)
            number = packet[packet.index(b"{") - 2 :][:2]
            second.sendall(b"\x40\x02" + number)
            publisher.end()
            assert publisher.counts() == (1, 0, 0)
            assert not publisher.warnings()


def test_it_works_in_a_process_with_many_open_files(broker, publish):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    with ExitStack() as stack:
        for _ in range(1100):
            stack.enter_context(socket.socket())
        publisher = publish(broker.uri())
        publisher.push(3)
        publisher.end()
        assert publisher.counts() == (3, 0, 0)


@slow
def test_a_broker_that_stays_frozen_is_noticed_and_later_gets_everything(broker, inbox, publish):
    publisher = publish(broker.uri())
    publisher.wait_for_connection()
    broker.freeze()
    publisher.push(50)
    publisher.wait_for_warning("The connection to the broker was lost")
    publisher.wait_for_warning("The broker does not answer")
    broker.thaw()
    wait_until(lambda: frames_in(inbox) == list(range(50)), "every frame")
