"""What a test does when it lacks something that not every machine has."""

import os
from typing import NoReturn

import pytest

from reference import SHARED


def unavailable(reason: str) -> NoReturn:
    """Skips the test. In CI it fails, because nobody there would notice the skip."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def require_shared_data() -> None:
    """For a test of the real weights and pictures, which the project may not distribute."""
    if os.environ.get("GST_TORCH_SHARED") == "none":
        pytest.skip("Needs the real weights and pictures, and GST_TORCH_SHARED is none")
    if not (SHARED / "data").is_dir():
        unavailable(
            f"The real weights and pictures are not in {SHARED}. Set GST_TORCH_SHARED to their folder, or to none"
        )
