import os

import pytest
from hypothesis import settings

from tests.support.daemon import Spamd

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    monkeypatch.setenv("SPAMD_CONFIG", os.devnull)
    monkeypatch.delenv("SPAMD_DB", raising=False)


@pytest.fixture
def spamd(tmp_path):
    """An installation with an empty database and a Maildir next hop; not yet started."""
    with Spamd(tmp_path / "spamd") as installation:
        yield installation
