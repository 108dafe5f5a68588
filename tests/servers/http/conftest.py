import pytest

from tests.support.web import Api, web_settings


@pytest.fixture
def api(spamd):
    """A running daemon that has been taught nothing."""
    return Api(spamd.configure(http=web_settings()).start())
