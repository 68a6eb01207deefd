import os
import subprocess

import pytest

from broker import PASSWORD, USER, Broker
from ports import free_port
from reference import run

LOGIN = f"{USER}:{PASSWORD}@"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Two authorities. `ours` has signed a certificate for localhost, and one for a client."""
    folder = tmp_path_factory.mktemp("keys")

    def make(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", folder / f"{name}.key"]
        run("openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", folder / f"{name}.crt", *options)

    # Spelt out, since openssl's default for this comes from a file that a machine may lack.
    make("ours", "-addext", "basicConstraints=critical,CA:true")
    make("theirs", "-addext", "basicConstraints=critical,CA:true")
    signed = ["-CA", folder / "ours.crt", "-CAkey", folder / "ours.key", "-addext", "basicConstraints=CA:false"]
    make("broker", *signed, "-addext", "subjectAltName=DNS:localhost")
    make("client", *signed)
    run(
        "openssl", "pkey", "-in", folder / "client.key", "-aes128", "-passout", "pass:abcd", "-out", folder / "shut.key"
    )
    return folder


def tls_broker(folder, keys, *more):
    return Broker(folder, [f"certfile {keys}/broker.crt", f"keyfile {keys}/broker.key", *more])


def gst_launch(location, *settings, **environment):
    command = ["gst-launch-1.0", "-v", "-m", "videotestsrc", "num-buffers=3", "!", "torchpublish"]
    command += [f"location={location}", *settings, "!", "fakesink"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, **output, text=True, timeout=60, check=False, env=os.environ | environment).stdout


def delivers(publisher, frames=3):
    publisher.push(frames)
    publisher.end()
    return publisher.counts() == (frames, 0, 0) and not publisher.warnings()


def test_the_password_comes_from_the_address_or_a_file(tmp_path, publish):
    (tmp_path / "password").write_text(f"{PASSWORD}\r\n", encoding="utf-8-sig")
    with Broker(tmp_path, []) as broker:
        assert delivers(publish(broker.uri(login=LOGIN), "client-id=till-7"))
        assert delivers(publish(broker.uri(login=f"{USER}:{PASSWORD.replace('@', '%40')}@")))
        assert delivers(publish(broker.uri(login=f"{USER}@"), f"password-file={tmp_path}/password"))
        assert " as till-7 " in broker.log.read_text()


@pytest.mark.parametrize("login", ["", f"{USER}:wrong@"])
def test_a_refused_login_is_named_and_the_video_goes_on(tmp_path, publish, login):
    with Broker(tmp_path, []) as broker:
        publisher = publish(broker.uri(login=login))
        publisher.wait_for_warning("The broker refuses the login")
        publisher.push(3)
        assert publisher.counts() == (0, 3, 0)


def test_the_password_reads_back_hidden(broker, publish):
    assert publish(broker.uri(login=LOGIN)).element.get_property("location") == broker.uri(login=f"{USER}:***@")


@pytest.mark.parametrize(
    "address",
    [
        "mqtt://ann:hunter2@127.0.0.1:{port}/t",
        "mqtt://ann:hunter2/x@127.0.0.1:{port}/t",
        "mqtt://ann:hunter2@127.0.0.1:{port}",
        "mqtt:/ann:hunter2@127.0.0.1:{port}/t",
        "mqtt://127.0.0.1:{port}/t?password=hunter2",
        "tcp://ann:hunter2@127.0.0.1:{port}/t",
    ],
)
def test_the_password_is_in_no_message_log_or_graph(tmp_path, address):
    # GStreamer's parser logs its command line in the first two categories, before any element has the address.
    debug = {"GST_DEBUG": "6,GST_PIPELINE:0,default:0,GST_REGISTRY:0", "GST_DEBUG_DUMP_DOT_DIR": str(tmp_path)}
    said = gst_launch(address.format(port=free_port()), "drain-timeout=100", **debug)
    assert "from element /GstPipeline:pipeline0/GstTorchPublish" in said
    graphs = "".join(graph.read_text() for graph in tmp_path.glob("*.dot"))
    assert "***" in graphs
    assert not [line for line in (said + graphs).splitlines() if "hunter2" in line]


def test_tls_with_a_login_delivers_a_backlog(tmp_path, keys, publish):
    with tls_broker(tmp_path, keys) as broker:
        uri = broker.uri(login=LOGIN, scheme="mqtts", host="localhost")
        assert delivers(publish(uri, f"ca-file={keys}/ours.crt"), 1000)


def test_tls_trusts_the_systems_authorities_and_may_show_a_certificate(tmp_path, keys, publish):
    demands = [f"cafile {keys}/ours.crt", "require_certificate true", "use_identity_as_username true"]
    own = [f"cert-file={keys}/client.crt", f"key-file={keys}/client.key"]
    with tls_broker(tmp_path, keys, *demands) as broker, broker.subscribe() as inbox:
        uri = broker.uri(scheme="mqtts", host="localhost")
        assert "WARNING" not in gst_launch(uri, *own, SSL_CERT_FILE=f"{keys}/ours.crt")
        assert len(inbox.wait_for(3)) == 3
        assert delivers(publish(uri, " ".join([*own, f"ca-file={keys}/ours.crt"])))
        publish(uri, f"ca-file={keys}/ours.crt").wait_for_warning("mqtts://")
        publish(uri, " ".join(own)).wait_for_warning("certificate verify failed")


@pytest.mark.parametrize(
    ("scheme", "host", "settings", "words"),
    [
        ("mqtts", "localhost", "ca-file={keys}/theirs.crt", "TLS failed (certificate verify failed)"),
        ("mqtts", "localhost", "", "TLS failed (certificate verify failed)"),
        ("mqtts", "127.0.0.1", "ca-file={keys}/ours.crt", "TLS failed (host name verification failed)"),
        ("mqtt", "localhost", "", "whether it is for mqtt:// or mqtts://"),
    ],
)
def test_a_broker_that_cannot_be_verified_gets_nothing(tmp_path, keys, publish, scheme, host, settings, words):
    with tls_broker(tmp_path, keys) as broker:
        publisher = publish(broker.uri(login=LOGIN, scheme=scheme, host=host), settings.format(keys=keys))
        publisher.push(3)
        publisher.wait_for_warning(words)
        assert publisher.counts() == (0, 3, 0)
        assert "New client connected" not in broker.log.read_text()


def test_tls_to_a_plain_port_is_named(broker, publish):
    publish(broker.uri(scheme="mqtts")).wait_for_warning("whether it is for mqtt:// or mqtts://")


@pytest.mark.parametrize(
    ("scheme", "settings", "words"),
    [
        ("mqtt", "ca-file={keys}/ours.crt", "Write mqtts://"),
        ("mqtts", "ca-file={keys}/absent", "Cannot read ca-file"),
        ("mqtts", "ca-file={keys}/ours.key", "holds no certificate"),
        ("mqtts", "cert-file={keys}/client.crt", "Set both cert-file and key-file"),
        ("mqtts", "cert-file={keys}/client.crt key-file={keys}/shut.key", "needs a passphrase"),
        ("mqtt", "state-topic=shop/+", "state-topic must be printable UTF-8, without + or #"),
        ("mqtt", "password-file={keys}", "Cannot read password-file"),
        ("mqtt", "password-file={keys}/ours.crt", "has a password and no user"),
    ],
)
def test_settings_that_cannot_work_are_one_error_at_the_start(keys, publish, scheme, settings, words):
    (error,) = publish(f"{scheme}://127.0.0.1:{free_port()}/t", settings.format(keys=keys)).errors()
    assert words in error
