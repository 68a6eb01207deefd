import json

import pytest

from broker import Broker
from publisher import Publisher


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as started:
        yield started


@pytest.fixture
def inbox(broker):
    with broker.subscribe() as subscribed:
        yield subscribed


@pytest.fixture
def counting(tmp_path):
    zones = tmp_path / "zones.json"
    zones.write_text(json.dumps({"version": 1, "zones": [{"name": "door", "line": [[0.5, 0], [0.5, 1]]}]}))
    return f"torchtrack ! torchzones config={zones} !"


@pytest.fixture
def publish():
    """Starts a Publisher, which is closed after the test."""
    made = []

    def start(*arguments, **options):
        made.append(Publisher(*arguments, **options))
        return made[-1]

    yield start
    for each in made:
        each.close()
