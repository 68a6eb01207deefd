"""What gst-inspect-1.0 shows, and the manual's tables against it."""

import re
from functools import cache

import pytest

from manual_pages import property_rows
from reference import run

ROWS = list(property_rows())
INHERITED = {"name", "parent", "async-handling", "message-forward"}
WITHOUT_OWN_PROPERTIES = {"torchav1dec"}
PLAYING, READY = "changeable in NULL, READY, PAUSED or PLAYING state", "changeable only in NULL or READY state"


@cache
def inspected(element):
    """The text of each of its own properties, which starts with the description."""
    listing = run("gst-inspect-1.0", "--no-colors", element).partition("Element Properties:")[2]
    entries = re.findall(r"^  ([a-z-]+) *: (.*\n(?: {4,}.*\n)+)", listing, re.MULTILINE)
    return {name: text for name, text in entries if name not in INHERITED}


@pytest.fixture(scope="module")
def properties():
    elements = re.findall(r"^  (torch\w+): ", run("gst-inspect-1.0", "--no-colors", "torch"), re.MULTILINE)
    elements = set(elements) - WITHOUT_OWN_PROPERTIES
    return {(element, name): text for element in elements for name, text in inspected(element).items()}


def test_the_tables_list_every_property_and_no_other(properties):
    assert ("torchdetect", "model") in properties
    assert {(row.element, row.name) for row in ROWS} == set(properties)


def test_each_property_is_described_and_says_when_it_may_change(properties):
    for key, text in properties.items():
        description, flags = text.splitlines()[:2]
        assert re.fullmatch(r"[A-Z]\S*( \S+){2,}(?<!\.)", description), key
        assert "writable" not in flags or flags.endswith((PLAYING, READY)), key


def test_the_tables_name_each_choice(properties):
    for key, text in properties.items():
        told = " ".join(row.default + row.meaning for row in ROWS if (row.element, row.name) == key)
        if "writable" in text:
            assert [nick for nick in re.findall(r"\(\d+\): (\S+)", text) if f"`{nick}`" not in told] == [], key


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row.page}-{row.element}-{row.name}")
def test_a_row_is_true(row):
    text = inspected(row.element)[row.name]
    assert row.changes_while_playing == (PLAYING in text)
    assert (row.default == "read-only") == ("writable" not in text)
    if row.default != "read-only":
        default = re.search(r'Default: +(?:\d+, )?("[^"]*"|\S+)', text)[1].strip('"')
        # Words such as "the model's own" stand for a property that is unset.
        is_value = re.fullmatch(r"`.+`|-?[\d.]+|true|false", row.default)
        assert default == (row.default.strip("`") if is_value else "null")
    if limit := re.search(r"up to (\d+)", row.meaning):
        assert limit[1] == re.search(r"Range: +\S+ - +(\S+)", text)[1]
