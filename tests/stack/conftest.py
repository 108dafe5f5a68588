import pytest

from tests.stack.programs import public_folder


@pytest.fixture
def home():
    with public_folder() as folder:
        yield folder
