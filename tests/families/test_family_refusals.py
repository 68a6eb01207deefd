"""Real exporters' files that cannot run as they are get one error, which says why."""

import re

import pytest

from case_pipeline import detect


def only_error(case, device):
    outcome = detect(case, f"device={device}")
    # gst-launch gives 255 for an error while starting and 1 for a later one. A crash gives neither.
    assert outcome.status in (1, 255), outcome.messages
    assert outcome.boxes == []
    errors = outcome.reports("ERROR")
    assert len(errors) == outcome.messages.count("ERROR: from element") == 1, outcome.messages
    # The folder's name would otherwise pass for an explanation.
    return errors[0].replace(str(case), "")


@pytest.mark.parametrize("case", ["ultralytics/classify"], indirect=True)
def test_a_classifier_is_named(device, case):
    assert "classifier" in only_error(case, device)


@pytest.mark.parametrize(
    ("case", "logits", "layout"),
    [
        ("transformers/rtdetr-tuple", 7, "rtdetr"),
        ("transformers/dfine-dict", 7, "rtdetr"),
        ("transformers/detr", 8, "detr"),
        ("transformers/rfdetr", 7, "rfdetr"),
    ],
    indirect=["case"],
)
def test_an_ambiguous_layout_lists_the_shapes_and_the_choices(device, case, logits, layout):
    error = only_error(case, device)
    for columns in (logits, 4):
        assert re.search(rf"\b40, ?{columns}\]", error), error
    assert re.search(rf"layout=.*(?<![\w-]){layout}(?![\w-])", error), error
