import pytest

from shared_data import require_shared_data


@pytest.fixture(autouse=True)
def _needs_shared():
    require_shared_data()
